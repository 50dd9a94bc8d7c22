import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import yrep
from fits import SAMPLES, refused, run
from yrep.forecasts.fold_tables import read_fold_table
from yrep.inputs.tables import read_table

PAIRS = st.lists(st.tuples(st.integers(0, 7), st.integers(0, 3)), min_size=2, max_size=40)


def split(data, out=None, id=None, seed=None, **heldout):
    return yrep.split(
        data, spec={"id": id, "heldout": {"unit": "observation", **heldout}}, out=out, seed=seed
    )


def columns(pairs):
    return dict(zip("gs", np.array(pairs).T, strict=True))


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@given(PAIRS, st.integers(2, 6), st.integers(0, 99))
def test_records_are_withheld_once_and_strata_are_even(pairs, k, seed):
    assume(k <= len(pairs))
    data = columns(pairs)
    made = split(data, folds=k, stratify="s", seed=seed)
    assert sorted(np.concatenate(made.test)) == list(range(len(pairs)))
    for train, test in zip(made.train, made.test, strict=True):
        assert sorted([*train, *test]) == list(range(len(pairs)))
    counts = np.array([np.bincount(data["s"][test], minlength=4) for test in made.test])
    assert np.ptp(counts, axis=0).max() <= 1
    assert np.ptp(counts.sum(axis=1)) <= 1


@settings(max_examples=300)
@given(PAIRS, st.integers(2, 4), st.integers(0, 99))
def test_known_groups_stay_in_every_training_set(pairs, k, seed):
    data = columns(pairs)
    shared = np.flatnonzero(np.bincount(data["g"])[data["g"]] > 1)
    assume(k <= len(shared))
    made = split(data, folds=k, by="g", stratify="s", seed=seed)
    assert all(set(data["g"][train]) == set(data["g"]) for train in made.train)
    assert sorted(np.concatenate(made.test)) == list(shared)
    assert np.ptp([len(test) for test in made.test]) <= 1
    assert bool(made.notes) == (len(shared) < len(pairs))


def test_a_group_of_one_is_named():
    (note,) = split({"g": ["a", "a", "lone", "b", "b"]}, by="g", folds=2).notes
    assert "g lone" in note
    with refused("unit: group"):
        split({"g": ["a", "b"]}, by="g")


@given(PAIRS, st.integers(2, 5), st.booleans())
def test_groups_are_withheld_whole_in_balanced_folds(pairs, k, stratified):
    data = columns(pairs)
    assume(k <= len(set(data["g"])))
    made = split(data, unit="group", by="g", folds=k, stratify="s" if stratified else None)
    assert sorted(np.concatenate(made.test)) == list(range(len(pairs)))
    for train, test in zip(made.train, made.test, strict=True):
        assert len(test) and not set(data["g"][train]) & set(data["g"][test])
    if not stratified:
        # No group of the largest fold could go to the smallest and leave the two closer.
        largest = max(made.test, key=len)
        smallest_group = np.unique(data["g"][largest], return_counts=True)[1].min()
        assert len(largest) - min(map(len, made.test)) <= smallest_group


def test_groups_are_stratified():
    data = {"g": np.repeat(np.arange(12), 2), "s": np.repeat([0] * 3 + [1] * 9, 2)}
    for seed in range(5):
        made = split(data, unit="group", by="g", stratify="s", folds=3, seed=seed)
        assert [np.bincount(data["s"][test]).tolist() for test in made.test] == [[2, 6]] * 3


@pytest.mark.parametrize("heldout", [{}, {"by": "g", "stratify": "s"}, {"unit": "group", "by": "g"}])
def test_folds_follow_the_seed_and_not_the_order_of_the_rows(heldout, rng):
    data = pd.DataFrame({"id": np.arange(60), "g": np.arange(60) // 2, "s": rng.integers(0, 3, 60)})

    def withheld(frame, seed):
        return [set(frame["id"].iloc[test]) for test in split(frame, id="id", seed=seed, **heldout).test]

    assert withheld(data, 1) == withheld(data.sample(frac=1, random_state=0), 1) != withheld(data, 2)


@pytest.mark.parametrize(("window", "starts"), [(None, [0, 0, 0]), (3, [1, 3, 5])])
def test_origins_step_back_from_the_last_time(window, starts, rng):
    days = np.datetime64("2024-01-01") + (np.arange(10) ** 2).astype("m8[D]")
    times = rng.permutation(np.tile(days, 3))
    made = split({"t": times}, unit="future", time="t", horizon=2, folds=3, window=window)
    for train, test, start, first in zip(made.train, made.test, starts, [4, 6, 8], strict=True):
        assert sorted(times[train]) == list(np.repeat(days[start:first], 3))
        assert sorted(times[test]) == list(np.repeat(days[first : first + 2], 3))
    assert made.table.column("origin") == ["2024-01-10", "2024-01-26", "2024-02-19"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"unit": None}, "what is withheld"),
        ({"folds": 1}, "2 to 4"),
        ({"folds": 5}, "2 to 4"),
        ({"unit": "group", "by": "g", "folds": 3}, "2 groups"),
        ({"unit": "group", "by": "gap"}, "missing in row 2"),
        ({"unit": "group", "by": "h"}, "no column `h`"),
        ({"id": "g"}, "more than one row has the g a, b"),
        ({"unit": "future", "time": "g", "horizon": 1}, "is text"),
        ({"unit": "future", "time": "t", "horizon": 2, "folds": 2}, "at most 1 fold"),
        ({"unit": "future", "time": "t", "horizon": 1, "window": 4}, "need 5 distinct times"),
        ({"unit": "future", "time": "t", "horizon": 1, "stratify": "g"}, "cannot be stratified"),
    ],
)
def test_refusals_write_nothing(keys, message, tmp_path):
    with refused(message):
        split({"g": list("aabb"), "t": [1, 2, 3, 4], "gap": [1, None, 2, 2]}, tmp_path / "out", **keys)
    assert not list(tmp_path.iterdir())


