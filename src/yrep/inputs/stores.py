"""Large HDF5 variables, read by their byte offsets.

h5py serialises all reads behind one lock. os.preadv and libdeflate release the GIL, so workers that
use them read side by side, and unlike a memory map they do not count the file as resident.
"""

import math
import os
from typing import Any

import deflate
import numpy as np

from yrep.errors import YrepError
from yrep.inputs.variables import Box, extent, pieces
from yrep.language.arrays import Array

SHUFFLE, DEFLATE = 2, 1
_PIECE_BYTES = 4 << 20
# A run of bytes that is worth a system call of its own.
SHORTEST_RUN = 1 << 10


def damaged(name: str, detail: str) -> YrepError:
    return YrepError(f"{name} is damaged or cut short ({detail})", "Copy or save the file again.")


def read_into(descriptor: int, out: Array, offset: int, name: str) -> None:
    view = out.reshape(-1).view(np.uint8).data
    while view.nbytes:
        done = os.preadv(descriptor, [view], offset)
        if not done:
            raise damaged(name, "the file ends early")
        view, offset = view[done:], offset + done


class ContiguousStore:
    """Values in C order at an offset."""

    def __init__(
        self,
        name: str,
        descriptor: int,
        offset: int,
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
        by_draw: bool,
    ) -> None:
        """`by_draw` says that each draw is one run of bytes."""
        self._name, self._descriptor, self._offset = name, descriptor, offset
        self.shape, self.dtype = shape, dtype
        rows = max(1, _PIECE_BYTES // (math.prod(shape[1:]) * dtype.itemsize))
        self.chunks = None if by_draw else (rows, *shape[1:])

    def read(self, box: Box, out: Array | None = None) -> Array:
        # One read serves the box, widened to whole rows after its first side that is longer than 1.
        lengths = extent(box)
        split = next((i for i, length in enumerate(lengths) if length > 1), len(box) - 1) + 1
        cut = max((i for i, length in enumerate(lengths) if length < self.shape[i]), default=0)
        if cut >= split and math.prod(lengths[cut:]) * self.dtype.itemsize >= SHORTEST_RUN:
            return self._read_runs(box, cut, out)
        values = np.empty(lengths[:split] + self.shape[split:], self.dtype)
        start = sum(side.start * math.prod(self.shape[i + 1 :]) for i, side in enumerate(box[:split]))
        read_into(self._descriptor, values, self._offset + start * self.dtype.itemsize, self._name)
        return values[(slice(None),) * split + box[split:]]

    def _read_runs(self, box: Box, cut: int, out: Array | None) -> Array:
        """One read for each run of a box that is whole after the dimension `cut`."""
        if out is None or not out.flags.c_contiguous:
            out = np.empty(extent(box), self.dtype)
        corners = np.ix_(*(np.arange(side.start, side.stop) for side in box[:cut]))
        starts = np.ravel_multi_index((*corners, *(side.start for side in box[cut:])), self.shape)
        offsets = (self._offset + starts.ravel() * self.dtype.itemsize).tolist()
        size, descriptor = out.nbytes // len(offsets), self._descriptor
        for run, offset in zip(out.reshape(len(offsets), -1).view(np.uint8), offsets, strict=True):
            if os.preadv(descriptor, [run.data], offset) < size:
                read_into(descriptor, run, offset, self._name)
        return out


class ChunkedStore:
    """Chunks that are plain, shuffled or deflated."""

    def __init__(self, name: str, descriptor: int, dataset: Any, filters: list[int], fill: Any) -> None:
        """`fill` stands in for chunks that were never written; None if no value can."""
        self._name, self._descriptor, self._dataset = name, descriptor, dataset
        self._filters, self._fill = filters, fill
        self._index: dict[tuple[int, ...], Any] | None = None
        self.shape: tuple[int, ...] = dataset.shape
        self.dtype: np.dtype[Any] = dataset.dtype
        self.chunks: tuple[int, ...] = dataset.chunks

    def read(self, box: Box, out: Array | None = None) -> Array:
        if self._index is None:
            found: list[Any] = []
            self._dataset.id.chunk_iter(found.append)
            self._index = {chunk.chunk_offset: chunk for chunk in found}
        if out is None:
            out = np.empty(extent(box), self.dtype)
        for piece, place in pieces(box, self.chunks):
            corner = tuple(s.start - s.start % n for s, n in zip(piece, self.chunks, strict=True))
            if corner in self._index:
                inside = tuple(slice(s.start - c, s.stop - c) for s, c in zip(piece, corner, strict=True))
                self._copy(self._index[corner], inside, out[place])
            elif self._fill is None:
                raise damaged(self._name, "part of it was never written")
            else:
                out[place] = self._fill
        return out

    def _copy(self, chunk: Any, inside: Box, out: Array) -> None:
        filters = [code for i, code in enumerate(self._filters) if not chunk.filter_mask >> i & 1]
        n_bytes = math.prod(self.chunks) * self.dtype.itemsize
        data = np.empty(chunk.size, np.uint8)
        read_into(self._descriptor, data, chunk.byte_offset, self._name)
        if DEFLATE in filters:
            try:
                data = np.frombuffer(deflate.zlib_decompress(data, n_bytes), np.uint8)
            except deflate.DeflateError:
                raise damaged(self._name, "a chunk does not inflate") from None
        if data.size != n_bytes:
            raise damaged(self._name, "a chunk has the wrong size")
        if SHUFFLE in filters:
            data = _unshuffled(data, self.dtype.itemsize)
        out[...] = data.view(self.dtype).reshape(self.chunks)[inside]


def _unshuffled(planes: Array, itemsize: int) -> Array:
    """Interleave the byte planes in pairs by widening shifts, which vectorise where a transpose does not."""
    planes = planes.reshape(itemsize, -1)
    while len(planes) > 1:
        width = planes.dtype.itemsize
        wide = planes[1::2].astype(f"<u{2 * width}")
        wide <<= 8 * width
        wide |= planes[::2]
        planes = wide
    return planes.ravel()
