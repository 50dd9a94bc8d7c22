"""A Dask worker's side. It hands each item to a child process that works in the client's folder.

So relative paths mean what they do for the client, BLAS keeps to one thread, users' code never shares an
interpreter, and a crash costs the cluster no worker.
"""

import pickle
import sys
import threading
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from yrep.engine.processes import Worker, WorkerLost
from yrep.version import __version__


class _Idle(NamedTuple):
    run: str
    job: bytes
    timer: threading.Timer


# A client that was killed releases nothing.
_IDLE_SECONDS = 30
_lock = threading.Lock()
_idle: dict[Worker, _Idle] = {}
_busy: dict[Worker, str] = {}


@cache
def versions() -> str:
    """Those on which the numbers and the pickles depend."""
    python = ".".join(map(str, sys.version_info[:2]))
    return f"yrep {__version__}, Python {python}, NumPy {version('numpy')}, SciPy {version('scipy')}"


def reply(run: str, job: bytes, folder: str, item: bytes, retry: bool = True) -> bytes:
    """The child is kept for the run's next item, since its start may import PyMC or rebuild a plan."""
    with _lock:
        worker = next((each for each, idle in _idle.items() if (idle.run, idle.job) == (run, job)), None)
        if worker:
            _idle.pop(worker).timer.cancel()
    if not worker:
        _retire_idle(run)
        worker = Worker.fresh(job, folder if Path(folder).is_dir() else "/")
    with _lock:
        _busy[worker] = run
    worker.send(item)
    try:
        answer = worker.receive()
    except WorkerLost as lost:
        with _lock:
            wanted = _busy.pop(worker, None)
        return reply(run, job, folder, item, retry=False) if retry and wanted else pickle.dumps(lost)
    timer = threading.Timer(_IDLE_SECONDS, _retire, [worker])
    timer.daemon = True
    with _lock:
        _busy.pop(worker, None)
        _idle[worker] = _Idle(run, job, timer)
        timer.start()
    return answer


def release(run: str) -> None:
    with _lock:
        for worker in [each for each, owner in _busy.items() if owner == run]:
            del _busy[worker]
            worker.dismiss()
    _retire_idle(run)


def _retire_idle(run: str) -> None:
    with _lock:
        workers = [each for each, idle in _idle.items() if idle.run == run]
    for worker in workers:
        _retire(worker)


def _retire(worker: Worker) -> None:
    with _lock:
        idle = _idle.pop(worker, None)
    if idle:
        idle.timer.cancel()
        worker.stop()
