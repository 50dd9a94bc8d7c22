"""The table of `bounds` on a terminal."""

import math
from collections import Counter
from collections.abc import Mapping
from itertools import groupby
from typing import Any

from yrep.checks.bounds import INCOMPATIBLE, NOT_EXCLUDED
from yrep.results.result import Result
from yrep_cli.grid import draw_grid
from yrep_cli.screen import Screen

MOST_RECORDS = 12
SHOWN_OF_MANY = 8
_WORDS = {INCOMPATIBLE: "incompatible", NOT_EXCLUDED: "not excluded", "": "undecided"}


def render(result: Result) -> str:
    screen = Screen()
    lines, summaries = [], []
    for name, together in groupby(result.bounds, lambda row: row["name"]):
        rows = shown = list(together)
        if len(rows) > MOST_RECORDS:
            shown = sorted(rows, key=lambda row: (-(row["gap"] or 0), bool(row["verdict"])))[:SHOWN_OF_MANY]
        lines += [_line(f"{name} {row['record']}".strip(), row) for row in shown]
        if len(rows) > 1:
            counts = Counter(row["verdict"] for row in rows)
            text = ", ".join(
                f"{counts[verdict]} {word}" for verdict, word in _WORDS.items() if counts[verdict]
            )
            more = f" Shown are {len(shown)}, the widest gaps first; --format csv lists all." * (
                shown is not rows
            )
            summaries.append(f"{name}: {text}.{more}")
    draw_grid(screen, ["name", "predicted", "observed", "gap", "verdict"], lines, left=["name", "verdict"])
    screen.line()
    for summary in summaries:
        screen.paragraph(summary)
    screen.paragraph("Ranges that overlap do not show that the model is right.", "dim")
    return screen.text()


def _line(label: str, row: Mapping[str, Any]) -> list[str]:
    ends = [row[f"{side}_{end}"] for side in ("predicted", "observed") for end in ("lower", "upper")]
    finite = sorted({end for end in ends if end is not None and math.isfinite(end)})
    # Enough digits to show a gap, and to tell the ends apart.
    detail = row["gap"] or (finite[-1] - finite[0] if finite else 0)
    largest = max(map(abs, finite), default=0)
    digits = min(15, max(4, math.ceil(math.log10(largest / detail)) + 2)) if 0 < detail < math.inf else 4
    # Whole numbers of up to nine digits read better than powers of ten.
    digits = max(digits, len(f"{largest:.0f}")) if largest < 1e9 else digits
    texts = ["?" if end is None else f"{end:z.{digits}g}" for end in ends]
    ranges = [low if low == high else f"{low} to {high}" for low, high in (texts[:2], texts[2:])]
    return [label, *ranges, "" if row["gap"] is None else f"{row['gap']:.4g}", _WORDS[row["verdict"]]]
