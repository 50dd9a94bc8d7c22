"""What one record is compared with when the law drops records, or censors them at limits that it draws."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from yrep.inputs.names import OutcomeScope
from yrep.language.arrays import Array, Floats
from yrep.language.elementwise import apply
from yrep.language.terms import Input, Term, constant, supplied
from yrep.model.recording import BoundStep, at_drawn_limit, bind_steps, limit_cells, record
from yrep.references.reference import Reference
from yrep.spec.recording import Step


def incomplete_records(
    reference: Reference, scope: OutcomeScope, written: Sequence[Step]
) -> tuple[Term, Term | None, Floats | None]:
    """The replicated record; and under censoring by `event`, the record without that step, and `Predictions.censored`.
    A replicate that `select` drops is NaN."""
    outcome = scope.outcome
    recorded = scope.leaf(outcome)
    if outcome.replicates and scope.spec.replicates_are != "latent":
        return recorded, None, None
    others = [_without_flag(step) for step in written if "event" not in step.expressions]
    steps = bind_steps(others, scope)
    # A data set's own selection is of the population alone, so that of the observed records is drawn here.
    state = record(steps, scope, None)

    def if_selected(term: Term) -> Term:
        return term if state.selected is None else apply(scope, _kept, [term, state.selected])

    if len(others) == len(written):
        return if_selected(recorded), None, None
    flag = reference.kept(supplied(Input("right_censored", outcome.name), (scope.records,)))
    assert outcome.observed is not None
    # No replicate lies above a known limit: there the record ties with them.
    censored = at_drawn_limit(constant(outcome.observed, (scope.records,)), flag, steps, scope).value[0] == 1
    # The column of events cannot be bound again, so the flags stand for it.
    seen, bound = {"event": constant(flag.value[0] != 1, (scope.records,))}, iter(steps)
    every = [BoundStep(step, seen) if "event" in step.expressions else next(bound) for step in written]
    cells = limit_cells(every, scope)
    beyond = cells.beyond(outcome.observed) if cells else 0
    return if_selected(recorded), if_selected(state.value), np.where(censored, beyond, np.nan)


def _without_flag(step: Step) -> Step:
    return replace(step, expressions={key: each for key, each in step.expressions.items() if key != "flag"})


def _kept(values: Floats, selected: Array) -> Floats:
    return np.where(selected == 1, values, np.nan)
