"""Work along the last axis, where NumPy's plain way is slow."""

from functools import reduce

import numpy as np

from yrep.language.arrays import Array, Floats, Ints, Mask

_SHORTEST, _SHORT = 7, 100
_ALL_BUT_SIGN = np.int64(2**63 - 1)


def reduced(operation: np.ufunc, values: Array) -> Array:
    """Keeps the axis. NumPy starts a loop for each row, which for a short one costs more than its work."""
    width = values.shape[-1]
    if not (1 < width <= _SHORT and values.size):
        return np.asarray(operation.reduce(values, axis=-1, keepdims=True))
    if width <= _SHORTEST:
        return np.asarray(reduce(operation, np.moveaxis(values[..., None], -2, 0)))
    return by_runs(operation, values, np.zeros(1, np.intp))


def by_runs(operation: np.ufunc, values: Array, starts: Ints) -> Array:
    """One result for each run of the last axis. The first starts at 0, and none is empty."""
    # Along an axis of a matrix, reduceat would keep the GIL.
    flat_starts = np.add.outer(np.arange(0, values.size, values.shape[-1]), starts)
    return operation.reduceat(values.ravel(), flat_starts.ravel()).reshape(*values.shape[:-1], len(starts))


def ranked(values: Floats, later: Mask | None = None) -> tuple[Floats, Ints]:
    """Each row in order, and the places in the flattened array that it came from. Ties keep their order, but
    that those marked `later` follow the rest.

    NumPy sorts several times faster than it argsorts, so each value carries its position in its last bits.
    The rare row that needed those bits is sorted again.
    """
    width = values.shape[-1]
    rows = values.reshape(-1, width)
    marks = None if later is None else later.reshape(rows.shape)
    n_bits = (width - 1).bit_length()
    # As integers, floats are in order once the negative ones are reversed.
    bits = (rows + 0.0).view(np.int64)
    keys = bits >> 63
    keys &= _ALL_BUT_SIGN
    keys ^= bits
    keys &= -1 << (n_bits + (marks is not None))
    keys |= np.arange(width)
    if marks is not None:
        keys |= np.multiply(marks, 1 << n_bits, out=bits)
    keys.sort(axis=1)
    keys &= (1 << n_bits) - 1
    keys += width * np.arange(len(rows))[:, None]
    ordered = rows.take(keys, out=bits.view(np.float64), mode="clip")
    if not (rising := ordered[:, :-1] <= ordered[:, 1:]).all():
        again = ~rising.all(axis=1)
        order = ordered[again].argsort(axis=1, kind="stable")
        keys[again] = np.take_along_axis(keys[again], order, axis=1)
        ordered[again] = rows.take(keys[again])
    return ordered.reshape(values.shape), keys.reshape(values.shape)
