"""Aligned columns of text on a terminal."""

from collections.abc import Collection, Sequence

from rich.cells import cell_len
from rich.text import Text

from yrep.language.spelling import printable
from yrep_cli.screen import WIDTH, Screen


def draw_grid(
    screen: Screen, header: Sequence[str], rows: Sequence[Sequence[str]], left: Collection[str]
) -> None:
    """The columns named in `left` hold labels, which are shortened before a number is."""
    lines = [[printable(cell) for cell in line] for line in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    flexible = [i for i, name in enumerate(header) if name in left]
    for _ in range(sum(widths) + 2 * (len(widths) - 1) - WIDTH):
        widest = max(flexible, key=lambda i: widths[i] - len(header[i]))
        widths[widest] = max(widths[widest] - 1, len(header[widest]))
    for number, line in enumerate(lines):
        cells = []
        for i, (cell, width) in enumerate(zip(line, widths, strict=True)):
            cell = _shortened(cell, width)
            padding = " " * (width - cell_len(cell))
            cells.append(cell + padding if i in flexible else padding + cell)
        screen.line(Text("  ".join(cells).rstrip(), "" if number else "underline"))


def _shortened(text: str, width: int) -> str:
    """In the middle, since paths and labels tend to differ at their ends."""
    short, kept = text, width
    while cell_len(short) > width:
        kept -= 1
        short = f"{text[: kept // 2]}…{text[len(text) - (kept + 1) // 2 :]}"
    return short
