"""Trying a draft against the fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

from yrep.checks.replication import replicate
from yrep.commands.single_fit import Check
from yrep.errors import YrepError
from yrep.inputs.finding import POSTERIOR, Finder
from yrep.inputs.outcomes import Outcome


@dataclass(frozen=True)
class Verdict:
    # Why the draft does not run, or is not the model that was fitted.
    failure: str = ""
    # The names whose lines the fit bears out.
    verified: frozenset[str] = frozenset()


def tried(lines: Sequence[str], outcomes: Sequence[Outcome], finder: Finder) -> Verdict:
    """Verify the lines as a posterior check would, and simulate one replicate."""
    try:
        spec = replace(finder.spec, replicates={}, regenerate=(), verify=True).overridden(
            model="\n".join(lines), observed=[each.name for each in outcomes], statistics=["mean"], n_rep=1
        )
        check = Check(finder.fit, POSTERIOR, spec, finder.tables)
        replicate(check.plan, 1, [])
    except YrepError as error:
        return Verdict(error.problem)
    # That is enough for a model that its author states, but a guess needs more.
    if check.reference.account["up_to_constants"]:
        return Verdict("its log density follows the stored log-likelihood only up to a constant")
    texts = cast(list[str], check.reference.account["verified"])
    return Verdict(verified=frozenset(name for name, line in spec.model.items() if line.text in texts))
