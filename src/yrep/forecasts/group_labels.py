"""The groups of a fit's own records, where it stores them as positions."""

import numpy as np

from yrep.inputs.columns import THE_FIT, Columns
from yrep.inputs.joining import join
from yrep.inputs.tables import Column, Table
from yrep.language import labels
from yrep.language.arrays import Array, Floats
from yrep.language.axes import Axis
from yrep.language.indexing import index_readings
from yrep.language.scope import IndexBase


def valid_readings(values: Array, axis: Axis, base: IndexBase) -> dict[str, Floats]:
    """The positions along the axis, under each reading that gives every known value one."""
    base = "labels" if values.dtype.kind in "UM" else base
    readings = index_readings(values[~labels.is_missing(values)], axis, base)
    return {name: at for name, at in readings.items() if not np.isnan(at).any()}


def as_labels(values: Array) -> Array:
    """As text, which no index takes for positions."""
    return np.where(labels.is_missing(values), "", labels.as_text(values))


def add_labels(columns: Columns, group: str, axis: Axis | None, base: IndexBase, is_index: bool) -> None:
    """PyMC stores the positions `subject_idx` along a dimension, where its user writes the labels `Subject`.

    `base` is about the positions. Labels that an index would take for other positions are added as text.
    """
    if axis is None or axis.numbered or columns.by_record(columns.get_loosely(group)) is not None:
        return
    stems, readings = (group.casefold(), axis.name.casefold()), []
    for name in columns.names():
        values = columns.by_record(columns.get_loosely(name)) if name.casefold().startswith(stems) else None
        if values is not None and values.dtype.kind in "iuf":
            readings += [at for at in valid_readings(values, axis, base).values() if len(at) == len(values)]
    if readings and all(np.array_equal(readings[0], at) for at in readings):
        rows, values = Axis("rows", columns.records.size), axis.coordinate[readings[0].astype(np.intp)]
        as_index = valid_readings(values, axis, base).values()
        if is_index and not (as_index and all(np.array_equal(readings[0], at) for at in as_index)):
            values = as_labels(values)
        column = Column(group, THE_FIT, (rows,), values.view)
        join(columns, Table(THE_FIT, {group: column}, rows), (), first=True)
