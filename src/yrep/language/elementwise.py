"""Operators and functions that work element by element."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from yrep.errors import YrepError, listing
from yrep.language import labels
from yrep.language.alignment import align
from yrep.language.arrays import Array, Ints
from yrep.language.axes import Axes, size
from yrep.language.registry import Function, entry
from yrep.language.scope import Scope
from yrep.language.terms import Kind, Term, all_valid, computed, constant, fixed_integer, gather, numeric

_ONE_OF = "Write g in [1, 2]. For the effect of a group, give the model a line such as u[g] ~ normal(0, tau)."


def apply(
    scope: Scope, function: Callable[..., Array], terms: Sequence[Term], kind: Kind = "number", **details: Any
) -> Term:
    details.setdefault("pointwise", "function")
    axes, aligned = align(terms, scope.records, scope.line_axes)
    if shared := _shared_lookup(aligned):
        # Arithmetic on a few groups, then one look-up, is cheaper than arithmetic on every record.
        sources = [term.lookup[0] if term.lookup else term for term in aligned]
        return gather(apply(scope, function, sources, kind, **details), shared[0], axes)
    valid = all_valid(None if t.valid is None else with_rank(t.valid, len(axes) + 1) for t in aligned)
    if valid is not None:
        valid = np.broadcast_to(valid, (1, *(axis.size for axis in axes)))
    broadcasting = partial(broadcast, function, len(axes) + 1)
    return computed(broadcasting, aligned, axes, kind, valid=valid, **details)


def _shared_lookup(terms: Sequence[Term]) -> tuple[Ints, Axes] | None:
    arrays = [term for term in terms if term.axes]
    lookups = [term.lookup for term in arrays if term.lookup and term.valid is None and not term.constant]
    if not arrays or len(lookups) < len(arrays):
        return None
    source, index = lookups[0]
    same = all(other.axes == source.axes and np.array_equal(at, index) for other, at in lookups[1:])
    return (index, source.axes) if same and 1 < size(source.axes) < index.size else None


def with_rank(values: Array, rank: int) -> Array:
    return values if values.ndim == rank else values.reshape(-1, *[1] * (rank - 1))


def broadcast(function: Callable[..., Array], rank: int, *arrays: Array) -> Array:
    return function(*(with_rank(array, rank) for array in arrays))


def _arithmetic(function: Callable[..., Array], scope: Scope, *, smooth: bool = True, **terms: Term) -> Term:
    operands = [numeric(terms[name]) for name in sorted(terms)]
    return apply(
        scope, function, operands, smooth=smooth, pointwise=getattr(function, "__name__", "function")
    )


def _power(base: Array, exponent: Array) -> Array:
    # pow takes a hundred times as long as a product where the base is negative.
    if exponent.size != 1 or (whole := exponent.item()) not in (2, 3, 4):
        return np.asarray(np.power(base, exponent))
    square = np.square(base)
    return square if whole == 2 else np.multiply(square, base if whole == 3 else square, out=square)


def _floored_quotient(scope: Scope, a: Term, b: Term) -> Term:
    if scope.line_axes is not None and not b.constant:
        raise YrepError("// divides, here by a parameter", "Start a comment with #; or write floor(a / b).")
    return _arithmetic(np.floor_divide, scope, smooth=False, a=a, b=b)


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
    chosen = np.where(c if c.dtype == bool else c == 1, a, b)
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


def _round(scope: Scope, x: Term, digits: Term | None = None) -> Term:
    decimals = max(-308, min(308, fixed_integer(digits, "the number of digits"))) if digits else 0
    return _arithmetic(lambda x: x.round(decimals), scope, smooth=False, x=x)


def _clip(scope: Scope, x: Term, low: Term, high: Term) -> Term:
    return apply(scope, np.clip, [numeric(x), numeric(low), numeric(high)])


def _logit(p: Array) -> Array:
    return np.asarray(np.log(p / (1 - p)))


def _inv_logit(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


def _softplus(x: Array) -> Array:
    return np.asarray(np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x))))


def _special(name: str, x: Array) -> Array:
    import scipy.special

    return np.asarray(getattr(scipy.special, name)(x))


def _calendar(field: str, dates: Array) -> Array:
    months = dates.astype("M8[M]").astype(np.int64)
    days = dates.astype("M8[D]").astype(np.int64)
    fields = {"year": months // 12 + 1970, "month": months % 12 + 1, "weekday": (days + 3) % 7 + 1}
    return np.where(np.isnat(dates), np.nan, fields[field])


def _date_part(field: str, scope: Scope, date: Term) -> Term:
    if date.kind != "date":
        raise YrepError(f"{field} needs dates", "Give it a column of dates.")
    return apply(scope, partial(_calendar, field), [date])


def _smooth(signature: str, summary: str, function: Callable[..., Array]) -> Function:
    return entry(signature, summary, partial(_arithmetic, function))


def _stepped(signature: str, summary: str, function: Callable[..., Array]) -> Function:
    return entry(signature, summary, partial(_arithmetic, function, smooth=False))


CONSTANTS = {
    "pi": constant(np.pi),
    "inf": constant(np.inf),
    **dict.fromkeys(["true", "True", "TRUE"], constant(True)),
    **dict.fromkeys(["false", "False", "FALSE"], constant(False)),
}

OPERATORS = [
    _smooth("+(a, b)", "", np.add),
    _smooth("-(a, b)", "", np.subtract),
    _smooth("*(a, b)", "", np.multiply),
    _smooth("/(a, b)", "", np.divide),
    _smooth("^(a, b)", "", _power),
    _smooth("negative(x)", "", np.negative),
    entry("//(a, b)", "", _floored_quotient),
    _stepped("%(a, b)", "", np.mod),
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
    _smooth("abs(x)", "Absolute value.", np.abs),
    _stepped("sign(x)", "-1, 0 or 1.", np.sign),
    _smooth("sqrt(x)", "Square root.", np.sqrt),
    _smooth("square(x)", "`x^2`.", np.square),
    _smooth("pow(a, b)", "`a^b`.", _power),
    _smooth("exp(x)", "Exponential.", np.exp),
    _smooth("expm1(x)", "`exp(x) - 1`, accurate near 0.", np.expm1),
    _smooth("log(x)", "Natural logarithm.", np.log),
    _smooth("log1p(x)", "`log(1 + x)`, accurate near 0.", np.log1p),
    _smooth("log2(x)", "Logarithm to base 2.", np.log2),
    _smooth("log10(x)", "Logarithm to base 10.", np.log10),
    _smooth("softplus(x)", "`log(1 + exp(x))`, without overflow.", _softplus),
    _smooth("logit(p)", "`log(p / (1 - p))`.", _logit),
    _smooth("inv_logit(x)", "`1 / (1 + exp(-x))`.", _inv_logit),
    _smooth("probit(p)", "Standard normal quantile.", partial(_special, "ndtri")),
    _smooth("inv_probit(x)", "Standard normal distribution function.", partial(_special, "ndtr")),
    _smooth("erf(x)", "Error function.", partial(_special, "erf")),
    _smooth("lgamma(x)", "Logarithm of the gamma function.", partial(_special, "gammaln")),
    _smooth("sin(x)", "Sine, of radians.", np.sin),
    _smooth("cos(x)", "Cosine.", np.cos),
    _smooth("tan(x)", "Tangent.", np.tan),
    _smooth("asin(x)", "Inverse sine.", np.arcsin),
    _smooth("acos(x)", "Inverse cosine.", np.arccos),
    _smooth("atan(x)", "Inverse tangent.", np.arctan),
    _smooth("atan2(a, b)", "The angle of the point (b, a).", np.arctan2),
    _smooth("sinh(x)", "Hyperbolic sine.", np.sinh),
    _smooth("cosh(x)", "Hyperbolic cosine.", np.cosh),
    _smooth("tanh(x)", "Hyperbolic tangent.", np.tanh),
    _stepped("floor(x)", "The whole number at or below.", np.floor),
    _stepped("ceil(x)", "The whole number at or above.", np.ceil),
    entry("round(x, digits=)", "To `digits` decimals (default 0); halves go to the even side.", _round),
    _smooth("minimum(a, b)", "The smaller of two; also `min(a, b)`.", np.minimum),
    _smooth("maximum(a, b)", "The larger of two; also `max(a, b)`.", np.maximum),
    entry("clip(x, low, high)", "`x`, held between two limits.", _clip),
    entry("where(c, a, b)", "`a` where the condition holds, else `b`.", _where),
    entry("isnan(x)", "Whether a value is missing or NaN.", partial(_predicate, labels.is_missing)),
    entry("isinf(x)", "Whether a value is infinite.", partial(_predicate, np.isinf)),
    entry("isfinite(x)", "Whether a value is neither infinite nor NaN.", partial(_predicate, np.isfinite)),
    entry("year(date)", "The year of a date.", partial(_date_part, "year")),
    entry("month(date)", "Its month, from 1.", partial(_date_part, "month")),
    entry("weekday(date)", "Its day of the week, from 1 for Monday.", partial(_date_part, "weekday")),
]

# Other languages' names for the same functions.
SYNONYMS = {
    **dict.fromkeys(["expit", "sigmoid", "invlogit", "ilogit", "plogis"], "inv_logit"),
    **dict.fromkeys(["Phi", "pnorm"], "inv_probit"),
    "qlogis": "logit",
    "qnorm": "probit",
    "log1p_exp": "softplus",
    "pmin": "minimum",
    "pmax": "maximum",
    "ceiling": "ceil",
    "ifelse": "where",
    "arcsin": "asin",
    "arccos": "acos",
    "arctan": "atan",
    "arctan2": "atan2",
}
