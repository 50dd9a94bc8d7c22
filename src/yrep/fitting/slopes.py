"""Each record's log density, and its first and second derivatives in the linear predictors."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple, Protocol

import numpy as np

from yrep.language.arrays import Floats

# From the predictors, each (data sets, records or 1), to the log densities, (data sets, records).
Density = Callable[[Sequence[Floats]], Floats]

# A finite difference spans this share of a predictor's unit.
SHARE = 2.0**-12
_MOST_TRIALS, _MOST_GROWTH = 12, 32


class Slopes(NamedTuple):
    value: Floats
    first: list[Floats]
    # For each pair of predictors. They come one at a time, since there can be many.
    second: Iterable[tuple[int, int, Floats]]
    # (data sets, predictors): the change in a predictor over which a record's first derivative changes by
    # about its own size, such as sigma for a normal mean and 1 for a logit.
    units: Floats


class Canonical(Protocol):
    """A log density of one predictor with closed derivatives, less the terms that are free of it."""

    def __call__(self, eta: Floats, y: Floats, n: Floats, slopes: bool) -> tuple[Floats, ...]: ...


def poisson_log(eta: Floats, y: Floats, n: Floats, slopes: bool) -> tuple[Floats, ...]:
    mu = np.exp(eta)
    value = y * np.maximum(eta, -1e300)
    value -= mu
    return (value, y - mu, -mu) if slopes else (value,)


def binomial_logit(eta: Floats, y: Floats, n: Floats, slopes: bool) -> tuple[Floats, ...]:
    odds = np.exp(-np.abs(eta))
    value = y * eta - n * np.maximum(eta, 0) - n * np.log1p(odds)
    if not slopes:
        return (value,)
    larger = 1 / (1 + odds)
    fewer = n * odds * larger
    return value, np.where(eta > 0, (y - n) + fewer, y - fewer), -fewer * larger


def by_differences(density: Density, predictors: Sequence[Floats], units: Floats) -> Slopes:
    """`units` are those of the last point. They follow the density, so no scale of the data is special."""

    def shifted(sign: int, *which: int) -> Floats:
        return density(
            [each + sign * steps[:, [c]] if c in which else each for c, each in enumerate(predictors)]
        )

    value = density(predictors)
    size = _typical(value)
    steps, units = np.empty_like(units), units.copy()
    first, sums, lost = [], [], np.zeros(len(units), bool)
    for c in range(len(predictors)):
        for _ in range(_MOST_TRIALS):
            # A power of two is added without rounding, even to a predictor near 1e9.
            steps[:, c] = SHARE * np.exp2(np.round(np.log2(units[:, c])))
            up, down = shifted(1, c) - value, shifted(-1, c) - value
            factor = np.where(
                np.isfinite(size), _rescaling(_typical(up - down) / 2, _typical(up + down), size), 1
            )
            units[:, c] = steps[:, c] / SHARE * factor
            if ((factor > 1 / 8) & (factor < 8)).all():
                break
        first.append((up - down) / (2 * steps[:, [c]]))
        sums.append(up + down)
        # A scale that has shrunk to the rounding error of its location is no estimate.
        lost |= steps[:, c] <= 2 * np.spacing(_typical(predictors[c]))

    def second() -> Iterator[tuple[int, int, Floats]]:
        yield from ((c, c, each / steps[:, [c]] ** 2) for c, each in enumerate(sums))
        for c, d in combinations(range(len(predictors)), 2):
            both = (shifted(1, c, d) - value) + (shifted(-1, c, d) - value)
            yield c, d, (both - sums[c] - sums[d]) / (2 * steps[:, [c]] * steps[:, [d]])

    return Slopes(np.where(lost[:, None], np.nan, value) if lost.any() else value, first, second(), units)


def _typical(values: Floats) -> Floats:
    return np.asarray(np.sqrt(np.einsum("sr,sr->s", values, values) / values.shape[1]))


def _rescaling(first: Floats, second: Floats, size: Floats) -> Floats:
    """How far a step should change, given the typical first and second differences that it made."""
    noise = 1e-14 * size
    factor = np.where(second > noise, SHARE * first / second, np.inf)
    # Neither so short that the second difference is rounding error, nor so long that the first is large.
    factor = np.maximum(factor, np.minimum(1, np.sqrt(1e-8 / second)))
    longest: Floats = 1e-2 * np.maximum(size, 1) / first
    longest = np.maximum(longest, np.where(second > noise, 0, 1))
    factor = np.minimum(factor, longest)
    factor = np.where((first <= noise) & (second <= noise), 1, factor)
    return np.where(
        np.isfinite(first + second), np.clip(factor, 1 / _MOST_GROWTH, _MOST_GROWTH), 1 / _MOST_GROWTH
    )
