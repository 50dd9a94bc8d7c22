"""The predictive distribution of each of some records, as its draws stand for it."""

import math
from copy import copy

import numpy as np

from yrep.language.arrays import Array, Floats, Ints, Mask
from yrep.language.once import once
from yrep.language.rows import ranked
from yrep.language.sample import interpolate

_LEAST, _GREATEST = np.finfo(float).tiny, np.nextafter(1, 0)
_PROBES = 4096


def row_dot(values: Array, weights: Array) -> Floats:
    """Without BLAS, whose last bits change with its threads."""
    return np.asarray(np.einsum("...s,...s->...", values, weights))


class Ensemble:
    """`draws` is (records, draws). `weights`, of that shape or one for each draw, need not sum to 1.

    With `exact`, the draws are every possible value and not a sample of them.
    """

    def __init__(self, draws: Floats, weights: Array | None = None, exact: bool = False) -> None:
        self.exact, self.weights, self._errors_out = exact, None, 0
        self._rows = np.arange(len(draws))
        if weights is not None:
            weights = np.broadcast_to(weights, draws.shape)
            totals = weights.sum(axis=1, keepdims=True)
            self.weights = weights / totals
            if not weights.all():
                # A draw without weight must not count even if it is NaN or infinite.
                draws = np.where(weights > 0, draws, draws[self._rows, weights.argmax(axis=1), None])
            if not (totals > 0).all():
                draws = np.where(totals > 0, draws, np.nan)
        self.draws = draws
        self.size = draws.shape[1]

    @once
    def _ranked(self) -> tuple[Floats, Floats]:
        if self.weights is None:
            return np.sort(self.draws, axis=1), np.full((1, self.size), 1 / self.size)
        values, places = ranked(self.draws)
        return values, self.weights.take(places)

    @property
    def sorted(self) -> Floats:
        return self._ranked[0]

    @property
    def masses(self) -> Floats:
        """The probability of each sorted draw; one row if it is the same for every record."""
        return self._ranked[1]

    @once
    def cumulative(self) -> Floats:
        """The running sum of `masses`."""
        if self.weights is None:
            return np.asarray(np.arange(1, self.size + 1)[None] / self.size)
        return np.cumsum(self.masses, axis=1)

    @property
    def undefined(self) -> Mask:
        """The records that have a NaN among their draws, which sorts last."""
        return np.asarray(np.isnan(self.sorted[:, -1]))

    @property
    def finite(self) -> Mask:
        return np.asarray(np.isfinite(self.sorted[:, 0]) & np.isfinite(self.sorted[:, -1]))

    @property
    def constant(self) -> Mask:
        return np.asarray(self.sorted[:, 0] == self.sorted[:, -1])

    @once
    def mean(self) -> Floats:
        return np.asarray(
            self.draws.mean(axis=1) if self.weights is None else row_dot(self.draws, self.weights)
        )

    def quantile(self, level: float) -> Floats:
        """NumPy's default for equal weights; otherwise the least draw whose distribution function reaches it."""
        step = self._errors_out * math.copysign(math.sqrt(level * (1 - level)), level - 0.5)
        if self.weights is not None:
            levels = level + step * np.sqrt(row_dot(self.weights, self.weights)) if step else level
            short = self._count(self.cumulative, np.less, levels - 1e-12)
            return np.asarray(self.sorted[self._rows, np.minimum(short, self.size - 1)])
        place = min(max(level + step / math.sqrt(self.size), 0), 1) * (self.size - 1)
        low, share = self.sorted[:, int(place)], place % 1
        return interpolate(low, self.sorted[:, int(place) + 1], share) if share else low

    def widened(self, n_errors: int) -> "Ensemble":
        """With the level of each quantile so many of its Monte Carlo errors further from the middle."""
        other = copy(self)
        other._errors_out = n_errors
        return other

    def _count(self, ordered: Floats, compare: np.ufunc, limits: Floats | float) -> Ints:
        """How many of each row's values pass a comparison with its limit: a search of all rows at once."""
        values, starts = ordered.ravel(), self.size * self._rows
        places, last = starts + np.zeros(np.shape(limits), np.intp), starts + (self.size - 1)
        # Each call into NumPy costs threads a wait, so few rows are probed at many places in a round.
        fan = max(2, min(_PROBES // max(places.size, 1), math.isqrt(self.size) + 1))
        step = 1
        while step * fan <= self.size:
            step *= fan
        while step:
            probes = np.minimum(np.add.outer(np.arange(step - 1, step * fan - 1, step), places), last)
            places += step * compare(values.take(probes), limits).sum(axis=0)
            step //= fan
        return np.asarray(np.minimum(places - starts, self.size))

    def _mass(self, count: Ints) -> Floats:
        """Of the least `count` draws."""
        if self.weights is None:
            return np.asarray(count / self.size)
        mass = self.cumulative[self._rows, count - 1]
        return np.where(count == 0, 0, np.where(count == self.size, 1, mass))

    def around(self, values: Floats) -> tuple[Floats, Floats]:
        """P(X < value) and P(X <= value). `values` has the records on its last axis."""
        below, up_to = (self._count(self.sorted, compare, values) for compare in (np.less, np.less_equal))
        return self._mass(below), self._mass(up_to)

    def pit(self, values: Floats, uniforms: Floats, censored: Floats | None = None) -> Floats:
        """The probability integral transform, spread by `uniforms` over the ties, or for a value that is only
        known to be exceeded, over all that lies above. For such a value `censored` has the share of its ties
        that lies above too, and for the others NaN.

        The value counts as one more draw, so that its PIT is uniform however few the draws are.
        """
        low, high = self.around(values)
        if censored is not None:
            # Ties are not told apart, so one that lies beyond the limit is spread over them all, as events are.
            tied = censored * (high - low)
            chance = np.where(np.isnan(censored), 1, tied / np.maximum(tied + (1 - high), _LEAST))
            ties = uniforms < chance
            uniforms = np.where(ties, uniforms, uniforms - chance) / np.where(ties, chance, 1 - chance)
            low, high = np.where(ties, low, high), np.where(ties, high, 1)
        own = 0 if self.exact else row_dot(self.masses, self.masses)
        return np.asarray(np.clip((low + uniforms * (high - low + own)) / (1 + own), _LEAST, _GREATEST))

    def batches(self, count: int) -> tuple["Ensemble", Floats]:
        """Each record's draws cut into `count` runs, as records of their own, and each run's share of its
        weight as (records, count)."""
        length = self.size // count
        draws = self.draws[:, : count * length].reshape(-1, length)
        if self.weights is None:
            return Ensemble(draws), np.full((len(self.draws), count), 1 / count)
        weights = self.weights[:, : count * length].reshape(-1, length)
        shares = weights.sum(axis=1).reshape(-1, count)
        return Ensemble(draws, weights), shares / shares.sum(axis=1, keepdims=True)
