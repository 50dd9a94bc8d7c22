"""Runs a task on each block, on threads: NumPy, preadv and libdeflate all release the GIL."""

import threading
from collections.abc import Callable, Sequence
from contextvars import copy_context
from typing import TypeVar

import numpy as np

B = TypeVar("B")
R = TypeVar("R")


def map_blocks(
    task: Callable[[B], R], blocks: Sequence[B], collect: Callable[[B, R], None], jobs: int, run: int = 1
) -> None:
    """`collect` gets the results one at a time, in any order. Each worker takes `run` blocks in a row."""
    _keep_freed_memory()
    runs = iter([blocks[start : start + run] for start in range(0, len(blocks), run)])
    lock = threading.Lock()
    failures: list[BaseException] = []

    def work(first: Sequence[B]) -> None:
        try:
            taken = first
            while taken:
                for block in taken:
                    if failures:
                        return
                    result = task(block)
                    with lock:
                        collect(block, result)
                with lock:
                    taken = next(runs, ())
        except BaseException as failure:
            failures.append(failure)

    own, *others = [next(runs, ()) for _ in range(max(1, min(jobs, len(blocks))))]
    threads = [threading.Thread(target=copy_context().run, args=(work, first)) for first in others if first]
    try:
        for thread in threads:
            thread.start()
        # The caller works too: it may hold the first band already, and it is where Ctrl-C arrives.
        work(own)
        for thread in threads:
            thread.join()
    except BaseException as failure:
        failures.append(failure)
        for thread in filter(threading.Thread.is_alive, threads):
            thread.join()
    if failures:
        raise failures[0]


def _keep_freed_memory() -> None:
    """glibc hands each large temporary back to the system, and the page faults of the next one cost more
    than the arithmetic. Freeing one large array raises its threshold for doing so (see mallopt(3))."""
    np.empty(30 << 20, np.uint8)
