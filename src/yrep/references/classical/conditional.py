"""The distribution of the data given a sufficient statistic."""

from dataclasses import replace
from functools import partial

import numpy as np

from yrep.engine.blocks import blocks_of
from yrep.errors import YrepError, listing, located
from yrep.fitting.unknowns import refuse_unclear_letters
from yrep.inputs.finding import POSTERIOR, Finder
from yrep.inputs.outcomes import Outcome
from yrep.language import labels
from yrep.language.arrays import Array, Floats
from yrep.language.terms import Input, Role, Term, computed
from yrep.model.drawing import stream
from yrep.model.setting import Setting, expanded_setting
from yrep.references.classical.conditions import Conditioned
from yrep.references.classical.enumeration import Enumeration
from yrep.references.classical.null import Null
from yrep.references.classical.permutations import Permutations
from yrep.references.classical.premises import Premises, stand_ins
from yrep.references.classical.sphere import Sphere
from yrep.references.classical.strata import Strata
from yrep.references.classical.symmetry import Likeness
from yrep.references.classical.totals import Totals
from yrep.references.reference import Reference
from yrep.spec.spec import Spec

# For each `given`: what is held fixed, and what is drawn.
_WORDS = {
    "total": ("The total", "How the total is shared among the records."),
    "values": ("The values", "Which record has which value."),
    "regression": (
        "The least-squares coefficients and the residual sum of squares",
        "The direction of the residuals.",
    ),
}
_MOST_HEIGHT = 4096


