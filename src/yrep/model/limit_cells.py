"""Where a limit lies within its cell, if records are censored by `event` first and rounded afterwards."""

from dataclasses import dataclass

import numpy as np

from yrep.language.arrays import Floats

# The share of a cell that lies above the multiple that it is rounded to.
_ABOVE = {"round": 0.5, "floor": 1.0, "ceil": 0.0}


@dataclass(frozen=True)
class LimitCells:
    """A limit is anywhere in its cell. At the last time it is the end of the study, and so that time itself."""

    mode: str
    # One, or one for each record.
    step: Floats
    # The least value that a cell can hold.
    origin: float
    end: float

    @classmethod
    def of(cls, mode: str, step: Floats, times: Floats, seen: Floats) -> "LimitCells":
        last = float(np.fmax.reduce(times))
        # An event that was rounded down to the last time shows that the study went on.
        went_on = mode == "floor" and (seen[times == last] == 1).any()
        return cls(mode, step, -np.inf if (times < 0).any() else 0, np.nan if went_on else last)

    def beyond(self, recorded: Floats, place: Floats | float = 0.5) -> Floats:
        """The share of the cell that lies beyond each limit. The middle stands for a place that is not known."""
        return np.where(recorded == self.end, _ABOVE[self.mode], 1 - place)

    def unrounded(self, recorded: Floats, hazard: Floats, uniform: Floats) -> Floats:
        """Limits that come at a constant rate within cells whose chance of censoring is `hazard`."""
        with np.errstate(divide="ignore"):
            place = np.where(hazard < 1, np.log1p(-uniform * hazard) / np.log1p(-hazard), uniform)
        high = recorded + _ABOVE[self.mode] * self.step
        return np.asarray(high - self.beyond(recorded, place) * np.minimum(self.step, high - self.origin))
