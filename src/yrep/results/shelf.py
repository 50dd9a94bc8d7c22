"""Keeps the arrays of a large batch in a scratch file, so that memory does not grow with the fits."""

import os
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, replace
from functools import partial
from typing import Any

import numpy as np

from yrep.engine.resources import current
from yrep.errors import RunError
from yrep.language.arrays import Ints
from yrep.results.examples import Examples
from yrep.results.packing import pack, unpack
from yrep.results.result import FitResult, StatisticValues

_SHARE_IN_MEMORY = 0.05


class Shelf:
    def __init__(self, n_fits: int) -> None:
        """A lone fit has been in memory whole, so nothing is gained by putting it away."""
        self._room = _SHARE_IN_MEMORY * current().memory if n_fits > 1 else float("inf")
        self._file: Any = None
        self._chains: Ints = np.empty(0, np.intp)

    def lighter(self, result: FitResult) -> FitResult:
        """The same result. Once the room in memory is used up, its arrays are read anew on each use."""
        self._room -= sum(each.replicates.nbytes for each in result.examples)
        self._room -= sum(each.replicated.nbytes + each.observed.nbytes for each in result.statistics)
        if self._room >= 0:
            return result
        # Fits mostly have the same chains, and then share one array.
        if not np.array_equal(result.chains, self._chains):
            self._chains = result.chains
        statistics = [_ShelvedValues.of(each, self._put) for each in result.statistics]
        examples = _ShelvedExamples(self._put(result.examples), len(result.examples))
        return replace(result, chains=self._chains, statistics=statistics, examples=examples)

    def _put(self, value: Any) -> Callable[[], Any]:
        """Returns how to get it back."""
        import tempfile

        try:
            if not self._file:
                self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            with open(self._file.fileno(), "wb", closefd=False) as file:
                return partial(self._get, file.tell(), sum(map(file.write, pack(value))))
        except OSError as error:
            problem = f"cannot write a scratch file for this batch: {error.strerror or error}"
            raise RunError(problem, "Set TMPDIR to a folder that has room.") from None

    def _get(self, offset: int, size: int) -> Any:
        packed, done = bytearray(size), 0
        # One call reads at most 2 GB.
        while count := os.preadv(self._file.fileno(), [memoryview(packed)[done:]], offset + done):
            done += count
        return unpack(packed)


class _ShelvedValues(StatisticValues):
    @classmethod
    def of(cls, values: StatisticValues, put: Callable[[Any], Callable[[], Any]]) -> StatisticValues:
        shelved = object.__new__(cls)
        held = vars(shelved)
        held.update({each.name: getattr(values, each.name) for each in fields(values)})
        large = [name for name in ("observed", "replicated") if len(held[name]) > 1]
        held["_getters"] = {name: put(held.pop(name)) for name in large}
        return shelved

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("_getters", ()):
            raise AttributeError(name)
        return self._getters[name]()

    def __reduce__(self) -> tuple[Any, ...]:
        return StatisticValues, tuple(getattr(self, each.name) for each in fields(self))


class _ShelvedExamples(Sequence[Examples]):
    def __init__(self, get: Callable[[], list[Examples]], count: int) -> None:
        self._get, self._count = get, count

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Examples]:
        return iter(self._get())

    def __getitem__(self, index: Any) -> Any:
        return self._get()[index]

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self._get(),)
