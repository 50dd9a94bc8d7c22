"""The ways to write a family's parameters, and how a call is matched to one."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from yrep.errors import YrepError, counted
from yrep.families.base import Distribution
from yrep.families.rules import Problem, Rule, problems_where
from yrep.language.arrays import Floats


class Parameter(NamedTuple):
    # The first name is the one that messages use.
    names: tuple[str, ...]
    rule: Rule
    default: float | None = None


class Relation(NamedTuple):
    """A requirement on the parameter at `position` that involves the others."""

    position: int
    requirement: str
    broken: Callable[..., Any]


class Form:
    def __init__(
        self,
        make: Callable[..., Distribution],
        *parameters: Parameter,
        shift: int | None = None,
        event_ndim: int = 0,
        relations: Sequence[Relation] = (),
    ) -> None:
        self.make, self.parameters, self.shift, self.relations = make, parameters, shift, relations
        self.event_ndim = event_ndim
        self.names = [parameter.names[0] for parameter in parameters]
        self.core_ndim: Mapping[str, int] = {p.names[0]: p.rule.core_ndim for p in parameters}
        self.location = None if shift is None else self.names[shift]

    def build(self, **arrays: Floats) -> Distribution:
        return self._made(self._values(arrays), range(len(self.names)))

    def partly(self, varying: Sequence[str], fixed: Mapping[str, Floats]) -> Callable[..., Distribution]:
        """`build` for many calls, which give the `varying` parameters by position. The rest are examined once."""
        values = self._values({**fixed, **dict.fromkeys(varying, np.full((), np.nan))})
        places = [self.names.index(name) for name in varying]
        doubtful = [i for i, each in enumerate(self.parameters) if np.any(each.rule.broken(values[i]))]

        def build(*arrays: Floats) -> Distribution:
            own = values.copy()
            for place, array in zip(places, arrays, strict=True):
                own[place] = np.asarray(array, float)
            return self._made(own, doubtful)

        return build

    def _values(self, arrays: Mapping[str, Floats]) -> list[Floats]:
        if unknown := arrays.keys() - self.names:
            raise TypeError(f"{unknown} not among {self.names}: use the names that `choose` returns")
        values = []
        for name, parameter in zip(self.names, self.parameters, strict=True):
            value = np.asarray(
                arrays[name] if parameter.default is None else arrays.get(name, parameter.default), float
            )
            values.append(value.reshape((1,) * (parameter.rule.core_ndim - value.ndim) + value.shape))
        return values

    def _made(self, values: Sequence[Floats], doubtful: Sequence[int]) -> Distribution:
        law = self.make(*values)
        law.examine = lambda: self._problems(values, doubtful)
        return law

    def _problems(self, values: Sequence[Floats], doubtful: Sequence[int]) -> list[Problem]:
        found = []
        for i in doubtful:
            found += self.parameters[i].rule.problems(self.names[i], values[i])
        for position, requirement, broken in self.relations:
            wording = requirement.format(*self.names)
            found += problems_where(self.names[position], wording, broken(*values), values[position])
        return found

    def called(self, n_positional: int, keywords: Sequence[str]) -> "Form | None":
        """This form under the names that a call uses, if the call fits it."""
        if n_positional > len(self.parameters):
            return None
        renamed, used = list(self.parameters[:n_positional]), 0
        for parameter in self.parameters[n_positional:]:
            given = tuple(keyword for keyword in keywords if keyword in parameter.names)
            if len(given) > 1 or (not given and parameter.default is None):
                return None
            renamed.append(parameter._replace(names=given) if given else parameter)
            used += len(given)
        if used != len(keywords):
            return None
        return Form(
            self.make, *renamed, shift=self.shift, event_ndim=self.event_ndim, relations=self.relations
        )

    def __str__(self) -> str:
        written = (
            "|".join(p.names) + ("" if p.default is None else f"={p.default:g}") for p in self.parameters
        )
        return f"({', '.join(written)})"


class Family:
    def __init__(self, name: str, summary: str, *forms: Form) -> None:
        self.name, self.summary, self.forms = name, summary, forms

    def choose(self, n_positional: int, keywords: Sequence[str]) -> tuple[Form, list[str]]:
        """The form that a call means, and its name for each argument: positional ones, then keywords."""
        # A position always means what it does in the first form.
        leading = self.forms[0].names[:n_positional]
        for form in self.forms:
            if form.names[:n_positional] == leading and (called := form.called(n_positional, keywords)):
                return called, [*leading, *keywords]
        given = [counted(n_positional, "positional argument")] if n_positional else []
        given += [f"`{keyword}=`" for keyword in keywords]
        problem = f"`{self.name}` cannot be called with {' and '.join(given) or 'no arguments'}"
        first, *others = (f"{self.name}{form}" for form in self.forms)
        raise YrepError(
            problem, f"Write {first}{', or with keywords ' if others else ''}{' or '.join(others)}."
        )
