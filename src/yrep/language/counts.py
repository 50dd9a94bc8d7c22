"""Work across records where a row need not be one record of each data set: under `weights` and `select`."""

import numpy as np

from yrep.errors import YrepError
from yrep.language import axes as axis_tools
from yrep.language.arrays import Floats, Ints
from yrep.language.axes import Axes, Groups
from yrep.language.scope import Scope


def record_of_each(scope: Scope, axes: Axes) -> Ints | None:
    """The record that each element belongs to, if the axes span the records."""
    if any(isinstance(axis, Groups) for axis in axes):
        return None
    index = axis_tools.locate((scope.records,), axes)
    return None if index is None else np.broadcast_to(index, axis_tools.shape(axes))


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


def check_one_each(scope: Scope, axes: Axes, what: str, remedy: str) -> None:
    """For a sum that is no reduction, and so counts every row once."""
    check_one_set(scope, axes, what)
    check_all_there(scope, axes, what, remedy)
    if scope.weights is not None and record_of_each(scope, axes) is not None:
        raise YrepError(f"{what} would count each row once, whatever its weight", remedy)


def _has_both(scope: Scope) -> bool:
    return 0 < scope.records.n_population < scope.records.size
