"""Work on some elements of arrays that broadcast against each other."""

import math
from collections.abc import Callable

import numpy as np

from yrep.language.arrays import Array, Floats, Mask


class Selection:
    """The elements where a mask is true, laid along one axis."""

    def __init__(self, mask: Mask) -> None:
        self.shape = mask.shape
        self.places = np.flatnonzero(mask)
        self.size = self.places.size

    def of(self, values: Array, core_ndim: int = 0) -> Array:
        """The selected values. A constant stays a constant, without the axis."""
        split = values.ndim - core_ndim
        batch, core = values.shape[:split], values.shape[split:]
        count = math.prod(batch)
        if count == 1:
            return values.reshape(core)
        rows = self.places
        if batch != self.shape:
            rows = np.broadcast_to(np.arange(count).reshape(batch), self.shape).take(rows)
        return values.reshape(count, *core).take(rows, axis=0)

    def put(self, out: Array, values: Array | float) -> None:
        """Write into `out`, which is contiguous and starts with the mask's shape."""
        out.reshape(-1, *out.shape[len(self.shape) :])[self.places] = values


def patched(out: Floats, mask: Mask, function: Callable[..., Floats], *arguments: Array) -> Floats:
    """`out`, with `function(*arguments)` where the mask is true, computed only there."""
    if not mask.any():
        return out
    shape = np.broadcast_shapes(np.shape(out), mask.shape, *map(np.shape, arguments))
    chosen = Selection(np.broadcast_to(mask, shape))
    out = np.broadcast_to(out, shape).copy()
    chosen.put(out, function(*(chosen.of(np.asarray(argument)) for argument in arguments)))
    return out


def overridden(out: Array, mask: Mask, value: Array | float) -> Array:
    """`np.where(mask, value, out)`, at no cost when the mask is all false."""
    return np.where(mask, value, out) if np.count_nonzero(mask) else out


def tabulated(function: Callable[[Floats], Floats], counts: Floats, shape: tuple[int, ...]) -> Floats:
    """`function(counts)`, once for each value if its parameters, of this shape, are the same along the last axis.

    What is no count gets the result of some count.
    """
    if counts.ndim == 0 or counts.shape[-1] < 64 or shape[-1:] not in ((), (1,)):
        return function(counts)
    top = np.fmax.reduce(counts, axis=None, initial=0)
    if top > counts.shape[-1] / 4:
        return function(counts)
    table, at = function(np.arange(top + 1)), np.fmax(counts, 0).astype(np.intp)
    return table.take(np.arange(0, table.size, table.shape[-1]).reshape(*table.shape[:-1], 1) + at)


def entries(table: Floats, index: Floats) -> Floats:
    """`table[..., index]`, element by element. An index out of range takes the nearest end."""
    shape = np.broadcast_shapes(table.shape[:-1], np.shape(index))
    places = np.fmin(np.fmax(index, 0), table.shape[-1] - 1).astype(np.intp)
    rows = np.broadcast_to(table, shape + table.shape[-1:])
    return np.take_along_axis(rows, np.broadcast_to(places, shape)[..., None], -1)[..., 0]
