"""Simultaneous bands for the ECDF of a uniform sample (Säilynoja, Bürkner and Vehtari, 2022)."""

from functools import lru_cache

import numpy as np

from yrep.language.arrays import Floats, Ints


@lru_cache(maxsize=8)
def uniform_band(n: int, n_steps: int, level: float) -> tuple[Ints, Ints]:
    """The least and the most of n values that may lie below each of 0, 1 / n_steps, ..., 1.

    The band joins central binomial intervals of one level, the narrowest with which n independent
    uniform values stay inside at every point with probability `level`.
    """
    log_factorial = np.r_[0, np.log(np.arange(1, n + 1)).cumsum()]
    z = np.arange(1, n_steps)[:, None] / n_steps
    width = min(n + 1, int(8 * np.sqrt(n)) + 30)
    k = np.clip((n * z).astype(np.intp) - width // 2, 0, n + 1 - width) + np.arange(width)
    log_mass = (
        log_factorial[n] - log_factorial[k] - log_factorial[n - k] + k * np.log(z) + (n - k) * np.log1p(-z)
    )
    cdf = np.exp(log_mass).cumsum(axis=1)

    def band(tail: float) -> tuple[Ints, Ints]:
        low, high = (np.r_[0, k[:, 0] + (cdf < share).sum(axis=1), n] for share in (tail, 1 - tail))
        return low, high

    # Bonferroni's tail is surely small enough, and one point's own is surely not too small.
    safe, bold = (1 - level) / 2 / n_steps, (1 - level) / 2
    for _ in range(10):
        tail = float(np.sqrt(safe * bold))
        safe, bold = (tail, bold) if _coverage(*band(tail), log_factorial) >= level else (safe, tail)
    return band(safe)


def _coverage(low: Ints, high: Ints, log_factorial: Floats) -> float:
    """The counts between the points are independent Poisson variables, given that they sum to n."""
    n, n_steps = len(log_factorial) - 1, len(low) - 1

    def poisson(k: Ints | int, rate: float) -> Floats:
        return np.asarray(np.exp(k * np.log(rate) - rate - log_factorial[k]))

    # Counts beyond these have no probability to speak of.
    rate = n / n_steps
    least, most = max(0, int(rate - 10 * rate**0.5)), min(n, int(rate + 10 * rate**0.5) + 30)
    step, inside = poisson(np.arange(least, most + 1), rate), np.ones(1)
    for i in range(n_steps):
        reached = np.r_[0, np.convolve(inside, step), 0]
        inside = reached.take(np.arange(low[i + 1], high[i + 1] + 1) - low[i] - least + 1, mode="clip")
    return float(inside[0] / poisson(n, n))
