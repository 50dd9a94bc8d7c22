"""The numbers behind the figures, against independent answers."""

from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

from fits import close
from yrep.figures import estimates
from yrep.figures.binned import quartile_limits
from yrep.figures.distributions import support
from yrep.figures.scales import Scale, scale_of
from yrep.figures.statistics import histogram_bins
from yrep.figures.uniform_band import _coverage, uniform_band
from yrep.figures.words import number, numbers, percent

SEEDS = st.integers(0, 2**32)


@given(SEEDS, st.integers(1, 60))
def test_isotonic_regression_agrees_with_scipy(seed, n):
    rng = np.random.default_rng(seed)
    x, y, weights = rng.integers(0, 25, n) / 25, (rng.random(n) < 0.5) * 1.0, rng.integers(1, 4, n) * 1.0
    distinct, fitted = estimates.isotonic(np.r_[x, 0.3], np.r_[y, np.nan], np.r_[weights, 1])
    means = [np.average(y[x == each], weights=weights[x == each]) for each in np.unique(x)]
    mass = [weights[x == each].sum() for each in np.unique(x)]
    close(distinct, np.unique(x))
    close(fitted, optimize.isotonic_regression(means, weights=mass).x)


@given(SEEDS, st.integers(1, 40))
def test_kaplan_meier_agrees_with_scipy(seed, n):
    rng = np.random.default_rng(seed)
    times, censored, weights = rng.integers(1, 12, n) * 1.0, rng.random(n) < 0.4, rng.integers(1, 4, n)
    data = stats.CensoredData.right_censored(times.repeat(weights), censored.repeat(weights))
    at = np.arange(0, 13, 0.5)
    close(estimates.kaplan_meier(times, censored, at, weights * 1.0), stats.ecdf(data).sf.evaluate(at))


@given(SEEDS, st.integers(1, 30), st.booleans())
def test_quantiles_and_counts_are_those_of_repeated_records(seed, n, weighted):
    rng = np.random.default_rng(seed)
    values = rng.choice([-np.inf, 0, 1, 2, 5, np.inf, np.nan], (3, n))
    values[:, 0], weights = 3, rng.integers(1, 4, n) if weighted else np.ones(n, int)
    given_weights, shares = weights * 1.0 if weighted else None, [0.1, 0.25, 0.5, 0.9]
    rows = [row[~np.isnan(row)] for row in values.repeat(weights, axis=1)]
    expected = [np.quantile(row, shares, method="inverted_cdf") for row in rows]
    close(estimates.quantiles(values, shares, given_weights), expected)
    counts = [[(row <= 0.5).sum(), ((row > 0.5) & (row <= 2)).sum(), (row > 2).sum()] for row in rows]
    close(estimates.frequencies(values, np.array([0.5, 2]), given_weights), counts)


@pytest.mark.parametrize("n_replicates", [3, 20, 109, 200])
def test_an_envelope_has_the_level_that_it_states(rng, n_replicates):
    values = rng.exponential(size=(n_replicates + 1, 8000))
    inside = estimates.envelope(values[1:])
    assert abs(inside.excludes(values[0]).mean() - (1 - inside.level)) < 0.02
    assert inside.level >= 0.9 or n_replicates < 19


def test_a_density_agrees_with_scipy(rng):
    values, grid = rng.normal(size=300), np.linspace(-6, 6, 600)
    expected = stats.gaussian_kde(values, 0.3 / values.std(ddof=1))(grid)
    found = estimates.densities(np.r_[values, np.nan][None], grid, 0.3, (False, False))[0]
    np.testing.assert_allclose(found, expected, atol=2e-4)


@pytest.mark.parametrize(
    ("law", "walls"),
    [
        (stats.uniform(3, 2), (True, True)),
        (stats.halfnorm(), (True, False)),
        (stats.norm(10), (False, False)),
    ],
)
def test_a_density_keeps_its_height_and_its_mass_at_a_bound(rng, law, walls):
    values = law.rvs((1, 40_000), random_state=rng)
    width = estimates.bandwidth(values, None)
    low, high, found = support(values, values.min(), values.max(), width)
    grid = np.linspace(low, high, 240)
    density = estimates.densities(values, grid, width, found)[0]
    assert found == walls
    assert np.trapezoid(density, grid) == pytest.approx(1, abs=1e-3)
    np.testing.assert_allclose(density, law.pdf(grid), atol=0.04)


