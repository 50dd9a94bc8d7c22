"""Every table of counts that has given margins.

A million tables differ in few cells, however many cells there are, so only those that hold something are kept.
"""

from dataclasses import dataclass

import numpy as np

from yrep.language.arrays import Array, Ints


@dataclass(frozen=True)
class Splits:
    """Ways to share a total among cells, as (ways, entries). The cell after the last one is a filler."""

    # The row of caps that each way keeps to.
    owners: Ints
    cells: Array
    amounts: Array


def splits(caps: Array, total: int, limit: int) -> Splits | None:
    """For each row of `caps`, every way to share `total`; None if there are more than `limit` in all.

    Each step chooses the next cell that holds anything, and how much, leaving room for the rest. So no way
    is begun that cannot be finished, and their number never falls.
    """
    n_rows, n_cells = caps.shape
    caps = np.pad(caps, ((0, 0), (0, 2)))
    room = np.cumsum(caps[:, ::-1], axis=1, dtype=np.intp)[:, ::-1]
    span = int(room[:, 0].max()) + 1
    ascending = (np.arange(n_rows)[:, None] * span - room[:, :-1]).ravel()
    most_closed = int(np.count_nonzero(caps[:, :-2] == 0, axis=1).max())
    owners, first, left = np.arange(n_rows), np.zeros(n_rows, np.intp), np.full(n_rows, total)
    steps = []
    while left.any():
        stop = np.searchsorted(ascending, owners * span - left, "right") - owners * (n_cells + 1)
        if not (found := _ranges(np.where(left == 0, n_cells, first), stop, limit * (1 + most_closed))):
            return None
        parents, cells = found
        owners, left = owners[parents], left[parents]
        least = np.maximum(left - room[owners, cells + 1], np.minimum(left, 1))
        if not (found := _ranges(least, np.minimum(caps[owners, cells], left) + 1, limit)):
            return None
        chosen, amounts = found
        owners, cells, left = owners[chosen], cells[chosen], left[chosen] - amounts
        first = cells + 1
        steps.append((_small(parents[chosen]), _small(cells), _small(amounts)))

    shape = (len(steps), len(owners))
    all_cells, all_amounts = (np.empty(shape, np.min_scalar_type(most)) for most in (n_cells, total))
    at = np.arange(len(owners))
    for i, (parents, cells, amounts) in reversed(list(enumerate(steps))):
        all_cells[i], all_amounts[i], at = cells[at], amounts[at], parents[at]
    return Splits(owners, all_cells.T, all_amounts.T)


def _ranges(start: Ints, stop: Ints, limit: int) -> tuple[Ints, Ints] | None:
    """Which range each number comes from, and the numbers of all the ranges, one after another."""
    lengths = np.maximum(stop - start, 0)
    if lengths.sum(dtype=float) > limit:
        return None
    which = np.repeat(np.arange(len(lengths)), lengths)
    return which, np.arange(len(which)) + (stop - np.cumsum(lengths))[which]


def _small(values: Array) -> Array:
    return values.astype(np.min_scalar_type(values.max()))


@dataclass(frozen=True)
class Tables:
    rows: Ints
    columns: Ints
    # The entries of every row but the one with the largest total, which follows from the margins.
    places: Array
    amounts: Array

    def __len__(self) -> int:
        return len(self.places)

    def counts(self, index: Ints) -> Ints:
        """Some of the tables, as (tables, rows, columns)."""
        shape = (len(index), len(self.rows), len(self.columns) + 1)
        starts = np.arange(len(index))[:, None] * (shape[1] * shape[2])
        padded = np.zeros(shape, np.intp)
        padded.ravel()[self.places[index] + starts] = self.amounts[index]
        counts = padded[:, :, :-1]
        counts[:, np.argmax(self.rows)] = self.columns - np.einsum("trc->tc", counts)
        return counts


def tables(rows: Ints, columns: Ints, limit: int) -> Tables | None:
    """None if there are more than `limit`. It is fastest with fewer rows than columns."""
    n_columns = len(columns)
    open_rows = np.delete(np.arange(len(rows)), np.argmax(rows))
    left = np.append(columns, 0)[None].astype(np.min_scalar_type(columns.max()))
    places = amounts = np.empty((1, 0), np.uint8)
    placed = 0
    for row in open_rows:
        if not (found := splits(left[:, :-1], int(rows[row]), limit)):
            return None
        own = found.cells.astype(np.min_scalar_type(len(rows) * (n_columns + 1))) + int(row * (n_columns + 1))
        places = np.hstack([places[found.owners], own])
        amounts = np.hstack([amounts[found.owners], found.amounts])
        placed += int(rows[row])
        if row == open_rows[-1]:
            break
        # The next row has a way for each column that is not yet full, at the least.
        if len(places) * max(2, n_columns - placed) > limit:
            return None
        left = left[found.owners]
        left[np.arange(len(left))[:, None], found.cells] -= found.amounts.astype(left.dtype)
    return Tables(rows, columns, places, amounts)
