"""The spec's `bounds`: for each name, the admissible ranges of a prediction and of an observation."""

from dataclasses import dataclass

from yrep.language.syntax import Expression
from yrep.spec.document import Entry
from yrep.spec.forms import EXPRESSION, Form, Keys, Section, section


@dataclass(frozen=True)
class Range(Section):
    value: Expression | None = None
    error: Expression | None = None
    relative_error: Expression | None = None
    lower: Expression | None = None
    upper: Expression | None = None


@dataclass(frozen=True)
class Bound(Section):
    predicted: Range | None = None
    observed: Range | None = None


RANGE_KEYS: Keys = {
    "value": (EXPRESSION, "The middle of the range."),
    "error": (EXPRESSION, "How far the truth can be from `value`."),
    "relative_error": (EXPRESSION, "The same, as a share of `value`."),
    "lower": (EXPRESSION, "In place of `value`, the least admissible value."),
    "upper": (EXPRESSION, "Likewise the greatest."),
}
_RANGE = section(Range, RANGE_KEYS)
_BOUND = section(Bound, {"predicted": (_RANGE, "The prediction."), "observed": (_RANGE, "The observation.")})


def _bounds(entry: Entry) -> dict[str, Bound]:
    if not isinstance(entry.content, dict):
        entry.refuse("a mapping", "Under `bounds:`, write a name, and under it `predicted:` and `observed:`.")
    return {name: _BOUND.read(each) for name, each in entry.content.items()}


BOUNDS = Form("mapping", {"type": "object", "additionalProperties": _BOUND.schema}, _bounds)
