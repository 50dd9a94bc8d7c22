"""--refit: exact scores in place of those whose Pareto k is too high."""

import numpy as np

from yrep.commands.leaving_out.binding import BoundFit
from yrep.commands.leaving_out.scoring import Estimated
from yrep.engine.blocks import thread_bytes
from yrep.engine.workers import map_tasks
from yrep.errors import YrepError, listing, naming
from yrep.fitting.values import axes_of
from yrep.forecasts.mean_density import MeanDensity
from yrep.forecasts.refits import refitted_log_scores
from yrep.model.user_command import arrays_of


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
    spec, outcomes, like = bound.spec, bound.outcomes, bound.setting.model.saved

    def scored(unit: int) -> MeanDensity:
        try:
            return refitted_log_scores(spec, outcomes, np.flatnonzero(codes == unit), like, units.by)[name]
        except YrepError as error:
            error.problem = (
                f"in the refit without {units.by or 'record'} {units.labels[unit]}, {error.problem}"
            )
            raise

    is_plug_in, shaky, unreliable = False, [], np.flatnonzero(importance.unreliable).tolist()
    if unreliable:
        # Forked workers would share one position in the file, so what they need of it is read first.
        axes_of(like)
        arrays_of(outcomes[0])
    scores = map_tasks(scored, unreliable, jobs, bytes_each=thread_bytes(len(codes), 0))
    for unit, exact in zip(unreliable, scores, strict=True):
        importance.elpd[unit], importance.mcse[unit] = exact.values[0], exact.mcse
        importance.pareto_k[unit], importance.refitted[unit] = np.nan, True
        is_plug_in |= exact.mcse == 0
        shaky += [units.labels[unit]] * bool(exact.shaky[0])
    notes = ["the refits are plug-in estimates, which ignore their own uncertainty"] * is_plug_in
    if shaky:
        which = naming("group" if units.by else "record", shaky)
        notes.append(f"a handful of the refit's draws carry the score of {which}, which is likely too low")
    return notes
