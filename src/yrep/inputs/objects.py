"""Fits in memory: ArviZ's InferenceData, xarray's DataTree and Dataset, or a mapping of Datasets."""

import threading
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from yrep.errors import YrepError
from yrep.inputs.variables import ArrayStore, Box, Group, Store, tile
from yrep.language.arrays import Array
from yrep.spec.keys import KEYS

_LOCK = threading.Lock()
# A read through xarray costs as much as inflating 10,000 values, so small chunks are read together.
_READ_VALUES = 1 << 19


def groups_of(fit: Any) -> dict[str, Callable[[], Group]]:
    if hasattr(fit, "children"):
        datasets = {"": fit.to_dataset(), **{name: node.to_dataset() for name, node in fit.children.items()}}
    elif hasattr(fit, "data_vars"):
        datasets = {"": fit}
    elif isinstance(fit, Mapping) and all(hasattr(item, "data_vars") for item in fit.values()):
        datasets = dict(fit.items())
    else:
        if hasattr(fit, "shape"):
            remedy = "Give data as `data=`. A fit is the path of a NetCDF file, or an ArviZ object."
        elif isinstance(fit, dict) and not KEYS.keys().isdisjoint(fit):
            remedy = "Give a spec as `spec=`. A fit is the path of a NetCDF file, or an ArviZ object."
        else:
            remedy = "Give the path of a NetCDF file, an ArviZ InferenceData or an xarray DataTree."
        raise YrepError(f"a {type(fit).__name__} is not a fit", remedy)
    return {name: partial(_group, name, dataset) for name, dataset in datasets.items()}


def _group(name: str, dataset: Any) -> Group:
    group = Group(name)
    for key, variable in dataset.variables.items():
        # xarray has no public way to ask whether values are still on disk.
        store: Store = ArrayStore(variable.values) if variable._in_memory else _LazyStore(variable)
        group.add(str(key), tuple(map(str, variable.dims)), store, {}, key in dataset.coords)
    return group


class _LazyStore:
    def __init__(self, variable: Any) -> None:
        self._variable = variable
        self.shape: tuple[int, ...] = variable.shape
        self.dtype: np.dtype[Any] = variable.dtype
        chunks = variable.encoding.get("chunksizes") or ()
        self.chunks = tile(chunks, self.shape, _READ_VALUES) if len(chunks) == variable.ndim > 0 else None

    def read(self, box: Box, out: Array | None = None) -> Array:
        with _LOCK:
            return np.asarray(self._variable[box].values)
