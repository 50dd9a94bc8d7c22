"""Which rows of the p-value table are pointed out, and in what order, on a terminal and in a report."""

import math
from collections.abc import Mapping
from typing import Any

from yrep.checks.tails import JUST_UNDER

# A two-sided p-value below this is pointed out. It is a cue for the eye, and no test.
EXTREME = 0.05


def is_extreme(row: Mapping[str, Any]) -> bool:
    return bool(row["p_two_sided"] is not None and row["p_two_sided"] < EXTREME * JUST_UNDER)


def rank(row: Mapping[str, Any]) -> tuple[float, float]:
    """By the two-sided p-value, and among those beyond every replicate, by distance."""
    if row["p_two_sided"] is None:
        return 2, 0
    spread, centre = row["rep_sd"], row["rep_mean"]
    distance = abs(row["observed"] - centre) / spread if spread and centre is not None else 0
    return row["p_two_sided"], 0 if math.isnan(distance) else -distance
