"""The names that a fitting step must estimate, and for `mle` their shapes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from yrep.errors import YrepError, listing
from yrep.families.registry import FAMILIES, SYNONYMS
from yrep.fitting.values import indexing_columns, nodes
from yrep.inputs.outcomes import Outcome
from yrep.inputs.variables import Variable
from yrep.language import labels
from yrep.language.arithmetic import CONSTANTS
from yrep.language.axes import Axes, Axis, Groups, Records
from yrep.language.syntax import Call, Expression, Index, Items, Literal, Name, Node, WholeAxis
from yrep.language.terms import Term
from yrep.model.graph import Graph
from yrep.model.variables import Model
from yrep.spec.notation import Line
from yrep.spec.spec import Spec

_OWN_STEP = "Give `fit:` a `python` function or a `command` that integrates it out"


def needed_names(
    spec: Spec,
    outcomes: Sequence[Outcome],
    given: Collection[str] = (),
    priors: bool = False,
    saved: Collection[str] = (),
) -> list[str]:
    """The names that the outcomes depend on and nothing defines; with `priors`, random ones as well.

    `saved` are parameters of a fit whose values are not used.
    """
    graph = Graph(spec.model, [outcome.name for outcome in outcomes])
    needed: list[str] = []
    seen = {*given, *graph.outcomes, "y"}
    written = spec.model_names

    def has_column(name: str, outcome: Outcome) -> bool:
        """In a + b * A, the column A does not answer to `a` as well."""
        column = outcome.columns.get_loosely(name)
        return column is not None and (column.name == name or not (column.name in written or name in saved))

    def visit(expression: Expression, outcome: Outcome) -> None:
        for node in expression.names():
            name, line = node.name, graph.lines.get(node.name)
            is_column = node.namespace == "data" or (
                not node.namespace
                and (outcome.columns.is_observed(name) or not (line or name in spec.parameters))
                and (name in CONSTANTS or has_column(name, outcome))
            )
            if name in seen or is_column:
                continue
            seen.add(name)
            if line is None or (line.random and priors):
                needed.append(name)
            else:
                visit(line.right, outcome)

    for outcome in outcomes:
        if outcome.name in graph.lines:
            visit(graph.lines[outcome.name].right, outcome)
        for step in spec.steps(outcome.name):
            for expression in step.expressions.values():
                visit(expression, outcome)
    return needed


def refuse_unclear_letters(spec: Spec, outcomes: Sequence[Outcome], given: Collection[str] = ()) -> None:
    """Where a name needs no value, `s` beside a column S is more likely a parameter than that column."""
    written = spec.model_names
    settled = {*given, *spec.model, *spec.parameters, *_data_letters(spec)}
    for line, outcome in product(spec.model.values(), outcomes):
        for node in line.right.names():
            name = node.name
            is_open = len(name) == 1 and not node.namespace and name not in settled
            if is_open and (column := outcome.columns.get_loosely(name)) and column.name not in written:
                raise YrepError(
                    f"`{name}` could be the column {column.name}, or a parameter",
                    f"Write {column.name} for the column, or give the parameter another name.",
                    where=line.where,
                )


def _data_letters(spec: Spec) -> set[str]:
    """An index is never estimated. By custom nor are x, y and n, but for the power in x^n."""
    every = [node for line in spec.model.values() for node in line.right.nodes()]
    indices = [at for node in every if isinstance(node, Index) for at in node.indices]
    powers = [node.arguments[1] for node in every if isinstance(node, Call) and node.function == "^"]
    in_powers = {each.name for power in powers for each in nodes(power) if isinstance(each, Name)}
    return {*"xXyY", *({*"nN"} - in_powers), *(at.name for at in indices if isinstance(at, Name))}


class Unknowns:
    """The parameters of maximum likelihood, with the axes that their use in the model shows."""

    def __init__(self, spec: Spec, outcomes: Sequence[Outcome], known: Mapping[str, Variable]) -> None:
        """`known` has variables whose shapes hold where use shows none."""
        self._spec, self._known = spec, known
        self._model = model = Model(spec, outcomes, {}, known, prior=True)
        for name in model.scopes:
            if name not in model.lines or not model.lines[name].random:
                raise YrepError(
                    f"`mle` needs a `~` line for the outcome `{name}`",
                    "Give it one under `model:`, or give `fit:` a `python` function or a `command`.",
                )
        refuse_unclear_letters(spec, outcomes, known)
        self.names = needed_names(spec, outcomes, priors=True, saved=known)
        if not self.names:
            raise YrepError(
                "the model has no unbound names for `mle` to estimate",
                "Leave the parameters without a line, or run `yrep fixed`.",
            )
        self._groups: dict[tuple[str, bytes], Groups] = {}
        shapes = {name: self._of_prior(model.lines[name]) for name in self.names if name in model.lines}
        self._found = {name: axes for name, axes in shapes.items() if axes}
        self.priors = {name: model.law(name)[0] for name in shapes}
        for name in model.scopes:
            self._visit(model.lines[name].right.tree, (), model.lines[name])

    @property
    def axes(self) -> dict[str, Axes]:
        return {name: self._axes(name) for name in self.names}

    def _axes(self, name: str) -> Axes:
        found, known = self._found.get(name), self._known.get(name)
        if known and not any(isinstance(axis, Groups) for axis in found or ()):
            return known.axes
        if found is None:
            return ()
        if any(not axis.size for axis in found):
            raise YrepError(
                f"the model does not show the length of `{name}`",
                f"Give starting values under `parameters:`, as in `{name}: [0, 0, 0]`.",
            )
        return tuple(
            replace(axis, name=f"{name}_dim_{i}") if axis.automatic else axis for i, axis in enumerate(found)
        )

    def _of_prior(self, line: Line) -> Axes:
        """A line with fixed numbers alone is a prior, which is left out. Any other makes a latent effect."""
        model, name = self._model, line.name
        scope = model.home(name)
        parents = {each for each in model.graph.ancestors(name) if not model.graph.is_derived(each)}
        is_latent = any(
            each in model.lines or not (each in CONSTANTS or scope.knows(each)) for each in parents
        )
        axes = () if is_latent else model.law(name)[2]
        columns = [scope.columns.get_loosely(each) for each in indexing_columns(name, self._spec).values()]
        is_looked_up = any(scope.columns.by_record(column) is not None for column in columns)
        if is_latent or is_looked_up or any(isinstance(axis, Groups | Records) for axis in axes):
            raise YrepError(
                f"`{name}` is a latent effect, which `mle` cannot estimate",
                f"{_OWN_STEP}; or remove this line, to estimate it as a fixed effect.",
                where=line.where,
            )
        return axes

    def _visit(self, node: Node, wanted: Axes, line: Line) -> None:
        """`wanted` has the axes that the node's value must have, besides those of the records."""
        if isinstance(node, Name) and node.namespace != "data":
            if node.name in self.names and wanted:
                self._note(node.name, wanted)
            elif self._model.graph.is_derived(node.name):
                inner = self._model.lines[node.name]
                self._visit(inner.right.tree, wanted[len(inner.groups) :], inner)
        elif isinstance(node, Index):
            axes = [self._indexed(index, wanted, line) for index in node.indices]
            rest = () if any(isinstance(index, WholeAxis) for index in node.indices) else wanted
            self._visit(node.base, (*axes, *rest), line)
        elif isinstance(node, Call):
            self._call(node, wanted, line)
        else:
            for child in node.children:
                self._visit(child, (), line)

    def _note(self, name: str, axes: Axes) -> None:
        before = self._found.get(name, axes)
        self._found[name] = tuple(map(_longer, before, axes)) if len(before) == len(axes) else before

    def _call(self, node: Call, wanted: Axes, line: Line) -> None:
        children = dict.fromkeys(range(len(node.children)), wanted)
        if family := FAMILIES.get(node.function) or SYNONYMS.get(node.function):
            with line.right.locating(node):
                form, names = family.choose(len(node.arguments), [keyword for keyword, _ in node.keywords])
            for i, name in enumerate(names):
                axis = self._components(line, form.event_ndim) if form.core_ndim[name] else _unnamed(0)
                is_cut = name in ("cutpoints", "c")
                children[i] = (_unnamed(axis.size - 1),) if is_cut else (axis, _unnamed(axis.size))
                children[i] = children[i][: form.core_ndim[name]]
        elif node.function == "mixture":
            count = sum(len(each.items) if isinstance(each, Items) else 1 for each in node.arguments[1:])
            children[0] = () if count == 2 else (_unnamed(count if count > 2 else 0),)
        elif node.function == "prepend" and wanted:
            children = {0: (), 1: (*wanted[:-1], _unnamed(max(wanted[-1].size - 1, 0)))}
        elif node.function == "diag":
            children[0] = wanted[:1]
        elif node.function == "@":
            left, right = (self._constant(each, line) for each in node.arguments)
            if left and left.axes:
                children[1] = (left.axes[-1], *wanted)
            elif right and right.axes:
                children[0] = (right.axes[0],)
        for i, child in enumerate(node.children):
            self._visit(child, children.get(i, ()), line)

    def _components(self, line: Line, event_ndim: int) -> Axis:
        """The categories of an outcome, or its last dimension."""
        outcome = self._model.home(line.name).outcome
        if event_ndim:
            return outcome.records.parts[-1]
        if outcome.levels:
            return Axis("category", len(outcome.levels), np.array(outcome.levels))
        assert outcome.observed is not None
        seen = labels.factorize(outcome.observed[~np.isnan(outcome.observed)])[0]
        first = {"0": 0, "1": 1}.get(self._spec.index_base or "", seen[0])
        counts_up = first in (0, 1) and (seen == np.round(seen)).all() and seen[-1] < 2 * len(seen) + 2
        return _unnamed(int(seen[-1] - first) + 1 if counts_up else len(seen))

    def _constant(self, node: Node, line: Line) -> Term | None:
        """The value of a part of a line that uses the data alone."""
        graph = self._model.graph
        names = {each.name for each in nodes(node) if isinstance(each, Name) and each.namespace != "data"}
        if names.union(*map(graph.ancestors, names)) & {*self.names, *graph.outcomes, "y"}:
            return None
        return self._model.binder(line).bind(line.right, node)

    def _indexed(self, index: Node, wanted: Axes, line: Line) -> Axis:
        """The axis that an index needs; of size 0 if it does not show."""
        if isinstance(index, WholeAxis):
            return wanted[-1] if wanted else _unnamed(0)
        term = self._constant(index, line)
        if term is None:
            return _unnamed(0)
        if term.levels:
            return _unnamed(len(term.levels))
        values = term.value.ravel()
        if not term.axes and term.kind == "number":
            return _unnamed(max(int(np.nan_to_num(values[0], posinf=0)) + (self._spec.index_base != "1"), 0))
        used = ~labels.is_missing(values) & (True if term.valid is None else term.valid.ravel())
        levels = labels.factorize(values[used], sort=term.dimension is None)[0]
        groups = Groups(term.column or "level", len(levels), levels)
        return self._groups.setdefault((groups.name, levels.tobytes()), groups)


