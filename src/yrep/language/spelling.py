"""One spelling for text that looks the same, whether it comes from a fit, a table or a spec."""

import re
import unicodedata

# Word processors and web pages leave these behind: marks of no width, and spaces of other kinds.
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]")
_SPACE = re.compile("[\u00a0\u2000-\u200a\u202f\u205f\u3000]")
# A spreadsheet runs a cell that starts like this, unless it is a plain number.
_FORMULA = re.compile(r"'*[\t\r]|'*\s*(?:[=@]|[-+](?!(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?$))")


def visible(text: str) -> str:
    return text if text.isascii() else _INVISIBLE.sub("", text)


def plain_spaces(text: str) -> str:
    return _SPACE.sub(" ", text)


def normal(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFC", plain_spaces(visible(text)))


def guarded(label: str) -> str:
    """The label as a cell that a spreadsheet will not run."""
    return f"'{label}" if _FORMULA.match(label) else label


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell
