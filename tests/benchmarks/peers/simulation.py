"""The default statistics of replicates that are simulated from a fit: simulation.py MODEL."""

import sys
from functools import partial

import arviz as az
import numpy as np
from common import DEFAULTS, draws_of, print_simulated


def regression(fit, family, regenerate=False):
    # Imported here, so that the NumPy loops do not pay for it.
    import pymc as pm

    g, x = (fit.constant_data[name].values for name in ("g", "x"))
    y = fit.observed_data["y"].values
    with pm.Model(coords={"group": fit.posterior["group"].values}):
        mu, b, tau = pm.Normal("mu", 0, 5), pm.Normal("b", 0, 5), pm.HalfNormal("tau", 1)
        # A name that the fit lacks makes PyMC draw the effects afresh.
        a = pm.Normal("a_new" if regenerate else "a", 0, tau, dims="group")
        eta = mu + a[g] + b * x
        if family == "bernoulli":
            pm.Bernoulli("y", logit_p=eta, observed=y)
        elif family == "negbin":
            pm.NegativeBinomial("y", mu=pm.math.exp(eta), alpha=pm.HalfNormal("phi", 10), observed=y)
        else:
            pm.Normal("y", eta, pm.HalfNormal("sigma", 1), observed=y)
        drawn = pm.sample_posterior_predictive(fit, random_seed=1, progressbar=False)
    return drawn.posterior_predictive["y"].values.reshape(-1, y.size)


def autoregression(fit):
    """A loop over time, on all draws and series at once, which is faster than pm.AR."""
    c, phi1, phi2, sigma = draws_of(fit, "c", "phi1", "phi2", "sigma")
    y = fit.observed_data["y"].values.reshape(int(fit.constant_data["unit"].max()) + 1, -1)
    rng = np.random.default_rng(1)
    paths = np.empty((*y.shape, c.size))
    paths[:, :2] = y[:, :2, None]
    for t in range(2, y.shape[1]):
        mean = c + phi1 * paths[:, t - 1] + phi2 * paths[:, t - 2]
        paths[:, t] = mean + sigma * rng.standard_normal(mean.shape)
    return paths.reshape(y.size, -1).T


def count_autoregression(fit):
    c, phi = draws_of(fit, "c", "phi")
    y = fit.observed_data["y"].values
    rng = np.random.default_rng(1)
    paths = np.full((y.size, c.size), y[0])
    for t in range(1, y.size):
        paths[t] = rng.poisson(np.exp(c + phi * np.log1p(paths[t - 1])))
    return paths.T


def seasonal_counts(fit):
    c, day, week, year = draws_of(fit, "c", "day", "week", "year")
    y = fit.observed_data["y"].values
    rng = np.random.default_rng(1)
    paths = np.empty((y.size, c.size))
    paths[:365] = y[:365, None]
    for t in range(365, y.size):
        past = day * np.log1p(paths[t - 1]) + week * np.log1p(paths[t - 7]) + year * np.log1p(paths[t - 365])
        paths[t] = rng.poisson(np.exp(c + past))
    return paths.T


PEERS = {
    "normal": partial(regression, family="normal"),
    "bernoulli": partial(regression, family="bernoulli"),
    "negbin": partial(regression, family="negbin"),
    "regenerated": partial(regression, family="normal", regenerate=True),
    "autoregressive": autoregression,
    "counts": count_autoregression,
    "seasonal": seasonal_counts,
}

fit = az.from_netcdf("fit.nc")
y, replicates = fit.observed_data["y"].values, PEERS[sys.argv[1]](fit)
print_simulated({each.__name__: (each(y), each(replicates, axis=1)) for each in DEFAULTS})
