"""Fits without replicates, for the workloads that simulate.

The draws are made up: they scatter about the values behind the data by roughly a posterior's width,
so that the p-values are not all 0 or 1.
"""

import numpy as np

from inputs.fits import GROUPS, generator, near, write_fit

PANEL_STEPS = 100


def regression(family, n, rng):
    n_groups = min(n // 20, GROUPS)
    g, x = rng.permutation(np.arange(n) % n_groups), rng.standard_normal(n)
    a = rng.normal(0, 0.5, n_groups)
    width = n**-0.5
    posterior = {
        "mu": near(rng, 1, width),
        "b": near(rng, 0.3, width),
        "tau": 0.5 * np.exp(near(rng, 0, (2 * n_groups) ** -0.5)),
        "a": near(rng, a, 0.1),
    }
    eta = 1 + a[g] + 0.3 * x
    if family == "bernoulli":
        y = rng.binomial(1, 1 / (1 + np.exp(-eta)))
    elif family == "negbin":
        y = rng.negative_binomial(4, 4 / (4 + np.exp(eta)))
        posterior["phi"] = 4 * np.exp(near(rng, 0, 3 * width))
    else:
        y = rng.normal(eta, 1)
        posterior["sigma"] = np.exp(near(rng, 0, width))
    return posterior, y, {"g": g, "x": x}


def autoregression(n, n_steps, rng):
    y = rng.standard_normal((n // n_steps, n_steps))
    for t in range(2, n_steps):
        y[:, t] += 0.2 + 0.5 * y[:, t - 1] + 0.3 * y[:, t - 2]
    values = {"c": 0.2, "phi1": 0.5, "phi2": 0.3, "sigma": 1}
    posterior = {name: near(rng, value, 0.5 * n**-0.5) for name, value in values.items()}
    unit, t = np.divmod(np.arange(n), n_steps)
    return posterior, y.ravel(), {"unit": unit, "t": t}


def count_autoregression(n, rng):
    y = np.full(n, 5)
    for t in range(1, n):
        y[t] = rng.poisson(np.exp(0.8 + 0.5 * np.log1p(y[t - 1])))
    posterior = {"c": near(rng, 0.8, 0.5 * n**-0.5), "phi": near(rng, 0.5, 0.25 * n**-0.5)}
    return posterior, y, {"t": np.arange(n)}


def seasonal_counts(n, rng):
    y, effects = rng.poisson(4, n), {"day": 0.3, "week": 0.2, "year": 0.1}
    for t in range(365, n):
        y[t] = rng.poisson(np.exp(0.5 + np.log1p(y[[t - 1, t - 7, t - 365]]) @ list(effects.values())))
    posterior = {name: near(rng, value, 0.25 * n**-0.5) for name, value in {"c": 0.5, **effects}.items()}
    return posterior, y, {"t": np.arange(n)}


def model(folder, n, kind):
    rng = generator(n, kind, "model")
    if kind == "counts":
        parts = count_autoregression(n, rng)
    elif kind == "seasonal":
        parts = seasonal_counts(n, rng)
    elif kind in ("series", "panel"):
        parts = autoregression(n, n if kind == "series" else PANEL_STEPS, rng)
    else:
        parts = regression(kind, n, rng)
    write_fit(folder, *parts)
