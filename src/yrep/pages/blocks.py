"""The parts of a report, whatever its format. All their strings are plain text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Heading:
    text: str
    level: int


@dataclass(frozen=True)
class Paragraph:
    text: str
    # An aside is set in a quieter type.
    aside: bool = False


@dataclass(frozen=True)
class Item:
    lead: str
    detail: str = ""


@dataclass(frozen=True)
class Items:
    items: Sequence[Item]
    # findings, verdicts, cautions or facts.
    kind: str


@dataclass(frozen=True)
class Listing:
    """A table."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Sequence[bool]
    marked: Sequence[bool]
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Code:
    text: str
    language: str
    # Where there is one, a page shows only this until it is opened.
    summary: str = ""


@dataclass(frozen=True)
class Picture:
    stem: str
    title: str
    # What it shows, in words. The caption starts with that too.
    finding: str
    caption: str
    # In points.
    size: tuple[int, int]
    # The file in each format that was asked for.
    images: Mapping[str, bytes]


@dataclass(frozen=True)
class Pictures:
    pictures: Sequence[Picture]


Block = Heading | Paragraph | Items | Listing | Code | Pictures
