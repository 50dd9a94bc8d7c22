"""What a check returns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from yrep.checks.comparison import Row
from yrep.checks.convergence import Convergence
from yrep.errors import YrepError
from yrep.language.arrays import Floats, Ints
from yrep.results.table import Table

if TYPE_CHECKING:
    from yrep.results.examples import Examples

TABLES = ("pvalues", "scores", "pointwise", "calibration", "compare", "bounds")
PVALUE_COLUMNS = {
    "fit": "The path as it was given. Rows follow the order of the arguments.",
    "check": "The command.",
    "reference": "Where the replicates came from.",
    "variable": "The outcome; several are joined by `/` for a statistic that names them together.",
    "statistic": "The statistic's name.",
    "group": "The label under `by=`, as text; labels of several columns are joined by `/`.",
    "observed": "The statistic of the data, T_obs; the mean over draws if it uses parameters.",
    "rep_mean": "The mean of the replicated statistic, T_rep.",
    "rep_sd": "Its standard deviation, dividing by n - 1.",
    "rep_q05": "Its 5% quantile.",
    "rep_q95": "Its 95% quantile.",
    "p_value": "P(T_rep >= T_obs). Near 0, the data's value is too high for the model.",
    "p_lower": "P(T_rep <= T_obs). Near 0, it is too low.",
    "p_mid": "P(T_rep > T_obs), plus half the share of ties.",
    "p_two_sided": "Twice the smaller of `p_value` and `p_lower`, at most 1.",
    "p_adjusted": "Holm's adjustment of the two-sided value over the fit's rows, counting the observed value "
    "as one more replicate.",
    "p_calibrated": "With `--calibrate`, the share of refitted replicates whose `p_value` is at most this one.",
    "mcse": "The Monte Carlo standard error of `p_value`, allowing for autocorrelation. 0 if it is exact.",
    "n_rep": "The replicates on which the statistic is defined.",
    "n_undefined": "Those on which it is NaN. They are left out of every other column.",
    "note": "Cautions, separated by `; `.",
}


@dataclass(frozen=True)
class StatisticValues:
    """Both sides of one statistic, as (replicates, groups). `observed` has one row unless it uses parameters."""

    variable: str
    name: str
    rows: list[Row]
    grouped: bool
    observed: Floats
    replicated: Floats


@dataclass(frozen=True)
class FitResult:
    fit: str
    reference: str
    account: Mapping[str, Any]
    simulated: bool
    chains: Ints
    n_records: Mapping[str, int]
    statistics: Sequence[StatisticValues]
    # Notes that hold for every row.
    notes: Sequence[str]
    convergence: Convergence | None
    # The rows that --fail-below stops at.
    tripped: Sequence[Row]
    examples: Sequence["Examples"]
    # The fit's rows of scores.csv, pointwise.csv and calibration.csv, by the stem of the file's name.
    tables: Mapping[str, Table] = field(default_factory=dict)
    # The probability of each replicate, where the possible data sets were enumerated.
    weights: Floats | None = None

    @property
    def rows(self) -> list[Row]:
        return [row for statistic in self.statistics for row in statistic.rows]

    @property
    def k_limit(self) -> float:
        """The Pareto k above which its leave-one-out estimates are unreliable."""
        return float(min((each["k_threshold"] for each in self.account.get("loo", {}).values()), default=0.7))


@dataclass(frozen=True, eq=False, repr=False)
class Result(Mapping[str, Any]):
    """The checks of one or more fits.

    For one fit, it maps `observed`, `replicated`, `p_value` and `groups` to dictionaries by statistic, and
    `n_rep` to the number of replicates. With several outcomes, the keys are `OUTCOME.STATISTIC`.
    Each table is an attribute, named as its file is: `pvalues`, `scores`, `pointwise` and so on.
    """

    fits: Sequence[FitResult]
    # The fits of a batch that could not be checked.
    failures: Sequence[YrepError] = field(default_factory=list)
    # Every replicated data set, where they were asked for.
    samples: Any = None
    # The command.
    check: str = "posterior"
    # Tables that are not of one fit: compare and bounds.
    own_tables: Mapping[str, Table] = field(default_factory=dict)
    # What run.json holds, once the results have been read from a folder.
    record: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def pvalues(self) -> Table:
        """The rows of pvalues.csv."""
        return Table(list(PVALUE_COLUMNS), [row for fit in self.fits for row in fit.rows])

    @cached_property
    def tables(self) -> dict[str, Table]:
        """Every table that has rows, by the stem of its file's name."""
        names = dict.fromkeys(name for fit in self.fits for name in fit.tables)
        of_fits = {n: Table.stacked([fit.tables[n] for fit in self.fits if n in fit.tables]) for n in names}
        tables = {"pvalues": self.pvalues, **of_fits, **self.own_tables}
        return {name: table for name, table in tables.items() if len(table)}

    @property
    def main(self) -> Table:
        """The table that the command prints."""
        first = (self.tables.get(name) for name in ("compare", "bounds", "scores"))
        return next(filter(None, first), self.pvalues)

    def __getattr__(self, name: str) -> Table:
        if name not in TABLES:
            raise AttributeError(name)
        return self.tables.get(name) or Table(())

    @property
    def tripped(self) -> bool:
        """Whether any row failed the gate `fail_below`."""
        return any(fit.tripped for fit in self.fits)

    @cached_property
    def _summary(self) -> dict[str, Any]:
        if len(self.fits) != 1:
            return {}
        (fit,) = self.fits
        summary: dict[str, Any] = {"observed": {}, "replicated": {}, "p_value": {}, "groups": {}}
        for each in fit.statistics:
            key = f"{each.variable}.{each.name}" if len(fit.n_records) > 1 else each.name
            for column in ("observed", "p_value"):
                values = np.array([row[column] for row in each.rows], float)
                summary[column][key] = values if each.grouped else float(values[0])
            summary["replicated"][key] = each.replicated if each.grouped else each.replicated[:, 0]
            if each.grouped:
                summary["groups"][key] = [row["group"] for row in each.rows]
        if fit.weights is not None:
            summary["weights"] = fit.weights
        if self.samples is not None:
            summary["samples"] = self.samples
        return {**summary, "n_rep": len(fit.chains)}

    def __getitem__(self, key: str) -> Any:
        if len(self.fits) != 1:
            raise KeyError(f"{key}: this result holds several fits; use .pvalues or .fits")
        return self._summary[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._summary)

    def __len__(self) -> int:
        return len(self._summary)

    def __repr__(self) -> str:
        return repr(self.main)

    def _repr_html_(self) -> str:
        return self.main._repr_html_()
