"""A recording law bound to one outcome: what it does to a replicate, and what it asks of the data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from yrep.errors import YrepError, located
from yrep.inputs.names import OutcomeScope
from yrep.language.alignment import onto
from yrep.language.arrays import Array, Floats, Ints
from yrep.language.binder import Binder
from yrep.language.conditions import both, condition, undecided
from yrep.language.elementwise import apply
from yrep.language.grouping import groups_of
from yrep.language.rounding import as_single
from yrep.language.syntax import Expression
from yrep.language.terms import Input, Term, computed, constant, in_order, numeric, substitute, supplied
from yrep.model.drawing import Stream, stream
from yrep.model.inclusion import checked_chance, interval
from yrep.model.kaplan_meier import FollowUp, Limits
from yrep.model.rounding import LimitCells, decimals_of, rounded
from yrep.spec.recording import ROUNDINGS, Step


@dataclass(frozen=True)
class BoundStep:
    """Its terms are of the outcome's leaf, which stands for the value that enters the step."""

    step: Step
    terms: dict[str, Term]
    strata: Ints | None = None

    @property
    def kind(self) -> str:
        return "event" if "event" in self.terms else self.step.kind

    @property
    def limits(self) -> tuple[Term, Term]:
        return self.terms["lower"], self.terms["upper"]

    @property
    def differs_by_record(self) -> bool:
        terms = in_order(term for key, term in self.terms.items() if key != "flag")
        columns = (term.value for term in terms if term.constant and term.axes)
        return any(term.uses("parameter") for term in terms) or any((c != c.flat[0]).any() for c in columns)


def bind_steps(steps: Sequence[Step], scope: OutcomeScope) -> list[BoundStep]:
    binder = Binder(scope)
    leaf = Input("outcome", scope.outcome.name)

    def bound(step: Step, key: str, expression: Expression) -> Term:
        term = binder.bind(expression)
        with expression.locating(expression.tree):
            laid = onto(term, (scope.records,))
            if laid is None:
                raise YrepError("this is not one value for each record", "Use columns of the records.")
            if key in ("flag", "event", "by"):
                if laid.inputs - {leaf}:
                    raise YrepError(
                        f"`{key}` describes the data, so it cannot use parameters", "Use columns."
                    )
                return laid if key == "by" else condition(laid)
            if step.kind in (*ROUNDINGS, "censor"):
                return _fixed(laid, step.kind, scope.outcome.single)
            if leaf not in laid.inputs and step.kind != "select":
                raise YrepError(
                    f"{step.kind} does not use the outcome", "Write it in terms of y, as in y > 0."
                )
            return laid if laid.kind == "condition" else numeric(laid)

    result = []
    for step in steps:
        terms = {key: bound(step, key, expression) for key, expression in step.expressions.items()}
        strata = None
        if "event" in terms:
            keys = [bound(step, "by", expression) for expression in step.strata]
            if not all(key.constant and key.axes for key in keys):
                raise YrepError("the strata must be columns", "Name columns in `by`.", where=step.where)
            strata = (
                groups_of(keys, "", scope.records)[0].codes if keys else np.zeros(scope.records.size, np.intp)
            )
        elif step.kind == "censor":
            terms = {"lower": constant(-np.inf), "upper": constant(np.inf), **terms}
            if (terms["lower"].value.reshape(1, -1) >= terms["upper"].value.reshape(1, -1)).any():
                raise YrepError("the lower limit is not below the upper", "Exchange them.", where=step.where)
        result.append(BoundStep(step, terms, strata))
    return result


def _fixed(term: Term, kind: str, single: bool) -> Term:
    if not term.constant:
        remedy = "Use `report:` for a step that uses parameters or the outcome."
        if kind == "censor" and not term.uses("parameter"):
            remedy = "If only the censored records show their limits, write `event:` with where the event was seen."
        raise YrepError(f"{kind} takes a number or a column other than the outcome", remedy)
    values = numeric(term).value
    bad = np.isnan(values) if kind == "censor" else ~((values > 0) & np.isfinite(values))
    if bad.any():
        at = int(np.argmax(bad))
        remedy = (
            "Give inf where there is no limit: where(isnan(top), inf, top)."
            if kind == "censor"
            else "Give a positive step."
        )
        raise YrepError(f"this is {values.flat[at]:g}" + (f" for record {at}" if term.axes else ""), remedy)
    return constant(as_single(values) if single and kind == "censor" else values, term.axes)


