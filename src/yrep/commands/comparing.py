"""compare: the scores of several models on the same withheld records."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from yrep.errors import YrepError, counted
from yrep.results.folder import RUN_FILE
from yrep.results.reading import read_scores
from yrep.results.result import FitResult, Result
from yrep.results.table import Table
from yrep.scoring.candidates import Candidate
from yrep.scoring.comparison import COMPARE_COLUMNS, TOGETHER, Comparison
from yrep.spec.spec import Spec

Source = Result | str | os.PathLike[str]
_SCORE = "Give folders that `yrep loo` or `yrep heldout` wrote with --out."
_PLUG_IN = "a plug-in forecast, which ignores the uncertainty of the estimates"


def compare(
    *results: Source | Mapping[Any, Source],
    names: Sequence[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    command: Sequence[str] | None = None,
) -> Result:
    """Compare the results of `loo` or `heldout`, each a folder or a `Result`. `names` has one for each fit.

    A mapping names its results by its keys. The table is `.compare`, and `.pointwise` has each record's score
    minus that of the best model.
    """
    sources: list[tuple[str, Source]] = []
    for each in results:
        if isinstance(each, Result | str | os.PathLike):
            sources.append(("", each))
        else:
            sources += [(str(key), source) for key, source in each.items()]
    fits = [fit for name, source in sources for fit in _scored_fits(source, name)]
    if len(fits) < 2:
        raise YrepError(f"a comparison needs two models, and this has {len(fits)}", _SCORE)
    names = [fit.fit for fit in fits] if names is None else [names] if isinstance(names, str) else list(names)
    if len(names) != len(fits):
        raise YrepError(
            f"there are {len(fits)} fits and {counted(len(names), 'name')}", "Give one name for each."
        )
    seen = Counter[str]()
    for i, name in enumerate(map(str, names)):
        seen[name] += 1
        fits[i] = replace(fits[i], fit=name if seen[name] == 1 else f"{name} ({seen[name]})")
    comparison = Comparison([_candidate(fit) for fit in fits])
    notes = [f"not compared, since not every result has it: {each}" for each in comparison.not_compared]
    compared = [
        replace(
            fit,
            statistics=[],
            examples=[],
            tripped=[],
            weights=None,
            notes=notes,
            tables={"pointwise": Table.of_columns(comparison.differences(i), copy=False)},
        )
        for i, fit in enumerate(fits)
    ]
    result = Result(
        compared, check="compare", own_tables={"compare": Table(list(COMPARE_COLUMNS), comparison.rows)}
    )
    if out is not None:
        from yrep.results.saving import saved

        folders = [Path(each) for _, each in sources if not isinstance(each, Result)]
        inputs = [folder / name for folder in folders for name in (RUN_FILE, "pointwise.csv")]
        with saved(Path(out), inputs, "compare") as writer:
            writer.write(result, Spec(), command)
    return result


def _scored_fits(source: Source, name: str) -> Iterator[FitResult]:
    """Each under the name that compare.csv gives it."""
    folder = "" if isinstance(source, Result) else os.fspath(source)
    if folder and Path(folder).is_file():
        raise YrepError("this is a file, not a folder of results", _SCORE, where=folder)
    result = source if isinstance(source, Result) else read_scores(source)
    fits = [fit for fit in result.fits if "scoring" in fit.account and "scores" in fit.tables]
    if not fits:
        raise YrepError(f"these results of `{result.check}` have no scores", _SCORE, where=folder)
    name, several = name or folder, len(fits) + len(result.failures) > 1
    for fit in fits:
        yield replace(fit, fit=f"{name}:{fit.fit}" if name and several else name or fit.fit)


def _candidate(fit: FitResult) -> Candidate:
    pointwise = fit.tables["pointwise"]
    scoring = {"together": not pointwise.cells(TOGETHER).is_blank()}
    notes = [_PLUG_IN] * ("plug-in" in fit.reference)
    return Candidate(
        fit.fit, scoring | fit.account["scoring"], pointwise, fit.tables["scores"], notes, fit.k_limit
    )
