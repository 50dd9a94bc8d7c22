"""What the run in hand may use. A command sets it once, and every map of work below reads it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from yrep.engine import machine

if TYPE_CHECKING:
    from yrep.engine.cluster import Cluster

DEFAULT_MEMORY = 400_000_000
# An interpreter with NumPy and HDF5 loaded.
PROCESS_BYTES = 50_000_000


@dataclass(frozen=True)
class Resources:
    """None leaves the choice to yrep."""

    jobs: int | None = None
    # In bytes, summed over processes.
    max_memory: int | None = None
    cluster: "Cluster | None" = None
    # A worker keeps to its share, whatever it is asked for.
    in_worker: bool = False

    @cached_property
    def cores(self) -> int:
        return self.jobs or machine.cores()

    @cached_property
    def memory(self) -> int:
        return min(self.max_memory or DEFAULT_MEMORY, machine.memory())

    def workers(self, jobs: int | None, affordable: int) -> int:
        """`jobs` overrides the default budget, but not one that was given."""
        if not (jobs := jobs or self.jobs):
            return max(1, min(self.cores, affordable))
        if self.in_worker:
            jobs = min(jobs, self.cores)
        return max(1, min(jobs, affordable)) if self.max_memory else jobs

    def share(self, jobs: int | None, n_workers: int) -> "Resources":
        """For each of that many worker processes."""
        memory = max(PROCESS_BYTES, (self.memory - PROCESS_BYTES) // n_workers)
        return Resources(max(1, (jobs or self.cores) // n_workers), memory, in_worker=True)


_CURRENT: ContextVar[Resources] = ContextVar("resources")


def current() -> Resources:
    return _CURRENT.get(None) or Resources()


@contextmanager
def using(resources: Resources) -> Iterator[None]:
    token = _CURRENT.set(resources)
    try:
        yield
    finally:
        _CURRENT.reset(token)
