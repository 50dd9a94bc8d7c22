"""A fit's result as bytes, and back without loss: a line of JSON, then its arrays.

Unlike a pickle, reading it runs no code, so a folder that others can write to is safe to resume from.
"""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from functools import partial
from typing import Any

import numpy as np

from yrep.checks.cells import Cells, Repeated
from yrep.checks.convergence import Convergence
from yrep.language.arrays import Array
from yrep.results.design import Design
from yrep.results.examples import Examples, Tally
from yrep.results.result import FitResult, StatisticValues
from yrep.results.table import Table

_CLASSES: dict[str, Any] = {
    each.__name__: each
    for each in (FitResult, StatisticValues, Convergence, Examples, Design, Tally, Repeated)
}
_SCALARS = (str, int, float, type(None))
_PIECE_BYTES = 1 << 22
# Arrays start at multiples of this, so that they can be used where they lie.
_ALIGNMENT = 8


def pack(value: Any) -> Iterator[bytes]:
    """In pieces, so that no large array is copied whole. Raises TypeError for what is not plain data."""
    arrays: list[tuple[int, Array]] = []
    plain = partial(_plain, arrays)
    line = json.dumps(plain(value), default=plain).encode()
    yield line + b" " * (-(len(line) + 1) % _ALIGNMENT) + b"\n"
    for _, array in arrays:
        step = max(1, _PIECE_BYTES * len(array) // max(array.nbytes, 1))
        yield from (array[start : start + step].tobytes() for start in range(0, len(array), step))
        yield bytes(-array.nbytes % _ALIGNMENT)


def _plain(arrays: list[tuple[int, Array]], value: Any) -> Any:
    """Containers become [kind, contents]. Each array joins `arrays`, with the offset at which it ends."""
    if isinstance(value, _SCALARS):
        return value
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        offset = arrays[-1][0] if arrays else 0
        arrays.append((offset + value.nbytes + -value.nbytes % _ALIGNMENT, np.atleast_1d(value)))
        return ["array", [offset, value.dtype.str, value.shape]]
    if isinstance(value, Table):
        return ["table", {name: _plain(arrays, value.cells(name)) for name in value.columns}]
    if isinstance(value, Cells):
        return ["cells", [_plain(arrays, piece) for piece in value.pieces]]
    if isinstance(value, Mapping):
        return ["mapping", {key: _plain(arrays, item) for key, item in value.items()}]
    if isinstance(value, Sequence):
        return ["tuple" if isinstance(value, tuple) else "list", [_plain(arrays, item) for item in value]]
    for name, kind in _CLASSES.items():
        if isinstance(value, kind):
            return [name, {f.name: _plain(arrays, getattr(value, f.name)) for f in fields(kind) if f.init}]
    raise TypeError(f"a {type(value).__name__} cannot be packed")


def unpack(packed: bytearray) -> Any:
    """The arrays share the memory of `packed`."""
    start = packed.index(b"\n") + 1
    return _built(memoryview(packed)[start:], json.loads(packed[:start]))


def _built(arrays: memoryview, value: Any) -> Any:
    if not isinstance(value, list):
        return value
    kind, contents = value
    if kind == "array":
        offset, dtype, shape = contents
        return np.frombuffer(arrays, dtype, math.prod(shape), offset).reshape(shape)
    if kind == "cells":
        return Cells(_built(arrays, piece) for piece in contents)
    if kind in ("list", "tuple"):
        return (list if kind == "list" else tuple)(_built(arrays, item) for item in contents)
    items = {key: _built(arrays, item) for key, item in contents.items()}
    if kind == "table":
        return Table.of_columns(items)
    return items if kind == "mapping" else _CLASSES[kind](**items)