def read_back(source, out):
    """Each fold's columns beside the same rows of the source's."""
    manifest, whole = json.loads((out / "split.json").read_text()), read_table(source).columns
    for fold in manifest["folds"]:
        test = np.isin(np.arange(manifest["rows"]), fold["test_rows"])
        for stem, rows in (("test", test), ("train", ~test)):
            table = read_fold_table(out / fold["name"] / f"{stem}.csv", manifest["columns"])
            assert list(table.columns) == list(whole)
            for name, column in table.columns.items():
                assert column.values.dtype.kind == whole[name].values.dtype.kind, name
                np.testing.assert_array_equal(column.values, whole[name].values[rows])


def test_values_read_back_even_from_folds_of_one_row(tmp_path):
    source = tmp_path / "d.csv"
    rows = [
        "zip;x;day;version;sign;ok;region;big;@n",
        "007;0,5;31.01.2024;1.10;=1+1;TRUE;NA;9007199254740993;1",
        "100;1,340;01.02.2024;1,5;+/+;FALSE;EU;2;",
        '200;2;;4a;"a;""b"", é";TRUE;ZA;3;3',
        "300;;02.02.2024;01/02/2024;'-x;FALSE;;4;4",
    ]
    source.write_text("\n".join(rows), "utf-16")
    (note,) = split(source, tmp_path / "out", folds=4).notes
    assert "apostrophe" in note
    read_back(source, tmp_path / "out")
    frame = pd.concat(pd.read_csv(path) for path in tmp_path.glob("out/*/test.csv")).sort_values("zip")
    np.testing.assert_array_equal(frame["x"], [0.5, 1.34, 2, np.nan])
    assert frame["sign"].iloc[0] == "'=1+1"


@given(st.lists(st.tuples(st.floats(), st.floats(width=32), st.datetimes()), min_size=2, max_size=5))
def test_numbers_and_times_keep_every_digit(tmp_path_factory, rows):
    x, single, times = zip(*rows, strict=True)
    data = {"x": np.array(x), "single": np.array(single, np.float32), "t": np.array(times, "M8[us]")}
    out = tmp_path_factory.mktemp("folds")
    split(data, out, folds=2)
    read_back(data, out)


def test_an_untidy_column_is_copied(tmp_path):
    (tmp_path / "d.csv").write_text("y,day\n1,01/02/2024\n2,03/02/2024\n")
    assert "copied as text" in split(tmp_path / "d.csv", tmp_path / "out").notes[0]
    assert "01/02/2024" in "".join(path.read_text() for path in tmp_path.glob("out/1/*"))


def test_earlier_folds_are_replaced_but_nothing_of_the_users(tmp_path):
    data = {"y": np.arange(20)}
    (tmp_path / "notes.txt").write_text("mine")
    split(data, tmp_path, folds=4)
    split(data, tmp_path, folds=2)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["1", "2", "notes.txt", "split.json"]
    (tmp_path / "2/fit.nc").write_text("a fit")
    before = snapshot(tmp_path)
    split(data, tmp_path, folds=2)
    for other in ({"folds": 2, "seed": 1}, {"folds": 3}):
        with refused("fit.nc may have been made from the old"):
            split(data, tmp_path, **other)
    with refused("replace this input"):
        split(tmp_path / "1/train.csv", tmp_path)
    assert snapshot(tmp_path) == before
    (tmp_path / "1/test.csv").write_text("y,edited\n1,2\n")
    with refused("not as yrep wrote it"):
        split(data, tmp_path, folds=2)


def test_the_command_takes_its_data_from_the_spec(tmp_path):
    done = run("split", "-s", SAMPLES / "grunfeld_firms.yaml", "-o", tmp_path / "f", "--folds", 3)
    assert done.returncode == 0
    assert [line.split(",")[:3] for line in done.stdout.splitlines()[1:]] == [
        ["1", "140", "80"],
        ["2", "140", "80"],
        ["3", "160", "60"],
    ]


def test_numbers_are_written_as_they_are_read(tmp_path):
    reals = np.array([0.1, 1e-7, 2.0, -0.0, 1e22, np.inf, np.nan, 1 / 3])
    names = ["é", "a\nb", "c", "d", "e", "f", "g", "h"]
    data = {"x": reals, "single": reals.astype(np.float32), "name": names, "t": np.arange(8)}
    yrep.split(
        data, spec={"heldout": {"unit": "future", "time": "t", "horizon": 1, "folds": 1}}, out=tmp_path
    )
    written = ["0.1", "1e-07", "2", "0", "1e+22", "inf", "NA"]
    lines = [f'{x},{x},"{name}",{t}\n' for t, (x, name) in enumerate(zip(written, names, strict=False))]
    header = '"x","single","name","t"\n'
    assert (tmp_path / "1/train.csv").read_text("utf-8") == header + "".join(lines)
    assert (tmp_path / "1/test.csv").read_text("utf-8") == header + '0.3333333333333333,0.33333334,"h",7\n'


def test_the_command_takes_its_table_as_an_argument_or_by_data(tmp_path):
    (table := tmp_path / "data.csv").write_text("y\n1\n2\n3\n4\n")
    (spec := tmp_path / "spec.yaml").write_text("heldout: {unit: observation, folds: 2}")
    rest = ("-s", spec, "-o", tmp_path / "folds")
    assert run("split", "--data", table, *rest).stdout.splitlines()[1:] == ["1,2,2", "2,2,2"]
    assert "Give the table once" in run("split", table, "--data", table, *rest).stderr
