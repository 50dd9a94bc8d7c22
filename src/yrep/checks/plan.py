"""The statistics of one fit, bound to its outcomes and ready to run on any block of replicates."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from yrep.checks.several import OutcomesBinder
from yrep.checks.user_code import bind_function
from yrep.errors import YrepError, located
from yrep.inputs.names import OutcomeScope
from yrep.inputs.outcomes import Outcome
from yrep.language import axes as axis_tools
from yrep.language import labels
from yrep.language.arrays import Floats, Mask
from yrep.language.axes import Records
from yrep.language.binder import Binder
from yrep.language.rounding import TIE, as_single, on_single_grid, rounding_error
from yrep.language.terms import Input, Substitution, Term, in_order, numeric
from yrep.references.reference import Reference
from yrep.references.supply import Supply
from yrep.spec.recording import ROUNDINGS
from yrep.spec.spec import Spec
from yrep.spec.statistics import EACH_OUTCOME, Statistic

ROUNDING_DRAWS = 8
_PROBED_VALUES = 1 << 14
# A statistic that varies by no more than this many times its own rounding error is one that was kept.
_PROJECTION_ERROR = 100


@dataclass(frozen=True)
class BoundStatistic:
    statistic: Statistic
    outcomes: Sequence[str]
    term: Term
    # With the saved effects, and the outcome still a leaf.
    kept: Term
    # None if an outcome that it uses was not observed.
    observed: Term | None
    # Its place among the rows of the fit.
    rows: slice

    @property
    def variable(self) -> str:
        return "/".join(self.outcomes)

    @property
    def groups(self) -> list[str]:
        texts = [labels.as_text(axis.coordinate).tolist() for axis in self.term.axes]
        return ["/".join(each) for each in product(*texts)]

    @property
    def large_enough(self) -> Mask:
        """False for a row that its group's size alone leaves undefined."""
        return (
            np.ones(self.rows.stop - self.rows.start, bool)
            if self.term.valid is None
            else self.term.valid.ravel()
        )

    @property
    def by_draw(self) -> bool:
        return self.observed is not None and not self.observed.constant


class Plan:
    def __init__(self, reference: Reference, spec: Spec, data: Sequence[Outcome] = ()) -> None:
        """`data` has the observed values, if the reference's own outcomes do not."""
        self.reference = reference
        scopes = reference.scopes
        on_data = self._observe(data or [scope.outcome for scope in scopes])
        self._decimal = [Input("outcome", s.outcome.name) for s in scopes if _is_single_decimal(s, reference)]
        self.statistics: list[BoundStatistic] = []
        self.n_rows = 0
        for scope in scopes:
            scope.check()
            binder = OutcomesBinder(scope, scopes)
            for statistic in spec.statistics:
                named = _outcomes_named(statistic, list(scope.outcomes))
                if named and named[0] != scope.outcome.name:
                    continue
                with located(statistic.where):
                    term = _bind(statistic, binder, scope)
                    for grouped, groupings in binder.groupings.items():
                        reference.check_groups(grouped, groupings)
                    kept = reference.kept(term)
                rows = slice(self.n_rows, self.n_rows + axis_tools.size(term.axes))
                self.n_rows = rows.stop
                observed = None if _differs_by_side(known := on_data(kept)) else known
                outcomes = named or [scope.outcome.name]
                self.statistics.append(BoundStatistic(statistic, outcomes, term, kept, observed, rows))
        self._list_outputs()
        terms = in_order(self.outputs)
        self.inputs = sorted({source for term in self.outputs for source in term.inputs})
        sizes = [axis_tools.size(term.axes) for term in terms if not term.constant]
        self.width = max(self.n_rows, *sizes, *(scope.records.size for scope in scopes))
        self.runs_code = any(each.statistic.function for each in self.statistics)

    def _observe(self, outcomes: Sequence[Outcome]) -> Substitution:
        self.observed = {
            Input("outcome", o.name): o.observed[None] for o in outcomes if o.observed is not None
        }
        return Substitution({source: Term(value=values) for source, values in self.observed.items()}.get)

    def _list_outputs(self) -> None:
        self.by_draw = [each for each in self.statistics if each.by_draw]
        self.outputs = [self.reference.replicated(each.term) for each in self.statistics]
        self.outputs += [each.observed for each in self.by_draw if each.observed]

    def on(self, data: Sequence[Outcome], supply: Supply) -> "Plan":
        """For other data and draws, if its reference was made without a look at the data's values."""
        plan = copy(self)
        plan.reference, on_data = replace(self.reference, supply=supply), plan._observe(data)
        plan.statistics = [replace(s, observed=s.observed and on_data(s.kept)) for s in self.statistics]
        plan._list_outputs()
        return plan

    def tolerances(self, replicated: Floats, n_draws: int = ROUNDING_DRAWS) -> Floats:
        """For each row, how far apart two values can be by rounding alone. Fewer draws give no less."""
        tolerance, supply = np.zeros(self.n_rows), self.reference.supply
        fixed = [each for each in self.statistics if each.observed and not each.by_draw]
        for statistics, count in ((fixed, 1), (self.by_draw, min(n_draws, len(replicated)))):
            terms = [each.kept for each in statistics if not each.statistic.function]
            drawn = {source for term in terms for source in term.inputs} - self.observed.keys()
            errors = [
                rounding_error(terms, self.observed | supply.block(draw, draw + 1, drawn), self._decimal)
                for draw in range(count if terms else 0)
            ]
            # The least over some draws, since one wild draw from a vague prior must not set it for all.
            least = (np.min(each, axis=0) for each in zip(*errors, strict=True))
            for each in statistics:
                tolerance[each.rows] = (
                    self._opaque(each, replicated) if each.statistic.function else next(least)
                )
        if self.reference.projected:
            wider = _PROJECTION_ERROR * tolerance
            return np.where(np.ptp(replicated, axis=0) <= wider, 2 * wider, tolerance)
        return tolerance

    def _opaque(self, bound: BoundStatistic, replicated: Floats) -> float:
        """Users' code cannot be looked into: take the data's scale, unless the statistic's is far smaller."""
        data = np.abs(self.observed[Input("outcome", bound.variable)])
        values = replicated[:, bound.rows]
        finite = values[np.isfinite(values)]
        spread = np.ptp(np.quantile(finite, [0.01, 0.99])) if finite.size else 0
        return float(min(TIE * data[np.isfinite(data)].max(initial=0), 1e-4 * spread))


