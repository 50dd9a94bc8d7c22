"""Leave-one-out of one fit, from start to finish."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from yrep.checks.convergence import diagnose
from yrep.checks.plan import Plan
from yrep.checks.predictions import Predictions, described, predictions_of
from yrep.checks.replication import Tap, replicate
from yrep.commands.leaving_out.binding import BoundFit, Replicates, read_for
from yrep.commands.leaving_out.likelihood import Likelihood
from yrep.commands.leaving_out.scoring import (
    Estimated,
    diagnostics,
    evaluation_of,
    monte_carlo_error,
    remarks,
)
from yrep.commands.leaving_out.sign import doubts
from yrep.commands.leaving_out.together import with_joint_total
from yrep.commands.leaving_out.units import Units, groups_of, records_of, sampler
from yrep.commands.pipeline import Settings
from yrep.commands.scored import scored_tables
from yrep.commands.single_fit import CONVERGENCE_VALUES
from yrep.errors import YrepError, listing
from yrep.inputs.fit import Fit
from yrep.inputs.tables import Table
from yrep.results import table
from yrep.results.examples import keep_examples
from yrep.results.result import FitResult
from yrep.scoring.evaluation import Evaluation, scoring_account
from yrep.scoring.psis import FEWEST_DRAWS, k_threshold
from yrep.spec.spec import Spec

if TYPE_CHECKING:
    from yrep.forecasts.left_out import LeftOutGroups

_SERIES = (
    "leave-one-out is no forecast for a series, since later records inform earlier ones: "
    "use `yrep heldout` with `unit: future`"
)
_NOT_REFITTED = "only the log score comes from the refits, and this rests on the unreliable weights"
_CONDITIONAL = "effects are not integrated out, so the score flatters a model in which groups have their own"


class Leaving:
    """Once it is made, whatever is wrong with the fit, the spec or the options has been refused."""

    def __init__(
        self, fit: Fit, spec: Spec, tables: Sequence[Table], by: str | None = None, refit: bool = False
    ) -> None:
        self.bound = bound = BoundFit(fit, spec, tables, scores_model=refit, by=by)
        self.spec, self.by, self.refit = bound.spec, by, refit
        if bound.n_draws == 1 and not refit:
            raise YrepError(
                "there is one draw, and no weighting of it can leave a record out",
                "Give a fit with posterior draws; or give the spec a `fit` step, and add --refit.",
            )
        keeps_effects = spec.conditional_effects or spec.heldout.conditional_effects
        if refit:
            from yrep.commands.leaving_out.refitting import check_refittable

            check_refittable(bound, by, keeps_effects)
        self.notes = list(bound.notes)
        if bound.n_draws < FEWEST_DRAWS and not refit:
            self.notes.append(
                f"{bound.n_draws} draws are too few to smooth the weights or to estimate Pareto k"
            )
        self.new_effects: LeftOutGroups | None = None
        # The outcomes that are left out together.
        if by is None:
            sets: dict[object, list[Likelihood]] = {}
            for each in bound.likelihoods:
                sets.setdefault(each.alike, []).append(each)
            self.sets = [records_of(each) for each in sets.values()]
            if spec.heldout.unit == "group":
                self.notes.append(
                    f"this leaves out records, and the spec withholds groups: use --by {spec.heldout.by}"
                )
            self.notes += [_SERIES] * any(each.is_series for each in bound.likelihoods)
        else:
            self.sets = [groups_of(bound.likelihoods, by)]
            if keeps_effects:
                self.notes.append(_CONDITIONAL)
            else:
                self.new_effects = self._new_effects(self.sets[0])
        # With the reason why each other outcome has none.
        self.replicates, self.lacking = self._replicates()

    def _new_effects(self, units: Units) -> "LeftOutGroups":
        bound, spec = self.bound, self.spec
        if lacking := [name for name in units.names if name not in spec.model]:
            raise YrepError(
                f"to leave out a whole `{self.by}`, its own effects must be integrated out, "
                f"and that needs the model of {listing(f'`{name}`' for name in lacking)}",
                "Restate the `model:` in a spec. If the groups have no effects of their own, or are to keep "
                "them, set `conditional_effects: true`.",
            )
        from yrep.forecasts.left_out import LeftOutGroups
        from yrep.model.setting import Setting

        assert bound.setting
        saved, outcomes = bound.setting.model.saved, [replace(o, replicates=None) for o in bound.outcomes]
        fitted = Setting(replace(spec, replicates={}, simulate=None), outcomes, saved, saved, False)
        return LeftOutGroups(fitted, units.codes[0][units.likelihoods[0].unit_of], bound.supply)

    def _replicates(self) -> tuple[Replicates | None, dict[str, str]]:
        bound = self.bound
        if bound.n_draws == 1:
            return None, {each.name: "one draw cannot be weighted" for each in bound.likelihoods}
        if self.new_effects:
            return Replicates(self.new_effects.reference(), np.arange(bound.n_draws)), {}
        return bound.replicates(), bound.lacking

    def run(self, settings: Settings) -> FitResult:
        bound = self.bound
        convergence = diagnose(bound.fit, bound.sampled, CONVERGENCE_VALUES)
        doubted = dict.fromkeys(note for outcome in bound.outcomes for note in outcome.columns.doubts())
        notes = [*self.notes, *doubted, *convergence.notes]
        predictions, result = self._replicated(settings)
        singles, evaluations = {}, []
        # The ids of the records that `compare` needs to be the same in every result.
        marked: dict[str, dict[str, list[str]]] = {"unscored": {}, "censored": {}}
        for each in bound.likelihoods:
            records, present = predictions[each.name].records, predictions[each.name].present
            singles[each.name], evaluation = self._alone(each, predictions.pop(each.name), settings)
            evaluations.append(evaluation)
            ids = np.asarray(evaluation.parts[0]["id"])
            marked["unscored"][each.name] = ids[present & ~each.scored[each.unit_of[records]]].tolist()
            if each.censored is not None:
                marked["censored"][each.name] = ids[each.censored[records]].tolist()
        unit = "group" if self.by else "observation"
        tables = scored_tables(bound.fit.name, evaluations, unit, notes, k_limit=k_threshold(bound.n_draws))
        found = {name: diagnostics([each]) for name, each in singles.items()}
        tables["calibration"] = self._noted(tables["calibration"], found)
        if any(len(units.names) > 1 for units in self.sets):
            parts = [
                self._estimated(units, settings) if len(units.names) > 1 else singles[units.names[0]]
                for units in self.sets
            ]
            for part in parts:
                part.importance.estimate(settings.jobs)
            found["/".join(singles)] = diagnostics(parts)
            tables = with_joint_total(tables, parts, singles, notes)
        scoring = scoring_account("loo", unit, self.spec, evaluations, by=self.by, joint=self.by)
        scoring |= {"conditional_effects": bool(self.by and not self.new_effects), **marked}
        return replace(
            result,
            reference=self._label(found),
            account={**self._account(found), **bound.verification, "scoring": scoring, "loo": found},
            notes=notes,
            convergence=convergence,
            tables=tables,
        )

    def _estimated(self, units: Units, settings: Settings) -> Estimated:
        n_passes = len(self.bound.likelihoods) + sum(len(each.names) > 1 for each in self.sets)
        advance = settings.advance
        share = (lambda done: advance(done / n_passes)) if advance else None
        return Estimated(units, sampler(self.bound, units, self.new_effects, settings.jobs, share))

    def _alone(
        self, likelihood: Likelihood, predictions: Predictions, settings: Settings
    ) -> tuple[Estimated, Evaluation]:
        """One outcome is left out, and the others stay in."""
        bound, name, notes = self.bound, likelihood.name, []
        units = next(each for each in self.sets if name in each.names)
        codes = units.codes[units.names.index(name)]
        own = self._estimated(replace(units, likelihoods=[likelihood], codes=[codes]), settings)
        if self.refit:
            from yrep.commands.leaving_out.refitting import refit_unreliable

            notes += refit_unreliable(bound, own, settings.jobs)
        # Other records are other units, though their ids be the same.
        prefix = f"{units.names[0]}/" if len(self.sets) > 1 else ""
        draws = self.replicates.draws if self.replicates else None
        evaluation = evaluation_of(own, predictions, draws, self.spec, prefix, settings.jobs)
        if not (name in self.spec.model and self.spec.verify):
            notes += doubts(likelihood, own.importance)
        own.importance.release()
        if name in self.lacking:
            notes.append(f"no PIT or calibration: {self.lacking[name]}")
        key = (name, "log", own.scope)
        evaluation.mcse[key] = monte_carlo_error([own])
        evaluation.notes[key][:0] = [*remarks([own], name * (len(bound.likelihoods) > 1)), *notes]
        for other in evaluation.notes.keys() - {key} if own.importance.refitted.any() else ():
            evaluation.notes[other].append(_NOT_REFITTED)
        return own, evaluation

    def _replicated(self, settings: Settings) -> tuple[dict[str, Predictions], FitResult]:
        bound, spec = self.bound, self.spec
        predictions = {each.name: described(each.scope, spec) for each in bound.likelihoods}
        n_records = {each.name: each.scope.records.size for each in bound.likelihoods}
        result = FitResult(
            bound.fit.name, "", {}, False, bound.supply.chains, n_records, [], [], None, [], []
        )
        wanted = settings.pointwise or settings.keep_examples or set(spec.heldout.scores) - {"log"}
        if self.replicates is None or not wanted:
            return predictions, result
        reference, taps = self.replicates.reference, list[Tap]()
        if settings.keep_examples:
            examples, tap = keep_examples(reference, spec, every=False)
            result = replace(result, examples=examples)
            if reference.simulated:
                taps.append(tap)
            else:
                read_for(tap, reference, bound.for_one_pass(reference.supply))
        for scope in reference.scopes:
            if any(outcome.name == scope.outcome.name for outcome, _ in reference.saved):
                predictions[scope.outcome.name], own = predictions_of(
                    reference, scope, spec, settings.jobs, passing=False
                )
                taps += own
        if taps:
            once = replace(reference, supply=bound.for_one_pass(reference.supply))
            replicate(Plan(once, replace(spec, statistics=())), settings.jobs, taps)
        return predictions, replace(result, chains=reference.supply.chains, simulated=reference.simulated)

    def _noted(self, calibration: table.Table, found: dict[str, Any]) -> table.Table:
        """What can mislead in the replicates does not matter to the log score."""
        notes = self.replicates.reference.outcome_notes if self.replicates else {}

        def noted(note: str, name: str) -> str:
            own = [note, *notes.get(name, ()), _NOT_REFITTED if found[name]["refitted"] else ""]
            return "; ".join(filter(None, own))

        rows = [{**row, "note": noted(row["note"], row["variable"])} for row in calibration]
        return table.Table(calibration.columns, rows)

    def _label(self, found: dict[str, Any]) -> str:
        label = f"leave-one-{self.by}-out" if self.by else "leave-one-out"
        if self.bound.n_draws == 1:
            return f"{label}, with a refit for each"
        label += " by Pareto-smoothed importance sampling"
        label += ", with new effects" * bool(self.new_effects and self.new_effects.new)
        return label + ", and a refit where that fails" * any(each["refitted"] for each in found.values())

    def _account(self, found: dict[str, Any]) -> dict[str, Any]:
        bound, noun = self.bound, f"each {self.by}" if self.by else "each record"
        sources = [
            each.stored.path
            if each.stored and not self.new_effects
            else f"the model's density of {each.name}"
            for each in bound.likelihoods
        ]
        new = self.new_effects.new if self.new_effects else []
        redrawn = [f"{listing(new)}, for the group that is left out"] * bool(new)
        if self.replicates and (
            simulated := [o.name for o, _ in self.replicates.reference.saved if not o.replicates]
        ):
            redrawn.append(f"the outcome {listing(simulated)}, for the PIT")
        refitted = dict.fromkeys(label for each in found.values() for label in each["refitted"])
        return {
            "kept": f"The posterior, {bound.supply.describe()}, weighted for {noun} by the reciprocal of "
            f"{listing(sources)}.",
            "redrawn": "; ".join(redrawn) + "." if redrawn else "Nothing.",
            "refitted": f"The model, without each of {listing(refitted, 30)}." if refitted else "Nothing.",
            "assumed": f"That the likelihood is a product with one factor for {noun}, and that the draws cover "
            "the posterior without that factor, which Pareto k checks.",
        }
