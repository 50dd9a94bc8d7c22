"""inspect: what a fit holds, whether it converged, and which checks can run."""

from dataclasses import asdict, replace
from typing import Any

from yrep.checks.convergence import diagnose
from yrep.commands.arguments import load_inputs
from yrep.commands.single_fit import Check
from yrep.errors import YrepError
from yrep.inputs.finding import POSTERIOR, PRIOR, log_likelihood_of
from yrep.inputs.fit import open_fit
from yrep.inputs.variables import Variable
from yrep.spec.spec import SpecLike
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
            try:
                check = Check(opened, stage, resolved, tables)
            except YrepError as error:
                place = f"{error.where}: " if error.where else ""
                checks[stage.name] = {
                    "ready": False,
                    "problem": place + error.problem,
                    "remedy": error.remedy,
                }
                continue
            sampled = check.sampled if stage is POSTERIOR else sampled
            outcomes = [
                {
                    "name": each.name,
                    "records": each.records.size,
                    "replicates": each.replicates and each.replicates.path,
                    "log_likelihood": (
                        found := log_likelihood_of(each.name, (each.records,), opened, resolved)
                    )
                    and found.path,
                    "notes": [*each.notes, *check.reference.outcome_notes.get(each.name, ())],
                }
                for each in check.outcomes
            ]
            n_rep = len(check.reference.supply.chains)
            checks[stage.name] = {
                "ready": True,
                "n_rep": n_rep,
                "outcomes": outcomes,
                "notes": [*check.reference.notes, *check.notes],
            }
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
        "convergence": {**asdict(convergence), "notes": convergence.notes},
        "checks": checks,
    }


def _described(variable: Variable) -> dict[str, Any]:
    shape, dtype = variable.store.shape, variable.store.dtype
    return {
        "name": variable.name,
        "type": dtype.name if variable.is_numeric else "text",
        "draws": {variable.dims[i]: shape[i] for i in variable.draw_dims},
        "dims": {variable.dims[i]: shape[i] for i in variable.value_dims},
    }
