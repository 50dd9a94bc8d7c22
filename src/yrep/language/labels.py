"""Labels of records and groups: as text, as codes, and matched against one another."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from yrep.language.arrays import Array, Ints, Mask

MISSING_LABEL = "(missing)"
_MANY, _AT_ONCE = 1000, 65_536


def is_missing(values: Array) -> Mask:
    if values.dtype.kind == "U":
        return np.asarray(values == "")
    return np.isnan(values) if values.dtype.kind in "fM" else np.zeros(values.shape, bool)


def as_text(values: Array) -> Array:
    """Labels as a user would type them: 3 for 3.0, and a date without its midnight."""
    kind = values.dtype.kind
    if kind == "M":
        whole_days = np.all((values == values.astype("M8[D]")) | np.isnat(values))
        text = np.datetime_as_string(values, unit="D" if whole_days else "auto")
    elif kind == "f":
        whole = (values == np.round(values)) & (np.abs(values) < 2**53)
        text = np.where(whole, values, 0).astype(np.int64).astype(str)
        text = text if whole.all() else np.where(whole, text, values.astype(str))
    else:
        text = values.astype(str, copy=False)
    missing = is_missing(values)
    text = np.where(missing, MISSING_LABEL, text) if missing.any() else np.asarray(text)
    # NumPy leaves room for the longest number that the type could hold.
    return text.astype(f"U{np.strings.str_len(text).max(initial=1)}", copy=False)


def compact(*arrays: Array) -> tuple[Array, ...]:
    """Stand-ins that compare and sort alike. Long columns of Latin text take a quarter of the room as bytes."""
    if not all(each.dtype.kind == "U" and each.size > _MANY for each in arrays):
        return arrays
    points = [np.ascontiguousarray(each).view(np.uint32) for each in arrays]
    if any(each.max() > 255 for each in points):
        return arrays
    pairs = zip(points, arrays, strict=True)
    return tuple(each.astype(np.uint8).view(f"S{text.itemsize // 4}") for each, text in pairs)


def factorize(values: Array, *, sort: bool = True) -> tuple[Array, Ints]:
    """The distinct values, sorted or as first met, and the position of each value among them."""
    values = np.asarray(values)
    if values.dtype.kind in "SU" and values.ndim == 1:
        first, codes = _text_codes(*compact(values))
        levels = values[first]
    elif sort:
        return np.unique(values, return_inverse=True)
    else:
        levels, first, codes = np.unique(values, return_index=True, return_inverse=True)
    if sort:
        return levels, codes
    order = np.argsort(first)
    return levels[order], np.argsort(order)[codes]


def _text_codes(text: Array) -> tuple[Ints, Ints]:
    """The index and the inverse of np.unique, which would hold three more copies of the text."""
    order, is_new = np.argsort(text, kind="stable"), np.ones(len(text), bool)
    for start in range(0, len(text), _AT_ONCE):
        some = text[order[start : start + _AT_ONCE + 1]]
        is_new[start + 1 : start + _AT_ONCE + 1] = some[1:] != some[:-1]
    codes = np.empty(len(text), np.intp)
    codes[order] = np.cumsum(is_new) - 1
    return order[is_new], codes


def members(codes: Ints) -> list[Ints]:
    """The positions that have each code, in the order of the codes."""
    order = np.argsort(codes, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)


def turns(codes: Ints) -> Ints:
    """How many earlier elements have the code of each."""
    order = np.argsort(codes, kind="stable")
    result = np.empty(len(codes), np.intp)
    result[order] = np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])
    return result


def nested(inner: Array, outer: Array) -> bool:
    """Whether elements that share a label of `inner` always share one of `outer`."""
    return bool(row_codes([inner, outer]).max() == factorize(inner)[1].max())


def connected(*codes: Ints) -> Ints:
    """The classes of elements that a chain of shared codes links, numbered as first met. -1 links nothing."""
    n = len(codes[0])
    links = [factorize(np.where(each < 0, -1 - np.arange(n), each))[1] for each in codes]
    classes, before = np.arange(n), None
    while before is None or (classes != before).any():
        before = classes
        for link in links:
            least = np.full(n, n)
            np.minimum.at(least, link, classes)
            classes = least[link]
        classes = classes[classes]
    return factorize(classes)[1]


def row_codes(columns: Sequence[Array], n_rows: int | None = None) -> Ints:
    """The rank of each row's combination of values. `n_rows` is needed only if there may be no column."""
    if not len(columns):
        return np.zeros(n_rows or 0, np.intp)
    codes = (factorize(column)[1] for column in columns)
    return reduce(lambda a, b: factorize(a * len(a) + b)[1], codes)


def joined(columns: Sequence[Array]) -> Array:
    """One label for each element of several columns."""
    return reduce(lambda a, b: np.strings.add(np.strings.add(a, "/"), b), map(as_text, columns))


def comparable(first: Array, second: Array) -> tuple[Array, Array]:
    """Two sets of labels in one type, so that 308 meets "308" and a date meets its spelling."""
    kinds = {first.dtype.kind, second.dtype.kind}
    if kinds <= set("biuf"):
        if kinds == {"f"}:
            narrowest = min(first.dtype, second.dtype, key=lambda dtype: dtype.itemsize)
            return first.astype(narrowest), second.astype(narrowest)
        return first, second
    if len(kinds) == 1:
        return first, second
    if kinds == {"M", "U"}:
        try:
            return first.astype("M8[us]"), second.astype("M8[us]")
        except ValueError:
            pass
    return as_text(first), as_text(second)


def find(wanted: Array, among: Array) -> Ints:
    """The position of each wanted label, or -1."""
    if not among.size:
        return np.full(wanted.shape, -1)
    wanted, among = compact(*comparable(wanted, among))
    order = np.argsort(among, kind="stable")
    found = order[np.minimum(np.searchsorted(among[order], wanted), len(among) - 1)]
    return np.where(among[found] == wanted, found, -1)


def repeated(labels: Array) -> Array:
    """The labels that occur more than once."""
    ordered = np.sort(labels)
    again = ordered[1:][ordered[1:] == ordered[:-1]]
    return factorize(again)[0]


def counts_from(labels: Array, first: int) -> bool:
    """Whether the labels only number the positions."""
    return labels.dtype.kind in "iuf" and np.array_equal(labels, np.arange(len(labels)) + first)
