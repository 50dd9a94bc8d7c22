"""Text tables: from the bytes of a file to named columns of cells."""

import csv
import gzip
import io
import re
import zlib
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import accumulate, chain, islice
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from yrep.errors import YrepError, counted, suggestion, unreadable
from yrep.inputs.cells import (
    NUL,
    QUOTED_NA,
    decimal_marks,
    first_non_number,
    is_number,
    labels,
    stripped,
    typed,
)
from yrep.inputs.footers import footer
from yrep.language.spelling import normal, unguarded
from yrep.spec.encoding import decoded

_SEPARATORS = ",;\t|"
_SAMPLE = 20_000
_SAVE = "Save the table as CSV in UTF-8, with a header line and one line for each row."
_PREAMBLE = re.compile(r'(?:"?sep=(.)"?[,;]*\n)?((?: *\n|#(?![,;\t|]).*\n)*)')

# Rows are read and checked in blocks. The first block must hold the header.
_BLOCK_ROWS = 100

_Row = tuple[int, list[str]]
# The line on which each row starts, and the rows.
_Block = tuple[Sequence[int], list[list[str]]]
# A column as one string for each block, a tenth of the size of a list of cells.
_Pieces = list[str]


@dataclass
class DelimitedTable:
    """Columns of text, typed only when asked for, so that an unused column cannot fail."""

    lines: Sequence[int]
    _file: str
    # The columns of each name, of which there should be one.
    _columns: dict[str, list[_Pieces]]
    _separator: str
    _quotes_text: bool
    _marks: dict[str, bool] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        return list(self._columns)

    def cells(self, name: str) -> list[str]:
        return list(stripped(self._pieces(name)))

    def explain(self, name: str) -> str:
        """Why it is not a column of numbers."""
        pieces = self._pieces(name)
        if (row := first_non_number(pieces)) is None:
            return " (it has leading zeros)"
        return f" (line {self.lines[row]} has `{next(islice(stripped(pieces), row, None))}`)"

    def column(self, name: str) -> NDArray[Any]:
        pieces = self._pieces(name)
        values = typed(
            pieces,
            where=lambda row: f"{self._file}, line {self.lines[row]}, column `{name}`",
            file_mark=self._decimal_mark,
        )
        return labels(pieces, quotes_text=self._quotes_text) if values is None else values

    def _pieces(self, name: str) -> _Pieces:
        found = self._columns.get(name)
        if not found:
            raise YrepError(f"no column `{name}`", suggestion(name, self.names, "Columns"), where=self._file)
        if len(found) > 1:
            raise YrepError(f"{len(found)} columns are named `{name}`", "Rename them.", where=self._file)
        return found[0]

    def _decimal_mark(self, seen: str) -> str | None:
        """Settle 1,340 or 1.340 from the other columns. Semicolons suggest a decimal comma."""
        usual = "," if self._separator == ";" else "."
        if seen == usual == "." and (not self._uses(",") or self._uses(".")):
            return "."
        marks = [mark for mark in ".," if self._uses(mark)]
        # A wrong guess of thousands is off by a factor of 1000, so the separator has to agree.
        return marks[0] if marks in ([seen], [usual]) else None

    def _uses(self, mark: str) -> bool:
        """Whether some column can only be read with this decimal mark."""
        if mark not in self._marks:
            marked = (each for each in chain(*self._columns.values()) if any(mark in piece for piece in each))
            self._marks[mark] = any(decimal_marks(pieces) == [mark] for pieces in marked)
        return self._marks[mark]


