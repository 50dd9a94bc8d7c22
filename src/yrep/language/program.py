"""Evaluation of terms on one block of draws."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from yrep.language.arrays import Array
from yrep.language.terms import Input, Term, in_order


class Program:
    """Computes shared subexpressions once, and drops each value after its last use to stay in cache."""

    def __init__(self, outputs: Sequence[Term]) -> None:
        terms = in_order(outputs)
        slot = {term: i for i, term in enumerate(terms)}
        last_use = {slot[argument]: slot[term] for term in terms for argument in term.arguments}
        self._outputs = [slot[term] for term in outputs]
        for kept in self._outputs:
            last_use.pop(kept, None)
        self._initial = [term.value for term in terms]
        self._supplied = [(slot[t], min(t.inputs)) for t in terms if t.inputs and t.function is None]
        self._steps = []
        for i, term in enumerate(terms):
            if term.function is not None:
                arguments = [slot[argument] for argument in term.arguments]
                # A function that looks beyond its block, as that of a path does, needs the terms themselves.
                with_terms = getattr(term.function, "with_terms", None)
                function = with_terms(term.arguments) if with_terms else term.function
                self._steps.append((i, function, arguments, [a for a in arguments if last_use.get(a) == i]))
        self.inputs = sorted({source for _, source in self._supplied})

    def run(self, inputs: Mapping[Input, Array]) -> list[Array]:
        values: list[Any] = list(self._initial)
        for i, source in self._supplied:
            values[i] = inputs[source]
        with np.errstate(all="ignore"):
            for i, function, arguments, spent in self._steps:
                values[i] = function(*[values[a] for a in arguments])
                for a in spent:
                    values[a] = None
        return [values[i] for i in self._outputs]
