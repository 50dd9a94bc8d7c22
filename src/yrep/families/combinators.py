"""Distributions made from scalar ones. They nest."""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from typing import Any, ClassVar

import numpy as np

from yrep.families.base import Distribution, Moments, Shape, Support
from yrep.families.categories import moments_of_codes, pick
from yrep.families.counts import DiscreteUniform
from yrep.families.numerics import row_sums, times
from yrep.families.rules import PROBABILITY, SIMPLEX, Problem, problems_where
from yrep.families.selection import Selection, entries
from yrep.families.truncation import Truncated
from yrep.language.arrays import Floats
from yrep.language.once import once


def _pooled(shares: Sequence[Floats], parts: Sequence[Distribution]) -> Moments:
    pairs = list(zip(shares, parts, strict=False))
    mean = sum(times(share, part.mean()) for share, part in pairs)
    return mean, sum(times(share, part.variance() + (part.mean() - mean) ** 2) for share, part in pairs)


class Mixture(Distribution):
    fields = ("weights", "components")
    core: ClassVar[Mapping[str, int]] = {"weights": 1}
    weights: Floats
    components: tuple[Distribution, ...]

    def __init__(self, weights: Floats, components: Sequence[Distribution]) -> None:
        super().__init__(np.asarray(weights, float), tuple(components))

    def _shares(self) -> Sequence[Floats]:
        return list(np.moveaxis(self.weights, -1, 0) / row_sums(self.weights))

    @once
    def shares(self) -> Sequence[Floats]:
        return self._shares()

    @property
    def discrete(self) -> bool:  # type: ignore[override]
        return all(part.discrete for part in self.components)

    @property
    def whole(self) -> bool:
        return all(part.whole for part in self.components)

    @property
    def smooth(self) -> bool:
        return all(part.smooth for part in self.components)

    def support(self) -> Support:
        lows, highs = zip(*(part.support() for part in self.components), strict=True)
        return reduce(np.minimum, lows), reduce(np.maximum, highs)

    def _problems(self) -> list[Problem]:
        count = len(self.components)
        found = problems_where("weights", f"{count} in number", self.weights.shape[-1] != count, self.weights)
        found += SIMPLEX.problems("weights", self.weights)
        return found + [problem for part in self.components for problem in part.problems()]

    def _draw(self, rng: np.random.Generator, shape: Shape) -> Any:
        out, picked = np.empty(shape), pick(rng, shape, self.shares)
        for index, part in enumerate(self.components):
            chosen = Selection(picked == index)
            chosen.put(out, part.at(chosen).sample(rng, (chosen.size,)))
        return out

    def _log_average(self, logs: Iterable[Floats]) -> Any:
        terms = (
            np.where(w == 0, -np.inf, np.log(w) + log) for w, log in zip(self.shares, logs, strict=False)
        )
        return reduce(np.logaddexp, terms)

    def log_mass(self, x: Floats) -> Floats:
        return np.asarray(self._log_average(part.log_mass(x) for part in self.components))

    def _has_mass(self, x: Floats, log_mass: Floats) -> Any:
        return log_mass > -np.inf

    def _logpdf(self, x: Floats) -> Any:
        density = self._log_average(part.logpdf(x) for part in self.components)
        if self.discrete or self.smooth:
            return density
        # A mass and a density do not add: where a value has mass, the density counts for nothing.
        log_mass = self.log_mass(x)
        return np.where(self._has_mass(x, log_mass), log_mass, density)

    def _tail(self, x: Floats, upper: bool) -> Any:
        return sum(w * part.tail(x, upper) for w, part in zip(self.shares, self.components, strict=False))

    def _log_tail(self, x: Floats, upper: bool) -> Any:
        return self._log_average(part.tail(x, upper, log=True) for part in self.components)

    def _moments(self) -> Moments:
        return _pooled(self.shares, self.components)

    def moments_within(self, lower: Floats, upper: Floats, log_mass: Floats) -> Moments:
        parts = [Truncated(part, lower, upper) for part in self.components]
        kept = (np.exp(part.log_kept - log_mass) for part in parts)
        return _pooled([times(w, share) for w, share in zip(self.shares, kept, strict=False)], parts)


