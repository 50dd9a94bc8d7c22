"""A starting point for any model: each predictor in turn is set to the level that suits the data best."""

import numpy as np

from yrep.engine.blocks import blocks_of
from yrep.errors import YrepError, listing
from yrep.fitting.design import Design, Predictor
from yrep.fitting.likelihood import Likelihood, Part
from yrep.fitting.surface import ONLY, Surface
from yrep.language.arrays import Floats, Mask

_PLAIN_LEVELS = np.array([0.5, 1, 2, 3, 5, 8, 30, 100, 1000])
_SWEEPS = 4
# With more, a further sweep costs more than the steps that it saves.
_MANY_RECORDS = 5000
# What a record without a density counts for, so that a point with fewer such records is better.
_IMPOSSIBLE = -1e12


def first_units(likelihood: Likelihood, design: Design, bounded: Mask) -> Floats:
    """Rather too large, since a finite difference that is too short shows nothing to correct it by."""
    units = []
    for part, predictors in zip(likelihood.parts, design.observed, strict=True):
        spread = max(1, _finite(part).std())
        units += [1 if bounded[each.columns].all() else spread for each in predictors]
    return np.array([units], float)


def searched(surface: Surface, bounded: Mask) -> Floats:
    """The surface is that of the observed data."""
    point = np.zeros(surface.likelihood.size)
    lines = [
        (each, _levels(_finite(part)))
        for part, own in zip(surface.likelihood.parts, surface.predictors, strict=True)
        for each in own
        if each.columns.size
    ]
    # Locations first, or a scale or a shape would go to an extreme to make up for them.
    lines.sort(key=lambda line: bool(bounded[line[0].columns].all()))
    for _ in range(_SWEEPS if len(lines) > 1 else 1):
        before, merit = point, np.zeros(1)
        for predictor, levels in lines:
            direction, level = _line(predictor, point)
            levels = np.append(level, levels)
            trials = point + (levels - level)[:, None] * direction
            # Among levels that do about as well, a modest one leaves a slope to follow.
            merit = _merit(surface, trials) - 1e-3 * surface.n_rows * np.abs(np.arcsinh(levels))
            point = trials[np.argmax(merit)]
        if np.array_equal(point, before) or (surface.n_rows > _MANY_RECORDS and merit.max() > _IMPOSSIBLE):
            break
    return point


def shaken(surface: Surface, point: Floats, units: float, count: int) -> Floats:
    """Points at which a typical record's predictors are about that many units away. They are always the same."""
    scale = units * np.sqrt(surface.n_rows / len(point)) / surface.curvature(point[None], ONLY).leverage
    return np.asarray(point + scale * np.random.default_rng(0).standard_normal((count, len(point))))


def _finite(part: Part) -> Floats:
    observed = part.scope.outcome.observed
    assert observed is not None
    return np.sort(np.nan_to_num(observed[~np.isnan(observed)], posinf=0, neginf=0))


def _levels(values: Floats) -> Floats:
    """What a location, scale, rate or precision could be, with or without a log link."""
    middle = values[(np.array([0.5, 0.15, 0.85]) * len(values)).astype(np.intp)]
    # A location that is exactly at a record invites a scale of 0.
    middle += np.ptp(middle) / 97
    spread, largest = values.std(), 2 * np.abs(values).max()
    sizes = np.log(np.abs([*middle, values.mean(), spread, spread**2, largest]))
    places = np.array([*middle, spread, largest, 1 / values.mean(), *sizes])
    levels = np.concatenate([[0], _PLAIN_LEVELS, -_PLAIN_LEVELS, places, -places])
    return np.asarray(levels[np.isfinite(levels)])


def _line(predictor: Predictor, point: Floats) -> tuple[Floats, float]:
    """The direction that raises the predictor most evenly by 1, and its level along that direction."""
    matrix = predictor.matrix[0]
    own = matrix.mean(axis=0)
    own = own if np.abs(own).max() > 1e-8 else np.eye(len(own))[0]
    own = own / np.sqrt(np.mean((matrix @ own) ** 2))
    values = predictor.offset[0] + matrix @ point[predictor.columns]
    direction = np.zeros(len(point))
    direction[predictor.columns] = own
    return direction, float(np.mean(np.where(np.isfinite(values), values, 0) * (matrix @ own)))


def _merit(surface: Surface, points: Floats) -> Floats:
    merit = np.zeros(len(points))
    for block in blocks_of(len(points), surface.n_rows):
        for each in surface.densities(points[block], np.arange(len(block))):
            merit[block] += np.where(np.isfinite(each), np.maximum(each, _IMPOSSIBLE), 2 * _IMPOSSIBLE).sum(
                axis=1
            )
    return merit


def refuse_impossible(surface: Surface, point: Floats) -> None:
    densities = surface.densities(point[None], ONLY)
    for part, (density,) in zip(surface.likelihood.parts, densities, strict=True):
        name = part.scope.outcome.name
        for bad, problem, remedy in (
            (
                np.isnan(density),
                "no valid distribution",
                "Check the predictors for missing values, and the link.",
            ),
            (density == -np.inf, "no chance", "Check that the family can give such values."),
            (
                density == np.inf,
                "an infinite density",
                "Record the outcome with `round`, or use another family.",
            ),
        ):
            if bad.any():
                raise YrepError(
                    f"at every starting value that `mle` tried, `{name}` has {problem} for the records "
                    f"{listing(np.flatnonzero(bad))}",
                    f"{remedy} Starting values go under `parameters:`.",
                )
