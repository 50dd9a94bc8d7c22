"""The CRPS of withheld records. Forecasts that the fit lacks are simulated first."""

import arviz as az
import numpy as np
import pandas as pd
import scoringrules as sr
from common import by_draw, draws_of, print_scores

fit, test = az.from_netcdf("fit.nc"), pd.read_csv("test.csv")
if "predictions" in fit:
    forecasts = by_draw(fit.predictions["y"]).T
else:
    mu, b, sigma = draws_of(fit, "mu", "b", "sigma")
    mean = mu + by_draw(fit.posterior["a"]).T[test["g"]] + b * test[["x"]].to_numpy()
    forecasts = mean + sigma * np.random.default_rng(1).standard_normal(mean.shape)
# This estimator sorts the draws, where "nrg" would form all their pairs.
print_scores(crps=sr.crps_ensemble(test["y"].to_numpy(), forecasts, estimator="qd").sum())
