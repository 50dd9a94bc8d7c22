"""Notes that a command adds to the p-value table once it has every row."""

from collections.abc import Sequence

from yrep.checks.comparison import Row
from yrep.results.result import FitResult

_CONSTANT = "is the same in every replicate as in the data, so it shows no misfit"


def add_notes(row: Row, notes: Sequence[str], first: bool = False) -> None:
    row["notes"] = [*notes, *row["notes"]] if first else [*row["notes"], *notes]
    row["note"] = "; ".join(row["notes"])


def noting_constants(result: FitResult) -> FitResult:
    """Such as the mean given the total, or the sum of the residuals of a refit."""
    for row in result.rows:
        if row["p_value"] == row["p_lower"] == 1:
            add_notes(row, [_CONSTANT], first=True)
    return result
