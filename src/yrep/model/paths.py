"""Outcomes that depend on their own past: each replicate is a whole path from the first observed records."""

from dataclasses import replace
from functools import cache, partial
from itertools import pairwise, starmap

import numpy as np

from yrep.language import labels
from yrep.language.alignment import onto
from yrep.language.arrays import Array, Floats, Ints
from yrep.language.scope import Ordering, Scope
from yrep.language.terms import Input, Term, computed, constant
from yrep.model.distributions import Law
from yrep.model.drawing import Guard, draw, stream
from yrep.model.pointwise import linear
from yrep.model.recursion import Recursion
from yrep.model.runs import Paths

# A few long series go to LAPACK where they can: it needs no scratch file, and repays loading SciPy.
_FEW_SERIES, _LONG_SERIES, _MOST_LAGS = 64, 3000, 32


def ranks(ordering: Ordering) -> Ints:
    """How many records come before each one in its series."""
    result = np.empty(len(ordering.order), np.intp)
    result[ordering.order] = labels.turns(ordering.series[ordering.order])
    return result


def path(
    law: Law | None, distribution: Term, guard: Guard, own: Input, start: Floats, scope: Scope
) -> tuple[Term, Recursion | None]:
    """The simulated path, and its plan if it is stepped.

    `law` is that of the distribution, unless a step changed it.
    `start` has the observed value of the records that start a series, and NaN for the others.
    """
    rank = ranks(scope.ordering())
    planned, length = cache(partial(Recursion, distribution, own, guard, start, rank, scope)), rank.max()
    # Terms such as X @ beta make stepping dearer, and SciPy is repaid sooner.
    is_long = length >= _LONG_SERIES or (length >= _LONG_SERIES // 5 and planned().wide)
    is_few = len(rank) < _FEW_SERIES * length
    if law and is_long and is_few and (solved := _autoregression(law, guard, own, start, scope)):
        return solved, None
    plan = planned()
    arguments = [stream(own.name), *plan.tables, *plan.wide]
    return computed(Paths(plan), arguments, (scope.records,), smooth=False), plan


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
