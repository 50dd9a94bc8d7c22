"""The tables of a report: rounded, short enough to read, and with their notes beneath."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from yrep.checks.bounds import INCOMPATIBLE
from yrep.figures.words import number, numbers, percent, prose, shortened, span, told_apart, upper_tail
from yrep.pages.blocks import Listing
from yrep.pages.findings import EACH_END, Row, definition
from yrep.results.extremes import EXTREME, is_extreme, rank
from yrep.results.result import Result
from yrep.results.table import Table

_MOST_NOTES, _LONGEST_TEXT = 40, 60


class Column(NamedTuple):
    title: str
    cell: Callable[[Row], str]
    numeric: bool = True
    # Left out where every row has the same.
    if_varied: bool = False


def _label(name: str, if_varied: bool = False) -> Column:
    return Column(name, lambda row: row[name] or "", False, if_varied)


def _number(name: str, title: str, digits: int = 3) -> Column:
    return Column(title, lambda row: "" if row[name] is None else number(row[name], digits))


def _probability(name: str, title: str) -> Column:
    def cell(row: Row) -> str:
        if (p := row[name]) is None:
            return ""
        return "< 0.0001" if p < 1e-4 else "> 0.99" if p > 0.995 else number(p, 2)

    return Column(title, cell)


def _together(row: Row, *names: str) -> dict[str, str]:
    """One precision for numbers that are compared."""
    known = [name for name in names if row[name] is not None]
    return dict.fromkeys(names, "") | dict(zip(known, numbers(*(row[name] for name in known)), strict=True))


def _span(title: str, low: str, high: str, *others: str) -> Column:
    def cell(row: Row) -> str:
        texts = _together(row, low, high, *others)
        return span(texts[low] or "?", texts[high] or "?") if texts[low] or texts[high] else ""

    return Column(title, cell)


def _listing(
    caption: str,
    table: Table,
    columns: Sequence[Column],
    most: int,
    marked: Callable[[Row], bool] = lambda row: False,
    first: Callable[[], Sequence[int]] | None = None,
    legend: str = "",
) -> Listing:
    """`first` gives the rows in the order in which they deserve the room."""
    notes, at = [legend] if legend else [], list(range(len(table)))
    if len(table) > most:
        at = sorted((first() if first else at)[:most])
        which = "most extreme" if first else "first"
        notes.insert(
            0, f"Shown are the {most} {which} of {len(table)} rows. The results folder has them all."
        )
    rows = [table[i] for i in at]
    footnotes: dict[str, int] = {}

    def references(row: Row) -> str:
        own = (
            footnotes.setdefault(note, len(footnotes) + 1)
            for note in (row.get("note") or "").split("; ")
            if note
        )
        return " ".join(f"[{each}]" for each in sorted(set(own)) if each <= _MOST_NOTES)

    cells = {each: told_apart([each.cell(row) for row in rows], _LONGEST_TEXT) for each in columns}
    cells[Column("notes", references, False)] = list(map(references, rows))
    shown = [
        each
        for each, texts in cells.items()
        if any(texts) and not (each.if_varied and len(set(table.column(each.title))) == 1)
    ]
    n_labels = next((i for i, each in enumerate(shown) if each.numeric), len(shown))
    flags = [marked(row) for row in rows]
    body = [[cells[each][i] for each in shown] for i in range(len(rows))]
    for texts, flag in zip(body, flags, strict=True):
        texts[max((i for i in range(n_labels) if texts[i]), default=0)] += "*" * flag
    notes += [f"[{n}] {shortened(prose(note), 400)}" for note, n in footnotes.items() if n <= _MOST_NOTES]
    return Listing(
        caption, [each.title for each in shown], body, [each.numeric for each in shown], flags, notes
    )


def _pvalues(result: Result, table: Table, most: int) -> Listing:
    def upper(row: Row) -> str:
        return "" if row["p_value"] is None else upper_tail(row).removeprefix("= ")

    def lower(row: Row) -> str:
        return upper({**row, "p_value": row["p_lower"], "p_lower": row["p_value"]})

    def defined(row: Row) -> str:
        text = definition(result, row["statistic"])
        return "" if text in (row["statistic"], f"{row['statistic']}(y)") else text

    columns = [
        *(_label("fit", True), _label("variable", True), _label("statistic"), _label("group")),
        Column("observed", lambda row: _together(row, "observed", "rep_q05", "rep_q95")["observed"]),
        _span("central 90% of replicates", "rep_q05", "rep_q95", "observed"),
        *(
            Column("P(rep≥obs)", upper),
            Column("P(rep≤obs)", lower),
            _number("mcse", "Monte Carlo error", 1),
        ),
        *(_number("p_adjusted", "two-sided, adjusted", 2), _number("p_calibrated", "calibrated", 2)),
        Column("definition", defined, False),
    ]
    rows = list(table)
    legend = f"* The observed value is in the outer {EXTREME:.0%} of the replicates, {EACH_END}, before any adjustment."
    return _listing(
        "Statistics",
        table,
        columns,
        most,
        is_extreme,
        lambda: sorted(range(len(rows)), key=lambda i: rank(rows[i])),
        legend if any(map(is_extreme, rows)) else "",
    )


def _scores(result: Result, table: Table, most: int) -> Listing:
    columns = [
        *(_label("fit", True), _label("variable", True), _label("score"), _label("scope")),
        *(
            _number("total", "total", 5),
            _number("se", "standard error", 2),
            _number("mcse", "Monte Carlo error", 2),
        ),
        *(_number("n_units", "units"), _number("mean", "mean", 4), _label("better")),
    ]
    return _listing("Scores", table, columns, most)


def _calibration(result: Result, table: Table, most: int) -> Listing:
    def check(row: Row) -> str:
        return f"{row['level']:.0%} coverage" if row["level"] else "uniform PITs"

    def observed(row: Row) -> str:
        return percent(row["observed"]) if row["level"] else f"distance {number(row['observed'], 2)}"

    columns = [_label("fit", True), _label("variable", True), Column("check", check, False)]
    columns += [Column("observed", observed), _probability("p_value", "p-value")]
    p = np.array(table.column("p_value"), float)
    return _listing("Calibration", table, columns, most, first=lambda: np.argsort(p, kind="stable").tolist())


def _compare(result: Result, table: Table, most: int) -> Listing:
    columns = [
        *(_label("fit"), _label("score"), _label("scope"), _number("total", "total", 5)),
        *(_number("diff", "difference from the best"), _number("se_diff", "its standard error", 2)),
        *(_probability("p_worse", "P(worse)"), Column("stacking weight", lambda row: _weight(row["weight"]))),
    ]
    return _listing("Comparison", table, columns, most)


def _weight(value: float | None) -> str:
    return "" if value is None else f"{value:.2f}"


def _bounds(result: Result, table: Table, most: int) -> Listing:
    limits = [f"{side}_{end}" for side in ("predicted", "observed") for end in ("lower", "upper")]
    columns = [
        *(
            _label("name"),
            _label("record"),
            _span("predicted", *limits),
            _span("observed", *limits[2:], *limits[:2]),
        ),
        *(
            _number("gap", "gap"),
            Column("verdict", lambda row: (row["verdict"] or "").replace("_", " "), False),
        ),
    ]
    gaps = np.array(table.column("gap"), float)
    return _listing(
        "Admissible ranges",
        table,
        columns,
        most,
        lambda row: row["verdict"] == INCOMPATIBLE,
        lambda: np.argsort(-gaps, kind="stable").tolist(),
        "* The ranges do not meet." * (INCOMPATIBLE in table.column("verdict")),
    )


_LISTINGS = {
    "compare": _compare,
    "bounds": _bounds,
    "scores": _scores,
    "pvalues": _pvalues,
    "calibration": _calibration,
}


def listings(result: Result, most: int) -> list[Listing]:
    """Of at most so many rows each."""
    return [
        make(result, result.tables[name], most) for name, make in _LISTINGS.items() if name in result.tables
    ]
