import csv
import io
import json
import math

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from fits import refused
from yrep.results.result import Result
from yrep.results.table import Table

LABELS = st.text(" \t\r\n,\"'=+-@1a<$é", max_size=4)


def read_back(table):
    return Table.from_csv(io.BytesIO(table.to_csv().encode(errors="surrogateescape")))


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.lists(st.tuples(LABELS, st.none() | st.integers() | st.floats(allow_nan=False)), min_size=1))
def test_any_cells_come_back_from_csv(pairs):
    table = Table(["id", "total"], [{"id": label, "total": number} for label, number in pairs])
    assert list(read_back(table)) == list(table)
    commas, tabs = (list(csv.reader(io.StringIO(table.to_csv(s), newline=""), delimiter=s)) for s in ",\t")
    assert commas == tabs
    assert not any(label.startswith(("=", "@")) for label, _ in commas)


def test_a_long_table_of_arrays():
    values = np.where(np.arange(20000) % 7, np.arange(20000) / 3, np.nan)
    table = Table.of_columns({"id": np.arange(20000).astype(str), "fit": "a,b", "mean": values})
    lines = table.to_csv().splitlines()
    assert (len(lines), lines[1], lines[-2]) == (20001, '0,"a,b",', '19998,"a,b",6666.0')
    assert table._repr_html_().count("<tr>") == 22 and "20000 rows" in table._repr_html_()
    assert repr(table).endswith("and 19990 more rows\n")


def test_labels_stay_text_in_a_notebook():
    table = Table.of_columns({"name": ["<script>&$x$"], "gap": [1 / 3], "note": [None]})
    page = Result([], own_tables={"bounds": table})._repr_html_()
    assert "&lt;script&gt;&amp;" in page and "$x$" not in page
    assert ">0.333333<" in page and "note" not in page


def test_cells_that_are_equal_keep_their_own_spelling():
    zeros, ones = [0.0, -0.0, math.inf, None] * 2100, [1, 1.0] * 4200
    table = Table.of_columns({"100%": zeros, "n": ones, "id": 'a"%s'})
    assert table.to_csv().splitlines()[1:3] == ['0.0,1,"a""%s"', '-0.0,1.0,"a""%s"']
    assert repr(read_back(table).column("100%")) == repr(zeros)
    rows = [{**row, "100%": "inf"} if row["100%"] else row for row in table]
    assert repr(json.loads(table.to_json())) == repr(rows)
    assert len(table.to_markdown().splitlines()) == 8402


def test_arrays_give_plain_cells_by_every_route():
    x = np.array([1.5, np.nan, 3.0])
    parts = [Table.of_columns({"x": x, "n": np.arange(3)}), Table.of_columns({"x": x[:1], "n": np.ones(1)})]
    x[0] = 9
    table = Table.stacked(parts)
    assert table.to_csv() == "x,n\n1.5,0\n,1\n3.0,2\n1.5,1.0\n"
    assert table[-3] == table.take([1])[0] == {"x": None, "n": 1}
    assert table.column("x") == [1.5, None, 3.0, 1.5]


def test_a_path_is_not_taken_for_a_separator():
    with refused("It returns the text"):
        Table(["a"], [{"a": 1}]).to_csv("out.csv")


def test_a_long_table_is_read_as_arrays_and_gives_the_same_cells():
    n, rng = 9000, np.random.default_rng(0)
    ids = [f"{'=é' * (i > 8500)}r{i}" for i in range(n)]
    mean = [None if i % 11 == 0 else float(i) if i % 5 else rng.normal() for i in range(n)]
    columns = {"scope": ["pointwise"] * 5000 + ["joint"] * 4000, "id": ids, "unit": ids, "mean": mean}
    columns |= {
        "step": [i % 3 for i in range(n)],
        "note": ["x" * 900 * (i == 7) + "a\n\r" * 30 * (i > 6000) for i in range(n)],
    }
    table = read_back(Table.of_columns(columns))
    assert all(repr(table.column(name)) == repr(cells) for name, cells in columns.items())
    assert not any(isinstance(piece, list) for name in ("id", "mean") for piece in table.cells(name).pieces)
    for rows in (rng.permutation(n), np.arange(0, n, 7), range(2000, 8800), range(-3, 2)):
        taken = table.take(rows)
        assert all(taken.column(name) == [cells[i] for i in rows] for name, cells in columns.items())
    for i in (0, 4999, 5000, 8501, -1):
        assert repr(table[i]) == repr({name: cells[i] for name, cells in columns.items()})
    twice = Table.stacked([table, Table.of_columns({"id": np.array(ids), "scope": "joint"})])
    assert twice.cells("id").codes().tolist() == [*range(n)] * 2
    assert twice.cells("scope").codes().tolist() == [0] * 5000 + [1] * 13000
