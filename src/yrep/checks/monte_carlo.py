"""The Monte Carlo error of a tail probability, allowing for autocorrelation within chains."""

import numpy as np

from yrep.language.arrays import Array, Floats, Ints

_SHORTEST_CHAIN = 8
# More draws would hardly sharpen the autocorrelation, and the transform takes 130 bytes for each.
_LONGEST_HALF = 1 << 17


def split_chains(chains: Ints) -> Ints:
    """The positions of the draws as (half chains, draws), cut to the shortest chain."""
    starts = np.flatnonzero(np.diff(chains, prepend=-1))
    length = int(np.diff(starts, append=len(chains)).min())
    if length < _SHORTEST_CHAIN:
        return np.empty((0, 0), np.intp)
    half = min(length // 2, _LONGEST_HALF)
    return np.add.outer(np.add.outer(starts, [0, length - half]).ravel(), np.arange(half))


def autocorrelation_time(series: Array, halves: Ints) -> Floats:
    """Draws for each effective draw, in each row: Geyer's initial monotone sequence over split chains,
    as in Vehtari et al. (2021). 1 where the chains are too short or the row is constant."""
    if not halves.size:
        return np.ones(len(series))
    n = halves.shape[1]
    values = series.take(halves, axis=1).astype(np.float64)
    means = values.mean(axis=2, keepdims=True)
    values -= means
    padded = 1 << (2 * n - 1).bit_length()
    spectrum = np.fft.rfft(values, padded).view(np.float64)
    power = np.einsum("rcf,rcf->rf", spectrum, spectrum)
    autocovariance = np.fft.irfft(power[:, ::2] + power[:, 1::2], padded)[:, :n] / halves.size

    within = autocovariance[:, :1] * n / (n - 1)
    total = autocovariance[:, :1] + means.var(axis=1, ddof=1)
    rho = 1 - (within - autocovariance) / np.where(total > 0, total, 1)
    rho[:, 0] = 1
    n_pairs = (n - 1) // 2
    pairs = rho[:, 0 : 2 * n_pairs : 2] + rho[:, 1 : 2 * n_pairs : 2]
    positive = np.logical_and.accumulate(pairs > 0, axis=1)
    positive[:, -1] = False
    last_even = np.take_along_axis(rho, 2 * positive.sum(axis=1, keepdims=True), axis=1)[:, 0]
    time = 2 * (np.minimum.accumulate(pairs, axis=1) * positive).sum(axis=1) - 1 + np.maximum(last_even, 0)
    return np.asarray(np.where(total[:, 0] > 0, np.maximum(time, 1 / np.log10(halves.size)), 1))


def standard_error(exceeding: Array, n: Array, time: Floats) -> Floats:
    """Half the longer arm of Wilson's interval, so that p ± 2 errors holds it.

    That is sqrt(p (1 - p) / ESS) for many exceedances. For few, the plain formula is least just when p fell short.
    """
    effective = n / time
    p = exceeding / n
    return np.asarray((np.abs(2 * p - 1) + np.sqrt(effective * p * (1 - p) + 1)) / (effective + 4))
