"""The outcomes that can be left out: those with a log-likelihood, stored or implied by a `~` line."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from yrep.errors import YrepError, listing, located, suggestion
from yrep.inputs.finding import POSTERIOR, Finder, Found, log_likelihood_of
from yrep.inputs.fit import Fit
from yrep.inputs.outcomes import Outcome, paired_outcomes
from yrep.inputs.tables import Table
from yrep.inputs.variables import ArrayStore, Variable
from yrep.spec.spec import Spec

_HOW_TO_SAVE = (
    "pm.compute_log_likelihood(fit) in PyMC, model.compute_log_likelihood(fit) in Bambi, "
    "log_likelihood=True in from_numpyro, or log_lik in Stan"
)


class Search:
    """Unlike a predictive check, this needs neither replicates nor observed data, and uses what there is."""

    def __init__(self, fit: Fit, spec: Spec, tables: Sequence[Table]) -> None:
        self.fit, self.spec, self.tables = fit, spec, tables
        self.finder = Finder(fit, POSTERIOR, spec, tables)
        self.notes: list[str] = []
        # Why an outcome has no replicates.
        self.lacking: dict[str, str] = {}
        names = self._names()
        found = {name: self._found(name, names) for name in names}
        self.stored = self._log_likelihoods(found)
        scored = [name for name in names if name in self.stored or name in spec.model]
        others = [name for name in names if name not in scored]
        if others and (spec.observed or not scored):
            raise self._no_log_likelihood(others)
        if others:
            self.notes.append(f"not scored, for want of a log-likelihood: {listing(others)}")
        if not spec.observed and (unused := [v.name for v in self._held() if v not in self.stored.values()]):
            self.notes.append(f"the log-likelihood {listing(unused)} goes with no outcome, and was not used")
        self.outcomes = self._paired([found[name] for name in scored])

    def _held(self) -> list[Variable]:
        general = self.finder.parameters.get("log_lik")
        return list(self.fit.draws("log_likelihood").values()) or ([general] if general else [])

    def _names(self) -> list[str]:
        spec, finder = self.spec, self.finder
        observed, held = list(self.fit.observed()), [each.name for each in self._held()]
        for name in spec.observed:
            known = finder.has_data(name) or name in (*held, *spec.model)
            if not known and not spec.log_likelihood:
                remedy = suggestion(name, observed or held, "Candidates")
                raise YrepError(
                    f"there is no observed variable `{name}`", remedy, where=spec.where("observed")
                )
        names = list(spec.observed) or observed or [name for name in spec.log_likelihood if name]
        if not names and spec.model:
            from yrep.model.search import find_outcomes

            names = [each.name for each in find_outcomes(finder)]
        if not names and (spec.log_likelihood or held in ([], ["log_lik"])):
            names = ["y"]
            with suppress(YrepError):
                names = finder.names()
        names = names or held
        for name in spec.log_likelihood:
            if name and name not in names and not finder.has_data(name):
                remedy = suggestion(name, names, "Outcomes")
                raise YrepError(f"`{name}` is not an outcome", remedy, where=spec.where("log_likelihood"))
        return names

    def _found(self, name: str, names: Sequence[str]) -> Found:
        spec = self.spec
        chosen = {
            key: v for key, v in spec.replicates.items() if key == name or (not key and len(names) == 1)
        }
        if "" in spec.replicates and not chosen:
            self.finder.outcomes(names)
        alone = Finder(self.fit, POSTERIOR, replace(spec, observed=(name,), replicates=chosen), self.tables)
        if name in spec.model or spec.simulate:
            from yrep.model.search import find_outcomes

            return find_outcomes(alone)[0]
        try:
            return alone.outcomes([name])[0]
        except YrepError as error:
            if chosen:
                raise
            self.lacking[name] = error.problem.partition(";")[0]
            return Found(name, None, alone.observed(name))

    def _log_likelihoods(self, found: dict[str, Found]) -> dict[str, Variable]:
        stored = {name: variable for name, each in found.items() if (variable := self._stored(each))}
        for variable in dict.fromkeys(stored.values()):
            rivals = [name for name in stored if stored[name] is variable]
            # Stan's converter files predictors among the observed data too.
            hints = (
                [name for name in rivals if name in self.spec.model],
                [name for name in rivals if (r := found[name].replicates) and r.name.startswith(name)],
                [name for name in rivals if name == "y"],
            )
            owners = next(filter(None, hints), rivals)
            if len(owners) > 1:
                raise YrepError(
                    f"{variable.path} could be the log-likelihood of any of {listing(owners)}",
                    "Set `observed:` to one of them, or write `OUTCOME: VARIABLE` lines under `log_likelihood:`.",
                )
            stored = {name: v for name, v in stored.items() if v is not variable or name in owners}
        return stored

    def _stored(self, found: Found) -> Variable | None:
        """That of a vector outcome lacks its last dimensions."""
        shaped = found.observed or found.replicates
        axes = shaped.axes if shaped else found.axes
        shapes = [axes[:length] for length in range(len(axes), 0, -1)] if axes else [() if shaped else None]
        return next(
            filter(None, (log_likelihood_of(found.name, s, self.fit, self.spec) for s in shapes)), None
        )

    def _no_log_likelihood(self, names: Sequence[str]) -> YrepError:
        remedy = f"Restate the `model:` in a spec, or save it with the fit: use {_HOW_TO_SAVE}."
        candidates = self._held() or [v for k, v in self.finder.parameters.items() if "lik" in k.lower()]
        if candidates:
            remedy = (
                f"If one of these holds it, set `log_likelihood:` in the spec: "
                f"{listing(each.describe() for each in candidates)}. Or restate the `model:`."
            )
        return YrepError(f"the fit has no log-likelihood of {listing(f'`{name}`' for name in names)}", remedy)

    def _paired(self, found: list[Found]) -> list[Outcome]:
        claims = Counter(each.replicates for each in found if each.replicates)
        for i, each in enumerate(found):
            if each.replicates and claims[each.replicates] > 1:
                self.lacking[each.name] = f"{each.replicates.name} could be those of another outcome"
                found[i] = replace(each, replicates=None, note="")
        stand_ins = {
            each.name: _with_its_records(self.stored[each.name])
            for each in found
            if not (each.observed or each.replicates or each.axes)
        }
        found = [replace(each, replicates=stand_ins.get(each.name, each.replicates)) for each in found]
        with located(self.fit.name):
            outcomes = paired_outcomes(found, self.fit, POSTERIOR, self.spec, self.tables)
        return [replace(each, replicates=None) if each.name in stand_ins else each for each in outcomes]


def _with_its_records(log_likelihood: Variable) -> Variable:
    """Where nothing else names the records, an empty variable of its shape does."""
    return replace(log_likelihood, store=ArrayStore(np.broadcast_to(0.0, log_likelihood.store.shape)))
