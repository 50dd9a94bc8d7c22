"""Values of parameters that no file holds, as posterior variables: the spec's, or a fitting step's."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from yrep.errors import YrepError, counted, listing, located
from yrep.inputs.fit import Fit
from yrep.inputs.variables import ArrayStore, Group, Variable
from yrep.language import axes as axis_tools
from yrep.language import labels
from yrep.language.arrays import Array, Floats
from yrep.language.axes import Axes, Axis, Groups, Records
from yrep.language.binder import Binder
from yrep.language.scope import Ordering
from yrep.language.syntax import Index, Name, Node, parse
from yrep.language.terms import Term, numeric
from yrep.spec.document import Entry
from yrep.spec.spec import Spec

# The labels along each dimension of a value; None where it has only positions.
Labels = tuple[Array | None, ...]
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,14}")
_MOST_SHOWN = 6


def variable(name: str, draws: Floats, axes: Axes, n_chains: int = 1) -> Variable:
    """`draws` has the shape (draws, *axes), one chain after another."""
    store = ArrayStore(np.ascontiguousarray(draws, float).reshape(n_chains, -1, *axis_tools.shape(axes)))
    dims = ("chain", "draw", *(axis.name for axis in axes))
    return Variable(name, "posterior", dims, store, partial(_axis_among, axes))


def in_memory(saved: Variable) -> Variable:
    """A copy that outlives its file or the caller's array, and can be pickled."""
    axes = tuple(map(saved.axis, range(len(saved.dims))))
    store = ArrayStore(saved.load().copy())
    return Variable(saved.name, saved.group, saved.dims, store, partial(_axis_among, axes))


def axes_of(parameters: Mapping[str, Variable]) -> dict[str, Axes]:
    return {name: each.axes for name, each in parameters.items()}


def _axis_among(axes: Axes, dim: str, size: int) -> Axis:
    return next((axis for axis in axes if axis.name == dim), Axis(dim, size))


class _Assembled(Fit):
    def __init__(self, name: str, groups: Mapping[str, dict[str, Variable]]) -> None:
        super().__init__(name, {key: partial(Group, key) for key in groups}, None)
        self._groups.update(groups)


def fit_with(
    parameters: Mapping[str, Variable],
    data: Fit | None = None,
    replicates: Mapping[str, Variable] | None = None,
) -> Fit:
    """A fit whose only draws are these, with the name, data and coordinates of another, which must stay open."""
    keys = ("", "observed_data", "constant_data", "posterior")
    groups = {key: data.data(key) if data else {} for key in keys}
    groups["posterior"] |= parameters
    groups["posterior_predictive"] = {
        k: replace(v, group="posterior_predictive") for k, v in (replicates or {}).items()
    }
    return _Assembled(data.name if data else "", groups)


def specified(spec: Spec) -> dict[str, Variable]:
    """The spec's `parameters`, each of one draw."""
    found = {}
    for name, entry in spec.parameters.items():
        with located(entry.where):
            found[name] = estimate(name, _evaluated(entry), spec)
    return found


def estimate(name: str, value: Any, spec: Spec) -> Variable:
    """One draw, from a number, an array, nested lists or mappings, or a labelled array of pandas or xarray."""
    values, found = _labelled(name, value)
    if np.isnan(values).any():
        raise YrepError(f"`{name}` has a missing value", "Give a number for each element.")
    columns = indexing_columns(name, spec) if values.ndim else {}
    dims = getattr(value, "dims", None) or [f"{name}_dim_{i}" for i in range(values.ndim)]
    axes: list[Axis] = []
    for i, (dim, size, known) in enumerate(zip(dims, values.shape, found, strict=True)):
        keyed = known is not None and known.dtype.kind == "U" and all(map(_WHOLE.fullmatch, known.tolist()))
        if keyed and known is not None:
            order = np.argsort(known.astype(np.int64))
            values, known = values.take(order, axis=i), known[order]
        # Labels that were written out are never taken for positions.
        if known is not None and i in columns:
            axes.append(Groups(columns[i], size, known, keyed=keyed))
        else:
            axes.append(Axis(str(dim), size, known, keyed=keyed))
    return variable(name, values[None], tuple(axes))


def shown(name: str, values: Floats, axes: Axes) -> str:
    """For a sentence. A short vector is written as in a spec."""
    if len(axes) > 1 or values.size > _MOST_SHOWN:
        return f"{name} ({counted(values.size, 'value')})"
    texts = [f"{x:.6g}" for x in values.ravel().tolist()]
    if not axes:
        return f"{name} = {texts[0]}"
    if axes[0].labels is None:
        return f"{name} = [{', '.join(texts)}]"
    pairs = map("{}: {}".format, labels.as_text(axes[0].labels), texts)
    return f"{name} = {{{', '.join(pairs)}}}"


