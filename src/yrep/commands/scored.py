"""The tables of a scored fit: pointwise.csv, and scores.csv and calibration.csv, which follow from it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from yrep.checks.calibration import CALIBRATION_COLUMNS, calibration_rows
from yrep.checks.tabular import numbers, sections
from yrep.errors import counted
from yrep.inputs.long_text import release_memory
from yrep.results.table import Table
from yrep.scoring.evaluation import Evaluation
from yrep.scoring.totals import SCORE_COLUMNS, Key, score_rows


def pointwise_table(fit: str, evaluations: Sequence[Evaluation]) -> Table:
    return Table.stacked(
        [Table.of_columns({**part, "fit": fit}, copy=False) for each in evaluations for part in each.parts]
    )


def scored_tables(
    fit: str,
    evaluations: Sequence[Evaluation],
    unit: str,
    notes: Sequence[str] = (),
    k_limit: float = 0.7,
) -> dict[str, Table]:
    """For `FitResult.tables`. There is an evaluation for each outcome, or for each outcome of each fold.

    `notes` hold for every row. `k_limit` is the Pareto k above which an estimate is unreliable.
    """
    release_memory()
    pointwise = pointwise_table(fit, evaluations)
    errors: dict[Key, list[Any]] = {}
    cautions: dict[Key, list[str]] = {}
    for each in evaluations:
        for key, own in each.notes.items():
            errors.setdefault(key, []).append(each.mcse.get(key))
            cautions.setdefault(key, []).extend([*own, *notes])
    # Folds have draws of their own.
    mcse = {key: None if None in each else math.hypot(*each) for key, each in errors.items()}
    scores = score_rows(pointwise, unit, mcse, cautions, k_limit)

    remarks = {each.variable: list(notes) for each in evaluations}
    unreliable = (numbers(pointwise, "pareto_k") > k_limit) & ~np.isnan(numbers(pointwise, "pit"))
    for variable, _, rows in sections(pointwise) if unreliable.any() else ():
        if n := int((unreliable & rows).sum()):
            remarks[variable].append(
                f"Pareto k is above {k_limit:.2g} for {counted(n, 'record')}, whose PITs are unreliable"
            )
    # All the times that are forecast from one origin share its errors.
    units = "unit" if unit != "future" else "variable" if pointwise.cells("origin").is_blank() else "origin"
    release_memory()
    calibration = calibration_rows(pointwise, remarks, units, any(each.shared for each in evaluations))
    return {
        "scores": Table(list(SCORE_COLUMNS), scores),
        "pointwise": pointwise,
        "calibration": Table(list(CALIBRATION_COLUMNS), calibration),
    }
