"""Which lines of a model depend on which, from their text alone."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from yrep.errors import YrepError, suggestion
from yrep.inputs.variables import Variable
from yrep.language.axes import Axes
from yrep.language.syntax import Name
from yrep.spec.notation import Line


class Graph:
    def __init__(self, lines: Mapping[str, Line], outcomes: Collection[str]) -> None:
        self.lines = dict(lines)
        self.outcomes = outcomes
        self._alias = next(iter(outcomes)) if len(outcomes) == 1 else None
        if self._alias and self._alias not in lines and "y" in lines and lines["y"].random:
            self.lines[self._alias] = replace(self.lines.pop("y"), name=self._alias)
        self.parents = {name: self._used(line.right.names()) for name, line in self.lines.items()}

    def _used(self, names: Iterable[Name]) -> list[str]:
        """The names that can be variables of the model, with or without a line."""
        used = []
        for node in names:
            name = self._alias if self._alias and node.name == "y" and "y" not in self.lines else node.name
            if node.namespace != "data" or name in self.outcomes:
                used.append(name)
        return list(dict.fromkeys(used))

    def ancestors(self, name: str, through_random: bool = True) -> set[str]:
        found: set[str] = set()
        pending = list(self.parents.get(name, ()))
        while pending:
            parent = pending.pop()
            if parent not in found:
                found.add(parent)
                if parent in self.lines and (through_random or not self.lines[parent].random):
                    pending += self.parents[parent]
        return found

    def sinks(self) -> list[str]:
        """The random variables that no other one uses."""
        random = [name for name, line in self.lines.items() if line.random]
        used = {parent for name in random for parent in self.ancestors(name, through_random=False) - {name}}
        return [name for name in random if name not in used]

    def refuse_cycles(self) -> None:
        """An outcome may use its own past, directly or through derived lines; nothing else may loop."""
        derived = {name: self.parents[name] for name in self.lines if self.is_derived(name)}
        random = {
            name: self.ancestors(name, through_random=False) - ({name} & set(self.outcomes))
            for name in self.lines.keys() - derived.keys()
        }
        present = {}
        for name, line in self.lines.items():
            lagged = {id(node) for node in line.right.lagged_names()}
            present[name] = self._used(node for node in line.right.names() if id(node) not in lagged)
        for edges in (present, derived, random):
            try:
                TopologicalSorter({name: sorted(edges[name]) for name in sorted(edges)}).prepare()
            except CycleError as error:
                cycle = error.args[1][::-1]
                raise YrepError(
                    f"the model has a cycle: {' uses '.join(cycle)}",
                    "Only an outcome may use its own past, as lag(y, 1); `simulate:` can state other recursions.",
                    where=self.lines[cycle[0]].where,
                ) from None

    def saved_axes(self, group: str, saved: Mapping[str, Variable]) -> list[Axes]:
        """For each saved effect of a group, the axes that could be the group's: by their place, or by name."""
        return [
            tuple(axis for i, axis in enumerate(saved[line.name].axes) if i >= at or axis.name == group)
            for line in self.lines.values()
            for at, each in enumerate(line.groups)
            if each.name == group and line.name in saved and line.name not in self.outcomes
        ]

    def is_derived(self, name: str) -> bool:
        return name in self.lines and not self.lines[name].random

    def redrawn_by(self, names: Iterable[str], simulated: Collection[str]) -> set[str]:
        """Every variable, random or derived, that changes when these are regenerated."""
        roots = set()
        reaching = {ancestor for outcome in simulated for ancestor in self.ancestors(outcome)}
        for name in names:
            if name not in self.lines or name in self.outcomes:
                known = [each for each in self.lines if each not in self.outcomes]
                raise YrepError(
                    f"`regenerate` names `{name}`, which "
                    + ("is an outcome" if name in self.outcomes else "has no line"),
                    suggestion(name, known, "Name an effect that the model defines"),
                )
            noise = {name} if self.lines[name].random else self._noise_behind(name)
            if not noise & reaching:
                raise YrepError(
                    f"`regenerate` names `{name}`, which cannot change the outcome",
                    "Add the lines that lead from it to the outcome, or remove it.",
                )
            roots |= noise
        changed = {name for name in self.lines if name in roots or self._reaches(name, roots)}
        return changed - set(self.outcomes)

    def _reaches(self, name: str, roots: set[str]) -> bool:
        return not roots.isdisjoint(self.ancestors(name))

    def _noise_behind(self, name: str) -> set[str]:
        groups = self.lines[name].groups
        behind = [
            self.lines[each] for each in self.ancestors(name, through_random=False) if each in self.lines
        ]
        grouped = [line for line in behind if line.random and line.groups and line.name not in self.outcomes]
        if noise := {line.name for line in grouped if not groups or line.groups == groups}:
            return noise
        raise YrepError(
            f"`regenerate` names `{name}`, which has no group-level noise behind it",
            "Give its noise a line, as in z[group] ~ normal(0, 1).",
        )
