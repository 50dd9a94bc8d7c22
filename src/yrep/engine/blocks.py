"""Cutting the replicates into blocks, and choosing how many workers take them."""

import math

from yrep.engine.resources import current

BLOCK_VALUES = 1 << 18
# The share of the budget that all threads together may hold. The rest is for the interpreter and the data.
_THREADS_SHARE = 0.73
# Past this, threads wait on each other for the GIL.
MAX_DEFAULT_JOBS = 8
_BLOCKS_ALIVE = 8
_BANDS_IN_RUN = 40
_BLOCKS_IN_RUN = 16


def blocks_of(n_items: int, width: int, height: int | None = None) -> list[range]:
    """Blocks that stay in the processor's cache. Their height depends on the width alone, so that the last
    bits of a result never depend on the workers or on the file's chunks."""
    height = height or 1 << max(0, (BLOCK_VALUES // max(width, 1)).bit_length() - 1)
    return [range(start, min(start + height, n_items)) for start in range(0, n_items, height)]


def available_cores() -> int:
    """How many threads the run may keep busy."""
    resources = current()
    return resources.jobs or min(resources.cores, MAX_DEFAULT_JOBS)


def thread_bytes(width: int, band_bytes: int) -> int:
    return band_bytes + _BLOCKS_ALIVE * 8 * max(width, BLOCK_VALUES)


def default_jobs(width: int, band_bytes: int) -> int:
    resources = current()
    room = min(int(_THREADS_SHARE * resources.memory), resources.free)
    return max(1, min(available_cores(), room // thread_bytes(width, band_bytes)))


def run_length(blocks: list[range], band_height: int, jobs: int) -> int:
    """How many blocks a worker takes in a row. Two workers inflate the band where their runs meet, so a run
    spans many bands."""
    wanted = max(_BLOCKS_IN_RUN, _BANDS_IN_RUN * band_height / len(blocks[0]))
    runs_each = max(1, int(len(blocks) / wanted / jobs))
    return math.ceil(len(blocks) / (runs_each * jobs))
