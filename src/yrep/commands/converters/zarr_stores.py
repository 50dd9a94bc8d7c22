"""Zarr stores of version 2 or 3, opened by xarray as ArviZ opens them."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from yrep.commands.converters.contents import BLOCK_VALUES, Contents, Item, Pieces
from yrep.errors import YrepError
from yrep.inputs.decoding import decode
from yrep.inputs.variables import pieces, tile, whole
from yrep.language.arrays import Array
from yrep.language.axes import Axis


def read_zarr(path: Path) -> Contents:
    try:
        import xarray
        import zarr
    except ImportError:
        remedy = "Install yrep with its `zarr` extra, or run `pip install xarray zarr`."
        raise YrepError("reading a Zarr store needs xarray and zarr", remedy, where=str(path)) from None
    items: list[Item] = []
    large: list[tuple[Item, Any]] = []
    with _reading(path):
        store: Any = path if path.is_dir() else zarr.storage.ZipStore(path, mode="r")
        datasets = xarray.open_groups(store, engine="zarr", chunks=None, consolidated=False)
        for group, dataset in sorted(datasets.items()):
            axes = {
                name: Axis(str(name), size, _values(dataset[name]) if name in dataset.coords else None)
                for name, size in dataset.sizes.items()
            }
            auxiliary = [name for name in dataset.coords if name not in axes]
            for name in (*dataset.data_vars, *auxiliary):
                variable = dataset[name].variable
                labelled_by = " ".join(str(each) for each in auxiliary if each in dataset[name].coords)
                attrs = variable.attrs | (
                    {"coordinates": labelled_by} if labelled_by and name not in auxiliary else {}
                )
                own_axes = tuple(axes[dim] for dim in variable.dims)
                items.append(Item(group.strip("/"), str(name), own_axes, variable.dtype, attrs=attrs))
                if variable.dtype.kind in "biuf" and "draw" in variable.dims:
                    large.append((items[-1], variable))
                else:
                    items[-1].values = _values(variable)
    if not large:
        raise YrepError(
            "the store holds no draws", "Give the store that ArviZ's to_zarr() wrote.", where=str(path)
        )

    def read() -> Pieces:
        for item, variable in large:
            # Whole chunks, so that none is inflated twice.
            chunks = variable.encoding.get("chunks") or (1,) * variable.ndim
            for box, _ in pieces(whole(variable.shape), tile(chunks, variable.shape, 4 * BLOCK_VALUES)):
                with _reading(path):
                    values = variable[box].values
                yield item, box, values

    return Contents(items, read, {group.strip("/"): dataset.attrs for group, dataset in datasets.items()})


def _values(variable: Any) -> Array:
    values = np.asarray(variable.values)
    if values.dtype.kind in "cV":
        raise ValueError(f"NetCDF cannot hold values of the type {values.dtype}")
    return decode(values.astype(object) if values.dtype.kind == "U" else values, {})


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except MemoryError:
        raise
    # Each codec has exceptions of its own.
    except Exception as error:
        raise YrepError(f"cannot read this Zarr store: {error}", "Save it again.", where=str(path)) from None
