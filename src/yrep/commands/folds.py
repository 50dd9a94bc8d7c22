"""heldout --folds: each fold's forecast, and the totals over all of them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from yrep.commands.batch import Command
from yrep.commands.one_forecast import forecast_of
from yrep.commands.pipeline import Settings
from yrep.commands.scored import pointwise_table, scored_tables
from yrep.errors import YrepError, counted, listing, located, unreadable
from yrep.fitting.step import fitted
from yrep.forecasts.fold_tables import read_fold_table
from yrep.forecasts.task import Task
from yrep.forecasts.training import Training
from yrep.inputs.columns import spelt_like
from yrep.inputs.fit import Fit, open_fit
from yrep.inputs.tables import Table
from yrep.results import table as results
from yrep.results.result import FitResult
from yrep.results.split_folder import MANIFEST, TEST, TRAIN, Manifest
from yrep.scoring.evaluation import Evaluation
from yrep.spec.spec import Spec

FIT = "fit.nc"
# For each unit, the keys that decide which question its folds answer.
_DECISIVE = {"observation": (), "group": ("by",), "future": ("time", "horizon", "window")}


def command_for(folder: str) -> tuple[Command, list[str]]:
    """The command, and the test file of each fold, which stands for it."""
    root, manifest = Path(folder), Manifest.of(Path(folder))
    with unreadable(folder):
        found = sorted(
            (each.name for each in root.iterdir() if each.name.isdecimal() and each.is_dir()), key=int
        )
    names = list(manifest.test_rows) if manifest else found
    if not names:
        raise YrepError(
            "there are no folds here", "Write them with `yrep split DATA --out DIR`.", where=folder
        )
    skipped = map(str, sorted(set(range(1, min(int(names[-1]), len(names) + 1))) - set(map(int, names))))
    lacking = [
        f"{name}/{file}" for name in names for file in (TRAIN, TEST) if not (root / name / file).is_file()
    ]
    if lacking := [*skipped, *lacking]:
        remedy = "Restore it, or run `yrep split` again: a total without a fold would not be comparable."
        raise YrepError(f"a fold is missing: there is no {listing(lacking)}", remedy, where=folder)
    if strays := [name for name in found if name not in names]:
        raise YrepError(
            f"{MANIFEST} does not list the fold {listing(strays)}",
            "Move it away, or split again.",
            where=folder,
        )
    if manifest:
        manifest.check(root)
    unfitted = [name for name in names if not (root / name / FIT).exists()]
    files = [root / MANIFEST, *(root / name / file for name in names for file in (TRAIN, FIT))]
    command = Command(
        "heldout",
        partial(_checked, manifest, unfitted),
        main="scores",
        refits=bool(unfitted),
        inputs=tuple(file for file in files if file.exists()),
        combine=partial(_combined, folder, manifest),
        check_spec=partial(_check_spec, folder, manifest, unfitted),
    )
    return command, [str(root / name / TEST) for name in names]


def _check_spec(folder: str, manifest: Manifest | None, unfitted: list[str], spec: Spec) -> None:
    heldout = spec.heldout
    heldout.check_unit()
    for key in ("unit", *_DECISIVE[str(heldout.unit)]):
        asked = getattr(heldout, key)
        if manifest and asked and not spelt_like(str(asked), [str(made := manifest.settings[key])]):
            raise YrepError(
                f"the spec says `{key}: {asked}`, and {folder} was split with {_setting(key, made)}",
                "Run `yrep split` again with this spec, or use the spec that the folds were split with.",
                where=heldout.where(key),
            )
    if unfitted and spec.fit is None:
        raise YrepError(
            f"there is no {listing(f'{name}/{FIT}' for name in unfitted)}, and the spec has no `fit`",
            f"Fit the model to each {TRAIN} and save it there, or add `fit: mle` or your own fitting step.",
            where=folder,
        )


def _setting(key: str, value: Any) -> str:
    return f"`{key}: {listing(value) if isinstance(value, list) else value}`" if value else f"no `{key}`"


def _split_notes(manifest: Manifest, spec: Spec) -> list[str]:
    """With what the spec would have split otherwise. The folds still answer its question."""
    heldout, made = spec.heldout, {**manifest.settings, "folds": len(manifest.test_rows)}
    differs = {
        "folds": heldout.folds not in (None, made["folds"]),
        "stratify": heldout.stratify and list(heldout.stratify) != made["stratify"],
        "window": heldout.window != made["window"],
    }
    others = [_setting(key, made[key]) for key, is_other in differs.items() if is_other]
    return manifest.notes + [f"unlike the spec, the split had {listing(others)}"] * bool(others)


def _checked(
    manifest: Manifest | None,
    unfitted: list[str],
    source: str,
    spec: Spec,
    tables: Sequence[Table],
    settings: Settings,
) -> FitResult:
    folder = Path(source).parent
    train, test = (
        read_fold_table(folder / file, manifest.columns if manifest else {}) for file in (TRAIN, TEST)
    )
    for name, levels in manifest.levels.items() if manifest else ():
        for table in (each for each in (train, test) if name in each.columns):
            table.columns[name].factor_levels = tuple(levels)
    # The table that was split has the withheld rows too.
    is_whole = bool(tables) and all(spelt_like(name, tables[0].columns) for name in train.columns)
    tables = [train, *tables[is_whole:]]
    numbers = (
        manifest.test_rows[folder.name] if manifest else [f"{folder.name}/{i}" for i in range(test.n_rows)]
    )

    def forecast(training: Training) -> FitResult:
        is_all = training.n_records == train.n_rows
        task = Task(training, test, np.array(numbers), consecutive=bool(manifest) and is_all)
        if training.columns and not is_all:
            task.notes.append(
                f"{folder.name}/{FIT} has only {training.n_records} of the {train.n_rows} records of its {TRAIN}"
            )
        result, evaluations = forecast_of(task, str(folder), settings, folder.name)
        # A fold may be a shard's, so what its total needs travels in its result.
        totals = [
            [*key, each.mcse.get(key), notes] for each in evaluations for key, notes in each.notes.items()
        ]
        pointwise = pointwise_table(result.fit, evaluations)
        return replace(result, account={**result.account, "totals": totals}, tables={"pointwise": pointwise})

    if folder.name not in unfitted:
        with open_fit(folder / FIT, spec) as fit:
            return forecast(_training_of(fit, spec, tables, test))
    with located(str(folder / TRAIN)), fitted(spec, tables, f"fold {folder.name}") as fit:
        # The model that yrep itself has fitted needs no verifying.
        unverified = replace(spec, verify=spec.verify and spec.fit != "mle")
        result = forecast(Training(fit, unverified, tables, test, refitted=True))
    step = "maximum likelihood" if spec.fit == "mle" else "the spec's fitting step"
    return replace(result, account={**result.account, "refitted": f"The model, to {TRAIN}, by {step}."})


def _training_of(fit: Fit, spec: Spec, tables: Sequence[Table], test: Table) -> Training:
    """Of a fit that the user saved. If it does not join the fold's own table, the fit is at fault."""
    train, remedy = tables[0], f"Fit the model to this fold's {TRAIN} alone, and save it here."
    for name, variable in fit.observed().items():
        if spelt_like(name, train.columns) and variable.width > train.n_rows:
            raise YrepError(
                f"the fit has {counted(variable.width, 'record')} of `{name}`, and {TRAIN} only {train.n_rows}",
                remedy,
                where=fit.name,
            )
    try:
        return Training(fit, spec, tables, test)
    except YrepError as error:
        if not error.where.startswith(train.name):
            raise
        raise YrepError(
            f"this fit does not match the {TRAIN} beside it: {error.problem}",
            f"{remedy} If it has only some of those rows, or another order, join the two by a column with `id:`.",
            where=fit.name,
        ) from None


