"""The forecast that a model makes of withheld records."""

from dataclasses import replace

import numpy as np

from yrep.errors import YrepError, listing
from yrep.forecasts import timeline
from yrep.forecasts.densities import censored_records, has_density, lagged_effects
from yrep.forecasts.effects import NewEffects
from yrep.forecasts.model_density import ModelDensity
from yrep.forecasts.selection import given_selection
from yrep.forecasts.withheld import Withheld
from yrep.forecasts.withheld_model import withheld_setting
from yrep.language.arrays import Floats, Mask
from yrep.language.axes import Records
from yrep.language.terms import Input, Term, gather, supplied
from yrep.model.recording import BoundStep, Recorded
from yrep.model.scopes import ModelScope
from yrep.model.setting import Setting
from yrep.model.simulation import Simulation
from yrep.references.simulated import simulated_reference
from yrep.references.supply import Supply, supply_for
from yrep.references.verification.suitability import refuse_other_codes, unsuited_records
from yrep.references.verification.verifier import Verifier


class _Continuing(Simulation):
    """Of the last training records followed by the withheld ones. Only the former are given."""

    def __init__(self, setting: Setting, n_given: int) -> None:
        self._n_given = n_given
        super().__init__(setting)

    def _start(self, scope: ModelScope, reach: int, steps: list[BoundStep]) -> Floats:
        super()._start(scope, reach, steps)
        assert scope.outcome.observed is not None
        return np.where(np.arange(scope.records.size) < self._n_given, scope.outcome.observed, np.nan)


class _Continued(Simulation):
    """Of the withheld records alone, which are the end of another simulation's."""

    def __init__(self, setting: Setting, paths: Simulation) -> None:
        self._paths = paths
        super().__init__(setting)
        self.stepped = paths.stepped

    def _drawn(self, scope: ModelScope, steps: list[BoundStep], recorded: Recorded) -> Term:
        name = scope.outcome.name
        records = self._paths.model.scopes[name].records
        whole = self._paths.replicated(supplied(Input("unrecorded", name), (records,)))
        return gather(whole, np.arange(records.size)[-scope.records.size :], (scope.records,))


class _Blind(Simulation):
    """The user's simulator takes its data from the scopes while this is made."""

    def __init__(self, setting: Setting, withheld: Withheld) -> None:
        outcomes = [(scope, scope.outcome) for scope in setting.model.scopes.values()]
        for scope, outcome in outcomes:
            scope.outcome = withheld.blinded(outcome)
        super().__init__(setting)
        for scope, outcome in outcomes:
            scope.outcome = outcome


