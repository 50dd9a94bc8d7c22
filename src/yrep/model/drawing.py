"""Drawing from a distribution, and refusing invalid parameters."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from yrep.errors import YrepError
from yrep.language import axes as axis_tools
from yrep.language import labels
from yrep.language.arrays import Floats, Ints, Mask
from yrep.language.axes import Axes, Records
from yrep.language.terms import Input, Term, computed, supplied
from yrep.spec.notation import Line


class Run(NamedTuple):
    """The blocks whose paths are stepped together."""

    draws: range
    # Of each block.
    height: int
    # The inputs of the block between two draws.
    supply: Callable[[int, int, Iterable[Input]], dict[Input, Any]]
    # The bytes that a path and its wide terms may keep in memory together.
    room: int


class Stream(NamedTuple):
    """The randomness of one variable in one block."""

    rng: np.random.Generator
    height: int
    start: int = 0
    run: Run | None = None


def stream(key: str) -> Term:
    return supplied(Input("random", key), (), kind="internal")


def element(axes: Axes, flat: int) -> str:
    """An element, for a message."""
    if not axes:
        return ""
    parts = axis_tools.unflattened(axes)
    at = np.unravel_index(flat, axis_tools.shape(parts) or 1)
    named = [
        f"{axis.name} {labels.as_text(axis.coordinate[[i]])[0]}"
        for axis, i in zip(parts, at, strict=False)
        if not (axis.numbered and len(parts) == 1 and isinstance(axes[0], Records))
    ]
    if isinstance(axes[0], Records):
        return f"record {flat}" + (f" ({', '.join(named)})" if named else "")
    return ", ".join(named)


@dataclass(frozen=True)
class Guard:
    """In a posterior run an invalid parameter is an error. In a prior run it gives NaN, which is a finding."""

    line: Line
    axes: Axes
    strict: bool
    # False where the value is not used.
    needed: Mask | None = None

    def check(self, distribution: Any, among: Ints | None = None) -> None:
        """`among` has the flat position of each element, if they are not all there."""
        for problem in distribution.problems() if self.strict else ():
            shape = axis_tools.shape(self.axes) if among is None else among.shape[-1:]
            bad = np.broadcast_to(problem.bad, np.broadcast_shapes(np.shape(problem.bad), (1, *shape)))
            bad = bad.reshape(len(bad), -1)
            bad, positions = np.broadcast_arrays(bad, np.arange(bad.shape[1]) if among is None else among)
            found = np.argwhere(bad if self.needed is None else bad & self.needed[positions])
            if not len(found):
                continue
            draw, at = found[0]
            values = np.asarray(problem.values)
            value = ""
            if values.ndim <= 1 + len(shape):
                spread = np.broadcast_to(values, np.broadcast_shapes(values.shape, (len(bad), *shape)))
                value = f"is {spread.reshape(len(spread), -1)[draw, at]:g} "
            place = element(self.axes, int(positions[draw, at]))
            with self.line.right.locating(self.line.right.tree):
                raise YrepError(
                    f"`{problem.parameter}` {value or 'is invalid '}{f'for {place}' if place else 'in a draw'}; "
                    f"it must be {problem.requirement}",
                    "Check the predictors for missing values."
                    if value == "is nan "
                    else "Check the line against the fitted model: a link function may be missing, "
                    "or the arguments in another order.",
                )


def _draw(guard: Guard, shape: tuple[int, ...], distribution: Any, source: Stream) -> Floats:
    guard.check(distribution)
    values: Floats = distribution.sample(source.rng, (source.height, *axis_tools.shape(guard.axes)))
    return values.reshape(source.height, *shape)


def draw(distribution: Term, guard: Guard, axes: Axes) -> Term:
    if distribution.constant:
        Guard(guard.line, guard.axes, True, guard.needed).check(distribution.value)
    function = partial(_draw, guard, axis_tools.shape(axes))
    return computed(function, [distribution, stream(guard.line.name)], axes, smooth=False)
