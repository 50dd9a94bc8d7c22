"""Families whose value is a vector or a matrix."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np

from yrep.errors import YrepError
from yrep.families.base import Distribution, Moments, Shape
from yrep.families.numerics import LOG_2, LOG_ROOT_2PI, log_beta, log_gamma, log_softmax, row_sums, times
from yrep.families.rules import CORRELATION, SIMPLEX
from yrep.families.selection import overridden
from yrep.language.arrays import Floats, Mask
from yrep.language.matrices import cholesky, diagonal, solve_lower
from yrep.language.once import once
from yrep.language.rows import reduced

_NO_ORDER = (
    "a family of vectors or matrices has no distribution function or quantiles",
    "Use a check that needs only replicates or the log density, or model the components one by one.",
)


def _any(holds: Mask) -> Any:
    return reduced(np.logical_or, holds)[..., 0]


class Joint(Distribution):
    event_ndim = 1

    def _outside(self, x: Floats) -> Any:
        raise NotImplementedError

    def logpdf(self, x: Floats) -> Floats:
        x = np.asarray(x, float)
        if self.invalid is not None and self.invalid.all():
            # Parameters of clashing sizes cannot even be combined.
            return np.full(np.broadcast_shapes(x.shape[: -self.event_ndim], self.batch_shape), np.nan)
        if x.shape[-self.event_ndim :] != self.event_shape:
            problem = (
                f"a value has shape {x.shape[-self.event_ndim :]}, but its family has {self.event_shape}"
            )
            raise YrepError(problem, "Give the parameters one entry for each component of the value.")
        missing = np.asarray(np.isnan(x).any(axis=tuple(range(-self.event_ndim, 0))))
        out = overridden(self._logpdf(x), np.asarray(self._outside(x)), -np.inf)
        return np.asarray(self._valid(overridden(out, missing, np.nan)))

    def tail(self, x: Floats, upper: bool, log: bool = False) -> Floats:
        raise YrepError(*_NO_ORDER)

    def quantile(self, q: Floats, upper: bool) -> Floats:
        raise YrepError(*_NO_ORDER)


class Multinomial(Joint):
    discrete = True
    fields = ("chances", "n")
    core: ClassVar[Mapping[str, int]] = {"chances": 1}
    chances: Floats
    n: Floats

    @property
    def event_shape(self) -> Shape:
        return self.chances.shape[-1:]

    @once
    def p(self) -> Any:
        return np.abs(self.chances) / row_sums(self.chances)[..., None]

    def _draw(self, rng: np.random.Generator, shape: Shape) -> Any:
        return rng.multinomial(self.n.astype(np.int64), self.p, shape).astype(float)

    def _outside(self, x: Floats) -> Any:
        return _any((x < 0) | (x != np.floor(x))) | (row_sums(x) != self.n)

    def _logpdf(self, x: Floats) -> Any:
        return log_gamma(self.n + 1) - row_sums(log_gamma(x + 1)) + row_sums(times(x, np.log(self.p)))

    def _moments(self) -> Moments:
        mean = self.n[..., None] * self.p
        return mean, mean * (1 - self.p)


class Dirichlet(Joint):
    fields = ("alpha",)
    core: ClassVar[Mapping[str, int]] = {"alpha": 1}
    alpha: Floats

    @property
    def event_shape(self) -> Shape:
        return self.alpha.shape[-1:]

    def _draw(self, rng: np.random.Generator, shape: Shape) -> Any:
        shape += self.event_shape
        if self.alpha.min() > 0.1 and self.alpha.max() < 1e300:
            out = rng.standard_gamma(self.alpha, shape)
            out /= row_sums(out)[..., None]
            return out
        # Gammas of small shape may all underflow, so draw their logarithms.
        logs = np.log(rng.standard_gamma(self.alpha + 1, shape))
        logs -= rng.standard_exponential(shape) / np.maximum(self.alpha, 1e-300)
        return np.exp(log_softmax(logs))

    def _outside(self, x: Floats) -> Any:
        return SIMPLEX.broken(x)

    def _logpdf(self, x: Floats) -> Any:
        constant = log_gamma(row_sums(self.alpha)) - row_sums(log_gamma(self.alpha))
        return constant + row_sums(times(self.alpha - 1, np.log(x)))

    def _moments(self) -> Moments:
        total = row_sums(self.alpha)[..., None]
        mean = self.alpha / total
        return mean, mean * (1 - mean) / (total + 1)


class MultiNormal(Joint):
    """mu + sd * (L z), where L is `factorise(matrix)` and z is standard normal."""

    fields = ("mu", "sd", "matrix", "factorise")
    core: ClassVar[Mapping[str, int]] = {"mu": 1, "sd": 1, "matrix": 2}
    mu: Floats
    sd: Floats
    matrix: Floats
    factorise: Callable[[Floats], Floats]

    @property
    def event_shape(self) -> Shape:
        return self.matrix.shape[-1:]

    @once
    def factor(self) -> Floats:
        return self.factorise(self.matrix)

    def correlated(self, z: Floats) -> Floats:
        """L z"""
        factor = self.factor
        if factor.ndim == 2 or factor.shape[-3] == 1:
            # One product serves all the vectors that share a matrix.
            return np.asarray(z @ (factor if factor.ndim == 2 else factor[..., 0, :, :]).mT)
        return np.asarray(np.einsum("...ij,...j->...i", factor, z))

    def _draw(self, rng: np.random.Generator, shape: Shape) -> Any:
        out = self.correlated(rng.standard_normal(shape + self.event_shape))
        out *= self.sd
        out += self.mu
        return out

    def _outside(self, x: Floats) -> Any:
        return _any(np.isinf(x - self.mu) | np.isinf(self.sd))

    def _logpdf(self, x: Floats) -> Any:
        z = solve_lower(self.factor, (x - self.mu) / self.sd)
        return -0.5 * row_sums(z * z) - row_sums(np.log(self.sd * diagonal(self.factor)) + LOG_ROOT_2PI)

    def _moments(self) -> Moments:
        if self.invalid is not None and self.invalid.all():
            return np.nan, np.nan
        return self.mu, self.sd**2 * row_sums(self.factor**2)


class LKJ(Joint):
    """Correlation matrices, built from independent partial correlations (a C-vine)."""

    event_ndim = 2
    fields = ("n", "eta")
    n: Floats
    eta: Floats

    @property
    def event_shape(self) -> Shape:
        first = self.n.flat[:1].sum()
        return (int(first) if 1 <= first < 2**31 else 1,) * 2

    def _concentration(self, column: int) -> Floats:
        return self.eta + (self.event_shape[0] - 2 - column) / 2

    def _draw(self, rng: np.random.Generator, shape: Shape) -> Any:
        size = self.event_shape[0]
        # The matrices' own axes come first, so that every step runs along the draws.
        out, unexplained = np.zeros((size, size, *shape)), np.ones((size, *shape))
        for column in range(size - 1):
            b, later = np.minimum(self._concentration(column), 1e300)[..., None], slice(column + 1, size)
            partial = np.moveaxis(2 * rng.beta(b, b, (*shape, size - column - 1)) - 1, -1, 0)
            factor = np.sqrt(unexplained[column:])
            factor[1:] *= partial
            unexplained[later] *= 1 - partial**2
            out[column:, column:] += factor[:, None] * factor
        out[range(size), range(size)] = 1
        return np.moveaxis(out, (0, 1), (-2, -1))

    def _outside(self, x: Floats) -> Any:
        return CORRELATION.broken(x)

    def _logpdf(self, x: Floats) -> Any:
        size = self.event_shape[0]
        out = 2 * (self.eta - 1) * row_sums(np.log(diagonal(cholesky(x))))
        for column in range(size - 1):
            b = self._concentration(column)
            out = out - (size - 1 - column) * ((2 * b - 1) * LOG_2 + log_beta(b, b))
        return out

    def _moments(self) -> Moments:
        identity = np.eye(self.event_shape[0])
        return identity, (1 - identity) / (2 * self.eta[..., None, None] + len(identity) - 1)
