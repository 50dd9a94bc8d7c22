"""Given the values: every order of them within each stratum is equally likely."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from yrep.families.numerics import log_gamma
from yrep.language.arrays import Floats, Ints
from yrep.references.classical.counting import tables
from yrep.references.classical.enumeration import Enumeration, Part, combined
from yrep.references.classical.strata import Strata
from yrep.references.classical.symmetry import Likeness

# For rows between these lengths, and enough values, sorting random keys takes half as long as NumPy's shuffle.
_SHORTEST_SORTED, _LONGEST_SORTED, _ENOUGH_TO_SORT = 8, 1 << 14, 8192


def _shuffled(rng: np.random.Generator, rows: Floats, height: int) -> Floats:
    """So many copies of a matrix, with each row of each in an order of its own."""
    n_rows, size = rows.shape
    if not _SHORTEST_SORTED <= size <= _LONGEST_SORTED or height * rows.size < _ENOUGH_TO_SORT:
        copies = rows[None].repeat(height, axis=0)
        return rng.permuted(copies, axis=2, out=copies)
    # A key is random but for its last bits, which say where it came from.
    count, last = height * rows.size, np.uint32((1 << (size - 1).bit_length()) - 1)
    flat = rng.bit_generator.random_raw((count + 1) // 2).view(np.uint32)[:count]
    keys = flat.reshape(height, n_rows, size)
    keys &= ~last
    keys |= np.arange(size, dtype=np.uint32)
    keys.sort()
    # Keys whose random bits tie would keep their order, so each run of them is shuffled again.
    follows = np.zeros(count + 1, bool)
    follows[1:-1] = flat[1:] ^ flat[:-1] <= last
    follows[::size] = False
    tied = np.flatnonzero(follows[:-1] | follows[1:])
    flat[tied] = flat[tied[np.argsort(np.cumsum(~follows[tied]) + rng.random(len(tied)))]]
    keys &= last
    return np.asarray(rows.take(keys + size * np.arange(n_rows)[:, None]))


@dataclass(frozen=True)
class Permutations:
    values: Floats
    strata: Strata

    def sample(self, rng: np.random.Generator, height: int) -> Floats:
        parts = [_shuffled(rng, self.values[members], height) for members in self.strata.rectangles]
        return self.strata.assembled(parts, self.values)

    def enumerate(self, alike: Likeness, limit: int) -> Enumeration | None:
        strata = self.strata
        mixed = np.zeros(strata.n_records, bool)
        mixed[strata.records] = self.values[strata.records] != self.values[strata.firsts[strata.codes]]
        members = strata.among(strata.spread(strata.sums(mixed) > 0)).members()
        return combined(self.values, (partial(self._part, each, alike.classes) for each in members), limit)

    def _part(self, records: Ints, classes: Ints, limit: int) -> Part | None:
        """A data set is a table of how often each class of records has each value."""
        levels, ties = np.unique(self.values[records], return_counts=True)
        sizes = np.unique(classes[records], return_counts=True)[1]
        # A table stands for so many of the orders at the most, which often settles it without listing any.
        log_orders = log_gamma(np.r_[len(records), sizes, ties] + 1.0)
        if log_orders[0] - log_orders[1:].sum() > np.log(limit + 1):
            return None
        by_class = len(sizes) <= len(ties)
        found = tables(sizes, ties, limit) if by_class else tables(ties, sizes, limit)
        if found is None:
            return None

        def values(index: Ints) -> Floats:
            counts = found.counts(index) if by_class else found.counts(index).swapaxes(1, 2)
            if sizes.max() == 1:
                return np.asarray(levels.take(np.einsum("tcv,v->tc", counts, np.arange(len(levels)))))
            return np.repeat(np.broadcast_to(levels, counts.shape), counts.ravel()).reshape(len(index), -1)

        most = min(sizes.max(), ties.max())
        log_factorials = log_gamma(np.arange(1.0, most + 2))

        def log_weights(index: Ints) -> Floats:
            """The multivariate hypergeometric law."""
            return np.asarray(-log_factorials.take(found.counts(index)).sum(axis=(1, 2)))

        in_classes = records[np.argsort(classes[records], kind="stable")]
        return Part(in_classes, len(found), values, log_weights if most > 1 else None)
