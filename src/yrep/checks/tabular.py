"""Reading a pointwise table as arrays."""

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np

from yrep.language.arrays import Floats, Ints, Mask


class Tabular(Protocol):
    """A table of results."""

    @property
    def columns(self) -> list[str]: ...

    def column(self, name: str) -> list[Any]: ...


def numbers(table: Tabular, name: str) -> Floats:
    """A column with NaN for its empty cells."""
    cells = table.column(name)
    is_empty = cells and cells[0] is None and cells.count(None) == len(cells)
    return np.full(len(cells), np.nan) if is_empty else np.array(cells, float)


def codes(cells: list[Any]) -> tuple[list[Any], Ints]:
    """The distinct cells in order of first appearance, and the position of each cell among them."""
    distinct = list(dict.fromkeys(cells))
    if len(distinct) in (1, len(cells)):
        return distinct, np.arange(len(cells)) % len(distinct)
    positions = {cell: i for i, cell in enumerate(distinct)}
    return distinct, np.fromiter(map(positions.__getitem__, cells), np.intp, len(cells))


def sections(table: Tabular) -> Iterator[tuple[str, str, Mask]]:
    """The rows of each variable and scope."""
    (variables, by_variable), (scopes, by_scope) = (codes(table.column(n)) for n in ("variable", "scope"))
    for i, variable in enumerate(variables):
        for j, scope in enumerate(scopes):
            if (rows := (by_variable == i) & (by_scope == j)).any():
                yield variable, scope, rows
