"""Parts of a graph that can be computed for a few records at a time, and their structure in one leaf."""

from collections.abc import Sequence

import numpy as np

from yrep.errors import YrepError
from yrep.language.arrays import Array
from yrep.language.elementwise import apply
from yrep.language.scope import Scope
from yrep.language.terms import Input, Term, constant, gather, in_order

_COMPARISONS = ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")
_INVERSES: dict[str, list[np.ufunc]] = {
    "absolute": [np.positive, np.negative],
    "log": [np.exp],
    "exp": [np.log],
    "sqrt": [np.square],
}
# Each abs() doubles them.
_MOST_SOLUTIONS = 64

_Sum = dict[int | None, Term]


def split_at(roots: Sequence[Term], leaf: Input, lags: bool) -> tuple[list[Term], list[Term]]:
    """The terms that must be recomputed with the leaf, in order, and the arguments that they start from."""
    inner = [t for t in in_order(roots) if leaf in t.inputs or (t.kind == "distribution" and t.function)]
    for term in inner:
        if term.function and not term.pointwise and not (lags and term.shift and term.shift[0] > 0):
            if lags and term.shift:
                problem = f"`{leaf.name}` has a lag of {term.shift[0]} in its own line"
                raise YrepError(problem, "A record can depend only on earlier ones: use lags of 1 or more.")
            raise YrepError(
                f"`{leaf.name}` is used in a way that spans records",
                "Use it record by record here, without reductions; `simulate:` can state the rest.",
            )
    wanted = [*roots, *(argument for term in inner for argument in term.arguments)]
    recomputed = set(inner)
    return inner, [term for term in dict.fromkeys(wanted) if term not in recomputed]


def linear(term: Term, leaf: Input, scope: Scope) -> _Sum | None:
    """The term as a sum: the coefficient of the leaf at each lag, and under None the rest. None if it is not."""
    return _sums(term, leaf, scope)[term]


def _sums(root: Term, leaf: Input, scope: Scope) -> dict[Term, _Sum | None]:
    """Each term once, without recursion: a model's lines can share terms, and nest thousands deep."""
    sums: dict[Term, _Sum | None] = {}
    for term in in_order([root]):
        if leaf not in term.inputs:
            sums[term] = {None: term}
        elif term.function is None:
            sums[term] = {0: constant(1.0)}
        else:
            sums[term] = _combined(term, sums[term.arguments[0]], sums[term.arguments[-1]], scope)
    return sums


def _combined(term: Term, first: _Sum | None, last: _Sum | None, scope: Scope) -> _Sum | None:
    if first is None or last is None:
        return None
    if term.shift:
        steps, earlier = term.shift
        moved = {k: gather(part, earlier, term.axes) if part.axes else part for k, part in first.items()}
        return {None if k is None else k + steps: part for k, part in moved.items()}
    if term.pointwise in ("negative", "subtract"):
        last = {k: apply(scope, np.negative, [part]) for k, part in last.items()}
    if term.pointwise == "negative":
        return last
    if term.pointwise in ("add", "subtract"):
        return first | last | {k: apply(scope, np.add, [first[k], last[k]]) for k in first if k in last}
    if term.pointwise == "multiply" and first.keys() == {None}:
        first, last = last, first
    if term.pointwise in ("multiply", "divide") and last.keys() == {None}:
        return {k: apply(scope, getattr(np, term.pointwise), [part, last[None]]) for k, part in first.items()}
    return None


def breakpoints(term: Term, leaf: Input, scope: Scope) -> list[Term] | None:
    """The values of the leaf between which the term is constant, or None if it is not a step function."""
    equations: list[tuple[Term, Term]] = []
    reached = {term}
    for each in reversed(in_order([term])):
        if each not in reached or leaf not in each.inputs:
            continue
        if each.pointwise in _COMPARISONS:
            a, b = each.arguments
            equations.append((a, b) if leaf not in b.inputs else (b, a))
        elif each.pointwise == "cut":
            edges = each.function.keywords["inner_edges"]  # type: ignore[union-attr]
            equations += [(each.arguments[0], constant(float(edge))) for edge in edges]
        elif each.pointwise:
            reached.update(each.arguments)
        else:
            return None
    sums, points = _sums(term, leaf, scope), []
    for side, value in reversed(equations):
        if leaf in value.inputs or (found := _solutions(side, value, leaf, sums, scope)) is None:
            return None
        points += found
    return points


def _solutions(
    side: Term, value: Term, leaf: Input, sums: dict[Term, _Sum | None], scope: Scope
) -> list[Term] | None:
    """Where `side` equals `value`, for the functions that can be undone."""
    values = [value]
    while not ((parts := sums[side]) and parts.keys() <= {0, None}):
        if side.pointwise in ("multiply", "divide") and leaf not in side.arguments[1].inputs:
            undo = np.divide if side.pointwise == "multiply" else np.multiply
            values = [apply(scope, undo, [each, side.arguments[1]]) for each in values]
        elif side.pointwise in _INVERSES and len(values) <= _MOST_SOLUTIONS:
            values = [apply(scope, undo, [each]) for each in values for undo in _INVERSES[side.pointwise]]
        else:
            return None
        side = side.arguments[0]
    rest = parts.get(None, constant(0.0))
    return [apply(scope, _solved, [each, rest, parts[0]]) for each in values]


def _solved(value: Array, rest: Array, coefficient: Array) -> Array:
    return np.asarray((value - rest) / coefficient)
