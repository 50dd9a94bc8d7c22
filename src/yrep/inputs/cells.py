"""The type and the values of a column of text cells."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from yrep.errors import YrepError
from yrep.inputs.dates import parse_dates
from yrep.language.spelling import normal, unguarded

# `None` and `-` are absent: they are levels of real factors.
_MISSING_WORDS = r". .. NA N/A N.A. #N/A #N/D #NV #NULL! <NA> NaN Nan -NaN NaT Null \N Missing"
MISSING = frozenset(
    spelling for word in ("", *_MISSING_WORDS.split()) for spelling in (word, word.lower(), word.upper())
)

_MINUS = "[-+−–]"
_SPACES = " \u00a0\u2009\u202f'’"


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}{_SPACES}]\d{{3}})+"
    digits = rf"(?:0|[1-9]\d*|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+"
    return re.compile(rf"{_MINUS}?(?:(?:{digits})(?:e{_MINUS}?\d+)?|inf|infinity)", re.ASCII | re.IGNORECASE)


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_PLAIN = {
    ".": str.maketrans("−–", "--", "," + _SPACES),
    ",": str.maketrans("−–,", "--.", "." + _SPACES),
}
# The patterns tell only 0 from the other digits, so a long column has few distinct cells to match.
_ONES = bytes.maketrans(b"23456789", b"11111111")
_LONG_INTEGER = re.compile(r"[-+]?\d{16,}")


def typed(
    cells: Sequence[str],
    *,
    where: Callable[[int], str] = lambda row: "",
    file_mark: Callable[[str], str | None] = lambda mark: "." if mark == "." else None,
) -> NDArray[Any] | None:
    """Stripped cells as numbers, truth values or dates; None if they are text.

    `where` names the place of a row. When every number fits both decimal marks, `file_mark` is given
    the mark they contain and answers with the decimal mark of the file, or None if that is unknown.
    """
    present = cells if MISSING.isdisjoint(cells) else [cell for cell in cells if cell not in MISSING]
    if not present:
        return np.full(len(cells), np.nan)
    values = _numbers(present, lambda cell: where(cells.index(cell)), file_mark)
    if values is None and all(cell.lower() in ("true", "false") for cell in present):
        values = np.array([cell[0] in "tT" for cell in present])
    if values is None:
        dated = cells if present is cells else ["" if cell in MISSING else cell for cell in cells]
        return parse_dates(dated, where, months=False)
    if present is cells:
        return values
    if values.dtype.kind == "i" and max(int(values.max()), -int(values.min())) > 2**53:
        return None  # As floats, neighbouring identifiers would merge.
    filled = np.full(len(cells), np.nan)
    filled[[cell not in MISSING for cell in cells]] = values
    return filled


def labels(
    cells: Sequence[str], quoted: Sequence[int] = (), *, quotes_text: bool = False
) -> NDArray[np.str_]:
    """Stripped cells as text, "" for a missing one.

    `quoted` lists the rows that hold "NA" in quotes; `quotes_text` says that the file quotes its text.
    """
    distinct = set(cells)
    spelling = {cell: unguarded(normal(cell)) for cell in distinct if "'" in cell or not cell.isascii()}
    # Among codes such as ZA and EU, or beside empty cells, a bare NA may be Namibia or North America.
    may_be_label = "" in distinct or all(len(cell) > 1 and cell.isupper() for cell in distinct)
    if quotes_text or quoted or not may_be_label:
        spelling["NA"] = ""
    texts = list(map(spelling.get, cells, cells))
    for row in quoted:
        texts[row] = "NA"
    return np.array(texts, np.str_)


def is_number(cell: str) -> bool:
    return any(pattern.fullmatch(cell) for pattern in _NUMBER.values())


def decimal_marks(cells: Sequence[str]) -> list[str]:
    """The decimal marks with which every cell is a number or missing."""
    distinct: set[str] = set()
    for start in range(0, len(cells), 10_000):
        joined = "\0".join(cells[start : start + 10_000])
        distinct.update(joined.encode().translate(_ONES).decode().split("\0"))
    distinct -= MISSING
    return [mark for mark, pattern in _NUMBER.items() if all(map(pattern.fullmatch, distinct))]


def first_non_number(cells: Sequence[str]) -> int | None:
    """The index of the first cell that keeps a column from being numeric."""
    patterns = list(_NUMBER.values())
    for row, cell in enumerate(cells):
        if cell not in MISSING:
            patterns = [pattern for pattern in patterns if pattern.fullmatch(cell)]
            if not patterns:
                return row
    limit = 2**63 if MISSING.isdisjoint(cells) else 2**53
    too_long = (_LONG_INTEGER.fullmatch(cell) and abs(float(cell)) >= limit for cell in cells)
    row = next((row for row, found in enumerate(too_long) if found), -1)
    return row if row >= 0 and typed(cells) is None else None


def _numbers(
    cells: Sequence[str], where: Callable[[str], str], file_mark: Callable[[str], str | None]
) -> NDArray[Any] | None:
    if not is_number(cells[0]) or not (marks := decimal_marks(cells)):
        return None
    joined = "\0".join(cells)
    decimal: str | None = marks[0]
    if len(marks) == 2 and (found := re.search("[.,]", joined)):
        decimal = file_mark(found[0])
    if decimal is None:
        cell = next(cell for cell in cells if "." in cell or "," in cell)
        raise YrepError(
            f"`{cell}` can have a decimal mark or a thousands separator, and the file does not settle which",
            "Save the file with commas between fields, decimal points and no thousands separators.",
            where=where(cell),
        )
    if (plain := joined.translate(_PLAIN[decimal])) != joined:
        cells = plain.split("\0")
    kind = float if any(character in plain for character in ".eEiI") else int
    try:
        return np.fromiter(map(kind, cells), kind, len(cells))
    except (ValueError, OverflowError):
        return None
