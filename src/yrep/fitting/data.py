"""The data that a fitting step is given: the observed records, some of them, or a replicate in their place."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from yrep.errors import YrepError, listing
from yrep.inputs.columns import Columns
from yrep.inputs.expansion import ExpandedColumns, expanded
from yrep.inputs.finding import POSTERIOR, Finder
from yrep.inputs.fit import Fit
from yrep.inputs.outcomes import Outcome, paired_outcomes
from yrep.inputs.tables import Column, Table
from yrep.language import labels
from yrep.language.arrays import Array, Ints
from yrep.language.program import Program
from yrep.language.terms import Input, Term, supplied
from yrep.model.scopes import ModelScope
from yrep.model.search import fitted_outcomes
from yrep.model.setting import Setting
from yrep.spec.spec import Spec

# What differs between data sets, as arrays of (data sets, records).
DataSets = Mapping[Input, Array]


def observed_outcomes(fit: Fit, spec: Spec, tables: Sequence[Table]) -> list[Outcome]:
    outcomes = paired_outcomes(
        fitted_outcomes(Finder(fit, POSTERIOR, spec, tables)), fit, POSTERIOR, spec, tables
    )
    for outcome in outcomes:
        if outcome.observed is None:
            raise YrepError(
                f"there are no observed data of `{outcome.name}`",
                f"Give a file with the column `{outcome.name}` with --data, or name the outcome with "
                f"`observed:` in the spec. Columns: {listing(outcome.columns.names())}.",
            )
    return outcomes


def unchecked(fit: Fit, spec: Spec, outcomes: Sequence[Outcome]) -> list[str]:
    """A note on the observed variables that are not among the outcomes, if there are any."""
    checked = {outcome.name for outcome in outcomes}
    skipped = [name for name in spec.observed or fit.observed() if name not in checked]
    return [f"not checked, for want of a `~` line: {listing(skipped)}"] if skipped else []


def records_counted(setting: Setting) -> dict[str, int]:
    """Of an expanded setting, in which a row of weight n is n records."""
    return {name: s.records.size - s.records.n_population for name, s in setting.model.scopes.items()}


def with_rows(outcomes: Sequence[Outcome], rows: Ints | Mapping[str, Ints]) -> list[Outcome]:
    """Only these records, by position: of every outcome, or of each one that is named."""
    subsets: dict[tuple[Columns, bytes], ExpandedColumns] = {}
    result = []
    for outcome in outcomes:
        kept = rows.get(outcome.name) if isinstance(rows, Mapping) else rows
        if kept is None:
            result.append(outcome)
        else:
            columns = ExpandedColumns(outcome.columns, kept, 0)
            result.append(expanded(outcome, subsets.setdefault((outcome.columns, kept.tobytes()), columns)))
    return result


class Recording:
    """Turns what a simulation recorded into outcomes and columns like those of the observed data."""

    def __init__(self, setting: Setting, weights: str | None = None) -> None:
        """`weights` names the column of weights, where each record that a row stood for may have got its own."""
        self._setting = setting
        self._spent_weights = None if setting.spec.weights else weights
        self.leaves: dict[Input, Term] = {}
        for name, scope in setting.model.scopes.items():
            right = scope.censored and supplied(Input("right_censored", name), (scope.records,))
            terms = filter(None, [scope.leaf(scope.outcome), scope.censored, right, scope.selected])
            self.leaves |= {min(term.inputs): term for term in terms}
        values = Program([setting.on_data(term) for term in self.leaves.values()]).run({})
        self.observed = self.data_sets(values, 1)

    def data_sets(self, values: Sequence[Array], count: int) -> DataSets:
        """From a value for each of the `leaves`."""
        return {
            source: np.broadcast_to(each.reshape(len(each), -1), (count, term.axes[0].size))
            for (source, term), each in zip(self.leaves.items(), values, strict=True)
        }

    def outcomes(self, data: DataSets, i: int = 0) -> list[Outcome]:
        """Data set i, with only the records that it has."""
        sets: dict[Columns, _Overlaid] = {}
        outcomes, rows = [], {}
        for name, scope in self._setting.model.scopes.items():
            columns = sets.setdefault(scope.columns, _Overlaid(scope.columns))
            values = data[Input("outcome", name)][i]
            values = values if scope.present is None else np.where(scope.present, values, np.nan)
            columns.put(name, values)
            if self._spent_weights:
                columns.put(self._spent_weights, np.ones(len(values), np.int64))
            if scope.censored:
                self._mark(columns, scope, data, i)
            if scope.selected:
                rows[name] = np.flatnonzero(data[Input("selected", name)][i] == 1)
            outcomes.append(replace(scope.outcome, columns=columns, observed=values))
        return with_rows(outcomes, rows)

    def covered(self, cover: Callable[[Array], Any]) -> list[Outcome]:
        """The observed data, with a cover in place of the outcomes' values, also where they are read as columns."""
        outcomes = []
        for outcome in self.outcomes(self.observed):
            assert outcome.observed is not None
            outcomes.append(replace(outcome, observed=cover(outcome.observed)))
            if isinstance(outcome.columns, _Overlaid):
                outcome.columns.put(outcome.name, cover(outcome.observed))
        return outcomes

    def _mark(self, columns: "_Overlaid", scope: ModelScope, data: DataSets, i: int) -> None:
        """A column that tells which observed records were censored must tell it of the replicate."""
        name = scope.outcome.name
        several = sum(each.censored is not None for each in self._setting.model.scopes.values()) > 1
        if (header := f"{name}_censored" if several else "censored") not in scope.markers:
            columns.put(header, data[Input("censored", name)][i] == 1)
        by_event = any(step.kind == "event" for step in self._setting.steps[name])
        source = Input("right_censored" if by_event else "censored", name)
        for marker in sorted(scope.markers) if data is not self.observed else ():
            codes = _codes(marker, scope.columns.required(marker), self.observed[source][0] == 1)
            columns.put(marker, codes[(data[source][i] == 1).astype(np.intp)])


def _codes(name: str, column: Array, censored: Array) -> Array:
    """The column's commonest value among the other records, and among the censored."""
    found = []
    for among in filter(len, [column[~censored], column[censored]]):
        levels, codes = labels.factorize(among)
        found.append(levels[np.argmax(np.bincount(codes))])
    if len(found) == 1:
        if found[0] not in (0, 1):
            raise YrepError(
                f"the data do not show how `{name}` codes both censored and other records",
                "Code it as 0 and 1.",
            )
        found.insert(int(not censored.any()), not found[0])
    return np.array(found, column.dtype)


class _Overlaid(Columns):
    """Columns of which some have other values."""

    def __init__(self, base: Columns) -> None:
        super().__init__(base.fit, (), base.records, base.outcomes)
        self._headers = base._headers
        self._under, self._over = base, dict[str, Column]()

    def used(self) -> list[Column]:
        return self._under.used()

    def put(self, name: str, values: Array) -> None:
        held = self._under.get_loosely(name)
        for key in {name, held.name if held else name}:
            self._over[key] = Column(key, "the replicate", (self.records,), lambda: values)

    def names(self) -> list[str]:
        return list(dict.fromkeys([*self._under.names(), *sorted(self._over)]))

    def get(self, name: str) -> Column | None:
        return self._over.get(name) or self._under.get(name)
