"""The outcome along a predictor or time, record by record."""

from typing import Unpack

import numpy as np

from yrep.errors import counted
from yrep.figures import estimates, marks
from yrep.figures.chart import (
    BAND,
    DATA_LINE,
    DATA_POINT,
    FLAGGED,
    INTERVAL,
    MIDDLE,
    REPLICATE_POINT,
    Chart,
    Mark,
    styled,
)
from yrep.figures.estimates import Envelope
from yrep.figures.groups import MOST_ROWS
from yrep.figures.scales import Scale, labelled, placed, scale_of
from yrep.figures.subjects import Panel, Source, Subject, Unavailable, Which, subject_of
from yrep.figures.words import POSITION, percent
from yrep.inputs.draws import evenly_spaced
from yrep.language import labels
from yrep.language.arrays import Array, Floats

_MOST_INTERVALS, _FEW_REPLICATES = 300, 100


def _predictions(subject: Subject, with_design: bool) -> tuple[Floats, Envelope, str]:
    """The data, each record's interval, and a sentence on where the intervals are from."""
    # The 5% and 95% quantiles of a few replicates hold far less than 90%; their order statistics say how much.
    few = subject.kept and 0 < len(subject.fit.chains) < _FEW_REPLICATES
    few = few and subject.result.check != "loo" and subject.fit.weights is None
    # For a censored outcome, pointwise.csv may be of the true values, which the data are not.
    usable = subject.has("q05") and not subject.is_censored and not few
    if usable and (subject.owners is not None or not with_design):
        low, middle, high = map(subject.by_record, ("q05", "q50", "q95"))
        return subject.by_record("observed"), Envelope(low, middle, high, 0.9), ""
    source = f" The intervals are from {subject.source}"
    if subject.is_censored:
        source += ", censored as the data are"
    elif not subject.has("q05") and len(subject.sides) <= len(subject.fit.chains):
        source += "; --pointwise uses them all"
    return subject.sides[0], estimates.envelope(subject.sides[1:]), f"{source}."


def _finding(observed: Floats, inside: Envelope) -> str:
    n = int((~np.isnan(observed + inside.low)).sum())
    if not n:
        return f"The intervals of {counted(len(observed), 'record')}, with no data to compare."
    outside = int(inside.excludes(observed).sum())
    count = f"{outside} of {counted(n, 'record')} ({percent(outside / n)})"
    return f"Outside their {inside.level:.0%} intervals: {count}."


def _key(observed: Floats, inside: Envelope) -> dict[str, Mark]:
    if np.isnan(observed).all():
        return {}
    return {"data": DATA_POINT, **({"outside": FLAGGED} if inside.flags(observed).any() else {})}


