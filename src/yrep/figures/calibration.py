"""Whether each record's predictive distribution can be taken at its word."""

from typing import Unpack

import numpy as np

from yrep.checks.calibration import LEVELS
from yrep.errors import counted, listing
from yrep.figures import estimates, marks
from yrep.figures.chart import BAND, DATA_LINE, DATA_POINT, FLAGGED, GUIDE, PALE, Chart, styled
from yrep.figures.scales import Scale, scale_of
from yrep.figures.subjects import Source, Subject, Unavailable, Which, subject_of
from yrep.figures.uniform_band import uniform_band
from yrep.figures.words import POSITION, number, percent, span
from yrep.inputs.draws import evenly_spaced
from yrep.language.arrays import Floats
from yrep.results.evenness import why_too_even

_LEVEL, _STEPS = 0.95, 100
_BAND_NAME = f"{_LEVEL:.0%} simultaneous band"
_RESAMPLES = 39


def _against_uniform(subject: Subject, values: Floats) -> tuple[Floats, Floats, estimates.Envelope]:
    """A grid, the ECDF on it, and its band."""
    values, n = values[~np.isnan(values)], subject.n_independent
    n_steps = min(_STEPS, 20 * -(-len(values) // 20))
    grid = np.arange(n_steps + 1) / n_steps
    low, high = uniform_band(n, n_steps, _LEVEL)
    shares = estimates.counts_up_to(values[None], grid)[0] / len(values)
    return grid, shares, estimates.Envelope(low / n, grid, high / n, _LEVEL)


def _caution(subject: Subject) -> str:
    n, text = int((~np.isnan(subject.pointwise("pit"))).sum()), " The band is for independent records."
    if subject.n_independent < n:
        text = f" The {n} records depend on each other, so the band counts them as {subject.n_independent}."
    if why_too_even(subject.result.check, subject.fit.reference):
        text += " In this check, even the true model can look too wide."
    return text


@styled
def pit_ecdf(results: Source, **which: Unpack[Which]) -> Chart:
    """The ECDF of the probability integral transforms, less that of the uniform distribution."""
    subject = subject_of(results, **which)
    grid, shares, inside = _against_uniform(subject, subject.pointwise("pit"))
    reach = np.abs(np.array([shares, inside.low, inside.high]) - grid).max()
    chart = Chart()
    chart.scale(Scale(0, 1), Scale(-reach, reach))
    (panel,) = chart.panels
    marks.band(panel, grid, inside.low - grid, inside.high - grid)
    marks.lines(panel, [0, 1], [0, 0], GUIDE)
    marks.lines(panel, grid, shares - grid, DATA_LINE)
    outside = grid[inside.excludes(shares)]
    finding = "The curve does not leave the band."
    if outside.size:
        finding = f"The curve leaves the band at PITs of {span(f'{outside[0]:.2f}', f'{outside[-1]:.2f}')}."
    reading = (
        "A hump means that the predictions are too high, and a trough too low. Up and then down means that "
        "they are too narrow; down and then up, too wide."
    )
    if subject.design.type == "categorical":
        reading = "A curve that leaves the band shows a misfit. The categories have no order, so its shape says little."
    return chart.finish(
        f"Calibration of {subject.variable}",
        ("PIT: the share of replicates below the record", "ECDF − uniform"),
        {"data": DATA_LINE, _BAND_NAME: BAND},
        reading=reading,
        remarks=_caution(subject),
        finding=finding,
    )


@styled
def coverage(results: Source, **which: Unpack[Which]) -> Chart:
    """How often the central predictive intervals of each level hold the observed value."""
    subject = subject_of(results, **which)
    needed = 2 * np.abs(subject.pointwise("pit") - 0.5)
    grid, shares, inside = _against_uniform(subject, needed)
    chart = Chart()
    chart.scale(Scale(0, 100), Scale(0, 100))
    (panel,) = chart.panels
    covered = estimates.counts_up_to(needed[None], np.array(LEVELS))[0] / (~np.isnan(needed)).sum()
    marks.band(panel, 100 * grid, 100 * inside.low, 100 * inside.high)
    marks.lines(panel, [0, 100], [0, 100], GUIDE)
    marks.lines(panel, 100 * grid, 100 * shares, DATA_LINE)
    marks.points(panel, np.multiply(LEVELS, 100), 100 * covered, {**DATA_POINT, "markersize": 5})
    each = (
        f"{level:.0%} intervals hold {percent(share)}" for level, share in zip(LEVELS, covered, strict=True)
    )
    return chart.finish(
        f"Coverage of {subject.variable}",
        ("level of the central interval, %", "records inside, %"),
        {"data": DATA_LINE, "nominal": GUIDE, _BAND_NAME: BAND},
        reading="Below the diagonal the intervals are too narrow, and above it too wide.",
        remarks=_caution(subject),
        finding=f"Of the records, {listing(each)}.",
    )


def _forecasts(subject: Subject) -> list[tuple[float, Floats, Floats]]:
    """For each threshold: each side's probabilities of exceeding it, and whether it did; the data first."""
    if (
        subject.type == "binary"
        and subject.has("mean")
        and (subject.result.check == "loo" or not subject.tally)
    ):
        # Consistency resampling (Dimitriadis, Gneiting and Jordan, 2021).
        chance = subject.pointwise("mean")
        observed = subject.pointwise("observed")
        drawn = np.random.default_rng(0).random((_RESAMPLES, len(chance))) < chance
        sides = np.where(np.isnan(observed), np.nan, np.vstack([observed, drawn]))
        return [(0, np.broadcast_to(chance.round(3), sides.shape), sides)]
    tally = subject.tally
    if not tally or tally.n < 2:
        remedy = (
            "Run the check with observed data; for an ordinal outcome, set `type: ordinal` under `plots:`."
        )
        raise Unavailable(
            f"these results have no probabilities of the categories of `{subject.variable}`", remedy
        )
    result = []
    for threshold, count in zip(tally.thresholds, tally.above, strict=True):
        sides = np.where(np.isnan(subject.sides), np.nan, subject.sides > threshold)
        # A replicate must not help to predict itself, as the data do not.
        result.append((threshold, np.vstack([count / tally.n, (count - sides[1:]) / (tally.n - 1)]), sides))
    return result


@styled
def reliability(results: Source, **which: Unpack[Which]) -> Chart:
    """How often an event happened against its predicted probability, by isotonic regression.

    An ordinal outcome has a panel for exceeding each category.
    """
    subject = subject_of(results, **which)
    forecasts = _forecasts(subject)
    name, binary = subject.variable, subject.type == "binary"
    events = [
        f"{name} = {subject.category(1)}" if binary else f"{name} > {subject.category(k)}"
        for k, *_ in forecasts
    ]
    chart, outside = Chart(events), []
    for panel, (_, chances, sides) in zip(chart.panels, forecasts, strict=True):
        drawn = np.r_[0, 1 + evenly_spaced(len(sides) - 1, min(len(sides) - 1, 99 if binary else _RESAMPLES))]
        weights = (
            subject.design.weights if subject.kept and sides.shape[1] == subject.sides.shape[1] else None
        )
        fits = [estimates.isotonic(chances[i], sides[i], weights) for i in drawn]
        x = fits[0][0]
        if not x.size:
            raise Unavailable(f"no record of `{name}` has both data and replicates", "Draw its bars.")
        grid = x if len(x) <= 200 else np.linspace(x[0], x[-1], 200)
        curves = np.array([np.interp(grid, *each) for each in fits if each[0].size])
        inside = estimates.envelope(curves[1:])
        outside.append(inside.excludes(curves[0]).mean())
        edges = np.linspace(0, 1, 41)
        counts = np.histogram(chances[0][~np.isnan(sides[0])], edges)[0]
        marks.boxes(
            panel, edges[:-1], edges[1:] - 0.003, -0.04, 0.12 * counts / counts.max() - 0.04, "#b5b5b5"
        )
        if len(grid) == 1:
            marks.boxes(panel, grid - 0.01, grid + 0.01, inside.low, inside.high, PALE)
            marks.points(panel, grid, curves[0], DATA_POINT)
        marks.band(panel, grid, inside.low, inside.high)
        marks.lines(panel, [0, 1], [0, 1], GUIDE)
        marks.lines(panel, grid, curves[0], DATA_LINE)
    chart.scale(Scale(0, 1), Scale(0, 1))
    in_sample = subject.result.check == "posterior" or (subject.result.check == "loo" and not binary)
    return chart.finish(
        f"Reliability of P({events[0]})" if len(events) == 1 else f"Reliability of {name}",
        ("predicted probability", "observed frequency"),
        {"data": DATA_LINE, inside.name: BAND, "predictions": {**BAND, "color": "#b5b5b5"}},
        reading="Where the curve is below the band, the event happens less often than predicted; above it, more "
        "often. The band holds at each point alone, and the grey bars show where the predictions lie."
        + " These are posterior predictions, which have seen the data."
        * in_sample,
        finding=f"The curve lies outside its band at {percent(float(np.mean(outside)))} of its points.",
    )


@styled
def pareto_k(results: Source, **which: Unpack[Which]) -> Chart:
    """The diagnostic of leave-one-out importance sampling, for each record."""
    subject = subject_of(results, **which)
    if not subject.has("pareto_k"):
        raise Unavailable("these results have no Pareto k", "Run `yrep loo`.")
    k, limit = subject.pointwise("pareto_k"), subject.fit.k_limit
    worst_first = np.argsort(-k, kind="stable")
    high = subject.cells("id").take(worst_first[k[worst_first] > limit]).tolist()
    y, x = scale_of(k, np.r_[k, 0, limit + 0.1], linear=True), Scale(0, max(1, len(k) - 1), "whole")
    chart = Chart()
    chart.scale(x, y)
    marks.lines(chart.panels[0], x.grid(2, 0.04), [limit, limit], GUIDE)
    marks.flagged_points(chart.panels[0], np.arange(float(len(k))), y.clip(k), k > limit)
    return chart.finish(
        f"Pareto k of {subject.variable}",
        (POSITION, "Pareto k"),
        {"record": DATA_POINT, f"limit, {number(limit, 2)}": GUIDE} | ({"above": FLAGGED} if high else {}),
        reading="A record above the limit has so much influence that its leave-one-out estimate is unreliable. "
        "It is often one that the model finds surprising.",
        finding=f"Above the limit: {counted(len(high), 'record')}"
        + (f" ({listing(high)})." if high else "."),
    )
