"""A model in which some effects are new: those of groups, or of records, that the fit never saw.

A new effect is a `redrawn` leaf. `fresh` draws it, and `noise` writes it as a function of standard normal
noise, so that it can be integrated out.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from yrep.errors import YrepError
from yrep.families.location_scale import Normal
from yrep.families.vectors import MultiNormal
from yrep.forecasts.joint_levels import Conditioning
from yrep.language import axes as axis_tools
from yrep.language.arrays import Floats, Ints, Mask
from yrep.language.axes import Axes, Axis, Groups, Records
from yrep.language.scope import Trained
from yrep.language.syntax import Expression, Index, Node
from yrep.language.terms import Input, Term, computed, gather, supplied
from yrep.model import levels
from yrep.model.distributions import Law, bind_law
from yrep.model.drawing import stream
from yrep.model.scopes import LineScope, ModelScope
from yrep.model.setting import Setting
from yrep.model.variables import Model
from yrep.spec.notation import Line


@dataclass(frozen=True)
class Levels:
    """How the levels of a group relate to the fit's."""

    # The axis of the saved effects, and the position along it of each level: -1 for a new one.
    saved: Axis | None
    positions: Ints


@dataclass(frozen=True)
class Noise:
    leaf: Term
    value: Term
    # (components, records): the flat elements of the leaf that each record depends on, or -1.
    elements: Ints


