"""Axes, and how the positions along one are found along another."""

import itertools
import math
import re
from dataclasses import dataclass, field

import numpy as np

from yrep.errors import YrepError, listing
from yrep.language import labels
from yrep.language.arrays import Array, Ints, Mask

_AUTOMATIC = re.compile(r"(^|_)dim_\d+$")


@dataclass(frozen=True, eq=False)
class Axis:
    """A dimension of a saved variable."""

    name: str
    size: int
    labels: Array | None = None
    # Whether the labels are whole numbers that a user wrote as keys. A number then means the label.
    keyed: bool = field(default=False, kw_only=True)

    @property
    def automatic(self) -> bool:
        """Whether a converter made the name up, as with y_dim_0."""
        return bool(_AUTOMATIC.search(self.name))

    @property
    def coordinate(self) -> Array:
        return np.arange(self.size) if self.labels is None else self.labels

    @property
    def numbered(self) -> bool:
        """Whether the labels say no more than the positions do."""
        if self.labels is None or labels.counts_from(self.labels, 0):
            return True
        return self.automatic and labels.counts_from(self.labels, 1)


class Unpaired(Axis):
    """It pairs by name alone, so that nothing saved for other records can pass for its own."""


@dataclass(frozen=True, eq=False)
class Records(Axis):
    """The dimensions of an outcome, flattened in C order."""

    parts: tuple[Axis, ...] = ()
    # So many of the last are the population before selection, which only replicates have.
    n_population: int = 0
    # Where these repeat the rows of the data, or leave some out: those rows, and the row of each record.
    origin: "tuple[Records, Ints] | None" = None

    @classmethod
    def of(cls, parts: tuple[Axis, ...]) -> "Records":
        return cls("records", size(parts), parts=parts)

    @property
    def n_rows(self) -> int:
        """How many values the fit saves for a variable of the records."""
        return self.origin[0].size if self.origin else self.size

    def positions(self, part: int) -> Ints:
        """Where each record lies along one of the outcome's dimensions."""
        return np.arange(self.size) // size(self.parts[part + 1 :]) % self.parts[part].size


@dataclass(frozen=True, eq=False)
class Groups(Axis):
    """What by= makes. `codes` is the group of each member, unless that changes from draw to draw."""

    members: Axis | None = None
    codes: Ints | None = None
    n_keys: int = 1
    # The column that indexes the levels of a model's effect, and whether such a column holds labels.
    column: str = ""
    by_label: bool = True
    # The column's value for each member, where labels do not tell the levels apart.
    keys: Array | None = None

    @property
    def representatives(self) -> Ints:
        """A member of each group; any member for a group that has none."""
        assert self.codes is not None
        result = np.zeros(self.size, np.intp)
        result[self.codes] = np.arange(len(self.codes))
        return result

    @property
    def populated(self) -> Mask:
        assert self.codes is not None
        return np.bincount(self.codes, minlength=self.size) > 0

    def constant_within(self, values: Array) -> Array | None:
        """The value in each group, if no group holds two."""
        if self.codes is None:
            return None
        result = np.zeros(self.size, values.dtype)
        result[self.codes] = values
        same = np.array_equal(result[self.codes], values, equal_nan=values.dtype.kind in "fM")
        return result if same else None


Axes = tuple[Axis, ...]


def size(axes: Axes) -> int:
    return math.prod(axis.size for axis in axes)


def shape(axes: Axes) -> tuple[int, ...]:
    return tuple(axis.size for axis in axes)


def unflattened(axes: Axes) -> Axes:
    return tuple(part for axis in axes for part in (axis.parts if isinstance(axis, Records) else (axis,)))


def describe(axes: Axes) -> str:
    return "(" + ", ".join(f"{axis.name}: {axis.size}" for axis in unflattened(axes)) + ")"


def match_labels(source: Axis, target: Axis) -> Ints:
    """The position in `source` of each element of `target`, for two axes that stand for one dimension."""
    found = labels.find(target.coordinate, source.coordinate)
    if _paired_by_position(source, target, all_found=bool((found >= 0).all())):
        if source.size == target.size:
            return np.arange(target.size)
        raise YrepError(
            f"dimension {source.name} has {source.size} elements where {target.name} has {target.size}",
            "Use variables that were saved for the same records.",
        )
    if (twice := labels.repeated(source.coordinate)).size:
        raise YrepError(
            f"dimension {source.name} repeats the labels {listing(labels.as_text(twice))}, in another order",
            "Save the fit with one label for each element.",
        )
    if (found < 0).any():
        raise YrepError(
            f"dimension {source.name} lacks the labels {listing(labels.as_text(target.coordinate[found < 0]))}"
            f"; it has {listing(labels.as_text(source.coordinate))}",
            "Use variables that were saved for the same records.",
        )
    return found


