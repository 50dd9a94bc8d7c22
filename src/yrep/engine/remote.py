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

from yrep.engine.processes import Worker, WorkerLost
from yrep.version import __version__

# A client that was killed releases nothing.
_IDLE_SECONDS = 30
_lock = threading.Lock()
_idle: dict[Worker, tuple[str, threading.Timer]] = {}
_busy: dict[Worker, str] = {}


@cache
def versions() -> str:
    """Those on which the numbers and the pickles depend."""
    python = ".".join(map(str, sys.version_info[:2]))
    return f"yrep {__version__}, Python {python}, NumPy {version('numpy')}, SciPy {version('scipy')}"


def reply(key: str, job: bytes, folder: str, item: bytes, retry: bool = True) -> bytes:
    """`key` names the job, whose child is kept for its next item."""
    with _lock:
        if worker := next((each for each, (owner, _) in _idle.items() if owner == key), None):
            _idle.pop(worker)[1].cancel()
        else:
            worker = Worker.fresh(job, folder if Path(folder).is_dir() else "/")
        _busy[worker] = key
    worker.send(item)
    try:
        answer = worker.receive()
    except WorkerLost as lost:
        wanted = _busy.pop(worker, None)
        return reply(key, job, folder, item, retry=False) if retry and wanted else pickle.dumps(lost)
    timer = threading.Timer(_IDLE_SECONDS, _retire, [worker])
    timer.daemon = True
    with _lock:
        _busy.pop(worker, None)
        _idle[worker] = key, timer
        timer.start()
    return answer


def release(key: str) -> None:
    with _lock:
        for worker in [each for each, owner in _busy.items() if owner == key]:
            del _busy[worker]
            worker.dismiss()
        idle = [each for each, (owner, _) in _idle.items() if owner == key]
    for worker in idle:
        _retire(worker)


def _retire(worker: Worker) -> None:
    with _lock:
        entry = _idle.pop(worker, None)
    if entry:
        entry[1].cancel()
        worker.stop()