def _dodged(x: Floats, scale: Scale) -> Floats:
    """Records at one value are set side by side, within the usual gap to the next value."""
    spaced = scale.forward(x)
    distinct, codes, counts = np.unique(spaced, return_inverse=True, return_counts=True)
    rank = np.argsort(np.argsort(codes, kind="stable")) - (counts.cumsum() - counts)[codes]
    view, gaps = scale.span, np.diff(distinct)
    room = (
        0.6
        if scale.kind == "labels"
        else min(0.6 * (np.sort(gaps)[len(gaps) // 2] if gaps.size else view), 0.07 * view)
    )
    return scale.inverse(spaced + room * ((rank + 0.5) / counts[codes] - 0.5))


@styled
def intervals(
    results: Source, predictor: str | None = None, *, facets: bool = True, **which: Unpack[Which]
) -> Chart:
    """Each record's predictive interval and observed value, along a predictor or else in the records' order."""
    subject = subject_of(results, **which)
    observed, inside, source = _predictions(subject, predictor is not None)
    n, fits_design = len(observed), bool(source) or subject.owners is not None
    if predictor is not None:
        label, column = subject.predictor(predictor)
        x, scale = placed(column)
    else:
        label, x, scale = "record", np.arange(float(n)), Scale(0, max(1, n - 1), "whole")
        ids = subject.design.ids if source or subject.design.weights is not None else subject.cells("id")
        if n <= MOST_ROWS:
            scale = labelled(labels.as_text(np.arange(n) if ids is None else np.array(list(ids))).tolist())
    panels, left_out = subject.panels(facets and fits_design and predictor not in subject.design.facets, n)
    chart = Chart([panel.name for panel in panels])
    most, drawn = _MOST_INTERVALS // min(len(panels), 3), []
    for panel in panels:
        records = panel.records[~np.isnan(x[panel.records]) & ~np.isnan(inside.middle[panel.records])]
        drawn.append(records[evenly_spaced(len(records), most)] if len(records) > most else records)
    every = np.concatenate(drawn)
    y = scale_of(np.r_[inside.low[every], inside.high[every]], observed[every])
    for axes, records in zip(chart.panels, drawn, strict=True):
        at = _dodged(x[records], scale)
        thin = {
            **INTERVAL,
            "linewidth": float(np.clip(150 / max(1, len(records)) / len(panels) ** 0.5, 0.6, 3)),
        }
        marks.lines(axes, at[:, None], y.clip(np.c_[inside.low, inside.high][records]), thin)
        marks.points(axes, at, y.clip(inside.middle[records]), {**REPLICATE_POINT, "markersize": 2.2})
        marks.flagged_points(axes, at, y.clip(observed[records]), inside.flags(observed)[records])
    chart.scale(scale, y)
    reading = (
        f"About {1 - inside.level:.0%} of the points may fall outside their intervals by chance; "
        "look for more than that, for points far out, and for stretches where they lie to one side."
    )
    if any(len(panel.records) > most for panel in panels):
        left_out += f" Drawn are {len(every)} of {n} records, evenly spaced."
    key = {inside.name: INTERVAL, "median": REPLICATE_POINT, **_key(observed, inside)}
    axis_labels = (
        POSITION if predictor is None and n > MOST_ROWS else scale.label(label),
        y.label(subject.variable),
    )
    title = f"{subject.variable} by {label}"
    finding = _finding(observed, inside)
    return chart.finish(title, axis_labels, key, reading=reading, remarks=source + left_out, finding=finding)


def _paths(subject: Subject, column: Array, facets: bool) -> tuple[list[Panel], str]:
    panels, left_out = subject.panels(facets, len(column), by_series=True)
    if any(labels.repeated(column[panel.records]).size for panel in panels):
        remedy = "Name the column that tells the series apart with `series:` in the spec, or draw intervals."
        raise Unavailable("a ribbon needs one record at each time in each panel", remedy)
    return panels, left_out


@styled
def ribbon(
    results: Source, predictor: str | None = None, *, facets: bool = True, **which: Unpack[Which]
) -> Chart:
    """The data and the predictive interval along time, with a panel for each series."""
    subject = subject_of(results, **which)
    label, column = subject.predictor(predictor)
    observed, inside, source = _predictions(subject, True)
    panels, left_out = _paths(subject, column, facets)
    x, scale = placed(column)
    chart = Chart([panel.name for panel in panels], own_scales=True)
    chart.scale(scale)
    # Series can differ in level by far more than they vary, so each has its own scale.
    for axes, panel in zip(chart.panels, panels, strict=True):
        records = panel.records[np.argsort(x[panel.records])]
        limits = np.r_[inside.low[records], inside.high[records]]
        y = scale_of(limits, observed[records], linear=len(panels) > 1)
        y.apply(axes, "y")
        at, (data, low, middle, high) = (
            x[records],
            y.clip([each[records] for each in (observed, inside.low, inside.middle, inside.high)]),
        )
        outside = inside.flags(observed)[records]
        marks.band(axes, at, low, high)
        marks.lines(axes, at, middle, {**MIDDLE, "linewidth": 0.9})
        marks.lines(axes, at, data, {**DATA_LINE, "linewidth": 1.1 if len(at) < 300 else 0.5})
        marks.points(axes, at[outside], data[outside], FLAGGED, 2 * len(at))
        if len(at) == 1:
            marks.lines(axes, at, [low[0], high[0]], BAND)
            marks.points(axes, at, data, DATA_POINT)
    key = {inside.name: BAND, "median": MIDDLE, **_key(observed, inside)}
    key |= {"data": DATA_LINE} if "data" in key else {}
    reading = (
        "Look for runs of the data on one side of the median, or outside the ribbon: they show a trend or a "
        f"dependence that the model lacks.{' Each panel has its own scale.' * (len(panels) > 1)}"
    )
    axis_labels = (scale.label(label), y.label(subject.variable))
    title = f"{subject.variable} along {label}"
    finding = _finding(observed, inside)
    return chart.finish(title, axis_labels, key, reading=reading, remarks=source + left_out, finding=finding)
