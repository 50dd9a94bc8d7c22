"""Writing labelled arrays to NetCDF."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from yrep.errors import WriteError
from yrep.inputs import netcdf
from yrep.language import axes as axis_tools
from yrep.language.arrays import Array
from yrep.language.axes import Axes
from yrep.results.table import FORMAT_VERSION

MARKS = {"generator": "yrep", "format_version": FORMAT_VERSION}


@contextmanager
def created(path: Path) -> Iterator[Any]:
    with netcdf.LOCK:
        root = netcdf.library().Dataset(path, "w")
        root.setncatts(MARKS)
    try:
        try:
            yield root
        finally:
            with netcdf.LOCK:
                root.close()
    except RuntimeError as error:
        # This is how netCDF4 reports a full disk.
        raise WriteError(str(error)) from error


def define(group: Any, name: str, axes: Axes, dtype: Any, **options: Any) -> Any:
    for axis in axes:
        if legal(axis.name) not in group.dimensions:
            group.createDimension(legal(axis.name), axis.size)
            if axis.labels is not None:
                write(group, axis.name, (axis,), axis.labels)
    return group.createVariable(legal(name), dtype, [legal(axis.name) for axis in axes], **options)


def write(group: Any, name: str, axes: Axes, values: Array) -> None:
    attrs: dict[str, str] = {}
    if values.dtype.kind == "M":
        values, attrs = values.astype("M8[us]").astype(np.int64), {"units": "microseconds since 1970-01-01"}
    elif values.dtype.kind == "b":
        values, attrs = values.astype(np.int8), {"dtype": "bool"}
    elif values.dtype == np.float16:
        values = values.astype(np.float32)
    is_text = values.dtype.kind == "U"
    variable = define(group, name, axes, str if is_text else values.dtype.type)
    variable.setncatts(attrs)
    variable[...] = (values.astype(object) if is_text else values).reshape(axis_tools.shape(axes))


def legal(name: str) -> str:
    """NetCDF forbids a slash, and a symbol at the start."""
    name = name.replace("/", "_")
    return name if name[:1].isalnum() or name[:1] == "_" else f"_{name}"
