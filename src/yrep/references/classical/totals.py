"""Given the total of each stratum: binomial or Poisson counts, free of the stratum's intercept."""

from functools import cache, cached_property, partial

import numpy as np

from yrep.errors import YrepError, listing
from yrep.families.counts import Binomial
from yrep.language import labels
from yrep.language.arrays import Floats, Ints, Mask
from yrep.references.classical.counting import tables
from yrep.references.classical.enumeration import Enumeration, Part, combined
from yrep.references.classical.permutations import Permutations
from yrep.references.classical.strata import Strata
from yrep.references.classical.sums import FLOAT_DEPTH, Counts, GivenTotals, window
from yrep.references.classical.symmetry import Likeness

# Beyond this, floats no longer count one by one.
_MOST_TOTAL = 2.0**53
# With up to this many for each record, it is quicker to place the events one by one.
_FEW_EVENTS = 8
# Likewise, with up to this many trials to turn for each record, it is quicker to correct a free draw.
_FEW_CORRECTIONS, _MOST_NUMBERED = 0.5, 1e14


class Totals:
    def __init__(self, observed: Floats, counts: Counts, strata: Strata) -> None:
        _check(observed, counts, strata)
        strata = strata.among(np.isnan(counts.certain))
        totals = strata.sums(observed)
        self._strata = strata.among(
            strata.spread((strata.sizes > 1) & (totals > 0) & (totals < strata.sums(counts.trials)))
        )
        self._observed = observed
        self._counts = counts.tilted(self._strata, self._strata.sums(observed))

    @cached_property
    def _sampler(self) -> "Permutations | GivenTotals | _Multinomial | _Corrected":
        counts, strata = self._counts, self._strata
        if strata.records.size and counts.poisson:
            return _Multinomial(counts.moments()[0], strata, self._observed)
        if strata.records.size and not strata.differing(counts.log_odds).size:
            if (counts.trials == 1).all():
                return Permutations(self._observed, strata)
            n_turned = np.sqrt(strata.sums(counts.moments()[1])).sum()
            if n_turned < _FEW_CORRECTIONS * strata.records.size and counts.trials.sum() < _MOST_NUMBERED:
                return _Corrected(counts, strata, self._observed)
        return GivenTotals(counts, strata, self._observed)

    def sample(self, rng: np.random.Generator, height: int) -> Floats:
        return self._sampler.sample(rng, height)

    def enumerate(self, alike: Likeness, limit: int) -> Enumeration | None:
        classes = alike.for_totals(self._counts.trials)
        return combined(
            self._observed, (partial(self._part, s, classes) for s in self._strata.members()), limit
        )

    def _part(self, records: Ints, classes: Ints, limit: int) -> Part | None:
        """A data set is the total of each class of records."""
        codes = labels.factorize(classes[records])[1]
        records, codes = records[np.argsort(codes, kind="stable")], np.sort(codes)
        counts = self._counts.at(records)
        total = int(self._observed[records].sum())
        mean, variance, trials = (np.bincount(codes, each) for each in (*counts.moments(), counts.trials))
        low, high = window(mean, variance, np.minimum(trials, total), FLOAT_DEPTH)
        spare = total - low.sum()
        if (found := tables(np.array([spare, (high - low).sum() - spare]), high - low, limit)) is None:
            return None
        fill = counts.filling(codes, total)

        def values(index: Ints) -> Floats:
            return fill(found.counts(index)[:, 0] + low)

        @cache
        def log_masses() -> Floats:
            each = zip(labels.members(codes), low, high + 1, strict=True)
            return np.concatenate([counts.at(at).total_log_mass(np.arange(a, b)) for at, a, b in each])

        starts = np.cumsum(high - low + 1) - (high - low + 1)

        def log_weights(index: Ints) -> Floats:
            return np.asarray(log_masses().take(found.counts(index)[:, 0] + starts).sum(axis=1))

        equally_likely = (trials == 1).all() and np.ptp(counts.log_odds) == 0
        return Part(records, len(found), values, None if equally_likely else log_weights)


