"""Integrating new effects out of a log density, by adaptive importance sampling at each draw.

The effects are functions of standard normal noise. Records that share noise form a cluster. For each draw
and cluster, Newton's method finds the normal approximation to the noise given the records; the sample mixes
that with the prior, which bounds the weights. The estimate of the density is unbiased whatever the
approximation's quality, and has next to no error where the model is linear and normal.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from yrep.errors import YrepError
from yrep.forecasts.effects import Noise
from yrep.language import axes as axis_tools
from yrep.language import labels
from yrep.language.arrays import Floats, Ints, Mask
from yrep.language.program import Program
from yrep.language.terms import Input, Term, in_order

MAX_LINKED_EFFECTS = 200
_STEP = 0.01
# Half the squared distance, in standard deviations, at which two approximations can stand for each other.
_NEAR = 1.0
_PRIOR_EVERY = 8
_MOST_ITERATIONS, _MOST_HALVINGS = 40, 12
# In standard deviations of the prior, and in units of log density.
_LONGEST_MOVE, _TOLERANCE = 4.0, 0.05


class Sums:
    """Sums columns by code; -1 leaves one out."""

    def __init__(self, codes: Ints, size: int) -> None:
        self._size, self._same = size, axis_tools.is_identity(codes, size)
        order = np.argsort(codes, kind="stable")
        self._order = order[codes[order] >= 0]
        self._starts = np.flatnonzero(np.diff(codes[self._order], prepend=-1))
        self._targets = codes[self._order][self._starts]
        self._sorted = axis_tools.is_identity(self._order, len(codes))

    def __call__(self, values: Floats) -> Floats:
        if self._same:
            return values
        result = np.zeros((len(values), self._size))
        if self._starts.size:
            ordered = values if self._sorted else values.take(self._order, axis=1)
            result[:, self._targets] = np.add.reduceat(ordered, self._starts, axis=1)
        return result


class Integral:
    """The log density of each block of records, with the noise integrated out."""

    def __init__(
        self,
        density: Term,
        noise: Sequence[Noise],
        blocks: Ints,
        n_blocks: int,
        series: Ints | None,
        pairs: int,
    ) -> None:
        """`blocks` is -1 for the records that do not count. `series` links records that read each other's past.

        The sample has `pairs` antithetic pairs from the approximation. With 0 it is a single value.
        """
        self._noise, self._pairs = noise, pairs
        self._leaves = [min(each.leaf.inputs) for each in noise]
        sizes = [axis_tools.size(each.leaf.axes) for each in noise]
        self._offsets = np.cumsum([0, *sizes])
        counted: Mask = blocks >= 0
        # A slot is one component of one effect, at every level: each record reads one element of it.
        slots = np.concatenate(
            [
                np.where((each.elements >= 0) & counted, each.elements + at, -1)
                for each, at in zip(noise, self._offsets, strict=False)
            ]
        )
        links = [*slots, *([] if series is None else [np.where(counted, series * n_blocks + blocks, -1)])]
        clusters = np.full(len(blocks), -1)
        clusters[counted] = labels.connected(*(link[counted] for link in links))
        n = self._n_clusters = int(clusters.max()) + 1
        # Many records pin their noise down, so that it moves with the draw.
        self._may_share = not pairs and 3 * n > counted.sum()
        owner = np.full(self._offsets[-1], -1)
        owner[slots[slots >= 0]] = np.broadcast_to(clusters, slots.shape)[slots >= 0]
        order = np.argsort(owner, kind="stable")
        rank = np.empty(len(owner), np.intp)
        rank[order] = np.arange(len(owner)) - np.searchsorted(owner[order], owner[order])
        d = self._d = int(rank[owner >= 0].max(initial=0)) + 1
        if d > MAX_LINKED_EFFECTS:
            raise YrepError(
                f"{d} new effects are linked within one block, more than the {MAX_LINKED_EFFECTS} that yrep integrates",
                "Score smaller blocks jointly, or use scores other than log.",
            )
        # Where each element of the leaves lies in a draw's (d, clusters).
        self._place = np.where(owner >= 0, rank * n + owner, 0)
        self._moves = [_STEP * np.isin(np.arange(len(owner)), slot) for slot in slots]
        self._of_cluster = Sums(clusters, n)
        block = np.zeros(n, np.intp)
        block[clusters[counted]] = blocks[counted]
        self._of_block = Sums(block, n_blocks)
        self._gradients = [Sums(np.where(slot >= 0, self._place[slot], -1), d * n) for slot in slots]
        self._curvatures = {
            (k, m): Sums(
                np.where(
                    (a >= 0) & (b >= 0),
                    (np.maximum(rank[a], rank[b]) * d + np.minimum(rank[a], rank[b])) * n + clusters,
                    -1,
                ),
                d * d * n,
            )
            for k, a in enumerate(slots)
            for m, b in enumerate(slots[: k + 1])
        }
        self._inner = [t for t in in_order([density]) if t.function and not t.inputs.isdisjoint(self._leaves)]
        inner = set(self._inner) | {each.leaf for each in noise}
        self._given = list(dict.fromkeys(a for t in self._inner for a in t.arguments if a not in inner))
        self._program = Program(self._given)
        self.inputs = [*self._program.inputs, Input("random", "integral")]
        self.width = max(len(blocks), d * d * n // 2, len(owner) // 2)

    def run(self, inputs: Mapping[Input, Any]) -> Floats:
        rng, height = inputs[self.inputs[-1]]
        by_record = self._bound(inputs, height)
        with np.errstate(all="ignore"):
            mode, factor = self._shared(inputs, height) or self._approximation(by_record, height)
            sample = self._sampled if self._pairs else self._sampled_once
            return self._of_block(sample(by_record, mode, factor, rng, height))

    def _bound(self, inputs: Mapping[Input, Any], height: int) -> Callable[..., Floats]:
        """The log density of each record at these draws, as a function of the noise."""
        given = dict(zip(self._given, self._program.run(inputs), strict=True))

        def by_record(z: Floats, move: Floats | None = None) -> Floats:
            flat, values = z.reshape(height, -1).take(self._place, axis=1), dict(given)
            if move is not None:
                flat += move
            for each, start, stop in zip(self._noise, self._offsets, self._offsets[1:], strict=False):
                values[each.leaf] = flat[:, start:stop].reshape(height, *axis_tools.shape(each.leaf.axes))
            for term in self._inner:
                values[term] = term.function(*[values[a] for a in term.arguments])  # type: ignore[misc]
            return np.asarray(values[self._inner[-1]])

        return by_record

    def _shared(self, inputs: Mapping[Input, Any], height: int) -> tuple[Floats, Floats] | None:
        """In a large job, one approximation serves a run of draws if its first and last all but agree."""
        if not self._may_share or height < 4:
            return None
        ends = {source: inputs[source][[0, -1]] for source in self._program.inputs}
        mode, factor = self._approximation(self._bound(ends, 2), 2)
        apart = _half_square(np.einsum("rijc,ric->rjc", factor, mode - mode[::-1]))
        return (mode[:1], factor[:1]) if apart.max() < _NEAR else None

    def _approximation(self, by_record: Callable[..., Floats], height: int) -> tuple[Floats, Floats]:
        """The mode, as (draws, d, clusters), and the Cholesky factor of the precision there."""

        def objective(z: Floats) -> tuple[Floats, Floats]:
            values = by_record(z)
            return values, self._of_cluster(values) - _half_square(z)

        z = np.zeros((height, self._d, self._n_clusters))
        values, level = objective(z)
        for _ in range(_MOST_ITERATIONS):
            gradient, precision = self._derivatives(by_record, z, values)
            factor = _factorised(precision)
            half = _solved(factor, gradient - z, transposed=False)
            move, expected = _solved(factor, half, transposed=True), _half_square(half)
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
        gradient, bends = np.zeros((len(z), z[0].size)), {}
        for k, move in enumerate(self._moves):
            up, down = by_record(z, move), by_record(z, -move)
            gradient += self._gradients[k](up - down)
            bends[k, k] = 2 * values - up - down
        for m, k in combinations(range(len(self._moves)), 2):
            move = self._moves[k] + self._moves[m]
            bends[k, m] = values - (by_record(z, move) + by_record(z, -move) + bends[k, k] + bends[m, m]) / 2
        curvature = sum(self._curvatures[pair](bend) for pair, bend in bends.items())
        return (
            _finite(gradient / (2 * _STEP)).reshape(z.shape),
            _finite(curvature / _STEP**2).reshape(len(z), self._d, self._d, -1),
        )

    def _sampled(
        self, by_record: Callable[..., Floats], mode: Floats, factor: Floats, rng: Any, height: int
    ) -> Floats:
        shape, n_prior = (height, *mode.shape[1:]), 1 + self._pairs // 4
        log_scale = np.log(np.einsum("riic->ric", factor)).sum(axis=1) + math.log(2 * self._pairs)

        def log_weight(z: Floats, log_near: Floats) -> Floats:
            return self._of_cluster(by_record(z)) - _log_mixture(z, log_near, n_prior)

        weights = np.empty((2 * self._pairs + n_prior, height, shape[-1]))
        for i in range(self._pairs):
            whitened = rng.standard_normal(shape)
            offset, log_near = _solved(factor, whitened, transposed=True), log_scale - _half_square(whitened)
            weights[2 * i] = log_weight(mode + offset, log_near)
            weights[2 * i + 1] = log_weight(mode - offset, log_near)
        for i in range(1, n_prior + 1):
            z = rng.standard_normal(shape)
            weights[-i] = log_weight(
                z, log_scale - _half_square(np.einsum("rijc,ric->rjc", factor, z - mode))
            )
        return log_sum_exp(weights)

    def _sampled_once(
        self, by_record: Callable[..., Floats], mode: Floats, factor: Floats, rng: Any, height: int
    ) -> Floats:
        """The draws take turns at the prior. The turns of clusters differ, so their errors do not add up."""
        noise = rng.standard_normal((height, *mode.shape[1:]))
        turns = (np.arange(height)[:, None] % _PRIOR_EVERY) == rng.integers(_PRIOR_EVERY, size=mode.shape[-1])
        z = np.where(turns[:, None], noise, mode + _solved(factor, noise, transposed=True))
        log_scale = np.log(np.einsum("riic->ric", factor)).sum(axis=1) + math.log(1 - 1 / _PRIOR_EVERY)
        log_near = log_scale - _half_square(np.einsum("rijc,ric->rjc", factor, z - mode))
        return self._of_cluster(by_record(z)) - _log_mixture(z, log_near, 1 / _PRIOR_EVERY)


def _log_mixture(z: Floats, log_near: Floats, prior_share: float) -> Floats:
    """The mixture's density over the prior's. Past the cap, the prior's share is nothing."""
    odds = log_near + _half_square(z)
    capped = np.minimum(odds, 40)
    return np.asarray(np.log(np.exp(capped) + prior_share) + (odds - capped))


