"""inspect: what a fit holds, whether it converged, and which checks can run."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from yrep.checks.convergence import diagnose
from yrep.commands.arguments import load_inputs
from yrep.commands.leaving_out.leaving import Leaving
from yrep.commands.single_fit import Check
from yrep.errors import YrepError, listing, suggestion
from yrep.inputs.finding import POSTERIOR, PRIOR, log_likelihood_of
from yrep.inputs.fit import Fit, open_fit
from yrep.inputs.variables import Variable
from yrep.spec.spec import Spec, SpecLike
from yrep.spec.statistics import default_statistics

# Three times what a check reads.
CONVERGENCE_VALUES = 12_600_000


def inspect(fit: Any, *, spec: SpecLike = None, data: Any = None) -> dict[str, Any]:
    """A fit's groups and variables, its convergence, and for each check what it would use or lacks."""
    resolved, tables = load_inputs(spec, data)
    expressions = tuple(each for each in resolved.statistics if each.expression)
    # Inspecting runs no code.
    resolved = replace(resolved, statistics=expressions or default_statistics())
    with open_fit(fit, resolved) as opened:
        checks: dict[str, Any] = {}
        sampled = list(opened.draws(POSTERIOR.groups(opened)[0]).values())
        for stage in (POSTERIOR, PRIOR):
            with _verdict(checks, stage.name):
                check = Check(opened, stage, resolved, tables)
                sampled = check.sampled if stage == POSTERIOR else sampled
                checks[stage.name] = _predictive(check)
        with _verdict(checks, "loo"):
            checks["loo"] = _loo(Leaving(opened, resolved, tables))
        with _verdict(checks, "heldout"):
            checks["heldout"] = _heldout(opened, resolved, checks["posterior"])
        convergence = diagnose(opened, sampled, CONVERGENCE_VALUES)
        groups = {
            name or "/": [
                _described(each) for each in opened.group(name).values() if each.dims != (each.name,)
            ]
            for name in opened.group_names
        }
    return {
        "fit": opened.name,
        "groups": groups,
        "convergence": {**convergence.as_json(), "notes": convergence.notes},
        "checks": checks,
    }


@contextmanager
def _verdict(checks: dict[str, Any], name: str) -> Iterator[None]:
    try:
        with np.errstate(all="ignore"):
            yield
    except YrepError as error:
        place = f"{error.where}: " if error.where else ""
        checks[name] = {"ready": False, "problem": place + error.problem, "remedy": error.remedy}
    else:
        checks[name] = {"ready": True, **checks[name]}


def _predictive(check: Check) -> dict[str, Any]:
    outcomes = [
        {
            "name": each.name,
            "records": each.records.size,
            "replicates": each.replicates and each.replicates.path,
            "log_likelihood": (found := log_likelihood_of(each.name, (each.records,), check.fit, check.spec))
            and found.path,
            "notes": [*each.notes, *check.reference.outcome_notes.get(each.name, ())],
        }
        for each in check.outcomes
    ]
    n_rep = len(check.reference.supply.chains)
    return {"n_rep": n_rep, "outcomes": outcomes, "notes": [*check.reference.notes, *check.notes]}


def _loo(leaving: Leaving) -> dict[str, Any]:
    """The values of the log-likelihood are not read, so a run may still find some that are not finite."""
    outcomes = []
    for each in leaving.bound.likelihoods:
        lacking = leaving.lacking.get(each.name)
        outcomes.append(
            {
                "name": each.name,
                "records": int(each.scored.sum()),
                "log_likelihood": each.stored and each.stored.path,
                "notes": [*each.notes, *([f"no PIT or calibration: {lacking}"] if lacking else [])],
            }
        )
    return {"n_draws": leaving.bound.n_draws, "outcomes": outcomes, "notes": leaving.notes}


def _heldout(fit: Fit, spec: Spec, posterior: dict[str, Any]) -> dict[str, Any]:
    """As far as that can be told without the withheld records."""
    heldout = spec.heldout
    needs = ["the withheld records, with --test FILE"]
    if heldout.unit:
        heldout.check_unit()
    else:
        needs.append("what is withheld, as `unit:` under `heldout:` in the spec")
    if (spec.model or spec.simulate) and not heldout.forecast:
        if not posterior["ready"]:
            raise YrepError(posterior["problem"], posterior["remedy"])
        names = [each["name"] for each in posterior["outcomes"]]
        if not spec.simulate and not spec.model.keys() & {"y", *names}:
            raise YrepError(f"the model has no `~` line for {listing(names)}", "Add one.")
        return {"forecasts": None, "needs": needs}
    drawn = {name: each for group in fit.group_names for name, each in fit.draws(group).items()}
    predictions = fit.draws("predictions")
    for key in ("forecast", "log_likelihood"):
        if (name := getattr(heldout, key)) and name not in drawn:
            remedy = suggestion(name, predictions or drawn, "Variables with draws")
            raise YrepError(f"the fit has no draws of `{name}`", remedy, where=heldout.where(key))
    named = [
        predictions.get(name) or drawn[name] for name in (heldout.forecast, heldout.log_likelihood) if name
    ]
    if not (forecasts := named or list(predictions.values())):
        raise YrepError(
            "there is neither a model nor a stored forecast",
            "Restate the `model:` in a spec, or save forecasts of the withheld records in the group predictions.",
        )
    return {"forecasts": [each.describe() for each in forecasts], "needs": needs}


def _described(variable: Variable) -> dict[str, Any]:
    shape, dtype = variable.store.shape, variable.store.dtype
    return {
        "name": variable.name,
        "type": dtype.name if variable.is_numeric else "text",
        "draws": {variable.dims[i]: shape[i] for i in variable.draw_dims},
        "dims": {variable.dims[i]: shape[i] for i in variable.value_dims},
    }
