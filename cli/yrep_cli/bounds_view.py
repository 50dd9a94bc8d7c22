"""The table of `bounds` on a terminal."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from heapq import nsmallest
from typing import Any

from yrep.checks.bounds import INCOMPATIBLE, NOT_EXCLUDED
from yrep.results.result import Result
from yrep_cli.grid import draw_grid
from yrep_cli.screen import Screen

MOST_RECORDS = 12
SHOWN_OF_MANY = 8
_RANGE_WIDTH = 22
_WORDS = {INCOMPATIBLE: "incompatible", NOT_EXCLUDED: "not excluded", "": "undecided"}


def render(result: Result) -> str:
    screen = Screen()
    lines, summaries = [], []
    table = result.bounds
    names, gaps, verdicts = map(table.column, ("name", "gap", "verdict"))
    stop = 0
    for name, size in Counter(names).items():
        rows = range(stop, stop := stop + size)
        shown: Sequence[int] = rows
        if len(rows) > MOST_RECORDS:
            shown = nsmallest(SHOWN_OF_MANY, rows, lambda i: -gaps[i] if gaps[i] else bool(verdicts[i]))
        lines += [_line(f"{name} {table[i]['record']}".strip(), table[i]) for i in shown]
        if len(rows) > 1:
            counts = Counter(verdicts[rows[0] : rows[-1] + 1])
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
    digits = math.ceil(math.log10(largest) - math.log10(detail)) + 2 if 0 < detail < math.inf else 0
    # Whole numbers of up to nine digits read better than powers of ten.
    digits = min(15, max(4, digits, len(f"{largest:.0f}") * (largest < 1e9)))
    ranges = _range(ends[0], ends[1], digits), _range(ends[2], ends[3], digits)
    return [label, *ranges, "" if row["gap"] is None else f"{row['gap']:.4g}", _WORDS[row["verdict"]]]


def _range(low: float | None, high: float | None, digits: int) -> str:
    """By its ends if they fit, else by its middle, else with fewer digits."""
    forms = [" to ".join(dict.fromkeys("?" if end is None else f"{end:z.{digits}g}" for end in (low, high)))]
    if low is not None and high is not None and high - low < abs(low) / 100:
        forms.append(f"{low / 2 + high / 2:.{digits}g} ± {(high - low) / 2:.2g}")
    return next((form for form in forms if len(form) <= _RANGE_WIDTH), "") or _range(low, high, digits - 1)
