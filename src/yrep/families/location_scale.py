"""Families on the whole line, each a standard law shifted and stretched."""

from typing import Any, ClassVar

import numpy as np

from yrep.families.base import Distribution, Moments, Shape, points
from yrep.families.incomplete import log_beta_tail
from yrep.families.numerics import (
    LOG_2,
    LOG_ROOT_2PI,
    expit,
    log_complement,
    log_expit,
    log_rise,
    special,
    times,
)
from yrep.families.selection import overridden, patched
from yrep.language.arrays import Floats


class LocationScale(Distribution):
    fields: ClassVar[tuple[str, ...]] = ("mu", "sigma")
    mu: Floats
    sigma: Floats

    def _standard_draw(self, rng: np.random.Generator, shape: Shape) -> Any:
        raise NotImplementedError

    def _standard_logpdf(self, z: Floats) -> Any:
        raise NotImplementedError

    def _standard_tail(self, z: Floats, upper: bool) -> Any:
        return np.exp(self._standard_log_tail(z, upper))

    def _standard_log_tail(self, z: Floats, upper: bool) -> Any:
        return np.log(self._standard_tail(z, upper))

    def _standard_quantile(self, q: Floats, upper: bool) -> Any:
        raise NotImplementedError

    def _standard_moments(self) -> Moments:
        raise NotImplementedError

    def _atom(self) -> Floats | None:
        return points((np.isinf(self.mu), self.mu), (self.sigma == 0, self.mu))

    def _z(self, x: Floats) -> Floats:
        return (x - self.mu) / self.sigma

    def _draw(self, rng: np.random.Generator, shape: Shape) -> Any:
        out = self._standard_draw(rng, shape)
        out *= self.sigma
        out += self.mu
        return out

    def sample(self, rng: np.random.Generator, shape: Shape) -> Floats:
        """Where the standard law has no parameter, nothing can upset its sampler, so all are drawn alike."""
        if len(self.fields) > 2 or not shape:
            return super().sample(rng, shape)
        return self._valid(overridden(self._draw(rng, shape), np.isinf(self.mu), self.mu))

    def _logpdf(self, x: Floats) -> Any:
        z = self._z(x)
        return overridden(self._standard_logpdf(z) - np.log(self.sigma), np.isinf(z), -np.inf)

    def _tail(self, x: Floats, upper: bool) -> Any:
        return self._standard_tail(self._z(x), upper)

    def _log_tail(self, x: Floats, upper: bool) -> Any:
        return self._standard_log_tail(self._z(x), upper)

    def _quantile(self, q: Floats, upper: bool) -> Any:
        return self.mu + times(self._standard_quantile(q, upper), self.sigma)

    def _moments(self) -> Moments:
        mean, variance = self._standard_moments()
        return self.mu + times(mean, self.sigma) if np.any(mean) else self.mu, variance * self.sigma**2


def _mirrored(z: Floats, upper: bool) -> Floats:
    """In a symmetric law, the upper tail at z is the lower tail at -z."""
    return -z if upper else z


class Normal(LocationScale):
    def _standard_draw(self, rng: np.random.Generator, shape: Shape) -> Any:
        return rng.standard_normal(shape)

    def _standard_logpdf(self, z: Floats) -> Any:
        return -0.5 * z * z - LOG_ROOT_2PI

    def _standard_tail(self, z: Floats, upper: bool) -> Any:
        return special().ndtr(_mirrored(z, upper))

    def _standard_log_tail(self, z: Floats, upper: bool) -> Any:
        return special().log_ndtr(_mirrored(z, upper))

    def _standard_quantile(self, q: Floats, upper: bool) -> Any:
        return _mirrored(special().ndtri(q), upper)

    def _standard_moments(self) -> Moments:
        return 0.0, 1.0

    def moments_within(self, lower: Floats, upper: Floats, log_mass: Floats) -> Moments:
        a, b = self._z(lower), self._z(upper)
        at_a, at_b = (np.exp(self._standard_logpdf(z) - log_mass) for z in (a, b))
        shift = at_a - at_b
        spread = 1 + times(at_a, a) - times(at_b, b) - shift**2
        # In a narrow or remote interval, the terms cancel.
        reliable = spread > 1e-3 * np.maximum(1, np.abs(shift) / 10)
        return self.mu + self.sigma * shift, np.where(reliable, spread * self.sigma**2, np.nan)


