"""statistics.nc."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from yrep.language.arrays import Floats
from yrep.language.axes import Axis
from yrep.results.hdf5_groups import StoredGroup, new_file
from yrep.results.netcdf_files import MARKS, define, write
from yrep.results.result import Result

STATISTICS = "statistics.nc"
_VALUES_AT_ONCE = 1 << 19
# HDF5 holds several kB for each chunk that a call touches.
_CHUNKS_AT_ONCE = 1024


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
        n_draws = define(root, "n_draws", (row,), np.int64)
        replicated = define(root, "replicated", (row, replicate), "f8", fill_value=np.nan)
        # Rows that are never written take no room in a chunked variable.
        chunks = (1, replicate.size) if row.size and replicate.size else None
        by_draw = define(
            root, "observed_by_draw", (row, replicate), "f8", fill_value=np.nan, chunksizes=chunks
        )
        lengths = _write_rows(replicated, 0, (each.replicated for each in statistics), replicate.size)
        n_draws[...] = np.array(lengths, np.int64)
        start = 0
        for each in statistics:
            if len(observed := each.observed) > 1 and not np.isnan(observed).all():
                _write_rows(by_draw, start, [observed], replicate.size)
            start += len(each.rows)

        examples = ((fit, each) for fit in result.fits for each in fit.examples)
        for number, (fit, kept) in enumerate(examples, 1):
            group = root.createGroup(f"examples_{number}")
            group.setncatts({"fit": fit.fit})
            kept.write(group)
        for number, fit in enumerate(result.fits, 1):
            if fit.weights is not None:
                write(root, f"weights_{number}", (Axis(f"outcome_{number}", len(fit.weights)),), fit.weights)


def _write_rows(variable: Any, start: int, arrays: Iterable[Floats], width: int) -> list[int]:
    """The columns of the arrays, as rows, many in each write. Returns the length of each."""
    rows = np.empty((min(max(1, _VALUES_AT_ONCE // max(width, 1)), _CHUNKS_AT_ONCE), width))
    lengths: list[int] = []
    held = 0
    for values in arrays:
        length, n_columns = values.shape
        lengths += [length] * n_columns
        at = 0
        while count := min(n_columns - at, len(rows) - held):
            rows[held : held + count, :length] = values[:, at : at + count].T
            rows[held : held + count, length:] = np.nan
            at, held = at + count, held + count
            if held == len(rows):
                variable[start : start + held] = rows
                start, held = start + held, 0
        # Or it would stay while the next is read from the shelf.
        del values
    if held:
        variable[start : start + held] = rows[:held]
    return lengths


class StoredStatistics:
    def __init__(self, root: StoredGroup) -> None:
        self._n_draws, self._observed = root["n_draws"][...], root["observed"][...]
        self._replicated, self._by_draw = root["replicated"], root["observed_by_draw"]
        self._any_by_draw = bool(self._by_draw.id.get_storage_size())

    def read(self, start: int, count: int) -> tuple[Floats, Floats]:
        """The observed and the replicated values of one statistic, which has `count` rows from `start`."""
        stop, draws = start + count, slice(int(self._n_draws[start]))
        observed = self._observed[None, start:stop]
        for first in range(start, stop, _CHUNKS_AT_ONCE) if self._any_by_draw else ():
            last = min(first + _CHUNKS_AT_ONCE, stop)
            if not np.isnan(values := self._by_draw[first:last, draws]).all():
                if len(observed) != draws.stop:
                    observed = np.full((draws.stop, count), np.nan)
                observed[:, first - start : last - start] = values.T
        return observed, self._replicated[start:stop, draws].T
