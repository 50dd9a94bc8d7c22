"""The model on withheld records, whose groups are the fit's or new ones."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from yrep.errors import YrepError, listing
from yrep.forecasts.effects import Levels, NewEffects, Noise
from yrep.forecasts.joint_levels import Conditioning
from yrep.forecasts.known_levels import saved_positions, trained_groups
from yrep.forecasts.withheld import Withheld
from yrep.language import labels
from yrep.language.arrays import Ints
from yrep.language.axes import Axes, Axis, Groups
from yrep.language.indexing import index_readings
from yrep.language.terms import Term, computed
from yrep.model.distributions import bind_law
from yrep.model.drawing import stream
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
            names, positions = saved.coordinate, saved_positions(values, group, saved, self.training)
            is_drawn = any(
                line.random and line.groups and line.groups[0].name == group for line in self.lines.values()
            )
            if known is not None and is_drawn:
                # A fit may list groups that had no records. Their saved effects are mere draws from the prior.
                positions[~known] = -1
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

    def _new(self, line: Line) -> tuple[Term, Callable[[], Noise]]:
        saved, own = self.saved.get(line.name), self.levels_of(line)
        family = getattr(line.right.tree, "function", "")
        if saved is None or len(own) != 1 or len(saved.axes) != 1 or not family.startswith("multi_normal"):
            return super()._new(line)
        (groups,) = own
        assert isinstance(groups, Groups) and groups.codes is not None
        scope = self.home(line.name)
        law = bind_law(line.right, line.right.tree, self._new_binder(LineScope(scope, (), False), line), None)
        (axis,) = next(argument.core[:1] for argument in law.arguments if len(argument.core) == 2)
        is_new = self.is_new(own)
        places = np.flatnonzero(is_new)
        sites = self._sites(line, groups, axis)
        blocks = self._blocks[groups.representatives[places]]
        given = Conditioning(line.name, sites[~is_new], sites[places], places, blocks, groups.size)
        moments = computed(given.moments, [law.over(()), self._saved(line)], (axis, axis), "internal")

        codes = groups.codes

        def noise() -> Noise:
            leaf = self.noise_leaf(line.name)
            return Noise(leaf, computed(given.from_noise, [moments, leaf], own), given.elements(codes))

        return computed(given.draw, [moments, stream(line.name)], own, smooth=False), noise

    def _sites(self, line: Line, groups: Groups, axis: Axis) -> Ints:
        """Where each level, saved or new, lies along the joint distribution."""
        assert groups.keys is not None
        is_new, group = self.is_new((groups,)), line.groups[0].name
        sites = labels.find(groups.coordinate, axis.coordinate)
        if axis.numbered and groups.keys.dtype.kind in "iuf":
            saved = self.extended[groups].saved
            assert saved
            base, trained = self.spec.index_base, self.training.column(group)
            from_one = list(index_readings(groups.keys, saved, base, trained)) == ["1"]
            sites = np.where(
                is_new, groups.keys[groups.representatives] - from_one, np.arange(groups.size)
            ).astype(np.intp)
        if (lacking := (sites < 0) | (sites >= axis.size)).any():
            raise YrepError(
                f"the matrix of `{line.name}` lacks the {group} {listing(labels.as_text(groups.coordinate[lacking]))}",
                "Give it a row and a column for every level, trained or withheld, with their labels.",
            )
        return sites


def withheld_setting(withheld: Withheld, spec: Spec, blocks: Ints | None = None) -> Setting:
    parameters = withheld.training.finder.parameters
    outcomes = [withheld.outcome(name) for name in withheld.training.names]
    return Setting(spec, outcomes, parameters, parameters, False, partial(WithheldModel, withheld, blocks))
