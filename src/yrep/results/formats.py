"""The columns of a table of results as text, and back."""

import csv
import io
import json
import math
import re
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any, BinaryIO

import numpy as np

from yrep.checks.cells import Cells, Piece, Repeated, encoded
from yrep.inputs.splitting import regular
from yrep.language.spelling import as_markdown, guarded, unguarded

_CHARACTERS_READ = 1 << 18
SHOWN_ROWS, END_ROWS = 60, 10
# The columns of any table that hold labels, however much one looks like a number.
_TEXT = {
    *("fit", "check", "reference", "variable", "statistic", "group", "note", "score", "scope", "unit"),
    *("better", "id", "fold", "origin", "name", "record", "verdict"),
}
# Labels, each ended by NUL, that need neither quotes nor an apostrophe.
_PLAIN = re.compile(r"(?:\w[\w ./:-]*+\0)*+", re.ASCII)
Columns = dict[str, Cells]


def n_rows(columns: Columns) -> int:
    return len(next(iter(columns.values()), ()))


def delimited(columns: Columns, separator: str) -> Iterator[str]:
    quoted = partial(_quoted, separator)
    yield separator.join(map(quoted, columns)) + "\n"
    for rows in _written(columns, quoted, str, "", partial(_is_plain, separator)):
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
    columns: Columns,
    text: Callable[[str], str],
    number: Callable[[Any], str],
    empty: str,
    is_plain: Callable[[list[str]], bool] = lambda cells: False,
) -> Iterator[Iterable[Sequence[str]]]:
    """Runs of rows of text. They are made a column at a time, which is several times faster than by row.

    `is_plain` says whether `text` would leave all of some cells as they are.
    """

    def written(cell: Any) -> str:
        return empty if cell is None else text(cell) if isinstance(cell, str) else number(cell)

    def column(stretch: Cells) -> list[str]:
        if len(stretch.pieces) == 1 and isinstance(stretch.pieces[0], Repeated):
            return [written(stretch[0])] * len(stretch)
        cells = stretch.tolist()
        kinds = set(map(type, cells))
        if len(kinds - {type(None)}) > 1:
            # 1 equals 1.0, but is written otherwise.
            return list(map(written, cells))
        if kinds == {str} and is_plain(cells):
            return cells
        return _converted(cells, number if kinds <= {int, float} else written)

    for stretches in zip(*(cells.stretches() for cells in columns.values()), strict=True):
        yield zip(*map(column, stretches), strict=True)


def _used(columns: Columns) -> Columns:
    return {name: cells for name, cells in columns.items() if not cells.is_blank()}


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
        [*cells.take(range(END_ROWS)), "…", *cells.take(range(n - END_ROWS, n))]
        if is_long
        else cells.tolist()
        for cells in used.values()
    )
    body = "".join(line("td", row) for row in zip(*shown, strict=True))
    count = f"<p>{n} rows</p>\n" if is_long or not n else ""
    return f"<table>\n<thead>{line('th', used)}</thead>\n<tbody>\n{body}</tbody>\n</table>\n{count}"


def read_csv(file: BinaryIO, without: Container[str]) -> Columns:
    """What `delimited` wrote. It closes the file."""
    with io.TextIOWrapper(file, "utf-8", "surrogateescape", newline="") as lines:
        (header,) = islice(csv.reader(lines), 1)
        pieces: dict[str, list[Piece]] = {name: [] for name in header if name not in without}
        while text := lines.read(_CHARACTERS_READ) + lines.readline():
            texts = dict(zip(header, _split(text, lines, len(header)), strict=True))
            made: dict[str, Piece] = {}
            for name, own in pieces.items():
                # A record is mostly its own unit.
                is_id = name == "unit" and "id" in made and texts[name] == texts["id"]
                made[name] = made["id"] if is_id else _piece(texts[name], name in _TEXT)
                _extend(own, made[name])
    return {name: Cells(own) for name, own in pieces.items()}


def _split(text: str, below: Iterable[str], width: int) -> Iterable[Sequence[str]]:
    """The columns of some lines. A label in quotes may run on `below` them."""
    if "\r" not in text and text.endswith("\n") and (columns := regular(text, ",", width)):
        return columns
    own = list(io.StringIO(text, ""))
    reader, rows = csv.reader(chain(own, below)), []
    while reader.line_num < len(own):
        rows.append(next(reader))
    return zip(*rows, strict=True)


def _piece(texts: Sequence[str], are_labels: bool) -> Piece:
    if texts[0] == texts[-1] and texts.count(texts[0]) == len(texts):
        return Repeated((unguarded if are_labels else _number)(texts[0]), len(texts))
    if not are_labels:
        return _numbers(texts)
    joined = "".join(texts)
    labels = _converted(texts, unguarded) if "'" in joined else texts
    # In an array, each would take the room of the longest.
    is_ragged = max(map(len, texts)) > 64 + len(joined) // len(texts)
    return _converted(texts, unguarded) if is_ragged or "\0" in joined else encoded(labels)


def _extend(pieces: list[Piece], new: Piece) -> None:
    last = pieces[-1] if pieces else None
    if isinstance(last, Repeated) and isinstance(new, Repeated) and repr(last.cell) == repr(new.cell):
        pieces[-1] = Repeated(new.cell, len(last) + len(new))
    else:
        pieces.append(new)


def _converted(cells: Sequence[Any], convert: Callable[[Any], Any]) -> list[Any]:
    """Most columns have few distinct cells, and each of those is converted once."""
    sample = cells[::8]
    if len(set(sample)) > 0.9 * len(sample):
        return list(map(convert, cells))
    # 0.0 equals -0.0.
    known = {cell: convert(cell) for cell in set(cells) if cell != 0}
    return [known[cell] if cell in known else convert(cell) for cell in cells]


def _is_plain(separator: str, labels: list[str]) -> bool:
    joined = "\0".join(labels) + "\0"
    return separator not in joined and bool(_PLAIN.fullmatch(joined))


def _quoted(separator: str, label: str) -> str:
    text = guarded(label)
    if separator in text or '"' in text or "\n" in text or "\r" in text:
        return '"' + text.replace('"', '""') + '"'
    return text


def _numbers(cells: Sequence[str]) -> Piece:
    """An array, unless one is an integer, which keeps its type, or is NaN without being empty."""
    values = np.fromiter(
        map(float, cells if all(cells) else [cell or "nan" for cell in cells]), float, len(cells)
    )
    doubtful = {cells[at] for at in np.flatnonzero(~(values > np.floor(values))).tolist()}
    return values if all("." in cell for cell in doubtful - {""}) else _converted(cells, _number)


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
