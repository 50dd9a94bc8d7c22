"""A posterior check that is bound once, and then run on many data sets, each with its own draws."""

from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from yrep.checks.plan import Plan
from yrep.inputs.outcomes import Outcome
from yrep.inputs.variables import Variable
from yrep.language.arrays import Floats, Mask
from yrep.model.setting import Setting, expanded_setting
from yrep.model.simulation import Simulation
from yrep.references.simulated import simulated_reference
from yrep.references.supply import supply_for
from yrep.spec.spec import Spec


class NeedsTheData(Exception):
    """What is bound depends on the observed values, as the start of a path or a censored record does."""


class Unseen:
    """Observed values of which only np.isnan can be asked. What binds to them holds for any values."""

    def __init__(self, values: Floats) -> None:
        self._missing = np.isnan(values)

    def __array_ufunc__(self, ufunc: np.ufunc, *arguments: Any, **keywords: Any) -> Mask:
        return self._missing.copy() if ufunc is np.isnan and not keywords else self._refuse()

    def _refuse(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise NeedsTheData

    __array__ = __array_function__ = __getattr__ = __getitem__ = __len__ = _refuse
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse


class ReusablePlan:
    def __init__(
        self,
        spec: Spec,
        unseen: Sequence[Outcome],
        outcomes: Sequence[Outcome],
        parameters: Mapping[str, Variable],
    ) -> None:
        """`unseen` are the `outcomes`, which the model simulates, with `Unseen` for their values and columns."""
        simulation = Simulation(expanded_setting(Setting(spec, unseen, parameters, parameters, prior=False)))
        supply = supply_for(unseen, parameters, list(parameters.values()), spec)
        self.plan = Plan(simulated_reference(simulation, supply, unseen), spec, outcomes)
        self._layout = _layout(outcomes, parameters)

    def on(self, spec: Spec, outcomes: Sequence[Outcome], parameters: Mapping[str, Variable]) -> Plan | None:
        """None if these are laid out otherwise. The spec may have another seed."""
        if _layout(outcomes, parameters) != self._layout:
            return None
        supply = supply_for(outcomes, parameters, list(parameters.values()), spec)
        return self.plan.on(outcomes, supply.in_runs(self.plan.reference.supply.runs))


def _layout(outcomes: Sequence[Outcome], parameters: Mapping[str, Variable]) -> list[object]:
    """All that binding can know of data sets that share their other columns, and of their draws."""
    layout: list[object] = [
        np.isnan(each.observed).tobytes() for each in outcomes if each.observed is not None
    ]
    for name, each in parameters.items():
        layout += [name, each.dims, each.store.shape, each.store.dtype]
        layout += [(type(a), a.keyed, None if a.labels is None else a.labels.tolist()) for a in each.axes]
    return layout
