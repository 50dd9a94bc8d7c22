"""ArviZ's leave-one-out: loo.py [pit]. A log-likelihood that the fit lacks is computed first."""

import sys

import arviz as az
import numpy as np
from common import normal_log_density, print_scores

fit = az.from_netcdf("fit.nc")
if "log_likelihood" not in fit:
    g, x = (fit.constant_data[name].values for name in ("g", "x"))
    mu, b, sigma = (fit.posterior[name].values[..., None] for name in ("mu", "b", "sigma"))
    residual = fit.observed_data["y"].values - (mu + fit.posterior["a"].values[..., g] + b * x)
    fit.add_groups(log_likelihood={"y": normal_log_density(residual, sigma**2)})
print_scores(log=az.loo(fit).elpd_loo)
if "pit" in sys.argv:
    np.savetxt("peer/pointwise.csv", az.loo_pit(fit, y="y"), header="pit", comments="")
