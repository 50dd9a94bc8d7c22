"""Joining a data file to the records: by position, by id, or by the columns that they share."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from yrep.errors import YrepError, counted, listing, suggestion
from yrep.inputs.agreement import coded_by_bambi, disagreements, rearranged, shuffled_labels
from yrep.inputs.columns import Columns, spelt_like
from yrep.inputs.keys import is_text, rows_with
from yrep.inputs.long_text import put_away
from yrep.inputs.tables import THE_OUTCOME, Column, Table
from yrep.language import axes as axis_tools
from yrep.language import labels
from yrep.language.arrays import Array, Ints
from yrep.language.axes import Axis, Records

# The table's axis of rows, the row for each element of the target, the target, and its keys by their headers.
_Pairing = tuple[Axis | None, Ints, Axis, dict[str, Array]]


def join(columns: Columns, table: Table, ids: Sequence[str], first: bool) -> None:
    axis, rows, target, keys = _rows(columns, table, ids if first else (), first)
    by_position = first and not ids and axis is not None and axis.size == columns.records.size
    on_trust = bool(axis and by_position and _is_on_trust(columns, table, axis))
    # The rows that are joined hold the very text that they were found by, which need not be read again.
    known = {
        name: each for name, each in keys.items() if each.dtype.kind == "U" and is_text(table.columns[name])
    }
    add_rows(columns, table, axis, rows, target, on_trust, known)


def add_rows(
    columns: Columns,
    table: Table,
    axis: Axis | None,
    rows: Ints,
    target: Axis,
    on_trust: bool = False,
    known: Mapping[str, Array] = {},
) -> None:
    """Of the table's axis, `rows` has one for each element of the target. `known` has some columns at those rows."""
    moved = None if axis is None or axis_tools.is_identity(rows, axis.size) else rows
    joined = {name: _gathered(column, axis, moved, target) for name, column in table.columns.items()}
    joined |= {name: replace(joined[name], read=values.view) for name, values in known.items()}
    kept = {name: column for name, column in joined.items() if _is_new(columns, column, table, rows)}
    doubted = [column for column in kept.values() if on_trust and _leads(target, column)]
    columns.add(kept, joined if table.rows else (), doubted)


def _is_on_trust(columns: Columns, table: Table, axis: Axis) -> bool:
    """Of a join by position. A file that brings the outcome is the data, and defines their order."""
    if not any(map(columns.get, columns.outcomes)) or THE_OUTCOME in table.columns:
        return False
    for name in filter(None, (spelt_like(header, columns.names()) for header in table.columns)):
        if (held := columns.by_record(columns.get(name))) is not None and (held != held[0]).any():
            return False
    part, *others = columns.records.parts or (None,)
    if others or part is None or part.numbered:
        return True
    return not any(
        np.array_equal(*labels.comparable(part.coordinate, given)) for _, given in _labels(table, axis)
    )


def _rows(columns: Columns, table: Table, ids: Sequence[str], first: bool) -> _Pairing:
    if ids:
        return _rows_by_id(columns, table, ids)
    records, everything = columns.records, np.arange(columns.records.size)
    axis = table.rows or _only_axis(table, records)
    holds_outcome = any(spelt_like(name, table.columns) for name in columns.outcomes)
    if axis is None or (first and axis.size == records.size):
        # An outcome that the fit holds too will confirm the order.
        if (
            axis
            and len(records.parts) == 1
            and not (holds_outcome and any(map(columns.get, columns.outcomes)))
        ):
            _refuse_other_order(table, axis, records.parts[0])
        return axis, everything, records, {}
    keys = {
        header: values
        for header, column in table.columns.items()
        if (name := spelt_like(header, columns.names())) and name not in columns.outcomes
        if _leads(axis, column) and (values := columns.by_record(columns.get(name))) is not None
    }
    if first and table.rows and (holds_outcome or not keys):
        raise YrepError(
            f"the file has {counted(axis.size, 'row')}, and the fit has {counted(records.size, 'record')}",
            "Give the rows that were fitted, in their order, or join by a column with `id:` in the spec.",
            where=table.name,
        )
    if keys and not holds_outcome:
        return _by_keys(table, axis, keys, records)
    for header in table.columns if table.rows else ():
        if (coordinate := columns.get(header)) and coordinate.is_coordinate and len(coordinate.axes) == 1:
            return _by_keys(table, axis, {header: coordinate.values}, coordinate.axes[0])
    return None, everything, records, {}


def _by_keys(table: Table, axis: Axis, keys: dict[str, Array], target: Axis) -> _Pairing:
    return axis, rows_with(keys, table), target, keys


