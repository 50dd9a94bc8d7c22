"""A model and a recording law, bound to outcomes whose observed data have been checked against that law."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from yrep.errors import YrepError, listing, located, suggestion
from yrep.inputs.expansion import ExpandedColumns, check_size, expanded
from yrep.inputs.names import OutcomeScope
from yrep.inputs.outcomes import Outcome
from yrep.inputs.tables import Table, read_table
from yrep.inputs.variables import Variable
from yrep.language.arrays import Mask
from yrep.language.axes import Groups
from yrep.language.elementwise import apply
from yrep.language.terms import Input, Role, Substitution, Term, constant, supplied
from yrep.model.density import evaluated, record_law
from yrep.model.observed_records import observed_records
from yrep.model.recording import BoundStep, Recorded, bind_steps, follow_up
from yrep.model.scopes import ModelScope
from yrep.model.variables import Model
from yrep.spec.recording import Step
from yrep.spec.spec import Spec


class Setting:
    def __init__(
        self,
        spec: Spec,
        outcomes: Sequence[Outcome],
        saved: Mapping[str, Variable],
        shapes: Mapping[str, Variable],
        prior: bool,
        build: Callable[..., Model] = Model,
    ) -> None:
        self.spec, self.given = spec, outcomes
        self.model = build(spec, outcomes, saved, shapes, prior)
        written = _steps_by_outcome(spec, [outcome.name for outcome in outcomes])
        self.data: dict[str, Recorded] = {}
        for outcome in outcomes:
            if written[outcome.name] and outcome.observed is not None:
                scope = self.model.scopes[outcome.name]
                steps = bind_steps(written[outcome.name], scope)
                self.data[outcome.name] = observed_records(steps, scope, self.own_rows(outcome.name))
        if self.data:
            # Flagged records are no longer missing, which changes what every name is bound to.
            outcomes = [
                replace(o, observed=self.data[o.name].value.value[0]) if o.name in self.data else o
                for o in outcomes
            ]
            self.model = build(spec, outcomes, saved, shapes, prior)
        self.steps: dict[str, list[BoundStep]] = {}
        for name, scope in self.model.scopes.items():
            self.steps[name] = bind_steps(written[name], scope)
            self._add_names(scope)
        # A term with the saved effects and the data's censoring; `on_data` also puts in the outcomes.
        self.kept = Substitution(self._kept)
        self.on_data = Substitution(lambda source: self._kept(source) or self._observed(source))
        self._cleared: set[tuple[str, Groups]] = set()

    def under(self, spec: Spec) -> "Setting":
        return Setting(spec, self.given, self.model.saved, self.model.shapes, self.model.prior)

    def own_rows(self, name: str) -> Mask:
        """False for the rows of a population."""
        columns = self.model.scopes[name].columns
        n_own = len(columns.rows) if isinstance(columns, ExpandedColumns) else columns.records.size
        return np.arange(columns.records.size) < n_own

    def _add_names(self, scope: ModelScope) -> None:
        name = scope.outcome.name
        kinds = {step.kind for step in self.steps[name]}

        def flag(role: Role) -> Term:
            valid = None if scope.present is None else scope.present[None]
            return supplied(Input(role, name), (scope.records,), kind="condition", valid=valid)

        if kinds & {"censor", "event"}:
            scope.censored = flag("censored")
            scope.event_seen = apply(
                scope, np.logical_not, [flag("right_censored")], "condition", smooth=False
            )
            scope.markers = _markers(self.steps[name], scope)
        if "select" in kinds:
            scope.selected = flag("selected")
        scope.functions = partial(self._function, scope)

    def _function(self, scope: ModelScope, function: str, variable: Term) -> Term | None:
        model = self.model
        outcomes = [
            source.name for source in variable.inputs if source.role == "outcome" and not variable.function
        ]
        bound = [name for name, term in model.bound.items() if term is variable]
        name = next(iter(outcomes or bound), None)
        if name is None:
            raise YrepError(f"{function}() takes the name of a random variable", f"Write {function}(y).")
        if name not in model.lines or not model.lines[name].random:
            return None
        distribution = model.law(name)[1]
        if outcomes and function in ("cdf", "logpdf"):
            distribution = record_law(distribution, self.steps[name], model.scopes[name])
        term = evaluated(function, distribution, variable)
        for source in sorted(distribution.inputs):
            if source.role == "outcome" and self.steps[source.name] and source in model.law(name)[1].inputs:
                term = term.noting(
                    f"{function}() uses the recorded {source.name}, not its true value, on both sides"
                )
        return term

    def _kept(self, source: Input) -> Term | None:
        if source.role == "redrawn":
            return self.model.kept(source.name)
        data = self.data.get(source.name)
        if data and source.role == "selected":
            return constant(self.own_rows(source.name), data.value.axes)
        return (
            {"censored": data.censored, "right_censored": data.right_censored}.get(source.role)
            if data
            else None
        )

    def _observed(self, source: Input) -> Term | None:
        outcome = self.model.scopes[source.name].outcome if source.role == "outcome" else None
        return (
            constant(outcome.observed, (outcome.records,))
            if outcome and outcome.observed is not None
            else None
        )

    def check_groups(self, scope: OutcomeScope, groupings: Sequence[Groups]) -> None:
        """Limits drawn from one pool would blame the model for groups that were followed for less long."""
        name = scope.outcome.name
        fixed = [each for each in groupings if each.members is scope.records and each.codes is not None]
        fixed = [each for each in fixed if (name, each) not in self._cleared]
        self._cleared.update((name, each) for each in fixed)
        for i, step in enumerate(self.steps[name]):
            for groups in fixed if step.kind == "event" else ():
                assert groups.codes is not None
                if follow_up(self.steps[name], i, scope, self.data[name]).differs_over(groups.codes):
                    raise YrepError(
                        f"censoring plainly differs over {groups.name}, which is not among the strata",
                        f"Add it to `by:` in the censor step ({step.step.where}).",
                    )


def _markers(steps: Sequence[BoundStep], scope: ModelScope) -> set[str]:
    """The columns that only say which observed records were censored."""
    marking, other = set[str](), set[str]()
    for bound in steps:
        for key, expression in (
            *bound.step.expressions.items(),
            *(("by", each) for each in bound.step.strata),
        ):
            terms = (scope.resolve(node.name, node.namespace) for node in expression.names())
            (marking if key in ("flag", "event") else other).update(term.column for term in terms if term)
    return marking - other - {""}


def _steps_by_outcome(spec: Spec, names: list[str]) -> dict[str, tuple[Step, ...]]:
    with located(spec.where("recording")):
        for name in spec.recording:
            if name and name not in names:
                raise YrepError(f"`{name}` is not an outcome", suggestion(name, names, "Outcomes"))
        if spec.recording.get("") and len(names) > 1:
            raise YrepError(
                f"there is one recording law, and the outcomes are {listing(names)}",
                "Under `recording:`, write each outcome's name with its list of steps.",
            )
    return {name: spec.steps(name) for name in names}


def expanded_setting(base: Setting) -> Setting:
    """With a record of its own for each that a row stands for, and with the population of a `select` step."""
    spec, model = base.spec, base.model
    selecting = [step for steps in base.steps.values() for step in steps if step.kind == "select"]
    if spec.population and not selecting:
        raise YrepError(
            "`population` is for a `select` step, and there is none",
            "Remove it.",
            where=spec.where("population"),
        )
    if len(model.simulated) < len(model.scopes):
        return base
    outcomes = []
    expansions: dict[object, ExpandedColumns] = {}
    for scope in model.scopes.values():
        outcome, weights = scope.outcome, scope.weights
        selects = any(step.kind == "select" for step in base.steps[outcome.name])
        if weights is None and not (selects and outcome.observed is not None):
            outcomes.append(outcome)
            continue
        check_size(
            scope.records.size if weights is None else weights.sum(), "`weights`", spec.where("weights")
        )
        rows = np.repeat(np.arange(scope.records.size), 1 if weights is None else weights.astype(np.intp))
        population = (
            _population(spec, len(rows), selecting[0]) if selects and outcome.observed is not None else 0
        )
        columns = expansions.setdefault(
            (scope.columns, selects), ExpandedColumns(scope.columns, rows, population)
        )
        outcomes.append(expanded(outcome, columns))
    if not expansions:
        return base
    if spec.order or spec.series:
        raise YrepError(
            "repeated or selected records have no order",
            "Remove `order` and `series`.",
            where=spec.where("order"),
        )
    return Setting(replace(spec, weights=None), outcomes, model.saved, model.shapes, model.prior)


def _population(spec: Spec, n_selected: int, step: BoundStep) -> Table | int:
    if not spec.population:
        raise YrepError(
            "the data are what `select` left, and the spec does not say of how many records",
            "Set `population:` to their number before selection, or to their table.",
            where=step.step.where,
        )
    population = read_table(spec.population_path) if spec.population_path else int(spec.population)
    size = population if isinstance(population, int) else population.n_rows
    check_size(size, "`population`", spec.where("population"))
    if size < n_selected:
        problem = f"the population has {size} records, fewer than the {n_selected} that were selected"
        raise YrepError(problem, "Give the size before selection.", where=spec.where("population"))
    return population
