"""Outcomes paired with their replicates, record by record, and with their data."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from yrep.errors import YrepError, counted, listing
from yrep.inputs.agreement import disagreements
from yrep.inputs.columns import Columns
from yrep.inputs.finding import Found, Stage
from yrep.inputs.fit import Fit
from yrep.inputs.joining import join
from yrep.inputs.long_text import release_memory
from yrep.inputs.tables import THE_OUTCOME, Column, Table
from yrep.inputs.variables import Variable
from yrep.language import axes as axis_tools
from yrep.language import labels
from yrep.language.arrays import Array, Floats, Ints, Mask
from yrep.language.axes import Axes, Records
from yrep.spec.spec import Spec


@dataclass(frozen=True, eq=False)
class Outcome:
    name: str
    columns: Columns
    # Rounded to the precision of the replicates, NaN where missing, and None if there are no data.
    observed: Floats | None
    replicates: Variable | None
    # Where each record lies in a stored draw; None if they are in the same order.
    positions: Ints | None
    # The variable, if any, whose axes of equal size were paired in their order for want of names.
    guessed: str
    whole_numbers: bool
    # The labels of an outcome that is text; `observed` holds their codes, from 0.
    levels: tuple[str, ...] | None = None
    remarks: tuple[str, ...] = ()
    # For withheld records, the outcomes in training, which show how categories are coded.
    trained: Floats | None = None
    # Whether the data hold fractions in float32, and the replicates have more digits.
    coarser: bool = False

    @property
    def records(self) -> Records:
        return self.columns.records

    @property
    def present(self) -> Mask | None:
        missing = None if self.observed is None else np.isnan(self.observed)
        return ~missing if missing is not None and missing.any() else None

    @property
    def notes(self) -> tuple[str, ...]:
        if self.present is None:
            return self.remarks
        return (
            *self.remarks,
            f"{counted(int((~self.present).sum()), 'missing outcome')} masked on both sides",
        )

    @property
    def single(self) -> bool:
        return self.replicates is not None and self.replicates.store.dtype.str[1:] == "f4"


def paired_outcomes(
    found: Sequence[Found], fit: Fit, stage: Stage, spec: Spec, tables: Sequence[Table]
) -> list[Outcome]:
    names = [each.name for each in found]
    sets: list[Columns] = []
    columns = []
    for each in found:
        variables = [variable for variable in (each.observed, each.replicates) if variable]
        for variable in variables:
            if 0 in variable.store.shape:
                raise YrepError(f"{variable.describe()} is empty", "Save it again, with its values.")
        parts = variables[0].axes if variables else each.axes
        same = next((known for known in sets if _same_axes(known.records.parts, parts)), None)
        columns.append(same or Columns(fit, stage.groups(fit), Records.of(parts), names))
        sets += [] if same else columns[-1:]
    for i, table in enumerate(tables):
        # A table that defines the records has nothing to be joined to by id.
        _join(table, sets, () if found[0].axes else spec.id, first=i == 0)
    if tables:
        release_memory()
    if len(found) > 1 and columns[0].get(THE_OUTCOME):
        raise YrepError(
            "one array of data is given for several outcomes", "Give a mapping of names to arrays."
        )
    return [outcome_of(each, data, spec) for each, data in zip(found, columns, strict=True)]


def _same_axes(first: Axes, second: Axes) -> bool:
    return len(first) == len(second) and all(
        (a.name == b.name or (a.automatic and b.automatic)) and np.array_equal(a.coordinate, b.coordinate)
        for a, b in zip(first, second, strict=True)
    )


def _join(table: Table, sets: Sequence[Columns], ids: Sequence[str], first: bool) -> None:
    failures = []
    for columns in sets:
        try:
            join(columns, table, ids, first)
        except YrepError as error:
            failures.append(error)
            columns.set_aside(table, error)
    if len(failures) == len(sets):
        raise failures[0]


def outcome_of(found: Found, columns: Columns, spec: Spec) -> Outcome:
    replicates, records = found.replicates, columns.records
    positions, guessed, whole_numbers = None, "", True
    if replicates:
        at, unsure = record_positions(replicates.axes, records, replicates.describe(), found.name)
        positions = None if axis_tools.is_identity(at, replicates.width) else at
        guessed = replicates.name if unsure else ""
        whole_numbers = replicates.store.dtype.kind in "biu"

    observed, levels, coarser = None, None, False
    stored = Column.of(found.observed, "the fit") if found.observed else None
    if column := columns.get(THE_OUTCOME) or stored or columns.get_loosely(found.name):
        what = f"{column.name}{axis_tools.describe(column.axes)} of {column.source}"
        at, unsure = record_positions(column.axes, records, what, found.name)
        values = column.values.ravel()[at]
        guessed = guessed or (replicates.name if unsure and replicates else "")
        codes = values
        if values.dtype.kind == "U" and (spec.categories or (not replicates and _looks_categorical(values))):
            levels, codes = _categories(values, column, spec)
        whole_numbers &= values.dtype.kind in "biu"
        observed = _observed(codes, column, replicates)
        is_double = not replicates or replicates.store.dtype.itemsize == 8
        coarser = is_double and values.dtype.str[1:] == "f4" and bool((np.floor(observed) < observed).any())
        if stored and (differing := disagreements(stored.values.ravel(), values)).size:
            raise YrepError(
                f"the data differ from the fit's `{found.name}` at the positions {listing(differing)}",
                "Leave `data` out, or give the values that were fitted, in their order.",
            )
    remarks = (found.note,) if found.note else ()
    return Outcome(
        found.name,
        columns,
        observed,
        replicates,
        positions,
        guessed,
        whole_numbers,
        levels,
        remarks,
        coarser=coarser,
    )


def _looks_categorical(values: Array) -> bool:
    """Numbers with a stray word among them are a fault in the file, not categories."""
    return not np.strings.isdecimal(np.strings.replace(np.strings.lstrip(values, "-"), ".", "")).any()


def _categories(values: Array, column: Column, spec: Spec) -> tuple[tuple[str, ...], Floats]:
    known = values != ""
    levels = np.array(spec.categories) if spec.categories else labels.factorize(values[known])[0]
    if not spec.categories and set(levels.tolist()) <= set(column.factor_levels):
        levels = np.array([label for label in column.factor_levels if label in levels])
    codes = labels.find(values, levels)
    if (strays := values[known & (codes < 0)]).size:
        problem = f"the outcome has the labels {listing(dict.fromkeys(strays))}"
        raise YrepError(problem, "List every category.", where=spec.where("categories"))
    return tuple(levels.tolist()), np.where(known, codes, np.nan)


def record_positions(axes: Axes, records: Records, what: str, name: str) -> tuple[Ints, bool]:
    """Where each record lies along other axes, and whether that took a guess."""
    problem = f"{what} does not pair with the records of `{name}`, of shape {axis_tools.describe((records,))}"
    try:
        certain = axis_tools.locate(axes, (records,))
        index = axis_tools.locate(axes, (records,), guess=True) if certain is None else certain
    except YrepError as error:
        raise YrepError(f"{problem}: {error.problem}", error.remedy) from None
    # Each record needs a value of its own: nothing is broadcast.
    if index is not None and index.size == records.size == np.count_nonzero(np.bincount(index.ravel())):
        return index.ravel(), certain is None
    if axis_tools.size(axes) == records.size:
        names = ", ".join(part.name for part in records.parts)
        remedy = f"If the dimensions are the same, name them in the spec: under `dims:`, write `VARIABLE: [{names}]`."
    else:
        remedy = (
            "Save one value for each record, after the dimensions chain and draw. "
            "A converter that is given only some of the `dims` can put the records on the draw axis."
        )
    raise YrepError(problem, remedy)


def _observed(values: Array, column: Column, replicates: Variable | None) -> Floats:
    if values.dtype.kind not in "biuf":
        raise YrepError(
            f"the outcome `{column.name}` of {column.source} does not hold numbers{column.explain()}",
            "Give the numbers that the model was fitted to, or list its `categories:` in the spec.",
        )
    if np.isnan(values).all():
        raise YrepError(f"every value of the outcome `{column.name}` is missing", "Give the observed data.")
    stored = replicates.store.dtype if replicates else np.dtype(np.float64)
    if stored.kind == "f" and stored.itemsize < 8:
        # Otherwise a replicate that equals the data could not tie with it.
        with np.errstate(over="ignore"):
            values = values.astype(stored)
    return values.astype(np.float64)
