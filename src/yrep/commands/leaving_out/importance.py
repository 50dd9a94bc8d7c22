"""Importance sampling of every unit of a source, a block of units at a time."""

import threading
from collections.abc import Callable

import numpy as np

from yrep.checks.monte_carlo import split_chains
from yrep.engine.blocks import blocks_of
from yrep.errors import YrepError
from yrep.inputs.by_record import ByRecord, RandomAccess, map_records, span
from yrep.language import labels
from yrep.language.arrays import Floats, Ints, Mask
from yrep.scoring.psis import Estimates, k_threshold, leave_out, weighted_density
from yrep.scoring.scorer import Weighting

_FAULTS = {
    "NaN": "If those are not observations, give the data with them missing, or the `model:` of a series that "
    "they start. Otherwise mend the log-likelihood, or the model's parameters, there.",
    "-inf": "A posterior draw cannot rule out a record that it was fitted to. Check that the family can give "
    "such values, that the model is the one that was fitted, and that the log-likelihood did not underflow.",
    "+inf": "The density has a pole there. If the data are rounded, give the `model:` and a `round` step.",
}


class Importance:
    """The arrays have a value for each unit, NaN where it is not scored, once `estimate` has run, or a
    `weighting` has been asked for every unit."""

    def __init__(
        self,
        log_likelihood: ByRecord,
        chains: Ints,
        scored: Mask,
        described: Callable[[Mask], str],
        target: ByRecord | None = None,
        advance: Callable[[float], None] | None = None,
    ) -> None:
        """`described` names some units in a message. `target` is the density to score, if it is another."""
        self._sources = [log_likelihood, target] if target else [log_likelihood]
        self._halves, self._described, self._advance = split_chains(chains), described, advance
        self.scored, self.k_limit = scored, k_threshold(len(chains))
        self.elpd, self.lpd, self.mcse, self.pareto_k, self.r_eff = np.full((5, len(scored)), np.nan)
        self.refitted = np.zeros(len(scored), bool)
        self._faults = np.zeros((len(_FAULTS), len(scored)), bool)
        self._lock = threading.Lock()
        self._done = False

    @property
    def unreliable(self) -> Mask:
        return np.asarray(self.pareto_k > self.k_limit)

    @property
    def constant(self) -> Mask:
        return np.asarray(self.scored & np.isnan(self.pareto_k) & (self.mcse < 1e-12) & ~self.refitted)

    def release(self) -> None:
        """Free the log-likelihood, once every unit has its estimate."""
        self._sources, self._done = [], True

    def estimate(self, jobs: int | None) -> None:
        def task(units: range, *values: Floats) -> None:
            self._fill(units, *values)

        if not self._done:
            map_records(task, self._sources, jobs)
            self._done = True
        self.refuse_faults()

    def totals(self) -> Floats:
        """The log-likelihood of all the scored units, in each draw."""
        total = np.zeros(self._sources[0].n_draws)
        for units in blocks_of(len(self.scored), len(total)):
            total += self._sources[0].read(units)[self.scored[span(units)]].sum(axis=0)
        return total

    def weighting(self, units: Ints, draws: Ints, jobs: int | None) -> Weighting:
        """For records that belong to these units, and replicates that go with these draws."""
        source = self._sources[0]

        def of_replicates(weights: Floats) -> Floats:
            return (
                weights
                if labels.counts_from(draws, 0) and len(draws) == source.n_draws
                else weights[:, draws]
            )

        if not self._done and len(units) == len(self.scored) and labels.counts_from(units, 0):
            # The usual case takes one pass.
            return Weighting(lambda *block: of_replicates(self._fill(*block).weights), self._sources)
        self.estimate(jobs)
        access = RandomAccess(source, units, jobs)

        def weigh(records: range) -> Floats:
            needed, of_record = np.unique(units[span(records)], return_inverse=True)
            return np.asarray(of_replicates(leave_out(access.read(needed), self._halves).weights)[of_record])

        return Weighting(weigh)

    def _fill(self, units: range, values: Floats, target: Floats | None = None) -> Estimates:
        at, scored = span(units), self.scored[span(units)]
        found = leave_out(values, self._halves)
        elpd, lpd, mcse = found.elpd, found.lpd, found.mcse
        if target is not None:
            elpd, lpd, mcse = weighted_density(target, found.weights, found.r_eff)
        for own, new in zip(
            (self.elpd, self.lpd, self.mcse, self.pareto_k, self.r_eff),
            (elpd, lpd, mcse, found.pareto_k, found.r_eff),
            strict=True,
        ):
            own[at] = np.where(scored, new, np.nan)
        if (bad := scored & np.isnan(found.elpd + elpd)).any():
            again = np.hstack([source.read(units) for source in self._sources])
            tests = (np.isnan, np.isneginf, np.isposinf)
            self._faults[:, at] = [bad & test(again).any(axis=1) for test in tests]
        if self._advance:
            with self._lock:
                self._advance(len(units) / len(self.scored))
        return found

    def refuse_faults(self) -> None:
        for (value, remedy), bad in zip(_FAULTS.items(), self._faults, strict=True):
            if bad.any():
                raise YrepError(f"{self._described(bad)} is {value} in some draws", remedy)
