"""Bound expressions: a graph of array operations whose constant parts are already computed.

The value of a term has the shape (draws, *axes); a value that all draws share has one row.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from yrep.errors import YrepError
from yrep.language import axes as axis_tools
from yrep.language.arrays import Array, Ints, Mask
from yrep.language.axes import Axes, Axis

# A condition is an array of bools, or of 0, 1 and NaN where it cannot be decided.
Kind = Literal["number", "condition", "text", "date", "distribution", "internal"]
Role = Literal[
    "parameter",
    "stored",
    "random",
    "outcome",
    "unrecorded",
    "censored",
    "right_censored",
    "selected",
    "redrawn",
]


class Input(NamedTuple):
    """A leaf of the graph.

    A block of draws supplies the roles `parameter`, `stored` and `random`. The others differ between the
    data and the replicates, and each side substitutes its own term for them.
    """

    role: Role
    name: str


@dataclass(frozen=True, eq=False)
class Term:
    axes: Axes = ()
    kind: Kind = "number"
    value: Any = None
    function: Callable[..., Any] | None = None
    arguments: tuple["Term", ...] = field(default=(), repr=False)
    inputs: frozenset[Input] = frozenset()
    # False where an element is left out in every draw: a missing outcome, or a lag before the start.
    valid: Mask | None = None
    # Whether rounding error in the arguments passes into the value; it does not pass a comparison.
    smooth: bool = True
    # Set where the function works on any subset of the records: the ufunc's name, or "function".
    pointwise: str = ""
    # If this is lag(x, k): k, and the record that each one looks back to.
    shift: tuple[int, Ints] | None = field(default=None, repr=False)
    # How many records back it looks, through all its lags.
    reach: int = 0
    # The name of the column that this is.
    column: str = ""
    # Whether the values were stored as float32.
    single: bool = False
    # The labels of its codes: the bins of cut(), or the categories of an outcome.
    levels: tuple[str, ...] | None = None
    # The dimension whose coordinate this is.
    dimension: Axis | None = None
    # The term and flat positions that this one is looked up from.
    lookup: tuple["Term", Ints] | None = field(default=None, repr=False)
    # For an index of withheld records, the values that it had in training, which say how it is read.
    trained: Array | None = field(default=None, repr=False)
    about: str = ""
    notes: tuple[str, ...] = ()

    @property
    def constant(self) -> bool:
        return not self.inputs

    @property
    def only_reshapes(self) -> bool:
        """Whether this is its argument, laid over other axes in the same order."""
        return getattr(self.function, "func", None) is _reshape

    def uses(self, role: str) -> bool:
        return any(source.role == role for source in self.inputs)

    def noting(self, note: str) -> "Term":
        return replace(self, notes=(*self.notes, note))


def constant(values: Any, axes: Axes = (), **details: Any) -> Term:
    array = np.asarray(values).reshape(1, *axis_tools.shape(axes))
    kinds: dict[str, Kind] = {"U": "text", "M": "date", "b": "condition"}
    kind = kinds.get(array.dtype.kind, "number")
    return Term(axes, kind, array, single=array.dtype == np.float32, **details)


def supplied(source: Input, axes: Axes, **details: Any) -> Term:
    return Term(axes, inputs=frozenset([source]), **details)


def computed(
    function: Callable[..., Any], arguments: Sequence[Term], axes: Axes, kind: Kind = "number", **details: Any
) -> Term:
    """Apply a function now if its arguments are constant, and otherwise to each block."""
    inputs = frozenset[Input]().union(*(argument.inputs for argument in arguments))
    notes = tuple(dict.fromkeys(note for argument in arguments for note in argument.notes))
    details = {"reach": max((argument.reach for argument in arguments), default=0), **details}
    if inputs:
        return Term(axes, kind, None, function, tuple(arguments), inputs, notes=notes, **details)
    with np.errstate(all="ignore"):
        value = function(*(a.value for a in arguments))
    # A distribution cannot be sliced, so it stays ready to be built again for a few records.
    if kind == "distribution":
        details |= {"function": function, "arguments": tuple(arguments)}
    return Term(axes, kind, value, notes=notes, **details)


def all_valid(masks: Iterable[Mask | None]) -> Mask | None:
    result = None
    for mask in masks:
        if mask is not None:
            result = mask if result is None else result & mask
    return result


def gather(term: Term, index: Ints, axes: Axes) -> Term:
    """The elements of a term at flat positions, laid out over other axes."""
    if term.lookup and term.valid is None and term.notes == term.lookup[0].notes:
        term, earlier = term.lookup
        index = earlier.ravel()[index]
    if axis_tools.is_identity(index, axis_tools.size(term.axes)):
        function, lookup = partial(_reshape, shape=index.shape), None
    else:
        function, lookup = partial(_take, index=index), (term, index)
    valid = None if term.valid is None else function(term.valid)
    kept = {name: getattr(term, name) for name in ("single", "levels", "dimension", "about", "column")}
    return computed(function, [term], axes, term.kind, valid=valid, lookup=lookup, **kept)


def _reshape(values: Array, shape: tuple[int, ...]) -> Array:
    return values.reshape(len(values), *shape)


def _take(values: Array, index: Ints) -> Array:
    return values.reshape(len(values), -1).take(index, axis=1)


def as_floats(values: Array) -> Array:
    """Numbers as they are, conditions as 0 and 1, and dates as days since 1970."""
    if values.dtype.kind == "M":
        return np.asarray((values - np.datetime64("1970-01-01")) / np.timedelta64(1, "D"))
    return values.astype(np.float64, copy=False)


def numeric(term: Term) -> Term:
    """A term as float64, which is what all arithmetic is done in."""
    if term.kind == "text":
        raise YrepError(
            f"a number is needed, but {term.about or 'this is text'}",
            'Compare text with == or !=, as in g == "a", or group by it with by=.',
        )
    if term.kind == "number" and not term.constant:
        return term
    details: dict[str, Any] = {
        "valid": term.valid,
        "single": term.single,
        "smooth": False,
        "pointwise": "function",
    }
    return computed(as_floats, [term], term.axes, **details)


def fixed_number(term: Term, what: str) -> float:
    if not term.constant or term.axes or term.kind != "number" or np.isnan(term.value[0]):
        raise YrepError(f"{what} must be one fixed number", "Write the number itself.")
    return float(term.value[0])


def fixed_integer(term: Term, what: str, least: float = -np.inf) -> int:
    number = fixed_number(term, what)
    if not (number.is_integer() and number >= least and abs(number) < 2**53):
        wanted = "a whole number" + (f" from {least} up" if np.isfinite(least) else "")
        raise YrepError(f"{what} is {number:g}", f"Give {wanted}.")
    return int(number)


def in_order(terms: Iterable[Term]) -> list[Term]:
    """Every term that these need, each after its arguments."""
    done: dict[Term, None] = {}
    pending = [(term, False) for term in reversed(list(terms))]
    while pending:
        term, ready = pending.pop()
        if ready:
            done[term] = None
        elif term not in done:
            pending += [(term, True), *((argument, False) for argument in reversed(term.arguments))]
    return list(done)


class Substitution:
    """Rewrites terms with other terms in place of some leaves. What uses none of those stays shared."""

    def __init__(self, replacement: Callable[[Input], Term | None], again: bool = True) -> None:
        """With `again`, a replacement is itself rewritten."""
        self._replacement, self._again = replacement, again
        self._new: dict[Term, Term] = {}

    def __call__(self, root: Term) -> Term:
        new = self._new
        for term in [] if root in new else in_order([root]):
            if term not in new:
                new[term] = self._rewritten(term)
        return new[root]

    def _rewritten(self, term: Term) -> Term:
        if term.function is None:
            replacement = self._replacement(min(term.inputs)) if term.inputs else None
            return self(replacement) if replacement and self._again else replacement or term
        arguments = tuple(self._new[argument] for argument in term.arguments)
        if arguments == term.arguments:
            return term
        kept = {name: getattr(term, name) for name in ("valid", "smooth", "pointwise", "shift", "reach")}
        return computed(term.function, arguments, term.axes, term.kind, **kept)


def substitute(term: Term, leaf: Input, value: Term) -> Term:
    return Substitution({leaf: value}.get, again=False)(term)
