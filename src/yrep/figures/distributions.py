"""The distribution of the outcome: the data against the replicates."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Unpack

import numpy as np

from yrep.figures import estimates, marks
from yrep.figures.chart import BAND, DATA_LINE, REPLICATE_LINE, Chart, styled
from yrep.figures.scales import Scale, scale_of
from yrep.figures.subjects import Source, Subject, Unavailable, Which, subject_of
from yrep.figures.words import number, numbers, percent
from yrep.language.arrays import Floats, Ints

_GRID, _LINES = 240, 20


def _overlay(
    subject: Subject,
    facets: bool,
    x: Scale,
    curves: Callable[[Ints], tuple[Floats, Floats]],
    words: Sequence[str],
    steps: bool = True,
) -> Chart:
    """`curves` gives some records' grid, and a row for each side. `words`: title, y label and how to read it."""
    panels, left_out = subject.panels(facets, subject.sides.shape[1])
    chart = Chart([panel.name for panel in panels])
    top, outside = 0.0, []
    for axes, panel in zip(chart.panels, panels, strict=True):
        grid, values = curves(panel.records)
        inside = estimates.envelope(values[1:])
        outside.append(grid[inside.excludes(values[0])])
        rows = np.vstack([values[0], inside.low, inside.high, values[1 :: -(-(len(values) - 1) // _LINES)]])
        top = max(top, np.nan_to_num(rows[:3]).max())
        if steps:
            grid, rows = np.repeat(grid, 2)[1:], np.repeat(rows, 2, axis=1)[:, :-1]
        marks.band(axes, grid, rows[1], rows[2])
        marks.lines(axes, grid, rows[3 :: 1 if len(panels) == 1 else 4], REPLICATE_LINE)
        marks.lines(axes, grid, rows[0], DATA_LINE)
    chart.scale(x, Scale(0, 1 if steps else top or 1))
    key = {"data": DATA_LINE} if subject.has_data else {}
    key |= {"one replicate": REPLICATE_LINE, inside.name: BAND}
    title, label, reading = words
    if not subject.has_data:
        weights = None if (own := subject.design.weights) is None else np.tile(own, len(subject.sides) - 1)
        ends = estimates.quantiles(subject.sides[1:].reshape(1, -1), [0.05, 0.95], weights)[0]
        finding = f"The central 90% of the replicated values lie from {' to '.join(numbers(*ends))}."
        finding = "The replicates are undefined." if np.isnan(ends).any() else finding
    else:
        share = sum(map(len, outside)) / (len(panels) * values.shape[1])
        finding = f"The curve of the data lies outside the band of the replicates at {percent(share)} of its points."
    remarks = f" The band is from {subject.source}, and holds at each point alone.{left_out}"
    labels = (x.label(subject.variable), label)
    return chart.finish(title, labels, key, reading=reading, remarks=remarks, finding=finding)


def _outcome_scale(subject: Subject) -> Scale:
    return scale_of(subject.sides[1:], subject.sides[0])


def _steps_grid(subject: Subject, x: Scale) -> Floats:
    """It holds the data's own values where they are few, so that their steps are exact."""
    own = subject.values if len(subject.values) <= _GRID else np.unique(subject.sides[0])
    own = own[(own >= x.low) & (own <= x.high)]
    if len(subject.values) <= _GRID:
        return np.union1d(x.grid(2, 0.04), own)
    return np.union1d(x.grid(_GRID // 2, 0.04), own) if len(own) <= _GRID // 2 else x.grid(_GRID, 0.04)


def support(values: Floats, low: float, high: float, width: float) -> tuple[float, float, tuple[bool, bool]]:
    """The ends of a density's grid, and whether each is a wall: an end that values crowd against and never pass."""
    values = values[~np.isnan(values)]
    ends, walls = [], []
    for sign, end in ((1, low), (-1, high)):
        distance = sign * (values - end)
        wall = distance.min(initial=0) >= 0 and (distance < width).sum() >= max(10, 0.004 * len(values))
        # Quantities that never change sign, and shares, have bounds that no curve should cross.
        bounds = [b for b in ((0,) if sign > 0 else (0, 1)) if 0 <= sign * (end - b) < 3 * width]
        bounds = [b for b in bounds if (sign * (values - b)).min(initial=0) >= 0 and (b == 0 or low >= 0)]
        ends.append(end if wall else bounds[0] if bounds else end - sign * 3 * width)
        walls.append(bool(wall or bounds))
    return ends[0], ends[1], (walls[0], walls[1])


@styled
def density(results: Source, *, facets: bool = True, **which: Unpack[Which]) -> Chart:
    """Kernel density estimates, which stop at a bound that the values never cross."""
    subject = subject_of(results, **which)
    x = _outcome_scale(subject)
    sides = x.forward(subject.sides)
    low, high = x.forward([x.low, x.high])
    step = estimates.lattice_step(sides[1, np.isfinite(sides[1])])

    def width(records: Ints) -> float:
        each = [
            estimates.bandwidth(part[:, records], subject.weights(records))
            for part in (sides[:1], sides[1:9])
        ]
        return max(min(filter(None, each), default=0), 0.6 * step, 1.2 * (high - low) / _GRID)

    first, last, walls = support(sides, low, high, width(np.arange(sides.shape[1])))
    grid = np.linspace(first, last, _GRID)

    def curves(records: Ints) -> tuple[Floats, Floats]:
        values = estimates.densities(sides[:, records], grid, width(records), walls, subject.weights(records))
        return x.inverse(grid), values

    reading = "Look for a shape that the replicates lack: skew, long tails, a second peak."
    values, counts = np.unique(subject.sides[0, np.isfinite(subject.sides[0])], return_counts=True)
    if not step and counts.max(initial=0) >= max(5, counts.sum() / 20):
        reading += (
            f" Many records are exactly {number(values[counts.argmax()])}, which smoothing spreads out."
        )
    label = "density" if x.kind in ("linear", "whole") else f"density of the {x.kind}"
    words = (f"Density of {subject.variable}", label, reading)
    shown = replace(x, low=float(x.inverse(first)), high=float(x.inverse(last)))
    return _overlay(subject, facets, shown, curves, words, steps=False)


@styled
def ecdf(results: Source, *, facets: bool = True, **which: Unpack[Which]) -> Chart:
    """Empirical distribution functions."""
    subject = subject_of(results, **which)
    x = _outcome_scale(subject)
    grid = _steps_grid(subject, x)

    def curves(records: Ints) -> tuple[Floats, Floats]:
        sides, weights = subject.sides[:, records], subject.weights(records)
        counts = estimates.counts_up_to(sides, grid + estimates.rounding(grid), weights)
        return grid, counts / estimates.sizes(sides, weights)

    reading = "Where the data run above the band, they have more small values than the model gives."
    words = (f"Cumulative distribution of {subject.variable}", "share at or below", reading)
    return _overlay(subject, facets, x, curves, words)


@styled
def survival(results: Source, *, facets: bool = True, **which: Unpack[Which]) -> Chart:
    """Kaplan-Meier curves of an outcome that is censored on the right."""
    subject = subject_of(results, **which)
    examples = subject.examples
    if examples.replicates_censored is None:
        remedy = "Add a `censor` step under `recording:` in the spec, and run the check again."
        raise Unavailable("these results do not say which records are censored", remedy)
    in_data = np.zeros(subject.sides.shape[1], bool) if examples.censored is None else examples.censored
    censored = np.vstack([in_data, examples.replicates_censored])
    x = _outcome_scale(subject)
    grid = _steps_grid(subject, x)

    def curves(records: Ints) -> tuple[Floats, Floats]:
        sides = zip(subject.sides[:, records], censored[:, records], strict=True)
        values = np.array([estimates.kaplan_meier(*side, grid, subject.weights(records)) for side in sides])
        # The data say nothing of the times after their last.
        values[0, grid > np.fmax.reduce(subject.sides[0, records], initial=-np.inf)] = np.nan
        return grid, values

    reading = (
        "Each curve allows for its own censored records. Where the data run below the band, events come sooner "
        "than the model says."
    )
    return _overlay(
        subject, facets, x, curves, (f"Kaplan-Meier curves of {subject.variable}", "share surviving", reading)
    )
