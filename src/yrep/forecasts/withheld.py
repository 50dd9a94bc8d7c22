"""The withheld records: the rows of a test file, with their ids and the data that they share with training."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from yrep.errors import YrepError, listing, located, suggestion
from yrep.forecasts import vectors
from yrep.forecasts.group_labels import as_labels
from yrep.forecasts.training import Training, in_time_order
from yrep.inputs.columns import Columns, spelt_like
from yrep.inputs.expansion import check_size
from yrep.inputs.finding import Found
from yrep.inputs.fit import Fit
from yrep.inputs.joining import add_rows, join
from yrep.inputs.matching import are_first
from yrep.inputs.outcomes import Outcome, outcome_of
from yrep.inputs.tables import Column, Table
from yrep.inputs.variables import Variable
from yrep.language import axes as axis_tools
from yrep.language import labels
from yrep.language.arrays import Array, Ints
from yrep.language.axes import Axis, Records, Unpaired
from yrep.spec.spec import Spec

# The keys of a recording step whose columns are part of what was observed.
OF_THE_OUTCOME = {"event", "flag"}


def known_ahead(spec: Spec) -> list[str]:
    """What a forecast of the future may read."""
    heldout = spec.heldout
    return [name for name in (heldout.time, heldout.by, *spec.series, *heldout.known_ahead) if name]


class Withheld(Columns):
    """No column of the training records is among its own, and none can pair with them."""

    how_to_add = "Add columns to the test file."

    def __init__(self, table: Table, ids: Array, training: Training, rows: Ints | None = None) -> None:
        """`table` has rows, `ids` names them, and `rows` has their positions in the test file."""
        self.components = components = vectors.components_of(training)
        records = Records.of((Unpaired("withheld", len(ids), ids), *filter(None, [components])))
        super().__init__(Fit("", {}, None), (), records, training.names)
        self.table, self.training = table, training
        # How many records each row has, and the name of each record and of its row.
        self.width = components.size if components else 1
        self.ids = vectors.component_ids(ids, components) if components else ids
        self.row_ids = np.repeat(ids, self.width) if components else ids
        self.rows = np.arange(records.size) if rows is None else rows
        # The rows of the test file are the records, and need no matching.
        target = records.parts[0] if components else records
        add_rows(self, table, table.rows, np.arange(target.size), target)
        for other in training.group_tables:
            try:
                join(self, other, (), first=False)
            except YrepError as error:
                self.set_aside(other, error)
        for group in training.as_text:
            if column := self.get_loosely(group):
                self._found[column.name] = replace(column, read=partial(as_labels, column.values))
        for index, group in training.stand_ins.items():
            if (column := self.get_loosely(group)) and not self.get_loosely(index):
                self._found[index] = Column(index, table.name, column.axes, partial(as_labels, column.values))
        shared = training.shared_columns()
        self._found |= {name: column for name, column in shared.items() if not spelt_like(name, self._found)}

    @cached_property
    def spec(self) -> Spec:
        """The unit decides what is redrawn, and the records have their ids and their copies already."""
        spec = in_time_order(self.training.spec, self.column)
        return replace(spec, regenerate=(), weights=None, population=None, id=(), size=None)

    def is_observed(self, name: str) -> bool:
        return name in self.training.fit.observed()

    def column(self, name: str) -> Array | None:
        return self.by_record(self.get_loosely(name))

    def complete(self, name: str, where: str = "") -> Array:
        """A column that must have a value for every record."""
        values = self.column(name)
        if values is None:
            remedy = suggestion(name, self.table.columns, "Columns", 20)
            raise YrepError(f"{self.table.name} has no column `{name}`", remedy, where=where)
        if (missing := labels.is_missing(values)).any():
            problem = f"`{name}` is missing for the records {listing(self.ids[missing])}"
            raise YrepError(problem, "Fill it in.", where=self.table.name)
        return values

    def check_whole(self, key: str) -> None:
        """The column that a key of `heldout` names must keep each vector together."""
        heldout = self.training.spec.heldout
        name = getattr(heldout, key)
        values = self.column(name) if name and self.components else None
        if values is not None and not labels.nested(self.row_ids, values):
            problem = f"`{key}: {name}` parts the components of a vector, which are forecast together"
            raise YrepError(
                problem, "Name a column with one value for each vector.", where=heldout.where(key)
            )

    def take(self, records: Ints) -> "Withheld":
        """The components of a vector must stay together, and in their order."""
        first = records[:: self.width]
        table = rows_of(self.table, first // self.width)
        return Withheld(table, self.row_ids[first], self.training, self.rows[records])

    def expanded(self, weights: str) -> "Withheld":
        """With a record for each that a row stands for."""
        counts = self.complete(weights)
        if counts.dtype.kind not in "biuf" or ((counts < 0) | (counts != np.round(counts))).any():
            remedy = "Weights count records, so they are whole numbers from 0."
            raise YrepError(f"`{weights}` holds other values than counts", remedy, where=self.table.name)
        check_size(float(counts.sum()), "`weights`", self.table.name)
        rows = np.repeat(np.arange(len(counts)), counts.astype(np.intp))
        ids = labels.joined([self.ids[rows], labels.turns(rows) + 1])
        return Withheld(rows_of(self.table, rows), ids, self.training, self.rows[rows])

    def after(self, history: Ints) -> "Withheld":
        """With these training records in front."""

        def read(column: Column) -> Array:
            own = column.values
            before = self.training.column(column.name) if own.ndim == 1 else None
            if before is not None:
                return np.concatenate(labels.comparable(before[history], own))
            unknown = {"U": "", "M": np.datetime64("NaT")}.get(own.dtype.kind, np.nan)
            return np.concatenate([np.full((len(history), *own.shape[1:]), unknown), own])

        ids = np.concatenate([np.strings.add("training ", history.astype(str)), self.ids])
        return Withheld(_rebuilt(self.table, len(ids), read), ids, self.training)

    def blinded(self, outcome: Outcome) -> Outcome:
        """As the user's own simulator gets it: without what was withheld, or was not known at the origin."""
        spec = self.training.spec
        marks = (
            node.name
            for steps in spec.recording.values()
            for step in steps
            for key in step.expressions.keys() & OF_THE_OUTCOME
            for node in step.expressions[key].names()
        )
        hidden, shown = [*self.training.names, *marks], copy(self)
        allowed = [*known_ahead(spec), *spec.id] if spec.heldout.unit == "future" else None
        shown._unjoined, shown._found = (
            {},
            {
                name: column
                for name, column in self._found.items()
                if not spelt_like(name, hidden)
                if allowed is None or not column.axes or spelt_like(name, allowed)
            },
        )
        return replace(outcome, columns=shown, observed=np.full(self.records.size, np.nan))

    def outcome(self, name: str, forecast: Variable | None = None, positions: Ints | None = None) -> Outcome:
        """`positions` says where each record lies in a draw of the stored forecast."""
        spec = self.training.spec
        trained = next((each for each in self.training.outcomes if each.name == name), None)
        if trained and trained.levels:
            spec = replace(spec, categories=trained.levels)
        with located(self.table.name):
            outcome = outcome_of(Found(name, None, None), self, spec)
            if outcome.levels and not spec.categories and (trained or forecast):
                raise YrepError(
                    f"`{name}` is text, such as `{outcome.levels[0]}`, and the fit has it as numbers",
                    "Give the same numbers, or list the `categories:` in the order of their codes from 0.",
                )
        outcome = replace(
            outcome, trained=trained.observed if trained else None, replicates=forecast, positions=positions
        )
        if outcome.single and outcome.observed is not None:
            # Otherwise a forecast that equals the outcome could not tie with it.
            return replace(outcome, observed=outcome.observed.astype(np.float32).astype(np.float64))
        return outcome


