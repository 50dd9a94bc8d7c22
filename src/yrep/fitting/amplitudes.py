"""Fits `a * exp(b * year)` as `a0 * exp(b * (year - 1990))`, and likewise powers.

The two are one model. In the first, a must change by powers of ten to make up for a small change in b, and
Newton's method cannot follow so narrow and curved a ridge. In the second, a0 has the size of the data.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from yrep.fitting.predictors import is_rearrangement
from yrep.language import axes as axis_tools
from yrep.language.arrays import Floats, Ints
from yrep.language.axes import Axes
from yrep.language.program import Program
from yrep.language.terms import Input, Term, computed, constant, in_order

_PRODUCTS, _SUMS = ("multiply", "divide", "negative"), ("add", "subtract", "negative")
# Beyond this, or its reciprocal, a product with a number of ordinary size overflows or loses digits.
_HUGE = 1e290


def rescaled(
    densities: Mapping[str, Term], axes: Mapping[str, Axes], scalable: Collection[str]
) -> tuple[dict[str, Term], dict[str, Term]]:
    """The densities with their columns moved, and for some of `scalable`, what turns its a0 back into a.

    That factor is NaN where the model as it was written is beyond floating point.
    """
    terms = in_order(densities.values())
    users: dict[Term, list[Term]] = defaultdict(list)
    for term in terms:
        for argument in term.arguments:
            users[argument].append(term)
    uses = _uses(terms, users)
    rng = np.random.default_rng(0)
    trial = {Input("parameter", n): rng.uniform(1, 2, (1, *axis_tools.shape(a))) for n, a in axes.items()}
    moves: dict[tuple[Term, int], Term] = {}
    factors: dict[str, Term] = {}
    taken: set[Term] = set()
    n_uses = {name: np.zeros(axis_tools.size(own), int) for name, own in axes.items()}
    for name, elements in uses.values():
        # An element that comes up for many records is counted once.
        n_uses[name][elements] += 1
    for use, (name, elements) in uses.items():
        if name not in scalable or use in taken or (n_uses[name][elements] > 1).any():
            continue
        term = use
        while len(users[term]) == 1 and _is_one_of(product := users[term][0], _PRODUCTS):
            side = product.arguments.index(term)
            if (side and product.pointwise == "divide") or _shape(use) not in ((), _shape(product)):
                break
            term, other = product, product.arguments[side - 1]
            if len(product.arguments) == 1 or len(product.axes) != 1 or taken & {product, *in_order([other])}:
                continue
            mover = _Mover(_shape(product), elements, trial)
            moved = mover.factor(other, -1 if product.pointwise == "divide" else 1)
            for old, new, power in mover.changes:
                before = factors.get(name) or constant(np.ones(axis_tools.shape(axes[name])), axes[name])
                function = partial(_times_ratio, mover.owners, power)
                factors[name] = computed(function, [before, old, new], axes[name])
            if mover.changes:
                moves[product, 1 - side] = moved
                # Factors are computed from the values that are fitted, so none may hold another's a0.
                taken |= {use, product, *(each for each in in_order([other]) if each in uses)}
    new_terms: dict[Term, Term] = {}
    for term in terms:
        arguments = [moves.get((term, i), new_terms[each]) for i, each in enumerate(term.arguments)]
        new_terms[term] = _with(term, arguments)
    return {name: new_terms[term] for name, term in densities.items()}, factors


def _uses(terms: list[Term], users: Mapping[Term, list[Term]]) -> dict[Term, tuple[str, Ints]]:
    """Each place where arithmetic takes up a parameter, with its name and the elements that it takes."""
    found: dict[Term, tuple[str, Ints]] = {}
    for term in terms:
        if term.function is None and term.uses("parameter"):
            positions = np.arange(axis_tools.size(term.axes))
            found[term] = min(term.inputs).name, positions.reshape(1, *axis_tools.shape(term.axes))
        elif term.function and is_rearrangement(term) and term.arguments[0] in found:
            name, positions = found[term.arguments[0]]
            found[term] = name, term.function(positions)
    return {term: each for term, each in found.items() if not all(map(is_rearrangement, users[term]))}


def _shape(term: Term) -> tuple[int, ...]:
    return axis_tools.shape(term.axes)


def _is_one_of(term: Term, operations: tuple[str, ...]) -> bool:
    """A column on an axis of its own is laid over the records, which changes no value."""
    return term.pointwise in operations or (term.only_reshapes and _shape(term) == _shape(term.arguments[0]))


def _with(term: Term, arguments: list[Term]) -> Term:
    return (
        term if tuple(arguments) == term.arguments else replace(term, arguments=tuple(arguments), lookup=None)
    )


class _Mover:
    """Moves columns, so that a term changes only by what is the same for all the records of an element of a."""

    def __init__(self, records: tuple[int, ...], elements: Ints, trial: Mapping[Input, Floats]) -> None:
        self._records, self._trial = records, trial
        self.owners = np.broadcast_to(elements.ravel(), records)
        # Each exponential or power that changed, what it became, and whether it multiplies or divides.
        self.changes: list[tuple[Term, Term, int]] = []

    def factor(self, term: Term, power: int) -> Term:
        if term.constant or _shape(term) != self._records:
            return term
        arguments = list(term.arguments)
        if _is_one_of(term, _PRODUCTS):
            powers = [power, -power if term.pointwise == "divide" else power]
            return _with(term, list(map(self.factor, arguments, powers)))
        if term.pointwise == "exp" or (term.pointwise == "_power" and self._is_shared(arguments[0])):
            arguments[-1] = self._shifted(arguments[-1])
        elif term.pointwise == "_power" and self._is_shared(arguments[1]):
            arguments[0] = self._column(arguments[0], lambda x, least: x / abs(least))
        if (new := _with(term, arguments)) is not term:
            self.changes.append((term, new, power))
        return new

    def _shifted(self, term: Term) -> Term:
        if term.constant:
            return self._column(term, np.subtract)
        if _is_one_of(term, _SUMS):
            return _with(term, [self._shifted(each) for each in term.arguments])
        if term.pointwise in _PRODUCTS:
            left, right = term.arguments
            if self._is_shared(right) and not (right.constant and right.axes):
                return _with(term, [self._shifted(left), right])
            if self._is_shared(left) and term.pointwise == "multiply":
                return _with(term, [left, self._shifted(right)])
            if self._is_shared(left):
                return _with(term, [left, self._column(right, lambda x, least: 1 / (1 / x - 1 / least))])
        return term

    def _column(self, term: Term, move: Callable[[Floats, float], Floats]) -> Term:
        """By its value nearest to 0, since about its middle a fast decay would be as hard to fit."""
        if not term.constant or _shape(term) != self._records or term.kind != "number":
            return term
        finite = term.value[np.isfinite(term.value)]
        if not finite.size or finite.min() <= 0 <= finite.max():
            return term
        return constant(move(term.value, finite[np.abs(finite).argmin()]), term.axes, valid=term.valid)

    def _is_shared(self, term: Term) -> bool:
        if not term.inputs <= self._trial.keys() or _shape(term) not in ((), self._records):
            return False
        values = np.broadcast_to(Program([term]).run(self._trial)[0].ravel(), self.owners.shape)
        _, first, codes = np.unique(self.owners, return_index=True, return_inverse=True)
        return not term.axes or bool(np.isfinite(values).all() and (values == values[first][codes]).all())


def _times_ratio(owners: Ints, power: int, before: Floats, old: Floats, new: Floats) -> Floats:
    """All the records of an element have one ratio, but some may be missing, or too far out to show it."""
    is_seen = (np.abs(new) > 1 / _HUGE) & (np.abs(new) < _HUGE)
    ratio = np.where(is_seen & (np.abs(old) > 1 / _HUGE), (new / old) ** power, np.nan)
    ratio[is_seen & (np.abs(old) > _HUGE)] = np.inf
    order = np.argsort(owners, kind="stable")
    elements, starts = np.unique(owners[order], return_index=True)
    found = np.fmax.reduceat(ratio[:, order], starts, axis=1)
    result = np.ones((len(old), before[0].size))
    result[:, elements] = np.where(np.isinf(found), np.nan, found)
    return np.asarray(before * result.reshape(len(old), *before.shape[1:]))
