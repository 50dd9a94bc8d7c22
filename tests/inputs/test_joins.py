import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import yrep
from fits import check, fit_of, refused, sides, written

FIT = fit_of([1, 2, 4], [[8, 16, 32]], coords={"obs": ["a", "b", "c"]})
FRAME = pd.DataFrame({"obs": ["a", "b", "c"], "y": [1, 2, 4], "x": [1.0, 10, 100], "g": ["p", "q", "p"]})
WRITERS = {
    "d.csv": lambda frame, path: frame.to_csv(path, index=False),
    "d.tsv": lambda frame, path: frame.to_csv(path, sep="\t"),
    "d.parquet": lambda frame, path: frame.astype({"g": "category"}).to_parquet(path),
    "d.json": lambda frame, path: path.write_text(json.dumps({"N": 3, **frame.to_dict("list")})),
    "d.nc": lambda frame, path: xr.Dataset({k: ("row", frame[k].tolist()) for k in frame}).to_netcdf(path),
}


@pytest.fixture(params=WRITERS)
def write(request, tmp_path):
    def written(frame):
        WRITERS[request.param](frame, tmp_path / request.param)
        return tmp_path / request.param

    return written


def test_by_position(write):
    assert sides(FIT, "sum(y * x, by=g)", write(FRAME))[0].tolist() == [401, 20]


def test_by_id(write):
    extra = pd.DataFrame({"obs": ["z"], "y": [0], "x": [0.0], "g": ["r"]})
    path = write(pd.concat([FRAME.iloc[::-1], extra], ignore_index=True))
    assert sides(FIT, "sum(y * x, by=g)", path, id="obs")[0].tolist() == [401, 20]


@pytest.mark.parametrize("dropped", ["obs", "y"])
def test_another_row_order_is_caught(write, dropped):
    with refused("another order"):
        check(FIT, "mean", write(FRAME.iloc[::-1].drop(columns=dropped).reset_index(drop=True)))


def test_the_outcome_from_the_file(write):
    fit = fit_of(None, [[8, 16, 32]], coords={"obs": ["a", "b", "c"]})
    assert sides(fit, "sum(y * x)", write(FRAME.iloc[::-1]), id="obs") == (421, [3368])


@pytest.mark.parametrize(
    ("frame", "spec", "message"),
    [
        (FRAME.iloc[:2], {}, "2 rows, and the fit has 3 records"),
        (FRAME.iloc[:2], {"id": "obs"}, "no row has the obs c"),
        (FRAME.iloc[[0, 1, 2, 2]], {"id": "obs"}, "more than one row has the obs c"),
        (FRAME, {"id": "ob"}, "no column `ob`"),
        (FRAME.assign(y=[1, 2, 5]), {}, "line 4: `y` is 5 where the fit has 4"),
        (FRAME.assign(x=["1", "n.d.", "3"]), {}, "line 3 has `n.d.`"),
    ],
)
def test_tables_that_do_not_fit(tmp_path, frame, spec, message):
    frame.to_csv(tmp_path / "d.csv", index=False)
    with refused(message):
        check(FIT, "sum(y * x)", tmp_path / "d.csv", **spec)


def test_an_id_that_the_fit_lacks_is_not_guessed():
    fit = fit_of([1, 2, 4], [[0, 0, 0]])
    shuffled = pd.DataFrame({"key": [2, 0, 1], "x": [100, 1, 10]})
    with refused("the fit has no `key`"):
        check(fit, "sum(y * x)", shuffled, id="key")
    assert sides(fit, "sum(y * x)", shuffled.assign(y=[4, 1, 2]), id="key")[0] == 421


def test_tables_of_groups():
    groups = pd.DataFrame({"g": ["unused", "q", "p"], "size": [0, 2, 3], "region": [9, 1, 2]})
    regions = pd.DataFrame({"region": [2, 1], "rain": [5, 7]})
    assert sides(FIT, "sum(y * size * rain)", [FRAME, groups, regions])[0] == 15 + 28 + 60
    with refused("no row has the g p"):
        check(FIT, "mean", [FRAME, groups.iloc[:2]])


def test_a_table_of_groups_along_a_parameters_dimension():
    fit = fit_of(
        [1, 2],
        [[0, 0]],
        data={"i": [0, 1]},
        parameters={"a": (("site",), [[0, 0]])},
        coords={"site": ["n", "s"]},
    )
    tables = [pd.DataFrame({"x": [0, 0]}), pd.DataFrame({"site": ["s", "n"], "rain": [10, 1]})]
    assert sides(fit, "sum(y * rain[i])", tables)[0] == 21


def test_a_column_named_like_a_parameters_dimension():
    fit = fit_of(
        [1, 2, 4], [[0, 0, 0]], parameters={"a": (("site",), [[10, 100]])}, coords={"site": ["n", "s"]}
    )
    frame = pd.DataFrame({"site": ["s", "n", "s"]})
    assert sides(fit, "sum(y * a[site], by=site)", frame)[0].tolist() == [20, 500]


@pytest.mark.parametrize(("codes", "column"), [([0, 2, 1, 2], [1, 3, 2, 3]), ([0, 1, 0, 1], list("abcb"))])
def test_outcomes_that_bambi_coded(codes, column):
    fit = fit_of(codes, [[0] * 4], dims=("__obs__",))
    assert sides(fit, "sum", pd.DataFrame({"y": column}))[0] == sum(codes)
    with refused("values differ"):
        check(fit, "sum", pd.DataFrame({"y": column[:1] * 2 + column[2:]}))


