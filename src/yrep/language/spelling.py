"""One spelling for text that looks the same, wherever it comes from, and how it stays text when written."""

import re
import unicodedata

# Word processors and web pages leave these behind: marks of no width, and spaces of other kinds.
_INVISIBLE = "\u00ad\u200b\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2060\ufeff"
_SPACE = re.compile("[\u00a0\u2000-\u200a\u202f\u205f\u3000]")
# A spreadsheet runs a cell that starts like this, unless it is a plain number.
_FORMULA = re.compile(r"'*[\t\r]|'*\s*(?:[=@]|[-+](?!(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?$))")
# Markup anywhere; an underscore at the edge of a word; what pandoc makes a dash or an ellipsis of; links,
# emoji and lists.
_MARKDOWN = re.compile(
    r"[\\`*\[\]<>|$&~^@{}#\"']|(?<![^\W_])_|_(?![^\W_])|-(?=-)|(?<=-)-|(?<=\.)\."
    r"|:(?=\S)|(?<=www)\.|^[-+=:(%]|^\w+[.)](?= |$)"
)


def visible(text: str) -> str:
    # On a whole file, a pattern is many times slower.
    for mark in _INVISIBLE:
        text = text.replace(mark, "")
    return text


def plain_spaces(text: str) -> str:
    return _SPACE.sub(" ", text)


def normal(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFC", plain_spaces(visible(text)))


def printable(text: str) -> str:
    """Control characters and undecodable bytes spelt out: they can drive a terminal, and no page holds them."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def as_markdown(text: str) -> str:
    """Escaped so that GitHub, pandoc and Quarto all show it as it is."""
    return _MARKDOWN.sub(lambda found: f"{found[0][:-1]}\\{found[0][-1]}", printable(text).strip())


def guarded(label: str) -> str:
    """The label as a cell that a spreadsheet will not run."""
    return f"'{label}" if _FORMULA.match(label) else label


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell
