"""A table that is written by rows and read by columns, through a scratch file if memory cannot hold it."""

import math

import numpy as np

from yrep.inputs.scratch import ScratchFile
from yrep.language.arrays import Array

# Each band costs one system call for each read.
_BAND_BYTES = 32 << 20
# In tiles that the cache holds, transposing is several times as fast. Short rows need more to repay a call.
_TILE_ROWS, _TILE_VALUES = 128, 1 << 14


class Turned:
    """Rows are kept in bands, each stored column by column. Once all are written, any thread may read."""

    def __init__(self, n_rows: int, like: Array, room: int, by_draw: bool) -> None:
        """`like` is a row, of (columns, ...). `room` is in bytes, and `by_draw` says that the rows are draws."""
        self._n_rows, self._n_written, self._depth = n_rows, 0, n_rows
        self._file = None
        if n_rows * like.nbytes > room:
            n_bands = math.ceil(n_rows * like.nbytes / min(room, _BAND_BYTES))
            self._depth = math.ceil(n_rows / n_bands)
            self._file = ScratchFile(n_rows, like.size) if by_draw else ScratchFile(like.size, n_rows)
        self._band = np.empty((len(like), self._depth, *like.shape[1:]), like.dtype)
        self._band_size, self._column_size = self._band.size, self._band[0].size

    def write(self, rows: Array) -> None:
        tile = max(_TILE_ROWS, _TILE_VALUES // math.prod(rows.shape[1:]))
        while len(rows):
            band, at = divmod(self._n_written, self._depth)
            n = min(len(rows), self._depth - at, tile)
            self._band[:, at : at + n] = rows[:n].swapaxes(0, 1)
            rows, self._n_written = rows[n:], self._n_written + n
            if self._file and (at + n == self._depth or self._n_written == self._n_rows):
                self._file.write(band * self._band_size, self._band)
        if self._file and self._n_written == self._n_rows:
            self._band = self._band[:0].copy()

    def read(self, start: int, stop: int) -> Array:
        """These columns, as (columns, rows, ...)."""
        if self._file is None:
            return self._band[start:stop]
        part = np.empty((stop - start, *self._band.shape[1:]), self._band.dtype)
        result = np.empty((len(part), self._n_rows, *part.shape[2:]), part.dtype)
        for band, first in enumerate(range(0, self._n_rows, self._depth)):
            self._file.read(band * self._band_size + start * self._column_size, part)
            result[:, first : first + self._depth] = part[:, : self._n_rows - first]
        return result
