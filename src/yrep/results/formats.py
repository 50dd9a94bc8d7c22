"""The columns of a table of results as text, and back."""

import csv
import io
import json
import math
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np

from yrep.language.spelling import as_markdown, guarded, unguarded

_ROWS_AT_ONCE, _ROWS_READ = 8192, 512
SHOWN_ROWS, END_ROWS = 60, 10
# The columns of any table that hold labels, however much one looks like a number.
_TEXT = {
    *("fit", "check", "reference", "variable", "statistic", "group", "note", "score", "scope", "unit"),
    *("better", "id", "fold", "origin", "name", "record", "verdict"),
}
# Each is a list of cells, or an array in which NaN is an empty cell.
Columns = dict[str, Any]


def n_rows(columns: Columns) -> int:
    return len(next(iter(columns.values()), ()))


def listed(values: Any) -> list[Any]:
    if isinstance(values, list):
        return values
    cells: list[Any] = values.tolist()
    for at in np.flatnonzero(values != values).tolist():
        cells[at] = None
    return cells


def delimited(columns: Columns, separator: str) -> Iterator[str]:
    quoted = partial(_quoted, separator)
    yield separator.join(map(quoted, columns)) + "\n"
    for rows in _written(columns, quoted, str, ""):
        yield "\n".join(map(separator.join, rows)) + "\n"


def as_json(columns: Columns) -> Iterator[str]:
    text = json.JSONEncoder(ensure_ascii=False).encode
    form = "{" + ", ".join(text(name).replace("%", "%%") + ": %s" for name in columns) + "}"
    yield "[\n"
    for i, rows in enumerate(_written(columns, text, _json_number, "null")):
        yield (",\n" if i else "") + ",\n".join(form % row for row in rows)
    yield "\n]\n"


def markdown(columns: Columns) -> Iterator[str]:
    used = _used(columns)
    rule = [":--" if name in _TEXT else "--:" for name in used]
    for rows in chain([[list(used), rule]], _written(used, as_markdown, _rounded, "")):
        yield "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _written(
    columns: Columns, text: Callable[[str], str], number: Callable[[Any], str], empty: str
) -> Iterator[Iterable[Sequence[str]]]:
    """Runs of rows of text. They are made a column at a time, which is several times faster than by row."""

    def written(cell: Any) -> str:
        return empty if cell is None else text(cell) if isinstance(cell, str) else number(cell)

    def column(cells: list[Any]) -> list[str]:
        kinds = set(map(type, cells))
        if len(kinds - {type(None)}) > 1:
            # 1 equals 1.0, but is written otherwise.
            return list(map(written, cells))
        return _converted(cells, number if kinds <= {int, float} else written)

    for start in range(0, n_rows(columns), _ROWS_AT_ONCE):
        yield zip(
            *(column(listed(cells[start : start + _ROWS_AT_ONCE])) for cells in columns.values()),
            strict=True,
        )


def _used(columns: Columns) -> Columns:
    return {name: cells for name, cells in columns.items() if any(c not in (None, "") for c in listed(cells))}


def html(columns: Columns) -> str:
    """Like Markdown, but a long table shows only its two ends."""
    used, n = _used(columns), n_rows(columns)

    def line(tag: str, cells: Iterable[Any]) -> str:
        sides = ("left" if name in _TEXT else "right" for name in used)
        parts = (
            f'<{tag} style="text-align: {side}">{_html(cell)}</{tag}>'
            for cell, side in zip(cells, sides, strict=True)
        )
        return f"<tr>{''.join(parts)}</tr>\n"

    is_long = n > SHOWN_ROWS
    shown = (
        [*listed(cells[:END_ROWS]), "…", *listed(cells[-END_ROWS:])] if is_long else listed(cells)
        for cells in used.values()
    )
    body = "".join(line("td", row) for row in zip(*shown, strict=True))
    count = f"<p>{n} rows</p>\n" if is_long or not n else ""
    return f"<table>\n<thead>{line('th', used)}</thead>\n<tbody>\n{body}</tbody>\n</table>\n{count}"


def read_csv(content: bytes, without: Container[str]) -> Iterator[Columns]:
    """What `delimited` wrote, some rows at a time. The first piece has none."""
    # StringIO would hold four bytes for each character.
    rows = csv.reader(io.TextIOWrapper(io.BytesIO(content), "utf-8", "surrogateescape", newline=""))
    (header,) = islice(rows, 1)
    yield {name: [] for name in header if name not in without}
    while some := list(islice(rows, _ROWS_READ)):
        yield {
            name: _converted(texts, unguarded) if name in _TEXT else _numbers(texts)
            for name, texts in zip(header, zip(*some, strict=True), strict=True)
            if name not in without
        }


def _converted(cells: Sequence[Any], convert: Callable[[Any], Any]) -> list[Any]:
    """Most columns have few distinct cells, and each of those is converted once."""
    distinct = set(cells)
    if 2 * len(distinct) > len(cells):
        return list(map(convert, cells))
    # 0.0 equals -0.0.
    known = {cell: convert(cell) for cell in distinct if cell != 0}
    return [known[cell] if cell in known else convert(cell) for cell in cells]


def _quoted(separator: str, label: str) -> str:
    text = guarded(label)
    if separator in text or '"' in text or "\n" in text or "\r" in text:
        return '"' + text.replace('"', '""') + '"'
    return text


def _numbers(cells: Sequence[str]) -> Any:
    """An array if none is empty or whole, since a whole number keeps the type that it was written in."""
    if "." in cells[0] and all(cells):
        values = np.fromiter(map(float, cells), float, len(cells))
        if (values > np.floor(values)).all():
            return values
    return _converted(cells, _number)


def _number(cell: str) -> float | None:
    return (int if cell.lstrip("-").isdecimal() else float)(cell) if cell else None


def _json_number(cell: Any) -> str:
    if not isinstance(cell, float):
        return json.dumps(cell)
    return str(cell) if math.isfinite(cell) else "null" if math.isnan(cell) else f'"{cell}"'


def _rounded(cell: Any) -> str:
    return "" if cell is None else f"{cell:.6g}" if isinstance(cell, float) else str(cell)


def _html(cell: Any) -> str:
    from html import escape

    # A notebook sets text between dollar signs as a formula, but not across elements.
    return escape(_rounded(cell)).replace("$", "<span>$</span>")
