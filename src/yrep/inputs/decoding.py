"""Stored bytes to values, by the CF conventions as xarray writes them."""

import re
from collections.abc import Mapping
from datetime import UTC, date, datetime
from typing import Any

import numpy as np

from yrep.inputs.long_text import joined_text
from yrep.language.arrays import Array, Floats
from yrep.language.spelling import normal

ATTRIBUTES = (
    *("_FillValue", "missing_value", "scale_factor", "add_offset", "_Unsigned", "_Encoding"),
    *("dtype", "units", "calendar", "coordinates", "yrep_dropped"),
)
# What NetCDF puts in cells that nobody wrote. For narrower integers it is also a valid value.
DEFAULT_FILL = {"f4": 9.969209968386869e36, "f8": 9.969209968386869e36, "i8": -9223372036854775806}
_MICROSECONDS = {
    "day": 864e8,
    "hour": 36e8,
    "minute": 6e7,
    "second": 1e6,
    "millisecond": 1e3,
    "microsecond": 1,
    "nanosecond": 1e-3,
}
_TIME_UNITS = re.compile(rf"({'|'.join(_MICROSECONDS)})s?(?: since (.+))?")
# The first day from which each calendar counts as NumPy does. Before it, the standard one is Julian.
_GREGORIAN_FROM = {"standard": "1582-10-15", "gregorian": "1582-10-15", "proleptic_gregorian": "0000"}


def decode(raw: Array, attrs: Mapping[str, Any]) -> Array:
    """Numbers with NaN where missing, booleans, dates, durations in days, or text with "" where missing."""
    is_ascii = raw.dtype.kind == "S" and np.ascontiguousarray(raw).view(np.uint8).max(initial=0) < 128
    if raw.size and (is_ascii or raw.dtype.kind == "U"):
        # Always a copy: results share these labels, and an array from Python may be changed there later.
        return joined_text([raw.ravel()], max(1, int(np.strings.str_len(raw).max()))).reshape(raw.shape)
    if raw.dtype.kind in "OST":
        return _from_objects(raw.ravel().tolist()).reshape(raw.shape)
    if raw.dtype.kind == "m":
        return np.asarray(raw / np.timedelta64(1, "D"))
    if raw.dtype.kind not in "iuf":
        return raw
    if attrs.get("dtype") == "bool":
        return raw.astype(bool)
    values = _numbers(raw, attrs)
    if units := _TIME_UNITS.fullmatch(str(attrs.get("units", ""))):
        if str(attrs.get("dtype")).startswith("timedelta64"):
            return decode(_elapsed(values, units[1]), {})
        if (start := _origin(units[2] or "", str(attrs.get("calendar", "standard")))) is not None:
            return np.asarray(start + _elapsed(values, units[1]))
    return values.astype(values.dtype.newbyteorder("="), copy=False)


def decode_floats(raw: Array, attrs: Mapping[str, Any]) -> Floats:
    return _numbers(raw, attrs).astype(np.float64, copy=False)


def _numbers(raw: Array, attrs: Mapping[str, Any]) -> Array:
    values = raw.view(raw.dtype.str.replace("i", "u")) if attrs.get("_Unsigned") == "true" else raw
    for key in attrs.keys() & {"_FillValue", "missing_value"}:
        for marker in np.ravel(attrs[key]):
            if marker == marker and (missing := raw == marker).any():
                values = np.where(missing, np.nan, values)
    if "scale_factor" in attrs or "add_offset" in attrs:
        values = values * np.float64(attrs.get("scale_factor", 1)) + np.float64(attrs.get("add_offset", 0))
    return values


def _origin(text: str, calendar: str) -> np.datetime64 | None:
    """None where NumPy cannot count from it. The counts then stay numbers."""
    try:
        start = _in_utc(datetime.fromisoformat(re.sub(" ?UTC$", "Z", text)))
    except (ValueError, OverflowError):
        return None
    return start if start >= np.datetime64(_GREGORIAN_FROM.get(calendar, "NaT"), "us") else None


def _elapsed(counts: Array, unit: str) -> Array:
    missing = np.isnan(counts) | (counts == np.iinfo(np.int64).min)
    known = np.where(missing, 0, counts)
    known = known.astype(np.float64 if known.dtype.kind == "f" else np.int64)
    elapsed = known // 1000 if unit == "nanosecond" else np.round(known * int(_MICROSECONDS[unit]))
    return np.where(missing, np.timedelta64("NaT", "us"), elapsed.astype(np.int64).astype("m8[us]"))


def _in_utc(time: date) -> np.datetime64:
    if isinstance(time, datetime) and time.tzinfo:
        time = time.astimezone(UTC).replace(tzinfo=None)
    return np.datetime64(time, "us")


def _from_objects(items: list[Any]) -> Array:
    """Whichever of numbers, dates and text they all are."""
    kinds = set(map(type, items))
    if not (kinds <= {int, float, bool} or kinds <= {str, bytes}):
        items = [None if _is_null(item) else item for item in items]
        kinds = set(map(type, items)) - {type(None)}
    if kinds and all(issubclass(kind, int | float | np.number | np.bool_) for kind in kinds):
        # As in a text table, an integer that cannot be held exactly is an identifier.
        has_gaps = None in items
        largest = max((abs(item) for item in items if isinstance(item, int)), default=0)
        if largest < (2**53 if has_gaps else 2**63):
            return np.array(items, float if has_gaps else None)
    if kinds and all(issubclass(kind, date) for kind in kinds):
        return np.array([item and _in_utc(item) for item in items], "M8[us]")
    return np.array(list(map(_text, items)), str)


def _text(item: Any) -> str:
    if isinstance(item, bytes):
        # Labels that are not UTF-8 must still differ.
        item = item.decode(errors="backslashreplace")
    return "" if item is None else normal(str(item))


def _is_null(item: Any) -> bool:
    return not isinstance(item, str | bytes) and str(item) in ("nan", "<NA>", "NaT")
