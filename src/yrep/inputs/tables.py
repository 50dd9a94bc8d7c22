"""Data files, whatever their format, as named arrays."""

import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from yrep.errors import YrepError, located, unreadable
from yrep.inputs.cells import MISSING
from yrep.inputs.decoding import decode
from yrep.inputs.fit import NETCDF_SIGNATURES, open_fit
from yrep.inputs.variables import Variable
from yrep.language.arrays import Array
from yrep.language.axes import Axes, Axis
from yrep.spec.encoding import decoded

# The name under which a bare array of observed values is known.
THE_OUTCOME = ""
PARQUET_SIGNATURE = b"PAR1"
# Text of more rows is worth reading twice, so as not to hold it.
_LONG = 20_000
_JSON_START = re.compile(rb"(\xef\xbb\xbf)?\s*(\[\s*)?\{(?!\\rtf)")
_JSON_LINES = re.compile(r"(?<=\})[ \n]*\n(?=\{)")
_NOT_FINITE = re.compile("[-+]?(nan|inf|infinity)", re.IGNORECASE | re.ASCII)


@dataclass(eq=False)
class Column:
    """An array without draws, read when it is first used."""

    name: str
    source: str
    axes: Axes
    read: Callable[[], Array]
    is_coordinate: bool = False
    # Says why it is not a column of numbers.
    explain: Callable[[], str] = lambda: ""
    # If its source declares it a factor, so that numbers in it are only codes: its levels, in their order.
    factor_levels: tuple[str, ...] = ()
    _values: Array | None = field(default=None, init=False)

    @classmethod
    def of(cls, variable: Variable, source: str) -> "Column":
        return cls(variable.name, source, variable.axes, variable.load, variable.is_coordinate)

    @property
    def is_read(self) -> bool:
        return self._values is not None

    @property
    def values(self) -> Array:
        if self._values is None:
            self._values = self.read()
        return self._values

    def stretches(self) -> Iterable[Array]:
        """Its values in order, without keeping them if they are long text and their reader can do that."""
        in_parts = None if self.is_read else getattr(self.read, "stretches", None)
        return (in_parts and in_parts()) or [self.values]


@dataclass(frozen=True)
class Table:
    name: str
    columns: dict[str, Column]
    # The axis of the rows, if every column has just that one.
    rows: Axis | None = None
    lines: Sequence[int] = ()
    # The index of a pandas object, which is no column unless it has a name.
    index: Column | None = None

    @property
    def n_rows(self) -> int:
        return max((column.axes[0].size for column in self.columns.values() if column.axes), default=0)

    def place(self, row: int) -> str:
        return f"line {self.lines[row]}" if len(self.lines) else f"row {row + 1}"


def read_table(source: Any) -> Table:
    """A path is read by its content. From Python: a data frame, a mapping of columns or the observed values."""
    if not isinstance(source, str | os.PathLike):
        with located("data"):
            return _from_memory(source)
    path = Path(source)
    with located(str(path)):
        with unreadable(path), path.open("rb") as file:
            # Peeking into a pipe would swallow its start, and only text can come through one.
            head = file.read(64) if file.seekable() else b""
        if head.startswith(NETCDF_SIGNATURES):
            return _netcdf(path)
        if head.startswith(PARQUET_SIGNATURE):
            return _parquet(path)
        if path.suffix.lower() == ".json" or _JSON_START.match(head):
            return _json(path)
        return _delimited(path)


def _rectangular(name: str, n_rows: int, readers: Mapping[str, Callable[[], Array]], **details: Any) -> Table:
    rows = Axis(f"rows of {name}", n_rows)
    return Table(
        name, {key: Column(key, name, (rows,), read) for key, read in readers.items()}, rows, **details
    )


def _delimited(path: Path) -> Table:
    from yrep.inputs.delimited import read_delimited

    text = read_delimited(path)
    readers = {name: partial(text.column, name) for name in text.names}
    table = _rectangular(str(path), len(text.lines), readers, lines=text.lines)
    for name, column in table.columns.items():
        column.explain = partial(text.explain, name)
        if len(text.lines) > _LONG:
            # On the reader, so that whatever changes the column's values drops it.
            vars(column.read)["stretches"] = partial(text.text_stretches, name)
    return table


def parquet_file(path: Path) -> Any:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        remedy = "Install yrep with its `parquet` extra, or run `pip install pyarrow`."
        raise YrepError("reading Parquet needs pyarrow", remedy) from None
    try:
        return pyarrow.parquet.ParquetFile(path)
    except (pyarrow.ArrowException, OSError) as error:
        raise YrepError(f"this Parquet file is damaged: {error}", "Save it again.") from None


def _parquet(path: Path) -> Table:
    file = parquet_file(path)
    import pyarrow

    def read(name: str) -> Array:
        column = file.read([name]).column(0)
        if pyarrow.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        elif pyarrow.types.is_decimal(column.type):
            column = column.cast(pyarrow.float64())
        return decode(column.to_numpy(), {})

    readers = {name: partial(read, name) for name in file.schema_arrow.names}
    table = _rectangular(str(path), file.metadata.num_rows, readers)
    for each in file.schema_arrow:
        # Any other dictionary may only be a way to store text.
        if pyarrow.types.is_dictionary(each.type) and each.type.ordered:
            levels = file.read([each.name]).column(0).combine_chunks().dictionary
            table.columns[each.name].factor_levels = tuple(map(str, levels.to_pylist()))
    return table