def withheld_records(table: Table, training: Training, numbers: Array | None = None) -> Withheld:
    """`numbers` name the rows if the spec has no `id`."""
    spec = training.spec
    if components := vectors.components_of(training):
        table = vectors.with_vector_rows(table, training, components)
    table = with_rows(table, training.names)
    assert table.rows
    if not table.rows.size:
        raise YrepError("the file has no records", "Give the withheld records.", where=table.name)
    withheld = Withheld(
        table, labels.as_text(np.arange(table.rows.size) if numbers is None else numbers), training
    )
    if not spec.id and spec.heldout.unit == "future":
        names = {name: spec.where("series") for name in spec.series} | {
            str(spec.heldout.time): spec.heldout.where("time")
        }
        keys = [withheld.complete(name, where) for name, where in names.items()]
        ids = labels.joined(keys)[:: withheld.width]
        return Withheld(table, ids, training) if are_first(ids).all() else withheld
    if not spec.id:
        return withheld
    ids = labels.joined([withheld.complete(name, spec.where("id")) for name in spec.id])[:: withheld.width]
    if not are_first(ids).all():
        problem = f"more than one row has the {'/'.join(spec.id)} {listing(labels.repeated(ids))}"
        raise YrepError(problem, "Give each withheld record one row.", where=table.name)
    return Withheld(table, ids, training)


def rows_of(table: Table, rows: Ints) -> Table:
    return _rebuilt(table, len(rows), lambda column: column.values[rows])


def _rebuilt(table: Table, n_rows: int, read: Callable[[Column], Array]) -> Table:
    rows = Axis(f"rows of {table.name}", n_rows)
    columns = {
        name: replace(column, axes=(rows, *column.axes[1:]), read=partial(read, column))
        if column.axes[:1] == (table.rows,)
        else column
        for name, column in table.columns.items()
    }
    return Table(table.name, columns, rows)


def with_rows(table: Table, outcomes: Sequence[str]) -> Table:
    """JSON, NetCDF and mappings have no rows: they are the elements of the outcome."""
    if table.rows:
        return table
    parts = table.columns[spelt_like(outcomes[0], table.columns) or ""].axes
    records = Records.of(parts)
    rows = Axis(f"rows of {table.name}", records.size)
    labelled = {
        part.name: Column(part.name, table.name, (part,), part.coordinate.view)
        for part in parts
        if part.labels is not None
    }

    def laid(column: Column) -> Column:
        for split in (len(column.axes), 1) if column.axes else ():
            if (index := axis_tools.locate(column.axes[:split], (records,))) is not None:
                at, rest = np.broadcast_to(index, rows.size), column.axes[split:]
                if rest and rest[0].size == rows.size and not rest[0].automatic:
                    break
                values = column.values.reshape(-1, *axis_tools.shape(rest))[at]
                return replace(column, axes=(rows, *rest), read=values.view, is_coordinate=False)
        return replace(column, axes=(rows,), read=column.values.ravel) if not parts else column

    return Table(table.name, {name: laid(each) for name, each in (labelled | table.columns).items()}, rows)
