"""The width of text, without laying it out, and fonts for the glyphs that Matplotlib's own lacks."""

from collections.abc import Sequence
from functools import cache

import matplotlib
from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

from yrep.figures.words import told_apart
from yrep.language.spelling import printable

# It ships with Matplotlib, and is wider than the fonts that a browser would put in its place.
FONT = "DejaVu Sans"


@cache
def _font() -> FT2Font:
    font = FT2Font(f"{matplotlib.get_data_path()}/fonts/ttf/DejaVuSans.ttf")
    font.set_size(100, 72)
    return font


@cache
def _advance(character: str) -> float:
    font, code = _font(), ord(character)
    return font.load_char(code).linearHoriAdvance / 65536 / 100 if font.get_char_index(code) else 1.15


def text_width(text: str, size: float) -> float:
    return size * sum(map(_advance, text))


def all_fitted(texts: Sequence[str], room: float, size: float) -> list[str]:
    """Shortened to the room that there is, in points."""
    for most in range(min(120, max(3, *(len(printable(text)) for text in texts))), 2, -1):
        shown = told_apart(texts, most)
        if all(text_width(each, size) <= room for each in shown):
            break
    return shown


def fitted(text: str, room: float, size: float) -> str:
    return all_fitted([text], room, size)[0]


def wrapped(text: str, room: float, size: float) -> list[str]:
    """At most two lines."""
    words = printable(text).split(" ")
    count = next(
        (n for n in range(min(len(words), 30), 1, -1) if text_width(" ".join(words[:n]), size) <= room), 1
    )
    return [fitted(line, room, size) for line in (" ".join(words[:count]), " ".join(words[count:])) if line]


def families(text: str) -> list[str]:
    """The usual font, then an installed one for each glyph that it lacks."""
    lacking = (_family_with(c) for c in text if not _font().get_char_index(ord(c)))
    return [FONT, *dict.fromkeys(filter(None, lacking)), "sans-serif"]


@cache
def _family_with(character: str) -> str:
    return next((name for name, glyphs in _installed() if ord(character) in glyphs), "")


@cache
def _installed() -> list[tuple[str, set[int]]]:
    fonts = []
    for entry in sorted(font_manager.fontManager.ttflist, key=lambda entry: (entry.name, entry.fname)):
        if entry.style == "normal" and entry.weight == 400 and "Last Resort" not in entry.name:
            try:
                fonts.append((entry.name, set(FT2Font(entry.fname).get_charmap())))
            except (OSError, RuntimeError):
                continue
    return fonts
