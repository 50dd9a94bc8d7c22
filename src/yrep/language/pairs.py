"""Sums of the products of pairs of elements, as in a correlation over time or space."""

import numpy as np

from yrep.language.arrays import Floats, Ints
from yrep.language.rows import by_runs

# A pair that is looked up costs as much as this many cells of a matrix, or of one of its diagonals.
_MATRIX_CELLS, _DIAGONAL_CELLS = 12, 2
_PIECE_VALUES = 1 << 16


class Pairs:
    """Those whose ends are in one run. An end is a place among the runs' elements, or -1 for none."""

    def __init__(self, first: Ints, second: Ints, weights: Floats, sizes: Ints) -> None:
        run = np.repeat(np.arange(len(sizes)), sizes)
        first, second = np.minimum(first, second), np.maximum(first, second)
        kept = np.flatnonzero((first >= 0) & (run[first] == run[second]))
        kept = kept[np.argsort(first[kept], kind="stable")]
        first, second, weights = first[kept], second[kept], weights[kept]
        self.total_weight = np.bincount(run[first], weights, len(sizes))
        self._starts, self._width = np.cumsum(sizes) - sizes, len(run)
        # Chains and lattices lie along a few diagonals, which need no look-up.
        offsets = np.flatnonzero(_DIAGONAL_CELLS * np.bincount(second - first) > len(run))
        self._matrix = None
        self._diagonals: list[tuple[int, Ints, Floats | None]] = []
        if len(sizes) == 1 and len(run) ** 2 < _MATRIX_CELLS * len(kept):
            self._matrix = np.zeros((len(run), len(run)))
            self._matrix[first, second] = weights
        for offset in offsets.tolist() if self._matrix is None else ():
            on = second - first == offset
            along = np.zeros(len(run))
            along[first[on]] = weights[on]
            self._diagonals.append(
                (offset, np.flatnonzero(along == 0), along if _matter(weights[on]) else None)
            )
            first, second, weights = first[~on], second[~on], weights[~on]
        self._first, self._second, self._weights = first, second, weights if _matter(weights) else None
        self._runs, self._pair_starts = np.unique(run[first], return_index=True)

    def products(self, values: Floats) -> Floats:
        """The weighted sum of the products of the pairs' values, as (draws, runs)."""
        if self._matrix is not None:
            # Not a matrix product, whose last bits depend on BLAS's threads.
            around = np.einsum("ij,dj->di", self._matrix, values)
            return np.asarray(np.einsum("di,di->d", around, values)[:, None])
        out = np.zeros((len(values), len(self._starts)))
        height = max(1, _PIECE_VALUES // max(len(self._first), self._width))
        for start in range(0, len(values), height):
            self._add(values[start : start + height], out[start : start + height])
        return out

    def _add(self, rows: Floats, out: Floats) -> None:
        flat = rows.ravel()
        for offset, gaps, weights in self._diagonals:
            terms, n = np.empty(rows.shape), flat.size - offset
            np.multiply(flat[:n], flat[offset:], out=terms.ravel()[:n])
            terms[:, gaps] = 0
            out += _weighted_sums(terms, weights, self._starts)
        if len(self._first):
            terms = rows.take(self._first, axis=1)
            terms *= rows.take(self._second, axis=1)
            out[:, self._runs] += _weighted_sums(terms, self._weights, self._pair_starts)


def _matter(weights: Floats) -> bool:
    return bool((weights != 1).any())


def _weighted_sums(terms: Floats, weights: Floats | None, starts: Ints) -> Floats:
    if weights is not None:
        terms *= weights
    return by_runs(np.add, terms, starts)
