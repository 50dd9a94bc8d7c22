"""The intervals of a continuous value that a recording law turns into one record each."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from yrep.language.arrays import Floats
from yrep.language.terms import Input, Term
from yrep.model.pointwise import breakpoints
from yrep.model.recording import BoundStep
from yrep.model.scopes import ModelScope
from yrep.references.classical.sums import FLOAT_DEPTH
from yrep.spec.recording import ROUNDINGS

_MOST_EDGES = 1 << 20


def edges_of(
    steps: Sequence[BoundStep], scope: ModelScope, law: Any, at: Callable[[Term], Term]
) -> Floats | None:
    """The ends of those intervals, rising, as (edges, records); None if they are not few.

    `at` gives the parameters their values. The steps that follow the one that makes the record discrete can
    only merge intervals.
    """
    if law.event_ndim or law.discrete or scope.records.size > _MOST_EDGES // 2:
        return None
    size, leaf = scope.records.size, Input("outcome", scope.outcome.name)
    edges: list[Floats] = []
    for i, step in enumerate(steps):
        if step.kind in ROUNDINGS:
            limits = [each.limits for each in steps[: i + 2] if each.kind == "censor"]
            if (multiples := _multiples(step, limits, law, size)) is None:
                return None
            edges.append(multiples)
        else:
            found = step.limits if step.kind == "censor" else breakpoints(step.terms[""], leaf, scope)
            if found is None or len(found) * size > _MOST_EDGES:
                return None
            edges += [at(each).value.reshape(1, -1) for each in found]
        if step.kind in (*ROUNDINGS, "report") and edges:
            whole = np.concatenate([np.broadcast_to(each, (len(each), size)) for each in edges])
            return np.sort(np.where(np.isnan(whole), np.inf, whole), axis=0)
    return None


def _multiples(
    rounding: BoundStep, limits: Sequence[tuple[Term, Term]], law: Any, size: int
) -> Floats | None:
    """The edges of the rounding cells, as far out as there is probability or as censoring tells them apart."""
    step = rounding.terms[""].value.reshape(1, -1)
    middle = np.floor(np.reshape(law.ppf(np.full((1, 1), 0.5)), (1, -1)) / step) + 0.5 * (
        rounding.kind == "round"
    )
    lower, upper = (each.value.reshape(1, -1) for each in limits[0]) if limits else (-np.inf, np.inf)
    reach = 4
    while 2 * reach * size <= _MOST_EDGES:
        low, high = (middle - reach) * step, (middle + reach) * step
        has_all = (low < lower - step) | ~(law.logcdf(low) > -FLOAT_DEPTH)
        if (has_all & ((high > upper + step) | ~(law.logsf(high) > -FLOAT_DEPTH))).all():
            return np.asarray((middle + np.arange(-reach, reach + 1)[:, None]) * step)
        reach *= 2
    return None
