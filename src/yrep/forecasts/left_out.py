"""Groups that `loo --by` leaves out: their own effects are new, and everything else is the fit's."""

from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from yrep.engine.blocks import blocks_of, default_jobs
from yrep.engine.threads import map_blocks
from yrep.errors import YrepError
from yrep.forecasts.densities import integrated, lagged_effects, record_density
from yrep.forecasts.effects import Levels, NewEffects
from yrep.forecasts.joint_levels import Conditioning, GivenTheOthers
from yrep.forecasts.preprocessing import TrainedBinder
from yrep.inputs.by_record import ByRecord, Spool
from yrep.inputs.draws import evenly_spaced
from yrep.language import axes as axis_tools
from yrep.language import labels
from yrep.language.alignment import onto
from yrep.language.arrays import Ints
from yrep.language.axes import Axes, Axis, Groups
from yrep.language.binder import Binder
from yrep.language.indexing import positions_along
from yrep.language.program import Program
from yrep.language.scope import Trained
from yrep.language.syntax import Expression, Node
from yrep.language.terms import Input, Substitution, Term, constant
from yrep.model.scopes import LineScope, ModelScope
from yrep.model.setting import Setting
from yrep.model.simulation import Simulation
from yrep.references.reference import Reference
from yrep.references.simulated import simulated_reference
from yrep.references.supply import Supply
from yrep.spec.notation import Line

# Noise in a density would bias the importance weights, which are its inverse, so the sample is large.
_PAIRS = 8
_PROBED_ELEMENTS = 24
_TANGLED = ", so the groups cannot be left out one by one"
_UNTANGLE = "Use `yrep heldout --folds`, or set `conditional_effects: true`."


class _LeftOutBinder(TrainedBinder):
    def __init__(
        self, scope: LineScope, trained: Callable[[Expression, Node], Trained], new: Container[Axis]
    ) -> None:
        super().__init__(scope, trained)
        self._new = new

    def _into(self, base: Term, axis: Axis, index: Term) -> Term:
        if axis not in self._new:
            return index
        at = positions_along(index, axis, self.scope.index_base)
        if not any(isinstance(each, Groups) for each in at.axes):
            at = onto(at, (self.scope.records,)) or at
        own, known = axis_tools.locate((axis,), at.axes), True if at.valid is None else at.valid
        if own is None or not at.constant or ((at.value != own) & ~np.isnan(at.value) & known).any():
            raise YrepError(f"this index reaches the effect of another group{_TANGLED}", _UNTANGLE)
        return index


