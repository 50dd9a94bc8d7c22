"""Dates and times written as text."""

import re
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from yrep.errors import YrepError
from yrep.language.spelling import normal

_REMEDY = "Write the dates year first, as 2024-01-31."
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    name[:length]: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for length in (3, 4, 9)
}
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?)?", re.ASCII)
_TIME = (
    r"(?:(?:[T :]|, )(?P<hour>\d\d?)(?P<minutes>:\d\d(?::\d\d(?:\.\d{1,9})?)?) ?(?P<half>[AP]M)?"
    r" ?(?P<zone>Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?)?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_DAY, _MONTH = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?", r"(?P<month>[a-z]{3,9})\.?"
# Compiled on first use, which spares the start of a run that has no dates.
_FORMS = [
    _WEEKDAY + date + _TIME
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
    date + "(?P<day>)" + _TIME
    for date in (r"(?P<year>\d{4})[-/M](?P<month>\d\d?)", r"(?P<month>\d\d?|[a-z]{3,9})[-/ ](?P<year>\d{4})")
]


def parse_dates(
    cells: Sequence[str], where: Callable[[int], str] = lambda row: "", *, months: bool = True
) -> NDArray[np.datetime64] | None:
    """The cells as UTC times, NaT for an empty one; None unless all the others are dates.

    Dates that can be read in two ways are an error, placed by `where`. `months` also admits `Jan 2024`
    and its like, which can order records but are better left as labels.
    """
    if not any(cells):
        return None
    if all(map(_ISO.fullmatch, filter(None, cells))):
        return _from_iso(cells)

    forms = [re.compile(form, re.ASCII | re.IGNORECASE) for form in _FORMS + _MONTH_FORMS * months]
    matches: dict[str, re.Match[str]] = {}
    for cell in filter(None, cells):
        if cell not in matches:
            match = next(filter(None, (form.fullmatch(normal(cell)) for form in forms)), None)
            if match is None:
                return None
            matches[cell] = match

    def refusal(cell: str, problem: str, remedy: str = _REMEDY) -> YrepError:
        return YrepError(f"`{cell}` {problem}", remedy, where=where(cells.index(cell)))

    day_first, month_first = (
        _from_iso([_iso(match, swap) for match in matches.values()]) for swap in (False, True)
    )
    times = month_first if day_first is None else day_first
    if times is None:
        return None
    zoned = any(match["zone"] for match in matches.values())
    for cell, match in matches.items():
        if len(match["year"]) == 2:
            raise refusal(cell, "is a date with a two-digit year")
        if zoned and not match["zone"]:
            raise refusal(cell, "has no time zone, but other times have one", "Give all an offset, or none.")
    if day_first is not None and month_first is not None and (differ := day_first != month_first).any():
        cell = list(matches)[differ.argmax()]
        raise refusal(cell, "can be day first or month first, and no other date in the column settles it")

    times = times - np.array([_offset(match["zone"]) for match in matches.values()], "timedelta64[m]")
    position = {cell: index for index, cell in enumerate([*matches, ""])}
    return np.append(times, np.datetime64("NaT", "us"))[[position[cell] for cell in cells]]


def _from_iso(texts: Sequence[str]) -> NDArray[np.datetime64] | None:
    try:
        return np.array(texts, "datetime64[us]")
    except ValueError:
        return None


def _iso(match: re.Match[str], swap: bool) -> str:
    """The local time in ISO 8601; an unknown month becomes 00, which NumPy rejects."""
    day, month, hour = int(match["day"] or 1), match["month"], int(match["hour"] or 0)
    month = int(month) if month.isdigit() else _MONTHS.get(month.lower(), 0)
    if swap and match.re.pattern in _EITHER_ORDER:
        day, month = month, day
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"].upper() == "PM")
    return f"{match['year']:0>4}-{month:02}-{day:02}T{hour:02}{match['minutes'] or ''}"


def _offset(zone: str | None) -> int:
    """Minutes ahead of UTC."""
    if not zone or zone.isalpha():
        return 0
    minutes = 60 * int(zone[1:3]) + int(zone[3:].lstrip(":") or 0)
    return -minutes if zone[0] == "-" else minutes
