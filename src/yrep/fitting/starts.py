"""A starting point for any model: each predictor in turn is set to the level that suits the data best."""

import numpy as np

from yrep.engine.blocks import blocks_of
from yrep.errors import YrepError, listing
from yrep.fitting.design import Design, Predictor
from yrep.fitting.likelihood import Likelihood, Part
from yrep.fitting.surface import ONLY, Surface
from yrep.language.arrays import Floats, Mask
from yrep.language.terms import in_order

_PLAIN_LEVELS = np.array([0.5, 1, 2, 3, 5, 8, 30, 100, 1000])
_QUANTILES = (0.5, 0.1, 0.9, 0.3, 0.7)
_SWEEPS = 4
# With more, a further sweep costs more than the steps that it saves.
_MANY_RECORDS = 5000
# What a record without a density counts for, so that a point with fewer such records is better.
_IMPOSSIBLE = -1e12
# The most scattered starts for each predictor, densities that they may cost, and columns that lend a scale.
_MOST_SCATTERED, _SCATTER_VALUES, _MOST_COLUMNS = 200, 4_000_000, 4
_FINER = np.geomspace(0.3, 3, 16)


def first_units(likelihood: Likelihood, design: Design, bounded: Mask) -> Floats:
    """Rather too large, since a finite difference that is too short shows nothing to correct it by."""
    units = []
    for part, predictors in zip(likelihood.parts, design.observed, strict=True):
        spread = max(1, _finite(part).std())
        units += [1 if bounded[each.columns].all() else spread for each in predictors]
    return np.array([units], float)


def searched(surface: Surface, bounded: Mask) -> Floats:
    """The surface is that of the observed data."""
    lines = [
        (each, _levels(_finite(part)))
        for part, own in zip(surface.likelihood.parts, surface.predictors, strict=True)
        for each in own
        if each.columns.size
    ]
    # Locations first, or a scale or a shape would go to an extreme to make up for them.
    lines.sort(key=lambda line: bool(bounded[line[0].columns].all()))
    point = np.zeros((1, surface.likelihood.size))
    for _ in range(_SWEEPS if len(lines) > 1 else 1):
        before, merit = point, np.zeros(1)
        for predictor, levels in lines:
            point, merit = _along(surface, predictor, levels, point)
        if np.array_equal(point, before) or (surface.n_rows > _MANY_RECORDS and merit[0] > _IMPOSSIBLE):
            break
    return np.asarray(point[0])


def central(surface: Surface, bounded: Mask) -> Floats:
    """Guesses that suit a location and a scale, at several quantiles of the records.

    A search can miss them for the far tail of a truncated law, and heavy tails allow a maximum at each cluster.
    """
    points = np.zeros((len(_QUANTILES), surface.likelihood.size))
    for part, own in zip(surface.likelihood.parts, surface.predictors, strict=True):
        y = _finite(part)
        for each in (each for each in own if each.columns.size):
            direction, level = _line(each, points)
            wanted = np.log(y.std() or 1) if bounded[each.columns].all() else np.quantile(y, _QUANTILES)
            points += (wanted - level)[:, None] * direction
    return points


