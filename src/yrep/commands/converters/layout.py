"""From the flat columns of a table of draws, such as `theta.2.1` or `r[A,Intercept]`, to arrays."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from yrep.commands.converters.contents import numbered
from yrep.errors import YrepError
from yrep.language import axes as axis_tools
from yrep.language import labels
from yrep.language.arrays import Array, Floats, Ints
from yrep.language.axes import Axes, Axis

# A column's variable, and its index along each dimension.
Element = tuple[str, tuple[str, ...]]
Notation = Callable[[str], Element]

_POSITION = re.compile(r"0|[1-9][0-9]{0,17}")
_MANGLED = re.compile(r"(.+?)((?:\.[0-9]+)+)\.|([^.]+)\.(.+)\.")


def stan_element(column: str) -> Element:
    """`a.2.1`. A complex number ends in `.real` or `.imag`; the parts of a tuple, `t.1:2.3`, are variables."""
    name, *indices = column.split(".")
    if ":" in column:
        name += "".join(re.findall(r":\d+", column[len(name) :]))
        indices = [index.partition(":")[0] for index in indices]
    return name, tuple(indices)


def r_element(column: str) -> Element:
    """`a[2,1]`, or `a.2.1.` where R's read.csv or data.frame has mangled it."""
    if column in ("(Intercept)", "X.Intercept."):
        return "Intercept", ()
    name, _, inside = column.partition("[")
    if name and inside.endswith("]"):
        # A term such as poly(x, 2) has commas of its own.
        return name, tuple(map(str.strip, re.split(r",(?![^()]*\))", inside[:-1])))
    if match := _MANGLED.fullmatch(column):
        inside = match[4] or match[2][1:]
        # Two dots in a row come from within one label.
        return match[1] or match[3], (inside,) if "" in inside.split(".") else tuple(inside.split("."))
    return column, ()


@dataclass(frozen=True)
class Layout:
    name: str
    axes: Axes
    # The column of each element in C order, or -1 where there is none.
    columns: Ints

    @property
    def n_absent(self) -> int:
        return int((self.columns < 0).sum())

    def take(self, rows: Floats) -> Floats:
        values = rows.take(self.columns, axis=1)
        values[:, self.columns < 0] = np.nan
        return values.reshape(len(rows), *axis_tools.shape(self.axes))


def layouts(columns: Sequence[str], notation: Notation) -> list[Layout]:
    """Elements are placed by their indices, so the order of the columns does not matter."""
    elements = [notation(column) for column in columns]
    members: dict[str, list[int]] = {}
    for at, (name, _) in enumerate(elements):
        members.setdefault(name, []).append(at)
    found = []
    for name, places in members.items():
        array = _array(name, [elements[at][1] for at in places], np.array(places))
        found += [array] if array else [Layout(columns[at], (), np.array([at])) for at in places]
    return found


def _array(name: str, indices: list[tuple[str, ...]], places: Ints) -> Layout | None:
    """None for columns that make no array, which then stay separate variables."""
    if len(set(map(len, indices))) > 1:
        return None
    texts = list(zip(*indices, strict=True))
    numeric = [all(map(_POSITION.fullmatch, each)) for each in texts]
    keys = [
        np.array(each, np.int64 if is_numeric else str)
        for each, is_numeric in zip(texts, numeric, strict=True)
    ]
    # Beside a text index, as in brms's r_subject[308,Intercept], numbers are labels too.
    for read in (_as_positions, _as_labels) if all(numeric) else (_as_labels,):
        sides = [read(key) for key in keys]
        shape = [size for size, _, _ in sides]
        if math.prod(shape) <= 16 * len(places) + 100:
            break
    else:
        return None
    columns = np.full(shape, -1)
    columns[tuple(positions for _, positions, _ in sides) or ...] = places if sides else places[0]
    if (columns >= 0).sum() < len(places):
        raise YrepError(f"two columns hold the same element of `{name}`", "Keep one of them.")
    axes = tuple(
        numbered(f"{name}_dim_{i}", size) if names is None else Axis(f"{name}_dim_{i}", size, names)
        for i, (size, _, names) in enumerate(sides)
    )
    return Layout(name, axes, columns.ravel())


def _as_positions(key: Array) -> tuple[int, Ints, Array | None]:
    positions = key - min(int(key.min()), 1)
    return int(positions.max()) + 1, positions, None


def _as_labels(key: Array) -> tuple[int, Ints, Array | None]:
    levels, positions = labels.factorize(key, sort=False)
    return len(levels), positions, levels
