"""The rows of a table that hold some keys."""

from collections.abc import Iterable

import numpy as np

from yrep.errors import YrepError, listing
from yrep.inputs.matching import shared_codes
from yrep.inputs.tables import Column, Table
from yrep.language import labels
from yrep.language.arrays import Array, Ints


def is_text(column: Column) -> bool:
    return next(iter(column.stretches())).dtype.kind == "U"


def rows_with(keys: dict[str, Array], table: Table) -> Ints:
    """The one row that holds each wanted key."""
    first, *others = (
        shared_codes(values, table.columns[header].stretches()) for header, values in keys.items()
    )
    codes = labels.row_codes([first, *others]) if others else first
    wanted, held = np.split(codes, [len(next(iter(keys.values())))])

    def shown(columns: Iterable[Array], at: Array) -> str:
        texts = zip(*(labels.as_text(column[at]) for column in columns), strict=True)
        return listing(dict.fromkeys(map("/".join, texts)), 5)

    key = "/".join(keys)
    first_row = np.full(codes.max(initial=0) + 1, len(held))
    np.minimum.at(first_row, held, np.arange(len(held)))
    repeats = np.flatnonzero(first_row[held] != np.arange(len(held)))
    if (again := repeats[np.isin(held[repeats], wanted)]).size:
        raise YrepError(
            f"more than one row has the {key} {shown((table.columns[header].values for header in keys), again)}",
            f"The file is joined by `{key}`, so give it one row for each.",
            where=f"{table.name}, {table.place(int(again[0]))}",
        )
    rows: Ints = first_row[wanted]
    if (lacking := rows == len(held)).any():
        raise YrepError(
            f"no row has the {key} {shown(keys.values(), lacking)}",
            f"The file is joined by `{key}`: add those rows, spelt as the records spell them.",
            where=table.name,
        )
    return rows
