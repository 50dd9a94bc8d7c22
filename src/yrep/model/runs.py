"""Paths are stepped for a run of many blocks at once, and handed out block by block.

A block of a long series has few draws, and a step of so few would cost far more than its arithmetic.
"""

import threading
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from yrep.language.arrays import Array, Floats
from yrep.language.axes import is_identity
from yrep.language.program import Program
from yrep.language.terms import Term
from yrep.model import stepping
from yrep.model.drawing import Run, Stream
from yrep.model.recursion import Recursion
from yrep.model.turned import Turned


class Paths:
    """The function of a path's term, whose arguments are a stream, the plan's tables and its wide terms."""

    def __init__(self, plan: Recursion) -> None:
        self.plan = plan
        in_order = is_identity(plan.sequence, len(plan.sequence))
        self._places = None if in_order else np.argsort(plan.sequence)
        # Shared, so that a path is made once however many other paths use it.
        self._by_runs: WeakValueDictionary[tuple[Term, ...], _ByRuns] = WeakValueDictionary()

    def __call__(self, source: Stream, *arrays: Array) -> Floats:
        """For one block on its own."""
        room = 8 * source.height * sum(array[0].size for array in (*arrays, self.plan.start[None]))
        paths = stepping.simulated(self.plan, source.rng, source.height, [(source.height, *arrays)], room)
        return self.rows(paths, 0, source.height)

    def with_terms(self, arguments: tuple[Term, ...]) -> "_ByRuns":
        """For a `Program`: with the terms of its arguments, it can compute them for other blocks."""
        return self._by_runs.get(arguments) or self._by_runs.setdefault(arguments, _ByRuns(self, arguments))

    def rows(self, paths: Turned, start: int, stop: int) -> Floats:
        values = paths.read(start, stop)
        return values if self._places is None else values.take(self._places, axis=1)


class _Made:
    """The paths of one run. The first thread to ask makes them, and the others wait."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.result: Turned | BaseException | None = None


class _ByRuns:
    def __init__(self, paths: Paths, arguments: tuple[Term, ...]) -> None:
        self._paths, self._program = paths, Program(arguments)
        # A run lives while it is the last that some thread asked for, or the latest of all: a thread may end.
        self._runs: WeakValueDictionary[Run, _Made] = WeakValueDictionary()
        self._last, self._lock = threading.local(), threading.Lock()

    def __call__(self, source: Stream, *arrays: Array) -> Floats:
        if (run := source.run) is None:
            return self._paths(source, *arrays)
        with self._lock:
            made = self._last.made = self._latest = self._runs.setdefault(run, _Made())
        with made.lock:
            if made.result is None:
                try:
                    made.result = self._simulated(run)
                except BaseException as failure:
                    made.result = failure
        if isinstance(made.result, BaseException):
            raise made.result
        first = source.start - run.draws.start
        return self._paths.rows(made.result, first, first + source.height)

    def _simulated(self, run: Run) -> Turned:
        """The arguments are those that each block gets for itself, with the same random streams."""
        blocks: Iterator[Sequence[Any]] = (
            self._program.run(
                run.supply(start, min(start + run.height, run.draws.stop), self._program.inputs)
            )
            for start in run.draws[:: run.height]
        )
        first = next(blocks)
        arrays = ((source.height, *rest) for source, *rest in chain([first], blocks))
        plan = self._paths.plan
        room = run.room // (1 + len(plan.wide))
        return stepping.simulated(plan, first[0].rng, len(run.draws), arrays, room)
