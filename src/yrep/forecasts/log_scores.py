"""The log scores of a forecast: from the model, from a stored density, or from the frequency of whole numbers."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from yrep.checks.replication import Tap
from yrep.errors import listing, naming
from yrep.forecasts import stored
from yrep.forecasts.mean_density import MeanDensity
from yrep.forecasts.task import Task
from yrep.inputs.outcomes import Outcome
from yrep.language.arrays import Array, Ints, Mask
from yrep.scoring.choice import NO_DENSITY
from yrep.scoring.evaluation import LogScores
from yrep.scoring.scores import asked_scores

if TYPE_CHECKING:
    from yrep.forecasts.simulated import ModelForecast

# None if all that the fit holds is the density of the withheld records.
Forecast: TypeAlias = "ModelForecast | stored.StoredForecast | None"
# Cautions, by scope.
Notes = dict[str, list[str]]
_STORED = {
    "group": "a stored density has one new effect for each draw, which biases the score downwards; "
    "a `model:` integrates the effects out",
    "future": "if the stored density of a record is given the withheld ones before it, this is a score of one "
    "step ahead, and not of the whole horizon",
}


def model_of(forecast: Forecast) -> "ModelForecast | None":
    """Without loading the model's modules, which a stored forecast does not need."""
    return None if isinstance(forecast, stored.StoredForecast) else forecast


def _is_asked(task: Task) -> bool:
    asked = [score.name for score in asked_scores(task.withheld.spec)]
    return not asked or "log" in asked


def log_taps(task: Task, forecast: Forecast) -> list[Tap]:
    """What the log scores want to see of the replicates."""
    if not (model := model_of(forecast)) or task.heldout.log_likelihood or not _is_asked(task):
        return []
    return [tap for name in model.modelled for tap in model.density.taps(name)]


def log_scores(
    task: Task, forecast: Forecast, outcome: Outcome, jobs: int | None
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
    elif (model := model_of(forecast)) and model.modelled:
        of_blocks, dense = partial(model.density.mean, name), model.has_density(name)
        if model.density.conditions_on_records(name):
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
