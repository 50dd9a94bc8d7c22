"""A row of the study: a trial that is repeated on fresh data sets, and what its rate must be."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import stats

LEVEL = 0.05
# The chance, on each side, that a row whose true rate is right fails by bad luck.
BAD_LUCK = 0.001


@dataclass(frozen=True)
class Criterion:
    text: str
    low: float = 0
    high: float = 1
    # Whether the simulated rate itself must reach `low`, with no allowance for its error.
    strict: bool = False

    def plausible(self, hits, n):
        """Whether the count could come from a true rate between the bounds."""
        return min(stats.binom.cdf(hits, n, self.low), stats.binom.sf(hits - 1, n, self.high)) > BAD_LUCK

    def met(self, hits, n):
        return hits / n >= self.low if self.strict else self.plausible(hits, n)


AT_LEVEL = Criterion("5%", LEVEL, LEVEL)
AT_MOST = Criterion("at most 5%", high=LEVEL)
COVERS = Criterion("at least 93%", 0.93, strict=True)
POWERFUL = Criterion("at least 50%", 0.5, strict=True)


@dataclass(frozen=True)
class Row:
    name: str
    text: str
    criterion: Criterion
    # Simulates one data set with a generator, checks it, and says whether it counts towards the rate.
    trial: Callable[[np.random.Generator], bool]
    n_data_sets: int = 1000

    def hits(self, data_sets):
        """Each data set has its own stream, so the count does not depend on how the work is divided."""
        key = zlib.crc32(self.name.encode())
        return sum(bool(self.trial(np.random.default_rng([key, i]))) for i in data_sets)


def rejects(result):
    """With one statistic, `p_adjusted` is the two-sided p-value that counts the data as one more replicate."""
    (row,) = result.pvalues
    return row["p_adjusted"] <= LEVEL + 1e-12
