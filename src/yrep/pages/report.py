"""The order of a report."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import PurePath

from yrep import figures
from yrep.errors import YrepError, counted
from yrep.figures.folds import is_folded, wholes
from yrep.figures.words import prose
from yrep.pages import comparison, summary
from yrep.pages.album import Album
from yrep.pages.blocks import Block, Heading, Items, Paragraph
from yrep.pages.findings import Finding
from yrep.pages.method import method
from yrep.pages.selection import Drawing, Section, sections
from yrep.pages.tables import listings
from yrep.results.extremes import rank
from yrep.results.result import FitResult, Result

# The fits whose figures are all drawn, the rows of each table, and the results with a section of their own.
MOST_FITS, MOST_ROWS, MOST_SECTIONS = 4, 60, 50
_MOST_BOUNDS = 24


def blocks(
    results: Mapping[str, Result], compared: Result | YrepError | None, album: Album, fits: Sequence[str]
) -> Iterator[Block]:
    """`compared` is the comparison of the results, or why they have none. `fits` names those to draw in full."""
    yield Heading(summary.title(results), 1)
    first, *others = results.values()
    if not others and (description := summary.description(first)):
        yield Paragraph(description, aside=True)
    yield Heading("What stands out", 2)
    comparisons = [
        each for each in (compared, *results.values()) if isinstance(each, Result) and each.compare
    ]
    for each in comparisons:
        yield Items(list(comparison.verdicts(each)), "verdicts")
    found = summary.findings_by_fit(results)
    yield from summary.standing_out(results, found)
    yield from summary.cautions(results)
    if isinstance(compared, YrepError):
        yield Paragraph(f"The scores are not compared, since {prose(compared.problem)}.", aside=True)
    elif compared is not None:
        yield from album.blocks(comparison.section(compared), 2)
        yield from listings(compared, MOST_ROWS)
    drawn = _drawn(results, fits, found)
    names = sorted(results, key=lambda name: not any(id(fit) in drawn for fit in results[name].fits))
    for name in sorted(names[:MOST_SECTIONS], key=list(results).index):
        result = results[name]
        if others:
            yield Heading(name, 2)
            yield Paragraph(f"{summary.title({name: result})}. {summary.description(result)}", aside=True)
        level, prefix = (3, PurePath(name).name) if others else (2, "")
        yield from _figures(result, [fit for fit in result.fits if id(fit) in drawn], album, level, prefix)
        yield Heading("Tables", level)
        yield from listings(result, max(12, min(MOST_ROWS, 10 * MOST_ROWS // len(results))))
        yield Heading("How this was made", level)
        yield from method(result)
    if len(results) > MOST_SECTIONS:
        more = counted(len(results) - MOST_SECTIONS, "more result")
        yield Paragraph(f"The findings at the top cover {more}, which have no section here.", aside=True)


def _drawn(
    results: Mapping[str, Result], names: Sequence[str], found: Mapping[int, list[Finding]]
) -> set[int]:
    """The `id` of each fit that has figures of its own."""

    def extremity(fit: FitResult) -> tuple[float, float]:
        ranks = [*map(rank, fit.rows), *(each.rank for each in found[id(fit)] if not each.expected)]
        return min(ranks, default=(2, 0))

    if names:
        return {id(fit) for result in results.values() for fit in result.fits if fit.fit in names}
    candidates = [fit for result in results.values() if not result.compare for fit in wholes(result)]
    return set(map(id, sorted(candidates, key=extremity)[:MOST_FITS]))


def _figures(
    result: Result, drawn: Sequence[FitResult], album: Album, level: int, prefix: str
) -> Iterator[Block]:
    if result.compare:
        yield from album.blocks(comparison.section(result), level, prefix)
        return
    if names := list(dict.fromkeys(result.bounds.column("name"))):
        ranges: list[Drawing] = [
            (f"ranges {n}", partial(figures.admissible_ranges, result, n)) for n in names
        ]
        more = [f"Not drawn: {counted(len(names) - _MOST_BOUNDS, 'more bound')}."] * (
            len(names) > _MOST_BOUNDS
        )
        yield from album.blocks(Section("Ranges", ranges[:_MOST_BOUNDS], more), level, prefix)
    fits = wholes(result)
    if len(result.fits) > 1 and any(row["p_value"] is not None for fit in result.fits for row in fit.rows):
        title = "Statistics of the folds" if is_folded(result) else "All fits"
        yield from album.blocks(
            Section(title, [("overview", partial(figures.overview, result))]), level, prefix
        )
    if len(drawn) < len(fits):
        count = f"{len(drawn)} of {counted(len(fits), 'fit')}"
        yield Paragraph(f"Figures are drawn for {count}. The report's --fit NAME chooses others.", aside=True)
    for fit in drawn:
        named = len(fits) > 1 or len(drawn) > 1 or fit is not fits[0]
        if named:
            yield Heading(fit.fit, level)
        for section in sections(result, fit):
            yield from album.blocks(section, level + named, f"{prefix} {PurePath(fit.fit).stem * named}")
