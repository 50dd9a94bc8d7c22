"""What a fit and its data files show of the records that it was trained on."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from yrep.errors import YrepError, listing
from yrep.forecasts.group_labels import add_labels, as_labels, valid_readings
from yrep.inputs.columns import THE_FIT, spelt_like
from yrep.inputs.finding import POSTERIOR, Finder, Found
from yrep.inputs.fit import Fit
from yrep.inputs.outcomes import paired_outcomes
from yrep.inputs.tables import Column, Table
from yrep.language import axes as axis_tools
from yrep.language import labels
from yrep.language.arrays import Array
from yrep.language.axes import Axes, Axis
from yrep.language.syntax import Call, Index, Name, Node
from yrep.model.graph import Graph
from yrep.spec.notation import Line
from yrep.spec.spec import Spec

if TYPE_CHECKING:
    from yrep.families.forms import Family
    from yrep.model.setting import Setting


class Training:
    def __init__(
        self, fit: Fit, spec: Spec, tables: Sequence[Table], test: Table, refitted: bool = False
    ) -> None:
        """The outcomes are those that the table of withheld records, `test`, holds. `refitted` says that the
        spec's own step made the fit from these tables."""
        self.fit, self.spec = fit, spec
        self.finder = finder = Finder(fit, POSTERIOR, spec, tables)
        self.names, self.skipped = _outcome_names(finder, test)
        self.graph = Graph(spec.model, self.names)
        found = [each for name in self.names if (each := _found(name, finder))]
        self.outcomes = paired_outcomes(found, fit, POSTERIOR, spec, tables) if found else []
        self.columns = self.outcomes[0].columns if found else None
        # Whether the training records are known to be those that were fitted.
        self.is_confirmed = refitted or any(each.observed for each in found)
        of_records = bool(tables) and (
            any(spelt_like(name, tables[0].columns) for name in self.names)
            or bool(self.columns and (spec.id or tables[0].n_rows == self.n_records))
        )
        self._own_table = tables[:of_records]
        # Tables of groups, which serve the withheld records too.
        self.group_tables = tables[of_records:]
        # For an index that the test file lacks, the column whose labels stand for it.
        self.stand_ins: dict[str, str] = {}
        # The groups whose labels were added as text, as the test file's must then be read.
        self.as_text: list[str] = []
        indices = [spec.heldout.by, *self.indices]
        for group in filter(None, [*indices, *test.columns]):
            if self.columns and self.column(group) is None:
                axis = self.dimension(group)
                add_labels(self.columns, group, axis, spec.index_base, group in indices)
                if axis and (added := self.column(group)) is not None:
                    self.as_text += [group] * (added.dtype.kind == "U" != axis.coordinate.dtype.kind)
        lacking = [name for name in self.indices if not spelt_like(name, test.columns)]
        self.stand_ins = {name: column for name in lacking if (column := self._labelling(name, test))}

    def _labelling(self, index: str, test: Table) -> str | None:
        """PyMC's model reads the positions `clinic_idx`, and a test file has the labels `clinic`."""
        nodes = [node for line in self.leading for node in line.right.nodes()]
        looking_up = [each for node in nodes if isinstance(node, Index) for each in node.indices]
        uses = (node for node in nodes if isinstance(node, Name) and node.name == index)
        positions = self.column(index)
        if positions is None or not all(any(use is each for each in looking_up) for use in uses):
            return None
        for group in test.columns:
            values, axis = self.column(group), self.dimension(group)
            if values is None or axis is None or axis.numbered:
                continue
            at, readings = (
                labels.find(values, axis.coordinate),
                valid_readings(positions, axis, self.spec.index_base),
            )
            is_named = index.casefold().startswith((group.casefold(), axis.name.casefold()))
            if is_named and any(np.array_equal(at, each) for each in readings.values()):
                return group
        return None

    @property
    def n_records(self) -> int:
        return self.columns.records.size if self.columns else 0

    @cached_property
    def leading(self) -> list[Line]:
        """The lines that lead to the outcomes."""
        graph = self.graph
        reaching = {name for outcome in self.names for name in (outcome, *graph.ancestors(outcome))}
        return [line for name, line in graph.lines.items() if name in reaching]

    @cached_property
    def vector_lines(self) -> list[tuple[Line, "Family"]]:
        """Those of the outcomes that the model is to forecast as a vector for each record."""
        if not self.spec.model or self.spec.simulate or self.spec.heldout.forecast:
            return []
        from yrep.families.registry import FAMILIES, SYNONYMS

        lines = (self.graph.lines[name] for name in self.names if name in self.graph.lines)
        found = (
            (line, (FAMILIES | SYNONYMS).get(getattr(line.right.tree, "function", ""))) for line in lines
        )
        return [(line, family) for line, family in found if family and family.forms[0].event_ndim]

    @cached_property
    def indices(self) -> list[str]:
        """The names that look effects up in those lines."""
        found: list[Node] = []
        for line in self.leading:
            found += line.groups
            found += [each for node in line.right.nodes() if isinstance(node, Index) for each in node.indices]
        return list(dict.fromkeys(node.name for node in found if isinstance(node, Name)))

    def column(self, name: str) -> Array | None:
        """The value for each training record, if the files have it."""
        if name in self.stand_ins:
            return as_labels(np.asarray(self.column(self.stand_ins[name])))
        return self.columns.by_record(self.columns.get_loosely(name)) if self.columns else None

    def over_records(self, axes: Axes) -> bool:
        """Whether these axes, or the first of them, are those of the training records."""
        if (
            self.columns
            and self.vector_lines
            and axis_tools.readings(axes[:1], self.columns.records.parts[:1]) == [(0,)]
        ):
            return True
        return self.columns is not None and any(
            axis_tools.size(some) == self.n_records > 1
            and axis_tools.readings(some, self.columns.records.parts)
            for some in (axes, axes[:1])
        )

    def shared_columns(self) -> dict[str, Column]:
        """The data that do not belong to single records: sizes, constants and arrays over groups."""
        columns = {
            name: Column.of(variable, THE_FIT)
            for group in ("", "constant_data")
            for name, variable in self.fit.data(group).items()
            if not variable.is_coordinate
        }
        for table in self._own_table:
            columns |= {} if table.rows else table.columns
        return {k: v for k, v in columns.items() if not self.over_records(v.axes) and k not in self.names}

    def dimension(self, group: str, values: Array | None = None) -> Axis | None:
        """The dimension of the saved effects that a column indexes, by the model's lines or by its name."""
        parameters = self.finder.parameters
        if tied := self.graph.saved_axes(group, parameters):
            indexed = [axis for axis in tied[0] if self.readings(group, axis)]
            return min(indexed or tied[0], key=lambda axis: _unlike(axis, group, values), default=None)
        lines = [line for line in self.graph.lines.values() if group in [g.name for g in line.groups]]
        trained = self.column(group) if lines else None
        n_levels = -1 if trained is None else len(np.unique(trained))
        for name in (parent for line in lines for parent in self.graph.parents[line.name]):
            if name in parameters and name not in self.graph.lines:
                for axis in parameters[name].axes[:1]:
                    if axis.size == n_levels or not all(_unlike(axis, group, values)):
                        return axis
        axes = (axis for variable in parameters.values() for axis in variable.axes)
        return next((a for a in axes if spelt_like(group, [a.name.removesuffix("__factor_dim")])), None)

    def readings(self, group: str, axis: Axis) -> list[str]:
        """Those under which the training records' column indexes a saved dimension; all, if it is unknown."""
        trained = self.column(group)
        return list(valid_readings(np.zeros(0) if trained is None else trained, axis, self.spec.index_base))

    @cached_property
    def setting(self) -> "Setting":
        """The model on the training records."""
        from yrep.model.setting import Setting

        if len(self.outcomes) < len(self.names):
            raise YrepError(
                f"the fit has no training records of {listing(self.names)}", "Give them with --data."
            )
        spec = replace(in_time_order(self.spec, self.column), regenerate=())
        return Setting(spec, self.outcomes, self.finder.parameters, self.finder.parameters, False)


