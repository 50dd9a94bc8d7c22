"""Text tables: from the bytes of a file to named columns of cells."""

import gzip
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from yrep.errors import YrepError, suggestion, unreadable
from yrep.inputs.cells import (
    NUL,
    QUOTED_NA,
    decimal_marks,
    first_non_number,
    is_number,
    label_stretches,
    labels,
    starts_as_text,
    stripped,
    typed,
)
from yrep.inputs.lines import collect, has_row_names, header_of, named_columns
from yrep.inputs.pieces import Pieces, TextStore
from yrep.inputs.splitting import SAVE, Rows
from yrep.spec.encoding import decoded_stretches

_SEPARATORS = ",;\t|"
_SAMPLE = 20_000
# Each column keeps a string for each stretch, which in a wide table would be one for every cell.
_LEAST_LINES = 100
_PREAMBLE = re.compile(r'(?:"?sep=(.)"?[,;]*\n)?((?: *\n|#(?![,;\t|]).*\n)*)')


@dataclass
class DelimitedTable:
    """Columns of text, typed only when asked for, so that an unused column cannot fail."""

    lines: Sequence[int]
    _file: str
    # The columns of each name, of which there should be one.
    _columns: dict[str, list[Pieces]]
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

    def text_stretches(self, name: str) -> Iterable[NDArray[Any]] | None:
        """The same values some rows at a time, if the first of them shows that they are text."""
        pieces = self._pieces(name)
        return label_stretches(pieces, quotes_text=self._quotes_text) if starts_as_text(pieces) else None

    def _pieces(self, name: str) -> Pieces:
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
    whole, has_quotes = _decode(path)
    stretches, start = _marked(whole), ""
    for stretch in stretches:
        _, declared, comments, text = _PREAMBLE.split(start := start + stretch, maxsplit=1)
        if len(text) > _SAMPLE:
            break
    first_line = bool(declared) + comments.count("\n") + 1
    sample = text[: text.rfind("\n", 0, _SAMPLE) + 1 or _SAMPLE]
    separator = declared or _separator(sample)

    rows = Rows(chain(filter(None, [text]), stretches), separator, first_line, file, has_quotes)
    top = list(zip(*rows.block(), strict=True))
    line, header = header_of(top, comments, separator, file)
    top = [row for row in top if row[0] > line]
    quotes_text = rows.lines[max(line - first_line, 0)].lstrip(" ").startswith('"')
    # R's write.table names no column for its row names. Unquoted decimal commas look the same.
    if (quotes_text or separator != ",") and has_row_names(top, len(header)):
        header = ["", *header]
    lines, columns = collect(top, rows, header, file)
    if len(header) == 1 and re.search(r"[;\t]|,[^ ]", header[0]) and text.startswith('"'):
        raise YrepError("each whole line is in quotes, so the table has one column", SAVE, where=file)
    named: dict[str, list[Pieces]] = {}
    for name, pieces in named_columns(header, columns):
        named.setdefault(name, []).append(pieces)
    return DelimitedTable(lines, file, named, separator, quotes_text)


def _decode(path: Path) -> tuple[Pieces, bool]:
    """Stretches of whole lines, and whether they have a quote."""
    with unreadable(path):
        data = path.read_bytes()
    try:
        data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    except (OSError, EOFError, zlib.error) as error:
        raise YrepError(f"this gzip file is damaged: {error}", "Copy it again.", where=str(path)) from None
    whole, has_quotes = Pieces(TextStore()), False
    for text in decoded_stretches(data, "a text table", SAVE, str(path)):
        whole.append(text)
        has_quotes = has_quotes or '"' in text
    if whole and re.match(r'"?[\w.]+"? *<-', whole[0]):
        remedy = "Save the data as JSON, with cmdstanr::write_stan_json()."
        raise YrepError("this is R's dump format, not a table", remedy, where=str(path))
    return whole, has_quotes


def _marked(whole: Pieces) -> Iterator[str]:
    """With every line ended by one line feed, no blank lines at the end, and each NA in quotes marked."""
    held, n_lines = "", 0
    for text in whole:
        if n_lines >= _LEAST_LINES and text.strip(" \n"):
            yield held
            held, n_lines = "", 0
        n_lines += text.count("\n")
        held += re.sub(r'"NA"(?<!""NA")(?!")', f'"{QUOTED_NA}"', text) if '"' in text else text
    yield held.rstrip(" \n") + "\n"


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
