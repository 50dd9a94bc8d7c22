"""heldout: a forecast of withheld records, checked and scored."""

import os
from collections.abc import Sequence
from functools import partial
from typing import Any, Unpack

from yrep.commands import folds as fold_tools
from yrep.commands.batch import Command, Options, run
from yrep.commands.one_forecast import forecast_of, totalled
from yrep.commands.pipeline import Settings
from yrep.errors import YrepError
from yrep.inputs.fit import open_fit
from yrep.inputs.tables import Table, read_table
from yrep.results.result import FitResult, Result
from yrep.spec.spec import Spec


def heldout(
    *fits: Any, test: Any = None, folds: str | os.PathLike[str] | None = None, **options: Unpack[Options]
) -> Result:
    """Check and score each fit's forecast of the withheld records `test`: a path, a data frame or a mapping.

    Or give `folds`, a folder that `split` wrote: each fold's `fit.nc`, or else the spec's `fit`, forecasts its
    test records. The result has `.scores`, `.pointwise`, `.calibration` and `.pvalues`.
    """
    if folds is not None:
        if fits or test is not None:
            problem = "--folds has its own fits and test files"
            raise YrepError(problem, "Give either FIT with --test, or --folds alone.")
        return run(*fold_tools.command_for(os.fspath(folds)), options)
    if test is None:
        raise YrepError("no withheld records are given", "Add --test FILE, or --folds DIR.")
    return run(Command("heldout", partial(_checked, test), main="scores", inputs=(test,)), fits, options)


def _checked(test: Any, source: Any, spec: Spec, tables: Sequence[Table], settings: Settings) -> FitResult:
    spec.heldout.check_unit()
    with open_fit(source, spec) as fit:
        part = forecast_of(fit, fit.name, spec, tables, read_table(test), settings)
    return totalled(part, [part], spec)
