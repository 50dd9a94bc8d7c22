"""Maps a function over items: on local processes, or on the Dask cluster that the run was given.

The function gets nothing but its item, and must return what it finds: it may run in another process, and
again if that process dies. Closures and lambdas will do, but one that holds an open file or a lock cannot
travel, nor one whose module cannot be imported: it runs on forked processes, or where forking is unsafe, in
this one.
"""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from typing import Any, TypeVar

from yrep.engine.resources import PROCESS_BYTES, OverBudget, current
from yrep.errors import NotLoaded

T = TypeVar("T")
R = TypeVar("R")


def map_tasks(
    function: Callable[[T], R], items: Sequence[T], jobs: int | None = None, *, bytes_each: int = 0
) -> Generator[R, None, None]:
    """The results in the order of the items, or the exception of the first item that raised one.

    `jobs` defaults to the run's. `bytes_each` is the memory that one call needs.
    """
    waiting: dict[int, R | Exception] = {}
    due = 0
    with closing(attempts(function, items, n_processes(len(items), jobs, bytes_each), jobs)) as finished:
        for at, outcome in finished:
            waiting[at] = outcome
            while due in waiting:
                if isinstance(ready := waiting.pop(due), Exception):
                    raise ready
                yield ready
                due += 1


def n_processes(n_items: int, jobs: int | None, bytes_each: int) -> int:
    """How many worker processes fit the run's cores and memory; 0 if one would only stand in for this one."""
    resources = current()
    affordable = (resources.memory - PROCESS_BYTES) // (PROCESS_BYTES + bytes_each)
    count = min(n_items, resources.workers(jobs, affordable))
    return count if count > 1 else 0


def attempts(
    function: Callable[[T], R], items: Sequence[T], processes: int, jobs: int | None = None
) -> Generator[tuple[int, R | Exception], None, None]:
    """The position of each item as it finishes, with its result or its exception."""
    resources = current()
    finished: Generator[tuple[int, Any], None, None] | None = None
    if resources.cluster:
        finished = resources.cluster.attempts(function, items)
    if not finished and processes:
        from yrep.engine.pool import on_processes

        finished = on_processes(function, items, processes, resources.share(jobs, processes))
    if not finished:
        yield from here(function, items)
        return
    # What a worker cannot load, or has no room for, runs here once the workers have gone.
    left = []
    with closing(finished):
        for at, outcome in finished:
            if isinstance(outcome, NotLoaded | OverBudget) and not resources.cluster:
                left.append(at)
            else:
                yield at, outcome
            del outcome
    for at in sorted(left):
        yield at, answer(function, items[at])


def here(function: Callable[[T], R], items: Sequence[T]) -> Generator[tuple[int, R | Exception], None, None]:
    return ((at, answer(function, item)) for at, item in enumerate(items))


def answer(function: Callable[[T], R], item: T) -> R | Exception:
    """The result, or the exception in its place."""
    try:
        return function(item)
    except Exception as error:
        return error
