"""Every reduction against NumPy, SciPy or its definition, whole, by group, filtered and weighted."""

from itertools import groupby

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from fits import check, close, fit_of, refused, row, sides
from yrep.language.reductions import REDUCTIONS

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def acf(v, lag):
    d = v - v.mean()
    return d[lag:] @ d[:-lag] / (d @ d)


ORACLES = {
    "mean(y": np.mean,
    "sum(y": np.sum,
    "count(y": len,
    "count(y > 1": lambda v: (v > 1).sum(),
    "min(y": np.min,
    "max(y": np.max,
    "range(y": np.ptp,
    "median(y": np.median,
    "quantile(y, 0.83": lambda v: np.quantile(v, 0.83),
    "quantile(y, 1": np.max,
    "iqr(y": stats.iqr,
    "mad(y": stats.median_abs_deviation,
    "var(y": lambda v: v.var(ddof=1),
    "sd(y": lambda v: v.std(ddof=1),
    "std(y": np.std,
    "skew(y": stats.skew,
    "kurtosis(y": stats.kurtosis,
    "dispersion(y": lambda v: v.var(ddof=1) / v.mean(),
    "zeros(y": lambda v: np.mean(v == 0),
    "n_unique(y": lambda v: len(set(v)),
    "nth_smallest(y, 2": lambda v: np.sort(v)[1],
    "cor(y, sqrt(y)": lambda v: stats.pearsonr(v, np.sqrt(v))[0],
    "ks_uniform(y / 5": lambda v: stats.kstest(v / 5, "uniform").statistic,
    "km(y, 1.5": lambda v: np.mean(v > 1.5),
}
ORDERED = {
    "autocorr(y, 2": lambda v: acf(v, 2),
    "switches(y": lambda v: np.count_nonzero(np.diff(v)),
    "longest_run(y": lambda v: max(len(list(run)) for _, run in groupby(v)),
    "longest_run(y > 1": lambda v: max([len(list(run)) for holds, run in groupby(v > 1) if holds] or [0]),
}
EVERY = pytest.mark.parametrize(("call", "oracle"), (ORACLES | ORDERED).items(), ids=list(ORACLES | ORDERED))


@pytest.fixture
def case(rng):
    values = rng.poisson(3, (7, 150)) / 2
    g = rng.choice(["b", "a", "c"], 150, p=[0.6, 0.25, 0.15])
    w = rng.integers(0, 4, 150)
    return values, g, w, fit_of(values[0], values[1:], data={"g": g, "w": w})


def agree(fit, expression, values, oracle, **spec):
    observed, replicated = sides(fit, expression, **spec)
    close([observed, *replicated], [oracle(v) for v in values])


def test_every_reduction_has_an_oracle():
    assert {call.partition("(")[0] for call in ORACLES | ORDERED} | {"moran"} == set(REDUCTIONS)


@EVERY
def test_whole(case, call, oracle):
    values, _, _, fit = case
    agree(fit, f"{call})", values, oracle)


@EVERY
def test_by_unsorted_unequal_groups(case, call, oracle):
    values, g, _, fit = case
    agree(fit, f"{call}, by=g)", values, lambda v: [oracle(v[g == k]) for k in "abc"])


@EVERY
def test_where_that_changes_with_the_draw(case, call, oracle):
    values, g, _, fit = case
    agree(fit, f"{call}, where=y < 2.5)", values, lambda v: oracle(v[v < 2.5]))
    agree(
        fit, f"{call}, by=g, where=y < 3)", values, lambda v: [oracle(v[(g == k) & (v < 3)]) for k in "abc"]
    )


@pytest.mark.parametrize(("call", "oracle"), ORACLES.items(), ids=list(ORACLES))
def test_weights_equal_repeated_rows(case, call, oracle):
    values, g, w, fit = case
    agree(fit, f"{call})", values, lambda v: oracle(np.repeat(v, w)), weights="w")

    def by_group(v):
        return [oracle(np.repeat(v, w * (g == k) * (v < 3))) for k in "abc"]

    agree(fit, f"{call}, by=g, where=y < 3)", values, by_group, weights="w")


@pytest.mark.parametrize(("call", "oracle"), ORACLES.items(), ids=list(ORACLES))
def test_missing_outcomes_are_masked_on_both_sides(case, call, oracle):
    values = case[0]
    present = np.arange(150) % 7 > 0
    agree(
        fit_of(np.where(present, values[0], np.nan), values[1:]),
        f"{call})",
        values,
        lambda v: oracle(v[present]),
    )


@EVERY
def test_a_nan_in_a_replicate_makes_it_undefined(case, call, oracle):
    values, g, _, _ = case
    values[2, 40] = np.nan
    fit = fit_of(values[0], values[1:], data={"g": g})
    assert np.isnan(sides(fit, f"{call})")[1]).tolist() == [False, True, False, False, False, False]
    undefined = np.argwhere(np.isnan(sides(fit, f"{call}, by=g)")[1]))
    assert undefined.tolist() == [[1, "abc".index(g[40])]]


