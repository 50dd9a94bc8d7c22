"""Cuts a log density where it stops being linear in the coordinates, which is at its linear predictors.

What follows the cut works record by record, so one shift of a predictor gives every record's derivative. What
precedes it is a matrix. The derivatives then cost a few evaluations of the density, however many coefficients
there are.
"""

from collections.abc import Mapping
from functools import partial

import numpy as np

from yrep.language import axes as axis_tools
from yrep.language.arrays import Array, Floats
from yrep.language.elementwise import broadcast
from yrep.language.terms import Input, Term, _reshape, _take, computed, in_order, supplied

COORDINATES = Input("parameter", "")


def is_rearrangement(term: Term) -> bool:
    return getattr(term.function, "func", None) in (_take, _reshape)


def _broadcasts(term: Term) -> bool:
    return getattr(term.function, "func", None) is broadcast


class Cut:
    """`density` is the log density in terms of one leaf for each of the `predictors`."""

    def __init__(self, density: Term, data: Mapping[Input, Array], n_coordinates: int) -> None:
        self._rows = density.axes
        # Each leaf's term, and whether it has values of its own for each record.
        self.predictors: dict[Input, tuple[Term, bool]] = {}
        self._cut: dict[tuple[Term, bool], Term] = {}
        spread: dict[Term, Term] = {}
        for term in in_order([density]):
            spread[term] = _looked_up_first(term, [spread[argument] for argument in term.arguments])
        self._linear = _linear_terms(spread[density], data, n_coordinates)
        self.density = self._visit(spread[density], by_record=True)

    def _visit(self, term: Term, by_record: bool) -> Term:
        """`by_record` says that a value of one record can reach no other record's density."""
        rows = self._rows
        by_record = by_record and bool(rows) and term.axes[: len(rows)] == rows
        if COORDINATES not in term.inputs:
            return term
        if (term, by_record) not in self._cut:
            is_parameter = term.arguments[0].function is None and len(term.arguments) == 1
            if term in self._linear and (by_record or is_parameter or axis_tools.size(term.axes) == 1):
                leaf = Input("parameter", str(len(self.predictors)))
                self.predictors[leaf] = term, by_record
                self._cut[term, by_record] = supplied(leaf, term.axes)
            else:
                of_law = any(each.kind == "distribution" for each in (term, *term.arguments))
                keeps = [
                    of_law or _broadcasts(term) or (bool(term.pointwise) and len(each.axes) > len(rows))
                    for each in term.arguments
                ]
                arguments = [
                    self._visit(a, by_record and k) for a, k in zip(term.arguments, keeps, strict=True)
                ]
                self._cut[term, by_record] = _with(term, arguments)
        return self._cut[term, by_record]


def _with(term: Term, arguments: list[Term]) -> Term:
    assert term.function
    return computed(term.function, arguments, term.axes, term.kind, pointwise=term.pointwise)


def _looked_up_first(term: Term, arguments: list[Term]) -> Term:
    """exp(a)[g] as exp(a[g]), which has one predictor however many groups there are."""
    if COORDINATES not in term.inputs or not arguments:
        return term
    inner = arguments[0]
    if not (
        is_rearrangement(term)
        and _broadcasts(inner)
        and {a.axes for a in inner.arguments} - {()} == {inner.axes}
    ):
        return _with(term, arguments)
    assert isinstance(inner.function, partial)
    function = partial(broadcast, inner.function.args[0], len(term.axes) + 1)
    moved = [_looked_up(term, each) if each.axes else each for each in inner.arguments]
    return computed(function, moved, term.axes, inner.kind, pointwise=inner.pointwise)


def _looked_up(lookup: Term, source: Term) -> Term:
    return _looked_up_first(lookup, [source]) if COORDINATES in source.inputs else _with(lookup, [source])


def _linear_terms(root: Term, data: Mapping[Input, Array], n_coordinates: int) -> set[Term]:
    """Found by trial: a linear f has f(u) + f(v) + f(-u - v) = 3 f(0), at small and at huge u and v."""
    u, v = np.random.default_rng(0).standard_normal((2, n_coordinates))
    trials = np.concatenate([[0 * u], *(scale * np.array([u, v, -u - v]) for scale in (1, 1e30))])
    values: dict[Term, Floats] = {}
    for term in in_order([root]):
        if term.function is None or term.constant:
            values[term] = term.value if term.constant else {**data, COORDINATES: trials}[min(term.inputs)]
        elif COORDINATES not in term.inputs or (
            term.kind == "number" and set(term.arguments) <= values.keys()
        ):
            with np.errstate(all="ignore"):
                value = term.function(*(values[argument] for argument in term.arguments))
                if COORDINATES not in term.inputs or (
                    _is_linear(value[0], value[1:4]) and _is_linear(value[0], value[4:])
                ):
                    values[term] = value
    return {term for term in values if COORDINATES in term.inputs}


def _is_linear(origin: Floats, three: Floats) -> bool:
    # A missing predictor is NaN, and the log of no exposure infinite, whatever the coordinates.
    fixed = (np.isnan(origin) & ~np.isfinite(three).any(axis=0)) | (three == origin).all(axis=0)
    error = np.where(fixed, 0, np.abs(three.sum(axis=0) - 3 * origin))
    size = np.where(fixed, 0, np.abs(three)).max()
    return bool(np.isfinite(size) and (error <= 1e-12 * size).all())
