"""A few long rows of numbers, in a scratch file if they are many."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from yrep.inputs.scratch import ScratchFile
from yrep.language.arrays import Floats

_IN_MEMORY, _AT_ONCE = 1 << 21, 1 << 18


class Matrix:
    """Threads may write different rows at once. Read it once all are written."""

    def __init__(self, height: int, width: int) -> None:
        self._height, self._width = height, width
        self._held = np.empty((height, width)) if height * width <= _IN_MEMORY else ScratchFile(height, width)

    def write(self, row: int, values: Floats) -> None:
        if isinstance(self._held, ScratchFile):
            self._held.write(row * self._width, np.ascontiguousarray(values, np.float64))
        else:
            self._held[row] = values

    def row(self, row: int) -> Floats:
        return np.asarray(self._read(range(row, row + 1), 0, self._width)[0])

    def by_columns(self) -> Iterator[tuple[slice, Floats]]:
        """In stretches of even width. NumPy would sum a lone last column in another order."""
        count = 1 + self._height * self._width // _AT_ONCE
        for start, stop in pairwise(self._width * i // count for i in range(count + 1)):
            yield slice(start, stop), self._read(range(self._height), start, stop)

    def _read(self, rows: range, start: int, stop: int) -> Floats:
        if not isinstance(self._held, ScratchFile):
            return self._held[rows.start : rows.stop, start:stop]
        values = np.empty((len(rows), stop - start))
        for row, out in zip(rows, values, strict=True):
            self._held.read(row * self._width + start, out)
        return values
