"""The `note` column of a table on a terminal."""

from yrep.results.table import Table
from yrep_cli.screen import Screen


class Footnotes:
    """A note that every row has is shown once. The others are numbered as they are met."""

    def __init__(self, table: Table) -> None:
        first, *others = map(_parts, table.column("note"))
        self._everywhere = [note for note in first if all(note in own for own in others)]
        self._numbers: dict[str, int] = {}

    def marks(self, cell: str | None) -> str:
        own = (note for note in _parts(cell) if note not in self._everywhere)
        numbers = sorted(self._numbers.setdefault(note, len(self._numbers) + 1) for note in own)
        return ",".join(map(str, numbers))

    def show(self, screen: Screen) -> None:
        if self._numbers or self._everywhere:
            screen.line()
        for note, number in self._numbers.items():
            screen.paragraph(note, "", f"[{number}] ")
        for note in self._everywhere:
            screen.paragraph(note, "yellow", "Note: ")


def _parts(cell: str | None) -> list[str]:
    return cell.split("; ") if cell else []
