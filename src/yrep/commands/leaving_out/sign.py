"""Whether a stored "log-likelihood" is another quantity, which only a restated model would otherwise show."""

import math

import numpy as np

from yrep.commands.leaving_out.importance import Importance
from yrep.commands.leaving_out.likelihood import Likelihood
from yrep.language.arrays import Floats

_FEWEST_UNITS, _ENOUGH_UNITS = 5, 25


def doubts(likelihood: Likelihood, importance: Importance) -> list[str]:
    """Once `importance` has its estimates. Densities may well be above 1, so that alone says nothing."""
    lpd, observed = importance.lpd[importance.scored], likelihood.scope.outcome.observed
    if not likelihood.stored or len(lpd) < _FEWEST_UNITS or not lpd.mean() > 0:
        return []
    start = (
        f"{likelihood.stored.path} may be negated, a deviance or not a logarithm, which would void this score"
    )
    if observed is not None and not (observed > np.floor(observed)).any():
        return [
            f"{start}: it gives whole numbers probabilities above 1, as it also would without its constants"
        ]
    if len(lpd) >= _ENOUGH_UNITS and 0 < lpd.min() < lpd.max() / 2 < 0.5:
        return [f"{start}: it lies between 0 and 1 for every record, as a density would"]
    # A log density has a ceiling and a long lower tail. A pole can reverse that across the records, and a
    # funnel across the draws, so it takes both.
    if _skewness(lpd) > 0:
        totals = importance.totals()
        if _skewness(totals) > 4 * math.sqrt(6 / len(totals)):
            return [f"{start}: it is positive, with a long upper tail across records and across draws"]
    return []


def _skewness(values: Floats) -> float:
    centred = values - values.mean()
    return float(np.mean(centred**3) / np.mean(centred**2) ** 1.5) if np.ptp(values) else 0
