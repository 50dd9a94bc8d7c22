"""Monte Carlo error and R-hat, against ArviZ and against theory."""

import arviz as az
import numpy as np
import pytest
import xarray as xr
from scipy import stats
from scipy.signal import lfilter

import yrep
from fits import DRAWS, check, fit_of, row
from yrep.checks.monte_carlo import autocorrelation_time, split_chains


def autoregressive(rng, shape, phi):
    return lfilter([np.sqrt(1 - phi**2)], [1, -phi], rng.normal(size=shape), axis=1)


def arviz(function, draws, **options):
    return float(function(xr.Dataset({"x": (DRAWS, draws)}), **options)["x"])


@pytest.mark.parametrize("phi", [-0.4, 0, 0.6, 0.97])
@pytest.mark.parametrize("shape", [(4, 500), (1, 301), (3, 40)])
def test_mcse_uses_arviz_effective_sample_size(rng, phi, shape):
    draws = autoregressive(rng, shape, phi)
    cut = np.quantile(draws, 0.7) + 1e-9
    found = row(fit_of([cut], draws[..., None]), "max")
    ess = (
        arviz(az.ess, (draws >= cut) * 1.0, method="mean")
        * draws.size
        / (draws.size - shape[0] * (shape[1] % 2))
    )
    # Wilson's interval is the values within 2 of their own standard errors of the estimate.
    p = found["p_value"]
    ends = np.roots([1 + 4 / ess, -2 * p - 4 / ess, p**2])
    assert found["mcse"] == pytest.approx(np.abs(ends - p).max() / 2, rel=0.01)


@pytest.mark.parametrize("p", [0.02, 0.98])
def test_two_mcse_cover_a_tail_that_slow_chains_seldom_reach(rng, p):
    draws = autoregressive(rng, (4 * 600, 700), 0.95)[:, 200:].reshape(600, 4, 500).transpose(1, 2, 0)
    fit = fit_of(np.full(600, stats.norm.isf(p)), draws, data={"g": np.arange(600)})
    rows = check(fit, "max(y, by=g)").pvalues
    # sqrt(p (1 - p) / ESS) covers 82%.
    assert 0.92 < np.mean([abs(each["p_value"] - p) <= 2 * each["mcse"] for each in rows]) < 0.99


def test_autocorrelation_time_of_a_long_chain(rng):
    draws = autoregressive(rng, (1, 400_000), 0.8)
    assert autocorrelation_time(draws, split_chains(np.zeros(400_000, int))) == pytest.approx(9, rel=0.05)


@pytest.mark.parametrize("fault", ["none", "location", "scale", "ties"])
def test_r_hat_is_arviz_rank_normalised_value(rng, fault):
    draws = rng.normal(size=(4, 400, 60))
    draws[0, :, 41] = draws[0, :, 41] * (4 if fault == "scale" else 1) + (fault in ("location", "ties"))
    draws = draws.round() if fault == "ties" else draws
    fit = fit_of(
        [0], rng.normal(size=(4, 400, 1)), parameters={"a": (("k",), draws), "one": np.ones((4, 400))}
    )
    found = yrep.inspect(fit)["convergence"]
    assert found["r_hat"] == pytest.approx(max(arviz(az.rhat, draws[..., k]) for k in range(60)))
    note = row(fit, "max")["note"]
    assert note == "" if fault == "none" else "for a[41]" in note


def test_divergences_get_a_note(rng):
    fit = fit_of([0], rng.normal(size=(1, 9, 1)))
    fit["sample_stats"] = xr.Dataset({"diverging": (DRAWS, [np.arange(9) < 2])})
    assert row(fit, "max")["note"] == "the sampler had 2 divergences"
