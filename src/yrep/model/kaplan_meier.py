"""What the data say of the limits behind censoring by `event`: the reverse Kaplan-Meier estimate."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from yrep.language import labels
from yrep.language.arrays import Array, Floats, Ints, Mask
from yrep.model.drawing import Stream
from yrep.model.rounding import LimitCells

# The level at which censoring plainly differs between groups.
_PLAINLY = 0.001
# Ties matter once their meaning moves the number of censored records by this many standard deviations.
_TIES_MATTER = 0.5
_GUIDES_FOR_EACH_LIMIT = 32


class _LifeTable(NamedTuple):
    """For each distinct time: the records that are censored then, have their event then, and go on."""

    times: Floats
    censored: Array
    events: Array
    staying: Array

    def hazard(self, competing: bool = False) -> Floats:
        """Of censoring. An event precedes a censoring at its time, unless the times are rounded ones, within
        which the two are `competing` risks (Chiang's life table)."""
        if competing:
            ending = self.censored + self.events
            return np.asarray(1 - (self.staying / (self.staying + ending)) ** (self.censored / ending))
        return np.asarray(self.censored / np.maximum(self.staying + self.censored, 1))


@dataclass(frozen=True)
class FollowUp:
    """Each array has a value for each record."""

    times: Floats
    censored: Mask
    strata: Ints
    # The value below which a record would not be in the data, as under delayed entry.
    entry: Floats
    weights: Floats
    cells: LimitCells | None

    @property
    def earliest(self) -> Floats:
        """Each record is at risk from this recorded time on."""
        return np.fmin(self.cells.first_recorded(self.entry) if self.cells else self.entry, self.times)

    def tables(self) -> Iterator[tuple[Ints, _LifeTable]]:
        """Each stratum's records and its life table."""
        earliest, counted = self.earliest, ~np.isnan(self.times) & (self.weights > 0)
        for members in labels.members(self.strata):
            known = members[counted[members]]
            times, at = np.unique(self.times[known], return_inverse=True)
            weights = self.weights[known]
            censored, ending = np.bincount(at, weights * self.censored[known]), np.bincount(at, weights)
            entering = np.bincount(np.searchsorted(times, earliest[known]), weights, len(times))
            yield members, _LifeTable(times, censored, ending - censored, np.cumsum(entering - ending))

    def doubtful(self) -> int:
        """About how many records had their event and their limit at one time, or 0 if too few to matter."""
        both = censored = events = 0.0
        for _, table in self.tables():
            both += (table.censored * table.events / (table.censored + table.events + table.staying)).sum()
            censored, events = censored + table.censored.sum(), events + table.events.sum()
        sd = np.sqrt(censored * events / max(censored + events, 1))
        # One meaning censors none of them, and the other half.
        return round(both) if both / 2 > _TIES_MATTER * sd else 0

    def differs_over(self, groups: Ints) -> bool:
        """The log-rank test of the limits, within strata, in its conservative observed-minus-expected form."""
        from scipy.special import chdtrc

        expected, earliest = np.zeros(len(self.times)), self.earliest
        for members, table in self.tables():
            cumulative = np.append(0, np.cumsum(table.hazard()))
            known = members[~np.isnan(self.times[members])]
            first, last = (np.searchsorted(table.times, each[known]) for each in (earliest, self.times))
            expected[known] = cumulative.take(last + self.censored[known], mode="clip") - cumulative[first]
        counts, means = (np.bincount(groups, self.weights * each) for each in (self.censored, expected))
        # Groups with next to nothing expected would make the chi-square approximation raise false alarms.
        informative = means >= 1
        if informative.sum() < 2:
            return False
        statistic = ((counts - means)[informative] ** 2 / means[informative]).sum()
        return bool(chdtrc(informative.sum() - 1, statistic) < _PLAINLY)


class Limits:
    """Draws each record's limit, given that it is not before the record's entry."""

    def __init__(self, data: FollowUp) -> None:
        self._cells = data.cells
        self._entry = data.entry if np.isfinite(data.entry).any() else None
        # The strata's limits are laid end to end, and each record has its first among them.
        limits, hazards, n_limits = [], [], 0
        first, earliest = np.zeros(len(data.times), np.intp), data.earliest
        for members, table in data.tables():
            # What the data leave over goes to the last time.
            hazard = np.append(table.hazard(competing=bool(data.cells))[:-1], 1)
            limits.append((table.times if table.times.size else np.full(1, np.inf))[hazard > 0])
            hazards.append(hazard[hazard > 0])
            first[members] = n_limits + np.searchsorted(limits[-1][:-1], earliest[members])
            n_limits += len(limits[-1])
        self._limits, self._hazards = np.concatenate(limits), np.concatenate(hazards)
        is_certain = self._hazards == 1
        certain = np.flatnonzero(is_certain)
        self._last = certain[np.searchsorted(certain, first)]
        cumulative = np.cumsum(-np.log1p(-np.where(is_certain, 0, self._hazards)))
        # A guide table makes most of the search one look-up. The cumulative hazards are in its units.
        n_guides = _GUIDES_FOR_EACH_LIMIT * n_limits
        self._scale = n_guides / (cumulative[-1] + 1)
        self._cumulative = np.append(cumulative * self._scale, np.inf)
        self._start = np.append(0, self._cumulative)[first]
        self._guide = np.searchsorted(self._cumulative, np.arange(n_guides + 1), "right").astype(np.int32)

    def __call__(self, source: Stream) -> Floats:
        reached = source.rng.random((source.height, len(self._start)))
        np.log(np.subtract(1, reached, out=reached), out=reached)
        reached *= -self._scale
        reached += self._start
        at = self._guide.take(reached.astype(np.intp), mode="clip").astype(np.intp)
        behind = np.flatnonzero(self._cumulative.take(at) <= reached)
        at.put(behind, np.searchsorted(self._cumulative, reached.take(behind), "right"))
        limits: Floats = self._limits.take(np.minimum(at, self._last, out=at))
        if self._cells:
            limits = self._cells.unrounded(limits, self._hazards.take(at), source.rng.random(at.shape))
        return limits if self._entry is None else np.fmax(limits, self._entry)
