"""The default statistics of stored replicates: stored.py FIT, or a pattern of fits."""

import sys
from pathlib import Path

import arviz as az
import numpy as np
from common import DEFAULTS, by_draw, print_rows

rows = []
for path in sorted(Path().glob(sys.argv[1])):
    fit = az.from_netcdf(path)
    y, replicates = fit.observed_data["y"].values, by_draw(fit.posterior_predictive["y"])
    for statistic in DEFAULTS:
        observed = statistic(y)
        rows.append((path, statistic.__name__, observed, np.mean(statistic(replicates, axis=1) >= observed)))
print_rows("fit,statistic,observed,p_value", rows)