class StudentT(LocationScale):
    fields = ("nu", "mu", "sigma")
    nu: Floats

    def __init__(self, nu: Floats, mu: Floats, sigma: Floats) -> None:
        # The cap is as normal as infinity, and keeps the formulas finite.
        super().__init__(np.minimum(nu, 1e30), mu, sigma)

    def _standard_draw(self, rng: np.random.Generator, shape: Shape) -> Any:
        return rng.standard_t(self.nu, shape)

    def _standard_logpdf(self, z: Floats) -> Any:
        log_base = np.log1p(z * z / self.nu)
        log_base = patched(
            log_base, np.isinf(log_base), lambda z, nu: 2 * np.log(abs(z)) - np.log(nu), z, self.nu
        )
        return log_rise(self.nu / 2, np.array(0.5)) - LOG_ROOT_2PI - (self.nu + 1) / 2 * log_base

    def _standard_log_tail(self, z: Floats, upper: bool) -> Any:
        nu, z = self.nu, _mirrored(z, upper)
        outer = log_beta_tail(nu / 2, np.array(0.5), 1 / (1 + z * z / nu), 1 / (1 + nu / (z * z))) - LOG_2
        if np.any(remote := np.isinf(z * z / nu) & np.isfinite(z)):
            outer = np.where(remote, self._standard_logpdf(z) + np.log(np.abs(z)) - np.log(nu), outer)
        outer = patched(outer, np.isinf(outer) & (nu > 1e13), special().log_ndtr, -np.abs(z))
        return np.where(z < 0, outer, log_complement(outer))

    def _standard_quantile(self, q: Floats, upper: bool) -> Any:
        def solved(nu: Floats, q: Floats) -> Any:
            return Distribution._quantile(StudentT(nu, np.zeros(()), np.ones(())), q, False)

        z = special().stdtrit(self.nu, q)
        # SciPy's inverse saturates, or turns infinite, far out.
        return _mirrored(patched(z, (q < 1e-50) | (np.abs(z) > 1e50), solved, self.nu, q), upper)

    def _standard_moments(self) -> Moments:
        nu = self.nu
        variance = np.where(nu > 2, nu / (nu - 2), np.where(nu > 1, np.inf, np.nan))
        return np.where(nu > 1, 0.0, np.nan), variance

    def moments_within(self, lower: Floats, upper: Floats, log_mass: Floats) -> Moments:
        """(nu + z^2) f(z) has the derivative (1 - nu) z f(z)."""
        nu, a, b = self.nu, self._z(lower), self._z(upper)
        at_a, at_b = (times(np.exp(self._standard_logpdf(z) - log_mass), nu + z * z) for z in (a, b))
        shift, square = (at_a - at_b) / (nu - 1), (nu + times(at_a, a) - times(at_b, b)) / (nu - 2)
        reliable = (nu > 2.1) & (square - shift**2 > 1e-3 * np.maximum(1, square)) & (log_mass > -100)
        return self.mu + self.sigma * shift, np.where(reliable, (square - shift**2) * self.sigma**2, np.nan)


class Cauchy(LocationScale):
    def _standard_draw(self, rng: np.random.Generator, shape: Shape) -> Any:
        out = rng.random(shape)
        out *= np.pi
        return np.tan(out, out=out)

    def _standard_logpdf(self, z: Floats) -> Any:
        log_base = np.log1p(z * z)
        return -np.log(np.pi) - patched(log_base, np.isinf(log_base), lambda z: 2 * np.log(abs(z)), z)

    def _standard_tail(self, z: Floats, upper: bool) -> Any:
        return np.arctan2(1, -_mirrored(z, upper)) / np.pi

    def _standard_quantile(self, q: Floats, upper: bool) -> Any:
        return _mirrored(np.sign(q - 0.5) / np.tan(np.pi * np.minimum(q, 1 - q)), upper)

    def _standard_moments(self) -> Moments:
        return np.nan, np.nan


