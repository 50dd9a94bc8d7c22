"""What a parameter must satisfy."""

import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from yrep.families.numerics import row_sums
from yrep.language.arrays import Floats, Mask
from yrep.language.matrices import cholesky, diagonal

# Draws saved as float32, or as text with six digits, meet an equality only this well.
TOLERANCE = 1e-4
_LEAST, _MOST = math.ulp(0.0), sys.float_info.max


class Problem(NamedTuple):
    """Reads as "`parameter` must be `requirement`". `bad` broadcasts to the batch shape."""

    parameter: str
    requirement: str
    bad: Mask
    values: Floats


class Rule(NamedTuple):
    requirement: str
    # May answer with a single False when all is well.
    broken: Callable[[Floats], Any]
    core_ndim: int = 0

    def problems(self, parameter: str, values: Floats) -> list[Problem]:
        return problems_where(parameter, self.requirement, self.broken(values), values)


def problems_where(parameter: str, requirement: str, bad: Any, values: Floats) -> list[Problem]:
    is_fine = bad is np.False_ or not np.count_nonzero(bad)
    return [] if is_fine else [Problem(parameter, requirement, np.asarray(bad), values)]


def _outside(low: float, high: float, core_ndim: int = 0) -> Callable[[Floats], Any]:
    def broken(values: Floats) -> Any:
        # NaN spreads through min and max, and fails either comparison.
        if values.min(initial=np.inf) >= low and (high == np.inf or values.max(initial=low) <= high):
            return np.False_
        return ~((values >= low) & (values <= high)).all(axis=tuple(range(-core_ndim, 0)))

    return broken


def _not_whole(low: float) -> Callable[[Floats], Any]:
    outside = _outside(low, 2.0**53)
    return lambda values: outside(values) | (values != np.floor(values))


def _not_simplex(values: Floats) -> Any:
    return _outside(0, np.inf, 1)(values) | _outside(1 - TOLERANCE, 1 + TOLERANCE)(row_sums(values))


def _not_logits(values: Floats) -> Any:
    if not _outside(-_MOST, _MOST, 1)(values).any():
        return values.shape[-1] == 0
    # Infinite logits decide nothing if several share the top.
    top = values.max(axis=-1)
    return np.isnan(top) | (np.isinf(top) & ((values == top[..., None]).sum(axis=-1) > 1))


def _not_increasing(values: Floats) -> Any:
    return _outside(-_MOST, _MOST, 1)(values) | _outside(0, np.inf, 1)(np.diff(values))


def _not_covariance(values: Floats) -> Any:
    if values.shape[-1] != values.shape[-2]:
        return np.True_
    sd = np.sqrt(diagonal(values))
    symmetric = np.abs(values - values.mT) <= TOLERANCE * sd[..., None] * sd[..., None, :]
    return ~(symmetric & np.isfinite(cholesky(values))).all(axis=(-2, -1))


def _not_correlation(values: Floats) -> Any:
    return _not_covariance(values) | _outside(1 - TOLERANCE, 1 + TOLERANCE, 1)(diagonal(values))


def _not_factor(values: Floats) -> Any:
    if values.shape[-1] != values.shape[-2]:
        return np.True_
    not_lower = np.triu(values, 1).any(axis=(-2, -1))
    return not_lower | _outside(-_MOST, _MOST, 2)(values) | _outside(0, _MOST, 1)(diagonal(values))


def _not_dimension(values: Floats) -> Any:
    return _not_whole(1)(values) | (values != values.flat[:1].sum())


REAL = Rule("a number", _outside(-np.inf, np.inf))
FINITE = Rule("finite", _outside(-_MOST, _MOST))
# 0 and inf pass: they are what a positive number underflows and overflows to.
POSITIVE = Rule("positive", _outside(0, np.inf))
POSITIVE_FINITE = Rule("positive and finite", _outside(0, _MOST))
ABOVE_ZERO = Rule("positive", _outside(_LEAST, np.inf))
ABOVE_ZERO_FINITE = Rule("positive and finite", _outside(_LEAST, _MOST))
PROBABILITY = Rule("between 0 and 1", _outside(0, 1))
COUNT = Rule("a whole number, 0 or more", _not_whole(0))
WHOLE = Rule("a whole number", _not_whole(-(2.0**53)))
DIMENSION = Rule("one whole number, 1 or more", _not_dimension)
REALS = Rule("numbers", _outside(-np.inf, np.inf, 1), 1)
SCALES = Rule("positive", _outside(0, np.inf, 1), 1)
CONCENTRATIONS = Rule("positive and finite", _outside(_LEAST, _MOST, 1), 1)
SIMPLEX = Rule("probabilities that sum to 1", _not_simplex, 1)
LOGITS = Rule("numbers with a finite or single largest value", _not_logits, 1)
INCREASING = Rule("finite and increasing", _not_increasing, 1)
COVARIANCE = Rule("symmetric and positive definite", _not_covariance, 2)
CORRELATION = Rule("a positive definite correlation matrix", _not_correlation, 2)
FACTOR = Rule("lower triangular with a positive diagonal", _not_factor, 2)
