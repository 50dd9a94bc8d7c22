"""Quantiles in bins of a predictor: of the outcome, and of its residuals."""

from statistics import NormalDist
from typing import Unpack

import numpy as np
from matplotlib.axes import Axes

from yrep.errors import counted
from yrep.figures import estimates, marks
from yrep.figures.chart import BAR, BLUE, DATA_LINE, DATA_POINT, FLAGGED, GREY, LIGHT, Chart, styled
from yrep.figures.estimates import BAND_LEVEL, Envelope
from yrep.figures.scales import Scale, placed, scale_of
from yrep.figures.subjects import Panel, Source, Unavailable, Which, subject_of
from yrep.language import labels
from yrep.language.arrays import Floats, Ints

_NORMAL = NormalDist()
_SHARES, _QUARTILES = [0.1, 0.5, 0.9], [0.25, 0.5, 0.75]
_MOST_BINS, _LEAST_SIZE, _LEAST_RESIDUALS, _FEWEST_RESIDUALS = 10, 20, 45, 8
# More would be a solid blot.
_MOST_POINTS, _MOST_FARTHEST = 10_000, 100
_JOINED = {**DATA_LINE, "linewidth": 0.9}


def bins_of(x: Floats, scale: Scale, records: Ints, least: int = _LEAST_SIZE) -> list[Ints]:
    """The records of each label, or of each stretch of a measurement."""
    if scale.kind == "labels":
        return [records[each] for each in labels.members(x[records].astype(np.intp)) if each.size]
    return [records[each] for each in estimates.bins_along(x[records], _MOST_BINS, least)]


