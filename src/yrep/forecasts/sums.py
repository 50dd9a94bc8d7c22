"""Sums of the records of each block, and of densities over draws."""

import numpy as np

from yrep.language import axes as axis_tools
from yrep.language import labels
from yrep.language.arrays import Floats, Ints
from yrep.language.rows import by_runs

# With fewer columns than this, adding rows is slower than adding runs.
_WIDE = 32


class Sums:
    """Sums columns by code; -1 leaves one out. The result may be a view of the values."""

    def __init__(self, codes: Ints, size: int) -> None:
        order = np.argsort(codes, kind="stable")
        order = order[codes[order] >= 0]
        self._starts = np.flatnonzero(np.diff(codes[order], prepend=-1))
        self._size, self._targets = size, codes[order][self._starts]
        self._all = axis_tools.is_identity(self._targets, size)
        # A panel in time order has one record of each block, then the next of each: so many rows to add.
        n = len(self._starts)
        self._rows = int(len(order) == n)
        if n >= _WIDE and len(set(np.diff(self._starts, append=len(order)).tolist())) == 1:
            in_turn = order.reshape(n, -1).T.ravel()
            if labels.counts_from(in_turn, order[0]):
                order, self._rows = in_turn, len(order) // n
        is_run = n and labels.counts_from(order, order[0])
        self._order = slice(order[0], order[-1] + 1) if is_run else order

    def __call__(self, values: Floats) -> Floats:
        height, order = len(values), self._order
        sums = values[:, order] if isinstance(order, slice) else values.take(order, axis=1)
        if self._rows > 1:
            sums = sums.reshape(height, self._rows, -1).sum(axis=1)
        elif not self._rows:
            sums = by_runs(np.add, sums, self._starts)
        if self._all:
            return sums
        result = np.zeros((height, self._size))
        result[:, self._targets] = sums
        return result


def scaled_sum(logs: Floats) -> tuple[Floats, Floats]:
    """Over the first axis: the largest of some logarithms, and the sum of their exponentials in units of that."""
    top = logs.max(axis=0).clip(np.finfo(float).min, np.finfo(float).max)
    with np.errstate(all="ignore"):
        scaled = logs - top
        return top, np.exp(scaled, out=scaled).sum(axis=0)


def log_sum_exp(logs: Floats) -> Floats:
    """Over the first axis."""
    top, total = scaled_sum(logs)
    with np.errstate(divide="ignore"):
        return np.asarray(top + np.log(total))
