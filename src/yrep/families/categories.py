"""Families on the categories 0 to K - 1."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from typing import Any, ClassVar

import numpy as np

from yrep.families.base import Distribution, Moments, Shape, Support, points
from yrep.families.numerics import expit, log_complement, log_expit, log_softmax, row_sums
from yrep.families.selection import entries
from yrep.language.arrays import Floats
from yrep.language.once import once

_BISECT_FROM = 64


def _passed(values: Floats, thresholds: Sequence[Floats]) -> Floats:
    """How many of the increasing thresholds each value has reached."""
    if len(thresholds) < _BISECT_FROM:
        count = np.zeros(values.shape, np.uint8)
        for threshold in thresholds:
            count += (values >= threshold).view(np.uint8)
        return count.astype(float)
    table, left = np.stack(np.broadcast_arrays(*thresholds), axis=-1), len(thresholds)
    first = np.arange(0, table.size, left).reshape(table.shape[:-1])
    at = np.broadcast_to(first, values.shape).copy()
    while left:
        step = (left + 1) // 2
        at += step * (values >= table.reshape(-1)[step - 1 :].take(at))
        left -= step
    return np.asarray(at - first, float)


def pick(rng: np.random.Generator, shape: Shape, weights: Iterable[Floats]) -> Floats:
    """The index of a weight, in proportion to it."""
    *edges, total = accumulate(weights)
    u = rng.random(shape)
    u *= total
    return _passed(u, edges)


class Categories(Distribution):
    discrete = True

    @property
    def n_categories(self) -> int:
        raise NotImplementedError

    def support(self) -> Support:
        return 0.0, self.n_categories - 1.0

    def _moments(self) -> Moments:
        return moments_of_codes(self, np.arange(self.n_categories, dtype=float))


def moments_of_codes(law: Distribution, values: Floats) -> Moments:
    """The moments of `values[X]`."""
    masses = [np.exp(law.logpdf(np.array(float(code)))) for code in range(values.size)]
    mean = sum(mass * value for mass, value in zip(masses, values, strict=True))
    return mean, sum(mass * (value - mean) ** 2 for mass, value in zip(masses, values, strict=True))


class Categorical(Categories):
    fields = ("chances", "logit")
    core: ClassVar[Mapping[str, int]] = {"chances": 1}
    chances: Floats
    logit: bool

    @property
    def n_categories(self) -> int:
        return int(self.chances.shape[-1])

    @once
    def log_p(self) -> Any:
        return (
            log_softmax(self.chances)
            if self.logit
            else np.log(self.chances / row_sums(self.chances)[..., None])
        )

    def _draw(self, rng: np.random.Generator, shape: Shape) -> Any:
        return pick(rng, shape, np.moveaxis(np.exp(self.log_p) if self.logit else self.chances, -1, 0))

    def _logpdf(self, x: Floats) -> Any:
        return entries(self.log_p, x)

    def _log_tail(self, x: Floats, upper: bool) -> Any:
        if upper:
            return entries(np.logaddexp.accumulate(self.log_p[..., ::-1], axis=-1), self.n_categories - 2 - x)
        return entries(np.logaddexp.accumulate(self.log_p, axis=-1), x)


class OrderedLogistic(Categories):
    fields = ("eta", "cutpoints")
    core: ClassVar[Mapping[str, int]] = {"cutpoints": 1}
    eta: Floats
    cutpoints: Floats

    @property
    def n_categories(self) -> int:
        return int(self.cutpoints.shape[-1]) + 1

    def _atom(self) -> Floats | None:
        return points((self.eta == -np.inf, 0.0), (self.eta == np.inf, self.n_categories - 1.0))

    def _top(self, x: Floats) -> Floats:
        """The upper end of a category on the latent scale."""
        end = np.full((*self.cutpoints.shape[:-1], 1), np.inf)
        return entries(np.concatenate([-end, self.cutpoints, end], axis=-1), x + 1)

    def _draw(self, rng: np.random.Generator, shape: Shape) -> Any:
        latent = rng.logistic(size=shape)
        latent += self.eta
        return _passed(latent, list(np.moveaxis(self.cutpoints, -1, 0)))

    def _logpdf(self, x: Floats) -> Any:
        # As a product, the difference of two logistic curves does not cancel.
        bottom, top = self._top(x - 1), self._top(x)
        return log_expit(top - self.eta) + log_expit(self.eta - bottom) + log_complement(bottom - top)

    def _logit(self, x: Floats, upper: bool) -> Floats:
        return self.eta - self._top(x) if upper else self._top(x) - self.eta

    def _tail(self, x: Floats, upper: bool) -> Any:
        return expit(self._logit(x, upper))

    def _log_tail(self, x: Floats, upper: bool) -> Any:
        return log_expit(self._logit(x, upper))
