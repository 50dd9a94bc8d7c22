"""What one record is compared with when the law drops records, or censors them at limits that it draws."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from yrep.inputs.names import OutcomeScope
from yrep.language.arrays import Array, Floats, Mask
from yrep.language.elementwise import apply
from yrep.language.terms import Input, Term, supplied
from yrep.model.recording import bind_steps, record, recorded_limits
from yrep.references.reference import Reference
from yrep.spec.recording import Step


def incomplete_records(
    reference: Reference, scope: OutcomeScope, written: Sequence[Step]
) -> tuple[Term, Term | None, Mask | None]:
    """The replicated record; and under censoring by `event`, the record without that step, and the observed
    records that it censored. A replicate that `select` drops is NaN."""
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
    censored = flag.value.reshape(-1) == 1
    for i, step in enumerate(steps):
        if step.kind == "censor":
            # No replicate lies above a known limit: there the record ties with them.
            censored &= outcome.observed != recorded_limits(steps, i, scope)[1]
    return if_selected(recorded), if_selected(state.value), censored


def _without_flag(step: Step) -> Step:
    return replace(step, expressions={key: each for key, each in step.expressions.items() if key != "flag"})


def _kept(values: Floats, selected: Array) -> Floats:
    return np.where(selected == 1, values, np.nan)
