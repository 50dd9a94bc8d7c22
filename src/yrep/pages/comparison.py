"""The part of a report that compares models' scores."""

from collections.abc import Iterator
from functools import partial

from yrep import figures
from yrep.errors import listing
from yrep.figures.comparisons import difference, ranking, score_name
from yrep.figures.words import prose, shortened, told_apart
from yrep.pages.blocks import Item
from yrep.pages.selection import Drawing, Section
from yrep.results.result import Result

_MOST_RIVALS, _MOST_DOUBTS = 3, 5


def _scores(result: Result) -> list[tuple[str, str]]:
    return list(
        dict.fromkeys(zip(result.compare.column("score"), result.compare.column("scope"), strict=True))
    )


def verdicts(result: Result) -> Iterator[Item]:
    """One for each score. A ranking is stated only as firmly as its standard error allows."""
    for score, scope in _scores(result):
        best, second, *others = ranking(result, score, scope)
        first, other, *behind = told_apart([row["fit"] for row in (best, second, *others)], 60)
        diff, error = second["diff"], second["se_diff"]
        lead = f"{first} has a better {score_name(best)} than {other}, "
        if diff == 0:
            lead = f"{first} and {other} have the same {score_name(best)}."
        elif diff is None or error is None:
            lead += "but there is no standard error to judge that by."
        else:
            lead += f"{'by more' if abs(diff) > 2 * error else 'but by less'} than two standard errors."
        detail = f"The totals differ by {difference(second)}."
        if others:
            detail += f" Further behind: {listing(behind, 4)}."
        # The notes that the best shares say nothing of the difference.
        shared = (best["note"] or "").split("; ")
        doubts = [note for note in (second["note"] or "").split("; ") if note and note not in shared]
        cautions = (f" Caution: {shortened(prose(note), 300)}." for note in doubts[:_MOST_DOUBTS])
        yield Item(lead, detail + "".join(cautions))


def section(result: Result) -> Section:
    scores = _scores(result)
    drawings: list[Drawing] = [
        (f"differences {score} {scope}", partial(figures.score_differences, result, score, scope=scope))
        for score, scope in scores
    ]
    score, scope = scores[0]
    for place, row in enumerate(ranking(result, score, scope)[1 : _MOST_RIVALS + 1], 2):
        draw = partial(figures.record_differences, result, score, scope=scope, fit=row["fit"])
        drawings.append((f"record differences {place}", draw))
    return Section("Comparison", drawings)
