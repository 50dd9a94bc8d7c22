"""bounds: deterministic predictions and observations, each with a range of admissible values."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from yrep.checks.bounds import judge
from yrep.commands.arguments import load_inputs
from yrep.errors import YrepError, listing, located, suggestion
from yrep.fitting.values import fit_with, specified
from yrep.inputs.columns import Columns
from yrep.inputs.joining import join
from yrep.inputs.names import OutcomeScope
from yrep.inputs.outcomes import Outcome
from yrep.inputs.tables import Table
from yrep.language import axes as axis_tools
from yrep.language import labels
from yrep.language.arrays import Array
from yrep.language.axes import Axis, Records
from yrep.language.terms import Term, constant
from yrep.results import table as results
from yrep.results.result import Result
from yrep.spec.notation import make_room_for_chains
from yrep.spec.spec import Spec, SpecLike

_ROWS = "record_dim_0"


def bounds(
    spec: SpecLike,
    *,
    data: Any = None,
    out: str | os.PathLike[str] | None = None,
    command: Sequence[str] | None = None,
) -> Result:
    """Compare the predicted and the observed range of each of the spec's `bounds`; the table is `.bounds`.

    Disjoint ranges are `incompatible`. Overlap is only `not_excluded`: it does not show that a model is right.
    """
    resolved, tables = load_inputs(spec, data)
    if not resolved.bounds:
        remedy = (
            "Under `bounds:`, write a name, and under it `predicted:` and `observed:`, each with a `value:`."
        )
        raise YrepError("the spec has no `bounds`", remedy, where=str(resolved.path or ""))
    scope = _Constants(resolved, tables)
    ids = scope.ids()
    derived = {name: line.right for name, line in resolved.model.items() if scope.is_derived(name)}
    make_room_for_chains()
    parts = [
        results.Table.of_columns({"name": name, **judge(bound, scope, derived, ids)})
        for name, bound in resolved.bounds.items()
    ]
    result = Result([], check="bounds", own_tables={"bounds": results.Table.stacked(parts)})
    if out is not None:
        from yrep.results.saving import saved

        inputs = [each for each in (resolved.path, *resolved.data) if isinstance(each, Path)]
        with saved(Path(out), inputs, "bounds") as writer:
            writer.write(result, resolved, command)
    return result


class _Constants(OutcomeScope):
    """Columns and the spec's `parameters`. There is no outcome, so `y` is a name like any other."""

    def __init__(self, spec: Spec, tables: Sequence[Table]) -> None:
        columns = Columns(fit_with({}), (), _records(tables), ())
        for i, table in enumerate(tables):
            join(columns, table, (), first=i == 0)
        super().__init__(Outcome("", columns, None, None, None, "", False), [], specified(spec), spec)
        self.check()

    def is_derived(self, name: str) -> bool:
        """A line that is also a column or a parameter is left to `resolve`, which refuses it."""
        line = self.spec.model[name]
        return not (line.random or line.groups or name in self.parameters or self.columns.get(name))

    def _in_model(self, name: str) -> bool:
        return name in self.spec.model and not self.spec.model[name].random

    def resolve(self, name: str, namespace: str) -> Term | None:
        if name == "y" and not namespace:
            parameter, column = super().resolve(name, "param"), super().resolve(name, "data")
            if parameter and column:
                raise YrepError("`y` is both a parameter and a column", "Write data.y or param.y.")
            return parameter or column
        return super().resolve(name, namespace)

    def parameter(self, name: str) -> Term:
        if self._in_model(name):
            raise YrepError(
                f"`bounds` cannot use the line for `{name}`",
                "It uses lines of the form `name = ...`, whose name is not under `parameters:` too.",
            )
        return constant(self.parameters[name].load(), self.parameters[name].axes)

    def unknown(self, name: str, namespace: str, defined: Iterable[str] = ()) -> YrepError:
        known = [*self.parameters, *self.columns.names(), *filter(self.is_derived, self.spec.model)]
        remedy = suggestion(name, (each for each in known if each != _ROWS), "Names", 20)
        return YrepError(
            f"there is no parameter or column `{name}`", f"{remedy} Add it to `parameters:`, or with --data."
        )

    def ids(self) -> Array:
        if not self.spec.id or not self.spec.data:
            return np.arange(self.records.size).astype(f"U{len(str(self.records.size))}")
        with located(self.spec.where("id")):
            ids = labels.joined([self._complete(name, "id") for name in self.spec.id])
            if (again := labels.repeated(ids)).size:
                raise YrepError(f"more than one row has the id {listing(again)}", "Give each record its own.")
        return ids


def _records(tables: Sequence[Table]) -> Records:
    """The rows of the first table; in a NetCDF file, the dimensions of its largest variable."""
    if not tables:
        return Records.of(())
    first = tables[0]
    largest = max((column.axes for column in first.columns.values()), key=axis_tools.size, default=())
    named = not first.rows and largest and not largest[0].automatic
    return Records.of(largest if named else (Axis(_ROWS, first.n_rows or 1),))
