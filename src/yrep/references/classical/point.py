"""One value for each parameter: the spec's, or else the fit's posterior mean."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from yrep.engine.blocks import blocks_of
from yrep.errors import YrepError, listing, located, suggestion
from yrep.fitting.unknowns import needed_names
from yrep.fitting.values import arranged, shown, specified, variable
from yrep.inputs.finding import Finder
from yrep.inputs.outcomes import Outcome
from yrep.inputs.streaming import DrawReader
from yrep.inputs.variables import Variable
from yrep.language import axes as axis_tools
from yrep.language import labels
from yrep.language.arrays import Floats
from yrep.language.axes import Groups
from yrep.language.syntax import Call, Index, Name, Node
from yrep.language.terms import Input, Substitution, Term, constant
from yrep.model.graph import Graph
from yrep.spec.spec import Spec


class Point:
    """It remembers the names that were asked for, since those decide whether an estimate went in."""

    def __init__(self, finder: Finder, outcomes: Sequence[Outcome]) -> None:
        spec, self._outcomes = finder.spec, outcomes
        self.fitted = {name: each for name, each in finder.parameters.items() if each.is_parameter}
        self.specified = {name: _like(each, self.fitted.get(name)) for name, each in specified(spec).items()}
        self.variables = self.fitted | self.specified
        # A value for a derived name takes the place of its line.
        replaced = {name for name, line in spec.model.items() if not (line.random or line.groups)}
        replaced &= self.specified.keys()
        self.spec: Spec = replace(
            spec, model={k: line for k, line in spec.model.items() if k not in replaced}
        )
        self.used: dict[str, Term] = {}
        # A term with these values in place of the parameters.
        self.at = Substitution(self._value)

    @property
    def estimated(self) -> list[str]:
        return [name for name in self.used if name not in self.specified]

    def lacking(self) -> list[str]:
        """The names without a value that the outcomes depend on."""
        spec = self.spec
        if spec.simulate:
            return []
        graph = Graph(spec.model, [outcome.name for outcome in self._outcomes])
        with located(spec.where("regenerate")):
            redrawn = graph.redrawn_by(spec.regenerate, graph.outcomes)
        lines = {k: replace(line, random=False) if k in redrawn else line for k, line in spec.model.items()}
        return needed_names(replace(spec, model=lines), self._outcomes, self.variables.keys() - redrawn, True)

    def no_value(self, names: Sequence[str]) -> YrepError:
        grouped = [name for name in names if name in self.spec.model and self.spec.model[name].groups]
        remedy = "Give it under `parameters:`, or give a fit that has it, or add a column with --data."
        if grouped:
            remedy += f" To draw new effects from their line, write `regenerate: [{listing(grouped)}]`."
        if self.variables:
            remedy += " " + suggestion(names[0], self.variables, "Names with a value")
        return YrepError(
            f"there is no value for {listing(f'`{name}`' for name in names)}",
            remedy,
            where=self.spec.where("parameters") or self.spec.where("model"),
        )

    def _value(self, source: Input) -> Term | None:
        name = source.name
        if source.role != "parameter":
            return None
        if name not in self.variables:
            raise self.no_value([name])
        if name not in self.used:
            mean = _mean(self.variables[name], name in _angles(self.spec))
            self.used[name] = constant(mean, self.variables[name].axes)
        return self.used[name]

    def describe(self) -> str:
        texts = {name: shown(name, term.value, term.axes) for name, term in self.used.items()}
        given = [texts[name] for name in self.used if name in self.specified]
        sentences = [f"The specified {listing(given, 30)}."] if given else []
        if self.estimated:
            sentences.append(f"The fit's mean of {listing(map(texts.get, self.estimated), 30)}.")
        return " ".join(sentences)

    def unused(self) -> list[str]:
        """Notes on the specified values that had no effect. They are refused where that could mislead."""
        spec, notes = self.spec, []
        mentioned = spec.model_names
        for name in (name for name in self.specified if name not in self.used):
            where, line = spec.parameters[name].where, spec.model.get(name)
            if name not in mentioned and not spec.bounds:
                problem = f"neither the model nor a statistic uses `{name}`"
                raise YrepError(
                    problem, suggestion(name, sorted(mentioned), "Names in the model"), where=where
                )
            if line and not line.random:
                problem = f"`{name}` is computed by its line, so this value would have no effect"
                raise YrepError(problem, "Specify what it is computed from, or remove the line.", where=where)
            if name in mentioned and self.estimated:
                raise YrepError(
                    f"`{name}` has no effect, while {listing(self.estimated)} keep their values from the fit",
                    "Name the effects that depend on it in `regenerate`, or specify them too, or remove it.",
                    where=where,
                )
            notes += [f"the specified {name} has no effect"] * (name in mentioned)
        return notes


def _like(given: Variable, saved: Variable | None) -> Variable:
    """One number, or a plain list, takes the dimensions and labels that the fit has for that name.

    Values with the fit's labels take its order, since the model's positions were written for that."""
    if saved is None or axis_tools.shape(given.axes) not in ((), axis_tools.shape(saved.axes)):
        return given
    if all(axis.labels is None for axis in given.axes):
        return variable(given.name, arranged(given, saved.axes), saved.axes)
    axes = []
    for own, its in zip(given.axes, saved.axes, strict=True):
        at = labels.find(its.coordinate, own.coordinate)
        if own.labels is None or not np.array_equal(np.sort(at), np.arange(own.size)):
            axes.append(own)
        else:
            axes.append(replace(own, labels=own.labels[at], keyed=False) if isinstance(own, Groups) else its)
    return variable(given.name, arranged(given, tuple(axes)), tuple(axes))


def _angles(spec: Spec) -> set[str]:
    """The names that are added up to the direction of a von Mises law. The mean of -3.1 and 3.1 is then pi."""
    pending: list[Node] = []
    for node in (node for line in spec.model.values() for node in line.right.nodes()):
        if isinstance(node, Call) and node.function == "von_mises":
            pending += [each for key, each in node.keywords if key == "mu"] or node.arguments[:1]
    found: set[str] = set()
    while pending:
        node = pending.pop()
        if isinstance(node, Index):
            pending.append(node.base)
        elif isinstance(node, Call) and node.function in ("+", "-", "negative"):
            pending += node.arguments
        elif isinstance(node, Name) and node.name not in found:
            found.add(node.name)
            line = spec.model.get(node.name)
            pending += [line.right.tree] if line and not line.random else []
    return found


def _mean(saved: Variable, is_angle: bool) -> Floats:
    reader = DrawReader(saved)
    first = reader.read(np.zeros(1, np.intp))[0].copy()
    origin = np.where(np.isfinite(first), first, 0)
    total, whole, varies = np.zeros(saved.width, complex if is_angle else float), True, False
    for block in blocks_of(saved.n_draws, saved.width):
        draws = reader.read(np.arange(block.start, block.stop))
        # Measured from one draw, a constant stays exactly what it is.
        total += (np.exp(1j * (draws - origin)) if is_angle else draws - origin).sum(axis=0)
        whole = whole and bool((draws == np.round(draws)).all())
        varies = varies or bool((draws != first).any())
    if whole and varies:
        raise YrepError(
            f"`{saved.name}` is discrete, so its posterior mean is not a value that it can take",
            "Give it a value under `parameters:`, or draw it afresh with `regenerate`.",
        )
    return np.asarray(origin + (np.angle(total) if is_angle else total / saved.n_draws))
