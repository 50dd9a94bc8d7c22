import numpy as np
import pytest

from yrep.checks.tails import weighted_quantiles

SHARES = (0.005, 0.05, 0.5, 0.95)
SHAPES = {
    "smooth": lambda z: z,
    "tied": np.round,
    "constant": np.zeros_like,
    "far": lambda z: 1e9 + z,
    "wild": lambda z: np.exp(50 * z),
    "infinite": lambda z: np.where(z > 1.5, np.inf, z),
    "undefined": lambda z: np.where(z > 1.5, np.nan, z),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("n", [1, 200, 40_000])
def test_they_are_numpys(n, shape):
    rng = np.random.default_rng(n)
    values = SHAPES[shape](rng.normal(size=n))
    known = ~np.isnan(values)
    for weights in (np.ones(n), rng.random(n) ** 8 * (np.arange(n) % 3 < 2)):
        expected = np.quantile(values[known], SHARES, weights=weights[known], method="inverted_cdf")
        np.testing.assert_array_equal(weighted_quantiles(values, weights, SHARES), expected)
