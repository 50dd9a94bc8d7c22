"""Scores of new groups of equal size, with their effects integrated out: new_groups.py FAMILY."""

import sys

import arviz as az
import numpy as np
import pandas as pd
from common import crps, draws_of, log_score, normal_log_density, print_scores

N_NODES = 20


def normal(fit, y, eta, tau, effects):
    """In closed form: a group's records are jointly normal, with equal correlations."""
    (sigma,), size = draws_of(fit, "sigma"), y.shape[1]
    residual = y - eta
    between = sigma**2 + size * tau**2
    squares = ((residual**2).sum(axis=1) - tau**2 * residual.sum(axis=1) ** 2 / between) / sigma**2
    joint = -0.5 * (squares + (size - 1) * np.log(sigma**2) + np.log(between) + size * np.log(2 * np.pi))
    forecasts = eta + effects + sigma * rng.standard_normal(eta.shape)
    return normal_log_density(residual, sigma**2 + tau**2), joint, forecasts


def bernoulli(fit, y, eta, tau, effects):
    """By Gauss-Hermite quadrature."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(N_NODES)
    pointwise, joint = 0, 0
    for node, weight in zip(nodes, weights / weights.sum(), strict=True):
        mass = 1 / (1 + np.exp((1 - 2 * y) * (eta + tau * node)))
        pointwise += weight * mass
        joint += weight * mass.prod(axis=1)
    return np.log(pointwise), np.log(joint), 1.0 * (rng.logistic(size=eta.shape) < eta + effects)


rng = np.random.default_rng(1)
fit, test = az.from_netcdf("fit.nc"), pd.read_csv("test.csv").sort_values("g")
# The axes are the group, its records and the draws.
y, x = (test[name].to_numpy().reshape(test["g"].nunique(), -1, 1) for name in ("y", "x"))
mu, b, tau = draws_of(fit, "mu", "b", "tau")
effects = tau * rng.standard_normal((len(y), 1, tau.size))
family = {"normal": normal, "bernoulli": bernoulli}[sys.argv[1]]
pointwise, joint, forecasts = family(fit, y, mu + b * x, tau, effects)
print_scores(
    log=log_score(pointwise.reshape(y.size, -1)),
    joint_log=log_score(joint),
    crps=crps(y.ravel(), forecasts.reshape(y.size, -1)),
)
