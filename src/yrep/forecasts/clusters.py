"""New effects are functions of standard normal noise, and the records that share noise form a cluster.

The noise of all clusters is laid out as (draws, d, clusters), and their small matrices as (draws, d, d, clusters).
"""

from collections.abc import Callable, Sequence

import numpy as np

from yrep.errors import YrepError
from yrep.forecasts.effects import Noise
from yrep.forecasts.sums import Sums
from yrep.language import axes as axis_tools
from yrep.language import labels
from yrep.language.arrays import Floats, Ints
from yrep.language.terms import Term

MAX_LINKED_EFFECTS = 200


class Clusters:
    """A slot is one component of one effect, at every level: each record reads one element of it."""

    def __init__(self, noise: Sequence[Noise], blocks: Ints, n_blocks: int, series: Ints | None) -> None:
        """`blocks` is -1 for the records that do not count. `series` links records that read each other's past."""
        self.leaves = [each.leaf for each in noise]
        self._offsets = np.cumsum([0, *(axis_tools.size(leaf.axes) for leaf in self.leaves)])
        counted = blocks >= 0
        elements = np.concatenate(
            [
                np.where((each.elements >= 0) & counted, each.elements + at, -1)
                for each, at in zip(noise, self._offsets, strict=False)
            ]
        )
        # Two blocks that read one element each have their own copy of it.
        slots, is_read = np.full(elements.shape, -1), elements >= 0
        copies, slots[is_read] = labels.factorize((elements * n_blocks + blocks)[is_read])
        links = [*slots, *([] if series is None else [np.where(counted, series * n_blocks + blocks, -1)])]
        clusters = np.full(len(blocks), -1)
        clusters[counted] = labels.connected(*(link[counted] for link in links))
        n = self.size = int(clusters.max()) + 1
        self.n_records = int(counted.sum())
        # The last stands for no copy, which is -1.
        owner = np.full(len(copies) + 1, -1)
        owner[slots[is_read]] = np.broadcast_to(clusters, slots.shape)[is_read]
        rank = labels.turns(owner)
        d = self.d = int(rank[owner >= 0].max(initial=0)) + 1
        if d > MAX_LINKED_EFFECTS:
            raise YrepError(
                f"{d} new effects are linked within one block, more than the {MAX_LINKED_EFFECTS} that yrep integrates",
                "Score smaller blocks jointly, or use scores other than log.",
            )
        self.width = max(len(blocks), d * d * n // 2, int(self._offsets[-1]) // 2)
        place = rank * n + owner
        # Where each element of the leaves lies in a draw's (d, clusters), if no two blocks read one.
        self.place = np.zeros(self._offsets[-1], np.intp)
        self.place[elements[is_read]] = place[slots[is_read]]
        # Which elements each slot has.
        self.slots = [np.isin(np.arange(len(self.place)), each) for each in elements]
        block = np.zeros(n, np.intp)
        block[clusters[counted]] = blocks[counted]
        self.of_cluster, self.of_block = Sums(clusters, n), Sums(block, n_blocks)
        self._vectors = [Sums(np.where(slot >= 0, place[slot], -1), d * n) for slot in slots]

        def cells(a: Ints, b: Ints) -> Ints:
            row, column = np.maximum(rank[a], rank[b]), np.minimum(rank[a], rank[b])
            cell: Ints = (row * d + column) * n + clusters
            return np.asarray(np.where((a >= 0) & (b >= 0), cell, -1))

        self._matrices = {
            (k, m): Sums(cells(a, b), d * d * n)
            for k, a in enumerate(slots)
            for m, b in enumerate(slots[: k + 1])
        }

    def by_leaf(self, elements: Floats) -> dict[Term, Floats]:
        """From (draws, the elements of all the leaves)."""
        return {
            leaf: elements[:, start:stop].reshape(len(elements), *axis_tools.shape(leaf.axes))
            for leaf, start, stop in zip(self.leaves, self._offsets, self._offsets[1:], strict=False)
        }

    def vectors(self, of_slot: Callable[[int], Floats]) -> Floats:
        """Sums what each record adds to the element that it reads of each slot."""
        total = sum(sums(of_slot(k)) for k, sums in enumerate(self._vectors))
        return np.reshape(total, (-1, self.d, self.size))

    def matrices(self, of_slots: Callable[[int, int], Floats]) -> Floats:
        """Likewise for each two slots k >= m. Only the lower triangle is filled."""
        total = sum(sums(of_slots(*pair)) for pair, sums in self._matrices.items())
        return np.reshape(total, (-1, self.d, self.d, self.size))


def half_square(z: Floats) -> Floats:
    return np.asarray(np.einsum("rdc,rdc->rc", z, z) / 2)


def factorised(curvature: Floats) -> Floats:
    """The lower factor of I + curvature, for many small matrices at once, which LAPACK takes one by one.

    Where the log density is not concave, the prior's own precision stands in.
    """
    factor = np.zeros(curvature.shape)
    for j in range(curvature.shape[1]):
        column = curvature[:, j:, j] - np.einsum("rikc,rkc->ric", factor[:, j:, :j], factor[:, j, :j])
        factor[:, j, j] = np.sqrt(1 + np.maximum(column[:, 0], 0))
        factor[:, j + 1 :, j] = np.where(column[:, :1] >= 0, column[:, 1:] / factor[:, j, None, j], 0)
    return factor


def log_determinant(factor: Floats) -> Floats:
    return np.asarray(np.log(np.einsum("riic->ric", factor)).sum(axis=1))


def solved(factor: Floats, vectors: Floats, transposed: bool) -> Floats:
    result, d = np.empty(vectors.shape), vectors.shape[1]
    for i in range(d - 1, -1, -1) if transposed else range(d):
        done = slice(i + 1, d) if transposed else slice(0, i)
        row = factor[:, done, i] if transposed else factor[:, i, done]
        rest = vectors[:, i] - np.einsum("rkc,rkc->rc", row, result[:, done]) if row.size else vectors[:, i]
        np.divide(rest, factor[:, i, i], out=result[:, i])
    return result
