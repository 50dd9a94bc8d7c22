"""Arrays of text take four bytes for each character, and most are seldom read. So a long one lies in a scratch file."""

import mmap
from collections.abc import Iterator, Sequence
from contextlib import suppress
from weakref import ref

import numpy as np

from yrep.engine.heap import release_freed_memory
from yrep.language.arrays import Array

_IN_MEMORY, _AT_ONCE = 16 << 20, 8192
_mapped: list[ref[mmap.mmap]] = []


def joined_text(parts: Sequence[Array], width: int) -> Array:
    """Flat arrays of text or of Latin bytes, as one of text. A long one is read-only."""
    n_rows = sum(map(len, parts))
    if 4 * width * n_rows > _IN_MEMORY:
        import tempfile

        # Without room for the file, it is held in memory after all.
        with suppress(OSError), tempfile.TemporaryFile() as file:
            file.writelines(each.data for each in _code_points(parts, width))
            file.flush()
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            _mapped.append(ref(mapped, _mapped.remove))
            return np.frombuffer(mapped, f"U{width}")
    points, start = np.empty((n_rows, width), np.uint32), 0
    for each in _code_points(parts, width):
        points[start : start + len(each)] = each
        start += len(each)
    return points.view(f"U{width}")[:, 0]


def _code_points(parts: Sequence[Array], width: int) -> Iterator[Array]:
    """A cast from bytes would go through an object for each."""
    for part in (each[at : at + _AT_ONCE] for each in parts for at in range(0, len(each), _AT_ONCE)):
        unit = np.uint32 if part.dtype.kind == "U" else np.uint8
        own = (
            np.ascontiguousarray(part, part.dtype.newbyteorder("="))
            .view(unit)
            .reshape(len(part), -1)[:, :width]
        )
        points = np.zeros((len(own), width), np.uint32)
        points[:, : own.shape[1]] = own
        yield points


def put_away() -> None:
    """What has been read of long arrays stays in memory until this is called. They are unchanged by it."""
    for each in _mapped.copy():
        if (mapped := each()) is not None:
            mapped.madvise(mmap.MADV_DONTNEED)


def release_memory() -> None:
    """Between the phases of a check."""
    put_away()
    release_freed_memory()
