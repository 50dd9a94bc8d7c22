"""Keeps a few replicates of each outcome as they stream past, and what else the figures need."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from yrep.checks.replication import Tap
from yrep.errors import YrepError
from yrep.inputs.draws import evenly_spaced
from yrep.inputs.outcomes import Outcome
from yrep.language.arrays import Array, Floats, Ints, Mask
from yrep.language.axes import Axis
from yrep.language.terms import Term
from yrep.references.reference import Reference
from yrep.results.design import MOST_LEVELS, Design, design_of
from yrep.results.netcdf_files import write
from yrep.spec.spec import Spec

MOST_REPLICATES, USUAL_VALUES = 200, 100_000
# The range of 20 replicates is a 90% band, which is worth more room.
BAND_REPLICATES, MOST_VALUES = 20, 1_000_000
_TALLIED_REPLICATES, _TALLIED_VALUES = 4000, 40_000_000


@dataclass(frozen=True)
class Tally:
    """How many of `n` replicates, the examples among them, gave each record more than each threshold."""

    thresholds: Floats
    # (thresholds, records)
    above: Array
    n: int


@dataclass(frozen=True)
class Examples:
    """An outcome's data, and a few of its replicates to draw."""

    variable: str
    observed: Floats | None
    replicates: Floats
    numbers: Ints
    design: Design = field(default_factory=Design)
    # Which records are censored on the right, in the data and in each replicate.
    censored: Mask | None = None
    replicates_censored: Mask | None = None
    tally: Tally | None = None

    def write(self, group: Any) -> None:
        """To a group of statistics.nc."""
        group.setncatts({"variable": self.variable})
        axes = (Axis("example", len(self.numbers), self.numbers), Axis("record", self.replicates.shape[1]))
        arrays = {
            "replicates": self.replicates,
            "data": self.observed,
            "replicates_censored": self.replicates_censored,
            "data_censored": self.censored,
        }
        for name, values in arrays.items():
            if values is not None:
                write(group, name, axes[-values.ndim :], values)
        if tally := self.tally:
            thresholds = Axis("threshold", len(tally.thresholds), tally.thresholds)
            write(group, "n_above", (thresholds, axes[1]), tally.above)
            group.setncattr("n_tallied", tally.n)
        self.design.write(group, axes[1])

    @classmethod
    def read(cls, group: Any) -> "Examples":
        def optional(name: str, dtype: type) -> Any:
            return group[name][...].astype(dtype) if name in group.variables else None

        tally = None
        if "n_above" in group.variables:
            tally = Tally(group["threshold"][...], group["n_above"][...], int(group.getncattr("n_tallied")))
        return cls(
            group.getncattr("variable"),
            optional("data", float),
            group["replicates"][...],
            group["example"][...],
            Design.read(group),
            optional("data_censored", bool),
            optional("replicates_censored", bool),
            tally,
        )


def keep_examples(reference: Reference, spec: Spec, every: bool) -> tuple[list[Examples], Tap]:
    """The examples are whole once the tap has seen every block."""
    keepers = [_Keeper(reference, outcome, term, spec, every) for outcome, term in reference.saved]

    def receive(block: range, outputs: Sequence[Array]) -> None:
        remaining = iter(outputs)
        for keeper in keepers:
            keeper.receive(block, *(next(remaining) for _ in keeper.terms))

    terms = [term for keeper in keepers for term in keeper.terms]
    only = np.unique(np.concatenate([keeper.tallied for keeper in keepers])) if keepers else None
    return [keeper.examples for keeper in keepers], Tap(terms, receive, only)


class _Keeper:
    def __init__(self, reference: Reference, outcome: Outcome, term: Term, spec: Spec, every: bool) -> None:
        size, n_rep = outcome.records.size, len(reference.supply.chains)
        scope = next((each for each in reference.scopes if each.outcome.name == outcome.name), None)
        design = design_of(outcome, scope, spec)
        thresholds = _thresholds(outcome.observed, design)
        count = min(MOST_REPLICATES, max(1, USUAL_VALUES // size, min(BAND_REPLICATES, MOST_VALUES // size)))
        tallied = count
        if thresholds.size:
            tallied = max(count, min(_TALLIED_REPLICATES, _TALLIED_VALUES // (size * thresholds.size)))
        self.tallied = np.arange(n_rep) if every else _chosen(n_rep, tallied, reference.weights, spec.seed)
        count = n_rep if every else min(count, len(self.tallied))
        seen = scope.event_seen if scope else None
        self.terms, censored = [term], None
        if seen is not None and _replicates_have(seen, reference):
            self.terms.append(seen)
            if (in_data := reference.kept(seen)).constant:
                censored = np.broadcast_to(in_data.value.reshape(-1) == 0, size)
        above = np.zeros((len(thresholds), size), np.int32)
        self.examples = Examples(
            outcome.name,
            outcome.observed,
            np.empty((count, size)),
            self.tallied[evenly_spaced(len(self.tallied), count)],
            design,
            censored,
            np.empty((count, size), bool) if len(self.terms) > 1 else None,
            Tally(thresholds, above, len(self.tallied)) if thresholds.size else None,
        )

    def receive(self, block: range, values: Floats, seen: Array | None = None) -> None:
        def within(numbers: Ints) -> tuple[slice, Ints]:
            part = slice(*np.searchsorted(numbers, [block.start, block.stop]))
            return part, numbers[part] - block.start

        examples = self.examples
        part, rows = within(examples.numbers)
        examples.replicates[part] = values[rows]
        if seen is not None and examples.replicates_censored is not None:
            examples.replicates_censored[part] = np.broadcast_to(seen, values.shape)[rows] == 0
        if examples.tally and (rows := within(self.tallied)[1]).size:
            tallied = values if np.array_equal(rows, np.arange(len(values))) else values[rows]
            for above, threshold in zip(examples.tally.above, examples.tally.thresholds, strict=True):
                above += (tallied > threshold).sum(axis=0, dtype=np.int32)


def _chosen(n_rep: int, count: int, weights: Floats | None, seed: int) -> Ints:
    if weights is None:
        return evenly_spaced(n_rep, min(n_rep, count))
    # Even spacing would keep step with the order in which the data sets were enumerated.
    return np.sort(np.random.default_rng(seed).choice(n_rep, count, p=weights))


def _thresholds(observed: Floats | None, design: Design) -> Floats:
    """The data's categories but the last, if the outcome may be binary or ordinal."""
    if observed is None or design.type in ("continuous", "count"):
        return np.empty(0)
    known = observed[~np.isnan(observed)]
    if not design.type and not (known == np.round(known)).all():
        return np.empty(0)
    levels = np.unique(known)
    if np.isin(levels, (0, 1)).all():
        return np.zeros(1)
    most = MOST_LEVELS if design.type else min(MOST_LEVELS, len(known) // 2)
    return levels[:-1] if len(levels) <= most and design.type != "categorical" else np.empty(0)


def _replicates_have(term: Term, reference: Reference) -> bool:
    """Stored records do not always say which were censored."""
    try:
        reference.replicated(term)
    except YrepError:
        return False
    return True
