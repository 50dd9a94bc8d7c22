"""Look-ups on withheld records.

An axis with new levels lists the fit's and then the new ones, a level once for each block that has it. A
position along it therefore says nothing about a position along any other.
"""

from collections.abc import Callable

import numpy as np

from yrep.errors import YrepError, listing
from yrep.forecasts.group_labels import valid_readings
from yrep.forecasts.known_levels import refuse_text_positions, unindexed
from yrep.forecasts.preprocessing import TrainedBinder
from yrep.forecasts.training import Training
from yrep.language import axes as axis_tools
from yrep.language import labels
from yrep.language.alignment import where_populated
from yrep.language.arrays import Ints, Mask
from yrep.language.axes import Axis, Groups, Records
from yrep.language.indexing import ambiguous_index, positions_along
from yrep.language.scope import Trained
from yrep.language.syntax import Expression, Node
from yrep.language.terms import Term, gather
from yrep.model.scopes import LineScope


class NewLevels:
    """The levels of a group of which some are new."""

    def __init__(self, groups: Groups, saved: Axis | None, is_new: Mask, training: Training) -> None:
        self.groups, self.saved, self.is_new, self._training = groups, saved, is_new, training

    def along(self, axis: Axis) -> Ints:
        """Where each level lies along a dimension of the data that covers new levels too, or -1."""
        groups, base = self.groups, self._training.spec.index_base
        assert groups.keys is not None
        if not axis.numbered or groups.keys.dtype.kind not in "iuf":
            return labels.find(groups.coordinate, axis.coordinate)
        keys, ways = groups.keys[groups.representatives], {}
        readings = self._training.readings(groups.column, self.saved) if self.saved else ["labels"]
        for reading in readings:
            if reading == "labels" and self.saved and self.saved.numbered:
                reading = str(int(self.saved.coordinate[0]))
            if reading != "labels":
                ways[reading, False] = np.where(self.is_new, keys - int(reading), np.arange(groups.size))
            elif groups.coordinate.dtype.kind in "iuf":
                ways |= {
                    (at, True): groups.coordinate - int(at) for at in "01" if base in (None, "labels", at)
                }
        found = {
            key: np.where(np.isin(at, np.arange(axis.size)), at, -1).astype(np.intp)
            for key, at in ways.items()
            if not np.isin(at[self.is_new], at[~self.is_new]).any()
        }
        complete = {key: at for key, at in found.items() if (at >= 0).all()}
        if len({at.tobytes() for at in complete.values()}) > 1:
            raise ambiguous_index(axis, "01")
        return max(found.values(), key=lambda at: (at >= 0).sum(), default=np.full(groups.size, -1))

    def has_value_for_each(self, name: str, axis: Axis, square: bool) -> bool:
        """Whether a vector is over the levels, as it was in training, and not over an effect's components."""
        groups = self.groups
        if not axis.automatic and axis.name == groups.name:
            return True
        if not axis.numbered:
            held = labels.find(groups.coordinate, axis.coordinate) >= 0
            sizes = ((~self.is_new).sum(), len(np.unique(groups.coordinate)))
            return bool(held[~self.is_new].all() and held.any() and axis.size in sizes)
        before = self._training.shared_columns().get(name)
        size = before.axes[0].size if before and before.axes else axis.size
        return bool(axis.automatic and not square and self.saved and size == self.saved.size)

    def lifted(self, name: str, term: Term) -> Term:
        groups, rest = self.groups, term.axes[1:]
        at = self.along(term.axes[0])
        if (lacking := (at < 0) & groups.populated).any():
            raise YrepError(
                f"`{name}` has no value for the {groups.column} {self.named(lacking)}",
                "Give it as a column of the test file, or in a table of groups; a parameter needs its own line.",
            )
        within = np.arange(axis_tools.size(rest)).reshape(axis_tools.shape(rest))
        index = np.add.outer(at.clip(0) * within.size, within)
        return where_populated(gather(term, index, (groups, *rest)), groups)

    def named(self, among: Mask) -> str:
        return listing(dict.fromkeys(labels.as_text(self.groups.coordinate[among]).tolist()))


class NewLevelScope(LineScope):
    """Of the line of an effect that has new levels."""

    def __init__(self, plain: LineScope, levels: NewLevels) -> None:
        super().__init__(plain._scope, plain.line_axes, plain._square)
        self._levels = levels

    def resolve(self, name: str, namespace: str) -> Term | None:
        term = self._scope.resolve(name, namespace)
        if (
            not term
            or not term.axes
            or any(isinstance(axis, Groups | Records) for axis in term.axes)
            or axis_tools.locate(term.axes[:1], (self.records,)) is not None
        ):
            return super().resolve(name, namespace)
        is_of_levels = self._levels.has_value_for_each(name, term.axes[0], self._square)
        return self._levels.lifted(name, term) if is_of_levels else term


class WithheldBinder(TrainedBinder):
    def __init__(
        self,
        scope: LineScope,
        trained: Callable[[Expression, Node], Trained],
        training: Training,
        new_levels: Callable[[Axis], NewLevels | None],
    ) -> None:
        super().__init__(scope, trained)
        self._training, self._new_levels = training, new_levels

    def _into(self, base: Term, axis: Axis, index: Term) -> Term:
        if not index.constant or not index.axes:
            return index
        if levels := self._new_levels(axis):
            return self._into_levels(index, levels)
        if not base.constant and not isinstance(axis, Groups):
            self._check_trained(index, axis)
        return index

    def _check_trained(self, index: Term, axis: Axis) -> None:
        if not index.column or index.levels is not None:
            return
        base = self.scope.index_base
        if index.trained is not None and not valid_readings(index.trained, axis, base):
            raise unindexed(index.column, axis)
        refuse_text_positions(index.value.ravel(), index.column, axis, self._training)
        if not valid_readings(index.value.ravel(), axis, base):
            try:
                positions_along(index, axis, base)
            except YrepError as error:
                error.remedy += (
                    f" For a new group, the effect needs a line such as a[{index.column}] ~ normal(mu, tau)."
                )
                raise

    def _into_levels(self, index: Term, levels: NewLevels) -> Term:
        """PyMC's `subject_idx` stands for `subject`. Any other index may reach the fit's levels only."""
        groups, training = levels.groups, self._training
        if index.column == groups.column:
            return index
        own, trained = self.scope.resolve(groups.column, "data"), training.column(groups.column)
        if own and len({training.stand_ins.get(name, name) for name in (index.column, groups.column)}) == 1:
            return own
        if own and levels.saved and trained is not None and index.trained is not None:
            ours, theirs = (
                valid_readings(each, levels.saved, self.scope.index_base).values()
                for each in (trained, index.trained)
            )
            if any(np.array_equal(a, b) for a in ours for b in theirs) and _same_partition(own, index):
                return own
        at = positions_along(index, groups, self.scope.index_base).value
        if levels.is_new[at[~np.isnan(at)].astype(np.intp)].any():
            raise YrepError(
                f"this index reaches the effect of a new {groups.column}, which only `{groups.column}` can look up",
                f"Index the effect by `{groups.column}`, as its own line does.",
            )
        return index


def _same_partition(first: Term, second: Term) -> bool:
    ours, theirs = (labels.factorize(each.value.ravel(), sort=False)[1] for each in (first, second))
    return np.array_equal(ours, theirs)
