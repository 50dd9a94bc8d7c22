"""Bins, centring and sums that are no reductions, where rows are weighted or selected."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import yrep
from fits import close, fit_of, refused, sides

ABOVE_HALF = {"model": "y ~ normal(0, 1)", "recording": [{"select": "y > 0.5"}], "population": 4000}


@pytest.mark.parametrize(
    "expression",
    [
        "mean(y * center(x))",
        "mean(y * standardize(x))",
        "mean(y, by=qcut(x, 3))",
        "mean(y, by=cut(x, 3))",
        "count(y, by=qcut(y, 4))",
        "count(y, by=cut(y, 4))",
    ],
)
def test_weighted_rows_equal_repeated_rows(rng, expression):
    values, x, w = rng.normal(size=(6, 30)), np.arange(30.0), np.r_[0, 9, 9, 9, rng.integers(0, 3, 26)]
    weighted = fit_of(values[0], values[1:], data={"x": x, "w": w})
    repeated = fit_of(values[0].repeat(w), values[1:].repeat(w, axis=1), data={"x": x.repeat(w)})
    for ours, plain in zip(
        sides(weighted, expression, weights="w"), sides(repeated, expression), strict=True
    ):
        close(ours, plain)


@pytest.mark.parametrize("n_bins", [1, 4, 7, 70])
@pytest.mark.parametrize("function", ["cut", "qcut"])
def test_bins_of_each_replicate_are_those_of_pandas(rng, function, n_bins):
    values = rng.normal(size=(5, 200))
    observed, replicated = sides(fit_of(values[0], values[1:]), f"sum(y, by={function}(y, {n_bins}))")
    codes = (getattr(pd, function)(each, n_bins, labels=False) for each in values)
    expected = [np.bincount(own, each, n_bins) for own, each in zip(codes, values, strict=True)]
    close(np.vstack([observed, np.reshape(replicated, (4, -1))]), expected)


def test_rounding_moves_no_record_past_a_quantile():
    for n_bins in range(2, 25):
        y = np.arange(3.0 * n_bins + 1)
        close(sides(fit_of(y, [y + 1]), f"count(y, by=qcut(y, {n_bins}))")[0], [4] + [3] * (n_bins - 1))


def test_a_nan_makes_only_its_own_replicate_undefined():
    fit = fit_of([1, 2, 3, 4], [[1, np.nan, 3, 4], [np.inf, 2, 3, 9]])
    close(sides(fit, "count(y, by=cut(y, 2))")[1], [[np.nan, np.nan], [2, 2]])


def test_bins_are_of_the_selected_records(rng):
    y = stats.truncnorm(0.5, np.inf).rvs(1200, random_state=rng)
    result = yrep.fixed(data={"y": y}, spec=ABOVE_HALF, statistics={"t": "max(y, by=qcut(y, 2))"}, n_rep=100)
    close(result["observed"]["t"], [np.sort(y)[599], y.max()])
    assert result["replicated"]["t"][:, 0].mean() == pytest.approx(
        stats.norm.isf(stats.norm.sf(0.5) / 2), 0.01
    )


@pytest.mark.parametrize("expression", ["y @ y", "max(softmax(y))", "y[0]"])
def test_dropped_records_are_out_of_reach(expression):
    with refused("would reach records that `select` drops"):
        yrep.fixed(data={"y": [1, 2]}, spec=ABOVE_HALF, statistics={"t": expression})


@pytest.mark.parametrize("expression", ["y @ y", "max(softmax(y))"])
def test_a_sum_cannot_ignore_the_weights(expression):
    with refused("would count each row once"):
        sides(fit_of([1, 2], [[3, 4]], data={"w": [1, 5]}), expression, weights="w")


def test_constants_under_selection(tmp_path):
    (tmp_path / "all.csv").write_text("x\n" + "\n".join(map(str, range(50))))
    spec, data = ABOVE_HALF | {"population": str(tmp_path / "all.csv")}, {"y": [1, 2], "x": [1, 3]}
    assert yrep.fixed(data=data, spec=spec, statistics={"t": "sum(y * center(x))"})["observed"]["t"] == 1
    for mean in ("center(x)", "x - mean(x)", "qcut(x, 2)"):
        with refused("could be of the selected records or of the population"):
            yrep.fixed(data=data, spec=spec | {"model": f"y ~ normal({mean}, 1)"})


def test_an_outcome_of_two_dimensions(rng):
    values, w = rng.normal(size=(3, 4, 3)), np.array([1, 0, 5, 2])
    data = {"w": (("i",), w), "cell": rng.integers(1, 9, (4, 3))}
    fit = fit_of(values[0], values[1:], dims=("i", "k"), data=data)
    close(sides(fit, "sum(y * softmax(y))")[1], (values * special.softmax(values, axis=2)).sum((1, 2))[1:])
    close(sides(fit, "mean(y[:, 0])", weights="w")[1], np.average(values[1:, :, 0], axis=1, weights=w))
    with refused("the weights differ within"):
        sides(fit, "mean(y[:, 0])", weights="cell")


def test_softmax_over_a_missing_outcome():
    with refused("softmax would sum over values that are missing"):
        sides(fit_of([1, np.nan], [[3, 4]]), "sum(softmax(y))")


def test_a_huge_diagonal_is_refused():
    with refused("more cells than the limit"):
        sides(fit_of(np.arange(6000), [np.ones(6000)]), "sum(diag(y))")


@pytest.mark.parametrize("n_groups", [2, 5, 6, 40])
def test_groups_and_selections_that_change_with_the_draw(rng, n_groups):
    values = rng.uniform(0, n_groups, (9, 300))
    call = f"(y, by=cut(y, {list(range(1, n_groups))}), where=y % 1 > 0.3)"
    chosen = [[v[(v // 1 == k) & (v % 1 > 0.3)] for k in range(n_groups)] for v in values[1:]]
    fit = fit_of(values[0], values[1:])
    close(sides(fit, "sum" + call)[1], [[each.sum() for each in groups] for groups in chosen])
    switches = [[np.count_nonzero(np.diff(each % 1 > 0.6)) for each in groups] for groups in chosen]
    close(sides(fit, "switches" + call.replace("(y,", "(y % 1 > 0.6,", 1))[1], switches)


@pytest.mark.parametrize(("n", "n_groups", "k"), [(12, 4, 2), (12, 3, 3), (3, 3, 3)])
@pytest.mark.parametrize("product", ["X @ r[g]", "r[g] @ X", "sum(X * r[g], by=obs)"])
def test_each_record_times_the_vector_of_its_group(rng, product, n, n_groups, k):
    x, g, r = rng.normal(size=(n, k)), np.arange(n) % n_groups, rng.normal(size=(5, n_groups, k))
    y = rng.normal(size=(6, n))
    fit = fit_of(y[0], y[1:], data={"X": (("obs", "k"), x), "g": g}, parameters={"r": (("level", "k"), r)})
    close(sides(fit, f"max(y - {product})")[1], (y[1:] - (x * r[:, g]).sum(axis=2)).max(axis=1))
