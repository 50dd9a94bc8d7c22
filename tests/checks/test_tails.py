from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import yrep
from fits import close, fit_of, refused, row
from yrep.checks.tails import holm


def test_every_column_on_a_case_worked_by_hand():
    found = row(fit_of([2], np.c_[[1, 2, 2, 3, 5]]), "max")
    expected = {"observed": 2, "rep_mean": 2.6, "rep_sd": 2.3**0.5, "rep_q05": 1.2, "rep_q95": 4.6}
    expected |= {"p_value": 0.8, "p_lower": 0.6, "p_mid": 0.6, "p_two_sided": 1, "n_rep": 5, "n_undefined": 0}
    assert {key: found[key] for key in expected} == pytest.approx(expected)
    assert found["note"] == ""


@given(st.lists(st.floats(0, 1), min_size=1, max_size=12))
def test_holm_is_the_step_down_procedure(p):
    ordered = sorted(p)
    expected = [min(1, max((len(p) - j) * q for j, q in enumerate(ordered) if q <= mine)) for mine in p]
    close(holm(np.array(p)), expected)


def test_adjustment_counts_the_observed_value_and_skips_small_groups(rng):
    fit = fit_of([50, 60, 0], rng.normal(size=(99, 3)), data={"g": [0, 0, 1]})
    rows = yrep.posterior(fit, statistics=["max", "s=sd(y, by=g)"], fail_below=0.05).pvalues
    assert [each["p_adjusted"] for each in rows] == [pytest.approx(0.04), pytest.approx(0.04), None]
    assert rows[0]["p_value"] == 0
    assert rows[0]["mcse"] > 0


def test_gate(rng):
    fit = fit_of([0.1, -0.4, 0.9], rng.normal(size=(500, 3)), data={"g": [0, 0, 1]})

    def trips(statistic):
        return yrep.posterior(fit, statistics=[statistic], fail_below=0.01).tripped

    assert not trips("sd(y, by=g)")
    assert trips("mean(y == 0.1)")
    assert trips("mean(log(y))")
    assert trips("mean(y, where=g == 7)")
    with refused("can never trip"):
        yrep.posterior(fit, fail_below=0.01)


def test_undefined_replicates_are_counted_apart_and_infinities_compared():
    found = row(fit_of([2], np.c_[[1, np.nan, np.inf, 3]]), "max")
    assert (found["p_value"], found["n_rep"], found["n_undefined"]) == (2 / 3, 3, 1)
    assert (found["rep_mean"], found["rep_sd"], found["rep_q95"]) == (np.inf,) * 3
    assert "between 0.5 and 0.75" in found["note"]
    assert row(fit_of([np.inf], np.c_[[1, np.inf]]), "max")["p_value"] == 0.5


EXACT = {
    "mean": lambda v: sum(v),
    "sd": lambda v: len(v) * sum(x * x for x in v) - sum(v) ** 2,
    "var": lambda v: len(v) * sum(x * x for x in v) - sum(v) ** 2,
    "range": lambda v: max(v) - min(v),
    "sum(y * (obs % 2 - 0.5))": lambda v: sum(v[1::2]) - sum(v[::2]),
    "mean(y, where=obs < 6) - mean(y, where=obs >= 6)": lambda v: sum(v[:6]) - sum(v[6:]),
    "mean(y > median(y))": lambda v: sum(2 * x > sum(sorted(v)[5:7]) for x in v),
}


@pytest.mark.parametrize("statistic", EXACT)
@pytest.mark.parametrize(
    ("shift", "step"), [(0, 1), (0, 0.1), (1e9, 0.1), (1e13, 1), (0, 1e-15), (-0.1, 0.1)]
)
def test_ties_are_those_of_exact_arithmetic(rng, statistic, shift, step):
    counts = rng.integers(0, 3, (400, 12))
    if shift == 1e13 and "median" not in statistic:
        counts *= 1000
    exact = np.array([EXACT[statistic]([Fraction(int(x)) for x in v]) for v in counts])
    values = shift + step * counts
    found = row(fit_of(values[0], values[1:]), statistic)
    assert (found["p_value"], found["p_lower"]) == (
        np.mean(exact[1:] >= exact[0]),
        np.mean(exact[1:] <= exact[0]),
    )


