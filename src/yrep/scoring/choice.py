"""Which scores an outcome gets, and why it cannot get the others."""

from functools import partial

import numpy as np

from yrep.checks.predictions import Categories, Predictions
from yrep.errors import YrepError, located
from yrep.language.arrays import Floats
from yrep.language.terms import in_order
from yrep.scoring.scale import Scale
from yrep.scoring.scores import SCORES, Kind, Score, asked_scores, default_score, suiting
from yrep.spec.spec import Spec

_PROBE_VALUES = 1 << 18
_OF_LABELS: dict[Categories, Kind] = {
    "binary": "two categories",
    "ordered": "ordered labels",
    "listed": "listed categories",
    "unordered": "unordered labels",
}
NO_DENSITY = "draws alone give no density"


def kind_of(predictions: Predictions, observed: Floats, scale: Scale | None) -> Kind:
    """From the outcome's labels or family, or else from its data and some of its replicates."""
    categories, source = predictions.categories, predictions.replicates
    if categories and predictions.scope.outcome.levels:
        return _OF_LABELS[categories]
    values = observed
    if source:
        first = int(predictions.present.argmax())
        records = range(first, min(source.n_records, first + max(1, _PROBE_VALUES // source.n_draws)))
        draws = source.read(records)
        with np.errstate(all="ignore"):
            values = np.append(observed, scale(np.array(records), draws) if scale else draws)
    values = values[np.isfinite(values)]
    is_whole = (values == np.round(values)).all()
    if is_whole and (
        categories == "binary" or np.isin(values, (0, 1)).all() or np.isin(values, (1, 2)).all()
    ):
        return "two categories"
    if categories == "listed":
        return "listed categories" if is_whole else "unordered labels"
    return "whole numbers" if is_whole else "continuous values"


def uneven_codes(predictions: Predictions) -> Floats | None:
    """The numbers that stand for the model's categories, if they are not 1 apart, as 0, 50 and 100 are not."""
    scope = predictions.scope
    if predictions.categories not in ("ordered", "listed") or scope.outcome.levels or scope.spec.scale:
        return None
    from yrep.families.combinators import Coded
    from yrep.model.variables import Model

    model = getattr(scope, "model", None)
    assert isinstance(model, Model)
    for term in in_order([model.law(predictions.variable)[1]]):
        if isinstance(term.function, partial) and term.function.func is Coded:
            codes = np.asarray(term.function.keywords["values"], float)
            return codes if (np.diff(codes) != 1).any() else None
    return None


def chosen_scores(
    spec: Spec, predictions: Predictions, kind: Kind, has_blocks: bool, why_no_log: str | None
) -> list[Score]:
    """`why_no_log` is None if there is a log score."""
    name, has_draws = predictions.variable, predictions.replicates is not None
    usable = [
        score
        for score in SCORES.values()
        if (why_no_log is None if score.name == "log" else has_draws and (has_blocks or score.of_records))
    ]
    scores = asked_scores(spec) or [each for each in (SCORES["log"], default_score(kind)) if each in usable]
    others = f"Scores that `{name}` can have: {suiting(kind, usable)}."
    with located(spec.heldout.where("scores")):
        for score in scores or [SCORES["log"]]:
            if score.name == "log":
                if why_no_log is not None:
                    remedy = f"Give the `model:`, or store the log-likelihood. {others}"
                    raise YrepError(f"`{name}` has no log score: {why_no_log}", remedy)
            elif not has_draws:
                remedy = f"Give the `model:`, or store replicates. {others}"
                raise YrepError(f"`{score.name}` needs replicates of `{name}`, and there are none", remedy)
            elif kind not in score.suits:
                raise YrepError(f"`{score.name}` does not suit `{name}`, which has {kind}", others)
            elif score.of_blocks and not has_blocks:
                remedy = "Under `heldout:`, set `joint:` to the column of the blocks, or to `all`."
                raise YrepError(f"`{score.name}` scores blocks of records, and there are none", remedy)
            elif score.of_blocks and predictions.selective:
                raise YrepError(f"`{score.name}` needs whole blocks, and `select` drops records", others)
    return scores
