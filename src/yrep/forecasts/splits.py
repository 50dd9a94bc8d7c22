"""Which records each fold trains on, and which it withholds."""

from dataclasses import dataclass

import numpy as np

from yrep.errors import YrepError, counted
from yrep.language.arrays import Ints, Mask

DEFAULT_FOLDS = 5


@dataclass(frozen=True)
class Fold:
    """A record trains if its code is in `training`, unless it is the fold's own."""

    codes: Ints
    training: range
    withheld: range

    @property
    def test(self) -> Mask:
        return self._among(self.withheld)

    @property
    def train(self) -> Mask:
        return self._among(self.training) & ~self.test

    def _among(self, span: range) -> Mask:
        return (self.codes >= span.start) & (self.codes < span.stop)


def by_record(
    ranks: Ints, strata: Ints, groups: Ints | None, n_folds: int | None, rng: np.random.Generator
) -> list[Fold]:
    """Deals the records out like cards, stratum by stratum, so that folds and strata are even to within one.

    Every group stays in every training set, so a group's only record is never withheld.
    """
    keys = [rng.permutation(len(ranks))[ranks], strata]
    dealt = np.ones(len(ranks), bool)
    if groups is not None:
        keys.insert(1, rng.permutation(int(groups.max()) + 1)[groups])
        dealt = np.bincount(groups)[groups] > 1
    order = np.lexsort(keys)
    order = order[dealt[order]]
    n_folds = _n_folds(n_folds, len(order), "record")
    hands = np.arange(len(order)) % n_folds
    if groups is not None:
        _spread(hands, groups[order], strata[order])
    codes = np.full(len(ranks), n_folds)
    codes[order] = hands
    return _each_in_turn(codes, n_folds)


def _spread(hands: Ints, groups: Ints, strata: Ints) -> None:
    """Swaps records until no group lies within one fold, as one that crosses strata can."""
    order = np.argsort(groups, kind="stable")
    ends = np.searchsorted(groups[order], np.arange(groups.max() + 2))

    def members(group: int) -> Ints:
        return order[ends[group] : ends[group + 1]]

    def can_move(record: int, fold: int) -> bool:
        own = members(groups[record])
        return bool(hands[record] != fold and (hands[own[own != record]] != fold).any())

    apart = np.bincount(groups, hands != hands[order[ends[groups]]])
    for own in map(members, np.flatnonzero((apart == 0) & (np.diff(ends) > 0)).tolist()):
        fold = hands[own[0]]
        if (hands[own] != fold).any():
            continue
        # Within a stratum if possible. Since the folds are even in size, some swap always exists.
        spans = [(record, *np.searchsorted(strata, [strata[record], strata[record] + 1])) for record in own]
        record, other = next(
            (record, other)
            for record, start, stop in [*spans, (own[0], 0, len(hands))]
            for step in range(stop - start)
            if can_move(other := start + (record - start + step) % (stop - start), fold)
        )
        hands[record], hands[other] = hands[other], fold


def by_group(groups: Ints, strata: Ints, n_folds: int | None, rng: np.random.Generator) -> list[Fold]:
    """The largest group first, each to the fold that has the least of its strata, and then the fewest records."""
    n_records, totals = np.bincount(groups), np.bincount(strata)
    n_folds = _n_folds(n_folds, len(n_records), "group")
    shuffled = rng.permutation(len(n_records))
    # The strata that each group has, one group after another, and its records in each.
    cells, counts = np.unique(groups * len(totals) + strata, return_counts=True)
    ends = np.searchsorted(cells, len(totals) * np.arange(len(n_records) + 1)).tolist()
    cells %= len(totals)
    shares = (counts / totals[cells])[:, None]
    held, sizes = np.zeros((len(totals), n_folds)), np.zeros(n_folds)
    fold_of = np.empty(len(n_records), np.intp)
    for group in shuffled[np.argsort(-n_records[shuffled], kind="stable")].tolist():
        own = slice(ends[group], ends[group + 1])
        crowding = (held[cells[own]] * shares[own]).sum(axis=0)
        fold = fold_of[group] = np.lexsort([sizes, crowding])[0]
        held[cells[own], fold] += counts[own]
        sizes[fold] += n_records[group]
    return _each_in_turn(fold_of[groups], n_folds)


def by_time(steps: Ints, horizon: int, window: int | None, n_folds: int | None) -> list[Fold]:
    """Rolling origins, earliest first. `steps` numbers the distinct times from 0."""
    n_times, least = int(steps.max()) + 1, window or 1
    if n_folds is None:
        # Unless asked, no fold trains on less than half of the times.
        n_folds = max(1, min(DEFAULT_FOLDS, (n_times - (window or (n_times + 1) // 2)) // horizon))
    if n_folds * horizon + least > n_times:
        most = (n_times - least) // horizon
        raise YrepError(
            f"{counted(n_folds, 'fold')} with a horizon of {horizon} and {counted(least, 'time')} to train on "
            f"need {n_folds * horizon + least} distinct times, and the data have {n_times}",
            (f"Ask for at most {counted(most, 'fold')}, or shorten " if most > 0 else "Shorten ")
            + ("the horizon or the window." if window else "the horizon."),
        )
    starts = range(n_times - n_folds * horizon, n_times, horizon)
    return [Fold(steps, range(at - window if window else 0, at), range(at, at + horizon)) for at in starts]


def _n_folds(asked: int | None, n_units: int, noun: str) -> int:
    if n_units < 2:
        remedy = "A split needs at least two, so that one can train while the other is withheld."
        raise YrepError(f"only {counted(n_units, noun)} can be withheld", remedy)
    if asked is not None and not 2 <= asked <= n_units:
        problem = (
            f"{counted(asked, 'fold')} of {counted(n_units, noun)} would leave a training or test set empty"
        )
        raise YrepError(problem, f"Ask for 2 to {n_units} folds.")
    return asked or min(DEFAULT_FOLDS, n_units)


def _each_in_turn(codes: Ints, n_folds: int) -> list[Fold]:
    return [Fold(codes, range(n_folds + 1), range(fold, fold + 1)) for fold in range(n_folds)]
