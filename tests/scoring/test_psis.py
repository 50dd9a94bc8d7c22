"""Importance sampling against ArviZ, SciPy and the spread of repeated runs."""

import arviz as az
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal, special, stats

from yrep.checks.monte_carlo import autocorrelation_time, split_chains
from yrep.scoring.efficiency import relative_efficiency
from yrep.scoring.psis import fit_pareto, k_threshold, leave_out, tail_length


def halves_of(n_chains, n_draws):
    return split_chains(np.repeat(np.arange(n_chains), n_draws))


def autocorrelated(rng, phi, shape):
    noise = rng.normal(size=(*shape[:-1], shape[-1] + 300))
    return signal.lfilter([np.sqrt(1 - phi**2)], [1, -phi], noise)[..., 300:]


def estimate(values, n_chains=1):
    values = np.array(values, float, ndmin=2)
    return leave_out(values, halves_of(n_chains, values.shape[1] // n_chains))


def smoothed_by_arviz(log_likelihood, r_eff):
    if az.__version__.startswith("0."):
        return az.psislw(-log_likelihood, r_eff)
    from arviz_stats.base import array_stats

    # It rounds the length of the tail down, where the paper rounds it up; this r_eff makes up for that.
    n = len(log_likelihood)
    return array_stats.psislw(log_likelihood, r_eff=9 * n / (tail_length(n, r_eff) + 0.5) ** 2)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("n_draws", [25, 250, 1000])
def test_it_agrees_with_arviz(n_draws):
    rng = np.random.default_rng(n_draws)
    mu = 0.4 * autocorrelated(rng, 0.5, (4, n_draws)).ravel()
    values = stats.norm.logpdf(np.linspace(0, 9, 12)[:, None], mu)
    ours = estimate(values, 4)
    for i, row in enumerate(values):
        log_weights, k = smoothed_by_arviz(row, ours.r_eff[i])
        assert ours.pareto_k[i] == pytest.approx(float(k), abs=1e-8)
        assert ours.elpd[i] == pytest.approx(special.logsumexp(log_weights + row), abs=1e-8)
        np.testing.assert_allclose(ours.weights[i], np.exp(log_weights), atol=1e-8)
    np.testing.assert_allclose(ours.lpd, special.logsumexp(values, axis=1, b=1 / values.shape[1]))


@pytest.mark.parametrize("shape", [(4, 1000), (1, 501), (3, 40)])
def test_relative_efficiency_is_that_of_the_transforms(shape):
    rng = np.random.default_rng(1)
    series = np.exp(0.3 * np.array([autocorrelated(rng, phi, shape) for phi in np.linspace(-0.8, 0.99, 30)]))
    series[0] = 1
    series[1, 0] += 5
    flat, halves = series.reshape(30, -1), halves_of(*shape)
    ours = relative_efficiency(flat.copy(), halves)
    np.testing.assert_allclose(ours, 1 / autocorrelation_time(flat, halves), rtol=1e-9)
    if shape == (4, 1000):
        theirs = [float(az.ess(each, method="mean")) / 4000 for each in series[2:]]
        np.testing.assert_allclose(ours[2:], theirs, rtol=0.01)


@pytest.mark.parametrize("k", [-0.3, 0.2, 0.9])
def test_the_fit_recovers_a_generalised_pareto_law(k):
    excess = stats.genpareto.isf((np.arange(2000) + 0.5) / 2000, k, scale=3)
    shape, scale = fit_pareto(np.append(excess, [0, 0])[None], np.array([2000]))
    assert (shape[0], scale[0]) == pytest.approx((k, 3), abs=0.02)


@pytest.mark.parametrize("phi", [0, 0.8])
def test_the_monte_carlo_error_is_the_spread_of_repeated_runs(phi):
    mu = 0.3 * autocorrelated(np.random.default_rng(2), phi, (400, 4, 500)).reshape(400, -1)
    ours = estimate(stats.norm.logpdf(1.5, mu), 4)
    assert ours.mcse.mean() == pytest.approx(ours.elpd.std(), rel=0.12)
    # 1 / E[1 / p] has a closed form: the normal law with the record taken out of its mean.
    variance = 1 / (1 / 0.09 - 1)
    assert ours.elpd.mean() == pytest.approx(
        stats.norm.logpdf(1.5, -1.5 * variance, np.sqrt(1 + variance)), abs=0.01
    )


def test_a_constant_is_exact_and_values_that_are_not_finite_stay_in_their_rows():
    values = np.random.default_rng(3).normal(size=(7, 400))
    values[0], values[1] = -3.5, -2 + 1e-15 * values[1]
    values[2, 5], values[3, 5], values[4, 5], values[5] = np.nan, np.inf, -np.inf, -np.inf
    ours = estimate(values)
    np.testing.assert_allclose(ours.elpd, [-3.5, -2, *[np.nan] * 4, estimate(values[6]).elpd[0]])
    assert np.isnan(ours.pareto_k[:6]).all()
    np.testing.assert_allclose(ours.mcse[:2], 0, atol=1e-12)
    np.testing.assert_allclose(ours.weights[:2], 1 / 400)


@pytest.mark.parametrize(("n_low", "k_is"), [(2, np.isposinf), (30, np.isfinite), (500, np.isnan)])
def test_a_likelihood_of_two_values_is_not_smoothed(n_low, k_is):
    values = np.random.default_rng(4).permutation(np.where(np.arange(1000) < n_low, -4.0, -1.0))
    ours = estimate(values)
    assert ours.elpd[0] == pytest.approx(-np.log(np.exp(-values).mean()))
    assert k_is(ours.pareto_k[0])


@pytest.mark.parametrize("n_draws", [1, 2, 7, 20])
def test_too_few_draws_are_never_reliable(n_draws):
    values = np.random.default_rng(5).normal(size=n_draws)
    ours = estimate(values)
    assert ours.elpd[0] == pytest.approx(-np.log(np.exp(-values).mean()))
    assert ours.pareto_k[0] > k_threshold(n_draws)


def test_the_threshold():
    assert [k_threshold(n) for n in (100, 1000, 4000)] == pytest.approx([0.5, 2 / 3, 0.7])


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(2, 600), st.floats(-6, 4), st.floats(-1e4, 1e4), st.booleans())
def test_the_estimate_is_a_weighted_mean_of_the_likelihood(seed, n_draws, log_spread, shift, tied):
    values = np.random.default_rng(seed).standard_t(3, (3, n_draws))
    values = (np.round(values, 1) if tied else values) * 10**log_spread + shift
    ours = estimate(values)
    np.testing.assert_allclose(ours.weights.sum(axis=1), 1)
    assert (values.min(axis=1) - 1e-9 <= ours.elpd).all() and (ours.elpd <= ours.lpd + 10**log_spread).all()
    if log_spread < 1:
        np.testing.assert_allclose(ours.elpd, special.logsumexp(values, b=ours.weights, axis=1), atol=1e-9)
