"""A table of results, and its text formats."""

import csv
import io
import json
import math
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import chain, islice
from typing import Any

import numpy as np

from yrep.errors import YrepError
from yrep.language.spelling import as_markdown, guarded, unguarded

FORMAT_VERSION = 1
_ROWS_AT_ONCE, _ROWS_READ = 8192, 512
_MOST_REMEMBERED = 250_000
_SHOWN_ROWS, _END_ROWS = 60, 10

# The columns of any table that hold labels, however much one looks like a number.
_TEXT = {
    *("fit", "check", "reference", "variable", "statistic", "group", "note", "score", "scope", "unit"),
    *("better", "id", "fold", "origin", "name", "record", "verdict"),
}


class Table(Sequence[Mapping[str, Any]]):
    """Rows as mappings from column names to text, numbers, or None for an empty cell."""

    def __init__(self, columns: Sequence[str], rows: Sequence[Mapping[str, Any]] = ()) -> None:
        cells = list(chain.from_iterable(map(row.get, columns) for row in rows))
        # An array stays one until its cells are asked for, since as objects they take five times the room.
        self._cells: dict[str, Any] = {name: cells[i :: len(columns)] for i, name in enumerate(columns)}

    @classmethod
    def of_columns(cls, columns: Mapping[str, Any]) -> "Table":
        """From lists or arrays, in which NaN is an empty cell. A single value fills its column."""
        held = {name: each.copy() if _is_array(each) else _as_cells(each) for name, each in columns.items()}
        long = {name: each for name, each in held.items() if isinstance(each, list | np.ndarray)}
        n_rows = max(map(len, long.values()), default=0)
        table = cls(())
        table._cells = {name: each if name in long else [each] * n_rows for name, each in held.items()}
        return table

    @classmethod
    def stacked(cls, tables: Sequence["Table"]) -> "Table":
        """One below the other, with every column that any of them has."""
        result = cls(list(dict.fromkeys(name for table in tables for name in table.columns)))
        for name in result.columns:
            parts = [table._cells.get(name, [None] * len(table)) for table in tables]
            if all(_is_array(each) and each.dtype.kind == parts[0].dtype.kind for each in parts):
                result._cells[name] = np.concatenate(parts)
            else:
                result._cells[name] = list(chain.from_iterable(map(_listed, parts)))
        return result

    @property
    def columns(self) -> list[str]:
        return list(self._cells)

    def column(self, name: str) -> list[Any]:
        """Its cells; empty ones if there is no such column."""
        if name not in self._cells:
            return [None] * len(self)
        cells = self._cells[name] = _listed(self._cells[name])
        return cells

    def take(self, rows: Sequence[int]) -> "Table":
        at = np.asarray(rows, np.intp)
        taken = Table(())
        taken._cells = {
            name: cells[at] if _is_array(cells) else list(map(cells.__getitem__, rows))
            for name, cells in self._cells.items()
        }
        return taken

    def __len__(self) -> int:
        return len(next(iter(self._cells.values()), ()))

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, str):
            remedy = f"Write .column({index!r}), or .to_pandas()[{index!r}]."
            raise YrepError("a table is a list of rows, which have no names", remedy)
        at = range(len(self))[index]
        if isinstance(at, range):
            return list(self._rows([_listed(cells[index]) for cells in self._cells.values()]))
        return self[at : at + 1][0]

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return self._rows(list(map(self.column, self.columns)))

    def _rows(self, columns: Sequence[list[Any]]) -> Iterator[dict[str, Any]]:
        return (dict(zip(self._cells, cells, strict=True)) for cells in zip(*columns, strict=True))

    def __repr__(self) -> str:
        if len(self) <= _SHOWN_ROWS:
            return self.to_markdown()
        return f"{self.take(range(_END_ROWS)).to_markdown()}and {len(self) - _END_ROWS} more rows\n"

    def to_csv(self, separator: str = ",") -> str:
        """Numbers keep every digit."""
        return "".join(self._delimited(separator))

    def to_json(self) -> str:
        """JSON has no infinity, so that becomes the text "inf" or "-inf"."""
        return self.formatted("json")

    def to_markdown(self) -> str:
        """Six significant digits, and no column that is empty throughout."""
        return self.formatted("markdown")

    def formatted(self, name: str) -> str:
        return "".join(self.pieces(name))

    def pieces(self, name: str) -> Iterable[str]:
        """The text of a format, some thousands of rows at a time."""
        if name == "csv":
            return self._csv if len(self) <= _MOST_REMEMBERED else self._delimited(",")
        if name == "tsv":
            return self._delimited("\t")
        return self._json() if name == "json" else self._markdown()

    @cached_property
    def _csv(self) -> list[str]:
        """The main table is both saved and printed."""
        return list(self._delimited(","))

    def _delimited(self, separator: str) -> Iterator[str]:
        quoted = partial(_quoted, separator)
        yield separator.join(map(quoted, self.columns)) + "\n"
        for rows in self._written(self.columns, quoted, str, ""):
            yield "\n".join(map(separator.join, rows)) + "\n"

    def _json(self) -> Iterator[str]:
        text = json.JSONEncoder(ensure_ascii=False).encode
        form = "{" + ", ".join(text(name).replace("%", "%%") + ": %s" for name in self.columns) + "}"
        yield "[\n"
        for i, rows in enumerate(self._written(self.columns, text, _json_number, "null")):
            yield (",\n" if i else "") + ",\n".join(form % row for row in rows)
        yield "\n]\n"

    def _markdown(self) -> Iterator[str]:
        used = self._used()
        rule = [":--" if name in _TEXT else "--:" for name in used]
        for rows in chain([[used, rule]], self._written(used, as_markdown, _rounded, "")):
            yield "".join(f"| {' | '.join(row)} |\n" for row in rows)

    def _written(
        self, names: Sequence[str], text: Callable[[str], str], number: Callable[[Any], str], empty: str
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

        for start in range(0, len(self) if names else 0, _ROWS_AT_ONCE):
            yield zip(
                *(column(_listed(self._cells[name][start : start + _ROWS_AT_ONCE])) for name in names),
                strict=True,
            )

    @classmethod
    def from_csv(cls, content: bytes, without: Container[str] = ()) -> "Table":
        """What `to_csv` wrote of a table of results. Raises ValueError for anything else."""
        # StringIO would hold four bytes for each character.
        rows = csv.reader(io.TextIOWrapper(io.BytesIO(content), "utf-8", "surrogateescape", newline=""))
        (header,) = islice(rows, 1)
        parts = [cls(header)]
        while some := list(islice(rows, _ROWS_READ)):
            parts.append(cls(()))
            parts[-1]._cells = {
                name: _converted(texts, unguarded) if name in _TEXT else _numbers(texts)
                for name, texts in zip(header, zip(*some, strict=True), strict=True)
                if name not in without
            }
        return cls.stacked(parts[1:] or parts)

    def _used(self) -> list[str]:
        return [name for name in self.columns if any(cell not in (None, "") for cell in self.column(name))]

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

        return pandas.DataFrame({name: self.column(name) for name in self.columns})


def _is_array(values: Any) -> bool:
    return isinstance(values, np.ndarray) and values.ndim > 0 and values.dtype != object


def _listed(values: Any) -> list[Any]:
    if isinstance(values, list):
        return values
    cells: list[Any] = values.tolist()
    for at in np.flatnonzero(values != values).tolist():
        cells[at] = None
    return cells


def _as_cells(values: Any) -> Any:
    values = values.tolist() if hasattr(values, "tolist") else values
    if isinstance(values, list):
        return [cell if cell == cell else None for cell in values]
    return values if values == values else None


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
    import html

    # A notebook sets text between dollar signs as a formula, but not across elements.
    return html.escape(_rounded(cell)).replace("$", "<span>$</span>")
