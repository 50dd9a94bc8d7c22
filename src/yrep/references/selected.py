"""Replicates that yrep saved under `select`, in which NaN is a record that the data set lacks."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from yrep.inputs.finding import Stage
from yrep.inputs.outcomes import Outcome
from yrep.inputs.variables import Variable
from yrep.language.elementwise import apply
from yrep.language.terms import Input, Substitution, Term, constant, supplied
from yrep.references.reference import Reference
from yrep.references.stored import stored_reference, stored_term
from yrep.spec.spec import Spec

# The attribute of such a variable.
DROPPED = "yrep_dropped"


def drops_records(outcome: Outcome) -> bool:
    return outcome.replicates is not None and DROPPED in outcome.replicates.attrs


def selected_reference(
    stage: Stage, outcomes: Sequence[Outcome], parameters: Mapping[str, Variable], spec: Spec
) -> Reference:
    reference = stored_reference(stage, [_filled(each) for each in outcomes], parameters, spec)
    in_replicates: dict[Input, Term] = {}
    in_data: dict[Input, Term] = {}
    n_records = dict(reference.n_records)
    for outcome, scope in zip(outcomes, reference.scopes, strict=True):
        if drops_records(outcome):
            source, axes = Input("selected", outcome.name), (outcome.records,)
            scope.selected = supplied(source, axes, kind="condition")
            in_replicates[source] = apply(
                scope, lambda y: y == y, [stored_term(outcome)], "condition", smooth=False
            )
            if outcome.observed is not None:
                in_data[source] = constant(own := ~np.isnan(outcome.observed), axes)
                n_records[outcome.name] = int(own.sum())
    selected = Substitution(in_replicates.get)
    return replace(
        reference,
        label=f"{reference.label}, after select",
        replicated=lambda term: selected(reference.replicated(term)),
        kept=Substitution(in_data.get),
        saved=[(outcome, term) for outcome, (_, term) in zip(outcomes, reference.saved, strict=True)],
        n_records=n_records,
    )


def _filled(outcome: Outcome) -> Outcome:
    """A missing outcome would be masked in the replicates too. These are never selected, so any value will do."""
    if outcome.observed is None or not drops_records(outcome):
        return outcome
    observed = outcome.observed
    return replace(outcome, observed=np.where(np.isnan(observed), np.nanmin(observed), observed))
