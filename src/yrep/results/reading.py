"""A folder of results, read back as the result that was written."""

import csv
import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from itertools import accumulate, groupby, islice, pairwise
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from yrep.checks.convergence import Convergence
from yrep.errors import YrepError, located
from yrep.results.examples import Examples
from yrep.results.fingerprints import checksum, stamp
from yrep.results.folder import JOURNAL, RUN_FILE
from yrep.results.hdf5_groups import stored_file
from yrep.results.parts import Batch
from yrep.results.result import TABLES, FitResult, Result, StatisticValues
from yrep.results.shelf import Shelf
from yrep.results.statistics_file import STATISTICS, StoredStatistics
from yrep.results.table import FORMAT_VERSION, Table

_OWN_KEYS = ("fit", "reference", "n_rep", "records", "convergence", "notes")
_DAMAGE = (
    OSError,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    RuntimeError,
    StopIteration,
    csv.Error,
)


def read_result(folder: str | os.PathLike[str]) -> Result:
    """The results that a command wrote to `folder` with --out."""
    with _reading(folder) as record:
        return _read(Path(folder), record, Shelf(len(record["fits"])))


def read_scores(folder: str | os.PathLike[str]) -> Result:
    """Without the examples and the summaries of each record's prediction, which are most of the numbers."""
    with _reading(folder) as record:
        return _read(Path(folder), record, Shelf(len(record["fits"])), only_scores=True)


def read_batch(folder: str | os.PathLike[str], shelf: Shelf) -> Batch:
    """Its fits one by one, to be written again. So unlike `read_result`, it refuses any edited file."""
    with _reading(folder) as record:
        for name in record["files"]:
            if checksum(Path(folder, name)) != record["checksums"][name]:
                raise ValueError(f"{name} is not as it was written")
        return Batch.of(_read(Path(folder), record, shelf), Path(folder))


@contextmanager
def _reading(folder: str | os.PathLike[str]) -> Iterator[dict[str, Any]]:
    with located(os.fspath(folder)):
        before = stamp(Path(folder, RUN_FILE))
        record = read_record(Path(folder))
        try:
            yield record
        except _DAMAGE as error:
            problem = f"these results are incomplete or were edited ({type(error).__name__}: {error})"
            raise YrepError(problem, "Run the command again.") from None
        finally:
            if stamp(Path(folder, RUN_FILE)) != before:
                raise YrepError("another run replaced these results while they were read", "Try again.")


def read_record(folder: Path) -> dict[str, Any]:
    try:
        record = json.loads((folder / RUN_FILE).read_bytes())
        is_ours, is_newer = record["generator"] == "yrep", record["format_version"] > FORMAT_VERSION
    except (OSError, ValueError, KeyError, TypeError):
        is_ours = is_newer = False
    if not is_ours and stamp(folder / RUN_FILE) is None and any(folder.glob(f"{JOURNAL}/*/{RUN_FILE}")):
        problem = "these results are incomplete: a run is replacing them, or was killed as it did"
        raise YrepError(problem, "If it was killed, run it again with --resume, which completes them.")
    if not is_ours:
        problem = f"this is not a folder of results: it has no {RUN_FILE} of yrep's"
        raise YrepError(problem, "Give a folder that yrep wrote with --out.")
    if is_newer:
        problem = (
            f"these results have the format {record['format_version']}, and this yrep reads {FORMAT_VERSION}"
        )
        raise YrepError(problem, "Upgrade yrep.")
    return dict(record)


