"""Vectors and matrices: lists, the matrix product, and the few operations that correlated effects need."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from yrep.errors import YrepError, listing
from yrep.language import axes as axis_tools
from yrep.language.alignment import align
from yrep.language.arrays import Array, Floats, Ints
from yrep.language.axes import Axes, Axis, Groups, Records
from yrep.language.counts import check_one_each, record_of_each
from yrep.language.elementwise import apply, broadcast, with_rank
from yrep.language.matrices import cholesky
from yrep.language.registry import entry
from yrep.language.rows import reduced
from yrep.language.scope import Scope
from yrep.language.terms import Term, all_valid, computed, gather, numeric

MAX_DIAGONAL_CELLS = 25_000_000


@dataclass(frozen=True, eq=False)
class _List(Axis):
    # The column that each item is, if it is one.
    columns: tuple[str, ...] = ()


def _new_axis(size: int, beside: Axes, columns: tuple[str, ...] = ()) -> Axis:
    """An automatic name, so that it pairs by size, and one that its neighbours do not have."""
    names = {axis.name for axis in beside}
    free = next(name for i in range(len(names) + 1) if (name := f"list_dim_{i}") not in names)
    return _List(free, size, columns=columns)


def _stack(at: int, *arrays: Array) -> Array:
    return np.stack(np.broadcast_arrays(*arrays), axis=at)


def vector(scope: Scope, items: Sequence[Term]) -> Term:
    """The list [a, b, c], along a new axis: the last, or for a list of lists the one before theirs."""
    columns = tuple(item.column for item in items)
    if not all(item.kind == "text" for item in items):
        items = [numeric(item) for item in items]
    axes, aligned = align(items, scope.records)
    at = len(axes) - sum(axis.name.startswith("list_dim") for axis in axes)
    stacked = (*axes[:at], _new_axis(len(items), axes, columns), *axes[at:])
    valid = all_valid(None if t.valid is None else with_rank(t.valid, len(axes) + 1) for t in aligned)
    if valid is not None:
        valid = np.broadcast_to(np.expand_dims(valid, at + 1), (1, *axis_tools.shape(stacked)))
    function = partial(broadcast, partial(_stack, at + 1), len(axes) + 1)
    return computed(function, aligned, stacked, items[0].kind, valid=valid, pointwise="function")


def matrix_product(scope: Scope, a: Term, b: Term) -> Term:
    """Sum over the last dimension of a and the first of b. A vector for each group or record is a vector."""
    left, right = axis_tools.unflattened(a.axes), axis_tools.unflattened(b.axes)
    for listed, other in product(left[-1:], right):
        _check_order(listed, other)
        _check_order(other, listed)
    if left and _has_vector_each(scope, b, left[-1]):
        if len(a.axes) == 2 and axis_tools.locate(a.axes[:1], (scope.records,)) is None:
            return matrix_product(scope, b, _transpose(scope, a))
        products = apply(scope, np.multiply, [numeric(a), numeric(b)])
        return computed(partial(np.sum, axis=-1), [products], products.axes[:-1], pointwise="function")
    if not left or not right or left[-1].size != right[0].size:
        raise YrepError(
            f"@ cannot multiply {axis_tools.describe(left)} by {axis_tools.describe(right)}",
            "The last dimension on the left must be the first on the right; use * for single numbers.",
        )
    if any(term.valid is not None and not term.valid.all() for term in (a, b)):
        raise YrepError("@ would sum over values that are missing", "Write the sum out, as in a * x + b * z.")
    inner = left[-1]
    for side in (inner, right[0]):
        check_one_each(scope, (side,), "@", "Write the sum as a reduction, as in sum(x * y).")
    order = np.arange(inner.size)
    if not (inner.numbered or right[0].numbered or isinstance(inner, Groups)) or inner.name == right[0].name:
        order = axis_tools.match_labels(right[0], inner)
    axes = (*(left[:-1] if isinstance(a.axes[-1], Records) else a.axes[:-1]), *right[1:])
    function = partial(_product, order=order, shape=axis_tools.shape(axes))
    return computed(function, [numeric(a), numeric(b)], axes)


def _check_order(listed: Axis, other: Axis) -> None:
    """A list pairs by position, which cannot be meant if the other side names its columns in other places."""
    if isinstance(listed, _List) and other.size == listed.size:
        named = other.coordinate.tolist()
        if any(name and name in named and name != named[i] for i, name in enumerate(listed.columns)):
            raise YrepError(
                f"@ would pair the list of {listing(filter(None, listed.columns))} with the labels "
                f"{listing(named)}, which are in another order",
                "Write the list in the order of the labels.",
            )


def _has_vector_each(scope: Scope, b: Term, inner: Axis) -> bool:
    """Whether b holds, for each group or record, a vector that `inner` runs along."""
    if len(b.axes) != 2 or inner.size != axis_tools.unflattened(b.axes)[-1].size:
        return False
    first, last = b.axes
    if isinstance(first, Groups | Records):
        return True
    could_be_matrix = inner.size == first.size and inner.name != last.name
    return not could_be_matrix and record_of_each(scope, (first,)) is not None


def _product(a: Floats, b: Floats, order: Ints, shape: tuple[int, ...]) -> Floats:
    left = a.reshape(len(a), -1, len(order))
    right = b.reshape(len(b), len(order), -1)[:, order]
    if len(left) == 1 and right.shape[2] == 1:
        return np.asarray(right[:, :, 0] @ left[0].T).reshape(-1, *shape)
    return np.asarray(left @ right).reshape(-1, *shape)


def _needs(x: Term, ndim: int, function: str) -> Term:
    if len(x.axes) < ndim:
        wanted = "a matrix" if ndim == 2 else "a vector"
        raise YrepError(
            f"{function} is given values over {axis_tools.describe(x.axes)}", f"Give it {wanted}."
        )
    return numeric(x)


def _softmax_values(x: Array, length: int) -> Array:
    rows = x.reshape(len(x), -1, length)
    weights = np.exp(rows - reduced(np.maximum, rows))
    return np.asarray(weights / reduced(np.add, weights)).reshape(x.shape)


def _softmax(scope: Scope, x: Term) -> Term:
    if not (parts := axis_tools.unflattened(x.axes)):
        raise YrepError("softmax is given one number", "Give it a vector, as in softmax([0, a, b]).")
    remedy = "Write exp(x) / sum(exp(x))."
    check_one_each(scope, parts[-1:], "softmax", remedy)
    length, valid = parts[-1].size, x.valid
    if valid is not None:
        valid = np.repeat(valid.reshape(-1, length).all(axis=1), length).reshape(valid.shape)
        if not valid.any():
            raise YrepError("softmax would sum over values that are missing", remedy)
    function, across = partial(_softmax_values, length=length), isinstance(x.axes[-1], Records)
    return computed(function, [numeric(x)], x.axes, valid=valid, pointwise="" if across else "function")


def _transpose(scope: Scope, m: Term) -> Term:
    m = _needs(m, 2, "transpose")
    index = np.arange(axis_tools.size(m.axes)).reshape(axis_tools.shape(m.axes)).swapaxes(-1, -2)
    return gather(m, index, (*m.axes[:-2], m.axes[-1], m.axes[-2]))


def _diag(scope: Scope, v: Term) -> Term:
    v = _needs(v, 1, "diag")
    if axis_tools.size(v.axes) * v.axes[-1].size > MAX_DIAGONAL_CELLS:
        raise YrepError(
            f"diag of values over {axis_tools.describe(v.axes)} has more cells than the limit of "
            f"{MAX_DIAGONAL_CELLS}",
            "Multiply element by element instead, as in v * x.",
        )
    identity = np.eye(v.axes[-1].size)
    return computed(
        lambda values: values[..., None] * identity, [v], (*v.axes, _new_axis(len(identity), v.axes))
    )


def _cholesky(scope: Scope, m: Term) -> Term:
    m = _needs(m, 2, "cholesky")
    if m.axes[-1].size != m.axes[-2].size:
        raise YrepError(
            f"cholesky is given values over {axis_tools.describe(m.axes)}", "Give it a square matrix."
        )
    return computed(cholesky, [m], m.axes)


def _prepended(first: Floats, values: Floats) -> Floats:
    head = with_rank(first, values.ndim)
    rows = max(len(head), len(values))
    parts = [np.broadcast_to(part, (rows, *values.shape[1:-1], part.shape[-1])) for part in (head, values)]
    return np.concatenate(parts, axis=-1)


def _prepend(scope: Scope, a: Term, v: Term) -> Term:
    v = _needs(v, 1, "prepend")
    if a.axes:
        raise YrepError("prepend puts one number before a vector", "Write prepend(0, v).")
    axes = (*v.axes[:-1], _new_axis(v.axes[-1].size + 1, v.axes[:-1]))
    return computed(_prepended, [numeric(a), v], axes, pointwise="function")


FUNCTIONS = [
    entry("softmax(x)", "`exp(x)`, scaled to sum to 1 along its last dimension.", _softmax),
    entry("transpose(m)", "A matrix with its rows and columns exchanged.", _transpose),
    entry("diag(v)", "The diagonal matrix of a vector.", _diag),
    entry("cholesky(m)", "The lower Cholesky factor; NaN unless positive definite.", _cholesky),
    entry("prepend(a, v)", "The vector with a number before it, as for a reference category.", _prepend),
]
