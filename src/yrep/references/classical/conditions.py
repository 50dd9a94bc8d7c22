"""Each choice of `given`: what it asks of the model and the data, and the distribution that it leaves."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from yrep.errors import YrepError, listing, located
from yrep.families.location_scale import Normal
from yrep.language import axes as axis_tools
from yrep.language import labels
from yrep.language.arrays import Array, Floats
from yrep.language.terms import Term, as_floats
from yrep.model.drawing import Guard
from yrep.model.scopes import ModelScope
from yrep.model.setting import Setting
from yrep.references.classical.permutations import Permutations
from yrep.references.classical.point import Point
from yrep.references.classical.premises import Premises, law_inputs
from yrep.references.classical.sphere import Design, Sphere
from yrep.references.classical.strata import Strata
from yrep.references.classical.sums import Counts
from yrep.references.classical.totals import Totals

# Up to this many counts may well have just two values, as a 2 by 2 table does.
_FEW_COUNTS = 4


class Words(NamedTuple):
    """What is held fixed, for the name of the reference, and what the records are taken to be."""

    given: str
    assumed: str
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Conditioned:
    """An outcome in its strata. Each of the three methods gives a distribution, and what it assumes."""

    setting: Setting
    scope: ModelScope
    strata: Strata
    point: Point
    premises: Premises

    @property
    def _observed(self) -> Floats:
        assert self.scope.outcome.observed is not None
        return self.scope.outcome.observed

    def _law(self, given: str) -> Term | None:
        name, model = self.scope.outcome.name, self.setting.model
        steps = [step.kind for step in self.setting.steps[name]]
        if steps and given != "values":
            raise YrepError(
                f"`given: {given}` does not apply after `{steps[0]}`: the statistic is then not sufficient",
                "Remove `recording`, or use `given: values` or `yrep bootstrap`.",
                where=self.setting.spec.where("recording"),
            )
        if name not in model.lines:
            return None
        law, distribution, _ = model.law(name)
        if law.event_ndim or distribution.uses("outcome"):
            raise self.premises.refusal(given, "the records are not independent", "Use `yrep bootstrap`.")
        return distribution

    def values(self, values: Floats) -> tuple[Permutations, Words]:
        self._law("values")
        terms = law_inputs(self.setting, self.scope)
        keys = [value[0] for value in self.premises.values(terms)]
        keys += [
            step.strata for step in self.setting.steps[self.scope.outcome.name] if step.strata is not None
        ]
        remedy = (
            "Name the columns that they differ by under `within:`, or specify the parameters that make them "
            "alike, such as a slope of 0, under `parameters:`."
        )
        for key in keys:
            if (odd := self.strata.differing(key)).size:
                first = self.strata.spread(self.strata.firsts)[odd[0]]
                why = f"the model or the recording law treats the records {first} and {odd[0]} differently"
                raise self.premises.refusal("values", why, remedy)
        if hidden := self.premises.hidden(terms):
            raise self.premises.nuisance_remains("values", hidden, remedy)
        return Permutations(values, self.strata), Words("the values", "exchangeable")

    def total(self) -> tuple[Totals, Words]:
        law, size, outcome = self._law("total"), self.strata.n_records, self.scope.outcome
        notes = []
        if law is None:
            if len(outcome.levels or ()) > 2:
                problem = f"`{outcome.name}` is text ({listing(outcome.levels or (), 4)}), which has no total"
                raise YrepError(problem, "Use `given: values`.")
            binary = np.isin(self._observed[self.strata.records], (0, 1)).all()
            counts = Counts(np.full(size, 1 if binary else np.inf), np.zeros(size))
            how = "with one probability" if binary else "with one rate"
            notes = [] if binary else self._doubts_of_poisson()
        else:
            counts = self._modelled_counts(law)
            how = "as in the model"
        is_bernoulli = (counts.trials[self.strata.records] == 1).all()
        kind = (
            "Poisson counts" if counts.poisson else "Bernoulli trials" if is_bernoulli else "binomial counts"
        )
        words = Words(f"the total of {kind}", f"independent {kind}, {how}", notes)
        return Totals(self._observed, counts, self.strata), words

    def _doubts_of_poisson(self) -> list[str]:
        """Counts with only two values are more often the codes of a binary outcome, as R's 1 and 2 are."""
        name, values = self.scope.outcome.name, self._observed[self.strata.records]
        low, high = values.min(), values.max()
        if len(values) <= _FEW_COUNTS or low == high or not ((values == low) | (values == high)).all():
            return []
        found = f"`{name}` has only the values {low:g} and {high:g}"
        if low == 1 and high == 2:
            raise YrepError(
                f"{found}, which may be codes and not counts",
                f"For codes, use `given: values`, or recode them as 0 and 1. For counts, add `model: {name} ~ "
                "poisson(rate)`.",
            )
        return [f"{found}, and is taken for Poisson counts; if those are codes, use `given: values`"]

    def _modelled_counts(self, law: Term) -> Counts:
        strata, premises, name = self.strata, self.premises, self.scope.outcome.name
        terms = [law, *filter(None, map(_log_odds, law.arguments))]

        def counts_of(values: list[Any]) -> Counts:
            counts = Counts.of(values[0], strata.n_records)
            if counts is None:
                remedy = (
                    "It is for bernoulli, binomial and poisson. Try `given: values`, or `yrep bootstrap`."
                )
                raise premises.refusal("total", f"`{name}` is {self.setting.model.law(name)[0].name}", remedy)
            is_chance = len(values) > 1 and not (counts.poisson or values[0].logit)
            return replace(counts, log_odds=self._by_record(values[1])) if is_chance else counts

        values = premises.values(terms)
        counts_of(values)
        self._check_predictors(values[0])
        if mattering := premises.mattering(
            terms, lambda a, b: counts_of(a).is_shift_of(counts_of(b), strata)
        ):
            if not self.point.variables.keys() >= set(premises.unknown(terms)):
                raise premises.nuisance_remains(
                    "total",
                    mattering,
                    "A total removes only an intercept of the log odds or log rate, one in each stratum of "
                    "`within:`. Specify the rest under `parameters:`, or give a fit, for a plug-in.",
                )
            values = [self.point.at(term).value for term in terms]
        Guard(self.setting.model.lines[name], law.axes, True, self.scope.present).check(values[0])
        return counts_of(values)

    def regression(self) -> tuple[Sphere, Words]:
        law, outcome = self._law("regression"), self.scope.outcome
        if outcome.levels or np.isinf(self._observed).any():
            found = "text" if outcome.levels else "infinite for some records"
            raise YrepError(
                f"`{outcome.name}` is {found}, which a normal model cannot give", "Use `given: values`."
            )
        conditional = self.setting.spec.conditional
        with located(conditional.where("predictors")):
            design = Design([self._predictor(name) for name in conditional.predictors], self.strata)
        offset = np.zeros(self.strata.n_records) if law is None else self._offset(law, design)
        words = Words("the normal regression", "independent and normal, with one variance and a linear mean")
        return Sphere(self._observed, offset, design), words

    def _offset(self, law: Term, design: Design) -> Floats:
        """The part of the model's mean that the predictors do not span, which must be known."""
        premises, name, records = self.premises, self.scope.outcome.name, self.strata.records
        (normal,) = premises.values([law])
        if type(normal) is not Normal:
            family = self.setting.model.law(name)[0].name
            raise premises.refusal("regression", f"`{name}` is {family}", "It is for normal.")
        self._check_predictors(normal)
        Guard(self.setting.model.lines[name], law.axes, True, self.scope.present).check(normal)
        if self.strata.differing(self._by_record(normal.variance())).size:
            remedy = "Name the groups that have one variance under `within:`."
            raise premises.refusal("regression", "the variance differs from record to record", remedy)
        mean = self._by_record(normal.mean())

        def spanned(_: list[Any], moved: list[Any]) -> bool:
            change = self._by_record(moved[0].mean()) - mean
            rounding = 1e-7 * np.ptp(change[records]) + 1e-13 * (np.abs(mean) + np.abs(change))[records].max()
            return bool(np.abs(design.residuals(change)).max() <= rounding)

        if names := premises.mattering([law], spanned):
            remedy = "List the columns that they multiply under `predictors:`, or specify them."
            raise premises.nuisance_remains("regression", names, remedy)
        return design.residuals(mean)

    def _by_record(self, values: Array) -> Floats:
        return np.broadcast_to(np.ravel(values), self.strata.n_records)

    def _check_predictors(self, distribution: Any) -> None:
        """A missing one would pass for a parameter that does not cancel."""
        if (
            distribution.invalid is None
            or not self._by_record(distribution.invalid)[self.strata.records].any()
        ):
            return
        columns = self.scope.columns
        for name in sorted(self.setting.model.graph.ancestors(self.scope.outcome.name)):
            if (values := columns.by_record(columns.get_loosely(name))) is not None:
                self._complete(name, values)

    def _predictor(self, name: str) -> Array:
        columns, records = self.scope.columns, self.scope.records
        column = columns.get_loosely(name)
        if column and column.name == self.scope.outcome.name:
            raise YrepError(f"`{name}` is the outcome", "Remove it from `predictors`.")
        is_matrix = column and len(column.axes) == 2 and axis_tools.size(column.axes) > records.size
        rows = axis_tools.locate(column.axes[:1], (records,)) if column and is_matrix else None
        values = columns.required(name) if column is None or rows is None else column.values[rows]
        self._complete(name, values)
        if column and column.factor_levels:
            return labels.as_text(values)
        return values if values.dtype.kind == "U" else as_floats(values)

    def _complete(self, name: str, values: Array) -> None:
        bad = labels.is_missing(values) | (np.isinf(values) if values.dtype.kind == "f" else False)
        records = self.strata.records
        if (at := records[np.reshape(bad[records], (len(records), -1)).sum(axis=1) > 0]).size:
            problem = f"`{name}` is missing or infinite for the records {listing(at)}"
            raise YrepError(problem, "Fill it in, or remove those records.")


def _log_odds(term: Term) -> Term | None:
    """The x of inv_logit(x), which keeps the digits that a probability near 1 has lost."""
    if term.pointwise == "_inv_logit":
        return term.arguments[0]
    is_laid_out = term.lookup or term.only_reshapes
    inner = _log_odds(term.arguments[0]) if is_laid_out and term.arguments else None
    return inner and replace(term, arguments=(inner,), lookup=None)
