"""Stretches of whole lines, split into rows and cells."""

import csv
import io
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, islice

from yrep.errors import YrepError

SAVE = "Save the table as CSV in UTF-8, with a header line and one line for each row."
# Rows are read and checked in blocks. The first block must hold the header.
_BLOCK_ROWS = 100

# The line on which each row starts, and the rows.
Block = tuple[Sequence[int], list[list[str]]]


class Rows:
    def __init__(
        self, stretches: Iterable[str], separator: str, first_line: int, file: str, has_quotes: bool
    ) -> None:
        self._stretches, self._separator, self._line = iter(stretches), separator, first_line
        self._file, self._has_quotes = file, has_quotes
        # The rest of the stretch in hand, and the lines of the block in hand.
        self._waiting, self.lines = deque[str](), list[str]()
        self._reader = csv.reader(self._feed(), delimiter=separator, skipinitialspace=True)

    def _feed(self) -> Iterator[str]:
        while self._waiting or self._wait(next(self._stretches, "")):
            self.lines.append(self._waiting.popleft())
            yield self.lines[-1]

    def _wait(self, stretch: str) -> bool:
        self._waiting.extend(io.StringIO(stretch, "\n"))
        return bool(stretch)

    def block(self, size: int = _BLOCK_ROWS) -> Block:
        line, rows, self.lines = self._line, list[list[str]](), []
        try:
            rows += islice(self._reader, size)
        except csv.Error:
            raise self._unclosed(line + sum(map(_height, rows))) from None
        self._line += len(self.lines)
        starts: Sequence[int] = range(line, self._line)
        if len(starts) > len(rows):
            starts = list(accumulate(map(_height, rows[:-1]), initial=line))
            for start, row in zip(starts, rows, strict=True):
                at, height = start - line, _height(row)
                if height > 1 and _has_stray_quote(self.lines[at : at + height], len(row), self._separator):
                    raise self._unclosed(start)
        return starts, rows

    def rest(self, width: int, odd_starts: set[str]) -> Iterator[tuple[Block, bool]]:
        """The blocks that are left, and whether each comes as columns. Those have `width` cells in every row, of
        which the first is none of `odd_starts`."""
        while self._waiting or (stretch := next(self._stretches, "")):
            if self._waiting:
                yield self.block(min(len(self._waiting), _BLOCK_ROWS)), False
            elif (columns := regular(stretch, self._separator, width)) and odd_starts.isdisjoint(
                map(str.strip, columns[0])
            ):
                line, self._line = self._line, self._line + len(columns[0])
                yield (range(line, self._line), columns), True
            else:
                self._wait(stretch)

    def _unclosed(self, line: int) -> YrepError:
        if not self._has_quotes:
            return YrepError("a cell is too long to be data", SAVE, where=f"{self._file}, line {line}")
        remedy = 'Close the quote, or write a quote inside a cell twice, as in "5"" pipe".'
        return YrepError("a quote is not closed in this row", remedy, where=f"{self._file}, line {line}")


def regular(text: str, separator: str, width: int) -> list[list[str]] | None:
    """The columns of whole lines, if every separator parts two cells and every line has `width` of them.

    Such lines need no parser, which takes three times as long.
    """

    def at_starts(mark: str) -> int:
        return text.count(separator + mark) + text.count("\n" + mark) + text.startswith(mark)

    step = csv.field_size_limit() // 2
    if (" " in text and at_starts(" ")) or any(
        text.find("\n", at, at + step) < 0 for at in range(0, len(text), step)
    ):
        return None
    if '"' in text:
        parts = text.split('"')
        quoted = "".join(parts[1::2])
        if separator in quoted or "\n" in quoted or 2 * at_starts('"') != len(parts) - 1:
            return None
        text = "".join(parts)
    # The end of each line becomes a cell, which shows where the rows end.
    marked = text.replace("\n", f"{separator}\n{separator}")
    cells, n_rows = marked.split(separator)[:-1], (len(marked) - len(text)) // 2
    if cells[width :: width + 1] != ["\n"] * n_rows:
        return None
    return [cells[at :: width + 1] for at in range(width)]


def _height(row: list[str]) -> int:
    return 1 + "".join(row).count("\n")


def _has_stray_quote(lines: list[str], width: int, separator: str) -> bool:
    """A stray quote swallows the rows below it, so a row of several lines has to be well formed."""
    try:
        next(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return True
    return width > 1 and all(line.count(separator) == width - 1 for line in lines)