def test_a_long_table_for_an_outcome_of_two_dimensions():
    fit = fit_of(
        [[1, 2], [4, 8]], np.zeros((1, 2, 2)), dims=("s", "t"), coords={"s": ["a", "b"], "t": [5, 6]}
    )
    frame = pd.DataFrame({"t": [5, 5, 6, 6], "s": ["a", "b", "a", "b"], "x": [1, 10, 100, 1000]})
    assert sides(fit, "sum(y * x)", frame, id=["s", "t"])[0] == 8241
    with refused("another order"):
        check(fit, "mean", frame)


def test_headers_in_another_case_and_outcomes_as_labels(tmp_path):
    (tmp_path / "d.csv").write_text("Y;Body Mass\nno;1,5\nyes;2,5\nyes;4,0\n")
    assert sides(fit_of([0, 1, 1], [[0, 0, 0]]), "sum(y * body_mass)", tmp_path / "d.csv")[0] == 6.5


def test_stan_json_has_matrices_and_spelt_infinities(tmp_path):
    (tmp_path / "d.json").write_text('{"K": 2, "X": [[1, 0], [0, 1], [1, 1]], "top": ["Inf", 3, "-inf"]}')
    fit = fit_of([1, 2, 4], [[0, 0, 0]], parameters={"b": (("b_dim_0",), [[10, 100]])})
    assert sides(fit, "sum(y * (X @ b), where=isinf(top)) / K", tmp_path / "d.json")[0] == 225


def test_the_observed_values_as_an_array():
    assert sides(fit_of(None, [[8, 16]]), "sum", np.array([1, 2]))[0] == 3
    assert sides(fit_of(None, [[8, 16]]), "sum", [1, None])[0] == 1
    with refused("differ from the fit"):
        check(FIT, "sum", [1, 2, 5])


@pytest.mark.parametrize("weights", [[1, 0.5, 1], [1, -1, 1], [1, np.nan, 1]])
def test_weights_count_records(weights):
    with refused("whole numbers"):
        check(FIT, "mean", {"w": weights}, weights="w")


SHUFFLED = pd.DataFrame({"x": [100, 10, 1]}, index=["c", "b", "a"])


@pytest.mark.parametrize(
    "given",
    [
        lambda frame: frame,
        lambda frame: {"x": frame["x"]},
        lambda frame: frame.rename_axis("site").to_xarray(),
        lambda frame: written("rows.csv", frame.to_csv()),
        lambda frame: written("site.csv", frame.to_csv(index_label="site")),
    ],
)
def test_labels_by_another_name_show_another_order(given, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fit = fit_of([1.0, 2, 4], [[0.0, 0, 1]], coords={"obs": ["a", "b", "c"]})
    assert sides(fit, "sum(y * x)", given(SHUFFLED[::-1]))[0] == 421
    with refused("labels of the records in another order"):
        sides(fit, "sum(y * x)", given(SHUFFLED))


def test_frames_of_other_kinds():
    import pyarrow

    fit = fit_of([1.0, 2], [[0.0, 1]])
    frame = pd.DataFrame({"g": ["u", "v"], "h": [3, 4], "x": [10, 1]})
    for data in (frame.set_index(["g", "h"]), pyarrow.table(frame)):
        assert sides(fit, 'sum(y * x * h, where=g == "v")', data)[0] == 8
    assert sides(fit, 'sum(y, where=g == "u")', {"g": np.ma.array(["u", "u"], mask=[1, 0])})[0] == 2
    with refused("2 columns are named `x`"):
        sides(fit, "sum(y * x)", frame.rename(columns={"h": "x"}))


@pytest.mark.parametrize(
    ("columns", "statistic", "is_noted"),
    [
        (["x", "g"], "sum(y * x)", True),
        (["x", "g"], "sum(y)", False),
        (["x", "g", "y"], "sum(y * x)", False),
        (["x", "g", "obs"], "sum(y * x)", False),
        (["label", "x", "g"], "sum(y * x)", False),
    ],
)
def test_an_order_that_nothing_confirms_is_noted_where_it_matters(write, columns, statistic, is_noted):
    path = write(FRAME.assign(label=FRAME["obs"])[columns])
    (row,) = yrep.posterior(FIT, data=path, statistics=[statistic]).pvalues
    assert ("no column confirms" in row["note"]) == is_noted


@pytest.mark.parametrize("prefix", ["p", "é", "患"])
def test_many_text_ids_in_another_order(tmp_path, prefix):
    n = 70_000 if prefix == "p" else 6000
    ids, order = np.strings.add(prefix, np.arange(n).astype(str)), np.random.default_rng(0).permutation(n)
    frame = pd.DataFrame({"obs": ids, "x": np.arange(n) + 0.5}).iloc[order]
    frame.to_csv(tmp_path / "d.csv", sep=";", decimal=",", index=False)
    fit = fit_of(np.arange(n), [np.ones(n)], coords={"obs": ids})
    assert sides(fit, "max(abs(x - y))", tmp_path / "d.csv", id="obs")[0] == 0.5


def test_parquet_keeps_the_order_of_a_factor(tmp_path):
    grades = pd.Categorical(["high", "low", "medium"], ["low", "medium", "high"], ordered=True)
    pd.DataFrame({"y": grades}).to_parquet(tmp_path / "d.parquet")
    spec = {"model": "y ~ categorical([0.6, 0.3, 0.1])"}
    (row,) = yrep.fixed(data=tmp_path / "d.parquet", spec=spec, statistics=['mean(y == "low")']).pvalues
    assert row["rep_mean"] == pytest.approx(0.6)
