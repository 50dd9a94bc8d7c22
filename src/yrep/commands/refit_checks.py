"""The check of one refit of --calibrate: what `posterior` would give for that data set and its draws."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from yrep.checks.comparison import Row, p_value_rows
from yrep.checks.plan import Plan
from yrep.checks.replication import Replication, replicate
from yrep.checks.reusable import NeedsTheData, ReusablePlan, Unseen
from yrep.checks.tails import sides
from yrep.commands.single_fit import Check
from yrep.engine.blocks import blocks_of, thread_bytes
from yrep.engine.processes import can_fork
from yrep.engine.resources import current
from yrep.errors import YrepError, located
from yrep.fitting.data import Recording
from yrep.fitting.refits import Draws, Refit, Stage, Summary, n_values
from yrep.fitting.unknowns import refuse_missing
from yrep.fitting.values import fit_with
from yrep.inputs.finding import POSTERIOR
from yrep.inputs.outcomes import Outcome
from yrep.inputs.tables import Table
from yrep.inputs.variables import Variable
from yrep.language.arrays import Floats, Ints
from yrep.spec.spec import Spec

DRAWS = "Under `fit:`, give a `python` function or a `command` that samples the posterior, as the fit did."
_Key = tuple[str, str, str]
# A refit's plan, and where that has each row of the fit's own check.
_Planned = tuple[Plan, Ints]


class RefitChecks:
    """Making one checks the refit to the observed data, whose `rows` go with those of the fit's own check."""

    def __init__(
        self, check: Check, spec: Spec, tables: Sequence[Table], recording: Recording, draws: Draws
    ) -> None:
        self._fit, self._spec, self._tables = check.fit, spec, tables
        self._keys = _keys(check.plan)
        self._reusable: ReusablePlan | None = None
        outcomes = recording.outcomes(recording.observed)
        with located(spec.where("fit")), np.errstate(all="ignore"):
            first = self._check(-1, outcomes, draws)
            rows = p_value_rows(first.plan, replicate(first.plan, None, []), None)
            self.rows: list[Row] = [{} if at < 0 else rows[at] for at in self._places(first.plan)]
            held = n_values(each for group in draws.values() for each in group.values()) + first.plan.width
            held += 2 * first.plan.n_rows * len(first.reference.supply.chains)
            self._sizes = held, 8 * held + thread_bytes(first.plan.width, 0)
            # Stored replicates, and saved values that the model is verified by, are examined in every refit.
            if not (any(each.replicates for each in outcomes) or first.reference.account.get("verified")):
                with suppress(NeedsTheData):
                    self._reusable = ReusablePlan(spec, recording.covered(Unseen), outcomes, first.parameters)
                    self._usual_places = self._places(self._reusable.plan)

    def summary(self, sets: Mapping[int, Sequence[Outcome]]) -> Summary:
        """It ends in the refit's p_value, or NaN, for each row of the fit's own check."""
        stages: list[Stage] = [partial(self._planned, sets), _replicated, _p_values]
        # A check holds the open fit, so only a forked process can share it.
        travels = can_fork() and not current().cluster
        return Summary([partial(self._run, each) for each in stages], *self._sizes, travels)

    def _run(self, stage: Stage, item: Any) -> Any:
        with located(self._spec.where("fit")), np.errstate(all="ignore"):
            return stage(item)

    def _planned(self, sets: Mapping[int, Sequence[Outcome]], refit: Refit) -> _Planned:
        at, draws = refit
        if self._reusable and (
            plan := self._reusable.on(self._seeded(at), sets[at], self._named(draws, "posterior"))
        ):
            return plan, self._usual_places
        plan = self._check(at, sets[at], draws).plan
        return plan, self._places(plan)

    def _check(self, at: int, outcomes: Sequence[Outcome], draws: Draws) -> Check:
        if all(each.n_draws < 2 for group in draws.values() for each in group.values()):
            raise YrepError("--calibrate needs draws, and the fitting step returned estimates", DRAWS)
        if not any(outcome.replicates for outcome in outcomes):
            refuse_missing(self._spec, outcomes, draws["posterior"])
        elif not draws.get("posterior_predictive") and not (self._spec.model or self._spec.simulate):
            raise YrepError(
                "the fitting step returned no replicates, and there is no model to simulate them from",
                "Return the group posterior_predictive too, or restate the `model:` in the spec.",
            )
        fit = fit_with(self._named(draws, "posterior"), self._fit, self._named(draws, "posterior_predictive"))
        try:
            return Check(fit, POSTERIOR, self._seeded(at), self._tables, outcomes)
        except YrepError as error:
            error.problem = f"with the draws that the fitting step returned, {error.problem}"
            raise

    def _seeded(self, at: int) -> Spec:
        seed = np.random.SeedSequence(self._spec.seed, spawn_key=(at + 1,)).generate_state(1)[0]
        return replace(self._spec, seed=int(seed))

    def _named(self, draws: Draws, group: str) -> dict[str, Variable]:
        dims = self._spec.dims
        return {k: each.renamed(dims[k]) if k in dims else each for k, each in draws.get(group, {}).items()}

    def _places(self, plan: Plan) -> Ints:
        """-1 for a row that the plan lacks."""
        if (keys := _keys(plan)) == self._keys:
            return np.arange(len(keys))
        places = {key: i for i, key in enumerate(keys)}
        return np.array([places.get(key, -1) for key in self._keys], np.intp)


def _keys(plan: Plan) -> list[_Key]:
    return [(each.variable, each.statistic.name, group) for each in plan.statistics for group in each.groups]


def _replicated(planned: _Planned) -> tuple[_Planned, Replication]:
    return planned, replicate(planned[0], None, [])


def _p_values(replicated: tuple[_Planned, Replication]) -> Floats:
    (plan, places), replication = replicated
    # One draw bounds a tolerance that depends on parameters, and if that makes no tie, a closer one makes none.
    found = _shares(plan, replication, plan.tolerances(replication.replicated, n_draws=1))
    if plan.by_draw and not np.array_equal(found, _shares(plan, replication, np.zeros(plan.n_rows)), True):
        found = _shares(plan, replication, plan.tolerances(replication.replicated))
    padded: Floats = np.append(found, np.nan)
    return padded[places]


def _shares(plan: Plan, replication: Replication, tolerance: Floats) -> Floats:
    """Of the replicates that can be compared with the observed value, those at or above it."""
    shares = np.empty(plan.n_rows)
    for each, observed in zip(plan.statistics, replication.observed, strict=True):
        replicated = replication.replicated[:, each.rows]
        for part in (slice(at.start, at.stop) for at in blocks_of(observed.shape[1], len(replicated))):
            ours, theirs = replicated[:, part].T, observed[:, part].T
            above = sides(ours, theirs, tolerance[each.rows][part])[0]
            shares[each.rows][part] = above.sum(axis=1) / (~(np.isnan(ours) | np.isnan(theirs))).sum(axis=1)
    return shares
