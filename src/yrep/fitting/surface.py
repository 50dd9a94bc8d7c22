"""The log likelihoods of a batch of data sets, with their gradients and Hessians."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from yrep.fitting.data import DataSets
from yrep.fitting.design import Design, Predictor
from yrep.fitting.likelihood import Likelihood, Part
from yrep.fitting.slopes import Slopes, by_differences
from yrep.language.arrays import Array, Floats, Ints

# Up to this many products of two columns are formed, so that one matrix product serves every data set.
_MOST_PRODUCTS = 1 << 20
# The `sets` of a batch of one.
ONLY = np.zeros(1, np.intp)


class Curvature(NamedTuple):
    value: Floats
    gradient: Floats
    hessian: Floats
    # For each element of the point, how many units a step of 1 in it moves the predictors, over all records.
    leverage: Floats


def _some(values: Array, sets: Ints) -> Array:
    return values if len(values) in (1, len(sets)) else values[sets]


def _weighted(values: Floats, weights: Floats | None) -> Floats:
    return values if weights is None else np.where(weights > 0, values * weights, 0)


class Surface:
    """Methods take a point for each of `sets`, which are rising positions in the batch."""

    def __init__(self, likelihood: Likelihood, design: Design, data: DataSets, units: Floats) -> None:
        """`units` has a first guess for each data set and predictor, and is kept up to date."""
        self.likelihood, self.design, self.data, self.units = likelihood, design, data, units
        self.predictors = design.of(data)
        self.n_rows = sum(part.n_rows for part in likelihood.parts)

    def _parts(
        self, points: Floats, sets: Ints
    ) -> Iterator[tuple[Part, list[Predictor], list[Floats], DataSets]]:
        data = {source: _some(values, sets) for source, values in self.data.items()}
        for part, whole in zip(self.likelihood.parts, self.predictors, strict=True):
            own = [
                Predictor(_some(each.offset, sets), _some(each.matrix, sets), each.columns) for each in whole
            ]
            yield part, own, [_value(each, points) for each in own], data

    def densities(self, points: Floats, sets: Ints) -> list[Floats]:
        """For each outcome, what each record adds, with every constant."""
        return [
            _weighted(part.exact(values, data), part.weights(data))
            for part, _, values, data in self._parts(points, sets)
        ]

    def total(self, point: Floats) -> float:
        """The log likelihood of a batch of one, with every constant."""
        return float(sum(each.sum() for each in self.densities(point[None], ONLY)))

    def value(self, points: Floats, sets: Ints) -> Floats:
        total = np.zeros(len(sets))
        for part, _, values, data in self._parts(points, sets):
            each = part.closed(values[0], data, False)[0] if part.canonical else part.exact(values, data)
            total += _weighted(each, part.weights(data)).sum(axis=1)
        return total

    def _slopes(self, points: Floats, sets: Ints) -> Iterator[tuple[list[Predictor], Slopes]]:
        start = 0
        for part, predictors, values, data in self._parts(points, sets):
            own, weights = slice(start, start + len(values)), part.weights(data)
            start = own.stop
            if part.canonical:
                value, first, second = (
                    _weighted(each, weights) for each in part.closed(values[0], data, True)
                )
                second = np.broadcast_to(second, value.shape)
                found = Slopes(value, [first], [(0, 0, second)], np.ones((len(sets), 1)))
            else:
                found = by_differences(partial(_density, part, data, weights), values, self.units[sets, own])
            self.units[sets, own] = found.units
            yield predictors, found

    def curvature(self, points: Floats, sets: Ints) -> Curvature:
        value, gradient, leverage = np.zeros(len(sets)), np.zeros(points.shape), np.zeros(points.shape)
        hessian = np.zeros((*points.shape, points.shape[1]))
        for predictors, slopes in self._slopes(points, sets):
            value += slopes.value.sum(axis=1)
            for each, first, unit in zip(predictors, slopes.first, slopes.units.T, strict=True):
                gradient[:, each.columns] += _against(first, each.matrix)
                squares = np.einsum("srp,srp->sp", each.matrix, each.matrix) / each.matrix.shape[1]
                leverage[:, each.columns] += first.shape[1] * squares / unit[:, None] ** 2
            for c, d, second in slopes.second:
                rows, columns = predictors[c].columns, predictors[d].columns
                block = _between(second, predictors[c].matrix, predictors[d].matrix)
                hessian[:, rows[:, None], columns] += block
                if c != d:
                    hessian[:, columns[:, None], rows] += block.mT
        return Curvature(value, gradient, hessian, np.sqrt(np.where(leverage > 0, leverage, 1)))

    def scores(self, point: Floats) -> Floats:
        """Each record's gradient, as (records, elements), for a batch of one data set."""
        parts = []
        for predictors, slopes in self._slopes(point[None], ONLY):
            parts.append(np.zeros((slopes.value.shape[1], len(point))))
            for each, first in zip(predictors, slopes.first, strict=True):
                parts[-1][:, each.columns] += first[0][:, None] * each.matrix[0]
        return np.concatenate(parts)


def _density(part: Part, data: DataSets, weights: Floats | None, predictors: Sequence[Floats]) -> Floats:
    return _weighted(part.exact(list(predictors), data), weights)


def _value(predictor: Predictor, points: Floats) -> Floats:
    own, matrix = points[:, predictor.columns], predictor.matrix
    product = own @ matrix[0].T if len(matrix) == 1 else (matrix @ own[..., None])[..., 0]
    return np.asarray(product + predictor.offset if predictor.offset.any() else product)


def _against(weights: Floats, matrix: Floats) -> Floats:
    """The sum over records of each column, with these weights."""
    if matrix.shape[1] == 1:
        return np.asarray(weights.sum(axis=1, keepdims=True) * matrix[:, 0])
    return np.asarray(weights @ matrix[0] if len(matrix) == 1 else (weights[:, None] @ matrix)[:, 0])


def _between(weights: Floats, left: Floats, right: Floats) -> Floats:
    """Likewise, of each product of a column on the left and one on the right."""
    if left.shape[1] == 1:
        return np.asarray(left[:, 0, :, None] * _against(weights, right)[:, None])
    if right.shape[1] == 1:
        return _between(weights, right, left).mT
    shape = (left.shape[2], right.shape[2])
    if len(left) == len(right) == 1 and left.size * shape[1] <= _MOST_PRODUCTS and shape[1] <= len(weights):
        products = (left[0, :, :, None] * right[0, :, None]).reshape(left.shape[1], -1)
        return np.asarray((weights @ products).reshape(len(weights), *shape))
    pairs = zip(
        weights, *(np.broadcast_to(m, (len(weights), *m.shape[1:])) for m in (left, right)), strict=True
    )
    return np.stack([(a.T * w) @ b for w, a, b in pairs])
