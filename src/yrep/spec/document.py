"""YAML, or a Python mapping, as a tree of text, lists and mappings whose every node knows its place."""

import os
import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

from yrep.errors import YrepError
from yrep.language.spelling import plain_spaces
from yrep.spec.encoding import decoded

MAX_BYTES = 1_000_000
MAX_NODES = 100_000
MAX_DEPTH = 20
# A value whose quotation marks a word processor has curled.
_CURLED = re.compile("[“”„][^“”„]*[“”]|[‘’‚][^‘’‚]*[‘’]")
_PYTHON_NAME = r".+:\w+"
PYTHON_NAME_SCHEMA = {"type": "string", "pattern": f"^{_PYTHON_NAME}$"}


@dataclass(frozen=True)
class Entry:
    """Scalars stay text, so that the label 1.10 and the column `no` mean what they say."""

    content: Any
    where: str
    key_where: str = ""
    # For text of several lines: each line, its place, and the column at which it starts.
    lines: tuple[tuple[str, str, int], ...] = ()

    def plain(self) -> Any:
        if isinstance(self.content, dict):
            return {key: entry.plain() for key, entry in self.content.items()}
        return [entry.plain() for entry in self.content] if isinstance(self.content, list) else self.content

    def python_name(self, example: str) -> str:
        """FILE:FUNCTION."""
        if not re.fullmatch(_PYTHON_NAME, str(self.content)):
            self.refuse("FILE:FUNCTION", f"Write, for example, `python: {example}`.")
        return str(self.content)

    def refuse(self, wanted: str, remedy: str) -> NoReturn:
        kinds = {list: "a list", dict: "a mapping", type(None): "nothing"}
        found = kinds.get(type(self.content), f"`{self.content}`")
        raise YrepError(f"expected {wanted}, found {found}", remedy, where=self.where)


class _Budget:
    """Aliases repeat a part without making the file longer, so the parts are counted as they are met."""

    def __init__(self) -> None:
        self.nodes = self.characters = 0

    def spend(self, depth: int, where: str, text: str = "") -> None:
        self.nodes += 1
        self.characters += len(text)
        for excess, problem in (
            (depth > MAX_DEPTH, f"nests more than {MAX_DEPTH} deep"),
            (self.nodes > MAX_NODES, f"has more than {MAX_NODES} values, with its aliases expanded"),
            (self.characters > MAX_BYTES, f"has more than {MAX_BYTES} characters, with its aliases expanded"),
        ):
            if excess:
                raise YrepError(
                    f"the spec {problem}", "Simplify it; long arrays belong in `data`.", where=where
                )


def from_python(value: Any, where: str) -> Entry:
    budget = _Budget()

    def entry(value: Any, place: str, depth: int) -> Entry:
        if "parameters." in place and hasattr(value, "iloc"):
            value = _by_label(value, place)
        value = value.tolist() if hasattr(value, "tolist") else value
        budget.spend(depth, where, value if isinstance(value, str) else "")
        if isinstance(value, Mapping):
            return Entry({str(k): entry(v, f"{place}.{k}", depth + 1) for k, v in value.items()}, place)
        if isinstance(value, list | tuple):
            return Entry([entry(item, place, depth + 1) for item in value], place)
        if value is None or callable(value):
            return Entry(value, place)
        return Entry(os.fspath(value) if isinstance(value, os.PathLike) else str(value), place)

    return entry(value, where, 0)


def _by_label(values: Any, place: str) -> Any:
    """A pandas object as a mapping, so that it keeps its labels. The default index has none."""
    index = values.index
    rows = values.tolist() if values.ndim == 1 else [row for _, row in values.iterrows()]
    if (getattr(index, "start", None), getattr(index, "step", None)) == (0, 1):
        return rows
    if not index.is_unique or index.nlevels > 1:
        remedy = "Give each value one label of its own; unstack() makes a table of two levels."
        raise YrepError("the index repeats a label, or has several levels", remedy, where=place)
    keys = [int(key) if isinstance(key, float) and key.is_integer() else key for key in index.tolist()]
    return dict(zip(keys, rows, strict=True))


def from_yaml(content: bytes, name: str) -> Entry:
    if len(content) > MAX_BYTES:
        raise YrepError(f"a spec may have at most {MAX_BYTES} bytes", "Is this the spec?", where=name)
    text = _as_meant(decoded(content, "a spec", "Save it as plain text, in UTF-8.", name))
    root = _composed(text, name)
    return _Walker(name, text).entry(root, 0, False) if root else Entry(None, name)


def _as_meant(text: str) -> str:
    """Undo what editors do to YAML: other spaces, dashes and bullets, and tabs where every line has them."""
    text = re.sub(r"(?m)^([ \t]*)[–•](?=[ \t])", r"\1-", plain_spaces(text))
    # Beside lines that are indented with spaces, the width of a tab would be a guess.
    if not re.search(r"(?m)^ +[^\s#]", text):
        text = re.sub(r"(?m)^[ \t]+", lambda indent: indent[0].expandtabs(4), text)
    return re.sub(r"(?<=\S)[\t ]+|(?m:^[\t ]+$)", lambda gap: " " * len(gap[0]), text)


