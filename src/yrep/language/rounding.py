"""How far floating-point rounding can move a statistic, which decides what counts as a tie.

No one formula serves: the error of sd(y) scales with the size of y, that of var(y) with y times its
spread, and that of mean(y > c) with neither. So the statistic is recomputed with every intermediate
number shaken by up to 64 units of rounding, and the tolerance is how far it moves.
"""

import random
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from yrep.language.arrays import Array, Floats
from yrep.language.terms import Input, Term, in_order

TIE = 64 * float(np.finfo(np.float64).eps)
_SINGLE = 8 * float(np.finfo(np.float32).eps)
_TRIALS = 3
# Halves, quarters and so on down to this part of 1 are exact in float32.
_BINARY_PARTS = 16


def as_single(values: Floats) -> Floats:
    return values.astype(np.float32).astype(np.float64)


def rounding_error(
    terms: Sequence[Term], inputs: Mapping[Input, Array], decimal: Collection[Input] = ()
) -> list[Floats]:
    """A bound on the rounding error of each element of each term, at one draw.

    The inputs in `decimal` are values on a grid, such as tenths, that passed through float32.
    """
    ordered = in_order(terms)
    exact: dict[Term, Any] = {}
    errors = [np.zeros(1) for _ in terms]
    with np.errstate(all="ignore"):
        for term in ordered:
            if term.function is not None:
                exact[term] = term.function(*(exact[argument] for argument in term.arguments))
            else:
                exact[term] = term.value if term.constant else inputs[next(iter(term.inputs))]
        for trial in range(_TRIALS):
            shaken = dict(exact)
            for term in ordered:
                if term.function is not None and term.smooth:
                    shaken[term] = term.function(
                        *(_shake(a, shaken[a], trial, i) for i, a in enumerate(term.arguments))
                    )
                elif trial and term.function is None and any(each in decimal for each in term.inputs):
                    # Never all one way: between two data sets, most of these errors cancel.
                    shaken[term] = exact[term] * (1 + _SINGLE / TIE * _pattern(trial, 0, exact[term].shape))
            for i, term in enumerate(terms):
                moved = np.abs(shaken[term] - exact[term]).ravel()
                errors[i] = np.maximum(errors[i], np.where(np.isfinite(moved), moved, 0))
    return errors


def on_single_grid(data: Floats, others: Floats) -> bool:
    """Whether all these lie well apart on the data's scale, as tenths or shares do, and float32 moved some."""
    values = np.append(data, others)
    distinct = np.unique(values[np.isfinite(values)])
    apart = np.diff(distinct) > 1e-5 * np.abs(data[np.isfinite(data)]).max(initial=0)
    return bool(apart.all() and (distinct * _BINARY_PARTS % 1).any())


def _shake(term: Term, values: Any, trial: int, place: int) -> Any:
    # Literals stay put: the exponent of (y - mu)^2 has to remain whole.
    if term.kind != "number" or values.dtype.kind != "f" or (term.constant and values.size == 1):
        return values
    if trial == 0:
        # All one way, since the errors of equal values add up and do not cancel.
        return values * (1 + TIE / (1 + place))
    return values * (1 + _pattern(trial, place, values.shape))


def _pattern(trial: int, place: int, shape: tuple[int, ...]) -> Floats:
    return np.resize(np.roll(_noise(), 101 * trial + 37 * place), shape)


@cache
def _noise() -> Floats:
    generator = random.Random(0)
    return np.array([generator.uniform(-TIE, TIE) for _ in range(1021)])