def _draw_bins(
    axes: Axes, x: Floats, bins: list[Ints], scales: tuple[Scale, Scale], data: Floats, inside: Envelope
) -> None:
    """`data` and `inside` are (bins, quantiles)."""
    scale, y = scales
    at = np.array([np.sort(x[each])[len(each) // 2] for each in bins])
    if scale.kind == "labels":
        left, right = at - 0.35, at + 0.35
    else:
        firsts, lasts = scale.forward([[x[each].min() for each in bins], [x[each].max() for each in bins]])
        margin = 0.03 * scale.span
        edges = scale.inverse(np.r_[firsts[0] - margin, (lasts[:-1] + firsts[1:]) / 2, lasts[-1] + margin])
        left, right = edges[:-1], edges[1:]
        marks.lines(axes, at, y.clip(data.T), _JOINED)
    low, high = y.clip(inside.low), y.clip(inside.high)
    for i in range(data.shape[1]):
        colour, alpha = (BLUE, 0.42) if i == data.shape[1] // 2 else (LIGHT, 0.5)
        marks.boxes(axes, left, right, low[:, i], high[:, i], colour, alpha)
    # With counts, or with very many records, a box can be too thin to see.
    rows, columns = np.nonzero(y.forward(high) - y.forward(low) < 0.01 * y.span)
    marks.lines(
        axes, np.c_[left, right][rows], (low + high)[rows, columns, None] / 2, {**BAR, "linewidth": 2}
    )
    marks.flagged_points(axes, np.repeat(at, data.shape[1]), y.clip(data).ravel(), inside.flags(data).ravel())


def _finding(drawn: list[tuple[Floats, Envelope]], noun: str) -> tuple[str, bool]:
    n = sum(int((~np.isnan(data)).sum()) for data, _ in drawn)
    outside = sum(int(inside.excludes(data).sum()) for data, inside in drawn)
    chance = f"Chance alone would put up to {1 - drawn[0][1].level:.0%} there, on average."
    finding = (
        f"{outside} of {counted(n, noun)} lie outside their bands. {chance}" if n else "There are no data."
    )
    return finding, any(inside.flags(data).any() for data, inside in drawn)


@styled
def quantile_bands(
    results: Source, predictor: str | None = None, *, facets: bool = True, **which: Unpack[Which]
) -> Chart:
    """The visual predictive check: quantiles of the data in bins of a predictor, and their replicated bands."""
    subject = subject_of(results, **which)
    if subject.type == "categorical":
        raise Unavailable(
            f"the categories of `{subject.variable}` have no order", "Draw bars, with `facets`."
        )
    label, column = subject.predictor(predictor)
    x, scale = placed(column)
    by_mean = subject.type in ("binary", "ordinal")
    panels, left_out = subject.panels(facets and label not in subject.design.facets, len(x))
    present = (~np.isnan(subject.sides)).sum(axis=0) > 0
    binned = [bins_of(x, scale, panel.records[present[panel.records]]) for panel in panels]
    panels, binned = [p for p, bins in zip(panels, binned, strict=True) if bins], list(filter(None, binned))
    if not binned:
        raise Unavailable(f"`{label}` is missing for every record", "Choose another predictor.")

    def summary(records: Ints) -> Floats:
        sides, weights = subject.sides[:, records], subject.weights(records)
        return estimates.means(sides, weights) if by_mean else estimates.quantiles(sides, _SHARES, weights)

    stacked = [np.stack([summary(each) for each in bins], axis=1) for bins in binned]
    drawn = [(each[0], estimates.envelope(each[1:])) for each in stacked]
    shown = np.concatenate([np.r_[data, inside.low, inside.high].ravel() for data, inside in drawn])
    y = scale_of(shown, shown)
    chart = Chart([panel.name for panel in panels])
    for axes, bins, (data, inside) in zip(chart.panels, binned, drawn, strict=True):
        _draw_bins(axes, x, bins, (scale, y), data, inside)
    chart.scale(scale, y)
    finding, any_outside = _finding(drawn, "binned mean" if by_mean else "binned quantile")
    key = {inside.name: BAR, **({"data": DATA_POINT} if subject.has_data else {})}
    what = "mean" if by_mean else "10%, 50% and 90% quantiles"
    name = f"mean of {subject.variable}" if by_mean else subject.variable
    if subject.type == "binary":
        what, name = "share", f"share with {subject.variable} = {subject.category(1)}"
    return chart.finish(
        f"{subject.variable} in bins of {label}",
        (scale.label(label), y.label(name)),
        key | ({"outside": FLAGGED} if any_outside else {}),
        subtitle=f"The {what} in each bin",
        reading="Points that leave their bands together show where the model has the level or the spread wrong.",
        remarks=f" The bands are from {subject.source}.{left_out}",
        finding=finding,
    )


def quartile_limits(size: int) -> Floats:
    """(2, quartiles): where those of so many independent normal values lie, by the normal approximation."""
    centres = np.array([_NORMAL.inv_cdf(share) for share in _QUARTILES])
    errors = np.sqrt(np.multiply(_QUARTILES, _QUARTILES[::-1]) / size) / [_NORMAL.pdf(z) for z in centres]
    return np.asarray(centres + np.outer([-1, 1], errors) * _NORMAL.inv_cdf((1 + BAND_LEVEL) / 2))


@styled
def residuals(
    results: Source, predictor: str | None = None, *, facets: bool = True, **which: Unpack[Which]
) -> Chart:
    """Quantile residuals against a predictor, or else against the predicted mean."""
    subject = subject_of(results, **which)
    z = subject.residuals
    label, column = (
        ("predicted mean", subject.pointwise("mean")) if predictor is None else subject.predictor(predictor)
    )
    owners = subject.owners
    if predictor is not None:
        if owners is None:
            problem = "the rows of pointwise.csv are not the records of the predictors"
            raise Unavailable(problem, "Run the check again.")
        column = column[owners]
    x, scale = placed(column)
    usable = ~np.isnan(x + z)
    panels, left_out = subject.panels(False, len(x))
    if owners is not None:
        panels, left_out = subject.panels(
            facets and label not in subject.design.facets, subject.sides.shape[1]
        )
        panels = [Panel(name, np.flatnonzero(np.isin(owners, records))) for name, records in panels]
    panels = [panel for panel in panels if usable[panel.records].any()]
    if not panels:
        raise Unavailable(
            f"no record has both a residual and a value of {label}", "Choose another predictor."
        )
    reach = max(2.5, np.nanmax(np.abs(z)))
    y, chart, drawn = Scale(-reach, reach), Chart([panel.name for panel in panels]), []
    cloud = {**DATA_POINT, "color": "#9a9a9a", "markersize": 2.8, "zorder": 0.5}
    thinned = ""
    for axes, panel in zip(chart.panels, panels, strict=True):
        shown = records = panel.records[usable[panel.records]]
        if len(records) > _MOST_POINTS:
            farthest = np.argsort(-np.abs(z[records]))[:_MOST_FARTHEST]
            sample = np.random.default_rng(0).choice(len(records), _MOST_POINTS, replace=False)
            shown = records[np.union1d(sample, farthest)]
            thinned = f" The cloud is a sample of the records, and the {_MOST_FARTHEST} farthest out."
        jitter = 0.6 * (shown * 0.618034 % 1 - 0.5) if scale.kind == "labels" else 0
        marks.points(axes, x[shown] + jitter, z[shown], cloud)
        # A curve takes three bins to show.
        bins = bins_of(x, scale, records, min(_LEAST_RESIDUALS, max(_FEWEST_RESIDUALS, len(records) // 3)))
        data = np.array([np.quantile(z[each], _QUARTILES) for each in bins])
        low, high = np.stack([quartile_limits(len(each)) for each in bins], axis=1)
        drawn.append((data, Envelope(low, (low + high) / 2, high, BAND_LEVEL)))
        _draw_bins(axes, x, bins, (scale, y), *drawn[-1])
    chart.scale(scale, y)
    finding, any_outside = _finding(drawn, "binned quartile")
    dependent = " These records depend on each other, so the bands may be too narrow." * (
        subject.n_independent < int(np.isfinite(z).sum())
    )
    key = {"record": {**cloud, "color": GREY}, "quartiles": DATA_POINT, f"{BAND_LEVEL:.0%} expected": BAR}
    return chart.finish(
        f"Residuals of {subject.variable} by {label}",
        (scale.label(label), "quantile residual"),
        key | ({"outside": FLAGGED} if any_outside else {}),
        reading="Calibrated predictions give standard normal residuals everywhere. A slope or a curve in the "
        "quartiles shows a wrong mean, and a funnel a wrong spread.",
        remarks=dependent + thinned + left_out,
        finding=finding,
    )