def read_delimited(path: Path) -> DelimitedTable:
    file = str(path)
    text = re.sub(r'"NA"(?<!""NA")(?!")', f'"{QUOTED_NA}"', _decode(path))
    _, declared, comments, text = _PREAMBLE.split(text, maxsplit=1)
    first_line = bool(declared) + comments.count("\n") + 1
    sample = text[: text.rfind("\n", 0, _SAMPLE) + 1 or _SAMPLE]
    separator = declared or _separator(sample)

    blocks = _blocks(text, separator, first_line, file)
    top = list(zip(*next(blocks, ((), ())), strict=True))
    line, header = _header(top, comments, separator, file)
    top = [row for row in top if row[0] > line]
    quotes_text = bool(re.match(rf'(?:.*\n){{{max(line - first_line, 0)}}} *"', text))
    # R's write.table names no column for its row names. Unquoted decimal commas look the same.
    if (quotes_text or separator != ",") and _has_row_names(top, len(header)):
        header = ["", *header]
    first = [line for line, _ in top], [row for _, row in top]
    lines, columns = _collect(chain([first], blocks), header, file)
    if len(header) == 1 and re.search(r"[;\t]|,[^ ]", header[0]) and text.startswith('"'):
        raise YrepError("each whole line is in quotes, so the table has one column", _SAVE, where=file)
    named: dict[str, list[_Pieces]] = {}
    for name, pieces in _named(header, columns):
        named.setdefault(name, []).append(pieces)
    return DelimitedTable(lines, file, named, separator, quotes_text)


def _decode(path: Path) -> str:
    """The text, with every line ended by one line feed and no blank lines at the end."""
    with unreadable(path):
        data = path.read_bytes()
    try:
        data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    except (OSError, EOFError, zlib.error) as error:
        raise YrepError(f"this gzip file is damaged: {error}", "Copy it again.", where=str(path)) from None
    text = decoded(data, "a text table", _SAVE, str(path))
    if re.match(r'"?[\w.]+"? *<-', text):
        remedy = "Save the data as JSON, with cmdstanr::write_stan_json()."
        raise YrepError("this is R's dump format, not a table", remedy, where=str(path))
    # Most files end so already, and a large one is not worth two copies.
    return text if re.search(r"[^ \n]\n\Z", text[-2:]) else text.rstrip(" \n") + "\n"


def _separator(sample: str) -> str:
    """NUL for a file of one column."""
    if re.match(r'"[^"\n]*"(?: +"|\n"[^"\n]*" +[^ \n,;\t|])', sample):
        return " "  # R's write.table, whatever its cells contain.
    # Loading clevercsv takes as long as a small check, and with one candidate there is nothing to detect.
    candidates = [each for each in _SEPARATORS if all(each in line for line in sample.split("\n") if line)]
    if len(candidates) == 1:
        return candidates[0]
    from clevercsv import Detector

    # clevercsv would also try these as quotes, and pair up the apostrophes in names.
    dialect = Detector().detect(re.sub("['~`]", "", sample), delimiters=_SEPARATORS)
    if dialect and dialect.delimiter:
        # One column of decimal commas needs no quotes, as the file has no separator.
        alone = re.fullmatch(r"[^,;\t|\n]*\n(?:[^,\n]*(?:\d,\d[^,\n]*)?\n)+", sample)
        numeric = alone and decimal_marks(sample.split("\n")[1:])
        return NUL if numeric else str(dialect.delimiter)
    # Spaces also occur inside labels and times, so they separate only if that yields numbers.
    header, *rows = [line.split() for line in sample.split("\n") if line.strip()] or [[]]
    numeric_rows = sum(len(row) > 1 and any(map(is_number, row)) for row in rows)
    numbered = all(row[:-1] == [str(number)] for number, row in enumerate(rows, 1))
    numbered = numbered and bool(decimal_marks([row[-1] for row in rows]))
    return " " if 2 * numeric_rows > len(rows) and (len(header) > 1 or numbered) else NUL


