"""Whether two copies of a column hold the same data."""

import numpy as np

from yrep.language import labels
from yrep.language.arrays import Array, Ints


def disagreements(first: Array, second: Array) -> Ints:
    """Where the copies differ by more than the rounding of a text file or of float32."""
    if first.dtype == second.dtype and np.array_equal(first, second):
        return np.empty(0, np.intp)
    numeric = [values.dtype.kind in "biuf" for values in (first, second)]
    if all(numeric) and "f" in (first.dtype.kind, second.dtype.kind):
        a, b = first.astype(float), second.astype(float)
        finite = a[np.isfinite(a)]
        precision = max(float(np.finfo(v.dtype).eps) for v in (first, second) if v.dtype.kind == "f")
        spread = float(finite.std()) if finite.size else 0
        same = np.isclose(a, b, rtol=precision, atol=1e-4 * spread, equal_nan=True)
    else:
        same = np.equal(*labels.comparable(first, second)) | (
            labels.is_missing(first) & labels.is_missing(second)
        )
        if any(numeric) and "U" in (first.dtype.kind, second.dtype.kind) and _recoded(first, second):
            same[:] = True
    return np.flatnonzero(~same)


def rearranged(first: Array, second: Array) -> bool:
    """Whether the copies hold the same values in another order."""
    first, second = labels.comparable(first, second)
    return not disagreements(np.sort(first), np.sort(second)).size


def shuffled_labels(held: Array, given: Array) -> bool:
    """Whether labels that do more than count the records are all there, but in another order."""
    if given.shape != held.shape or labels.counts_from(held, 0) or labels.counts_from(held, 1):
        return False
    held, given = labels.comparable(held, given)
    return not np.array_equal(held, given) and np.array_equal(np.sort(held), np.sort(given))


def _recoded(first: Array, second: Array) -> bool:
    """Whether numbers stand one for one for repeated labels, as 0 and 1 do for "no" and "yes"."""
    (levels, codes), (_, other_codes) = (labels.factorize(values, sort=False) for values in (first, second))
    return len(levels) < len(codes) and np.array_equal(codes, other_codes)


def coded_by_bambi(codes: Array, values: Array) -> bool:
    """Bambi stores a categorical outcome as codes from 0, or as whether it has one chosen level."""
    levels, at = labels.factorize(values)
    if codes.dtype.kind not in "iu" or len(levels) == len(values):
        return False
    if values.dtype.kind != "U":
        return len(levels) > 1 and np.array_equal(codes, at)
    return any(np.array_equal(codes, at == level) for level in set(at[codes == 1][:1].tolist()))
