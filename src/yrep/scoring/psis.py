"""Pareto-smoothed importance sampling for leave-one-out, on arrays of (units, draws).

Vehtari, Simpson, Gelman, Yao and Gabry (2024), with the generalised Pareto fit of Zhang and Stephens (2009).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from yrep.language.arrays import Floats, Ints, Mask
from yrep.language.once import once
from yrep.language.rows import ranked
from yrep.scoring.efficiency import relative_efficiency

SHORTEST_TAIL = 5
# The tail is at most a fifth of the draws, rounded up.
FEWEST_DRAWS = 5 * (SHORTEST_TAIL - 1) + 1
# A log-likelihood that varies by less than this does so by rounding, and every weight is the same.
_CONSTANT = 1e-10
_TINY = np.finfo(np.float64).tiny


def k_threshold(n_draws: int) -> float:
    """Above this Pareto k, so many draws do not give a reliable estimate."""
    return min(1 - 1 / math.log10(n_draws), 0.7) if n_draws > 1 else -math.inf


@dataclass(frozen=True)
class Estimates:
    """One value for each unit; NaN for a unit whose log-likelihood is not finite."""

    # The log predictive density with the unit left out, and with it kept. Their difference is p_loo.
    elpd: Floats
    lpd: Floats
    # The Monte Carlo standard error of `elpd`.
    mcse: Floats
    # NaN if the largest ratios are all equal, so that there is no tail; infinite if it is too short to fit.
    pareto_k: Floats
    r_eff: Floats
    _weigh: Callable[[], Floats]

    @once
    def weights(self) -> Floats:
        """(units, draws), each row summing to 1. The estimates need no more than their values, which are found
        several times faster than their places."""
        return self._weigh()


@np.errstate(all="ignore")
def leave_out(log_likelihood: Floats, halves: Ints) -> Estimates:
    """`halves` is `split_chains` of the draws. `log_likelihood` is overwritten."""
    n_draws = log_likelihood.shape[1]
    lowest, highest = log_likelihood.min(axis=1), log_likelihood.max(axis=1)
    usable = np.isfinite(lowest) & np.isfinite(highest)
    varies = usable & (highest - lowest > _CONSTANT * np.maximum(1, np.abs(lowest)))
    lowest = np.where(usable, lowest, 0)
    highest = np.where(varies, highest, lowest)
    log_likelihood[~varies] = lowest[~varies, None]

    # The ratios and the likelihood, each over its largest. One gives the other unless it underflows.
    least = np.exp(lowest - highest)
    wide = least < _TINY
    of_wide = np.exp(log_likelihood[wide] - highest[wide, None])
    ratios = np.exp(np.subtract(lowest[:, None], log_likelihood, out=log_likelihood), out=log_likelihood)
    work = least[:, None] / ratios
    work[wide] = of_wide
    lpd = highest + np.log(work.mean(axis=1))
    r_eff = relative_efficiency(work, halves)

    lengths = np.minimum(tail_length(n_draws, r_eff), n_draws - 1)
    first = n_draws - int(lengths.max()) - 1
    work[:] = ratios
    work.partition(first, axis=1)
    largest = -np.sort(-work[:, first:], axis=1)
    cutoff = np.maximum(np.take_along_axis(largest, lengths[:, None], axis=1), _TINY)
    smoothed, k = smooth_tails(largest, cutoff)
    # The largest ratios are all equal, so no tail is there to be too short.
    k[(largest[:, 0] == cutoff[:, 0]) & (lengths >= SHORTEST_TAIL)] = np.nan
    work[:, first:] = smoothed
    weight = work.sum(axis=1, keepdims=True)

    # Outside the tail, weight times likelihood is the same for every draw.
    gain = np.where(largest > cutoff, smoothed / largest, 1)
    body = 1 / np.maximum(gain.max(axis=1, keepdims=True), 1)
    terms = gain * body
    total = first * body + terms.sum(axis=1, keepdims=True)
    elpd = lowest + (np.log(total / weight) - np.log(body))[:, 0]

    # The delta method for a self-normalised mean: sum w^2 (p / E p - 1)^2, where w p / E p is terms / total.
    work -= weight * body / total
    work[:, first:] = smoothed - weight * terms / total
    mcse = _log_error(np.einsum("ij,ij->i", work, work) / weight[:, 0] ** 2, r_eff)

    # One draw cannot show that the likelihood is constant.
    k = np.where(varies | (n_draws == 1), k, np.nan)
    found: list[Floats] = [elpd, lpd, mcse, k, r_eff]
    elpd, lpd, mcse, k, r_eff = (np.where(usable, each, np.nan) for each in found)

    def weigh() -> Floats:
        in_tail, places = largest > cutoff, np.zeros(largest.shape, np.intp)
        places[in_tail] = np.flatnonzero(ratios > cutoff)
        falling = places.take(ranked(np.where(in_tail, -ratios.take(places), 0))[1])
        ratios.put(falling[in_tail], smoothed[in_tail])
        return np.asarray(np.multiply(ratios, 1 / weight, out=ratios))

    return Estimates(elpd, lpd, mcse, k, r_eff, weigh)


def tail_length(n_draws: int, r_eff: Floats) -> Ints:
    return np.asarray(np.ceil(np.minimum(0.2 * n_draws, 3 * np.sqrt(n_draws / r_eff))), np.intp)


def smooth_tails(largest: Floats, cutoff: Floats) -> tuple[Floats, Floats]:
    """Smoothed ratios and Pareto k. Each row of `largest` falls from 1, and its tail is what exceeds the cutoff."""
    in_tail = largest > cutoff
    n = in_tail.sum(axis=1)
    k, sigma = fit_pareto(np.maximum(largest - cutoff, 0), np.maximum(n, 1))
    fitted: Mask = (n >= SHORTEST_TAIL) & np.isfinite(k) & (sigma > 0)
    log_survival = np.log(np.arange(largest.shape[1]) + 0.5) - np.log(n)[:, None]
    shape = np.where(k == 0, 1e-100, k)[:, None]
    quantiles = cutoff + sigma[:, None] / shape * np.expm1(-shape * log_survival)
    # A tail of one value is no sample from a continuous law, and smoothing would only bias it.
    spread = np.take_along_axis(largest, n[:, None] - 1, axis=1) < 1
    smoothed = np.where(in_tail & fitted[:, None] & spread, np.minimum(quantiles, 1), largest)
    return smoothed, np.where(fitted, k, np.inf)


def fit_pareto(excess: Floats, n: Ints) -> tuple[Floats, Floats]:
    """Shape and scale for each row, which holds `n` falling values and then zeros."""
    count = n[:, None]
    n_grid = 30 + np.sqrt(count).astype(np.intp)
    j = np.arange(1, n_grid.max() + 1)
    quartile = np.take_along_axis(excess, count - np.maximum((count / 4 + 0.5).astype(np.intp), 1), axis=1)
    excess = excess / quartile
    theta = 1 / excess[:, :1] + (1 - np.sqrt(n_grid / (np.minimum(j, n_grid) - 0.5))) / 3
    shapes = _sum_log1p(-theta, excess) / count
    profile = np.where(j <= n_grid, count * (np.log(-theta / shapes) - shapes - 1), -np.inf)
    profile[theta == 0] = -np.inf
    posterior = np.exp(profile - profile.max(axis=1, keepdims=True))
    mean = (posterior * theta).sum(axis=1) / posterior.sum(axis=1)
    k = np.log1p(-mean[:, None] * excess).sum(axis=1) / n
    # A weak prior draws k towards 0.5, with the weight of ten values.
    return (n * k + 5) / (n + 10), -k / mean * quartile[:, 0]


def _sum_log1p(factors: Floats, values: Floats) -> Floats:
    """The sum over a row's values of log(1 + factor * value), for each of its factors.

    One logarithm serves four values: their product is a polynomial in the factor, less the 1 that it starts with.
    """
    padded = np.zeros((len(values), -(-values.shape[1] // 4) * 4))
    padded[:, : values.shape[1]] = values
    a, b, c, d = np.split(padded, 4, axis=1)
    ab, cd, first, second = a * b, c * d, a + b, c + d
    # Lists of sums inside np.stack take mypy many minutes.
    coefficients: list[Floats] = [first + second, ab + cd + first * second, ab * second + cd * first, ab * cd]
    squares = factors * factors
    powers: list[Floats] = [factors, squares, squares * factors, squares * squares]
    products = np.stack(powers, axis=2) @ np.stack(coefficients, axis=1)
    return np.asarray(np.einsum("rgv->rg", np.log1p(products, out=products)))


@np.errstate(all="ignore")
def weighted_density(log_density: Floats, weights: Floats, r_eff: Floats) -> tuple[Floats, Floats, Floats]:
    """`elpd`, `lpd` and `mcse` of another density than the one whose reciprocal gave the weights."""
    highest = log_density.max(axis=1)
    highest[np.isneginf(highest)] = 0
    density = np.exp(log_density - highest[:, None])
    mean = np.einsum("ij,ij->i", weights, density)
    errors = weights * (density / mean[:, None] - 1)
    mcse = _log_error(np.einsum("ij,ij->i", errors, errors), r_eff)
    return highest + np.log(mean), highest + np.log(density.mean(axis=1)), mcse


def _log_error(relative_variance: Floats, r_eff: Floats) -> Floats:
    """The standard error of the log of a mean, from the mean's relative variance for independent draws."""
    return np.asarray(np.sqrt(np.log1p(relative_variance / r_eff)))
