"""A table of results."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from yrep.errors import YrepError
from yrep.results import formats
from yrep.results.formats import END_ROWS, SHOWN_ROWS, listed

FORMAT_VERSION = 1
_MOST_REMEMBERED = 250_000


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
        return cls._holding({name: each if name in long else [each] * n_rows for name, each in held.items()})

    @classmethod
    def _holding(cls, cells: formats.Columns) -> "Table":
        table = cls(())
        table._cells = cells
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
                result._cells[name] = list(chain.from_iterable(map(listed, parts)))
        return result

    @property
    def columns(self) -> list[str]:
        return list(self._cells)

    def column(self, name: str) -> list[Any]:
        """Its cells; empty ones if there is no such column."""
        if name not in self._cells:
            return [None] * len(self)
        cells = self._cells[name] = listed(self._cells[name])
        return cells

    def take(self, rows: Sequence[int]) -> "Table":
        at = np.asarray(rows, np.intp)
        return Table._holding(
            {
                name: cells[at] if _is_array(cells) else list(map(cells.__getitem__, rows))
                for name, cells in self._cells.items()
            }
        )

    def __len__(self) -> int:
        return formats.n_rows(self._cells)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, str):
            remedy = f"Write .column({index!r}), or .to_pandas()[{index!r}]."
            raise YrepError("a table is a list of rows, which have no names", remedy)
        at = range(len(self))[index]
        if isinstance(at, range):
            return list(self._rows([listed(cells[index]) for cells in self._cells.values()]))
        return self[at : at + 1][0]

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return self._rows(list(map(self.column, self.columns)))

    def _rows(self, columns: Sequence[list[Any]]) -> Iterator[dict[str, Any]]:
        return (dict(zip(self._cells, cells, strict=True)) for cells in zip(*columns, strict=True))

    def __repr__(self) -> str:
        if len(self) <= SHOWN_ROWS:
            return self.to_markdown()
        return f"{self.take(range(END_ROWS)).to_markdown()}and {len(self) - END_ROWS} more rows\n"

    def to_csv(self, separator: str = ",") -> str:
        """Numbers keep every digit."""
        if not isinstance(separator, str) or len(separator) != 1:
            remedy = "It returns the text: write that to a file, or give the check out=."
            raise YrepError(f"to_csv takes one character as the separator, not {separator!r}", remedy)
        return "".join(formats.delimited(self._cells, separator))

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
            return self._csv if len(self) <= _MOST_REMEMBERED else formats.delimited(self._cells, ",")
        if name == "tsv":
            return formats.delimited(self._cells, "\t")
        return (formats.as_json if name == "json" else formats.markdown)(self._cells)

    @cached_property
    def _csv(self) -> list[str]:
        """The main table is both saved and printed."""
        return list(formats.delimited(self._cells, ","))

    @classmethod
    def from_csv(cls, content: bytes, without: Container[str] = ()) -> "Table":
        """What `to_csv` wrote of a table of results. Raises ValueError for anything else."""
        empty, *parts = map(cls._holding, formats.read_csv(content, without))
        return cls.stacked(parts or [empty])

    def _repr_html_(self) -> str:
        return formats.html(self._cells)

    def to_pandas(self) -> Any:
        import pandas

        return pandas.DataFrame({name: self.column(name) for name in self.columns})


def _is_array(values: Any) -> bool:
    return isinstance(values, np.ndarray) and values.ndim > 0 and values.dtype != object


def _as_cells(values: Any) -> Any:
    values = values.tolist() if hasattr(values, "tolist") else values
    if isinstance(values, list):
        return [cell if cell == cell else None for cell in values]
    return values if values == values else None
