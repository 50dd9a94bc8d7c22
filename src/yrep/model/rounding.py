"""Rounding to multiples of a step, and where in its cell a limit lay before it was rounded."""

from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from yrep.language.arrays import Floats
from yrep.language.rounding import as_single

# The share of a cell that lies above the multiple that it is rounded to.
_ABOVE = {"round": 0.5, "floor": 1.0, "ceil": 0.0}


def rounded(mode: str, decimals: int, single: bool, values: Floats, step: Floats) -> Floats:
    """With `single`, values come and go as float32."""
    out = values / step
    if mode != "round":
        # 0.3 / 0.1 is just under 3.
        slack = 1.2e-7 if single else 1e-15
        (np.maximum if mode == "floor" else np.minimum)(out * (1 + slack), out * (1 - slack), out=out)
    getattr(np, mode)(out, out=out)
    if decimals:
        # 3 * 0.1 is just over 0.3, and 3 * 1 / 10 is not.
        out *= np.round(step * 10.0**decimals)
        out /= 10.0**decimals
    else:
        out *= step
    # This turns -0 into 0.
    out += 0.0
    return as_single(out) if single else out


def decimals_of(step: Floats) -> int:
    """How many the steps are written with, or 0 if they are not short decimal fractions."""
    exponents = [Decimal(repr(each)).normalize().as_tuple().exponent for each in np.unique(step).tolist()]
    decimals = max(0, -min(map(int, exponents)))
    return decimals if decimals <= 22 and step.max() * 10.0**decimals < 1e12 else 0


@dataclass(frozen=True)
class LimitCells:
    """For records that are censored by `event` first and rounded afterwards.

    A limit is anywhere in its cell. At the last time it is the end of the study, and so that time itself.
    """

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

    def first_recorded(self, entry: Floats) -> Floats:
        """The cells that reach beyond a value are recorded as this or more."""
        return np.asarray(entry - (_ABOVE[self.mode] - 1e-9) * self.step)

    def beyond(self, recorded: Floats, place: Floats | float = 0.5) -> Floats:
        """The share of the cell that lies beyond each limit. The middle stands for a place that is not known."""
        return np.where(recorded == self.end, _ABOVE[self.mode], 1 - place)

    def unrounded(self, recorded: Floats, hazard: Floats, uniform: Floats) -> Floats:
        """Limits that come at a constant rate within cells whose chance of censoring is `hazard`."""
        with np.errstate(divide="ignore"):
            place = np.where(hazard < 1, np.log1p(-uniform * hazard) / np.log1p(-hazard), uniform)
        high = recorded + _ABOVE[self.mode] * self.step
        return np.asarray(high - self.beyond(recorded, place) * np.minimum(self.step, high - self.origin))
