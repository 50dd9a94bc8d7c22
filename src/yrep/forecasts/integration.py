"""Integrating new effects out of a log density, by adaptive importance sampling at each draw.

For each draw and cluster, Newton's method finds the normal approximation to the noise given the records; the
sample mixes that with the prior, which bounds the weights. The estimate of the density is unbiased whatever the
approximation's quality.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from yrep.forecasts.clusters import Clusters, factorised, half_square, log_determinant, solved
from yrep.forecasts.sums import log_sum_exp
from yrep.language.arrays import Floats
from yrep.language.program import Program
from yrep.language.terms import Input, Term, in_order

_STEP = 0.01
# Half the squared distance, in standard deviations, at which two approximations can stand for each other.
_NEAR = 1.0
# A sample of so many pairs gets an approximation of its own, and a run of so many draws a guess at its modes.
_FEW_PAIRS, _WORTH_A_GUESS = 4, 16
_PRIOR_EVERY = 8
_MOST_ITERATIONS, _MOST_HALVINGS = 40, 12
# In standard deviations of the prior, and in units of log density.
_LONGEST_MOVE, _TOLERANCE = 4.0, 0.05


class Integral:
    """The log density of each block of records, with the noise integrated out."""

    def __init__(self, density: Term, clusters: Clusters, pairs: int) -> None:
        """The sample has `pairs` antithetic pairs from the approximation. With 0 it is a single value."""
        self._clusters, self._pairs, self._of_cluster = clusters, pairs, clusters.of_cluster
        # Many records pin their noise down, so that it moves with the draw.
        self._may_share = pairs < _FEW_PAIRS and 3 * clusters.size > clusters.n_records
        self._moves = [_STEP * slot for slot in clusters.slots]
        noise = [min(leaf.inputs) for leaf in clusters.leaves]
        self._inner = [t for t in in_order([density]) if t.function and not t.inputs.isdisjoint(noise)]
        inner = {*self._inner, *clusters.leaves}
        self._given = list(dict.fromkeys(a for t in self._inner for a in t.arguments if a not in inner))
        self._program = Program(self._given)
        self.inputs, self.width = [*self._program.inputs, Input("random", "integral")], clusters.width

    def run(self, inputs: Mapping[Input, Any]) -> Floats:
        rng, height, *_ = inputs[self.inputs[-1]]
        by_record = self._bound(inputs, height)
        with np.errstate(all="ignore"):
            mode, factor = self._proposal(inputs, by_record, height)
            sample = self._sampled if self._pairs else self._sampled_once
            return self._clusters.of_block(sample(by_record, mode, factor, rng, height))

    def _bound(self, inputs: Mapping[Input, Any], height: int) -> Callable[..., Floats]:
        """The log density of each record at these draws, as a function of the noise."""
        given = dict(zip(self._given, self._program.run(inputs), strict=True))

        def by_record(z: Floats, move: Floats | None = None) -> Floats:
            elements = z.reshape(height, -1).take(self._clusters.place, axis=1)
            if move is not None:
                elements += move
            values = given | self._clusters.by_leaf(elements)
            for term in self._inner:
                values[term] = term.function(*[values[a] for a in term.arguments])  # type: ignore[misc]
            return np.asarray(values[self._inner[-1]])

        return by_record

    def _proposal(
        self, inputs: Mapping[Input, Any], by_record: Callable[..., Floats], height: int
    ) -> tuple[Floats, Floats]:
        """The search at each of a run of draws starts from the modes of its first and last. In a large job
        it is spared if those all but agree."""
        if height < (4 if self._may_share else _WORTH_A_GUESS):
            return self._approximation(by_record, height)
        ends = {source: inputs[source][[0, -1]] for source in self._program.inputs}
        mode, factor = self._approximation(self._bound(ends, 2), 2)
        apart = half_square(np.einsum("rijc,ric->rjc", factor, mode - mode[::-1]))
        if self._may_share and apart.max() < _NEAR:
            return mode[:1], factor[:1]
        return self._approximation(by_record, height, mode.mean(axis=0))

    def _approximation(
        self, by_record: Callable[..., Floats], height: int, guess: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """The mode, as (draws, d, clusters), and the Cholesky factor of the precision there."""

        def objective(z: Floats) -> tuple[Floats, Floats]:
            values = by_record(z)
            return values, self._of_cluster(values) - half_square(z)

        z = np.zeros((height, self._clusters.d, self._clusters.size))
        if guess is not None:
            z = np.where((objective(z + guess)[1] > objective(z)[1])[:, None], guess, z)
        values, level = objective(z)
        for _ in range(_MOST_ITERATIONS):
            gradient, precision = self._derivatives(by_record, z, values)
            factor = factorised(precision)
            half = solved(factor, gradient - z, transposed=False)
            move, expected = solved(factor, half, transposed=True), half_square(half)
            if not (expected > _TOLERANCE).any():
                return z + np.nan_to_num(move, posinf=0, neginf=0), factor
            move *= np.minimum(1, _LONGEST_MOVE / np.abs(move).max(axis=1, keepdims=True))
            move[~np.isfinite(move)] = 0
            for _ in range(_MOST_HALVINGS):
                values, reached = objective(z + move)
                worse = ~(reached >= level - _TOLERANCE) & np.isfinite(level)
                if not worse.any():
                    break
                move *= np.where(worse, 0.5, 1)[:, None]
            z, gain, level = z + move, reached - level, reached
            # A gain as expected shows that the objective is quadratic here; none, that it can rise no more.
            if not ((np.abs(gain - expected) > _TOLERANCE / 10) & (gain > _TOLERANCE / 10)).any():
                break
        return z, factor

    def _derivatives(
        self, by_record: Callable[..., Floats], z: Floats, values: Floats
    ) -> tuple[Floats, Floats]:
        """Of the log density, its gradient and the lower triangle of its negative Hessian, by differences."""
        moves, bends = self._moves, {}

        def slope(k: int) -> Floats:
            up, down = by_record(z, moves[k]), by_record(z, -moves[k])
            bends[k] = 2 * values - up - down
            return up - down

        def bend(k: int, m: int) -> Floats:
            if k == m:
                return bends[k]
            both = moves[k] + moves[m]
            return values - (by_record(z, both) + by_record(z, -both) + bends[k] + bends[m]) / 2

        gradient = self._clusters.vectors(slope) / (2 * _STEP)
        return _finite(gradient), _finite(self._clusters.matrices(bend) / _STEP**2)

    def _sampled(
        self, by_record: Callable[..., Floats], mode: Floats, factor: Floats, rng: Any, height: int
    ) -> Floats:
        shape, n_prior = (height, *mode.shape[1:]), 1 + self._pairs // 4
        log_scale = log_determinant(factor) + math.log(2 * self._pairs)

        def log_weight(z: Floats, log_near: Floats) -> Floats:
            return self._of_cluster(by_record(z)) - _log_mixture(z, log_near, n_prior)

        weights = np.empty((2 * self._pairs + n_prior, height, shape[-1]))
        for i in range(self._pairs):
            whitened = rng.standard_normal(shape)
            offset, log_near = solved(factor, whitened, transposed=True), log_scale - half_square(whitened)
            weights[2 * i] = log_weight(mode + offset, log_near)
            weights[2 * i + 1] = log_weight(mode - offset, log_near)
        for i in range(1, n_prior + 1):
            z = rng.standard_normal(shape)
            weights[-i] = log_weight(z, log_scale - half_square(np.einsum("rijc,ric->rjc", factor, z - mode)))
        return log_sum_exp(weights)

    def _sampled_once(
        self, by_record: Callable[..., Floats], mode: Floats, factor: Floats, rng: Any, height: int
    ) -> Floats:
        """The draws take turns at the prior. The turns of clusters differ, so their errors do not add up."""
        noise = rng.standard_normal((height, *mode.shape[1:]))
        turns = (np.arange(height)[:, None] % _PRIOR_EVERY) == rng.integers(_PRIOR_EVERY, size=mode.shape[-1])
        z = np.where(turns[:, None], noise, mode + solved(factor, noise, transposed=True))
        log_scale = log_determinant(factor) + math.log(1 - 1 / _PRIOR_EVERY)
        log_near = log_scale - half_square(np.einsum("rijc,ric->rjc", factor, z - mode))
        return self._of_cluster(by_record(z)) - _log_mixture(z, log_near, 1 / _PRIOR_EVERY)


def _log_mixture(z: Floats, log_near: Floats, prior_share: float) -> Floats:
    """The mixture's density over the prior's. Past the cap, the prior's share is nothing."""
    odds = log_near + half_square(z)
    capped = np.minimum(odds, 40)
    return np.asarray(np.log(np.exp(capped) + prior_share) + (odds - capped))


def _finite(values: Any) -> Floats:
    return np.asarray(np.where(np.isfinite(values), values, 0))
