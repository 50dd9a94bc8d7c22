"""A saved variable: its axes, and its bytes behind one interface whatever holds them."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol
from weakref import WeakValueDictionary

import numpy as np

from yrep.errors import YrepError
from yrep.inputs.decoding import decode
from yrep.language.arrays import Array
from yrep.language.axes import Axes, Axis, describe

Box = tuple[slice, ...]
_LONG_LABELS = 1 << 18
# Each group of a fit has its own copy of the records' labels. As one axis, they are held once and need no pairing.
_long_axes: WeakValueDictionary[tuple[Any, ...], Axis] = WeakValueDictionary()


class Store(Protocol):
    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype[Any]: ...

    @property
    def chunks(self) -> tuple[int, ...] | None:
        """The shape of the pieces that can only be read whole; None if any part is as cheap as its size."""

    def read(self, box: Box, out: Array | None = None) -> Array:
        """The undecoded values of a box, which is safe from any thread. `out` may receive them."""


@dataclass(frozen=True)
class ArrayStore:
    array: Array
    chunks = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.array.dtype

    def read(self, box: Box, out: Array | None = None) -> Array:
        return np.asarray(self.array[box])


def whole(shape: tuple[int, ...]) -> Box:
    return tuple(slice(0, length) for length in shape)


def extent(box: Box) -> tuple[int, ...]:
    return tuple(side.stop - side.start for side in box)


def tile(chunks: Sequence[int], shape: Sequence[int], n_values: int) -> tuple[int, ...]:
    """As many whole chunks as hold about `n_values`, the last dimensions filled first."""
    sides = [max(side, 1) for side in chunks]
    for at in reversed(range(len(sides))):
        sides[at] = min(sides[at] * max(1, n_values // math.prod(sides)), max(shape[at], 1))
    return tuple(sides)


def pieces(box: Box, chunks: tuple[int, ...]) -> Iterator[tuple[Box, Box]]:
    """The parts of a box that lie in one chunk each: in the variable, and relative to the box."""
    sides = [
        [
            slice(max(start, side.start), min(start + length, side.stop))
            for start in range(side.start - side.start % length, side.stop, length)
        ]
        for side, length in zip(box, chunks, strict=True)
    ]
    for piece in itertools.product(*sides):
        yield (
            piece,
            tuple(slice(p.start - b.start, p.stop - b.start) for p, b in zip(piece, box, strict=True)),
        )


@dataclass(frozen=True, eq=False)
class Variable:
    name: str
    group: str
    dims: tuple[str, ...]
    store: Store
    # The axis of a dimension; labels are read only when they are asked for.
    axis_of: Callable[[str, int], Axis] = Axis
    attrs: Mapping[str, Any] = field(default_factory=dict)
    # Whether it labels other variables, and so is neither an outcome nor a parameter.
    is_coordinate: bool = False

    @property
    def path(self) -> str:
        return f"{self.group}/{self.name}" if self.group else self.name

    @cached_property
    def draw_dims(self) -> tuple[int, ...]:
        """The positions of the chain dimension, if there is one, and of the draw dimension."""
        folded = [dim.lower() for dim in self.dims]
        draw = next((name for name in ("draw", "sample") if name in folded), None)
        if draw is None or (draw == "sample" and self.group in ("", "observed_data", "constant_data")):
            return ()
        return tuple(folded.index(name) for name in ("chain", draw) if name in folded)

    @cached_property
    def value_dims(self) -> tuple[int, ...]:
        return tuple(i for i in range(len(self.dims)) if i not in self.draw_dims)

    @cached_property
    def axes(self) -> Axes:
        """The axes of one draw."""
        return tuple(self.axis(i) for i in self.value_dims)

    @property
    def chain_and_draw(self) -> tuple[Axis, Axis]:
        *chain, draw = (self.axis(i) for i in self.draw_dims)
        return chain[0] if chain else Axis("chain", 1), draw

    @property
    def width(self) -> int:
        return math.prod(self.store.shape[i] for i in self.value_dims)

    @property
    def n_draws(self) -> int:
        return math.prod(self.store.shape[i] for i in self.draw_dims)

    @property
    def is_numeric(self) -> bool:
        return self.store.dtype.kind in "biuf"

    @property
    def is_parameter(self) -> bool:
        """Stan saves replicates and the log-likelihood among the parameters."""
        generated = self.group.endswith("predictive") or self.name.endswith(("_rep", "yrep", "log_lik"))
        return self.is_numeric and not generated

    def axis(self, dimension: int) -> Axis:
        return self.axis_of(self.dims[dimension], self.store.shape[dimension])

    def describe(self) -> str:
        return self.path + describe(tuple(map(Axis, self.dims, self.store.shape)))

    def load(self) -> Array:
        """All the values, decoded."""
        return decode(self.store.read(whole(self.store.shape)), self.attrs)

    def renamed(self, names: tuple[str, ...]) -> "Variable":
        """With other names for the axes of one draw. A new name has no labels, so it pairs by position."""
        if len(names) != len(self.value_dims):
            raise YrepError(
                f"`dims` gives {len(names)} names to {self.describe()}",
                "Name each of its dimensions, other than chain and draw.",
            )
        new = dict(zip(self.value_dims, names, strict=True))
        dims = tuple(new.get(i, dim) for i, dim in enumerate(self.dims))
        kept = {dim for dim, old in zip(dims, self.dims, strict=True) if dim == old}
        return replace(
            self, dims=dims, axis_of=lambda dim, n: (self.axis_of if dim in kept else Axis)(dim, n)
        )


def _labelled(coordinate: Variable, size: int) -> Axis:
    raw = coordinate.store.read(whole(coordinate.store.shape))
    if raw.nbytes < _LONG_LABELS or raw.dtype.kind not in "iufSU":
        return Axis(coordinate.name, size, decode(raw, coordinate.attrs)[:size])
    from hashlib import sha256

    content = sha256(np.ascontiguousarray(raw).view(np.uint8).data).digest()
    key = (coordinate.name, size, raw.dtype, repr(coordinate.attrs), content)
    if (axis := _long_axes.get(key)) is None:
        axis = _long_axes[key] = Axis(coordinate.name, size, decode(raw, coordinate.attrs)[:size])
    return axis


class Group(Mapping[str, Variable]):
    """The variables of one NetCDF group, which share their axes."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._variables: dict[str, Variable] = {}
        self._axes: dict[tuple[str, int], Axis] = {}
        # Coordinates that a parent group holds.
        self.inherited: Mapping[str, Variable] = {}

    def add(
        self, name: str, dims: tuple[str, ...], store: Store, attrs: Mapping[str, Any], auxiliary: bool
    ) -> None:
        if store.dtype == "S1" and dims and (dims[-1].startswith("string") or "_Encoding" in attrs):
            characters = np.ascontiguousarray(store.read(whole(store.shape)))
            dims, store = dims[:-1], ArrayStore(characters.view(f"S{store.shape[-1]}")[..., 0])
        is_coordinate = auxiliary or dims == (name,)
        self._variables[name] = Variable(name, self.name, dims, store, self.axis, attrs, is_coordinate)

    def axis(self, dim: str, size: int) -> Axis:
        if (dim, size) not in self._axes:
            coordinate = self._variables.get(dim) or self.inherited.get(dim)
            # An unlimited dimension can be longer than a variable along it.
            usable = coordinate and coordinate.dims == (dim,) and coordinate.store.shape[0] >= size
            self._axes[dim, size] = _labelled(coordinate, size) if coordinate and usable else Axis(dim, size)
        return self._axes[dim, size]

    def __getitem__(self, name: str) -> Variable:
        return self._variables[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._variables)

    def __len__(self) -> int:
        return len(self._variables)
