"""The density that a model gives withheld records, with whatever they must not be given averaged out."""

from dataclasses import replace
from functools import partial

import numpy as np

from yrep.checks.replication import Tap
from yrep.errors import YrepError, listing, naming
from yrep.forecasts.densities import integrated, lagged_effects, record_density
from yrep.forecasts.effects import NewEffects
from yrep.forecasts.linear_normal import has_closed_form
from yrep.forecasts.mean_density import Averaging, Density, MeanDensity, Summed, mean_density
from yrep.forecasts.withheld import Withheld
from yrep.forecasts.withheld_model import withheld_setting
from yrep.language import labels
from yrep.language.arrays import Ints, Mask
from yrep.language.terms import Input, Substitution, Term, computed, supplied
from yrep.model import paths
from yrep.model.simulation import Simulation
from yrep.references.supply import Supply, supply_for

# A log score that needs simulation uses the draws over again until it has this many.
_LEAST_DRAWS = 4000
# The sample for new effects is enlarged until the densities of this many records have been computed.
_CHEAP_VALUES, _MOST_PAIRS = 1 << 22, 8


def _is_simulated(density: Density) -> bool:
    return any(source.role == "random" for source in density.inputs)


class ModelDensity:
    def __init__(
        self, simulation: Simulation, records: Withheld, n_given: int, reach: int, supply: Supply
    ) -> None:
        """The simulation is of `records`: the `n_given` training records that a past of this `reach` needs, and then
        the withheld ones. `supply` is that of the replicates."""
        self._paths, self._spec, self._supply = simulation, simulation.spec, supply
        self._records, self._n_given, self._reach = records, n_given, reach
        self._n_draws = self._spec.n_rep or next(iter(supply.parameters.values())).n_draws
        self._tapped: dict[str, Averaging] = {}

    def taps(self, name: str) -> list[Tap]:
        """Paths cost more than their density, so the replicates' own serve the pointwise score if they are enough."""
        n_rep = len(self._supply.chains)
        if not self._n_given or (n_rep < _LEAST_DRAWS and not self._spec.n_rep):
            return []
        present = self._present(name)
        density = self._density(name, np.arange(len(present)), len(present))
        if not isinstance(density, Summed) or not _is_simulated(density):
            return []
        averaging = self._tapped[name] = Averaging(n_rep, present)
        return [Tap(density.terms, lambda block, values: averaging.add(block, density.of_terms(values)))]

    def mean(self, name: str, blocks: Ints | None, jobs: int | None) -> MeanDensity:
        """Of each record, or of the blocks with these codes. A density is given only its own block's outcomes."""
        if blocks is None and name in self._tapped:
            return self._tapped[name].result()
        present = self._present(name)
        blocks = np.arange(len(present)) if blocks is None else blocks
        used = np.bincount(blocks, present) > 0
        density, n_draws = self._density(name, blocks, len(used)), self._n_draws
        if _is_simulated(density) and not self._spec.n_rep:
            n_draws *= -(-_LEAST_DRAWS // n_draws)
        spec, parameters = replace(self._spec, n_rep=n_draws), self._supply.parameters
        supply = supply_for((), parameters, list(parameters.values()), spec)
        has_paths = isinstance(density, Summed) and _is_simulated(density)
        return mean_density(density, supply.in_runs(self._supply.runs if has_paths else None), used, jobs)

    def conditions_on_records(self, name: str) -> bool:
        """Whether a joint density takes a recorded past for the true one, which paths go on from."""
        return (
            bool(self._paths.setting.steps[name])
            and Input("outcome", name) in self._paths.setting.model.law(name)[1].inputs
        )

    def _present(self, name: str) -> Mask:
        return np.asarray(
            ~np.isnan(np.asarray(self._paths.model.scopes[name].outcome.observed)[self._n_given :])
        )

    def _density(self, name: str, blocks: Ints, n_blocks: int) -> Density:
        if self._records.components:
            return self._of_vectors(name, blocks, n_blocks)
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
                setting = withheld_setting(self._records, self._spec, np.concatenate([given + 1, blocks]))
            pairs = _CHEAP_VALUES // (max(self._n_draws, _LEAST_DRAWS) * len(counted))
            return integrated(setting, [name], counted, n_blocks, min(pairs, _MOST_PAIRS))
        parts = passes or [(counted >= 0, counted)]
        return Summed([(self._given(name, seen), codes) for seen, codes in parts], n_blocks)

    def _of_vectors(self, name: str, blocks: Ints, n_blocks: int) -> Density:
        """New effects are drawn, and not integrated."""
        setting, width = self._paths.setting, self._records.width
        present = self._present(name).reshape(-1, width)
        if (partly := present.any(axis=1) & ~present.all(axis=1)).any():
            raise YrepError(
                f"`{name}` lacks some components for {naming('record', self._records.row_ids[::width][partly])}",
                "A log score needs the whole vector: fill them in, empty the others too, or name other `scores`.",
                where=self._records.table.name,
            )
        is_plain = not setting.model.law(name)[1].uses("redrawn")
        term = (
            setting.on_data(record_density(setting, name))
            if is_plain
            else self._given(name, np.zeros(0, bool))
        )
        return Summed([(term, np.where(present[:, 0], blocks[::width], -1))], n_blocks)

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
            own: Ints = order[runs == broken[0]]
            raise YrepError(
                f"the block of the records {listing(self._records.ids[own])} has a gap in "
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
        simulated: dict[Input, Term] = {}

        def stand_in(source: Input) -> Term | None:
            if source.role == "redrawn":
                term = setting.model.fresh[source.name]
            elif source.role == "outcome":
                term = supplied(
                    Input("unrecorded", source.name), (setting.model.scopes[source.name].records,)
                )
            else:
                return None
            own = Input("stored", source.name)
            simulated[own], leaf = simulation.replicated(term), supplied(own, term.axes)
            if source.name != name or not seen.any():
                return leaf
            return computed(
                partial(np.where, seen, setting.model.scopes[name].outcome.observed), [leaf], leaf.axes
            )

        distribution = Substitution(stand_in, again=False)(setting.model.law(name)[1])
        density = setting.on_data(record_density(setting, name, distribution))
        return Substitution(simulated.get, again=False)(density)
