"""Names, labels and sums as the text of a model."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from yrep.errors import YrepError
from yrep.inputs.outcomes import Outcome
from yrep.inputs.variables import Variable

_RESERVED = ("y", "and", "or", "not", "in", "param", "data", "censored")
# A sum nests once for each term, and the parser limits the depth.
_LONGEST_SUM = 40
_WIDTH = 90


@dataclass(frozen=True)
class Draft:
    lines: Sequence[str]
    live: bool
    remark: str
    # The effects that `regenerate` could name.
    effects: Sequence[str] = ()


def is_writable(text: str) -> bool:
    """Quoted text has no escapes, and the parser normalises it."""
    one_quote = '"' not in text or "'" not in text
    return text.isprintable() and one_quote and unicodedata.is_normalized("NFC", text)


def quoted(text: str) -> str:
    if not is_writable(text):
        raise YrepError(
            f"a model cannot spell {text!a}",
            "Rename it, without control characters, combining accents or both kinds of quote.",
        )
    return f"'{text}'" if '"' in text else f'"{text}"'


class Names:
    """How the model of one outcome spells parameters and columns."""

    def __init__(self, outcome: Outcome, parameters: Mapping[str, Variable]) -> None:
        self._outcome, self._parameters = outcome.name, parameters
        self._columns = set(outcome.columns.names())

    def parameter(self, name: str) -> str:
        return spelt("param", name, self._columns)

    def column(self, name: str) -> str:
        return spelt("data", name, self._parameters)

    @property
    def outcome(self) -> str:
        return "y" if self._outcome == "y" else self.column(self._outcome)

    def unused(self, name: str) -> str:
        while name in self._columns or name in self._parameters:
            name += "_"
        return name


def spelt(space: str, name: str, rivals: Collection[str]) -> str:
    """How an expression names a `param` or a `data` column, where `rivals` are the names of the other space."""
    if not re.fullmatch(r"[^\W\d]\w*", name) or not is_writable(name):
        return f"{space}[{quoted(name)}]"
    return f"{space}.{name}" if name in rivals or name in _RESERVED else name


def total(terms: Sequence[str]) -> str:
    """A sum, with a line for each term if it is long."""
    while len(terms) > _LONGEST_SUM:
        terms = [f"({total(terms[i : i + _LONGEST_SUM])})" for i in range(0, len(terms), _LONGEST_SUM)]
    flat = " + ".join(terms) or "0"
    return flat if len(flat) <= _WIDTH else "\n  + ".join(terms)
