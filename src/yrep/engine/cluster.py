"""The client's side of a Dask cluster."""

import logging
import os
import pickle
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

from yrep.engine import remote
from yrep.engine.processes import Prepared, WorkerLost, packed
from yrep.engine.resources import DEFAULT_MEMORY, Resources
from yrep.errors import RunError, YrepError

CONNECT_SECONDS = 10
_TASKS_AHEAD = 4
_log = logging.getLogger("yrep")


class Cluster:
    def __init__(self, client: Any, address: str, max_memory: int | None) -> None:
        self._client, self._address = client, address
        self._share = Resources(1, max_memory or DEFAULT_MEMORY, in_worker=True)

    @property
    def threads(self) -> int:
        """How many tasks it runs at once. A cluster that has no workers yet is waited for."""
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
        import warnings

        from distributed import KilledWorker, as_completed

        client, key, versions = self._client, f"yrep-{os.urandom(8).hex()}", remote.versions()
        task = _task(key, os.fspath(Path.cwd()), versions)
        pending, positions = enumerate(messages), {}
        try:
            with self._faults():
                with warnings.catch_warnings(action="ignore"):
                    # Unlike scattered data, a task's value is made again when its worker dies.
                    shared = client.submit(bytes, job, key=key)
                running = as_completed(loop=client.loop)

                def submit(count: int) -> None:
                    for at, message in islice(pending, max(0, count)):
                        future = client.submit(task, shared, message, key=f"{key}-{at}")
                        positions[future.key] = at
                        running.add(future)

                submit(_TASKS_AHEAD * (self.threads + 1))
            for future in running:
                with self._faults():
                    at = positions.pop(future.key)
                    try:
                        reply = future.result()
                    except KilledWorker:
                        problem = "every worker of the cluster that took this up died"
                        reply = pickle.dumps(WorkerLost(problem, "See their logs; ask for more memory."))
                    future.release()
                    submit(_TASKS_AHEAD * (self.threads + 1) - len(positions))
                if isinstance(reply, str):
                    remedy = f"Give the workers the same environment as here: {versions}."
                    raise RunError(reply, remedy, where=self._address)
                yield at, pickle.loads(reply)
        finally:
            with suppress(Exception):
                if client.status == "running":
                    running.clear()
                    client.cancel([each for each in client.futures if each.startswith(key)])
                    client.run(remote.release, key, on_error="ignore")

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except (Exception, CancelledError) as error:
            problem = f"the cluster stopped answering ({type(error).__name__}: {str(error).strip()})"
            remedy = "See the scheduler's log. With --out, --resume keeps the fits that were done."
            raise RunError(problem, remedy, where=self._address) from None


def _task(key: str, folder: str, versions: str) -> Callable[[bytes, bytes], bytes | str]:
    # A closure is pickled whole, so the scheduler needs no yrep, and a worker that has none can say so.
    def yrep_task(job: bytes, item: bytes) -> bytes | str:
        try:
            from yrep.engine import remote
        except ImportError as error:
            return f"a worker cannot load yrep: {error}"
        if (found := remote.versions()) != versions:
            return f"a worker has other versions: {found}"
        return remote.reply(key, job, folder, item)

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
    try:
        if not client.nthreads():
            _log.warning("yrep: the scheduler at %s has no workers yet; waiting for one", address)
        yield Cluster(client, address, max_memory)
    finally:
        with suppress(Exception):
            client.close(timeout=2)
