"""The log scores of a forecast: from the model, from a stored density, or from the frequency of whole numbers."""

from collections.abc import Callable
from functools import partial

import numpy as np

from yrep.checks.replication import Tap
from yrep.errors import listing, naming
from yrep.forecasts import stored
from yrep.forecasts.densities import has_density
from yrep.forecasts.mean_density import MeanDensity
from yrep.forecasts.simulated import ModelForecast
from yrep.forecasts.task import Task
from yrep.inputs.outcomes import Outcome
from yrep.language.arrays import Array, Ints, Mask
from yrep.scoring.choice import NO_DENSITY
from yrep.scoring.evaluation import LogScores
from yrep.scoring.scores import asked_scores

# Cautions, by scope.
Notes = dict[str, list[str]]
_STORED = {
    "group": "a stored density has one new effect for each draw, which biases the score downwards; "
    "a `model:` integrates the effects out",
    "future": "if the stored density of a record is given the withheld ones before it, this is a score of one "
    "step ahead, and not of the whole horizon",
}


def _is_asked(task: Task) -> bool:
    asked = [score.name for score in asked_scores(task.withheld.spec)]
    return not asked or "log" in asked


def log_taps(task: Task, forecast: ModelForecast | stored.StoredForecast) -> list[Tap]:
    """What the log scores want to see of the replicates."""
    if not isinstance(forecast, ModelForecast) or task.heldout.log_likelihood or not _is_asked(task):
        return []
    return [tap for name in forecast.modelled for tap in forecast.density.taps(name)]


def log_scores(
    task: Task, forecast: ModelForecast | stored.StoredForecast | None, outcome: Outcome, jobs: int | None
) -> tuple[LogScores | str, Notes]:
    """Or the reason why there are none."""
    withheld, name = task.withheld, outcome.name
    if not _is_asked(task):
        return "it was not asked for", {}
    assert outcome.observed is not None
    present, notes = ~np.isnan(outcome.observed), Notes(pointwise=[], joint=[])
    of_blocks: Callable[[Ints | None, int | None], MeanDensity]
    dense: Mask | bool | None = None
    if variable := stored.named_variable(withheld, "log_likelihood"):
        of_blocks = partial(stored.stored_log_scores, variable, withheld, present)
        if (
            variable.name == "log_lik"
            and variable.group != "predictions"
            and withheld.training.over_records(variable.axes)
        ):
            for each in notes.values():
                each.append(
                    "log_lik is as long as the training records: if it is of those, this is no held-out score"
                )
        if caution := _STORED.get(str(task.heldout.unit)):
            notes["pointwise" if task.timeline else "joint"].append(caution)
    elif isinstance(forecast, ModelForecast) and forecast.modelled:
        of_blocks = partial(forecast.density.mean, name)
        dense = has_density(forecast.setting, name, forecast.reference.supply)
        if forecast.density.conditions_on_records(name):
            notes["joint"].append(
                "approximate, since lag() reads the recorded values in place of the true ones"
            )
    elif forecast and (counts := stored.frequency_log_scores(forecast.reference, name, jobs)):
        if (never := np.isinf(counts.values)).any():
            return f"no draw equals the outcome of {listing(withheld.ids[never])}, and {NO_DENSITY}", {}
        notes["pointwise"] += [
            "from the share of the draws that equal each outcome",
            *_shaky(counts, "record", withheld.ids),
        ]
        return LogScores(counts.values, None, False, {"pointwise": counts.mcse}), notes
    else:
        return NO_DENSITY, {}
    found: dict[str, MeanDensity] = {}
    # The components of a vector have no density apart.
    if not withheld.components:
        found["pointwise"] = of_blocks(None, jobs)
        notes["pointwise"] += _shaky(found["pointwise"], "record", withheld.ids)
    if blocks := task.blocks:
        found["joint"] = of_blocks(blocks.codes, jobs)
        notes["joint"] += _shaky(found["joint"], "block", blocks.labels)
    pointwise, joint = (found[scope].values if scope in found else None for scope in ("pointwise", "joint"))
    return LogScores(pointwise, joint, dense, {scope: each.mcse for scope, each in found.items()}), notes


def _shaky(density: MeanDensity, noun: str, names: Array) -> list[str]:
    if not density.shaky.any():
        return []
    return [
        f"a handful of draws carry the score of {naming(noun, names[density.shaky])}, which is likely too low"
    ]
