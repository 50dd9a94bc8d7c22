"""A column of times as values that sort in their order."""

import numpy as np

from yrep.errors import YrepError
from yrep.inputs.dates import parse_dates
from yrep.language import labels
from yrep.language.arrays import Array


def as_times(values: Array, name: str, in_order: bool = False) -> Array:
    """With `in_order`, labels that are neither numbers nor dates stand in the order of time."""
    if values.dtype.kind != "U":
        return values
    if (dates := parse_dates(values.tolist())) is not None:
        return dates
    if np.strings.isdecimal(values).all():
        return values.astype(float)
    if in_order:
        return labels.factorize(values, sort=False)[1]
    raise YrepError(
        f"`{name}` is text, such as `{values[0]}`, and the alphabet may not be its order",
        "Use a column of numbers, or of dates such as 2024-01-31.",
    )
