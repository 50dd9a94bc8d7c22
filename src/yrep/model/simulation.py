"""The replicates' side: each outcome drawn, or read, and then recorded."""

import numpy as np

from yrep.errors import YrepError, counted, located
from yrep.language.arrays import Floats
from yrep.language.conditions import both
from yrep.language.elementwise import apply
from yrep.language.terms import Input, Substitution, Term, constant, supplied
from yrep.model import inclusion, paths
from yrep.model.drawing import Guard, draw, element
from yrep.model.recording import BoundStep, Recorded, follow_up, record
from yrep.model.recursion import Recursion
from yrep.model.scopes import ModelScope
from yrep.model.setting import Setting
from yrep.spec.recording import ROUNDINGS

_TIES = (
    "If exact times were written down coarsely, give this step `ties: either`, and list the rounding after it, "
    "as in `- floor: 1`. If such an event is always seen, as at regular visits, give it `ties: seen`, and list "
    "the rounding before it."
)


class Simulation:
    def __init__(self, setting: Setting) -> None:
        self.setting, self.model, self.spec = setting, setting.model, setting.spec
        self.stepped: list[Recursion] = []
        self.has_starts = False
        self._terms: dict[Input, Term | None] = {}
        scopes = self.model.scopes
        # One outcome's line uses the true value of another, and not its record.
        true_values = {
            Input("outcome", name): supplied(Input("unrecorded", name), (scope.records,))
            for name, scope in scopes.items()
            if setting.steps[name]
        }
        unrecorded = Substitution(true_values.get)
        by_code: dict[str, Term] = {}
        if self.spec.simulate and self.model.simulated:
            from yrep.model.user_simulator import simulated_by_code

            by_code = simulated_by_code(self.spec.simulate, self.model)
        for name, scope in scopes.items():
            steps = setting.steps[name]
            if scope.outcome.replicates:
                steps = self._for_stored(steps)
            recorded = record(steps, scope, setting.data.get(name))
            self._check_ties(steps, scope)
            if scope.outcome.replicates:
                value = supplied(Input("stored", name), (scope.records,))
            elif name in by_code:
                _refuse(
                    steps, ("truncate",), "needs the outcome's `~` line", "Truncate inside the simulator."
                )
                value = by_code[name]
            else:
                value = unrecorded(self._drawn(scope, steps, recorded))
            selected = recorded.selected
            if selected is not None and scope.outcome.observed is not None:
                selected = both(scope, selected, constant(~setting.own_rows(name), (scope.records,)))
            self._terms |= {
                Input("unrecorded", name): value,
                Input("outcome", name): recorded.value,
                Input("censored", name): recorded.censored,
                Input("right_censored", name): recorded.right_censored,
                Input("selected", name): selected,
            }
        self.replicated = Substitution(self._replacement)
        leaves = [
            term for scope in scopes.values() for term in (scope.leaf(scope.outcome), scope.selected) if term
        ]
        self.records = [self.replicated(leaf) for leaf in leaves]

    def _replacement(self, source: Input) -> Term | None:
        if source.role == "redrawn":
            return self.model.fresh[source.name]
        if source in self._terms and self._terms[source] is None:
            raise YrepError(
                "stored records do not say which were censored", "Simulate them, from a `model:`."
            )
        return self._terms.get(source)

    def _for_stored(self, steps: list[BoundStep]) -> list[BoundStep]:
        if self.spec.replicates_are == "recorded":
            reported = any(step.kind == "report" for step in steps)
            return [step for step in steps if step.kind == "censor" and not reported]
        remedy = "Give the outcome a `~` line under `model:`, and leave `replicates` out."
        _refuse(steps, ("truncate", "select"), "needs a model, and the replicates are stored", remedy)
        for step in steps if self.spec.replicates_are is None else ():
            if step.kind == "event" or step.differs_by_record:
                raise YrepError(
                    "this step is random or differs by record, and the stored replicates may be records already",
                    "If they were simulated without it, set `replicates_are: latent`; if with it, "
                    "`replicates_are: recorded`. Or restate the `model:`.",
                    where=step.step.where,
                )
        return steps

    def _check_ties(self, steps: list[BoundStep], scope: ModelScope) -> None:
        """The data cannot show what a tie of an event and a limit means, and the wrong guess is a false alarm."""
        name = scope.outcome.name
        for i, step in enumerate(steps):
            if step.kind != "event":
                continue
            data = follow_up(steps, i, scope, self.setting.data[name])
            if step.step.ties:
                if (step.step.ties == "either") != bool(data.cells):
                    problem = f"`ties: {step.step.ties}` does not suit the order of the steps"
                    raise YrepError(problem, _TIES, where=step.step.where)
            elif n_tied := data.doubtful():
                is_rounded = any(each.kind in ROUNDINGS for each in steps)
                if is_rounded or name not in self.model.lines or not self.model.law(name)[0].discrete:
                    raise YrepError(
                        f"the times are so coarse that about {counted(n_tied, 'record')} had the event and the "
                        "limit at one recorded time, and the spec does not say which came first",
                        _TIES,
                        where=step.step.where,
                    )

    def _drawn(self, scope: ModelScope, steps: list[BoundStep], recorded: Recorded) -> Term:
        name = scope.outcome.name
        line, own, leaf = self.model.lines[name], Input("outcome", name), Input("unrecorded", name)
        law, distribution, axes = self.model.law(name)
        if law.event_ndim:
            if own in distribution.inputs:
                problem = f"a path of vectors, from {law.name}, cannot be simulated"
                raise YrepError(problem, "Use `simulate:`.", where=line.where)
            _refuse(steps, ("truncate",), f"cannot apply to {law.name}", "Use `simulate:`.")
            return draw(distribution, Guard(line, distribution.axes, not self.model.prior), axes)
        with self.model.locating(line):
            start = self._start(scope, distribution.reach, steps)
        needed = np.isnan(start) & (True if scope.present is None else scope.present)
        guard = Guard(line, axes, not self.model.prior, None if needed.all() else needed)

        where = next((step.step.where for step in steps if step.kind == "truncate"), line.where)
        bounds = recorded.chance and inclusion.interval(recorded.chance, leaf, scope)
        if bounds:
            distribution = inclusion.within(distribution, bounds)
        with located(where):
            if own in distribution.inputs:
                if recorded.chance and not bounds:
                    raise YrepError("a path can be truncated only to an interval", "Write it as 0 < y < 5.")
                term, plan = paths.path(None if bounds else law, distribution, guard, own, start, scope)
                self.stepped += [plan] if plan else []
                return term
            if recorded.chance and not bounds:
                term = inclusion.by_rejection(distribution, recorded.chance, leaf, guard, where, scope)
            else:
                term = draw(distribution, guard, axes)
        return term if np.isnan(start).all() else apply(scope, _started, [constant(start, axes), term])

    def _start(self, scope: ModelScope, reach: int, steps: list[BoundStep]) -> Floats:
        """The observed values of the records that start a series, and NaN for the others."""
        if not reach:
            return np.full(scope.records.size, np.nan)
        self.has_starts = True
        _refuse(steps, ("report", "select"), "hides the values that a series starts from", "Use `simulate:`.")
        starts, observed = paths.ranks(scope.ordering()) < reach, scope.outcome.observed
        if observed is None:
            raise YrepError(
                "a model with lag() starts from the first observed records", "Give them with --data."
            )
        if (missing := np.flatnonzero(starts & np.isnan(observed))).size:
            problem = f"{element((scope.records,), int(missing[0]))} starts a series, and is missing"
            raise YrepError(problem, "Remove the rows before the first observed ones.")
        return np.where(starts, observed, np.nan)


def _started(start: Floats, values: Floats) -> Floats:
    return np.where(np.isnan(start), values, start)


def _refuse(steps: list[BoundStep], kinds: tuple[str, ...], why: str, remedy: str) -> None:
    for step in steps:
        if step.kind in kinds:
            raise YrepError(f"`{step.kind}` {why}", remedy, where=step.step.where)
