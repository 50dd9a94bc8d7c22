"""Scores of the next steps of a panel of AR(2) series: a loop over time, on all series and draws at once."""

import arviz as az
import numpy as np
import pandas as pd
from common import crps, draws_of, log_score, normal_log_density, print_scores

rng = np.random.default_rng(1)
fit, test = az.from_netcdf("fit.nc"), pd.read_csv("test.csv")
c, phi1, phi2, sigma = draws_of(fit, "c", "phi1", "phi2", "sigma")
withheld = test.pivot(index="unit", columns="t", values="y").to_numpy()
y = np.hstack([fit.observed_data["y"].values.reshape(len(withheld), -1)[:, -2:], withheld]).T[..., None]

before, last = y[:2]
log, joint, total = 0, 0, 0
for t in range(2, len(y)):
    mean = c + phi1 * last + phi2 * before
    before, last = last, mean + sigma * rng.standard_normal(mean.shape)
    log += log_score(normal_log_density(y[t] - mean, sigma**2))
    joint += normal_log_density(y[t] - (c + phi1 * y[t - 1] + phi2 * y[t - 2]), sigma**2)
    total += crps(y[t].ravel(), last)
print_scores(log=log, joint_log=log_score(joint), crps=total)
