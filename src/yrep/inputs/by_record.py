"""All the draws of some records: the shape that importance sampling, quantiles and CRPS need.

Files and simulations give whole draws, so a source turns them round a band of records at a time.
"""

import math
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from yrep.engine.blocks import blocks_of, default_jobs, run_length
from yrep.engine.threads import map_blocks
from yrep.errors import YrepError
from yrep.inputs.decoding import decode_floats
from yrep.inputs.scratch import ScratchFile
from yrep.inputs.stores import SHORTEST_RUN
from yrep.inputs.streaming import DrawReader, read_rows
from yrep.inputs.variables import ArrayStore, Box, Variable, pieces, whole
from yrep.language.arrays import Array, Floats, Ints

R = TypeVar("R")

BAND_BYTES = 24 << 20
# With few draws, more records than this in a band would take room and save no time.
_BAND_RECORDS = 1 << 15
# The most that a source holds for one thread, or for all of them if it is the whole source.
MAX_BAND_BYTES = 56 << 20
# A transpose that takes this many draws at a time stays in the processor's cache.
_TILE_DRAWS = 256
# A chunk that is being copied is held packed, inflated, unshuffled and in place.
_SLAB_VALUES, _SLABS_ALIVE = 1 << 20, 4


def span(records: range) -> slice:
    return slice(records.start, records.stop)


class ByRecord:
    """A source of `n_records` by `n_draws` values. A record here is one value of a draw, in C order."""

    def __init__(self, n_draws: int, n_records: int, band: int, band_bytes: int) -> None:
        self.n_draws, self.n_records = n_draws, n_records
        # How many records are fetched together, and what that costs each thread.
        self.band, self.band_bytes = band, band_bytes

    def read(self, records: range) -> Floats:
        """A new C-contiguous float64 array of (records, draws). Any thread may call it; each is fastest
        going through the records in order."""
        out = np.empty((len(records), self.n_draws))
        start = records.start
        while start < records.stop:
            stop = min(records.stop, start - start % self.band + self.band)
            columns, rows = self._columns(start, stop), out[start - records.start : stop - records.start]
            for draw in range(0, self.n_draws, _TILE_DRAWS):
                rows[:, draw : draw + _TILE_DRAWS] = columns[draw : draw + _TILE_DRAWS].T
            start = stop
        return out

    def _columns(self, start: int, stop: int) -> Array:
        """(draws, records) within one band."""
        raise NotImplementedError