class _Multinomial:
    """Poisson counts given their total."""

    def __init__(self, rates: Floats, strata: Strata, observed: Floats) -> None:
        self._strata, self._observed = strata, observed
        self._totals = [observed[each].sum(axis=1).astype(np.intp) for each in strata.rectangles]
        self._shares = [rates[each] / rates[each].sum(axis=1, keepdims=True) for each in strata.rectangles]
        self._equal = not strata.differing(rates).size

    def sample(self, rng: np.random.Generator, height: int) -> Floats:
        parts = [self._drawn(rng, height, *each) for each in zip(self._totals, self._shares, strict=True)]
        return self._strata.assembled(parts, self._observed)

    def _drawn(self, rng: np.random.Generator, height: int, totals: Ints, shares: Floats) -> Ints:
        if not self._equal or totals.sum() > _FEW_EVENTS * shares.size:
            return rng.multinomial(totals, shares, (height, len(totals)))
        size = shares.shape[1]
        cells = rng.integers(size, size=(height, totals.sum()))
        cells += np.repeat(size * np.arange(len(totals)), totals)
        cells += shares.size * np.arange(height)[:, None]
        return np.bincount(cells.ravel(), minlength=height * shares.size).reshape(height, -1, size)


class _Corrected:
    """Binomial counts of one probability given their total, which makes every set of so many successes alike.

    Free counts have that symmetry too, and keep it when trials chosen at random are turned to mend the total."""

    def __init__(self, counts: Counts, strata: Strata, observed: Floats) -> None:
        self._observed, self._totals = observed, strata.sums(observed).astype(np.intp)
        self._records, self._sizes = strata.records[np.argsort(strata.codes, kind="stable")], strata.sizes
        own = counts.at(self._records)
        self._law, self._trials = Binomial(own.trials, own.log_odds, True), own.trials.astype(np.intp)

    def sample(self, rng: np.random.Generator, height: int) -> Floats:
        drawn = self._law.sample(rng, (height, len(self._records))).astype(np.intp)
        sizes = np.tile(self._sizes, height)
        starts = np.cumsum(sizes) - sizes
        excess = np.add.reduceat(drawn.ravel(), starts) - np.tile(self._totals, height)
        too_many = np.repeat(excess > 0, sizes).reshape(drawn.shape)
        # The trials that could be turned are numbered through all records, strata and data sets.
        turnable = np.where(too_many, drawn, self._trials - drawn).ravel()
        ends = np.cumsum(turnable)
        low, high = (ends - turnable)[starts], ends[starts + sizes - 1]
        chosen, lacking = np.empty(0, np.intp), np.abs(excess)
        while lacking.any():
            chosen = np.sort(np.append(chosen, rng.integers(low.repeat(lacking), high.repeat(lacking))))
            chosen = chosen[np.diff(chosen, prepend=-1) > 0]
            lacking = np.abs(excess) - np.diff(np.searchsorted(chosen, high), prepend=0)
        at = np.searchsorted(ends, chosen, "right")
        np.subtract.at(drawn.reshape(-1), at, np.sign(excess).repeat(np.abs(excess)))
        data = np.tile(self._observed, (height, 1))
        data[:, self._records] = drawn
        return data


def _check(observed: Floats, counts: Counts, strata: Strata) -> None:
    def refuse(bad: Mask, what: str, remedy: str) -> None:
        if (at := strata.records[bad[strata.records]]).size:
            raise YrepError(f"the records {listing(at)} {what}: the first is {observed[at[0]]:g}", remedy)

    counted = np.isfinite(observed) & (observed >= 0) & (observed == np.floor(observed))
    refuse(~counted, "are not counts", "`given: total` is for counts; `given: values` suits any outcome.")
    refuse(observed > counts.trials, "exceed their number of trials", "Correct the data or the model.")
    refuse(np.abs(observed - counts.certain) > 0, "have no probability", "Correct the data or the model.")
    if (total := strata.sums(observed).sum()) >= _MOST_TOTAL:
        raise YrepError(f"the total is {total:g}", f"The limit is {_MOST_TOTAL:g}.")
