"""The table of `compare` on a terminal."""

import math
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

from yrep.results.result import Result
from yrep.scoring.scores import SCORES
from yrep_cli.footnotes import Footnotes
from yrep_cli.grid import draw_grid
from yrep_cli.score_view import WITHHELD
from yrep_cli.screen import Screen


def render(result: Result) -> str:
    screen, footnotes = Screen(), Footnotes(result.compare)
    scoring = result.fits[0].account["scoring"]
    by = scoring["by"] or scoring["time"]
    screen.paragraph(
        f"{WITHHELD[scoring['unit']]}{f' ({by})' if by else ''}, by {scoring['method']}", lead="Withheld: "
    )
    for (score, scope), together in groupby(result.compare, lambda row: (row["score"], row["scope"])):
        rows = list(together)
        screen.line()
        screen.paragraph(f"{score}, {scope} ({SCORES[score].better} is better)", "bold")
        lines = []
        for row, numbers in zip(rows, _numbers(rows), strict=True):
            weight = ["" if row["weight"] is None else f"{row['weight']:.2f}"] * (score == "log")
            lines.append(
                [row["fit"], *numbers, _probability(row["p_worse"]), *weight, footnotes.marks(row["note"])]
            )
        header = ["model", "total", "diff", "se_diff", "p_worse", *["weight"] * (score == "log")]
        draw_grid(
            screen, [*header, "notes" * any(line[-1] for line in lines)], lines, left=["model", "notes"]
        )
    footnotes.show(screen)
    screen.paragraph("diff is the total minus the best. The best of these models may still fit badly.", "dim")
    return screen.text()


def _numbers(rows: Sequence[Mapping[str, Any]]) -> list[list[str]]:
    """One precision for a table: two digits of the smallest standard error."""
    cells = [[row[name] for name in ("total", "diff", "se_diff")] for row in rows]
    sizes = ([abs(row[i]) for row in cells if row[i] and math.isfinite(row[i])] for i in (2, 1, 0))
    decimals = max(1, 1 - math.floor(math.log10(min(next(filter(None, sizes), [1])))))

    def text(value: float | None) -> str:
        plain = "" if value is None else f"{value:z.{decimals}f}"
        return plain if len(plain) <= 11 else f"{value:.5g}"

    return [list(map(text, row)) for row in cells]


def _probability(p: float | None) -> str:
    return "" if p is None else "> 0.99" if p > 0.99 else f"{p:.2f}"
