"""The totals of the scores on a terminal."""

import math
from collections.abc import Mapping
from itertools import groupby
from typing import Any

from yrep.results.result import Result
from yrep.results.table import Table
from yrep_cli.footnotes import Footnotes
from yrep_cli.grid import draw_grid
from yrep_cli.screen import Screen

_HEADER = ("score", "scope", "units", "total", "se", "mcse", "mean")
WITHHELD = {"observation": "records", "group": "whole groups", "future": "later times"}


def render(result: Result) -> str:
    screen = Screen()
    introduced = len(result.fits) == 1 and "pvalues" in result.tables
    for i, fit in enumerate(each for each in result.fits if "scores" in each.tables):
        if i:
            screen.line()
        if fit.fit and not introduced:
            screen.paragraph(fit.fit, "bold")
            screen.paragraph(fit.reference, lead="Reference: ")
            screen.line()
        _fit(screen, fit.tables["scores"])
    screen.line()
    screen.paragraph(
        "Higher is better for log, and lower for every other score. se is the standard error of the total over "
        "the units, mcse its Monte Carlo error, and mean the total for each unit. A score means little alone: "
        "yrep compare sets models side by side.",
        "dim",
    )
    return screen.text()


def _fit(screen: Screen, scores: Table) -> None:
    footnotes = Footnotes(scores)
    for i, (variable, rows) in enumerate(groupby(scores, lambda row: row["variable"])):
        lines = [
            [row["score"], row["scope"], str(row["n_units"]), *_numbers(row), footnotes.marks(row["note"])]
            for row in rows
        ]
        if i:
            screen.line()
        screen.paragraph(f"Scores of {variable}, withholding {WITHHELD[scores[0]['unit']]}")
        draw_grid(
            screen, [*_HEADER, "notes" * any(line[-1] for line in lines)], lines, ["score", "scope", "notes"]
        )
    footnotes.show(screen)


def _numbers(row: Mapping[str, Any]) -> list[str]:
    """The total and its errors to the third digit of the standard error."""
    size = next((abs(v) for v in (row["se"], row["total"]) if v and math.isfinite(v)), 1)
    decimals = max(0, 2 - math.floor(math.log10(size)))

    def text(value: float | None) -> str:
        if value is None:
            return "-"
        plain = f"{value:z.{decimals}f}"
        return plain if len(plain) <= 9 else f"{value:.3g}"

    mcse = f"{row['mcse']:.2g}" if row["mcse"] and row["mcse"] < 10 else text(row["mcse"])
    return [text(row["total"]), text(row["se"]), mcse, "-" if row["mean"] is None else f"{row['mean']:.4g}"]