def log_sum_exp(values: Floats) -> Floats:
    """Over the first axis."""
    top = _finite(values.max(axis=0))
    with np.errstate(all="ignore"):
        return np.asarray(top + np.log(np.exp(values - top).sum(axis=0)))


def _finite(values: Any) -> Floats:
    return np.asarray(np.where(np.isfinite(values), values, 0))


def _half_square(z: Floats) -> Floats:
    return np.asarray(np.einsum("rdc,rdc->rc", z, z) / 2)


def _factorised(curvature: Floats) -> Floats:
    """The lower factor of I + curvature, for many small matrices at once, which LAPACK takes one by one.

    Where the log density is not concave, the prior's own precision stands in.
    """
    factor = np.zeros(curvature.shape)
    for j in range(curvature.shape[1]):
        column = curvature[:, j:, j] - np.einsum("rikc,rkc->ric", factor[:, j:, :j], factor[:, j, :j])
        factor[:, j, j] = np.sqrt(1 + np.maximum(column[:, 0], 0))
        factor[:, j + 1 :, j] = np.where(column[:, :1] >= 0, column[:, 1:] / factor[:, j, None, j], 0)
    return factor


def _solved(factor: Floats, vectors: Floats, transposed: bool) -> Floats:
    result, d = np.empty(vectors.shape), vectors.shape[1]
    for i in range(d - 1, -1, -1) if transposed else range(d):
        done = slice(i + 1, d) if transposed else slice(0, i)
        row = factor[:, done, i] if transposed else factor[:, i, done]
        known = np.einsum("rkc,rkc->rc", row, result[:, done]) if row.size else 0
        result[:, i] = (vectors[:, i] - known) / factor[:, i, i]
    return result
