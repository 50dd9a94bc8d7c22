"""Reading a pointwise table as arrays."""

from collections.abc import Iterator
from typing import Protocol

from yrep.checks.cells import Cells
from yrep.language.arrays import Floats, Mask


class Tabular(Protocol):
    """A table of results."""

    @property
    def columns(self) -> list[str]: ...

    def cells(self, name: str) -> Cells: ...


def numbers(table: Tabular, name: str) -> Floats:
    """A column with NaN for its empty cells, which cannot be written to."""
    return table.cells(name).numbers()


def sections(table: Tabular) -> Iterator[tuple[str, str, Mask]]:
    """The rows of each variable and scope."""
    variables, scopes = table.cells("variable"), table.cells("scope")
    by_variable, by_scope, known = variables.codes(), scopes.codes(), scopes.distinct()
    for i, variable in enumerate(variables.distinct()):
        for j, scope in enumerate(known):
            if (rows := (by_variable == i) & (by_scope == j)).any():
                yield variable, scope, rows
