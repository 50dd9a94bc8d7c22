"""posterior and prior: predictive checks of one fit or of many."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, Unpack

from yrep.commands.arguments import Statistics, model_spec
from yrep.commands.batch import Command, Options, run
from yrep.commands.pipeline import Settings
from yrep.commands.single_fit import Check
from yrep.errors import YrepError
from yrep.inputs.finding import POSTERIOR, PRIOR, Stage
from yrep.inputs.fit import open_fit
from yrep.inputs.tables import Table
from yrep.references.supply import DEFAULT_N_REP
from yrep.results.result import FitResult, Result
from yrep.spec.spec import Spec, SpecLike


class _Usual(int):
    """The number of simulations without a fit. As a default it yields to the spec, unlike that number given."""


_N_REP = _Usual(DEFAULT_N_REP)


class PriorOptions(Options, total=False):
    # The number of records of a prior simulation without data.
    size: int | None


class PosteriorOptions(PriorOptions, total=False):
    # How many replicates to refit, for `p_calibrated`.
    calibrate: int | None


def posterior(*fits: Any, **options: Unpack[PosteriorOptions]) -> Result:
    """Compare the data with the posterior replicates, stored or simulated, of each fit, a path or an ArviZ object.

    If some fits can be checked and others cannot, the errors of those others are in `Result.failures`.
    """
    count = options.get("calibrate")
    if count is not None and (not isinstance(count, Integral) or count < 1):
        raise YrepError(f"--calibrate is {count}", "Give the number of replicates to refit, such as 200.")
    task = partial(_checked, POSTERIOR, calibrate=count)
    return run(Command("posterior", task, PosteriorOptions, refits=bool(count)), fits, options)


def prior(*fits: Any, **options: Unpack[PriorOptions]) -> Result:
    """Like `posterior`, with prior replicates. A model needs no fit, and without data p-values are empty."""
    return run(_PRIOR, fits or [None], options)


def posterior_predictive_check(
    fit: Any,
    data: Any = None,
    *,
    statistics: Statistics = None,
    n_rep: int | None = None,
    seed: int = 0,
    spec: SpecLike = None,
    allow_code: bool = False,
) -> Result:
    """Compare statistics of the data with those of a fit's posterior replicates.

    `fit` is a path or an ArviZ object. `data` adds what it lacks: a path, a data frame, a mapping of
    columns, a list of those, or the observed values themselves. `statistics` maps names to expressions or
    to functions of one data set. The result maps `observed`, `replicated` and `p_value` to dictionaries
    by statistic, and has the whole table as `.pvalues`.
    """
    return posterior(
        fit,
        data=data,
        statistics=statistics,
        n_rep=n_rep,
        seed=seed or None,
        spec=spec,
        allow_code=allow_code,
    )


def prior_predictive(
    model: SpecLike, size: int, *, n_rep: int = _N_REP, statistics: Statistics = None, seed: int = 0
) -> Result:
    """Simulate `n_rep` data sets of `size` records from a model: its text, or a spec.

    The result's `samples` is an array of (n_rep, size); with several outcomes, a dictionary of such arrays.
    """
    options = PriorOptions(
        spec=model_spec(model), size=size, n_rep=_given(n_rep), statistics=statistics, seed=seed or None
    )
    result = run(_PRIOR, [None], options, keep_all=True)
    samples = {each.variable: each.replicates for each in result.fits[0].examples}
    return replace(result, samples=samples if len(samples) > 1 else samples.popitem()[1])


def prior_predictive_check(
    model: SpecLike, data: Any, *, statistics: Statistics = None, n_rep: int = _N_REP, seed: int = 0
) -> Result:
    """Compare statistics of the data with those of data sets simulated from a model: its text, or a spec."""
    return prior(
        spec=model_spec(model), data=data, statistics=statistics, n_rep=_given(n_rep), seed=seed or None
    )


def _given(n_rep: int) -> int | None:
    return None if n_rep is _N_REP else n_rep


def _checked(
    stage: Stage,
    source: Any,
    spec: Spec,
    tables: Sequence[Table],
    settings: Settings,
    calibrate: int | None = None,
) -> FitResult:
    if source is None and not (spec.model or spec.simulate):
        raise YrepError("there is neither a fit nor a model", "Give a fit, or a spec with `model:`.")
    if stage == POSTERIOR:
        spec = replace(spec, size=None)
    with open_fit(source, spec) as fit:
        check = Check(fit, stage, spec, tables)
        if not calibrate:
            return check.run(settings)

        from yrep.commands.calibrating import Calibration

        return Calibration(check, tables, calibrate, settings.jobs).run(settings)


_PRIOR = Command("prior", partial(_checked, PRIOR), PriorOptions)
