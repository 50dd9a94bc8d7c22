"""Running a plan over all the replicates of a reference."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from yrep.checks.plan import Plan
from yrep.checks.remote_blocks import on_cluster
from yrep.engine import blocks as sizing
from yrep.engine.resources import reserved
from yrep.engine.threads import map_blocks
from yrep.errors import YrepError, counted
from yrep.language import axes as axis_tools
from yrep.language.arrays import Array, Floats, Ints
from yrep.language.program import Program
from yrep.language.terms import Term
from yrep.references.supply import Supply

MAX_STATISTIC_VALUES = 1_000_000_000
# Hours of work for the simplest model.
MAX_REPLICATED_VALUES = 1_000_000_000_000
# A row of the p-value table, with its text.
ROW_BYTES = 3000


@dataclass(frozen=True)
class Tap:
    """Sees the replicated values of some terms as they pass, one block at a time and in any order."""

    terms: Sequence[Term]
    receive: Callable[[range, Sequence[Array]], None]
    # The only replicates that it needs, in order. A cluster then sends no block that has none of them.
    only: Ints | None = None

    def wants(self, block: range) -> bool:
        return self.only is None or bool(np.diff(np.searchsorted(self.only, [block.start, block.stop]))[0])


@dataclass(frozen=True)
class Replication:
    # (replicates, rows)
    replicated: Floats
    # For each statistic: (1, its rows), or (replicates, its rows) if it depends on parameters.
    observed: list[Floats]


def _evaluate(program: Program, supply: Supply, block: range) -> list[Array]:
    return program.run(supply.block(block.start, block.stop, program.inputs))


def room_for(plan: Plan) -> AbstractContextManager[None]:
    """Refuses a plan that is too large. Inside, threads share the memory that its results leave."""
    supply = plan.reference.supply
    n_rep = len(supply.chains)
    if n_rep * plan.n_rows > MAX_STATISTIC_VALUES:
        raise YrepError(
            f"{plan.n_rows} rows of {n_rep} replicates are more than the limit of {MAX_STATISTIC_VALUES} values",
            "Use fewer groups, or lower --n-rep.",
        )
    if n_rep * plan.width > MAX_REPLICATED_VALUES:
        raise YrepError(
            f"{n_rep} replicates of {plan.width} values are more than the limit of {MAX_REPLICATED_VALUES}",
            "Lower --n-rep, or use fewer records.",
        )
    n_kept = plan.n_rows + sum(each.rows.stop - each.rows.start for each in plan.by_draw)
    return reserved(
        8 * n_rep * n_kept + ROW_BYTES * plan.n_rows,
        # The leanest model holds about half of what a thread is allowed.
        sizing.thread_bytes(plan.width, 0) // 2 + supply.band[1],
        f"{counted(plan.n_rows, 'row')} and {counted(n_rep, 'replicate')}",
        "use fewer groups or a lower --n-rep",
    )


def replicate(plan: Plan, jobs: int | None, taps: Sequence[Tap]) -> Replication:
    with room_for(plan):
        return _replicate(plan, jobs, taps)


def _replicate(plan: Plan, jobs: int | None, taps: Sequence[Tap]) -> Replication:
    reference = plan.reference
    supply = reference.supply
    n_rep = len(supply.chains)
    terms = [*plan.outputs, *(reference.replicated(term) for tap in taps for term in tap.terms)]
    program = Program(terms)
    supply.prepare(program.inputs)

    replicated = np.empty((n_rep, plan.n_rows))
    observed = []
    for each in plan.statistics:
        observed.append(np.full((n_rep if each.by_draw else 1, each.rows.stop - each.rows.start), np.nan))
        if each.observed and each.observed.constant:
            observed[-1][:] = each.observed.value.ravel()
    targets = [replicated[:, each.rows] for each in plan.statistics]
    targets += [values for each, values in zip(plan.statistics, observed, strict=True) if each.by_draw]

    def collect(block: range, outputs: Sequence[Any]) -> None:
        remaining = iter(outputs)
        for target, values in zip(targets, remaining, strict=False):
            target[block.start : block.stop] = values.reshape(len(values), -1)
        for tap in taps:
            own = list(islice(remaining, len(tap.terms)))
            if tap.wants(block):
                tap.receive(block, own)

    def wanted(block: range) -> list[bool]:
        return [True] * len(plan.outputs) + [tap.wants(block) for tap in taps for _ in tap.terms]

    band_height, band_bytes = supply.band
    blocks = sizing.blocks_of(n_rep, plan.width, reference.height)
    cores = jobs or sizing.available_cores()
    workers = jobs or sizing.default_jobs(len(blocks[0]) * plan.width, band_bytes)
    if plan.runs_code or reference.serial:
        # Users' code may not be safe on threads, and would hold the GIL anyway.
        workers = 1
    supply.share_cores(cores // workers)
    run = sizing.run_length(blocks, band_height, workers)
    evaluate = partial(_evaluate, program, supply)
    row_bytes = [8 * axis_tools.size(term.axes) for term in terms]
    if not on_cluster(evaluate, wanted, blocks, collect, row_bytes, band_height):
        map_blocks(evaluate, blocks, collect, workers, run)

    for each, values in zip(plan.statistics, observed, strict=True):
        small = ~each.large_enough
        values[:, small] = replicated[:, each.rows][:, small] = np.nan
    return Replication(replicated, observed)
