"""Records in strata."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np

from yrep.language import labels
from yrep.language.arrays import Array, Floats, Ints, Mask


def refined(codes: Ints, keys: Iterable[Array]) -> Ints:
    """Codes from 0 that are equal where these codes are, and every key too. A key may have a row for each."""
    return labels.row_codes([codes, *(column for key in keys for column in key.reshape(len(codes), -1).T)])


class Strata:
    def __init__(self, codes: Ints, included: Mask) -> None:
        self.n_records = len(codes)
        # The records that are in a stratum, and the stratum of each.
        self.records = np.flatnonzero(included)
        _, first, self.codes, self.sizes = np.unique(codes[included], True, True, True)
        self.firsts = self.records[first]

    def among(self, kept: Mask) -> "Strata":
        codes = np.full(self.n_records, -1)
        codes[self.records] = self.codes
        return Strata(codes, kept & (codes >= 0))

    def members(self) -> Iterator[Ints]:
        """One stratum at a time, since an enumeration often gives up after a few."""
        ordered, stops = self.records[np.argsort(self.codes, kind="stable")], np.cumsum(self.sizes)
        return (ordered[stop - size : stop] for stop, size in zip(stops, self.sizes, strict=True))

    def sums(self, values: Array) -> Floats:
        return np.asarray(np.bincount(self.codes, values[self.records], len(self.sizes)), float)

    def spread(self, of_strata: Array) -> Array:
        """For each record the value of its stratum, and 0 if it has none."""
        values = np.zeros(self.n_records, of_strata.dtype)
        values[self.records] = of_strata[self.codes]
        return values

    def differing(self, values: Array) -> Ints:
        """The records whose value, or row of values, is not that of the first in their stratum."""
        own, first = values[self.records], values[self.firsts[self.codes]]
        same = np.isclose(own, first, 1e-12, 0, equal_nan=True) if own.dtype.kind == "f" else own == first
        return self.records[~same.all(axis=tuple(range(1, same.ndim)))]

    @cached_property
    def rectangles(self) -> list[Ints]:
        """The strata of each size as the rows of one matrix of records, so that one call serves them all."""
        return self.padded(self.sizes)

    def assembled(self, parts: Sequence[Array], others: Floats) -> Floats:
        """Data sets from an array of (data sets, strata, records) for each rectangle. A record that is in no
        stratum has its value in `others`."""
        rest, order = self._layout
        columns = [each.reshape(len(each), -1) for each in parts]
        if rest.size:
            columns.append(np.tile(others[rest], (len(parts[0]), 1)))
        data = np.hstack(columns, dtype=float) if len(columns) > 1 else np.asarray(columns[0], float)
        return data if order is None else data.take(order, axis=1)

    @cached_property
    def _layout(self) -> tuple[Ints, Ints | None]:
        """The records in no stratum; and the place of each record when those follow the rectangles, if it moves."""
        rest = np.delete(np.arange(self.n_records), self.records)
        order = np.argsort(np.concatenate([*(each.ravel() for each in self.rectangles), rest]))
        return rest, None if labels.counts_from(order, 0) else order

    def padded(self, widths: Ints) -> list[Ints]:
        """Like `rectangles`, with each stratum filled out to its width with -1."""
        ordered = np.append(self.records[np.argsort(self.codes, kind="stable")], -1)
        starts, found = np.cumsum(self.sizes) - self.sizes, []
        for width in sorted(set(widths.tolist())):
            chosen, columns = widths == width, np.arange(width)
            inside: Mask = columns < self.sizes[chosen, None]
            places: Ints = starts[chosen, None] + columns
            places[~inside] = -1
            found.append(ordered[places])
        return found
