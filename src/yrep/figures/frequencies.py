"""How often each count or category occurs, in the data and in the replicates."""

from collections.abc import Sequence
from typing import Unpack

import numpy as np

from yrep.errors import listing
from yrep.figures import estimates, marks
from yrep.figures.chart import BAND, DATA_POINT, FLAGGED, MIDDLE, PALE, Chart, styled
from yrep.figures.scales import LARGEST, Scale, labelled, square_root
from yrep.figures.subjects import Source, Subject, Unavailable, Which, subject_of
from yrep.figures.words import number
from yrep.language.arrays import Floats

_MOST_BARS, _MOST_CATEGORIES = 40, 100


def _draw(
    subject: Subject,
    facets: bool,
    cuts: Floats,
    at: Floats,
    x: Scale,
    names: Sequence[str],
    words: Sequence[str],
) -> Chart:
    """Bar i stands at `at[i]`, for the values between `cuts[i - 1]` and `cuts[i]`.

    `words` are the title, the labels of the axes, and how to read it.
    """
    panels, left_out = subject.panels(facets, subject.sides.shape[1])
    chart = Chart([panel.name for panel in panels])
    half = 0.4 * (at[1] - at[0] if len(at) > 1 else 1)
    top, many, few, flagged = 1.0, [], [], False
    for axes, panel in zip(chart.panels, panels, strict=True):
        counts = estimates.frequencies(subject.sides[:, panel.records], cuts, subject.weights(panel.records))
        inside = estimates.envelope(counts[1:])
        marks.boxes(axes, at - half, at + half, 0, inside.middle, PALE)
        marks.lines(axes, at[:, None], np.c_[inside.low, inside.high], MIDDLE)
        if subject.has_data:
            marks.flagged_points(axes, at, counts[0], inside.flags(counts[0]))
            flagged |= bool(inside.flags(counts[0]).any())
            own = np.array([f"{name} ({panel.name})" if panel.name else name for name in names])
            many += own[counts[0] > inside.high].tolist()
            few += own[counts[0] < inside.low].tolist()
        top = max(top, counts[0].max(), inside.high.max())
    chart.scale(x)
    for axes in chart.panels:
        if x.kind == "labels":
            Scale(0, 1.06 * top, "whole").apply(axes, "y", 0)
        else:
            square_root(axes, top)
    key = {"median replicate": BAND, inside.name: MIDDLE}
    finding = f"The replicates range from {names[0]} to {names[-1]}."
    if subject.has_data:
        key |= {"data": DATA_POINT, **({"outside": FLAGGED} if flagged else {})}
        sides = {"More": many, "Less": few}
        told = [f"{word} frequent in the data: {listing(each)}." for word, each in sides.items() if each]
        finding = " ".join(told) or "No frequency of the data lies outside its interval."
    title, across, label, reading = words
    remarks = f" The intervals are from {subject.source}.{left_out}"
    return chart.finish(title, (across, label), key, reading=reading, remarks=remarks, finding=finding)


@styled
def rootogram(results: Source, *, facets: bool = True, **which: Unpack[Which]) -> Chart:
    """The frequency of each count, on a square-root scale."""
    subject = subject_of(results, **which)
    values = subject.values
    if not values.size or (values != np.round(values)).any():
        raise Unavailable(f"`{subject.variable}` is not whole numbers", "Draw its density.")
    sides = np.clip(subject.sides, -LARGEST, LARGEST)
    tails = [
        estimates.quantiles(part.reshape(1, -1), [0.001, 0.5, 0.9, 0.995])[0]
        for part in (sides[0], sides[1:21])
    ]
    low, (_, median, bulk, high) = np.fmin(*tails)[0], np.fmax(*tails)
    bulk = np.fmax(tails[0][2], min(bulk, low + 3 * (median - low)))
    low = 0 if 0 <= low <= (high - low) / 4 else low
    # A long tail shares the last bar, so that each of the usual counts can keep its own.
    step = max(1, np.ceil((bulk - low + 1) / _MOST_BARS), np.ceil(abs(low) * 1e-12))
    starts = low + step * np.arange(min(_MOST_BARS, (high - low) // step + 2))
    names = [
        number(each, 9) if step == 1 else f"{number(each, 9)} to {number(each + step - 1, 9)}"
        for each in starts
    ]
    reading = "A point above its interval is a count that the data have more often than the model gives it."
    if step > 1:
        reading += f" Each bar holds {number(step)} counts."
    pooled = []
    if values[0] < low:
        names[0] = f"up to {number(low + step - 1, 9)}"
        pooled.append(f"first bar: {names[0]}")
    if values[-1] >= starts[-1] + step:
        names[-1] = f"{number(starts[-1], 9)} or more"
        pooled.append(f"last bar: {names[-1]}")
    at = starts + (step - 1) / 2
    x = Scale(at[0] - step / 2, at[-1] + step / 2, "whole")
    across = subject.variable + f" ({'; '.join(pooled)})" * bool(pooled)
    words = (f"Rootogram of {subject.variable}", across, "records (square-root scale)", reading)
    return _draw(subject, facets, starts[1:] - 0.5, at, x, names, words)


@styled
def bars(results: Source, *, facets: bool = True, **which: Unpack[Which]) -> Chart:
    """The frequency of each category."""
    subject = subject_of(results, **which)
    values = np.union1d(
        subject.values, np.arange(2 if subject.type == "binary" else len(subject.design.levels))
    )
    if not 0 < len(values) <= _MOST_CATEGORIES:
        problem = f"`{subject.variable}` has {len(values)} values, and bars are for up to {_MOST_CATEGORIES}"
        raise Unavailable(problem, "Draw its ECDF.")
    names = [subject.category(value) for value in values]
    reading = (
        "A point outside its interval is a category that the model gives too often or too rarely. "
        "A model with an intercept for each category fits these totals, whatever else is wrong with it."
    )
    words = (f"Categories of {subject.variable}", subject.variable, "records", reading)
    cuts = (values[1:] + values[:-1]) / 2
    return _draw(subject, facets, cuts, np.arange(len(values), dtype=float), labelled(names), names, words)
