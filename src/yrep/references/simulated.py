"""Replicates that a model simulates, or that pass through a recording law."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from yrep.engine.blocks import blocks_of
from yrep.errors import YrepError, listing
from yrep.inputs.finding import PRIOR, Finder
from yrep.inputs.outcomes import Outcome
from yrep.inputs.variables import Variable
from yrep.language import axes as axis_tools
from yrep.language.elementwise import apply
from yrep.language.terms import Term, in_order
from yrep.model.categories import assumed_order
from yrep.model.recursion import Recursion
from yrep.model.setting import Setting, expanded_setting
from yrep.model.simulation import Simulation
from yrep.references import stored
from yrep.references.reference import Reference, SavedOutcome
from yrep.references.supply import RUN_BYTES, Runs, Supply, supply_for
from yrep.references.verification.suitability import unsuited_records
from yrep.references.verification.verifier import Verifier

# The heights of blocks and runs fix the random streams, so changing them changes results.
_MOST_HEIGHT, _COMMAND_HEIGHT = 512, 4
# Many small replicates get taller blocks, as long as there are this many for the threads to share.
_LEAST_BLOCKS = 20
# A step should have the first number of values, and has the second if memory holds their paths.
_STEP_VALUES, _WIDE_STEP_VALUES = 8192, 65536
# Runs get shorter to keep their scratch file to these bytes, but no shorter than this, or time would be quadratic.
_SCRATCH_BYTES, _LEAST_STEP_VALUES = 2 << 30, 1024
# For the past that a run's lags reach, and the effects that it looks up.
_HELD_BYTES = 32 << 20


def modelled_reference(
    finder: Finder,
    outcomes: Sequence[Outcome],
    parameters: Mapping[str, Variable],
    sampled: Sequence[Variable],
) -> Reference:
    spec, stage, fit = finder.spec, finder.stage, finder.fit
    simulated = [outcome for outcome in outcomes if outcome.replicates is None]
    held = [outcome for outcome in outcomes if outcome.replicates]
    afresh = stage == PRIOR and bool(simulated)
    _refuse_mixtures(held, afresh, finder)
    shapes = {**fit.draws("posterior"), **finder.parameters} if afresh else parameters
    saved = {} if afresh else parameters
    base = Setting(spec, outcomes, saved, shapes, afresh)
    simulation = Simulation(expanded_setting(base))
    supply = supply_for(outcomes, saved, () if afresh else sampled, spec)
    reference = simulated_reference(simulation, supply, outcomes)

    account = dict(reference.account)
    if held and not simulated:
        account = stored.stored_account(stage, held, supply) | {"recording": account["recording"]}
    notes: list[str] = []
    by_outcome = {outcome.name: unsuited_records(base, outcome.name) for outcome in outcomes}
    verified: Any = ()
    if spec.model and stage != PRIOR:
        verifier = Verifier(base, fit, supply)
        account |= verifier.run()
        verified = account["verified"]
        notes = verifier.notes
    for outcome in outcomes:
        if outcome.replicates:
            by_outcome[outcome.name] += stored.examine(outcome, supply, spec, stage)
        elif outcome.name not in base.model.lines or base.model.lines[outcome.name].text not in verified:
            by_outcome[outcome.name] += reference.outcome_notes[outcome.name]

    label = f"{'simulated' if simulated else 'stored'} {stage.name} replicates"
    if simulated and supply.leader and supply.leader.n_draws == 1:
        label = "replicates simulated from a fit of one draw, a plug-in"
    return replace(
        reference,
        label=label + reference.label,
        account=account,
        outcome_notes=by_outcome,
        notes=notes,
    )


def simulated_reference(simulation: Simulation, supply: Supply, outcomes: Sequence[Outcome]) -> Reference:
    """Its label has only the clauses on regenerating and recording. `outcomes` have the rows of the data."""
    setting, spec = simulation.setting, simulation.spec
    label = f", regenerating {listing(spec.regenerate)}" if setting.model.redrawn else ""
    if steps := dict.fromkeys(step.step.kind for each in setting.steps.values() for step in each):
        label += f", after {listing(steps)}"
    scopes = list(setting.model.scopes.values())
    height = _height(simulation, len(supply.chains))
    return Reference(
        label=label,
        account=_account(simulation, supply.describe() if supply.leader else ""),
        supply=supply.in_runs(_runs(simulation.stepped, height)) if simulation.stepped and height else supply,
        scopes=scopes,
        replicated=simulation.replicated,
        saved=[_as_saved(setting, scope.outcome.name) for scope in scopes],
        n_records={outcome.name: outcome.records.size for outcome in outcomes},
        outcome_notes={outcome.name: _order_of_labels(setting, outcome) for outcome in outcomes},
        kept=setting.kept,
        check_groups=setting.check_groups,
        height=height,
        simulated=bool(setting.model.simulated),
        keeps_parameters=not setting.model.redrawn,
        serial=bool(spec.simulate and spec.simulate.function),
    )


def _order_of_labels(setting: Setting, outcome: Outcome) -> list[str]:
    if not outcome.levels or outcome.replicates or setting.spec.simulate:
        return []
    return assumed_order(setting.model.law(outcome.name)[0], outcome, setting.spec)


def _refuse_mixtures(held: Sequence[Outcome], afresh: bool, finder: Finder) -> None:
    if held and finder.spec.regenerate:
        raise YrepError(
            f"`regenerate` cannot change the stored replicates of `{held[0].name}`",
            "Give the outcome a `~` line under `model:`, and leave `replicates` out; or remove `regenerate`.",
            where=finder.spec.where("regenerate"),
        )
    if held and afresh:
        raise YrepError(
            f"`{held[0].name}` has stored replicates, which cannot pair with parameters that are drawn afresh",
            "Give every outcome a `~` line, or name only one kind in `observed:`.",
        )


def _height(simulation: Simulation, n_rep: int) -> int | None:
    """It depends on the model and `n_rep` alone, so that adding a statistic leaves the replicates as they were."""
    terms = [term for term in in_order(simulation.records) if term.uses("random")]
    if not terms:
        return None
    simulator = simulation.setting.spec.simulate
    if simulator and simulator.command:
        return _COMMAND_HEIGHT
    width = max(
        axis_tools.size(each.axes) for term in terms for each in (term, *term.arguments) if not each.constant
    )
    return len(blocks_of(max(_MOST_HEIGHT, n_rep // _LEAST_BLOCKS), width)[0])


def _runs(plans: Sequence[Recursion], height: int) -> Runs:
    """Enough draws that the arithmetic of a step outweighs its calls, however long the series."""
    n_steps = sum(len(plan.bounds) - 1 for plan in plans)
    n_records = sum(len(plan.sequence) for plan in plans)
    held = 8 * sum(plan.held for plan in plans)

    def draws(step_values: int, n_bytes: float = math.inf) -> float:
        return min(step_values * n_steps / n_records, n_bytes / (8 * n_records))

    wanted = max(
        draws(_WIDE_STEP_VALUES, RUN_BYTES), draws(_STEP_VALUES, _SCRATCH_BYTES), draws(_LEAST_STEP_VALUES)
    )
    return Runs(height, min(int(wanted), _HELD_BYTES // held), held, 8 * n_records)


def _as_saved(setting: Setting, name: str) -> SavedOutcome:
    """Records that a data set does not have are NaN."""
    scope = setting.model.scopes[name]
    outcome, term = scope.outcome, scope.leaf(scope.outcome)
    if scope.selected is None:
        return outcome, term
    if outcome.observed is not None:
        outcome = replace(outcome, observed=np.where(setting.own_rows(name), outcome.observed, np.nan))
    return outcome, apply(
        scope, lambda y, selected: np.where(selected == 1, y, np.nan), [term, scope.selected]
    )


def _account(simulation: Simulation, draws: str) -> dict[str, object]:
    model = simulation.setting.model
    inputs = sorted({source for term in simulation.records for source in term.inputs})
    kept = [source.name for source in inputs if source.role == "parameter"]
    drawn = [model.lines[s.name] for s in inputs if s.role == "random" and s.name in model.lines]

    def how_often(name: str, term: Term) -> str:
        if groups := model.lines[name].groups:
            return f"{name}, once for each {' and '.join(group.name for group in groups)}"
        on_records = model.home(name).records in term.axes
        return f"{name}, once for each {'record' if on_records else 'data set'}"

    redrawn = [
        how_often(line.name, model.variable(line.name)) for line in drawn if line.name not in model.scopes
    ]
    redrawn += [f"the outcome {listing(model.simulated)}"]
    recomputed = [name for name in model.lines if name in model.redrawn and model.graph.is_derived(name)]
    steps = [
        f"{step.step.kind} ({step.step.where})" for each in simulation.setting.steps.values() for step in each
    ]
    sentences = [f"The saved {listing(kept, 30)}: {draws}."] if kept else []
    for name, data in simulation.setting.data.items():
        if data.right_censored and any(step.kind == "event" for step in simulation.setting.steps[name]):
            flags = data.right_censored.value[0][simulation.setting.own_rows(name)]
            sentences.append(f"The follow-up of {name}, with {(flags == 1).sum()} of {flags.size} censored.")
    return {
        "kept": " ".join(sentences) or "Nothing.",
        "redrawn": "; ".join(redrawn) + (f"; and from them {listing(recomputed)}." if recomputed else "."),
        "refitted": "Nothing.",
        "assumed": "That the model in the spec is the one to check, and that the predictors are fixed."
        + (" Each series starts from its first observed records." if simulation.has_starts else ""),
        "recording": steps,
    }
