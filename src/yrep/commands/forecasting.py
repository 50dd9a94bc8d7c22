"""heldout: a forecast of withheld records, checked and scored."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

from yrep.commands.batch import Command, Options, run
from yrep.commands.one_forecast import forecast_of
from yrep.commands.pipeline import Settings
from yrep.commands.scored import scored_tables
from yrep.errors import YrepError
from yrep.forecasts.task import Task
from yrep.forecasts.training import Training
from yrep.inputs.fit import open_fit
from yrep.inputs.tables import Table, read_table
from yrep.results.result import FitResult, Result
from yrep.spec.spec import Spec, load_spec


def heldout(
    *fits: Any, test: Any = None, folds: str | os.PathLike[str] | None = None, **options: Unpack[Options]
) -> Result:
    """Check and score each fit's forecast of the withheld records `test`: a path, a data frame or a mapping.

    Or give `folds`, a folder that `split` wrote: each fold's `fit.nc`, or else the spec's `fit`, forecasts its
    test records. The result has `.scores`, `.pointwise`, `.calibration` and `.pvalues`.
    """
    if _prints_only_scores(options):
        options["spec"] = spec = load_spec(options.get("spec"))
        # Statistics that were written are still checked for mistakes.
        if not spec.where("statistics"):
            options["spec"] = replace(spec, statistics=())
    if folds is not None:
        if fits or test is not None:
            problem = "--folds has its own fits and test files"
            raise YrepError(problem, "Give either FIT with --test, or --folds alone.")
        from yrep.commands.folds import command_for

        return run(*command_for(os.fspath(folds)), options)
    if test is None:
        raise YrepError("no withheld records are given", "Add --test FILE, or --folds DIR.")
    return run(Command("heldout", partial(_checked, test), main="scores", inputs=(test,)), fits, options)


def _prints_only_scores(options: Options) -> bool:
    more = (options.get(key) for key in ("pointwise", "statistics", "out", "fail_below"))
    return bool(options.get("command")) and all(each is None or each is False for each in more)


def _checked(test: Any, source: Any, spec: Spec, tables: Sequence[Table], settings: Settings) -> FitResult:
    spec.heldout.check_unit()
    with open_fit(source, spec) as fit:
        table = read_table(test)
        result, evaluations = forecast_of(Task(Training(fit, spec, tables, table), table), fit.name, settings)
    return replace(result, tables=scored_tables(result.fit, evaluations, str(spec.heldout.unit)))
