"""The structure of a NetCDF-4 file, through h5py.

netCDF4 crashes on a file with a float16 variable, and takes HDF5's file lock, which makes another program's
re-save fail. Given an open Python file, h5py does neither.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any, BinaryIO

import h5py
import numpy as np
from h5py import h5, h5a, h5d, h5g, h5l, h5o

from yrep.inputs import decoding
from yrep.inputs.stores import DEFLATE, SHUFFLE, ChunkedStore, ContiguousStore, damaged
from yrep.inputs.variables import Box, Group, Store, Variable
from yrep.language.arrays import Array

_ONLY_A_DIMENSION = "This is a netCDF dimension but not a netCDF variable"
_TEXTS_AT_ONCE = 50_000


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError, KeyError, ValueError, OverflowError) as error:
        raise damaged(
            name, str(error).partition("(")[2].partition(":")[0].rstrip(")'") or str(error)
        ) from None


class _Dataset:
    """Through h5py's low level, asking for each thing once: the high one was half the check of a small fit."""

    def __init__(self, identifier: Any) -> None:
        self.id = identifier
        self.listed = _attribute_names(identifier)
        self.is_scale = b"CLASS" in self.listed

    @cached_property
    def shape(self) -> Any:
        return self.id.shape

    @cached_property
    def dtype(self) -> Any:
        return self.id.dtype

    @cached_property
    def properties(self) -> Any:
        return self.id.get_create_plist()

    @cached_property
    def chunks(self) -> Any:
        return self.properties.get_chunk() if self.properties.get_layout() == h5d.CHUNKED else None

    def is_variable(self) -> bool:
        # A dimension without labels is never written.
        if b"NAME" in self.listed and not self.id.get_storage_size():
            name = _attributes(self.id, self.listed, ("NAME",)).get("NAME", "")
            if name.startswith(_ONLY_A_DIMENSION):
                return False
        return self.shape is not None


class Hdf5File:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._scales: dict[Any, str] = {}
        with _reading("the file"):
            self._root = h5py.File(file, "r")
            self._has_user_block = bool(self._root.userblock_size)
            self._top = self._group("")
            names = _members(h5g.open(self._root.id, b"/"), h5g.GroupID)
        self.groups: dict[str, Callable[[], Group]] = {name: partial(self._group, name) for name in names}
        self.groups[""] = lambda: self._top

    def close(self) -> None:
        self._root.close()

    def variable(self, group: str, name: str) -> Variable | None:
        """Without the cost of the rest of its group, and so without labels."""
        return self._group(group, name).get(name)

    def _group(self, name: str, only: str | None = None) -> Group:
        group = Group(name)
        group.inherited = self._top if name else {}
        with _reading(f"group {name or '/'}"):
            node = h5g.open(self._root.id, (name or "/").encode(errors="surrogateescape"))
            members = _members(node, h5d.DatasetID, only)
            datasets = {key: _Dataset(item) for key, item in members.items()}
            attrs = {key: _attributes(each.id, each.listed) for key, each in datasets.items()}
            self._scales |= {each.id: key for key, each in datasets.items() if each.is_scale}
            own = _attributes(node, _attribute_names(node))
            auxiliary = " ".join(each.get("coordinates", "") for each in (*attrs.values(), own)).split()
            for key, dataset in datasets.items():
                if dataset.is_variable():
                    plain = key.removeprefix("_nc4_non_coord_")
                    dims = self._dims(plain, dataset, named=only is None)
                    store = self._store(f"{name}/{plain}", dataset, dims, attrs[key])
                    group.add(plain, dims, store, attrs[key], plain in auxiliary)
        return group

    def _dims(self, name: str, dataset: _Dataset, named: bool) -> tuple[str, ...]:
        if dataset.is_scale:
            # Only a coordinate of characters has a second dimension.
            return (name, "string")[: len(dataset.shape)]
        listed = (
            _attribute(dataset.id, b"DIMENSION_LIST")
            if named and b"DIMENSION_LIST" in dataset.listed
            else None
        )
        attached: Any = [()] * len(dataset.shape) if listed is None else listed
        return tuple(
            self._scale_name(scales[-1]) if len(scales) else f"{name}_dim_{i}"
            for i, scales in enumerate(attached)
        )

    def _scale_name(self, reference: Any) -> str:
        # Asking HDF5 for the name would search the whole file.
        scale = h5py.h5r.dereference(reference, self._root.id)
        return self._scales.get(scale) or str(self._root[reference].name.rpartition("/")[2])

    def _store(self, name: str, dataset: _Dataset, dims: tuple[str, ...], attrs: dict[str, Any]) -> Store:
        dtype, properties = dataset.dtype, dataset.properties
        if dtype.kind not in "biuf" or dtype.itemsize > 8 or self._has_user_block or 0 in dataset.shape:
            return _LibraryStore(name, dataset)
        if "_FillValue" not in attrs and properties.fill_value_defined() == h5d.FILL_VALUE_USER_DEFINED:
            fill_value = h5py.Dataset(dataset.id).fillvalue
            if fill_value == decoding.DEFAULT_FILL.get(dtype.str[1:]):
                attrs["_FillValue"] = fill_value
        descriptor = self._file.fileno()
        filters = [properties.get_filter(i)[0] for i in range(properties.get_nfilters())]
        if dataset.chunks and filters in ([], [SHUFFLE], [DEFLATE], [SHUFFLE, DEFLATE]):
            fill = attrs.get("_FillValue", np.nan if dtype.kind == "f" else None)
            return ChunkedStore(name, descriptor, dataset, filters, fill)
        if not all(map(h5py.h5z.filter_avail, filters)):
            from yrep.inputs.netcdf import plugin_store

            return plugin_store(self._file.name, h5py.Dataset(dataset.id))
        if dims and (offset := dataset.id.get_offset()) is not None:
            sampling = [dim for dim in ("chain", "draw") if dim in dims]
            by_draw = list(dims[: len(sampling)]) == sampling
            return ContiguousStore(name, descriptor, offset, dataset.shape, dtype, by_draw)
        return _LibraryStore(name, dataset)


