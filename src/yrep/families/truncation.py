"""A distribution given that its value lies in an interval."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from yrep.families.base import Distribution, Moments, Shape, Support
from yrep.families.numerics import log_difference
from yrep.families.rules import REAL, Problem, problems_where
from yrep.families.selection import Selection, overridden
from yrep.language.arrays import Floats
from yrep.language.once import once

# Probabilities below exp(this) cannot be handed to an inverse distribution function.
_LOG_UNDERFLOW = -600.0
_NEGLIGIBLE = np.array(1e-20)
# A law that spans more integers than this is as good as continuous.
_LONGEST_SUM = 2_000_000
_NODES_AT_ONCE = 100_000


def log_span(law: Distribution, after: Floats, through: Floats) -> Any:
    """log P(after < X <= through), from whichever tail keeps more digits."""
    if np.all(through == np.inf):
        return law.logsf(after)
    if np.all(after == -np.inf):
        return law.logcdf(through)
    head, tail = law.logcdf(through), law.logsf(after)
    return np.where(
        head < tail, log_difference(head, law.logcdf(after)), log_difference(tail, law.logsf(through))
    )


class Truncated(Distribution):
    """The interval is closed, and an infinite end is no limit."""

    fields = ("inner", "lower", "upper")
    inner: Distribution
    lower: Floats
    upper: Floats

    def __init__(self, inner: Distribution, lower: Floats, upper: Floats) -> None:
        super().__init__(inner, np.asarray(lower, float), np.asarray(upper, float))

    @property
    def discrete(self) -> bool:  # type: ignore[override]
        return self.inner.discrete

    @property
    def whole(self) -> bool:
        return self.inner.whole

    @property
    def smooth(self) -> bool:
        return self.inner.smooth

    @once
    def _start(self) -> Floats:
        return self.inner.just_before(self.lower)

    @once
    def log_kept(self) -> Any:
        """The log of the inner distribution's mass in the interval."""
        return log_span(self.inner, self._start, self.upper)

    def support(self) -> Support:
        low, high = self.inner.support()
        lower, upper = (np.ceil(self.lower), np.floor(self.upper)) if self.whole else (self.lower, self.upper)
        return np.maximum(low, lower), np.minimum(high, upper)

    def _atom(self) -> Floats | None:
        return self.inner.atom

    def _problems(self) -> list[Problem]:
        found = (
            self.inner.problems() + REAL.problems("lower", self.lower) + REAL.problems("upper", self.upper)
        )
        crossed = self.lower > self.upper
        found += problems_where("lower", "at most `upper`", crossed, self.lower)
        if self._plainly_possible():
            return found
        empty = ~(self.log_kept > -np.inf)
        for problem in found:
            empty = empty & ~problem.bad
        name, end = ("upper", self.upper) if np.all(self.lower == -np.inf) else ("lower", self.lower)
        return found + problems_where(name, "the end of an interval that has some probability", empty, end)

    def _plainly_possible(self) -> bool:
        """Whether a point inside each interval has some density. The tails cost up to 20 times as much as a draw."""
        low, high = self.support()
        inside = np.where(np.isinf(high), low + 1, np.where(np.isinf(low), high - 1, (low + high) / 2))
        inside = np.floor(inside) if self.whole else inside
        has_room = low <= high if self.whole else (low < inside) & (inside < high)
        return bool(np.all(has_room) and self.inner.logpdf(inside).min(initial=0) > -np.inf)

    def _draw(self, rng: np.random.Generator, shape: Shape) -> Any:
        # A plain draw that lands inside already has the right law, and costs far less than inversion.
        out = self.inner.sample(rng, shape)
        missed = Selection((out < self.lower) | (out > self.upper))
        if missed.size:
            rest, size = self.at(missed), (missed.size,)
            if missed.size < 0.9 * out.size:
                missed.put(out, rest._draw(rng, size))
            else:
                missed.put(out, rest._quantile(rng.random(size) + 2.0**-55, upper=False))
        return out

    def _logpdf(self, x: Floats) -> Any:
        return self.inner.logpdf(x) - overridden(self.log_kept, self.log_kept == -np.inf, np.nan)

    def log_mass(self, x: Floats) -> Floats:
        return np.asarray(
            np.where((x < self.lower) | (x > self.upper), -np.inf, self.inner.log_mass(x) - self.log_kept)
        )

    def _log_tail(self, x: Floats, upper: bool) -> Any:
        return log_span(self.inner, *((x, self.upper) if upper else (self._start, x))) - self.log_kept

    def _quantile(self, q: Floats, upper: bool) -> Any:
        log_q, log_rest = np.log(q) + self.log_kept, np.log1p(-q) + self.log_kept
        under = np.logaddexp(self.inner.logcdf(self._start), log_rest if upper else log_q)
        over = np.logaddexp(self.inner.logsf(self.upper), log_q if upper else log_rest)
        out = np.full(under.shape, np.nan)
        valid = ~np.isnan(self._valid(under + over))
        remote = valid & (np.minimum(under, over) < _LOG_UNDERFLOW) & (q > 0) & (q < 1)
        for from_above, mask, log_tail in (False, under <= over, under), (True, under > over, over):
            if (chosen := Selection(mask & valid & ~remote)).size:
                chosen.put(out, self.inner.at(chosen).quantile(np.exp(chosen.of(log_tail)), from_above))
        if (chosen := Selection(remote)).size:
            chosen.put(out, Distribution._quantile(self.at(chosen), chosen.of(q), upper))
        return np.clip(out, *self.support())

    def moments_within(self, lower: Floats, upper: Floats, log_mass: Floats) -> Moments:
        both = Truncated(self.inner, np.maximum(lower, self.lower), np.minimum(upper, self.upper))
        return both.mean(), both.variance()

    def _moments(self) -> Moments:
        low, high = self.support()
        known = self.inner.moments_within(low, high, self.log_kept)
        mean, variance = (np.broadcast_to(moment, self.batch_shape).copy() for moment in known)
        unknown = np.isnan(variance) & ~np.isnan(self._valid(np.zeros(())))
        short: Any = np.False_
        if self.whole and unknown.any():
            short = self.isf(_NEGLIGIBLE) - self.ppf(_NEGLIGIBLE) < _LONGEST_SUM
        for mask, nodes in (short, Truncated._mass_nodes), (~short, Truncated._quantile_nodes):
            if (chosen := Selection(unknown & mask)).size:
                part = self.at(chosen)
                found = _weighted_moments(nodes(part), part.ppf(np.array(0.5)))
                chosen.put(mean, found[0])
                chosen.put(variance, found[1])
        # Every family whose moments fail to exist is heavy on each of its unbounded sides.
        left, right = low == -np.inf, high == np.inf
        if np.any((left | right) & unknown):
            limit = np.where(left & right, np.nan, np.where(left, -np.inf, np.inf))
            mean = overridden(mean, (left | right) & ~np.isfinite(self.inner.mean()), limit)
            variance = overridden(variance, (left | right) & ~np.isfinite(self.inner.variance()), np.inf)
        return mean, variance

    def _mass_nodes(self) -> Iterator[tuple[Floats, Floats]]:
        first = self.ppf(_NEGLIGIBLE)
        count = (self.isf(_NEGLIGIBLE) - first).max() + 1
        stride = _NODES_AT_ONCE // first.size + 1
        for start in np.arange(0, count, stride):
            x = first + np.arange(start, min(start + stride, count))[:, None]
            yield x, np.exp(self.logpdf(x))

    def _quantile_nodes(self) -> Iterator[tuple[Floats, Floats]]:
        """Tanh-sinh quadrature over probability, which needs no scale and copes with infinite ends."""
        step = 1 / 8
        t = np.arange(step / 2, 5.8, step)[:, None]
        q = 1 / (1 + np.exp(np.pi * np.sinh(t)))
        weights = step * np.pi * np.cosh(t) * q * (1 - q)
        stride = _NODES_AT_ONCE // math.prod(self.batch_shape) + 1
        for start in range(0, t.size, stride):
            for upper in False, True:
                yield self.quantile(q[start : start + stride], upper), weights[start : start + stride]


def _weighted_moments(nodes: Iterable[tuple[Floats, Floats]], centre: Floats) -> Moments:
    """From batches of values and weights along the first axis. Sums about a centre do not cancel."""
    first: Any = 0.0
    second: Any = 0.0
    for x, weight in nodes:
        part = weight * (x - centre)
        first, second = first + part.sum(axis=0), second + (part * (x - centre)).sum(axis=0)
    return centre + first, second - first**2
