"""The part of netCDF4's interface that statistics.nc needs, on h5py.

netCDF4 holds every group of a file open, and visits them all at each write: for 500 fits it took 12 s and
300 MB. A NetCDF-4 file is an HDF5 file whose dimensions are dimension scales.
"""

import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from h5py import h5a, h5d, h5ds, h5g, h5p, h5s, h5t

from yrep.errors import WriteError

_ONLY_A_DIMENSION = b"This is a netCDF dimension but not a netCDF variable.%10d"
_TEXT = h5py.string_dtype()
_METADATA_CACHE_BYTES = 1 << 20


def _properties(kind: Any) -> Any:
    """NetCDF lists things in the order in which they were made. Times would make equal results differ."""
    properties = h5p.create(kind)
    properties.set_obj_track_times(False)
    properties.set_attr_creation_order(h5p.CRT_ORDER_TRACKED)
    if kind is h5p.GROUP_CREATE:
        properties.set_link_creation_order(h5p.CRT_ORDER_TRACKED | h5p.CRT_ORDER_INDEXED)
    return properties


_GROUP, _DATASET = _properties(h5p.GROUP_CREATE), _properties(h5p.DATASET_CREATE)


def _storable(text: str) -> bytes:
    """A file's name may not be UTF-8, and HDF5's text ends at a NUL."""
    return text.encode(errors="backslashreplace").replace(b"\0", b"\\x00")


class _Node:
    def __init__(self, identifier: Any) -> None:
        self.id = identifier

    def setncattr(self, name: str, value: Any) -> None:
        if isinstance(value, str):
            text = _storable(value)
            values, space = np.array(text, h5py.string_dtype(length=len(text) or 1)), h5s.create(h5s.SCALAR)
        else:
            values = np.ravel(value)
            space = h5s.create_simple(values.shape)
        h5a.create(self.id, name.encode(), h5t.py_create(values.dtype, logical=True), space).write(values)

    def setncatts(self, attributes: Mapping[str, Any]) -> None:
        for name, value in attributes.items():
            self.setncattr(name, value)


class _Variable(_Node):
    def __setitem__(self, place: Any, values: Any) -> None:
        if values.dtype.hasobject:
            values = np.array([_storable(each) for each in values.flat], _TEXT).reshape(values.shape)
        if place is not ...:
            h5py.Dataset(self.id)[place] = values
        elif values.size:
            self.id.write(h5s.ALL, h5s.ALL, np.ascontiguousarray(values))


class NewGroup(_Node):
    def __init__(self, identifier: Any) -> None:
        super().__init__(identifier)
        self.dimensions: dict[str, int] = {}
        self._scales: dict[str, Any] = {}

    def createGroup(self, name: str) -> "NewGroup":
        return NewGroup(h5g.create(self.id, name.encode(), gcpl=_GROUP))

    def createDimension(self, name: str, size: int) -> None:
        self.dimensions[name] = size

    def createVariable(
        self,
        name: str,
        dtype: Any,
        dims: Sequence[str],
        fill_value: float | None = None,
        chunksizes: tuple[int, ...] | None = None,
    ) -> _Variable:
        """A coordinate must come before the variables along it. One without chunks must be written in full."""
        dtype, properties = _TEXT if dtype is str else np.dtype(dtype), _DATASET
        if fill_value is not None:
            properties = _DATASET.copy()
            properties.set_fill_value(np.array(fill_value, dtype))
            if chunksizes:
                properties.set_chunk(chunksizes)
            else:
                properties.set_fill_time(h5d.FILL_TIME_NEVER)
        is_coordinate = list(dims) == [name]
        scales = [] if is_coordinate else [self._scale(dim) for dim in dims]
        variable = _Variable(self._dataset(name, dtype, dims, properties))
        if is_coordinate:
            h5ds.set_scale(variable.id, name.encode())
            self._scales[name] = variable.id
        for i, scale in enumerate(scales):
            h5ds.attach_scale(variable.id, scale, i)
        if fill_value is not None:
            variable.setncattr("_FillValue", np.array(fill_value, dtype))
        return variable

    def _scale(self, dim: str) -> Any:
        if dim not in self._scales:
            self._scales[dim] = self._dataset(dim, np.dtype(">f4"), [dim], _DATASET)
            h5ds.set_scale(self._scales[dim], _ONLY_A_DIMENSION % self.dimensions[dim])
        return self._scales[dim]

    def _dataset(self, name: str, dtype: np.dtype[Any], dims: Sequence[str], properties: Any) -> Any:
        space = h5s.create_simple(tuple(self.dimensions[dim] for dim in dims))
        return h5d.create(self.id, name.encode(), h5t.py_create(dtype, logical=True), space, dcpl=properties)


class _Unfailing(io.FileIO):
    """HDF5 cannot close a file after a failed write, and may crash at exit. So it is not told."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data)
        try:
            while rest:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.error = self.error or error.with_traceback(None)
        return len(data)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.error = self.error or error.with_traceback(None)
            return size or 0


def _small_cache(root: Any) -> None:
    """Each group is visited once, and HDF5 holds many times the size of what it caches."""
    config = root.id.get_mdc_config()
    config.set_initial_size = True
    config.initial_size = config.min_size = config.max_size = _METADATA_CACHE_BYTES
    root.id.set_mdc_config(config)


@contextmanager
def new_file(path: Path) -> Iterator[NewGroup]:
    with _Unfailing(path, "w+") as file:
        try:
            with h5py.File(file, "w", libver=("v108", "v110"), track_order=True) as root:
                _small_cache(root)
                yield NewGroup(root["/"].id)
        finally:
            if file.error:
                raise WriteError(file.error.errno, file.error.strerror)


class StoredGroup:
    def __init__(self, group: Any) -> None:
        self._group = group

    @cached_property
    def variables(self) -> set[str]:
        """With its groups and dimensions."""
        return set(self._group)

    def __getitem__(self, name: str) -> Any:
        return h5py.Dataset(h5d.open(self._group.id, name.encode()), readonly=True)

    def group(self, name: str) -> "StoredGroup":
        return StoredGroup(self._group[name])

    def ncattrs(self) -> Any:
        return self._group.attrs

    def getncattr(self, name: str) -> Any:
        value = self._group.attrs[name]
        value = "" if isinstance(value, h5py.Empty) else np.ravel(value)[0]
        return value.decode() if isinstance(value, bytes) else value


@contextmanager
def stored_file(path: Path) -> Iterator[StoredGroup]:
    # Given an open file, HDF5 takes no lock.
    with path.open("rb") as file, h5py.File(file, "r") as root:
        _small_cache(root)
        yield StoredGroup(root)
