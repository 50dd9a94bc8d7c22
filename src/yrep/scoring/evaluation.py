"""One outcome's forecast, scored: what `heldout` and `loo` share.

`checks.predictions.predictions_of` gives what goes in, and `commands.scored.scored_tables` makes the tables.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from yrep.checks.predictions import Predictions
from yrep.errors import YrepError, counted, listing
from yrep.inputs.long_text import release_memory
from yrep.language import labels
from yrep.language.arrays import Array, Floats, Ints, Mask
from yrep.scoring.choice import NO_DENSITY, chosen_scores
from yrep.scoring.joint import check_variogram_size
from yrep.scoring.scorer import Scorer, Weighting
from yrep.scoring.totals import Key
from yrep.spec.spec import Spec


@dataclass(frozen=True)
class LogScores:
    """Of the outcome as it is recorded: the Jacobian of a `scale` is added for the caller."""

    # Of each record, and of each block.
    pointwise: Floats | None = None
    joint: Floats | None = None
    # The records whose score is a density, and not a probability. None if that is not known.
    has_density: Mask | bool | None = None
    # Of the total, by scope.
    mcse: Mapping[str, float | None] = field(default_factory=dict)


@dataclass(frozen=True)
class Blocks:
    """The sets of records that are scored jointly."""

    # The position in `labels` of each record's block.
    codes: Ints
    # These have one entry for each block.
    labels: Array
    units: Array
    columns: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Evaluation:
    variable: str
    # Columns of the pointwise table: those of the records, and those of the blocks if there are any.
    parts: list[dict[str, Any]]
    mcse: dict[Key, float | None]
    notes: dict[Key, list[str]]
    # For `scoring_account`: density, mass, mixed or unknown; None without a log score.
    log: str | None
    # Whether several records have the same replicates, as those of one row do under `weights`.
    shared: bool = False
    # For `scoring_account`: which form the Brier score has, if there is one.
    brier: str | None = None
    # Likewise whether a ranked probability score is over categories whose codes are not 1 apart.
    by_rank: bool = False


def evaluate(
    predictions: Predictions,
    units: Array,
    spec: Spec,
    jobs: int | None = None,
    *,
    log: LogScores | str = NO_DENSITY,
    blocks: Blocks | None = None,
    weighting: Weighting | None = None,
    columns: Mapping[str, Any] | None = None,
    fold: str = "",
) -> Evaluation:
    """`units` labels the withheld unit of each record, and `columns` adds to its row, as `pareto_k` does.
    `log` is the log scores, or the reason why there are none. `fold` keys the random numbers of the PIT.

    The arrays of `log` and `columns` are read after the replicates, if there are any, so `weighting` may
    fill them.
    """
    scorer = Scorer(predictions, units, spec, jobs, weighting, fold)
    variable, why_no_log = predictions.variable, log if isinstance(log, str) else None
    scores = chosen_scores(spec, predictions, scorer.kind, blocks is not None, why_no_log)
    members = _members(blocks, predictions.present) if blocks else []
    if blocks and predictions.replicates and any(score.name == "variogram" for score in scores):
        largest = int(np.argmax([len(each) for each in members]))
        check_variogram_size(blocks.labels[largest], len(members[largest]), predictions.replicates.n_draws)
    of_records = scorer.records([score for score in scores if score.of_records])
    of_blocks = scorer.blocks([score for score in scores if score.of_blocks], members)
    release_memory()
    mcse = dict(scorer.mcse)
    convention = None
    if isinstance(log, LogScores) and any(score.name == "log" for score in scores):
        convention, jacobian = scorer.convention(log.has_density)
        if log.pointwise is not None:
            of_records["log"] = _defined(
                log.pointwise + jacobian, predictions.present, predictions.ids, variable
            )
        if log.joint is not None and blocks:
            values = log.joint + np.array([jacobian[each].sum() for each in members])
            filled = np.array([len(each) > 0 for each in members])
            of_blocks["log"] = _defined(values, filled, blocks.labels, variable)
        mcse |= {(variable, "log", scope): error for scope, error in log.mcse.items()}

    by_name = {score.name: of_records.get(score.name) for score in scores}
    units = units if units.dtype.kind == "U" else labels.as_text(units)
    parts = [scorer.columns() | by_name | {"unit": units} | dict(columns or {})]
    if blocks and of_blocks:
        known = {"variable": variable, "scope": "joint", "id": labels.as_text(blocks.labels)}
        parts.append(known | of_blocks | {"unit": labels.as_text(blocks.units)} | dict(blocks.columns))
    notes: dict[Key, list[str]] = {}
    for scope, scored in (("pointwise", of_records), ("joint", of_blocks)):
        for name in scored:
            notes[variable, name, scope] = _notes(predictions, spec, name, scope, why_no_log)
    shared, brier = predictions.scope.weights is not None, None
    if "brier" in of_records:
        brier = "of two categories" if scorer.kind == "two categories" else "a sum over the categories"
    by_rank = "ranked_probability" in of_records and scorer.codes is not None
    return Evaluation(variable, parts, mcse, notes, convention, shared, brier, by_rank)


def scoring_account(
    method: str, unit: str, spec: Spec, evaluations: Sequence[Evaluation], **known: Any
) -> Any:
    """What `compare` holds two results to. `known` overrides the spec, as `by` does for `loo --by`."""
    heldout, steps = spec.heldout, spec.written.get("recording", [])
    account = {
        "method": method,
        "unit": unit,
        "by": heldout.by if unit == "group" else None,
        "time": heldout.time if unit == "future" else None,
        "horizon": heldout.horizon if unit == "future" else None,
        "joint": heldout.joint if any(len(each.parts) > 1 for each in evaluations) else None,
        "level": heldout.level,
        "scale": spec.scale.text if spec.scale else None,
        "recording": steps if isinstance(steps, list) else [steps],
        "log": {each.variable: each.log for each in evaluations if each.log},
        "brier": {each.variable: each.brier for each in evaluations if each.brier},
        "by_rank": [each.variable for each in evaluations if each.by_rank],
    }
    return account | known


def _members(blocks: Blocks, present: Mask) -> list[Ints]:
    at = np.flatnonzero(present)
    at = at[np.argsort(blocks.codes[at], kind="stable")]
    return np.split(at, np.searchsorted(blocks.codes[at], np.arange(1, len(blocks.labels))))


def _defined(log: Floats, present: Mask, ids: Array, variable: str) -> Floats:
    if (bad := np.isnan(log) & present).any():
        raise YrepError(
            f"the log score of `{variable}` is NaN for {listing(ids[bad])}",
            "Mend the log-likelihood or the model there: a total without them would not be comparable.",
        )
    return np.where(present, log, np.nan)


def _notes(predictions: Predictions, spec: Spec, score: str, scope: str, why_no_log: str | None) -> list[str]:
    notes = [f"on the scale {spec.scale.text}"] if spec.scale else []
    if why_no_log and not spec.heldout.scores:
        notes.append(f"no log score: {why_no_log}")
    if score == "interval":
        notes.append(f"of the central {100 * spec.heldout.level:g}% interval")
    if score != "log" and predictions.uncensored:
        notes.append("of the time as it is recorded, to the event or to censoring")
    if scope == "joint" and (n_missing := int(predictions.missing.sum())):
        notes.append(f"{counted(n_missing, 'missing outcome')} not scored")
    return notes
