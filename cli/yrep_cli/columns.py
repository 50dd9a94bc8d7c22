"""A plain table on a terminal: a column of names, columns of numbers, and footnotes."""

from collections.abc import Sequence

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from yrep_cli.screen import Screen


def columns(screen: Screen, header: Sequence[str], rows: Sequence[Sequence[str]], names: int = 1) -> None:
    """The first `names` columns are aligned to the left."""
    widths = [max(map(cell_len, column)) for column in zip(header, *rows, strict=True)]
    for i, row in enumerate([header, *rows]):
        cells = (
            set_cell_size(cell, width) if at < names else cell.rjust(width)
            for at, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        screen.line(Text("  ".join(cells).rstrip(), "" if i else "underline"))
