"""Tables and labels that are read, held and matched in stretches."""

import csv
import io
import pickle
import tempfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fits import refused
from yrep.inputs import long_text, matching, pieces
from yrep.inputs.delimited import read_delimited
from yrep.inputs.keys import rows_with
from yrep.inputs.matching import TextIndex, among, are_first
from yrep.inputs.matrix import Matrix
from yrep.inputs.splitting import regular
from yrep.inputs.tables import read_table
from yrep.spec import encoding

N = 25_000
CELLS = st.text('a ,"\n', max_size=2) | st.sampled_from(["a", '"a"', '""', '"a"b', "a b"])


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=3), st.sampled_from(", "))
def test_lines_that_need_no_parser_give_what_it_would(rows, separator):
    text = "".join(separator.join(row) + "\n" for row in rows)
    if (columns := regular(text, separator, 2)) is not None:
        parsed = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        assert list(map(list, zip(*columns, strict=True))) == list(parsed)


def test_lines_in_simple_quotes_need_no_parser():
    assert regular('"a",1\n"b c",\n', ",", 2) == [["a", "b c"], ["1", ""]]


@pytest.fixture
def long_file(tmp_path, monkeypatch):
    """Gives the path of a table in which some rows are replaced. Nearly all of it is in the scratch file."""
    monkeypatch.setattr(pieces, "_IN_MEMORY", 10_000)

    def write(changed=()):
        rows = {i: f"record-{i},{i / 4},{'NA' if i == 3 else 'EU'}" for i in range(N)} | dict(changed)
        (path := tmp_path / "long.csv").write_bytes(
            "\r\n".join(["id,x,area", *rows.values(), "", ""]).encode()
        )
        return path

    return write


def test_odd_rows_far_down(long_file):
    table = read_delimited(long_file({12_000: '"two\nlines, é",0.5,EU', 13_000: ",,", 24_000: 'z,NA,"NA"'}))
    ids, x = table.column("id"), table.column("x")
    assert ids[[0, 12_000, 13_000, -1]].tolist() == [
        "record-0",
        "two\nlines, é",
        "record-13001",
        "record-24999",
    ]
    assert [table.lines[row] for row in (12_000, 12_001, 13_000, -1)] == [12_002, 12_004, 13_004, N + 2]
    assert (x[12_000], x[-1], np.flatnonzero(np.isnan(x)).tolist()) == (0.5, (N - 1) / 4, [23_999])
    # The NA in quotes makes the bare one missing, however far apart they are.
    assert table.column("area")[[3, 23_999]].tolist() == ["", "NA"]
    assert_array_equal(pickle.loads(pickle.dumps(table)).column("id"), ids)


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({20_000: "a,1", 20_001: "b,1,EU,2"}, "line 20002.*found 2 fields"),
        ({20_000: '"a,1,EU'}, "not closed"),
    ],
)
def test_faults_far_down(long_file, changed, message):
    with refused(message):
        read_delimited(long_file(changed))


def test_a_wide_table_is_not_kept_cell_by_cell(tmp_path, monkeypatch):
    monkeypatch.setattr(encoding, "_AT_ONCE", 10)
    (path := tmp_path / "wide.csv").write_text("a,b,c\n" + "".join(f"{i},1.5,text\n" for i in range(1000)))
    table = read_delimited(path)
    assert table.column("a").tolist() == list(range(1000))
    assert len(table._pieces("a")) < 25


def test_long_text_lies_in_a_file(monkeypatch):
    monkeypatch.setattr(long_text, "_IN_MEMORY", 0)
    latin = np.arange(N).astype("S8")
    values = long_text.joined_text([latin, np.array(["Łódź", ""])], 5)
    long_text.put_away()
    assert values.tolist() == [*map(str, range(N)), "Łódź", ""] and not values.flags.writeable


def test_no_room_for_a_scratch_file(long_file, monkeypatch, tmp_path):
    monkeypatch.setattr(long_text, "_IN_MEMORY", 0)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    assert read_delimited(long_file()).column("id").tolist() == [f"record-{i}" for i in range(N)]


def test_a_join_by_text_does_not_keep_it(long_file):
    table, rows = read_table(long_file()), np.random.default_rng(0).integers(N, size=N)
    wanted = {"id": np.array([f"record-{i}" for i in rows])}
    assert_array_equal(rows_with(wanted, table), rows)
    assert not table.columns["id"].is_read
    with refused("no row has the id record-25000"):
        rows_with({"id": np.array(["record-1", "record-25000"])}, table)
    with refused("more than one row has the id record-7"):
        rows_with({"id": np.array(["record-7"])}, read_table(long_file({24_000: "record-7,1,EU"})))


@pytest.mark.parametrize("collide", [False, True])
def test_matches_do_not_depend_on_the_hashes(monkeypatch, collide):
    hashed = matching._hashed
    if collide:
        monkeypatch.setattr(
            matching, "_hashed", lambda texts, seed=0: hashed(texts, seed) * np.uint64(seed > 0)
        )
    rng = np.random.default_rng(1)
    held, wanted = (np.strings.add("Ł", rng.integers(top, size=500).astype(str)) for top in (700, 1400))
    firsts = {text: at for at, text in reversed(list(enumerate(held.tolist())))}
    index = TextIndex(held.astype("U4"))
    assert index.firsts.tolist() == [firsts[text] for text in held]
    assert index.find(wanted).tolist() == [firsts.get(text, -1) for text in wanted]
    assert np.flatnonzero(are_first(held)).tolist() == sorted(firsts.values())
    assert_array_equal(among([wanted], [held]), np.isin(wanted, held))


@pytest.mark.parametrize("width", [5, 70_001])
def test_a_matrix_by_rows_and_by_columns(width):
    values, matrix = np.random.default_rng(2).normal(size=(32, width)), Matrix(32, width)
    for row in reversed(range(32)):
        matrix.write(row, values[row])
    assert_array_equal(matrix.row(7), values[7])
    assert_array_equal(np.hstack([each for _, each in matrix.by_columns()]), values)