def arranged(given: Variable, axes: Axes) -> Floats:
    """The draws as (draws, *axes): by label where both sides have labels, else by position."""
    values = given.load().transpose(*given.draw_dims, *given.value_dims).astype(float)
    values = values.reshape(-1, *axis_tools.shape(given.axes))
    if not given.axes:
        return np.broadcast_to(values.reshape(-1, *[1] * len(axes)), (len(values), *axis_tools.shape(axes)))
    for i, (own, wanted) in enumerate(zip(given.axes, axes, strict=False), 1):
        if own.labels is not None and wanted.labels is not None:
            at = labels.find(wanted.labels, own.labels)
            if (at < 0).any() and not own.numbered:
                lacking = listing(labels.as_text(wanted.labels[at < 0]))
                raise YrepError(f"`{given.name}` lacks the labels {lacking}", "Give a value for each.")
            values = values if (at < 0).any() else values.take(at, axis=i)
    if values.shape[1:] != axis_tools.shape(axes):
        raise YrepError(
            f"`{given.name}` is over {axis_tools.describe(given.axes)}, not {axis_tools.describe(axes)}",
            "Give one value for each element.",
        )
    return np.asarray(values)


def indexing_columns(name: str, spec: Spec) -> dict[int, str]:
    """For each dimension of a variable that the model looks up by a name, that name."""
    line = spec.model.get(name)
    found = dict(enumerate(group.name for group in line.groups)) if line else {}
    for node in (node for each in spec.model.values() for node in nodes(each.right.tree)):
        if isinstance(node, Index) and isinstance(node.base, Name) and node.base.name == name:
            found = {i: at.name for i, at in enumerate(node.indices) if isinstance(at, Name)} | found
    return found if len(set(found.values())) == len(found) else {}


def nodes(tree: Node) -> Iterator[Node]:
    yield tree
    for child in tree.children:
        yield from nodes(child)


def _labelled(name: str, value: Any) -> tuple[Floats, Labels]:
    if isinstance(value, Mapping):
        return _stacked(name, list(value.values()), np.array([str(key) for key in value]))
    if isinstance(value, list | tuple) and any(isinstance(item, Mapping | list | tuple) for item in value):
        return _stacked(name, list(value), None)
    try:
        values = np.array(value, float)
    except (TypeError, ValueError):
        raise YrepError(
            f"`{name}` is {str(value)[:40]!r}",
            "Give a number, a list of numbers, or a number for each label.",
        ) from None
    if not values.size:
        raise YrepError(f"`{name}` is empty", "Give it a value.")
    if hasattr(value, "indexes"):
        indexes = [value.indexes.get(dim) for dim in value.dims]
    else:
        # What pandas numbers by default has no labels.
        indexes = [
            None if (getattr(each, "start", None), getattr(each, "step", None)) == (0, 1) else each
            for each in getattr(value, "axes", ())
        ]
    found = [None if index is None else _index_labels(index) for index in indexes]
    return values, tuple(found) or (None,) * values.ndim


def _index_labels(index: Any) -> Array:
    """Dates stay dates, in UTC."""
    return np.array(index.values if index.dtype.kind == "M" else index.tolist())


def _stacked(name: str, items: list[Any], outer: Array | None) -> tuple[Floats, Labels]:
    if not items:
        raise YrepError(f"`{name}` is empty", "Give it a value.")
    if all(isinstance(item, Mapping) and item.keys() == items[0].keys() for item in items):
        items = [{key: item[key] for key in items[0]} for item in items]
    parts = [_labelled(name, item) for item in items]
    first, inner = parts[0]
    for values, others in parts:
        if values.shape != first.shape or _as_lists(others) != _as_lists(inner):
            raise YrepError(f"the rows of `{name}` differ", "Give them one length, and the same labels.")
    return np.stack([values for values, _ in parts]), (outer, *inner)


def _as_lists(found: Labels) -> list[Any]:
    return [None if each is None else each.tolist() for each in found]


def _evaluated(entry: Entry) -> Any:
    """With the value of each expression in place of its text."""
    if isinstance(entry.content, dict):
        return {key: _evaluated(item) for key, item in entry.content.items()}
    if isinstance(entry.content, list):
        return [_evaluated(item) for item in entry.content]
    if not isinstance(entry.content, str):
        entry.refuse("a number", "Write a number, a list of numbers, or `label: number` on each line.")
    with suppress(ValueError):
        return float(entry.content)
    with located(entry.where):
        return numeric(Binder(_NoNames()).bind(parse(entry.content, entry.where))).value[0]


class _NoNames:
    """The scope of a constant expression."""

    records = Records.of(())
    present = weights = index_base = selected = event_seen = line_axes = None

    def resolve(self, name: str, namespace: str) -> Term | None:
        return None

    def unknown(self, name: str, namespace: str) -> YrepError:
        return YrepError(
            f"`{name}` is not a number",
            "A value is a constant, such as 1/6 or log(2). Derive other names in the `model:`.",
        )

    def of_model(self, function: str, variable: Term) -> Term:
        raise self.unknown(f"{function}()", "")

    def ordering(self) -> Ordering:
        raise self.unknown("lag()", "")
