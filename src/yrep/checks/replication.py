"""Running a plan over all the replicates of a reference."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np

from yrep.checks.plan import Plan
from yrep.engine import blocks as sizing
from yrep.engine.threads import map_blocks
from yrep.errors import YrepError
from yrep.language.arrays import Array, Floats
from yrep.language.program import Program
from yrep.language.terms import Term
from yrep.references.supply import Supply

MAX_STATISTIC_VALUES = 1_000_000_000


@dataclass(frozen=True)
class Tap:
    """Sees the replicated values of some terms as they pass, one block at a time and in any order."""

    terms: Sequence[Term]
    receive: Callable[[range, Sequence[Array]], None]


@dataclass(frozen=True)
class Replication:
    # (replicates, rows)
    replicated: Floats
    # For each statistic: (1, its rows), or (replicates, its rows) if it depends on parameters.
    observed: list[Floats]


def _evaluate(program: Program, supply: Supply, block: range) -> list[Array]:
    return program.run(supply.block(block.start, block.stop, program.inputs))


def replicate(plan: Plan, jobs: int | None, taps: Sequence[Tap]) -> Replication:
    reference = plan.reference
    supply = reference.supply
    n_rep = len(supply.chains)
    if n_rep * plan.n_rows > MAX_STATISTIC_VALUES:
        raise YrepError(
            f"{plan.n_rows} rows of {n_rep} replicates are more than the limit of {MAX_STATISTIC_VALUES} values",
            "Use fewer groups, or lower --n-rep.",
        )
    program = Program([*plan.outputs, *(reference.replicated(term) for tap in taps for term in tap.terms)])
    supply.prepare(program.inputs)

    replicated = np.empty((n_rep, plan.n_rows))
    observed = []
    for each in plan.statistics:
        observed.append(np.full((n_rep if each.by_draw else 1, each.rows.stop - each.rows.start), np.nan))
        if each.observed and each.observed.constant:
            observed[-1][:] = each.observed.value.ravel()
    targets = [replicated[:, each.rows] for each in plan.statistics]
    targets += [values for each, values in zip(plan.statistics, observed, strict=True) if each.by_draw]

    def collect(block: range, outputs: list[Array]) -> None:
        remaining = iter(outputs)
        for target, values in zip(targets, remaining, strict=False):
            target[block.start : block.stop] = values.reshape(len(values), -1)
        for tap in taps:
            tap.receive(block, list(islice(remaining, len(tap.terms))))

    band_height, band_bytes = supply.band
    blocks = sizing.blocks_of(n_rep, plan.width, reference.height)
    cores = jobs or sizing.available_cores()
    workers = jobs or sizing.default_jobs(len(blocks[0]) * plan.width, band_bytes)
    if plan.runs_code or reference.serial:
        # Users' code may not be safe on threads, and would hold the GIL anyway.
        workers = 1
    supply.share_cores(cores // workers)
    run = sizing.run_length(blocks, band_height, workers)
    map_blocks(partial(_evaluate, program, supply), blocks, collect, workers, run)

    for each, values in zip(plan.statistics, observed, strict=True):
        small = ~each.large_enough
        values[:, small] = replicated[:, each.rows][:, small] = np.nan
    return Replication(replicated, observed)
