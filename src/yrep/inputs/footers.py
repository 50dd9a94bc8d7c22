"""A last row that sums up the others or is a note, and would pass for a record."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

import numpy as np

from yrep.errors import YrepError
from yrep.inputs.cells import is_number, typed

_NOTE = re.compile(r"(sources?|notes?|quelle|fuente|fonte) ?:|\* ", re.IGNORECASE)
_TOTAL = re.compile(r"(grand |sub-?)?totals? ?:?", re.IGNORECASE)
# These may also be labels of records, so the numbers have to confirm them.
_SUMMARY = re.compile(
    r"(total.*|sum|summe|gesamt\w*|insgesamt|somme|suma|soma|totaal|all|overall|mean|average|合計|合计|итого)? ?:?",
    re.IGNORECASE,
)


def footer(last: Sequence[str], above: Callable[[int], Iterable[str]]) -> str:
    """What the last row is, unless it is a record. `above` gives the other cells of a column."""
    at, first = next((at, cell) for at, cell in enumerate(last) if cell)
    if _NOTE.match(first) and not any(last[at + 1 :]) and not any(map(_NOTE.match, above(at))):
        return "a note"
    if _TOTAL.fullmatch(first) and first not in above(at):
        return "a row of totals"
    labels = [cell for at, cell in enumerate(last) if _SUMMARY.fullmatch(cell) and cell not in above(at)]
    numeric = [at for at, cell in enumerate(last) if is_number(cell)]
    sums_up = labels and numeric and all(_sums_up(above(at), last[at], any(labels)) for at in numeric)
    return "a row of totals" if sums_up else ""


def _sums_up(cells: Iterable[str], last: str, is_labelled: bool) -> bool:
    with suppress(YrepError):
        values = typed([*cells, last])
        if (
            values is not None
            and values.dtype.kind in "if"
            and np.count_nonzero(np.nan_to_num(values[:-1])) > 1
        ):
            # A mean is too easily matched by chance to be taken without a label.
            summaries = [np.nansum(values[:-1]), *([np.nanmean(values[:-1])] if is_labelled else [])]
            return bool(np.isclose(summaries, values[-1], rtol=5e-3 if is_labelled else 1e-9, atol=0).any())
    return False
