"""Records that a simulation needs beyond the rows of the data: repeated rows, or a population."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from yrep.errors import YrepError
from yrep.inputs.columns import Columns, spelt_like
from yrep.inputs.outcomes import Outcome
from yrep.inputs.tables import Column, Table
from yrep.language import axes as axis_tools
from yrep.language import labels
from yrep.language.arrays import Array, Ints
from yrep.language.axes import Axis, Records

MAX_RECORDS = 20_000_000


class ExpandedColumns(Columns):
    """The records `rows` of the data, followed by those of the population, which only replicates have."""

    def __init__(self, base: Columns, rows: Ints, population: Table | int) -> None:
        self.base, self.rows = base, rows
        self._population = population if isinstance(population, Table) else None
        self.n_population = population if isinstance(population, int) else population.n_rows
        axis = Axis("expanded_record", len(rows) + self.n_population)
        origin = None if self.n_population else (base.records, rows)
        records = replace(Records.of((axis,)), n_population=self.n_population, origin=origin)
        super().__init__(base.fit, (), records, base.outcomes)
        # The new axis is no column, and the headers are those of the data.
        self._found, self._headers = {}, base._headers

    def names(self) -> list[str]:
        return self.base.names()

    def confirm(self, names: Collection[str]) -> None:
        self.base.confirm(names)

    def doubts(self) -> list[str]:
        return self.base.doubts()

    def get(self, name: str) -> Column | None:
        if name not in self._found and (column := self.base.get(name)):
            for split in (len(column.axes), 1):
                index = axis_tools.locate(column.axes[:split], (self.base.records,)) if column.axes else None
                if index is not None:
                    self._found[name] = self._expanded(
                        column, split, np.broadcast_to(index, self.base.records.size)
                    )
                    break
            else:
                self._found[name] = column
        return self._found.get(name)

    def _expanded(self, column: Column, split: int, index: Ints) -> Column:
        def read() -> Array:
            own = column.values.reshape(-1, *column.values.shape[split:])[index[self.rows]]
            if not self.n_population:
                return own
            header = spelt_like(column.name, self._population.columns) if self._population else None
            if self._population is None or header is None:
                raise YrepError(
                    f"the population has no column `{column.name}`",
                    "Give `population:` a table of the records before selection, with that column.",
                )
            return np.concatenate(labels.comparable(own, self._population.columns[header].values))

        return replace(column, axes=(self.records, *column.axes[split:]), read=read, is_coordinate=False)


def check_size(n_records: float, what: str, where: str) -> None:
    if n_records > MAX_RECORDS:
        raise YrepError(
            f"{what} asks for {n_records:.0f} records", f"The limit is {MAX_RECORDS}.", where=where
        )


def expanded(outcome: Outcome, columns: ExpandedColumns) -> Outcome:
    observed = outcome.observed
    if observed is not None:
        # The population's rows are never selected on the side of the data, so any value will do.
        observed = np.concatenate(
            [observed[columns.rows], np.full(columns.n_population, np.nanmin(observed))]
        )
    return replace(outcome, columns=columns, observed=observed)