def scattered(surface: Surface, start: Floats, most: int) -> Floats:
    """The best of many starts over the scales of the columns, for a nonlinear model. They are always the same.

    In V * x / (K + x), K has the scale of x, and a search along K finds it only if V suits each K. So the
    predictors that meet are all set at random, and then one of them is set to suit the others.
    """
    lines, others = [], []
    for part, own in zip(surface.likelihood.parts, surface.predictors, strict=True):
        sizes = [_finite(part), *_columns(part)]
        natural = np.unique(np.concatenate([*map(_levels, sizes)]))
        for each, is_nonlinear in zip(own, part.nonlinear, strict=True):
            if each.columns.size and is_nonlinear:
                lines.append((each, natural, _ladder(sizes)))
            elif each.columns.size:
                others.append((each, _levels(sizes[0])))
    cost = surface.n_rows * sum(len(ladder) for _, _, ladder in lines)
    count, rng = np.clip(_SCATTER_VALUES // cost, 2, _MOST_SCATTERED), np.random.default_rng(0)
    found = []
    for suited, _, ladder in lines:
        points = np.tile(start, (count, 1))
        for predictor, natural, _ in lines:
            direction, level = _line(predictor, points)
            points += (rng.choice(natural, count) - level)[:, None] * direction
        points, _ = _along(surface, suited, ladder, points)
        points, merit = _along(surface, suited, _line(suited, points)[1][:, None] * _FINER, points)
        found.append((points, merit))
    points, merit = map(np.concatenate, zip(*found, strict=True))
    points = points[np.unique(-merit.round(3), return_index=True)[1][:most]]
    for predictor, levels in others:
        points, _ = _along(surface, predictor, levels, points)
    return np.asarray(points)


def _along(surface: Surface, predictor: Predictor, levels: Floats, points: Floats) -> tuple[Floats, Floats]:
    """Each point with the predictor at its best level, which may be the present one, and the merit there."""
    direction, level = _line(predictor, points)
    levels = np.column_stack([level, np.broadcast_to(levels, (len(points), levels.shape[-1]))])
    # From level 0, since a step from a huge level would lose a small one to rounding.
    trials = (points - level[:, None] * direction)[:, None] + levels[..., None] * direction
    trials[:, 0] = points
    merit = _merit(surface, np.concatenate(trials)).reshape(levels.shape)
    # Among levels that do about as well, a modest one leaves a slope to follow.
    best = np.arange(len(points)), (merit - 1e-3 * surface.n_rows * np.abs(np.arcsinh(levels))).argmax(axis=1)
    return trials[best], merit[best]


def shaken(surface: Surface, point: Floats, units: float, count: int) -> Floats:
    """Points at which a typical record's predictors are about that many units away. They are always the same."""
    scale = units * np.sqrt(surface.n_rows / len(point)) / surface.curvature(point[None], ONLY).leverage
    return np.asarray(point + scale * np.random.default_rng(0).standard_normal((count, len(point))))


def _finite(part: Part) -> Floats:
    observed = part.scope.outcome.observed
    assert observed is not None
    return np.sort(np.nan_to_num(observed[~np.isnan(observed)], posinf=0, neginf=0))


def _columns(part: Part) -> list[Floats]:
    """The data that the likelihood uses beside the outcome."""
    found = [term.value for term in in_order([part.cut.density]) if term.constant and term.kind == "number"]
    for term, _ in part.cut.predictors.values():
        found += [each.value for each in in_order([term]) if each.constant and each.kind == "number"]
    varying = {each.tobytes(): np.sort(each[np.isfinite(each)]) for each in found if each.size > 1}
    return [each for each in varying.values() if each.size and each[0] < each[-1]][:_MOST_COLUMNS]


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


def _ladder(sizes: list[Floats]) -> Floats:
    """Levels of either sign, as far as the outcome's size times or over the square of a column's."""
    outcome, *columns = (np.log10(np.abs(each).mean() or 1) for each in sizes)
    reach = 2 + 2 * np.abs(columns).max(initial=0)
    levels = 10 ** np.arange(min(outcome, 0) - reach, max(outcome, 0) + reach, 0.75)
    return np.concatenate([levels, -levels])


def _line(predictor: Predictor, points: Floats) -> tuple[Floats, Floats]:
    """The direction that raises the predictor most evenly by 1, and its level along that direction."""
    matrix = predictor.matrix[0]
    own = matrix.mean(axis=0)
    own = own if np.abs(own).max() > 1e-8 else np.eye(len(own))[0]
    own = own / np.sqrt(np.mean((matrix @ own) ** 2))
    values = predictor.offset[0] + points[:, predictor.columns] @ matrix.T
    direction = np.zeros(points.shape[1])
    direction[predictor.columns] = own
    return direction, np.mean(np.where(np.isfinite(values), values, 0) * (matrix @ own), axis=1)


def _merit(surface: Surface, points: Floats) -> Floats:
    merit = np.zeros(len(points))
    for block in blocks_of(len(points), surface.n_rows):
        for each in surface.densities(points[block], np.arange(len(block))):
            # No float has so high a density: it is the rounding error of a truncated one, far out in a tail.
            is_real = np.isfinite(each) & (each < -_IMPOSSIBLE)
            merit[block] += np.where(is_real, np.maximum(each, _IMPOSSIBLE), 2 * _IMPOSSIBLE).sum(axis=1)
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
