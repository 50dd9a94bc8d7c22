"""What a reader found, and how it is written."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from yrep.errors import YrepError
from yrep.inputs import netcdf
from yrep.inputs.variables import Box
from yrep.language.arrays import Array
from yrep.language.axes import Axes, Axis
from yrep.results.netcdf_files import created, define, legal, write

# Values that are read and written at a time.
BLOCK_VALUES = 1 << 20


@dataclass(eq=False)
class Item:
    """A variable on its way to the file. Until it is written, its group, name and axes may change."""

    group: str
    name: str
    axes: Axes
    dtype: np.dtype[Any]
    # None where they come in pieces.
    values: Array | None = None
    attrs: Mapping[str, Any] = field(default_factory=dict)

    @property
    def value_axes(self) -> Axes:
        return tuple(axis for axis in self.axes if axis.name not in ("chain", "draw"))


Pieces = Iterator[tuple[Item, Box, Array]]


@dataclass
class Contents:
    items: list[Item]
    pieces: Callable[[], Pieces]
    # By group; "" is the root.
    attrs: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def group(self, *names: str) -> dict[str, Item]:
        return {item.name: item for item in self.items if item.group in names}


def numbered(name: str, size: int) -> Axis:
    """ArviZ labels every dimension, from 0 if there is nothing better."""
    return Axis(name, size, np.arange(size))


def write_contents(path: Path, contents: Contents) -> None:
    _settle_names(contents)
    with created(path) as root, netcdf.LOCK:
        root.set_fill_off()
        groups = {name: root.createGroup(name) if name else root for name in _group_names(contents)}
        for name, group in groups.items():
            group.setncatts(_storable(contents.attrs.get(name, {})))
        targets = {}
        for item in contents.items:
            group = groups[item.group]
            if item.values is not None:
                write(group, item.name, item.axes, item.values)
            elif item.dtype.kind == "b":
                targets[item] = define(group, item.name, item.axes, np.int8)
                targets[item].setncattr("dtype", "bool")
            else:
                # NetCDF has no float16.
                dtype = np.float32 if item.dtype == np.float16 else np.dtype(item.dtype.name)
                targets[item] = define(group, item.name, item.axes, dtype)
            group.variables[item.name].setncatts(_storable(item.attrs))
        root.set_auto_maskandscale(False)
        for item, box, values in contents.pieces():
            if item in targets:
                targets[item][box or ...] = values


def _group_names(contents: Contents) -> list[str]:
    return list(dict.fromkeys(["", *(item.group for item in contents.items)]))


def _settle_names(contents: Contents) -> None:
    """Rename what NetCDF forbids, and what would be taken for the labels of a dimension."""
    dimensions = {(item.group, legal(axis.name)) for item in contents.items for axis in item.axes}
    taken: dict[tuple[str, str], str] = {}
    for item in contents.items:
        name = legal("".join(c if c.isprintable() else "_" for c in item.name).rstrip())
        name += "_" * ((item.group, name) in dimensions)
        if (item.group, name) in taken:
            problem = f"`{taken[item.group, name]}` and `{item.name}` would both be saved as `{name}`"
            raise YrepError(problem, "Rename one of them.")
        taken[item.group, name] = item.name
        if name != item.name:
            contents.notes.append(f"`{item.name}` is saved as `{name}`, a name that NetCDF allows")
            item.name = name


def _storable(attrs: Mapping[str, Any]) -> dict[str, Any]:
    """Zarr's attributes are any JSON, and NetCDF's are text or numbers."""
    return {
        legal(key): value
        if type(value) in (str, float) or (type(value) is int and abs(value) < 2**63)
        else json.dumps(value, default=str)
        for key, value in attrs.items()
        if not key.startswith("_")
    }
