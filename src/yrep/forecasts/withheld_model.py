"""The model on withheld records, whose groups are the fit's or new ones."""

from functools import partial
from typing import Any

import numpy as np

from yrep.errors import YrepError
from yrep.forecasts.effects import Levels, NewEffects
from yrep.forecasts.joint_levels import Conditioning
from yrep.forecasts.known_levels import saved_positions, trained_groups
from yrep.forecasts.lookups import NewLevels, NewLevelScope, WithheldBinder
from yrep.forecasts.withheld import Withheld
from yrep.language import labels
from yrep.language.arrays import Ints
from yrep.language.axes import Axes, Axis, Groups
from yrep.language.binder import Binder
from yrep.language.terms import Term
from yrep.model.scopes import LineScope, ModelScope
from yrep.model.setting import Setting
from yrep.spec.notation import Line
from yrep.spec.spec import Spec


class WithheldModel(NewEffects):
    def __init__(self, withheld: Withheld, blocks: Ints | None, *arguments: Any) -> None:
        """With `blocks`, each block of records gets its own copy of a new level, to be integrated apart."""
        super().__init__(*arguments)
        self.withheld, self.training = withheld, withheld.training
        self._blocks = np.zeros(len(withheld.ids), np.intp) if blocks is None else blocks

    def trained(self) -> Setting:
        return self.training.setting

    def over_trained_records(self, axes: Axes) -> bool:
        return self.training.over_records(axes)

    def _level_axis(self, group: str, scope: ModelScope) -> Axis:
        if self.withheld.column(group) is None:
            return super()._level_axis(group, scope)
        values = self.withheld.complete(group)
        saved = self.training.dimension(group, values)
        known = trained_groups(values, group, self.training)
        if saved is None:
            new = ~known if known is not None else np.full(len(values), group == self.spec.heldout.by)
            names = labels.factorize(values[~new])[0]
            positions = np.where(new, -1, labels.find(values, names))
        else:
            is_drawn = any(
                line.random and line.groups and line.groups[0].name == group for line in self.lines.values()
            )
            # A fit may list groups that had no records. Their saved effects are mere draws from the prior.
            sought = known if known is not None and is_drawn else np.ones(len(values), bool)
            names, positions = saved.coordinate, np.full(len(values), -1)
            if sought.any():
                positions[sought] = saved_positions(values[sought], group, saved, self.training)
        new = positions < 0
        unseen, level = labels.factorize(values[new])
        copies, positions[new] = labels.factorize(self._blocks[new] * len(unseen) + level)
        positions[new] += len(names)
        every = (
            np.concatenate(labels.comparable(names, unseen[copies % max(len(unseen), 1)]))
            if new.any()
            else names
        )
        column = self.withheld.get_loosely(group)
        assert column
        axis = Groups(
            saved.name if saved else group,
            len(every),
            every,
            scope.records,
            positions,
            column=column.name,
            by_label=saved is None,
            keys=values if new.any() else None,
        )
        if new.any():
            self.extended[axis] = Levels(
                saved, np.where(np.arange(axis.size) < len(names), np.arange(axis.size), -1)
            )
        return axis

    def _new_levels(self, axis: Axis) -> NewLevels | None:
        if axis not in self.extended:
            return None
        assert isinstance(axis, Groups)
        return NewLevels(axis, self.extended[axis].saved, self.is_new((axis,)), self.training)

    def _new_binder(self, scope: LineScope, line: Line) -> Binder:
        if len(scope.line_axes) == 1 and (levels := self._new_levels(scope.line_axes[0])):
            scope = NewLevelScope(scope, levels)
        return WithheldBinder(scope, partial(self._bind_trained, line), self.training, self._new_levels)

    def derived(self, line: Line) -> Term:
        for name in self.graph.parents[line.name] if self._has_new(line) else ():
            dimensions = [self.extended[axis].saved for axis in self.levels_of(line) if axis in self.extended]
            if name in self.saved and name not in self.lines and set(self.saved[name].axes) & set(dimensions):
                group = line.groups[0].name
                with self.locating(line):
                    raise YrepError(
                        f"`{name}` has no line, so it cannot be drawn for a new {group}",
                        f"Add its distribution, as in {name}[{group}] ~ normal(0, 1).",
                    )
        return super().derived(line)

    def _conditioning(self, line: Line, groups: Groups, axis: Axis) -> Conditioning:
        levels = self._new_levels(groups)
        assert levels
        is_new, sites = levels.is_new, levels.along(axis)
        if (sites < 0).any():
            raise YrepError(
                f"the matrix of `{line.name}` lacks the {line.groups[0].name} {levels.named(sites < 0)}",
                "Give it a row and a column for every level, trained or withheld, with their labels.",
            )
        places = np.flatnonzero(is_new)
        blocks = self._blocks[groups.representatives[places]]
        return Conditioning(line.name, sites[~is_new], sites[places], places, blocks, groups.size)


def withheld_setting(withheld: Withheld, spec: Spec, blocks: Ints | None = None) -> Setting:
    parameters = withheld.training.finder.parameters
    outcomes = [withheld.outcome(name) for name in withheld.training.names]
    return Setting(spec, outcomes, parameters, parameters, False, partial(WithheldModel, withheld, blocks))
