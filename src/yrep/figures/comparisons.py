"""The differences between models' scores, from the results of `compare`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from yrep.errors import counted, listing
from yrep.figures import marks
from yrep.figures.chart import BLUE, DATA_POINT, FLAGGED, GUIDE, INTERVAL, Chart, styled
from yrep.figures.groups import MOST_ROWS, rows_chart
from yrep.figures.scales import Scale, scale_of
from yrep.figures.subjects import Results, Unavailable, chosen, result_of
from yrep.figures.words import POSITION, number, told_apart
from yrep.results.result import Result
from yrep.scoring.scores import SCORES


def ranking(result: Result, score: str | None, scope: str | None) -> list[Mapping[str, Any]]:
    """The rows of compare.csv for one score, the best first. By default, the first score and scope."""
    rows = list(result.compare)
    if not rows:
        raise Unavailable("these results are not a comparison", "Give those of `yrep compare`.")
    for column, name in (("score", score), ("scope", scope)):
        known = list(dict.fromkeys(row[column] for row in rows))
        rows = [row for row in rows if row[column] == chosen(name or known[0], known, column)]
    return rows


def score_name(row: Mapping[str, Any]) -> str:
    name = "CRPS" if row["score"] == "crps" else f"{row['score']} score"
    return f"joint {name}" if row["scope"] == "joint" else name


def difference(row: Mapping[str, Any]) -> str:
    error = "" if row["se_diff"] is None else f" (standard error {number(row['se_diff'], 2)})"
    return "an undefined amount" if row["diff"] is None else f"{number(abs(row['diff']))}{error}"


@styled
def score_differences(results: Results, score: str | None = None, *, scope: str | None = None) -> Chart:
    """Each model's total score less that of the best, with the standard error of the paired difference."""
    rows = ranking(result_of(results), score, scope)
    left_out = f" Shown are the best {MOST_ROWS} of {len(rows)}." * (len(rows) > MOST_ROWS)
    rows = rows[:MOST_ROWS]
    diff, error = (np.array([row[column] for row in rows], float) for column in ("diff", "se_diff"))
    limits = diff[:, None] + np.outer(error, [-2, 2, -1, 1])
    scale = scale_of(diff, np.r_[0, diff, limits.ravel()], linear=True)
    chart, at = rows_chart([row["fit"] for row in rows], scale), np.arange(len(rows))
    inner, (panel,) = {**INTERVAL, "color": BLUE}, chart.panels
    marks.lines(panel, [0, 0], [-1, len(rows)], GUIDE)
    marks.lines(panel, limits[:, :2], at[:, None], INTERVAL)
    marks.lines(panel, limits[:, 2:], at[:, None], inner)
    marks.points(panel, scale.clip(diff), at, {**DATA_POINT, "markersize": 5})
    trailing = (f"{row['fit']} by {difference(row)}" for row in rows[1:])
    return chart.finish(
        f"Differences in total {score_name(rows[0])}",
        (f"total − best ({SCORES[rows[0]['score']].better} is better)", ""),
        {"difference": DATA_POINT, "± 1 standard error": inner, "± 2": INTERVAL},
        reading="An interval that reaches the dashed line leaves the order in doubt. The best of these models may "
        "still be a poor one.",
        remarks=left_out + " An infinite difference is at the edge." * bool(np.isinf(diff).any()),
        finding=f"{rows[0]['fit']} scores best. Behind it: {listing(trailing)}.",
    )


@styled
def record_differences(
    results: Results, score: str | None = None, *, scope: str | None = None, fit: str | None = None
) -> Chart:
    """For each record or block, one model's score less that of the best. By default, the second best."""
    result = result_of(results)
    best, *others = ranking(result, score, scope)
    names = [row["fit"] for row in others]
    name = chosen(fit or names[0], names, "fit")
    one = next(each for each in result.fits if each.fit == name)
    table = one.tables["pointwise"]
    diff, k = (table.cells(column).numbers() for column in (best["score"], "pareto_k"))
    own = (table.cells("scope").keys() == best["scope"].encode()) & ~np.isnan(diff)
    diff, ids = diff[own], table.cells("id").take(own)
    if not diff.size:
        raise Unavailable("no record has a difference in this score", "Choose another score.")
    unreliable, at = k[own] > one.k_limit, np.arange(float(len(diff)))
    scale, noun = (
        scale_of(diff, np.r_[0, diff], linear=True),
        "block" if best["scope"] == "joint" else "record",
    )
    better = SCORES[best["score"]].better
    label = f"difference ({better} is better)"
    if len(diff) <= MOST_ROWS:
        chart, labels = rows_chart(ids.tolist(), scale), (label, "")
        marks.lines(chart.panels[0], [0, 0], [-1, len(diff)], GUIDE)
        marks.flagged_points(chart.panels[0], scale.clip(diff), at, unreliable)
    else:
        chart, labels = Chart(), (POSITION, label)
        chart.scale(Scale(0, len(diff) - 1, "whole"), scale)
        marks.lines(chart.panels[0], [-len(diff), 2 * len(diff)], [0, 0], GUIDE)
        marks.flagged_points(chart.panels[0], at, scale.clip(diff), unreliable)
    behind = int((diff < 0 if better == "higher" else diff > 0).sum())
    largest = listing(ids.take(np.argsort(-np.abs(diff), kind="stable")[:3]))
    return chart.finish(
        f"Difference in {score_name(best)}, by {noun}",
        labels,
        {noun: DATA_POINT} | ({"high Pareto k": FLAGGED} if unreliable.any() else {}),
        subtitle=" − ".join(told_apart([name, best["fit"]], 50)),
        reading="Look at whether the total comes of many small differences or of a few large ones.",
        remarks=f" The largest are at {largest}.",
        finding=f"{name} scores worse than {best['fit']} on {behind} of {counted(len(diff), noun)}.",
    )
