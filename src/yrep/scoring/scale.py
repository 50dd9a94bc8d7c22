"""The spec's `scale`: the outcome as models are compared on it, and the Jacobian of that change."""

from typing import Any

import numpy as np

from yrep.checks.ensemble import Ensemble
from yrep.checks.predictions import Predictions
from yrep.errors import YrepError, listing, located
from yrep.language.alignment import onto
from yrep.language.arrays import Array, Floats, Ints, Mask
from yrep.language.binder import Binder
from yrep.language.syntax import Expression
from yrep.language.terms import Input, Term, numeric
from yrep.model.pointwise import split_at

_PROBES = 65
_STEPS = 4.0 ** -np.arange(1, 24)
_EPSILON = np.finfo(float).eps
_MONOTONE = (
    "Give a function that rises, or falls, over all the values that the model can give: "
    "for a model of square roots, sign(y) * y^2."
)


def _changes(ordered: Floats, values: Floats) -> Floats:
    """From each value to the next in its row. NaN where they are so near that rounding may tie or swap them."""
    sizes = np.where(np.isfinite(ordered), np.abs(ordered), 0)
    apart = np.diff(ordered, axis=1) > 1e-6 * sizes[:, 1:] + 1e-9 * sizes.max(axis=1, keepdims=True)
    return np.where(apart, np.diff(values, axis=1), np.nan)


class Scale:
    """Positions, and arrays, are those of the predictions' records."""

    def __init__(self, expression: Expression, predictions: Predictions) -> None:
        scope, self._predictions = predictions.scope, predictions
        self._where = scope.spec.where("scale")
        with located(self._where):
            if scope.outcome.levels:
                raise YrepError(f"`{predictions.variable}` is labels, which have no scale", "Remove `scale`.")
            leaf = Input("outcome", predictions.variable)
            term = onto(numeric(Binder(scope).bind(expression)), (scope.records,))
            if term is None or term.inputs != {leaf}:
                raise YrepError(
                    f"`scale` is not a function of each record's `{predictions.variable}` and columns alone",
                    "Write it in terms of y, as in exp(y) or y / exposure, without parameters.",
                )
            self._steps, fixed = split_at([term], leaf, lags=False)
        self._fixed = {each: each.value.reshape(-1) for each in fixed}
        assert predictions.observed is not None
        self._original, every = predictions.observed, np.arange(len(predictions.records))
        with np.errstate(all="ignore"):
            self.observed = self(every, self._original[:, None])[:, 0]
            self._refuse(~np.isfinite(self.observed), every, "is not finite at the observed value")
            self._slope = self._derivative(every)
            self.falling = self._slope < 0
            if all(len(values) == 1 for values in self._fixed.values()):
                self._check_over_data()

    def __call__(self, positions: Ints, values: Floats) -> Floats:
        """`values` is (records, any number)."""
        records = self._predictions.records[positions]
        known: dict[Term, Array] = {
            term: (each if len(each) == 1 else each[records])[:, None] for term, each in self._fixed.items()
        }
        for term in self._steps:
            known[term] = term.function(*(known[a] for a in term.arguments)) if term.function else values
        return np.asarray(known[self._steps[-1]], float)

    def _derivative(self, every: Ints) -> Floats:
        """Central differences, extrapolated, at the step for which truncation and rounding err least."""
        y = self._original[:, None]
        best, least = np.full(len(y), np.nan), np.full(len(y), np.inf)
        for size in (np.abs(y), np.maximum(np.abs(y), 1)):
            previous = best + np.nan
            for step in _STEPS:
                ends = y + size * step * np.array([-1, 1])
                values, width = self(every, ends), ends[:, 1] - ends[:, 0]
                slope = (values[:, 1] - values[:, 0]) / width
                error = np.abs(slope - previous) + 4 * _EPSILON * np.abs(values).max(axis=1) / width
                better = error / np.abs(slope) < least
                best = np.where(better, slope + (slope - previous) / 15, best)
                least, previous = np.where(better, error / np.abs(slope), least), slope
        # A step function, or a point where the slope is 0 or infinite, never settles.
        return np.where(least < 1e-4, best, np.nan)

    def log_jacobian(self, has_density: Mask | bool) -> Floats:
        """What to add to each record's log score. A probability is the same on every scale."""
        every = np.arange(len(self._slope))
        self._refuse(np.isnan(self._slope) & has_density, every, "has no slope but 0 or infinity")
        return np.where(has_density, -np.log(np.abs(self._slope)), 0)

    def check(self, positions: Ints, ensemble: Ensemble) -> None:
        """Refuse a function that is not strictly monotone over a record's replicates and observed value."""
        places = np.linspace(0, ensemble.size - 1, _PROBES).round().astype(np.intp)
        probes = np.column_stack([ensemble.sorted[:, places], self._original[positions]])
        ordered = np.sort(probes, axis=1)
        values = self(positions, ordered)
        lost = (np.isnan(values) & ~np.isnan(ordered)).any(axis=1)
        self._refuse(lost, positions, "is undefined at some of the replicates")
        change = _changes(ordered, values)
        self.falling[positions] = falls = (change <= 0).any(axis=1)
        self._refuse(falls & (change >= 0).any(axis=1), positions, "is not strictly monotone")

    def _check_over_data(self) -> None:
        """Without columns, it is one function for all the records."""
        at = np.flatnonzero(self._predictions.present)
        at = at[np.argsort(self._original[at], kind="stable")]
        (change,) = _changes(self._original[None, at], self.observed[None, at])
        against = min(change <= 0, change >= 0, key=np.count_nonzero)
        self._refuse(against, at[1:], "is not strictly monotone")

    def _refuse(self, bad: Any, positions: Ints, what: str) -> None:
        predictions = self._predictions
        if bad.any() and (at := positions[bad & predictions.present[positions]]).size:
            ids = listing(predictions.ids[at], 4)
            problem = f"`scale` {what} for `{predictions.variable}`, as in the records {ids}"
            raise YrepError(problem, _MONOTONE, where=self._where)
