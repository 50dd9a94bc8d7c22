"""A one-line histogram of the replicates, with a bar where the observed value falls."""

import numpy as np
from rich.text import Text

from yrep.checks.tails import weighted_quantiles
from yrep.language.arrays import Floats

BINS = 11
_HEIGHTS = " ▁▂▃▄▅▆▇█"


def histogram(replicated: Floats, observed: Floats, style: str, weights: Floats | None = None) -> Text:
    """`observed` has one value, or one for each replicate; then the histogram is of their differences."""
    with np.errstate(all="ignore"):
        values, mark = (replicated - observed, 0.0) if len(observed) > 1 else (replicated, float(observed[0]))
        weights = np.ones(len(values)) if weights is None else weights
        shown = np.isfinite(values) & (weights > 0)
        values, weights = values[shown], weights[shown]
        if not values.size:
            return Text(" " * (BINS + 1))
        # A few wild replicates would squeeze the rest into one bin.
        low, high = weighted_quantiles(values, weights, (0.005, 0.995))
        # An observed value far outside leaves a gap, but no more than half the width.
        reach = high - low or np.inf
        if np.isfinite(mark):
            low, high = max(min(low, mark), low - reach), min(max(high, mark), high + reach)
        scale = BINS / (high - low) if high > low else 0
        place = np.clip(np.nan_to_num((np.append(values, mark) - low) * scale), 0, BINS) + (
            0 if scale else BINS // 2
        )
    counts = np.bincount(np.minimum(place[:-1], BINS - 1).astype(int), weights, minlength=BINS)
    # What is possible but too rare to be drawn would fill every bin.
    counts[counts < min(1, 1e-4 * counts.sum())] = 0
    bars = "".join(_HEIGHTS[height] for height in np.ceil(8 * counts / counts.max()).astype(int))
    if np.isnan(mark):
        return Text(bars + " ", "dim")
    at = BINS if mark == np.inf else 0 if mark == -np.inf else round(float(place[-1]))
    return Text.assemble((bars[:at], "dim"), ("│", style), (bars[at:], "dim"))
