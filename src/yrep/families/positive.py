"""Continuous families on a half line."""

from collections.abc import Callable
from typing import Any

import numpy as np

from yrep.families.base import Distribution, Moments, Shape, Support, points
from yrep.families.incomplete import gamma_tail, log_gamma_tail
from yrep.families.location_scale import LocationScale, Normal, StudentT
from yrep.families.numerics import LOG_2, log_complement, log_gamma, log_poisson, special, times
from yrep.families.selection import overridden, patched
from yrep.families.truncation import log_span
from yrep.language.arrays import Floats

_ZERO = np.zeros(())


class Positive(Distribution):
    def support(self) -> Support:
        return 0.0, np.inf


def _moments_within(
    biased: Callable[[int], tuple[Floats, Distribution]], lower: Floats, upper: Floats, log_mass: Floats
) -> Moments:
    """`biased(k)` gives log E[X^k], and the law whose density is in proportion to x^k times that of X."""
    lower = np.where(lower > 0, lower, -np.inf)
    logs = [(log_moment, log_span(law, lower, upper)) for log_moment, law in map(biased, (1, 2))]
    mean, square = (np.exp(log_moment + log_share - log_mass) for log_moment, log_share in logs)
    variance = square - mean**2
    # In a narrow or remote interval, the terms cancel.
    return mean, np.where((variance > 1e-3 * square) & (logs[1][1] > -100), variance, np.nan)


def _extremes(scale: Floats) -> Floats | None:
    return points((scale == 0, 0.0), (scale == np.inf, np.inf))


class Half(Positive):
    """The absolute value of a normal, Student or Cauchy centred on zero."""

    fields = ("full",)
    full: LocationScale
    # Below this mass the density is flat to ten digits, while 1 - 2 sf has lost five.
    _FLAT = 1e-5

    def _atom(self) -> Floats | None:
        return _extremes(self.full.sigma)

    def _peak(self) -> Any:
        return 2 * np.exp(self.full.logpdf(_ZERO))

    def _draw(self, rng: np.random.Generator, shape: Shape) -> Any:
        out = self.full.sample(rng, shape)
        return np.abs(out, out=out)

    def _logpdf(self, x: Floats) -> Any:
        return self.full.logpdf(x) + LOG_2

    def _tail(self, x: Floats, upper: bool) -> Any:
        if upper:
            return 2 * self.full.sf(x)
        flat = x * self._peak()
        return np.where(flat < self._FLAT, flat, 1 - 2 * self.full.sf(x))

    def _log_tail(self, x: Floats, upper: bool) -> Any:
        return self.full.logsf(x) + LOG_2 if upper else np.log(self._tail(x, upper))

    def _quantile(self, q: Floats, upper: bool) -> Any:
        if upper:
            return self.full.isf(q / 2)
        return np.where(q < self._FLAT, q / self._peak(), self.full.isf((1 - q) / 2))

    def _moments(self) -> Moments:
        mean = self._peak() * self.full.sigma**2
        if isinstance(self.full, StudentT):
            mean = mean * self.full.nu / (self.full.nu - 1)
        return overridden(mean, np.isnan(self.full.mean()), np.inf), self.full.variance() - mean**2

    def moments_within(self, lower: Floats, upper: Floats, log_mass: Floats) -> Moments:
        return self.full.moments_within(lower, upper, log_mass - LOG_2)


