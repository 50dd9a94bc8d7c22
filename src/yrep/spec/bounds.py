"""The spec's `bounds`: for each name, the admissible ranges of a prediction and of an observation."""

from dataclasses import dataclass, replace

from yrep.errors import YrepError
from yrep.language.syntax import Expression, Items
from yrep.spec.document import Entry
from yrep.spec.forms import EXPRESSION, Form, Keys, Section, section

_FORMS = "Give `value` with `error`, `relative_error` or both; or else `lower`, `upper` or both."


@dataclass(frozen=True)
class Range(Section):
    value: Expression | None = None
    error: Expression | None = None
    relative_error: Expression | None = None
    lower: Expression | None = None
    upper: Expression | None = None

    def given(self) -> dict[str, Expression]:
        """The keys that are set, once it is certain that they make a range."""
        given = {key: getattr(self, key) for key in RANGE_KEYS if getattr(self, key) is not None}
        ends = given.keys() & {"lower", "upper"}
        if not ends and "value" not in given:
            raise YrepError("this range has no `value`, `lower` or `upper`", _FORMS, where=self.where())
        if ends and (other := next((key for key in given if key not in ends), None)):
            raise YrepError(f"`{other}` does not go with `{min(ends)}`", _FORMS, where=self.where(other))
        tree = given["value"].tree if given.keys() == {"value"} else None
        if isinstance(tree, Items) and len(tree.items) == 2:
            raise YrepError(
                "`value` is a list of two numbers, which would be two exact values and not a range",
                "For a range, give `lower` and `upper`. For two exact values, add `error: 0`.",
                where=self.where("value"),
            )
        return given


@dataclass(frozen=True)
class Bound(Section):
    predicted: Range | None = None
    observed: Range | None = None


def _value(entry: Entry) -> Expression:
    if isinstance(entry.content, list):
        entry.refuse("a number or an expression", "For the two ends of a range, give `lower` and `upper`.")
    expression: Expression = EXPRESSION.read(entry)
    return expression


RANGE_KEYS: Keys = {
    "value": (replace(EXPRESSION, read=_value), "The middle of the range."),
    "error": (EXPRESSION, "How far the truth can be from `value`. Default: 0."),
    "relative_error": (EXPRESSION, "The same, as a share of the size of `value`. It adds to `error`."),
    "lower": (EXPRESSION, "In place of `value`, the least admissible value. Default: no limit."),
    "upper": (EXPRESSION, "Likewise the greatest."),
}
_RANGE = section(Range, RANGE_KEYS)
_BOUND = section(Bound, {"predicted": (_RANGE, "The prediction."), "observed": (_RANGE, "The observation.")})


def _bounds(entry: Entry) -> dict[str, Bound]:
    if not isinstance(entry.content, dict):
        entry.refuse("a mapping", "Under `bounds:`, write a name, and under it `predicted:` and `observed:`.")
    return {name: _BOUND.read(each) for name, each in entry.content.items()}


BOUNDS = Form("mapping", {"type": "object", "additionalProperties": _BOUND.schema}, _bounds)
