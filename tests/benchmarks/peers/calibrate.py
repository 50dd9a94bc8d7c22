"""Calibrated p-values of a conjugate regression, by a loop over refits: calibrate.py REFITS."""

import runpy
import sys

import arviz as az
import numpy as np
from common import draws_of, print_rows

step = runpy.run_path("specs/conjugate.py")["fit"]
fit, rng = az.from_netcdf("fit.nc"), np.random.default_rng(1)
y, x = fit.observed_data["y"].values, fit.constant_data["x"].values
n_groups = len(np.unique(fit.constant_data["g"]))


def statistics(y):
    groups = y.reshape(len(y), n_groups, -1)
    sds, means = groups.std(axis=2, ddof=1), groups.mean(axis=2)
    return np.array([y.max(axis=1), sds.std(axis=1, ddof=1), means.std(axis=1, ddof=1)])


def replicates(mu, b, sigma):
    return rng.normal(mu[:, None] + b[:, None] * x, sigma[:, None])


def p_values(y, y_rep):
    return (statistics(y_rep) >= statistics(y[None])).mean(axis=1)


y_rep, n_refits = replicates(*draws_of(fit, "mu", "b", "sigma")), int(sys.argv[1])
p = p_values(y, y_rep)
chosen = y_rep[np.arange(n_refits) * len(y_rep) // n_refits]
refitted = np.array([p_values(each, replicates(**step({"y": each, "x": x}, rng))) for each in chosen])
columns = (["max", "spread", "between"], statistics(y[None])[:, 0], p, (refitted <= p).mean(axis=0))
print_rows("statistic,observed,p_value,p_calibrated", zip(*columns, strict=True))