def _paired_by_position(source: Axis, target: Axis, all_found: bool) -> bool:
    pair = (source, target)
    if np.array_equal(*labels.comparable(source.coordinate, target.coordinate)):
        return True
    if isinstance(source, Groups) or isinstance(target, Groups):
        return False
    if source.labels is None or target.labels is None or all(axis.numbered for axis in pair):
        return True
    if not all(axis.automatic for axis in pair) and any(axis.automatic and axis.numbered for axis in pair):
        return True
    # 0, 1, 2 beside names or dates is a default, but beside other numbers it may mean other records.
    numeric = all(axis.coordinate.dtype.kind in "iuf" for axis in pair)
    return not all_found and not numeric and any(axis.numbered for axis in pair)


def readings(source: Axes, target: Axes) -> list[tuple[int | None, ...]]:
    """Up to two ways to give each source axis its own target axis; None for a spare axis of one element.

    Axes pair by name. Those left over pair by size if a name is automatic, or else by their labels.
    """
    names = [axis.name for axis in target]
    taken = {names.index(axis.name) for axis in source if axis.name in names}
    choices: list[list[int | None]] = []
    for axis in source:
        if axis.name in names and sum(other.name == axis.name for other in source) == 1:
            choices.append([names.index(axis.name)])
        elif axis.size == 1 and axis.automatic:
            choices.append([None])
        else:
            choices.append([i for i, other in enumerate(target) if i not in taken and _alike(axis, other)])
    distinct = (
        reading
        for reading in itertools.product(*choices)
        if len(used := [i for i in reading if i is not None]) == len(set(used))
    )
    return list(itertools.islice(distinct, 2))


def _alike(first: Axis, second: Axis) -> bool:
    if first.size != second.size or isinstance(first, Unpaired) or isinstance(second, Unpaired):
        return False
    if not first.numbered and not second.numbered:
        return bool((labels.find(first.coordinate, second.coordinate) >= 0).all())
    grouped = isinstance(first, Groups) or isinstance(second, Groups)
    return not grouped and (first.automatic or second.automatic)


def locate(source: Axes, target: Axes, *, guess: bool = False) -> Ints | None:
    """For each element of `target`, the flat position of its value in an array over `source`.

    The result broadcasts against the target's shape. It is None unless the axes pair in exactly one way;
    `guess` takes the first of several, which keeps the order of the axes.
    """

    def along(dimension: int, positions: Ints) -> Ints:
        return positions.reshape([-1 if i == dimension else 1 for i in range(len(target))])

    if (by_row := _locate_by_row(source, target, guess)) is not None:
        return by_row
    handles: list[tuple[Axis, Ints]] = []
    for dimension, axis in enumerate(target):
        if isinstance(axis, Records):
            handles += [(part, along(dimension, axis.positions(i))) for i, part in enumerate(axis.parts)]
        else:
            handles.append((axis, along(dimension, np.arange(axis.size))))

    parts = unflattened(source)
    found: dict[int, Ints] = {}
    for i, axis in enumerate(parts):
        for dimension, other in enumerate(target):
            if isinstance(axis, Groups) and (codes := _group_of(other, axis)) is not None:
                found[i] = along(dimension, codes)
    left = [i for i in range(len(parts)) if i not in found]
    ways = readings(tuple(parts[i] for i in left), tuple(axis for axis, _ in handles))
    if not ways or (len(ways) > 1 and not guess):
        return None
    for i, chosen in zip(left, ways[0], strict=True):
        if chosen is not None:
            axis, positions = handles[chosen]
            groups = [each for each in (parts[i], axis) if isinstance(each, Groups)]
            # Under index_base, the values of a by= column are positions, and must not be matched as labels.
            if len(groups) == 2 or any(not each.by_label and not each.column for each in groups):
                return None
            found[i] = positions if parts[i] is axis else match_labels(parts[i], axis)[positions]
    flat = np.zeros((1,) * len(target), np.intp)
    for i, positions in found.items():
        flat = flat + positions * size(parts[i + 1 :])
    return flat


def _locate_by_row(source: Axes, target: Axes, guess: bool) -> Ints | None:
    """What was saved for the rows of the data serves each record that a row stands for."""
    records = target[0] if target else None
    if not (isinstance(records, Records) and records.origin):
        return None
    if any(isinstance(axis, Groups) or axis in records.parts for axis in unflattened(source)):
        return None
    base, rows = records.origin
    index = locate(source, (base, *target[1:]), guess=guess)
    return index if index is None or len(index) == 1 else index[rows]


def _group_of(axis: Axis, groups: Groups) -> Ints | None:
    """The group that each element of `axis` lies in, if it lies in one."""
    if axis is groups:
        return np.arange(groups.size)
    if groups.codes is None:
        return None
    if axis is groups.members:
        return groups.codes
    if isinstance(groups.members, Groups) and (inner := _group_of(axis, groups.members)) is not None:
        return groups.codes[inner]
    if isinstance(axis, Groups) and axis.members and (codes := _group_of(axis.members, groups)) is not None:
        return axis.constant_within(codes)
    return None


def is_identity(index: Ints, length: int) -> bool:
    return index.size == length and np.array_equal(index.ravel(), np.arange(length))
