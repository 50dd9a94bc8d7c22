"""The model's log density of blocks of records that the fit did not see."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from yrep.forecasts.clusters import Clusters
from yrep.forecasts.effects import NewEffects
from yrep.forecasts.integration import Integral
from yrep.forecasts.linear_normal import NormalIntegral, has_closed_form
from yrep.forecasts.mean_density import Density, Summed
from yrep.language.arrays import Ints, Mask
from yrep.language.elementwise import apply
from yrep.language.program import Program
from yrep.language.terms import Input, Substitution, Term, constant, in_order
from yrep.model.density import evaluated, record_law
from yrep.model.pointwise import breakpoints
from yrep.model.setting import Setting
from yrep.references.supply import Supply
from yrep.spec.recording import ROUNDINGS


def record_density(setting: Setting, name: str, distribution: Term | None = None) -> Term:
    """The log density of each record under the recording law; its own distribution is the default."""
    scope = setting.model.scopes[name]
    law = record_law(distribution or setting.model.law(name)[1], setting.steps[name], scope)
    return evaluated("logpdf", law, scope.leaf(scope.outcome))


def lagged_effects(term: Term) -> set[str]:
    """The new effects that reach a record through lag(), and so from another record's level."""
    lagged = (source for each in in_order([term]) if each.shift for source in each.inputs)
    return {source.name for source in lagged if source.role == "redrawn"}


def integrated(setting: Setting, names: Sequence[str], blocks: Ints, n_blocks: int, pairs: int) -> Density:
    """Of outcomes on the same records, given the observed past, with new effects integrated out."""
    model = setting.model
    assert isinstance(model, NewEffects)
    scope = model.scopes[names[0]]
    terms = [record_density(setting, name) for name in names]
    density = terms[0] if len(terms) == 1 else _total(setting, names, terms)
    if scope.weights is not None:
        density = apply(scope, np.multiply, [density, constant(scope.weights, (scope.records,))])
    noise = {}

    def from_noise(source: Input) -> Term | None:
        if source.role != "redrawn":
            return None
        noise[source.name] = model.noise[source.name]()
        return noise[source.name].value

    of_noise = Substitution(from_noise)
    on_data = setting.on_data(of_noise(density))
    if not noise:
        return Summed([(on_data, blocks)], n_blocks)
    series = scope.ordering().series if density.reach else None
    clusters = Clusters(list(noise.values()), blocks, n_blocks, series)
    if len(names) == 1 and has_closed_form(setting, names[0]):
        distribution = setting.on_data(of_noise(model.law(names[0])[1]))
        return NormalIntegral(distribution, np.asarray(scope.outcome.observed), clusters)
    return Integral(on_data, clusters, pairs)


def _total(setting: Setting, names: Sequence[str], terms: Sequence[Term]) -> Term:
    """An outcome counts where it was observed."""
    scope = setting.model.scopes[names[0]]
    masks = [True if term.valid is None else term.valid for term in terms]
    return apply(scope, lambda *each: np.asarray(sum(map(np.where, masks, each, [0] * len(each)))), terms)


def has_density(setting: Setting, name: str, supply: Supply) -> Mask | bool:
    """False for the records whose log score is of a probability: whole, rounded, censored or at an atom."""
    scope, leaf = setting.model.scopes[name], Input("outcome", name)
    for step in setting.steps[name]:
        if step.kind in ROUNDINGS or (
            step.kind == "report" and breakpoints(step.terms[""], leaf, scope) is not None
        ):
            return False
    distribution = Substitution(lambda s: setting.model.fresh[s.name] if s.role == "redrawn" else None)(
        setting.model.law(name)[1]
    )
    program = Program([setting.on_data(distribution)])
    supply.prepare(program.inputs)
    law: Any = program.run(supply.block(0, 1, program.inputs))[0]
    if law.discrete or law.event_ndim:
        return not law.discrete
    with np.errstate(all="ignore"):
        dense = ~np.isfinite(law.log_mass(np.atleast_2d(np.asarray(scope.outcome.observed)))).reshape(-1)
    censored = censored_records(setting, name)
    return np.asarray(dense if censored is None else dense & ~censored)


def censored_records(setting: Setting, name: str) -> Mask | None:
    """Of the observed records; None unless the recording law censors."""
    censored = setting.data[name].censored if name in setting.data else None
    if censored is None:
        return None
    return np.broadcast_to(censored.value[0] == 1, setting.model.scopes[name].records.size)
