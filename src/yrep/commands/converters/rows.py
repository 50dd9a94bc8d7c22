"""Lines of numbers, parsed a block at a time into a scratch file, since they come in any order and number."""

import csv
import gzip
import io
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np

from yrep.commands.converters.contents import BLOCK_VALUES
from yrep.errors import YrepError, counted, unreadable
from yrep.inputs.cells import MISSING
from yrep.language.arrays import Floats, Ints
from yrep.spec.encoding import encoding_of

# A line's number, and its text.
Line = tuple[int, str]

_WORDS = dict.fromkeys(MISSING, "nan") | {"TRUE": "1", "FALSE": "0", "True": "1", "False": "0"}
_WORDS |= {"true": "1", "false": "0"}
_HEAD_BYTES = 1 << 24


class Scratch:
    """Rows of numbers, each known by its offset."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def append(self, rows: Floats) -> Ints:
        start = self._file.seek(0, io.SEEK_END)
        self._file.write(np.ascontiguousarray(rows).data)
        return np.asarray(start + np.arange(len(rows)) * (8 * rows.shape[1]))

    def read(self, offsets: Ints, width: int) -> Floats:
        rows = np.empty((len(offsets), width))
        breaks = np.flatnonzero(np.diff(offsets) != 8 * width) + 1
        for first, run in zip(offsets[np.r_[0, breaks]], np.split(rows, breaks), strict=True):
            self._file.seek(first)
            self._file.readinto(run.data.cast("B"))  # type: ignore[attr-defined]
        return rows


def block_height(width: int) -> int:
    """A line of text costs as much as a few dozen numbers."""
    return max(1, BLOCK_VALUES // (width + 32))


@contextmanager
def text_lines(path: Path) -> Iterator[Iterator[Line]]:
    """The lines that are not blank, of a file that may be compressed with gzip."""

    def lines(file: IO[str]) -> Iterator[Line]:
        with _reading(path):
            yield from ((number, text) for number, text in enumerate(file, 1) if not text.isspace())

    with _reading(path):
        with path.open("rb") as file:
            opener = gzip.open if file.read(2) == b"\x1f\x8b" else open
        with opener(path, "rb") as raw:
            encoding = encoding_of(b"".join(raw.readlines(_HEAD_BYTES)), str(path))
    if not encoding:
        remedy = "Give CmdStan's CSV, a table of draws as CSV or Parquet, or a Zarr store."
        raise YrepError("holds binary data, not a table of draws", remedy, where=str(path))
    with opener(path, "rt", encoding=encoding) as text:
        yield lines(text)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    with unreadable(path):
        try:
            yield
        except (UnicodeError, EOFError, zlib.error) as error:
            raise YrepError(f"the file is damaged: {error}", "Copy it again.", where=str(path)) from None


def parsed(lines: Iterable[Line], names: Sequence[str], separator: str = ",") -> Iterator[Floats]:
    lines = iter(lines)
    while block := list(islice(lines, block_height(len(names)))):
        try:
            texts = [text for _, text in block]
            rows = np.loadtxt(texts, delimiter=separator, comments=None, quotechar='"', ndmin=2)
        except ValueError:
            rows = np.empty((0, 0))
        if rows.shape != (len(block), len(names)):
            rows = np.array([_carefully(line, names, separator) for line in block])
        yield rows


def _carefully(line: Line, names: Sequence[str], separator: str) -> Floats:
    """For words such as NA and TRUE, and to say where a fault is."""
    number, text = line
    cells = fields(text, separator)
    if len(cells) != len(names):
        raise YrepError(
            f"line {number} has {counted(len(cells), 'field')}, but the header has {len(names)}",
            "Write the file again: it is cut short, or two programs wrote to it.",
        )
    cells = [_WORDS.get(cell, cell) for cell in cells]
    try:
        return np.array(cells, float)
    except ValueError:
        name, cell = next(pair for pair in zip(names, cells, strict=True) if not _is_number(pair[1]))
        raise YrepError(
            f"line {number} has `{cell[:40]}` in column `{name}`, not a number",
            "Give one row for each draw, and one column of numbers for each variable.",
        ) from None


def fields(text: str, separator: str) -> list[str]:
    try:
        return list(map(str.strip, next(csv.reader([text], delimiter=separator, skipinitialspace=True))))
    except csv.Error:
        raise YrepError("this is not a table of draws: a field is too long", "Check the file.") from None


def _is_number(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return True
