"""Arithmetic, and the functions of one number or date."""

from collections.abc import Callable
from functools import partial

import numpy as np

from yrep.errors import YrepError
from yrep.language.arrays import Array
from yrep.language.elementwise import apply
from yrep.language.registry import Function, entry
from yrep.language.scope import Scope
from yrep.language.terms import Term, constant, fixed_integer, numeric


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
