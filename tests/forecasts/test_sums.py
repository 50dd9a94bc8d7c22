"""Sums by block, and means over draws, against their definitions."""

import numpy as np
import pytest

from forecasting import log_mean
from yrep.forecasts.mean_density import Averaging
from yrep.forecasts.sums import Sums

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    "codes",
    [
        np.arange(40),
        RNG.permutation(40),
        np.append([-1, -1], np.tile(np.arange(40), 3)),
        np.tile(RNG.permutation(40), 3),
        np.tile(np.arange(1, 39), 3),
        np.repeat(np.arange(40), 3),
        RNG.integers(-1, 40, 70),
        np.full(5, -1),
    ],
)
def test_sums_by_code(codes):
    values = RNG.normal(size=(3, len(codes)))
    expected = values @ (codes[:, None] == np.arange(40))
    np.testing.assert_allclose(Sums(codes, 40)(np.where(codes < 0, np.nan, values)), expected, atol=1e-12)


@pytest.mark.parametrize("height", [1, 3, 64])
def test_the_mean_has_the_same_bits_in_whatever_order_the_blocks_come(height):
    logs = RNG.normal(-900, 3, (250, 4))
    logs[:100, 1] = logs[:, 2] = -np.inf
    results = []
    for order in (np.sort, RNG.permutation):
        averaging = Averaging(250, np.ones(4, bool))
        for start in order(np.arange(0, 250, height)):
            averaging.add(range(250)[start : start + height], logs[start : start + height])
        results.append(averaging.result())
    np.testing.assert_allclose(results[0].values, log_mean(logs))
    assert (results[0].values.tobytes(), results[0].mcse) == (results[1].values.tobytes(), results[1].mcse)
