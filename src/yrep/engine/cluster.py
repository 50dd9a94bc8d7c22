"""The client's side of a Dask cluster."""

import logging
import os
import pickle
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

from yrep.engine import remote
from yrep.engine.processes import Prepared, WorkerLost, packed
from yrep.engine.resources import DEFAULT_MEMORY, Resources
from yrep.errors import RunError, YrepError

CONNECT_SECONDS = 10
_TASKS_AHEAD = 4
# Dask sends tasks to the worker that holds what they share, so a small job goes with each of them.
_INLINE_BYTES = 1 << 20
_log = logging.getLogger("yrep")


class Cluster:
    def __init__(self, client: Any, address: str, max_memory: int | None) -> None:
        self._client, self._address = client, address
        self._share = Resources(1, max_memory or DEFAULT_MEMORY, in_worker=True)
        self._run = os.urandom(8).hex()
        self._submitted: set[Any] = set()

    @property
    def threads(self) -> int:
        """How many tasks it runs at once; 1 while it has no workers."""
        with self._faults():
            return max(1, sum(self._client.nthreads().values()))

    def attempts(
        self, function: Callable[[Any], Any] | Prepared, items: Sequence[Any]
    ) -> Generator[tuple[int, Any], None, None] | None:
        """The position of each item as it finishes, with its result or exception. None if they cannot travel."""
        try:
            job, messages = packed((function, self._share)), [packed(item) for item in items]
        except Exception as error:
            _log.warning("yrep: this work cannot be sent to the cluster, so it runs here: %s", error)
            return None
        return self._attempts(job, messages)

    def _attempts(self, job: bytes, messages: Sequence[bytes]) -> Generator[tuple[int, Any], None, None]:
        from distributed import KilledWorker, as_completed

        client, name, versions = self._client, f"yrep-{os.urandom(8).hex()}", remote.versions()
        task = _task(self._run, os.fspath(Path.cwd()), versions)
        pending, shared = enumerate(messages), job
        positions: dict[Any, int] = {}
        running = as_completed(loop=client.loop)

        def submit() -> None:
            for at, message in islice(pending, max(0, _TASKS_AHEAD * (self.threads + 1) - len(positions))):
                future = client.submit(task, shared, message, key=f"{name}-{at}")
                positions[future] = at
                running.add(future)
                self._submitted.add(future)

        with self._faults(), warnings.catch_warnings(action="ignore"):
            if len(job) > _INLINE_BYTES:
                # Unlike scattered data, a task's value is made again when its worker dies.
                shared = client.submit(bytes, job, key=name)
            submit()
        for future in running:
            with self._faults():
                at = positions.pop(future)
                try:
                    reply = future.result()
                except KilledWorker:
                    problem = "every worker of the cluster that took this up died"
                    reply = pickle.dumps(WorkerLost(problem, "See their logs; ask for more memory."))
                self._submitted.discard(future)
                future.release()
                submit()
            if isinstance(reply, str):
                remedy = f"Give the workers the same environment as here: {versions}."
                raise RunError(reply, remedy, where=self._address)
            yield at, pickle.loads(reply)

    def close(self) -> None:
        with suppress(Exception):
            self._client.cancel(list(self._submitted))
            self._client.run(remote.release, self._run, on_error="ignore")
        with suppress(Exception):
            self._client.close(timeout=2)

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except RunError:
            raise
        except Exception as error:
            problem = f"the cluster stopped answering ({type(error).__name__}: {str(error).strip()})"
            remedy = "See the scheduler's log. With --out, --resume keeps the fits that were done."
            raise RunError(problem, remedy, where=self._address) from None


def _task(run: str, folder: str, versions: str) -> Callable[[bytes, bytes], bytes | str]:
    # A closure is pickled whole, so the scheduler needs no yrep, and a worker that has none can say so.
    def yrep_task(job: bytes, item: bytes) -> bytes | str:
        try:
            from yrep.engine import remote
        except ImportError as error:
            return f"a worker cannot load yrep: {error}"
        if (found := remote.versions()) != versions:
            return f"a worker has other versions: {found}"
        return remote.reply(run, job, folder, item)

    return yrep_task


@contextmanager
def connected(address: str, max_memory: int | None) -> Iterator[Cluster]:
    try:
        from distributed import Client
    except ImportError:
        raise YrepError("--scheduler needs Dask", "Install `distributed`, yrep's extra `cluster`.") from None
    try:
        if not address.strip():
            # Dask would start a cluster of its own.
            raise ValueError("the address is empty")
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False, direct_to_workers=False)
    except Exception as error:
        problem = f"cannot reach a Dask scheduler: {str(error).strip() or type(error).__name__}"
        remedy = "Give the address that `dask scheduler` prints, as in tcp://HOST:8786."
        raise RunError(problem, remedy, where=f"--scheduler {address}".strip()) from None
    with closing(Cluster(client, address, max_memory)) as cluster:
        if not client.nthreads():
            _log.warning("yrep: the scheduler at %s has no workers yet; waiting for one", address)
        yield cluster