def _blocks(text: str, separator: str, first_line: int, file: str) -> Iterator[_Block]:
    # StringIO would hold four bytes for each character.
    source = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8")
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True)
    physical = cache(partial(text.split, "\n"))

    def unclosed(line: int) -> YrepError:
        if '"' not in text:
            return YrepError("a cell is too long to be data", _SAVE, where=f"{file}, line {line}")
        remedy = 'Close the quote, or write a quote inside a cell twice, as in "5"" pipe".'
        return YrepError("a quote is not closed in this row", remedy, where=f"{file}, line {line}")

    while True:
        line, rows = first_line + reader.line_num, list[list[str]]()
        try:
            rows += islice(reader, _BLOCK_ROWS)
        except csv.Error:
            raise unclosed(line + sum(map(_height, rows))) from None
        if not rows:
            return
        starts: Sequence[int] = range(line, first_line + reader.line_num)
        if len(starts) > len(rows):
            starts = list(accumulate(map(_height, rows[:-1]), initial=line))
            for start, row in zip(starts, rows, strict=True):
                at, height = start - first_line, _height(row)
                if height > 1 and _has_stray_quote(physical()[at : at + height], len(row), separator):
                    raise unclosed(start)
        yield starts, rows


def _height(row: list[str]) -> int:
    return 1 + "".join(row).count("\n")


def _has_stray_quote(lines: list[str], width: int, separator: str) -> bool:
    """A stray quote swallows the rows below it, so a row of several lines has to be well formed."""
    try:
        next(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return True
    return width > 1 and all(line.count(separator) == width - 1 for line in lines)


def _header(top: list[_Row], comments: str, separator: str, file: str) -> _Row:
    """The row of names: the first as wide as the table, below any titles."""
    rows = [(line, [cell.strip() for cell in row]) for line, row in top if _span(row)]
    if not rows:
        raise YrepError("holds no table", _SAVE, where=file)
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


def _has_row_names(top: list[_Row], width: int) -> bool:
    rows = [row for _, row in top if _span(row)]
    # Measurements are not row names: there, the name that is missing may be any.
    distinct = len({row[0] for row in rows if row[0].isdigit() or not is_number(row[0])}) == len(rows)
    return distinct and all(len(row) > width for row in rows) and any(_span(row) > width for row in rows)


def _collect(blocks: Iterable[_Block], header: list[str], file: str) -> tuple[Sequence[int], list[_Pieces]]:
    """The line of each row, and the columns."""
    width, lines = len(header), array("q")
    columns: list[_Pieces] = [[] for _ in header]
    odd_starts = {"", header[0]}
    for starts, rows in blocks:
        if set(map(len, rows)) != {width} or not odd_starts.isdisjoint([row[0].strip() for row in rows]):
            starts, rows = _records(zip(starts, rows, strict=True), header, file)
        lines.extend(starts)
        for pieces, cells in zip(columns, zip(*rows, strict=True), strict=False):
            pieces.append(NUL.join(cells))
    if not lines:
        raise YrepError("has a header but no data rows", "Export the table again.", where=file)
    last = [pieces[-1].rpartition(NUL)[2].strip() for pieces in columns]
    if width > 1 and (found := footer(last, lambda at: list(stripped(columns[at]))[:-1])):
        remedy = "Delete it or, if it is data, give it another label."
        raise YrepError(f"the last row is {found}", remedy, where=f"{file}, line {lines[-1]}")
    return lines, columns


def _records(rows: Iterable[_Row], header: list[str], file: str) -> _Block:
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
    return is_comment or cells == header or all(re.fullmatch("(:?-{3,}:?)?", cell) for cell in cells)


def _named(header: list[str], columns: list[_Pieces]) -> Iterator[tuple[str, _Pieces]]:
    """Name the unnamed columns, except those that are empty or only count the rows."""
    for index, (name, pieces) in enumerate(zip(header, columns, strict=True)):
        if name:
            yield unguarded(normal(name)), pieces
        elif (joined := NUL.join(pieces)).replace(NUL, "").strip():
            counters = (range(first, first + joined.count(NUL) + 1) for first in (1, 0))
            if index or all(joined != NUL.join(map(str, counter)) for counter in counters):
                yield f"column_{index + 1}" if index else "rownames", pieces


def _span(row: list[str]) -> int:
    """The number of cells up to the last that is not empty."""
    return next((len(row) - back for back, cell in enumerate(reversed(row)) if cell.strip()), 0)
