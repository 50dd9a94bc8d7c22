"""Simulating paths one step at a time, and long ones in many segments at once.

Memory allows few replicates of a long series in a block, and a step then costs far more than its arithmetic. So
the series is cut into segments, which are simulated side by side from guessed starts. Each is then simulated again
from the end of the one before, until it meets its first path, which from there on is a true continuation. Paths
meet by sharing their noise, or, if they are counts, by chance. From a segment that never meets, the rest is redone.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from yrep.language import labels
from yrep.language.arrays import Floats, Ints
from yrep.language.terms import Term
from yrep.model.drawing import Guard, Stream

Meeting = Literal["noise", "chance"] | None

# The lengths of segments to try, and how many of them make it worth while.
_SEGMENTS, _LEAST_SEGMENTS = (512, 8192), 4
# A step that draws more values than this spends its time on them.
_THIN = 1024
_TILE = 128


@dataclass(frozen=True)
class Stepper:
    inner: Sequence[Term]
    frontier: Sequence[Term]
    sliced: Sequence[bool]
    # The records of each step, one from each series that is long enough.
    steps: Sequence[Ints]
    start: Floats
    guard: Guard
    # The records series by series, and how many come before each one in its series.
    order: Ints
    rank: Ints
    meeting: Meeting

    def __call__(self, source: Stream, *arrays: Any) -> Floats:
        by_record = _Block(self, source, dict(zip(self.frontier, arrays, strict=True))).paths()
        result = np.empty(by_record.shape[::-1])
        # In tiles that the cache holds, this is several times as fast.
        for first in range(0, len(by_record), _TILE):
            result[:, first : first + _TILE] = by_record[first : first + _TILE].T
        return result


class _Block:
    """Records come first in the arrays here, so that one step reads and writes whole rows."""

    def __init__(self, plan: Stepper, source: Stream, values: dict[Term, Any]) -> None:
        self.plan, self.source, self.values = plan, source, values
        self.leaf = leaf = next(term for term in plan.inner if term.function is None)
        present = {leaf}
        for term in plan.inner:
            if not term.shift and not present.isdisjoint(term.arguments):
                present.add(term)
        self.past = [term for term in plan.inner if term not in present]
        self.current = [term for term in plan.inner if term in present and term is not leaf]
        shape = (len(plan.start), source.height)
        self.history = {t: np.zeros(shape) for t in (leaf, *(t.arguments[0] for t in plan.inner if t.shift))}
        self.by_record = {
            term: np.ascontiguousarray(values[term].swapaxes(0, 1))
            for term, sliced in zip(plan.frontier, plan.sliced, strict=True)
            if sliced
        }
        self.reach = self.past[-1].reach
        self.noise: Floats | None = None

    def paths(self) -> Floats:
        plan = self.plan
        done = int(plan.rank[np.isnan(plan.start)].min(initial=len(plan.steps)))
        for at in plan.steps[:done]:
            self.law(at)
            self.keep(at, plan.start[None, at])
        for length in _SEGMENTS if plan.meeting and self.source.height * len(plan.steps[0]) <= _THIN else ():
            if 2 * self.reach < length <= (len(plan.steps) - done) / _LEAST_SEGMENTS:
                done = self.in_segments(done, length)
                self.check_undefined(done)
        for at in plan.steps[done:]:
            plan.guard.check(law := self.law(at), at)
            self.keep(at, self.draw(law, at))
        return self.history[self.leaf]

    def compute(self, terms: list[Term], at: Ints) -> None:
        values = self.values
        for term in terms:
            if term.shift:
                values[term] = self.history[term.arguments[0]].take(term.shift[1][at], axis=0).T
            else:
                values[term] = term.function(*map(values.get, term.arguments))  # type: ignore[misc]

    def law(self, at: Ints) -> Any:
        for term, array in self.by_record.items():
            self.values[term] = array.take(at, axis=0).swapaxes(0, 1)
        self.compute(self.past, at)
        return self.values[self.past[-1]]

    def draw(self, law: Any, at: Ints) -> Any:
        shape = (self.source.height, len(at))
        if self.noise is None:
            return law.sample(self.source.rng, shape)
        noise = self.noise[at]
        if (lacking := np.isnan(noise)).any():
            self.noise[at] = noise = np.where(lacking, law.noise(self.source.rng, shape).T, noise)
        return law.with_noise(noise.T)

    def check_undefined(self, done: int) -> None:
        """An invalid parameter gives NaN. After a guess that is no fault, so only finished paths are checked."""
        plan = self.plan
        undefined = np.isnan(self.history[self.leaf]).any(axis=1) & (plan.rank < done)
        for at in (plan.steps[rank] for rank in sorted(set(plan.rank[undefined].tolist()))):
            plan.guard.check(self.law(at), at)

    def keep(self, at: Ints, drawn: Floats) -> None:
        """Of the records whose law was the last one computed."""
        self.values[self.leaf] = drawn
        self.compute(self.current, at)
        for term, kept in self.history.items():
            kept[at] = self.values[term].T

    def in_segments(self, done: int, length: int) -> int:
        """Go on after `done` steps, and say how many are done then."""
        plan, paths = self.plan, self.history[self.leaf]
        if plan.meeting == "noise" and self.noise is None:
            self.noise = np.full(paths.shape, np.nan)
        # Places in `order`. A chain is one segment of one series.
        after = plan.rank[plan.order] - done
        places = np.flatnonzero(after >= 0)
        steps = [places[each] for each in labels.members(after[places] % length)]
        chain = np.cumsum((after >= 0) & (after % length == 0)) - 1
        firsts = steps[0]
        later = firsts[after[firsts] > 0]
        for back in range(self.reach, 0, -1):
            at = plan.order[later - back]
            self.law(at)
            self.keep(at, paths[plan.order[later - after[later] - back]].T)
        for at in (plan.order[step] for step in steps):
            self.keep(at, self.draw(self.law(at), at))

        # For how many steps each path has agreed with its first.
        agreed = np.zeros((self.source.height, len(firsts)), np.intp)
        agreed[:, after[firsts] == 0] = self.reach
        for step in steps:
            at, run = plan.order[step], agreed[:, chain[step]]
            if (met := run >= self.reach).all():
                return len(plan.steps)
            first = paths[at].T
            drawn = np.where(met, first, self.draw(self.law(at), at))
            agreed[:, chain[step]] = (run + 1) * ((drawn == first) | (np.isnan(drawn) & np.isnan(first)))
            self.keep(at, drawn)
        apart = (agreed[:, chain[steps[-1]]] < self.reach).any(axis=0)
        return int(done + after[steps[-1]][apart].min(initial=len(plan.steps)) + 1)
