"""Sorting the terms of a path by how often they must be computed: once, for a stretch of steps, or at each."""

from collections.abc import Callable
from functools import partial
from typing import cast

import numpy as np

from yrep.language import axes as axis_tools
from yrep.language.arrays import Array, Floats, Ints
from yrep.language.elementwise import broadcast
from yrep.language.scope import Scope
from yrep.language.terms import Input, Term, computed, gather, in_order
from yrep.model.drawing import Guard
from yrep.model.pointwise import split_at

# A run holds an effect whole if it has at most this many levels, beyond one for each series.
_MOST_LEVELS = 1024
# The arrays that a step is taken to have in hand, besides its past.
_TEMPORARIES = 4


def _broadcast(term: Term) -> Callable[..., Array] | None:
    function = term.function
    is_plain = isinstance(function, partial) and function.func is broadcast and term.pointwise
    return cast("partial[Array]", function).args[0] if is_plain else None


def elementwise(term: Term) -> Callable[..., Array] | None:
    """The function of a term over one axis, if any layout suits it that its arguments share."""
    return _broadcast(term) if len(term.axes) == 1 else None


def _positions(term: Term) -> Ints | None:
    """Where a term over one axis takes its values from in its argument, if that is all it does."""
    if len(term.axes) > 1:
        return None
    if term.only_reshapes:
        return np.arange(term.axes[0].size)
    found = term.lookup or term.shift
    return found[1] if found else None


def _spread(term: Term, positions: Ints) -> Term:
    """A look-up in the result of some arithmetic, as the arithmetic of look-ups."""
    (source,) = term.arguments
    order, reached = in_order([source]), {source}
    for each in reversed(order):
        if each in reached and each.axes and (each.only_reshapes or _broadcast(each)):
            reached.update(each.arguments)
    new: dict[Term, Term] = {}
    for each in filter(reached.__contains__, order):
        if not each.axes:
            new[each] = each
        elif each.only_reshapes:
            new[each] = new[each.arguments[0]]
        elif function := _broadcast(each):
            arguments = [new[argument] for argument in each.arguments]
            new[each] = computed(partial(broadcast, function, 2), arguments, term.axes, pointwise="function")
        else:
            new[each] = gather(each, positions, term.axes)
    return new[source]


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
        past = sum(int(self.bounds[k]) for k in self.memory.values())
        tables = sum(axis_tools.size(term.axes) for term in self.tables)
        return past + 2 * tables + _TEMPORARIES * int(self.bounds[1])

    def _sort_steps(self, inner: list[Term]) -> None:
        self.leaf = next(term for term in inner if term.function is None)
        self.lags = {term: min(term.shift[0], len(self.bounds) - 1) for term in inner if term.shift}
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
        self.columns: list[Term] = []
        self.constants: list[Term] = []
        # Each term with the elementwise one that it is computed as, and each with its positions in a table.
        self.ahead: dict[Term, Term] = {}
        self.looked_up: dict[Term, Ints] = {}
        # Those that differ by draw are held whole, or else read a stretch at a time.
        tables: dict[Term, None] = {}
        self.wide: list[Term] = []
        seen: set[Term] = set()
        pending: list[tuple[Term, Term | None]] = [(term, None) for term in frontier]
        while pending:
            term, same = pending.pop()
            if same:
                self.ahead[term] = same
            if term in seen:
                continue
            seen.add(term)
            if term.constant:
                (self.columns if self.varies(term) else self.constants).append(term)
            elif not self.varies(term):
                tables[term] = None
            elif (at := _positions(term)) is not None and self._is_small(term.arguments[0]):
                self.looked_up[term], tables[term.arguments[0]] = at, None
            elif elementwise(same := term if at is None else _spread(term, at)):
                pending += [(term, same), *((argument, None) for argument in same.arguments)]
            else:
                self.wide.append(term)
        self.tables = list(tables)

    def _is_small(self, term: Term) -> bool:
        return axis_tools.size(term.axes) <= _MOST_LEVELS + int(self.bounds[1])