def test_a_density_of_shares_stays_within_0_and_1(rng):
    values = rng.beta(4, 4, (1, 200))
    assert support(values, values.min(), values.max(), 0.08)[:2] == (0, 1)


def test_the_coverage_of_a_band_agrees_with_enumeration():
    low, high = np.array([0, 0, 1, 3, 5]), np.array([0, 3, 4, 4, 5])
    below = [np.r_[0, np.bincount(cells, minlength=4).cumsum()] for cells in product(range(4), repeat=5)]
    expected = np.mean([((each >= low) & (each <= high)).all() for each in below])
    close(_coverage(low, high, np.log([1, 1, 2, 6, 24, 120])), expected)


@pytest.mark.parametrize(("n", "n_steps"), [(30, 40), (400, 100), (50_000, 100)])
def test_uniform_samples_leave_the_band_one_time_in_twenty(rng, n, n_steps):
    low, high = uniform_band(n, n_steps, 0.95)
    below = rng.multinomial(n, np.full(n_steps, 1 / n_steps), 10_000).cumsum(axis=1)
    assert 0.04 < ((below < low[1:]) | (below > high[1:])).any(axis=1).mean() < 0.057
    # Every point has the same binomial tails.
    z = np.arange(1, n_steps) / n_steps
    assert stats.binom.cdf(low[1:-1] - 1, n, z).max() < stats.binom.cdf(low[1:-1], n, z).min()


def test_the_quartiles_of_normal_residuals_lie_within_their_limits(rng):
    found = np.quantile(rng.normal(size=(8000, 50)), [0.25, 0.5, 0.75], axis=1).T
    low, high = quartile_limits(50)
    np.testing.assert_allclose(((found > low) & (found < high)).mean(axis=0), 0.9, atol=0.02)


@given(SEEDS, st.integers(1, 300), st.integers(1, 40))
def test_bins_hold_each_record_once_and_never_part_ties(seed, n, n_values):
    x = np.r_[np.random.default_rng(seed).geometric(1 / n_values, n), np.nan]
    bins = estimates.bins_along(x, 10, 20)
    assert sorted(np.concatenate(bins)) == list(range(n))
    assert all(x[a].max() < x[b].min() for a, b in pairwise(bins))
    assert len(bins) == 1 or (len(bins) <= 10 and min(map(len, bins)) >= 5)


def test_each_bar_of_a_share_holds_as_many_possible_values(rng):
    values = rng.binomial(3000, 0.3, 4000) / 3000
    edges = histogram_bins(values, Scale(values.min(), values.max()))
    assert len(set(np.histogram(np.arange(3001) / 3000, edges)[0])) == 1
    assert np.histogram(values, edges)[0].sum() == 4000


def test_wild_values_change_the_scale(rng):
    normal = rng.normal(size=4000)
    assert scale_of(np.r_[normal, 1e9, np.inf, np.nan]).high < 5
    assert scale_of(normal, [40]).high == 40
    assert [scale_of(each).kind for each in (np.exp(5 * normal), np.sinh(5 * normal))] == ["log", "asinh"]


def test_numbers_read_well():
    assert [number(each) for each in (-0.0, 1234.4, 999.7, 0.000012345, -2.5e9)] == [
        *("0", "1234", "1000", "1.23e−5", "−2.5e9")
    ]
    assert numbers(1e9 + 1, 1e9 + 2) == ["1000000001", "1000000002"]
    assert numbers(0.1 + 0.2, 0.3) == ["0.3", "0.3"]
    assert [percent(each) for each in (0, 0.524, 0.99975, 1e-5)] == ["0%", "52%", "99.975%", "0.001%"]
