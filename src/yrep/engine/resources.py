"""What the run in hand may use. A command sets it once, and every map of work below reads it."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from yrep.engine import machine
from yrep.errors import YrepError

if TYPE_CHECKING:
    from yrep.engine.cluster import Cluster

DEFAULT_MEMORY = 400_000_000
# An interpreter with NumPy and HDF5 loaded.
PROCESS_BYTES = 50_000_000
# What a worker sends back is pickled there and unpickled here, with a copy at each end.
_COPIES_IN_TRANSIT = 4


class OverBudget(YrepError):
    """What the work must hold does not fit the memory that its process has."""


@dataclass(frozen=True)
class Resources:
    """None leaves the choice to yrep."""

    jobs: int | None = None
    # In bytes, summed over processes.
    max_memory: int | None = None
    cluster: "Cluster | None" = None
    # A worker keeps to its share, whatever it is asked for.
    in_worker: bool = False
    # Whether `max_memory` is a limit that the user set, or a share of one. If not, it only sizes the workers.
    enforced: bool = False
    resident_at_start: int = field(default_factory=machine.resident, compare=False)

    @cached_property
    def cores(self) -> int:
        return self.jobs or machine.cores()

    @cached_property
    def memory(self) -> int:
        return min(self.max_memory or DEFAULT_MEMORY, self._machine_memory)

    @cached_property
    def _machine_memory(self) -> int:
        return machine.memory()

    @property
    def free(self) -> int:
        """What the interpreter and the run's data leave. Once they exceed the budget, thrift cannot keep it."""
        budget, held = self.memory - PROCESS_BYTES, max(0, machine.resident() - self.resident_at_start)
        return budget - held if held < budget else budget

    def require(self, n_bytes: int, what: str, remedy: str) -> None:
        """Refuse `what` if it cannot be held, with the interpreter, in the budget or on the machine."""
        need, limit = PROCESS_BYTES + n_bytes, self.memory if self.enforced else self._machine_memory
        if need > limit:
            is_given = limit < self._machine_memory
            bound = "--max-memory allows" if is_given else "this machine, container or job has"
            raise OverBudget(
                f"{what} need about {-(-need >> 20)}M of memory, and {bound} {limit >> 20}M",
                f"{'Raise --max-memory' if is_given else 'Ask for more memory'}, or {remedy}.",
            )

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
        cores = max(1, (jobs or self.cores) // n_workers)
        return Resources(cores, memory, in_worker=True, enforced=self.enforced)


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


def reserved(held: int, working: int, what: str, remedy: str) -> AbstractContextManager[None]:
    """Set aside the bytes `held` of the budget, for results. The work needs at least `working` more."""
    resources = current()
    if resources.enforced and resources.in_worker:
        held *= _COPIES_IN_TRANSIT
    resources.require(held + working, what, remedy)
    return using(replace(resources, max_memory=resources.memory - held) if resources.enforced else resources)
