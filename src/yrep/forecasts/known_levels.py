"""Which of the withheld records' groups the fit was trained on."""

import numpy as np

from yrep.errors import YrepError
from yrep.forecasts.group_labels import valid_readings
from yrep.forecasts.training import Training
from yrep.language import labels
from yrep.language.arrays import Array, Ints, Mask
from yrep.language.axes import Axis
from yrep.language.indexing import ambiguous_index, index_readings

_LABEL = "Save the effects with their groups' labels, or give the records the numbers that the fit used."


def saved_positions(values: Array, group: str, axis: Axis, training: Training) -> Ints:
    """Where each value of the column `group` lies along a saved dimension, or -1."""
    readings = _readings(values, group, axis, training)
    first = next(iter(readings.values()))
    if not all(np.array_equal(first, other, equal_nan=True) for other in readings.values()):
        raise ambiguous_index(axis, readings)
    if not training.readings(group, axis):
        # Nor may a trained group pass for a new one, because its label finds no effect.
        trained = labels.find(values, np.asarray(training.column(group))) >= 0
        if trained.any() or not np.isnan(first).all():
            raise unindexed(group, axis)
    return np.nan_to_num(first, nan=-1).astype(np.intp)


def unindexed(group: str, axis: Axis) -> YrepError:
    return YrepError(
        f"the training records' `{group}` does not index the saved dimension {axis.name}, of {axis.size} "
        "elements, so a withheld record would take another group's effect",
        _LABEL + f" For new groups, a line such as a[{group}] ~ normal(mu, tau) is enough.",
    )


def refuse_text_positions(values: Array, group: str, axis: Axis, training: Training) -> None:
    """The text "1" finds the label 1, the second element, where the training records' 1 was the first."""
    trained = training.column(group) if values.dtype.kind == "U" and axis.numbered else None
    if trained is None or trained.dtype.kind not in "iuf":
        return
    readings = valid_readings(trained, axis, training.spec.index_base)
    agrees = all(
        np.array_equal(axis.coordinate[at.astype(np.intp)], trained[~np.isnan(trained)])
        for at in readings.values()
    )
    if not agrees and (labels.find(values, trained) >= 0).any():
        raise YrepError(
            f"`{group}` is text for the withheld records, and holds positions along {axis.name} in training",
            "Give it as numbers, a new group taking a number after the last.",
        )


def _readings(values: Array, group: str, axis: Axis, training: Training) -> dict[str, Array]:
    spec = training.spec
    is_by = spec.heldout.unit == "group" and group == spec.heldout.by
    if values.dtype.kind in "UM":
        refuse_text_positions(values, group, axis, training)
        if axis.numbered and not is_by and (labels.find(values, axis.coordinate) < 0).all():
            raise YrepError(
                f"`{group}` holds labels, such as `{values[0]}`, and the fit only numbers its dimension {axis.name}",
                _LABEL,
            )
        return index_readings(values, axis, "labels")
    readings = index_readings(values, axis, spec.index_base, training.column(group))
    if len(readings) > 1 and (values == 0).any():
        readings.pop("1", None)
    valid = {name: at for name, at in readings.items() if not np.isnan(at).any()}
    return readings if is_by else valid or readings


def trained_groups(values: Array, group: str, training: Training) -> Mask | None:
    """True for the values that were in training. None if the files cannot show that."""
    if (trained := training.column(group)) is not None:
        found = labels.find(values, trained) >= 0
        if not training.is_confirmed and (axis := training.dimension(group, values)) and not axis.numbered:
            # The data files may not be what was fitted, and the fit's own labels are.
            found |= (labels.find(values, axis.coordinate) >= 0) & (
                "labels" in training.readings(group, axis)
            )
        # Numbers beside names are two codings of the groups, and finding none proves nothing.
        if found.any() or (values.dtype.kind == "U") == (trained.dtype.kind == "U"):
            return found
    axis = training.dimension(group, values)
    if axis is None or (axis.numbered and values.dtype.kind in "UM"):
        return None
    readings: list[Array] = list(_readings(values, group, axis, training).values())
    everywhere = ~np.isnan(np.stack(readings)).any(axis=0)
    return np.asarray(everywhere if everywhere.any() else saved_positions(values, group, axis, training) >= 0)
