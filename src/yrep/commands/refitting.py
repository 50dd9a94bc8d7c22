"""bootstrap: fit, simulate, and repeat the fitting step on every simulated data set."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from yrep.checks.plan import ROUNDING_DRAWS, Plan
from yrep.checks.replication import Tap
from yrep.commands.batch import Command, Options, run
from yrep.commands.pipeline import Settings, run_plan
from yrep.commands.row_notes import add_notes, noting_constants
from yrep.engine.blocks import blocks_of
from yrep.errors import YrepError
from yrep.fitting.data import observed_outcomes, unchecked
from yrep.fitting.refits import AT_BOUNDARY, FAILED, Refits
from yrep.fitting.step import require_step
from yrep.inputs.finding import POSTERIOR, Finder
from yrep.inputs.fit import open_fit
from yrep.inputs.tables import Table
from yrep.language.arrays import Floats
from yrep.language.program import Program
from yrep.language.terms import Input
from yrep.references.refitted import REFITS, Bootstrap
from yrep.results.result import FitResult, Result
from yrep.spec.spec import Spec

# Estimates are taken to be right to this share of their sampling error, which that many refits show.
_PRECISION, _N_SHOWING = 1e-4, 32
# A statistic's slope is the lesser over these shares of that error. It can explode on the way to a refit, as
# Pearson's does where a mean reaches 0, and it can jump at the estimate, as a count does.
_SHARES = (0.1, 0.001)


def bootstrap(*fits: Any, **options: Unpack[Options]) -> Result:
    """Compare the data with a parametric bootstrap, in which the spec's `fit` is repeated on each data set.

    A fit, a path or an ArviZ object, only supplies the data; `data` can do that as well.
    """
    return run(Command("bootstrap", _checked, refits=True), fits or [None], options)


class _Tally:
    """What became of each refit."""

    def __init__(self, n_rep: int) -> None:
        self.status = np.zeros(n_rep, np.int8)
        self.causes: dict[int, str] = {}
        self.first: dict[int, dict[str, Floats]] = {}

    def receive(self, block: range, outputs: Sequence[Any]) -> None:
        refits: Refits = outputs[0]
        self.status[block.start : block.stop] = refits.status
        if refits.cause:
            self.causes[block.start] = refits.cause
        if block.start < _N_SHOWING:
            self.first[block.start] = {k: v[: _N_SHOWING - block.start] for k, v in refits.values.items()}


class _RefitPlan(Plan):
    """An optimiser stops near the estimate. What its error alone could make differ is a tie."""

    def __init__(self, model: Bootstrap, spec: Spec) -> None:
        super().__init__(model.reference, spec)
        self._model, self.tally = model, _Tally(len(model.reference.supply.chains))

    def tolerances(self, replicated: Floats, n_draws: int = ROUNDING_DRAWS) -> Floats:
        tolerance = super().tolerances(replicated, n_draws)
        blocks = [block for _, block in sorted(self.tally.first.items())]
        refits = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
        nearby = {share: self._towards(refits, share) for share in _SHARES}
        at_refits = {Input("parameter", name): values for name, values in refits.items()}
        for each in self.statistics:
            term = self._model.on_data(each.term)
            if term.inputs and each.observed and not each.statistic.function:
                program, observed = Program([term]), each.observed.value
                moves = [
                    np.abs(_run(program, at, self.width) - observed) / share for share, at in nearby.items()
                ]
                ordered = np.sort(np.fmin.reduce(moves).reshape(len(moves[0]), -1), axis=0)
                middle = np.isfinite(ordered).sum(axis=0, keepdims=True) // 2
                typical = np.take_along_axis(ordered, middle, 0)[0]
                # A straight way to a refit leaves a curved ridge of the likelihood, as that of a * exp(b * year).
                farthest = np.fmax.reduce(np.abs(_run(program, at_refits, self.width) - observed))
                typical = np.fmin(typical, farthest.ravel())
                tolerance[each.rows] += _PRECISION * np.where(np.isfinite(typical), typical, 0)
        return tolerance

    def _towards(self, refits: Mapping[str, Floats], share: float) -> dict[Input, Floats]:
        """The estimates, moved a share of the way to each refit. One that ran off to a limit counts as near."""
        moved = {}
        for name, values in refits.items():
            estimate = self._model.estimates[name].load()[0]
            change = np.where(np.isinf(estimate), 0, values - estimate)
            # Ordinary changes stay whole: those of an intercept and of a slope in years must still cancel.
            quartile = np.sort(np.abs(change), axis=0)[len(change) // 4]
            reach = 1 + np.abs(estimate) + 10 * np.where(np.isfinite(quartile), quartile, 0)
            moved[Input("parameter", name)] = estimate + share * np.clip(change, -reach, reach)
        return moved


def _run(program: Program, inputs: Mapping[Input, Floats], width: int) -> Floats:
    blocks = blocks_of(len(inputs[program.inputs[0]]), width)
    return np.concatenate([program.run({k: v[block] for k, v in inputs.items()})[0] for block in blocks])


def _checked(source: Any, spec: Spec, tables: Sequence[Table], settings: Settings) -> FitResult:
    require_step(spec, "`bootstrap`")
    if not (spec.model or spec.simulate):
        raise YrepError(
            "`bootstrap` needs a model", "Give a spec with `model:`, as in y ~ normal(mu, sigma)."
        )
    if source is None and not tables:
        raise YrepError("there are no data", "Give a file with --data, or a fit that holds them.")
    spec = replace(spec, size=None)
    with open_fit(source, spec) as fit, np.errstate(all="ignore"):
        outcomes = observed_outcomes(fit, spec, tables)
        model = Bootstrap(spec, outcomes, Finder(fit, POSTERIOR, spec, tables).parameters, settings.jobs)
        plan = _RefitPlan(model, spec)
        result = run_plan(
            plan,
            spec,
            settings,
            check="bootstrap",
            fit=fit.name,
            notes=unchecked(fit, spec, outcomes),
            taps=[Tap([REFITS], plan.tally.receive)],
        )
    return _with_tally(noting_constants(result), plan.tally, spec)


def _with_tally(result: FitResult, tally: _Tally, spec: Spec) -> FitResult:
    n_rep = len(tally.status)
    failed, at_boundary = (int((tally.status == status).sum()) for status in (FAILED, AT_BOUNDARY))
    cause = tally.causes[min(tally.causes)] if failed else None
    if failed == n_rep:
        raise YrepError(
            f"the data were fitted, but every refit failed, the first because {cause}",
            "The fitting step must work on any data set that the model can give.",
            where=spec.where("fit"),
        )
    notes = [f"{failed} of {n_rep} refits failed, the first because {cause}"] * bool(failed)
    notes += [f"{at_boundary} of {n_rep} refits reached a boundary, and are kept"] * bool(at_boundary)
    for row in result.rows:
        add_notes(row, notes)
    counts = {"n": n_rep, "failed": failed, "at_boundary": at_boundary, "first_failure": cause}
    return replace(result, notes=[*result.notes, *notes], account={**result.account, "refits": counts})
