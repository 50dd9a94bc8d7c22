"""Work across records where a row need not be one record of each data set: under `weights` and `select`."""

from collections.abc import Sequence

import numpy as np

from yrep.errors import YrepError
from yrep.language import axes as axis_tools
from yrep.language.arrays import Floats, Ints
from yrep.language.axes import Axes, Axis, Groups, Records
from yrep.language.scope import Scope


def record_of_each(scope: Scope, axes: Axes) -> Ints | None:
    """The record that each element belongs to, if the axes span the records."""
    if any(isinstance(axis, Groups) for axis in axes):
        return None
    index = axis_tools.locate((scope.records,), axes)
    return None if index is None else np.broadcast_to(index, axis_tools.shape(axes))


def repeats_of_each(scope: Scope, axes: Axes) -> Floats | None:
    """How many records with an outcome each element stands for, if the axes span rows that were repeated."""
    if scope.records.origin is None or any(isinstance(axis, Groups | Records) for axis in axes):
        return None
    base, rows = scope.records.origin
    if (index := axis_tools.locate((base,), axes)) is None:
        return None
    counts = np.bincount(rows if scope.present is None else rows[scope.present], minlength=base.size)
    return np.broadcast_to(counts.astype(float)[index], axis_tools.shape(axes))


def observed_counts(scope: Scope, axes: Axes, what: str) -> Floats | None:
    """How many observed records each element stands for, in learning a constant from a column."""
    check_one_set(scope, axes, what)
    records, counts = scope.records, scope.weights
    if _has_both(scope):
        counts = (np.arange(records.size) < records.size - records.n_population).astype(float)
    return None if counts is None or (index := record_of_each(scope, axes)) is None else counts[index]


def check_one_set(scope: Scope, axes: Axes, what: str) -> None:
    """A line of a model sees the observed records and the population side by side."""
    if scope.selected is None and _has_both(scope) and record_of_each(scope, axes) is not None:
        raise YrepError(
            f"{what} could be of the selected records or of the population",
            "Write the numbers that the fit used, or give both tables a column that holds the result.",
        )


def check_all_there(scope: Scope, axes: Axes, what: str, remedy: str) -> None:
    if scope.selected is not None and record_of_each(scope, axes) is not None:
        raise YrepError(f"{what} would reach records that `select` drops", remedy)


def check_positions(axes: Axes, used: Sequence[Axis], what: str) -> None:
    """Once rows are repeated, a position among the records is not that of a row."""
    for records in (axis for axis in axes if isinstance(axis, Records)):
        if records.origin and any(axis in records.parts for axis in used):
            raise YrepError(
                f"{what} runs along the records, which have no positions once a model repeats them by `weights`",
                "Choose records with where=. Write a fixed vector out, as [a, b, c], or give the values of "
                "groups in a table of their own under `data:`.",
            )


def check_one_each(scope: Scope, axes: Axes, what: str, remedy: str) -> None:
    """For a sum that is no reduction, and so counts every row once."""
    check_one_set(scope, axes, what)
    check_all_there(scope, axes, what, remedy)
    if scope.weights is not None and record_of_each(scope, axes) is not None:
        raise YrepError(f"{what} would count each row once, whatever its weight", remedy)


def _has_both(scope: Scope) -> bool:
    return 0 < scope.records.n_population < scope.records.size
