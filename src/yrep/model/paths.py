"""Outcomes that depend on their own past: each replicate is a whole path from the first observed records."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise, starmap
from typing import Any

import numpy as np

from yrep.language import labels
from yrep.language.alignment import onto
from yrep.language.arrays import Array, Floats, Ints
from yrep.language.scope import Ordering, Scope
from yrep.language.terms import Input, Term, computed, constant
from yrep.model.distributions import Law
from yrep.model.drawing import Guard, Stream, draw, stream
from yrep.model.pointwise import linear, split_at

# Stepping costs the same for one series as for hundreds, so a few long ones go to LAPACK where they can.
_FEW_SERIES, _LONG_SERIES, _MOST_LAGS = 64, 300, 32


def ranks(ordering: Ordering) -> Ints:
    """How many records come before each one in its series."""
    series = ordering.series[ordering.order]
    firsts = np.flatnonzero(np.diff(series, prepend=-1))
    result = np.empty(len(series), np.intp)
    result[ordering.order] = np.arange(len(series)) - np.repeat(firsts, np.diff(firsts, append=len(series)))
    return result


def path(
    law: Law | None, distribution: Term, guard: Guard, own: Input, start: Floats, scope: Scope
) -> tuple[Term, int]:
    """The simulated path, and how many steps of Python it takes, which calls for tall blocks.

    `law` is that of the distribution, unless a step changed it.
    `start` has the observed value of the records that start a series, and NaN for the others.
    """
    ordering = scope.ordering()
    rank = ranks(ordering)
    is_long = rank.max() >= _LONG_SERIES and len(rank) < _FEW_SERIES * rank.max()
    if law and is_long and (solved := _autoregression(law, guard, own, start, scope)):
        return solved, 0
    inner, frontier = split_at([distribution], own, lags=True)
    steps = labels.members(rank)
    sliced = [scope.records in term.axes[:1] for term in frontier]
    stepper = _Stepper(inner, frontier, sliced, steps, start, guard)
    return computed(stepper, [stream(own.name), *frontier], (scope.records,), smooth=False), len(steps)


@dataclass(frozen=True)
class _Stepper:
    inner: Sequence[Term]
    frontier: Sequence[Term]
    sliced: Sequence[bool]
    # The records of each step, one from each series that is long enough.
    steps: Sequence[Ints]
    start: Floats
    guard: Guard

    def __call__(self, source: Stream, *arrays: Any) -> Floats:
        return np.ascontiguousarray(self._by_record(source, dict(zip(self.frontier, arrays, strict=True))).T)

    def _by_record(self, source: Stream, values: dict[Term, Any]) -> Floats:
        """Records come first in the arrays here, so that one step reads and writes whole rows."""
        leaf = next(term for term in self.inner if term.function is None)
        present = {leaf}
        for term in self.inner:
            if not term.shift and not present.isdisjoint(term.arguments):
                present.add(term)
        past = [term for term in self.inner if term not in present]
        current = [term for term in self.inner if term in present and term is not leaf]
        shape = (len(self.start), source.height)
        history = {t: np.zeros(shape) for t in (leaf, *(t.arguments[0] for t in self.inner if t.shift))}
        by_record = {
            term: np.ascontiguousarray(values[term].swapaxes(0, 1))
            for term, sliced in zip(self.frontier, self.sliced, strict=True)
            if sliced
        }

        def compute(terms: list[Term], at: Ints) -> None:
            for term in terms:
                if term.shift:
                    values[term] = history[term.arguments[0]].take(term.shift[1][at], axis=0).T
                else:
                    values[term] = term.function(*map(values.get, term.arguments))  # type: ignore[misc]

        for at in self.steps:
            for term, array in by_record.items():
                values[term] = array.take(at, axis=0).swapaxes(0, 1)
            compute(past, at)
            if math.isnan(self.start[at[0]]):
                self.guard.check(values[past[-1]], at)
                values[leaf] = values[past[-1]].sample(source.rng, (source.height, len(at)))
            else:
                values[leaf] = self.start[None, at]
            compute(current, at)
            for term, kept in history.items():
                kept[at] = values[term].T
        return history[leaf]


def _autoregression(law: Law, guard: Guard, own: Input, start: Floats, scope: Scope) -> Term | None:
    """Where the past only shifts the variate, and linearly, a path solves a banded triangular system."""
    dependent = [argument for argument in law.all_arguments() if own in argument.term.inputs]
    if [argument.name for argument in dependent] != [law.location]:
        return None
    parts = linear(dependent[0].term, own, scope)
    lags = sorted(k for k in parts or () if k is not None)
    if not parts or lags[0] < 1 or lags[-1] > _MOST_LAGS:
        return None
    records = (scope.records,)
    shifted = replace(dependent[0], term=parts.get(None, constant(0.0)))
    arguments = [shifted if argument is dependent[0] else argument for argument in law.arguments]
    shocks = draw(replace(law, arguments=arguments).over(records), guard, records)
    coefficients = [onto(parts[k], records) for k in lags]
    function = partial(_solve, lags, scope.ordering(), start)
    return computed(function, [shocks, *filter(None, coefficients)], records, smooth=False)


def _solve(
    lags: list[int], ordering: Ordering, start: Floats, shocks: Floats, *coefficients: Array
) -> Floats:
    from scipy.linalg.blas import dtbsv

    order = ordering.order
    paths = np.where(np.isnan(start), shocks, start).take(order, axis=1)
    fixed = ~np.isnan(start[order])
    series = list(starmap(slice, pairwise([*np.flatnonzero(ranks(ordering)[order] == 0), len(order)])))
    # Column t holds the coefficients of equation t, so the solver takes one dot product for each record.
    band = np.zeros((len(order), lags[-1] + 1))
    for row, values in enumerate(paths):
        for k, coefficient in zip(lags, coefficients, strict=True):
            of_draw = coefficient[row % len(coefficient)]
            band[:, -1 - k] = -(of_draw[order] if of_draw.ndim else of_draw)
        band[fixed] = 0
        solved = dtbsv(lags[-1], band.T, values, trans=1, diag=1)
        # Zero times infinity would carry one series' overflow into the next.
        for part in () if np.isfinite(solved[-1]) else series:
            solved[part] = dtbsv(lags[-1], band[part].T, values[part], trans=1, diag=1)
        values[:] = solved
    return paths.take(np.argsort(order, kind="stable"), axis=1)
