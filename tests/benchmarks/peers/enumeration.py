"""The exact p-value of a weighted sum of records from 0 to 9: enumeration.py binomial, or uniform."""

import sys

import numpy as np
from common import print_rows

y, p, x = np.loadtxt("data.csv", delimiter=",", skiprows=1, unpack=True)
outcomes = np.indices([10] * y.size).reshape(y.size, -1)
weights = None
if sys.argv[1] == "binomial":
    from scipy import stats

    masses = stats.binom.pmf(np.arange(10), 9, p[:, None])
    weights = np.take_along_axis(masses, outcomes, axis=1).prod(axis=0)
p_value = np.average(x @ outcomes >= x @ y - 1e-12, weights=weights)
print_rows("statistic,observed,p_value", [("weighted", x @ y, p_value)])
