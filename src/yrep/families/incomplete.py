"""The incomplete gamma and beta functions, with logarithms that stay finite where SciPy's underflow."""

from collections.abc import Callable
from typing import Any

import numpy as np

from yrep.families.numerics import log_beta, log_poisson, special
from yrep.families.selection import patched
from yrep.language.arrays import Floats

_UNDERFLOWING = 1e-250
# The continued fractions serve only four standard deviations out or more, where this is plenty.
_DEPTH = 80


def _fraction(term: Callable[[int], Any]) -> Any:
    """1 + term(1) / (1 + term(2) / (1 + ...))"""
    value = 1.0
    for level in range(_DEPTH, 0, -1):
        value = 1 + term(level) / value
    return value


def _log_lower_gamma(a: Floats, x: Floats) -> Any:
    def term(level: int) -> Any:
        m = level // 2
        return (-(a + m) if level % 2 else m) / (a + level - 1) * x / (a + level)

    return log_poisson(a, x) - np.log(_fraction(term))


def _log_upper_gamma(a: Floats, x: Floats) -> Any:
    def term(level: int) -> Any:
        return level * (a - level) / (x - a + 2 * level - 1) / (x - a + 2 * level + 1)

    return log_poisson(a, x) + np.log(a) - np.log((x - a + 1) * _fraction(term))


def gamma_tail(a: Floats, x: Floats, upper: bool) -> Floats:
    """The mass of a gamma of shape a and rate 1 below x, or above it."""

    def by_fraction(a: Floats, x: Floats) -> Any:
        log_lower = _log_lower_gamma(a, x)
        return -np.expm1(log_lower) if upper else np.exp(log_lower)

    tail = (special().gammaincc if upper else special().gammainc)(a, x)
    # SciPy cuts its series short here, and is wrong in the first digit by a = 1e8.
    return patched(tail, (a > 1e5) & (x < a - 4 * np.sqrt(a)), by_fraction, a, x)


def log_gamma_tail(a: Floats, x: Floats, upper: bool) -> Floats:
    tail = gamma_tail(a, x, upper)
    far = (tail < _UNDERFLOWING) & (x > 0) & (x < np.inf)
    return patched(np.log(tail), far, _log_upper_gamma if upper else _log_lower_gamma, a, x)


def beta_tail(a: Floats, b: Floats, x: Floats, rest: Floats) -> Floats:
    """The mass of a beta below x. `rest` is 1 - x, which the caller knows better when x is near 1."""

    def from_above(a: Floats, b: Floats, rest: Floats) -> Floats:
        # SciPy's complement takes twenty times as long, so it serves only where the difference would cancel.
        tail = 1 - special().betainc(b, a, rest)
        return patched(tail, tail < 0.1, special().betaincc, b, a, rest)

    return patched(special().betainc(a, b, x), rest < 1e-3, from_above, a, b, rest)


def _log_lower_beta(a: Floats, b: Floats, x: Floats, rest: Floats) -> Any:
    def term(level: int) -> Any:
        m = level // 2
        top = -(a + m) * (a + b + m) if level % 2 else m * (b - m)
        return top / (a + level - 1) * x / (a + level)

    log_x = np.where(x < rest, np.log(x), np.log1p(-rest))
    log_rest = np.where(x < rest, np.log1p(-x), np.log(rest))
    return a * log_x + b * log_rest - log_beta(a, b) - np.log(a * _fraction(term))


def log_beta_tail(a: Floats, b: Floats, x: Floats, rest: Floats) -> Floats:
    tail = beta_tail(a, b, x, rest)
    # Nearer to 1 than this, the fraction cancels to noise.
    far = (tail < _UNDERFLOWING) & (x > 0) & (rest > 1e-11)
    return patched(np.log(tail), far, _log_lower_beta, a, b, x, rest)