class LogNormal(Positive):
    fields = ("log",)
    log: Normal

    def _atom(self) -> Floats | None:
        return None if self.log.atom is None else np.exp(self.log.atom)

    def _draw(self, rng: np.random.Generator, shape: Shape) -> Any:
        out = self.log.sample(rng, shape)
        return np.exp(out, out=out)

    def _logpdf(self, x: Floats) -> Any:
        return overridden(self.log.logpdf(np.log(x)) - np.log(x), x == 0, -np.inf)

    def _tail(self, x: Floats, upper: bool) -> Any:
        return self.log.tail(np.log(x), upper)

    def _log_tail(self, x: Floats, upper: bool) -> Any:
        return self.log.tail(np.log(x), upper, log=True)

    def _quantile(self, q: Floats, upper: bool) -> Any:
        return np.exp(self.log.quantile(q, upper))

    def _moments(self) -> Moments:
        mean = np.exp(self.log.mu + self.log.sigma**2 / 2)
        return mean, mean**2 * np.expm1(self.log.sigma**2)

    def moments_within(self, lower: Floats, upper: Floats, log_mass: Floats) -> Moments:
        mu, sigma = self.log.mu, self.log.sigma

        def biased(k: int) -> tuple[Floats, Distribution]:
            return k * mu + (k * sigma) ** 2 / 2, LogNormal(Normal(mu + k * sigma**2, sigma))

        return _moments_within(biased, lower, upper, log_mass)


class ByHazard(Positive):
    """A family given by its cumulative hazard, -log P(X > x), which is a standard exponential."""

    def _hazard(self, x: Floats) -> Any:
        raise NotImplementedError

    def _at_hazard(self, hazard: Floats) -> Any:
        raise NotImplementedError

    def _draw(self, rng: np.random.Generator, shape: Shape) -> Any:
        return self._at_hazard(rng.standard_exponential(shape))

    def _log_tail(self, x: Floats, upper: bool) -> Any:
        return -self._hazard(x) if upper else log_complement(-self._hazard(x))

    def _quantile(self, q: Floats, upper: bool) -> Any:
        return self._at_hazard(-np.log(q) if upper else -np.log1p(-q))


class Exponential(ByHazard):
    fields = ("scale",)
    scale: Floats

    def _atom(self) -> Floats | None:
        return _extremes(self.scale)

    def _hazard(self, x: Floats) -> Any:
        return x / self.scale

    def _at_hazard(self, hazard: Floats) -> Any:
        return hazard * self.scale

    def _logpdf(self, x: Floats) -> Any:
        return -self._hazard(x) - np.log(self.scale)

    def _moments(self) -> Moments:
        return self.scale, self.scale**2

    def moments_within(self, lower: Floats, upper: Floats, log_mass: Floats) -> Moments:
        return Gamma(np.ones(()), self.scale).moments_within(lower, upper, log_mass)


class Weibull(ByHazard):
    fields = ("shape", "scale")
    shape: Floats
    scale: Floats

    def _atom(self) -> Floats | None:
        return points((self.scale == 0, 0.0), (np.isinf(self.scale) | np.isinf(self.shape), self.scale))

    def _hazard(self, x: Floats) -> Any:
        return (x / self.scale) ** self.shape

    def _at_hazard(self, hazard: Floats) -> Any:
        return hazard ** (1 / self.shape) * self.scale

    def _logpdf(self, x: Floats) -> Any:
        log_scale = np.log(self.scale)
        return np.log(self.shape) - log_scale + times(self.shape - 1, np.log(x) - log_scale) - self._hazard(x)

    def _log_tail(self, x: Floats, upper: bool) -> Any:
        out = super()._log_tail(x, upper)
        return out if upper else np.where(out < -40, self.shape * np.log(x / self.scale), out)

    def _moments(self) -> Moments:
        t = 1 / self.shape
        first = log_gamma(1 + t)
        # For a large shape the difference cancels, and its series takes over.
        series = t * t * (np.pi**2 / 6 - t * (2.4041138063191885 - t * 3.788131317988984))
        mean = self.scale * np.exp(first)
        return mean, mean**2 * np.expm1(np.where(t < 1e-3, series, log_gamma(1 + 2 * t) - 2 * first))


