"""The totals of the scores on a terminal."""

import math
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

from yrep.results.result import Result
from yrep.results.table import Table
from yrep_cli.grid import draw_grid
from yrep_cli.screen import Screen

_HEADER = ("score", "scope", "units", "total", "se", "mcse", "mean")
_NOUNS = {"observation": "records", "group": "whole groups", "future": "later times"}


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
    notes: list[list[str]] = [row["note"].split("; ") if row["note"] else [] for row in scores]
    everywhere = [note for note in notes[0] if all(note in own for own in notes)]
    footnotes: dict[str, int] = {}

    def line(row: Mapping[str, Any], own: Sequence[str]) -> list[str]:
        marks = sorted(footnotes.setdefault(n, len(footnotes) + 1) for n in own if n not in everywhere)
        return [row["score"], row["scope"], str(row["n_units"]), *_numbers(row), ",".join(map(str, marks))]

    paired = zip(scores, notes, strict=True)
    for i, (variable, together) in enumerate(groupby(paired, lambda each: each[0]["variable"])):
        lines = [line(*each) for each in together]
        if i:
            screen.line()
        screen.paragraph(f"Scores of {variable}, withholding {_NOUNS[scores[0]['unit']]}")
        draw_grid(
            screen, [*_HEADER, "notes" * any(line[-1] for line in lines)], lines, ["score", "scope", "notes"]
        )
    if footnotes or everywhere:
        screen.line()
    for note, number in footnotes.items():
        screen.paragraph(note, "", f"[{number}] ")
    for note in everywhere:
        screen.paragraph(note, "yellow", "Note: ")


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
