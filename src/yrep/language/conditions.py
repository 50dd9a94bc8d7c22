"""Comparisons and logic, in which a missing value is neither true nor false."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from yrep.errors import YrepError, listing
from yrep.language import labels
from yrep.language.arrays import Array
from yrep.language.elementwise import apply
from yrep.language.registry import entry
from yrep.language.scope import Scope
from yrep.language.terms import Kind, Term, computed, numeric

_ONE_OF = "Write g in [1, 2]. For the effect of a group, give the model a line such as u[g] ~ normal(0, tau)."


def undecided(result: Array, *operands: Array) -> Array:
    """NaN wherever an operand is missing, so that a NaN never passes for `false`."""
    for operand in operands:
        kind = operand.dtype.kind
        if operand.size and (kind in "UM" or (kind == "f" and np.isnan(operand.min()))):
            missing = labels.is_missing(operand)
            result = np.where(missing, np.nan, result) if missing.any() else result
    return result


def _compare(operator: np.ufunc, a: Array, b: Array) -> Array:
    return undecided(operator(a, b), a, b)


def _comparison(operator: np.ufunc, scope: Scope, a: Term, b: Term) -> Term:
    a, b = _like(a, b), _like(b, a)
    if a.kind == b.kind == "text":
        if operator not in (np.equal, np.not_equal):
            raise YrepError("text has no order", "Compare it with == or !=, or use `in [...]`.")
        a, b = _noting_absence(a, b), _noting_absence(b, a)
    else:
        a, b = numeric(a), numeric(b)
    return apply(
        scope, partial(_compare, operator), [a, b], "condition", smooth=False, pointwise=operator.__name__
    )


def _like(term: Term, other: Term) -> Term:
    """A constant in the terms of what it is compared with."""
    if term.kind == "text" and other.levels:
        codes = labels.find(term.value, np.array(other.levels))
        if (codes < 0).any():
            raise YrepError(
                f'there is no category "{term.value[codes < 0][0]}"', f"Use {listing(other.levels)}."
            )
        return replace(term, kind="number", value=codes, lookup=None)
    if term.kind == "text" and other.kind == "date":
        try:
            return replace(term, kind="date", value=term.value.astype("M8[us]"), lookup=None)
        except ValueError:
            raise YrepError("this text is not a date", 'Write dates as "2024-12-31".') from None
    if term.kind == "number" and other.kind == "date" and not term.axes:
        raise YrepError("a date is compared with a number", 'Write "2024-12-31", or use year(date).')
    if term.constant and term.kind == "number" and other.single and not term.single:
        # Otherwise y == 0.1 would be false, and y > 0.1 true, for a stored float32 0.1.
        with np.errstate(over="ignore"):
            return replace(term, value=term.value.astype(np.float32), lookup=None)
    return term


def _noting_absence(term: Term, other: Term) -> Term:
    if term.axes or not other.axes or not (term.constant and other.constant) or term.value[0] in other.value:
        return term
    known = listing(labels.as_text(labels.factorize(other.value.ravel())[0]), 5)
    return term.noting(f'no record has the label "{term.value[0]}" (labels: {known})')


def is_binary(term: Term) -> bool:
    """Whether fixed numbers are all 0, 1 or missing."""
    return term.constant and bool(((term.value == 0) | (term.value == 1) | np.isnan(term.value)).all())


def condition(term: Term) -> Term:
    """A term as a condition: a number holds where it is not 0."""
    if term.kind == "condition":
        return term
    if term.constant and not is_binary(numeric(term)):
        name = term.column or "x"
        found = listing(labels.as_text(labels.factorize(term.value.ravel())[0]), 4)
        raise YrepError(
            f"a condition is needed, but {f'`{name}` holds' if term.column else 'this is'} {found}",
            f"Write a comparison, such as {name} == 2 or {name} > 0.",
        )
    details = {"valid": term.valid, "smooth": False, "pointwise": "function"}
    return computed(_nonzero, [numeric(term)], term.axes, "condition", **details)


def _nonzero(values: Array) -> Array:
    return undecided(values != 0, values)


def _and(a: Array, b: Array) -> Array:
    if a.dtype == b.dtype == bool:
        return np.asarray(a & b)
    product = a * b
    return np.where((a == 0) | (b == 0), 0.0, product) if np.isnan(product).any() else product


def _or(a: Array, b: Array) -> Array:
    return a | b if a.dtype == b.dtype == bool else np.where((a == 1) | (b == 1), 1.0, a + b)


def _not(x: Array) -> Array:
    return ~x if x.dtype == bool else 1 - x


def _logic(function: Callable[..., Array], scope: Scope, **terms: Term) -> Term:
    name = function.__name__.lstrip("_")
    bare = [term for term in terms.values() if term.constant and not term.axes]
    if len(bare) < len(terms) and any(term.kind != "condition" for term in bare):
        raise YrepError(f"one side of `{name}` is a bare value", _ONE_OF)
    return apply(
        scope,
        function,
        [condition(terms[k]) for k in sorted(terms)],
        "condition",
        smooth=False,
        pointwise=name,
    )


def both(scope: Scope, a: Term, b: Term) -> Term:
    return _logic(_and, scope, a=a, b=b)


def _choose(c: Array, a: Array, b: Array) -> Array:
    holds = c if c.dtype == bool else c == 1
    if a.dtype == b.dtype == np.float64:
        # np.where branches at each value, and the processor cannot foresee a condition on replicates.
        bits = (a.view(np.int64) ^ b.view(np.int64)) * holds
        bits ^= b.view(np.int64)
        return undecided(bits.view(np.float64), c)
    chosen = np.where(holds, a, b)
    return np.where(np.isnan(c), "", chosen) if chosen.dtype.kind == "U" else undecided(chosen, c)


def _where(scope: Scope, c: Term, a: Term, b: Term) -> Term:
    if a.kind == b.kind == "text":
        if not c.constant:
            raise YrepError("text cannot change from draw to draw", "Choose between numbers instead.")
        return apply(scope, _choose, [condition(c), a, b], "text")
    kind: Kind = "condition" if a.kind == b.kind == "condition" else "number"
    return apply(scope, _choose, [condition(c), numeric(a), numeric(b)], kind, smooth=kind == "number")


def _predicate(function: Callable[[Array], Array], scope: Scope, x: Term) -> Term:
    operand = x if function is labels.is_missing else numeric(x)
    return apply(scope, function, [operand], "condition", smooth=False)


OPERATORS = [
    entry("<(a, b)", "", partial(_comparison, np.less)),
    entry("<=(a, b)", "", partial(_comparison, np.less_equal)),
    entry(">(a, b)", "", partial(_comparison, np.greater)),
    entry(">=(a, b)", "", partial(_comparison, np.greater_equal)),
    entry("==(a, b)", "", partial(_comparison, np.equal)),
    entry("!=(a, b)", "", partial(_comparison, np.not_equal)),
    entry("and(a, b)", "", partial(_logic, _and)),
    entry("or(a, b)", "", partial(_logic, _or)),
    entry("not(x)", "", partial(_logic, _not)),
]

FUNCTIONS = [
    entry("where(c, a, b)", "`a` where the condition holds, else `b`.", _where),
    entry("isnan(x)", "Whether a value is missing or NaN.", partial(_predicate, labels.is_missing)),
    entry("isinf(x)", "Whether a value is infinite.", partial(_predicate, np.isinf)),
    entry("isfinite(x)", "Whether a value is neither infinite nor NaN.", partial(_predicate, np.isfinite)),
]