def through(step: BoundStep, value: Term, scope: OutcomeScope) -> Term:
    """The value after a step that draws nothing."""
    if step.kind in ROUNDINGS:
        return apply(
            scope,
            partial(rounded, step.kind, decimals_of(step.terms[""].value), scope.outcome.single),
            [value, step.terms[""]],
            smooth=False,
        )
    if step.kind == "censor":
        return apply(scope, np.clip, [value, *step.limits])
    if step.kind == "report":
        reported = numeric(substitute(step.terms[""], Input("outcome", scope.outcome.name), value))
        return apply(scope, as_single, [reported]) if scope.outcome.single else reported
    return value


@dataclass(frozen=True)
class Recorded:
    """One side's record, and what the law says of it."""

    value: Term
    censored: Term | None = None
    right_censored: Term | None = None
    selected: Term | None = None
    # The probability of passing every `truncate` step.
    chance: Term | None = None

    def marking(self, scope: OutcomeScope, left: Term, right: Term) -> "Recorded":
        def either(*flags: Term | None) -> Term:
            return apply(
                scope,
                lambda *each: reduce(np.logical_or, each),
                [f for f in flags if f],
                "condition",
                smooth=False,
            )

        return replace(
            self,
            censored=either(self.censored, left, right),
            right_censored=either(self.right_censored, right),
        )


def recorded_limits(steps: Sequence[BoundStep], position: int, scope: OutcomeScope) -> list[Floats]:
    """Each record's limits in the censor step at this position, as later steps leave them; NaN for none."""
    result = []
    for limit in steps[position].limits:
        given = np.broadcast_to(limit.value.reshape(-1), scope.records.size)
        value = constant(given, (scope.records,))
        for step in steps[position + 1 :]:
            value = through(step, value, scope)
        if not value.constant:
            raise YrepError("a step that uses parameters cannot follow censoring", "Put `censor` after it.")
        result.append(np.where(np.isfinite(given), value.value[0], np.nan))
    return result


def with_limits_marked(state: Recorded, steps: Sequence[BoundStep], scope: OutcomeScope) -> Recorded:
    """Censored means that the finished record is at a known limit, which is all that the data can show."""
    for i, step in enumerate(steps):
        if step.kind == "censor":
            with located(step.step.where):
                limits = [constant(each, (scope.records,)) for each in recorded_limits(steps, i, scope)]
            flags = [
                apply(scope, np.equal, [state.value, each], "condition", smooth=False) for each in limits
            ]
            state = state.marking(scope, *flags)
    if state.censored is None:
        return state
    return replace(
        state, censored=apply(scope, undecided, [state.censored, state.value], "condition", smooth=False)
    )


def limit_cells(steps: Sequence[BoundStep], scope: OutcomeScope) -> LimitCells | None:
    """None unless the values are censored by `event` first, and rounded afterwards."""
    changing = [step for step in steps if step.kind in ("event", *ROUNDINGS)]
    times = scope.outcome.observed
    if times is None or len(changing) < 2 or changing[0].kind != "event" or changing[1].kind == "event":
        return None
    event, rounding = changing[:2]
    seen = substitute(
        event.terms["event"], Input("outcome", scope.outcome.name), constant(times, (scope.records,))
    )
    flags = np.broadcast_to(seen.value.reshape(-1), len(times))
    return LimitCells.of(rounding.kind, rounding.terms[""].value.reshape(-1), times, flags)


def at_drawn_limit(value: Term, censored: Term, steps: Sequence[BoundStep], scope: OutcomeScope) -> Term:
    """Which of the censored records are so by `event`, and not at a known limit."""
    known = with_limits_marked(Recorded(value), steps, scope).censored
    if known is None:
        return censored
    return apply(
        scope, lambda any_, at: (any_ == 1) & (at != 1), [censored, known], "condition", smooth=False
    )