def _json(path: Path) -> Table:
    remedy = 'Write {"y": [1, 2, 3]}, as for Stan.'
    text = decoded(path.read_bytes(), "JSON", remedy, str(path))
    # JSON Lines has an object for each row, one on each line.
    if text.lstrip().startswith("{") and _JSON_LINES.search(text):
        text = f"[{_JSON_LINES.sub(',', text)}]"
    try:
        content = json.loads(text, object_pairs_hook=_json_object)
    except (ValueError, RecursionError) as error:
        raise YrepError(f"not valid JSON: {error}", remedy) from None
    if isinstance(content, list) and content and all(isinstance(row, dict) for row in content):
        names = dict.fromkeys(name for row in content for name in row)
        content = {name: [row.get(name) for row in content] for name in names}
    if not isinstance(content, dict):
        raise YrepError("the JSON is not an object of named arrays", remedy)
    return _arrays(str(path), content)


def _json_object(pairs: list[tuple[str, Any]]) -> Any:
    content = dict(pairs)
    if len(content) < len(pairs):
        raise YrepError(
            f"`{Counter(key for key, _ in pairs).most_common(1)[0][0]}` is given twice", "Keep one."
        )
    # pandas writes a column as an object whose keys are the numbers of the rows.
    is_column = "0" in content and list(content) == list(map(str, range(len(content))))
    return list(content.values()) if is_column else content


def _arrays(source: str, content: Mapping[Any, Any]) -> Table:
    columns = {}
    for key, item in content.items():
        name = str(key)
        cells = np.asarray(item, dtype=None if hasattr(item, "dtype") else object)
        if np.ma.is_masked(item):
            cells = np.where(np.ma.getmaskarray(item), np.array(None), cells)
        dims = getattr(item, "dims", None) or [f"{name}_dim_{i}" for i in range(cells.ndim)]
        coordinates = getattr(item, "indexes", {})
        axes = tuple(
            Axis(str(dim), n, decode(np.asarray(coordinates[dim]), {}) if dim in coordinates else None)
            for dim, n in zip(dims, cells.shape, strict=True)
        )
        columns[name] = Column(name, source, axes, partial(_typed, cells, name, source))
        columns[name].explain = partial(_first_text, cells)
        columns[name].factor_levels = _factor_levels(item)
    return Table(source, columns)


def _first_text(cells: Array) -> str:
    found = (f' (it has "{cell}", in quotes)' for cell in cells.ravel() if isinstance(cell, str))
    return next(found, "")


def _typed(cells: Array, name: str, source: str) -> Array:
    if cells.dtype != object:
        return decode(cells, {})
    items = cells.ravel().tolist()
    kinds = set(map(type, items))
    if any(issubclass(kind, list | dict) for kind in kinds):
        raise YrepError(f"`{name}` is not a rectangular array", "Give its rows one length.", where=source)
    texts = {item for item in items if isinstance(item, str)}
    # Stan's JSON writes the numbers that JSON lacks as strings, and R's jsonlite writes "NA" among numbers.
    numbers = {text: float(text) for text in texts if _NOT_FINITE.fullmatch(text)}
    if any(issubclass(kind, int | float) for kind in kinds):
        numbers |= dict.fromkeys(texts & MISSING, np.nan)
    if texts and len(numbers) == len(texts):
        items = [numbers.get(item, item) for item in items]
    return decode(np.array(items, object).reshape(cells.shape), {})


def _netcdf(path: Path) -> Table:
    columns = {}
    with open_fit(path) as fit:
        for group in ("", "constant_data", "observed_data"):
            for name, variable in fit.data(group).items():
                columns[name] = Column.of(variable, str(path))
                # The file is closed before any column, or any copy of one, is used.
                columns[name].read = partial(np.asarray, variable.load())
    if not columns:
        raise YrepError("the file holds no data", "Give variables without a draw dimension.")
    return Table(str(path), columns)


def _from_series(name: str, column: Any) -> Array:
    if np.ndim(column) > 1:
        raise YrepError(f"{np.shape(column)[1]} columns are named `{name}`", "Rename them.", where="data")
    # pandas would make an object of each time that has a zone. Asked for this type, it gives them in UTC.
    is_zoned = getattr(getattr(column, "dtype", None), "tz", None)
    return decode(np.asarray(column, "M8[us]" if is_zoned else None), {})


def _from_memory(source: Any) -> Table:
    if hasattr(source, "data_vars"):
        return _arrays("data", {name: source[name] for name in source.variables})
    if not hasattr(source, "__len__"):
        remedy = "Give a path, a data frame, a mapping of columns, or an array of the observed values."
        raise YrepError(f"this {type(source).__name__} is not a table", remedy)
    if not hasattr(source, "columns"):
        content = source if isinstance(source, Mapping) else {THE_OUTCOME: source}
        return replace(
            _arrays("data", content), index=next(filter(None, map(_index, content.values())), None)
        )
    # Arrow's `columns` are the values, where those of pandas and Polars are the names.
    names = source.schema.names if hasattr(source, "num_rows") else source.columns
    columns = {str(name): source[name] for name in names}
    for name in filter(None, getattr(getattr(source, "index", None), "names", ())):
        columns.setdefault(str(name), source.index.get_level_values(name))
    readers = {name: partial(_from_series, name, column) for name, column in columns.items()}
    table = _rectangular("data", len(source), readers, index=_index(source))
    for name, column in columns.items():
        table.columns[name].factor_levels = _factor_levels(column)
    return table


def _factor_levels(item: Any) -> tuple[str, ...]:
    levels = getattr(getattr(item, "dtype", None), "categories", ())
    # A type may declare a factor without listing its levels.
    return tuple(map(str, levels)) if hasattr(levels, "__len__") else ("",)


def _index(item: Any) -> Column | None:
    index = getattr(item, "index", None)
    is_flat = getattr(index, "nlevels", 0) == 1
    return Column("index", "data", (), partial(_from_series, "index", index)) if is_flat else None
