"""Dates and times written as text.

A million cells have only a few layouts, such as `00/00/0000 0:00`. Each layout is matched once, which says
where the digits of each field lie in all its cells.
"""

import re
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from yrep.errors import YrepError
from yrep.language import labels
from yrep.language.arrays import Array, Ints
from yrep.language.spelling import normal

_REMEDY = "Write the dates year first, as 2024-01-31."
_MONTH_NAMES = b"january february march april may june july august september october november december"
_MONTHS = {
    name[:length]: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for length in (3, 4, 9)
}
_TIME = (
    r"(?:(?:[T :]|, )(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.(?P<fraction>\d{1,6})\d{0,3})?)?"
    r" ?(?P<half>[AP]M)? ?(?P<zone>Z|UTC|GMT|[+-](?P<zone_hour>\d\d)(?::?(?P<zone_minute>\d\d))?)?)?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_DAY, _MONTH = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?", r"(?P<month>[a-z]{3,9})\.?"
# Compiled on first use, which spares the start of a run that has no dates.
_FORMS = [
    (_WEEKDAY + date + _TIME).encode()
    for date in (
        r"(?P<year>\d{4})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)",
        r"(?P<day>\d\d?)([-/]|\. ?)(?P<month>\d\d?)\2(?P<year>\d{4})",
        r"(?P<day>\d\d?)/(?P<month>\d\d?)/(?P<year>\d\d)",
        _DAY + "[-/ ]?" + _MONTH + r"(?:[-/ ]|, )?(?P<year>\d{4}|\d\d)",
        _MONTH + "[- ]" + _DAY + r"(?:-|,? )(?P<year>\d{4})",
        r"(?P<year>\d{4})[-/ ]" + _MONTH + "[-/ ]" + _DAY,
        r"(?P<year>\d{4})年(?P<month>\d\d?)月(?P<day>\d\d?)日",
    )
]
_EITHER_ORDER = _FORMS[1:3]
_MONTH_FORMS = [
    (date + "(?P<day>)" + _TIME).encode()
    for date in (r"(?P<year>\d{4})[-/M](?P<month>\d\d?)", r"(?P<month>\d\d?|[a-z]{3,9})[-/ ](?P<year>\d{4})")
]
_ZEROED = bytes.maketrans(b"123456789", b"000000000")

Times = NDArray[np.datetime64]


def looks_dated(cell: str, months: bool = False) -> bool:
    return bool(_matched(_encoded([cell]), months))


def _matched(layout: bytes, months: bool) -> re.Match[bytes] | None:
    matches = (re.fullmatch(form, layout, re.IGNORECASE) for form in _FORMS + _MONTH_FORMS * months)
    return next(filter(None, matches), None)


def parse_dates(
    cells: Sequence[str], where: Callable[[int], str] = lambda row: "", *, months: bool = True
) -> Times | None:
    """The cells as UTC times, NaT for an empty one; None unless all the others are dates.

    Dates that can be read in two ways are an error, placed by `where`. `months` also admits `Jan 2024`
    and its like, which can order records but are better left as labels.
    """
    if not looks_dated(next(filter(None, cells), ""), months):
        return None
    data = _encoded(cells)
    layouts, codes = _layouts(data)
    if len(codes) != len(cells):
        return None
    lengths = np.array([len(layout) + 1 for layout in layouts])[codes]
    starts, digits = np.cumsum(lengths) - lengths, np.frombuffer(data, np.uint8) - np.uint8(ord("0"))
    # Day first, then month first.
    readings = np.full((2, len(cells)), "NaT", "M8[us]")
    matches: dict[int, re.Match[bytes]] = {}
    for layout, rows in zip(layouts, labels.members(codes), strict=True):
        if layout:
            if not (match := _matched(layout, months)):
                return None
            matches[int(rows[0])] = match
            readings[:, rows] = _readings(match, digits, starts[rows])
    valid = readings[~np.isnat(readings[:, lengths > 1]).any(axis=1)]
    if not len(valid):
        return None

    def refusal(row: int, problem: str, remedy: str = _REMEDY) -> YrepError:
        return YrepError(f"`{cells[row]}` {problem}", remedy, where=where(row))

    zoned = any(match["zone"] for match in matches.values())
    for row, match in matches.items():
        if len(match["year"]) == 2:
            raise refusal(row, "is a date with a two-digit year")
        if zoned and not match["zone"]:
            raise refusal(row, "has no time zone, but other times have one", "Give all an offset, or none.")
    if (differ := (valid[0] != valid[-1]) & (lengths > 1)).any():
        problem = "can be day first or month first, and no other date in the column settles it"
        raise refusal(int(differ.argmax()), problem)
    return np.array(valid[0])


def _encoded(cells: Sequence[str]) -> bytes:
    return normal("\0".join(cells)).encode(errors="replace")


def _layouts(data: bytes) -> tuple[list[bytes], Ints]:
    """The distinct layouts, and that of each cell."""
    each = data.translate(_ZEROED).split(b"\0")
    position = {layout: at for at, layout in enumerate(dict.fromkeys(each))}
    return list(position), np.fromiter(map(position.__getitem__, each), np.intp, len(each))


def _readings(match: re.Match[bytes], digits: Array, starts: Ints) -> list[Times]:
    """The cells of one layout as it stands, and with day and month swapped if they can be. NaT is no date."""

    def number(field: str) -> Ints:
        value = np.zeros(len(starts), np.int64)
        for at in range(*match.span(field)):
            value *= 10
            value += digits[at:][starts]
        return value

    hour, minute, second = number("hour"), number("minute"), number("second")
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"].upper() == b"PM")
    ahead = (60 * number("zone_hour") + number("zone_minute")) * (-1 if b"-" in (match["zone"] or b"") else 1)
    microseconds = number("fraction") * 10 ** (6 - len(match["fraction"] or b""))
    clock = (((60 * hour + minute - ahead) * 60 + second) * 10**6 + microseconds).astype("m8[us]")
    clock[(hour > 23) | (minute > 59) | (second > 59)] = np.timedelta64("NaT", "us")

    year, day = number("year"), number("day") + (not match["day"])
    month = number("month")
    if not match["month"].isdigit():
        month[:] = _MONTHS.get(match["month"].lower(), 0)
    times = _days(year, month, day) + clock
    return [times, _days(year, day, month) + clock if match.re.pattern in _EITHER_ORDER else times]


def _days(year: Ints, month: Ints, day: Ints) -> Times:
    months = (12 * (year - 1970) + month - 1).astype("M8[M]")
    days = months.astype("M8[D]") + (day - 1).astype("m8[D]")
    return np.where(
        (month >= 1) & (month <= 12) & (days.astype("M8[M]") == months), days, np.datetime64("NaT", "D")
    )
