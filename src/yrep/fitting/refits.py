"""A user's fitting step on many data sets, on as many processes as the run has."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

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
) -> Iterator[Draws | YrepError]:
    """For each data set in turn, these groups of its fit, or why there is none."""
    return (found for (found,) in map_tasks(partial(_draws, spec, groups, axes_of(like)), sets, jobs))


def _draws(
    spec: Spec, groups: Sequence[str], like: Mapping[str, Axes], data: StepData
) -> tuple[Draws | YrepError]:
    """In a tuple, since the map would raise an error that came bare."""
    try:
        with user_fit(spec, data, like) as fit:
            return (
                {group: {name: in_memory(v) for name, v in fit.draws(group).items()} for group in groups},
            )
    except YrepError as error:
        return (YrepError(error.problem, error.remedy, where=error.where),)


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
    for i, found in enumerate(refitted(spec, sets, ["posterior"], like, jobs)):
        try:
            for name, each in _laid_out(found, wanted, sampled).items():
                values[name][i] = each
            status[i] = AT_BOUNDARY if any(np.isinf(each[i]).any() for each in values.values()) else FITTED
        except YrepError as error:
            causes.append(error.problem)
    return Refits(values, status, causes[0] if causes else "")


def _laid_out(
    found: Draws | YrepError, wanted: Mapping[str, Axes], sampled: Collection[str]
) -> dict[str, Floats]:
    if isinstance(found, YrepError):
        raise found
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
