"""From importance weights to the rows of the tables."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from yrep.checks.cells import Cells
from yrep.checks.pointwise import POINTWISE_COLUMNS
from yrep.checks.predictions import Predictions
from yrep.commands.leaving_out.importance import Importance
from yrep.commands.leaving_out.likelihood import Likelihood
from yrep.commands.leaving_out.units import Units
from yrep.errors import YrepError, naming
from yrep.inputs.matching import are_first
from yrep.language import labels
from yrep.language.arrays import Array, Floats, Ints
from yrep.scoring.evaluation import Blocks, Evaluation, LogScores, evaluate
from yrep.scoring.scores import asked_scores
from yrep.scoring.totals import P_LOO
from yrep.spec.spec import Spec


@dataclass(frozen=True)
class Estimated:
    """Some units, and what leaving each out gives."""

    units: Units
    importance: Importance

    @property
    def scope(self) -> str:
        return "joint" if self.units.by or self.units.likelihoods[0].is_vector else "pointwise"

    def total(self, values: Floats) -> float:
        return float((values * self.units.copies)[self.importance.scored].sum())


def diagnostics(parts: Sequence[Estimated]) -> dict[str, Any]:
    """Of the log score of all these units, for run.json."""
    each = [part.importance for part in parts]
    k = np.concatenate([one.pareto_k[~np.isnan(one.pareto_k)] for one in each])
    return {
        "p_loo": _p_loo(parts),
        "mcse": monte_carlo_error(parts),
        "k_threshold": max(each[0].k_limit, 0),
        "largest_k": None if not k.size else float(k.max()) if np.isfinite(k.max()) else "inf",
        "high_k": _labels(parts, "unreliable"),
        "refitted": _labels(parts, "refitted"),
        "median_r_eff": float(np.median(np.concatenate([one.r_eff[one.scored] for one in each]))),
    }


def _p_loo(parts: Sequence[Estimated]) -> float:
    return sum(part.total(part.importance.lpd - part.importance.elpd) for part in parts)


def monte_carlo_error(parts: Sequence[Estimated]) -> float:
    errors = [(part.importance.mcse * part.units.copies)[part.importance.scored] for part in parts]
    return float(np.linalg.norm(np.concatenate(errors)))


def _labels(parts: Sequence[Estimated], mask: str) -> list[str]:
    """Of the units that a mask of `Importance` marks."""
    return [
        label for part in parts for label in Cells([part.units.labels]).where(getattr(part.importance, mask))
    ]


def remarks(parts: Sequence[Estimated], variable: str = "") -> list[str]:
    """`variable` is named where the note may stand beside another's."""
    notes = [f"{P_LOO}{variable and f' of {variable}'} is {_p_loo(parts):.3g}"]
    noun = "group" if parts[0].units.by else "record"
    if refitted := _labels(parts, "refitted"):
        notes.append(f"by refitting for {naming(noun, refitted)}")
    if constant := _labels(parts, "constant"):
        notes.append(f"the log-likelihood is the same in every draw for {naming(noun, constant)}")
    return notes


def evaluation_of(
    estimated: Estimated,
    predictions: Predictions,
    draws: Ints | None,
    spec: Spec,
    prefix: str,
    jobs: int | None,
) -> Evaluation:
    """Of one outcome. `draws` has the draw of each replicate, and `prefix` goes before each unit's label."""
    units, importance = estimated.units, estimated.importance
    (likelihood,), (codes,) = units.likelihoods, units.codes
    terms = likelihood.unit_of[predictions.records]
    of_record, in_blocks = codes[terms], estimated.scope == "joint"
    if not spec.id and not are_first(predictions.ids).all():
        # A coordinate that repeats does not tell the records apart.
        predictions = replace(predictions, ids=np.arange(len(terms)).astype(str))
    own_labels = units.labels if in_blocks else predictions.ids
    own_labels = np.strings.add(prefix, own_labels) if prefix else own_labels
    unit_labels = own_labels[of_record] if in_blocks else own_labels
    blocks = None
    if in_blocks:
        k = {"pareto_k": importance.pareto_k}
        blocks = Blocks(of_record, units.labels, own_labels, k)
    spec, notes = _with_possible_scores(spec, predictions, in_blocks)
    weighting = None
    if predictions.replicates and draws is not None:
        weighting = importance.weighting(of_record, draws, jobs)
    else:
        importance.estimate(jobs)
    # The weighting may not have filled the estimates yet, and where it fills them they are in this order.
    in_order = len(of_record) == len(units.labels) and labels.counts_from(of_record, 0)
    elpd, k_of_record = (
        each if in_order else each[of_record] for each in (importance.elpd, importance.pareto_k)
    )
    scored = likelihood.scored[terms]
    if predictions.observed is None:
        evaluation = _without_data(predictions, blocks, unit_labels, elpd, importance, spec)
    else:
        log = LogScores(None, importance.elpd) if in_blocks else LogScores(elpd)
        log = replace(log, has_density=_has_density(likelihood, predictions))
        masked = replace(predictions, unscored=~scored)
        try:
            evaluation = evaluate(
                masked, unit_labels, spec, jobs, log=log, blocks=blocks, weighting=weighting
            )
        finally:
            # Its message says more than that a score is NaN.
            importance.refuse_faults()
    evaluation.parts[0]["pareto_k"] = np.where(scored, k_of_record, np.nan)
    for own in evaluation.notes.values():
        own += likelihood.notes
    evaluation.notes[likelihood.name, "log", estimated.scope] += notes
    return evaluation


def _has_density(likelihood: Likelihood, predictions: Predictions) -> Any:
    known = likelihood.has_density
    return known[predictions.records] if isinstance(known, np.ndarray) else known


def _with_possible_scores(spec: Spec, predictions: Predictions, in_blocks: bool) -> tuple[Spec, list[str]]:
    """The spec's scores are meant for `heldout` too, so one that leaving out cannot give is only noted."""
    names, notes = ["log"], []
    for score in asked_scores(spec):
        if score.name == "log":
            continue
        if not predictions.replicates:
            notes.append(f"no {score.name} score, for want of replicates")
        elif score.of_blocks and not in_blocks:
            notes.append(f"no {score.name} score, which needs --by")
        else:
            names.append(score.name)
    return replace(spec, heldout=replace(spec.heldout, scores=tuple(names))), notes


def _without_data(
    predictions: Predictions,
    blocks: Blocks | None,
    units: Array,
    elpd: Floats,
    importance: Importance,
    spec: Spec,
) -> Evaluation:
    name = predictions.variable
    if spec.scale:
        problem = f"`scale` needs the observed values of `{name}`, and the fit has none"
        raise YrepError(problem, "Give them with --data.", where=spec.where("scale"))
    known = {"variable": name, "scope": "pointwise", "id": predictions.ids}
    parts = [dict.fromkeys(POINTWISE_COLUMNS) | known | {"log": None if blocks else elpd, "unit": units}]
    if blocks:
        known = {"variable": name, "scope": "joint", "id": blocks.labels, "unit": blocks.units}
        parts.append(known | {"log": importance.elpd, **blocks.columns})
    return Evaluation(name, parts, {}, {(name, "log", str(parts[-1]["scope"])): []}, "unknown")
