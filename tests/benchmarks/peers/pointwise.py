"""The default statistics of stored replicates, and the columns of pointwise.csv."""

import arviz as az
import numpy as np
import pandas as pd
from common import DEFAULTS, by_draw, print_rows

fit = az.from_netcdf("fit.nc")
y, replicates = fit.observed_data["y"].values, by_draw(fit.posterior_predictive["y"])
rows = [(each.__name__, each(y), np.mean(each(replicates, axis=1) >= each(y))) for each in DEFAULTS]
print_rows("statistic,observed,p_value", rows)

q05, q50, q95 = np.quantile(replicates, [0.05, 0.5, 0.95], axis=0)
below, tied = (replicates < y).sum(axis=0), (replicates == y).sum(axis=0)
pit = (below + np.random.default_rng(1).random(y.size) * (tied + 1)) / (len(replicates) + 1)
columns = {"observed": y, "mean": replicates.mean(axis=0), "q05": q05, "q50": q50, "q95": q95, "pit": pit}
pd.DataFrame(columns).to_csv("peer/pointwise.csv", index=False)
