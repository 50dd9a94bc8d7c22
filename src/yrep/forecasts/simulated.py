"""The forecast that a model makes of withheld records: its replicates, and its log density."""

from dataclasses import replace
from functools import partial

import numpy as np

from yrep.checks.replication import Tap
from yrep.errors import YrepError, listing
from yrep.forecasts import timeline
from yrep.forecasts.densities import integrated, lagged_effects, record_density
from yrep.forecasts.effects import NewEffects
from yrep.forecasts.linear_normal import has_closed_form
from yrep.forecasts.mean_density import Averaging, Density, MeanDensity, Summed, mean_density
from yrep.forecasts.selection import given_selection
from yrep.forecasts.withheld import Withheld
from yrep.forecasts.withheld_model import withheld_setting
from yrep.language import labels
from yrep.language.arrays import Floats, Ints, Mask
from yrep.language.axes import Records
from yrep.language.terms import Input, Substitution, Term, computed, gather, supplied
from yrep.model import paths
from yrep.model.recording import BoundStep, Recorded
from yrep.model.scopes import ModelScope
from yrep.model.setting import Setting
from yrep.model.simulation import Simulation
from yrep.references.simulated import simulated_reference
from yrep.references.supply import Supply, supply_for
from yrep.references.verification.verifier import Verifier

# A log score that needs simulation uses the draws over again until it has this many.
_LEAST_DRAWS = 4000
# The sample for new effects is enlarged until the densities of this many records have been computed.
_CHEAP_VALUES, _MOST_PAIRS = 1 << 22, 8
_PATHS_TALLER = 8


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
        self.n_steps = paths.n_steps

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


def _is_simulated(density: Density) -> bool:
    return any(source.role == "random" for source in density.inputs)


