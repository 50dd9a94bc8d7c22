"""The pairs of neighbours of a spatial statistic."""

from dataclasses import replace

import numpy as np

from yrep.errors import YrepError
from yrep.language import axes as axis_tools
from yrep.language.arrays import Array, Floats, Ints
from yrep.language.axes import Axis, Groups
from yrep.language.indexing import positions_along
from yrep.language.pairs import Pairs
from yrep.language.scope import Scope
from yrep.language.segments import Segments
from yrep.language.terms import Term, numeric


class Neighbours:
    """Each pair once, with the weights of both its directions. Without weights, all pairs count alike."""

    def __init__(self, first: Ints, second: Ints, weights: Floats | None, size: int) -> None:
        distinct = first != second
        cells = np.minimum(first, second) * size + np.maximum(first, second)
        pairs, of_pair = np.unique(cells[distinct], return_inverse=True)
        self._ends = np.divmod(pairs, size)
        both = np.ones(len(pairs)) if weights is None else np.bincount(of_pair, weights[distinct], len(pairs))
        # Only their proportions matter, and weights of 1 cost nothing.
        self._weights = both / (np.abs(both).max(initial=0) or 1)
        self._last: tuple[Segments, Pairs] | None = None

    def within(self, segments: Segments) -> Pairs:
        if (last := self._last) is None or last[0] is not segments:
            slots = np.full(segments.n_draws * segments.width, -1)
            slots[segments.index] = np.arange(len(segments.index))
            first, second = (slots.reshape(-1, segments.width)[:, end].ravel() for end in self._ends)
            weights = np.tile(self._weights, segments.n_draws)
            last = self._last = segments, Pairs(first, second, weights, segments.sizes)
        return last[1]


def neighbours_of(neighbours: Term, axis: Axis, scope: Scope) -> Neighbours:
    shape = axis_tools.shape(neighbours.axes)
    weights: Floats | None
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
        (first, second), weights = pairs.astype(np.intp).T, None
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
