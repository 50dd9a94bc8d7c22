"""The steps of a recording law, parsed but not yet bound to a fit."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from yrep.errors import YrepError, suggestion
from yrep.language.syntax import Expression
from yrep.spec.document import Entry
from yrep.spec.forms import EXPRESSION

ROUNDINGS = ("round", "floor", "ceil")
KINDS = (*ROUNDINGS, "censor", "truncate", "select", "report")
_CENSOR_KEYS = ("lower", "upper", "flag", "event", "by", "ties")
_TIES = ("seen", "either")
_USAGE = "Write each step as an item of a list, such as `- round: 0.1`."


@dataclass(frozen=True)
class Step:
    kind: str
    where: str
    # By key for censor; otherwise the one expression, under "".
    expressions: Mapping[str, Expression]
    strata: tuple[Expression, ...] = ()
    # What an event and a limit at one recorded time mean, if the spec says.
    ties: str = ""


def read_recording(entry: Entry) -> dict[str, tuple[Step, ...]]:
    if isinstance(entry.content, dict) and all(isinstance(e.content, list) for e in entry.content.values()):
        return {outcome: _steps(steps) for outcome, steps in entry.content.items()}
    return {"": _steps(entry)}


def _steps(entry: Entry) -> tuple[Step, ...]:
    steps = []
    for item in entry.content if isinstance(entry.content, list) else [entry]:
        if not isinstance(item.content, dict):
            item.refuse("a step", _USAGE)
        if len(item.content) != 1:
            raise YrepError(
                "a step has one key", f"{_USAGE} Indent the keys of censor under it.", where=item.where
            )
        ((kind, value),) = item.content.items()
        if kind not in KINDS:
            raise YrepError(f"there is no step `{kind}`", suggestion(kind, KINDS, "Steps"), where=item.where)
        if kind in ("truncate", "select") and isinstance(value.content, dict | list):
            value.refuse("a condition or a probability", f"Write `{kind}: y > 0`, or `{kind}: 0 < y < 5`.")
        steps.append(
            _censor(value, item.where)
            if kind == "censor"
            else Step(kind, item.where, {"": EXPRESSION.read(value)})
        )
    return tuple(steps)


def _censor(entry: Entry, where: str) -> Step:
    if not isinstance(entry.content, dict):
        entry.refuse("`lower`, `upper` or `event`", "Under `censor:`, write `upper: 500`.")
    for key, value in entry.content.items():
        if key not in _CENSOR_KEYS:
            remedy = suggestion(key, _CENSOR_KEYS, "Keys")
            raise YrepError(f"censor has no key `{key}`", remedy, where=value.key_where or where)
    keys = entry.content.keys()
    known_limits = keys & {"lower", "upper"} and keys <= {"lower", "upper", "flag"}
    if not known_limits and keys - {"by", "ties"} != {"event"}:
        remedy = "Give `lower` or `upper`, and perhaps `flag`; or else `event`, and perhaps `by` and `ties`."
        raise YrepError(f"censor cannot take just {', '.join(keys)}", remedy, where=where)
    by = entry.content.get("by")
    strata = (
        ()
        if by is None
        else tuple(map(EXPRESSION.read, by.content if isinstance(by.content, list) else [by]))
    )
    if (ties := entry.content.get("ties")) is not None and ties.content not in _TIES:
        ties.refuse("`seen` or `either`", "Write `ties: seen` or `ties: either`.")
    expressions = {key: EXPRESSION.read(v) for key, v in entry.content.items() if key not in ("by", "ties")}
    return Step("censor", where, expressions, strata, "" if ties is None else str(ties.content))


def _only(properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "additionalProperties": False}


_CENSOR = _only(
    {
        **dict.fromkeys(_CENSOR_KEYS, EXPRESSION.schema),
        "by": {"type": ["string", "array"]},
        "ties": {"enum": list(_TIES)},
    }
)
_STEPS = {"type": "array", "items": _only({**dict.fromkeys(KINDS, EXPRESSION.schema), "censor": _CENSOR})}
RECORDING_SCHEMA = {"anyOf": [_STEPS, {"type": "object", "additionalProperties": _STEPS}]}
