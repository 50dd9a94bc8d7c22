"""A model bound to a fit: what each of its names is on the side of the data and of the replicates."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial

import numpy as np

from yrep.errors import YrepError, listing, located
from yrep.inputs.expansion import MAX_RECORDS, ExpandedColumns
from yrep.inputs.outcomes import Outcome
from yrep.inputs.variables import Variable
from yrep.language import axes as axis_tools
from yrep.language.alignment import align, at_group_level, on_axis, onto
from yrep.language.arithmetic import CONSTANTS
from yrep.language.axes import Axes, Axis, Groups, Records
from yrep.language.binder import Binder
from yrep.language.counts import check_positions
from yrep.language.syntax import Index, Name
from yrep.language.terms import Input, Term, gather, supplied
from yrep.model import levels
from yrep.model.categories import coded
from yrep.model.distributions import Law, bind_law
from yrep.model.drawing import Guard, draw
from yrep.model.graph import Graph
from yrep.model.scopes import LineScope, ModelScope
from yrep.spec.notation import Line, make_room_for_chains
from yrep.spec.spec import Spec


class Model:
    """Lines are bound when they are first needed, so those that lead nowhere need not be complete.

    A redrawn variable is a leaf: `fresh` has its term for the replicates, and `kept` gives that for the data.
    """

    def __init__(
        self,
        spec: Spec,
        outcomes: Sequence[Outcome],
        saved: Mapping[str, Variable],
        shapes: Mapping[str, Variable],
        prior: bool,
    ) -> None:
        """With `prior`, every random line is drawn afresh, and `shapes` only tells the lengths of vectors."""
        make_room_for_chains()
        self.spec, self.saved, self.shapes, self.prior = spec, saved, shapes, prior
        self.graph = Graph(spec.model, [outcome.name for outcome in outcomes])
        self.graph.refuse_cycles()
        self.lines = self.graph.lines
        self.simulated = [outcome.name for outcome in outcomes if outcome.replicates is None]
        self.scopes = {each.name: ModelScope(self, each, outcomes, dict(saved), spec) for each in outcomes}
        self.redrawn: Collection[str] = ()
        if spec.regenerate and not prior:
            with located(spec.where("regenerate")):
                self.redrawn = self.graph.redrawn_by(spec.regenerate, self._drivers())
        self.fresh: dict[str, Term] = {}
        self.bound: dict[str, Term] = {}
        self._levels: dict[tuple[str, Records], Axis] = {}
        self._binders: dict[tuple[str, Axes, bool], Binder] = {}
        self._computable: dict[str, bool] = {}
        self._laws: dict[str, tuple[Law, Term, Axes]] = {}

    def _drivers(self) -> Collection[str]:
        """The variables through which a change can reach the data. A simulator may use any."""
        if self.spec.simulate:
            self.graph.parents |= {name: list(self.lines) for name in self.simulated}
        return self.simulated

    def home(self, name: str) -> ModelScope:
        """The scope of the first outcome that uses the variable, whose records its columns belong to."""
        users = [each for each in self.scopes if each == name or name in self.graph.ancestors(each)]
        return self.scopes[name if name in self.scopes else (users or list(self.scopes))[0]]

    def variable(self, name: str) -> Term:
        if name not in self.bound:
            self.bound[name] = self._variable(self.lines[name])
        return self.bound[name]

    def _variable(self, line: Line) -> Term:
        name = line.name
        if self.prior:
            return self.drawn(line) if line.random else self.derived(line)
        if name in self.redrawn:
            fresh = self.drawn(line) if line.random else self.derived(line)
            if not line.random and (self.is_computable(name) or name not in self.saved):
                return fresh
            self.fresh[name] = fresh
            return supplied(Input("redrawn", name), fresh.axes, valid=fresh.valid, notes=fresh.notes)
        if line.random or (name in self.saved and not self.is_computable(name)):
            return self.kept(name)
        return self.derived(line)

    def is_computable(self, name: str) -> bool:
        """Whether a derived line leads from saved draws and data to its value."""
        if name not in self._computable:
            self._computable[name] = self._has_its_parents(name)
        return self._computable[name]

    def _has_its_parents(self, name: str) -> bool:
        scope = self.home(name)
        for parent in self.graph.parents[name]:
            if parent in self.lines and parent not in self.scopes:
                known = parent in self.saved or (self.graph.is_derived(parent) and self.is_computable(parent))
                known = known or parent in scope.columns.names()
            else:
                # A model that differs on purpose must not fall back on what the fit saved.
                known = not self.spec.verify or parent in CONSTANTS or scope.knows(parent)
            if not known:
                return False
        return True

    def kept(self, name: str) -> Term:
        """The saved draws of a variable, over the axes of its line."""
        line, scope = self.lines[name], self.home(name)
        with self.locating(line):
            if name not in self.saved:
                remedy = "Save it in the fit, or name it in `regenerate` to draw it afresh."
                if name in self.redrawn:
                    remedy = "The observed side of a statistic needs its saved draws: use a variable that was saved."
                raise YrepError(f"the fit has no draws of `{name}`; it has {listing(self.saved)}", remedy)
            term = scope.saved(name)
            term = levels.on_levels(term, self.levels_of(line), scope) if line.groups else term
            target = self.fresh[name].axes if name in self.fresh else term.axes
            term = (target == (scope.records,) and on_axis(term, scope.records)) or term
            if (laid := levels.paired(term, target)) is None or axis_tools.size(term.axes) != axis_tools.size(
                target
            ):
                raise YrepError(
                    f"`{name}` is saved over {axis_tools.describe(term.axes)}, and its line gives "
                    f"{axis_tools.describe(target)}",
                    "Make the line give the shape that was saved.",
                )
        return laid

    @staticmethod
    def locating(line: Line) -> AbstractContextManager[None]:
        return line.left.locating(line.left.tree)

    def levels_of(self, line: Line) -> Axes:
        axes: Axes = ()
        for group in line.groups:
            with line.left.locating(group):
                axes += (self.level(group.name, self.home(line.name)),)
        if len(axes) > 1 and (size := axis_tools.size(axes)) > levels.MAX_LEVELS:
            raise YrepError(
                f"`{line.name}` has {size} combinations of levels, more than the limit of {levels.MAX_LEVELS}",
                "Group by one column that labels the combinations that occur.",
                where=line.where,
            )
        return axes

    def level(self, group: str, scope: ModelScope) -> Axis:
        if (group, scope.records) not in self._levels:
            self._levels[group, scope.records] = self._level_axis(group, scope)
        return self._levels[group, scope.records]

    def _check_indices(self, line: Line, scope: ModelScope) -> None:
        """Refuse the loops and the vectorised priors of Stan and JAGS."""
        for node in (each for each in line.right.nodes() if isinstance(each, Index)):
            for index in (each for each in node.indices if isinstance(each, Name)):
                name, base = index.name, self.lines.get(getattr(node.base, "name", ""))
                with line.right.locating(node):
                    if name in levels.LOOP_COUNTERS and not (name in self.lines or scope.knows(name)):
                        raise YrepError(f"there is no column `{name}`", levels.NO_LOOPS)
                    if index in line.groups and (size := scope.columns.get_loosely(name)) and not size.axes:
                        raise YrepError(f"`{name}` is one number, so this is one element", levels.NO_LOOPS)
                    is_drawn = self.prior and base and base.random and base.name not in self.scopes
                    if base and is_drawn and not self.variable(base.name).axes:
                        raise YrepError(
                            f"the line of `{base.name}` gives one number",
                            f"For one in each group, start that line with {base.name}[{name}] ~.",
                        )

    def _level_axis(self, group: str, scope: ModelScope) -> Axis:
        saved = self.graph.saved_axes(group, self.saved)
        return levels.level_axis(group, scope, saved, list(self.shapes.values()))

    def binder(self, line: Line) -> Binder:
        scope = self.home(line.name)
        self._check_indices(line, scope)
        own = () if line.name in self.scopes else self.levels_of(line)
        involved = [
            self.saved[name] for name in (line.name, *self.graph.parents[line.name]) if name in self.saved
        ]
        square = any(
            sum(axis.size == level.size for axis in each.axes) > 1 for each in involved for level in own
        )
        key = (scope.outcome.name, own, square)
        return self._binders.setdefault(key, self._new_binder(LineScope(scope, own, square), line))

    def _new_binder(self, scope: LineScope, line: Line) -> Binder:
        return Binder(scope)

    def derived(self, line: Line) -> Term:
        term = self.binder(line).bind(line.right)
        own = self.levels_of(line)
        if not own:
            # An effect without brackets is looked up for each record, if that is how the fit saved it.
            records, saved = self.home(line.name).records, self.saved.get(line.name)
            by_record = saved and saved.width == records.n_rows != axis_tools.size(term.axes)
            return (onto(term, (records,)) if by_record else None) or term
        with self.locating(line):
            if isinstance(own[0], Groups):
                term = levels.level_first(at_group_level(term, own[0]), own[0], self.home(line.name))
            for axes in (own, (*own, *self._vector_axes([term.axes]))):
                if (index := axis_tools.locate(term.axes, axes)) is not None:
                    axes = levels.labelled(axes, own, self.shapes.get(line.name))
                    index = np.broadcast_to(index, axis_tools.shape(axes))
                    return term if term.axes == axes else gather(term, index, axes)
            raise YrepError(
                f"the right side is over {axis_tools.describe(term.axes)}, not {axis_tools.describe(own)}",
                "Use values that are the same for all the records of a group, and look saved ones up, as in z[group].",
            )

    @staticmethod
    def _vector_axes(candidates: Sequence[Axes]) -> Axes:
        plain = [tuple(a for a in axes if not isinstance(a, Groups | Records)) for axes in candidates]
        return max(plain, key=len, default=())

    def law(self, name: str) -> tuple[Law, Term, Axes]:
        """A random line: its family, its distributions, and the axes of its value."""
        if name not in self._laws:
            line, scope = self.lines[name], self.home(name)
            saved = self.shapes[name].axes if name in self.shapes else None
            known = scope.records.parts if name in self.scopes else saved
            law = bind_law(line.right, line.right.tree, self.binder(line), known)
            with self.locating(line):
                axes = self._axes(line, law, scope)
                if name not in (*self.scopes, *self.saved) and (size := axis_tools.size(axes)) > MAX_RECORDS:
                    problem = (
                        f"`{name}` has {size} values in each replicate, more than the limit of {MAX_RECORDS}"
                    )
                    raise YrepError(problem, "Use fewer levels or components.")
                self._laws[name] = law, self.laid_out(name, law, axes), axes
        return self._laws[name]

    def laid_out(self, name: str, law: Law, axes: Axes | None = None) -> Term:
        """A family over the axes of a variable, of which a vector takes the last."""
        axes = self._laws[name][2] if axes is None else axes
        flattened = law.event_ndim and axes and isinstance(axes[-1], Records)
        parts = axis_tools.unflattened(axes) if flattened else axes
        if len(parts) < law.event_ndim:
            raise YrepError(
                f"{law.name} gives a vector or a matrix, and `{name}` is over {axis_tools.describe(axes)}",
                "Give the variable a last dimension for the components.",
            )
        split = len(parts) - law.event_ndim
        outcome = self.scopes[name].outcome if name in self.scopes else None
        for argument in law.all_arguments():
            check_positions(argument.term.axes, argument.core, f"the vector `{argument.name}`")
        if outcome and law.event_ndim:
            _check_components(law, self.scopes[name], parts[:split])
        return law.over(parts[:split], parts[split:], partial(coded, law, outcome, self.spec))

    def _axes(self, line: Line, law: Law, scope: ModelScope) -> Axes:
        if line.name in self.scopes:
            return (scope.records,)
        own = self.levels_of(line)
        batches = [argument.batch for argument in law.all_arguments()]
        if line.name in self.saved:
            saved = scope.saved(line.name)
            if scope.records.origin and not own and (scope.records,) in batches:
                saved = on_axis(saved, scope.records) or saved
            return (levels.on_levels(saved, own, scope) if own else saved).axes
        event = law.event_axes(line.name)
        if line.name in self.shapes and not any(batches):
            return (*own, *self.shapes[line.name].axes[len(own) :])
        if own:
            paired = [axes for axes in batches if axis_tools.locate(axes, own) is None]
            return (*own, *self._vector_axes(paired), *event)
        batch = align(
            [supplied(Input("parameter", ""), axes) for axes in batches] or [Term()], scope.records, ()
        )[0]
        # An effect without brackets is looked up for each record.
        return (
            *(scope.records if isinstance(axis, Groups) else axis for axis in batch[:1]),
            *batch[1:],
            *event,
        )

    def drawn(self, line: Line) -> Term:
        _, distribution, axes = self.law(line.name)
        valid = distribution.valid if distribution.axes == axes else None
        guard = Guard(line, distribution.axes, not self.prior, None if valid is None else valid.ravel())
        return replace(draw(distribution, guard, axes), valid=valid)


def _check_components(law: Law, scope: ModelScope, batch: Axes) -> None:
    """The components of an outcome that is a vector lie along its last dimension."""
    name = scope.outcome.name
    if isinstance(scope.columns, ExpandedColumns):
        raise YrepError(
            f"{law.name} gives vectors, which `weights` and `population` cannot repeat",
            "Give each vector a row of its own, or use stored replicates.",
        )
    named = {axis.name for axis in batch if not axis.automatic} - {scope.records.parts[-1].name}
    if misplaced := named & {axis.name for argument in law.all_arguments() for axis in argument.core}:
        raise YrepError(
            f"the components of {law.name} run along {min(misplaced)}, which is not the last dimension of "
            f"`{name}`, of shape {axis_tools.describe((scope.records,))}",
            f"Save `{name}` with that dimension last.",
        )
