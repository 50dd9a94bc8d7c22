"""Drawing each record from its law given that it is included: by inversion, or else by rejection."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from yrep.errors import YrepError
from yrep.language.arrays import Array, Floats, Ints, Mask
from yrep.language.elementwise import apply
from yrep.language.scope import Scope
from yrep.language.terms import Input, Term, computed, constant
from yrep.model.distributions import truncated
from yrep.model.drawing import Guard, Stream, element, stream
from yrep.model.pointwise import split_at

MOST_TRIES = 100_000
MOST_TRIES_ON_AVERAGE = 300
_TRIES_AT_ONCE = 20_000


def interval(condition: Term, leaf: Input, scope: Scope) -> tuple[Term, Term] | None:
    """The closed interval that a condition such as 0 < y <= top describes."""
    if condition.pointwise == "and":
        first, second = (interval(argument, leaf, scope) for argument in condition.arguments)
        if first is None or second is None:
            return None
        return apply(scope, np.maximum, [first[0], second[0]]), apply(
            scope, np.minimum, [first[1], second[1]]
        )
    if not condition.pointwise.startswith(("less", "greater")):
        return None
    for side, (value, bound) in enumerate((condition.arguments, condition.arguments[::-1])):
        if value.function is None and leaf in value.inputs and leaf not in bound.inputs:
            is_upper = condition.pointwise.startswith("less") != bool(side)
            if not condition.pointwise.endswith("equal"):
                bound = apply(scope, _just_inside, [bound, constant(-1.0 if is_upper else 1.0)])
            return (constant(-np.inf), bound) if is_upper else (bound, constant(np.inf))
    return None


def _just_inside(bound: Floats, direction: Floats) -> Floats:
    return np.nextafter(bound, direction * np.inf)


def within(distribution: Term, bounds: tuple[Term, Term]) -> Term:
    def build(inner: Any, *limits: Array) -> Any:
        return truncated(inner, *(limit.reshape(len(limit), -1) for limit in limits))

    details = {"valid": distribution.valid, "pointwise": "function"}
    return computed(build, [distribution, *bounds], distribution.axes, "distribution", **details)


def by_rejection(
    distribution: Term, chance: Term, leaf: Input, guard: Guard, where: str, scope: Scope
) -> Term:
    """`chance` is the probability of inclusion, as a function of the leaf."""
    inner, frontier = split_at([distribution, chance], leaf, lags=False)
    sliced = [scope.records in term.axes[:1] for term in frontier]
    sampler = _Rejection(inner, frontier, sliced, distribution, chance, guard, where)
    return computed(sampler, [stream(leaf.name), *frontier], (scope.records,), smooth=False)


@dataclass(frozen=True)
class _Rejection:
    inner: Sequence[Term]
    frontier: Sequence[Term]
    sliced: Sequence[bool]
    distribution: Term
    chance: Term
    guard: Guard
    where: str

    def __call__(self, source: Stream, *arrays: Any) -> Floats:
        n, needed = self.guard.axes[0].size, self.guard.needed
        result, accepted = self._try(source.rng, arrays, (source.height, n), self.guard)
        if needed is not None:
            result[:, ~needed], accepted[:, ~needed] = np.nan, True
        pending = np.flatnonzero(~accepted)
        tries, budget = 1, MOST_TRIES_ON_AVERAGE * result.size + 50 * MOST_TRIES
        while pending.size and tries < MOST_TRIES and budget > 0:
            # The few records that are left get many tries at once. Each is laid out as a draw of one record.
            each = max(1, min(tries, _TRIES_AT_ONCE // pending.size))
            candidates = np.repeat(pending, each)
            parts = zip(arrays, self.sliced, strict=True)
            chosen = [_of_candidates(array, sliced, candidates, n) for array, sliced in parts]
            values, accepted = self._try(source.rng, chosen, (len(candidates), 1))
            # Of the values that are put in one place, the last stays.
            hits = np.flatnonzero(accepted)
            result.put(candidates.take(hits), values.take(hits))
            pending = pending.compress(~accepted.reshape(-1, each).any(axis=1))
            tries, budget = tries + each, budget - len(candidates)
        if pending.size and self.guard.strict:
            raise YrepError(
                f"{element(self.guard.axes, int(pending[0] % n))} was not included once in {tries} tries",
                "The model hardly ever gives such a record. An interval, as in 2 < y < 5, needs no tries "
                "if no step before it changes the value: put it first, with its ends on the unrecorded scale.",
                where=self.where,
            )
        result.put(pending, np.nan)
        return result

    def _try(
        self,
        rng: np.random.Generator,
        arrays: Sequence[Any],
        shape: tuple[int, int],
        guard: Guard | None = None,
    ) -> tuple[Floats, Mask]:
        values = dict(zip(self.frontier, arrays, strict=True))
        drawn = None
        for term in self.inner:
            if term.function:
                values[term] = term.function(*[values[argument] for argument in term.arguments])
                continue
            if guard:
                guard.check(values[self.distribution])
            drawn = values[term] = values[self.distribution].sample(rng, shape)
        assert drawn is not None
        chance = checked_chance(values[self.chance], self.where)
        included = chance if chance.dtype == bool else rng.random(shape) < chance
        return drawn, included | np.isnan(drawn)


def _of_candidates(array: Array, by_record: bool, candidates: Ints, n_records: int) -> Array:
    if by_record:
        rows = array.reshape(-1, 1, *array.shape[2:])
        return rows.take(candidates if len(array) > 1 else candidates % n_records, axis=0)
    return array.take(candidates // n_records, axis=0) if len(array) > 1 else array


def checked_chance(chance: Array, where: str) -> Array:
    if chance.dtype != bool and (outside := (chance < 0) | (chance > 1)).any():
        problem = f"the probability of inclusion is {chance[outside][0]:g}"
        raise YrepError(problem, "Give a condition, or a probability from 0 to 1.", where=where)
    return chance
