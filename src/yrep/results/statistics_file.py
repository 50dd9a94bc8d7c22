"""statistics.nc."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from yrep.language.arrays import Floats
from yrep.language.axes import Axis
from yrep.results.hdf5_groups import new_file
from yrep.results.netcdf_files import MARKS, define, write
from yrep.results.result import Result

STATISTICS = "statistics.nc"
_VALUES_AT_ONCE = 1 << 19


def write_statistics(path: Path, result: Result) -> None:
    """Row i is row i of pvalues.csv. A fit with fewer replicates than another is filled out with NaN."""
    statistics = [each for fit in result.fits for each in fit.statistics]
    table = result.pvalues
    row, replicate = Axis("row", len(table)), Axis("replicate", max(len(fit.chains) for fit in result.fits))
    with new_file(path) as root:
        root.setncatts(MARKS)
        for column in ("fit", "variable", "statistic", "group"):
            write(root, column, (row,), np.array(table.column(column), str))
        write(root, "observed", (row,), np.array(table.column("observed"), float))
        write(
            root,
            "n_draws",
            (row,),
            np.array([len(s.replicated) for s in statistics for _ in s.rows], np.int64),
        )
        replicated = define(root, "replicated", (row, replicate), "f8", fill_value=np.nan)
        # Rows that are never written take no room in a chunked variable.
        chunks = (1, replicate.size) if row.size and replicate.size else None
        by_draw = define(
            root, "observed_by_draw", (row, replicate), "f8", fill_value=np.nan, chunksizes=chunks
        )
        _write_rows(replicated, 0, [each.replicated for each in statistics], replicate.size)
        start = 0
        for each in statistics:
            if len(each.observed) > 1 and not np.isnan(each.observed).all():
                _write_rows(by_draw, start, [each.observed], replicate.size)
            start += len(each.rows)

        examples = ((fit, each) for fit in result.fits for each in fit.examples)
        for number, (fit, kept) in enumerate(examples, 1):
            group = root.createGroup(f"examples_{number}")
            group.setncatts({"fit": fit.fit})
            kept.write(group)
        for number, fit in enumerate(result.fits, 1):
            if fit.weights is not None:
                write(root, f"weights_{number}", (Axis(f"outcome_{number}", len(fit.weights)),), fit.weights)


def _write_rows(variable: Any, start: int, arrays: Sequence[Floats], width: int) -> None:
    """The columns of the arrays, as rows, many in each write."""
    columns = (column for values in arrays for column in values.T)
    while some := list(islice(columns, max(1, _VALUES_AT_ONCE // max(width, 1)))):
        rows = np.full((len(some), width), np.nan)
        for row, column in zip(rows, some, strict=True):
            row[: len(column)] = column
        variable[start : start + len(rows)] = rows
        start += len(rows)
