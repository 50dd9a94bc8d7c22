"""Applying a function element by element, to terms on any axes that pair."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from yrep.language.alignment import align
from yrep.language.arrays import Array, Ints
from yrep.language.axes import Axes, size
from yrep.language.scope import Scope
from yrep.language.terms import Kind, Term, all_valid, computed, gather


def apply(
    scope: Scope, function: Callable[..., Array], terms: Sequence[Term], kind: Kind = "number", **details: Any
) -> Term:
    details.setdefault("pointwise", "function")
    axes, aligned = align(terms, scope.records, scope.line_axes)
    if shared := _shared_lookup(aligned):
        # Arithmetic on a few groups, then one look-up, is cheaper than arithmetic on every record.
        sources = [term.lookup[0] if term.lookup else term for term in aligned]
        return gather(apply(scope, function, sources, kind, **details), shared[0], axes)
    valid = all_valid(None if t.valid is None else with_rank(t.valid, len(axes) + 1) for t in aligned)
    if valid is not None:
        valid = np.broadcast_to(valid, (1, *(axis.size for axis in axes)))
    broadcasting = partial(broadcast, function, len(axes) + 1)
    return computed(broadcasting, aligned, axes, kind, valid=valid, **details)


def _shared_lookup(terms: Sequence[Term]) -> tuple[Ints, Axes] | None:
    arrays = [term for term in terms if term.axes]
    lookups = [term.lookup for term in arrays if term.lookup and term.valid is None and not term.constant]
    if not arrays or len(lookups) < len(arrays):
        return None
    source, index = lookups[0]
    same = all(other.axes == source.axes and np.array_equal(at, index) for other, at in lookups[1:])
    return (index, source.axes) if same and 1 < size(source.axes) < index.size else None


def with_rank(values: Array, rank: int) -> Array:
    return values if values.ndim == rank else values.reshape(-1, *[1] * (rank - 1))


def broadcast(function: Callable[..., Array], rank: int, *arrays: Array) -> Array:
    return function(*(with_rank(array, rank) for array in arrays))
