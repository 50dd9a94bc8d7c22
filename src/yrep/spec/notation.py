"""The lines of a model, parsed but not yet bound to a fit."""

import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate

from yrep.errors import YrepError
from yrep.language.syntax import Call, Expression, Index, Name, WholeAxis, parse_sides
from yrep.language.tokens import QUOTED
from yrep.spec.document import Entry

MAX_LINES = 2000
# Binding recurses through the lines that a line uses, and each costs as much stack as three levels of nesting.
MAX_CHAIN_DEPTH, _LINE_DEPTH = 500, 3
# Python's default would not hold the longest chain with the deepest statistic on top of it.
_STACK_FRAMES = 6000
_OPERATORS = "+-−–*×·/@"
_GROUP_TERM = re.compile(r"(?<!\w)\(\s*[01]\s*(?:\+[\w\s+]*)?\|\|?\s*(\w+)\s*\)")
_FORMULA = "`yrep init FIT --formula` drafts the lines of a formula."


@dataclass(frozen=True)
class Line:
    """`name[groups] ~ family(...)` if random, else `name[groups] = ...`."""

    name: str
    groups: tuple[Name, ...]
    random: bool
    left: Expression
    right: Expression

    @property
    def where(self) -> str:
        return self.left.where

    @property
    def text(self) -> str:
        return self.left.text.strip()


def make_room_for_chains() -> None:
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _STACK_FRAMES))


def read_model(entry: Entry) -> dict[str, Line]:
    lines: dict[str, Line] = {}
    for item in entry.content if isinstance(entry.content, list) else [entry]:
        if not isinstance(item.content, str):
            item.refuse(
                "the lines of a model", "Write `model: |`, and below it one indented line for each name."
            )
        numbered = tuple((text, f"model, line {i}", 1) for i, text in enumerate(item.content.splitlines(), 1))
        for text, where, column in _statements(item.lines or numbered):
            line = _line(text, where, column)
            if line.name in lines:
                problem = f"`{line.name}` is defined twice, first at {lines[line.name].where}"
                raise YrepError(problem, "Give each name one line.", where=where)
            lines[line.name] = line
            if len(lines) > MAX_LINES:
                raise YrepError(f"the model has more than {MAX_LINES} lines", "Use vectors.", where=where)
    _check_depth(lines)
    return lines


def _check_depth(lines: Mapping[str, Line]) -> None:
    """A line that leads back to itself, as through lag(), adds nothing more."""
    depths: dict[str, int] = {}
    pending = [(name, False) for name in lines]
    while pending:
        name, ready = pending.pop()
        if ready:
            depths[name] = _LINE_DEPTH + max(
                at + depths.get(used, 0) for used, at in lines[name].right.leaves()
            )
            if depths[name] > MAX_CHAIN_DEPTH:
                raise YrepError(
                    f"a chain of lines that each use the next is too long: written out, `{name}` nests more "
                    f"than {MAX_CHAIN_DEPTH} deep",
                    "Use vectors, or lag() for a series.",
                    where=lines[name].where,
                )
        elif name in lines and name not in depths:
            depths[name] = 0
            pending += [(name, True), *((used, False) for used, _ in lines[name].right.leaves())]


def _statements(lines: tuple[tuple[str, str, int], ...]) -> Iterator[tuple[str, str, int]]:
    """Without comments. A statement goes on while a bracket is open, or where an operator meets the break."""
    parts: list[str] = []
    place, n_open = ("", 0), 0
    for raw, where, column in lines:
        text = re.sub(rf"({QUOTED})|#.*", lambda match: match[1] or "", raw).rstrip(" \t\r;")
        if not text.strip():
            continue
        if parts and not (
            (n_open > 0 and "~" not in text)
            or parts[-1][-1] in f"{_OPERATORS}~="
            or text.lstrip()[0] in _OPERATORS
        ):
            yield " ".join(parts), *place
            parts = []
        if not parts:
            place, n_open = (where, column), 0
        parts.append(text.strip() if parts else text)
        bare = re.sub(QUOTED, "", text)
        n_open += sum(map(bare.count, "([")) - sum(map(bare.count, ")]"))
    if parts:
        yield " ".join(parts), *place


def _line(text: str, where: str, column: int) -> Line:
    bare = re.sub(QUOTED, "", text)
    if term := _GROUP_TERM.search(bare):
        raise YrepError(
            f"{term[0]} is a term of a formula",
            f"Give the effect a line, as in u[{term[1]}] ~ normal(0, tau), and write u here. {_FORMULA}",
            where=where,
        )
    try:
        left, right, symbol = parse_sides(text, where, column, between=("~", "="))
    except YrepError as error:
        n_open = accumulate((c in "([") - (c in ")]") for c in bare)
        outermost = "".join(c for c, n in zip(bare, n_open, strict=True) if not n)
        if bare.count("~") + len(re.findall(r"(?<![<>!=])=(?!=)", outermost)) > 1:
            error.remedy = (
                "Put one statement on each line, under `model: |`; without the bar, YAML joins them."
            )
        raise
    target, indices = (left.tree.base, left.tree.indices) if isinstance(left.tree, Index) else (left.tree, ())
    groups = tuple(index for index in indices if isinstance(index, Name))
    with left.locating(left.tree):
        if not isinstance(target, Name) or len(groups) < sum(not isinstance(i, WholeAxis) for i in indices):
            raise YrepError(
                "the left side must be a name, or name[group]",
                "Transform on the right, as in y ~ lognormal(mu, sigma), or give the transformed values a column."
                if isinstance(target, Call)
                else "Define a vector whole, as in phi ~ normal([0, 0], 1).",
            )
    with right.locating(right.tree):
        if symbol == "~" and not (isinstance(right.tree, Call) and right.tree.function.isidentifier()):
            remedy = f"Write normal(mu, sigma), or = for a derived value. {_FORMULA}"
            raise YrepError("a family must follow ~", remedy)
    return Line(target.name, groups, symbol == "~", left, right)
