"""Draws the figures of a report, names their files, and keeps the page within its size."""

import re
from collections.abc import Collection, Iterator

from yrep.figures.subjects import Unavailable
from yrep.figures.words import prose
from yrep.pages.blocks import Block, Heading, Paragraph, Picture, Pictures
from yrep.pages.selection import Drawing, Section

MOST_FIGURES = 100
# As SVG files. With the tables, and encoded in the page, they stay under 5 MB.
MOST_BYTES = 3_000_000
_DPI = {"svg": 170, "png": 200, "pdf": 300}


class Album:
    def __init__(self, kinds: Collection[str], limited: bool) -> None:
        """`kinds` are the formats to save in. `limited` is for a page that holds its own images."""
        self._kinds, self._limited, self._bytes = kinds, limited, 0
        self.pictures: dict[str, Picture] = {}

    def blocks(self, section: Section, level: int, prefix: str = "") -> Iterator[Block]:
        pictures, notes, explained = list[Picture](), list(section.notes), set[str]()
        for drawing in section.drawings:
            if len(self.pictures) >= MOST_FIGURES or (self._limited and self._bytes > MOST_BYTES):
                notes.append(
                    "The report has no room for more figures. Report on fewer results, or choose a --fit."
                )
                break
            try:
                pictures.append(self._drawn(drawing, prefix, explained))
            except Unavailable as error:
                notes.append(prose(f"A figure is left out, since {error.problem}. {error.remedy}"))
        if pictures or notes:
            yield Heading(section.title, level)
        if pictures:
            yield Pictures(pictures)
        yield from (Paragraph(note, aside=True) for note in dict.fromkeys(notes))

    def _drawn(self, drawing: Drawing, prefix: str, explained: set[str]) -> Picture:
        words, draw = drawing
        chart = draw()
        stem = base = "-".join(re.findall("[a-z0-9]+", f"{prefix[-40:]} {words}".lower()))[:120]
        while stem in self.pictures:
            stem = f"{base}-{len(self.pictures)}" if stem == base else f"{stem}-1"
        images = {kind: chart.image(kind, _DPI[kind]) for kind in self._kinds}
        self._bytes += len(images.get("svg", b""))
        width, height = (round(72 * each) for each in chart.get_size_inches())
        # Only the first figure of its kind says how to read it.
        general = chart.reading.removesuffix(chart.remarks)
        caption = chart.finding + (chart.remarks if general in explained else f" {chart.reading}")
        explained.add(general)
        self.pictures[stem] = Picture(stem, chart.title, chart.finding, caption, (width, height), images)
        return self.pictures[stem]
