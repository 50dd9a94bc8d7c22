"""What a figure is of: one fit of some results, and one of its outcomes or statistics."""

import os
from collections.abc import Sequence
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple, TypeAlias, TypedDict

import numpy as np

from yrep.checks import tabular
from yrep.checks.cells import Cells
from yrep.errors import YrepError, counted, listing, suggestion
from yrep.figures.estimates import bins_along
from yrep.figures.folds import is_folded, pooled
from yrep.figures.words import numbers
from yrep.language import labels
from yrep.language.arrays import Array, Floats, Ints, Mask
from yrep.results.design import MOST_LEVELS, Design, joined
from yrep.results.examples import Examples
from yrep.results.reading import read_result
from yrep.results.result import FitResult, Result

Results = Result | str | os.PathLike[str]
Source: TypeAlias = "Results | Subject"
MOST_PANELS = 12
_LONGEST_HEADING = 24


class Unavailable(YrepError):
    """The results lack what a figure needs."""


class Which(TypedDict, total=False):
    """The outcome to draw, and its fit by name or position. Each can be left out where there is only one."""

    variable: str | None
    fit: str | int | None


class Panel(NamedTuple):
    name: str
    records: Ints


def result_of(results: Results) -> Result:
    return results if isinstance(results, Result) else read_result(results)


def fit_of(result: Result, fit: str | int | None) -> FitResult:
    """By its name or its position. Of folds, the default is all of them together."""
    names = [each.fit for each in result.fits]
    if fit is None and is_folded(result):
        return result.fits[-1]
    if isinstance(fit, int) and -len(names) <= fit < len(names):
        return result.fits[fit]
    return result.fits[names.index(chosen(None if fit is None else str(fit), names, "fit"))]


def chosen(name: str | None, names: Sequence[str], noun: str) -> str:
    """A name can be left out where there is only one."""
    if not names:
        raise Unavailable(
            f"these results have no {noun}", "Draw a figure that suits the command that made them."
        )
    if name is None and len(names) > 1:
        raise YrepError(
            f"these results have more than one {noun}", f"Give `{noun}=` one of {listing(names)}."
        )
    if name is not None and name not in names:
        raise YrepError(f"these results have no {noun} `{name}`", suggestion(name, names, "They have"))
    return names[0] if name is None else name


def variables_of(fit: FitResult) -> list[str]:
    listed = fit.tables["pointwise"].cells("variable").distinct() if "pointwise" in fit.tables else []
    return list(dict.fromkeys([*(each.variable for each in fit.examples), *listed]))


def subject_of(results: Source, fit: str | int | None = None, variable: str | None = None) -> "Subject":
    if isinstance(results, Subject):
        return results
    result = result_of(results)
    one = fit_of(result, fit)
    return Subject(result, one, chosen(variable, variables_of(one) or list(one.n_records), "variable"))


