"""A table of results, and its text formats."""

import csv
import io
import json
import math
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from yrep.language.spelling import as_markdown, guarded, unguarded

FORMAT_VERSION = 1
_ROWS_AT_ONCE = 8192
_SHOWN_ROWS, _END_ROWS = 60, 10

# Text with none of these is neither quoted nor a formula.
_NEEDS_CARE = re.compile(r'[-+=@"\t\r\n]')
# The columns of any table that hold labels, however much one looks like a number.
_TEXT = {
    "fit",
    "check",
    "reference",
    "variable",
    "statistic",
    "group",
    "note",
    "score",
    "scope",
    "unit",
    "better",
}
_TEXT |= {"id", "fold", "origin", "name", "record", "verdict"}


class Table(Sequence[Mapping[str, Any]]):
    """Rows as mappings from column names to text, numbers, or None for an empty cell."""

    def __init__(self, columns: Sequence[str], rows: Sequence[Mapping[str, Any]] = ()) -> None:
        self._cells = {name: [row.get(name) for row in rows] for name in columns}

    @classmethod
    def of_columns(cls, columns: Mapping[str, Any]) -> "Table":
        """From lists or arrays, in which NaN is an empty cell. A single value fills its column."""
        lists = {name: _as_cells(each) for name, each in columns.items()}
        n_rows = max((len(each) for each in lists.values() if isinstance(each, list)), default=0)
        table = cls(())
        table._cells = {
            name: each if isinstance(each, list) else [each] * n_rows for name, each in lists.items()
        }
        return table

    @classmethod
    def stacked(cls, tables: Sequence["Table"]) -> "Table":
        """One below the other, with every column that any of them has."""
        result = cls(list(dict.fromkeys(name for table in tables for name in table.columns)))
        for name, cells in result._cells.items():
            for table in tables:
                cells += table.column(name)
        return result

    @property
    def columns(self) -> list[str]:
        return list(self._cells)

    def column(self, name: str) -> list[Any]:
        """Its cells; empty ones if there is no such column."""
        return self._cells.get(name) or [None] * len(self)

    def take(self, rows: Sequence[int]) -> "Table":
        return Table.of_columns({name: [cells[i] for i in rows] for name, cells in self._cells.items()})

    def __len__(self) -> int:
        return len(next(iter(self._cells.values()), ()))

    def __getitem__(self, index: Any) -> Any:
        at = range(len(self))[index]
        if isinstance(at, range):
            return [self[i] for i in at]
        return {name: cells[at] for name, cells in self._cells.items()}

    def __repr__(self) -> str:
        if len(self) <= _SHOWN_ROWS:
            return self.to_markdown()
        return f"{self.take(range(_END_ROWS)).to_markdown()}and {len(self) - _END_ROWS} more rows\n"

    def to_csv(self, separator: str = ",") -> str:
        """Numbers keep every digit."""
        lines = [separator.join(_csv_cells(self.columns, separator))]
        for start in range(0, len(self), _ROWS_AT_ONCE):
            part = (
                _csv_cells(cells[start : start + _ROWS_AT_ONCE], separator) for cells in self._cells.values()
            )
            lines.append("\n".join(map(separator.join, zip(*part, strict=True))))
        return "\n".join([*lines, ""])

    @classmethod
    def from_csv(cls, text: str) -> "Table":
        """What `to_csv` wrote of a table of results. Raises ValueError for anything else."""
        header, *rows = csv.reader(io.StringIO(text, newline=""))
        columns = zip(header, *rows, strict=True)
        return cls.of_columns(
            {name: list(map(unguarded if name in _TEXT else _number, cells)) for name, *cells in columns}
        )

    def to_json(self) -> str:
        """JSON has no infinity, so that becomes the text "inf" or "-inf"."""
        rows = (
            {name: str(cell) if cell in (math.inf, -math.inf) else cell for name, cell in row.items()}
            for row in self
        )
        return "[\n" + ",\n".join(json.dumps(row, ensure_ascii=False) for row in rows) + "\n]\n"

    def to_markdown(self) -> str:
        """Six significant digits, and no column that is empty throughout."""
        used = self._used()
        rule = [":--" if name in _TEXT else "--:" for name in used]
        lines = [used, rule, *([_markdown(row[name]) for name in used] for row in self)]
        return "".join(f"| {' | '.join(line)} |\n" for line in lines)

    def _used(self) -> list[str]:
        return [name for name, cells in self._cells.items() if any(cell not in (None, "") for cell in cells)]

    def _repr_html_(self) -> str:
        """For a notebook: like Markdown, but a long table shows only its two ends."""
        used, n = self._used(), len(self)

        def line(tag: str, cells: Mapping[str, Any]) -> str:
            sides = ("left" if name in _TEXT else "right" for name in used)
            parts = (
                f'<{tag} style="text-align: {side}">{_html(cells[name])}</{tag}>'
                for name, side in zip(used, sides, strict=True)
            )
            return f"<tr>{''.join(parts)}</tr>\n"

        is_long = n > _SHOWN_ROWS
        rows = [*self[:_END_ROWS], dict.fromkeys(used, "…"), *self[-_END_ROWS:]] if is_long else self
        head, body = line("th", {name: name for name in used}), "".join(line("td", row) for row in rows)
        count = f"<p>{n} rows</p>\n" if is_long or not n else ""
        return f"<table>\n<thead>{head}</thead>\n<tbody>\n{body}</tbody>\n</table>\n{count}"

    def to_pandas(self) -> Any:
        import pandas

        return pandas.DataFrame(self._cells)

    def formatted(self, name: str) -> str:
        if name in ("csv", "tsv"):
            return self.to_csv("," if name == "csv" else "\t")
        return self.to_json() if name == "json" else self.to_markdown()


def _as_cells(values: Any) -> Any:
    if isinstance(values, np.ndarray) and values.ndim and values.dtype != object:
        cells = values.tolist()
        for at in np.flatnonzero(values != values).tolist():
            cells[at] = None
        return cells
    values = values.tolist() if hasattr(values, "tolist") else values
    if isinstance(values, list):
        return [cell if cell == cell else None for cell in values]
    return values if values == values else None


def _csv_cells(cells: list[Any], separator: str) -> list[str]:
    """A whole column at a time, which is several times faster than the csv module with a call for each cell."""
    types = set(map(type, cells))
    if types <= {float, int, type(None)}:
        return ["" if cell is None else repr(cell) for cell in cells]
    if types == {str} and not _NEEDS_CARE.search("".join(cells).replace(separator, '"')):
        return cells

    @lru_cache(maxsize=None, typed=True)
    def written(cell: Any) -> str:
        if not isinstance(cell, str):
            return "" if cell is None else str(cell)
        text = guarded(cell)
        return (
            '"' + text.replace('"', '""') + '"' if any(mark in text for mark in f'"\r\n{separator}') else text
        )

    return list(map(written, cells))


def _number(cell: str) -> float | None:
    return (int if cell.lstrip("-").isdecimal() else float)(cell) if cell else None


def _rounded(cell: Any) -> str:
    return "" if cell is None else f"{cell:.6g}" if isinstance(cell, float) else str(cell)


def _html(cell: Any) -> str:
    import html

    # A notebook sets text between dollar signs as a formula, but not across elements.
    return html.escape(_rounded(cell)).replace("$", "<span>$</span>")


def _markdown(cell: Any) -> str:
    return as_markdown(cell) if isinstance(cell, str) else _rounded(cell)
