"""Stacking of predictive distributions (Yao, Vehtari, Simpson and Gelman, 2018)."""

import numpy as np

from yrep.language.arrays import Floats

_BARRIERS = 10.0 ** -np.arange(1, 14)
_MOST_STEPS = 100
_NEGLIGIBLE = 1e-9


def stacking_weights(log_scores: Floats) -> Floats:
    """The mixture of the models with the highest total log score; `log_scores` is (units, models).

    Models with the same scores share their weight equally. A unit that every model finds impossible, or that
    one finds infinitely dense, scores the same under every mixture. NaN if there are no other units.
    """
    highest = log_scores.max(axis=1, keepdims=True)
    telling = np.isfinite(highest[:, 0])
    if not telling.any():
        return np.full(log_scores.shape[1], np.nan)
    densities = np.exp(log_scores[telling] - highest[telling]).T
    first: dict[bytes, int] = {}
    originals = [first.setdefault(each.tobytes(), i) for i, each in enumerate(densities)]
    distinct, which, copies = np.unique(originals, return_inverse=True, return_counts=True)
    weights = _best_mixture(densities[distinct])
    weights[weights < _NEGLIGIBLE] = 0
    return np.asarray((weights / weights.sum() / copies)[which])


def _best_mixture(densities: Floats) -> Floats:
    """Newton's method on mean(log(w @ densities)) + barrier * sum(log(w)), for ever smaller barriers.

    A general optimiser stops early where models are alike, since the objective is nearly flat there. The
    term in sum(w) stands for the constraint: with it, the weights that are best add up to 1.
    """
    n_models, n_units = densities.shape
    weights = np.full(n_models, 1 / n_models)
    for barrier in _BARRIERS:
        price = 1 + n_models * barrier
        for _ in range(_MOST_STEPS):
            shares = densities * weights[:, None]
            shares /= shares.sum(axis=0)
            # The step is relative: each weight is multiplied by 1 + step.
            gradient = shares.mean(axis=1) + barrier - price * weights
            curvature = shares @ shares.T / n_units + barrier * np.eye(n_models)
            step = np.linalg.solve(curvature, gradient)
            if gradient @ step < 1e-4 * barrier:
                break
            step /= max(1, -step.min() / 0.99)
            while (
                np.log1p(np.einsum("i,iu->u", step, shares)).mean()
                + (barrier * np.log1p(step) - price * weights * step).sum()
                < 0.1 * gradient @ step
                and np.abs(step).max() > 1e-12
            ):
                step /= 2
            weights = weights * (1 + step)
    return weights