def _unnamed(size: int) -> Axis:
    return Axis("dim_0", size)


def _longer(first: Axis, second: Axis) -> Axis:
    """An axis that serves two uses, as a[home] and a[away], or b[0] and b[1]."""
    if isinstance(first, Groups) and isinstance(second, Groups) and first is not second:
        if (labels.find(second.coordinate, first.coordinate) >= 0).all():
            return first
        levels = labels.factorize(np.concatenate(labels.comparable(first.coordinate, second.coordinate)))[0]
        return Groups(second.name if first.name == "level" else first.name, len(levels), levels)
    return max(first, second, key=lambda axis: (isinstance(axis, Groups), axis.size))


def slips(model: Model, spec: Spec, names: Collection[str]) -> list[str]:
    """Sentences on what the model says, perhaps by mistake, that leaves one of these parameters without effect."""
    notes = dict.fromkeys(note for name in model.scopes for note in model.law(name)[1].notes)
    found = [f"{note[0].upper()}{note[1:]}." for note in notes]
    every = [node for line in spec.model.values() for node in nodes(line.right.tree)]
    for name in names if spec.index_base != "1" else ():
        uses = sum(isinstance(node, Name) and node.name == name for node in every)
        firsts = [n.indices[0] for n in every if isinstance(n, Index) and getattr(n.base, "name", "") == name]
        if uses == sum(isinstance(at, Literal) and at.value != 0 for at in firsts) > 0:
            found.append(
                f"Nothing uses {name}[0]: if positions count from 1, set `index_base: 1` in the spec."
            )
    return found


def refuse_missing(spec: Spec, outcomes: Sequence[Outcome], returned: Collection[str]) -> None:
    if missing := needed_names(spec, outcomes, returned):
        raise YrepError(
            f"the fitting step returned {listing(returned)}, and the model needs {listing(missing)}",
            "Return a value for each name that is neither a column nor defined by a line.",
            where=spec.where("fit"),
        )