def _members(group: Any, kind: type, only: str | None = None) -> dict[str, Any]:
    """In the order in which they were made, where the file records it."""
    links = group.links
    names: list[bytes] = []
    tracked = group.get_create_plist().get_link_creation_order()
    links.iterate(names.append, idx_type=h5.INDEX_CRT_ORDER if tracked else h5.INDEX_NAME, order=h5.ITER_INC)
    wanted = (name for name in names if only is None or name == only.encode())
    hard = (name for name in wanted if links.get_info(name).type == h5l.TYPE_HARD)
    items = {name.decode(errors="surrogateescape"): h5o.open(group, name) for name in hard}
    return {name: item for name, item in items.items() if isinstance(item, kind)}


def _attribute_names(node: Any) -> set[bytes]:
    names: set[bytes] = set()
    h5a.iterate(node, names.add)
    return names


def _attribute(node: Any, name: bytes) -> Array | None:
    stored = h5a.open(node, name)
    if (shape := stored.shape) is None:
        return None
    values = np.zeros(shape, stored.dtype)
    stored.read(values)
    return values.ravel()


def _attributes(
    node: Any, listed: set[bytes], wanted: tuple[str, ...] = decoding.ATTRIBUTES
) -> dict[str, Any]:
    values = {key: _attribute(node, key.encode()) for key in wanted if key.encode() in listed}
    decoded = {key: decoding.decode(value, {}) for key, value in values.items() if value is not None}
    return {key: value[0] if len(value) == 1 else value for key, value in decoded.items()}


class _LibraryStore:
    """Text, checksummed chunks and other rarities, left to h5py."""

    def __init__(self, name: str, dataset: _Dataset) -> None:
        self._name, self._dataset = name, dataset
        self.shape: tuple[int, ...] = dataset.shape
        self.dtype: np.dtype[Any] = dataset.dtype
        self.chunks: tuple[int, ...] | None = dataset.chunks

    def read(self, box: Box, out: Array | None = None) -> Array:
        with _reading(self._name):
            if 0 not in self.shape and not self._dataset.id.get_storage_size():
                raise damaged(self._name, "it was never written")
            dataset = h5py.Dataset(self._dataset.id, readonly=True)
            rows = range(self.shape[0])[box[0]] if self.shape else range(0)
            if len(rows) <= _TEXTS_AT_ONCE or not h5py.check_string_dtype(self.dtype):
                return np.asarray(dataset[box])
            # As objects, labels take several times the room, and the process never gives all of it back.
            runs = (rows[start : start + _TEXTS_AT_ONCE] for start in range(0, len(rows), _TEXTS_AT_ONCE))
            return np.concatenate(
                [dataset[run.start : run.stop : run.step, *box[1:]].astype("S") for run in runs]
            )
