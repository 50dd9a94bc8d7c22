"""A folder of results, read back as the result that was written."""

import csv
import json
import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from yrep.checks.convergence import Convergence
from yrep.errors import YrepError, located
from yrep.inputs import netcdf
from yrep.results.examples import Examples
from yrep.results.folder import RUN_FILE
from yrep.results.result import TABLES, FitResult, Result, StatisticValues
from yrep.results.table import FORMAT_VERSION, Table

_REMEDY = "Give a folder that yrep wrote with --out."
_OWN_KEYS = ("fit", "reference", "n_rep", "records", "convergence", "notes")


def read_result(folder: str | os.PathLike[str]) -> Result:
    """The results that a command wrote to `folder` with --out."""
    with located(os.fspath(folder)):
        record = read_record(Path(folder))
        try:
            return _read(Path(folder), record)
        except (
            OSError,
            ValueError,
            LookupError,
            TypeError,
            AttributeError,
            RuntimeError,
            csv.Error,
        ) as error:
            problem = f"these results are incomplete or were edited ({type(error).__name__}: {error})"
            raise YrepError(problem, "Run the command again.") from None


def read_record(folder: Path) -> dict[str, Any]:
    try:
        record = json.loads((folder / RUN_FILE).read_bytes())
        is_ours, is_newer = record["generator"] == "yrep", record["format_version"] > FORMAT_VERSION
    except (OSError, ValueError, KeyError, TypeError):
        is_ours = is_newer = False
    if not is_ours:
        raise YrepError(f"this is not a folder of results: it has no {RUN_FILE} of yrep's", _REMEDY)
    if is_newer:
        problem = (
            f"these results have the format {record['format_version']}, and this yrep reads {FORMAT_VERSION}"
        )
        raise YrepError(problem, "Upgrade yrep.")
    return dict(record)


def _read(folder: Path, record: dict[str, Any]) -> Result:
    tables = {
        name: Table.from_csv((folder / f"{name}.csv").read_bytes().decode(errors="surrogateescape"))
        for name in TABLES
        if f"{name}.csv" in record["files"]
    }
    own: dict[str, Table] = {name: tables.pop(name) for name in ("compare", "bounds") if name in tables}
    entries = record["fits"]
    names = [entry["fit"] for entry in entries]
    shares = {name: _shares(table.column("fit"), names) for name, table in tables.items()}
    pvalues = tables.pop("pvalues", None)
    statistics: list[list[StatisticValues]] = [[] for _ in names]
    examples: list[list[Examples]] = [[] for _ in names]
    weights = {}
    if "statistics.nc" in record["files"]:
        with netcdf.LOCK, netcdf.library().Dataset(folder / "statistics.nc") as root:
            root.set_auto_mask(False)
            if pvalues:
                statistics = [_statistics(root, pvalues, rows) for rows in shares["pvalues"]]
            groups = list(root.groups.values())
            of_fit = _shares([group.getncattr("fit") for group in groups], names)
            examples = [[Examples.read(groups[at]) for at in each] for each in of_fit]
            weights = {
                name: each[...] for name, each in root.variables.items() if name.startswith("weights_")
            }
    fits = [
        FitResult(
            entry["fit"],
            entry["reference"],
            {key: value for key, value in entry.items() if key not in _OWN_KEYS},
            not entry["reference"].startswith("stored"),
            np.zeros(entry["n_rep"], np.intp),
            entry["records"],
            statistics[i],
            entry["notes"],
            _convergence(entry["convergence"]),
            [],
            examples[i],
            {name: table.take(shares[name][i]) for name, table in tables.items() if shares[name][i]},
            weights.get(f"weights_{i + 1}"),
        )
        for i, entry in enumerate(entries)
    ]
    failures = [YrepError(each["problem"], where=each["where"]) for each in record["failures"]]
    return Result(fits, failures, check=record["check"], own_tables=own, record=record)


def _shares(owners: Sequence[str], names: Sequence[str]) -> list[list[int]]:
    """The positions that belong to each fit. A fit that was given twice has half of those with its name."""
    positions = defaultdict(list)
    for at, owner in enumerate(owners):
        positions[owner].append(at)
    times, seen, shares = Counter(names), Counter[str](), []
    for name in names:
        length = len(positions[name]) // times[name]
        shares.append(positions[name][seen[name] * length :][:length])
        seen[name] += 1
    return shares


def _statistics(root: Any, pvalues: Table, positions: list[int]) -> list[StatisticValues]:
    result = []
    variables, names = pvalues.column("variable"), pvalues.column("statistic")
    for (variable, name), together in groupby(positions, lambda at: (variables[at], names[at])):
        at = list(together)
        span = slice(at[0], at[-1] + 1)
        rows = [{**row, "notes": row["note"].split("; ") if row["note"] else []} for row in pvalues[span]]
        n_draws = int(root["n_draws"][at[0]])
        observed = root["observed_by_draw"][span, :n_draws].T
        if np.isnan(observed).all():
            observed = root["observed"][span][None]
        grouped = any(row["group"] for row in rows)
        result.append(
            StatisticValues(variable, name, rows, grouped, observed, root["replicated"][span, :n_draws].T)
        )
    return result


def _convergence(entry: dict[str, Any] | None) -> Convergence | None:
    if entry is None:
        return None
    r_hat = entry["r_hat"]
    return Convergence(**{**entry, "r_hat": None if r_hat is None else float(r_hat)})