@given(st.lists(st.integers(1, 40), min_size=1, max_size=9), st.floats(0, 1), st.integers(0, 99))
def test_quantiles_of_any_group_sizes(sizes, q, seed):
    rng = np.random.default_rng(seed)
    g = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    values = rng.normal(size=(4, len(g))).round(1)
    fit = fit_of(values[0] + 0.01, values[1:], data={"g": g})
    expected = [[np.quantile(v[g == k], q) for k in range(len(sizes))] for v in values[1:]]
    close(sides(fit, f"quantile(y, {q!r}, by=g)")[1], expected)


def test_km_matches_scipy_with_ties(rng):
    values, seen, w = rng.integers(1, 9, (4, 60)), rng.random(60) < 0.7, rng.integers(1, 4, 60)
    fit = fit_of(values[0], values[1:], data={"seen": seen, "w": w, "g": np.arange(60) % 2})

    def survival(v, counts):
        sample = stats.CensoredData.right_censored(np.repeat(v, counts), ~np.repeat(seen, counts))
        return stats.ecdf(sample).sf.evaluate(5)

    agree(fit, "km(y, 5, event=seen and y < inf)", values, lambda v: survival(v, 1))
    halves = [w * (np.arange(60) % 2 == k) for k in (0, 1)]
    agree(
        fit,
        "km(y, 5, event=seen and y < inf, by=g)",
        values,
        lambda v: [survival(v, h) for h in halves],
        weights="w",
    )


def test_moran_from_a_matrix_and_from_pairs(rng):
    values = rng.normal(size=(4, 9))
    upper = np.triu(rng.random((9, 9)) < 0.5, 1)
    first, second = np.nonzero(upper)
    weights = (upper | upper.T) * 1.0
    data = {"W": (("from", "to"), weights), "a": (("edge",), first + 1), "b": (("edge",), second + 1)}
    fit = fit_of(values[0], values[1:], data=data)

    def moran(v, keep=slice(None)):
        z, w = v[keep] - v[keep].mean(), weights[keep][:, keep]
        return len(z) / w.sum() * (z @ w @ z) / (z @ z)

    agree(fit, "moran(y, neighbours=W)", values, moran)
    agree(fit, "moran(y, neighbours=[a, b])", values, moran, index_base=1)
    agree(fit, "moran(y, neighbours=W, where=y > min(y))", values, lambda v: moran(v, v > v.min()))


