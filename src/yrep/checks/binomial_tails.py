"""Tails of the binomial distribution. SciPy has them, but takes longer to import than most checks take."""

import math

import numpy as np

from yrep.language.arrays import Array, Floats, Ints

_TOLERANCE = 1e-11
_STEPS_AT_ONCE = 8


def _log_factorial(n: Ints) -> Floats:
    distinct, at = np.unique(n, return_inverse=True)
    logs: Floats = np.fromiter(map(math.lgamma, (distinct + 1).tolist()), np.float64)
    return logs.take(at)


def tails(k: Ints, n: Ints, p: Floats) -> tuple[Floats, Floats]:
    """P(X < k) and P(X >= k) for X ~ binomial(n, p) and 0 < p < 1, each with full precision when small."""
    inside = (k >= 1) & (k <= n)
    a = np.clip(k, 1, n)
    b = n - a + 1
    # P(X >= k) is the incomplete beta function I_p(a, b), whose continued fraction converges below the mean.
    swapped = p > (a + 1) / (n + 3)
    log_front = (
        _log_factorial(n) - _log_factorial(a - 1) - _log_factorial(b - 1) + a * np.log(p) + b * np.log1p(-p)
    )
    first, second, x = np.where(swapped, b, a), np.where(swapped, a, b), np.where(swapped, 1 - p, p)
    near = np.exp(log_front) / first / _continued_fraction(first.astype(float), second.astype(float), x)
    below, above = np.where(swapped, near, 1 - near), np.where(swapped, 1 - near, near)
    return np.where(inside, below, k > n), np.where(inside, above, k < 1)


def _continued_fraction(a: Floats, b: Floats, x: Floats) -> Floats:
    """1 + d1 / (1 + d2 / (1 + ...)) of DLMF 8.17.22, by Lentz's method, dropping entries as they converge."""
    result, m = np.empty(len(x)), 0
    state: list[Array] = [np.arange(len(x)), np.ones(len(x)), np.ones(len(x)), np.zeros(len(x))]
    open_, value, c, d = state
    while len(open_):
        for _ in range(_STEPS_AT_ONCE):
            middle = a + (2 * m + 1)
            odd = -(a + m) * (a + b + m) * x / ((middle - 1) * middle)
            m += 1
            for term in (odd, m * (b - m) * x / (middle * (middle + 1))):
                d, c = 1 / (1 + term * d), 1 + term / c
                value *= c * d
        result[open_] = value
        going = np.flatnonzero(np.abs(c * d - 1) > _TOLERANCE)
        open_, a, b, x, value, c, d = (each[going] for each in (open_, a, b, x, value, c, d))
    return result
