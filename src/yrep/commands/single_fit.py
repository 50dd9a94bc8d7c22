"""A posterior or prior check of one fit: its outcomes, its reference and its plan."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from yrep.checks.convergence import diagnose
from yrep.checks.plan import Plan
from yrep.commands.pipeline import Settings, run_plan
from yrep.errors import YrepError, listing
from yrep.inputs.finding import POSTERIOR, Finder, Found, Stage
from yrep.inputs.fit import Fit
from yrep.inputs.outcomes import Outcome, outcome_of, paired_outcomes
from yrep.inputs.tables import Table
from yrep.references.selected import drops_records, selected_reference
from yrep.references.stored import stored_reference
from yrep.results.result import FitResult
from yrep.spec.spec import Spec

# How many parameter values a check reads for R-hat: a thousand elements of 4000 draws.
CONVERGENCE_VALUES = 4_200_000
_DROPPED = "these replicates were saved under `select`, so each has records of its own"


class Check:
    """A check that is ready to run: whatever is wrong with the fit or the spec has been refused."""

    def __init__(
        self, fit: Fit, stage: Stage, spec: Spec, tables: Sequence[Table], replicate: Sequence[Outcome] = ()
    ) -> None:
        """A `replicate` takes the place of the observed data, which are then not read."""
        self._replicate = {outcome.name: outcome for outcome in replicate}
        with np.errstate(all="ignore"):
            self._prepare(fit, stage, spec, tables)

    def _prepare(self, fit: Fit, stage: Stage, spec: Spec, tables: Sequence[Table]) -> None:
        self.fit, self.stage, self.spec = fit, stage, spec
        finder = Finder(fit, stage, spec, tables)
        modelled = bool(spec.model or spec.recording or spec.simulate or spec.regenerate or spec.population)
        if modelled:
            from yrep.model.search import find_outcomes
        found = find_outcomes(finder, to_replicate=True) if modelled else finder.outcomes()
        if own := self._replicate:
            self.outcomes = [_with_replicates(own[f.name], f, spec) for f in found if f.name in own]
        else:
            self.outcomes = paired_outcomes(found, fit, stage, spec, tables)
        for outcome in self.outcomes:
            if outcome.observed is None and stage == POSTERIOR:
                raise YrepError(
                    f"there are no observed data of `{outcome.name}`",
                    f"Give a file with the column `{outcome.name}` with --data, or name the outcome with "
                    f"`observed:` in the spec. Columns: {listing(outcome.columns.names())}.",
                )
        replicates = [outcome.replicates for outcome in self.outcomes if outcome.replicates]
        if spec.size and replicates:
            raise YrepError("--size is for simulating, and the replicates are stored", "Give a `model:`.")
        # An observed variable that is not checked is a fixed column, whether or not it has replicates.
        others = {k: v for k, v in finder.predictive.items() if k not in fit.data("observed_data")}
        self.parameters = parameters = {**(others if replicates else {}), **finder.parameters}
        self.sampled = [each for each in finder.parameters.values() if each not in replicates]
        self._drops_records = any(map(drops_records, self.outcomes))
        if self._drops_records and modelled:
            raise YrepError(_DROPPED, "Check them without `model`, `recording` and `population`.")
        if modelled:
            from yrep.references.simulated import modelled_reference

            self.reference = modelled_reference(finder, self.outcomes, parameters, self.sampled)
        else:
            held = selected_reference if self._drops_records else stored_reference
            self.reference = held(stage, self.outcomes, parameters, spec)
        self.plan = Plan(self.reference, spec)
        self.reference.supply.prepare(self.plan.inputs)
        self.notes: list[str] = []
        if finder.skipped:
            self.notes.append(f"not checked, for want of replicates: {listing(finder.skipped)}")
        if spec.parameters and not spec.fit:
            self.notes.append(f"`parameters` is for `fixed`, and has no effect on a {stage.name} check")
        if spec.scale:
            self.notes.append("`scale` is for scores, and has no effect on statistics")
        if fit.flat and stage != POSTERIOR and replicates:
            self.notes.append("the file has no groups, so its draws are taken to be from the prior")

    def run(self, settings: Settings) -> FitResult:
        if self._drops_records and settings.pointwise:
            raise YrepError(
                f"{_DROPPED}, which --pointwise cannot pair with the data's", "Use the original fit."
            )
        convergence = (
            diagnose(self.fit, self.sampled, CONVERGENCE_VALUES) if self.stage == POSTERIOR else None
        )
        return run_plan(
            self.plan,
            self.spec,
            settings,
            check=self.stage.name,
            fit=self.fit.name,
            notes=self.notes,
            convergence=convergence,
        )


def _with_replicates(outcome: Outcome, found: Found, spec: Spec) -> Outcome:
    if not found.replicates:
        return outcome
    laid = outcome_of(replace(found, observed=None), outcome.columns, spec)
    return replace(outcome, replicates=laid.replicates, positions=laid.positions, guessed=laid.guessed)
