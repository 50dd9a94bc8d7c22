"""A table of results."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, BinaryIO

import numpy as np

from yrep.checks.cells import Cells, Repeated
from yrep.errors import YrepError
from yrep.results import formats
from yrep.results.formats import END_ROWS, SHOWN_ROWS

FORMAT_VERSION = 1
_MOST_REMEMBERED = 50_000


class Table(Sequence[Mapping[str, Any]]):
    """Rows as mappings from column names to text, numbers, or None for an empty cell."""

    def __init__(self, columns: Sequence[str], rows: Sequence[Mapping[str, Any]] = ()) -> None:
        self._cells = {name: Cells([[row.get(name) for row in rows]]) for name in columns}

    @classmethod
    def of_columns(cls, columns: Mapping[str, Any], copy: bool = True) -> "Table":
        """From lists or arrays, in which NaN is an empty cell. A single value fills its column.

        Without `copy`, the table holds the arrays themselves, which must not change afterwards.
        """
        held = {name: _as_cells(each, copy) for name, each in columns.items()}
        n_rows = max((len(each) for each in held.values() if isinstance(each, Cells)), default=0)
        return cls._holding(
            {
                name: each if isinstance(each, Cells) else Cells([Repeated(each, n_rows)])
                for name, each in held.items()
            }
        )

    @classmethod
    def _holding(cls, cells: formats.Columns) -> "Table":
        table = cls(())
        table._cells = cells
        return table

    @classmethod
    def stacked(cls, tables: Sequence["Table"]) -> "Table":
        """One below the other, with every column that any of them has."""
        names = dict.fromkeys(name for table in tables for name in table.columns)
        return cls._holding({name: Cells.stacked(table.cells(name) for table in tables) for name in names})

    @property
    def columns(self) -> list[str]:
        return list(self._cells)

    def column(self, name: str) -> list[Any]:
        """Its cells; empty ones if there is no such column."""
        return self.cells(name).tolist()

    def cells(self, name: str) -> Cells:
        """The column as it is held, for a table that may be too long to be listed."""
        return self._cells[name] if name in self._cells else Cells([Repeated(None, len(self))])

    def take(self, rows: Sequence[int]) -> "Table":
        return Table._holding({name: cells.take(rows) for name, cells in self._cells.items()})

    def __len__(self) -> int:
        return formats.n_rows(self._cells)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, str):
            remedy = f"Write .column({index!r}), or .to_pandas()[{index!r}]."
            raise YrepError("a table is a list of rows, which have no names", remedy)
        at = range(len(self))[index]
        if isinstance(at, range):
            return list(self.take(at))
        return {name: cells[at] for name, cells in self._cells.items()}

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (dict(zip(self._cells, row, strict=True)) for row in zip(*self._cells.values(), strict=True))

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
    def from_csv(cls, file: BinaryIO, without: Container[str] = ()) -> "Table":
        """What `to_csv` wrote of a table of results. Raises ValueError for anything else."""
        return cls._holding(formats.read_csv(file, without))

    def _repr_html_(self) -> str:
        return formats.html(self._cells)

    def to_pandas(self) -> Any:
        import pandas

        return pandas.DataFrame({name: self.column(name) for name in self.columns})


def _as_cells(values: Any, copy: bool) -> Any:
    """A single value stays one."""
    if isinstance(values, np.ndarray) and values.ndim > 0 and values.dtype != object:
        return Cells([values.copy() if copy else values])
    if isinstance(values, Cells):
        return values
    values = values.tolist() if hasattr(values, "tolist") else values
    if isinstance(values, list):
        return Cells([[cell if cell == cell else None for cell in values]])
    return values if values == values else None
