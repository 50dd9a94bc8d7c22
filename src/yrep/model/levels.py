"""The axis of `name[group]`: the levels of a column or dimension, tied to the saved draws."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from yrep.errors import YrepError, listing, suggestion
from yrep.inputs.names import OutcomeScope
from yrep.inputs.variables import Variable
from yrep.language import axes as axis_tools
from yrep.language import labels
from yrep.language.alignment import at_group_level, on_axis, onto, where_populated
from yrep.language.arrays import Ints
from yrep.language.axes import Axes, Axis, Groups, Records
from yrep.language.indexing import index_readings, positions_along
from yrep.language.scope import IndexBase
from yrep.language.terms import Term, fixed_integer, gather

MAX_LEVELS = 10_000_000
LOOP_COUNTERS = ("i", "j", "k", "n", "t")
NO_LOOPS = "A line holds for every record or level at once: drop the index, as in y ~ normal(a[group] + b * x, sigma)."


def level_axis(name: str, scope: OutcomeScope, saved: Sequence[Axes], elsewhere: Sequence[Variable]) -> Axis:
    """`saved` has, for each saved effect of this group, the axes that could be the group's."""
    records = scope.records
    column = scope.resolve(name, "data") if scope.columns.get_loosely(name) else None
    if column is None:
        dimensions = {axis.name: axis for variable in elsewhere for axis in variable.axes}
        if name not in dimensions:
            remedy = suggestion(name, [*scope.columns.names(), *dimensions], "Columns and dimensions")
            remedy = NO_LOOPS if name in LOOP_COUNTERS else remedy
            raise YrepError(f"there is no column or dimension `{name}`", remedy)
        return dimensions[name]
    if not column.axes:
        size = fixed_integer(column, f"the length `{name}`", least=1)
        if size > MAX_LEVELS:
            raise YrepError(f"`{name}` is {size}, more than the limit of {MAX_LEVELS} levels", "Use fewer.")
        return Axis(f"{name}_dim_0", size)
    if column.dimension and records.parts == (column.dimension,):
        return records
    # Its members are the records, or, as in Stan's nested models, the levels of another group.
    by_member = onto(column, (records,)) or column
    if column.dimension and by_member.axes != (records,):
        return indexed_dimension(column.dimension, scope)
    if len(by_member.axes) > 1 or not by_member.constant:
        raise YrepError(f"`{name}` is not a column", "Name a column or a dimension.")
    (members,), values = by_member.axes, by_member.value[0]
    if (missing := np.flatnonzero(labels.is_missing(values))).size:
        raise YrepError(
            f"`{name}` is missing for the records {listing(missing)}", "Give each record its group."
        )
    if saved:
        axis, codes = _indexed_axis(by_member, saved[0], scope.index_base)
        groups = Groups(axis.name, axis.size, axis.labels, members, codes, keyed=axis.keyed)
        return replace(groups, column=column.column, by_label=False)
    levels, codes = labels.factorize(values, sort=column.dimension is None)
    return Groups(name, len(levels), levels, members, codes, column=column.column)


def indexed_dimension(dimension: Axis, scope: OutcomeScope) -> Axis:
    """PyMC's records hold positions, `firm_idx`, along the dimension `firm`, which makes it their groups.

    A model that names such a column does its own looking up.
    """
    pattern = re.compile(rf"{re.escape(dimension.name)}_?(idx|index|indices|ids?|codes?)", re.IGNORECASE)
    names = [name for name in scope.columns.names() if pattern.fullmatch(name)]
    used = (node.name for line in scope.spec.model.values() for node in (*line.groups, *line.right.names()))
    if len(names) != 1 or any(map(pattern.fullmatch, used)):
        return dimension
    column = scope.resolve(names[0], "data")
    index = column and column.axes and onto(column, (scope.records,))
    if not index or not index.constant or labels.is_missing(index.value[0]).any():
        return dimension
    readings = index_readings(index.value[0], dimension, scope.index_base)
    if all(np.isnan(at).any() for at in readings.values()):
        return dimension
    axis, codes = _indexed_axis(index, (dimension,), scope.index_base)
    return Groups(axis.name, axis.size, axis.labels, scope.records, codes, column=names[0], by_label=False)


def _indexed_axis(column: Term, candidates: Axes, base: IndexBase) -> tuple[Axis, Ints]:
    """The first axis that the column can index, one of its own name or with its labels before the others."""

    def unlikely(axis: Axis) -> tuple[bool, bool]:
        labelled = not axis.numbered and (labels.find(column.value[0], axis.coordinate) >= 0).all()
        return axis.name != column.column, not labelled

    failure = None
    for axis in sorted(candidates, key=unlikely):
        try:
            return axis, positions_along(column, axis, base).value[0].astype(np.intp)
        except YrepError as error:
            readings = index_readings(column.value[0], axis, base) if column.kind == "number" else {}
            # If the column suits this axis, in more ways than one, a later axis must not take its place.
            if any(not np.isnan(at).any() for at in readings.values()):
                raise
            failure = failure or error
    raise failure or YrepError("the saved variable has no dimension for its groups", "Remove the brackets.")


