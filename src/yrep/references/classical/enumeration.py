"""Every possible data set, as all the combinations of independent parts, each with its probability."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from yrep.engine.blocks import BLOCK_VALUES, blocks_of
from yrep.language.arrays import Floats, Ints
from yrep.language.terms import Input
from yrep.references.supply import Supply
from yrep.spec.spec import Spec

ENUMERATED = Input("stored", "every data set")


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

    def tabulated(self) -> "Part":
        """A small part comes round many times, so its values are worth keeping."""
        if self.size * len(self.records) > BLOCK_VALUES:
            return self
        table = self.values(np.arange(self.size))
        return replace(self, values=lambda index: table.take(index, axis=0))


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
        return np.asarray(weights / weights.sum())

    def data_sets(self, start: int, stop: int) -> Floats:
        data = np.tile(self.base, (stop - start, 1))
        index = np.arange(start, stop)
        for part in reversed(self.parts):
            index, own = np.divmod(index, part.size)
            data[:, part.records] = part.values(own)
        return data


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
    return Enumeration(base, [part.tabulated() for part in parts])


class EnumeratedSupply(Supply):
    """Its one input is `ENUMERATED`."""

    def __init__(self, enumeration: Enumeration, spec: Spec) -> None:
        super().__init__(None, np.arange(enumeration.size), (), {}, spec)
        self._enumeration = enumeration

    def prepare(self, inputs: Iterable[Input]) -> None:
        assert set(inputs) <= {ENUMERATED}

    def block(self, start: int, stop: int, inputs: Iterable[Input]) -> dict[Input, Any]:
        return {source: self._enumeration.data_sets(start, stop) for source in inputs}
