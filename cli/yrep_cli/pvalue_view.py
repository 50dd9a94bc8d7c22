"""The p-value table on a terminal."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from yrep.checks.comparison import Row
from yrep.errors import counted
from yrep.language.spelling import printable
from yrep.results.extremes import EXTREME, is_extreme, rank
from yrep.results.result import FitResult, Result, StatisticValues
from yrep_cli.histogram import BINS, histogram
from yrep_cli.screen import WIDTH, Screen

MOST_GROUPS = 12
SHOWN_OF_MANY = 8
_TIED_SHARE = 0.1
_HEADER = ("statistic", "observed", "replicates 5-95%", "histogram", "P(rep ≥ obs)")
_CALIBRATED = "calib."
_TIES = "many replicates tie with the observed value, and ties count in both tails"
_BY_DRAW = "uses parameters: shown are the mean obs, and the histogram of rep - obs"


@dataclass
class _Line:
    name: str
    observed: str
    interval: str
    histogram: Text
    p: str
    extreme: bool
    calibrated: str


def render(result: Result) -> str:
    screen = Screen()
    for i, fit in enumerate(fit for fit in result.fits if fit.statistics):
        if i:
            screen.line()
        _fit(screen, fit)
    rows = [row for fit in result.fits for row in fit.rows]
    if any(row["p_value"] is not None for row in rows):
        sampled = any(row["mcse"] for row in rows)
        legend = "│ is the observed value; " + ("± is" if sampled else "there is no") + " Monte Carlo error."
        if any(map(is_extreme, rows)):
            legend += f" * marks a value in the outer {EXTREME / 2:.1%} at either end, before any adjustment."
        if any(row.get("p_calibrated") is not None for row in rows):
            legend += (
                f" {_CALIBRATED} is p_calibrated: the share of refitted replicates whose own P(rep ≥ obs) is at"
                " most this one."
            )
        screen.line()
        screen.paragraph(legend + " A moderate p-value does not show that the model is right.", "dim")
    return screen.text()


def _fit(screen: Screen, fit: FitResult) -> None:
    if fit.fit:
        screen.paragraph(fit.fit, "bold")
    screen.paragraph(f"{len(fit.chains)} {fit.reference}", lead="Reference: ")
    for key in ("kept", "redrawn") if fit.simulated else ():
        screen.paragraph(fit.account[key], lead=f"{key.capitalize() + ':':11}")
    footnotes: dict[str, int] = {}
    for variable, statistics in groupby(fit.statistics, lambda each: each.variable):
        listed = list(statistics)
        everywhere = [
            n for n in listed[0].rows[0]["notes"] if all(n in r["notes"] for s in listed for r in s.rows)
        ]
        lines = [line for each in listed for line in _lines(each, fit, everywhere, footnotes)]
        screen.line()
        records = f" ({counted(fit.n_records[variable], 'record')})" if variable in fit.n_records else ""
        screen.paragraph(f"Outcome: {variable}{records}")
        _table(screen, lines)
        for note in everywhere:
            if note not in fit.notes:
                screen.paragraph(note, "yellow", "Note: ")
    if footnotes or fit.notes:
        screen.line()
    for note, number in footnotes.items():
        screen.paragraph(note, "", f"[{number}] ")
    for note in fit.notes:
        screen.paragraph(note, "yellow", "Note: ")


def _lines(
    values: StatisticValues, fit: FitResult, everywhere: list[str], footnotes: dict[str, int]
) -> Iterator[_Line | str]:
    def notes_of(row: Row) -> list[str]:
        tied = row["p_value"] is not None and row["p_value"] + row["p_lower"] - 1 > _TIED_SHARE
        own = [note for note in row["notes"] if note not in everywhere]
        return own + [_TIES] * tied + [_BY_DRAW] * (len(values.observed) > 1)

    def named(name: str, notes: list[str]) -> str:
        numbers = sorted(footnotes.setdefault(note, len(footnotes) + 1) for note in notes)
        return printable(name) + (f" [{','.join(map(str, numbers))}]" if numbers else "")

    rows = values.rows
    shown = list(range(len(rows)))
    if len(rows) > MOST_GROUPS:
        shown = sorted(shown, key=lambda i: rank(rows[i]))[:SHOWN_OF_MANY]
    shared = [note for note in notes_of(rows[shown[0]]) if all(note in notes_of(rows[i]) for i in shown)]
    if values.grouped:
        yield named(values.name, shared)
    for i in shown:
        row = rows[i]
        own = [note for note in notes_of(row) if note not in shared]
        name = "  " + named(row["group"], own) if values.grouped else named(values.name, shared)
        observed, low, high = _numbers(row["observed"], row["rep_q05"], row["rep_q95"])
        picture = histogram(
            values.replicated[:, i],
            values.observed[:, i],
            "bold red" if is_extreme(row) else "bold",
            fit.weights,
        )
        interval = f"{low} to {high}" if low else ""
        yield _Line(name, observed, interval, picture, _p_value(row), is_extreme(row), _calibrated(row, fit))
    if len(shown) < len(rows):
        undefined = sum(row["p_value"] is None for row in rows) - sum(
            rows[i]["p_value"] is None for i in shown
        )
        detail = f"{undefined} undefined" if undefined else "less extreme"
        yield f"  and {len(rows) - len(shown)} more groups ({detail}); --format csv lists them all"


def _p_value(row: Row) -> str:
    p, n = row["p_value"], row["n_rep"]
    if p is None:
        return "-"
    if row["mcse"] == 0:
        return _exact(p, row["p_lower"])
    if p == 0:
        return f"< 1/{n}"
    if p == 1:
        return f"> 1 - 1/{n}" if row["p_lower"] == 0 else "1, with ties"
    digits = max(3, math.ceil(-math.log10(min(row["mcse"], p, 1 - p))))
    return f"{p:.{digits}f} ± {row['mcse']:.{digits}f}"


def _calibrated(row: Row, fit: FitResult) -> str:
    if (p := row.get("p_calibrated")) is None:
        return ""
    n = fit.account["refits"]["n"] - fit.account["refits"]["failed"]
    return f"{p:.{max(2, math.ceil(math.log10(n)))}f}" if p else f"< 1/{n}"


def _exact(p: float, p_lower: float) -> str:
    if p < 0.9995:
        return f"{p:#.3g}" if p > 1e-300 else "< 1e-300"
    # P(rep > obs) rounds to 1, so the other tail says more.
    return f"≥ 1 - {max(p_lower, 1e-300):.2g}" if p_lower < 0.001 else "1.00"


def _numbers(*values: float | None) -> list[str]:
    """One precision for a row: enough to tell the ends of the interval apart."""
    finite = [abs(v) for v in values if v is not None and math.isfinite(v)]
    width = abs(values[-1] - values[-2]) if values[-1] is not None and values[-2] is not None else 0
    largest = max(finite, default=0)
    scale = width if 1e-11 * largest < width < math.inf else largest or 1
    decimals = 0 if all(v == round(v) for v in finite) else max(0, 2 - math.floor(math.log10(scale)))
    digits = max(3, math.floor(math.log10(largest or 1)) - math.floor(math.log10(scale)) + 2)

    def text(value: float | None) -> str:
        if value is None:
            return ""
        plain = f"{value:z.{decimals}f}"
        swamped = value != 0 and abs(value) < 10**-decimals and abs(value) > 1e-11 * largest
        return f"{value:.{digits}g}" if len(plain) > max(8, digits + 3) or swamped else plain

    return [text(value) for value in values]


def _table(screen: Screen, lines: list[_Line | str]) -> None:
    rows = [line for line in lines if isinstance(line, _Line)]
    observed = max(len(_HEADER[1]), *(len(row.observed) for row in rows))
    interval = max(len(_HEADER[2]), *(len(row.interval) for row in rows))
    p = max(len(_HEADER[4]), *(len(row.p) for row in rows))
    last = max(len(row.calibrated) for row in rows)
    last = last and 1 + max(last, len(_CALIBRATED))
    room = WIDTH - observed - interval - p - last - 8
    # The histogram gives way before a number does.
    pictured = room - (BINS + 3) >= len(_HEADER[0])
    room -= BINS + 3 if pictured else 0
    name = max(len(_HEADER[0]), *(cell_len(row.name) for row in rows if cell_len(row.name) <= room), 0)

    def draw(row: _Line, style: str) -> None:
        label = row.name
        if cell_len(label) > name:
            _heading(screen, label, style)
            label = ""
        picture = Text("  ") + row.histogram if pictured else Text()
        left = f"{set_cell_size(label, name)}  {row.observed:>{observed}}  {row.interval:>{interval}}"
        right = f"  {row.p:>{p}}" + (" *" if row.extreme else "  " if last else "")
        right += f"{row.calibrated or '-':>{last}}" if last else ""
        screen.line(Text.assemble((left, style), picture, (right, style)))

    pictures = Text(f"{_HEADER[3]:{BINS + 1}}", "underline")
    draw(_Line(*_HEADER[:3], pictures, _HEADER[4], False, _CALIBRATED), "underline")
    for line in lines:
        if isinstance(line, str):
            _heading(screen, line, "")
        else:
            draw(line, "bold" if line.extreme else "")


def _heading(screen: Screen, text: str, style: str) -> None:
    screen.paragraph(text.removeprefix("  "), style, "  " if text.startswith("  ") else "")
