"""The mean and sd of stored replicates in each group."""

import arviz as az
from common import print_rows

fit = az.from_netcdf("fit.nc")
g = fit.constant_data["g"]
y, replicates = fit.observed_data["y"].groupby(g), fit.posterior_predictive["y"].load().groupby(g)
sides = {
    "mean": (y.mean(), replicates.mean("record")),
    "sd": (y.std(ddof=1), replicates.std("record", ddof=1)),
}
rows = []
for name, (observed, replicated) in sides.items():
    p = (replicated >= observed).mean(["chain", "draw"])
    rows += [(name, *row) for row in zip(observed["g"].values, observed.values, p.values, strict=True)]
print_rows("statistic,group,observed,p_value", rows)
