"""fixed and conditional: checks without a posterior, exact where the possible data sets can be counted."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from yrep.checks.convergence import diagnose
from yrep.checks.plan import Plan
from yrep.commands.batch import Command, Options, run
from yrep.commands.pipeline import Settings, run_plan
from yrep.commands.row_notes import noting_constants
from yrep.commands.single_fit import CONVERGENCE_VALUES
from yrep.errors import YrepError
from yrep.inputs.finding import POSTERIOR, Finder
from yrep.inputs.fit import open_fit
from yrep.inputs.tables import Table
from yrep.model.setting import Setting
from yrep.references.classical.null import Null
from yrep.references.supply import supply_for
from yrep.results.result import FitResult, Result
from yrep.spec.spec import Spec


def fixed(*fits: Any, **options: Unpack[Options]) -> Result:
    """Compare the data with the model at the spec's `parameters`.

    A name that they leave out takes its posterior mean in the fit, which makes the check a plug-in. Where the
    possible data sets are enumerated, `result["weights"]` has the probability of each.
    """
    from yrep.references.classical.fixed import Fixed

    return run(Command("fixed", partial(_checked, "fixed", Fixed)), fits or [None], options)


def conditional(*fits: Any, **options: Unpack[Options]) -> Result:
    """Compare the data with their distribution given the sufficient statistic in the spec's `conditional`.

    Where the possible data sets are enumerated, `result["weights"]` has the probability of each.
    """
    from yrep.references.classical.conditional import Conditional

    return run(Command("conditional", partial(_checked, "conditional", Conditional)), fits or [None], options)


def _checked(
    check: str,
    kind: Callable[[Finder], Null],
    source: Any,
    spec: Spec,
    tables: Sequence[Table],
    settings: Settings,
) -> FitResult:
    if source is None and not tables:
        raise YrepError("there are no data", "Give a file with --data, or a fit that holds them.")
    spec = replace(spec, size=None)
    with open_fit(source, spec) as fit:
        with np.errstate(all="ignore"):
            null = kind(Finder(fit, POSTERIOR, spec, tables))
            sampled = Plan(null.unlabelled, null.spec)
            sampled.reference = null.sampled()
            enumerated = null.enumerated([each.term for each in sampled.statistics], sampled.n_rows)
            estimates = [null.point.fitted[name] for name in null.point.estimated]
            notes = _verification(null, spec) if estimates and spec.model else []
        convergence = diagnose(fit, estimates, CONVERGENCE_VALUES) if estimates else None
        results_of = partial(
            run_plan, spec=spec, check=check, fit=fit.name, notes=notes, convergence=convergence
        )
        if enumerated is None:
            return noting_constants(results_of(sampled, settings=settings))

        # Files of replicates have no weights, and a pooled data set has its records in an artificial order.
        # So whatever shows replicates takes them from a random sample.
        reference, pooled = enumerated
        own = replace(
            settings, replicates_path=None, keep_examples=False, pointwise=settings.pointwise and not pooled
        )
        with np.errstate(all="ignore"):
            plan = Plan(reference, null.spec)
        result = results_of(plan, settings=own)
        rest = replace(settings, fail_below=None, advance=None, pointwise=settings.pointwise and pooled)
        if rest.replicates_path or rest.keep_examples or rest.pointwise:
            shown = results_of(sampled, settings=rest)
            result = replace(result, examples=shown.examples, tables={**result.tables, **shown.tables})
        return noting_constants(result)


def _verification(null: Null, spec: Spec) -> list[str]:
    """Another model than the fitted one may be the very point here, so a mismatch is only noted."""
    from yrep.references.verification.verifier import Verifier

    fitted = null.point.fitted
    try:
        setting = Setting(replace(spec, regenerate=()), null.outcomes, fitted, fitted, prior=False)
        verifier = Verifier(setting, null.fit, supply_for(null.outcomes, fitted, [*fitted.values()], spec))
        verifier.run()
    except YrepError as error:
        return [f"the estimates may not suit this model: {error.problem}"]
    return verifier.notes
