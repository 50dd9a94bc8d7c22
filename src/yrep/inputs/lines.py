"""The lines of a text table: which is the header, and which are records."""

import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, count, islice

import numpy as np

from yrep.errors import YrepError, counted
from yrep.inputs.cells import NUL, is_number, stripped
from yrep.inputs.footers import footer
from yrep.inputs.pieces import Pieces, TextStore
from yrep.inputs.splitting import SAVE, Block, Rows
from yrep.language.spelling import normal, unguarded

_Row = tuple[int, list[str]]


def header_of(top: list[_Row], comments: str, separator: str, file: str) -> _Row:
    """The row of names: the first as wide as the table, below any titles."""
    rows = [(line, [cell.strip() for cell in row]) for line, row in top if _span(row)]
    if not rows:
        raise YrepError("holds no table", SAVE, where=file)
    counts = Counter(_span(row) for _, row in rows)
    width = max(counts, key=lambda span: (counts[span], span))
    index = next(index for index, (_, row) in enumerate(rows) if _span(row) >= width)
    line, header = rows[index]
    below = [[is_number(cell) for cell in row] for _, row in rows[index + 1 : index + 3]]
    numbers = [cell for cell in header if is_number(cell)]
    if index and rows[index - 1][0] == line - 1:
        above = rows[index - 1][1]
        if (numbers or separator == " ") and _span(above) >= width - 1:
            return line - 1, above[: _span(above)]
    if not numbers:
        spanning = "" in header[1:width] and len(below) == 2 and not any(below[0]) and any(below[1])
        return rows[index + 1] if spanning and all(rows[index + 1][1][:width]) else (line, header)

    # Years and time points name the columns of wide tables.
    steps = [int(cell) for cell in numbers if cell.isdigit() and len(cell) < 9]
    wide = not is_number(header[0]) and len(steps) == len(numbers) > 1 and steps == sorted(set(steps))
    named = below and any(a and b and not is_number(a) for a, b in zip(header, below[0], strict=False))
    if wide or named or not header[0]:
        return line, header
    # NumPy's savetxt writes the header as a comment.
    commented = comments.rstrip().rpartition("\n")[2].removeprefix("# ")
    names = [name.strip().strip('"') for name in commented.split(None if separator == " " else separator)]
    if not index and commented and len(names) == len(header):
        return line - 1, names
    problem = f"expected a header with {counted(width, 'column name')}, found the number {numbers[0]}"
    remedy = "Put a line of names above the data, and quote cells that contain the separator."
    raise YrepError(problem, remedy, where=f"{file}, line {line}")


def has_row_names(top: list[_Row], width: int) -> bool:
    rows = [row for _, row in top if _span(row)]
    # Measurements are not row names: there, the name that is missing may be any.
    distinct = len({row[0] for row in rows if row[0].isdigit() or not is_number(row[0])}) == len(rows)
    return distinct and all(len(row) > width for row in rows) and any(_span(row) > width for row in rows)


def collect(top: list[_Row], below: Rows, header: list[str], file: str) -> tuple[Sequence[int], list[Pieces]]:
    """The line of each row, and the columns. These have one string for each block, a tenth of a list of cells."""
    width, lines, store = len(header), array("q"), TextStore()
    columns, odd_starts = [Pieces(store) for _ in header], {"", header[0]}
    first: Block = [line for line, _ in top], [row for _, row in top]
    for (starts, rows), by_column in chain([(first, False)], below.rest(width, odd_starts)):
        if by_column:
            lines.frombytes(np.arange(starts[0], starts[-1] + 1, dtype=np.int64).tobytes())
        else:
            if set(map(len, rows)) != {width} or not odd_starts.isdisjoint([row[0].strip() for row in rows]):
                starts, rows = _records(zip(starts, rows, strict=True), header, file)
            lines.extend(starts)
        for pieces, cells in zip(columns, rows if by_column else zip(*rows, strict=True), strict=False):
            pieces.append(NUL.join(cells))
    if not lines:
        raise YrepError("has a header but no data rows", "Export the table again.", where=file)
    last = [pieces[-1].rpartition(NUL)[2].strip() for pieces in columns]
    if width > 1 and (found := footer(last, lambda at: islice(stripped(columns[at]), len(lines) - 1))):
        remedy = "Delete it or, if it is data, give it another label."
        raise YrepError(f"the last row is {found}", remedy, where=f"{file}, line {lines[-1]}")
    return lines, columns


def _records(rows: Iterable[_Row], header: list[str], file: str) -> Block:
    """The rows that are records, each as wide as the header."""
    width, least = len(header), _span(header)
    lines, records = [], []
    for line, row in rows:
        if len(row) != width or row[0].strip() in ("", header[0]):
            span = _span(row)
            # A missing value in a one-column file is written as an empty line.
            if width > 1 and _is_no_record(row, header):
                continue
            if span > width or (span and len(row) < least):
                raise YrepError(
                    f"found {counted(len(row), 'field')}, but the header has {least}",
                    "Give every row one field for each column, quote cells that contain the separator, "
                    "and delete any notes below the table.",
                    where=f"{file}, line {line}",
                )
        lines.append(line)
        records.append((row + [""] * width)[:width])
    return lines, records


def _is_no_record(row: list[str], header: list[str]) -> bool:
    """An empty row, the rule of a Markdown table, a comment, or the header again, as where files were joined."""
    cells = [cell.strip() for cell in row]
    is_comment = len(row) < len(header) and "".join(row).startswith("# ")
    # Between Markdown's outer bars, one dash will do.
    rule = "(:?-+:?)?" if header[0] == header[-1] == "" else "(:?-{3,}:?)?"
    return is_comment or cells == header or all(re.fullmatch(rule, cell) for cell in cells)


def named_columns(header: list[str], columns: list[Pieces]) -> Iterator[tuple[str, Pieces]]:
    """Name the unnamed columns, except those that are empty or only count the rows."""
    for index, (name, pieces) in enumerate(zip(header, columns, strict=True)):
        if name:
            yield unguarded(normal(name)), pieces
        elif any(piece.replace(NUL, "").strip() for piece in pieces) and (index or not _counts_rows(pieces)):
            yield f"column_{index + 1}" if index else "rownames", pieces


def _counts_rows(pieces: Pieces) -> bool:
    numbers = map(str, count(1 if pieces[0].startswith("1") else 0))
    return all(piece == NUL.join(islice(numbers, piece.count(NUL) + 1)) for piece in pieces)


def _span(row: list[str]) -> int:
    """The number of cells up to the last that is not empty."""
    return next((len(row) - back for back, cell in enumerate(reversed(row)) if cell.strip()), 0)
