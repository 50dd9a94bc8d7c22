"""The pairs of neighbours of a spatial statistic."""

from dataclasses import replace

import numpy as np

from yrep.errors import YrepError
from yrep.language import axes as axis_tools
from yrep.language.arrays import Array, Floats, Ints
from yrep.language.axes import Axis, Groups
from yrep.language.indexing import positions_along
from yrep.language.scope import Scope
from yrep.language.segments import Segments
from yrep.language.terms import Term, numeric

# A pair costs as much as this many cells of a matrix.
_CELLS_FOR_PAIR = 12
_PIECE_VALUES = 1 << 16


class Neighbours:
    """Each pair once, with the weights of both its directions."""

    def __init__(self, first: Ints, second: Ints, weights: Floats, size: int) -> None:
        distinct = first != second
        cells = np.minimum(first, second) * size + np.maximum(first, second)
        pairs, of_pair = np.unique(cells[distinct], return_inverse=True)
        self._ends = np.divmod(pairs, size)
        self._weights = np.bincount(of_pair, weights[distinct], len(pairs)).astype(float)
        self._last: tuple[Segments, Pairs] | None = None

    def within(self, segments: Segments) -> "Pairs":
        if (last := self._last) is None or last[0] is not segments:
            slots = np.full(segments.n_draws * segments.width, -1)
            slots[segments.index] = np.arange(len(segments.index))
            first, second = (slots.reshape(-1, segments.width)[:, end].ravel() for end in self._ends)
            weights = np.tile(self._weights, segments.n_draws)
            last = self._last = segments, Pairs(first, second, weights, segments.sizes)
        return last[1]


class Pairs:
    """Those whose ends are in one run. An end is a place among the runs' elements, or -1 for none."""

    def __init__(self, first: Ints, second: Ints, weights: Floats, sizes: Ints) -> None:
        run = np.repeat(np.arange(len(sizes)), sizes)
        kept = np.flatnonzero((first >= 0) & (second >= 0) & (run[first] == run[second]))
        kept = kept[np.argsort(run[first[kept]], kind="stable")]
        self._first, self._second, self._weights = first[kept], second[kept], weights[kept]
        self._runs, self._starts = np.unique(run[self._first], return_index=True)
        self.total_weight = np.bincount(run[self._first], self._weights, len(sizes))
        self._matrix = None
        if len(sizes) == 1 and len(run) ** 2 < _CELLS_FOR_PAIR * len(kept):
            self._matrix = np.zeros((len(run), len(run)))
            self._matrix[self._first, self._second] = self._weights

    def products(self, values: Floats) -> Floats:
        """The weighted sum of the products of neighbours' values, as (draws, runs)."""
        if self._matrix is not None:
            # Not a matrix product, whose last bits depend on BLAS's threads.
            around = np.einsum("ij,dj->di", self._matrix, values)
            return np.asarray(np.einsum("di,di->d", around, values)[:, None])
        out = np.zeros((len(values), len(self.total_weight)))
        height = max(1, _PIECE_VALUES // max(len(self._weights), 1))
        for start in range(0, len(values) if len(self._weights) else 0, height):
            rows = values[start : start + height]
            terms = rows.take(self._first, axis=1)
            terms *= rows.take(self._second, axis=1)
            terms *= self._weights
            out[start : start + height, self._runs] = np.add.reduceat(terms, self._starts, axis=1)
        return out


def neighbours_of(neighbours: Term, axis: Axis, scope: Scope) -> Neighbours:
    shape = axis_tools.shape(neighbours.axes)
    if neighbours.constant and shape == (axis.size, axis.size) and neighbours.axes[1].name != "list_dim_0":
        rows, columns = (_along(each, axis) for each in neighbours.axes)
        matrix = numeric(neighbours).value[0]
        first, second = np.nonzero(matrix)
        weights = matrix[first, second]
        first, second = rows[first], columns[second]
    elif neighbours.constant and len(shape) == 2 and shape[1] == 2:
        (elements,) = axis_tools.unflattened((axis,))[:1]
        flat = elements if elements.size == axis.size else Axis("records", axis.size)
        pairs = positions_along(neighbours, flat, scope.index_base).value[0]
        if np.isnan(pairs).any():
            raise YrepError("a pair of neighbours has a missing end", "Remove that pair.")
        both_ways = np.unique(np.concatenate([pairs, pairs[:, ::-1]]).astype(np.intp), axis=0)
        first, second, weights = both_ways[:, 0], both_ways[:, 1], np.ones(len(both_ways))
    else:
        raise YrepError(
            f"neighbours has the shape {shape}, for {axis.size} values",
            f"Give a fixed {axis.size} by {axis.size} matrix, or pairs as in neighbours=[node1, node2].",
        )
    return Neighbours(first, second, weights, axis.size)


def _along(side: Axis, axis: Axis) -> Array:
    """The element that each row of a matrix stands for: by label if both have labels, else by position."""
    parts = axis_tools.unflattened((axis,))
    if len(parts) > 1 or side.numbered or (parts[0].numbered and not isinstance(axis, Groups)):
        return np.arange(axis.size)
    return axis_tools.match_labels(parts[0], replace(side, name=parts[0].name))
