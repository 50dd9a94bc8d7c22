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


@dataclass(frozen=True)
class Permutations:
    values: Floats
    strata: Strata

    def sample(self, rng: np.random.Generator, height: int) -> Floats:
        data = np.tile(self.values, (height, 1))
        if self.strata.sizes[0] == len(self.values):
            return rng.permuted(data, axis=1, out=data)
        for members in self.strata.rectangles:
            part = np.tile(self.values[members], (height, 1, 1))
            data[:, members] = rng.permuted(part, axis=2, out=part)
        return data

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
