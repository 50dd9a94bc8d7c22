"""split: folds of a table, for the user or the spec's `fit` to fit and for `heldout --folds` to score."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from yrep.errors import YrepError, listing, located, suggestion
from yrep.forecasts import splits
from yrep.forecasts.fold_tables import Sheet
from yrep.forecasts.splits import Fold
from yrep.inputs.columns import spelt_like
from yrep.inputs.tables import Table, read_table
from yrep.inputs.times import as_times
from yrep.language import labels
from yrep.language.arrays import Array, Ints
from yrep.results import table as tables
from yrep.results.split_folder import SETTINGS, TEST, TRAIN, write_split
from yrep.spec import document
from yrep.spec.heldout import HELDOUT_KEYS
from yrep.spec.spec import Spec, SpecLike, load_spec

# Over all folds, each of which holds up to the whole table.
MAX_ROWS = 100_000_000


@dataclass(frozen=True)
class Split:
    """`table` has a line for each fold. `train` and `test` have its rows of the data, counted from 0."""

    table: tables.Table
    notes: Sequence[str]
    _folds: Sequence[Fold]

    @property
    def train(self) -> list[Ints]:
        return [np.flatnonzero(fold.train) for fold in self._folds]

    @property
    def test(self) -> list[Ints]:
        return [np.flatnonzero(fold.test) for fold in self._folds]

    def __repr__(self) -> str:
        return repr(self.table)


def split(
    data: Any = None,
    *,
    spec: SpecLike = None,
    out: str | os.PathLike[str] | None = None,
    folds: int | None = None,
    seed: int | None = None,
) -> Split:
    """Split a table into folds as the spec's `heldout` says, and write `out`/1/train.csv, `out`/1/test.csv...

    `data` is a path, a data frame or a mapping of columns; by default, the spec's first data file.
    """
    resolved = load_spec(spec).overridden(seed=seed)
    heldout = resolved.heldout
    heldout.check_unit()
    if data is None and not resolved.data:
        raise YrepError("there is no table to split", "Give its path, or set `data:` in the spec.")
    source = resolved.data[0] if data is None else data
    table = read_table(source)
    sheet = Sheet.of(table)
    if not sheet.pieces:
        raise YrepError("there are no rows to split", "Give a table of records.", where=table.name)
    if folds is not None:
        folds = HELDOUT_KEYS["folds"][0].read(document.from_python(folds, "--folds"))
    splitter = _Splitter(table, resolved)
    with located("--folds" if folds else heldout.where("folds")):
        made = splitter.folds(folds or heldout.folds)
        if len(made) * table.n_rows > MAX_ROWS:
            problem = f"{len(made)} folds of {table.n_rows} rows are more than {MAX_ROWS} rows in all"
            raise YrepError(problem, "Ask for fewer folds, or use `yrep loo`.")
    notes = [*splitter.notes, *sheet.notes]
    if out is not None:
        path = Path(source) if isinstance(source, str | os.PathLike) else None
        manifest = {
            "generator": "yrep",
            "format_version": tables.FORMAT_VERSION,
            **{key: getattr(heldout, key) for key in SETTINGS},
            "seed": resolved.seed,
            "source": str(path) if path else None,
            "rows": table.n_rows,
            "columns": sheet.types,
            "levels": {
                name: each.factor_levels for name, each in table.columns.items() if each.factor_levels
            },
            "notes": splitter.notes,
            "folds": [
                {
                    "name": str(i),
                    "train_rows": int(fold.train.sum()),
                    "test_rows": np.flatnonzero(fold.test).tolist(),
                }
                for i, fold in enumerate(made, 1)
            ],
        }
        write_split(Path(out), _files(sheet, made), manifest, path)
    rows = [{"fold": str(i), **splitter.summary(fold)} for i, fold in enumerate(made, 1)]
    return Split(tables.Table(list(rows[0]), rows), notes, made)


def _files(sheet: Sheet, folds: Sequence[Fold]) -> Iterator[tuple[str, Iterator[bytes]]]:
    for i, fold in enumerate(folds, 1):
        yield f"{i}/{TRAIN}", sheet.content(fold.train)
        yield f"{i}/{TEST}", sheet.content(fold.test)


class _Splitter:
    """The columns that the spec splits by, checked."""

    def __init__(self, table: Table, spec: Spec) -> None:
        self._table, self._spec, self._heldout = table, spec, spec.heldout
        heldout = spec.heldout
        self.notes: list[str] = []
        self._ranks = self._ranks_of_ids() if spec.id else np.arange(table.n_rows)
        self._groups: Ints | None = None
        if heldout.by:
            self._levels, self._groups = labels.factorize(self._column(heldout.by, heldout.where("by")))
        if heldout.time and heldout.unit == "future":
            self._times, self._steps = labels.factorize(self._in_time_order(heldout.time))
            if heldout.stratify:
                problem = "folds of the future follow the times, so they cannot be stratified"
                raise YrepError(problem, "Remove `stratify`.", where=heldout.where("stratify"))

    def _column(self, name: str, where: str, complete: bool = True) -> Array:
        table = self._table
        header = spelt_like(name, table.columns)
        if header is None or [axis.size for axis in table.columns[header].axes] != [table.n_rows]:
            remedy = suggestion(name, table.columns.keys() - {header}, "Columns")
            raise YrepError(f"{table.name} has no column `{name}`", remedy, where=where)
        values = table.columns[header].values
        if complete and (missing := np.flatnonzero(labels.is_missing(values))).size:
            problem = f"`{name}` is missing in {listing(map(table.place, missing.tolist()))}"
            raise YrepError(problem, "Fill it in, or remove those rows.", where=table.name)
        return values

    def _ranks_of_ids(self) -> Ints:
        table = self._table
        columns = [self._column(name, self._spec.where("id")) for name in self._spec.id]
        ranks = labels.row_codes(columns, table.n_rows)
        if (again := np.flatnonzero(labels.find(ranks, ranks) != np.arange(len(ranks)))).size:
            ids = labels.joined([column[again] for column in columns])
            raise YrepError(
                f"more than one row has the {'/'.join(self._spec.id)} {listing(dict.fromkeys(ids))}",
                "A record that is there twice could be both trained on and withheld. Give each its own id.",
                where=f"{table.name}, {table.place(int(again[0]))}",
            )
        return ranks

    def _in_time_order(self, name: str) -> Array:
        with located(self._heldout.where("time")):
            return as_times(self._column(name, self._heldout.where("time")), name)

    def folds(self, n_folds: int | None) -> list[Fold]:
        heldout, groups = self._heldout, self._groups
        if heldout.horizon:
            made = splits.by_time(self._steps, heldout.horizon, heldout.window, n_folds)
            if groups is not None:
                self._note_late_groups(made, groups)
            return made
        columns = [self._column(name, heldout.where("stratify"), complete=False) for name in heldout.stratify]
        strata, rng = labels.row_codes(columns, self._table.n_rows), np.random.default_rng(self._spec.seed)
        if groups is not None and heldout.unit == "group":
            return splits.by_group(groups, strata, n_folds, rng)
        if groups is not None and (alone := np.bincount(groups) == 1).any():
            if alone.all():
                problem = f"every `{heldout.by}` has one record, so none can be both known and withheld"
                raise YrepError(problem, "Use `unit: group`.", where=heldout.where("by"))
            self.notes.append(
                f"the only record of {heldout.by} {listing(labels.as_text(self._levels[alone]))} is in every "
                "training set and is never scored, since without it the group would be new"
            )
        if self._spec.weights:
            self.notes.append("the records that one row stands for are withheld together")
        return splits.by_record(self._ranks, strata, groups, n_folds, rng)

    def _note_late_groups(self, folds: Sequence[Fold], groups: Ints) -> None:
        for i, fold in enumerate(folds, 1):
            if (new := np.setdiff1d(groups[fold.test], groups[fold.train])).size:
                names = listing(labels.as_text(self._levels[new]))
                self.notes.append(
                    f"fold {i} withholds {self._heldout.by} {names}, and trains on no record of it"
                )

    def summary(self, fold: Fold) -> dict[str, Any]:
        row: dict[str, Any] = {"train_rows": int(fold.train.sum()), "test_rows": int(fold.test.sum())}
        if self._heldout.horizon:
            ends = [fold.training[0], fold.training[-1], fold.withheld[0], fold.withheld[-1]]
            texts = labels.as_text(self._times[ends]).tolist()
            row |= dict(zip(("train_from", "origin", "test_from", "test_to"), texts, strict=True))
        elif self._groups is not None and self._heldout.unit == "group":
            withheld = labels.as_text(self._levels[np.unique(self._groups[fold.test])])
            row |= {"test_groups": len(withheld), "withheld": listing(withheld, 2)}
        return row
