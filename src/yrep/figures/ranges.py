"""The admissible ranges of `bounds`."""

import numpy as np

from yrep.checks.bounds import INCOMPATIBLE
from yrep.errors import listing
from yrep.figures import marks
from yrep.figures.chart import BAR, DATA_LINE, FLAGGED, VERMILION, Chart, styled
from yrep.figures.groups import MOST_ROWS, rows_chart
from yrep.figures.scales import Scale, scale_of
from yrep.figures.subjects import Results, chosen, result_of
from yrep.figures.words import POSITION
from yrep.language.arrays import Floats

_GAP = {**FLAGGED, "marker": "X", "markersize": 6, "zorder": 3}
_LIMITS = ("predicted_lower", "predicted_upper", "observed_lower", "observed_upper")


@styled
def admissible_ranges(results: Results, name: str | None = None) -> Chart:
    """The predicted and the observed range of each record, for one of the spec's `bounds`."""
    table = result_of(results).bounds
    name = chosen(name, list(dict.fromkeys(table.column("name"))), "name")
    own = np.array(table.column("name"), object) == name
    limits = np.array([table.column(column) for column in _LIMITS], float).T[own]
    records = np.array([record or "" for record in table.column("record")], object)[own]
    apart = (np.array(table.column("verdict"), object) == INCOMPATIBLE)[own]
    scale = scale_of(limits, limits)
    shown, at = scale.clip(limits), np.arange(len(limits), dtype=float)
    in_rows = len(at) <= MOST_ROWS
    if in_rows:
        chart, labels = rows_chart(records.tolist(), scale), (scale.label("value"), "")
    else:
        chart, labels = Chart(), (POSITION, scale.label(name))
        chart.scale(Scale(0, len(at) - 1, "whole"), scale)

    def ordered(values: Floats, places: Floats) -> tuple[Floats, Floats]:
        return (values, places) if in_rows else (places, values)

    (panel,), width = chart.panels, 10 if in_rows else float(np.clip(200 / len(at), 0.6, 6))
    # A range of no width must still be seen.
    thin = scale.span * np.array([-0.005, 0.005])
    predicted, observed = (scale.inverse(scale.forward(each) + thin) for each in (shown[:, :2], shown[:, 2:]))
    marks.lines(panel, *ordered(predicted, at[:, None]), {**BAR, "linewidth": width})
    marks.lines(panel, *ordered(observed, at[:, None]), {**DATA_LINE, "linewidth": max(0.5, width / 3.5)})
    gaps = np.c_[np.minimum(shown[:, 1], shown[:, 3]), np.maximum(shown[:, 0], shown[:, 2])][apart]
    marks.lines(panel, *ordered(gaps, at[apart, None]), {"color": VERMILION, "linewidth": 0.7})
    marks.points(panel, *ordered(gaps.mean(axis=1), at[apart]), _GAP, min(len(at), 300))
    finding = "The ranges do not meet." if apart.any() else "The ranges are not shown to be apart."
    if len(at) > 1:
        named = f" ({listing(records[apart])})" if apart.any() else ""
        finding = f"The ranges are apart for {apart.sum()} of {len(at)} records{named}."
    reading = (
        "Ranges that do not meet are incompatible: the prediction, the observation or a stated error is wrong. "
        "Ranges that overlap prove nothing."
    )
    return chart.finish(
        f"Admissible ranges of {name}",
        labels,
        {"predicted": BAR, "observed": DATA_LINE} | ({"gap": _GAP} if apart.any() else {}),
        reading=reading,
        remarks=" A range with no end runs to the edge." * bool(np.isinf(limits).any()),
        finding=finding,
    )
