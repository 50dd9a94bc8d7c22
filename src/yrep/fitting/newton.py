"""Newton's method on many data sets at once, and what it finds: a maximum, a limit, or nothing."""

from dataclasses import dataclass

import numpy as np

from yrep.fitting.surface import Surface
from yrep.language.arrays import Floats, Ints, Mask

MAX_STEPS = 200
# Newton decrements: the squared distance to the maximum in standard errors. One more step follows the first.
_CONVERGED, _STALLED = 1e-7, 1e-3
# A step changes a typical record's predictors by at most this many units, until such steps prove too short.
_RADIUS = 3.0
_MOST_BOUNDED_STEP = 2.0
# With so little left to gain, a step of this many units means that the likelihood has levelled off.
_STILL_MOVING = 0.02


@dataclass(frozen=True)
class Solution:
    points: Floats
    value: Floats
    converged: Mask
    # The sign of each coordinate that runs off to infinity, and 0 for the others.
    heading: Floats


def maximise(surface: Surface, start: Floats, bounded: Mask) -> Solution:
    """`bounded` marks the coordinates that are mapped onto a range."""
    points, value = start.copy(), np.full(len(start), np.nan)
    converged, heading = np.zeros(len(start), bool), np.zeros(start.shape)
    radius, sets = np.full(len(start), _RADIUS), np.arange(len(start))
    to_bounded = surface.design.inverse[bounded].T
    for _ in range(MAX_STEPS):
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
        steps = (directions @ lengths[..., None])[..., 0] / scale
        decrement = (slopes * lengths).sum(axis=1)
        done = (decrement < _CONVERGED) & (curvatures[:, 0] > -1e-4)

        far = np.abs(lengths) > _STILL_MOVING
        drifting = done & far.any(axis=1)
        drift = (directions[drifting] @ (lengths * far)[drifting, :, None])[..., 0] / scale[drifting]
        heading[sets[drifting]] = _heading(surface, points, value, sets[drifting], drift, scale[drifting])
        points[sets[done]] += steps[done]
        points[sets[drifting]] -= drift

        longest = np.abs(steps @ to_bounded).max(axis=1, initial=_MOST_BOUNDED_STEP, keepdims=True)
        going = sets[~done]
        shares = _searched(surface, points, value, going, (steps * (_MOST_BOUNDED_STEP / longest))[~done])
        radius[going] = np.where(shares < 1, _RADIUS, radius[going] * np.where(is_cut[~done], 2, 1))
        # At a corner, or where rounding hides the gain, no step helps.
        converged[going[shares == 0]] = decrement[~done][shares == 0] < _STALLED
        converged[sets[done]] = True
        sets = going[shares > 0]
        if not sets.size:
            break
    return Solution(points, value, converged, heading)


def _lengths(slopes: Floats, curvatures: Floats, most: Floats) -> tuple[Floats, Mask]:
    """The step along each eigenvector, uphill whatever the curvature's sign, and whether one was cut short."""
    floor = 1e-15 * np.abs(curvatures).max(axis=1, keepdims=True, initial=1e-200)
    lengths = np.abs(slopes) / np.maximum(np.abs(curvatures), floor)
    # A saddle point has no slope to leave by.
    lengths = np.where(curvatures < -1e-4, np.maximum(lengths, 0.1), lengths)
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


def _heading(
    surface: Surface, points: Floats, value: Floats, sets: Ints, drift: Floats, scale: Floats
) -> Floats:
    """A likelihood that falls behind a point and never ahead of it has its supremum at infinity."""
    receding = np.zeros(len(sets), bool)
    for reach in (20, 400) if sets.size else ():
        ahead, behind = (surface.value(points[sets] + t * drift, sets) - value[sets] for t in (reach, -reach))
        receding |= (ahead > -1e-5) & ~(behind > -1e-3)
    design = surface.design
    change = drift @ design.inverse.T
    effect = np.abs(change) * np.sqrt(scale**2 @ design.basis**2)
    return np.asarray(np.sign(change) * (receding[:, None] & (effect > _STILL_MOVING)))
