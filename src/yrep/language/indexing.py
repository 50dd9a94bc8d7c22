"""Positions, labels and look-ups in square brackets."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from yrep.errors import YrepError, counted, listing
from yrep.language import axes as axis_tools
from yrep.language import labels
from yrep.language.alignment import align
from yrep.language.arrays import Array, Floats, Ints
from yrep.language.axes import Axis, Groups
from yrep.language.conditions import is_binary
from yrep.language.counts import check_all_there, check_positions
from yrep.language.elementwise import apply
from yrep.language.scope import IndexBase, Scope
from yrep.language.terms import Term, all_valid, computed, fixed_integer, gather, numeric

_READINGS = {"labels": "labels", "0": "positions from 0", "1": "positions from 1"}


def subscript(scope: Scope, base: Term, indices: Sequence[Term | None]) -> Term:
    """base[i, j]; None is `:`. The axes of the indices come first, then those left whole."""
    axes = axis_tools.unflattened(base.axes)
    if len(indices) > len(axes):
        raise YrepError(
            f"there are more indices than the {counted(len(axes), 'dimension')} {axis_tools.describe(axes)}",
            "Remove an index.",
        )
    padded = [*indices, *[None] * (len(axes) - len(indices))]
    strides = [axis_tools.size(axes[i + 1 :]) for i in range(len(axes))]
    given = [i for i, index in enumerate(padded) if index is not None]
    if not given:
        return base
    if any(index and _is_subset(base, axis, index) for axis, index in zip(axes, padded, strict=True)):
        raise YrepError(
            "an index looks values up, and does not take a subset",
            "Choose the records with where=, as in mean(y, where=x > 0).",
        )
    _check_order(axes, padded)
    check_positions(base.axes, [axes[i] for i in given], "this index")
    if not base.constant:
        check_all_there(scope, tuple(axes[i] for i in given), "this index", "Choose records with where=.")
    positions = [positions_along(index, axes[i], scope.index_base) for i, index in enumerate(padded) if index]
    index_axes, positions = align(positions, scope.records)
    start = apply(scope, partial(_offset, [strides[i] for i in given]), positions, "internal", smooth=False)

    whole = tuple(axis for axis, index in zip(axes, padded, strict=True) if index is None)
    picked = tuple(slice(None) if index is None else 0 for index in padded)
    within = np.arange(axis_tools.size(axes)).reshape(axis_tools.shape(axes))[picked]
    result_axes = (*index_axes, *whole)
    if start.constant and not np.isnan(start.value).any():
        result = gather(base, np.add.outer(start.value[0].astype(np.intp), within), result_axes)
    else:
        pointwise = "" if scope.records in base.axes else "function"
        function = partial(_take_or_nan, within=within)
        result = computed(function, [numeric(base), start], result_axes, pointwise=pointwise)
    if start.valid is not None:
        valid = np.logical_and.outer(start.valid, np.ones_like(within, bool))
        result = replace(result, valid=all_valid([result.valid, valid]), lookup=None)
    return replace(result, notes=tuple(dict.fromkeys(result.notes + start.notes)))


def _check_order(axes: Sequence[Axis], indices: Sequence[Term | None]) -> None:
    """Where the labels of two dimensions are alike, nothing else would show that b[g, k] was saved as (k, g)."""
    given = zip(axes, indices, strict=True)
    pairs = [(axis.name, index.column) for axis, index in given if index and not isinstance(axis, Groups)]
    for dimension, column in pairs:
        if dimension != column and (column, dimension) in pairs:
            raise YrepError(
                f"`{column}` indexes the dimension {dimension}, and `{dimension}` the dimension {column}",
                "Swap the indices. If the transpose is meant, give the dimensions other names under `dims:`.",
            )


def _is_subset(base: Term, axis: Axis, index: Term) -> bool:
    """Whether it is y[x > 0] as R and NumPy mean it, which would be read as the positions 0 and 1."""
    if not index.axes or (isinstance(axis, Groups) and axis.column):
        return False
    of_outcome, is_condition = base.function is None and base.uses("outcome"), index.kind == "condition"
    if axis.size <= 2:
        return of_outcome and is_condition
    if not (is_condition or ((of_outcome or base.column) and index.kind == "number" and is_binary(index))):
        return False
    return axis_tools.locate((axis,), index.axes) is not None


def _offset(strides: list[int], *positions: Floats) -> Array:
    return np.asarray(sum(stride * at for stride, at in zip(strides, positions, strict=True)))


def _take_or_nan(values: Floats, start: Floats, within: Ints) -> Floats:
    index = np.add.outer(start, within)
    known = ~np.isnan(index)
    flat = np.where(known, index, 0).astype(np.intp).reshape(len(index), -1)
    taken = np.take_along_axis(values.reshape(len(values), -1), flat, axis=1)
    return np.where(known, taken.reshape(-1, *index.shape[1:]), np.nan)


def positions_along(index: Term, axis: Axis, base: IndexBase) -> Term:
    """An index as positions from 0, NaN where it is missing."""
    if isinstance(axis, Groups) and axis.column and index.column == axis.column and index.axes == (axis,):
        return Term(index.axes, "internal", np.arange(float(axis.size))[None])
    if isinstance(axis, Groups) and (codes := _own_codes(index, axis)) is not None:
        return Term(index.axes, "internal", codes, valid=index.valid)
    if not index.constant:
        if base not in ("0", "1") and index.levels is None:
            raise YrepError(
                "an index that changes from draw to draw could count from 0 or from 1",
                "Set `index_base: 0` or `index_base: 1` in the spec.",
            )
        function = partial(_counted_from, first=int(base == "1" and index.levels is None), size=axis.size)
    elif not index.axes and index.kind == "number":
        function = partial(np.full_like, fill_value=_literal(index, axis, base), dtype=float)
    else:
        if index.levels is not None:
            base = "0"
        elif (
            (isinstance(axis, Groups) and (axis.by_label or not axis.column))
            or index.kind in ("text", "date")
            or (index.dimension and index.dimension.name == axis.name)
        ):
            base = "labels"
        function = partial(_read_column, axis=axis, base=base, trained=index.trained)
    return computed(
        function, [index], index.axes, "internal", valid=index.valid, smooth=False, pointwise="function"
    )


def _own_codes(index: Term, groups: Groups) -> Floats | None:
    """The level of each element, if the index is the column that made the groups."""
    if groups.keys is None or index.column != groups.column or not index.constant:
        return None
    at = axis_tools.locate((groups,), index.axes)
    if at is None:
        return None
    same = groups.keys[groups.representatives][at] == index.value
    agrees = (same if index.valid is None else same | ~index.valid).all()
    return np.broadcast_to(at, index.value.shape).astype(float) if agrees else None


def _counted_from(values: Array, first: int, size: int) -> Floats:
    at = values.astype(np.float64) - first
    return np.where((at >= 0) & (at < size) & (at == np.round(at)), at, np.nan)


def _literal(index: Term, axis: Axis, base: IndexBase) -> int:
    first = int(base == "1")
    given = fixed_integer(index, "the position")
    at = given + axis.size if given < 0 and not first else given - first
    if axis.keyed:
        found = int(labels.find(np.array([given]), axis.coordinate)[0])
        remedy = (
            f"Write one of the labels ({listing(axis.coordinate)}) in quotes, or give a plain list of values."
        )
        if found < 0 <= given:
            raise YrepError(f"there is no label {given}", remedy)
        if base in ("0", "1") and found not in (-1, at):
            raise YrepError(f"counting from {base}, {given} is not the position of the label {given}", remedy)
        at = at if found < 0 else found
    if not 0 <= at < axis.size:
        raise YrepError(
            f"dimension {axis.name} has no position {given}: they run from {first} to {axis.size - 1 + first}",
            'Write a label in quotes, as in a["1970"]; `index_base: 1` in the spec counts positions from 1.',
        )
    return at


def index_readings(
    values: Array, axis: Axis, base: IndexBase, trained: Array | None = None
) -> dict[str, Floats]:
    """The positions under each reading, NaN where there is none. Only readings that suit `trained` count."""
    readings: dict[str, Floats] = {}
    if base in (None, "labels"):
        found = labels.find(values, axis.coordinate)
        readings["labels"] = np.where(found < 0, np.nan, found)
    for first in ("0", "1"):
        if base in (None, first):
            readings[first] = _counted_from(values, int(first), axis.size)
    if trained is None or (trained.dtype.kind in "UM" and base != "labels"):
        return readings
    before = index_readings(trained[~labels.is_missing(trained)], axis, base)
    return {name: at for name, at in readings.items() if not np.isnan(before[name]).any()} or readings


def ambiguous_index(axis: Axis, readings: Iterable[str]) -> YrepError:
    shown = [name for name in readings if not (name == "labels" and axis.numbered)]
    return YrepError(
        f"the index into {axis.name} can be read as {' or as '.join(_READINGS[name] for name in shown)}",
        f"Say which in the spec: {' or '.join(f'`index_base: {name}`' for name in shown)}.",
    )


def _read_column(values: Array, axis: Axis, base: IndexBase, trained: Array | None) -> Floats:
    """Use the readings under which every value is valid, if they agree."""
    missing = labels.is_missing(values)
    known = values[~missing]
    readings = index_readings(known, axis, base, trained)
    valid = {name: at for name, at in readings.items() if not np.isnan(at).any()}
    if "labels" in valid and (twice := labels.repeated(axis.coordinate)).size:
        raise YrepError(
            f"dimension {axis.name} repeats the labels {listing(labels.as_text(twice))}",
            "Index it by position, and set `index_base: 0` or `index_base: 1`.",
        )
    if not valid:
        best = min(readings.values(), key=lambda at: int(np.isnan(at).sum()))
        strays = listing(labels.as_text(labels.factorize(known[np.isnan(best)])[0]))
        record = f" (first at record {np.flatnonzero(~missing)[np.argmax(np.isnan(best))]})" * (
            values.size > 1
        )
        raise YrepError(
            f"the index holds {strays}{record}, which dimension {axis.name} lacks; it has {axis.size} elements, "
            f"labelled {listing(labels.as_text(axis.coordinate))}",
            f"Give an index whose values are all {' or all '.join(_READINGS[name] for name in readings)}.",
        )
    chosen = next(iter(valid.values()))
    if not all(np.array_equal(chosen, other) for other in valid.values()):
        raise ambiguous_index(axis, valid)
    result = np.full(values.shape, np.nan)
    result[~missing] = chosen
    return result
