"""A fit's result as bytes, and back without loss: a line of JSON, then its arrays.

Unlike a pickle, reading it runs no code, so a folder that others can write to is safe to resume from.
"""

import io
import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from yrep.checks.convergence import Convergence
from yrep.results.design import Design
from yrep.results.examples import Examples, Tally
from yrep.results.result import FitResult, StatisticValues
from yrep.results.table import Table

_CLASSES = {
    each.__name__: each for each in (FitResult, StatisticValues, Convergence, Examples, Design, Tally)
}
_SCALARS = (str, int, float, type(None))


def pack(value: Any) -> bytes:
    """Raises TypeError for what is not plain data."""
    arrays = io.BytesIO()

    def plain(each: Any) -> Any:
        """Containers become [kind, contents]."""
        if isinstance(each, _SCALARS):
            return each
        if isinstance(each, np.generic):
            return each.item()
        if isinstance(each, np.ndarray) and not each.dtype.hasobject:
            offset = arrays.tell()
            arrays.write(each.tobytes())
            return ["array", [offset, each.dtype.str, each.shape]]
        if isinstance(each, Table):
            return ["table", {name: each.column(name) for name in each.columns}]
        if isinstance(each, Mapping):
            return ["mapping", {key: plain(item) for key, item in each.items()}]
        if is_dataclass(each) and type(each).__name__ in _CLASSES:
            return [
                type(each).__name__,
                {f.name: plain(getattr(each, f.name)) for f in fields(each) if f.init},
            ]
        if isinstance(each, list | tuple):
            return ["tuple" if isinstance(each, tuple) else "list", [plain(item) for item in each]]
        raise TypeError(f"a {type(each).__name__} cannot be packed")

    return b"\n".join([json.dumps(plain(value), default=plain).encode(), arrays.getbuffer()])


def unpack(packed: bytes) -> Any:
    start = packed.index(b"\n") + 1

    def built(each: Any) -> Any:
        if not isinstance(each, list):
            return each
        kind, contents = each
        if kind == "array":
            offset, dtype, shape = contents
            return np.frombuffer(packed, dtype, int(np.prod(shape)), start + offset).reshape(shape).copy()
        if kind == "table":
            return Table.of_columns(contents)
        if kind in ("list", "tuple"):
            return (list if kind == "list" else tuple)(map(built, contents))
        items = {key: built(item) for key, item in contents.items()}
        return items if kind == "mapping" else _CLASSES[kind](**items)

    return built(json.loads(packed[:start]))
