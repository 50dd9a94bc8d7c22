"""Whether the search on the observed data found estimates, and if not, why."""

import numpy as np

from yrep.errors import YrepError
from yrep.fitting.design import unidentified
from yrep.fitting.newton import Solution
from yrep.fitting.starts import shaken
from yrep.fitting.surface import ONLY, Surface
from yrep.language.arrays import Floats, Ints, Mask

# Far above the error of a finite difference, and far below what any record tells of a parameter.
_RIDGE = 1e-6


def require_maximum(surface: Surface, start: Floats, solution: Solution, bounded: Mask) -> None:
    """A limit is an estimate only where it is the end of a range."""
    likelihood, design = surface.likelihood, surface.design
    if not solution.converged[0]:
        # A search can wander along a ridge for ever.
        flat = _on_a_ridge(surface, start, np.arange(len(start)))
        if flat.size and _on_a_ridge(surface, solution.points[0], flat).size:
            raise unidentified(likelihood.named(flat))
        moved = np.abs(design.inverse @ (solution.points[0] - start)) * np.linalg.norm(design.basis, axis=0)
        raise YrepError(
            f"`mle` did not converge; {likelihood.named(np.argsort(-moved)[:1])} moved most",
            "The likelihood may have no maximum, as when a scale shrinks to 0 around records that are fitted "
            "exactly, or have it where a family's parameter stops being valid. Use a link function, give "
            "starting values under `parameters:`, centre the columns of a curve, or simplify the model.",
        )
    running = solution.heading[0] != 0
    # For one canonical predictor, the rank of its matrix has settled this.
    is_settled = len(likelihood.parts) == 1 and likelihood.parts[0].canonical
    if not is_settled and (flat := _on_a_ridge(surface, solution.points[0], np.flatnonzero(~running))).size:
        raise unidentified(likelihood.named(flat))
    if (escaping := np.flatnonzero(running & ~bounded)).size:
        raise YrepError(
            f"the likelihood has no maximum: it rises until {likelihood.named(escaping)} would be infinite",
            "This is separation, as when a predictor or a group has only successes or only zeros. Remove or "
            "merge it, or give `fit:` a penalised fit in `python` or as a `command`. If it is the log or "
            "logit of a parameter, estimate that parameter itself, which may be at the end of its range.",
        )


def _on_a_ridge(surface: Surface, point: Floats, among: Ints) -> Ints:
    """Along a ridge no record's density changes. That is tried beside the maximum, where no score is 0 by chance."""
    if not among.size:
        return among
    top = surface.value(point[None], ONLY)[0]
    for units in 0.05 * 0.2 ** np.arange(10):
        nearby = shaken(surface, point, units, 1)
        here = surface.curvature(nearby, ONLY)
        if not (
            here.value[0] > top - 0.1 * max(surface.n_rows, abs(top)) and np.isfinite(here.gradient).all()
        ):
            continue
        scores = (surface.scores(nearby[0]) / here.leverage)[:, among]
        # A record with a large weight has large errors too.
        scores /= np.maximum(1, np.linalg.norm(scores, axis=1, keepdims=True) * np.sqrt(len(scores)))
        square = np.vstack([np.linalg.qr(scores, mode="r"), np.zeros((len(among), len(among)))])
        _, singular, directions = np.linalg.svd(square, full_matrices=False)
        return among.compress(np.abs(directions[singular < _RIDGE]).max(axis=0, initial=0) > 0.01)
    return among[:0]
