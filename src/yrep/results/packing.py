"""A fit's result as bytes, and back without loss: a line of JSON, then its arrays.

Unlike a pickle, reading it runs no code, so a folder that others can write to is safe to resume from.
"""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from yrep.checks.convergence import Convergence
from yrep.language.arrays import Array
from yrep.results.design import Design
from yrep.results.examples import Examples, Tally
from yrep.results.result import FitResult, StatisticValues
from yrep.results.table import Table

_CLASSES: dict[str, Any] = {
    each.__name__: each for each in (FitResult, StatisticValues, Convergence, Examples, Design, Tally)
}
_SCALARS = (str, int, float, type(None))
_PIECE_BYTES = 1 << 22
# Arrays start at multiples of this, so that they can be used where they lie.
_ALIGNMENT = 8


def pack(value: Any) -> Iterator[bytes]:
    """In pieces, so that no large array is copied whole. Raises TypeError for what is not plain data."""
    arrays: list[Array] = []
    size = 0

    def plain(each: Any) -> Any:
        """Containers become [kind, contents]."""
        nonlocal size
        if isinstance(each, _SCALARS):
            return each
        if isinstance(each, np.generic):
            return each.item()
        if isinstance(each, np.ndarray) and not each.dtype.hasobject:
            offset, size = size, size + each.nbytes + -each.nbytes % _ALIGNMENT
            arrays.append(np.atleast_1d(each))
            return ["array", [offset, each.dtype.str, each.shape]]
        if isinstance(each, Table):
            return ["table", {name: each.column(name) for name in each.columns}]
        if isinstance(each, Mapping):
            return ["mapping", {key: plain(item) for key, item in each.items()}]
        if isinstance(each, Sequence):
            return ["tuple" if isinstance(each, tuple) else "list", [plain(item) for item in each]]
        for name, kind in _CLASSES.items():
            if isinstance(each, kind):
                return [name, {f.name: plain(getattr(each, f.name)) for f in fields(kind) if f.init}]
        raise TypeError(f"a {type(each).__name__} cannot be packed")

    line = json.dumps(plain(value), default=plain).encode()
    yield line + b" " * (-(len(line) + 1) % _ALIGNMENT) + b"\n"
    for array in arrays:
        step = max(1, _PIECE_BYTES * len(array) // max(array.nbytes, 1))
        yield from (array[start : start + step].tobytes() for start in range(0, len(array), step))
        yield bytes(-array.nbytes % _ALIGNMENT)


def unpack(packed: bytearray) -> Any:
    """The arrays share the memory of `packed`."""
    start = packed.index(b"\n") + 1

    def built(each: Any) -> Any:
        if not isinstance(each, list):
            return each
        kind, contents = each
        if kind == "array":
            offset, dtype, shape = contents
            return np.frombuffer(packed, dtype, math.prod(shape), start + offset).reshape(shape)
        if kind == "table":
            return Table.of_columns(contents)
        if kind in ("list", "tuple"):
            return (list if kind == "list" else tuple)(map(built, contents))
        items = {key: built(item) for key, item in contents.items()}
        return items if kind == "mapping" else _CLASSES[kind](**items)

    return built(json.loads(packed[:start]))
