"""What each block starts from: saved draws, stored replicates and random streams."""

import math
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from yrep.engine.blocks import available_cores
from yrep.engine.resources import current
from yrep.errors import YrepError, counted
from yrep.inputs.draws import evenly_spaced, pair_draws
from yrep.inputs.outcomes import Outcome
from yrep.inputs.streaming import DrawReader
from yrep.inputs.variables import Variable
from yrep.language import axes as axis_tools
from yrep.language.arrays import Floats, Ints
from yrep.language.terms import Input
from yrep.spec.spec import Spec

if TYPE_CHECKING:
    from yrep.model.drawing import Run

DEFAULT_N_REP = 1000
MAX_N_REP = 100_000_000
# The paths of all runs in hand stay in memory up to this share of the budget, and those of each up to these bytes.
_RUNS_SHARE, RUN_BYTES = 0.25, 16 << 20


class Runs(NamedTuple):
    """How paths are stepped: for up to `most` draws at once, in blocks of this height."""

    height: int
    most: int
    # For each draw, the bytes that stepping holds, and those of the paths.
    held: int
    size: int


@dataclass(frozen=True)
class _Source:
    reader: DrawReader
    draws: Ints
    positions: Ints | None
    shape: tuple[int, ...]

    def read(self, start: int, stop: int) -> Floats:
        values = self.reader.read(self.draws[start:stop])
        if self.positions is not None:
            values = values.take(self.positions, axis=1)
        return values.reshape(len(values), *self.shape)


class Supply:
    """Replicate i goes with draw `chosen[i]` of the leader, and with the draws that pair with that one."""

    def __init__(
        self,
        leader: Variable | None,
        chosen: Ints,
        outcomes: Sequence[Outcome],
        parameters: Mapping[str, Variable],
        spec: Spec,
    ) -> None:
        self.leader, self.chosen, self.parameters = leader, chosen, parameters
        self._outcomes = {outcome.name: outcome for outcome in outcomes}
        self._spec = spec
        self._sources: dict[Input, _Source] = {}
        self.runs: Runs | None = None
        self._run_height = self._room = 0
        # The chain of each replicate; those of one chain are consecutive.
        self.chains = chosen // leader.chain_and_draw[1].size if leader else np.zeros(len(chosen), np.intp)

    def in_runs(self, runs: Runs | None) -> "Supply":
        """The same draws, for a model with paths."""
        other = copy(self)
        other.runs = runs
        if runs:
            n_blocks = math.ceil(len(self.chosen) / runs.height)
            n_runs = math.ceil(n_blocks / max(1, runs.most // runs.height))
            other._run_height = runs.height * math.ceil(n_blocks / n_runs)
            share = int(_RUNS_SHARE * current().memory) // min(n_runs, available_cores())
            other._room = max(RUN_BYTES, share)
        return other

    def describe(self) -> str:
        assert self.leader
        n_saved, n_rep = self.leader.n_draws, len(self.chosen)
        if n_rep > n_saved:
            return f"{counted(n_saved, 'draw')}, each used more than once"
        return f"{'all' if n_rep == n_saved else f'{n_rep}, evenly spaced, of'} {counted(n_saved, 'draw')}"

    @property
    def band(self) -> tuple[int, int]:
        """The replicates that are cheapest to read together, and the bytes that a worker holds for them."""
        bands = [(source.reader.band_bytes, source.reader.band_height) for source in self._sources.values()]
        if runs := self.runs:
            height = self._run_height
            bands.append((height * runs.held + min(height * runs.size, RUN_BYTES), height))
        return max(bands, default=(0, 0))[1], sum(size for size, _ in bands)

    def prepare(self, inputs: Iterable[Input]) -> None:
        """Make ready to supply these, or say why that cannot be done."""
        for source in inputs:
            if source in self._sources or source.role == "random":
                continue
            if source.role == "stored":
                outcome = self._outcomes[source.name]
                assert outcome.replicates
                variable, positions, axes = outcome.replicates, outcome.positions, (outcome.records,)
                shape = axis_tools.shape(axes)
            else:
                variable, positions = self.parameters[source.name], None
                shape = axis_tools.shape(variable.axes)
            assert self.leader
            draws = pair_draws(self.leader, variable, self._spec.draw_stride)[self.chosen]
            self._sources[source] = _Source(DrawReader(variable), draws, positions, shape)

    def share_cores(self, spare: int) -> None:
        """Let each worker inflate on this many threads."""
        for source in self._sources.values():
            source.reader.threads = spare

    def block(self, start: int, stop: int, inputs: Iterable[Input]) -> dict[Input, Any]:
        """Arrays of (replicates, *axes), from any thread. The next call may overwrite them."""
        return {
            source: self._stream(source.name, start, stop)
            if source.role == "random"
            else self._read(source, start, stop)
            for source in inputs
        }

    def _read(self, source: Input, start: int, stop: int) -> Floats:
        values = self._sources[source].read(start, stop)
        # A path reads the other blocks of its run while this one is in use.
        return values.copy() if self.runs else values

    def _stream(self, key: str, start: int, stop: int) -> Any:
        """Keyed by seed, variable and block, so that neither the workers nor other lines change it."""
        from yrep.model.drawing import Stream

        seeds = np.random.SeedSequence(self._spec.seed, spawn_key=(start, *key.encode()))
        return Stream(
            np.random.Generator(np.random.SFC64(seeds)), stop - start, start, self._run(start, stop)
        )

    def _run(self, start: int, stop: int) -> "Run | None":
        """None unless this is one of the usual blocks, since the others of the run must have their own streams."""
        from yrep.model.drawing import Run

        n_rep = len(self.chosen)
        if not self.runs or start % self.runs.height or stop != min(start + self.runs.height, n_rep):
            return None
        first = start - start % self._run_height
        return Run(
            range(first, min(first + self._run_height, n_rep)), self.runs.height, self.block, self._room
        )


def supply_for(
    outcomes: Sequence[Outcome], parameters: Mapping[str, Variable], sampled: Sequence[Variable], spec: Spec
) -> Supply:
    """One replicate for each stored one, or else for each draw of the `sampled` variables, if there are any."""
    stored = [outcome.replicates for outcome in outcomes if outcome.replicates]
    leader = min(stored or sampled, key=lambda variable: variable.n_draws, default=None)
    n_saved = leader.n_draws if leader else 1
    n_rep = spec.n_rep or (n_saved if stored or n_saved > 1 else DEFAULT_N_REP)
    if stored and n_rep > n_saved:
        raise YrepError(
            f"{n_rep} replicates are asked for, and the fit stores {n_saved}",
            "More need the `model:` in the spec; or lower --n-rep.",
        )
    if n_rep > MAX_N_REP:
        raise YrepError(f"{n_rep} replicates are more than the limit of {MAX_N_REP}", "Lower --n-rep.")
    return Supply(leader, evenly_spaced(n_saved, n_rep), outcomes, parameters, spec)
