"""A user's fitting step on many data sets, on as many processes as the run has."""

import math
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from yrep.engine.blocks import available_cores, blocks_of
from yrep.engine.resources import OverBudget, current
from yrep.engine.workers import map_tasks
from yrep.errors import YrepError, counted
from yrep.fitting.user_step import StepData, user_fit
from yrep.fitting.values import arranged, axes_of, in_memory, variable
from yrep.inputs.variables import Variable
from yrep.language import axes as axis_tools
from yrep.language.arrays import Floats, Ints
from yrep.language.axes import Axes
from yrep.spec.spec import Spec

FITTED, AT_BOUNDARY, FAILED = range(3)
# The variables that have draws, by group.
Draws = dict[str, dict[str, Variable]]
# A quick step costs less than a message to a worker, so a task has several, while each core has this many.
_LONGEST_TASK, _LEAST_TASKS = 16, 16
_TASK_VALUES = 1 << 19
# Data sets that take less than this in all, at the pace of the last ones, are not worth starting workers for.
_WORKERS_SECONDS = 0.15
Stage = Callable[[Any], Any]


class Refit(NamedTuple):
    # That of its data.
    key: Any
    draws: Draws


class Summary(NamedTuple):
    """What is kept of a `Refit`: each stage gets what the last one gave."""

    stages: Sequence[Stage]
    # About how many values a refit holds between two stages.
    n_values: int = 0
    working_bytes: int = 0
    # Whether the stages can run in the process of the refit.
    travels: bool = True


class Refits(NamedTuple):
    # Each parameter as (data sets, *axes), NaN where the refit failed.
    values: Mapping[str, Floats]
    status: Ints
    # Why the first one failed, if any did.
    cause: str


class Refitter:
    def __init__(
        self, spec: Spec, groups: Sequence[str], like: Mapping[str, Variable], jobs: int | None
    ) -> None:
        """It keeps these groups of each fit. `like` has the parameters of an earlier one."""
        self.like, self._jobs = like, jobs
        self._refit = partial(_draws, spec, groups, axes_of(like))
        self._seconds_each = math.inf

    def run(self, sets: Sequence[StepData], summary: Summary) -> Iterator[Any]:
        """For each data set in turn, the summary of its fit, or the YrepError that says why there is none."""
        stages: list[Stage] = [self._refit, *summary.stages]
        beside, here = (stages, []) if summary.travels else (stages[:1], stages[1:])
        fitting = _TASK_VALUES // (1 + summary.n_values)
        length = min(_LONGEST_TASK, len(sets) // (_LEAST_TASKS * available_cores()), fitting)
        parts = blocks_of(len(sets), 1, 1 if current().cluster else max(1, length))
        tasks = [sets[part.start : part.stop] for part in parts]
        jobs = 1 if len(sets) * self._seconds_each < _WORKERS_SECONDS else self._jobs
        self._seconds_each = 0
        for seconds, found in map_tasks(
            partial(_timed, beside), tasks, jobs, bytes_each=summary.working_bytes
        ):
            self._seconds_each += seconds / len(sets)
            yield from _through(here, found)


def _timed(stages: Sequence[Stage], sets: Sequence[StepData]) -> tuple[float, Sequence[Any]]:
    start = time.perf_counter()
    found = _through(stages, sets)
    return time.perf_counter() - start, found


def _through(stages: Sequence[Stage], items: Sequence[Any]) -> Sequence[Any]:
    """Stage by stage, which keeps the code of each in the processor's cache: a third off a small refit."""
    for stage in stages:
        items = [item if isinstance(item, YrepError) else _attempt(stage, item) for item in items]
    return items


def _attempt(stage: Stage, item: Any) -> Any:
    try:
        return stage(item)
    except OverBudget:
        # It says nothing of the refit, and another process may have room.
        raise
    except YrepError as error:
        # Without the frames, which hold the refit's arrays.
        return YrepError(error.problem, error.remedy, where=error.where)


def _draws(spec: Spec, groups: Sequence[str], like: Mapping[str, Axes], data: StepData) -> Refit:
    with user_fit(spec, data, like) as fit:
        return Refit(data.key, {g: {name: in_memory(v) for name, v in fit.draws(g).items()} for g in groups})


def n_values(variables: Iterable[Variable]) -> int:
    return sum(each.n_draws * each.width for each in variables)


def averaged(parameters: Mapping[str, Variable]) -> dict[str, Variable]:
    """The mean of the draws stands for them."""
    return {
        name: variable(name, arranged(each, each.axes).mean(axis=0), each.axes)
        for name, each in parameters.items()
        if each.is_parameter
    }


def estimated(
    refitter: Refitter, sets: Sequence[StepData], names: Collection[str], sampled: Mapping[str, int]
) -> Refits:
    """The estimates of these names, laid out as in the earlier fit. What else a step returns may come and go.

    `sampled` has the sizes of what the step gave draws of for the data. Several values of another name are a fault.
    """
    like = refitter.like
    wanted = {name: like[name].axes for name in names}
    values = {name: np.full((len(sets), *axis_tools.shape(axes)), np.nan) for name, axes in wanted.items()}
    status, causes = np.full(len(sets), FAILED), []
    summary = Summary(
        [partial(_laid_out, wanted, set(sampled))], n_values(like.values()) + sum(sampled.values())
    )
    for i, found in enumerate(refitter.run(sets, summary)):
        if isinstance(found, YrepError):
            causes.append(found.problem)
            continue
        status[i] = FITTED
        for name, each in found.items():
            values[name][i] = each
    for each in values.values():
        status[np.isinf(each).reshape(len(sets), -1).any(axis=1)] = AT_BOUNDARY
    return Refits(values, status, causes[0] if causes else "")


def _laid_out(wanted: Mapping[str, Axes], sampled: Collection[str], refit: Refit) -> dict[str, Floats]:
    values, found = {}, refit.draws
    for name, axes in wanted.items():
        if name not in found["posterior"]:
            raise YrepError(f"the fitting step returned no `{name}`")
        own, size = found["posterior"][name], axis_tools.size(axes)
        if (own.n_draws > 1 and name not in sampled) or (size > 1 and not own.axes):
            count = counted(own.n_draws * axis_tools.size(own.axes), "value")
            raise YrepError(f"the fitting step returned {count} of `{name}`, and {size} for the data")
        values[name] = arranged(own, axes).mean(axis=0)
        if np.isnan(values[name]).any():
            raise YrepError(f"the fitting step returned NaN for `{name}`")
    return values
