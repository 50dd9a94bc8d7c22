"""The forecast that one fit makes of one set of withheld records."""

from dataclasses import replace

import numpy as np

from yrep.checks.convergence import diagnose
from yrep.checks.plan import Plan
from yrep.checks.predictions import Predictions, described, predictions_of
from yrep.commands.pipeline import Settings, run_plan
from yrep.commands.single_fit import CONVERGENCE_VALUES
from yrep.errors import YrepError, listing
from yrep.forecasts.log_scores import Forecast, log_scores, log_taps, model_of
from yrep.forecasts.stored import StoredForecast
from yrep.forecasts.task import Task
from yrep.inputs.long_text import release_memory
from yrep.inputs.names import OutcomeScope
from yrep.results.result import FitResult
from yrep.scoring.evaluation import Evaluation, evaluate, scoring_account
from yrep.scoring.scores import asked_scores
from yrep.spec.spec import Spec

# Limits are drawn from the withheld records' own, which for a few records would give their outcomes away.
_LEAST_CENSORED_SET = 30
_SCORED_APART = "each outcome is scored alone, so their sum says nothing of dependence between them"


def forecast_of(
    task: Task, name: str, settings: Settings, fold: str = ""
) -> tuple[FitResult, list[Evaluation]]:
    """The result without its tables, and for each outcome what they are made from."""
    spec, of_fold = task.withheld.training.spec, {"fold": fold} if fold else {}
    with np.errstate(all="ignore"):
        forecast = _forecast(task)
        result, outcomes = _replicated(task, forecast, name, settings)
        apart = [_SCORED_APART] * (len(outcomes) > 1)
        blocks = task.blocks and replace(task.blocks, columns={**task.blocks.columns, **of_fold})
        evaluations, censored = [], {}
        for predictions in outcomes:
            variable = predictions.variable
            if (model := model_of(forecast)) and (mask := model.censored(variable)) is not None:
                censored[variable] = predictions.ids[mask[predictions.records]].tolist()
            scoring = _with_scores(task.withheld.spec, predictions)
            log, notes = log_scores(task, forecast, predictions.scope.outcome, settings.jobs)
            release_memory()
            each = evaluate(
                predictions,
                task.units,
                scoring,
                settings.jobs,
                log=log,
                blocks=blocks,
                columns=task.columns | of_fold,
                fold=fold,
            )
            for (_, score, scope), cautions in each.notes.items():
                cautions += [*([*notes.get(scope, ()), *apart] if score == "log" else ()), *result.notes]
            evaluations.append(each)
    scored = scoring_account("heldout", str(spec.heldout.unit), spec, evaluations, censored=censored)
    return replace(result, account={**result.account, **task.account(), "scoring": scored}), evaluations


def _forecast(task: Task) -> Forecast:
    heldout, predicted = task.heldout, task.withheld.training.fit.draws("predictions")
    if task.modelled:
        from yrep.forecasts.simulated import ModelForecast

        return ModelForecast(task.withheld, task.timeline)
    if heldout.log_likelihood and not heldout.forecast and predicted.keys() <= {heldout.log_likelihood}:
        return None
    forecast = StoredForecast(task.withheld)
    if not forecast.by_label:
        task.unverified.insert(0, "that the test file's rows are in the order of the stored forecast")
    return forecast


def _replicated(
    task: Task, forecast: Forecast, name: str, settings: Settings
) -> tuple[FitResult, list[Predictions]]:
    withheld, training = task.withheld, task.withheld.training
    sampled = list(training.finder.parameters.values())
    convergence = diagnose(training.fit, sampled, CONVERGENCE_VALUES)
    notes = [f"not in the test file, and so not scored: {listing(training.skipped)}"] * bool(training.skipped)
    notes += task.notes
    if model := model_of(forecast):
        notes += model.unsuited()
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
    made = [
        predictions_of(reference, scope, spec, settings.jobs, passing=bool(plan.statistics))
        for scope in reference.scopes
    ]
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
