"""Statistics written in Python, called on one data set at a time."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from operator import getitem
from typing import Any

import numpy as np

from yrep.errors import YrepError, listing, located
from yrep.inputs.names import OutcomeScope
from yrep.language import axes as axis_tools
from yrep.language.alignment import on_axis
from yrep.language.arrays import Array, Floats, Ints
from yrep.language.terms import Term, computed, constant, gather
from yrep.spec.code import guarded
from yrep.spec.statistics import EACH_OUTCOME, Statistic


def bind_function(statistic: Statistic, scope: OutcomeScope) -> Term:
    """The first argument is the data set. Other required arguments are found by name, as in expressions."""
    assert statistic.function
    outcome = scope.resolve("y", EACH_OUTCOME)
    assert outcome
    with located(statistic.where):
        extras = {}
        first, required, defaulted = _parameters(statistic.function)
        for name in required:
            if (term := scope.resolve(name, "")) is None:
                raise scope.unknown(name, "")
            if (
                term.inputs == outcome.inputs
                and not term.function
                and (len(scope.outcomes) == 1 or first in scope.outcomes)
            ):
                raise YrepError(
                    f"`{statistic.name}` would be given the outcome both as `{first}` and as `{name}`",
                    "The first argument is the data set, observed or replicated. Name columns and parameters after it.",
                )
            extras[name] = term
        _check_look_ups(extras, scope)
        terms = [_as_seen(term, scope) for term in (outcome, *extras.values())]
        selected = _as_seen(scope.selected or constant(True), scope)
    by_record = [term.axes == terms[0].axes for term in terms]
    call = partial(_call_each, statistic, list(extras), scope.outcome.whole_numbers, by_record)
    term = computed(call, [selected, *terms], (), smooth=False)
    if hidden := [name for name in defaulted if name in scope.parameters]:
        return term.noting(f"uses its own default for {listing(hidden)}, not the saved draws")
    return term


def _parameters(function: Callable[..., Any]) -> tuple[str, list[str], list[str]]:
    """The name of the first, and of the others that have no default and that have one."""
    try:
        first, *others = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return "", [], []
    named = [each for each in others if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)]
    required = [each.name for each in named if each.default is each.empty]
    return first.name, required, [each.name for each in named if each.name not in required]


def _check_look_ups(extras: dict[str, Term], scope: OutcomeScope) -> None:
    """Effects of as many groups as there are rows pass for values of the rows. Once they are arranged as those
    are, theta[g] would read the wrong ones."""
    records = scope.records
    rows, of_record = records.origin or (records, np.arange(records.size))
    if scope.selected is None and axis_tools.is_identity(of_record[_seen(scope)], rows.size):
        return
    dimensions = {axis.name for axis in (records, *rows.parts)}
    unsure = [
        name
        for name, term in extras.items()
        if term.uses("parameter") and on_axis(term, records) and term.axes[0].name not in dimensions
    ]
    indices = [name for name, term in extras.items() if _could_index(term, rows.size)]
    if unsure and indices:
        raise YrepError(
            f"`{unsure[0]}` has as many values as `{scope.outcome.name}`, so it may have one for each record, "
            f"or be looked up by `{indices[0]}`",
            "Name the dimensions of both under `dims:`, alike in the first case and apart in the second.",
        )


def _could_index(term: Term, size: int) -> bool:
    """Whether it holds positions, from 0 or 1, up to the last of so many."""
    if not term.constant or term.kind != "number" or not term.axes:
        return False
    return bool(np.isin(term.value, np.arange(size + 1)).all() and term.value.max() >= size - 1)


def _seen(scope: OutcomeScope) -> Ints:
    spec = scope.spec
    index = scope.ordering().order if spec.order or spec.series else np.arange(scope.records.size)
    if scope.present is not None:
        index = index[scope.present[index]]
    return index if scope.weights is None else np.repeat(index, scope.weights[index].astype(np.intp))


def _as_seen(term: Term, scope: OutcomeScope) -> Term:
    """Values of records come in the outcome's shape, or flat once they are ordered, repeated or left out."""
    records = scope.records
    by_record = on_axis(term, records)
    if by_record is None:
        return term
    index = _seen(scope)
    if records.parts and axis_tools.is_identity(index, records.size):
        return gather(by_record, index.reshape(axis_tools.shape(records.parts)), records.parts)
    return gather(by_record, index, (axis_tools.Axis("records", len(index)),))


def _call_each(
    statistic: Statistic, names: Sequence[str], whole_numbers: bool, by_record: Sequence[bool], *arrays: Array
) -> Floats:
    function, n_draws = statistic.function, max(map(len, arrays))
    assert function
    selected = np.broadcast_to(arrays[0] == 1, (n_draws, *arrays[0].shape[1:]))

    def copies(values: Array, is_column: bool) -> Iterator[Array]:
        rows = np.broadcast_to(values, (n_draws, *values.shape[1:]))
        return map(getitem, rows, selected) if is_column and selected.ndim > 1 else (r.copy() for r in rows)

    def results() -> list[Array]:
        data_sets, *others = map(copies, arrays[1:], by_record)
        return [
            np.array(function(_as_integers(y) if whole_numbers else y, **dict(zip(names, own, strict=True))))
            for y, *own in zip(data_sets, *others, strict=True)
        ]

    with located(statistic.where):
        return np.array([_number(statistic, each) for each in guarded(f"`{statistic.name}`", results)], float)


def _as_integers(y: Floats) -> Array:
    return y.astype(np.int64) if (np.abs(y) < 2**62).all() and (y == y.round()).all() else y


def _number(statistic: Statistic, value: Array) -> Any:
    if value.size != 1 or value.dtype.kind not in "biuf":
        found = f"an array of shape {value.shape}" if value.size != 1 else repr(value.item())
        raise YrepError(f"`{statistic.name}` returned {found}", "Return one number for a data set.")
    return value.item()
