"""Keeps the example replicates of a large batch in a scratch file, since they can be 8 MB for each fit."""

import os
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from yrep.engine.resources import current
from yrep.results.examples import Examples
from yrep.results.packing import pack, unpack
from yrep.results.result import FitResult

_SHARE_IN_MEMORY = 0.05


class Shelf:
    def __init__(self) -> None:
        self._room = _SHARE_IN_MEMORY * current().memory
        self._file: Any = None

    def lighter(self, result: FitResult) -> FitResult:
        self._room -= sum(each.replicates.nbytes for each in result.examples)
        if self._room >= 0 or not result.examples:
            return result
        if not self._file:
            import tempfile

            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        offset = self._file.tell()
        size = self._file.write(pack(result.examples))
        self._file.flush()
        return replace(result, examples=_Shelved(self, offset, size, len(result.examples)))

    def read(self, offset: int, size: int) -> list[Examples]:
        return list(unpack(os.pread(self._file.fileno(), size, offset)))


class _Shelved(Sequence[Examples]):
    def __init__(self, shelf: Shelf, offset: int, size: int, count: int) -> None:
        self._shelf, self._place, self._count = shelf, (offset, size), count

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Examples]:
        return iter(self._shelf.read(*self._place))

    def __getitem__(self, index: Any) -> Any:
        return list(self)[index]

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)
