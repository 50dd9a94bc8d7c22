"""The model's log density of blocks of records that the fit did not see."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from yrep.forecasts.clusters import Clusters
from yrep.forecasts.effects import NewEffects
from yrep.forecasts.integration import Integral
from yrep.forecasts.linear_normal import NormalIntegral, is_linear_normal
from yrep.forecasts.mean_density import Density, Summed
from yrep.language.arrays import Ints, Mask
from yrep.language.elementwise import apply
from yrep.language.program import Program
from yrep.language.terms import Input, Substitution, Term, constant
from yrep.model.density import evaluated, record_law
from yrep.model.pointwise import breakpoints
from yrep.model.recording import ROUNDINGS
from yrep.model.setting import Setting
from yrep.references.supply import Supply


def record_density(setting: Setting, name: str, distribution: Term | None = None) -> Term:
    """The log density of each record under the recording law; its own distribution is the default."""
    scope = setting.model.scopes[name]
    law = record_law(distribution or setting.model.law(name)[1], setting.steps[name], scope)
    return evaluated("logpdf", law, scope.leaf(scope.outcome))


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
    name, observed = names[0], np.asarray(scope.outcome.observed)
    law, distribution, _ = model.law(name)
    is_plain = len(names) == 1 and scope.weights is None and not setting.steps[name]
    is_inside = np.isfinite(observed) & ((observed > 0) | (law.name == "normal"))
    if is_plain and is_inside[blocks >= 0].all() and is_linear_normal(model, name):
        return NormalIntegral(setting.on_data(of_noise(distribution)), observed, clusters)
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
    if law.discrete:
        return False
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