class Conditional(Null):
    noun = "random data sets"
    _distribution: Totals | Permutations | Sphere

    def __init__(self, finder: Finder) -> None:
        given, spec = _validated(finder.spec), replace(finder.spec, regenerate=(), population=None)
        if not (spec.observed or spec.model or finder.fit.observed()) and finder.has_data("y"):
            spec = replace(spec, observed=("y",))
        super().__init__(Finder(finder.fit, POSTERIOR, spec, finder.tables))
        outcome = self._outcome(finder)
        refuse_unclear_letters(self.spec, [outcome], self.point.variables)
        variables = self.point.variables | stand_ins(self.point, outcome)
        self.setting = expanded_setting(Setting(self.spec, [outcome], variables, variables, prior=False))
        self._scope = scope = self.setting.model.scopes[outcome.name]
        scope.check()
        strata = self._strata()
        conditioned = Conditioned(
            self.setting, scope, strata, self.point, Premises(self.point, variables, scope)
        )
        # Where a record is more than its value, each leaf's value for each code of a distinct record.
        self._decoded: dict[Role, Array] = {}
        if given == "values":
            self._distribution, words = conditioned.values(self._to_permute())
        else:
            self._distribution, words = conditioned.total() if given == "total" else conditioned.regression()

        within, predictors = spec.conditional.within, spec.conditional.predictors
        kept, redrawn = _WORDS[given]
        kept += f", on {listing(['an intercept', *predictors], 30)}" * (given == "regression")
        where = f", within each {' and '.join(within)}" if within else ""
        self.clause = f" given {words.given}" + " in each stratum" * bool(within)
        drawn = computed(
            lambda source: self._distribution.sample(source.rng, source.height),
            [stream(outcome.name)],
            (scope.records,),
            smooth=False,
        )
        reference = Reference(
            label="",
            account={
                "kept": f"{kept}{where}.",
                "redrawn": redrawn,
                "refitted": "Nothing.",
                "assumed": f"That the records are {words.assumed}{where}.",
            },
            supply=self._supply(),
            scopes=[scope],
            replicated=self._replicated(drawn),
            saved=[(scope.outcome, scope.leaf(scope.outcome))],
            n_records={outcome.name: outcome.records.size},
            outcome_notes={},
            notes=words.notes,
            kept=self.setting.kept,
            check_groups=self.setting.check_groups,
            height=_height(strata),
            simulated=True,
            projected=given == "regression",
        )
        self.unlabelled = self._at_point(reference)

    def _outcome(self, finder: Finder) -> Outcome:
        outcome, *others = self.outcomes
        if others:
            names = listing(each.name for each in self.outcomes)
            raise YrepError(
                f"`conditional` takes one outcome, and there are {names}", "Name it with `observed:`."
            )
        random = {name for name, line in self.spec.model.items() if line.random}
        if random and random.isdisjoint([outcome.name, "y"]):
            problem = f"the model has no `~` line for the outcome `{outcome.name}`"
            raise YrepError(problem, "Add one, or remove the model.", where=self.spec.where("model"))
        stored = finder.observed(outcome.name)
        is_single = outcome.coarser or (stored and stored.store.dtype.str[1:] == "f4")
        if is_single and outcome.observed is not None:
            # In float32, 0.1 + 0.2 would not tie with 0.3. Their shortest decimals do.
            return replace(outcome, observed=outcome.observed.astype(np.float32).astype(str).astype(float))
        return outcome

    def _strata(self) -> Strata:
        scope, conditional = self._scope, self.spec.conditional
        present = np.ones(scope.records.size, bool) if scope.present is None else scope.present
        with located(conditional.where("within")):
            keys = [scope.columns.required(name) for name in conditional.within]
            for name, key in zip(conditional.within, keys, strict=True):
                if (missing := np.flatnonzero(labels.is_missing(key) & present)).size:
                    problem = f"`{name}` is missing for the records {listing(missing)}"
                    raise YrepError(problem, "Give each record its stratum.")
            strata = Strata(labels.row_codes(keys, len(present)), present)
            if strata.sizes.max(initial=0) < 2:
                problem = "no stratum has two records, so the data are the only possible ones"
                raise YrepError(problem, "Use more records, or fewer columns under `within:`.")
        return strata

    def _to_permute(self) -> Floats:
        """The values; or codes, if whether a record is censored must move with its value."""
        observed, data = self._scope.outcome.observed, self.setting.data.get(self._scope.outcome.name)
        assert observed is not None
        if data is None or data.censored is None or data.right_censored is None:
            return observed
        columns: dict[Role, Array] = {"outcome": observed}
        columns["censored"], columns["right_censored"] = (
            np.broadcast_to(flag.value.ravel(), len(observed))
            for flag in (data.censored, data.right_censored)
        )
        codes = labels.row_codes(list(columns.values()))
        first = np.unique(codes, return_index=True)[1]
        self._decoded = {role: column[first] for role, column in columns.items()}
        return codes.astype(float)

    def _enumerate(self, alike: Likeness, limit: int) -> Enumeration | None:
        return self._distribution.enumerate(alike, limit)

    def _sides(self, values: Term) -> dict[Input, Term | None]:
        name, records = self._scope.outcome.name, (self._scope.records,)
        if not self._decoded:
            return {Input("outcome", name): replace(values, axes=records)}
        return {
            Input(role, name): computed(
                partial(_decode, table), [values], records, "number" if role == "outcome" else "condition"
            )
            for role, table in self._decoded.items()
        }


def _height(strata: Strata) -> int:
    """Each size of stratum costs some calls in every block, so where there are many, blocks are taller."""
    taller = min(8, 1 + len(strata.rectangles) // 16)
    return len(blocks_of(_MOST_HEIGHT, strata.n_records // taller)[0])


def _decode(table: Array, codes: Floats) -> Array:
    return table.take(codes.astype(np.intp))


def _validated(spec: Spec) -> str:
    conditional = spec.conditional
    if conditional.given is None:
        raise YrepError(
            "the spec does not say what to condition on",
            "Under `conditional:`, write `given: total`, `given: values` or `given: regression`.",
            where=conditional.where(),
        )
    if conditional.predictors and conditional.given != "regression":
        problem = f"`predictors` are for `given: regression`, not `given: {conditional.given}`"
        raise YrepError(
            problem, "Remove them; strata go under `within:`.", where=conditional.where("predictors")
        )
    if spec.simulate:
        problem = "a simulator does not show whether the statistic is sufficient"
        raise YrepError(problem, "State the `model:`, or remove `simulate`.", where=spec.where("simulate"))
    for step in (step for steps in spec.recording.values() for step in steps if step.kind == "select"):
        problem = "`conditional` keeps the number of records, which `select` lets vary"
        raise YrepError(problem, "Write `truncate` in its place.", where=step.where)
    return conditional.given
