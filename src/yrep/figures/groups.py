"""Figures with a row or a column for each group, or for each fit of a batch."""

import numpy as np

from yrep.errors import counted, listing
from yrep.figures import marks
from yrep.figures.chart import BLUE, DATA_POINT, FLAGGED, GUIDE, INTERVAL, Chart, styled
from yrep.figures.estimates import quantiles
from yrep.figures.folds import is_folded
from yrep.figures.scales import Scale, labelled, scale_of
from yrep.figures.statistics import key_of, statistic_of
from yrep.figures.subjects import Results, Unavailable, fit_of, result_of
from yrep.results.extremes import EXTREME, is_extreme, rank

MOST_ROWS = 25
_OUTER = f"in the outer {EXTREME:.0%}"


def rows_chart(names: list[str], x: Scale) -> Chart:
    """Row 0 is at the top."""
    chart = Chart(height=max(50, 13 * len(names) + 14))
    chart.scale(x, labelled(names))
    chart.panels[0].invert_yaxis()
    chart.panels[0].tick_params("y", length=0)
    return chart


@styled
def forest(results: Results, statistic: str | None = None, *, fit: str | int | None = None) -> Chart:
    """A grouped statistic: each group's replicated interval and observed value."""
    one = fit_of(result_of(results), fit)
    name, values = statistic_of(one, statistic)
    label, replicated, observed = name, values.replicated, values.observed[0]
    if len(values.observed) > 1:
        label, replicated = "replicated − observed", replicated - values.observed
        observed = np.where([row["observed"] is None for row in values.rows], np.nan, 0)
    limits = quantiles(replicated.T, [0.05, 0.95, 0.25, 0.75, 0.5], one.weights)
    groups = [row["group"] for row in values.rows]
    extreme = np.array([is_extreme(row) for row in values.rows])
    scale = scale_of(limits, np.r_[observed, limits.ravel()])
    limits, observed, at = scale.clip(limits), scale.clip(observed), np.arange(len(groups))
    outer, inner = INTERVAL, {**INTERVAL, "color": BLUE}
    key = {"90% of replicates": outer, "50%": inner}
    if not np.isnan(observed).all():
        key |= {"observed": DATA_POINT, **({_OUTER: FLAGGED} if extreme.any() else {})}
    if len(groups) <= MOST_ROWS:
        chart, labels = rows_chart(groups, scale), (scale.label(label), "")
        marks.lines(chart.panels[0], limits[:, :2], at[:, None], outer)
        marks.lines(chart.panels[0], limits[:, 2:4], at[:, None], inner)
        marks.flagged_points(chart.panels[0], observed, at, extreme)
    else:
        chart, labels = Chart(), ("groups, ranked by their replicated median", scale.label(label))
        chart.scale(Scale(1, len(groups), "whole"), scale)
        place = np.argsort(np.argsort(limits[:, 4], kind="stable")) + 1
        thin = {"linewidth": min(2.2, max(0.5, 200 / len(groups)))}
        marks.lines(chart.panels[0], place[:, None], limits[:, :2], {**outer, **thin})
        marks.lines(chart.panels[0], place[:, None], limits[:, 2:4], {**inner, **thin})
        marks.flagged_points(chart.panels[0], place, observed, extreme)
    named = [row["group"] for row in sorted(filter(is_extreme, values.rows), key=rank)]
    finding = f"The replicated intervals of {counted(len(groups), 'group')}."
    if "observed" in key:
        finding += f" Observed values {_OUTER} of their replicates: {listing(named)}."
    reading = (
        "Each group has an interval of its replicates. About one point in ten may fall outside its interval by "
        "chance; look for many that do, for points far out, and for a pattern."
    )
    return chart.finish(f"{name}, by group", labels, key, reading=reading, finding=finding)


@styled
def overview(results: Results) -> Chart:
    """The p-values of every fit of a batch, with a row for each statistic."""
    result = result_of(results)
    rows: dict[str, list[tuple[float, bool]]] = {}
    for fit in result.fits:
        for each in fit.statistics:
            defined = [(row["p_mid"], is_extreme(row)) for row in each.rows if row["p_mid"] is not None]
            rows.setdefault(key_of(fit, each), []).extend(defined)
    names = [name for name in rows if rows[name]]
    if not names:
        raise Unavailable("these results have no p-values", "Run the check with observed data.")
    left_out = f" Shown are the first {MOST_ROWS} of {len(names)} statistics." * (len(names) > MOST_ROWS)
    names = names[:MOST_ROWS]
    chart = rows_chart(names, Scale(0, 1))
    p, extreme = np.concatenate([rows[name] for name in names]).T
    y = np.concatenate(
        [i + np.linspace(-0.3, 0.3, len(rows[name]) + 2)[1:-1] for i, name in enumerate(names)]
    )
    marks.lines(chart.panels[0], [[EXTREME / 2], [1 - EXTREME / 2]], [-1, len(names)], GUIDE)
    marks.flagged_points(chart.panels[0], p, y, extreme == 1)
    noun = "fold" if is_folded(result) else "fit"
    counts = (f"{name} {sum(flag for _, flag in rows[name])} of {len(rows[name])}" for name in names)
    return chart.finish(
        f"The p-values of {counted(sum(bool(fit.statistics) for fit in result.fits), noun)}",
        ("P(rep > obs), with ties as half", ""),
        {f"one {noun}, or one of its groups": DATA_POINT, _OUTER: FLAGGED},
        reading="Points that pile up at one end of a row show a misfit that they share: at 0 the observed "
        f"value is too high for the model, and at 1 too low.{left_out}",
        finding=f"Values {_OUTER} of their replicates: {listing(counts, MOST_ROWS)}.",
    )
