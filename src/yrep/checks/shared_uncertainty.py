"""How strongly the PITs of separate units move together, because one uncertain fit forecasts them all."""

import threading
from functools import partial

import numpy as np

from yrep.checks.ensemble import Ensemble
from yrep.inputs.matching import are_first
from yrep.language.arrays import Array, Floats, Mask

# So many draws give a design effect to about 5%.
_DRAWS = 1000
# Shares are counted in these parts: sums of integers do not depend on the order of the threads.
_PARTS = 64
_LEVELS = (0.1, 0.5, 0.9)


class SharedUncertainty:
    """Takes one record of each unit, a block at a time from any thread, and counts in each replicate how many
    lie below their medians, and how many within their 80% intervals."""

    def __init__(self, units: Array, present: Mask, n_draws: int) -> None:
        self._chosen = present.copy()
        self._chosen[present] = are_first(units if present.all() else units[present])
        self._stride = -(-n_draws // _DRAWS)
        self._totals = np.zeros((2, len(range(0, n_draws, self._stride))), np.int64)
        self._squares = np.zeros(2, np.int64)
        self._lock = threading.Lock()

    def add(self, at: slice, ensemble: Ensemble) -> None:
        chosen = self._chosen[at]
        if not chosen.any():
            return
        quantiles = np.array([ensemble.quantile(level) for level in _LEVELS])
        under, up_to = ensemble.around(quantiles)
        # The chance that a draw which ties with the quantile has its PIT below the level.
        ties = np.divide(
            np.array(_LEVELS)[:, None] - under, up_to - under, out=np.zeros(under.shape), where=up_to > under
        )
        parts = np.rint(_PARTS * ties.clip(0, 1)).astype(np.int8)
        draws = np.ascontiguousarray(ensemble.draws[slice(None) if chosen.all() else chosen, :: self._stride])
        low, middle, high = map(partial(_below, draws), quantiles[:, chosen, None], parts[:, chosen, None])
        # About their means, which are the levels themselves. In single precision these sums are still exact.
        centred = np.array([middle - _PARTS // 2, high - low - round(0.8 * _PARTS)], np.float32)
        totals = centred.sum(axis=1).astype(np.int64)
        squares = np.vecdot(centred, centred).sum(axis=1, dtype=np.int64)
        with self._lock:
            self._totals += totals
            self._squares += squares

    def correlation(self) -> float:
        """The mean over pairs of units, for whichever of the two counts has the greater."""
        n, n_draws = int(self._chosen.sum()), self._totals.shape[1]
        if n < 2:
            return 0.0
        covariance = (self._totals.var(axis=1) - self._squares / n_draws) / (n * (n - 1) * _PARTS**2)
        return float(np.clip((covariance / [0.5 * 0.5, 0.8 * 0.2]).max(), 0, 1))


def _below(draws: Floats, quantile: Floats, of_ties: Array) -> Array:
    """The chance, in parts, that each draw's PIT is below the level of its record's quantile."""
    parts = (draws < quantile).view(np.int8) * np.int8(_PARTS)
    if of_ties.any():
        parts += (draws == quantile).view(np.int8) * of_ties
    return parts
