"""The statistics that a spec, an option or a Python call names."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from yrep.errors import YrepError, suggestion
from yrep.language.reductions import REDUCTIONS
from yrep.language.syntax import Call, Expression, Name, parse
from yrep.spec.document import Entry

DEFAULT_NAMES = ("mean", "std", "min", "max", "median")
# The namespace of the y in a bare name such as `mean`: every outcome, even if one of them is called y.
EACH_OUTCOME = "outcome"


@dataclass(frozen=True)
class Statistic:
    """Exactly one of `expression`, `python` and `function` is set."""

    name: str
    where: str
    expression: Expression | None = None
    # FILE:FUNCTION, as the spec writes it.
    python: str | None = None
    function: Callable[..., Any] | None = None

    def definition(self) -> Any:
        """As a spec would write it."""
        if self.expression:
            return self.expression.text
        return {"python": self.python or f"<{getattr(self.function, '__qualname__', 'callable')}>"}


def from_text(name: str, text: str, where: str) -> Statistic:
    expression = parse(text, where)
    if not isinstance(expression.tree, Name):
        return Statistic(name, where, expression)
    if text not in REDUCTIONS:
        remedy = suggestion(text, REDUCTIONS, "Write an expression such as mean(y > 0), or name one of", 30)
        raise YrepError(f"there is no statistic `{text}`", remedy, where=where)
    call = Call(0, len(text), text, (Name(0, len(text), "y", EACH_OUTCOME),))
    return Statistic(name, where, Expression(text, call, where))


def default_statistics() -> tuple[Statistic, ...]:
    return tuple(from_text(name, name, "the default statistics") for name in DEFAULT_NAMES)


def read_statistics(entry: Entry, defined: Sequence[Statistic] = ()) -> tuple[Statistic, ...]:
    """A mapping of names to definitions, or a list of NAME, EXPR or NAME=EXPR; NAME may be one of `defined`."""
    known = {statistic.name: statistic for statistic in defined}
    found: dict[str, Statistic] = {}
    for item in entry.content if isinstance(entry.content, list) else [entry]:
        if isinstance(item.content, dict):
            statistics = [_named(name, value) for name, value in item.content.items()]
        elif callable(item.content):
            statistics = [_named(getattr(item.content, "__name__", "statistic"), item)]
        elif not isinstance(item.content, str):
            item.refuse("a statistic", "Write `statistics: [mean, sd]`, or `name: expression` on each line.")
        elif named := re.fullmatch(r"([^=()\[\]]*[^=()\[\]<>!\s])\s*=(?!=)\s*(.*)", item.content, re.DOTALL):
            statistics = [from_text(named[1].strip(), named[2].strip(), f"{item.where} ({named[1]})")]
        else:
            statistics = [known.get(item.content) or from_text(item.content, item.content, item.where)]
        for statistic in statistics:
            first = found.setdefault(statistic.name, statistic)
            if (first.definition(), first.function) != (statistic.definition(), statistic.function):
                remedy = 'Name each, as in {"low": f, "high": g}.' if statistic.function else "Rename one."
                raise YrepError(f"two statistics are called `{statistic.name}`", remedy, where=item.where)
    if not found:
        raise YrepError("no statistic is named", "Name one, or leave this out.", where=entry.where)
    return tuple(found.values())


def _named(name: str, entry: Entry) -> Statistic:
    content = entry.content
    if callable(content):
        return Statistic(name, entry.where, function=content)
    if content is None or isinstance(content, str):
        return from_text(name, name if content is None else content, entry.where)
    if isinstance(content, dict):
        for key, value in content.items():
            if key != "python":
                remedy = "Write `python: FILE:FUNCTION`, or an expression such as mean(y, by=group)."
                raise YrepError(
                    f"a statistic has no key `{key}`", remedy, where=value.key_where or value.where
                )
            return Statistic(name, value.where, python=value.python_name("my_stats.py:longest_gap"))
    entry.refuse("an expression", "Put an expression that starts with [ or { in quotes.")
