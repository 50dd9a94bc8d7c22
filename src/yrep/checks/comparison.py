"""From both sides of every statistic to the rows of the p-value table."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from yrep.checks import tails
from yrep.checks.monte_carlo import split_chains
from yrep.checks.plan import BoundStatistic, Plan
from yrep.checks.replication import Replication
from yrep.engine import blocks as sizing
from yrep.engine.threads import map_blocks
from yrep.errors import YrepError, counted
from yrep.language.arrays import Array, Mask

Row = dict[str, Any]


def family(plan: Plan) -> Mask:
    """The rows that the adjustment and the gate count."""
    return np.concatenate([each.large_enough for each in plan.statistics])


def check_gate(plan: Plan, n_rep: int, level: float) -> None:
    """A gate that cannot trip would pass every model."""
    if any(each.observed is None for each in plan.statistics):
        raise YrepError("--fail-below needs observed data", "Give them with --data, or leave the gate out.")
    n_rows = int(family(plan).sum())
    if not n_rows:
        raise YrepError("--fail-below has no row to judge: every group is too small", "Use larger groups.")
    if plan.reference.weights is None and tails.smallest_adjusted(n_rows, n_rep) >= level:
        raise YrepError(
            f"--fail-below {level:g} can never trip: with {counted(n_rep, 'replicate')} and "
            f"{counted(n_rows, 'row')}, no adjusted p-value is below {tails.smallest_adjusted(n_rows, n_rep):.3g}",
            f"Use at least {int(2 * n_rows / level)} replicates, fewer rows or a higher level.",
        )


def tripped(plan: Plan, rows: Sequence[Row], level: float) -> list[Row]:
    """The rows that stop the gate. Only now does an enumeration show whether any data could have."""
    judged = [row for row, counts in zip(rows, family(plan), strict=True) if counts]
    edge = level * tails.JUST_UNDER
    found = [row for row in judged if row["p_adjusted"] is None or row["p_adjusted"] < edge]
    if not found and plan.reference.weights is not None:
        smallest = min(1, 2 * len(judged) * min(row["least"] for row in judged))
        if smallest >= edge:
            raise YrepError(
                f"--fail-below {level:g} can never trip: with {counted(len(judged), 'row')}, none of the "
                f"possible data sets has an adjusted p-value below {smallest:.3g}",
                "Use more records, fewer rows or a higher level.",
            )
    return found


def p_value_rows(plan: Plan, replication: Replication, jobs: int | None) -> list[Row]:
    columns = _summaries(plan, replication, jobs)
    sampled = plan.reference.weights is None
    columns |= tails.p_values(columns, family(plan), sampled)
    values = {name: [None if x != x else x for x in column.tolist()] for name, column in columns.items()}
    rows = []
    for each in plan.statistics:
        for i, (group, enough) in enumerate(
            zip(each.groups, each.large_enough, strict=True), each.rows.start
        ):
            row = {name: column[i] for name, column in values.items()}
            row |= {"variable": each.variable, "statistic": each.statistic.name, "group": group}
            row["notes"] = [*_cautions(row, each, enough, sampled), *each.term.notes]
            rows.append(row)
    return rows


def _summaries(plan: Plan, replication: Replication, jobs: int | None) -> dict[str, Array]:
    replicated = replication.replicated
    tolerance = plan.tolerances(replicated)
    weights, supply = plan.reference.weights, plan.reference.supply
    # Without chains of draws behind them, the replicates are independent.
    halves = split_chains(supply.chains if supply.leader and supply.leader.n_draws > 1 else supply.chains[:1])
    summarise = (
        partial(tails.compare, halves=halves) if weights is None else partial(tails.weigh, weights=weights)
    )
    columns: dict[str, Array] = {}

    def task(block: tuple[int, range]) -> dict[str, Array]:
        statistic, part = block
        rows = _shifted(part, plan.statistics[statistic].rows.start)
        observed = replication.observed[statistic][:, part.start : part.stop]
        return summarise(replicated[:, rows].T.copy(), observed.T.copy(), tolerance[rows])

    def collect(block: tuple[int, range], result: dict[str, Array]) -> None:
        for name, values in result.items():
            if name not in columns:
                columns[name] = np.empty(plan.n_rows, values.dtype)
            columns[name][_shifted(block[1], plan.statistics[block[0]].rows.start)] = values

    blocks = [
        (i, part)
        for i, each in enumerate(plan.statistics)
        for part in sizing.blocks_of(each.rows.stop - each.rows.start, 2 * len(replicated))
    ]
    workers = 1 if replicated.size < sizing.BLOCK_VALUES else jobs or sizing.default_jobs(len(replicated), 0)
    map_blocks(task, blocks, collect, workers)
    return columns


def _shifted(part: range, by: int) -> slice:
    return slice(part.start + by, part.stop + by)


def _cautions(row: Row, bound: BoundStatistic, enough: bool, sampled: bool) -> list[str]:
    if not enough:
        return ["undefined: too few records"]
    n, undefined = row["n_rep"], row["n_undefined"]
    cautions = []
    if bound.observed is None:
        cautions.append("no observed data to compare with")
    elif row["observed"] is None:
        cautions.append("undefined for the observed data")
    if undefined:
        noun = "replicate" if sampled else "possible data set"
        cautions.append(f"undefined in {undefined} of {counted(n + undefined, noun)}")
        if row["p_value"] is not None:
            whole = row["defined"] + row["undefined"]
            low, high = row["above"] / whole, (row["above"] + row["undefined"]) / whole
            cautions[-1] += f", which would put p_value between {low:.4g} and {high:.4g}"
    if row["rep_sd"] == np.inf or row["rep_mean"] in (np.inf, -np.inf):
        cautions.append("some replicates overflow or are infinite")
    return cautions
