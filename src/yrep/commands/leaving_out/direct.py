"""A model's log-likelihood computed for a few records at a time, which saves turning it round in a file.

Values are (records, draws) here, with one row or one column where they are shared. Functions that work record by
record only broadcast, so they cannot tell.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from yrep.engine.blocks import blocks_of
from yrep.inputs import by_record
from yrep.language.arrays import Array, Floats, Ints
from yrep.language.axes import size
from yrep.language.elementwise import broadcast
from yrep.language.program import Program
from yrep.language.terms import Input, Term, as_floats, computed, in_order, supplied
from yrep.model.setting import Setting
from yrep.references.supply import Supply

# A table with a row for each element of a term, and the row of each record; None if they share one.
_LookUp = tuple[Array, Ints | None]


class _Direct(by_record.ByRecord):
    def __init__(self, law: Term, inputs: Mapping[Input, _LookUp], observed: Floats, n_draws: int) -> None:
        super().__init__(n_draws, len(observed), len(observed), 0)
        self._program, self._inputs, self._observed = Program([law]), inputs, observed[:, None]

    def read(self, records: range) -> Floats:
        at, shape = by_record.span(records), (len(records), self.n_draws)
        inputs = {k: table if rows is None else table[rows[at]] for k, (table, rows) in self._inputs.items()}
        law: Any = self._program.run(inputs)[0]
        with np.errstate(all="ignore"):
            values = law.logpdf(self._observed[at])
        return np.require(
            values if values.shape == shape else np.broadcast_to(values, shape), float, ["C", "W"]
        )


def direct_log_likelihood(setting: Setting, name: str, supply: Supply) -> by_record.ByRecord | None:
    """None under recording steps, for a law with vectors, or if too much would be held for each draw, as it
    would of a matrix product."""
    scope, (family, law, _) = setting.model.scopes[name], setting.model.law(name)
    if setting.steps[name] or law.axes != (scope.records,) or any(a.core for a in family.all_arguments()):
        return None
    n_draws, steps, needed = len(supply.chains), [], {law}
    for term in reversed(in_order([law])):
        if term in needed and (term.kind == "distribution" or _by_element(term)):
            steps.append(term)
            needed.update(term.arguments)
    starts = {term: _origin(term) for term in needed.difference(steps)}
    held = {origin: setting.on_data(origin) for origin, _ in starts.values()}
    n_held = sum(size(term.axes) for term in held.values() if not term.constant)
    if 8 * n_draws * n_held > by_record.MAX_BAND_BYTES:
        return None
    tables, inputs, rebuilt = dict(zip(held, _tables(list(held.values()), supply), strict=True)), {}, {}
    for i, (term, (origin, rows)) in enumerate(starts.items()):
        leaf = Input("parameter", str(i))
        inputs[leaf], rebuilt[term] = (tables[origin], rows), supplied(leaf, ())
    for term in reversed(steps):
        assert term.function
        arguments = [rebuilt[each] for each in term.arguments]
        rebuilt[term] = arguments[0] if term.only_reshapes else computed(term.function, arguments, ())
    assert scope.outcome.observed is not None
    return _Direct(rebuilt[law], inputs, scope.outcome.observed, n_draws)


def _by_element(term: Term) -> bool:
    """Whether each of its elements, along one axis, follows from that element of its arguments."""
    is_plain = (
        term.only_reshapes or term.function is as_floats or getattr(term.function, "func", None) is broadcast
    )
    return is_plain and len(term.axes) == 1 and all(len(each.axes) <= 1 for each in term.arguments)


def _origin(term: Term) -> tuple[Term, Ints | None]:
    """What a term is looked up from, which may be itself, and where."""
    if term.lookup and term.valid is None and not term.constant and term.axes:
        return term.lookup[0], term.lookup[1].ravel()
    return term, np.arange(size(term.axes)) if term.axes else None


def _tables(terms: Sequence[Term], supply: Supply) -> list[Array]:
    """Each as (elements, draws), or (elements, 1) if it is constant."""
    n_draws, varying = len(supply.chains), [term for term in terms if not term.constant]
    program, tables = Program(varying), {term: np.empty((size(term.axes), n_draws)) for term in varying}
    supply.prepare(program.inputs)
    width = max((size(term.axes) for term in in_order(varying)), default=1)
    for block in blocks_of(n_draws, width):
        outputs = program.run(supply.block(block.start, block.stop, program.inputs))
        for term, values in zip(varying, outputs, strict=True):
            tables[term][:, by_record.span(block)] = values.reshape(len(values), -1).T
    return [term.value.reshape(-1, 1) if term.constant else tables[term] for term in terms]
