"""A pool of local processes, in which one that dies costs only the item that it held.

The standard library's pools break as a whole then, outlive a killed parent, and cannot take a closure.
"""

import pickle
from collections import deque
from collections.abc import Callable, Generator, Sequence
from functools import partial
from multiprocessing.connection import wait
from typing import Any

from yrep.engine.processes import Worker, WorkerLost, can_fork, packed
from yrep.engine.resources import Resources


def on_processes(
    function: Callable[[Any], Any], items: Sequence[Any], count: int, share: Resources
) -> Generator[tuple[int, Any], None, None] | None:
    """None if the function can reach no other process."""

    def at_position(at: int) -> Any:
        return function(items[at])

    if can_fork():
        return _pooled(partial(Worker.forked, at_position, share), len(items), count)
    try:
        job = packed((at_position, share))
    except Exception:
        return None
    return _pooled(partial(Worker.fresh, job), len(items), count)


def _pooled(start: Callable[[], Worker], n_items: int, count: int) -> Generator[tuple[int, Any], None, None]:
    pending = deque(range(n_items))
    busy: dict[Any, tuple[Worker, int]] = {}
    started: list[Worker] = []
    retried = set()

    def give(worker: Worker) -> None:
        busy[worker.channel] = worker, pending[0]
        worker.send(pickle.dumps(pending.popleft()))

    try:
        while pending or busy:
            while pending and len(busy) < count:
                started.append(start())
                give(started[-1])
            for channel in wait(list(busy)):
                worker, at = busy.pop(channel)
                try:
                    reply = worker.receive()
                except WorkerLost as lost:
                    # The first death may have had nothing to do with the item.
                    if at in retried:
                        yield at, lost
                    else:
                        retried.add(at)
                        pending.appendleft(at)
                    continue
                if pending:
                    give(worker)
                yield at, pickle.loads(reply)
    finally:
        for worker in started:
            worker.dismiss()
        for worker in started:
            worker.stop()
