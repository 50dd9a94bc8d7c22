"""Replicates of each record given all the other data, which is what its log-likelihood is the density of."""

from functools import cached_property

import numpy as np

from yrep.language.arrays import Floats
from yrep.language.axes import Axes
from yrep.language.terms import Input, Substitution, Term, constant, supplied
from yrep.model.distributions import Law
from yrep.model.recording import BoundStep, Recorded
from yrep.model.scopes import ModelScope
from yrep.model.simulation import Simulation
from yrep.model.variables import Model


class GivenData(Model):
    """Where an outcome's line uses an outcome, such as its own past, that is the observed one."""

    def law(self, name: str) -> tuple[Law, Term, Axes]:
        law, distribution, axes = super().law(name)
        return law, self._on_data(distribution), axes

    @cached_property
    def _on_data(self) -> Substitution:
        data = {
            Input("outcome", name): constant(scope.outcome.observed, (scope.records,))
            for name, scope in self.scopes.items()
            if scope.outcome.observed is not None
        }
        return Substitution(data.get)


class OneStep(Simulation):
    """Of a `GivenData` model."""

    def _drawn(self, scope: ModelScope, steps: list[BoundStep], recorded: Recorded) -> Term:
        if scope.outcome.name in self.model.lines:
            return super()._drawn(scope, steps, recorded)
        # It has a log-likelihood alone, and nothing asks for this.
        return supplied(Input("stored", scope.outcome.name), (scope.records,))

    def _start(self, scope: ModelScope, reach: int, steps: list[BoundStep]) -> Floats:
        """The records that have no distribution keep their values."""
        valid, observed = self.model.law(scope.outcome.name)[1].valid, scope.outcome.observed
        if valid is None or observed is None:
            return np.full(scope.records.size, np.nan)
        return np.where(valid.ravel(), np.nan, observed)
