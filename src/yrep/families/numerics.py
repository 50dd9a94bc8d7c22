"""Elementary functions that keep their precision at extreme arguments. None needs SciPy."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from yrep.families.selection import overridden, patched
from yrep.language.arrays import Array
from yrep.language.rows import reduced

LOG_2 = math.log(2)
LOG_ROOT_2PI = 0.5 * math.log(2 * math.pi)
_STIRLING = (-691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)
_STIRLING_FROM = 10
# Up to this count, log gammas are small enough to lose only 1e-12 when they cancel.
_SMALL_COUNT = 500


def special() -> Any:
    """`scipy.special`, imported on first use: the import takes longer than most checks."""
    import scipy.special

    return scipy.special


def times(weight: Array, value: Array) -> Any:
    """A product in which a weight of zero wins over an infinite or undefined value."""
    return overridden(weight * value, np.equal(weight, 0), 0.0)


def row_sums(values: Array) -> Any:
    # Several times faster than `sum` over a short last axis.
    return np.einsum("...k->...", values)


def expit(x: Array) -> Any:
    return 1 / (1 + np.exp(-x))


def log_expit(x: Array) -> Any:
    return np.minimum(x, 0) - np.log1p(np.exp(-np.abs(x)))


def log_complement(log_p: Array) -> Any:
    """log(1 - p), from log p."""
    return np.where(log_p > -LOG_2, np.log(-np.expm1(log_p)), np.log1p(-np.exp(log_p)))


def log_difference(larger: Array, smaller: Array) -> Any:
    """log(exp(larger) - exp(smaller)), or -inf if rounding has swapped them."""
    return overridden(larger + log_complement(smaller - larger), larger <= smaller, -np.inf)


def log_softmax(logits: Array) -> Any:
    top = reduced(np.maximum, logits)
    shifted = logits - top if np.isfinite(top).all() else np.where(logits == top, 0.0, logits - top)
    return shifted - np.log(row_sums(np.exp(shifted)))[..., None]


def _stirling(x: Array) -> Any:
    out = np.log(x)
    out *= x - 0.5
    out -= x
    out += LOG_ROOT_2PI
    return out


def _stirling_series(x: Array) -> Any:
    inverse = 1 / x
    step = inverse * inverse
    total = step * _STIRLING[0]
    for coefficient in _STIRLING[1:-1]:
        total += coefficient
        total *= step
    total += _STIRLING[-1]
    total *= inverse
    return total


def _log_gamma_of_large(x: Array) -> Any:
    out = _stirling(x)
    out += _stirling_series(x)
    return out


def _log_gamma_of_small(x: Array) -> Any:
    # x (x + 1) ... (x + 9), in pairs from both ends.
    ends = x * (x + (_STIRLING_FROM - 1))
    product = ends + (_STIRLING_FROM - 2)
    for step in range(2, _STIRLING_FROM // 2):
        product *= ends + step * (_STIRLING_FROM - 1 - step)
    product *= ends
    out = _log_gamma_of_large(x + _STIRLING_FROM)
    out -= np.log(product)
    return out


def _by_size(x: Array, of_small: Callable[[Array], Any], of_large: Callable[[Array], Any]) -> Any:
    small = np.less(x, _STIRLING_FROM)
    return of_small(x) if small.all() else patched(of_large(x), small, of_small, x)


def stirling_error(x: Array) -> Any:
    """What Stirling's formula leaves of log gamma(x), for x > 0."""
    return _by_size(x, lambda x: _log_gamma_of_small(x) - _stirling(x), _stirling_series)


def log_gamma(x: Array) -> Any:
    return _by_size(x, _log_gamma_of_small, _log_gamma_of_large)


def log_rise(a: Array, k: Array) -> Any:
    """log(gamma(a + k) / (gamma(a) a^k)). A difference of log gammas loses it when a is large."""
    return (a + k - 0.5) * np.log1p(k / a) - k + (stirling_error(a + k) - stirling_error(a))


def log_beta(a: Array, b: Array) -> Any:
    if np.all((total := a + b) <= _SMALL_COUNT):
        return log_gamma(a) + log_gamma(b) - log_gamma(total)
    small, large = np.minimum(a, b), np.maximum(a, b)
    return log_gamma(small) - log_rise(large, small) - small * np.log(large)


def log_choose(n: Array, k: Array) -> Any:
    k = np.minimum(k, n - k)
    rest = n - k + 1
    return overridden(log_rise(rest, k) + k * np.log(rest) - log_gamma(k + 1), k == 0, 0.0)


def log_poisson(k: Array, mu: Array) -> Any:
    """log(mu^k exp(-mu) / gamma(k + 1)) for real k, without cancellation between huge terms."""
    if not np.greater(k, _SMALL_COUNT).any():
        out = k * np.log(mu)
        out -= mu
        out -= overridden(log_gamma(k + 1), np.equal(k, 0), 0.0)
        # A mean of 0 or infinity leaves 0 * inf or inf - inf.
        return (
            overridden(out, np.isnan(out) & ((mu == np.inf) | (k == 0)), -mu) if np.isnan(out).any() else out
        )
    ratio = mu / k
    log_ratio = np.log(ratio)
    log_ratio = patched(log_ratio, np.isinf(log_ratio) & (k > 0), lambda k, mu: np.log(mu) - np.log(k), k, mu)
    deviance = overridden(k * (log_ratio - (ratio - 1)), np.isinf(ratio), -mu)
    return np.where(k == 0, -mu, deviance - (0.5 * np.log(k) + LOG_ROOT_2PI + stirling_error(k)))
