"""The log of a density's mean over the draws, streamed, with its Monte Carlo error."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Protocol

import numpy as np

from yrep.engine.blocks import blocks_of, default_jobs
from yrep.engine.threads import map_blocks
from yrep.forecasts.integration import Sums, log_sum_exp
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
        terms = [term for term, _ in parts]
        self._program = Program(terms)
        self._sums = [Sums(codes, n_blocks) for _, codes in parts]
        self.inputs = self._program.inputs
        self.width = max(
            axis_tools.size(term.axes) for term in in_order(terms) if not term.constant or term in terms
        )

    def run(self, inputs: Mapping[Input, Any]) -> Floats:
        values = self._program.run(inputs)
        return np.asarray(sum(total(each) for total, each in zip(self._sums, values, strict=True)))


@dataclass(frozen=True)
class MeanDensity:
    # For each block; NaN for one without records.
    values: Floats
    # Of their total.
    mcse: float
    shaky: Mask


def mean_density(density: Density, supply: Supply, used: Mask, jobs: int | None) -> MeanDensity:
    """Errors come from the means of batches of consecutive draws, which allows for autocorrelation."""
    supply.prepare(density.inputs)
    n_draws = len(supply.chains)
    ends = np.linspace(0, n_draws, min(_BATCHES, n_draws) + 1).astype(int).tolist()
    batches = [range(start, stop) for start, stop in pairwise(ends)]
    sums = np.empty((len(batches), len(used)))

    def task(i: int) -> None:
        # Scaled by the largest value so far, which costs one exponential for each value.
        top, total = np.full(len(used), -np.inf), np.zeros(len(used))
        for block in blocks_of(len(batches[i]), density.width):
            start, stop = batches[i].start + block.start, batches[i].start + block.stop
            values = density.run(supply.block(start, stop, density.inputs))
            values = np.broadcast_to(values, (len(block), len(used)))
            with np.errstate(all="ignore"):
                new = np.maximum(top, values.max(axis=0))
                shift = np.where(np.isfinite(new), new, 0)
                total = total * np.exp(top - shift) + np.exp(values - shift).sum(axis=0)
                top, sums[i] = new, shift
        with np.errstate(divide="ignore"):
            sums[i] += np.log(total)

    workers = jobs or default_jobs(density.width, supply.band[1])
    map_blocks(task, range(len(batches)), lambda *_: None, workers, -(-len(batches) // workers))
    values = np.where(used, log_sum_exp(sums) - np.log(n_draws), np.nan)
    if len(batches) == 1:
        return MeanDensity(values, 0.0, np.zeros(len(used), bool))
    with np.errstate(all="ignore"):
        ratios = np.exp(sums - np.log(np.diff(ends))[:, None] - values)
    ratios = np.where(np.isfinite(values), ratios, 1)
    root = np.sqrt(len(batches))
    return MeanDensity(
        values, float(ratios.sum(axis=1).std(ddof=1) / root), ratios.std(axis=0, ddof=1) / root > _SHAKY
    )
