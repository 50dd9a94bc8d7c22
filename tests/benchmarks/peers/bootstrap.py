"""A parametric bootstrap of Pearson's chi-squared in a Poisson regression: bootstrap.py REFITS."""

import sys

import numpy as np
import pandas as pd
import statsmodels.api as sm
from common import print_simulated

data = pd.read_csv("data.csv")
design = sm.add_constant(data[["x1", "x2", "x3"]].to_numpy())


def fitted(y):
    return sm.GLM(y, design, family=sm.families.Poisson()).fit()


fit, rng = fitted(data["y"].to_numpy()), np.random.default_rng(1)
values = [fitted(rng.poisson(fit.mu)).pearson_chi2 for _ in range(int(sys.argv[1]))]
print_simulated({"chi2": (fit.pearson_chi2, np.array(values))})