def test_order_and_series(rng):
    values = rng.normal(size=(3, 24))
    shuffle = rng.permutation(24)
    data = {"t": (np.arange(24) % 8)[shuffle], "s": (np.arange(24) // 8)[shuffle]}
    fit = fit_of(values[0, shuffle], values[1:, shuffle], data=data)
    spec = {"order": "t", "series": "s"}

    def pooled(v):
        d = (v - v.mean()).reshape(3, 8)
        return (d[:, 1:] * d[:, :-1]).sum() / (d * d).sum()

    agree(fit, "autocorr(y, 1)", values, pooled, **spec)
    agree(fit, "autocorr(y, by=s)", values, lambda v: [acf(part, 1) for part in v.reshape(3, 8)], **spec)
    agree(fit, "switches(y > 0)", values, lambda v: np.diff(v.reshape(3, 8) > 0).sum(), **spec)
    agree(fit, "mean(diff(diff(y))^2)", values, lambda v: np.mean(np.diff(v.reshape(3, 8), 2) ** 2), **spec)
    agree(fit, "sum(lag(y, 3))", values, lambda v: v.reshape(3, 8)[:, :-3].sum(), **spec)
    with refused("tie within a series"):
        check(fit, "mean", order="t")


def test_pairs_do_not_bridge_a_missing_outcome():
    fit = fit_of([1, 2, np.nan, 4, 8], [[0, 0, 0, 0, 1.0]])
    assert sides(fit, "sum(diff(y))")[0] == 5
    assert sides(fit, "longest_run(y)")[1] == [2]
    d = np.array([1, 2, 4, 8]) - 3.75
    close(sides(fit, "autocorr(y, 1)")[0], (d[0] * d[1] + d[2] * d[3]) / 3 / (d @ d / 4))


def test_nested_reductions_and_group_level_columns(rng):
    values, g = rng.normal(size=(3, 30)), rng.permutation(np.repeat(np.arange(5), [2, 4, 6, 8, 10]))
    u = rng.normal(size=5)
    fit = fit_of(values[0], values[1:], data={"g": g, "u": u[g], "site": g // 3})

    def means(v):
        return np.bincount(g, v) / np.bincount(g)

    agree(fit, "sd(mean(y, by=g))", values, lambda v: means(v).std(ddof=1))
    agree(fit, "max(y - mean(y, by=g))", values, lambda v: (v - means(v)[g]).max())
    agree(fit, "cor(mean(y, by=g), u)", values, lambda v: np.corrcoef(means(v), u)[0, 1])
    agree(fit, "mean(mean(y, by=g), by=site)", values, lambda v: [means(v)[:3].mean(), means(v)[3:].mean()])
    agree(
        fit,
        "mean(y, by=g) - mean(y, by=site)",
        values,
        lambda v: means(v) - [v[g // 3 == k // 3].mean() for k in range(5)],
    )
    agree(fit, 'mean(y, by=g)["4"] - mean(y, by=g)[0]', values, lambda v: means(v)[4] - means(v)[0])


def test_group_labels():
    data = {"a": ["x", "y", "x", ""], "b": [1.0, 2.0, 1.5, 2.0], "n": [0, 5, 7, 20]}
    fit = fit_of([1, 2, 3, 4], [[0, 0, 0, 1]], data=data, coords={"obs": ["d", "c", "b", "a"]})

    def table(by):
        return {each["group"]: each["observed"] for each in check(fit, f"sum(y, by={by})").pvalues}

    assert table("[a, b]") == {"(missing)/2": 4, "x/1": 1, "x/1.5": 3, "y/2": 2}
    assert list(table("obs")) == ["d", "c", "b", "a"]
    assert table("cut(n, [0, 5, 10])") == {"(-inf, 0]": 1, "(0, 5]": 2, "(5, 10]": 3, "(10, inf)": 4}
    assert table("cut(n, 2)") == {"[0, 10]": 6, "(10, 20]": 4}
    assert table("qcut(n, 2)") == {"[0, 6]": 3, "(6, 20]": 7}
    assert table("n > 5") == {"False": 3, "True": 7}


def test_bins_of_a_parameter_are_made_for_each_draw(rng):
    values, mu = rng.normal(size=(4, 20)), rng.normal(size=(3, 20))
    fit = fit_of(values[0], values[1:], parameters={"mu": (("obs",), mu)})
    low = mu <= np.median(mu, axis=1, keepdims=True)
    observed, replicated = sides(fit, "sum(y, by=qcut(mu, 2))")
    close(replicated, np.c_[(values[1:] * low).sum(1), (values[1:] * ~low).sum(1)])
    close(observed, [(values[0] * low).sum(1).mean(), (values[0] * ~low).sum(1).mean()])


def test_groups_that_are_too_small_keep_their_rows():
    fit = fit_of([1, 2, 4, 8, 9], [[1, 5, 3, 3, 0]], data={"g": [0, 0, 1, 1, 2]})
    rows = check(fit, "sd(y, by=g)").pvalues
    assert [each["p_value"] for each in rows] == [1, 0, None]
    assert "too few records" in rows[2]["note"]
    outer = row(fit, "mean(var(y, by=g))")
    assert outer["observed"] == 4.25
    assert "leaves out 1 group" in outer["note"]


def test_precision_at_a_large_mean_and_in_narrow_types(rng):
    noise = rng.normal(size=(3, 500))
    shifted = noise + 1e9
    np.testing.assert_allclose(
        sides(fit_of(shifted[0], shifted[1:]), "sd")[1], noise[1:].std(1, ddof=1), 1e-6
    )
    small = np.full((2, 500), 100, np.int8)
    assert sides(fit_of(small[0] + 1, small), "sum(y * y)")[1].tolist() == [5e6, 5e6]


@pytest.mark.parametrize("name", ["sd", "var", "std", "range", "iqr", "mad", "dispersion"])
def test_the_spread_of_overflowed_data_is_infinite(name):
    assert sides(fit_of([1, 2, 4], [[1, np.inf, np.inf]]), name)[1] == [np.inf]


@pytest.mark.parametrize("call", ["skew(y)", "kurtosis(y)", "autocorr(y)", "cor(y, obs)"])
def test_ratios_of_a_constant_are_undefined(call):
    assert np.isnan(sides(fit_of([1, 2, 4], [[0.1, 0.1, 0.1]]), call)[1])


@pytest.mark.parametrize("call", ["skew(y)", "kurtosis(y)", "autocorr(y)", "cor(y, obs)", "cor(obs, y)"])
def test_ratios_are_undefined_for_a_constant_with_rounding_error(call):
    close_together = 1e9 + np.array([1, 2, 4]) / 1024
    observed, (noise, real) = sides(fit_of([1, 2, 4], [[0.3, 0.1 + 0.2, 0.3], close_together]), call)
    assert np.isnan(noise)
    assert real == pytest.approx(observed, abs=1e-3)


def test_equal_group_means_have_no_correlation():
    y = [0.1, 0.2, 0.3, 0.3, 0.2, 0.1, 0.2, 0.2, 0.2]
    fit = fit_of(y, [np.arange(9.0)], data={"g": np.repeat([0, 1, 2], 3), "u": np.repeat([1.0, 5, 2], 3)})
    found = row(fit, "cor(mean(y, by=g), u)")
    assert (found["observed"], found["p_value"]) == (None, None)
