"""The log of a density's mean over the draws, streamed, with its Monte Carlo error."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Any, Protocol

import numpy as np

from yrep.engine.blocks import blocks_of, default_jobs, run_length
from yrep.engine.threads import map_blocks
from yrep.forecasts.sums import Sums, log_sum_exp, scaled_sum
from yrep.inputs.matrix import Matrix
from yrep.language import axes as axis_tools
from yrep.language.arrays import Floats, Ints, Mask
from yrep.language.program import Program
from yrep.language.terms import Input, Term, in_order
from yrep.references.supply import Supply

_BATCHES = 32
# A block whose density has a larger relative error than this rests on a handful of draws.
_SHAKY = 0.3


class Density(Protocol):
    """For some draws, the log density of each block of records."""

    inputs: list[Input]
    width: int

    def run(self, inputs: Mapping[Input, Any]) -> Floats: ...


class Summed:
    """Sums terms of the records within blocks. Each term has its own codes, which are -1 where it is not used."""

    def __init__(self, parts: Sequence[tuple[Term, Ints]], n_blocks: int) -> None:
        self.terms = terms = [term for term, _ in parts]
        self._program = Program(terms)
        self._sums = [Sums(codes, n_blocks) for _, codes in parts]
        self.inputs = self._program.inputs
        self.width = max(
            axis_tools.size(term.axes) for term in in_order(terms) if not term.constant or term in terms
        )

    def run(self, inputs: Mapping[Input, Any]) -> Floats:
        return self.of_terms(self._program.run(inputs))

    def of_terms(self, values: Sequence[Floats]) -> Floats:
        return reduce(np.add, (total(each) for total, each in zip(self._sums, values, strict=True)))


@dataclass(frozen=True)
class MeanDensity:
    # For each block; NaN for one without records.
    values: Floats
    # Of their total.
    mcse: float
    shaky: Mask


class Averaging:
    """Takes the log densities of runs of draws in any order, and adds them up in the order of the draws.

    Errors come from the means of batches of consecutive draws, which allows for autocorrelation. Threads may
    add to different batches at once.
    """

    def __init__(self, n_draws: int, used: Mask) -> None:
        self._ends = np.linspace(0, n_draws, min(_BATCHES, n_draws) + 1).astype(int).tolist()
        self.batches = [range(start, stop) for start, stop in pairwise(self._ends)]
        self._used, self._sums = used, Matrix(len(self.batches), len(used))
        # For each batch, the runs that are not yet its whole, by their first draw: their end and scaled sum.
        self._runs: list[dict[int, tuple[int, Floats, Floats]]] = [{} for _ in self.batches]

    def add(self, draws: range, values: Floats) -> None:
        values = np.broadcast_to(values, (len(draws), len(self._used)))
        for i in range(bisect_right(self._ends, draws[0]) - 1, bisect_right(self._ends, draws[-1])):
            batch, runs = self.batches[i], self._runs[i]
            start, stop = max(batch.start, draws.start), min(batch.stop, draws.stop)
            runs[start] = stop, *scaled_sum(values[start - draws.start : stop - draws.start])
            if batch.start not in runs:
                continue
            stop, top, total = runs.pop(batch.start)
            with np.errstate(all="ignore"):
                while stop in runs:
                    stop, other_top, other = runs.pop(stop)
                    highest = np.maximum(top, other_top)
                    # In place, since each is as long as the records.
                    total *= np.exp(np.subtract(top, highest, out=top), out=top)
                    other *= np.exp(np.subtract(other_top, highest, out=other_top), out=other_top)
                    top, total = highest, np.add(total, other, out=total)
                if stop < batch.stop:
                    runs[batch.start] = stop, top, total
                else:
                    self._sums.write(i, np.add(top, np.log(total, out=total), out=top))

    def result(self) -> MeanDensity:
        values, shaky = np.empty(len(self._used)), np.zeros(len(self._used), bool)
        log_sizes, root = np.log(np.diff(self._ends)), np.sqrt(len(self.batches))

        def ratios(sums: Floats, log_size: Any, means: Floats) -> Floats:
            with np.errstate(all="ignore"):
                found: Floats = np.exp(sums - log_size - means)
            return np.where(np.isfinite(means), found, 1)

        for at, sums in self._sums.by_columns():
            values[at] = np.where(self._used[at], log_sum_exp(sums) - np.log(self._ends[-1]), np.nan)
            if len(self.batches) > 1:
                shaky[at] = ratios(sums, log_sizes[:, None], values[at]).std(axis=0, ddof=1) / root > _SHAKY
        totals = [ratios(self._sums.row(i), size, values).sum() for i, size in enumerate(log_sizes)]
        return MeanDensity(values, float(np.std(totals, ddof=1) / root) if len(totals) > 1 else 0.0, shaky)


def mean_density(density: Density, supply: Supply, used: Mask, jobs: int | None) -> MeanDensity:
    supply.prepare(density.inputs)
    averaging = Averaging(len(supply.chains), used)

    def evaluate(draws: range) -> Floats:
        return density.run(supply.block(draws.start, draws.stop, density.inputs))

    def task(batch: range) -> None:
        for block in blocks_of(len(batch), density.width):
            averaging.add(draws := batch[block.start : block.stop], evaluate(draws))

    band_height, band_bytes = supply.band
    workers = jobs or default_jobs(density.width, band_bytes)
    blocks = blocks_of(len(supply.chains), density.width, supply.runs.height if supply.runs else None)
    if supply.runs or len(blocks) == 1:
        # Paths come in their own blocks, and a few records in one. Those straddle the batches.
        map_blocks(evaluate, blocks, averaging.add, workers, run_length(blocks, band_height, workers))
    else:
        map_blocks(task, averaging.batches, lambda *_: None, workers, -(-len(averaging.batches) // workers))
    return averaging.result()