class Subject:
    """One outcome of one fit."""

    def __init__(self, result: Result, fit: FitResult, variable: str) -> None:
        self.result, self.fit, self.variable = result, fit, variable
        self._columns: dict[str, Cells] = {}
        self.kept = next((each for each in fit.examples if each.variable == variable), None)
        if fit is result.fits[-1] and is_folded(result):
            self.kept = pooled(result, variable, self.cells("fold"))
        self.design = self.kept.design if self.kept else Design()
        self.tally = self.kept.tally if self.kept else None

    @property
    def examples(self) -> Examples:
        if self.kept is None:
            remedy = "Run the check with --out, or `out=`, on a fit with replicates or with a `model`."
            raise Unavailable("these results hold no example replicates", remedy)
        return self.kept

    @cached_property
    def sides(self) -> Floats:
        """The data, all NaN if there are none, and then the replicates, with missing outcomes masked."""
        observed, replicates = self.examples.observed, self.examples.replicates
        if observed is None:
            return np.vstack([np.full(replicates.shape[1], np.nan), replicates])
        sides, missing = np.vstack([observed, replicates]), np.isnan(observed)
        # Under `select` the replicates have records of their own, where the data have none.
        if missing.any() and not np.isnan(replicates[:, ~missing]).all():
            sides[:, missing] = np.nan
        return sides

    @property
    def has_data(self) -> bool:
        return self.examples.observed is not None

    @property
    def is_censored(self) -> bool:
        flags = (self.kept.censored, self.kept.replicates_censored) if self.kept else ()
        return any(each is not None and each.any() for each in flags)

    @property
    def source(self) -> str:
        """What the examples are, in words. Those of `loo` have no importance weights."""
        return counted(
            len(self.sides) - 1, "posterior replicate" if self.result.check == "loo" else "replicate"
        )

    def weights(self, records: Ints) -> Floats | None:
        return None if self.design.weights is None else self.design.weights[records]

    @cached_property
    def values(self) -> Floats:
        """The distinct values of the data and the replicates."""
        sides = (
            self.sides
            if self.kept
            else np.array([self.pointwise(each) for each in ("observed", "q05", "q95")])
        )
        return np.unique(sides[np.isfinite(sides)])

    @cached_property
    def type(self) -> str:
        """continuous, count, binary, ordinal or categorical."""
        declared = self.design.type
        if declared in ("continuous", "count"):
            return declared
        values = self.values
        if not declared and (not values.size or (values != np.round(values)).any()):
            return "continuous"
        if np.isin(values, (0, 1)).all() and len(self.design.levels) <= 2:
            return "binary"
        if declared:
            return declared
        if not self.tally or len(values) > MOST_LEVELS:
            return "count"
        # A count has a thin upper tail, where the last category of a rating is in use.
        replicates = self.sides[1:]
        return (
            "ordinal" if (replicates == values[-1]).sum() >= 0.02 * np.isfinite(replicates).sum() else "count"
        )

    def category(self, value: float) -> str:
        levels = self.design.levels
        return (
            levels[int(value)] if value in range(len(levels)) else str(labels.as_text(np.array([value]))[0])
        )

    @cached_property
    def _rows(self) -> Mask | None:
        """Those of its records in pointwise.csv."""
        if (table := self.fit.tables.get("pointwise")) is None:
            return None
        own = (rows for *key, rows in tabular.sections(table) if key == [self.variable, "pointwise"])
        return next(own, np.zeros(len(table), bool))

    def cells(self, column: str) -> Cells:
        """Its records' cells in a column of pointwise.csv."""
        if self._rows is None:
            raise _lacking(column)
        if column not in self._columns:
            self._columns[column] = self.fit.tables["pointwise"].cells(column).take(self._rows)
        return self._columns[column]

    def has(self, column: str) -> bool:
        """Whether pointwise.csv has values in this column."""
        return self._rows is not None and not np.isnan(self.cells(column).numbers()).all()

    def pointwise(self, column: str) -> Floats:
        if column in ("pit", "mean") and not self.has(column):
            raise _lacking(column)
        return self.cells(column).numbers()

    @cached_property
    def residuals(self) -> Floats:
        """The PITs as standard normal values."""
        pit = np.clip(self.pointwise("pit"), 1e-15, 1 - 1e-15)
        known = ~np.isnan(pit)
        normal: Floats = np.fromiter(map(NormalDist().inv_cdf, pit[known].data), float)
        pit[known] = normal
        return np.asarray(pit)

    @cached_property
    def owners(self) -> Ints | None:
        """The record of the examples that each row of pointwise.csv is of; under `weights`, several share one."""
        if self._rows is None or not self.kept:
            return None
        theirs, weights = self.pointwise("observed"), self.design.weights
        owners = np.arange(self.sides.shape[1])
        if weights is not None and weights.sum() == len(theirs):
            owners = owners.repeat(weights.astype(np.intp))
        ours = self.sides[0, owners]
        same = len(ours) == len(theirs) and np.allclose(ours, theirs, 1e-6, 0, equal_nan=True)
        return owners if same else None

    def by_record(self, column: str) -> Floats:
        """A column of pointwise.csv, with one value for each record of the examples if it is of those."""
        if self.owners is None:
            return self.pointwise(column)
        values = np.full(self.sides.shape[1], np.nan)
        values[self.owners] = self.pointwise(column)
        return values

    @cached_property
    def n_independent(self) -> int:
        """How many independent PITs those of the records are worth, if each unit's all move together."""
        is_future = self.fit.account.get("scoring", {}).get("unit") == "future"
        units, has_pit = self.cells("origin" if is_future else "unit"), ~np.isnan(self.pointwise("pit"))
        if self.owners is not None and self.design.weights is not None and not self.fit.simulated:
            # The records of a weighted row share its stored replicates.
            sizes = np.bincount(self.owners[has_pit])
        elif not is_future and units[has_pit.argmax()] is None:
            return int(has_pit.sum())
        else:
            sizes = np.bincount(units.codes()[has_pit])
        return round(float(sizes.sum() ** 2 / (sizes**2).sum()))

    @property
    def predictions_vary(self) -> bool:
        """Whether the records' predicted means differ by much more than their Monte Carlo error.

        A record's residual shares that error, which shows as a slope where records far outnumber replicates.
        """
        mean, low, high = (self.pointwise(column) for column in ("mean", "q05", "q95"))
        with np.errstate(all="ignore"):
            known, n_rep = np.isfinite(mean + high - low), len(self.fit.chains)
            if not known.any():
                return False
            error = np.mean(((high - low)[known] / 3.3) ** 2) / n_rep
            return bool(mean[known].var() > max(9, known.sum() / n_rep) * error)

    def predictor(self, name: str | None) -> tuple[str, Array]:
        """By default the time, or else the first."""
        known = {**self.design.predictors, **self.design.facets}
        name = name or self.design.time or next(iter(self.design.predictors), None)
        if name not in known:
            problem = f"these results hold no predictor{f' `{name}`' if name else ''}"
            remedy = (
                f"Name it under `plots:` in the spec, and run the check again. They hold: {listing(known)}."
            )
            raise Unavailable(problem, remedy)
        return name, known[name]

    def panels(self, facets: bool, n_records: int, by_series: bool = False) -> tuple[list[Panel], str]:
        """The records of each panel, and a sentence about those that have none."""
        columns = {name: _few_levels(values) for name, values in self.design.facets.items() if facets}
        if by_series and self.design.series:
            columns = {name: (each, labels.factorize(each)[1]) for name, each in self.design.series.items()}
        heading = f"{'/'.join(columns)}: "
        key = joined({name: values for name, (values, _) in columns.items()})
        if key is None or len(key) != n_records:
            return [Panel("", np.arange(n_records))], ""
        levels, codes = labels.factorize(key)
        names = labels.as_text(levels).tolist()
        heading *= max(len(heading + name) for name in names) <= _LONGEST_HEADING
        panels = [Panel(heading + n, each) for n, each in zip(names, labels.members(codes), strict=True)]
        if len(columns) == 1:
            ((_, rank),) = columns.values()
            panels.sort(key=lambda panel: rank[panel.records[0]])
        left_out = f" Shown are the first {MOST_PANELS} of {len(panels)} panels." * (
            len(panels) > MOST_PANELS
        )
        return panels[:MOST_PANELS], left_out


def _lacking(column: str) -> Unavailable:
    remedy = "Run the check with --pointwise, or `pointwise=True`, and with observed data."
    return Unavailable(f"these results have no `{column}` for each record", remedy)


def _few_levels(values: Array) -> tuple[Array, Array]:
    """A measurement is cut at its quartiles. The second array puts the levels in order."""
    if (
        values.dtype.kind != "f"
        or len(np.unique(values)) <= MOST_PANELS
        or (values == np.round(values)).all()
    ):
        return values, labels.factorize(values)[1]
    names, rank = np.full(len(values), labels.MISSING_LABEL, object), np.full(len(values), 4)
    for i, records in enumerate(bins_along(values, 4, 1)):
        names[records], rank[records] = " to ".join(numbers(values[records].min(), values[records].max())), i
    return names.astype(str), rank
