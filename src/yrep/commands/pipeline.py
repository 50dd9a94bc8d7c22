"""From a reference to the results of one fit: replicate, compare, and keep what was asked for."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from yrep.checks import comparison
from yrep.checks.convergence import Convergence
from yrep.checks.plan import Plan
from yrep.checks.replication import Tap, replicate, room_for
from yrep.inputs.finding import POSTERIOR, PRIOR
from yrep.references.reference import Reference
from yrep.results.result import FitResult, StatisticValues
from yrep.spec.spec import Spec


@dataclass(frozen=True)
class Settings:
    jobs: int | None = None
    fail_below: float | None = None
    keep_examples: bool = False
    replicates_path: Path | None = None
    # Called with the share of the replicates that each block adds.
    advance: Callable[[float], None] | None = None
    keep_all: bool = False
    # Whether run_plan adds the tables `pointwise` and `calibration`. A command that scores makes its own.
    pointwise: bool = False


def run_plan(
    plan: Plan,
    spec: Spec,
    settings: Settings,
    *,
    check: str,
    fit: str,
    notes: Sequence[str] = (),
    convergence: Convergence | None = None,
    taps: Sequence[Tap] = (),
) -> FitResult:
    """`taps` see the replicates too. `notes`, like those of the reference, hold for every row."""
    reference = plan.reference
    n_rep = len(reference.supply.chains)
    if settings.fail_below is not None:
        comparison.check_gate(plan, n_rep, settings.fail_below)
    doubts = dict.fromkeys(note for scope in reference.scopes for note in scope.columns.doubts())
    notes = [*reference.notes, *notes, *doubts, *(convergence.notes if convergence else [])]
    examples: Sequence[Any] = []
    by_record = None
    if settings.pointwise and check not in ("heldout", "loo"):
        from yrep.commands.pointwise import RecordByRecord

        by_record = RecordByRecord(reference, spec, check, settings.jobs)
    with ExitStack() as stack:
        taps = [*taps, *(by_record.taps if by_record else ())]
        if advance := settings.advance:
            taps.append(Tap([], lambda block, _: advance(len(block) / n_rep)))
        if settings.keep_examples or settings.keep_all:
            from yrep.results.examples import keep_examples

            examples, tap = keep_examples(reference, spec, settings.keep_all)
            taps.append(tap)
        if settings.replicates_path:
            from yrep.results.replicates_file import replicates_file

            stage = PRIOR if check == "prior" else POSTERIOR
            taps.append(stack.enter_context(replicates_file(settings.replicates_path, plan, stage)))
        replication = replicate(plan, settings.jobs, taps)
    with room_for(plan):
        rows = comparison.p_value_rows(plan, replication, settings.jobs) if plan.statistics else []
    for each in plan.statistics:
        own = dict.fromkeys(note for name in each.outcomes for note in reference.outcome_notes.get(name, []))
        for row in rows[each.rows]:
            row["notes"] += [*own, *notes]
    for row in rows:
        row |= {"fit": fit, "check": check, "reference": reference.label}
        row["note"] = "; ".join(row["notes"])
    statistics = [
        StatisticValues(
            each.variable,
            each.statistic.name,
            rows[each.rows],
            bool(each.term.axes),
            observed,
            replication.replicated[:, each.rows],
        )
        for each, observed in zip(plan.statistics, replication.observed, strict=True)
    ]
    tripped = [] if settings.fail_below is None else comparison.tripped(plan, rows, settings.fail_below)
    return FitResult(
        fit,
        reference.label,
        reference.account,
        reference.simulated,
        reference.supply.chains,
        _weighted_records(reference) if spec.weights else reference.n_records,
        statistics,
        notes,
        convergence,
        tripped,
        examples,
        by_record.tables(fit) if by_record else {},
        reference.weights,
    )


def _weighted_records(reference: Reference) -> dict[str, int]:
    """A row counts as the records that it stands for, whether or not a model has repeated it."""
    return {
        scope.outcome.name: scope.records.size - scope.records.n_population
        if scope.weights is None
        else int(scope.weights.sum())
        for scope in reference.scopes
    }
