"""Newton's method on many data sets at once, and what it finds: a maximum, a limit, or nothing."""

from dataclasses import dataclass

import numpy as np

from yrep.fitting.design import Design
from yrep.fitting.surface import Surface
from yrep.language.arrays import Floats, Ints, Mask

_MOST_STEPS = 200
# Newton decrements: the squared distance to the maximum in standard errors. One more step follows the first.
_CONVERGED, _STALLED = 1e-7, 1e-3
# A step changes a typical record's predictors by at most this many units, until such steps prove too short.
_RADIUS = 3.0
_MOST_BOUNDED_STEP = 2.0
# With a decrement below the first, a step of more units than the second along a curvature below the third
# suggests that the likelihood levels off.
_LEVELLING, _STILL_MOVING, _FLAT = 1e-4, 0.02, 1e-3
# Near a true maximum there are fewer such steps in a row, however flat it is.
_CREEPING = 5


@dataclass(frozen=True)
class Solution:
    points: Floats
    value: Floats
    converged: Mask
    # The sign of each coordinate that runs off to infinity, and 0 for the others.
    heading: Floats
    # Whether it ended where the likelihood is level: at such a limit, or on a curved way to one.
    level: Mask

    @classmethod
    def at(cls, points: Floats, converged: Mask) -> "Solution":
        """Maxima that were found without a search."""
        return cls(
            points, np.zeros(len(points)), converged, np.zeros(points.shape), np.zeros(len(points), bool)
        )

    def joined(self, other: "Solution") -> "Solution":
        return Solution(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))


def maximise(surface: Surface, start: Floats, bounded: Mask) -> Solution:
    """`bounded` marks the coordinates that are mapped onto a range."""
    points, value = start.copy(), np.full(len(start), np.nan)
    converged, heading = np.zeros(len(start), bool), np.zeros(start.shape)
    creeping = np.zeros(len(start), int)
    radius, sets = np.full(len(start), _RADIUS), np.arange(len(start))
    to_bounded = surface.design.inverse[bounded].T
    for _ in range(_MOST_STEPS):
        here = surface.curvature(points[sets], sets)
        value[sets] = here.value
        usable = np.isfinite(here.value + here.gradient.sum(axis=1) + here.hessian.sum(axis=(1, 2)))
        sets = sets[usable]
        if not sets.size:
            break
        scale = here.leverage[usable]
        curvatures, directions = np.linalg.eigh(-here.hessian[usable] / (scale[:, None] * scale[..., None]))
        slopes = ((here.gradient[usable] / scale)[:, None] @ directions)[:, 0]
        lengths, is_cut = _lengths(slopes, curvatures, radius[sets, None] * np.sqrt(surface.n_rows))
        flat = np.abs(curvatures) < _FLAT
        drifts = lengths * (flat & (np.abs(lengths) > _STILL_MOVING))
        at_limit = heading[sets].any(axis=1)
        lengths[flat & at_limit[:, None]] = 0
        decrement = (slopes * lengths).sum(axis=1)
        creeping[sets] = (creeping[sets] + 1) * (drifts.any(axis=1) & (decrement < _STALLED))
        jumped = (decrement < _LEVELLING) & drifts.any(axis=1) & ~at_limit
        if jumped.any():
            drift = _steps(directions, drifts, scale)[jumped]
            probed = sets[jumped]
            reach, receding = _probed(surface, points[probed], value[probed], probed, drift)
            heading[probed] = receding[:, None] * _moving(surface.design, drift, scale[jumped])
            points[probed] += reach[:, None] * drift
            jumped[jumped] = reach > 0
        steps = _steps(directions, lengths, scale)
        done = ~jumped & (decrement < _CONVERGED) & (curvatures[:, 0] > -_FLAT)
        points[sets[done]] += _steps(directions, np.where(drifts == 0, lengths, 0), scale)[done]

        longest = np.abs(steps @ to_bounded).max(axis=1, initial=_MOST_BOUNDED_STEP, keepdims=True)
        on = ~done & ~jumped
        going = sets[on]
        shares = _searched(surface, points, value, going, (steps * (_MOST_BOUNDED_STEP / longest))[on])
        radius[going] = np.where(shares < 1, _RADIUS, radius[going] * np.where(is_cut[on], 2, 1))
        # At a corner, or where rounding hides the gain, no step helps.
        converged[going[shares == 0]] = decrement[on][shares == 0] < _STALLED
        converged[sets[done]] = True
        on[on] = shares > 0
        sets = sets[on | jumped]
        if not sets.size:
            break
    return Solution(points, value, converged, heading, (creeping >= _CREEPING) | heading.any(axis=1))


def _steps(directions: Floats, lengths: Floats, scale: Floats) -> Floats:
    return np.asarray((directions @ lengths[..., None])[..., 0] / scale)


def _lengths(slopes: Floats, curvatures: Floats, most: Floats) -> tuple[Floats, Mask]:
    """The step along each eigenvector, uphill whatever the curvature's sign, and whether one was cut short."""
    floor = 1e-15 * np.abs(curvatures).max(axis=1, keepdims=True, initial=1e-200)
    lengths = np.abs(slopes) / np.maximum(np.abs(curvatures), floor)
    # A saddle point has no slope to leave by.
    lengths = np.where(curvatures < -_FLAT, np.maximum(lengths, 0.1), lengths)
    return np.copysign(np.minimum(lengths, most), slopes), np.asarray((lengths > most).any(axis=1))


def _searched(surface: Surface, points: Floats, value: Floats, sets: Ints, steps: Floats) -> Floats:
    """Move each point by the first share of its step that gains, and give those shares; 0 where none does."""
    shares, left = np.zeros(len(sets)), np.arange(len(sets))
    for share in 0.3 ** np.arange(20):
        if not left.size:
            break
        trying = sets[left]
        trial = points[trying] + share * steps[left]
        gain = surface.value(trial, trying) - value[trying]
        good = np.isfinite(gain) & (gain > (-1e-14 * np.abs(value[trying]) if share == 1 else 1e-10))
        points[trying[good]], shares[left[good]] = trial[good], share
        left = left[~good]
    return shares


def _probed(
    surface: Surface, points: Floats, value: Floats, sets: Ints, drift: Floats
) -> tuple[Floats, Mask]:
    """How many times its drift to move each point, and whether that takes it to a limit.

    A likelihood that falls behind a point, and is level ahead of it, has its supremum at infinity.
    """
    reach, receding = np.zeros(len(sets)), np.zeros(len(sets), bool)
    for times in (400, 20):
        ahead, further, behind = (surface.value(points + t * times * drift, sets) - value for t in (1, 2, -1))
        level = (ahead > -1e-5) & (np.abs(further - ahead) < _LEVELLING) & ~(behind > -1e-3)
        moves = level | (np.isfinite(ahead) & (ahead > 1e-3))
        reach, receding = np.where(moves, times, reach), np.where(moves, level, receding)
    return reach, receding


def _moving(design: Design, drift: Floats, scale: Floats) -> Floats:
    """The sign of the drift in each coordinate that takes part in it."""
    change = drift @ design.inverse.T
    effect = np.abs(change) * np.sqrt(scale**2 @ design.basis**2)
    return np.asarray(np.sign(change) * (effect > 0.01 * effect.max(axis=1, keepdims=True)))
