"""Every possible data set, as all the combinations of independent parts, each with its probability."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from yrep.engine.blocks import BLOCK_VALUES, blocks_of
from yrep.language.arrays import Floats, Ints
from yrep.language.terms import Input
from yrep.references.supply import Supply
from yrep.spec.spec import Spec

ENUMERATED = Input("stored", "every data set")
_CYCLE_VALUES = BLOCK_VALUES // 4


@dataclass(frozen=True)
class Part:
    """Some records, and the `size` ways in which they can turn out."""

    records: Ints
    size: int
    # From the numbers of some ways to their values, as (ways, records).
    values: Callable[[Ints], Floats]
    # Likewise to their log probabilities, up to a constant; None if they are equally likely.
    log_weights: Callable[[Ints], Floats] | None = None

    def weights(self) -> Floats:
        if self.log_weights is None:
            return np.ones(self.size)
        blocks = blocks_of(self.size, len(self.records))
        logs = np.concatenate([self.log_weights(np.arange(each.start, each.stop)) for each in blocks])
        return np.asarray(np.exp(logs - logs.max()))


# Makes a part, unless it has more ways than it is told.
Maker = Callable[[int], Part | None]


@dataclass(frozen=True)
class Enumeration:
    # The values of the records that are in no part.
    base: Floats
    parts: Sequence[Part]

    @property
    def size(self) -> int:
        return math.prod(part.size for part in self.parts)

    def weights(self) -> Floats:
        weights = np.ravel(reduce(np.multiply.outer, [part.weights() for part in self.parts], np.ones(1)))
        weights /= weights.sum()
        return weights

    @cached_property
    def _cycle(self) -> tuple[Floats, Sequence[Part]]:
        """The first data sets, in which only the last parts turn. They come round again for each way of the
        other parts, which are given too."""
        cycle, others = self.base[None], list(self.parts)
        while others and others[-1].size * cycle.size <= _CYCLE_VALUES:
            part = others.pop()
            cycle = _repeated(cycle, [part], np.arange(part.size))
        return cycle, others

    def data_sets(self, start: int, stop: int) -> Floats:
        cycle, others = self._cycle
        first, skipped = divmod(start, len(cycle))
        return _repeated(cycle, others, np.arange(first, -(-stop // len(cycle))))[skipped:][: stop - start]


def _repeated(cycle: Floats, parts: Sequence[Part], index: Ints) -> Floats:
    """These data sets once for each of the numbered combinations of the parts."""
    data = np.tile(cycle, (len(index), 1, 1))
    for part in reversed(parts):
        index, own = np.divmod(index, part.size)
        data[:, :, part.records] = part.values(own)[:, None]
    return data.reshape(-1, cycle.shape[1])


def combined(base: Floats, makers: Iterable[Maker], limit: int) -> Enumeration | None:
    """None as soon as there would be more data sets than `limit`."""
    base, parts = base.copy(), []
    for make in makers:
        if (part := make(limit)) is None or part.size > limit:
            return None
        limit //= part.size
        if part.size == 1:
            base[part.records] = part.values(np.zeros(1, np.intp))[0]
        else:
            parts.append(part)
    return Enumeration(base, parts)


class EnumeratedSupply(Supply):
    """Its one input is `ENUMERATED`."""

    def __init__(self, enumeration: Enumeration, spec: Spec) -> None:
        super().__init__(None, np.arange(enumeration.size), (), {}, spec)
        self._enumeration = enumeration

    def prepare(self, inputs: Iterable[Input]) -> None:
        assert set(inputs) <= {ENUMERATED}

    def block(self, start: int, stop: int, inputs: Iterable[Input]) -> dict[Input, Any]:
        return {source: self._enumeration.data_sets(start, stop) for source in inputs}