class ZeroInflated(Mixture):
    """Zero with probability `p_zero`, and otherwise a draw from `inner`, which may be zero too."""

    core: ClassVar[Mapping[str, int]] = {}

    def __init__(self, inner: Distribution, p_zero: Floats) -> None:
        super().__init__(p_zero, [DiscreteUniform(np.zeros(()), np.zeros(())), inner])

    def _shares(self) -> Sequence[Floats]:
        return self.weights, 1 - self.weights

    def _problems(self) -> list[Problem]:
        return PROBABILITY.problems("p_zero", self.weights) + self.components[1].problems()

    def _has_mass(self, x: Floats, log_mass: Floats) -> Any:
        return (x == 0) | super()._has_mass(x, log_mass)

    def _draw(self, rng: np.random.Generator, shape: Shape) -> Any:
        return np.where(rng.random(shape) < self.weights, 0.0, self.components[1].sample(rng, shape))


class _Positive(Truncated):
    """What lies beyond a hurdle. Its problems name no bound, since the user wrote none."""

    def _problems(self) -> list[Problem]:
        reworded = {"parameter": "the family inside hurdle", "requirement": "able to exceed 0"}
        own = self.inner.problems()
        return own + [found._replace(**reworded) for found in super()._problems()[len(own) :]]  # type: ignore[arg-type]


class Hurdle(ZeroInflated):
    """Zero with probability `p_zero`, and otherwise a draw from `inner` that is not zero."""

    def __init__(self, inner: Distribution, p_zero: Floats) -> None:
        if _may_be_zero(inner):
            inner = _Positive(inner, np.array(1.0 if inner.whole else np.finfo(float).tiny), np.array(np.inf))
        super().__init__(inner, p_zero)


def _may_be_zero(law: Distribution) -> bool:
    """Whether a discrete part is in there, judged without touching the parameters."""
    if isinstance(law, Mixture):
        return any(map(_may_be_zero, law.components))
    return _may_be_zero(law.inner) if isinstance(law, Truncated) else law.discrete


class Coded(Distribution):
    """A distribution on 0 to K - 1, moved onto K increasing values."""

    discrete = True
    fields = ("inner", "values")
    core: ClassVar[Mapping[str, int]] = {"values": 1}
    inner: Distribution
    values: Floats

    def __init__(self, inner: Distribution, values: Floats) -> None:
        super().__init__(inner, np.asarray(values, float))

    @property
    def n_categories(self) -> int:
        return self.values.size

    @property
    def whole(self) -> bool:
        return bool(np.all(self.values == np.floor(self.values)))

    def support(self) -> Support:
        return self.values[0], self.values[-1]

    def _problems(self) -> list[Problem]:
        too_few = np.asarray(self.inner.support()[1]) >= self.values.size
        return self.inner.problems() + problems_where(
            "the codes", "one for each category", too_few, self.values
        )

    def _code(self, x: Floats) -> Floats:
        """The last category whose value is at most x, or -1."""
        return np.asarray(np.searchsorted(self.values, x, side="right") - 1.0)

    def _draw(self, rng: np.random.Generator, shape: Shape) -> Any:
        return self.values.take(self.inner.sample(rng, shape).astype(np.intp))

    def _logpdf(self, x: Floats) -> Any:
        code = self._code(x)
        return np.where(entries(self.values, code) == x, self.inner.logpdf(code), -np.inf)

    def _tail(self, x: Floats, upper: bool) -> Any:
        return self.inner.tail(self._code(x), upper)

    def _log_tail(self, x: Floats, upper: bool) -> Any:
        return self.inner.tail(self._code(x), upper, log=True)

    def _quantile(self, q: Floats, upper: bool) -> Any:
        return entries(self.values, self.inner.quantile(q, upper))

    def _moments(self) -> Moments:
        return moments_of_codes(self.inner, self.values)

    def moments_within(self, lower: Floats, upper: Floats, log_mass: Floats) -> Moments:
        first = self._code(self.just_before(lower)) + 1
        return moments_of_codes(Truncated(self.inner, first, self._code(upper)), self.values)