class Pareto(ByHazard):
    fields = ("least", "alpha")
    least: Floats
    alpha: Floats

    def support(self) -> Support:
        return self.least, np.inf

    def _atom(self) -> Floats | None:
        fixed = (self.least == 0) | np.isinf(self.least) | np.isinf(self.alpha)
        return points((fixed, self.least), (self.alpha == 0, np.inf))

    def _hazard(self, x: Floats) -> Any:
        return self.alpha * np.log1p((x - self.least) / self.least)

    def _at_hazard(self, hazard: Floats) -> Any:
        return np.exp(hazard / self.alpha) * self.least

    def _logpdf(self, x: Floats) -> Any:
        return np.log(self.alpha) - np.log(x) - self._hazard(x)

    def _moments(self) -> Moments:
        alpha = self.alpha
        mean = np.where(alpha > 1, self.least * alpha / (alpha - 1), np.inf)
        return mean, np.where(alpha > 2, mean**2 / (alpha * (alpha - 2)), np.inf)


class Gamma(Positive):
    fields = ("shape", "scale")
    shape: Floats
    scale: Floats

    def _atom(self) -> Floats | None:
        return points((self.shape == 0, 0.0), (self.scale == 0, 0.0), (self.scale == np.inf, np.inf))

    def _draw(self, rng: np.random.Generator, shape: Shape) -> Any:
        out = rng.standard_gamma(self.shape, shape)
        out *= self.scale
        return out

    def _logpdf(self, x: Floats) -> Any:
        out = log_poisson(self.shape, x / self.scale) + np.log(self.shape) - np.log(x)
        return patched(
            out,
            x == 0,
            lambda a, scale: times(1 - a, np.array(np.inf)) - np.log(scale),
            self.shape,
            self.scale,
        )

    def _tail(self, x: Floats, upper: bool) -> Any:
        return gamma_tail(self.shape, x / self.scale, upper)

    def _log_tail(self, x: Floats, upper: bool) -> Any:
        return log_gamma_tail(self.shape, x / self.scale, upper)

    def _quantile(self, q: Floats, upper: bool) -> Any:
        def solved(shape: Floats, q: Floats) -> Any:
            return Distribution._quantile(Gamma(shape, np.ones(())), q, upper)

        out = (special().gammainccinv if upper else special().gammaincinv)(self.shape, q)
        # SciPy's inverse shares the fault that `gamma_tail` mends.
        doubtful = (self.shape > 1e5) & (out < self.shape - 4 * np.sqrt(self.shape))
        return patched(out, doubtful, solved, self.shape, q) * self.scale

    def _moments(self) -> Moments:
        return self.shape * self.scale, self.shape * self.scale**2

    def moments_within(self, lower: Floats, upper: Floats, log_mass: Floats) -> Moments:
        def biased(k: int) -> tuple[Floats, Distribution]:
            log_moment = sum(np.log((self.shape + i) * self.scale) for i in range(k))
            return np.asarray(log_moment), Gamma(self.shape + k, self.scale)

        return _moments_within(biased, lower, upper, log_mass)


class InverseGamma(Positive):
    fields = ("unit", "scale")
    unit: Gamma
    scale: Floats

    def __init__(self, shape: Floats, scale: Floats) -> None:
        super().__init__(Gamma(shape, np.ones(())), scale)

    def _atom(self) -> Floats | None:
        return points((self.scale == 0, 0.0), (self.scale == np.inf, np.inf), (self.unit.shape == 0, np.inf))

    def _draw(self, rng: np.random.Generator, shape: Shape) -> Any:
        out = self.unit.sample(rng, shape)
        return np.divide(self.scale, out, out=out)

    def _logpdf(self, x: Floats) -> Any:
        return overridden(
            self.unit.logpdf(self.scale / x) + np.log(self.scale) - 2 * np.log(x), x == 0, -np.inf
        )

    def _tail(self, x: Floats, upper: bool) -> Any:
        return self.unit.tail(self.scale / np.abs(x), not upper)

    def _log_tail(self, x: Floats, upper: bool) -> Any:
        return self.unit.tail(self.scale / np.abs(x), not upper, log=True)

    def _quantile(self, q: Floats, upper: bool) -> Any:
        return self.scale / self.unit.quantile(q, not upper)

    def _moments(self) -> Moments:
        shape = self.unit.shape
        mean = np.where(shape > 1, self.scale / (shape - 1), np.inf)
        return mean, np.where(shape > 2, mean**2 / (shape - 2), np.inf)
