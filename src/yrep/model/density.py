"""The distribution of the record, and the functions of it that statistics may use."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import methodcaller
from typing import Any

import numpy as np

from yrep.errors import YrepError, located
from yrep.language import axes as axis_tools
from yrep.language.arrays import Array, Floats
from yrep.language.axes import Axes
from yrep.language.elementwise import apply
from yrep.language.terms import Input, Term, all_valid, computed, constant, numeric, substitute
from yrep.model import record_laws
from yrep.model.pointwise import breakpoints, linear
from yrep.model.recording import BoundStep, at_drawn_limit, limit_cells
from yrep.model.scopes import ModelScope
from yrep.spec.recording import ROUNDINGS

_NODES = 96
_MOST_EDGES = 200


def evaluated(function: str, distribution: Term, value: Term) -> Term:
    """expected, variance, cdf or logpdf of a variable."""
    parts = axis_tools.unflattened(value.axes)
    is_vector = axis_tools.size(distribution.axes) != axis_tools.size(value.axes)
    axes = distribution.axes if is_vector and function == "logpdf" else value.axes
    valid = None
    if axes == value.axes == distribution.axes:
        valid = all_valid([distribution.valid, value.valid])
    elif axes == value.axes:
        valid = value.valid
    if function in ("expected", "variance"):
        method = partial(
            _moment, "mean" if function == "expected" else function, parts if is_vector else axes, axes
        )
        return computed(method, [distribution], axes, valid=valid)
    method = partial(_at, function, parts if is_vector else axes, axes)
    # Shaking a count would put it outside the support.
    return computed(method, [distribution, value], axes, valid=valid, smooth=False)


def _full(result: Array, parts: Axes, axes: Axes) -> Floats:
    shape = np.broadcast_shapes(result.shape, (1, *axis_tools.shape(parts)))
    return np.broadcast_to(result, shape).reshape(-1, *axis_tools.shape(axes))


def _moment(name: str, parts: Axes, axes: Axes, distribution: Any) -> Floats:
    return _full(np.asarray(methodcaller(name)(distribution)), parts, axes)


def _at(name: str, parts: Axes, axes: Axes, distribution: Any, values: Floats) -> Floats:
    result = getattr(distribution, name)(values.reshape(len(values), *axis_tools.shape(parts)))
    return _full(np.asarray(result), axes, axes)


def _wrapped(build: Callable[..., Any], law: Term, terms: Sequence[Term]) -> Term:
    def wrap(inner: Any, *arrays: Array) -> Any:
        return build(inner, *(array.reshape(len(array), -1) for array in arrays))

    return computed(wrap, [law, *terms], law.axes, "distribution", valid=law.valid, smooth=False)


def record_law(distribution: Term, steps: Sequence[BoundStep], scope: ModelScope) -> Term:
    leaf = Input("outcome", scope.outcome.name)
    law = distribution
    # A limit that was drawn from the data is on their scale, so rounding is allowed for first.
    for step in sorted(steps, key=lambda each: each.kind == "event"):
        with located(step.step.where):
            if step.kind in ROUNDINGS:
                law = _wrapped(partial(record_laws.Rounded, mode=step.kind), law, [step.terms[""]])
            elif step.kind == "censor":
                law = _wrapped(record_laws.Censored, law, step.limits)
            elif step.kind == "event":
                assert scope.censored
                censored = at_drawn_limit(scope.leaf(scope.outcome), scope.censored, steps, scope)
                at_random = partial(record_laws.CensoredAtRandom, cells=limit_cells(steps, scope))
                law = _wrapped(at_random, law, [censored])
            elif (edges := breakpoints(step.terms[""], leaf, scope)) is not None and len(
                edges
            ) <= _MOST_EDGES:
                kind = record_laws.Reported if step.kind == "report" else record_laws.Included
                law = _stepwise(kind, law, step.terms[""], edges, leaf, scope)
            elif step.kind == "report":
                parts = linear(step.terms[""], leaf, scope)
                if not parts or not parts.keys() <= {0, None}:
                    raise _no_density("a report that is neither linear nor a step function")
                law = _wrapped(record_laws.Rescaled, law, [parts[0], parts.get(None, constant(0.0))])
            elif law is distribution:
                law = _smoothly_included(law, step.terms[""], leaf, scope)
            else:
                raise _no_density("a smooth probability of inclusion after another step")
    return law


def _no_density(what: str) -> YrepError:
    return YrepError(
        f"yrep has no density for {what}",
        "cdf, logpdf, log scores and `fit: mle` need one. Model the recorded value itself, or do without those.",
    )


def _stepwise(kind: Any, law: Term, term: Term, edges: list[Term], leaf: Input, scope: ModelScope) -> Term:
    def ranked(i: int, *points: Floats) -> Any:
        return np.sort(
            np.nan_to_num(np.broadcast_arrays(*points), nan=np.inf, posinf=np.inf, neginf=-np.inf), axis=0
        )[i]

    def between(low: Floats, high: Floats) -> Floats:
        low, high = np.broadcast_arrays(low, high)
        outside = np.where(np.isinf(low), high - 1 - np.abs(high), low + 1 + np.abs(low))
        return np.where(np.isinf(low) | np.isinf(high), np.nan_to_num(outside, nan=0), (low + high) / 2)

    zeros = constant(np.zeros(scope.records.size), (scope.records,))
    ordered = [apply(scope, partial(ranked, i), edges) for i in range(len(edges))]
    ends = [constant(-np.inf), *ordered, constant(np.inf)]
    points = [apply(scope, between, ends[:2])]
    for i, edge in enumerate(ordered, 1):
        points += [edge, apply(scope, between, ends[i : i + 2])]
    heights = [substitute(term, leaf, apply(scope, np.add, [point, zeros])) for point in points]
    return _wrapped(
        lambda inner, *a: kind(inner, a[: len(edges)], a[len(edges) :]), law, [*ordered, *heights]
    )


class _Weighted(record_laws.RecordLaw):
    """Holds what quadrature gave for the outcome itself, so it answers for no other value."""

    def __init__(self, inner: Any, chance: Array, total: Array, partial_total: Array) -> None:
        self.inner, self.chance, self.total, self.partial_total = inner, chance, total, partial_total

    def logpdf(self, x: Array) -> Floats:
        return np.asarray(self.inner.logpdf(x) + np.log(self.chance / self.total))

    def cdf(self, x: Array) -> Floats:
        return np.asarray(self.partial_total / self.total)

    def tail(self, x: Array, upper: bool, closed: bool) -> Floats:
        raise _no_density("another step after a smooth probability of inclusion")


def _smoothly_included(law: Term, chance: Term, leaf: Input, scope: ModelScope) -> Term:
    """The normalising integral by Gauss-Legendre quadrature over the quantiles."""
    if chance.kind == "condition":
        raise _no_density("this condition")
    records = (scope.records,)

    def quantile(node: float, distribution: Any, share: Floats) -> Floats:
        if distribution.discrete:
            raise _no_density("a smooth probability of including a count")
        return _full(np.asarray(distribution.ppf(node * share.reshape(len(share), -1))), records, records)

    def integral(share: Term) -> Term:
        total = constant(0.0)
        for node, weight in zip(*np.polynomial.legendre.leggauss(_NODES), strict=True):
            at = computed(partial(quantile, (node + 1) / 2), [law, share], records, smooth=False)
            height = numeric(substitute(chance, leaf, at))
            total = apply(scope, lambda t, h, w=weight / 2: t + w * h, [total, height], smooth=False)
        return apply(scope, np.multiply, [total, share], smooth=False)

    below = evaluated("cdf", law, scope.leaf(scope.outcome))
    return _wrapped(_Weighted, law, [chance, integral(constant(1.0)), integral(below)])
