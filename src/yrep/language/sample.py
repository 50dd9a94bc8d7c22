"""One block's values in their segments, with the moments and order statistics that reductions share."""

import math

import numpy as np

from yrep.language.arrays import Array, Floats, Mask
from yrep.language.once import once
from yrep.language.rounding import TIE
from yrep.language.rows import reduced
from yrep.language.segments import Segments

_SAMPLED = 251


class Sample:
    def __init__(self, values: Array, segments: Segments) -> None:
        """`values` are arranged already."""
        self.raw = values
        self.segments = segments
        self.n = segments.n

    @classmethod
    def arranged(cls, values: Array, segments: Segments) -> "Sample":
        return cls(segments.arrange(values), segments)

    @once
    def values(self) -> Floats:
        return self.raw.astype(np.float64, copy=False)

    @once
    def sum(self) -> Floats:
        return self.segments.sum(self.raw)

    @once
    def mean(self) -> Floats:
        return self.sum / self.n

    @once
    def min(self) -> Floats:
        return self.segments.reduce(np.minimum, self.values)

    @once
    def max(self) -> Floats:
        return self.segments.reduce(np.maximum, self.values)

    @property
    def has_nan(self) -> Mask:
        return np.isnan(self.min)

    def deviations(self) -> Floats:
        """From the mean: sums of plain squares would lose everything at a mean of 1e9."""
        centres = self.segments.spread(self.mean)
        return np.subtract(self.values, centres, out=None if centres is self.mean else centres)

    @once
    def sum_of_squares(self) -> Floats:
        deviations = self.deviations()
        return self.segments.sum(np.square(deviations, out=deviations))

    @once
    def standardized(self) -> tuple[Floats, Floats]:
        """Deviations on a scale at which their powers neither overflow nor vanish, and their sum of squares.
        Both are NaN for values that are equal but for rounding, whose deviations are noise."""
        z = self.deviations()
        squares = self.segments.sum(np.square(z))
        if ((squares > 1e-60 + self.n * np.square(1e-9 * self.mean)) & (squares < 1e60)).all():
            return z, squares
        # A power of two changes no digit, so a run's result does not depend on the runs beside it.
        width = self.max - self.min
        varies = (width > TIE * np.abs(self.max)) & (width < np.inf)
        scale = np.where(varies, np.ldexp(0.5, np.frexp(width)[1]), np.nan)
        z /= self.segments.spread(scale)
        return z, self.segments.sum(np.square(z))

    @once
    def _sorted_rows(self) -> list[Floats]:
        return self.segments.sorted_rows(self.values)

    @property
    def in_order(self) -> Floats:
        return self.segments.unpadded(self._sorted_rows)

    @once
    def sorted(self) -> tuple[Floats, Floats]:
        """The values in order within each run, and the number of records up to and including each."""
        segments = self.segments
        if segments.weights is None:
            ranks = np.arange(1.0, len(segments.index) + 1) - segments.spread(segments.starts[None])
            return self.in_order, ranks
        places = segments.ranked(self.values)
        counts = np.broadcast_to(segments.weights, places.shape).take(places)
        ranks = np.cumsum(counts, axis=1) - segments.spread(np.cumsum(self.n)[None] - self.n)
        return self.values.take(places), ranks

    def order_statistic(self, rank: Floats) -> Floats:
        """The value with `rank` records before it in its run."""
        segments = self.segments
        if segments.weights is None:
            return segments.at_ranks(self._sorted_rows, rank[0].astype(np.intp))
        values, ranks = self.sorted
        before = segments.add(ranks <= segments.spread(rank))
        return np.take_along_axis(values, segments.starts + before.astype(np.intp), axis=1)

    @property
    def is_plain(self) -> bool:
        """Whether there is one run, without weights, so that selecting can replace sorting."""
        return self.n.size == 1 and self.segments.weights is None

    def _selected(self, k: int, following: bool) -> tuple[Floats, Floats]:
        """The order statistic at rank k of a plain sample, and if wanted the one after it."""
        if (tied := _within_ties(self.values, k, k + following)) is not None:
            return tied, tied
        # NumPy selects one rank with vector instructions, but several, as np.median asks for, without.
        parted = np.partition(self.values, k, axis=1)
        low = parted[:, k : k + 1]
        return low, reduced(np.minimum, parted[:, k + 1 :]) if following else low

    def nth(self, rank: int) -> Floats:
        """From 0; the largest value of a run that is too short."""
        if self.is_plain:
            return self.unless_nan(self._selected(min(rank, self.values.shape[1] - 1), following=False)[0])
        return self.unless_nan(self.order_statistic(np.minimum(rank, self.n - 1)))

    def quantile(self, q: float) -> Floats:
        """NumPy's default: linear between order statistics."""
        if self.is_plain:
            k, share = divmod((self.values.shape[1] - 1) * q, 1)
            return self.unless_nan(interpolate(*self._selected(int(k), following=share > 0), share))
        rank, shares = np.divmod((self.n - 1) * q, 1)
        low, high = self.order_statistic(rank), self.order_statistic(np.minimum(rank + 1, self.n - 1))
        return self.unless_nan(interpolate(low, high, shares))

    def unless_nan(self, results: Array) -> Array:
        """The results, with NaN for each run that holds a NaN."""
        return np.where(self.has_nan, np.nan, results) if self._any_nan else results

    @once
    def _any_nan(self) -> bool:
        return self.raw.dtype != bool and has_nan(self.min if self.n.size == 1 else self.values)


def has_nan(values: Floats) -> bool:
    return math.isnan(np.minimum.reduce(values, axis=None))


def _within_ties(values: Floats, first: int, last: int) -> Floats | None:
    """The value at these ranks, if a sample shows it deep in a stretch of ties and counting confirms it.

    Selection is at its slowest on such data.
    """
    n = values.shape[1]
    if n < 20 * _SAMPLED:
        return None
    sample = np.sort(values[0, :: n // _SAMPLED])
    at = first * len(sample) // n
    guess = sample[at]
    if guess != sample[max(at - 8, 0)] and guess != sample[min(at + 8, len(sample) - 1)]:
        return None
    for below, reached in zip(values < guess, values <= guess, strict=True):
        if np.count_nonzero(below) > first or np.count_nonzero(reached) <= last:
            return None
    return np.full((len(values), 1), guess)


def interpolate(low: Floats, high: Floats, fraction: Floats | float) -> Floats:
    between = low + (high - low) * fraction
    if not has_nan(between):
        return between
    # An infinite end makes inf - inf or inf * 0.
    return np.where(fraction == 0, low, np.where(np.isnan(between), low + high, between))