def in_time_order(spec: Spec, column: Callable[[str], Array | None]) -> Spec:
    """A forecast of the future orders the records by time, unless several share one and nothing looks back."""
    time = spec.heldout.time
    if spec.heldout.unit != "future" or spec.order or not time:
        return spec
    keys = [values for name in (*spec.series, time) if (values := column(name)) is not None]
    nodes = (node for line in spec.model.values() for node in line.right.nodes())
    looks_back = any(isinstance(node, Call) and node.function in ("lag", "diff") for node in nodes)
    if len(keys) <= len(spec.series) or (not looks_back and labels.repeated(labels.row_codes(keys)).size):
        return spec
    return replace(spec, order=(time,))


def _unlike(axis: Axis, group: str, values: Array | None) -> tuple[bool, bool]:
    labelled = values is not None and not axis.numbered and (labels.find(values, axis.coordinate) >= 0).any()
    return not spelt_like(group, [axis.name]), not labelled


def _outcome_names(finder: Finder, test: Table) -> tuple[list[str], list[str]]:
    """Those that the test file holds, and the others."""
    spec, fit = finder.spec, finder.fit
    sinks = [name for name in Graph(spec.model, ()).sinks() if name not in finder.parameters]
    predicted = [name.removesuffix("_forecast") for name in fit.draws("predictions")]
    names = list(spec.observed or fit.observed() or sinks or dict.fromkeys([*predicted, "y"]))
    held = [name for name in names if spelt_like(name, test.columns)]
    lacking = [name for name in names if name not in held]
    if not held or (lacking and spec.observed):
        raise YrepError(
            f"there is no column `{lacking[0]}` of withheld outcomes; the columns are {listing(test.columns)}",
            "Add the outcomes to the test file, or name them with `observed:` in the spec.",
            where=test.name,
        )
    return held, [name for name in lacking if name in fit.observed()]


def _found(name: str, finder: Finder) -> Found | None:
    if observed := finder.observed(name):
        return Found(name, None, observed)
    for table in finder.tables[:1]:
        if header := spelt_like(name, table.columns):
            axes = (Axis("record_dim_0", table.rows.size),) if table.rows else table.columns[header].axes
            return Found(name, None, None, axes=axes)
    return None
