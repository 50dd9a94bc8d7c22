"""Sorting the terms of a path by how often they must be computed: once, for a stretch of steps, or at each."""

from collections.abc import Callable
from functools import partial

import numpy as np

from yrep.language import axes as axis_tools
from yrep.language.arrays import Array, Floats, Ints
from yrep.language.elementwise import broadcast
from yrep.language.scope import Scope
from yrep.language.terms import Input, Term, in_order
from yrep.model.drawing import Guard
from yrep.model.pointwise import split_at

# An effect with more levels than this, beyond one for each series, is looked up before the run is gathered.
_MOST_LEVELS = 1024
# The arrays that a step is taken to have in hand, besides its past.
_TEMPORARIES = 4


def elementwise(term: Term) -> Callable[..., Array] | None:
    """The function of a term over one axis, if any layout suits it that its arguments share."""
    function = term.function
    if isinstance(function, partial) and function.func is broadcast and term.pointwise:
        return function.args[0] if len(term.axes) == 1 else None
    return None


class Recursion:
    def __init__(
        self, distribution: Term, own: Input, guard: Guard, start: Floats, rank: Ints, scope: Scope
    ) -> None:
        """`rank` has the number of records before each one in its series."""
        self.guard, self.start, self._records = guard, start, scope.records
        series = scope.ordering().series
        self.sequence = np.lexsort([series, -np.bincount(series)[series], rank])
        # Where each step starts in the sequence, and where the last one ends.
        self.bounds = np.concatenate([[0], np.cumsum(np.bincount(rank))])
        self.n_given = int(self.bounds[rank[np.isnan(start)].min(initial=len(self.bounds) - 1)])

        inner, frontier = split_at([distribution], own, lags=True)
        self._sort_steps(inner)
        self._sort_arguments(frontier)

    def varies(self, term: Term) -> bool:
        return self._records in term.axes[:1]

    @property
    def held(self) -> int:
        """About how many values stepping holds for each draw."""
        last = len(self.bounds) - 1
        past = sum(int(self.bounds[min(k, last)]) for k in self.memory.values())
        tables = sum(axis_tools.size(term.axes) for term in self.tables)
        return past + 2 * tables + _TEMPORARIES * int(self.bounds[1])

    def _sort_steps(self, inner: list[Term]) -> None:
        self.leaf = next(term for term in inner if term.function is None)
        self.lags = {term: term.shift[0] for term in inner if term.shift}
        # How many steps of each term are kept.
        self.memory: dict[Term, int] = {}
        for term, k in self.lags.items():
            self.memory[term.arguments[0]] = max(k, self.memory.get(term.arguments[0], 0))
        self.laws = [term for term in inner if term.kind == "distribution"]
        # Before the step's draw, and after it.
        self.before: list[Term] = []
        self.after: list[Term] = []
        present = {self.leaf}
        for term in inner:
            if term.function and not term.shift and term.kind != "distribution":
                if present.isdisjoint(term.arguments):
                    self.before.append(term)
                else:
                    self.after.append(term)
                    present.add(term)

    def _sort_arguments(self, frontier: list[Term]) -> None:
        """What can be computed for a stretch of records is, so that few terms are as wide as the series."""
        self.sliced = list(filter(self.varies, frontier))
        self.ahead: list[Term] = []
        self.columns: list[Term] = []
        self.constants: list[Term] = []
        # Those that differ by draw: held whole, or read a stretch at a time.
        self.tables: list[Term] = []
        self.wide: list[Term] = []
        needed, looked_up = set(frontier), set()
        for term in reversed(in_order(frontier)):
            if term in looked_up or (term in needed and not self.varies(term)):
                (self.constants if term.constant else self.tables).append(term)
            if term not in needed or not self.varies(term):
                continue
            if term.constant:
                self.columns.append(term)
            elif elementwise(term):
                self.ahead.append(term)
                needed.update(term.arguments)
            elif self._is_small_lookup(term):
                self.ahead.append(term)
                looked_up.add(term.arguments[0])
            else:
                self.wide.append(term)
        self.ahead.reverse()

    def _is_small_lookup(self, term: Term) -> bool:
        if not term.lookup or len(term.axes) > 1:
            return False
        return axis_tools.size(term.arguments[0].axes) <= _MOST_LEVELS + int(self.bounds[1])
