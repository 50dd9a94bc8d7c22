"""Censoring limits drawn from the reverse Kaplan-Meier estimate, and a test of whether groups share it."""

from dataclasses import dataclass

import numpy as np

from yrep.language import labels
from yrep.language.arrays import Array, Floats, Ints, Mask
from yrep.model.drawing import Stream
from yrep.model.limit_cells import LimitCells

# The level at which censoring plainly differs between groups.
PLAINLY = 0.001


def _hazard(times: Floats, censored: Mask, competing: bool = False) -> tuple[Floats, Floats]:
    """The distinct times and the hazard of censoring at each. An event precedes a censoring at its time, unless
    the times are rounded ones, within which the two are `competing` risks (Chiang's life table)."""
    distinct, at = np.unique(times, return_inverse=True)
    leaving, ending = np.bincount(at, censored), np.bincount(at)
    staying = len(times) - np.cumsum(ending)
    if competing:
        return distinct, 1 - (staying / (staying + ending)) ** (leaving / ending)
    return distinct, leaving / np.maximum(staying + leaving, 1)


@dataclass(frozen=True)
class ReverseKaplanMeier:
    # Stratum s has its cumulative probabilities in (s, s + 1].
    cumulative: Floats
    limits: Floats
    hazards: Floats
    strata: Ints
    cells: LimitCells | None

    @classmethod
    def fit(
        cls, times: Floats, censored: Mask, strata: Ints, cells: LimitCells | None
    ) -> "ReverseKaplanMeier":
        cumulative, limits, hazards = [], [], []
        for stratum, members in enumerate(labels.members(strata)):
            known = members[~np.isnan(times[members])]
            distinct, hazard = (
                _hazard(times[known], censored[known], bool(cells))
                if known.size
                else (np.full(1, np.inf), np.ones(1))
            )
            # What the data leave over goes to the last time.
            hazard[-1] = 1
            jumps = hazard > 0
            cumulative.append(stratum + 1 - np.cumprod(1 - hazard[jumps]))
            limits.append(distinct[jumps])
            hazards.append(hazard[jumps])
        return cls(np.concatenate(cumulative), np.concatenate(limits), np.concatenate(hazards), strata, cells)

    def __call__(self, source: Stream) -> Floats:
        uniform = source.rng.random((source.height, len(self.strata))) + self.strata
        at = np.searchsorted(self.cumulative, uniform, side="right")
        limits = self.limits.take(at, mode="clip")
        if self.cells is None:
            return limits
        return self.cells.unrounded(limits, self.hazards.take(at, mode="clip"), source.rng.random(at.shape))


def censoring_differs(times: Floats, censored: Mask, strata: Ints, groups: Ints) -> bool:
    """The log-rank test of the censoring times, within strata, in its conservative observed-minus-expected form."""
    from scipy.special import chdtrc

    expected: Array = np.zeros(len(times))
    for members in labels.members(strata):
        known = members[~np.isnan(times[members])]
        if known.size:
            distinct, hazard = _hazard(times[known], censored[known])
            at = np.searchsorted(distinct, times[known])
            expected[known] = np.cumsum(hazard)[at] - hazard[at] * ~censored[known]
    counts, means = np.bincount(groups, censored), np.bincount(groups, expected)
    # Groups with next to nothing expected would make the chi-square approximation raise false alarms.
    informative = means >= 1
    if informative.sum() < 2:
        return False
    statistic = ((counts - means)[informative] ** 2 / means[informative]).sum()
    return bool(chdtrc(informative.sum() - 1, statistic) < PLAINLY)
