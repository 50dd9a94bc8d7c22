"""Simulating paths one step at a time, for many draws at once.

Arrays here are turned, as (records, draws, ...), and the records go step by step, the longest series first. So a
step is a slice of whole rows, and its lag is the start of an earlier step.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from yrep.engine.blocks import BLOCK_VALUES
from yrep.language.arrays import Array, Floats, Ints
from yrep.language.terms import Term
from yrep.model.distributions import plain_form
from yrep.model.recursion import Recursion, elementwise
from yrep.model.turned import Turned

_TERMS_IN_HAND = 6


def simulated(
    plan: Recursion, rng: np.random.Generator, height: int, blocks: Iterable[Sequence[Any]], room: int
) -> Turned:
    """The paths of `height` draws. Each of `blocks` has a number of draws, and then their arguments."""
    tables, wide = _gathered(plan, blocks, height, room)
    stepper = _Stepper(plan, rng, height, tables)
    paths = Turned(len(plan.sequence), np.empty(height), room, by_draw=False)
    for bounds in _stretches(plan, height):
        by_record = {term: table.read(bounds[0], bounds[-1]) for term, table in wide.items()}
        paths.write(stepper.advance(bounds, by_record))
    return paths


def _gathered(
    plan: Recursion, blocks: Iterable[Sequence[Any]], height: int, room: int
) -> tuple[dict[Term, Array], dict[Term, Turned]]:
    parts: dict[Term, list[Array]] = {term: [] for term in plan.tables}
    wide: dict[Term, Turned] = {}
    for n_draws, *arrays in blocks:
        for term, values in zip(plan.tables, arrays, strict=False):
            parts[term].append(np.broadcast_to(values, (n_draws, *values.shape[1:])))
        for term, values in zip(plan.wide, arrays[len(plan.tables) :], strict=True):
            # A condition can be of bools in one block, and have NaN in the next.
            rows = (values.astype(float) if values.dtype == bool else values).take(plan.sequence, axis=1)
            if term not in wide:
                wide[term] = Turned(height, rows[0], room, by_draw=True)
            wide[term].write(np.broadcast_to(rows, (n_draws, *rows.shape[1:])))
    return {term: np.concatenate(each) for term, each in parts.items()}, wide


def _stretches(plan: Recursion, height: int) -> Iterator[list[int]]:
    """The bounds of about a block's worth of steps at a time, or fewer if many terms are computed for them."""
    bounds, n_terms = plan.bounds, len(plan.ahead) + len(plan.looked_up) + len(plan.wide)
    n_values = BLOCK_VALUES // (1 + n_terms // _TERMS_IN_HAND)
    cuts = np.flatnonzero(np.diff(bounds[:-1] * height // n_values, prepend=-1))
    for first, last in pairwise([*cuts, len(bounds) - 1]):
        yield bounds[first : last + 1].tolist()


class _Stepper:
    """Whatever is the same at each step is settled here once, since a step can take only microseconds."""

    def __init__(self, plan: Recursion, rng: np.random.Generator, height: int, tables: dict[Term, Array]):
        self._plan, self._height = plan, height
        self._tables = tables | {term: term.value for term in plan.constants}
        self._looked_up = [
            (term, np.ascontiguousarray(tables[term.arguments[0]].reshape(height, -1).T), positions)
            for term, positions in plan.looked_up.items()
        ]
        self._values: dict[Term, Any] = {}
        blank = np.zeros((plan.bounds[1], height))
        self._history = {term: deque([blank] * k, k) for term, k in plan.memory.items()}
        self._ahead = [(term, self._call(same)) for term, same in plan.ahead.items()]
        self._before = [(term, self._call(term)) for term in plan.before]
        self._after = [(term, self._call(term)) for term in plan.after]
        self._draw = self._drawing(rng)

    def advance(self, bounds: list[int], by_record: dict[Term, Array]) -> Floats:
        """The values of the steps between these bounds."""
        plan, values, first = self._plan, self._values, bounds[0]
        records = plan.sequence[first : bounds[-1]]
        values |= by_record | {term: term.value.take(records, axis=1).swapaxes(0, 1) for term in plan.columns}
        values |= {term: table.take(positions[records], axis=0) for term, table, positions in self._looked_up}
        for term, call in self._ahead:
            values[term] = call()
        sliced = [(term, values[term]) for term in plan.sliced]
        lags = [(term, self._history[term.arguments[0]], -k) for term, k in plan.lags.items()]
        history = list(self._history.items())
        # Long rows of a power of two in length would evict each other from the cache as they are transposed.
        result = np.empty((len(records), self._height + 8 * (self._height >= 64)))[:, : self._height]
        for start, stop in pairwise([bound - first for bound in bounds]):
            for term, array in sliced:
                values[term] = array[start:stop]
            for term, past, back in lags:
                values[term] = past[back][: stop - start]
            for term, call in self._before:
                values[term] = call()
            if first + start < plan.n_given:
                drawn = np.repeat(plan.start[records[start:stop], None], self._height, axis=1)
            else:
                drawn = self._draw(records[start:stop])
            result[start:stop] = values[plan.leaf] = drawn
            for term, call in self._after:
                values[term] = call()
            for term, past in history:
                past.append(values[term])
        return result

    def _call(self, term: Term) -> Callable[[], Any]:
        """No closure here holds `self`, so that a run's arrays go as soon as it ends."""
        values, tables = self._values, self._tables
        if function := elementwise(term):
            arguments = [self._turned(each) for each in term.arguments]
            if len(arguments) == 1:
                (a,) = arguments
                return lambda: function(values[a])
            if len(arguments) == 2:
                a, b = arguments
                return lambda: function(values[a], values[b])
            return lambda: function(*[values[each] for each in arguments])
        sources = [(each, self._plan.varies(each)) for each in term.arguments]

        def upright() -> Any:
            assert term.function
            return _swapped(
                term.function(*[_swapped(values[a]) if varies else tables[a] for a, varies in sources])
            )

        return upright

    def _turned(self, term: Term) -> Term:
        """Put a number of each draw among the values, as a row."""
        if not self._plan.varies(term):
            self._values[term] = self._tables[term].reshape(() if term.constant else (1, -1))
        return term

    def _drawing(self, rng: np.random.Generator) -> Callable[[Ints], Floats]:
        values, guard, height = self._values, self._plan.guard, self._height
        laws = [(term, self._call(term)) for term in self._plan.laws]

        def checked(records: Ints) -> Any:
            for term, call in laws:
                law = values[term] = call()
            guard.check(law, records)
            return law

        root = self._plan.laws[-1]
        if not (found := plain_form(root)):
            return lambda records: np.ascontiguousarray(
                checked(records).sample(rng, (height, len(records))).T
            )
        # A family of single numbers takes turned arrays as they are.
        form, names = found
        named = dict(zip(names, map(self._turned, root.arguments), strict=True))
        varying = {name: term for name, term in named.items() if self._plan.varies(term)}
        build = form.partly(list(varying), {name: values[named[name]] for name in named.keys() - varying})
        terms = list(varying.values())

        def draw(records: Ints) -> Floats:
            law = build(*[values[term] for term in terms])
            if guard.strict and law.invalid is not None:
                checked(records)
            return law.sample(rng, (len(records), height))

        return draw


def _swapped(value: Any) -> Any:
    return value.swapaxes(0, 1) if isinstance(value, np.ndarray) else value
