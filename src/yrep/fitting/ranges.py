"""The range that the families demand of each parameter, and a map onto it from unbounded coordinates."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np

from yrep.errors import YrepError
from yrep.families import rules
from yrep.families.numerics import expit, log_softmax
from yrep.fitting.predictors import is_rearrangement
from yrep.language.arrays import Floats
from yrep.language.matrices import cholesky, diagonal
from yrep.language.terms import Term, in_order
from yrep.model.distributions import Argument, Law


class Range(NamedTuple):
    name: str
    # From (data sets, ..., coordinates) to values with `core_ndim` axes of their own, and back.
    value: Callable[[Floats], Floats]
    coordinates: Callable[[Floats], Floats]
    core_ndim: int = 0
    # The number of coordinates of one value whose last axis has this length.
    count: Callable[[int], int] = lambda size: size


def _simplex(u: Floats) -> Floats:
    return np.asarray(np.exp(log_softmax(np.insert(u, 0, 0.0, axis=-1))))


def _increasing(u: Floats) -> Floats:
    return np.cumsum(np.concatenate([u[..., :1], np.exp(u[..., 1:])], axis=-1), axis=-1)


def _unit_rows(u: Floats) -> Floats:
    """The Cholesky factor of a correlation matrix."""
    size = (1 + math.isqrt(1 + 8 * u.shape[-1])) // 2
    factor = np.tile(np.eye(size), (*u.shape[:-1], 1, 1))
    factor[..., *np.tril_indices(size, -1)] = np.sinh(u)
    return np.asarray(factor / np.linalg.norm(factor, axis=-1, keepdims=True))


def _of_unit_rows(factor: Floats) -> Floats:
    return np.asarray(
        np.arcsinh((factor / diagonal(factor)[..., None])[..., *np.tril_indices(factor.shape[-1], -1)])
    )


def _factor(u: Floats) -> Floats:
    size = math.isqrt(2 * u.shape[-1])
    return np.asarray(np.exp(u[..., :size, None]) * _unit_rows(u[..., size:]))


def _of_factor(factor: Floats) -> Floats:
    return np.concatenate([np.log(np.linalg.norm(factor, axis=-1)), _of_unit_rows(factor)], axis=-1)


def _squared(name: str, root: Range) -> Range:
    def value(u: Floats) -> Floats:
        factor = root.value(u)
        return np.asarray(factor @ factor.mT)

    return Range(name, value, lambda matrix: root.coordinates(cholesky(matrix)), 2, root.count)


REAL = Range("any number", np.positive, np.positive)
POSITIVE = Range("positive", np.exp, np.log)
UNIT = Range("between 0 and 1", expit, lambda p: np.log(p) - np.log1p(-p))
SIMPLEX = Range(
    "probabilities that sum to 1", _simplex, lambda p: np.log(p[..., 1:] / p[..., :1]), 1, lambda k: k - 1
)
INCREASING = Range(
    "increasing", _increasing, lambda c: np.concatenate([c[..., :1], np.log(np.diff(c))], axis=-1), 1
)
FACTOR = Range("a Cholesky factor", _factor, _of_factor, 2, lambda k: k * (k + 1) // 2)
COVARIANCE = _squared("a covariance matrix", FACTOR)
CORRELATION = _squared(
    "a correlation matrix", Range("", _unit_rows, _of_unit_rows, 2, lambda k: k * (k - 1) // 2)
)

_POSITIVE_RULES = (rules.POSITIVE, rules.POSITIVE_FINITE, rules.ABOVE_ZERO, rules.ABOVE_ZERO_FINITE)
_OF_RULE = {
    **dict.fromkeys([*_POSITIVE_RULES, rules.SCALES, rules.CONCENTRATIONS], POSITIVE),
    rules.PROBABILITY: UNIT,
    rules.SIMPLEX: SIMPLEX,
    rules.INCREASING: INCREASING,
    rules.COVARIANCE: COVARIANCE,
    rules.CORRELATION: CORRELATION,
    rules.FACTOR: FACTOR,
}
SCALE_NAMES = ("sigma", "scale")
_OF_COMBINATOR = {"p_zero": UNIT, "weight": UNIT, "weights": SIMPLEX}
_OF_FUNCTION = dict.fromkeys(["log", "log2", "log10", "sqrt"], POSITIVE) | {"_logit": UNIT}
_POSITIVE_PRIORS = ("half_normal", "half_student_t", "half_cauchy", "lognormal", "exponential", "gamma")
_OF_PRIOR = dict.fromkeys([*_POSITIVE_PRIORS, "inverse_gamma", "weibull"], POSITIVE)
_OF_PRIOR |= {"beta": UNIT, "dirichlet": SIMPLEX, "lkj": CORRELATION}


def ranges_of(laws: Sequence[Law], terms: Sequence[Term], priors: Mapping[str, Law]) -> dict[str, Range]:
    """For each parameter that has one. `terms` is all that the likelihood computes."""
    everything = in_order(terms)
    uses = Counter(argument for term in everything for argument in set(term.arguments))
    demands = [(name, _OF_PRIOR[law.name]) for name, law in priors.items() if law.name in _OF_PRIOR]
    for term in everything:
        if term.pointwise in _OF_FUNCTION:
            demands += _reaching(term.arguments[0], _OF_FUNCTION[term.pointwise])
        elif is_square(term) and uses[term.arguments[0]] == 1:
            # Its sign would not be identified.
            demands += _reaching(term.arguments[0], POSITIVE)
    for argument, rule in (pair for law in laws for pair in _ruled(law)):
        if wanted := _OF_RULE.get(rule) if rule else _OF_COMBINATOR.get(argument.name):
            demands += _reaching(argument.term, wanted)
        if argument.name in SCALE_NAMES:
            demands += _variance_components(argument.term)
    order = [POSITIVE, UNIT]
    return dict(sorted(demands, key=lambda each: order.index(each[1]) if each[1] in order else len(order)))


def refuse_whole_numbers(laws: Sequence[Law], known: Collection[str]) -> None:
    for law in laws:
        for argument, rule in _ruled(law):
            names = [name for role, name in sorted(argument.term.inputs) if role == "parameter"]
            if rule in (rules.COUNT, rules.WHOLE) and (
                names := [name for name in names if name not in known]
            ):
                with law.expression.locating(argument.node):
                    raise YrepError(
                        f"`{names[0]}` is not a column, and `mle` cannot estimate a whole number",
                        f"Give it in the data, or in a line of the model, as in {names[0]} = 10.",
                    )


def _ruled(law: Law) -> Iterator[tuple[Argument, rules.Rule | None]]:
    known = {each.names[0]: each.rule for each in law.form.parameters} if law.form else {}
    yield from ((argument, known.get(argument.name)) for argument in law.arguments)
    for inner in law.inner:
        yield from _ruled(inner)


def _reaching(term: Term, wanted: Range) -> Iterator[tuple[str, Range]]:
    """The parameters that must lie in a range for the term to lie in this one."""
    if not term.uses("parameter"):
        return
    if term.function is None:
        if len(term.axes) >= wanted.core_ndim:
            yield min(term.inputs).name, wanted
    elif is_rearrangement(term):
        yield from _reaching(term.arguments[0], wanted)
    elif _is_choice(term):
        for argument in (each for each in term.arguments if each.kind == "number"):
            is_share = wanted is SIMPLEX and argument.axes == term.axes[:-1]
            yield from _reaching(argument, UNIT if is_share else wanted)
    elif term.pointwise == "subtract" and wanted is UNIT and _is(term.arguments[0], 1):
        yield from _reaching(term.arguments[1], UNIT)
    elif term.pointwise in ("multiply", "divide") and wanted in (POSITIVE, UNIT) and _can_be_positive(term):
        for argument in term.arguments:
            yield from _reaching(argument, POSITIVE)


def _variance_components(scale: Term) -> Iterator[tuple[str, Range]]:
    """The v of sqrt(se^2 + v). Only the sum need be positive, but below 0 the likelihood has no bound."""
    if scale.pointwise == "sqrt" and scale.arguments and scale.arguments[0].pointwise == "add":
        for known, other in permutations(scale.arguments[0].arguments):
            if known.constant and _can_be_positive(known) and (other.function is None or other.lookup):
                yield from _reaching(other, POSITIVE)


def _is_choice(term: Term) -> bool:
    """Whether each element is one of the arguments': a list, where(), or a look-up by the outcome's past."""
    is_list = len(term.axes) > max(len(each.axes) for each in term.arguments)
    chooses = term.arguments[0].kind == "condition" or term.arguments[-1].kind == "internal"
    return term.pointwise == "function" and (is_list or chooses)


def _can_be_positive(term: Term) -> bool:
    """Whether a factor is positive everywhere once the parameters that it shows are."""
    if term.constant:
        return not (term.value < 0).any()
    if term.function is None:
        return term.uses("parameter")
    if is_rearrangement(term) or term.pointwise in ("multiply", "divide"):
        return all(map(_can_be_positive, term.arguments))
    return term.pointwise in ("exp", "sqrt", "absolute", "square", "_inv_logit", "_softplus") or (
        term.pointwise == "_power" and (is_square(term) or _can_be_positive(term.arguments[0]))
    )


def is_square(term: Term) -> bool:
    return term.pointwise == "square" or (term.pointwise == "_power" and _is(term.arguments[1], 2))


def _is(term: Term, number: float) -> bool:
    return term.constant and bool((term.value == number).all())
