"""How strongly the PITs of separate units move together, because one uncertain fit forecasts them all."""

import threading

import numpy as np

from yrep.checks.ensemble import Ensemble
from yrep.language.arrays import Array, Floats, Mask

# So many draws give a design effect to about 5%.
_DRAWS = 1000
# Shares are counted in these parts: sums of integers do not depend on the order of the threads.
_PARTS = 64


class SharedUncertainty:
    """Takes one record of each unit, a block at a time from any thread, and counts in each replicate how many
    lie below their medians, and how many within their 80% intervals."""

    def __init__(self, units: Array, present: Mask, n_draws: int) -> None:
        at = np.flatnonzero(present)
        self._chosen = np.zeros(len(present), bool)
        self._chosen[at[np.unique(units[at], return_index=True)[1]]] = True
        self._stride = -(-n_draws // _DRAWS)
        self._totals = np.zeros((2, len(range(0, n_draws, self._stride))), np.int64)
        self._squares = np.zeros(2, np.int64)
        self._lock = threading.Lock()

    def add(self, at: slice, ensemble: Ensemble) -> None:
        chosen = self._chosen[at]
        if not chosen.any():
            return
        draws = ensemble.draws[chosen, :: self._stride]
        low, middle, high = (_below(ensemble, chosen, draws, level) for level in (0.1, 0.5, 0.9))
        # About their means, which are the levels themselves.
        centred = np.array([middle - _PARTS // 2, high - low - round(0.8 * _PARTS)])
        totals, squares = centred.sum(axis=1), np.square(centred).sum(axis=(1, 2))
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


def _below(ensemble: Ensemble, chosen: Mask, draws: Floats, level: float) -> Array:
    """The chance, in parts, that each draw's PIT is below the level. It is a fraction for ties at the quantile."""
    quantile = ensemble.quantile(level)
    under, up_to = ensemble.around(quantile)
    tie = np.nan_to_num(np.clip((level - under) / (up_to - under), 0, 1))
    quantile, parts = quantile[chosen, None], np.rint(_PARTS * tie[chosen, None]).astype(np.int16)
    return np.asarray((draws < quantile) * np.int16(_PARTS) + (draws == quantile) * parts)