class NewEffects(Model):
    """Subclasses say which levels are new, by filling `extended` as they make each axis."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.extended: dict[Axis, Levels] = {}
        self.noise: dict[str, Callable[[], Noise]] = {}
        self.has_joint_levels = False

    def trained(self) -> Setting:
        raise NotImplementedError

    def over_trained_records(self, axes: Axes) -> bool:
        raise NotImplementedError

    def _conditioning(self, line: Line, groups: Groups, axis: Axis) -> Conditioning:
        """Of an effect whose levels are jointly normal along `axis`."""
        raise NotImplementedError

    def _bind_trained(self, line: Line, expression: Expression, node: Node) -> Trained:
        setting = self.trained()
        binder = setting.model.binder(line)
        return setting.on_data(binder.bind(expression, node)), binder.scope

    def is_subscripted(self, name: str) -> bool:
        nodes = (node for line in self.lines.values() for node in line.right.nodes())
        return any(isinstance(node, Index) and getattr(node.base, "name", "") == name for node in nodes)

    def _is_of_each_record(self, line: Line) -> bool:
        """As in `e ~ normal(0, s)`, where the fit saved an e for each training record."""
        saved = self.saved.get(line.name)
        if not line.random or saved is None or line.name in self.scopes:
            return False
        if line.groups:
            return self.levels_of(line) == (self.home(line.name).records,)
        return self.over_trained_records(saved.axes) and not self.is_subscripted(line.name)

    def _has_new(self, line: Line) -> bool:
        return self._is_of_each_record(line) or any(axis in self.extended for axis in self.levels_of(line))

    def _variable(self, line: Line) -> Term:
        name = line.name
        if not self._has_new(line):
            behind = self.graph.ancestors(name, through_random=False) & self.lines.keys() - self.scopes.keys()
            follows = not line.random and any(self._has_new(self.lines[each]) for each in behind)
            return self.derived(line) if follows else super()._variable(line)
        if not line.random:
            derived = self.derived(line)
            return derived if self.is_computable(name) else self._spliced(line, derived)
        with self.locating(line):
            fresh, self.noise[name] = self._new(line)
        self.fresh[name] = fresh
        return self._spliced(line, supplied(Input("redrawn", name), fresh.axes))

    def _new(self, line: Line) -> tuple[Term, Callable[[], Noise]]:
        """The drawn effect, and a function that gives its `Noise`."""
        saved, own = self.saved.get(line.name), self.levels_of(line)
        family = getattr(line.right.tree, "function", "")
        if saved is None or len(own) != 1 or len(saved.axes) != 1 or not family.startswith("multi_normal"):
            return self.drawn(line), partial(self._independent_noise, line)
        (groups,) = own
        if not isinstance(groups, Groups):
            raise YrepError(
                f"`{line.name}` is jointly normal over the records themselves",
                f"Give it a column of sites, as in {line.name}[site] ~ multi_normal(m, K).",
            )
        binder = self._new_binder(LineScope(self.home(line.name), (), False), line)
        law = bind_law(line.right, line.right.tree, binder, None)
        (axis,) = next(argument.core[:1] for argument in law.arguments if len(argument.core) == 2)
        self.has_joint_levels = True
        given, codes = self._conditioning(line, groups, axis), groups.codes
        moments = computed(given.moments, [law.over(()), self._saved(line)], (axis, axis), "internal")

        def noise() -> Noise:
            assert codes is not None
            leaf = self.noise_leaf(line.name)
            return Noise(leaf, computed(given.from_noise, [moments, leaf], own), given.elements(codes))

        return computed(given.draw, [moments, stream(line.name)], own, smooth=False), noise

    def kept(self, name: str) -> Term:
        if name in self.fresh:
            raise YrepError(
                f"this uses `{name}`, and the withheld records have no fitted value of it",
                "Use statistics of the outcome, the data and the parameters that all groups share.",
            )
        return super().kept(name)

    def _axes(self, line: Line, law: Law, scope: ModelScope) -> Axes:
        if line.name not in self.saved or line.name in self.scopes or not self._has_new(line):
            return super()._axes(line, law, scope)
        if self._is_of_each_record(line):
            return (scope.records, *law.event_axes(line.name))
        own = self.levels_of(line)
        return (*own, *self._saved(line).axes[len(own) :])

    def _saved(self, line: Line) -> Term:
        own, scope = self.levels_of(line), self.home(line.name)
        axes = tuple((self.extended[axis].saved or axis) if axis in self.extended else axis for axis in own)
        with self.locating(line):
            return levels.on_levels(scope.saved(line.name), axes, scope)

    def _positions(self, axes: Axes) -> list[Ints]:
        return [self.extended[a].positions if a in self.extended else np.arange(a.size) for a in axes]

    def is_new(self, axes: Axes) -> Mask:
        """For each element of a variable."""
        new = np.full(axis_tools.shape(axes), isinstance(axes[0], Records))
        for positions in np.ix_(*self._positions(axes)):
            new |= positions < 0
        return new

    def _spliced(self, line: Line, new: Term) -> Term:
        """The saved draws at the levels that have them."""
        is_new = self.is_new(new.axes)
        at = axis_tools.locate(new.axes[: len(line.groups)], (self.home(line.name).records,))
        if line.random and line.name not in self.saved and at is not None:
            known = ~is_new.reshape(axis_tools.size(new.axes[: len(line.groups)]), -1)[at]
            # What follows from it may have been saved in its place.
            if known.any() and not any(line.name in self.graph.ancestors(each, False) for each in self.saved):
                return super().kept(line.name)
        if line.name not in self.saved or is_new.all():
            return new
        saved = self._saved(line)
        index = np.arange(axis_tools.size(saved.axes)).reshape(axis_tools.shape(saved.axes))
        old = gather(saved, index[np.ix_(*self._positions(new.axes))], new.axes)
        return computed(partial(np.where, is_new), [new, old], new.axes)

    def noise_leaf(self, name: str) -> Term:
        return supplied(Input("random", f"{name} noise"), self.fresh[name].axes)

    def _independent_noise(self, line: Line) -> Noise:
        law, distribution, axes = self.law(line.name)
        leaf, records = self.noise_leaf(line.name), self.home(line.name).records
        if law.event_ndim and (
            not law.name.startswith("multi_normal") or isinstance(axes[-1], Groups | Records)
        ):
            problem = f"yrep cannot integrate this {law.name} effect out of the log density"
            raise YrepError(problem, "Use `yrep heldout` with scores other than log.", where=line.where)
        n_own = sum(isinstance(axis, Groups | Records) for axis in axes)
        width = axis_tools.size(axes[n_own:])
        level = axis_tools.locate(axes[:n_own], (records,))
        assert level is not None
        elements = np.add.outer(np.arange(width), np.broadcast_to(level, records.size) * width)
        elements[~self.is_new(axes).ravel()[elements]] = -1
        return Noise(leaf, computed(_from_noise, [distribution, leaf], axes), elements)


def _from_noise(distribution: Any, z: Floats) -> Floats:
    if isinstance(distribution, Normal):
        return np.asarray(distribution.mu + distribution.sigma * z)
    if isinstance(distribution, MultiNormal):
        return np.asarray(distribution.mu + distribution.sd * distribution.correlated(z))
    from scipy.special import ndtr

    tail = np.maximum(ndtr(-np.abs(z)), 1e-300)
    return np.asarray(np.where(z > 0, distribution.isf(tail), distribution.ppf(tail)))