def _rows_by_id(columns: Columns, table: Table, ids: Sequence[str]) -> _Pairing:
    keys = {}
    for name in ids:
        header = spelt_like(name, table.columns)
        if header is None or len(table.columns[header].axes) != 1:
            remedy = suggestion(name, table.columns, "Columns")
            raise YrepError(f"there is no column `{name}` to join by", remedy, where=table.name)
        keys[header] = columns.by_record(columns.get(spelt_like(name, columns.names()) or name))
    column = table.columns[next(iter(keys))]
    known = {header: values for header, values in keys.items() if values is not None}
    if len(known) == len(keys):
        return _by_keys(table, column.axes[0], known, columns.records)
    # The fit lacks the column, but may hold its values as labels, or hold outcomes that confirm the order.
    confirmed = any(columns.get(name) and spelt_like(name, table.columns) for name in columns.outcomes)
    if len(keys) == len(columns.records.parts) == 1:
        (part,) = columns.records.parts
        found = labels.find(part.coordinate, column.values) if part.numbered else None
        if found is None or (
            (found >= 0).all() and (confirmed or axis_tools.is_identity(found, len(column.values)))
        ):
            return _by_keys(table, column.axes[0], {column.name: part.coordinate}, columns.records)
    if confirmed and column.axes[0].size == columns.records.size:
        return column.axes[0], np.arange(columns.records.size), columns.records, {}
    raise YrepError(
        f"the fit has no `{listing(keys.keys() - known)}` for its records, so {table.name} cannot be joined by it",
        f"Name one of {listing(columns.names())}, or remove `id` to join by position.",
    )


def _is_new(columns: Columns, column: Column, table: Table, rows: Ints) -> bool:
    """Whether the column adds something. One that is held already must agree."""
    name = spelt_like(column.name, columns.names()) if table.rows else column.name
    held = columns.get(name) if name else None
    if held is None:
        return True
    ours, theirs = columns.by_record(held), columns.by_record(column)
    if ours is None and theirs is not None:
        # Such as the labels of a parameter's dimension, beside the column of each record's label.
        return True
    if ours is None or theirs is None:
        index = axis_tools.locate(column.axes, held.axes, guess=True)
        if index is None or held.is_coordinate or index.size != held.values.size:
            return not held.is_coordinate and name != column.name
        ours, theirs = held.values.ravel(), column.values.ravel()[index].ravel()
    if (
        held.name in columns.outcomes
        and held.axes
        and held.axes[0].name == "__obs__"
        and coded_by_bambi(ours, theirs)
    ):
        return False
    differing = disagreements(ours, theirs)
    put_away()
    if not differing.size:
        return name != column.name
    numbering = held.is_coordinate and held.axes[0].numbered and held.axes[0].name == held.name
    reordered = rearranged(ours, theirs)
    if (numbering or name != column.name) and not reordered:
        return True
    at = int(differing[0])
    shown = [str(labels.as_text(values[at : at + 1])[0]) for values in (theirs, ours)]
    raise YrepError(
        f"`{column.name}` is {shown[0]} where {held.source} has {shown[1]}; "
        f"{len(differing)} of {len(ours)} values differ",
        "The rows are in another order: restore it, or join by a column with `id:` in the spec."
        if reordered
        else "Give the data that were fitted. If this is another quantity, rename the column.",
        where=f"{table.name}, {table.place(int(rows[at]))}" if table.rows and at < len(rows) else table.name,
    )


def _only_axis(table: Table, records: Records) -> Axis | None:
    """The axis of a JSON or NetCDF file that is a plain table, and does not pair with the records by name."""
    axes = [column.axes[0] for column in table.columns.values() if column.axes]
    if not axes or any(axis.name == part.name for axis in axes for part in records.parts):
        return None
    as_long = [axis for axis in axes if axis.size == records.size and not axis.automatic]
    if len({axis.name for axis in as_long}) == 1 and as_long[0].numbered:
        return as_long[0]
    flat = all(len(column.axes) <= 1 for column in table.columns.values())
    return axes[0] if flat and all(axis.size == axes[0].size for axis in axes) else None


def _labels(table: Table, axis: Axis) -> Iterator[tuple[str, Array]]:
    """A table's index or first column may be the records' labels, by another name."""
    first = table.columns.get(axis.name) or next((each for each in table.columns.values() if each.axes), None)
    for column in filter(None, (table.index, first)):
        # An untidy column is an error only where it is used.
        with suppress(YrepError):
            yield column.name, column.values


def _refuse_other_order(table: Table, axis: Axis, part: Axis) -> None:
    """Before a join by position."""
    if part.numbered or spelt_like(part.name, table.columns):
        return
    for name, given in _labels(table, axis):
        if shuffled_labels(part.coordinate, given):
            ours, theirs = (listing(labels.as_text(each[:5]), 5) for each in (part.coordinate, given))
            raise YrepError(
                f"`{name}` holds the labels of the records in another order: it starts {theirs}, "
                f"and the fit's `{part.name}` starts {ours}",
                "Restore the order, or join by that column with `id:` in the spec. "
                "If it is another quantity, do not put it first.",
                where=table.name,
            )


def _leads(axis: Axis, column: Column) -> bool:
    """Whether the column has a value, or a row of values, for each element of the axis."""
    if not column.axes or column.axes[0].size != axis.size:
        return False
    return column.axes[0].name == axis.name or (axis.automatic and column.axes[0].automatic)


def _gathered(column: Column, axis: Axis | None, rows: Ints | None, target: Axis) -> Column:
    """`rows` is None for all of them in their order."""
    if axis is None or not _leads(axis, column):
        return column

    def read() -> Array:
        if rows is None:
            return column.values
        # The file's own order is not kept as well.
        return np.asarray((column.values if column.is_read else column.read())[rows])

    return replace(column, axes=(target, *column.axes[1:]), read=read, is_coordinate=False)