def test_ties_in_many_records_and_in_a_discrepancy(rng):
    y = (np.arange(30_000) % 3 == 0) * 0.1
    y_rep = [rng.permutation(y) for _ in range(20)]
    fit = fit_of(y, y_rep, parameters={"mu": y.mean() + rng.normal(size=20) * 1e-9})
    for statistic in ("sd", "skew", "sum(y - mu)", "sum(y - mean(y))", lambda v: v.std()):
        found = row(fit, statistic)
        assert (found["p_value"], found["p_lower"]) == (1, 1)


def test_one_wild_draw_does_not_make_ties_of_the_others(rng):
    mu = np.r_[1e40, np.zeros(99)]
    y_rep = mu[:, None] + rng.normal(size=(100, 5))
    found = row(fit_of(np.full(5, 9), y_rep, parameters={"mu": mu}), "max(abs(y - mu))")
    assert found["p_value"] == 0


@pytest.mark.parametrize("statistic", ["mean", "sd", "range"])
@pytest.mark.parametrize("parts", [10, 30])
@pytest.mark.parametrize("whole_data", [False, True])
def test_float32_on_a_grid_ties_without_a_rounding_step(statistic, parts, whole_data, rng):
    counts = rng.integers(-2, 2 * parts, (2001, 4))
    if whole_data:
        counts[0] = [0, parts, parts, 0]
    exact = np.array([EXACT[statistic](v) for v in counts.tolist()])
    found = row(fit_of(counts[0] / parts, np.float32(counts[1:] / parts)), statistic)
    assert (found["p_value"], found["p_lower"]) == (
        np.mean(exact[1:] >= exact[0]),
        np.mean(exact[1:] <= exact[0]),
    )


@pytest.mark.parametrize(
    ("statistic", "exact"),
    [
        ("sum", lambda v: v.sum(axis=1)),
        ("max", lambda v: v.max(axis=1)),
        ("count(y == 0.3)", lambda v: (v == 3).sum(axis=1)),
        ("count(0.7 <= lag(y))", lambda v: (v[:, :-1] >= 7).sum(axis=1)),
        ("sum(cut(y, [0.1, 0.3]))", lambda v: np.digitize(v, [1, 3], right=True).sum(axis=1)),
        ("km(y, 0.3)", lambda v: (v > 3).sum(axis=1)),
        ("count(y == max(y))", lambda v: (v.max(axis=1) == v.T).sum(axis=0)),
    ],
)
def test_float32_data_tie_with_replicates_in_float64(statistic, exact, rng):
    tenths = np.vstack([[3, 7, 1, 3, 4], rng.integers(1, 9, (400, 5))])
    found, values = row(fit_of(np.float32(tenths[0] / 10), tenths[1:] / 10), statistic), exact(tenths)
    assert found["p_value"] == np.mean(values[1:] >= values[0])
    assert found["p_lower"] == np.mean(values[1:] <= values[0])


def test_continuous_float32_replicates_of_decimal_data_get_no_ties(rng):
    y, y_rep = np.float32([1000.1, 1000.3]), np.float32(rng.normal(1000.2, 0.1, (2000, 2)))
    sums = y_rep.sum(axis=1, dtype=float)
    assert row(fit_of(y, y_rep), "sum")["p_value"] == np.mean(sums >= y.sum(dtype=float))


def test_float32_replicates_tie_with_the_data():
    assert row(fit_of([0.1], np.float32([[0.1], [0.3]])), "max")["p_lower"] == 0.5


@pytest.mark.parametrize("offset", [0, 100])
@pytest.mark.parametrize("n", [2, 5, 40])
def test_sums_of_rounded_float32_tie_as_their_decimals_do(n, offset, rng):
    tenths = rng.integers(-4, 5, (2001, n)) + 10 * offset
    fit = fit_of(tenths[0] / 10, np.float32(tenths[1:] / 10))
    found, sums = row(fit, "mean", recording=[{"round": 0.1}]), tenths.sum(axis=1)
    close([found["p_value"], found["p_lower"]], [np.mean(sums[1:] >= sums[0]), np.mean(sums[1:] <= sums[0])])
