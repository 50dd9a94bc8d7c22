"""Figures of the statistics: the observed value among the replicated ones."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from yrep.errors import counted
from yrep.figures import marks
from yrep.figures.chart import (
    BAR,
    DATA_LINE,
    DATA_POINT,
    FLAGGED,
    GUIDE,
    LIGHT,
    REPLICATE_POINT,
    Chart,
    styled,
)
from yrep.figures.estimates import lattice_step
from yrep.figures.scales import Scale, scale_of
from yrep.figures.subjects import Results, Unavailable, chosen, fit_of, result_of
from yrep.figures.words import numbers, percent, upper_tail
from yrep.language.arrays import Floats
from yrep.results.result import FitResult, StatisticValues

_BINS, _MOST_POINTS = 36, 4000


def key_of(fit: FitResult, statistic: StatisticValues) -> str:
    """Its name in a result: with several outcomes, OUTCOME.STATISTIC."""
    return f"{statistic.variable}.{statistic.name}" if len(fit.n_records) > 1 else statistic.name


def statistic_of(fit: FitResult, name: str | None) -> tuple[str, StatisticValues]:
    known = {key_of(fit, each): each for each in fit.statistics}
    name = chosen(name, list(known), "statistic")
    return name, known[name]


def _row(
    fit: FitResult, name: str | None, group: str | None
) -> tuple[str, Mapping[str, Any], Floats, Floats]:
    """A label, the row of pvalues.csv, and the observed and replicated values."""
    name, values = statistic_of(fit, name)
    groups = [row["group"] for row in values.rows]
    at = groups.index(chosen(group, groups, "group"))
    label = f"{name} in {groups[at]}" if values.grouped else name
    return label, values.rows[at], values.observed[:, at], values.replicated[:, at]


def _summary(row: Mapping[str, Any], noun: str = "observed value") -> str:
    if row["rep_q05"] is None or row["rep_q95"] is None:
        return "The replicated statistic is undefined."
    *observed, low, high = numbers(
        *[row["observed"]] * (row["observed"] is not None), row["rep_q05"], row["rep_q95"]
    )
    where = f"at {low}" if low == high else f"from {low} to {high}"
    given = "".join(f" The {noun} is {each}." for each in observed)
    return f"The central 90% of the replicates lie {where}.{given}"


def _subtitle(row: Mapping[str, Any]) -> str:
    return "" if row["p_value"] is None else f"P(rep ≥ obs) {upper_tail(row)}"


def histogram_bins(values: Floats, scale: Scale) -> Floats:
    """Edges over the values in range. Those of a count or a share fall midway between its possible values."""
    inside = values[(values >= scale.low) & (values <= scale.high)]
    if not inside.size:
        return scale.grid(2)
    low, high = scale.forward([inside.min(), inside.max()])
    view = scale.span
    width = max((high - low) / min(_BINS, max(5, np.sqrt(len(inside)))), view / 100)
    step = lattice_step(inside) if scale.kind in ("linear", "whole") else 0
    width = step * max(1, round(width / step)) if step else width if high > low else view / 30
    start = low - (step or width) / 2
    return scale.inverse(start + width * np.arange(int((high - start) / width) + 2))


@styled
def histogram(
    results: Results, statistic: str | None = None, *, group: str | None = None, fit: str | int | None = None
) -> Chart:
    """A statistic in the replicates, with its observed value. For a discrepancy, the difference at each draw."""
    one = fit_of(result_of(results), fit)
    name, row, observed, replicated = _row(one, statistic, group)
    label, by_draw = name, len(observed) > 1
    if by_draw:
        label, observed, replicated = "replicated − observed", np.zeros(1), replicated - observed
    weights = np.ones(len(replicated)) if one.weights is None else one.weights
    x = scale_of(_likely(replicated, one.weights), observed)
    edges = histogram_bins(replicated, x)
    defined = ~np.isnan(replicated)
    shares = np.histogram(replicated[defined], edges, weights=weights[defined])[0] / (
        weights[defined].sum() or 1
    )
    top = 1.08 * (shares.max() or 1)
    chart = Chart(height=137)
    (panel,) = chart.panels
    low, high = min(x.low, edges[0]), max(x.high, edges[-1])
    Scale(low, high, x.kind, x.knee).apply(panel, "x")
    Scale(0, top).apply(panel, "y", 0)
    spaced = x.forward(edges)
    gap = 0.05 * np.diff(spaced)
    marks.boxes(panel, x.inverse(spaced[:-1] + gap), x.inverse(spaced[1:] - gap), 0, shares, LIGHT)
    key = {"replicates": BAR}
    reading, remarks = "The bars show what values the model gives the statistic.", ""
    if not np.isnan(observed[0]):
        marks.lines(panel, x.clip(observed), [0, top], DATA_LINE)
        key["no difference" if by_draw else f"observed, {numbers(observed[0], low, high)[0]}"] = DATA_LINE
        reading = "A line far out in a tail, or beyond the bars, is a feature of the data that the model rarely gives."
    if (beyond := 1 - shares.sum()) > 1e-4 and defined.any():
        remarks += f" Beyond the axis, or infinite, are {percent(min(1, beyond))} of the replicates."
    if not defined.all():
        remarks += f" It is undefined in {counted(int((~defined).sum()), 'replicate')}."
    labels = (x.label(label), "share of replicates" if one.weights is None else "probability")
    return chart.finish(
        name, labels, key, reading=reading, remarks=remarks, finding=_summary(row), subtitle=_subtitle(row)
    )


def _likely(values: Floats, weights: Floats | None) -> Floats:
    """Enumerated data sets, drawn by their probability; the same ones for every statistic."""
    if weights is None:
        return values
    return values[np.random.default_rng(0).choice(len(weights), _MOST_POINTS, p=weights / weights.sum())]


def _thinned(values: Floats, weights: Floats | None) -> Floats:
    return _likely(values, weights)[:: -(-len(values) // _MOST_POINTS) if weights is None else 1]


@styled
def discrepancy(
    results: Results, statistic: str | None = None, *, group: str | None = None, fit: str | int | None = None
) -> Chart:
    """The replicated against the observed value of a statistic that uses parameters, one point for each draw."""
    one = fit_of(result_of(results), fit)
    name, row, observed, replicated = _row(one, statistic, group)
    if len(observed) != len(replicated):
        raise Unavailable(f"`{name}` uses no parameters, so it has one observed value", "Draw its histogram.")
    x, y = (_thinned(each, one.weights) for each in (observed, replicated))
    both = scale_of(np.r_[x, y])
    chart = Chart(height=137)
    chart.scale(both, both)
    marks.points(chart.panels[0], both.clip(x), both.clip(y), REPLICATE_POINT)
    marks.lines(chart.panels[0], both.grid(2, 0.04), both.grid(2, 0.04), GUIDE)
    return chart.finish(
        name,
        (both.label("observed"), both.label("replicated")),
        {"one draw": REPLICATE_POINT, "equal": GUIDE},
        reading="Both sides use the same draw of the parameters. The p-value is the share of the points on or "
        "above the line; nearly all on one side is a misfit.",
        finding=_summary(row, "mean observed value"),
        subtitle=_subtitle(row),
    )


@styled
def pair(results: Results, first: str, second: str, *, fit: str | int | None = None) -> Chart:
    """Two statistics together, neither of them grouped."""
    one = fit_of(result_of(results), fit)
    chart, sides, summaries = Chart(), [], []
    for statistic in (first, second):
        if statistic_of(one, statistic)[1].grouped:
            raise Unavailable(f"`{statistic}` has groups", "Give two statistics without by=.")
        name, row, observed, replicated = _row(one, statistic, None)
        summaries.append(f"{name}: {_summary(row, 'mean ' * (len(observed) > 1) + 'observed value')}")
        if len(observed) > 1:
            name, observed, replicated = f"{name}, replicated − observed", np.zeros(1), replicated - observed
        replicated = _thinned(replicated, one.weights)
        scale = scale_of(replicated, observed)
        sides.append((scale, scale.label(name), scale.clip(observed), scale.clip(replicated)))
    scales, labels, data, replicates = zip(*sides, strict=True)
    chart.scale(*scales)
    marks.points(chart.panels[0], replicates[0], replicates[1], REPLICATE_POINT)
    key = {"replicates": REPLICATE_POINT}
    if not np.isnan(data).any():
        key["observed"] = {
            **FLAGGED,
            "color": DATA_POINT["color"],
            "markersize": 7,
            "markeredgewidth": 1,
            "mec": "white",
        }
        chart.panels[0].plot(*data, **key["observed"])
    return chart.finish(
        f"{first} and {second}",
        (labels[0], labels[1]),
        key,
        reading="Data outside the cloud have a combination that the model rarely gives, even if it often gives "
        "each value alone.",
        finding=" ".join(summaries),
    )
