"""The distribution of a record: that of the value, seen through one step of the recording law."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from yrep.language.arrays import Array
from yrep.model.rounding import LimitCells

_LEAST_MASS = 1e-7


def probability(law: Any, low: Array, high: Array, low_closed: Any, high_closed: Any) -> Array:
    """Of an interval, from whichever tail keeps the digits."""
    if law.smooth:
        if np.all(low == high):
            return np.zeros(())
        low_closed = high_closed = False
    open_low, open_high = np.logical_not(low_closed), np.logical_not(high_closed)
    if np.all(np.isposinf(high) & open_high):
        return np.asarray(_tail(law, low, True, low_closed) - law.at_least(high))
    before = _tail(law, low, False, open_low)
    mass = _tail(law, high, False, high_closed) - before
    # The difference has lost at most three digits, unless the interval is far up the tail.
    if (far := before > 0.999).any():
        mass = np.where(far, _tail(law, low, True, low_closed) - _tail(law, high, True, open_high), mass)
    return np.asarray(np.maximum(mass, 0))


class RecordLaw:
    """Subclasses give `logpdf` and `tail`."""

    inner: Any
    smooth = False

    def logpdf(self, x: Array) -> Array:
        raise NotImplementedError

    def tail(self, x: Array, upper: bool, closed: bool) -> Array:
        """The probability of a record beyond x, or with `closed` at or beyond it."""
        raise NotImplementedError

    def atom_at(self, x: Array) -> Array:
        """The value with a mass of its own that x is, but for rounding error; NaN where there is none."""
        return _atom_at(self.inner, x)

    def cdf(self, x: Array) -> Array:
        return self.tail(x, upper=False, closed=True)

    def below(self, x: Array) -> Array:
        return self.tail(x, upper=False, closed=False)

    def sf(self, x: Array) -> Array:
        return self.tail(x, upper=True, closed=False)

    def at_least(self, x: Array) -> Array:
        return self.tail(x, upper=True, closed=True)

    def logsf(self, x: Array) -> Array:
        return np.asarray(np.log(self.sf(x)))

    def logcdf(self, x: Array) -> Array:
        return np.asarray(np.log(self.cdf(x)))


def _tail(law: Any, x: Array, upper: bool, closed: Any) -> Array:
    pair = (law.at_least, law.sf) if upper else (law.cdf, law.below)
    if np.ndim(closed) == 0:
        return np.asarray(pair[not closed](x))
    return np.asarray(np.where(closed, pair[0](x), pair[1](x)))


def _atom_at(law: Any, x: Array) -> Array:
    if isinstance(law, RecordLaw):
        return law.atom_at(x)
    if law.discrete:
        return np.round(x, 9)
    whole = np.round(x)
    return np.where(_is_near(x, whole) & (law.log_mass(whole) > -np.inf), whole, np.nan)


def _is_near(x: Array, target: Array) -> Array:
    return np.isclose(x, target, rtol=1e-11, atol=0)


class Rounded(RecordLaw):
    def __init__(self, inner: Any, step: Array, mode: str) -> None:
        self.inner = inner
        self.step, self.mode = step, mode

    def _cell(self, k: Array) -> tuple[Array, Array, Any, Any]:
        """The values that become the kth multiple. A half goes to the even one."""
        offset = {"round": -0.5, "floor": 0, "ceil": -1}[self.mode]
        closed = (k % 2 == 0,) * 2 if self.mode == "round" else (self.mode == "floor", self.mode == "ceil")
        return (k + offset) * self.step, (k + offset + 1) * self.step, closed[0], closed[1]

    def logpdf(self, x: Array) -> Array:
        cell = self._cell(np.round(x / self.step))
        mass = probability(self.inner, *cell)
        if not ((mass < _LEAST_MASS).any() and self.inner.smooth):
            return np.asarray(np.log(mass))
        return np.where(mass < _LEAST_MASS, self._log_small(*cell[:2]), np.log(mass))

    def atom_at(self, x: Array) -> Array:
        return np.asarray(np.round(x / self.step) * self.step)

    def _log_small(self, low: Array, high: Array) -> Array:
        """Of a cell so far out that its probability underflows, or so narrow that its ends cancel."""
        above, below = self.inner.logsf(low), self.inner.logcdf(high)
        whole = np.minimum(above, below)
        gap = whole - np.where(above < below, self.inner.logsf(high), self.inner.logcdf(low))
        at_middle = self.inner.logpdf((low + high) / 2) + np.log(self.step)
        return np.asarray(np.where(gap > 1e-5, whole + np.log(-np.expm1(-gap)), at_middle))

    def tail(self, x: Array, upper: bool, closed: bool) -> Array:
        ratio = x / self.step
        # A multiple that was stored as float32 is still that multiple.
        nearest = np.round(ratio)
        ratio = np.where(np.abs(ratio - nearest) <= np.clip(2e-7 * np.abs(ratio), 1e-9, 0.01), nearest, ratio)
        # The last multiple that is on the lower side.
        _, high, _, high_closed = self._cell(np.floor(ratio) if upper != closed else np.ceil(ratio) - 1)
        return _tail(self.inner, high, upper, high_closed != upper)


class Censored(RecordLaw):
    def __init__(self, inner: Any, lower: Array, upper: Array) -> None:
        self.inner, self.lower, self.upper = inner, lower, upper

    def logpdf(self, x: Array) -> Array:
        density = np.where(x <= self.lower, self.inner.logcdf(self.lower), self.inner.logpdf(x))
        top = self.inner.logsf(self.upper) if self.inner.smooth else np.log(self.inner.at_least(self.upper))
        return np.asarray(np.where(x >= self.upper, top, density))

    def atom_at(self, x: Array) -> Array:
        inside = np.where(_is_near(x, self.upper), self.upper, _atom_at(self.inner, x))
        return np.where(_is_near(x, self.lower), self.lower, inside)

    def tail(self, x: Array, upper: bool, closed: bool) -> Array:
        under, over = (
            (x < self.lower, x >= self.upper) if upper != closed else (x <= self.lower, x > self.upper)
        )
        return np.where(
            under, float(upper), np.where(over, float(not upper), _tail(self.inner, x, upper, closed))
        )


class CensoredAtRandom(RecordLaw):
    """Without the factor for the limit itself, which is the same under every model of the outcome."""

    def __init__(self, inner: Any, censored: Array, cells: LimitCells | None) -> None:
        self.inner, self.censored, self.cells = inner, censored, cells

    def logpdf(self, x: Array) -> Array:
        at, beyond = self.inner.logpdf(x), self.inner.logsf(x)
        if self.cells:
            beyond = np.logaddexp(beyond, at + np.log(self.cells.beyond(x)))
        return np.asarray(np.where(self.censored == 1, beyond, at))

    def tail(self, x: Array, upper: bool, closed: bool) -> Array:
        return _tail(self.inner, x, upper, closed)


class Rescaled(RecordLaw):
    def __init__(self, inner: Any, slope: Array, intercept: Array) -> None:
        self.inner, self.slope, self.intercept = inner, slope, intercept

    def _undone(self, x: Array) -> tuple[Array, Array]:
        """The value behind a record, and whether that has a mass of its own, which no change of unit alters."""
        value = (x - self.intercept) / self.slope
        atom = _atom_at(self.inner, value)
        return np.where(np.isnan(atom), value, atom), ~np.isnan(atom)

    def logpdf(self, x: Array) -> Array:
        value, has_mass = self._undone(x)
        return np.asarray(self.inner.logpdf(value) - np.where(has_mass, 0, np.log(np.abs(self.slope))))

    def atom_at(self, x: Array) -> Array:
        return np.where(self._undone(x)[1], x, np.nan)

    def tail(self, x: Array, upper: bool, closed: bool) -> Array:
        value = self._undone(x)[0]
        if (self.slope > 0).all():
            return _tail(self.inner, value, upper, closed)
        return np.where(
            self.slope > 0, *(_tail(self.inner, value, side, closed) for side in (upper, not upper))
        )


class Stepwise(RecordLaw):
    """A law and a step function of its values. `heights` alternate: before the first edge, at it, after it."""

    def __init__(self, inner: Any, edges: Sequence[Array], heights: Sequence[Array]) -> None:
        self.inner, self.edges = inner, edges
        self.heights = [np.asarray(height, float) for height in heights]

    def pieces(self) -> Iterator[tuple[Array, Array, Array, Array]]:
        """The height, ends and closedness of each piece; a repeated edge counts once."""
        ends = [np.array(-np.inf), *self.edges, np.array(np.inf)]
        for i, height in enumerate(self.heights):
            if i % 2:
                yield height, ends[i // 2 + 1], ends[i // 2 + 1], ends[i // 2] < ends[i // 2 + 1]
            else:
                yield height, ends[i // 2], ends[i // 2 + 1], np.array(False)

    def masses(self) -> Iterator[tuple[Array, Array]]:
        for height, low, high, closed in self.pieces():
            yield height, probability(self.inner, low, high, closed, closed)


class Reported(Stepwise):
    """The record is the height."""

    def logpdf(self, x: Array) -> Array:
        return np.asarray(np.log(sum(mass * (height == x) for height, mass in self.masses())))

    def atom_at(self, x: Array) -> Array:
        return np.round(x, 9)

    def tail(self, x: Array, upper: bool, closed: bool) -> Array:
        beyond = np.greater if upper else np.less
        return np.asarray(sum(m * (beyond(h, x) | (closed & (h == x))) for h, m in self.masses()))


class Included(Stepwise):
    """The height is the probability of inclusion."""

    def _total(self) -> Array:
        return np.asarray(sum(np.where(mass > 0, height * mass, 0) for height, mass in self.masses()))

    def logpdf(self, x: Array) -> Array:
        chance = sum(
            np.where(((low < x) & (x < high)) | (closed & (x == low)), height, 0)
            for height, low, high, closed in self.pieces()
        )
        return np.asarray(self.inner.logpdf(x) + np.log(chance / self._total()))

    def tail(self, x: Array, upper: bool, closed: bool) -> Array:
        total: Any = 0
        for height, low, high, ends_closed in self.pieces():
            cut_low, cut_high = (np.maximum(low, x), high) if upper else (low, np.minimum(high, x))
            inside = (low < x) & (x < high)
            at_cut = np.where(inside, closed, ends_closed & (closed | (x != low)))
            sides = (at_cut, ends_closed) if upper else (ends_closed, at_cut)
            mass = probability(self.inner, cut_low, cut_high, *sides)
            total = total + np.where(mass > 0, height * mass, 0)
        return np.asarray(total / self._total())
