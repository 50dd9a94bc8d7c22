"""Binding a reduction: which elements it sees, in which groups, with which weights and order."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from yrep.errors import YrepError, counted
from yrep.language import axes as axis_tools
from yrep.language.alignment import flattened
from yrep.language.arrays import Array, Floats, Mask
from yrep.language.axes import Axes, Axis, Groups
from yrep.language.conditions import both, condition
from yrep.language.counts import check_one_set, record_of_each, repeats_of_each
from yrep.language.grouping import groups_of
from yrep.language.neighbours import neighbours_of
from yrep.language.reductions import Reduction
from yrep.language.sample import Sample
from yrep.language.scope import Scope, ordering_of
from yrep.language.segments import Segments
from yrep.language.terms import Term, all_valid, computed, constant, fixed_integer, fixed_number, numeric

_VALUES = ("x", "z", "event")


class Reducer:
    """Remembers groups and samples, so that mean(y, by=g) and sd(y, by=g) share their work and their axis."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self._groups: dict[Any, tuple[Groups, Term]] = {}
        self._segments: dict[Any, Term] = {}
        self._samples: dict[Any, Term] = {}

    def bind(self, reduction: Reduction, given: dict[str, Term], by: Sequence[Term], by_name: str) -> Term:
        if reduction.signature.name == "km" and self.scope.event_seen is not None:
            given = {"event": self.scope.event_seen, **given}
        if "event" in given and given["x"].uses("outcome"):
            _check_event(condition(given["event"]))
        names = [name for name in _VALUES if name in given]
        where = given.get("where")
        values = [_operand(name, given[name], reduction) for name in names]
        selection = [condition(where)] if where else []
        for key in by:
            _check_key(key, values[0], self.scope)
        axis, axes, flat = flattened([*values, *selection, *by], self.scope.records)
        if not axes:
            raise YrepError(
                f"{reduction.signature.name} is given a single number",
                "Give it a value for each record or group.",
            )
        check_one_set(self.scope, axes, f"this {reduction.signature.name}")
        values, keys = flat[: len(names)], flat[len(flat) - len(by) :]
        if by and (axis, *by) not in self._groups:
            made, member_codes = groups_of(keys, by_name, axis)
            are_positions = (
                self.scope.index_base in ("0", "1") and by[0].kind == "number" and not by[0].dimension
            )
            self._groups[axis, *by] = replace(made, by_label=not are_positions), member_codes
        groups, codes = self._groups[axis, *by] if by else (None, constant([0], (Axis("", 1),)))

        weights, present = self._of_records(axis, axes, any(v.uses("outcome") for v in values))
        valid = all_valid(
            [np.ones(axis.size, bool), present, *(t.valid[0] for t in flat if t.valid is not None)]
        )
        assert valid is not None
        layout = (axis, groups, where, self.scope.selected, valid.tobytes(), reduction.ordered)
        if layout not in self._segments:
            build = partial(
                Segments,
                n_groups=groups.size if groups else 1,
                valid=valid if weights is None else valid & (weights > 0),
                weights=weights,
                ordering=ordering_of(axis, self.scope) if reduction.ordered else None,
            )
            selected = _decided(flat[len(names)]) if where else constant(True)
            if axis is self.scope.records and self.scope.selected is not None:
                selected = both(self.scope, selected, self.scope.selected)
            selected = selected if selected.axes else constant([True], (Axis("", 1),))
            self._segments[layout] = computed(build, [codes, selected], (), "internal", smooth=False)
        segments = self._segments[layout]
        samples = [self._sample(given[n], value, segments) for n, value in zip(names, values, strict=True)]

        options = self._options(reduction, given, axis, weighted=weights is not None)
        least = max(reduction.least, options.get("k", 0), options.get("lag", -1) + 1)
        kernel = partial(_run, partial(reduction.kernel, **options), names, least, bool(groups))
        result = computed(kernel, samples, (groups,) if groups else (), smooth=reduction.smooth)
        if isinstance(axis, Groups) and not valid.all():
            result = result.noting(f"leaves out {counted(int((~valid).sum()), 'group')} with no value")
        return _sized(result, segments, least, reduction.signature.name)

    def _sample(self, given: Term, flat: Term, segments: Term) -> Term:
        key = (given, flat.kind, segments)
        if key not in self._samples:
            self._samples[key] = computed(Sample.arranged, [flat, segments], (), "internal")
        return self._samples[key]

    def _of_records(self, axis: Axis, axes: Axes, of_outcome: bool) -> tuple[Floats | None, Mask | None]:
        """The weights and presence of the records, for values that have a record each."""
        weights, present = self.scope.weights, self.scope.present
        if axis is not self.scope.records and (counts := repeats_of_each(self.scope, axes)) is not None:
            return counts.ravel(), None
        if axis is self.scope.records or (weights is None and present is None):
            return weights, present
        if (index := record_of_each(self.scope, axes)) is not None:
            index = index.ravel()
            return None if weights is None else weights[index], None if present is None else present[index]
        if weights is None or not of_outcome or isinstance(axis, Groups):
            return None, None
        # A slice of an outcome of several dimensions, such as y[:, 0].
        if (element := axis_tools.locate(axes, (self.scope.records,))) is None:
            return None, None
        own = Groups("", axis.size, codes=np.broadcast_to(element, weights.shape)).constant_within(weights)
        if own is None:
            raise YrepError(
                f"the weights differ within an element of {axis_tools.describe(axes)}",
                "Reduce over the records, and choose among them with where=.",
            )
        return own, None

    def _options(
        self, reduction: Reduction, given: dict[str, Term], axis: Axis, weighted: bool
    ) -> dict[str, Any]:
        options: dict[str, Any] = {}
        if reduction.signature.name in ("count", "longest_run"):
            options["of_condition"] = given["x"].kind == "condition"
        if "q" in given:
            options["q"] = fixed_number(given["q"], "q")
            if not 0 <= options["q"] <= 1:
                raise YrepError(f"q is {options['q']:g}", "Give a share from 0 to 1, such as 0.95.")
        if "t" in given:
            t = fixed_number(given["t"], "t")
            options["t"] = float(np.float32(t)) if given["x"].single else t
        if "k" in given:
            options["k"] = fixed_integer(given["k"], "k", least=1)
        if "lag" in given:
            options["lag"] = fixed_integer(given["lag"], "the lag", least=0)
        if "neighbours" in given:
            if weighted:
                raise YrepError("rows that stand for several records have no neighbours", "Remove `weights`.")
            options["neighbours"] = neighbours_of(given["neighbours"], axis, self.scope)
        return options


