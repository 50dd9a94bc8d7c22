"""The data sets that independent records can make, if each has a list of possible values."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from yrep.families.combinators import Coded
from yrep.families.numerics import log_gamma, times
from yrep.families.vectors import Multinomial
from yrep.language.arrays import Array, Floats, Ints, Mask
from yrep.language.program import Program
from yrep.language.terms import Input, numeric
from yrep.model.inclusion import checked_chance
from yrep.model.record_laws import probability
from yrep.model.recording import Recorded
from yrep.references.classical.counting import splits, tables
from yrep.references.classical.enumeration import Maker, Part
from yrep.references.classical.strata import Strata, refined
from yrep.references.classical.sums import FLOAT_DEPTH, Counts
from yrep.references.classical.symmetry import Likeness

_MOST_GRID_VALUES = 1 << 21
# Past this many unbounded counts that nothing censors, there are always too many data sets.
_MOST_UNBOUNDED = 4
# Where truncation keeps less than this log probability, that of its intervals may have underflowed.
_LEAST_INCLUDED = -600


@dataclass(frozen=True)
class _Grid:
    """Each is (values, records)."""

    unrecorded: Floats
    recorded: Floats
    log_mass: Floats


@dataclass(frozen=True)
class Independent:
    """One outcome. Its parts give values before the recording law, one for each record that the law can make."""

    name: str
    law: Any
    # Terms of the unrecorded value alone; None without a recording law.
    recorded: Recorded | None
    present: Mask
    # Records with equal keys have one distribution.
    keys: list[Array]
    # Where its records start among those of all the outcomes.
    start: int
    # For a continuous family, the values between which the record is constant, as (edges, records).
    edges: Floats | None

    def makers(self, alike: Likeness) -> Iterator[Maker] | None:
        """None if the family has no list of values."""
        size = len(self.present)
        classes = alike.classes[self.start : self.start + size]
        counts = None if self.recorded else Counts.of(self.law, size)
        if isinstance(self.law, Multinomial):
            made = self._multinomial() if self.present.all() and not self.recorded else None
        elif counts:
            made = self._totals(counts, replace(alike, classes=classes).for_totals(counts.trials))
        else:
            made = self._multisets(self._grid, refined(classes, self.keys)) if self._grid else None
        return made and (partial(self._moved, make) for make in made)

    def _moved(self, make: Maker, limit: int) -> Part | None:
        part = make(limit)
        return part and replace(part, records=part.records + self.start)

    def _classes(self, classes: Ints, certain: Floats) -> tuple[Maker, Iterator[Ints]]:
        """The part of the records that have one value, and the others in their classes."""
        free = np.isnan(certain) & self.present
        held = np.flatnonzero(~free)
        return lambda limit: Part(held, 1, lambda index: certain[held][None]), Strata(classes, free).members()

    def _totals(self, counts: Counts, classes: Ints) -> Iterator[Maker]:
        def make(records: Ints, limit: int) -> Part | None:
            own = counts.at(records)
            if not own.moments()[1].sum() < limit**2:
                return None
            low, high = own.total_window()
            if high - low > limit + 2 * FLOAT_DEPTH:
                return None
            log_mass = own.total_log_mass(np.arange(low, high + 1))
            possible = np.flatnonzero(log_mass > -FLOAT_DEPTH)
            totals = low + possible
            fill = own.filling(np.zeros(len(records), np.intp), high)
            return Part(
                records, len(totals), lambda index: fill(totals[index, None]), log_mass[possible].take
            )

        held, members = self._classes(classes, counts.certain)
        yield held
        yield from (partial(make, each) for each in members)

    def _multisets(self, grid: _Grid, classes: Ints) -> Iterator[Maker]:
        def make(records: Ints, limit: int) -> Part | None:
            """A way is how many of the records have each value."""
            size, column = len(records), records[0]
            rows = np.flatnonzero(possible[:, column])
            _, first, codes = np.unique(grid.recorded[rows, column], True, True)
            values = grid.unrecorded[rows[first], column]
            log_mass = np.full(len(values), -np.inf)
            np.logaddexp.at(log_mass, codes, grid.log_mass[rows, column])
            if (found := splits(np.full((1, len(values)), size), size, limit)) is None:
                return None
            values, log_mass = np.append(values, 0), np.append(log_mass, 0)
            log_factorials = log_gamma(np.arange(1.0, size + 2))

            def data(index: Ints) -> Floats:
                return np.repeat(values[found.cells[index]], found.amounts[index].ravel()).reshape(-1, size)

            def log_weights(index: Ints) -> Floats:
                amounts = found.amounts[index]
                return np.asarray(
                    (amounts * log_mass[found.cells[index]] - log_factorials[amounts]).sum(axis=1)
                )

            return Part(records, len(found.cells), data, log_weights)

        possible = grid.log_mass > grid.log_mass.max(axis=0) - FLOAT_DEPTH
        likeliest = grid.log_mass.argmax(axis=0), np.arange(len(classes))
        single = ((grid.recorded == grid.recorded[likeliest]) | ~possible).all(axis=0)
        held, members = self._classes(classes, np.where(single, grid.unrecorded[likeliest], np.nan))
        yield held
        yield from (partial(make, each) for each in members)

    def _multinomial(self) -> Iterator[Maker]:
        (width,) = self.law.event_shape
        n_rows = len(self.present) // width
        chances = np.broadcast_to(self.law.p.reshape(-1, width), (n_rows, width))
        trials = np.broadcast_to(np.ravel(self.law.n), n_rows).astype(np.intp)

        def make(row: int, limit: int) -> Part | None:
            caps = np.where(chances[row] > 0, trials[row], 0)
            if (found := tables(np.array([trials[row], caps.sum() - trials[row]]), caps, limit)) is None:
                return None

            def data(index: Ints) -> Floats:
                return found.counts(index)[:, 0].astype(float)

            def log_weights(index: Ints) -> Floats:
                counts = data(index)
                return np.asarray((times(counts, np.log(chances[row])) - log_gamma(counts + 1)).sum(axis=1))

            return Part(row * width + np.arange(width), len(found), data, log_weights)

        return (partial(make, row) for row in range(n_rows))

    @cached_property
    def _grid(self) -> _Grid | None:
        """Every value whose probability a float can hold."""
        law, size = self.law, len(self.present)
        if law.event_ndim or not law.discrete:
            return None if self.edges is None else self._between(self.edges)
        if isinstance(law, Coded):
            return self._at(np.broadcast_to(law.values[:, None], (len(law.values), size)))
        low, high = (np.where(self.present, np.ravel(end), 0) for end in law.support())
        needed = (high - low).max() + 1
        if not law.whole or (needed == np.inf and not self.recorded and self.present.sum() > _MOST_UNBOUNDED):
            return None
        height = min(needed, 256)
        while height * size <= _MOST_GRID_VALUES:
            unrecorded = low + np.arange(height)[:, None]
            grid = self._at(unrecorded)
            before = law.logpdf(unrecorded)
            has_all = np.exp(before).sum(axis=0) > 1 - 1e-9
            has_all &= before[-1] < grid.log_mass.max(axis=0) - FLOAT_DEPTH
            if height == needed or has_all[self.present].all():
                # A record that is never included is for the simulation to report.
                return grid if np.isfinite(grid.log_mass.max(axis=0))[self.present].all() else None
            height = min(needed, 2 * height)
        return None

    def _between(self, edges: Floats) -> _Grid | None:
        """One value stands for each interval. An edge is a value too, since a hurdle has mass at one."""
        infinite = np.full((1, edges.shape[1]), np.inf)
        low, high = np.concatenate([-infinite, edges]), np.concatenate([edges, infinite])
        inside = np.where(np.isinf(low), high - 1 - np.abs(high), low + 1 + np.abs(low))
        inside = np.where(np.isinf(low) | np.isinf(high), np.nan_to_num(inside, nan=0), (low + high) / 2)
        within = probability(self.law, low, high, False, False)
        at_edges = probability(self.law, edges, edges, True, True) * (low[:-1] < edges)
        grid = self._at(np.concatenate([inside, edges]), np.log(np.concatenate([within, at_edges])))
        return grid if (grid.log_mass.max(axis=0) > _LEAST_INCLUDED)[self.present].all() else None

    def _at(self, unrecorded: Floats, log_mass: Floats | None = None) -> _Grid:
        log_mass, values = self.law.logpdf(unrecorded) if log_mass is None else log_mass, unrecorded
        if recorded := self.recorded:
            terms = [recorded.value, *([numeric(recorded.chance)] if recorded.chance else [])]
            values, *chance = Program(terms).run({Input("unrecorded", self.name): unrecorded})
            for each in chance:
                log_mass = log_mass + np.log(checked_chance(np.where(log_mass > -np.inf, each, 0), ""))
        return _Grid(unrecorded, values, log_mass)
