"""loo: leave-one-out, or leave-one-group-out, without refitting."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from yrep.commands.batch import Command, Options, run
from yrep.commands.leaving_out.leaving import Leaving
from yrep.commands.pipeline import Settings
from yrep.errors import YrepError
from yrep.inputs.fit import open_fit
from yrep.inputs.tables import Table
from yrep.results.result import FitResult, Result
from yrep.spec.spec import Spec, load_spec

# Options of the checks that compare statistics.
_NOT_TAKEN = ("statistics", "fail_below", "save_replicates")


class LooOptions(Options, total=False):
    # The column whose groups are left out whole.
    by: str | None
    # Whether to refit without each unit whose Pareto k is too high.
    refit: bool


def loo(*fits: Any, **options: Unpack[LooOptions]) -> Result:
    """Score each record of each fit, a path or an ArviZ object, as if the fit had not seen it.

    The tables are `.scores`, `.pointwise` and, where there are replicates, `.calibration`. The log score's
    `note` has p_loo, and run.json the other diagnostics. With `pointwise=False` and no `out`, the replicates
    are not read, and only the scores are filled in.
    """
    if given := [name for name in _NOT_TAKEN if options.get(name)]:
        raise YrepError(
            f"loo compares no statistics, so it takes no `{given[0]}`", "Use `posterior` for that."
        )
    refit = options.get("refit", False)
    options.setdefault("pointwise", True)
    # The spec's statistics are not computed, so their code needs no permission.
    options["spec"] = spec = replace(load_spec(options.get("spec")), statistics=())
    if refit:
        from yrep.fitting.step import require_step

        require_step(spec, "--refit")
    task = partial(_left_out, options.get("by"), refit)
    return run(Command("loo", task, LooOptions, main="scores", refits=refit), fits, options)


def _left_out(
    by: str | None, refit: bool, source: Any, spec: Spec, tables: Sequence[Table], settings: Settings
) -> FitResult:
    with open_fit(source, spec) as fit:
        with np.errstate(all="ignore"):
            leaving = Leaving(fit, spec, tables, by, refit)
        return leaving.run(settings)