def follow_up(steps: Sequence[BoundStep], position: int, scope: OutcomeScope, observed: Recorded) -> FollowUp:
    """The data as the `event` step at this position sees them."""
    strata, leaf = steps[position].strata, Input("outcome", scope.outcome.name)
    assert strata is not None and observed.right_censored
    entry = np.full(len(strata), -np.inf)
    for step in steps[:position]:
        if step.kind == "report" and np.isfinite(entry).any():
            problem = "a report cannot come between delayed entry and censoring by `event`"
            raise YrepError(problem, "Put `report` first.", where=step.step.where)
        included = step.terms[""] if step.kind in ("truncate", "select") else None
        if included and included.kind == "condition" and leaf in included.inputs and step.differs_by_record:
            bounds = interval(included, leaf, scope)
            if not (bounds and bounds[0].constant):
                problem = "censoring by `event` needs the time at which each record entered the study"
                raise YrepError(problem, "Write it as y > entry, with a column.", where=step.step.where)
            entry = np.fmax(entry, bounds[0].value[0])
    censored = at_drawn_limit(observed.value, observed.right_censored, steps, scope).value[0]
    weights = np.ones(len(strata)) if scope.weights is None else scope.weights
    return FollowUp(observed.value.value[0], censored, strata, entry, weights, limit_cells(steps, scope))


def record(steps: Sequence[BoundStep], scope: OutcomeScope, observed: Recorded | None) -> Recorded:
    """The record of a replicate, as terms of its unrecorded value. `observed` has the data's censoring."""
    name, records = scope.outcome.name, (scope.records,)
    state, leaf = Recorded(supplied(Input("unrecorded", name), records)), Input("outcome", name)
    for i, step in enumerate(steps):
        with located(step.step.where):
            if state.right_censored and "" in step.terms and leaf in step.terms[""].inputs:
                raise YrepError(
                    f"`{step.kind}` cannot follow censoring by `event`, whose limits are those of the data",
                    f"Put `{step.kind}` first.",
                )
            if step.kind == "event":
                if observed is None:
                    raise YrepError("censoring by `event` needs observed data", "Give them, or give `upper`.")
                limits = Limits(follow_up(steps, i, scope, observed))
                limit = computed(limits, [stream(f"{name} limits")], records, smooth=False)
                beyond = apply(scope, np.greater, [state.value, limit], "condition", smooth=False)
                state = replace(state, value=apply(scope, np.minimum, [state.value, limit]))
                state = state.marking(scope, constant(False), beyond)
            elif step.kind in ("truncate", "select"):
                chance = substitute(step.terms[""], leaf, state.value)
                state = _including(state, step, chance, stream(f"{name} selection {i}"), scope)
            state = replace(state, value=through(step, state.value, scope))
    return with_limits_marked(state, steps, scope)


def _including(state: Recorded, step: BoundStep, chance: Term, source: Term, scope: OutcomeScope) -> Recorded:
    if step.kind == "truncate":
        if state.chance is not None:
            pair = [state.chance, chance]
            conditions = all(each.kind == "condition" for each in pair)
            chance = both(scope, *pair) if conditions else apply(scope, np.multiply, list(map(numeric, pair)))
        return replace(state, chance=chance)

    def select(probability: Array, values: Floats, drawn: Stream) -> Floats:
        if probability.dtype == bool and probability.shape == values.shape and not np.isnan(values).any():
            return probability
        probability = checked_chance(probability.reshape(len(probability), -1), step.step.where)
        kept = drawn.rng.random((drawn.height, values.shape[1])) < probability
        return np.where(np.isnan(values) | np.isnan(probability), np.nan, kept)

    kept = computed(select, [chance, state.value, source], (scope.records,), "condition", smooth=False)
    if state.selected is not None:
        kept = apply(scope, np.multiply, [kept, state.selected], "condition", smooth=False)
    return replace(state, selected=kept)
