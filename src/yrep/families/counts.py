"""Families on the integers."""

from typing import Any

import numpy as np

from yrep.families import count_sampling
from yrep.families.base import Distribution, Moments, Shape, Support, points
from yrep.families.bounded import Beta
from yrep.families.incomplete import beta_tail, gamma_tail, log_beta_tail, log_gamma_tail
from yrep.families.numerics import (
    expit,
    log_choose,
    log_complement,
    log_expit,
    log_gamma,
    log_poisson,
    log_rise,
    times,
)
from yrep.families.selection import patched, tabulated
from yrep.language.arrays import Floats
from yrep.language.once import once

BetaArguments = tuple[Floats, Floats, Floats, Floats]


class Count(Distribution):
    discrete = True

    def support(self) -> Support:
        return 0.0, np.inf

    def moments_within(self, lower: Floats, upper: Floats, log_mass: Floats) -> Moments:
        """A hurdle removes only zero, which adds nothing to the sums of x and x^2."""
        low, high = self.support()
        mean = self.mean() * np.exp(-log_mass)
        variance = (self.variance() - self.mean() ** 2 * np.expm1(-log_mass)) * np.exp(-log_mass)
        return mean, np.where(
            (low == 0) & (lower <= 1) & (upper >= high) & (variance > 1e-4), variance, np.nan
        )


class Katz(Count):
    """The Poisson, binomial and negative binomial, in which (x + 1) f(x + 1) / f(x) is linear in x."""

    def moments_within(self, lower: Floats, upper: Floats, log_mass: Floats) -> Moments:
        """Summing that recurrence over the interval leaves only terms at its two ends."""
        if np.all((lower <= 1) & (upper >= self.support()[1])):
            return super().moments_within(lower, upper, log_mass)
        mu, ends = self.mean(), (lower, upper + 1)
        dispersion = self.variance() / mu
        first, last = (
            dispersion * times(np.exp(self.logpdf(x) - log_mass), x)
            if np.any((x > 0) & (x < np.inf))
            else 0 * mu
            for x in ends
        )
        mean = mu + first - last
        variance = mu + (dispersion - 1) * mean + first * (lower - mean) - times(last, upper + 1 - mean)
        # In a narrow or remote interval, the terms cancel.
        size = mu + mean + (first + last) * (1 + np.abs(mean - mu))
        return mean, np.where((variance > 1e-3 * size) & (log_mass > -100), variance, np.nan)


class Poisson(Katz):
    fields = ("mu",)
    mu: Floats

    def _atom(self) -> Floats | None:
        return points((self.mu == np.inf, np.inf))

    def _draw(self, rng: np.random.Generator, shape: Shape) -> Any:
        return count_sampling.draw(count_sampling.poisson, rng, shape, self.mu)

    def _logpdf(self, x: Floats) -> Any:
        return log_poisson(x, self.mu)

    def _tail(self, x: Floats, upper: bool) -> Any:
        return gamma_tail(x + 1, self.mu, not upper)

    def _log_tail(self, x: Floats, upper: bool) -> Any:
        return log_gamma_tail(x + 1, self.mu, not upper)

    def _moments(self) -> Moments:
        return self.mu, self.mu


class ByBeta(Katz):
    """A count whose tails are incomplete beta functions."""

    def _upper_beta(self, x: Floats) -> BetaArguments:
        raise NotImplementedError

    def _beta(self, x: Floats, upper: bool) -> BetaArguments:
        a, b, p, rest = self._upper_beta(x)
        return (a, b, p, rest) if upper else (b, a, rest, p)

    def _tail(self, x: Floats, upper: bool) -> Any:
        return beta_tail(*self._beta(x, upper))

    def _log_tail(self, x: Floats, upper: bool) -> Any:
        return log_beta_tail(*self._beta(x, upper))


class NegativeBinomial(ByBeta):
    fields = ("mu", "phi")
    mu: Floats
    phi: Floats

    def __init__(self, mu: Floats, phi: Floats) -> None:
        # The cap is as Poisson as infinity, and keeps the formulas finite.
        super().__init__(mu, np.minimum(phi, 1e40))

    def _atom(self) -> Floats | None:
        return points((self.phi == 0, 0.0), (self.mu == np.inf, np.inf))

    def _draw(self, rng: np.random.Generator, shape: Shape) -> Any:
        return count_sampling.draw(count_sampling.negative_binomial, rng, shape, self.mu, self.phi)

    def _logpdf(self, x: Floats) -> Any:
        mu, phi = self.mu, self.phi
        ways = tabulated(lambda k: log_rise(phi, k) - log_gamma(k + 1), x, phi.shape)
        return ways + times(x, np.log(mu)) - (phi + x) * np.log1p(mu / phi)

    def _upper_beta(self, x: Floats) -> BetaArguments:
        total = self.mu + self.phi
        return x + 1, self.phi, self.mu / total, self.phi / total

    def _log_tail(self, x: Floats, upper: bool) -> Any:
        out = super()._log_tail(x, upper)
        lost = np.isinf(out) & (self.phi > 1e11 * self.mu)
        return patched(out, lost, lambda x, mu: log_gamma_tail(x + 1, mu, not upper), x, self.mu)

    def _moments(self) -> Moments:
        return self.mu, self.mu * (1 + self.mu / self.phi)


