"""Bringing terms onto common axes, so that they can be combined element by element."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from yrep.errors import YrepError
from yrep.language import axes as axis_tools
from yrep.language.axes import Axes, Axis, Groups, Records
from yrep.language.terms import Term, all_valid, gather


def onto(term: Term, axes: Axes) -> Term | None:
    """The term over `axes`, or None if its own are not among them. A scalar is left to broadcast."""
    if term.axes in (axes, ()):
        return term
    index = axis_tools.locate(term.axes, axes)
    return None if index is None else gather(term, np.broadcast_to(index, axis_tools.shape(axes)), axes)


def align(terms: Sequence[Term], records: Records, line: Axes | None = None) -> tuple[Axes, list[Term]]:
    """Common axes for the terms: those of one of them, or the records.

    In a line of a model, `line` has the axes of its groups. Only there can values meet as an outer product:
    the levels of two groups, or a vector and the records.
    """
    own = sorted(dict.fromkeys(term.axes for term in terms), key=_preference)
    for axes in own:
        if len(axes) == 1 and isinstance(axes[0], Groups):
            lifted = [at_group_level(term, axes[0]) for term in terms]
            if aligned := _all_onto(lifted, axes):
                return axes, aligned
    failure = None
    vectors = [
        axes[-1] for axes in own if line is not None and axes and not isinstance(axes[-1], Groups | Records)
    ]
    for axes in (*own, *([line] if line else []), (records,), *((records, axis) for axis in vectors)):
        try:
            if aligned := _all_onto(terms, axes):
                return axes, aligned
        except YrepError as error:
            failure = failure or error
    raise failure or YrepError(
        f"values over {' and '.join(axis_tools.describe(axes) for axes in own if axes)} do not pair",
        "Look a group's value up for each record, as in a[group]. If two dimensions are the same, or "
        "their sizes leave that open, name them with `dims:` in the spec.",
    )


def _preference(axes: Axes) -> tuple[int, bool, bool]:
    has_records = any(isinstance(axis, Records) for axis in axes)
    has_groups = any(isinstance(axis, Groups) for axis in axes)
    return -len(axis_tools.unflattened(axes)), not has_records, not has_groups


def _all_onto(terms: Sequence[Term], axes: Axes) -> list[Term] | None:
    aligned = [onto(term, axes) for term in terms]
    return None if None in aligned else [term for term in aligned if term]


def at_group_level(term: Term, groups: Groups) -> Term:
    """A column or look-up that is constant within each group counts once for the group."""
    members = groups.members
    if (
        members is None
        or groups.codes is None
        or not term.axes
        or any(isinstance(axis, Groups) for axis in term.axes)
    ):
        return term
    spread = on_axis(term, members) if term.constant or term.lookup else None
    if spread is None or not (spread.constant or spread.lookup):
        return term
    key = spread.lookup[1] if spread.lookup and not spread.constant else spread.value
    if groups.constant_within(key.ravel()) is None:
        return term
    return where_populated(gather(spread, groups.representatives, (groups,)), groups)


def where_populated(term: Term, groups: Groups) -> Term:
    """A value that was taken from a group's members is undefined for a level that has none."""
    populated = groups.populated
    if populated.all():
        return term
    mask = np.broadcast_to(
        populated.reshape(1, -1, *[1] * (len(term.axes) - 1)), (1, *axis_tools.shape(term.axes))
    )
    return replace(term, valid=all_valid([term.valid, mask]), lookup=None)


def on_axis(term: Term, axis: Axis) -> Term | None:
    """The term over one axis, if it has exactly one value for each element."""
    sizes = (axis.size, axis.n_rows) if isinstance(axis, Records) else (axis.size,)
    return onto(term, (axis,)) if term.axes and axis_tools.size(term.axes) in sizes else None


def flattened(terms: Sequence[Term], records: Records) -> tuple[Axis, Axes, list[Term]]:
    """The terms over a single axis, which is the records where they fit; also the axes before flattening."""
    axes, aligned = align(terms, records)
    axis: Axis = axes[0] if len(axes) == 1 else Records.of(axis_tools.unflattened(axes))
    index = np.arange(axis.size)
    fits = axis.size in (records.size, records.n_rows)
    if axes and axis is not records and fits and not isinstance(axis, Groups):
        located = axis_tools.locate(axes, (records,))
        if located is not None:
            axis, index = records, np.broadcast_to(located, records.size)
    flat = [
        term if term.axes == (axis,) else gather(term, index if term.axes else 0 * index, (axis,))
        for term in aligned
    ]
    return axis, axes, flat
