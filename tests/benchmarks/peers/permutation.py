"""A permutation test of a difference of means: permutation.py RESAMPLES."""

import sys

import numpy as np
from common import print_simulated
from scipy import stats

y, g = np.loadtxt("data.csv", delimiter=",", skiprows=1, unpack=True)
test = stats.permutation_test(
    (y[g == 1], y[g == 0]),
    lambda treated, control, axis: treated.mean(axis) - control.mean(axis),
    vectorized=True,
    n_resamples=int(sys.argv[1]),
    # Batches are faster than all the resamples at once, and take less memory.
    batch=100,
    alternative="greater",
    rng=1,
)
print_simulated({"difference": (test.statistic, test.null_distribution)})
