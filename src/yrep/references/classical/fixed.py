"""The distribution of the data at one value of the parameters."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain

import numpy as np

from yrep.errors import YrepError
from yrep.fitting.data import unchecked
from yrep.inputs.finding import Finder
from yrep.language.terms import Input, Term, gather, in_order
from yrep.model.drawing import Guard
from yrep.model.recording import Recorded, record
from yrep.model.setting import Setting, expanded_setting
from yrep.model.simulation import Simulation
from yrep.references.classical.cells import edges_of
from yrep.references.classical.enumeration import Enumeration, combined
from yrep.references.classical.null import Null
from yrep.references.classical.premises import law_inputs
from yrep.references.classical.supports import Independent
from yrep.references.classical.symmetry import Likeness
from yrep.references.simulated import simulated_reference
from yrep.references.verification.suitability import unsuited_records


class Fixed(Null):
    noun = "simulated data sets"

    def __init__(self, finder: Finder) -> None:
        if not (finder.spec.model or finder.spec.simulate):
            raise YrepError(
                "`fixed` needs a model", "Give a spec with `model:`, as in y ~ normal(mu, sigma)."
            )
        super().__init__(finder)
        spec, point = self.spec, self.point
        base = Setting(spec, self.outcomes, point.variables, point.variables, prior=False)
        for name in () if spec.simulate else base.model.scopes:
            if name not in base.model.lines or not base.model.lines[name].random:
                problem = f"the model has no `~` line for the outcome `{name}`"
                raise YrepError(
                    problem, "Add one, or name the outcome with `observed:`.", where=spec.where("model")
                )
        if lacking := point.lacking():
            raise point.no_value(lacking)
        self.setting = expanded_setting(base)
        reference = simulated_reference(Simulation(self.setting), self._supply(), self.outcomes)
        by_outcome = {
            name: [*notes, *unsuited_records(base, name, point.at)]
            for name, notes in reference.outcome_notes.items()
        }
        self.unlabelled = self._at_point(
            replace(
                reference,
                account={**reference.account, "kept": ""},
                outcome_notes=by_outcome,
                notes=unchecked(self.fit, spec, self.outcomes),
            )
        )
        for scope in reference.scopes:
            self.unlabelled.replicated(scope.leaf(scope.outcome))
        self.clause = " at the fit's mean" if point.estimated else " at the specified values"

    @cached_property
    def _recorded(self) -> dict[str, Recorded]:
        steps, data = self.setting.steps, self.setting.data
        return {
            name: record(steps[name], each, data.get(name))
            for name, each in self.setting.model.scopes.items()
        }

    @cached_property
    def _independent(self) -> list[Independent]:
        """Every outcome, or none: the records must be independent, and the recording law must draw nothing."""
        model, at = self.setting.model, self.point.at
        if self.spec.simulate or model.redrawn:
            return []
        found, start = [], 0
        for name, scope in model.scopes.items():
            law, recorded = at(model.law(name)[1]), self._recorded[name]
            value, chance = at(recorded.value), recorded.chance and at(recorded.chance)
            if not law.constant or recorded.selected or not _by_record([value, chance or value], name):
                return []
            Guard(model.lines[name], law.axes, True, scope.present if law.axes == value.axes else None).check(
                law.value
            )
            found.append(
                Independent(
                    name,
                    law.value,
                    Recorded(value, chance=chance) if self.setting.steps[name] else None,
                    np.ones(scope.records.size, bool) if scope.present is None else scope.present,
                    [at(term).value[0] for term in law_inputs(self.setting, scope)],
                    start,
                    edges_of(self.setting.steps[name], scope, law.value, at),
                )
            )
            start += scope.records.size
        return found

    def _enumerate(self, alike: Likeness, limit: int) -> Enumeration | None:
        makers = [each.makers(alike) for each in self._independent]
        if not makers or None in makers:
            return None
        return combined(np.zeros(self.n_records), chain.from_iterable(filter(None, makers)), limit)

    def _sides(self, values: Term) -> dict[Input, Term | None]:
        sides: dict[Input, Term | None] = {}
        for each in self._independent:
            name, records = each.name, self.setting.model.scopes[each.name].records
            sides |= {
                Input("unrecorded", name): gather(values, each.start + np.arange(records.size), (records,)),
                Input("outcome", name): self._recorded[name].value,
                Input("censored", name): self._recorded[name].censored,
                Input("right_censored", name): self._recorded[name].right_censored,
            }
        return sides


def _by_record(terms: Sequence[Term], name: str) -> bool:
    """Whether each record's value depends on nothing but that record's unrecorded one."""
    alone = {Input("unrecorded", name)}
    return all(t.constant or (t.inputs == alone and (t.pointwise or not t.function)) for t in in_order(terms))