def _composed(text: str, name: str) -> Any:
    from ruamel.yaml import YAML
    from ruamel.yaml.composer import Composer
    from ruamel.yaml.error import YAMLError

    budget = _Budget()

    class Counting(Composer):
        """Parsing is slow, so it stops at the first value that is past a limit."""

        level = -1

        def compose_node(self, parent: Any, index: Any) -> Any:
            self.level += 1
            budget.spend(self.level, name)
            node = super().compose_node(parent, index)
            self.level -= 1
            return node

    yaml = YAML(typ="safe", pure=True)
    yaml.Composer = Counting
    try:
        # It warns of an anchor that is used again, which YAML allows.
        with warnings.catch_warnings(action="ignore"):
            return yaml.compose(text)
    except YAMLError as error:
        raise _syntax_error(error, text, name) from None
    # These escape from its scanner: for "\UFFFFFFFF" and for `%YAML 1.9`.
    except (ValueError, OverflowError, AssertionError, KeyError) as error:
        raise YrepError(f"not valid YAML: {error}", "Check its escapes and directives.", where=name) from None


def _syntax_error(error: Any, text: str, name: str) -> YrepError:
    mark = getattr(error, "problem_mark", None)
    line = mark.line if mark else text.count("\n", 0, getattr(error, "position", 0))
    where = f"{name}, line {line + 1}"
    if mark is None:
        return YrepError(
            "this line has a control character", "Delete it, or type the line again.", where=where
        )
    if "\t" in "".join(text.split("\n")[line : line + 1]):
        problem = "not valid YAML: this line is indented with a tab, and others with spaces"
        return YrepError(problem, "Indent with spaces throughout.", where=where)
    remedy = (
        'Indent with spaces, write `key: value`, and quote a value that has ": " or starts with a symbol.'
    )
    problem = f"{error.context}, {error.problem}" if str(error.problem).startswith("but") else error.problem
    return YrepError(f"not valid YAML: {problem}", remedy, where=where)


class _Walker:
    def __init__(self, name: str, text: str) -> None:
        self.name = name
        self.source = text.split("\n")
        self.budget = _Budget()

    def place(self, node: Any) -> str:
        return f"{self.name}, line {node.start_mark.line + 1}"

    def entry(self, node: Any, depth: int, in_flow: bool, key_where: str = "") -> Entry:
        where = self.place(node)
        self.budget.spend(depth, where, node.value if node.id == "scalar" else "")
        if not str(node.tag).startswith("tag:yaml.org,2002:") or "python/" in str(node.tag):
            raise YrepError(f"YAML reads `{node.tag}` as a tag", "Put the value in quotes.", where=where)
        if node.id == "sequence":
            return Entry([self.entry(n, depth + 1, node.flow_style) for n in node.value], where, key_where)
        if node.id == "mapping":
            return Entry(self.mapping(node, depth), where, key_where)
        if in_flow and not node.style and node.value.count("(") != node.value.count(")"):
            raise YrepError(
                f"in flow style, inside [ ] or {{ }}, YAML splits at every comma, which leaves `{node.value}`",
                "Use block style, with one entry on each line, or put the expression in quotes.",
                where=where,
            )
        if str(node.tag).endswith(":null"):
            return Entry(None, key_where or where, key_where)
        if re.search("[\0\ud800-\udfff]", node.value):
            raise YrepError("an escape in this value is no character", "Use single quotes.", where=where)
        if not node.style and (curled := _CURLED.fullmatch(node.value)):
            return Entry(curled[0][1:-1].strip(), where, key_where)
        return Entry(node.value.strip(), where, key_where, self.lines(node))

    def lines(self, node: Any) -> tuple[tuple[str, str, int], ...]:
        if node.style != "|":
            start = node.start_mark.column + 1 + bool(node.style)
            return tuple((text, self.place(node), start) for text in node.value.splitlines())
        lines = []
        for number, text in enumerate(node.value.split("\n"), node.start_mark.line + 2):
            saved = "".join(self.source[number - 1 : number])
            indent = len(saved) - len(saved.lstrip(" ")) - (len(text) - len(text.lstrip(" ")))
            lines.append((text, f"{self.name}, line {number}", max(indent, 0) + 1))
        return tuple(lines)

    def mapping(self, node: Any, depth: int) -> dict[str, Entry]:
        entries: dict[str, Entry] = {}
        for key_node, value_node in node.value:
            key = self.entry(key_node, depth + 1, node.flow_style)
            if not isinstance(key.content, str):
                key.refuse("a name", "Write `name: value`.")
            if key.content in entries:
                first = entries[key.content].key_where.rpartition(", ")[2]
                raise YrepError(f"`{key.content}` stands on {first} too", "Keep one.", where=key.where)
            entries[key.content] = self.entry(value_node, depth + 1, node.flow_style, key.where)
        return entries