class Spool(ByRecord):
    """Takes blocks of whole draws, in any order and from any thread; read it once all are written.

    A large one is a scratch file, band after band.
    """

    def __init__(self, n_draws: int, n_records: int) -> None:
        self._memory: Floats | None = None
        if 8 * n_draws * n_records <= MAX_BAND_BYTES:
            super().__init__(n_draws, n_records, max(n_records, 1), 0)
            self._memory = np.empty((n_draws, n_records))
            return
        band = max(1, min(BAND_BYTES // (8 * n_draws), _BAND_RECORDS))
        super().__init__(n_draws, n_records, band, 8 * n_draws * band)
        self._bands = _Bands(self, np.dtype(np.float64))
        self._file = ScratchFile(n_draws, n_records)

    def write(self, first_draw: int, values: Array, first_record: int = 0) -> None:
        """`values` is (draws, records), from `first_draw` and `first_record` on."""
        end = first_record + values.shape[1]
        if self._memory is not None:
            self._memory[first_draw : first_draw + len(values), first_record:end] = values
            return
        for start in range(first_record - first_record % self.band, end, self.band):
            width, skipped = min(self.band, self.n_records - start), max(0, first_record - start)
            part = values[:, start + skipped - first_record : start + width - first_record]
            tile = np.ascontiguousarray(part, np.float64)
            position = start * self.n_draws + first_draw * width + skipped
            for i, run in enumerate([tile] if tile.shape[1] == width else tile):
                self._file.write(position + i * width, run)

    def _columns(self, start: int, stop: int) -> Array:
        if self._memory is not None:
            return self._memory[:, start:stop]
        return self._bands.columns(start, stop, self._fetch)

    def _fetch(self, start: int, stop: int, buffer: Array) -> Array:
        self._file.read(start * self.n_draws, buffer)
        return buffer.reshape(self.n_draws, stop - start)


class _Bands:
    """The band that each thread last used, in a buffer that it keeps."""

    def __init__(self, source: ByRecord, dtype: np.dtype[Any], n_draws: int | None = None) -> None:
        self._band, self._n_records = source.band, source.n_records
        self._n_draws, self._dtype = n_draws or source.n_draws, dtype
        self._local = threading.local()

    def columns(self, start: int, stop: int, fetch: Callable[[int, int, Array], Array]) -> Array:
        local, first = self._local, start - start % self._band
        if getattr(local, "first", None) != first:
            if not hasattr(local, "buffer"):
                local.buffer = np.empty(self._n_draws * self._band, self._dtype)
            local.first, last = None, min(first + self._band, self._n_records)
            local.values = fetch(first, last, local.buffer[: self._n_draws * (last - first)])
            local.first = first
        return np.asarray(local.values[:, start - first : stop - first])


class InMemory(ByRecord):
    """An array of (draws, records), or some of its rows and columns."""

    def __init__(
        self,
        values: Array,
        draws: Ints | None = None,
        records: Ints | None = None,
        attrs: Mapping[str, Any] | None = None,
    ) -> None:
        n_records = values.shape[1] if records is None else len(records)
        super().__init__(len(values if draws is None else draws), n_records, max(n_records, 1), 0)
        self._values, self._draws, self._records, self._attrs = values, draws, records, attrs or {}

    def _columns(self, start: int, stop: int) -> Array:
        raw = self._values[:, slice(start, stop) if self._records is None else self._records[start:stop]]
        return decode_floats(raw if self._draws is None else raw[self._draws], self._attrs)


class _InFile(ByRecord):
    """A variable whose bands of records can be read without reading much else."""

    def __init__(self, variable: Variable, draws: Ints | None, band: int) -> None:
        dtype, n_saved = variable.store.dtype, variable.n_draws
        n_draws = n_saved if draws is None else len(draws)
        super().__init__(n_draws, variable.width, band, n_saved * band * dtype.itemsize)
        self._variable, self._draws = variable, draws
        self._bands = _Bands(self, dtype, n_saved)

    def _columns(self, start: int, stop: int) -> Array:
        raw = self._bands.columns(start, stop, self._fetch)
        return decode_floats(raw if self._draws is None else raw[self._draws], self._variable.attrs)

    def _fetch(self, start: int, stop: int, buffer: Array) -> Array:
        variable, store = self._variable, self._variable.store
        box, first = list(whole(store.shape)), variable.value_dims[0]
        inner = variable.width // store.shape[first]
        box[first] = slice(start // inner, stop // inner)
        order = variable.draw_dims + variable.value_dims
        return read_rows(store, tuple(box), order, buffer).reshape(-1, stop - start)


def stored_by_record(
    variable: Variable, draws: Ints | None = None, records: Ints | None = None, jobs: int | None = None
) -> ByRecord:
    """A saved variable. `draws` selects among its draws, numbered chain after chain, and `records` gives
    the position in a saved draw of each record wanted. `jobs` threads copy it, if it must be copied."""
    if not variable.is_numeric:
        raise YrepError(f"{variable.path} does not hold numbers", "Code its values as numbers.")
    store = variable.store
    draws, records = _unless_all(draws, variable.n_draws), _unless_all(records, variable.width)
    order = variable.draw_dims + variable.value_dims
    if _held_whole(variable):
        values = store.read(whole(store.shape)).transpose(order).reshape(variable.n_draws, variable.width)
        return InMemory(values, draws, records, variable.attrs)
    if records is None and (band := _direct_band(variable)):
        return _InFile(variable, draws, band)
    if draws is None and records is None and store.chunks and variable.value_dims:
        return _spooled_by_chunk(variable, store.chunks, jobs)
    return _spooled(variable, np.arange(variable.n_draws) if draws is None else draws, records, jobs)


def needs_copy(variable: Variable, records: Ints | None) -> bool:
    """Whether `stored_by_record` would read all of it into a scratch file."""
    return not _held_whole(variable) and not (
        _unless_all(records, variable.width) is None and _direct_band(variable)
    )


def _held_whole(variable: Variable) -> bool:
    store, order = variable.store, variable.draw_dims + variable.value_dims
    is_view = isinstance(store, ArrayStore) and store.array.transpose(order).flags.c_contiguous
    return is_view or math.prod(store.shape) * store.dtype.itemsize <= MAX_BAND_BYTES


def _unless_all(positions: Ints | None, size: int) -> Ints | None:
    return None if positions is None or np.array_equal(positions, np.arange(size)) else positions


def _direct_band(variable: Variable) -> int:
    """The records in a band of whole chunks, or 0 if such a band is too large to hold or too thin to read."""
    store = variable.store
    if not variable.value_dims:
        return 0
    first = variable.value_dims[0]
    least = variable.width // store.shape[first] * (store.chunks[first] if store.chunks else 1)
    record_bytes = variable.n_draws * store.dtype.itemsize
    band = least * max(1, min(BAND_BYTES // record_bytes, _BAND_RECORDS) // least)
    too_thin = not store.chunks and band * store.dtype.itemsize < SHORTEST_RUN
    return 0 if too_thin or band * record_bytes > MAX_BAND_BYTES else band


def _spooled_by_chunk(variable: Variable, chunks: tuple[int, ...], jobs: int | None) -> Spool:
    """This holds no band of whole draws, which for a large variable is most of the budget."""
    store, (first, *others), draw = variable.store, variable.value_dims, variable.draw_dims[-1]
    slab = [store.shape[i] if i in others else min(n, store.shape[i]) for i, n in enumerate(chunks)]
    # Tall slabs make long writes.
    slab[draw] *= max(1, _SLAB_VALUES // math.prod(slab))
    spool, inner = Spool(variable.n_draws, variable.width), variable.width // store.shape[first]
    numbers = np.arange(variable.n_draws).reshape([store.shape[i] for i in variable.draw_dims])

    def copy(box: Box) -> None:
        chains = np.atleast_2d(numbers[tuple(box[i] for i in variable.draw_dims)])
        raw = store.read(box).transpose(variable.draw_dims + variable.value_dims)
        for draws, values in zip(chains, raw.reshape(*chains.shape, -1), strict=True):
            spool.write(int(draws[0]), decode_floats(values, variable.attrs), box[first].start * inner)

    boxes = [box for box, _ in pieces(whole(store.shape), tuple(slab))]
    most = default_jobs(0, _SLABS_ALIVE * 8 * math.prod(slab))
    map_blocks(copy, boxes, lambda box, nothing: None, min(jobs or most, most))
    return spool


def _spooled(variable: Variable, draws: Ints, records: Ints | None, jobs: int | None) -> Spool:
    reader = DrawReader(variable)
    spool = Spool(len(draws), variable.width if records is None else len(records))

    def copy(block: range) -> None:
        values = reader.read(draws[block.start : block.stop])
        spool.write(block.start, values if records is None else values.take(records, axis=1))

    # Tall blocks make long writes.
    blocks = blocks_of(len(draws), variable.width // 4)
    wanted = jobs or default_jobs(variable.width, 0)
    jobs = min(wanted, default_jobs(variable.width, reader.band_bytes))
    reader.threads = wanted // jobs
    map_blocks(copy, blocks, lambda block, nothing: None, jobs, run_length(blocks, reader.band_height, jobs))
    return spool


def map_records(
    task: Callable[..., R],
    sources: Sequence[ByRecord],
    jobs: int | None = None,
    blocks: Sequence[range] | None = None,
) -> list[R]:
    """`task(records, *values)` for each block of records, in their order. `records` is a range, and `values`
    has each source's (records, draws), which the task may overwrite.

    The blocks depend on the numbers of records and draws alone, unless `blocks` gives others, such as whole
    groups. So no result depends on `jobs` or on how a file is chunked.
    """
    n_draws = max(source.n_draws for source in sources)
    blocks = blocks_of(sources[0].n_records, n_draws) if blocks is None else blocks
    if not blocks:
        return []
    jobs = jobs or default_jobs(n_draws, sum(source.band_bytes for source in sources))
    band = max((source.band for source in sources if source.band_bytes), default=0)
    results: dict[int, R] = {}
    map_blocks(
        lambda i: task(blocks[i], *(source.read(blocks[i]) for source in sources)),
        range(len(blocks)),
        results.__setitem__,
        jobs,
        run_length(list(blocks), band, jobs),
    )
    return [results[i] for i in range(len(blocks))]


class RandomAccess:
    """Records of a source that are not neighbours. `order` is that in which they will be wanted: if it jumps
    about in a source that is read by bands, that is copied first."""

    def __init__(self, source: ByRecord, order: Ints, jobs: int | None) -> None:
        self._source, self._file = source, None
        if source.band_bytes and (np.diff(order) < 0).any():
            self._file = file = ScratchFile(source.n_draws, source.n_records)
            map_records(lambda at, draws: file.write(at.start * source.n_draws, draws), [source], jobs)

    def read(self, records: Ints) -> Floats:
        out = np.empty((len(records), self._source.n_draws))
        starts = np.flatnonzero(np.diff(records, prepend=-2) != 1).tolist()
        for start, stop in zip(starts, [*starts[1:], len(records)], strict=True):
            first = int(records[start])
            if self._file:
                self._file.read(first * self._source.n_draws, out[start:stop])
            else:
                out[start:stop] = self._source.read(range(first, first + stop - start))
        return out