class ModelForecast:
    def __init__(self, withheld: Withheld, line: timeline.Timeline | None) -> None:
        self.withheld, training = withheld, withheld.training
        self.spec = spec = given_selection(withheld.spec, training.names)
        self._sampled = list(training.finder.parameters.values())
        if not self._sampled:
            raise YrepError("the fit has no posterior draws to forecast from", "Give a fit that has them.")
        self._n_draws = spec.n_rep or self._sampled[0].n_draws
        self._tapped: dict[str, Averaging] = {}
        self.setting = setting = withheld_setting(withheld, spec)
        self.modelled = [] if spec.simulate else training.names
        self._reach = reach = max((self._law(name).reach for name in self.modelled), default=0)
        # The records that densities are computed on: the withheld ones, after any that their past needs.
        self._records, self._n_given = withheld, 0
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
            self._records, self._n_given = withheld.after(history), len(history)
            self._paths = _Continuing(withheld_setting(self._records, spec), len(history))
            simulation = _Continued(setting, self._paths)
        supply = supply_for((), training.finder.parameters, self._sampled, spec)
        reference = simulated_reference(simulation, supply, setting.given)
        source = "from a fit of one draw, a plug-in" if self._sampled[0].n_draws == 1 else "by the model"
        verified, notes = self._verified(supply)
        self.reference = replace(
            reference,
            label=f"replicates forecast {source}{reference.label}",
            account={**reference.account, **self._account(), **verified},
            notes=notes,
        )

    def _law(self, name: str) -> Term:
        model = self.setting.model
        line = model.lines.get(name)
        if line is None or not line.random:
            raise YrepError(
                f"the model has no `~` line for `{name}`", "Add one, or set `forecast:` under `heldout:`."
            )
        for used in sorted(model.graph.ancestors(name) & model.saved.keys() - model.lines.keys()):
            assert isinstance(model, NewEffects)
            if model.over_trained_records(model.saved[used].axes) and not model.is_subscripted(used):
                problem = f"`{used}` is saved for the training records only"
                raise YrepError(problem, "Give it a line in the model.", where=line.where)
        law, distribution, _ = model.law(name)
        if law.event_ndim:
            problem = f"yrep forecasts outcomes of single numbers, and {law.name} gives vectors"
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

    def taps(self, name: str) -> list[Tap]:
        """Paths cost more than their density, so the replicates' own serve the pointwise score if they are enough."""
        n_rep = len(self.reference.supply.chains)
        if not self._n_given or (n_rep < _LEAST_DRAWS and not self.spec.n_rep):
            return []
        present = self._present(name)
        density = self._density(name, np.arange(len(present)), len(present))
        if not isinstance(density, Summed) or not _is_simulated(density):
            return []
        averaging = self._tapped[name] = Averaging(n_rep, present)
        return [Tap(density.terms, lambda block, values: averaging.add(block, density.of_terms(values)))]

    def log_scores(self, name: str, blocks: Ints | None, jobs: int | None) -> MeanDensity:
        """Of each record, or of the blocks with these codes. A density is given only its own block's outcomes."""
        if blocks is None and name in self._tapped:
            return self._tapped[name].result()
        present = self._present(name)
        blocks = np.arange(len(present)) if blocks is None else blocks
        used = np.bincount(blocks, present) > 0
        density, n_draws = self._density(name, blocks, len(used)), self._n_draws
        if _is_simulated(density) and not self.spec.n_rep:
            n_draws *= -(-_LEAST_DRAWS // n_draws)
        spec = replace(self.spec, n_rep=n_draws)
        return mean_density(
            density, supply_for((), self.reference.supply.parameters, self._sampled, spec), used, jobs
        )

    def conditions_on_records(self, name: str) -> bool:
        """Whether a joint density takes a recorded past for the true one, which paths go on from."""
        return (
            bool(self.setting.steps[name])
            and Input("outcome", name) in self.setting.model.law(name)[1].inputs
        )

    def _present(self, name: str) -> Mask:
        return np.asarray(~np.isnan(np.asarray(self.setting.model.scopes[name].outcome.observed)))

    def _density(self, name: str, blocks: Ints, n_blocks: int) -> Density:
        given = np.full(self._n_given, -1)
        counted = np.concatenate([given, np.where(self._present(name), blocks, -1)])
        distribution = self._paths.model.law(name)[1]
        read = {source.name for source in distribution.inputs if source.role == "outcome"}
        passes = self._passes(counted) if name in read or lagged_effects(distribution) else None
        if passes is None and read <= {name}:
            setting = self._paths.setting
            assert isinstance(setting.model, NewEffects)
            # Each block samples its own copy of a new level, and is conditioned on the saved levels alone.
            if distribution.uses("redrawn") and (
                setting.model.has_joint_levels or not has_closed_form(setting, name)
            ):
                setting = withheld_setting(self._records, self.spec, np.concatenate([given + 1, blocks]))
            pairs = _CHEAP_VALUES // (max(self._n_draws, _LEAST_DRAWS) * len(counted))
            return integrated(setting, [name], counted, n_blocks, min(pairs, _MOST_PAIRS))
        parts = passes or [(counted >= 0, counted)]
        density = Summed([(self._given(name, seen), codes) for seen, codes in parts], n_blocks)
        # Each step of a path is small, and only tall blocks keep the threads from waiting on each other.
        density.width //= _PATHS_TALLER if self._paths.n_steps else 1
        return density

    def _passes(self, blocks: Ints) -> list[tuple[Mask, Ints]] | None:
        """For each pass, the records that keep their observed values while the rest of the past is simulated, and
        the blocks of those that it scores. None if every block starts at the origin, and so needs no simulating."""
        ordering = next(iter(self._paths.model.scopes.values())).ordering()
        order = ordering.order[blocks[ordering.order] >= 0]
        rank, series = paths.ranks(ordering)[order], ordering.series[order]
        # A run is the records of one block in one series.
        runs = series * len(blocks) + blocks[order]
        starts = np.flatnonzero((np.diff(runs, prepend=-1) != 0) | (np.diff(rank, prepend=-2) != 1))
        if (broken := labels.repeated(runs[starts])).size:
            raise YrepError(
                f"the block of the records {listing(self._records.ids[order[runs == broken[0]]])} has a gap in "
                "time, or a missing outcome, so its joint density does not factorise",
                "Make `joint` name unbroken runs of times, or use the scores energy and variogram.",
            )
        if (rank[starts] == self._reach).all():
            return None
        lengths = np.diff(starts, append=len(order))
        if (lengths == 1).all():
            return [(np.zeros(len(blocks), bool), blocks)]
        # Runs that lie further apart than lag() reaches share a pass.
        n_passes = 1 + -(-self._reach // lengths.min())
        turn = np.full(len(blocks), -1)
        turn[order] = np.repeat(labels.turns(series[starts]) % n_passes, lengths)
        return [(turn == each, np.where(turn == each, blocks, -1)) for each in range(turn.max() + 1)]

    def _given(self, name: str, seen: Mask) -> Term:
        """The density of each record, given simulated values of whatever else it depends on."""
        simulation, setting = self._paths, self._paths.setting

        def past(source: Input) -> Term | None:
            if source.role != "outcome":
                return None
            outcome = setting.model.scopes[source.name].outcome
            simulated = supplied(Input("unrecorded", source.name), (outcome.records,))
            known = seen & (source.name == name)
            if not known.any():
                return simulated
            return computed(partial(np.where, known, outcome.observed), [simulated], simulated.axes)

        distribution = simulation.replicated(Substitution(past, again=False)(setting.model.law(name)[1]))
        return setting.on_data(record_density(setting, name, distribution))
