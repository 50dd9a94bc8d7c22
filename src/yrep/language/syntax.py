"""The parser: the text of an expression to a tree. Nothing here, or later, calls eval."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, NoReturn

from yrep.errors import YrepError, located
from yrep.language.tokens import Token, remedy_at, tokens_of

MAX_LENGTH = 100_000
MAX_DEPTH = 150
# NumPy broadcasts over at most 32 axes.
MAX_LIST_DEPTH = 10
NAMESPACES = ("param", "data")


@dataclass(frozen=True)
class Node:
    """Nodes are equal when they mean the same, wherever they stand."""

    start: int = field(compare=False)
    end: int = field(compare=False)

    @property
    def children(self) -> tuple["Node", ...]:
        return ()


@dataclass(frozen=True)
class Literal(Node):
    value: float | str


@dataclass(frozen=True)
class Name(Node):
    name: str
    namespace: str = ""


@dataclass(frozen=True)
class WholeAxis(Node):
    """The `:` of `r[:, 1]`."""


@dataclass(frozen=True)
class Items(Node):
    items: tuple[Node, ...]

    @property
    def children(self) -> tuple[Node, ...]:
        return self.items


@dataclass(frozen=True)
class Call(Node):
    """A function, or an operator by its symbol."""

    function: str
    arguments: tuple[Node, ...]
    keywords: tuple[tuple[str, Node], ...] = ()

    @property
    def children(self) -> tuple[Node, ...]:
        return (*self.arguments, *(value for _, value in self.keywords))


@dataclass(frozen=True)
class Index(Node):
    base: Node
    indices: tuple[Node, ...]

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.base, *self.indices)


@dataclass(frozen=True)
class Expression:
    """A parsed expression, with its text and its place for messages."""

    text: str
    tree: Node
    where: str
    # The column at which the text starts, from 1, where messages should give one.
    column: int = 0

    def locating(self, node: Node) -> AbstractContextManager[None]:
        """Errors inside point at the node."""
        return located(
            _place(self.where, self.column, node.start), _underlined(self.text, node.start, node.end)
        )

    @property
    def uses_positions(self) -> bool:
        """Whether it indexes, or works along one dimension."""
        nodes = self.nodes()
        return any(isinstance(n, Index) or getattr(n, "function", "") in ("@", "softmax") for n in nodes)

    def nodes(self) -> list[Node]:
        return [node for node, _ in _walk(self.tree)]

    def names(self) -> list[Name]:
        return [node for node in self.nodes() if isinstance(node, Name)]

    def leaves(self) -> list[tuple[str, int]]:
        """How deep each name stands, and each literal, under the name ""."""
        return [(getattr(node, "name", ""), depth) for node, depth in _walk(self.tree) if not node.children]

    def lagged_names(self) -> list[Name]:
        """Those of the names that stand inside lag()."""
        lags = [node for node in self.nodes() if isinstance(node, Call) and node.function == "lag"]
        return [node for lag in lags for node, _ in _walk(lag) if isinstance(node, Name)]


def parse(text: str, where: str = "") -> Expression:
    expression: Expression = parse_sides(text, where)[0]
    return expression


def parse_sides(text: str, where: str, column: int = 0, between: tuple[str, ...] = ()) -> tuple[Any, ...]:
    """One expression; or, if symbols are given, two and the symbol that stands between them."""
    if len(text) > MAX_LENGTH:
        raise YrepError(f"the expression is longer than {MAX_LENGTH} characters", "Shorten it.", where=where)
    parser = _Parser(text, where, column)
    trees, symbol = [parser.expression()], parser.token.text
    if between:
        if not any(map(parser.accept, between)):
            remedy = "Write `name ~ family(...)` or `name = expression`"
            parser.fail(f"expected {' or '.join(between)}", remedy + ", with = for <-" * ("<-" in text) + ".")
        symbol = parser.tokens[parser.position - 1].text
        trees.append(parser.expression())
    if parser.token.kind != "end":
        parser.unexpected("an operator or the end")
    if any(depth > MAX_DEPTH for tree in trees for _, depth in _walk(tree)):
        parser.too_deep()
    return *(Expression(text, tree, where, column) for tree in trees), symbol


def _place(where: str, column: int, offset: int) -> str:
    return f"{where}, column {column + offset}" if column else where


def _walk(tree: Node) -> Iterator[tuple[Node, int]]:
    pending, seen = [(tree, 1)], set()
    while pending:
        node, depth = pending.pop()
        if id(node) not in seen:
            seen.add(id(node))
            yield node, depth
            pending += [(child, depth + 1) for child in reversed(node.children)]


def _underlined(text: str, start: int, end: int) -> str:
    first = max(0, start - 40)
    shown = re.sub(r"\s", " ", text[first : first + 74])
    return f"    {shown}\n    {' ' * (start - first)}{'^' * max(1, min(end, first + 74) - start)}"


_NOT, _COMPARISON, _SIGN, _POWER = 3, 4, 7, 8
_PRECEDENCE = {
    "or": 1,
    "and": 2,
    **dict.fromkeys(["<", "<=", ">", ">=", "==", "!=", "in"], _COMPARISON),
    **dict.fromkeys(["+", "-"], 5),
    **dict.fromkeys(["*", "/", "//", "%", "@"], 6),
    "^": _POWER,
}


class _Parser:
    def __init__(self, text: str, where: str, column: int) -> None:
        self.text, self.where, self.column = text, where, column
        self.tokens = list(tokens_of(text))
        self.position = 0
        self.depth = self.list_depth = 0

    @property
    def token(self) -> Token:
        return self.tokens[self.position]

    @property
    def end(self) -> int:
        return self.tokens[self.position - 1].end

    def advance(self) -> Token:
        self.position += 1
        return self.tokens[self.position - 1]

    def accept(self, symbol: str) -> bool:
        found = self.token.kind == "symbol" and self.token.text == symbol
        self.position += found
        return found

    def fail(self, problem: str, remedy: str) -> NoReturn:
        excerpt = _underlined(self.text, self.token.start, self.token.end)
        raise YrepError(
            problem, remedy, where=_place(self.where, self.column, self.token.start), excerpt=excerpt
        )

    def unexpected(self, wanted: str) -> NoReturn:
        found = f"`{self.token.text}`" if self.token.text else "the end"
        self.fail(f"expected {wanted}, found {found}", remedy_at(self.token, self.text))

    def too_deep(self) -> NoReturn:
        raise YrepError(f"the expression nests more than {MAX_DEPTH} deep", "Simplify it.", where=self.where)

    def expression(self, above: int = 0) -> Node:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            self.too_deep()
        start = self.token.start
        left = self.operand()
        compared: Node | None = None
        while self.token.kind == "symbol" and (level := _PRECEDENCE.get(self.token.text, 0)) > above:
            symbol = self.advance().text
            right = self.expression(level - (level == _POWER))
            if level == _COMPARISON and compared is not None:
                link = Call(compared.start, self.end, symbol, (compared, right))
                left = Call(start, self.end, "and", (left, link))
            else:
                left = Call(start, self.end, symbol, (left, right))
            compared = right if level == _COMPARISON else None
        self.depth -= 1
        return left

    def operand(self) -> Node:
        start = self.token.start
        for symbol, function, level in (("not", "not", _NOT), ("-", "negative", _SIGN), ("+", "", _SIGN)):
            if self.accept(symbol):
                inner = self.expression(level)
                return Call(start, self.end, function, (inner,)) if function else inner
        node = self.atom()
        while self.accept("["):
            indices = self.sequence("]", slices=True)
            node = self.subscripted(node, indices, start)
        return node

    def subscripted(self, base: Node, indices: tuple[Node, ...], start: int) -> Node:
        match base, indices:
            case Name(name=space, namespace=""), (Literal(value=str(name)),) if space in NAMESPACES:
                return Name(start, self.end, name, space)
        return Index(start, self.end, base, indices)

    def atom(self) -> Node:
        kind, word, start, end = self.token
        if self.accept("("):
            inner = self.expression()
            if not self.accept(")"):
                self.unexpected("`)`")
            return inner
        if self.accept("["):
            self.list_depth += 1
            if self.list_depth > MAX_LIST_DEPTH:
                self.fail(f"lists nest more than {MAX_LIST_DEPTH} deep", "Use fewer dimensions.")
            items = self.sequence("]")
            self.list_depth -= 1
            return Items(start, self.end, items)
        if kind not in ("number", "text", "name"):
            self.unexpected("a number, a name or `(`")
        self.advance()
        if kind != "name":
            return Literal(start, end, float(word) if kind == "number" else word[1:-1])
        if self.accept("("):
            return self.call(word, start)
        space, _, name = word.partition(".")
        return Name(start, end, name, space) if name and space in NAMESPACES else Name(start, end, word)

    def sequence(self, closer: str, slices: bool = False) -> tuple[Node, ...]:
        items: list[Node] = []
        while not (items and self.accept(closer)):
            start = self.token.start
            items.append(WholeAxis(start, self.end) if slices and self.accept(":") else self.expression())
            self.separator(closer)
        return tuple(items)

    def separator(self, closer: str) -> None:
        if not self.accept(",") and self.token[:2] != ("symbol", closer):
            self.unexpected(f"`,` or `{closer}`")

    def call(self, function: str, start: int) -> Call:
        arguments: list[Node] = []
        keywords: dict[str, Node] = {}
        while not self.accept(")"):
            if self.token.kind == "name" and self.tokens[self.position + 1][:2] == ("symbol", "="):
                keyword = self.token.text
                if keyword in keywords:
                    self.fail(f"`{keyword}=` is given twice", "Keep one.")
                self.position += 2
                keywords[keyword] = self.expression()
            elif keywords and self.token.kind != "end":
                self.fail("a plain argument follows a named one", "Put named arguments last: by=[a, b].")
            else:
                arguments.append(self.expression())
            self.separator(")")
        return Call(start, self.end, function, tuple(arguments), tuple(keywords.items()))
