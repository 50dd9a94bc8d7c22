"""posterior --calibrate: where a p-value lies among those of refitted replicates (Hjort et al. 2006)."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from yrep.checks.comparison import Row
from yrep.checks.monte_carlo import autocorrelation_time, split_chains, standard_error
from yrep.commands.pipeline import Settings
from yrep.commands.refit_checks import DRAWS, RefitChecks
from yrep.commands.row_notes import add_notes
from yrep.commands.single_fit import Check
from yrep.engine.blocks import blocks_of
from yrep.errors import YrepError, counted
from yrep.fitting.data import Recording
from yrep.fitting.refits import Refitter, Summary
from yrep.fitting.step import require_step
from yrep.fitting.user_step import StepData
from yrep.inputs.draws import evenly_spaced
from yrep.inputs.outcomes import Outcome
from yrep.inputs.tables import Table
from yrep.language.arrays import Floats
from yrep.language.program import Program
from yrep.model.setting import Setting, expanded_setting
from yrep.results.result import FitResult

# The values of data that wait for their refit at one time.
_WAITING_VALUES = 1 << 22
# With this many replicates at the observed value and none below, it is the least possible, and p is truly 1.
_MANY_TIES = 30


class Calibration:
    """Making one runs the fitting step on the observed data, so that a faulty step is refused at once."""

    def __init__(self, check: Check, tables: Sequence[Table], count: int, jobs: int | None) -> None:
        self._check = check
        spec, n_rep = check.spec, len(check.reference.supply.chains)
        require_step(spec, "--calibrate")
        if spec.fit == "mle":
            raise YrepError(
                "--calibrate needs draws, and `mle` gives estimates", DRAWS, where=spec.where("fit")
            )
        if count > n_rep:
            raise YrepError(
                f"--calibrate is {count}, and there are {counted(n_rep, 'replicate')}", "Lower it."
            )
        self._chosen = evenly_spaced(n_rep, count)
        setting = expanded_setting(Setting(spec, check.outcomes, check.parameters, check.parameters, False))
        self._spec, self._recording = setting.spec, Recording(setting, spec.weights)
        groups = ["posterior", *(["posterior_predictive"] * any(o.replicates for o in check.outcomes))]
        self._refitter = Refitter(spec, groups, check.parameters, jobs)
        self._observed = StepData.of(self._recording.outcomes(self._recording.observed), -1)
        # By a refitter of its own, since this one has no check, whose pace would mislead the other.
        (again,) = Refitter(spec, groups, check.parameters, jobs).run([self._observed], Summary([]))
        if isinstance(again, YrepError):
            raise again
        self._checks = RefitChecks(check, self._spec, tables, self._recording, again.draws)

    def _replicates(self) -> Iterator[tuple[int, list[Outcome]]]:
        reference, leaves = self._check.reference, self._recording.leaves
        program = Program([reference.replicated(leaf) for leaf in leaves.values()])
        reference.supply.prepare(program.inputs)
        for block in blocks_of(len(reference.supply.chains), self._check.plan.width, reference.height):
            if (own := self._chosen[(self._chosen >= block.start) & (self._chosen < block.stop)]).size:
                values = program.run(reference.supply.block(block.start, block.stop, program.inputs))
                sets = self._recording.data_sets(values, len(block))
                data = {leaf: each[own - block.start] for leaf, each in sets.items()}
                yield from ((at, self._recording.outcomes(data, i)) for i, at in enumerate(own.tolist()))

    def run(self, settings: Settings) -> FitResult:
        count, advance = len(self._chosen), settings.advance
        result = self._check.run(
            replace(settings, advance=advance and (lambda share: advance(share / (count + 1))))
        )
        rows = result.rows
        p_values, causes = np.full((count, len(rows)), np.nan), []
        for i, found in enumerate(self._all_refitted()):
            if isinstance(found, YrepError):
                causes.append(found.problem)
            else:
                p_values[i] = found
            if advance:
                advance(1 / (count + 1))
        if len(causes) == count:
            problem = f"the data were fitted, but every refit failed, the first because {causes[0]}"
            raise YrepError(problem, "The step must work on any replicate.", where=self._spec.where("fit"))
        notes = [f"{len(causes)} of {count} refits failed, the first because {causes[0]}"] if causes else []
        for row, own, again in zip(rows, p_values.T, self._checks.rows, strict=True):
            add_notes(row, [*self._calibrated(row, own, again), *notes])
        account = {
            "refitted": f"For p_calibrated, {counted(count, 'replicate')}, evenly spaced, by the spec's fitting step.",
            "refits": {"n": count, "failed": len(causes), "first_failure": causes[0] if causes else None},
        }
        return replace(result, notes=[*result.notes, *notes], account={**result.account, **account})

    def _all_refitted(self) -> Iterator[Floats | YrepError]:
        at_once = max(8, _WAITING_VALUES // sum(each.size for each in self._observed.columns.values()))
        replicates = self._replicates()
        while sets := dict(islice(replicates, at_once)):
            data = [StepData.of(outcomes, at) for at, outcomes in sets.items()]
            yield from self._refitter.run(data, self._checks.summary(sets))

    def _calibrated(self, row: Row, p_values: Floats, again: Row) -> list[str]:
        """Fill in the row's p_calibrated, and give its notes. `again` is its row in the refit to the data."""
        p, defined = row["p_value"], ~np.isnan(p_values)
        n, undefined = int(defined.sum()), int((~defined).sum())
        if p is None or not n:
            return [] if p is None else ["no p_calibrated: undefined in every refit"]
        at_most = p_values <= p + 1e-12
        row["p_calibrated"] = share = int(at_most.sum()) / n
        halves = split_chains(self._check.reference.supply.chains[self._chosen])
        time = np.maximum(autocorrelation_time(np.where(defined, at_most, share)[None], halves), 1)
        # The observed p-value has an error too, which moves the share by this much.
        is_least = p == 1 and row["p_lower"] * row["n_rep"] >= _MANY_TIES
        carried = 0 if is_least else np.count_nonzero(np.abs(p_values - p) < row["mcse"]) / (2 * n)
        error = np.hypot(standard_error(at_most.sum(), np.array(n), time)[0], carried)
        notes = [f"p_calibrated has a Monte Carlo error of {error:.2g}, from {counted(n, 'refit')}"]
        if undefined:
            low, high = ((at_most.sum() + extra) / (n + undefined) for extra in (0, undefined))
            notes[0] += f"; the {undefined} without a p-value would put it between {low:.4g} and {high:.4g}"
        if again.get("p_value") is not None and abs(again["p_value"] - p) > 0.01 + 5 * np.hypot(
            again["mcse"], row["mcse"]
        ):
            notes.append(
                f"on the observed data the fitting step gives a p_value of {again['p_value']:.3g}, so it may not be "
                "the step that made this fit, and p_calibrated may be wrong"
            )
        return notes
