"""The relative efficiency of MCMC draws, for many series at once."""

import numpy as np

from yrep.checks.monte_carlo import autocorrelation_time
from yrep.language.arrays import Floats, Ints

# Up to this lag, products cost less than Fourier transforms.
_MOST_LAGS = 64


@np.errstate(all="ignore")
def relative_efficiency(series: Floats, halves: Ints) -> Floats:
    """1 / `autocorrelation_time` of each row, which may be overwritten.

    Geyer's sequence ends within a few lags for most rows, so those lags are computed one by one, and only
    the slow rows take the transforms.
    """
    n = halves.shape[1]
    if n < 2 * _MOST_LAGS:
        return 1 / autocorrelation_time(series, halves)
    is_whole = halves.size == series.shape[1]
    values = series.reshape(len(series), *halves.shape) if is_whole else series.take(halves, axis=1)
    means = values.mean(axis=2, keepdims=True)
    values -= means

    def autocovariance(lag: int) -> Floats:
        return np.asarray(np.vecdot(values[..., lag:], values[..., : n - lag]).sum(axis=1) / halves.size)

    variance = autocovariance(0)
    within, total = variance * n / (n - 1), variance + means[..., 0].var(axis=1, ddof=1)
    time, least = np.full(len(series), -1.0), np.full(len(series), np.inf)
    rows, going = np.arange(len(series)), total > 0
    time[~going] = 1
    for lag in range(0, _MOST_LAGS, 2):
        if 2 * np.count_nonzero(going) <= len(rows):
            values, rows, going = values[going], rows[going], going[going]
        if not len(rows):
            break
        even = 1 - (within[rows] - autocovariance(lag)) / total[rows] if lag else 1.0
        pair = even + 1 - (within[rows] - autocovariance(lag + 1)) / total[rows]
        least[rows] = np.minimum(least[rows], pair)
        time[rows] += np.where(going, np.where(pair > 0, 2 * least[rows], np.maximum(even, 0)), 0)
        going &= pair > 0
    if going.any():
        slow = (values[going] + means[rows[going]]).reshape(-1, halves.size)
        time[rows[going]] = autocorrelation_time(slow, np.arange(halves.size).reshape(halves.shape))
    return np.asarray(1 / np.maximum(time, 1 / np.log10(halves.size)))
