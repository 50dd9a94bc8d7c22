"""Whether a condition applies to a model, whatever the values of the parameters that are not specified.

The model is evaluated at a few arbitrary values of those. What they cannot change has cancelled.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from yrep.errors import YrepError, listing
from yrep.fitting.unknowns import Unknowns
from yrep.fitting.values import variable
from yrep.inputs.outcomes import Outcome
from yrep.inputs.variables import Variable
from yrep.language import axes as axis_tools
from yrep.language import labels
from yrep.language.axes import Groups
from yrep.language.program import Program
from yrep.language.terms import Input, Term, in_order, supplied
from yrep.model.pointwise import split_at
from yrep.model.scopes import ModelScope
from yrep.model.setting import Setting
from yrep.references.classical.point import Point

# Valid for a probability, a rate and a scale alike.
_LOW, _HIGH = 0.1, 0.4
_KINKED = ("minimum", "maximum", "absolute")


def stand_ins(point: Point, outcome: Outcome) -> dict[str, Variable]:
    """Variables of the right shape for the names that have no value, so that the model can be bound."""
    lacking, lines = point.lacking(), point.spec.model
    if not lacking:
        return {}
    unbound = replace(point.spec, model={k: line for k, line in lines.items() if k not in lacking})
    shapes = Unknowns(unbound, [outcome], point.variables).axes
    found = {}
    for name in lacking:
        axes = shapes[name]
        if not axes and name in lines:
            levels = {
                g.name: labels.factorize(outcome.columns.required(g.name))[0] for g in lines[name].groups
            }
            axes = tuple(Groups(group, len(each), each) for group, each in levels.items())
        found[name] = variable(name, np.zeros((1, *axis_tools.shape(axes))), axes)
    return found


def law_inputs(setting: Setting, scope: ModelScope) -> list[Term]:
    """What each record's distribution depends on: the arguments of its family and of its recording steps."""
    name = scope.outcome.name
    terms = [setting.model.law(name)[1]] if name in setting.model.lines else []
    for step in setting.steps[name]:
        terms += [term for key, term in step.terms.items() if key not in ("flag", "event")]
    arguments = split_at(terms, Input("outcome", name), lags=False)[1]
    return [term for term in arguments if term.axes[:1] == (scope.records,)]


class Premises:
    def __init__(self, point: Point, variables: Mapping[str, Variable], scope: ModelScope) -> None:
        self._point, self._variables, self._scope = point, variables, scope

    def unknown(self, terms: Sequence[Term]) -> list[str]:
        names = {source.name for term in terms for source in term.inputs if source.role == "parameter"}
        return sorted(names - self._point.specified.keys())

    def values(self, terms: Sequence[Term], moved: str = "") -> list[Any]:
        """At arbitrary values, which are the same each time but for those of `moved`."""
        program, inputs = Program(terms), {}
        for source in program.inputs:
            axes = self._variables[source.name].axes
            if source.name in self._point.specified:
                inputs[source] = self._point.at(supplied(source, axes)).value
            else:
                rng = np.random.default_rng([source.name == moved, *source.name.encode()])
                inputs[source] = rng.uniform(_LOW, _HIGH, (1, *axis_tools.shape(axes)))
        return program.run(inputs)

    def mattering(self, terms: Sequence[Term], alike: Callable[[list[Any], list[Any]], bool]) -> list[str]:
        """The unspecified parameters that can change the terms to values that are not `alike`."""
        first, hidden = self.values(terms), self.hidden(terms)
        return [n for n in self.unknown(terms) if n in hidden or not alike(first, self.values(terms, n))]

    def hidden(self, terms: Sequence[Term]) -> list[str]:
        """Those whose effect on a record a few values could miss, as with c in where(x > c, a, b)."""
        return self.unknown(
            [each for each in in_order(terms) if axis_tools.size(each.axes) > 1 and _kinked(each)]
        )

    def refusal(self, given: str, why: str, remedy: str) -> YrepError:
        line = self._scope.model.lines.get(self._scope.outcome.name)
        where = line.where if line else self._scope.spec.where("recording")
        return YrepError(f"`given: {given}` does not apply: {why}", remedy, where=where)

    def nuisance_remains(self, given: str, names: Sequence[str], remedy: str) -> YrepError:
        return self.refusal(given, f"it does not remove {listing(f'`{name}`' for name in names)}", remedy)


def _kinked(term: Term) -> bool:
    """Whether it is flat or straight over whole ranges of its arguments."""
    is_step = term.kind == "condition" or (not term.smooth and term.pointwise not in ("", "function"))
    return is_step or term.pointwise in _KINKED or np.clip in getattr(term.function, "args", ())
