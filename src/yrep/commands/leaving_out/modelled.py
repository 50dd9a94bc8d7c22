"""The log-likelihood that a model implies, and how it goes with a stored one."""

from dataclasses import replace

import numpy as np

from yrep.commands.leaving_out.likelihood import Likelihood, laid_over
from yrep.errors import YrepError, counted
from yrep.forecasts.densities import censored_records, has_density, record_density
from yrep.language import axes as axis_tools
from yrep.model.setting import Setting
from yrep.references.supply import Supply
from yrep.references.verification.probe import Probe, differ
from yrep.references.verification.suitability import refuse_other_codes


def with_model(
    stored: Likelihood | None, setting: Setting, name: str, supply: Supply, scores_model: bool
) -> Likelihood:
    """The stored values are what the draws were fitted by, so the weights come from them. The score is of the
    record, which under recording steps may have another law."""
    spec = setting.spec
    if (observed := setting.model.scopes[name].outcome.observed) is None:
        raise YrepError(
            f"there are no observed data of `{name}` for the model to give a density to",
            f"Give a file with the column `{name}` with --data.",
        )
    if not setting.steps[name]:
        refuse_other_codes(setting, name, observed)
    modelled = _modelled(setting, name, supply)
    if stored is None:
        return modelled
    assert stored.stored
    if modelled.units.size != stored.units.size:
        raise YrepError(
            f"{stored.stored.describe()} has {counted(stored.units.size, 'value')} in a draw, and the line of "
            f"`{name}` gives {modelled.units.size}",
            "Restate the model as it was fitted, or remove the line.",
            where=spec.model[name].where,
        )
    # A stored value may be that of a whole row, and it is one record that is left out.
    if spec.weights:
        return modelled
    both = replace(modelled, fitted=stored.fitted, stored=stored.stored, positions=stored.positions)
    both = replace(both, notes=(*stored.notes, *modelled.notes))
    if setting.steps[name] or scores_model:
        return replace(both, target=modelled.fitted)
    probe = Probe(setting, supply)
    if (differ(*(probe.values(each.fitted, setting) for each in (modelled, stored))) & both.scored).any():
        how = " by constants, which matter in a comparison" if spec.verify else ""
        return both.noting(
            f"the score is of {stored.stored.path}, which differs from the model's density{how}"
        )
    return both


def _modelled(setting: Setting, name: str, supply: Supply) -> Likelihood:
    distribution = setting.model.law(name)[1]
    try:
        term = setting.on_data(record_density(setting, name))
    except YrepError as error:
        error.remedy = "A log score needs it. Without `model:`, loo scores the stored log-likelihood."
        raise
    found = laid_over(setting.model.scopes[name], term, np.arange(axis_tools.size(term.axes)))
    found = replace(
        found,
        has_density=has_density(setting, name, supply),
        censored=censored_records(setting, name),
        looks_back=bool(distribution.reach),
    )
    if distribution.valid is None or not (n := int((found.scored & ~distribution.valid.ravel()).sum())):
        return found
    why = "the start of a series, or after a missing value" if distribution.reach else "a missing outcome"
    note = f"{counted(n, 'record')} not scored, {'at' if distribution.reach else 'for depending on'} {why}"
    return replace(found.noting(note), scored=found.scored & distribution.valid.ravel())
