"""Sharing out the fits of a batch, so that one that fails, or crashes its process, loses no other."""

import gc
import os
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from yrep.checks.replication import ROW_BYTES
from yrep.commands.fit_task import FitTask, Item
from yrep.engine.resources import current
from yrep.engine.workers import attempts, here, n_processes
from yrep.errors import RunError, WriteError, YrepError
from yrep.inputs.fit import fit_name
from yrep.results.fingerprints import check_unchanged
from yrep.results.parts import Part
from yrep.results.result import FitResult

# What a check holds besides its interpreter: blocks, and up to twice the file, inflated.
_LEAST_BYTES, _MOST_BYTES = 20_000_000, 300_000_000
# From this size, the draws of one fit are worth sharing out over a cluster.
_LARGE_BYTES = 100_000_000


def check_all(
    task: FitTask, items: Sequence[Item], n_fits: int, progress: Callable[[float], None] | None
) -> Generator[Part, None, None]:
    """In the order in which they finish. `items` are a shard's share of the `n_fits`."""
    n_done, within = 0, 0.0

    def advance(share: float) -> None:
        nonlocal within
        within += share
        assert progress
        progress((n_done + min(within, 1)) / len(items))

    largest = max((each[0] for item in items for each in item.stamps.values() if each), default=0)
    if _shared_out(task, items, n_fits, largest):
        processes = n_processes(len(items), None, min(_LEAST_BYTES + 2 * largest, _MOST_BYTES))
        finished = attempts(partial(_tidily, task), items, max(1, processes))
    else:
        finished = here(partial(task, advance=advance if progress else None), items)
    keep = _keeper(len(items)) if len(items) > 1 else None
    with closing(finished):
        for at, outcome in finished:
            item = items[at]
            if isinstance(outcome, Exception):
                outcome = Part(item.position, _failure(outcome, n_fits))
            if isinstance(outcome.outcome, YrepError):
                # With a shared input changed, no fit can be trusted.
                check_unchanged(task.stamps)
                if n_fits > 1:
                    # A fold is named by its folder.
                    source = Path(item.source).parent if task.command.combine else item.source
                    _locate(outcome.outcome, source)
                if item.replicates:
                    item.replicates.unlink(missing_ok=True)
            elif keep and outcome.outcome:
                outcome = replace(outcome, outcome=keep(outcome.outcome))
            yield outcome
            if n_fits > 1:
                gc.collect(0)
            n_done, within = n_done + 1, 0
            if progress:
                progress(n_done / len(items))


def _keeper(n_fits: int) -> Callable[[FitResult], FitResult]:
    """Of a batch's results, the arrays go to a scratch file, and the rows must fit in memory."""
    from yrep.results.shelf import Shelf

    shelf, n_kept, n_rows = Shelf(n_fits), 0, 0

    def keep(result: FitResult) -> FitResult:
        nonlocal n_kept, n_rows
        n_kept, n_rows = n_kept + 1, n_rows + len(result.rows)
        what = f"the {n_rows} rows of the first {n_kept} of {n_fits} fits"
        current().require(ROW_BYTES * n_rows, what, "use fewer groups, or check fewer fits at a time")
        return shelf.lighter(result)

    return keep


def _tidily(task: FitTask, item: Item) -> Part:
    """The command line seldom collects garbage, and each fit leaves cycles that hold its arrays."""
    try:
        return task(item)
    finally:
        gc.collect(0)


def _shared_out(task: FitTask, items: Sequence[Item], n_fits: int, largest: int) -> bool:
    """Whether workers take whole fits. If not, they take the draws or refits of one fit after another."""
    if cluster := current().cluster:
        divisible = largest > _LARGE_BYTES or (task.command.refits and not task.command.combine)
        return len(items) > 1 and not (divisible and len(items) < cluster.threads)
    # An object may hold open files, or locks.
    in_files = task.command.combine or all(isinstance(item.source, str | os.PathLike) for item in items)
    return n_fits > 1 and bool(in_files)


def _failure(error: Exception, n_fits: int) -> YrepError:
    if n_fits == 1 or isinstance(error, RunError | WriteError):
        raise error
    if isinstance(error, YrepError):
        return error
    if isinstance(error, MemoryError):
        return YrepError("out of memory", "Lower --jobs or --n-rep, or use fewer groups.")
    if isinstance(error, OSError):
        return YrepError(f"the system reported: {error.strerror or error}", "Mend that, and run again.")
    problem = f"a fault in yrep, not in your input: {str(error) or type(error).__name__}"
    return YrepError(problem, "Check this fit alone to see the traceback.")


def _locate(error: YrepError, source: Any) -> None:
    if (
        not error.where.startswith(name := fit_name(source))
        or error.where[len(name) : len(name) + 1] not in ":/"
    ):
        error.where = f"{name}: {error.where}" if error.where else name
