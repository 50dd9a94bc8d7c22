"""Numbers and labels as they read in a sentence."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

from yrep.language.spelling import printable

# An axis of records is not one of their ids.
POSITION = "position in the table, from 0"


def number(value: float, digits: int = 3) -> str:
    """Whole digits are never rounded away, up to a million."""
    if math.isinf(value):
        return "infinity" if value > 0 else "−infinity"
    text = f"{value:.0f}" if 10**digits - 0.5 <= abs(value) < max(1e6, 10**digits) else f"{value:z.{digits}g}"
    return re.sub(r"e\+?(-?)0*", r"e\1", text).replace("-", "−")


def numbers(*values: float) -> list[str]:
    """With digits enough to tell them apart, and for two of their range, unless they differ by rounding alone."""
    apart, least = len({number(value, 13) for value in values}), 3
    finite = [value for value in values if math.isfinite(value)]
    if len({number(value, 13) for value in finite}) > 1 and (width := max(finite) - min(finite)) < math.inf:
        orders = math.floor(math.log10(max(map(abs, finite)))) - math.floor(math.log10(width))
        least = min(13, max(3, orders + 2))
    digits = next(d for d in range(least, 14) if d == 13 or len({number(v, d) for v in values}) >= apart)
    return [number(value, digits) for value in values]


def span(low: str, high: str) -> str:
    return low if low == high else f"{low} to {high}"


def percent(share: float) -> str:
    """Never 0% or 100% for a share that is not."""
    rest = min(share, 1 - share)
    decimals = max(0, -math.floor(math.log10(rest * 100))) + (rest < 0.05) if rest > 1e-9 else 0
    return f"{round(share * 100, decimals):.12g}%"


def upper_tail(row: Mapping[str, Any]) -> str:
    """A row's P(rep ≥ obs), with its relation."""
    p = row["p_value"]
    if row["mcse"] and p == 0:
        return f"< 1/{row['n_rep']}"
    if row["mcse"] and row["p_lower"] == 0:
        return f"> 1 − 1/{row['n_rep']}"
    return f"= {numbers(p, 1)[0] if p > 0.99 else number(p, 3 if p > 0.1 else 2)}"


def prose(message: str) -> str:
    """A note or an error for a page: what it sets in backticks for a terminal is in quotation marks."""
    return re.sub(r"(?<![^\s(])`([^`]+)`(?![^\s.,:;)])", r"“\1”", message)


def shortened(text: str, most: int) -> str:
    """The middle goes, since paths and codes often differ at their ends."""
    text = printable(text)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[len(text) - (most - 1) // 2 :]}"


def told_apart(labels: Sequence[str], most: int) -> list[str]:
    """Shortened, but those that would then read alike keep the place where they first differ."""
    alike = defaultdict[str, set[str]](set)
    for label in labels:
        alike[shortened(label, most)].add(printable(label))
    shown = {}
    for short, texts in alike.items():
        differ = next((i for i, each in enumerate(zip_longest(*texts)) if len(set(each)) > 1), 0)
        head = most // 3
        start = max(head + 1, differ - most // 4)
        for text in texts:
            cut = f"{text[:head]}…{text[start:]}"
            shown[text] = short if len(texts) == 1 else cut if len(cut) <= most else f"{cut[: most - 1]}…"
    return [shown[printable(label)] for label in labels]
