"""The train.csv and test.csv of a fold, which give back the values of the table that was split."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np

from yrep.errors import YrepError, listing
from yrep.inputs.delimited import read_delimited
from yrep.inputs.tables import Table, read_table
from yrep.language import labels
from yrep.language.arrays import Array, Ints, Mask
from yrep.language.spelling import guarded, unguarded

_ROWS_AT_ONCE = 8192


@dataclass(frozen=True)
class Sheet:
    """A table as lines of CSV, any subset of which can be written."""

    header: bytes
    # The bytes of some lines, and the length of each.
    pieces: list[tuple[Array, Ints]]
    # The type of each column in the whole table, which some of its rows alone may not show.
    types: dict[str, str]
    notes: list[str]

    @classmethod
    def of(cls, table: Table) -> "Sheet":
        columns, notes = _columns(table)
        pieces = [_lines(cells) for cells in zip(*map(_cells, columns.values()), strict=True)]
        texts = [name for name, values in columns.items() if values.dtype.kind == "U"]
        if marked := [name for name in texts if any(guarded(t) != t for t in set(columns[name].tolist()))]:
            notes.append(
                f"labels in {listing(marked)} that a spreadsheet would run as formulas have a leading "
                "apostrophe; remove it when you read the files to fit them"
            )
        types = {name: "text" if name in texts else values.dtype.name for name, values in columns.items()}
        return cls(f"{','.join(map(_quoted, columns))}\n".encode(errors="replace"), pieces, types, notes)

    def content(self, rows: Mask) -> Iterator[bytes]:
        yield self.header
        for start, (text, lengths) in zip(range(0, len(rows), _ROWS_AT_ONCE), self.pieces, strict=True):
            yield text[rows[start : start + _ROWS_AT_ONCE].repeat(lengths)].tobytes()


def _lines(cells: Sequence[list[str]]) -> tuple[Array, Ints]:
    lines = list(map(",".join, zip(*cells, strict=True)))
    text = "\n".join([*lines, ""])
    sized = lines if text.isascii() else [line.encode(errors="replace") for line in lines]
    return np.frombuffer(text.encode(errors="replace"), np.uint8), np.fromiter(map(len, sized), np.intp) + 1


def _columns(table: Table) -> tuple[dict[str, Array], list[str]]:
    columns, others, notes = {}, [], []
    for name, column in table.columns.items():
        if not column.axes or column.axes[0].size != table.n_rows:
            others.append(name)
        elif len(column.axes) > 1:
            problem = f"`{name}` has several values for each row, which a column of CSV cannot hold"
            raise YrepError(problem, "Give a table with one value in each cell.", where=table.name)
        else:
            try:
                columns[name] = column.values
            except YrepError as error:
                # As everywhere, an untidy column is an error only where it is used.
                if not len(table.lines):
                    raise
                columns[name] = np.array(read_delimited(Path(table.name)).cells(name))
                notes.append(f"`{name}` is copied as text, since {error.problem}")
    if others:
        notes.append(
            f"left out, for want of one value for each of the {table.n_rows} rows: {listing(others)}"
        )
    return columns, notes


def _cells(values: Array) -> Iterator[list[str]]:
    """As R writes them, which R, pandas and spreadsheets all read: text in quotes, and NA among numbers."""
    kind, missing, quoted = values.dtype.kind, labels.is_missing(values), cache(_quoted)
    if kind == "M":
        coarse = (values.astype(f"M8[{unit}]") for unit in ("D", "s", "us"))
        values = next((each for each in coarse if ((each == values) | missing).all()), values)
    for start in range(0, len(values), _ROWS_AT_ONCE):
        part, empty = values[start : start + _ROWS_AT_ONCE], missing[start : start + _ROWS_AT_ONCE]
        if kind == "U":
            yield list(map(quoted, part.tolist()))
        elif kind == "b":
            yield np.where(part, "TRUE", "FALSE").tolist()
        elif kind == "M":
            yield np.where(empty, "NA", np.datetime_as_string(part)).tolist()
        else:
            distinct, codes = np.unique(part, return_inverse=True)
            yield _numerals(distinct)[codes].tolist()


def _numerals(values: Array) -> Array:
    """Python writes the same digits as NumPy in half the time, but knows no single precision."""
    texts, plain = np.empty(len(values), object), np.full(len(values), values.dtype.kind in "iu")
    if values.dtype == np.float64:
        plain = values != np.round(values)
    texts[plain], texts[~plain] = list(map(repr, values[plain].tolist())), labels.as_text(values[~plain])
    texts[labels.is_missing(values)] = "NA"
    return texts


def _quoted(text: str) -> str:
    return '"{}"'.format(guarded(text).replace('"', '""'))


def read_fold_table(path: Path, types: Mapping[str, str]) -> Table:
    """With the `columns` of split.json, the label 1.10 is text even in a fold where all labels look like numbers."""
    table = read_table(path)
    text = cache(partial(read_delimited, path))

    def as_labels(header: str) -> Array:
        return np.array(list(map(unguarded, text().cells(header))), str)

    for name in types.keys() & table.columns.keys():
        column, kind = table.columns[name], types[name]
        column.read = partial(as_labels, name) if kind == "text" else partial(_as_type, column.read, kind)
    return table


def _as_type(read: Callable[[], Array], kind: str) -> Array:
    """A fold may have only whole numbers of a real column, or none of its dates."""
    values, wanted = read(), np.dtype(kind)
    if wanted.kind == "M" and labels.is_missing(values).all():
        return np.full(len(values), "NaT", wanted)
    return values.astype(wanted) if wanted.kind == "f" and values.dtype.kind in "iuf" else values
