"""The form of an entry in the table of functions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from yrep.errors import YrepError, listing
from yrep.language import habits
from yrep.language.terms import Term

T = TypeVar("T")


@dataclass(frozen=True)
class Signature:
    """Parameters written as in the manual: `lag(x, k=)`, where `=` marks one that may be left out."""

    text: str
    named_only: tuple[str, ...] = ()

    @cached_property
    def name(self) -> str:
        return self.text.partition("(")[0]

    @cached_property
    def parameters(self) -> list[str]:
        return self.text.partition("(")[2].rstrip(")").split(", ")

    def assign(self, arguments: Sequence[T], keywords: Sequence[tuple[str, T]]) -> dict[str, T]:
        names = [parameter.rstrip("=") for parameter in self.parameters]
        grouped = f", and for groups {self.text[:-1]}, by=group)" if "by" in self.named_only else ""
        usage = f"Write {self.text}{grouped}."
        if len(arguments) > len(names):
            raise YrepError(f"{self.name} is given {len(arguments)} arguments", usage)
        assigned = dict(zip(names, arguments, strict=False))
        for name, value in keywords:
            if name in assigned:
                raise YrepError(f"{self.name} is given `{name}` twice", usage)
            if name not in (*names, *self.named_only):
                known = listing([*names, *self.named_only])
                hint = habits.KEYWORDS.get(name, "To compare, write ==.")
                raise YrepError(f"{self.name} has no `{name}=`", f"It takes {known}. {hint}")
            assigned[name] = value
        if lacking := [name for name in self.parameters if not name.endswith("=") and name not in assigned]:
            raise YrepError(f"{self.name} lacks its argument `{lacking[0]}`", usage)
        return assigned


@dataclass(frozen=True)
class Function:
    """`bind` takes the scope, then the arguments by name."""

    signature: Signature
    summary: str
    bind: Callable[..., Term]
    # Whether it learns constants from the column x. `bind` then also takes `trained`, to learn them from.
    learns: bool = False


def entry(signature: str, summary: str, bind: Callable[..., Term]) -> Function:
    return Function(Signature(signature), summary, bind)
