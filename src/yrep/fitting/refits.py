"""A user's fitting step on many data sets, on as many processes as the run has."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple, TypeVar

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
R = TypeVar("R")


class Refits(NamedTuple):
    # Each parameter as (data sets, *axes), NaN where the refit failed.
    values: Mapping[str, Floats]
    status: Ints
    # Why the first one failed, if any did.
    cause: str


def refitted(
    spec: Spec,
    sets: Sequence[StepData],
    groups: Sequence[str],
    like: Mapping[str, Variable],
    jobs: int | None,
    summary: Callable[[StepData, Draws], R],
    bytes_each: int | None = 0,
) -> Iterator[R | YrepError]:
    """For each data set in turn, the summary of these groups of its fit, or why there is none.

    The summary is made beside the refit, in `bytes_each` of memory; with None, in this process.
    """
    refit = partial(_draws, spec, groups, axes_of(like))
    if bytes_each is None:
        for data, (draws,) in zip(sets, map_tasks(lambda each: (refit(each),), sets, jobs), strict=True):
            yield _summarised(summary, data, draws)
        return
    length = 1 if current().cluster else min(_LONGEST_TASK, len(sets) // (_LEAST_TASKS * available_cores()))
    tasks = [sets[part.start : part.stop] for part in blocks_of(len(sets), 1, max(1, length))]

    def run(task: Sequence[StepData]) -> list[R | YrepError]:
        return [_summarised(summary, data, refit(data)) for data in task]

    yield from chain.from_iterable(map_tasks(run, tasks, jobs, bytes_each=bytes_each))


def _draws(spec: Spec, groups: Sequence[str], like: Mapping[str, Axes], data: StepData) -> Draws | YrepError:
    try:
        with user_fit(spec, data, like) as fit:
            return {group: {name: in_memory(v) for name, v in fit.draws(group).items()} for group in groups}
    except YrepError as error:
        return _bare(error)


def _summarised(
    summary: Callable[[StepData, Draws], R], data: StepData, draws: Draws | YrepError
) -> R | YrepError:
    try:
        return draws if isinstance(draws, YrepError) else summary(data, draws)
    except OverBudget:
        # It says nothing of the refit, and another process may have room.
        raise
    except YrepError as error:
        return _bare(error)


def _bare(error: YrepError) -> YrepError:
    """Without the frames, which hold the refit's arrays."""
    return YrepError(error.problem, error.remedy, where=error.where)


def averaged(parameters: Mapping[str, Variable]) -> dict[str, Variable]:
    """The mean of the draws stands for them."""
    return {
        name: variable(name, arranged(each, each.axes).mean(axis=0), each.axes)
        for name, each in parameters.items()
        if each.is_parameter
    }


def estimated(
    spec: Spec,
    sets: Sequence[StepData],
    like: Mapping[str, Variable],
    names: Collection[str],
    sampled: Collection[str],
    jobs: int | None,
) -> Refits:
    """The estimates of these names, laid out as they are in `like`. What else a step returns may come and go.

    `sampled` has the names that the step gave draws of for the data. Several values of another are a fault.
    """
    wanted = {name: like[name].axes for name in names}
    values = {name: np.full((len(sets), *axis_tools.shape(axes)), np.nan) for name, axes in wanted.items()}
    status, causes = np.full(len(sets), FAILED), []
    summary = partial(_laid_out, wanted, sampled)
    for i, found in enumerate(refitted(spec, sets, ["posterior"], like, jobs, summary)):
        if isinstance(found, YrepError):
            causes.append(found.problem)
            continue
        status[i] = FITTED
        for name, each in found.items():
            values[name][i] = each
    for each in values.values():
        status[np.isinf(each).reshape(len(sets), -1).any(axis=1)] = AT_BOUNDARY
    return Refits(values, status, causes[0] if causes else "")


def _laid_out(
    wanted: Mapping[str, Axes], sampled: Collection[str], data: StepData, found: Draws
) -> dict[str, Floats]:
    values = {}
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
