"""Which records the statistics cannot tell apart.

Data sets that differ only by exchanging such records need be counted only once. That turns the 2^1000 runs of a
coin into 1001 totals, and the 20! orders of two samples of ten into 184756 choices of the first.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from yrep.inputs.names import OutcomeScope
from yrep.language.arrays import Array, Floats, Ints
from yrep.language.axes import Records
from yrep.language.reductions import REDUCTIONS, Reduction
from yrep.language.sample import Sample
from yrep.language.segments import Segments
from yrep.language.terms import Input, Term, in_order
from yrep.model.pointwise import linear
from yrep.references.classical.strata import refined

_BY_KERNEL = {reduction.kernel: reduction for reduction in REDUCTIONS.values()}


@dataclass(frozen=True)
class Likeness:
    # Records with one code can be exchanged without changing any statistic.
    classes: Ints
    # Whether the statistics see only the total of each class.
    totals_only: bool = False

    @classmethod
    def none(cls, n_records: int) -> "Likeness":
        return cls(np.arange(n_records))

    def for_totals(self, trials: Floats) -> Ints:
        """The classes of which only the total matters. That of 0s and 1s says all but their order."""
        alone = len(self.classes) + np.arange(len(self.classes))
        return np.where(self.totals_only | (trials <= 1), self.classes, alone)


def likeness(
    statistics: Sequence[Term], scope: OutcomeScope, fixed: Callable[[Term], Term]
) -> Likeness | None:
    """`fixed` gives the value of a term that does not use the outcome. Whatever is not known to ignore the
    order of the records, such as lag() or a user's function, gives None."""
    records, leaf = (scope.records,), Input("outcome", scope.outcome.name)
    keys: list[Array] = []
    # The terms that carry a value for each record.
    carriers: set[Term] = set()
    totals_only = True
    for term in filter(_varies, in_order(statistics)):
        takes_records = not carriers.isdisjoint(term.arguments)
        on_records = any(isinstance(axis, Records) for axis in term.axes)
        if term.function is None or (term.pointwise and term.axes == records):
            pass
        elif term.function == Sample.arranged:
            values, segments = term.arguments
            if not takes_records:
                continue
            if values.axes != records:
                return None
            totals_only &= not _varies(segments) and _is_linear(values, leaf, scope)
        elif isinstance(term.function, partial) and term.function.func is Segments:
            if not takes_records:
                continue
            keys.append(term.function.keywords["valid"])
        elif reduction := _reduction(term):
            if takes_records and (reduction.ordered or reduction.signature.name == "moran"):
                return None
            totals_only &= not takes_records or reduction.signature.name in ("sum", "mean")
            # Its other sample, as in cor(y, x), is arranged already.
            for other in (each for each in term.arguments if takes_records and not _varies(each)):
                sample = fixed(other).value
                keys += [_by_record(sample.segments, sample.raw[0]), _runs(sample.segments)]
            continue
        elif term.lookup and term.axes == records and not takes_records:
            keys.append(term.lookup[1])
        elif takes_records or on_records:
            return None
        else:
            continue
        carriers.add(term)
        for argument in (each for each in term.arguments if not _varies(each)):
            value = fixed(argument).value
            if isinstance(value, Segments):
                keys.append(_runs(value))
            elif argument.axes == records:
                keys.append(value[0])
    return Likeness(refined(np.zeros(scope.records.size, np.intp), keys), totals_only)


def _varies(term: Term) -> bool:
    return any(source.role != "parameter" for source in term.inputs)


def _is_linear(term: Term, leaf: Input, scope: OutcomeScope) -> bool:
    if any(source != leaf and source.role != "parameter" for source in term.inputs):
        return False
    return linear(term, leaf, scope) is not None


def _reduction(term: Term) -> Reduction | None:
    kernel = next(iter(getattr(term.function, "args", ())), None)
    return _BY_KERNEL.get(kernel.func) if isinstance(kernel, partial) else None


def _runs(segments: Segments) -> Array:
    return _by_record(segments, np.repeat(np.arange(1, len(segments.sizes) + 1), segments.sizes))


def _by_record(segments: Segments, arranged: Array) -> Array:
    values = np.zeros(segments.width, arranged.dtype)
    values[segments.index] = arranged
    return values
