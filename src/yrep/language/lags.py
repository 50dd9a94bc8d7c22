"""lag and diff, which follow the order of the records and never cross from one series to the next."""

from dataclasses import replace

import numpy as np

from yrep.language.alignment import flattened
from yrep.language.elementwise import apply
from yrep.language.registry import Function, Signature
from yrep.language.scope import Scope, ordering_of
from yrep.language.terms import Term, all_valid, fixed_integer, gather, numeric


def _lag(scope: Scope, x: Term, k: Term | None = None) -> Term:
    steps = fixed_integer(k, "the lag") if k else 1
    axis, _, (x,) = flattened([x], scope.records)
    ordering = ordering_of(axis, scope)
    rank = np.argsort(ordering.order) - steps
    earlier = ordering.order[np.clip(rank, 0, axis.size - 1)]
    exists = (rank >= 0) & (rank < axis.size) & (ordering.series[earlier] == ordering.series)
    source = replace(x, lookup=None) if x.lookup else x
    lagged = gather(source, earlier, (axis,))
    valid = all_valid([lagged.valid, exists[None]])
    return replace(lagged, valid=valid, lookup=None, shift=(steps, earlier), reach=x.reach + max(steps, 0))


def _diff(scope: Scope, x: Term, k: Term | None = None) -> Term:
    x = numeric(x)
    return apply(scope, np.subtract, [x, _lag(scope, x, k)], pointwise="subtract")


FUNCTIONS = [
    Function(Signature("lag(x, k=)"), "The value `k` records earlier (default 1) in the same series.", _lag),
    Function(
        Signature("diff(x, k=)"), "`x - lag(x, k)`, as in R. The second difference is `diff(diff(x))`.", _diff
    ),
]
