"""What the tests of calibration show, in plain words."""

import math
from collections.abc import Iterator

import numpy as np

from yrep.figures.subjects import Subject
from yrep.figures.words import number, percent, prose
from yrep.pages.findings import Finding, Row
from yrep.results.evenness import why_too_even
from yrep.results.extremes import EXTREME

# In standard errors of independent records: how far from a half the share above the median is called a bias.
_BIASED = 3


def findings(subject: Subject) -> Iterator[Finding]:
    table = subject.fit.tables.get("calibration", ())
    rows = [row for row in table if row["variable"] == subject.variable and row["p_value"] is not None]
    if not any(row["p_value"] < EXTREME for row in rows):
        return
    intervals = sorted((row for row in rows if row["check"] == "coverage"), key=lambda row: row["p_value"])
    # The four levels are four chances of a small p-value.
    off = [row for row in intervals if row["p_value"] < EXTREME / len(intervals)]
    narrow = [row for row in off if row["observed"] < row["level"]]
    reason, why = why_too_even(subject.result.check, subject.fit.reference), ""
    if reason and narrow:
        # Where wide intervals are to be expected, they must not hide narrow ones.
        off = narrow
    elif reason and intervals[0]["p_value"] < EXTREME and intervals[0]["observed"] > intervals[0]["level"]:
        why = f" That need not be a misfit, since {prose(reason)}."
    # Labels without an order have no intervals, and no sides.
    off, bias = (off, _bias(subject)) if subject.has("q50") else ([], "")
    if off:
        yield _coverage(off[0], why)
    for row in rows:
        if row["check"] == "uniformity" and row["p_value"] < EXTREME and (bias or not (why and off)):
            yield _uniformity(row, bias, "" if bias else why)


def _coverage(row: Row, why: str) -> Finding:
    kind = "miss too often" if row["observed"] < row["level"] else "are too wide"
    intervals = f"the {row['level']:.0%} predictive intervals of {row['variable']}"
    held = f"hold {percent(row['observed'])} of the records."
    lead = f"{intervals} {held}" if why else f"{intervals} {kind}: they {held}"
    detail = f"The binomial test of that coverage gives {_p(row)}.{why}"
    return Finding((row["p_value"], 1), lead, detail, expected=bool(why))


def _uniformity(row: Row, bias: str, why: str) -> Finding:
    lead = (
        bias or f"the records of {row['variable']} do not fall evenly through their predictive distributions."
    )
    detail = f"The test that their PITs are uniform gives {_p(row)}.{why}"
    return Finding((row["p_value"], 2), lead, detail, expected=bool(why))


def _bias(subject: Subject) -> str:
    """Empty unless the records lie plainly to one side."""
    pit, variable = subject.pointwise("pit"), subject.variable
    pit = pit[~np.isnan(pit)]
    upper = float((pit > 0.5).mean())
    if abs(upper - 0.5) <= _BIASED * 0.5 / math.sqrt(len(pit)):
        return ""
    side = "upper" if upper > 0.5 else "lower"
    share = percent(max(upper, 1 - upper))
    return f"{share} of the records of {variable} fall in the {side} half of their predictive distributions."


def _p(row: Row) -> str:
    return "p < 0.0001" if row["p_value"] < 1e-4 else f"p = {number(row['p_value'], 2)}"