class Laplace(LocationScale):
    def _standard_draw(self, rng: np.random.Generator, shape: Shape) -> Any:
        out = rng.standard_exponential(shape)
        out -= rng.standard_exponential(shape)
        return out

    def _standard_logpdf(self, z: Floats) -> Any:
        return -np.abs(z) - LOG_2

    def _standard_log_tail(self, z: Floats, upper: bool) -> Any:
        z = _mirrored(z, upper)
        return np.where(z < 0, z - LOG_2, np.log1p(-0.5 * np.exp(-z)))

    def _standard_quantile(self, q: Floats, upper: bool) -> Any:
        return _mirrored(np.sign(0.5 - q) * np.log(2 * np.minimum(q, 1 - q)), upper)

    def _standard_moments(self) -> Moments:
        return 0.0, 2.0


class Logistic(LocationScale):
    def _standard_draw(self, rng: np.random.Generator, shape: Shape) -> Any:
        return rng.logistic(size=shape)

    def _standard_logpdf(self, z: Floats) -> Any:
        return 2 * log_expit(np.abs(z)) - np.abs(z)

    def _standard_tail(self, z: Floats, upper: bool) -> Any:
        return expit(_mirrored(z, upper))

    def _standard_log_tail(self, z: Floats, upper: bool) -> Any:
        return log_expit(_mirrored(z, upper))

    def _standard_quantile(self, q: Floats, upper: bool) -> Any:
        return _mirrored(np.log(q / (1 - q)), upper)

    def _standard_moments(self) -> Moments:
        return 0.0, np.pi**2 / 3


class Gumbel(LocationScale):
    def _standard_draw(self, rng: np.random.Generator, shape: Shape) -> Any:
        out = rng.standard_exponential(shape)
        return np.negative(np.log(out, out=out), out=out)

    def _standard_logpdf(self, z: Floats) -> Any:
        return -z - np.exp(-z)

    def _standard_log_tail(self, z: Floats, upper: bool) -> Any:
        return np.where(z > 40, -z, log_complement(-np.exp(-z))) if upper else -np.exp(-z)

    def _standard_quantile(self, q: Floats, upper: bool) -> Any:
        return -np.log(-(np.log1p(-q) if upper else np.log(q)))

    def _standard_moments(self) -> Moments:
        return np.euler_gamma, np.pi**2 / 6


class SkewNormal(LocationScale):
    fields = ("mu", "sigma", "alpha")
    alpha: Floats

    def _standard_draw(self, rng: np.random.Generator, shape: Shape) -> Any:
        out = np.abs(rng.standard_normal(shape))
        out *= self.alpha
        out += rng.standard_normal(shape)
        out /= np.hypot(1, self.alpha)
        return out

    def _standard_logpdf(self, z: Floats) -> Any:
        return _skew_logpdf(z, self.alpha)

    def _standard_log_tail(self, z: Floats, upper: bool) -> Any:
        z, alpha = _mirrored(z, upper), _mirrored(self.alpha, upper)
        near = np.log(np.maximum(special().ndtr(z) - 2 * special().owens_t(z, alpha), 0))
        # Further out, that difference cancels or underflows.
        return patched(near, (z < -4) | ((z < 0) & (alpha * z < -3)), _skew_far_logcdf, z, alpha)

    def _quantile(self, q: Floats, upper: bool) -> Any:
        return Distribution._quantile(self, q, upper)

    def _standard_moments(self) -> Moments:
        mean = np.sqrt(2 / np.pi) * self.alpha / np.hypot(1, self.alpha)
        return mean, 1 - mean**2


def _skew_logpdf(z: Floats, alpha: Floats) -> Any:
    return LOG_2 - LOG_ROOT_2PI - 0.5 * z * z + special().log_ndtr(alpha * z)


def _skew_far_logcdf(z: Floats, alpha: Floats) -> Any:
    """Gauss-Laguerre quadrature of a tail that falls almost exponentially."""
    slope = -z + alpha * np.sqrt(2 / np.pi) / special().erfcx(-alpha * z / np.sqrt(2))
    top = _skew_logpdf(z, alpha)
    total = sum(
        weight * np.exp(np.fmin(_skew_logpdf(z - node / slope, alpha) - top + node, 0))
        for node, weight in zip(*special().roots_laguerre(24), strict=True)
    )
    return overridden(top + np.log(total / slope), np.isinf(z), -np.inf)