class Binomial(ByBeta):
    """`chance` is a probability or a logit. A logit keeps both p and 1 - p precise."""

    fields = ("n", "chance", "logit")
    n: Floats
    chance: Floats
    logit: bool

    @once
    def p(self) -> Any:
        return expit(self.chance) if self.logit else self.chance

    @once
    def rest(self) -> Any:
        return expit(-self.chance) if self.logit else 1 - self.chance

    def _logs(self) -> tuple[Floats, Floats]:
        if self.logit:
            of_likelier = log_expit(np.abs(self.chance))
            return of_likelier + np.minimum(self.chance, 0), of_likelier - np.maximum(self.chance, 0)
        return np.log(self.chance), np.log1p(-self.chance)

    def support(self) -> Support:
        return 0.0, self.n

    def _draw(self, rng: np.random.Generator, shape: Shape) -> Any:
        return count_sampling.draw(count_sampling.binomial, rng, shape, self.n, self.p)

    def _logpdf(self, x: Floats) -> Any:
        log_p, log_rest = self._logs()
        return log_choose(self.n, x) + times(x, log_p) + times(self.n - x, log_rest)

    def _upper_beta(self, x: Floats) -> BetaArguments:
        return x + 1, self.n - x, self.p, self.rest

    def _moments(self) -> Moments:
        mean = self.n * self.p
        return mean, mean * self.rest


class Bernoulli(Binomial):
    def __init__(self, chance: Floats, logit: bool) -> None:
        super().__init__(np.ones(()), chance, logit)

    def _draw(self, rng: np.random.Generator, shape: Shape) -> Any:
        out = rng.random(shape)
        return np.less(out, self.p, out=out)

    def _logpdf(self, x: Floats) -> Any:
        if self.logit:
            return log_expit((2 * x - 1) * self.chance)
        return np.where(x == 1, *self._logs())

    def _tail(self, x: Floats, upper: bool) -> Any:
        return self.p if upper else self.rest

    def _log_tail(self, x: Floats, upper: bool) -> Any:
        return self._logs()[not upper]


class BetaBinomial(Count):
    fields = ("n", "chance")
    n: Floats
    chance: Beta

    def support(self) -> Support:
        return 0.0, self.n

    def _atom(self) -> Floats | None:
        return None if self.chance.atom is None else self.n * self.chance.atom

    def _draw(self, rng: np.random.Generator, shape: Shape) -> Any:
        return Binomial(self.n, self.chance.sample(rng, shape), False).sample(rng, shape)

    def _logpdf(self, x: Floats) -> Any:
        n, a, b = self.n, self.chance.a, self.chance.b
        dispersion = log_rise(a, x) + log_rise(b, n - x) - log_rise(a + b, n)
        return log_choose(n, x) + dispersion - times(x, np.log1p(b / a)) - times(n - x, np.log1p(a / b))

    def _log_tail(self, x: Floats, upper: bool) -> Any:
        """A sum of masses, from the end of the support inward."""
        n, a, b = self.n, self.chance.a, self.chance.b
        last = np.where((x >= 0) & (x < n), n - x - 1 if upper else x, 0)
        total = term = self.logpdf(n if upper else np.zeros(()))
        if upper:
            a, b = b, a
        shape = np.broadcast_shapes(last.shape, total.shape)
        steps, stride = (
            int(np.where(np.isnan(total), 0, last).max(initial=0)),
            2**17 // (int(np.prod(shape)) + 1) + 1,
        )
        for start in range(0, steps, stride):
            k = np.arange(start, min(start + stride, steps), dtype=float).reshape(-1, *[1] * len(shape))
            terms = term + np.cumsum(np.log((n - k) / (k + 1) * (k + a) / (n - k - 1 + b)), axis=0)
            term, wanted = terms[-1], np.where(k < last, terms, -np.inf)
            top = np.maximum(total, wanted.max(axis=0))
            total = top + np.log(np.exp(total - top) + np.exp(wanted - top).sum(axis=0))
        return total

    def _moments(self) -> Moments:
        total = self.chance.a + self.chance.b
        return self.n * self.chance.mean(), self.n * (total + self.n) * self.chance.variance()


class Geometric(Count):
    """The number of trials up to and including the first success."""

    fields = ("p",)
    p: Floats

    def support(self) -> Support:
        return 1.0, np.inf

    def _atom(self) -> Floats | None:
        return points((self.p == 0, np.inf), (self.p == 1, 1.0))

    def _draw(self, rng: np.random.Generator, shape: Shape) -> Any:
        out = rng.standard_exponential(shape)
        out /= -np.log1p(-self.p)
        out += 1
        return np.floor(out, out=out)

    def _logpdf(self, x: Floats) -> Any:
        return np.log(self.p) + (x - 1) * np.log1p(-self.p)

    def _log_tail(self, x: Floats, upper: bool) -> Any:
        log_failures = x * np.log1p(-self.p)
        return log_failures if upper else log_complement(log_failures)

    def _moments(self) -> Moments:
        return 1 / self.p, (1 - self.p) / self.p**2


class DiscreteUniform(Count):
    fields = ("low", "high")
    low: Floats
    high: Floats

    def support(self) -> Support:
        return self.low, self.high

    def _size(self) -> Floats:
        return self.high - self.low + 1

    def _draw(self, rng: np.random.Generator, shape: Shape) -> Any:
        low, high = self.low.astype(np.int64), self.high.astype(np.int64)
        return rng.integers(low, high, shape, endpoint=True).astype(float)

    def _logpdf(self, x: Floats) -> Any:
        return -np.log(self._size())

    def _tail(self, x: Floats, upper: bool) -> Any:
        return (self.high - x if upper else x - self.low + 1) / self._size()

    def _moments(self) -> Moments:
        return (self.low + self.high) / 2, (self._size() ** 2 - 1) / 12