class ModelForecast:
    def __init__(self, withheld: Withheld, line: timeline.Timeline | None) -> None:
        self.withheld, training = withheld, withheld.training
        self.spec = spec = given_selection(withheld.spec, training.names)
        sampled = list(training.finder.parameters.values())
        if not sampled:
            raise YrepError("the fit has no posterior draws to forecast from", "Give a fit that has them.")
        self.setting = setting = withheld_setting(withheld, spec)
        self.modelled = [] if spec.simulate else training.names
        reach = max((self._law(name).reach for name in self.modelled), default=0)
        # The records that densities are computed on: the withheld ones, after any that their past needs.
        records, self._n_given = withheld, 0
        if not reach:
            self._paths = simulation = _Blind(setting, withheld) if spec.simulate else Simulation(setting)
        elif line is None:
            raise YrepError(
                "the model looks back with lag(), and the withheld records have no past of their own in training",
                "Withhold the end of each series, with `unit: future`.",
                where=spec.heldout.where("unit"),
            )
        else:
            history = timeline.history(withheld, line, reach)
            records, self._n_given = withheld.after(history), len(history)
            self._paths = _Continuing(withheld_setting(records, spec), len(history))
            simulation = _Continued(setting, self._paths)
        supply = supply_for((), training.finder.parameters, sampled, spec)
        reference = simulated_reference(simulation, supply, setting.given)
        self.density = ModelDensity(self._paths, records, self._n_given, reach, reference.supply)
        source = "from a fit of one draw, a plug-in" if sampled[0].n_draws == 1 else "by the model"
        verified, notes = self._verified(supply)
        self.reference = replace(
            reference,
            label=f"replicates forecast {source}{reference.label}",
            account={**reference.account, **self._account(), **verified},
            notes=notes,
        )

    def censored(self, name: str) -> Mask | None:
        return censored_records(self.setting, name)

    def has_density(self, name: str) -> Mask | bool:
        return has_density(self.setting, name, self.reference.supply)

    def unsuited(self) -> list[str]:
        """The training records count too: of an outcome coded 1 and 2, the withheld ones may all be 1."""
        training = self.withheld.training
        notes = [note for name in self.modelled for note in unsuited_records(self.setting, name)]
        for outcome in training.outcomes if not training.spec.recording else ():
            if outcome.name in self.modelled and outcome.observed is not None:
                refuse_other_codes(self.setting, outcome.name, outcome.observed)
        return notes

    def _law(self, name: str) -> Term:
        model = self.setting.model
        line = model.lines.get(name)
        if line is None or not line.random:
            raise YrepError(
                f"the model has no `~` line for `{name}`", "Add one, or set `forecast:` under `heldout:`."
            )
        assert isinstance(model, NewEffects)
        for used in sorted(model.graph.ancestors(name) & model.saved.keys() - model.lines.keys()):
            if model.over_trained_records(model.saved[used].axes) and not model.is_subscripted(used):
                problem = f"`{used}` is saved for the training records only"
                raise YrepError(problem, "Give it a line in the model.", where=line.where)
        law, distribution, _ = model.law(name)
        of_records = any(isinstance(each.axes[0], Records) for each in model.fresh.values())
        if law.event_ndim and (distribution.reach or of_records):
            problem = (
                f"yrep cannot forecast the vectors of {law.name} with lag(), or an effect of each record"
            )
            raise YrepError(problem, "Store the forecast, and name it with `forecast:`.", where=line.where)
        for effect in sorted(lagged_effects(distribution)):
            if isinstance(model.fresh[effect].axes[0], Records):
                raise YrepError(
                    f"lag() reads `{effect}`, an effect of each record, which yrep cannot carry on from training",
                    f"Give it the levels of a column, as in {effect}[time] ~ ...; or store the forecast.",
                    where=line.where,
                )
        return distribution

    def _verified(self, supply: Supply) -> tuple[dict[str, object], list[str]]:
        training = self.withheld.training
        if not training.spec.model:
            return {}, []
        steps = [step for each in self.spec.recording.values() for step in each]
        read = {
            node.name: None for step in steps for each in step.expressions.values() for node in each.names()
        }
        lacking = [n for n in read if self.withheld.column(n) is not None and training.column(n) is None]
        lacking = [f"`{name}`" for name in lacking if name not in training.names]
        if (is_bare := len(training.outcomes) < len(training.names)) or lacking:
            reason = (
                "the fit has no training records"
                if is_bare
                else f"the training records lack {listing(lacking)}"
            )
            lines = [
                {"line": each.text, "where": each.where, "reason": reason}
                for each in training.graph.lines.values()
            ]
            return {"verified": [], "unverified": lines}, [
                f"the model is unverified: {reason}"
            ] * training.spec.verify
        verifier = Verifier(training.setting, training.fit, supply)
        return verifier.run(), verifier.notes

    def _account(self) -> dict[str, str]:
        groups = {
            name: [each.name for each in self.spec.model[name].groups] for name in self._paths.model.fresh
        }
        new = [f"{name}, once for each new {' and '.join(of) or 'record'}" for name, of in groups.items()]
        past = " Each series goes on from its last training records." if self._n_given else ""
        return {
            "redrawn": "; ".join([*new, f"the outcome {listing(self.withheld.training.names)}."]),
            "assumed": f"That the model in the spec is the one that was fitted.{past}",
        }
