"""The short cuts that reductions take for speed, against the plain way."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from fits import close, fit_of, sides
from yrep.language.rows import ranked, reduced

AWKWARD = [0.0, -0.0, 1.0, 1 + 2e-16, 1 + 5e-16, -1.0, -1 - 2e-16, 5e-324, -5e-324, np.inf, -np.inf]


@settings(derandomize=True, deadline=None)
@given(arrays(float, (3, 2, 9), elements=st.sampled_from(AWKWARD) | st.floats()), arrays(bool, (3, 2, 9)))
def test_ranked_is_a_stable_argsort(values, later):
    starts = 9 * np.arange(6).reshape(3, 2, 1)
    with np.errstate(invalid="ignore"):
        ordered, places = ranked(values)
    np.testing.assert_array_equal(ordered, np.sort(values))
    np.testing.assert_array_equal(np.sort(places), starts + np.arange(9))
    values = np.where(np.isnan(values), 1, values)
    np.testing.assert_array_equal(ranked(values)[1], starts + values.argsort(kind="stable"))
    np.testing.assert_array_equal(ranked(values, later)[1], starts + np.lexsort((later, values)))


@pytest.mark.parametrize("width", [1, 2, 7, 8])
def test_reduced_keeps_the_axis(width):
    values = np.random.default_rng(0).normal(size=(4, 5, width))
    close(reduced(np.add, values), values.sum(axis=-1, keepdims=True))


def test_km_tells_a_tie_from_the_next_float():
    seen, g = np.array([1, 0, 1, 1, 0, 1, 1]), np.array([0, 0, 0, 1, 1, 1, 1])
    y = np.array([1, 1, 5, np.nextafter(1, 2), 1, 5, 5])
    observed, _ = sides(
        fit_of(y, [y, y + 1], data={"seen": seen, "g": g}), "km(y, 2, event=seen == 1 and y < inf, by=g)"
    )
    close(observed, [2 / 3, 2 / 3])


@pytest.mark.parametrize("share", [0.02, 1])
def test_moran_of_sparse_and_dense_weights_that_are_not_symmetric(share):
    rng = np.random.default_rng(0)
    y, weights = rng.normal(size=(4, 60)), rng.random((60, 60)) * (rng.random((60, 60)) < share)
    fit = fit_of(y[0], y, data={"w": (("obs", "other"), weights)})
    z, apart = y - y.mean(axis=1, keepdims=True), weights * (1 - np.eye(60))
    close(sides(fit, "moran(y, w)")[1], 60 / apart.sum() * (z @ apart * z).sum(axis=1) / (z * z).sum(axis=1))


@pytest.mark.parametrize("name", ["skew", "kurtosis"])
def test_a_draw_has_the_same_moments_beside_extreme_ones(name):
    y = np.random.default_rng(0).normal(size=20)
    alone = sides(fit_of(y, [y, y + 1]), f"{name}(y)")[1]
    beside = sides(fit_of(y, [y, 1e200 * y, 1e-200 * y, np.full(20, 0.1)]), f"{name}(y)")[1]
    assert beside[0] == alone[0]
    close(beside, [*[getattr(stats, name)(y)] * 3, np.nan])


@pytest.mark.parametrize("weighted", [False, True])
def test_moran_of_a_lattice_with_some_far_neighbours(weighted):
    rng = np.random.default_rng(0)
    row, column = np.divmod(np.arange(144), 12)
    apart = np.abs(row - row[:, None]) + np.abs(column - column[:, None])
    weights = ((apart == 1) | ((apart > 1) & (rng.random(apart.shape) < 0.002))) * 1.0
    weights = weights * rng.random(apart.shape) if weighted else np.maximum(weights, weights.T)
    y, g = rng.normal(size=(4, 144)), row // 6
    y[1, 72] = np.nan
    fit = fit_of(y[0], y, data={"w": (("obs", "other"), weights), "g": g})

    def moran(own):
        z, w = y[:, own] - y[:, own].mean(axis=1, keepdims=True), weights[np.ix_(own, own)]
        return own.sum() / w.sum() * (z @ w * z).sum(axis=1) / (z * z).sum(axis=1)

    close(sides(fit, "moran(y, w)")[1], moran(g >= 0))
    close(sides(fit, "moran(y, w, by=g)")[1], np.c_[moran(g == 0), moran(g == 1)])


def test_where_keeps_the_bits_of_what_it_chooses():
    y = np.array([[1, -0.0, np.inf, 3], [-2, 0.0, -np.inf, 1e-310]])
    x = np.array([np.nan, -0.0, 5, -np.inf])
    fit = fit_of([1, 2, 3, 4], y, data={"x": x, "g": np.arange(4)})
    with np.errstate(divide="ignore", over="ignore"):
        close(sides(fit, "max(1 / where(y > 0, y, x), by=g)")[1], 1 / np.where(y > 0, y, x))
