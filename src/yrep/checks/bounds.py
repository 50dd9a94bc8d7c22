"""Whether the admissible ranges of a prediction and of an observation can both hold the truth."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from yrep.checks.sensitivity import with_tolerance
from yrep.errors import YrepError, listing, located
from yrep.language import axes as axis_tools
from yrep.language import labels
from yrep.language.alignment import align
from yrep.language.arrays import Array, Floats, Mask
from yrep.language.axes import Axes
from yrep.language.scope import Scope
from yrep.language.syntax import Expression
from yrep.language.terms import Term
from yrep.spec.bounds import Bound, Range

INCOMPATIBLE, NOT_EXCLUDED = "incompatible", "not_excluded"
BOUNDS_COLUMNS = {
    "name": "The name under `bounds:`.",
    "record": "The spec's `id`, else the position from 0; a group's label; empty for a single value.",
    "predicted_lower": "The least admissible value of the prediction; `-inf` if it has none.",
    "predicted_upper": "The greatest.",
    "observed_lower": "The least admissible value of the observation.",
    "observed_upper": "The greatest.",
    "gap": "The distance between the ranges; 0 if they overlap or touch.",
    "verdict": f"`{INCOMPATIBLE}` or `{NOT_EXCLUDED}`; empty where a missing value leaves it open.",
}
_SIDES = ("predicted", "observed")


@dataclass(frozen=True)
class _Number:
    """A value for each row, and how far rounding may have moved it."""

    value: Floats
    tolerance: Floats

    def beyond(self, other: "_Number") -> Mask:
        return self.value - other.value > self.tolerance + other.tolerance


def judge(bound: Bound, scope: Scope, derived: Mapping[str, Expression], ids: Array) -> dict[str, Any]:
    """The columns of bounds.csv but `name`. `ids` labels the records."""
    ranges: dict[str, Range] = {side: getattr(bound, side) for side in _SIDES}
    for side in (side for side in _SIDES if ranges[side] is None):
        raise YrepError(
            f"there is no `{side}` range", "Give both `predicted:` and `observed:`.", where=bound.where()
        )
    with np.errstate(all="ignore"), located(bound.where()):
        terms: dict[tuple[str, str], tuple[Term, Term]] = {}
        for side in _SIDES:
            for key, expression in ranges[side].given().items():
                term, tolerance = with_tolerance(expression, scope, derived)
                terms[side, key] = term, replace(term, value=tolerance, lookup=None)
        axes, aligned = align([each for pair in terms.values() for each in pair], scope.records)
        # As in a reduction, the records that a lag cannot look back from are left out.
        kept = np.logical_and.reduce([_flat(True if t.valid is None else t.valid, axes) for t in aligned])
        if scope.weights is not None and axes == (scope.records,):
            kept &= scope.weights > 0
        flat = iter([_flat(term.value, axes)[kept] for term in aligned])
        numbers = {key: _Number(next(flat), next(flat)) for key in terms}
        records = _labels(axes, scope, ids)[kept]
        ends = [
            _ends(ranges[side], {key: n for (of, key), n in numbers.items() if of == side}, records)
            for side in _SIDES
        ]
        return {"record": records, **_verdicts(*ends[0], *ends[1])}


def _flat(values: Any, axes: Axes) -> Array:
    return np.broadcast_to(values, (1, *axis_tools.shape(axes))).ravel()


def _labels(axes: Axes, scope: Scope, ids: Array) -> Array:
    along = [ids if axis is scope.records else labels.as_text(axis.coordinate) for axis in axes]
    return labels.joined(np.ix_(*along)).ravel() if axes else np.array([""])


def _ends(given: Range, numbers: Mapping[str, _Number], records: Array) -> tuple[_Number, _Number]:
    def exactly(value: float) -> _Number:
        return _Number(np.full(len(records), value), np.zeros(len(records)))

    def refuse(key: str, bad: Mask, found: str, remedy: str) -> None:
        if bad.any():
            problem = f"`{key}` is {found} ({numbers[key].value[bad][0]:g})"
            which = f" for the records {listing(records[bad])}" if records[bad][0] else ""
            raise YrepError(problem + which, remedy, where=given.where(key))

    for key, number in numbers.items():
        if np.isnan(number.value).all():
            problem = f"`{key}` is missing or undefined throughout"
            raise YrepError(problem, "Mend the expression or the data.", where=given.where(key))
        if key.endswith("error"):
            remedy = "An error bound is a distance: give it from 0 up, or write abs(...)."
            refuse(key, exactly(0).beyond(number), "negative", remedy)
            # A share of 1 leaves even the sign open. A few records near 0 may have one, but hardly most.
            if key == "relative_error" and np.nanmedian(number.value) >= 1:
                remedy = "It is a share: write 0.03 for 3%. If so much is meant, give it as `error`."
                refuse(key, number.value >= 1, "100% or more", remedy)
        else:
            empty = np.isinf(number.value) & (number.value != {"lower": -np.inf, "upper": np.inf}.get(key, 0))
            refuse(key, empty, "infinite", "Give a finite number; look for a division by 0.")
    if "value" not in numbers:
        lower, upper = numbers.get("lower", exactly(-np.inf)), numbers.get("upper", exactly(np.inf))
        refuse("lower", lower.beyond(upper), "above `upper`", "A range needs at least one admissible value.")
        return lower, upper
    middle, error, share = (numbers.get(key, exactly(0)) for key in ("value", "error", "relative_error"))
    size = np.abs(middle.value)
    reach = np.maximum(error.value, 0) + np.maximum(share.value, 0) * size
    tolerance = middle.tolerance * (1 + np.abs(share.value)) + error.tolerance + share.tolerance * size
    return _Number(middle.value - reach, tolerance), _Number(middle.value + reach, tolerance)


def _verdicts(low: _Number, high: _Number, seen_low: _Number, seen_high: _Number) -> dict[str, Any]:
    ends = [each.value for each in (low, high, seen_low, seen_high)]
    apart = seen_low.beyond(high) | low.beyond(seen_high)
    # Two ends can show the ranges to be disjoint; it takes all four to show that they meet.
    unknown = np.isnan(np.array(ends)).any(axis=0) & ~apart
    distance = np.fmax(seen_low.value - high.value, low.value - seen_high.value)
    return {
        **dict(zip([f"{side}_{end}" for side in _SIDES for end in ("lower", "upper")], ends, strict=True)),
        "gap": np.select([apart, unknown], [distance, np.nan], 0.0),
        "verdict": np.array([NOT_EXCLUDED, INCOMPATIBLE, ""], object)[apart + 2 * unknown],
    }
