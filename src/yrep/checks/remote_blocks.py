"""The blocks of one fit, made on a cluster.

A plan holds closures and open files, so it cannot travel. Each worker builds its own by running the fit's
check from the start, as far as the point where that would make its blocks, and then serves them from there.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

import numpy as np

from yrep.engine.resources import current
from yrep.language.arrays import Array

# What one task may send back, unless that is less than a block.
_REPLY_BYTES = 16 << 20
_RUNS_PER_THREAD = 4

_REBUILD: ContextVar[Callable[[], object] | None] = ContextVar("rebuild", default=None)
_SERVE: ContextVar[Callable[[Any], object] | None] = ContextVar("serve", default=None)

# The outputs of a block; None for those that nothing wants of it.
Outputs = Sequence[Array | None]


@contextmanager
def rebuilt_by(check: Callable[[], object]) -> Iterator[None]:
    """The first replication inside runs on the cluster, whose workers reach it by calling `check`."""
    token = _REBUILD.set(check)
    try:
        yield
    finally:
        _REBUILD.reset(token)


def on_cluster(
    evaluate: Callable[[range], list[Array]],
    wanted: Callable[[range], Sequence[bool]],
    blocks: Sequence[range],
    collect: Callable[[range, Outputs], None],
    row_bytes: Sequence[int],
    band_height: int,
) -> bool:
    """Whether the cluster took the blocks. In one of its workers, this serves them and does not return."""
    if serve := _SERVE.get():
        _SERVE.set(None)
        serve(partial(_evaluate_run, evaluate, wanted, (len(blocks), list(row_bytes))))
    check, cluster = _REBUILD.get(), current().cluster
    if not check or not cluster:
        return False
    from yrep.engine.processes import Prepared

    _REBUILD.set(None)
    sizes = [len(block) * int(np.dot(row_bytes, wanted(block))) for block in blocks]
    length = max(-(-len(blocks) // (_RUNS_PER_THREAD * cluster.threads)), band_height // len(blocks[0]))
    runs = _runs(blocks, sizes, length)
    shape = (len(blocks), list(row_bytes))
    finished = cluster.attempts(Prepared(partial(_reach, check)), [(shape, run) for run in runs])
    if not finished:
        return False
    with closing(finished):
        for at, reply in finished:
            if isinstance(reply, Exception):
                raise reply
            for block, outputs in zip(runs[at], reply, strict=True):
                collect(block, outputs)
    return True


def _runs(blocks: Sequence[range], sizes: Sequence[int], length: int) -> list[list[range]]:
    runs: list[list[range]] = [[]]
    total = 0
    for block, size in zip(blocks, sizes, strict=True):
        if runs[-1] and (len(runs[-1]) == length or total + size > _REPLY_BYTES):
            runs.append([])
            total = 0
        runs[-1].append(block)
        total += size
    return runs


def _reach(check: Callable[[], object], serve: Callable[[Any], object]) -> None:
    _SERVE.set(serve)
    check()


def _evaluate_run(
    evaluate: Callable[[range], list[Array]],
    wanted: Callable[[range], Sequence[bool]],
    shape: object,
    item: tuple[object, Sequence[range]],
) -> list[Outputs]:
    if item[0] != shape:
        raise RuntimeError(f"a worker built another plan than the client: {shape}, not {item[0]}")
    # Copies, since the next block may overwrite the buffers.
    return [
        [
            np.array(values) if keep else None
            for values, keep in zip(evaluate(block), wanted(block), strict=True)
        ]
        for block in item[1]
    ]
