"""The type and the values of a column of text cells.

A column comes as pieces, each one cell or several joined by NUL. Only a batch of its cells are objects at any time.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from yrep.errors import YrepError
from yrep.inputs.dates import looks_dated, parse_dates
from yrep.inputs.long_text import joined_text
from yrep.language.labels import compact
from yrep.language.spelling import normal, unguarded

# `None` and `-` are absent: they are levels of real factors.
_MISSING_WORDS = r". .. NA N/A N.A. #N/A #N/D #NV #NULL! <NA> NaN Nan -NaN NaT Null \N Missing"
MISSING = frozenset(
    spelling for word in ("", *_MISSING_WORDS.split()) for spelling in (word, word.lower(), word.upper())
)

# No cell holds it.
NUL = "\0"
# The csv module forgets which cells were quoted. This suffix remembers it, and strip() removes it.
QUOTED_NA = "NA\x1f"
_BATCH = 1 << 16

_MINUS = "[-+−–]"
_SPACES = " \u00a0\u2009\u202f'’"


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}{_SPACES}]\d{{3}})+"
    digits = rf"(?:0|[1-9]\d*|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+"
    return re.compile(rf"{_MINUS}?(?:(?:{digits})(?:e{_MINUS}?\d+)?|inf|infinity)", re.ASCII | re.IGNORECASE)


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
# For each decimal mark, what to replace, in order.
_PLAIN = {
    decimal: dict.fromkeys(thousands + _SPACES, "") | dict.fromkeys("−–", "-") | {decimal: "."}
    for decimal, thousands in ((".", ","), (",", "."))
}
# The patterns tell only 0 from the other digits, so a long column has few distinct cells to match.
_ONES = bytes.maketrans(b"23456789", b"11111111")
_TRUTH = {"true": 1.0, "false": 0.0}
_LONG_INTEGER = re.compile(r"[-+]?\d{16,}")


def stripped(pieces: Sequence[str]) -> Iterator[str]:
    return chain.from_iterable(map(str.strip, batch.split(NUL)) for batch in _batches(pieces))


def _batches(pieces: Sequence[str]) -> Iterator[str]:
    batch, size = list[str](), 0
    for piece in pieces:
        batch.append(piece)
        if (size := size + len(piece) + 1) >= _BATCH:
            yield NUL.join(batch)
            batch, size = [], 0
    if batch:
        yield NUL.join(batch)


def typed(
    pieces: Sequence[str],
    *,
    where: Callable[[int], str] = lambda row: "",
    file_mark: Callable[[str], str | None] = lambda mark: "." if mark == "." else None,
) -> NDArray[Any] | None:
    """Numbers, truth values or dates; None if the cells are text.

    `where` names the place of a row. When every number fits both decimal marks, `file_mark` is given
    the mark they contain and answers with the decimal mark of the file, or None if that is unknown.
    """
    first = _first(pieces)
    if first is None:
        return np.full(sum(piece.count(NUL) + 1 for piece in pieces), np.nan)
    if first.lower() in _TRUTH:
        values = np.array([np.nan if c in MISSING else _TRUTH.get(c.lower(), -1) for c in stripped(pieces)])
        return None if (values < 0).any() else values if np.isnan(values).any() else values.astype(bool)
    if is_number(first) and (numbers := _numbers(pieces, where, file_mark)) is not None:
        return numbers
    if not looks_dated(first):
        return None
    return parse_dates(["" if cell in MISSING else cell for cell in stripped(pieces)], where, months=False)


def starts_as_text(pieces: Sequence[str]) -> bool:
    """Whether the first value leaves `typed` no other type to try."""
    first = _first(pieces)
    return first is not None and not (first.lower() in _TRUTH or is_number(first) or looks_dated(first))


def _first(pieces: Sequence[str]) -> str | None:
    return next((cell for cell in stripped(pieces) if cell not in MISSING), None)


def labels(pieces: Sequence[str], *, quotes_text: bool = False) -> NDArray[np.str_]:
    """The cells as text, "" for a missing one. `quotes_text` says that the file quotes its text."""
    # Until they are joined, Latin labels wait as bytes, in a quarter of the room.
    parts = [compact(part)[0] for part in label_stretches(pieces, quotes_text=quotes_text)]
    return joined_text(parts, max(part.itemsize // (4 if part.dtype.kind == "U" else 1) for part in parts))


def label_stretches(pieces: Sequence[str], *, quotes_text: bool = False) -> Iterator[NDArray[np.str_]]:
    """What `labels` gives, a batch at a time."""
    na_is_missing = cache(lambda: quotes_text or not _na_is_label(pieces))
    for batch in _batches(pieces):
        values = _spelt(batch)
        if "N" in batch and (bare := values == "NA").any() and na_is_missing():
            values[bare & ~_quoted_na(batch)] = ""
        yield values


def _spelt(batch: str) -> NDArray[np.str_]:
    cells = list(map(str.strip, batch.split(NUL)))
    if "'" in batch or not batch.isascii():
        spelling = {cell: unguarded(normal(cell)) for cell in set(cells)}
        cells = [spelling[cell] for cell in cells]
    return np.array(cells, f"U{max(map(len, cells)) or 1}")


def _quoted_na(batch: str) -> NDArray[np.bool_]:
    return np.array([cell == QUOTED_NA for cell in batch.split(NUL)] if QUOTED_NA in batch else False)


def _na_is_label(pieces: Sequence[str]) -> bool:
    """Among codes such as ZA and EU, or beside empty cells, a bare NA may be Namibia or North America."""
    has_empty, all_codes = False, True
    for batch in _batches(pieces):
        if _quoted_na(batch).any():
            return False
        lengths = np.strings.str_len(values := _spelt(batch))
        has_empty = has_empty or bool((lengths == 0).any())
        all_codes = all_codes and bool(((lengths > 1) & np.strings.isupper(values)).all())
    return has_empty or all_codes


def is_number(cell: str) -> bool:
    return any(pattern.fullmatch(cell) for pattern in _NUMBER.values())


def decimal_marks(pieces: Sequence[str]) -> list[str]:
    """The decimal marks with which every cell is a number or missing."""
    return _forms(pieces)[1]


def _forms(pieces: Sequence[str]) -> tuple[set[str], list[str]]:
    """The distinct cells, with ones for their digits, and their decimal marks. It stops if there are none."""
    seen: set[bytes] = set()
    marks = list(_NUMBER)
    for batch in _batches(pieces):
        masked = np.frombuffer(bytearray(batch.encode().translate(_ONES)), np.uint8)
        # Only a zero that starts a run of digits matters. This bit is all that 0 and 1 differ in.
        is_digit = masked | 1 == ord("1")
        masked[1:] |= is_digit[1:] & is_digit[:-1]
        new = set(masked.tobytes().split(b"\0")) - seen
        seen |= new
        present = {form.decode().strip() for form in new} - MISSING
        if not (marks := [mark for mark in marks if all(map(_NUMBER[mark].fullmatch, present))]):
            break
    return set(map(bytes.decode, seen)), marks


def first_non_number(pieces: Sequence[str]) -> int | None:
    """The index of the first cell that keeps a column from being numeric."""
    patterns = list(_NUMBER.values())
    for row, cell in enumerate(stripped(pieces)):
        if cell not in MISSING:
            patterns = [pattern for pattern in patterns if pattern.fullmatch(cell)]
            if not patterns:
                return row
    limit = 2**63 if MISSING.isdisjoint(stripped(pieces)) else 2**53
    too_long = (_LONG_INTEGER.fullmatch(cell) and abs(float(cell)) >= limit for cell in stripped(pieces))
    row = next((row for row, found in enumerate(too_long) if found), -1)
    return row if row >= 0 and typed(pieces) is None else None


def _plain(text: str, decimal: str) -> str:
    """Numbers as Python reads them. This is many times faster than str.translate."""
    for old, new in _PLAIN[decimal].items():
        if old in text:
            text = text.replace(old, new)
    return text


def _numbers(
    pieces: Sequence[str], where: Callable[[int], str], file_mark: Callable[[str], str | None]
) -> NDArray[Any] | None:
    forms, marks = _forms(pieces)
    if not marks:
        return None
    present = set(map(str.strip, forms)) - MISSING
    characters = "".join(present)
    decimal = marks[0]
    if len(marks) == 2 and re.search("[.,]", characters):
        found = ((row, re.search("[.,]", c)) for row, c in enumerate(stripped(pieces)) if c not in MISSING)
        row, mark = next((row, mark) for row, mark in found if mark)
        if not (decimal := file_mark(mark[0]) or ""):
            raise YrepError(
                f"`{mark.string}` can have a decimal mark or a thousands separator, "
                "and the file does not settle which",
                "Save the file with commas between fields, decimal points and no thousands separators.",
                where=where(row),
            )
    kind = float if re.search("[.eEiI]", _plain(characters, decimal)) else int
    parts, missing, are_bare = [], list[bool](), forms == present
    for batch in _batches(pieces):
        if not are_bare:
            cells = list(stripped([batch]))
            missing += map(MISSING.__contains__, cells)
            batch = NUL.join(["0" if cell in MISSING else cell for cell in cells])
        cells = _plain(batch, decimal).split(NUL)
        try:
            parts.append(np.fromiter(map(kind, cells), kind, len(cells)))
        except (ValueError, OverflowError):
            return None
    values = np.concatenate(parts)
    if not any(missing):
        return values
    if kind is int and max(int(values.max()), -int(values.min())) > 2**53:
        return None  # As floats, neighbouring identifiers would merge.
    return np.where(missing, np.nan, values)