def _check_key(key: Term, values: Term, scope: Scope) -> None:
    if key.constant and not key.axes:
        column = key.value[0] if key.kind == "text" else "group"
        raise YrepError(
            "by= is given a single value, which would make one group",
            f"Name a column without quotes, as in by={column}.",
        )
    if key.dimension and values.axes == (scope.records,) and axis_tools.locate(key.axes, values.axes) is None:
        raise YrepError(
            f"`{key.column}` labels a dimension of the parameters, and the fit does not link it to the records",
            f"Group by the column that indexes it, or look the labels up with that column, as in "
            f"by={key.column}[{key.column}_idx].",
        )


def _check_event(event: Term) -> None:
    if event.constant and (event.value == 0).any():
        raise YrepError(
            "event= says which of the observed records were censored, and a replicate needs its own",
            "Put that condition under `recording:`, as the `event:` of a `censor:` step, and write km(y, t).",
        )


def _operand(name: str, term: Term, reduction: Reduction) -> Term:
    if name == "event":
        return condition(term)
    if term.kind == "text" and reduction.signature.name in ("count", "n_unique", "switches", "longest_run"):
        codes = np.unique(term.value, return_inverse=True)[1]
        return replace(term, kind="number", value=np.where(term.value == "", np.nan, codes), lookup=None)
    return term if term.kind == "condition" else numeric(term)


def _decided(selection: Term) -> Term:
    """A record with a missing predictor is not selected; a NaN in a draw makes that draw undefined."""
    if not selection.constant or selection.value.dtype == bool:
        return selection
    decided = replace(selection, value=selection.value == 1, lookup=None)
    if n_missing := int(np.isnan(selection.value).sum()):
        return decided.noting(f"where= leaves out {counted(n_missing, 'record')} with missing data")
    return decided


def _run(kernel: partial[Array], names: list[str], least: int, grouped: bool, *samples: Sample) -> Floats:
    segments = samples[0].segments
    results = kernel(**dict(zip(names, samples, strict=True))) if segments.sizes.size else np.empty((1, 0))
    by_group = segments.by_group(results, least)
    return by_group if grouped else by_group[:, 0]


def _sized(result: Term, segments: Term, least: int, name: str) -> Term:
    """Mark the groups that are too small for the reduction in every draw."""
    if not segments.constant:
        return result
    sizes = segments.value.by_group(segments.value.n, 0)
    if not result.axes:
        return (
            result.noting(f"{name} has no records to reduce")
            if sizes.item() == 0
            else _marked(result, sizes[:, 0] >= least)
        )
    return _marked(result, sizes >= least)


def _marked(result: Term, enough: Mask) -> Term:
    return result if enough.all() else replace(result, valid=enough)
