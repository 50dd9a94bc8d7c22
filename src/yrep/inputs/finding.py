"""Which variables are the outcomes, and which hold their replicates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from yrep.errors import YrepError, listing, located, suggestion
from yrep.inputs.columns import spelt_like
from yrep.inputs.fit import Fit
from yrep.inputs.tables import THE_OUTCOME, Table
from yrep.inputs.variables import Variable
from yrep.language import axes as axis_tools
from yrep.language.axes import Axes
from yrep.spec.spec import Spec


@dataclass(frozen=True)
class Stage:
    """The groups of a fit that one kind of check reads."""

    name: str
    parameters: str
    predictive: str
    how_to_save: str

    def groups(self, fit: Fit) -> tuple[str, str]:
        return ("", "") if fit.flat else (self.parameters, self.predictive)


POSTERIOR = Stage(
    "posterior",
    "posterior",
    "posterior_predictive",
    "pm.sample_posterior_predictive(fit, extend_inferencedata=True) in PyMC, "
    'model.predict(fit, kind="response") in Bambi, Predictive in NumPyro, or y_rep in Stan',
)
PRIOR = Stage(
    "prior",
    "prior",
    "prior_predictive",
    "pm.sample_prior_predictive() in PyMC, model.prior_predictive() in Bambi, or Predictive in NumPyro",
)


@dataclass(frozen=True)
class Found:
    name: str
    replicates: Variable | None
    # None if the observed values are in a data file, or nowhere.
    observed: Variable | None
    note: str = ""
    # The axes of the records, where no variable of the fit gives them.
    axes: Axes = ()


class Finder:
    def __init__(self, fit: Fit, stage: Stage, spec: Spec, tables: Sequence[Table]) -> None:
        self.fit, self.stage, self.spec, self.tables = fit, stage, spec, tables
        parameters, predictive = stage.groups(fit)
        self.parameters = fit.draws(parameters)
        self.predictive = fit.draws(predictive) if predictive else {}
        self.skipped: list[str] = []
        for name in spec.observed:
            # A header may differ in case, but the model's line would go unused without a word.
            line = spelt_like(name, spec.model)
            if line and line not in (name, "y") and spec.model[line].random and line not in self.parameters:
                problem = f"`observed` is `{name}`, and the model calls it `{line}`"
                raise YrepError(problem, "Spell them alike.", where=spec.where("observed"))

    def outcomes(self, names: Sequence[str] = ()) -> list[Found]:
        """The outcomes that have stored replicates, among those named or all."""
        if not self.parameters and not self.predictive:
            raise self._no_replicates(f"the fit has no {self.stage.name} draws or replicates")
        names = list(names) or self.names()
        with located(self.spec.where("replicates")):
            chosen = self._chosen(self.spec.replicates, names)
        found, failures = [], []
        for name in names:
            try:
                found.append(self._found(name, names, chosen.get(name)))
            except _NotFound as failure:
                failures.append(failure)
                self.skipped.append(name)
        if failures and (self.spec.observed or not found):
            raise failures[0]
        return found

    def observed_only(self) -> list[Found]:
        """The outcomes that the fit holds, whether or not they have replicates."""
        return [Found(name, None, observed) for name in self.names() if (observed := self.observed(name))]

    def names(self) -> list[str]:
        """The outcomes that the spec names, or that the fit holds as observed, or that have replicates."""
        stored = list(self.fit.observed())
        drawn = {**self.parameters, **self.predictive}
        implied = [
            name.removesuffix("rep").removesuffix("_") for name in drawn if name.endswith(("_rep", "yrep"))
        ]
        implied = list(
            dict.fromkeys([*implied, *(name for name in self.predictive if not name.endswith("rep"))])
        )
        for name in self.spec.observed:
            if not self.has_data(name) and name not in implied and not self.spec.replicates:
                known = stored or [
                    *self.fit.data(""),
                    *(key for table in self.tables for key in table.columns),
                ]
                raise YrepError(
                    f"there is no observed variable `{name}`",
                    suggestion(name, known or implied, "Candidates"),
                    where=self.spec.where("observed"),
                )
        named = [name for name in self.spec.replicates if name]
        with_data = [name for name in implied if self.has_data(name)]
        unsaved = [name for name in implied if name not in self.parameters]
        names = list(self.spec.observed) or stored or named or with_data or unsaved
        if not names:
            columns = [name for table in self.tables for name in table.columns if name != THE_OUTCOME]
            data = f"to the outcome's column ({listing(columns)})" if columns else "to the outcome's name"
            raise YrepError(
                "the fit has no observed data, and no variable is named like replicates",
                f"{'In' if self.tables else 'Give the data with --data. In'} the spec, set `observed:` {data}, "
                "and either set `replicates:` or restate the `model:`. "
                f"Variables with draws: {listing(drawn)}.",
            )
        return names

    def has_data(self, name: str) -> bool:
        return self._has_column(name) or any(THE_OUTCOME in table.columns for table in self.tables)

    def _has_column(self, name: str) -> bool:
        return bool(self.observed(name) or any(spelt_like(name, table.columns) for table in self.tables))

    def _could_hold(self, variable: Variable, name: str) -> bool:
        observed = self.observed(name)
        return _fits(variable, observed.axes if observed else None)

    def observed(self, name: str) -> Variable | None:
        groups = ("observed_data", "", "constant_data")
        return next((self.fit.data(group)[name] for group in groups if name in self.fit.data(group)), None)

    def _chosen(self, setting: Mapping[str, str], names: list[str]) -> dict[str, Variable]:
        if "" in setting and len(names) > 1:
            raise YrepError(
                f"`replicates` names one variable, and the outcomes are {listing(names)}",
                "Set `observed:` to one of them, or write `OUTCOME: VARIABLE` lines under `replicates:`.",
            )
        drawn = {**self.parameters, **self.predictive}
        for outcome, name in setting.items():
            if outcome and outcome not in names and not self.has_data(outcome):
                raise YrepError(f"`{outcome}` is not an outcome", suggestion(outcome, names, "Outcomes"))
            if name not in drawn:
                remedy = suggestion(name, drawn, "Variables with draws")
                raise YrepError(f"the fit has no {self.stage.name} draws of `{name}`", remedy)
        return {outcome or names[0]: drawn[name] for outcome, name in setting.items()}

    def _by_name(self, name: str) -> Variable | None:
        drawn = {**self.parameters, **self.predictive}
        # Old versions of PyMC kept prior replicates among the prior's parameters.
        own = self.predictive.get(name) or (self.parameters.get(name) if self.stage == PRIOR else None)
        return own or drawn.get(f"{name}_rep") or drawn.get(f"{name}rep")

    def _found(self, name: str, names: list[str], chosen: Variable | None) -> Found:
        observed = self.observed(name)
        if replicates := chosen or self._by_name(name):
            return Found(name, replicates, observed)
        # The replicates of one observed variable are never taken for another's, checked or not.
        others = [*names, *self.fit.data("observed_data"), *(["y"] if self._has_column("y") else [])]
        claimed = [self._by_name(other) for other in others]
        free = {**self.parameters, **self.predictive}
        free = {key: v for key, v in free.items() if v not in claimed and self._could_hold(v, name)}
        rivals = [
            o for o in names if not self._by_name(o) and any(self._could_hold(v, o) for v in free.values())
        ]
        generic = [free[key] for key in ("y_rep", "yrep") if key in free]
        predictive = [free[key] for key in free if key not in self.parameters]
        if rivals == [name] and generic:
            return Found(name, generic[0], observed)
        if rivals == [name] and len(predictive) == 1:
            note = f"the replicates are {predictive[0].name}, the only predictive variable of that shape"
            return Found(name, predictive[0], observed, note)
        problem = f"the fit has no {self.stage.name} replicates of `{name}`"
        if free:
            also = "`observed:` and " if len(rivals) > 1 else ""
            remedy = f"If one of these holds them, set {also}`replicates:` in the spec: {listing(free)}."
            if predictive or generic:
                raise _NotFound(f"cannot tell which variable holds the replicates of `{name}`", remedy)
            raise _NotFound(problem, f"{self._no_replicates('').remedy} {remedy}")
        raise self._no_replicates(problem)

    def _no_replicates(self, problem: str) -> "_NotFound":
        held = listing(v.describe() for v in self.predictive.values()) if self.predictive else ""
        held = held or f"the groups {listing(self.fit.group_names)}" if not self.fit.flat else ""
        return _NotFound(
            problem + (f"; it has {held}" if held else ""),
            f"Restate the `model:` in a spec, or save them in the group {self.stage.predictive}: "
            f"use {self.stage.how_to_save}.",
        )


class _NotFound(YrepError):
    """An observed variable without replicates is skipped, unless it was asked for."""


def _fits(variable: Variable, axes: Axes | None) -> bool:
    """Whether the sizes agree, in any order. Among parameters, a single number is never a candidate."""
    if axes is None:
        return variable.width > 1
    sizes = [
        sorted(a.size for a in axis_tools.unflattened(each) if a.size != 1) for each in (variable.axes, axes)
    ]
    return sizes[0] == sizes[1] and (bool(sizes[0]) or variable.group not in ("posterior", "prior", ""))


def log_likelihood_of(name: str, axes: Axes | None, fit: Fit, spec: Spec) -> Variable | None:
    stored = fit.draws("log_likelihood")
    drawn = {**fit.draws(POSTERIOR.groups(fit)[0]), **stored}
    if chosen := spec.log_likelihood.get(name) or spec.log_likelihood.get(""):
        if chosen not in drawn:
            remedy = suggestion(chosen, drawn, "Variables with draws")
            raise YrepError(f"the fit has no draws of `{chosen}`", remedy, where=spec.where("log_likelihood"))
        return drawn[chosen]
    if name in stored:
        return stored[name]
    # With several observed variables of one shape, a general name does not say whose it is.
    observed = fit.observed()
    fitting = [
        v
        for k, v in drawn.items()
        if (k in stored or k == "log_lik") and k not in observed and _fits(v, axes)
    ]
    fitting = [variable for variable in fitting if variable.name == "log_lik"] or fitting
    is_modelled = sum(key in spec.model and _fits(each, axes) for key, each in observed.items())
    return fitting[0] if len(fitting) == 1 and is_modelled <= 1 else None
