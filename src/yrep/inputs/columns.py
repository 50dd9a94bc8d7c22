"""The data of one set of records: what the fit holds, and the data files joined to it."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial

import numpy as np

from yrep.errors import YrepError, suggestion
from yrep.inputs.fit import Fit
from yrep.inputs.tables import THE_OUTCOME, Column, Table
from yrep.language import axes as axis_tools
from yrep.language.arrays import Array
from yrep.language.axes import Records

THE_FIT = "the fit"


def spelt_like(name: str, names: Iterable[str]) -> str | None:
    """The name itself, or the only one that differs from it just in letter case and spacing."""

    def fold(text: str) -> str:
        return re.sub(r"[\s_]+", "_", text.strip().casefold())

    known = list(names)
    alike = [name] if name in known else [each for each in known if fold(each) == fold(name)]
    return alike[0] if len(alike) == 1 else None


class Columns:
    # The remedy for a column that is lacking.
    how_to_add = "Add columns with --data."

    def __init__(self, fit: Fit, groups: Sequence[str], records: Records, outcomes: Sequence[str]) -> None:
        """`groups` are those of the fit whose coordinates may be named, besides the data groups."""
        self.records = records
        self.fit = fit
        self._groups = ("", "observed_data", "constant_data", *groups)
        self.outcomes = outcomes
        self._found: dict[str, Column] = {
            part.name: Column(part.name, THE_FIT, (part,), partial(getattr, part, "coordinate"), True)
            for part in records.parts
        }
        self._headers: list[str] = []
        self._unjoined: dict[str, YrepError] = {}
        # The columns of a file whose rows are paired with the fit's data on trust.
        self._on_trust: list[Column] = []

    def names(self) -> list[str]:
        in_fit = (name for group in self._groups for name in self.fit.data(group))
        return list(dict.fromkeys([*self._found, *in_fit]))

    def is_observed(self, name: str) -> bool:
        return name in self.fit.data("observed_data")

    def used(self) -> list[Column]:
        """The columns that have been read, other than the outcomes."""
        read = [column for column in self._found.values() if column.is_read]
        return [column for column in read if column.name not in (*self.outcomes, THE_OUTCOME)]

    def confirm(self, names: Collection[str]) -> None:
        """These have reproduced what the fit saved, so their file is in the right order."""
        if any(spelt_like(column.name, names) for column in self._on_trust):
            self._on_trust = []

    def doubts(self) -> list[str]:
        """Once the columns that a check needs have been read."""
        used = [column for column in self._on_trust if column.is_read]
        return [
            f"the rows of {column.source} are taken to be in the fit's order, which no column confirms: "
            f"add `{self.outcomes[0]}` to them, or join by `id:`"
            for column in used[:1]
        ]

    def get(self, name: str) -> Column | None:
        if name not in self._found:
            for group in self._groups:
                if variable := self.fit.data(group).get(name):
                    self._found[name] = Column.of(variable, THE_FIT)
                    break
        if name not in self._found and name in self._unjoined:
            raise self._unjoined[name]
        return self._found.get(name)

    def get_loosely(self, name: str) -> Column | None:
        """Headers that people type may differ in letter case and spacing."""
        header = spelt_like(name, self._headers)
        return self.get(name) or (self.get(header) if header else None)

    def by_record(self, column: Column | None) -> Array | None:
        """The value for each record, if the column has one. It may be the column's own, and then read-only."""
        if column is None or not column.axes:
            return None
        if column.axes != (self.records,) and (len(column.axes) > 1 or column.axes != self.records.parts):
            if (index := axis_tools.locate(column.axes, (self.records,))) is None:
                return None
            if not axis_tools.is_identity(index.ravel(), self.records.size):
                return column.values.ravel()[np.broadcast_to(index, self.records.size)]
        return np.broadcast_to(column.values.ravel()[: self.records.size], self.records.size)

    def required(self, name: str) -> Array:
        column = self.get_loosely(name)
        if column is None:
            remedy = f"{suggestion(name, self.names(), 'Columns')} {self.how_to_add}"
            raise YrepError(f"there is no column `{name}`", remedy)
        values = self.by_record(column)
        if values is None:
            raise YrepError(
                f"`{name}` is over {axis_tools.describe(column.axes)}, and the records are over "
                f"{axis_tools.describe((self.records,))}",
                "Name a column with one value for each record.",
            )
        return values

    def set_aside(self, table: Table, error: YrepError) -> None:
        """A table that belongs to another outcome's records is an error only if it is used."""
        self._unjoined |= dict.fromkeys(table.columns, error)

    def add(self, joined: Mapping[str, Column], headers: Iterable[str], on_trust: Iterable[Column]) -> None:
        """`headers` were typed by people, and also answer to other spellings."""
        self._found |= joined
        self._headers += headers
        self._on_trust += on_trust
