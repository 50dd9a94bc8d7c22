"""The replicates that the fit holds."""

from collections.abc import Mapping, Sequence

import numpy as np

from yrep.errors import YrepError, counted, listing
from yrep.inputs.finding import POSTERIOR, Stage
from yrep.inputs.names import OutcomeScope
from yrep.inputs.outcomes import Outcome
from yrep.inputs.variables import Variable
from yrep.language import labels
from yrep.language.arrays import Floats
from yrep.language.terms import Input, Substitution, Term, supplied
from yrep.references.reference import Reference
from yrep.references.supply import Supply, supply_for
from yrep.spec.spec import Spec

_PROBE_VALUES = 1 << 18
_MOST_CODES, _LEAST_VALUES, _MOST_COLUMNS = 12, 1000, 48


def stored_reference(
    stage: Stage, outcomes: Sequence[Outcome], parameters: Mapping[str, Variable], spec: Spec
) -> Reference:
    supply = supply_for(outcomes, parameters, (), spec)
    scopes = [OutcomeScope(outcome, outcomes, dict(parameters), spec) for outcome in outcomes]
    stored = {Input("outcome", outcome.name): stored_term(outcome) for outcome in outcomes}
    return Reference(
        label=f"stored {stage.name} replicates",
        account=stored_account(stage, outcomes, supply),
        supply=supply,
        scopes=scopes,
        replicated=Substitution(stored.get),
        saved=[(scope.outcome, scope.leaf(scope.outcome)) for scope in scopes],
        n_records={outcome.name: outcome.records.size for outcome in outcomes},
        outcome_notes={outcome.name: examine(outcome, supply, spec, stage) for outcome in outcomes},
    )


def stored_term(outcome: Outcome) -> Term:
    return supplied(Input("stored", outcome.name), (outcome.records,))


def stored_account(stage: Stage, outcomes: Sequence[Outcome], supply: Supply) -> dict[str, object]:
    paths = listing(outcome.replicates.path for outcome in outcomes if outcome.replicates)
    return {
        "kept": f"The replicates as they were saved in {paths}: {supply.describe()}.",
        "redrawn": "Nothing.",
        "refitted": "Nothing.",
        "assumed": f"That each replicate is one data set from the {stage.name} predictive distribution, "
        "recorded as the data were. The fit does not say whether its group effects were redrawn.",
    }


def examine(outcome: Outcome, supply: Supply, spec: Spec, stage: Stage = POSTERIOR) -> list[str]:
    """Refuse replicates that are the data, and note those that can mislead."""
    assert outcome.replicates
    key = Input("stored", outcome.name)
    supply.prepare([key])
    notes = []
    if spec.weights:
        notes.append(
            "a row's one stored replicate stands for all its records, "
            "so the replicates vary more than independent records would, which a model avoids"
        )
    if outcome.observed is None:
        return notes
    present = ~np.isnan(outcome.observed)
    observed, height = outcome.observed[present], max(4, _PROBE_VALUES // outcome.records.size)
    for start in range(0, len(supply.chains), height):
        replicates = supply.block(start, start + height, [key])[key].compress(present, axis=1)
        if outcome.levels and not spec.recording:
            notes += _coding(outcome, replicates)
        elif not spec.recording:
            _refuse_shifted_codes(outcome, replicates, observed)
        if not (replicates == observed).all():
            if start == 0 and not (replicates[0] == np.round(replicates[0])).all():
                notes += _pile_up(replicates, observed)
                # Beside a vague prior, the noise can be as nothing.
                notes += _means(replicates, observed, spec) if stage == POSTERIOR else []
            return notes
    raise YrepError(
        f"every replicate in {outcome.replicates.path} is a copy of the observed data",
        "Simulate them with the outcome unobserved: in NumPyro, call Predictive without the data.",
    )


def _coding(outcome: Outcome, replicates: Floats) -> list[str]:
    """Labels are numbered from 0, and Stan's and R's categories from 1."""
    assert outcome.levels and outcome.replicates
    codes, last = np.unique(replicates[~np.isnan(replicates)]), len(outcome.levels) - 1
    if not np.isin(codes, np.arange(last + 1)).all():
        raise YrepError(
            f"the categories of `{outcome.name}` count from 0 to {last}, and {outcome.replicates.path} "
            f"has {listing(labels.as_text(codes))}",
            "Give the outcome as the numbers that the model was fitted to, and remove `categories`.",
        )
    return [] if 0 in codes else [f"no replicate seen is {outcome.levels[0]}, coded 0: do they count from 1?"]


def _refuse_shifted_codes(outcome: Outcome, replicates: Floats, observed: Floats) -> None:
    """R's factors and Stan's categories count from 1, and most samplers from 0."""
    low, high = observed.min(), observed.max()
    if low not in (0, 1) or not low < high <= _MOST_CODES or replicates.size < _LEAST_VALUES:
        return
    shift = 1 - 2 * low
    if (replicates.min(), replicates.max()) != (low + shift, high + shift):
        return
    codes = labels.factorize(observed)[0]
    if len(codes) == high - low + 1 and np.isin(replicates, codes + shift).all():
        assert outcome.replicates
        raise YrepError(
            f"`{outcome.name}` is coded {low:g} to {high:g}, and {outcome.replicates.path} "
            f"{low + shift:g} to {high + shift:g}",
            f"Code them alike, or write `recording: [report: y {'+' if low else '-'} 1]` to recode the replicates.",
        )


def _means(replicates: Floats, observed: Floats, spec: Spec) -> list[str]:
    """Fitted means are never 0, and vary with the few parameters alone, where replicates have noise of their own."""
    is_count = (observed == np.round(observed)).all() and np.mean(observed == 0) > 0.05
    # A recording step can make zeros of positive values.
    is_mean = bool(is_count and not spec.recording and replicates.min() > 0)
    some = replicates[: 2 * _MOST_COLUMNS, :: 1 + replicates.shape[1] // _MOST_COLUMNS]
    some = some - some.mean(axis=0)
    sizes = np.abs(some).max(axis=0)
    varying = (sizes > 0) & (sizes < np.inf)
    some = some[:, varying] / sizes[varying]
    if not is_mean and min(some.shape) >= 12:
        singular = np.linalg.svd(some, compute_uv=False)
        is_mean = singular[len(singular) // 3] < 1e-4 * singular[0]
    note = "the replicates look like fitted means, as from posterior_epred, which lack the data's noise"
    return [note] if is_mean else []


def _pile_up(replicates: Floats, observed: Floats) -> list[str]:
    """Continuous replicates equal the data only where a limit, or the data themselves, went in."""
    hits = (replicates == observed) & (observed != 0)
    piled = int((np.count_nonzero(hits, axis=0) >= max(2, len(hits) / 10)).sum())
    if not piled:
        return []
    others = np.sort(replicates[~hits & (replicates != 0)])
    if np.count_nonzero(np.diff(others) > 0) < 0.9 * others.size:
        return []
    return [
        f"replicates pile up on the observed values of {counted(piled, 'record')}, as under censoring: "
        "if only those records can be censored in a replicate, this check can raise a false alarm"
    ]
