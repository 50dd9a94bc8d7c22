"""Outcomes with a vector for each record. As in a fit, each component then counts as a record."""

from dataclasses import replace

import numpy as np

from yrep.errors import YrepError
from yrep.forecasts.training import Training
from yrep.inputs.columns import spelt_like
from yrep.inputs.tables import Column, Table
from yrep.language import axes as axis_tools
from yrep.language import labels
from yrep.language.arrays import Array
from yrep.language.axes import Axis

_STORE = "Store the forecast in the fit, and name it with `forecast:` under `heldout:`."


def components_of(training: Training) -> Axis | None:
    """The dimension of the components, if the model is to forecast vectors. Refuses those that it cannot."""
    spec, graph = training.spec, training.graph
    for line, family in training.vector_lines:
        parts = training.columns.records.parts if training.columns else ()
        if len(training.names) > 1:
            problem = f"yrep forecasts the vectors of {family.name} only as the sole outcome"
            raise YrepError(problem, f"Set `observed: {line.name}`.", where=line.where)
        if len(parts) != 2 or family.forms[0].event_ndim > 1:
            problem = f"a forecast by {family.name} needs training data with the two dimensions record and component"
            raise YrepError(problem, f"Give `{line.name}` so with --data. Or: {_STORE}", where=line.where)
        for key in ("recording", "weights", "scale"):
            if getattr(spec, key):
                problem = f"yrep cannot apply `{key}` to a forecast by {family.name}"
                raise YrepError(problem, f"Remove it. Or: {_STORE}", where=spec.where(key))
        if spec.heldout.log_likelihood:
            problem = f"the log score of a {family.name} forecast comes from the model, and not from a stored density"
            raise YrepError(problem, "Remove `log_likelihood`.", where=spec.heldout.where("log_likelihood"))
        for name in sorted(graph.ancestors(line.name) & training.finder.parameters.keys()):
            axes = training.finder.parameters[name].axes
            is_of_records = training.over_records(axes) or parts[0].name in (axis.name for axis in axes)
            if is_of_records and name in graph.lines and not graph.is_derived(name):
                problem = (
                    f"`{name}` is an effect of each record, which yrep cannot draw anew for {family.name}"
                )
                raise YrepError(problem, _STORE, where=line.where)
        return parts[1]
    return None


def with_vector_rows(table: Table, training: Training, components: Axis) -> Table:
    """With a row for each vector."""
    name, shared = training.names[0], training.shared_columns()
    outcome = table.columns[spelt_like(name, table.columns) or ""]
    if len(outcome.axes) != 2 or outcome.axes[1].size != components.size:
        raise YrepError(
            f"`{name}` is over {axis_tools.describe(outcome.axes)}, and each record needs {components.size} components",
            "Give the withheld records as JSON or NetCDF, with the outcome as a matrix that has a row for each.",
            where=table.name,
        )
    first = outcome.axes[0]
    read = {node.name for line in training.leading for node in line.right.names()}
    rows = Axis(f"rows of {table.name}", first.size)

    def laid(column: Column) -> Column:
        if not column.axes or column.axes[0].size != rows.size:
            return column
        # With as many records as components, only training can tell what an unnamed dimension is.
        is_unnamed = (column.axes[0].automatic or first.automatic) and column.name not in shared
        if column.axes[0].name != first.name and not is_unnamed:
            return column
        is_known = (
            column is outcome or column.axes[0].name == first.name or training.column(column.name) is not None
        )
        if rows.size == components.size and len(column.axes) == 1 and column.name in read and not is_known:
            raise YrepError(
                f"`{column.name}` could have a value for each record or for each component: both number {rows.size}",
                "Name the dimensions in a NetCDF file, or give that column of the training records with --data.",
                where=table.name,
            )
        return replace(column, axes=(rows, *column.axes[1:]), is_coordinate=False)

    columns = {key: laid(column) for key, column in table.columns.items() if key != components.name}
    if first.labels is not None:
        columns.setdefault(first.name, Column(first.name, table.name, (rows,), first.coordinate.view))
    return Table(table.name, columns, rows)


def component_ids(ids: Array, components: Axis) -> Array:
    return labels.joined([np.repeat(ids, components.size), np.tile(components.coordinate, len(ids))])
