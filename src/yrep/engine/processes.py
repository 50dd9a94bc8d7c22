"""One worker process. It answers one item at a time, and dies with its parent."""

import os
import pickle
import signal
import socket
import sys
import threading
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any, NoReturn

from yrep.engine.machine import ONE_BLAS_THREAD
from yrep.engine.resources import Resources, using
from yrep.engine.workers import answer
from yrep.errors import NotLoaded, YrepError

# These run threads of their own, which Python cannot see and a forked child would wait for.
_THREADED_LIBRARIES = {"jax", "numba", "polars", "rpy2", "tensorflow", "torch"}
_WATCHER = "yrep-watcher"
# How long a worker that is told to stop may take to remove its files and stop its own children.
_GRACE_SECONDS, _SIGNALS = 3.0, 30
_START = (
    "import sys; sys.path[:] = sys.argv[3:]; from yrep.engine.processes import _serve_fresh; _serve_fresh()"
)


class WorkerLost(YrepError):
    """The process that had an item died."""


@dataclass(frozen=True)
class Prepared:
    """A function that each worker makes for itself, since it holds open files.

    `prepare` hands it to its argument, which serves the items and leaves only by unwinding.
    """

    prepare: Callable[[Callable[[Callable[[Any], Any]], NoReturn]], object]


def can_fork() -> bool:
    others = [each for each in threading.enumerate() if each.name != _WATCHER]
    return sys.platform == "linux" and len(others) == 1 and not _THREADED_LIBRARIES & sys.modules.keys()


def packed(value: Any) -> bytes:
    """Lambdas and a notebook's functions too."""
    import cloudpickle

    return bytes(cloudpickle.dumps(value))


class Worker:
    def __init__(self, start: Callable[[int, int], Callable[[], int]]) -> None:
        """`start` gets the child's ends of the channel and of the lifeline, and returns how to wait for it."""
        own, other = socket.socketpair()
        lifeline, self._lifeline = os.pipe()
        self.channel = Connection(own.detach())
        _LIVING.add(self)
        try:
            self._wait = start(other.fileno(), lifeline)
        except OSError as error:
            self._let_go()
            raise YrepError(f"cannot start a worker: {error}", "Lower --jobs.") from None
        finally:
            other.close()
            os.close(lifeline)

    @classmethod
    def forked(cls, function: Callable[[Any], Any], resources: Resources) -> "Worker":
        def start(channel: int, lifeline: int) -> Callable[[], int]:
            _flush()
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                pid = os.fork()
            if not pid:
                for worker in list(_LIVING):
                    worker._let_go()
                _serve(Connection(channel), lifeline, lambda: (function, resources))
            return lambda: os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])

        return cls(start)

    @classmethod
    def fresh(cls, job: bytes, folder: str | None = None) -> "Worker":
        """A new interpreter, working in `folder`. `job` is the function and its resources, packed."""
        import subprocess

        def start(*ends: int) -> Callable[[], int]:
            return subprocess.Popen(
                [sys.executable, "-c", _START, *map(str, ends), *map(os.path.realpath, sys.path)],
                stdin=subprocess.DEVNULL,
                pass_fds=ends,
                cwd=folder,
                env=os.environ | ONE_BLAS_THREAD,
            ).wait

        worker = cls(start)
        worker.send(job)
        return worker

    def send(self, item: bytes) -> None:
        # A worker that has died is noticed when its answer is due.
        with suppress(OSError):
            self.channel.send_bytes(item)

    def receive(self) -> bytes:
        try:
            return self.channel.recv_bytes()
        except (EOFError, OSError):
            status = self.stop()
        ending = (
            f"was ended by a signal ({signal.strsignal(-status)})" if status < 0 else f"exited ({status})"
        )
        remedy = (
            "If memory ran out, ask for more or lower --jobs. A damaged file or your code can also do this."
        )
        raise WorkerLost(f"the worker process {ending}", remedy)

    def dismiss(self) -> None:
        """Tell it to stop, without waiting."""
        lifeline, self._lifeline = self._lifeline, -1
        if lifeline >= 0:
            os.close(lifeline)

    def stop(self) -> int:
        if self not in _LIVING:
            return 0
        self._let_go()
        try:
            return self._wait()
        except ChildProcessError:
            # The host program ignores SIGCHLD.
            return 0

    def _let_go(self) -> None:
        _LIVING.discard(self)
        self.channel.close()
        self.dismiss()


# A forked child closes its copies of their pipes, or its siblings would not see their parent go.
_LIVING: set[Worker] = set()


def _serve_fresh() -> None:
    channel = Connection(int(sys.argv[1]))
    _serve(channel, int(sys.argv[2]), lambda: pickle.loads(channel.recv_bytes()))


def _serve(channel: Connection, lifeline: int, load: Callable[[], Any]) -> NoReturn:
    status = 1
    try:
        os.set_inheritable(channel.fileno(), False)
        # Ctrl-C reaches the parent too, which then lets go of the lifeline.
        signal.signal(signal.SIGINT, lambda *_: None)
        signal.signal(signal.SIGTERM, _unwind)
        sys.unraisablehook = _swallowed
        threading.Thread(target=_watch, args=(lifeline,), name=_WATCHER, daemon=True).start()

        def serve(function: Callable[[Any], Any]) -> NoReturn:
            while True:
                try:
                    item = channel.recv_bytes()
                    reply = _sendable(answer(lambda each: function(pickle.loads(each)), item))
                    _flush()
                    channel.send_bytes(reply)
                    del reply
                except (EOFError, OSError):
                    _unwind()

        def start(_: None) -> None:
            try:
                function, resources = load()
            except (ImportError, AttributeError) as error:
                remedy = "Define your functions in a module that the workers can import."
                raise NotLoaded(f"a worker cannot load the task: {error}", remedy) from None
            with using(resources):
                if isinstance(function, Prepared):
                    function.prepare(serve)
                else:
                    serve(function)

        failure = answer(start, None) or RuntimeError("the worker found nothing to serve")
        serve(lambda _: failure)
    except _Stopped:
        status = 128 + signal.SIGTERM
    finally:
        os._exit(status)


class _Stopped(BaseException):
    """Not SystemExit, which counts as a fault of the user's code."""


def _unwind(*_: object) -> NoReturn:
    signal.signal(signal.SIGTERM, lambda *_: None)
    raise _Stopped


def _swallowed(unraisable: "sys.UnraisableHookArgs") -> None:
    """Python drops an exception that is raised in a finaliser, so the next signal must raise it again."""
    if isinstance(unraisable.exc_value, _Stopped):
        signal.signal(signal.SIGTERM, _unwind)
    else:
        sys.__unraisablehook__(unraisable)


def _watch(lifeline: int) -> None:
    os.read(lifeline, 1)
    for _ in range(_SIGNALS):
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
        time.sleep(_GRACE_SECONDS / _SIGNALS)
    os._exit(1)


def _sendable(reply: Any) -> bytes:
    if isinstance(reply, Exception) and not isinstance(reply, YrepError | MemoryError | OSError):
        import traceback

        # A traceback cannot be pickled, nor can every exception.
        text = "".join(traceback.format_exception(reply))
        reply = RuntimeError(f"{type(reply).__name__}: {reply}")
        reply.add_note(f"In a worker process:\n{text}")
    try:
        return pickle.dumps(reply, pickle.HIGHEST_PROTOCOL)
    except Exception as error:
        return _sendable(error)


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError, AttributeError):
            stream.flush()
