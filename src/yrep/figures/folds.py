"""The examples of all the folds of a held-out check as one data set."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import numpy as np

from yrep.checks.cells import Cells
from yrep.language.arrays import Array
from yrep.results.examples import Examples
from yrep.results.result import FitResult, Result


def is_folded(result: Result) -> bool:
    """Whether the last fit stands for all the others, which are its folds."""
    table = result.fits[-1].tables.get("pointwise") if len(result.fits) > 1 else None
    return bool(table and not table.cells("fold").is_blank())


def wholes(result: Result) -> Sequence[FitResult]:
    """Its fits, but not their folds."""
    return result.fits[-1:] if is_folded(result) else result.fits


def pooled(result: Result, variable: str, folds: Cells) -> Examples | None:
    """`folds` is the fold of each row of pointwise.csv, and the records come in the order of those rows."""
    kept = {PurePath(fit.fit).name: e for fit in result.fits for e in fit.examples if e.variable == variable}
    names, codes = list(map(str, folds.distinct())), folds.codes()
    parts = [kept[name] for name in names if name in kept]
    if [part.replicates.shape[1] for part in parts] != np.bincount(codes).tolist() or not parts:
        return None
    order, count = np.argsort(np.argsort(codes, kind="stable")), min(len(part.numbers) for part in parts)

    def joined(arrays: Sequence[Array | None]) -> Any:
        known = [each[:count] if each.ndim == 2 else each for each in arrays if each is not None]
        if (
            len(known) < len(arrays)
            or len({each.dtype.kind in "biuf" or each.dtype.kind for each in known}) > 1
        ):
            return None
        return np.concatenate(known, axis=-1)[..., order]

    def columns(each: Sequence[Mapping[str, Array]]) -> dict[str, Array]:
        both = {name: joined([own.get(name) for own in each]) for name in each[0]}
        return {name: values for name, values in both.items() if values is not None}

    designs = [part.design for part in parts]
    fields: dict[str, Any] = {
        role: joined([getattr(d, role) for d in designs]) for role in ("ids", "weights")
    }
    fields |= {
        role: columns([getattr(d, role) for d in designs]) for role in ("predictors", "facets", "series")
    }
    design = replace(designs[0], **fields)
    arrays = {
        name: joined([getattr(part, name) for part in parts])
        for name in ("observed", "replicates", "censored", "replicates_censored")
    }
    tally, tallies = parts[0].tally, [part.tally for part in parts if part.tally]
    if tally and len(tallies) == len(parts) and len({(t.n, *t.thresholds) for t in tallies}) == 1:
        tally = replace(tally, above=np.hstack([each.above for each in tallies])[:, order])
    else:
        tally = None
    return Examples(variable, numbers=np.arange(count), design=design, tally=tally, **arrays)
