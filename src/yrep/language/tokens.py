"""The words and symbols of an expression, as people type them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from yrep.language import habits
from yrep.language.spelling import normal


class Token(NamedTuple):
    kind: str
    text: str
    start: int
    end: int


# Word processors curl quotation marks, in the manner of their language.
QUOTED = r"""\"[^"]*"|'[^']*'|[“”„"][^“”„"]*[“”"]|[‘’‚][^‘’‚]*[‘’]"""
_TOKEN = re.compile(
    # 3% and +- would otherwise be a remainder and a subtraction.
    rf"""(?P<habit>[\d.]{{1,20}}%(?=\s*(?:[-+),]|$))|\+/-|\+-(?=\s))
      | (?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)
      | (?P<name>[^\W\d]\w*(?:\.\w+)*)
      | (?P<text>{QUOTED})
      | (?P<symbol>\*\*|//|[<>=!]=|&&|\|\||[-−–+*×·/%^@<>≤≥≠=!&|()\[\],:~∼˜])
      | (?P<stray>\S)""",
    re.VERBOSE,
)
_SPELLINGS = {"**": "^", "&": "and", "&&": "and", "|": "or", "||": "or", "!": "not"}
_SPELLINGS |= {"−": "-", "–": "-", "×": "*", "·": "*", "≤": "<=", "≥": ">=", "≠": "!=", "∼": "~", "˜": "~"}
_WORDS = ("and", "or", "not", "in")
_TWO_OPERANDS = 'Write * between factors, and a name with spaces or symbols as data["a name"].'


def tokens_of(text: str) -> Iterator[Token]:
    for match in _TOKEN.finditer(text):
        kind, word = str(match.lastgroup), normal(match[0])
        if kind == "symbol" or word in _WORDS:
            kind, word = "symbol", _SPELLINGS.get(word, word)
        yield Token(kind, word, *match.span())
    yield Token("end", "", len(text), len(text))


def remedy_at(token: Token, text: str) -> str:
    """For a token that cannot stand where it does."""
    general = "Mend the expression." if token.kind == "symbol" and token.text != "(" else _TWO_OPERANDS
    return next(
        (remedy for start, remedy in habits.SYNTAX.items() if re.match(start, text[token.start :])), general
    )