class _LeftOutModel(NewEffects):
    def __init__(self, fitted: Setting, groups: Ints, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._fitted, self._groups = fitted, groups

    def trained(self) -> Setting:
        return self._fitted

    def over_trained_records(self, axes: Axes) -> bool:
        records = next(iter(self.scopes.values())).records
        return axis_tools.size(axes) == records.size > 1 and bool(axis_tools.readings(axes, records.parts))

    def _level_axis(self, group: str, scope: ModelScope) -> Axis:
        axis = super()._level_axis(group, scope)
        if (
            isinstance(axis, Groups)
            and axis.members is scope.records
            and axis.constant_within(self._groups) is not None
        ):
            axis = replace(axis, keys=scope.columns.required(group))
            self.extended[axis] = Levels(None, np.full(axis.size, -1))
        return axis

    def _new_binder(self, scope: LineScope, line: Line) -> Binder:
        return _LeftOutBinder(scope, partial(self._bind_trained, line), self.extended)

    def _conditioning(self, line: Line, groups: Groups, axis: Axis) -> Conditioning:
        every = np.arange(groups.size)
        if axis.numbered and axis.size != groups.size:
            raise YrepError(
                f"the matrix of `{line.name}` has {axis.size} rows without labels, and the fit {groups.size} levels",
                "Give the matrix of the fitted levels, or label its rows and columns.",
            )
        sites = axis_tools.match_labels(axis, Axis(groups.name, groups.size, groups.labels))
        blocks = self._groups[groups.representatives]
        return GivenTheOthers(line.name, sites, sites, every, blocks, groups.size)


class LeftOutGroups:
    """An effect is the group's own if each of its levels lies within one group. `new` names those effects."""

    def __init__(self, fitted: Setting, groups: Ints, supply: Supply) -> None:
        """`fitted` is the model on the fit's records, `groups` the code of each record's group, from 0, and
        `supply` has the draws to use."""
        model, self._groups, self._supply = fitted.model, groups, supply
        if len({scope.records for scope in model.scopes.values()}) > 1:
            raise YrepError("the outcomes have different records", "Name one of them with `observed:`.")
        spec, build = replace(fitted.spec, regenerate=()), partial(_LeftOutModel, fitted, groups)
        self.setting = Setting(spec, fitted.given, model.saved, model.shapes, False, build)
        for name in model.simulated:
            self._refuse_kept_effects(record_density(self.setting, name))
        self.new = list(self.setting.model.fresh)

    def _refuse_kept_effects(self, density: Term) -> None:
        """A saved vector whose elements each move one group's density would flatter the model."""
        if axis_tools.size(density.axes) != len(self._groups):
            raise YrepError("the outcome is a vector for each record", "Set `conditional_effects: true`.")
        model = self.setting.model
        assert isinstance(model, NewEffects)
        scope = next(iter(model.scopes.values()))
        if (lagged := lagged_effects(density)) and not labels.nested(scope.ordering().series, self._groups):
            raise YrepError(f"lag() reads `{min(lagged)}` of another group{_TANGLED}", _UNTANGLE)

        def at_fixed_noise(source: Input) -> Term | None:
            if source.role != "redrawn":
                return None
            noise = model.noise[source.name]()
            fixed = constant(np.full(axis_tools.shape(noise.leaf.axes), 0.5), noise.leaf.axes)
            return Substitution({min(noise.leaf.inputs): fixed}.get)(noise.value)

        program = Program([self.setting.on_data(Substitution(at_fixed_noise)(density))])
        self._supply.prepare(program.inputs)
        draw = {source: values.copy() for source, values in self._supply.block(0, 1, program.inputs).items()}
        before = program.run(draw)[0][0]
        for source, values in draw.items():
            reached = []
            for element in (
                evenly_spaced(values.size, min(values.size, _PROBED_ELEMENTS)) if values.size > 1 else ()
            ):
                moved = values.copy()
                moved.flat[element] += 1e-3 * (1 + abs(moved.flat[element]))
                changed = ~np.isclose(program.run(draw | {source: moved})[0][0], before, 0, 0, equal_nan=True)
                reached.append(len(np.unique(self._groups[changed])))
            if reached.count(1) > 1 and max(reached) == 1 and source.name not in model.fresh:
                raise YrepError(
                    f"`{source.name}` has values for single groups, which a group that is left out must not keep",
                    f"Give the lines that lead to it from parameters that all groups share, as in "
                    f"{source.name}[group] ~ normal(mu, tau), where the group is a column of the records; "
                    "or set `conditional_effects: true` to keep them.",
                )

    def log_likelihood(self, names: Sequence[str], jobs: int | None) -> ByRecord:
        """For each draw and group, the joint log density of its records of these outcomes.

        Records that are missing or start a series do not count, and a group that has no others gets 0.
        """
        valid = [record_density(self.setting, name).valid for name in names]
        counted = np.any(
            [np.ones(len(self._groups), bool) if each is None else each[0] for each in valid], axis=0
        )
        n_groups, n_draws = int(self._groups.max()) + 1, len(self._supply.chains)
        density = integrated(self.setting, names, np.where(counted, self._groups, -1), n_groups, _PAIRS)
        self._supply.prepare(density.inputs)
        spool = Spool(n_draws, n_groups)

        def task(block: range) -> None:
            values = density.run(self._supply.block(block.start, block.stop, density.inputs))
            spool.write(block.start, np.broadcast_to(values, (len(block), n_groups)))

        workers = jobs or default_jobs(density.width, self._supply.band[1])
        map_blocks(task, blocks_of(n_draws, 2 * density.width), lambda *_: None, workers)
        return spool

    def reference(self) -> Reference:
        """Replicates of every record, with a new effect for its group at each draw of the supply."""
        made = simulated_reference(Simulation(self.setting), self._supply, self.setting.given)
        return replace(made, label=f"replicates with new effects for each group{made.label}")
