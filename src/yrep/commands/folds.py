"""heldout --folds: each fold's forecast, and the totals over all of them."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from yrep.commands.batch import Command
from yrep.commands.one_forecast import forecast_of, totalled
from yrep.commands.pipeline import Settings
from yrep.errors import YrepError, counted, listing, located, unreadable
from yrep.fitting.step import fitted
from yrep.forecasts.fold_tables import read_fold_table
from yrep.inputs.columns import spelt_like
from yrep.inputs.fit import Fit, open_fit
from yrep.inputs.tables import Table
from yrep.results import table as results
from yrep.results.result import FitResult
from yrep.spec.spec import Spec

TRAIN, TEST, FIT, RECORD = "train.csv", "test.csv", "fit.nc", "split.json"


def command_for(folder: str) -> tuple[Command, list[str]]:
    """The command, and the test file of each fold, which stands for it."""
    root, record = Path(folder), _record(Path(folder))
    with unreadable(folder):
        found = sorted(
            (each.name for each in root.iterdir() if each.name.isdecimal() and each.is_dir()), key=int
        )
    names = [each["name"] for each in record["folds"]] if record else found
    if not names:
        raise YrepError(
            "there are no folds here", "Write them with `yrep split DATA --out DIR`.", where=folder
        )
    skipped = [str(i) for i in range(1, int(names[-1])) if i not in map(int, names)]
    lacking = [
        f"{name}/{file}" for name in names for file in (TRAIN, TEST) if not (root / name / file).is_file()
    ]
    if skipped or lacking:
        remedy = "Restore it, or run `yrep split` again: a total without a fold would not be comparable."
        raise YrepError(
            f"a fold is missing: there is no {listing([*skipped, *lacking])}", remedy, where=folder
        )
    if strays := [name for name in found if name not in names]:
        raise YrepError(f"{RECORD} does not list the fold {listing(strays)}", "Move it away.", where=folder)
    unfitted = [name for name in names if not (root / name / FIT).exists()]
    files = [root / RECORD, *(root / name / file for name in names for file in (TRAIN, FIT))]
    command = Command(
        "heldout",
        partial(_checked, record, unfitted),
        main="scores",
        refits=bool(unfitted),
        inputs=tuple(file for file in files if file.exists()),
        combine=partial(_combined, folder, record.get("notes", [])),
    )
    return command, [str(root / name / TEST) for name in names]


def _record(root: Path) -> dict[str, Any]:
    if not (root / RECORD).exists():
        return {}
    try:
        record = json.loads((root / RECORD).read_bytes())
        folds = [
            {
                "name": str(int(each["name"])),
                "rows": list(each["test_rows"]),
                "trained": int(each["train_rows"]),
            }
            for each in record["folds"]
        ]
        return {
            "unit": record["unit"],
            "columns": dict(record["columns"]),
            "notes": list(record["notes"]),
            "folds": folds,
        }
    except (OSError, ValueError, KeyError, TypeError):
        raise YrepError(
            "this is not what `yrep split` wrote", "Run it again.", where=str(root / RECORD)
        ) from None


def _checked(
    record: dict[str, Any],
    unfitted: list[str],
    source: str,
    spec: Spec,
    tables: Sequence[Table],
    settings: Settings,
) -> FitResult:
    folder, heldout = Path(source).parent, spec.heldout
    heldout.check_unit()
    if record and record["unit"] != heldout.unit:
        problem = f"the folds withhold the unit {record['unit']}, and the spec says {heldout.unit}"
        raise YrepError(problem, "Use the spec that they were split with.", where=heldout.where("unit"))
    if unfitted and spec.fit is None:
        raise YrepError(
            f"there is no {listing(f'{name}/{FIT}' for name in unfitted)}, and the spec has no `fit`",
            f"Fit the model to each {TRAIN} and save it there, or add `fit: mle` or your own fitting step.",
            where=str(folder.parent),
        )
    train, test = (read_fold_table(folder / file, record.get("columns", {})) for file in (TRAIN, TEST))
    written = next((each for each in record.get("folds", ()) if each["name"] == folder.name), None)
    numbers = np.array(written["rows"]) if written else None
    if written and (len(written["rows"]) != test.n_rows or written["trained"] < train.n_rows):
        table, n = (
            (train, written["trained"]) if written["trained"] < train.n_rows else (test, len(written["rows"]))
        )
        problem = f"the file has {counted(table.n_rows, 'row')}, and `yrep split` wrote {n}"
        raise YrepError(problem, "Restore it, or split again.", where=table.name)
    # The table that was split has the withheld rows too.
    is_whole = bool(tables) and all(spelt_like(name, tables[0].columns) for name in train.columns)
    tables = [train, *tables[is_whole:]]
    if numbers is None and not spec.id:
        numbers = np.array([f"{folder.name}/{row}" for row in range(test.n_rows)])
    forecast = partial(
        forecast_of,
        name=str(folder),
        tables=tables,
        test=test,
        settings=settings,
        fold=folder.name,
        numbers=numbers,
    )
    if folder.name not in unfitted:
        with open_fit(folder / FIT, spec) as fit:
            _refuse_larger(fit, train)
            return forecast(fit, spec=spec)
    with located(str(folder / TRAIN)), fitted(spec, tables, f"fold {folder.name}") as fit:
        # The model that yrep itself has fitted needs no verifying.
        result = forecast(fit, spec=replace(spec, verify=spec.verify and spec.fit != "mle"), refitted=True)
    step = "maximum likelihood" if spec.fit == "mle" else "the spec's fitting step"
    return replace(result, account={**result.account, "refitted": f"The model, to {TRAIN}, by {step}."})


def _refuse_larger(fit: Fit, train: Table) -> None:
    for name, variable in fit.observed().items():
        if spelt_like(name, train.columns) and variable.width > train.n_rows:
            raise YrepError(
                f"the fit has {counted(variable.width, 'record')} of `{name}`, and {TRAIN} only {train.n_rows}",
                f"Fit the model to the fold's {TRAIN} alone.",
            )


def _combined(folder: str, of_split: list[str], parts: list[FitResult], spec: Spec) -> list[FitResult]:
    _check_alike(parts, folder)
    parts = _told_apart(parts, folder)
    sizes = Counter[str]()
    for part in parts:
        sizes.update(part.n_records)
    first, n_folds = parts[0], counted(len(parts), "fold")
    logs = {
        name: {part.account["scoring"]["log"].get(name) for part in parts}
        for name in first.account["scoring"]["log"]
    }
    account = {
        **first.account,
        "scoring": {
            **first.account["scoring"],
            "log": {k: v.pop() if len(v) == 1 else "mixed" for k, v in logs.items()},
            "censored": {
                name: [label for part in parts for label in part.account["scoring"]["censored"].get(name, ())]
                for name in first.account["scoring"]["censored"]
            },
        },
        "kept": "Each fold's own fit.",
        "training": f"The {TRAIN} of each of {n_folds}.",
        "withheld": f"{counted(max(sizes.values()), 'record')} in {n_folds}.",
        "not_verified": list(
            dict.fromkeys(doubt for part in parts for doubt in part.account["not_verified"])
        ),
    }
    notes = list(dict.fromkeys([*of_split, *(note for part in parts for note in part.notes)]))
    whole = replace(first, fit=folder, account=account, n_records=dict(sizes), notes=notes)
    whole = replace(whole, statistics=[], examples=[], tripped=[], convergence=None)
    bare = [
        replace(p, tables={}, account={k: v for k, v in p.account.items() if k not in ("totals", "scoring")})
        for p in parts
    ]
    return [*bare, totalled(whole, parts, spec, of_split)]


def _check_alike(parts: Sequence[FitResult], folder: str) -> None:
    """A score that only some folds have would be a total of fewer records."""
    scores = [{tuple(each[:3]) for each in part.account["totals"]} for part in parts]
    for variable, score, _ in sorted(set.union(*scores) - set.intersection(*scores)):
        lacking = [
            part.fit
            for part, own in zip(parts, scores, strict=True)
            if all(key[:2] != (variable, score) for key in own)
        ]
        raise YrepError(
            f"`{variable}` has the {score} score in some folds, and not in {listing(lacking)}",
            "Under `heldout:`, name the `scores` that all the folds have.",
            where=folder,
        )


def _told_apart(parts: list[FitResult], folder: str) -> list[FitResult]:
    """Refuses a record that two folds withhold. Blocks of one name in two folds get their fold's in front."""
    rows = Counter(
        key
        for part in parts
        for key in zip(*map(part.tables["pointwise"].column, ("scope", "variable", "id")), strict=True)
    )
    twice = [key for key, count in rows.items() if count > 1]
    if records := [name for scope, _, name in twice if scope == "pointwise"]:
        remedy = "Withhold each record once, and give each its own id."
        raise YrepError(
            f"more than one fold withholds {listing(dict.fromkeys(records))}", remedy, where=folder
        )
    if not twice:
        return parts

    def prefixed(table: results.Table) -> results.Table:
        columns = {name: table.column(name) for name in table.columns}
        for name in ("id", "unit"):
            cells = zip(columns["scope"], columns["fold"], columns[name], strict=True)
            columns[name] = [f"{fold}/{cell}" if scope == "joint" else cell for scope, fold, cell in cells]
        return results.Table.of_columns(columns)

    return [replace(part, tables={"pointwise": prefixed(part.tables["pointwise"])}) for part in parts]
