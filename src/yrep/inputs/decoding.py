"""Stored bytes to values, by the CF conventions as xarray writes them."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from yrep.language.arrays import Array, Floats
from yrep.language.spelling import normal

ATTRIBUTES = (
    *("_FillValue", "missing_value", "scale_factor", "add_offset", "_Unsigned", "_Encoding"),
    *("dtype", "units", "calendar", "coordinates"),
)
# What NetCDF puts in cells that nobody wrote. For narrower integers it is also a valid value.
DEFAULT_FILL = {"f4": 9.969209968386869e36, "f8": 9.969209968386869e36, "i8": -9223372036854775806}
_TIME_UNITS = re.compile(r"(day|hour|minute|second|millisecond|microsecond|nanosecond)s? since (.+)")
_MICROSECONDS = {
    "day": 864e8,
    "hour": 36e8,
    "minute": 6e7,
    "second": 1e6,
    "millisecond": 1e3,
    "microsecond": 1,
}


def decode(raw: Array, attrs: Mapping[str, Any]) -> Array:
    """Numbers with NaN where missing, booleans, dates, or text with "" where missing."""
    if raw.dtype.kind in "OS":
        return _from_objects(raw)
    if raw.dtype.kind == "m":
        return np.asarray(raw / np.timedelta64(1, "D"))
    if raw.dtype.kind not in "iuf":
        return raw
    if attrs.get("dtype") == "bool":
        return raw.astype(bool)
    values = _numbers(raw, attrs)
    units = _TIME_UNITS.fullmatch(str(attrs.get("units", "")))
    if units and attrs.get("calendar", "standard") in ("standard", "gregorian", "proleptic_gregorian"):
        return _dates(values, units[1], units[2])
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


def _dates(counts: Array, unit: str, origin: str) -> Array:
    try:
        start = np.datetime64(re.sub(r"\s*(Z|UTC|\+00:?00)$", "", origin), "us")
    except ValueError:
        return counts
    missing = np.isnan(counts) | (counts == np.iinfo(np.int64).min)
    known = np.where(missing, 0, counts)
    known = known.astype(np.float64 if known.dtype.kind == "f" else np.int64)
    elapsed = known // 1000 if unit == "nanosecond" else np.round(known * int(_MICROSECONDS[unit]))
    return np.where(missing, np.datetime64("NaT", "us"), start + elapsed.astype(np.int64).astype("m8[us]"))


def _from_objects(raw: Array) -> Array:
    """Text from bytes; from Python objects, whichever of numbers, dates and text they all are."""
    items = [None if _is_null(item) else item for item in raw.ravel().tolist()]
    known = [item for item in items if item is not None]
    # As in a text table, an integer beyond 64 bits is an identifier.
    is_huge = any(isinstance(item, int) and abs(item) >= 2**63 for item in known)
    if known and not is_huge and all(isinstance(item, int | float | np.number | np.bool_) for item in known):
        return np.array(items, float if len(known) < len(items) else None).reshape(raw.shape)
    if known and all(hasattr(item, "toordinal") for item in known):
        days = [item and np.datetime64(item.isoformat()[:26].partition("+")[0]) for item in items]
        return np.array(days, "M8[us]").reshape(raw.shape)
    texts = (item.decode(errors="replace") if isinstance(item, bytes) else item for item in items)
    return np.array(["" if text is None else normal(str(text)) for text in texts], str).reshape(raw.shape)


def _is_null(item: Any) -> bool:
    return item is None or (not isinstance(item, str | bytes) and str(item) in ("nan", "<NA>", "NaT"))
