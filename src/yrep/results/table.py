"""A table of results, and its text formats."""

import csv
import io
import json
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

FORMAT_VERSION = 1

# A spreadsheet runs a cell that starts like this, unless it is a plain number.
_FORMULA = re.compile(r"'*[\t\r]|'*\s*(?:[=@]|[-+](?!(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?$))")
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
        lists = {name: each.tolist() if hasattr(each, "tolist") else each for name, each in columns.items()}
        n_rows = max((len(each) for each in lists.values() if isinstance(each, list)), default=0)
        table = cls(())
        for name, each in lists.items():
            cells = each if isinstance(each, list) else [each] * n_rows
            table._cells[name] = [cell if cell == cell else None for cell in cells]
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
        return self.to_markdown()

    def to_csv(self, separator: str = ",") -> str:
        """Numbers keep every digit."""
        text = io.StringIO()
        writer = csv.writer(text, delimiter=separator, lineterminator="\n")
        writer.writerow(self.columns)
        writer.writerows(zip(*(map(_as_text_cell, cells) for cells in self._cells.values()), strict=True))
        return text.getvalue()

    @classmethod
    def from_csv(cls, text: str) -> "Table":
        """What `to_csv` wrote of a table of results. Raises ValueError for anything else."""
        header, *rows = csv.reader(io.StringIO(text, newline=""))
        columns = zip(header, *rows, strict=True)
        return cls.of_columns(
            {
                name: list(map(_from_text_cell if name in _TEXT else _number, cells))
                for name, *cells in columns
            }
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
        used = [name for name in self.columns if any(cell not in (None, "") for cell in self._cells[name])]
        rule = [":--" if name in _TEXT else "--:" for name in used]
        lines = [used, rule, *([_markdown(row[name]) for name in used] for row in self)]
        return "".join(f"| {' | '.join(line)} |\n" for line in lines)

    def to_pandas(self) -> Any:
        import pandas

        return pandas.DataFrame(self._cells)

    def formatted(self, name: str) -> str:
        if name in ("csv", "tsv"):
            return self.to_csv("," if name == "csv" else "\t")
        return self.to_json() if name == "json" else self.to_markdown()


def _as_text_cell(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _from_text_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell


def _number(cell: str) -> float | None:
    return (int if cell.lstrip("-").isdecimal() else float)(cell) if cell else None


def _markdown(cell: Any) -> str:
    if not isinstance(cell, str):
        return "" if cell is None else f"{cell:.6g}" if isinstance(cell, float) else str(cell)
    escaped = re.sub(r"[\\`*\[\]<>|$&~^@{}]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", cell)
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", escaped)
