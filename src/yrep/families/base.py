"""What all distributions share: invalid parameters, degenerate limits and the ends of the support.

A family writes the underscored methods for the ordinary case alone. The public methods mend the rest.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import reduce
from typing import Any, ClassVar, Self

import numpy as np

from yrep.families.bisection import least
from yrep.families.rules import Problem
from yrep.families.selection import Selection, overridden
from yrep.language.arrays import Array, Floats, Mask
from yrep.language.once import once

Shape = tuple[int, ...]
Support = tuple[Any, Any]
Moments = tuple[Any, Any]


def points(*cases: tuple[Any, Any]) -> Floats | None:
    """The value of the first (mask, value) that applies, NaN where none does, or None if none ever does."""
    found = None
    for mask, value in reversed(cases):
        if np.count_nonzero(mask):
            found = np.where(mask, value, np.nan if found is None else found)
    return found


class Distribution:
    discrete = False
    event_ndim = 0
    # The attributes that the constructor fills, and the trailing axes of any array attribute that has some.
    fields: ClassVar[tuple[str, ...]] = ()
    core: ClassVar[Mapping[str, int]] = {}

    def __init__(self, *parameters: Any) -> None:
        vars(self).update(zip(self.fields, parameters, strict=True))
        # The form that builds a distribution knows what the user called its parameters.
        self.examine: Callable[[], list[Problem]] = list

    def _draw(self, rng: np.random.Generator, shape: Shape) -> Any:
        raise NotImplementedError

    def _logpdf(self, x: Floats) -> Any:
        raise NotImplementedError

    def _tail(self, x: Floats, upper: bool) -> Any:
        """P(X > x) if `upper`, else P(X <= x). A family writes this, `_log_tail`, or both."""
        return np.exp(self._log_tail(x, upper))

    def _log_tail(self, x: Floats, upper: bool) -> Any:
        return np.log(self._tail(x, upper))

    def _quantile(self, q: Floats, upper: bool) -> Any:
        shape = np.broadcast_shapes(q.shape, self.batch_shape)
        low, high = (np.broadcast_to(np.asarray(end, float), shape) for end in self.support())
        if upper:
            return least(lambda x: self.sf(x) <= q, low, high, self.whole)
        return least(lambda x: self.cdf(x) >= q, low, high, self.whole)

    def _moments(self) -> Moments:
        """The mean and the variance."""
        raise NotImplementedError

    def _atom(self) -> Floats | None:
        """Where the parameters leave one possible value, that value: see `points`."""
        return None

    def _problems(self) -> list[Problem]:
        return self.examine()

    def moments_within(self, lower: Floats, upper: Floats, log_mass: Floats) -> Moments:
        """The moments given an interval of known mass. The variance is NaN where no formula serves."""
        return np.nan, np.nan

    def support(self) -> Support:
        return -np.inf, np.inf

    @property
    def whole(self) -> bool:
        """Whether every value is an integer."""
        return self.discrete

    @property
    def smooth(self) -> bool:
        """Whether no single value has mass."""
        return not self.discrete and self.atom is None

    @property
    def event_shape(self) -> Shape:
        return ()

    @property
    def batch_shape(self) -> Shape:
        def shapes(value: object, core_ndim: int) -> Iterator[Shape]:
            if isinstance(value, tuple):
                yield from (shape for part in value for shape in shapes(part, core_ndim))
            elif isinstance(value, Distribution):
                yield value.batch_shape
            elif isinstance(value, np.ndarray):
                yield value.shape[: value.ndim - core_ndim]

        found = {s for name in self.fields for s in shapes(getattr(self, name), self.core.get(name, 0))}
        return np.broadcast_shapes(*found)

    @once
    def atom(self) -> Floats | None:
        return self._atom()

    @once
    def _found(self) -> list[Problem]:
        return self._problems()

    def problems(self) -> list[Problem]:
        return list(self._found)

    @once
    def invalid(self) -> Mask | None:
        return reduce(np.logical_or, [problem.bad for problem in self._found]) if self._found else None

    def collapsed(self, mask: Mask, value: Floats) -> Self:
        """Put all the mass on `value` where the mask is true, for limits that only a form can see."""
        if mask.any():
            vars(self)["atom"] = np.where(mask, value, np.nan if self.atom is None else self.atom)
        return self

    def at(self, chosen: Selection) -> Self:
        """The distribution of some elements, whose parameters must be valid."""

        def narrowed(value: object, core_ndim: int) -> object:
            if isinstance(value, tuple):
                return tuple(narrowed(part, core_ndim) for part in value)
            if isinstance(value, Distribution):
                return value.at(chosen)
            return chosen.of(value, core_ndim) if isinstance(value, np.ndarray) else value

        kept = {name: getattr(self, name) for name in (*self.fields, "atom")}
        state = {name: narrowed(value, self.core.get(name, 0)) for name, value in kept.items()}
        part = object.__new__(type(self))
        vars(part).update(state, _found=[])
        return part

    def sample(self, rng: np.random.Generator, shape: Shape) -> Floats:
        if not shape:
            return self.sample(rng, (1,)).reshape(self.event_shape)
        if self.invalid is None and self.atom is None and all(shape):
            return np.ascontiguousarray(self._draw(rng, shape))
        # NumPy refuses a whole array for one bad parameter, so the sampler sees only the ordinary ones.
        out, ordinary = np.full(shape + self.event_shape, np.nan), np.ones(shape, bool)
        if self.atom is not None:
            out[...] = self._valid(self.atom)
            ordinary &= np.isnan(self.atom)
        if self.invalid is not None:
            ordinary &= ~self.invalid
        chosen = Selection(ordinary)
        if chosen.size:
            chosen.put(out, self.at(chosen)._draw(rng, (chosen.size,)))
        return out

    def _valid(self, out: Array) -> Floats:
        return out if self.invalid is None else np.where(self.invalid, np.nan, out)

    def _mended(self, out: Array, x: Floats, of_atom: Callable[[Floats], Any]) -> Floats:
        if self.atom is not None:
            out = np.where(np.isnan(self.atom), out, of_atom(self.atom))
        out = np.asarray(self._valid(overridden(out, np.isnan(x), np.nan)))
        shape = np.broadcast_shapes(x.shape, self.batch_shape)
        return out if out.shape == shape else np.broadcast_to(out, shape).copy()

    def logpdf(self, x: Floats) -> Floats:
        x = np.asarray(x, float)
        low, high = self.support()
        outside = (x < low) | (x > high) | np.isinf(x)
        if self.whole:
            outside = outside | (x != np.floor(x))
        out = overridden(self._logpdf(x), outside, -np.inf)
        peak = 0.0 if self.discrete else np.inf
        return self._mended(out, x, lambda atom: np.where((x == atom) & np.isfinite(x), peak, -np.inf))

    def log_mass(self, x: Floats) -> Floats:
        """log P(X = x)"""
        return self.logpdf(x) if self.discrete else np.full(np.shape(x), -np.inf)

    def tail(self, x: Floats, upper: bool, log: bool = False) -> Floats:
        """P(X > x) if `upper`, else P(X <= x), or its logarithm."""
        x = np.asarray(np.floor(x) if self.whole else x, float)
        nothing, everything = (-np.inf, 0.0) if log else (0.0, 1.0)
        before, after = (everything, nothing) if upper else (nothing, everything)
        low, high = self.support()
        out: Array = np.zeros(())
        # The open ends of an interval need no formula.
        if not np.isinf(x).all():
            out = np.minimum((self._log_tail if log else self._tail)(x, upper), everything)
        out = overridden(overridden(out, (x < low) | (x == -np.inf), before), x >= high, after)
        return self._mended(out, x, lambda atom: np.where(x >= atom, after, before))

    def quantile(self, q: Floats, upper: bool) -> Floats:
        """The least x with P(X > x) <= q if `upper`, else with P(X <= x) >= q."""
        q = np.asarray(q, float)
        q = overridden(q, (q < 0) | (q > 1), np.nan)
        low, high = self.support()
        out = np.clip(self._quantile(q, upper), low, high)
        out = overridden(overridden(out, q == float(upper), low), q == float(not upper), high)
        return self._mended(out, q, lambda atom: atom)

    def just_before(self, x: Floats) -> Floats:
        """A point whose tails split the mass between X < x and X >= x."""
        return x if self.smooth else np.nextafter(np.asarray(x, float), -np.inf)

    def cdf(self, x: Floats) -> Floats:
        return self.tail(x, upper=False)

    def sf(self, x: Floats) -> Floats:
        return self.tail(x, upper=True)

    def below(self, x: Floats) -> Floats:
        return self.cdf(self.just_before(x))

    def at_least(self, x: Floats) -> Floats:
        return self.sf(self.just_before(x))

    def logcdf(self, x: Floats) -> Floats:
        return self.tail(x, upper=False, log=True)

    def logsf(self, x: Floats) -> Floats:
        return self.tail(x, upper=True, log=True)

    def ppf(self, q: Floats) -> Floats:
        return self.quantile(q, upper=False)

    def isf(self, q: Floats) -> Floats:
        return self.quantile(q, upper=True)

    @once
    def _mended_moments(self) -> tuple[Floats, Floats]:
        mean, variance = self._moments()
        if self.atom is not None:
            ordinary = np.isnan(self.atom)
            mean = np.where(ordinary, mean, self.atom)
            variance = np.where(ordinary, variance, np.where(np.isinf(self.atom), np.inf, 0.0))
        if self.invalid is not None:
            invalid = np.reshape(self.invalid, self.invalid.shape + (1,) * self.event_ndim)
            mean, variance = np.where(invalid, np.nan, mean), np.where(invalid, np.nan, variance)
        # Read-only views, since a mean is often the caller's own parameter array.
        shape = self.batch_shape + self.event_shape
        return np.broadcast_to(mean, shape), np.broadcast_to(variance, shape)

    def mean(self) -> Floats:
        return self._mended_moments[0]

    def variance(self) -> Floats:
        return self._mended_moments[1]
