"""The observed data under a recording law: which are censored, and whether the law could have given them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from yrep.errors import YrepError, counted, located
from yrep.inputs.names import OutcomeScope
from yrep.language.arrays import Array, Floats, Mask
from yrep.language.terms import Input, Term, constant, substitute
from yrep.model.drawing import element
from yrep.model.recording import BoundStep, Recorded, recorded_limits, through, with_limits_marked
from yrep.spec.recording import ROUNDINGS

# More distinct values than this, well inside the limits, are measurements and no codes for "censored".
_MOST_CODES = 3


def observed_records(steps: Sequence[BoundStep], scope: OutcomeScope, own: Mask) -> Recorded:
    """`own` is False for the rows of a population. Flagged records are set to their limit."""
    assert scope.outcome.observed is not None
    return _Observed(scope.outcome.observed, steps, scope, own).result()


class _Observed:
    def __init__(self, values: Floats, steps: Sequence[BoundStep], scope: OutcomeScope, own: Mask) -> None:
        self.given, self.values = values, values.copy()
        self.steps, self.scope, self.own = steps, scope, own

    def term(self, values: Array) -> Term:
        return constant(values, (self.scope.records,))

    def of(self, term: Term, values: Floats) -> Array:
        result = substitute(term, Input("outcome", self.scope.outcome.name), self.term(values))
        return np.broadcast_to(result.value.reshape(-1), len(values))

    def refuse(self, bad: Mask, what: str, remedy: str) -> None:
        if (bad := bad & self.own).any():
            at = int(np.argmax(bad))
            others = f", as are {counted(int(bad.sum()) - 1, 'other')}" if bad.sum() > 1 else ""
            value = "missing" if np.isnan(self.given[at]) else f"{self.given[at]:.12g}"
            raise YrepError(f"{element((self.scope.records,), at)} is {value}{what}{others}", remedy)

    def snap(self, targets: Floats) -> Mask:
        """Make the values that differ from their targets by storage alone equal to them."""
        is_single = np.array_equal(self.given, self.given.astype(np.float32), equal_nan=True)
        close = np.isclose(self.values, targets, rtol=2e-7 if is_single else 1e-11, atol=0)
        self.values[close] = targets[close]
        return close

    def result(self) -> Recorded:
        state = Recorded(self.term(self.values))
        for i, step in enumerate(self.steps):
            with located(step.step.where):
                if step.kind == "censor":
                    self.censor(i, step)
                elif step.kind == "event":
                    seen = self.of(step.terms["event"], self.given).astype(float)
                    self.refuse(
                        np.isnan(seen), " with no `event`", "Say for each record whether it was seen."
                    )
                    if (seen == 0).sum() > 1 and np.array_equal(np.isnan(self.given), seen == 0):
                        raise YrepError(
                            "the censored records are just those whose outcome is missing, so all would be left out",
                            "Give them their times of censoring; or write `upper:` with a column of limits, "
                            "and `flag: isnan(y)`.",
                        )
                    state = state.marking(self.scope, constant(False), self.term(seen == 0))
        for i, step in enumerate(self.steps):
            with located(step.step.where):
                self.check(i, step)
        return with_limits_marked(replace(state, value=self.term(self.values)), self.steps, self.scope)

    def censor(self, position: int, step: BoundStep) -> None:
        limits = recorded_limits(self.steps, position, self.scope)
        exist = [~np.isnan(limit) for limit in limits]
        if "flag" in step.terms:
            flagged = self.of(step.terms["flag"], self.given) == 1
            remedy = "Give it a limit, or code it on the side of the limit that applies."
            self.refuse(flagged & ~exist[0] & ~exist[1], " and flagged, but has no limit", remedy)
            self.refuse(flagged & exist[0] & exist[1] & np.isnan(self.given), " and has two limits", remedy)
            high = ~exist[0] | (exist[1] & (self.given > (limits[0] + limits[1]) / 2))
            targets = np.where(high, limits[1], limits[0])
            inside = np.where(high, self.given < targets, self.given > targets)
            moved = self.given[flagged & self.own & inside & ~np.isclose(self.given, targets, 0.05, 0)]
            if len(set(moved.tolist())) > _MOST_CODES:
                raise YrepError(
                    f"`flag` would move {len(moved)} records, from {moved.min():g} to {moved.max():g}, to their limit",
                    "If these are times of censoring, write `event:` in place of the limit and `flag`. "
                    "If they mean nothing, make them missing.",
                )
            self.values[flagged] = targets[flagged]
        elif not any("flag" in other.terms for other in self.steps):
            remedy = "If that codes a censored record, add `flag: isnan(y)`; if no record, remove its row."
            self.refuse(np.isnan(self.values), ", and `censor` has no `flag`", remedy)
        for limit in limits:
            self.snap(limit)
        if all(each.kind != "report" for each in self.steps[position + 1 :]):
            remedy = (
                "The data must be records under this law. If such values code censored records, add `flag:`."
            )
            self.refuse(self.values < limits[0], ", below the lower limit", remedy)
            self.refuse(self.values > limits[1], ", above the upper limit", remedy)

    def check(self, position: int, step: BoundStep) -> None:
        later = self.steps[position + 1 :]
        kinds = {each.kind for each in later}
        if "report" in kinds:
            return
        # A later censoring step may have put its own limit in place of the value.
        testable = ~np.isnan(self.values)
        for each in later:
            for limit in each.limits if each.kind == "censor" else ():
                testable &= self.values != limit.value.reshape(-1)
        remedy = "The observed data must be records under this law: correct the step or the data."
        if step.kind in ROUNDINGS and kinds.isdisjoint(ROUNDINGS):
            nearest = through(
                replace(step, step=replace(step.step, kind="round")), self.term(self.values), self.scope
            )
            self.refuse(testable & ~self.snap(nearest.value[0]), ", not a multiple of the step", remedy)
        elif step.kind in ("truncate", "select") and kinds.isdisjoint(ROUNDINGS):
            if step.terms[""].inputs <= {Input("outcome", self.scope.outcome.name)}:
                self.refuse(
                    testable & ~(self.of(step.terms[""], self.values) > 0),
                    ", which is never included",
                    remedy,
                )
        elif step.kind == "report" and kinds.isdisjoint(ROUNDINGS):
            term = step.terms[""]
            if n_values := len(term.levels) if term.levels else 2 * (term.kind == "condition"):
                self.refuse(
                    testable & ~np.isin(self.values, np.arange(n_values)), ", which is never reported", remedy
                )
