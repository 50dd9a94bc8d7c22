"""Refits of a normal linear model with one variance, which need no search."""

import numpy as np

from yrep.fitting.data import DataSets
from yrep.fitting.design import Design, Predictor
from yrep.fitting.likelihood import Likelihood, Part
from yrep.fitting.newton import Solution
from yrep.language.arrays import Floats
from yrep.language.terms import Input


class LeastSquares:
    def __init__(self, part: Part, mean: Predictor, log_sigma: Predictor, start: Floats) -> None:
        """Residuals are taken from the mean at `start`, so a large offset costs no digits."""
        self._outcome = Input("outcome", part.scope.outcome.name)
        self._columns, self._log_sigma, self._start = mean.columns, log_sigma, start
        weights = part.weights({})
        self._weights = np.ones(part.n_rows) if weights is None else weights[0]
        self._unused = np.flatnonzero(self._weights == 0)
        matrix = np.ascontiguousarray(np.broadcast_to(mean.matrix[0], (part.n_rows, len(mean.columns))))
        self._matrix, self._fitted = matrix, mean.offset + matrix @ start[mean.columns]
        self._inverse = np.linalg.inv((matrix.T * self._weights) @ matrix)

    @classmethod
    def of(cls, likelihood: Likelihood, design: Design, start: Floats) -> "LeastSquares | None":
        """None for any other model."""
        part, *others = likelihood.parts
        if others or part.normal is None or part.has_varying_design:
            return None
        predictors = dict(zip(part.cut.predictors, design.observed[0], strict=False))
        mean, log_sigma = (predictors[leaf] for leaf in part.normal)
        is_apart = log_sigma.matrix.size == 1 and log_sigma.columns[0] not in mean.columns
        return cls(part, mean, log_sigma, start) if is_apart else None

    def solved(self, data: DataSets) -> Solution:
        residuals = data[self._outcome] - self._fitted
        residuals[:, self._unused] = 0
        change = ((residuals * self._weights) @ self._matrix) @ self._inverse
        residuals -= change @ self._matrix.T
        log_sigma = np.log(np.square(residuals, out=residuals) @ self._weights / self._weights.sum()) / 2
        points, scale = np.tile(self._start, (len(change), 1)), self._log_sigma
        points[:, self._columns] += change
        points[:, scale.columns[0]] = (log_sigma - scale.offset.item()) / scale.matrix.item()
        return Solution.at(points, np.isfinite(log_sigma))
