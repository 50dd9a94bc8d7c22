"""The records of an outcome with their replicates, turned round so that each record has all its draws."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal
from weakref import WeakKeyDictionary

import numpy as np

from yrep.checks.ensemble import Ensemble
from yrep.checks.replication import Tap
from yrep.errors import counted, listing, located
from yrep.inputs.by_record import ByRecord, Spool, needs_copy, stored_by_record
from yrep.inputs.columns import Columns, spelt_like
from yrep.inputs.draws import pair_draws
from yrep.inputs.expansion import ExpandedColumns, check_size
from yrep.inputs.long_text import put_away
from yrep.inputs.names import OutcomeScope
from yrep.language import labels
from yrep.language.arrays import Array, Floats, Ints, Mask
from yrep.language.axes import Records, is_identity
from yrep.language.terms import Input, Term
from yrep.references.reference import Reference
from yrep.spec.recording import Step
from yrep.spec.spec import Spec

if TYPE_CHECKING:
    from yrep.model.distributions import Law

# Listed categories have an order, of their numbers or in the spec, which may or may not mean anything.
Categories = Literal["binary", "ordered", "listed", "unordered"]
# Several steps of a check ask for the same ids.
_numbered: WeakKeyDictionary[Records, Array] = WeakKeyDictionary()


@dataclass(frozen=True)
class Predictions:
    """Every array, and every source, has one entry for each of `records`."""

    scope: OutcomeScope
    # Positions among the scope's records. One that stands for several is repeated.
    records: Ints
    ids: Array
    # NaN where the outcome is missing, and None if there are no data.
    observed: Floats | None
    replicates: ByRecord | None = None
    # Under censoring by `event`: the replicates without that step, and for the records that it censored, the
    # share of their ties that lies beyond the limit; NaN for the others.
    uncensored: ByRecord | None = None
    censored: Floats | None = None
    # Whether a NaN is a replicate that `select` dropped.
    selective: bool = False
    # The probability of each replicate, where they are every possible data set.
    probabilities: Floats | None = None
    # The records that get no score or PIT even if they have a value, as at the start of a series.
    unscored: Mask | bool = False

    @property
    def variable(self) -> str:
        return self.scope.outcome.name

    @property
    def missing(self) -> Mask:
        return np.zeros(len(self.records), bool) if self.observed is None else np.isnan(self.observed)

    @cached_property
    def present(self) -> Mask:
        """The records that are checked."""
        return ~(self.missing | self.unscored)

    @property
    def steps(self) -> Sequence[Step]:
        return self.scope.spec.steps(self.variable)

    @property
    def categories(self) -> Categories | None:
        """What its labels or its family say of the outcome, if they say that it is not a quantity."""
        levels = self.scope.outcome.levels
        reported = any(step.kind == "report" for step in self.steps)
        family = law.name if not reported and (law := law_of(self.scope)) else ""
        if family == "bernoulli" or (levels and len(levels) <= 2):
            return "binary"
        if family == "ordered_logistic":
            return "ordered"
        if levels and not self.scope.spec.categories:
            return "unordered"
        return "listed" if levels or family == "categorical" else None

    def ensemble(self, draws: Floats, weights: Floats | None = None) -> Ensemble:
        weights = self.probabilities if weights is None else weights
        if self.selective:
            weights = np.where(np.isnan(draws), 0.0, 1 if weights is None else weights)
        return Ensemble(draws, weights, exact=self.probabilities is not None)

    def named(self, which: Mask) -> str:
        """Some records, for a message."""
        return f"{counted(int(which.sum()), 'record')} of `{self.variable}` ({listing(self.ids[which])})"


def law_of(scope: OutcomeScope) -> "Law | None":
    """The family that the outcome is simulated from."""
    model, name = getattr(scope, "model", None), scope.outcome.name
    if model is None or scope.outcome.replicates or scope.spec.simulate or name not in model.lines:
        return None
    return model.law(name)[0] if model.lines[name].random else None


def record_ids(columns: Columns, spec: Spec) -> Array:
    """As text: the spec's `id`, else the record's label, else its position from 0."""
    records = columns.records
    if spec.id and all(spelt_like(name, columns.names()) for name in spec.id):
        with located(spec.where("id")):
            parts = [columns.required(spelt_like(name, columns.names()) or name) for name in spec.id]
    elif not all(part.numbered for part in records.parts):
        parts = [_taken(part.coordinate, records.positions(i)) for i, part in enumerate(records.parts)]
    else:
        return _positions(records)
    ids = labels.joined(parts)
    put_away()
    return ids


def _positions(records: Records) -> Array:
    if records not in _numbered:
        # NumPy would leave room for 21 digits.
        _numbered[records] = np.arange(records.size).astype(f"U{len(str(records.size))}")
    return _numbered[records]


def _taken(values: Array, positions: Ints) -> Array:
    """Labels are large, and nothing changes them in place."""
    return values if is_identity(positions, len(values)) else values[positions]


def described(scope: OutcomeScope, spec: Spec, records: Ints | None = None) -> Predictions:
    """Without replicates. `records` picks and orders the scope's; by default they are all of the data's.

    Under `weights`, each record that a row stands for has its own entry, and `/1`, `/2`... after its id.
    """
    columns = scope.columns
    base = columns.base if isinstance(columns, ExpandedColumns) else columns
    rows = columns.rows if isinstance(columns, ExpandedColumns) else np.arange(scope.records.size)
    own = np.arange(len(rows))
    if scope.weights is not None:
        check_size(scope.weights.sum(), "`weights`", spec.where("weights"))
        own = rows = np.repeat(own, scope.weights.astype(np.intp))
    ids = _taken(record_ids(base, spec), rows)
    if spec.weights:
        ids = labels.joined([ids, labels.turns(rows) + 1])
    if records is not None:
        first, last = np.searchsorted(own, records), np.searchsorted(own, records, "right")
        taken = np.repeat(last - np.cumsum(last - first), last - first) + np.arange((last - first).sum())
        own, ids = own[taken], ids[taken]
    observed = scope.outcome.observed
    return Predictions(scope, own, ids, None if observed is None else _taken(observed, own))


def predictions_of(
    reference: Reference,
    scope: OutcomeScope,
    spec: Spec,
    jobs: int | None = None,
    records: Ints | None = None,
    scored: bool = True,
    passing: bool = True,
) -> tuple[Predictions, list[Tap]]:
    """The replicates can be read once the taps, if there are any, have seen every block of a run.

    Without `scored`, only what the summaries and the PIT need is kept. With `passing`, a run reads every
    replicate anyway, so a stored variable that must be copied is copied from that.
    """
    bare = replace(described(scope, spec, records), probabilities=reference.weights)
    taps: list[Tap] = []

    def source(term: Term) -> ByRecord:
        supply, outcome, at = reference.supply, scope.outcome, bare.records
        replicated = reference.replicated(term)
        if not replicated.function and replicated.inputs == {Input("stored", outcome.name)}:
            assert supply.leader and outcome.replicates
            draws = pair_draws(supply.leader, outcome.replicates, spec.draw_stride)[supply.chosen]
            positions = at if outcome.positions is None else outcome.positions[at]
            if not (passing and needs_copy(outcome.replicates, positions)):
                return stored_by_record(outcome.replicates, draws, positions, jobs)
        spool = Spool(len(supply.chains), len(at))
        every = len(at) == scope.records.size and labels.counts_from(at, 0)

        def receive(block: range, outputs: Sequence[Array]) -> None:
            values = np.broadcast_to(outputs[0], (len(block), scope.records.size))
            spool.write(block.start, values if every else values.take(at, axis=1))

        taps.append(Tap([term], receive))
        return spool

    recorded, uncensored = scope.leaf(scope.outcome), None
    if scope.selected is not None or scope.event_seen is not None:
        from yrep.checks.incomplete_records import incomplete_records

        recorded, uncensored, censored = incomplete_records(reference, scope, bare.steps)
        censored = None if censored is None else censored[bare.records]
        bare = replace(bare, censored=censored, selective=scope.selected is not None)
    return replace(
        bare,
        replicates=source(recorded) if scored or not uncensored else None,
        uncensored=source(uncensored) if uncensored else None,
    ), taps
