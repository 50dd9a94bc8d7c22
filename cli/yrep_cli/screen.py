"""Styled lines for a terminal of at most 80 columns."""

import sys

from rich.console import Console
from rich.text import Text

from yrep.language.spelling import printable

WIDTH = 80
_ASCII = str.maketrans(
    {"±": "~", "≥": ">=", "≤": "<=", "…": "~", "│": "|", **dict(zip("▁▂▃▄▅▆▇█", "._-=+*#@", strict=True))}
)


class Screen:
    def __init__(self) -> None:
        self._console = Console(width=WIDTH, highlight=False, markup=False, emoji=False)
        self._console.begin_capture()
        self._unicode = not sys.stdout.isatty() or sys.stdout.encoding.lower().startswith("utf")

    def line(self, text: Text | None = None) -> None:
        self._console.print(text or "", no_wrap=True, crop=False, overflow="ignore")

    def paragraph(self, text: str, style: str = "", lead: str = "") -> None:
        """Wrapped text, hanging under its lead."""
        for i, line in enumerate(Text(printable(text), style).wrap(self._console, WIDTH - len(lead))):
            line.rstrip()
            self.line(Text.assemble(" " * len(lead) if i else lead, line))

    def text(self) -> str:
        text = self._console.end_capture()
        return text if self._unicode else text.translate(_ASCII)