def _read(folder: Path, record: dict[str, Any], shelf: Shelf, only_scores: bool = False) -> Result:
    without = ("mean", "q05", "q50", "q95", "pit") if only_scores else ()
    tables = {
        name: Table.from_csv((folder / f"{name}.csv").open("rb"), without if name == "pointwise" else ())
        for name in TABLES
        if f"{name}.csv" in record["files"]
    }
    own: dict[str, Table] = {name: tables.pop(name) for name in ("compare", "bounds") if name in tables}
    with stored_file(folder / STATISTICS) if STATISTICS in record["files"] else nullcontext() as root:
        names = root.variables if root else set()
        n_groups = sum(name.startswith("examples_") for name in names)
        groups = (root.group(f"examples_{i + 1}") for i in range(n_groups) if root)
        owners = (root.group(f"examples_{i + 1}").getncattr("fit") for i in range(n_groups) if root)
        layouts = record.get("layout") or _layouts_by_name(record["fits"], tables, owners)
        arrays = StoredStatistics(root) if root else None
        spans = {name: _spans(name, len(table), layouts) for name, table in tables.items()}
        pvalues = tables.pop("pvalues", None)
        fits = []
        for i, (entry, layout) in enumerate(zip(record["fits"], layouts, strict=True)):
            statistics = _statistics(arrays, pvalues, spans["pvalues"][i], entry) if pvalues else []
            rows = [row for each in statistics for row in each.rows]
            shares = {name: table.take(spans[name][i]) for name, table in tables.items() if spans[name][i]}
            for name, columns in layout["columns"].items():
                shares[name] = Table.of_columns({column: shares[name].cells(column) for column in columns})
            weights = root[f"weights_{i + 1}"][...] if root and f"weights_{i + 1}" in names else None
            fit = FitResult(
                entry["fit"],
                entry["reference"],
                {key: value for key, value in entry.items() if key not in _OWN_KEYS},
                layout["simulated"],
                np.zeros(entry["n_rep"], np.intp),
                entry["records"],
                statistics,
                entry["notes"],
                _convergence(entry["convergence"]),
                [rows[at] for at in layout["tripped"]],
                [Examples.read(group) for group in islice(groups, 0 if only_scores else layout["examples"])],
                shares,
                weights,
            )
            fits.append(shelf.lighter(fit))
    failures = [YrepError(**each) for each in record["failures"]]
    return Result(fits, failures, check=record["check"], own_tables=own, record=record)


def _spans(name: str, n_rows: int, layouts: Sequence[Mapping[str, Any]]) -> list[range]:
    """Each fit's rows of a table."""
    ends = [0, *accumulate(layout["rows"].get(name, 0) for layout in layouts)]
    if ends[-1] != n_rows:
        raise ValueError(f"{name}.csv has {n_rows} rows, not {ends[-1]}")
    return [range(*each) for each in pairwise(ends)]


def _layouts_by_name(entries: Sequence[Any], tables: Mapping[str, Table], owners: Iterable[str]) -> list[Any]:
    """The first release recorded no layout. A fit that was given twice has half the rows with its name."""
    times = Counter(entry["fit"] for entry in entries)
    rows = {name: Counter(table.cells("fit")) for name, table in tables.items()}
    examples = Counter(owners)
    return [
        {
            "rows": {name: each[entry["fit"]] // times[entry["fit"]] for name, each in rows.items()},
            "columns": {},
            "examples": examples[entry["fit"]] // times[entry["fit"]],
            "simulated": not entry["reference"].startswith("stored"),
            "tripped": [],
        }
        for entry in entries
    ]


def _statistics(stored: Any, pvalues: Table, span: range, entry: Mapping[str, Any]) -> list[StatisticValues]:
    rows = pvalues[span.start : span.stop]
    for row in rows:
        row["notes"] = _notes(row["note"], entry["notes"])
    result, start = [], span.start
    for (variable, name), together in groupby(rows, itemgetter("variable", "statistic")):
        own = list(together)
        grouped = any(row["group"] for row in own)
        result.append(StatisticValues(variable, name, own, grouped, *stored.read(start, len(own))))
        start += len(own)
    return result


def _notes(note: str, of_fit: Sequence[str]) -> list[str]:
    """The fit's notes come last, and may have a semicolon of their own."""
    if not note:
        return []
    shared = list(of_fit) if note.endswith("; ".join(of_fit)) else []
    own = note.removesuffix("; ".join(shared)).removesuffix("; ")
    return [*filter(None, own.split("; ")), *shared]


def _convergence(entry: dict[str, Any] | None) -> Convergence | None:
    if entry is None:
        return None
    r_hat = None if entry["r_hat"] is None else float(entry["r_hat"])
    return Convergence(**{**entry, "r_hat": r_hat, "not_examined": tuple(entry["not_examined"])})