def _is_single_decimal(scope: OutcomeScope, reference: Reference) -> bool:
    """Whether both sides lie on a grid in float32, where 0.1 + 0.2 is far from 0.3."""
    outcome = scope.outcome
    if not (outcome.single or outcome.coarser) or outcome.observed is None:
        return False
    if any(step.kind in ROUNDINGS for step in scope.spec.steps(outcome.name)):
        # The step has put coarser data back on its grid.
        return outcome.single and on_single_grid(outcome.observed, np.empty(0))
    stored = Input("stored", outcome.name)
    if stored not in reference.replicated(scope.leaf(outcome)).inputs:
        return False
    # Continuous replicates of decimal data have no ties to lose, and must not be given any.
    reference.supply.prepare([stored])
    first = reference.supply.block(0, 1 + _PROBED_VALUES // outcome.records.size, [stored])[stored]
    return on_single_grid(outcome.observed, as_single(first[:, :_PROBED_VALUES]))


def _differs_by_side(term: Term) -> bool:
    return any(map(term.uses, ("outcome", "censored", "right_censored", "selected", "redrawn")))


def _outcomes_named(statistic: Statistic, outcomes: list[str]) -> list[str]:
    """The outcomes that a statistic is tied to; none if it is for each of them in turn."""
    names = statistic.expression.names() if statistic.expression else []
    for name in names:
        if name.namespace == EACH_OUTCOME or (
            name.name == "y" and not name.namespace and "y" not in outcomes
        ):
            return []
    return list(dict.fromkeys(n.name for n in names if n.name in outcomes and n.namespace != "param"))


def _bind(statistic: Statistic, binder: Binder, scope: OutcomeScope) -> Term:
    if statistic.expression is None or statistic.expression.uses_positions:
        scope.check_arrangement()
    if statistic.expression is None:
        return bind_function(statistic, scope)
    term = binder.bind(statistic.expression)
    records = scope.records
    on_records = any(isinstance(axis, Records) for axis in term.axes) and records.size > 1
    if on_records or term.kind in ("text", "date"):
        raise YrepError(
            f"`{statistic.name}` gives {'a value for each record' if on_records else term.kind}, not a number",
            "Reduce it, as in mean(y > 0) or sum((y - mu)^2); by= gives a row for each group.",
            where=statistic.where,
        )
    term = numeric(term)
    return (
        term
        if _differs_by_side(term)
        else term.noting("does not use the outcome, so it cannot show a misfit")
    )
