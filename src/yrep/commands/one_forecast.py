"""The forecast that one fit makes of one set of withheld records, and the totals of such forecasts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from yrep.checks.convergence import diagnose
from yrep.checks.plan import Plan
from yrep.checks.predictions import Predictions, described, predictions_of
from yrep.commands.pipeline import Settings, run_plan
from yrep.commands.scored import pointwise_table, scored_tables
from yrep.commands.single_fit import CONVERGENCE_VALUES
from yrep.errors import YrepError, listing
from yrep.forecasts.densities import censored_records
from yrep.forecasts.log_scores import log_scores, log_taps
from yrep.forecasts.simulated import ModelForecast
from yrep.forecasts.stored import StoredForecast
from yrep.forecasts.task import Task
from yrep.forecasts.training import Training
from yrep.inputs.fit import Fit
from yrep.inputs.names import OutcomeScope
from yrep.inputs.tables import Table
from yrep.language.arrays import Array
from yrep.results.result import FitResult
from yrep.scoring.evaluation import Evaluation, evaluate, scoring_account
from yrep.scoring.scores import asked_scores
from yrep.spec.spec import Spec

# Limits are drawn from the withheld records' own, which for a few records would give their outcomes away.
_LEAST_CENSORED_SET = 30


def forecast_of(
    fit: Fit,
    name: str,
    spec: Spec,
    tables: Sequence[Table],
    test: Table,
    settings: Settings,
    fold: str = "",
    numbers: Array | None = None,
    refitted: bool = False,
) -> FitResult:
    """Its only table is `pointwise`, and its account has under "totals" what `totalled` needs besides."""
    with np.errstate(all="ignore"):
        training = Training(fit, spec, tables, test, refitted)
        task = Task(training, test, numbers)
        forecast = _forecast(task)
        result, outcomes = _replicated(task, forecast, name, settings)
        evaluations, censored = [], {}
        for predictions in outcomes:
            variable = predictions.variable
            if (
                isinstance(forecast, ModelForecast)
                and (mask := censored_records(forecast.setting, variable)) is not None
            ):
                censored[variable] = predictions.ids[mask[predictions.records]].tolist()
            scoring = _with_scores(task.withheld.spec, predictions)
            log, notes = log_scores(task, forecast, predictions.scope.outcome, settings.jobs)
            columns = task.columns | ({"fold": fold} if fold else {})
            blocks = task.blocks
            if blocks and fold:
                blocks = replace(blocks, columns={**blocks.columns, "fold": fold})
            each = evaluate(
                predictions,
                task.units,
                scoring,
                settings.jobs,
                log=log,
                blocks=blocks,
                columns=columns,
                fold=fold,
            )
            for (_, score, scope), cautions in each.notes.items():
                cautions += [*(notes.get(scope, ()) if score == "log" else ()), *result.notes]
            evaluations.append(each)
    account = {
        **result.account,
        **task.account(),
        "scoring": scoring_account("heldout", str(spec.heldout.unit), spec, evaluations, censored=censored),
        "totals": [
            [*key, each.mcse.get(key), notes] for each in evaluations for key, notes in each.notes.items()
        ],
    }
    return replace(result, account=account, tables={"pointwise": pointwise_table(name, evaluations)})


def _forecast(task: Task) -> ModelForecast | StoredForecast | None:
    """None if all that the fit holds is the density of the withheld records."""
    heldout, fit = task.heldout, task.withheld.training.fit
    try:
        if task.modelled:
            return ModelForecast(task.withheld, task.timeline)
        if (
            heldout.log_likelihood
            and not heldout.forecast
            and fit.draws("predictions").keys() <= {heldout.log_likelihood}
        ):
            return None
        forecast = StoredForecast(task.withheld)
    except YrepError as error:
        if error.problem.startswith("the index holds"):
            error.remedy += " For a new group, the effect needs a line such as a[group] ~ normal(mu, tau)."
        error.remedy = error.remedy.replace("Add columns with --data.", "Add columns to the test file.")
        raise
    if not forecast.by_label:
        task.unverified.insert(0, "that the test file's rows are in the order of the stored forecast")
    return forecast


def _replicated(
    task: Task, forecast: ModelForecast | StoredForecast | None, name: str, settings: Settings
) -> tuple[FitResult, list[Predictions]]:
    withheld, training = task.withheld, task.withheld.training
    sampled = list(training.finder.parameters.values())
    convergence = diagnose(training.fit, sampled, CONVERGENCE_VALUES)
    notes = [f"not in the test file, and so not scored: {listing(training.skipped)}"] * bool(training.skipped)
    notes += task.notes
    if forecast is None:
        outcomes = [withheld.outcome(each) for each in training.names]
        sizes = {each.name: each.records.size for each in outcomes}
        notes += convergence.notes
        result = FitResult(
            name, "a stored density", {}, False, np.zeros(0, np.intp), sizes, [], notes, convergence, [], []
        )
        return result, [
            described(OutcomeScope(each, outcomes, {}, withheld.spec), withheld.spec) for each in outcomes
        ]
    reference, spec = forecast.reference, forecast.spec
    plan = Plan(reference, spec)
    made = [predictions_of(reference, scope, spec, settings.jobs) for scope in reference.scopes]
    taps = [*(tap for _, each in made for tap in each), *log_taps(task, forecast)]
    result = run_plan(
        plan, spec, settings, check="heldout", fit=name, notes=notes, convergence=convergence, taps=taps
    )
    return result, [predictions for predictions, _ in made]


def _with_scores(spec: Spec, predictions: Predictions) -> Spec:
    """Under censoring by `event`, only the log score is free of the censoring's own distribution."""
    if not any("event" in step.expressions for step in predictions.steps):
        return spec
    others = [score.name for score in asked_scores(spec) if score.name != "log"]
    if others and len(predictions.ids) < _LEAST_CENSORED_SET:
        raise YrepError(
            f"`{others[0]}` needs the distribution of the censoring, and {len(predictions.ids)} records cannot show it",
            f"Use `log`, or withhold at least {_LEAST_CENSORED_SET} records together.",
            where=spec.heldout.where("scores"),
        )
    return replace(spec, heldout=replace(spec.heldout, scores=spec.heldout.scores or ("log",)))


def totalled(
    whole: FitResult, parts: Sequence[FitResult], spec: Spec, remarks: Sequence[str] = ()
) -> FitResult:
    """`whole`, with the scores and the calibration of all the parts."""
    evaluations = []
    for part in parts:
        table = part.tables["pointwise"]
        totals: dict[Any, Any] = {tuple(each[:3]): each[3:] for each in part.account["totals"]}
        for i, variable in enumerate(part.n_records):
            own = {key: value for key, value in totals.items() if key[0] == variable}
            columns = [{name: table.column(name) for name in table.columns}] * (i == 0)
            errors, notes = ({key: value[at] for key, value in own.items()} for at in (0, 1))
            evaluations.append(Evaluation(variable, columns, errors, notes, None))
    account = {key: value for key, value in whole.account.items() if key != "totals"}
    return replace(
        whole, account=account, tables=scored_tables(whole.fit, evaluations, str(spec.heldout.unit), remarks)
    )
