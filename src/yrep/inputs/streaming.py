"""Whole draws of a variable, a block at a time, whatever the layout on disk."""

import math
import threading
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from yrep.errors import YrepError
from yrep.inputs.decoding import decode_floats
from yrep.inputs.scratch import ScratchFile
from yrep.inputs.stores import SHORTEST_RUN, ContiguousStore
from yrep.inputs.variables import Box, Store, Variable, extent, pieces, whole
from yrep.language.arrays import Array, Floats, Ints

SMALL_BYTES = 4 << 20
MAX_BAND_BYTES = 256 << 20
_SLAB_BYTES = 64 << 20


class DrawReader:
    """Draws are numbered chain after chain.

    A chunk inflates only as a whole, so each thread keeps one band: every chunk of a run of draws. A
    layout whose bands are too large for that is first copied, in draw order, to a scratch file.
    """

    def __init__(self, variable: Variable) -> None:
        if not variable.is_numeric:
            raise YrepError(f"{variable.path} does not hold numbers", "Code its values as numbers.")
        self.variable = variable
        self.threads = 1
        self._store: Store = variable.store
        self._order = variable.draw_dims + variable.value_dims
        self._draw_dims = variable.draw_dims
        self._per_chain = self._store.shape[self._draw_dims[-1]]
        self._local = threading.local()
        self._all: Array | None = None
        self._copy: ScratchFile | None = None
        draw_bytes = variable.width * self._store.dtype.itemsize
        chunks = self._store.chunks
        self.band_height = min(chunks[self._draw_dims[-1]], self._per_chain) if chunks else 0
        if isinstance(self._store, ContiguousStore) and self._draw_dims[-1] == len(variable.dims) - 1:
            # Each record's draws lie together, so a band can be lower than a chain.
            lowest = -(-SHORTEST_RUN // self._store.dtype.itemsize)
            self.band_height = min(self.band_height, max(lowest, MAX_BAND_BYTES // (2 * draw_bytes)))
        if variable.n_draws * draw_bytes <= SMALL_BYTES:
            self._all, self.band_height = self._rows(self._store.read(whole(self._store.shape))), 0
        elif self.band_height * draw_bytes > MAX_BAND_BYTES and self.band_height > 1:
            self._copy, self.band_height = self._copied(), 0
        self.band_bytes = self.band_height * draw_bytes

    def read(self, draws: Ints) -> Floats:
        """An array of (draws, values). It may be a view of what the next call overwrites."""
        if self._all is not None:
            return decode_floats(self._all[draws], self.variable.attrs)
        runs = list(self._runs(draws))
        parts = [self._run(first, length, several=len(runs) > 1) for first, length in runs]
        raw = parts[0] if len(parts) == 1 else np.concatenate(parts)
        return np.ascontiguousarray(decode_floats(raw, self.variable.attrs))

    def _runs(self, draws: Ints) -> Iterator[tuple[int, int]]:
        """The start and length of each stretch of consecutive draws within one chain and band."""
        band, later = self.band_height or self._per_chain, draws[1:]
        (breaks,) = ((later != draws[:-1] + 1) | (later % self._per_chain % band == 0)).nonzero()
        for start, stop in pairwise([-1, *breaks.tolist(), len(later)]):
            yield int(draws[start + 1]), stop - start

    def _run(self, first: int, length: int, several: bool) -> Array:
        if self._copy:
            copied = np.empty((length, self.variable.width), self._store.dtype)
            self._copy.read(first * self.variable.width, copied)
            return copied
        chain, draw = divmod(first, self._per_chain)
        if not self.band_height:
            return self._rows(self._store.read(self._box(chain, draw, draw + length)))
        start = draw - draw % self.band_height
        if getattr(self._local, "key", None) != (chain, start):
            self._local.key = None
            stop = min(start + self.band_height, self._per_chain)
            self._local.rows = None
            self._local.rows = self._band(self._box(chain, start, stop))
            self._local.key = (chain, start)
        rows: Array = self._local.rows[draw - start : draw - start + length]
        return rows.copy() if several else rows

    def _box(self, chain: int, start: int, stop: int) -> Box:
        box = list(whole(self._store.shape))
        box[self._draw_dims[0]] = slice(chain, chain + 1)
        box[self._draw_dims[-1]] = slice(start, stop)
        return tuple(box)

    def _rows(self, values: Array) -> Array:
        return values.transpose(self._order).reshape(-1, self.variable.width)

    def _band(self, box: Box) -> Array:
        if not hasattr(self._local, "buffer"):
            self._local.buffer = np.empty(self.band_height * self.variable.width, self._store.dtype)
        values = read_rows(self._store, box, self._order, self._local.buffer, self.threads)
        return values.reshape(-1, self.variable.width)

    def _copied(self) -> ScratchFile:
        store, variable = self._store, self.variable
        assert store.chunks
        # A slab is whole along every dimension of a draw but the first, so its rows are runs of the copy.
        first, *others = variable.value_dims
        slab = [store.shape[i] if i in others else min(n, store.shape[i]) for i, n in enumerate(store.chunks)]
        slab[first] *= max(1, _SLAB_BYTES // (math.prod(slab) * store.dtype.itemsize))
        inner = math.prod(store.shape[i] for i in others)
        numbers = np.arange(variable.n_draws).reshape([store.shape[i] for i in self._draw_dims])
        copy, buffer = ScratchFile(variable.n_draws, variable.width), np.empty(math.prod(slab), store.dtype)
        for box, _ in pieces(whole(store.shape), tuple(slab)):
            draws = numbers[tuple(box[i] for i in self._draw_dims)].ravel()
            rows = read_rows(store, box, self._order, buffer).reshape(len(draws), -1)
            for draw, row in zip(draws.tolist(), rows, strict=True):
                copy.write(draw * variable.width + box[first].start * inner, row)
        return copy


def read_rows(store: Store, box: Box, order: tuple[int, ...], buffer: Array, threads: int = 1) -> Array:
    """A box in a flat buffer, C-contiguous with its dimensions in the given order."""
    lengths = extent(box)
    rows = buffer[: math.prod(lengths)].reshape([lengths[i] for i in order])
    as_stored = rows.transpose(np.argsort(order).tolist())

    def fill(part: tuple[Box, Box]) -> None:
        out = as_stored[part[1]]
        if (values := store.read(part[0], out)) is not out:
            out[...] = values

    parts = pieces(box, store.chunks or store.shape)
    if threads > 1:
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(fill, parts))
    else:
        list(map(fill, parts))
    return rows
