"""Pearson residuals at a boundary, where a record is fitted exactly and its variance is 0.

There (y - mu)^2 / variance is 0 / 0, and its limit is 0. Were it undefined, the replicates with the fewest
degrees of freedom would drop out of the p-value.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from yrep.fitting.predictors import is_rearrangement
from yrep.fitting.ranges import is_square
from yrep.language.arrays import Floats
from yrep.language.elementwise import with_rank
from yrep.language.terms import Term, in_order


class WithLimits:
    """Rewrites terms so that their Pearson residuals take that limit. What they share stays shared."""

    def __init__(self) -> None:
        self._new: dict[Term, Term] = {}

    def __call__(self, root: Term) -> Term:
        new = self._new
        for term in (each for each in in_order([root]) if each not in new):
            arguments = tuple(new[argument] for argument in term.arguments)
            new[term] = term if arguments == term.arguments else replace(term, arguments=arguments)
            if term.function and _is_pearson(term):
                new[term] = replace(new[term], function=partial(_at_limit, term.function))
        return new[root]


def _is_pearson(term: Term) -> bool:
    """A squared residual over a variance, or a residual over the root of one."""
    if term.pointwise != "divide" or not term.arguments[1].uses("parameter"):
        return False
    above, below = map(_before_layout, term.arguments)
    if not above.constant and is_square(above) and not is_square(below):
        above = _before_layout(above.arguments[0])
    elif below.pointwise != "sqrt":
        return False
    return above.pointwise == "subtract" and above.uses("outcome") and above.uses("parameter")


def _before_layout(term: Term) -> Term:
    return _before_layout(term.arguments[0]) if is_rearrangement(term) else term


def _at_limit(divide: Callable[[Floats, Floats], Floats], above: Floats, below: Floats) -> Floats:
    ratio = divide(above, below)
    if below.all():
        return ratio
    return np.where((with_rank(above, ratio.ndim) == 0) & (with_rank(below, ratio.ndim) == 0), 0, ratio)
