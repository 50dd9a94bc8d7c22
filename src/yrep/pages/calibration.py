"""What the tests of calibration show, in plain words."""

import math
from collections.abc import Iterator

import numpy as np

from yrep.checks.pointwise import numbers, sections
from yrep.figures.calibration import evenness_notes
from yrep.figures.words import number, percent
from yrep.language.arrays import Floats
from yrep.pages.findings import Finding, Row
from yrep.results.extremes import EXTREME
from yrep.results.result import FitResult

# In standard errors of independent records: how far from a half the share above the median is called a bias.
_BIASED = 3


def findings(fit: FitResult) -> list[Finding]:
    return [finding for finding, expected in _departures(fit) if not expected]


def expected(fit: FitResult) -> list[Finding]:
    """Departures of the kind that this check gives under the true model too."""
    return [finding for finding, expected in _departures(fit) if expected]


def _departures(fit: FitResult) -> Iterator[tuple[Finding, bool]]:
    table = fit.tables.get("calibration", ())
    for variable in dict.fromkeys(row["variable"] for row in table):
        rows = [row for row in table if row["variable"] == variable and row["p_value"] is not None]
        intervals = sorted(
            (row for row in rows if row["check"] == "coverage"), key=lambda row: row["p_value"]
        )
        # The four levels are four chances of a small p-value.
        off = [row for row in intervals if row["p_value"] < EXTREME / len(intervals)]
        reasons = evenness_notes(fit, variable)
        narrow = [row for row in off if row["observed"] < row["level"]]
        # Where wide intervals are to be expected, they must not hide narrow ones.
        off = narrow if reasons and narrow else off
        bunched = bool(
            reasons and intervals and not narrow and intervals[0]["observed"] > intervals[0]["level"]
        )
        bunched = bunched and intervals[0]["p_value"] < EXTREME
        why = "".join(f" That need not be a misfit, since {reason}." for reason in reasons if bunched)
        pit, is_ordered = _pits(fit, variable)
        # Labels without an order have no intervals, and no sides.
        off = off if is_ordered else []
        if off:
            yield _coverage(off[0], why), bunched
        for row in rows:
            if row["check"] == "uniformity" and row["p_value"] < EXTREME:
                bias = _bias(pit, variable) if is_ordered else ""
                if bias or not (bunched and off):
                    yield _uniformity(row, bias, "" if bias else why), bunched and not bias


def _coverage(row: Row, why: str) -> Finding:
    kind = "miss too often" if row["observed"] < row["level"] else "are too wide"
    intervals = f"the {row['level']:.0%} predictive intervals of {row['variable']}"
    held = f"hold {percent(row['observed'])} of the records."
    lead = f"{intervals} {held}" if why else f"{intervals} {kind}: they {held}"
    return Finding((row["p_value"], 1), lead, f"The binomial test of that coverage gives {_p(row)}.{why}")


def _uniformity(row: Row, bias: str, why: str) -> Finding:
    lead = (
        bias or f"the records of {row['variable']} do not fall evenly through their predictive distributions."
    )
    return Finding((row["p_value"], 2), lead, f"The test that their PITs are uniform gives {_p(row)}.{why}")


def _pits(fit: FitResult, variable: str) -> tuple[Floats, bool]:
    """The records' PITs, and whether the outcome has quantiles."""
    table = fit.tables["pointwise"]
    own = next(rows for name, scope, rows in sections(table) if (name, scope) == (variable, "pointwise"))
    pit = numbers(table, "pit")[own]
    return pit[~np.isnan(pit)], not np.isnan(numbers(table, "q50")[own]).all()


def _bias(pit: Floats, variable: str) -> str:
    """Empty unless the records lie plainly to one side."""
    upper = float((pit > 0.5).mean())
    if abs(upper - 0.5) <= _BIASED * 0.5 / math.sqrt(len(pit)):
        return ""
    side = "upper" if upper > 0.5 else "lower"
    share = percent(max(upper, 1 - upper))
    return f"{share} of the records of {variable} fall in the {side} half of their predictive distributions."


def _p(row: Row) -> str:
    return "p < 0.0001" if row["p_value"] < 1e-4 else f"p = {number(row['p_value'], 2)}"
