"""The order of a report."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from yrep import figures
from yrep.errors import counted
from yrep.pages import findings, summary
from yrep.pages.album import Album
from yrep.pages.blocks import Block, Heading, Paragraph
from yrep.pages.method import method
from yrep.pages.selection import Section, sections
from yrep.pages.tables import listings
from yrep.results.result import FitResult, Result

# The fits whose figures are all drawn, and the rows of each table, shared among the results.
MOST_FITS, MOST_ROWS = 4, 60
_MOST_BOUNDS = 24


def blocks(results: Mapping[str, Result], album: Album, fits: Sequence[str] = ()) -> Iterator[Block]:
    """`fits` names those to draw in full; by default, the most extreme."""
    yield Heading(summary.title(results), 1)
    first, *others = results.values()
    if not others and (description := summary.description(first)):
        yield Paragraph(description, aside=True)
    yield Heading("What stands out", 2)
    yield from summary.standing_out(results)
    yield from summary.cautions(results)
    drawn = _drawn(results, fits)
    for name, result in results.items():
        if others:
            yield Heading(name, 2)
            yield Paragraph(f"{summary.title({name: result})}. {summary.description(result)}", aside=True)
        level, prefix = (3, name) if others else (2, "")
        yield from _figures(result, [fit for fit in result.fits if id(fit) in drawn], album, level, prefix)
        yield Heading("Tables", level)
        yield from listings(result, max(10, min(MOST_ROWS, 10 * MOST_ROWS // len(results))))
        yield Heading("How this was made", level)
        yield from method(result)


def _drawn(results: Mapping[str, Result], names: Sequence[str]) -> set[int]:
    candidates = [(result, fit) for result in results.values() for fit in result.fits]
    if names:
        return {id(fit) for _, fit in candidates if fit.fit in names}

    def priority(result: Result, fit: FitResult) -> tuple[bool, tuple[float, float]]:
        ranks = [*map(findings.rank, fit.rows), *(each.rank for each in findings.of_calibration(fit))]
        return not (summary.is_folded(result) and fit is result.fits[-1]), min(ranks, default=(2, 0))

    candidates = [
        (result, fit) for result, fit in candidates if not summary.is_folded(result) or fit is result.fits[-1]
    ]
    return {id(fit) for _, fit in sorted(candidates, key=lambda each: priority(*each))[:MOST_FITS]}


def _figures(
    result: Result, drawn: Sequence[FitResult], album: Album, level: int, prefix: str
) -> Iterator[Block]:
    if names := list(dict.fromkeys(result.bounds.column("name"))):
        drawings = [(f"ranges {name}", partial(figures.admissible_ranges, result, name)) for name in names]
        more = [f"Not drawn: {counted(len(names) - _MOST_BOUNDS, 'more bound')}."] * (
            len(names) > _MOST_BOUNDS
        )
        yield from album.blocks(Section("Ranges", drawings[:_MOST_BOUNDS], more), level, prefix)  # type: ignore[arg-type]
    several = len(result.fits) > 1
    if several and any(row["p_value"] is not None for fit in result.fits for row in fit.rows):
        title = "All folds" if summary.is_folded(result) else "All fits"
        yield from album.blocks(
            Section(title, [("overview", partial(figures.overview, result))]), level, prefix
        )
    if len(drawn) < len(result.fits):
        note = f"Drawn in full: {len(drawn)} of {counted(len(result.fits), 'fit')}. The report's --fit NAME chooses others."
        yield Paragraph(note, aside=True)
    for fit in drawn:
        if several:
            yield Heading(fit.fit or "A fit in memory", level)
        for section in sections(result, fit):
            yield from album.blocks(section, level + several, f"{prefix} {fit.fit * several}")
