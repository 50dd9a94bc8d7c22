"""What each name means in the statistics of one outcome."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np

from yrep.errors import YrepError, listing, located, suggestion
from yrep.inputs.agreement import disagreements
from yrep.inputs.outcomes import Outcome
from yrep.inputs.tables import Column
from yrep.inputs.times import as_times
from yrep.inputs.variables import Variable
from yrep.language import labels
from yrep.language.arrays import Array, Floats
from yrep.language.scope import Ordering
from yrep.language.terms import Input, Term, constant, supplied
from yrep.spec.spec import Spec
from yrep.spec.statistics import EACH_OUTCOME


class OutcomeScope:
    selected: Term | None = None
    event_seen: Term | None = None
    line_axes = None

    def __init__(
        self, outcome: Outcome, outcomes: Sequence[Outcome], parameters: dict[str, Variable], spec: Spec
    ) -> None:
        self.outcome, self.parameters, self.spec = outcome, parameters, spec
        self.outcomes = {each.name: each for each in outcomes}
        self.columns = outcome.columns
        self.records = outcome.records
        self.present = outcome.present
        self.index_base = spec.index_base
        self._terms: dict[tuple[str, str], Term] = {}

    def resolve(self, name: str, namespace: str) -> Term | None:
        if namespace == EACH_OUTCOME or (name == "y" and not namespace and name not in self.outcomes):
            if not namespace:
                self._check_y_is_free()
            return self.leaf(self.outcome)
        if name in self.outcomes and namespace != "param":
            return self.leaf(self.outcomes[name])
        parameter = self.parameters.get(name) if namespace != "data" else None
        column = None
        if namespace != "param":
            column = (
                self.columns.get(name)
                if parameter or self._in_model(name)
                else self.columns.get_loosely(name)
            )
        if column and column.name != name and {name, column.name} <= self.spec.model_names:
            # In a + b * A, the column A does not answer to `a` as well.
            column = None
        in_model = namespace != "data" and self._in_model(name)
        if (parameter or in_model) and column:
            data, param = (f"{space}.{name}" for space in ("data", "param"))
            raise YrepError(
                f"`{name}` is both a parameter and a column of {column.source}",
                f"Write {data} for the column, or {param} for the parameter.",
            )
        if parameter or in_model:
            return self.parameter(name)
        return self._column(column) if column else None

    def _in_model(self, name: str) -> bool:
        return False

    def of_model(self, function: str, variable: Term) -> Term:
        raise YrepError(
            f"{function}() needs the model", "Give the outcome a `~` line under `model:` in the spec."
        )

    def unknown(self, name: str, namespace: str, defined: Iterable[str] = ()) -> YrepError:
        groups = {"data": self.columns.names(), "param": [*defined, *self.parameters]}
        known = groups.get(namespace) or ["y", *self.outcomes, *groups["data"], *groups["param"]]
        kind = {"data": "column", "param": "saved parameter"}.get(namespace, "outcome, parameter or column")
        remedy = suggestion(name, known, "Names", 20) + (
            "" if namespace == "param" else f" {self.columns.how_to_add}"
        )
        return YrepError(f"there is no {kind} `{name}`", remedy)

    def _check_y_is_free(self) -> None:
        column = self.columns.get("y")
        values, observed = self.columns.by_record(column), self.outcome.observed
        if values is not None and observed is not None and not disagreements(observed, values).size:
            return
        if column or "y" in self.parameters:
            name = self.outcome.name
            raise YrepError(
                f"`y` could be the outcome `{name}` or the {'column' if column else 'parameter'} `y`",
                f"Write {name if name.isidentifier() else f'data[{name!r}]'} for the outcome, "
                f"or {'data' if column else 'param'}.y for the other.",
            )

    def leaf(self, outcome: Outcome) -> Term:
        if ("outcome", outcome.name) not in self._terms:
            self._terms["outcome", outcome.name] = supplied(
                Input("outcome", outcome.name),
                (outcome.records,),
                valid=None if outcome.present is None else outcome.present[None],
                single=outcome.single,
                levels=outcome.levels,
                notes=outcome.notes,
            )
        return self._terms["outcome", outcome.name]

    def parameter(self, name: str) -> Term:
        variable = self.parameters[name]
        if variable.axes:
            self.check_arrangement()
        term = supplied(
            Input("parameter", variable.name), variable.axes, single=variable.store.dtype == np.float32
        )
        return self._terms.setdefault(("parameter", variable.name), term)

    def _column(self, column: Column) -> Term:
        if column.axes:
            self.check_arrangement()
        if ("column", column.name) not in self._terms:
            values = column.values
            is_text = values.dtype.kind == "U"
            is_dimension = (
                column.is_coordinate and len(column.axes) == 1 and column.axes[0].name == column.name
            )
            n_missing = int(labels.is_missing(values).sum())
            self._terms["column", column.name] = constant(
                values,
                column.axes,
                column=column.name,
                dimension=column.axes[0] if is_dimension else None,
                about=f"`{column.name}` of {column.source} is text{column.explain()}" if is_text else "",
                notes=(f"{column.name} is missing in {n_missing} of {values.size}",) if n_missing else (),
            )
        return self._terms["column", column.name]

    def check_arrangement(self) -> None:
        """A guess at which axis is which does no harm to a statistic of the values alone."""
        if guessed := self.outcome.guessed:
            names = ", ".join(part.name for part in self.records.parts)
            raise YrepError(
                f"`{guessed}` pairs with the dimensions of `{self.outcome.name}` in more than one "
                "way, so the position of each record is ambiguous",
                f"Name them in the spec: under `dims:`, write `{guessed}: [{names}]`, in their order.",
            )

    def check(self) -> None:
        """Refuse bad `weights`, `order`, `series` and `plots` before any statistic is bound."""
        if self.present is not None or self.weights is not None:
            self.check_arrangement()
        if self.spec.order or self.spec.series:
            self.ordering()
        for key in ("predictors", "facets"):
            for name in getattr(self.spec.plots, key):
                with located(self.spec.plots.where(key)):
                    self._check_plotted(name)

    def _check_plotted(self, name: str) -> None:
        """It is enough that the records of one outcome have the column."""
        self.check_arrangement()
        for other in self.outcomes.values():
            with suppress(YrepError):
                other.columns.required(name)
                return
        self.columns.required(name)

    @cached_property
    def weights(self) -> Floats | None:
        if not self.spec.weights:
            return None
        with located(self.spec.where("weights")):
            values = self.columns.required(self.spec.weights)
            numbers = values.astype(float) if values.dtype.kind in "biuf" else np.full(len(values), np.nan)
            bad = np.flatnonzero(~(np.isfinite(numbers) & (numbers >= 0) & (numbers == np.round(numbers))))
            if bad.size:
                raise YrepError(
                    f"the weight of record {bad[0]} is {labels.as_text(values[bad[:1]])[0]}",
                    "Weights count records, so they are whole numbers from 0. "
                    "For a weighted mean, write sum(w * y) / sum(w).",
                )
        return numbers

    def ordering(self) -> Ordering:
        return self._ordering

    @cached_property
    def _ordering(self) -> Ordering:
        spec = self.spec
        self.check_arrangement()
        if not spec.order and not spec.series and sum(part.size > 1 for part in self.records.parts) > 1:
            raise YrepError(
                f"`{self.outcome.name}` has the dimensions {listing(part.name for part in self.records.parts)}, "
                "so its records have no single order",
                "Set `order:` and `series:` in the spec.",
            )
        series = labels.row_codes([self._complete(name, "series") for name in spec.series], self.records.size)
        times = [self._times(name) for name in spec.order]
        order = np.lexsort([*reversed(times), series])
        tied = np.logical_and.reduce([key[order][1:] == key[order][:-1] for key in (series, *times)])
        if times and tied.any():
            first, second = order[np.argmax(tied) :][:2]
            value = "/".join(labels.as_text(self.columns.required(name)[[first]])[0] for name in spec.order)
            raise YrepError(
                f"records {first} and {second} tie within a series: both have {'/'.join(spec.order)} {value}",
                "Name the column that tells the series apart with `series:`, or order by one without ties.",
                where=spec.where("order"),
            )
        return Ordering(order, series)

    def _complete(self, name: str, key: str) -> Array:
        with located(self.spec.where(key)):
            values = self.columns.required(name)
            if (missing := np.flatnonzero(labels.is_missing(values))).size:
                raise YrepError(f"`{name}` is missing for the records {listing(missing)}", "Fill it in.")
        return values

    def _times(self, name: str) -> Array:
        values = self._complete(name, "order")
        with located(self.spec.where("order")):
            return as_times(values, name, in_order=any(part.name == name for part in self.records.parts))
