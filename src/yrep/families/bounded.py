"""Continuous families on an interval."""

from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np

from yrep.families.base import Distribution, Moments, Shape, Support, points
from yrep.families.incomplete import beta_tail, log_beta_tail
from yrep.families.numerics import log_beta, special, times
from yrep.families.selection import patched
from yrep.language.arrays import Floats


class Uniform(Distribution):
    fields = ("low", "high")
    low: Floats
    high: Floats

    def support(self) -> Support:
        return self.low, self.high

    def _atom(self) -> Floats | None:
        return points((self.low == self.high, self.low))

    def _draw(self, rng: np.random.Generator, shape: Shape) -> Any:
        return self._quantile(rng.random(shape), upper=False)

    def _logpdf(self, x: Floats) -> Any:
        return -np.log(self.high - self.low)

    def _tail(self, x: Floats, upper: bool) -> Any:
        return (self.high - x if upper else x - self.low) / (self.high - self.low)

    def _quantile(self, q: Floats, upper: bool) -> Any:
        width = self.high - self.low
        return self.high - q * width if upper else q * width + self.low

    def _moments(self) -> Moments:
        return (self.low + self.high) / 2, (self.high - self.low) ** 2 / 12


class Beta(Distribution):
    fields = ("a", "b")
    a: Floats
    b: Floats

    def support(self) -> Support:
        return 0.0, 1.0

    def _atom(self) -> Floats | None:
        return points((self.a == 0, 0.0), (self.b == 0, 1.0))

    def _draw(self, rng: np.random.Generator, shape: Shape) -> Any:
        return rng.beta(self.a, self.b, shape)

    def _logpdf(self, x: Floats) -> Any:
        return times(self.a - 1, np.log(x)) + times(self.b - 1, np.log1p(-x)) - log_beta(self.a, self.b)

    def _as_lower(self, x: Floats, upper: bool) -> tuple[Floats, Floats, Floats, Floats]:
        return (self.b, self.a, 1 - x, x) if upper else (self.a, self.b, x, 1 - x)

    def _tail(self, x: Floats, upper: bool) -> Any:
        return beta_tail(*self._as_lower(x, upper))

    def _log_tail(self, x: Floats, upper: bool) -> Any:
        return log_beta_tail(*self._as_lower(x, upper))

    def _quantile(self, q: Floats, upper: bool) -> Any:
        def solved(a: Floats, b: Floats, q: Floats) -> Any:
            return Distribution._quantile(Beta(a, b), q, upper)

        out = (special().betainccinv if upper else special().betaincinv)(self.a, self.b, q)
        # SciPy's inverse gives up, or goes astray, far out.
        return patched(out, (q < 1e-50) | np.isnan(out), solved, self.a, self.b, q)

    def _moments(self) -> Moments:
        total = self.a + self.b
        return self.a / total, self.a / total * (self.b / total) / (total + 1)


# Past this kappa, the Fourier series of a von Mises costs more than quadrature.
_MOST_FOR_SERIES = 400


class VonMises(Distribution):
    """An angle in [-pi, pi]. Tails and moments are those of that number, not circular ones."""

    fields = ("mu", "kappa")
    mu: Floats
    kappa: Floats

    def support(self) -> Support:
        return -np.pi, np.pi

    def _mode(self) -> Any:
        return self.mu - 2 * np.pi * np.round(self.mu / (2 * np.pi))

    def _atom(self) -> Floats | None:
        return points((self.kappa == np.inf, self._mode()))

    def _draw(self, rng: np.random.Generator, shape: Shape) -> Any:
        # NumPy takes -0.0 for a negative number.
        return rng.vonmises(self._mode(), np.abs(self.kappa), shape)

    def _log_peak(self) -> Any:
        return -np.log(2 * np.pi * special().i0e(self.kappa))

    def _drop(self, angle: Floats) -> Any:
        return self.kappa * (2 * np.sin(angle / 2) ** 2)

    def _logpdf(self, x: Floats) -> Any:
        return self._log_peak() - self._drop(x - self.mu)

    def _nodes(self, lower: Any, upper: Any) -> Iterator[tuple[Floats, Floats]]:
        """Gauss-Legendre points of an interval with their log masses, on each slope of the density in turn."""
        mode, log_peak = self._mode(), self._log_peak()
        away = np.where(mode < 0, 1.0, -1.0)
        rule = list(zip(*special().roots_legendre(32), strict=True))
        for peak, side in (mode, -away), (mode, away), (mode + 2 * np.pi * away, -away):
            ends = [np.clip(side * (end - peak), 0, np.pi) for end in (lower, upper)]
            near, far = np.minimum(*ends), np.maximum(*ends)
            # Stop where the density has fallen by a factor of exp(40).
            far = np.fmin(far, 2 * np.arcsin(np.sqrt(np.sin(near / 2) ** 2 + 20 / self.kappa)))
            half = np.maximum(far - near, 0) / 2
            log_half = log_peak + np.log(half)
            for node, weight in rule:
                angle = near + half * (1 + node)
                yield peak + side * angle, log_half + np.log(weight) - self._drop(angle)

    def _log_masses(self, x: Floats, upper: bool) -> Iterator[Floats]:
        return (log_mass for _, log_mass in self._nodes(*((x, np.pi) if upper else (-np.pi, x))))

    def _tail(self, x: Floats, upper: bool) -> Any:
        ends = (x, np.pi) if upper else (-np.pi, x)
        tail = self._turns(ends[1] - self._mode()) - self._turns(ends[0] - self._mode())

        def by_quadrature(mu: Floats, kappa: Floats, x: Floats) -> Any:
            return sum(map(np.exp, VonMises(mu, kappa)._log_masses(x, upper)))

        # The series is good to 1e-15 or so, which leaves a small tail few digits.
        return patched(
            tail, (tail < 1e-3) | (self.kappa > _MOST_FOR_SERIES), by_quadrature, self.mu, self.kappa, x
        )

    def _turns(self, angle: Floats) -> Any:
        """The mass from the mode to this far from it, by Clenshaw's sum of the density's Fourier series."""
        most = np.max(self.kappa, where=self.kappa <= _MOST_FOR_SERIES, initial=0)
        twice_cosine = 2 * np.cos(angle)
        # The ratio of the Bessel functions I(n) and I(n - 1) of kappa, and the two latest terms.
        ratio: Any = 0.0
        total: Any = 0.0
        before: Any = 0.0
        for n in range(int(12 + 8 * np.sqrt(most)), 0, -1):
            ratio = self.kappa / (2 * n + self.kappa * ratio)
            total, before = ratio * (twice_cosine * total - before + 1 / n), ratio * total
        return (angle / 2 + total * np.sin(angle)) / np.pi

    def _log_tail(self, x: Floats, upper: bool) -> Any:
        return reduce(np.logaddexp, self._log_masses(x, upper))

    def moments_within(self, lower: Any, upper: Any, log_mass: Any) -> Moments:
        mean = sum(x * np.exp(log - log_mass) for x, log in self._nodes(lower, upper))
        return mean, sum((x - mean) ** 2 * np.exp(log - log_mass) for x, log in self._nodes(lower, upper))

    def _moments(self) -> Moments:
        return self.moments_within(-np.pi, np.pi, 0.0)
