"""--refit: exact scores in place of those whose Pareto k is too high."""

import numpy as np

from yrep.commands.leaving_out.binding import BoundFit
from yrep.commands.leaving_out.scoring import Estimated
from yrep.errors import YrepError, listing, naming
from yrep.forecasts.refits import refitted_log_scores


def check_refittable(bound: BoundFit, by: str | None, keeps_effects: bool) -> None:
    first, *others = bound.likelihoods
    instead = "Leave --refit out, or use `yrep heldout --folds`."
    obstacles = [
        (
            others,
            f"the outcomes are {listing(each.name for each in bound.likelihoods)}",
            "Name one of them with `observed:`.",
        ),
        (
            first.name not in bound.spec.model,
            f"`{first.name}` has no `~` line to score it by",
            "Add the `model:`.",
        ),
        (first.is_vector, f"each record of `{first.name}` is a vector", instead),
        (
            first.looks_back,
            "the model looks back with lag(), so later records need the one left out",
            instead,
        ),
        (bound.spec.weights and not by, "under `weights` a row is several records", "Give each its own row."),
        (
            by and keeps_effects,
            "a group cannot keep effects that were not fitted",
            "Remove `conditional_effects`.",
        ),
    ]
    for found, problem, remedy in obstacles:
        if found:
            raise YrepError(f"--refit cannot be used: {problem}", remedy)


def refit_unreliable(bound: BoundFit, estimated: Estimated, jobs: int | None) -> list[str]:
    """Gives the cautions."""
    units, importance = estimated.units, estimated.importance
    (name,), (codes,) = units.names, units.codes
    importance.estimate(jobs)
    assert bound.setting
    is_plug_in, shaky = False, []
    for unit in np.flatnonzero(importance.unreliable):
        left_out = np.flatnonzero(codes == unit)
        try:
            scores = refitted_log_scores(
                bound.spec, bound.outcomes, left_out, bound.setting.model.saved, units.by
            )
        except YrepError as error:
            error.problem = (
                f"in the refit without {units.by or 'record'} {units.labels[unit]}, {error.problem}"
            )
            raise
        exact = scores[name]
        importance.elpd[unit], importance.mcse[unit] = exact.values[0], exact.mcse
        importance.pareto_k[unit], importance.refitted[unit] = np.nan, True
        is_plug_in |= exact.mcse == 0
        shaky += [units.labels[unit]] * bool(exact.shaky[0])
    notes = ["the refits are plug-in estimates, which ignore their own uncertainty"] * is_plug_in
    if shaky:
        which = naming("group" if units.by else "record", shaky)
        notes.append(f"a handful of the refit's draws carry the score of {which}, which is likely too low")
    return notes
