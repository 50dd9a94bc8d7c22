"""What newcomers type into `fixed`, `conditional` and `bootstrap`: it is read as meant, or refused."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import yrep
from yrep import YrepError

X, Z = np.array([1.0, 2, 4, 7]), np.array([3.0, 1, 0, 5])
DATA = {"y": np.array([1.0, 0, 2, 3]), "x": X, "z": Z, "g": np.array([1, 2, 3, 1])}


def mean_used(mean, parameters, *fits, **spec):
    """For each record, as the observed side of a statistic shows it."""
    spec |= {"model": f"m = {mean}\ny ~ normal(m, 1)", "parameters": parameters, "n_rep": 2}
    result = yrep.fixed(*fits, data=DATA, spec=spec, statistics={"m": "sum(m + 0 * y, by=x)"})
    return result["observed"]["m"].tolist()


@pytest.mark.parametrize("index", [[3, 1, 2], [3.0, 1.0, 2.0], pd.RangeIndex(3, 0, -1)])
def test_a_series_pairs_by_label(index):
    a = pd.Series(10.0 * np.array(index), index=index)
    assert mean_used("a[g]", {"a": a}) == [10, 20, 30, 10]


def test_the_default_index_is_positions_and_a_frame_has_two_sets_of_labels():
    assert mean_used("b[0] + b[1] * x", {"b": pd.Series([1.0, 2.0])}) == (1 + 2 * X).tolist()
    frame = pd.DataFrame({"v": [3.0, 2, 1], "u": [30.0, 20, 10]}, index=[3, 2, 1])
    assert mean_used('a[g, "u"]', {"a": frame}) == [10, 20, 30, 10]
    with pytest.raises(YrepError, match="repeats a label"):
        mean_used("a[g]", {"a": pd.Series([1.0, 2, 3, 4], index=[1, 2, 3, 3])})


@pytest.mark.parametrize(("b", "spec"), [({1: 2, 2: -1, 3: 0}, {}), ({2: -1, 1: 2}, {"index_base": 1})])
def test_a_number_picks_the_label_that_was_written(b, spec):
    assert mean_used("b[1] * x + b[2] * z", {"b": b}, **spec) == (2 * X - Z).tolist()


def test_so_too_for_an_effect_with_a_line():
    spec = {"model": "a[g] ~ normal(0, 1)\ny ~ normal(a[g], 1)", "parameters": {"a": {3: 30, 1: 10, 2: 20}}}
    result = yrep.fixed(data=DATA, spec=spec, n_rep=2, statistics={"a": "a[1] + 0 * mean(y)"})
    assert result["observed"]["a"] == 10


def test_a_label_that_is_not_the_position_is_refused():
    with pytest.raises(YrepError, match="there is no label 0"):
        mean_used("b[0] + b[1] * x", {"b": {1: 2, 2: -1}})
    with pytest.raises(YrepError, match="not the position of the label 1"):
        mean_used("b[1] * x", {"b": {1: 2, 2: -1}}, index_base=0)


def test_a_list_of_columns_must_be_in_the_order_of_the_labels():
    assert mean_used("[x, z] @ b", {"b": {"x": 2, "z": -1}}) == (2 * X - Z).tolist()
    for product in ("[x, z] @ b", "b @ [x, z]"):
        with pytest.raises(YrepError, match="in another order"):
            mean_used(product, {"b": {"z": -1, "x": 2}})


def test_labels_take_the_order_that_the_fit_has(tmp_path):
    import xarray as xr

    draws = xr.Dataset({"b": (("chain", "draw", "term"), np.ones((1, 4, 2)))}, {"term": ["x", "z"]})
    draws.to_netcdf(tmp_path / "fit.nc", group="posterior")
    used = mean_used("b[0] * x + b[1] * z", {"b": {"z": -1, "x": 2}}, tmp_path / "fit.nc")
    assert used == (2 * X - Z).tolist()


@pytest.mark.parametrize("p", [{3: 0.1, 2: 0.3, 1: 0.6}, {10: 0.1, 1: 0.6, 2: 0.3}])
def test_categories_have_the_probability_of_their_label(p):
    spec = {"model": "y ~ categorical(p)", "parameters": {"p": p}}
    result = yrep.fixed(
        data={"y": [1, 1, 2, 1, 2]}, spec=spec, statistics={"n": "sum(y == 1)", "s": "sum(y)"}
    )
    assert result["p_value"]["n"] == pytest.approx(stats.binom.sf(2, 5, 0.6))
    assert result.pvalues[1]["rep_mean"] == pytest.approx(5 * sum(k * v for k, v in p.items()))
    assert f"p = {{1: 0.6, 2: 0.3, {max(p)}: 0.1}}" in result.fits[0].account["kept"]


def given_total(y, **spec):
    return yrep.conditional(
        data={"y": y}, spec={"conditional": {"given": "total"}, **spec}, statistics={"s": "y[0]"}
    )


@pytest.mark.parametrize(
    ("y", "spec", "family"),
    [
        ([0, 1, 1, 0, 1], {}, "Bernoulli trials"),
        ([0, 1, 4, 0, 1], {}, "Poisson counts"),
        ([1, 2], {}, "Poisson counts"),
        ([1, 2, 2, 1, 1], {"model": "y ~ poisson(rate)"}, "Poisson counts"),
        ([1, 2, 2, 1, 1], {"model": "y ~ binomial(3, p)"}, "binomial counts"),
    ],
)
def test_the_reference_names_the_family(y, spec, family):
    (row,) = given_total(y, **spec).pvalues
    assert f"given the total of {family}" in row["reference"]
    assert not row["note"]


def test_two_values_are_not_silently_taken_for_counts():
    with pytest.raises(YrepError, match="only the values 1 and 2"):
        given_total([1, 2, 2, 1, 1])
    assert "taken for Poisson counts" in given_total([0, 2, 2, 0, 0]).pvalues[0]["note"]


@pytest.mark.parametrize("container", [pd.DataFrame, dict])
def test_a_categorical_of_numbers_has_a_column_for_each_level(container):
    g, y = pd.Series(np.arange(12) % 3), np.random.default_rng(0).normal(size=12)
    spec = {"conditional": {"given": "regression", "predictors": "g"}, "n_rep": 5}

    def keeps_the_means(column):
        result = yrep.conditional(
            data=container({"y": y, "g": column}), spec=spec, statistics={"m": "mean(y, by=g)"}
        )
        return np.allclose(result["replicated"]["m"], pd.Series(y).groupby(g).mean())

    assert keeps_the_means(g.astype("category"))
    assert not keeps_the_means(g)


def test_the_columns_are_the_candidates_for_the_outcome():
    with pytest.raises(YrepError, match="candidates: picked, milk"):
        yrep.conditional(data={"picked": [0, 1], "milk": [1, 0]}, spec={"conditional": {"given": "total"}})


@pytest.mark.parametrize(
    ("command", "spec"),
    [
        (yrep.conditional, {"conditional": {"given": "total"}}),
        (yrep.fixed, {"model": "y ~ bernoulli(0.5)"}),
        (yrep.bootstrap, {"model": "y ~ bernoulli(p)", "fit": "mle", "n_rep": 5}),
    ],
)
def test_a_row_of_weight_n_is_n_records(command, spec):
    result = command(data={"y": [0, 1], "n": [3, 4]}, spec={"weights": "n", **spec}, statistics=["mean"])
    assert result.fits[0].n_records == {"y": 7}


@pytest.mark.parametrize(
    ("mean", "says"),
    [
        ("b[1] + b[2] * x", r"Nothing uses b\[0\].*`index_base: 1`"),
        ('a + b * (arm == "Placebo")', 'No record has the label "Placebo"'),
        ("a + b[0] + b[1] * x", "Remove or fix a parameter"),
    ],
)
def test_a_slip_that_leaves_a_parameter_idle_is_named(mean, says):
    data = DATA | {"arm": ["placebo", "drug"] * 2}
    with pytest.raises(YrepError, match=says):
        yrep.bootstrap(data=data, spec={"model": f"y ~ poisson(exp({mean}))", "fit": "mle"})


def test_estimates_are_shown_once_and_are_no_caution():
    spec = {"model": "y ~ poisson(a[g])", "fit": "mle", "n_rep": 5}
    (fit,) = yrep.bootstrap(data={"y": [1, 3, 5, 7], "g": list("uuvv")}, spec=spec, statistics=["max"]).fits
    assert "a = {u: 2, v: 6}" in fit.account["kept"]
    assert not any("a =" in note for note in fit.notes)
