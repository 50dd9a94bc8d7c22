"""What figures need to know of an outcome's records: its type, and the columns to draw it along."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np

from yrep.errors import YrepError
from yrep.inputs.columns import THE_FIT
from yrep.inputs.dates import parse_dates
from yrep.inputs.long_text import put_away
from yrep.inputs.names import OutcomeScope
from yrep.inputs.outcomes import Outcome
from yrep.language import labels
from yrep.language.arrays import Array, Floats
from yrep.language.axes import Axis
from yrep.results.netcdf_files import write
from yrep.spec.spec import Spec

DEFAULT_PREDICTORS = 3
MOST_LEVELS = 12
_MOST_EXAMINED = 30
# Figures label the records one by one only where they are few.
_MOST_IDS = 1000
_INDEX = re.compile(r"(?i)(^|_)(idx?|index|record|row|obs)$")
_NAMED = ("predictors", "facets", "series")
_TYPES = {
    **dict.fromkeys(["ordered_logistic", "bernoulli", "bernoulli_logit"], "ordinal"),
    **dict.fromkeys(["categorical", "categorical_logit"], "categorical"),
}


@dataclass(frozen=True)
class Design:
    """Every array has one value for each record."""

    # continuous, count, ordinal or categorical; empty where only the values can tell.
    type: str = ""
    # The labels of the codes 0, 1, ... of an outcome that is text.
    levels: Sequence[str] = ()
    # The predictor that orders the records, if one does.
    time: str = ""
    predictors: Mapping[str, Array] = field(default_factory=dict)
    facets: Mapping[str, Array] = field(default_factory=dict)
    series: Mapping[str, Array] = field(default_factory=dict)
    ids: Array | None = None
    # How many records each row stands for.
    weights: Floats | None = None

    def write(self, group: Any, records: Axis) -> None:
        """Columns are numbered, since their names may be anything, and text is stored as codes."""
        columns = [(role, name, each) for role in _NAMED for name, each in getattr(self, role).items()]
        columns += [(role, "", getattr(self, role)) for role in ("ids", "weights")]
        described: list[dict[str, Any]] = []
        for role, name, values in columns:
            if values is None:
                continue
            described.append({"role": role, "name": name, "date": values.dtype.kind == "M"})
            if values.dtype.kind == "U":
                levels, values = labels.factorize(values)
                described[-1]["labels"] = levels.tolist()
            native = values.astype(values.dtype.newbyteorder("="))
            write(group, f"column_{len(described)}", (records,), native)
        about = {"type": self.type, "levels": list(self.levels), "time": self.time, "columns": described}
        group.setncattr("design", json.dumps(about))

    @classmethod
    def read(cls, group: Any) -> "Design":
        if "design" not in group.ncattrs():
            return cls()
        about = json.loads(group.getncattr("design"))
        fields: dict[str, Any] = {role: {} for role in _NAMED}
        for number, column in enumerate(about["columns"], 1):
            values = group[f"column_{number}"][...]
            if "labels" in column:
                values = np.array(column["labels"])[values]
            elif column["date"]:
                values = values.astype("M8[us]")
            if column["name"]:
                fields[column["role"]][column["name"]] = values
            else:
                fields[column["role"]] = values
        return cls(about["type"], tuple(about["levels"]), about["time"], **fields)


def design_of(outcome: Outcome, scope: OutcomeScope | None, spec: Spec) -> Design:
    def found(names: Sequence[str]) -> dict[str, Array]:
        return {name: values for name in names if (values := _column(outcome, name)) is not None}

    time = next(iter(found([spec.heldout.time] if spec.heldout.time else spec.order[:1])), "")
    predictors = found(spec.plots.predictors)
    if not spec.plots.predictors:
        predictors = found([time] if time else [])
        others = _likely_predictors(outcome, scope, spec, time)
        predictors |= islice(others, DEFAULT_PREDICTORS - len(predictors))
    ids = joined(found(spec.id or [part.name for part in outcome.records.parts if not part.numbered]))
    return Design(
        spec.plots.type or _type(outcome, spec),
        outcome.levels or (),
        time if time in predictors else "",
        {name: _as_dates(values) for name, values in predictors.items()},
        found(spec.plots.facets),
        found(spec.series),
        ids if outcome.records.size <= _MOST_IDS else None,
        scope.weights if scope else None,
    )


def joined(columns: Mapping[str, Array]) -> Array | None:
    """One label for each record from several columns."""
    arrays = list(columns.values())
    return labels.joined(arrays) if len(arrays) > 1 else next(iter(arrays), None)


def _type(outcome: Outcome, spec: Spec) -> str:
    line = spec.model.get(outcome.name)
    family = line.right.text.partition("(")[0].strip() if line and not spec.recording else ""
    return _TYPES.get(family) or (
        "" if not outcome.levels else "ordinal" if spec.categories else "categorical"
    )


def _column(outcome: Outcome, name: str) -> Array | None:
    """None if these records have no such column, as when it belongs to another outcome."""
    with suppress(YrepError):
        if not outcome.guessed:
            # A copy, so that looking at a column does not count as using it.
            values = outcome.columns.by_record(column := copy(outcome.columns.get_loosely(name)))
            # Numbers that came from Python may be changed there later.
            is_lent = (
                column
                and values is not None
                and values.dtype.kind != "U"
                and column.source in (THE_FIT, "data")
            )
            return np.array(values) if is_lent else values
    return None


def _as_dates(values: Array) -> Array:
    with suppress(YrepError):
        if values.dtype.kind == "U" and (dates := parse_dates(values.tolist())) is not None:
            return dates
    return values


def _likely_predictors(
    outcome: Outcome, scope: OutcomeScope | None, spec: Spec, time: str
) -> Iterator[tuple[str, Array]]:
    columns = outcome.columns
    taken = {time, spec.weights, *columns.outcomes, *spec.id, *spec.series, *spec.plots.facets}
    taken |= {*getattr(scope, "markers", ()), *(p.name for p in outcome.records.parts if p.numbered)}
    known = columns.names()
    in_model = [
        each.name for line in spec.model.values() for each in line.right.names() if each.name in known
    ]
    ranked = dict.fromkeys([*in_model, *(column.name for column in columns.used()), *known])
    names = (name for name in ranked if name and name not in taken and not _INDEX.search(name))
    # Two values make a poor axis, so such columns come last.
    binary = []
    for name in islice(names, _MOST_EXAMINED):
        values = None if columns.is_observed(name) else _column(outcome, name)
        if values is None or _repeats_outcome(values, outcome):
            continue
        n_levels = _n_labels(values) if values.dtype.kind == "U" else _up_to_three(values)
        put_away()
        if n_levels == 2:
            binary.append((name, values))
        elif 2 < n_levels <= MOST_LEVELS and (values.dtype.kind != "U" or n_levels < len(values)):
            yield name, values
    yield from binary


def _n_labels(values: Array) -> int:
    """In the first rows and in rows throughout, since a file may be sorted by them, or cycle through them."""
    return len(np.unique(np.r_[values[:1000], values[:: 1 + len(values) // 1000]]))


def _up_to_three(values: Array) -> int:
    """The number of distinct values, as far as it matters."""
    known = values[~labels.is_missing(values)]
    if not known.size:
        return 0
    low, high = known.min(), known.max()
    return 1 if low == high else 2 + bool(((known != low) & (known != high)).any())


def _repeats_outcome(values: Array, outcome: Outcome) -> bool:
    """A copy of the data predicts nothing, and nor do censoring limits, which are infinite for some."""
    if values.dtype.kind not in "biuf":
        return False
    same = outcome.observed is not None and np.allclose(values, outcome.observed, atol=0, equal_nan=True)
    return bool(same or np.isinf(values).any())