def labelled(axes: Axes, own: Axes, saved: Variable | None) -> Axes:
    """The components of a derived effect take the labels that it was saved with, if its line gives none."""
    if saved is None or len(axes) != len(own) + 1 or not (axes[-1].automatic and axes[-1].numbered):
        return axes
    others = [axis for axis in saved.axes if axis.name not in [level.name for level in own]]
    is_named = len(others) == 1 and others[0].size == axes[-1].size and not others[0].numbered
    return (*own, *others) if is_named else axes


def paired(term: Term, axes: Axes) -> Term | None:
    """One variable as a line gives it, over the axes that it was saved with, or the reverse.

    A product of matrices leaves its axes with the names of its factors, so where names fail, positions pair.
    """

    def alike(first: Axis, second: Axis) -> bool:
        if isinstance(first, Groups | Records) or isinstance(second, Groups | Records):
            return first is second
        return first.numbered or second.numbered or np.array_equal(first.coordinate, second.coordinate)

    shape = axis_tools.shape(axes)
    if (by_name := onto(term, axes)) or axis_tools.shape(term.axes) != shape:
        return by_name
    index = np.arange(axis_tools.size(axes)).reshape(shape)
    return gather(term, index, axes) if all(map(alike, term.axes, axes)) else None


def on_levels(saved: Term, levels: Axes, scope: OutcomeScope) -> Term:
    """A saved variable with the axes of its groups first, in the order of their levels."""
    if len(levels) == 1 and (flat := on_axis(saved, levels[0]) if levels[0] is scope.records else None):
        return flat
    index = np.arange(axis_tools.size(saved.axes)).reshape(axis_tools.shape(saved.axes))
    rest = list(saved.axes)
    for i, level in enumerate(levels):
        axis, positions = _positions_of(level, tuple(rest), scope)
        index = np.moveaxis(index, i + rest.index(axis), i).take(positions, axis=i)
        rest.remove(axis)
    return gather(saved, index, (*levels, *rest))


def _positions_of(level: Axis, candidates: Axes, scope: OutcomeScope) -> tuple[Axis, Ints]:
    if any(axis is level for axis in candidates):
        return level, np.arange(level.size)
    plain = Axis(level.name, level.size, level.labels) if isinstance(level, Groups) else level
    if not (isinstance(level, Groups) and level.by_label):
        for axis in sorted(candidates, key=lambda each: each.name != level.name):
            if axis.size == level.size and (index := axis_tools.locate((axis,), (plain,))) is not None:
                return axis, np.broadcast_to(index, level.size)
    if not isinstance(level, Groups):
        raise YrepError(
            f"it is saved over {axis_tools.describe(candidates)}, not {axis_tools.describe((level,))}",
            "Put the column or dimension that indexes it in the brackets.",
        )
    column = scope.resolve(level.column, "data")
    assert column
    return _indexed_axis(at_group_level(column, level), candidates, scope.index_base)


def lifted(term: Term, level: Axis, scope: OutcomeScope, square: bool) -> Term:
    """In the line of an effect, a column has one value for each level, and so may a saved vector.

    `square` says that the effect has as many components as levels, so that a length alone tells nothing.
    """
    if not isinstance(level, Groups) or not term.axes or any(isinstance(axis, Groups) for axis in term.axes):
        return term
    assert level.members and level.codes is not None
    members = (level.members,)
    leading = term.axes if len(term.axes) > 1 and onto(term, members) else term.axes[:1]
    if term.constant and (rows := axis_tools.locate(leading, members)) is not None:
        rest, chosen = term.axes[len(leading) :], np.broadcast_to(rows, level.members.size)
        values = term.value.reshape(axis_tools.size(leading), -1)
        first = chosen[level.representatives]
        if not np.array_equal(values[first[level.codes]], values[chosen], equal_nan=values.dtype.kind == "f"):
            raise YrepError(
                f"`{term.column}` varies within the groups of {level.column}",
                "The line of an effect can use only columns with one value for each group.",
            )
        within = np.arange(values.shape[1]).reshape(axis_tools.shape(rest))
        return where_populated(
            gather(term, np.add.outer(first * values.shape[1], within), (level, *rest)), level
        )
    return on_levels(term, (level,), scope) if _is_level(term.axes[0], level, square) else term


def level_first(term: Term, level: Groups, scope: OutcomeScope) -> Term:
    """The value of an effect's line may have a column for each level, as Stan's and PyMC's L @ z has."""
    if len(term.axes) < 2 or any(isinstance(axis, Groups | Records) for axis in term.axes):
        return term
    square = sum(axis.size == level.size for axis in term.axes) > 1
    return on_levels(term, (level,), scope) if _is_level(term.axes[-1], level, square) else term


def _is_level(axis: Axis, level: Groups, square: bool) -> bool:
    by_labels = not axis.numbered and bool((labels.find(level.coordinate, axis.coordinate) >= 0).all())
    return axis.size == level.size and (
        axis.name == level.name or by_labels or (axis.automatic and not square)
    )