def _combined(folder: str, manifest: Manifest | None, parts: list[FitResult], spec: Spec) -> list[FitResult]:
    of_split = _split_notes(manifest, spec) if manifest else []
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
        **{key: value for key, value in first.account.items() if key != "totals"},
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
    tables = scored_tables(
        folder, [each for part in parts for each in _evaluations(part)], str(spec.heldout.unit), of_split
    )
    whole = replace(first, fit=folder, account=account, n_records=dict(sizes), notes=notes)
    whole = replace(whole, statistics=[], examples=[], tripped=[], convergence=None, tables=tables)
    bare = [
        replace(p, tables={}, account={k: v for k, v in p.account.items() if k not in ("totals", "scoring")})
        for p in parts
    ]
    return [*bare, whole]


def _evaluations(part: FitResult) -> list[Evaluation]:
    """The first has the whole of the fold's table."""
    table, found = part.tables["pointwise"], list[Evaluation]()
    for variable in part.n_records:
        own: dict[Any, Any] = {
            tuple(each[:3]): each[3:] for each in part.account["totals"] if each[0] == variable
        }
        columns = [] if found else [{name: table.cells(name) for name in table.columns}]
        errors, notes = ({key: value[at] for key, value in own.items()} for at in (0, 1))
        found.append(Evaluation(variable, columns, errors, notes, None))
    return found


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
