"""What the names in an expression mean, and how the records are weighted and ordered."""

from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np

from yrep.errors import YrepError
from yrep.language.arrays import Floats, Ints, Mask
from yrep.language.axes import Axes, Axis, Groups, Records
from yrep.language.terms import Term

IndexBase = Literal["0", "1", "labels"] | None


@dataclass(frozen=True)
class Ordering:
    """The elements of an axis by series, and within a series in their order."""

    order: Ints
    series: Ints


class Scope(Protocol):
    @property
    def records(self) -> Records: ...

    @property
    def present(self) -> Mask | None:
        """False for the records whose outcome is missing."""

    @property
    def weights(self) -> Floats | None: ...

    @property
    def index_base(self) -> IndexBase: ...

    @property
    def selected(self) -> Term | None:
        """Which records a data set has, where that varies."""

    @property
    def event_seen(self) -> Term | None:
        """Which records are not right-censored, where some can be."""

    @property
    def line_axes(self) -> Axes | None:
        """In a line of a model, the axes of its groups."""

    def of_model(self, function: str, variable: Term) -> Term:
        """expected(y) and its kin."""

    def ordering(self) -> Ordering: ...

    def resolve(self, name: str, namespace: str) -> Term | None: ...

    def unknown(self, name: str, namespace: str) -> YrepError: ...


# A part of a line as it is on the training records, with their scope.
Trained = tuple[Term, Scope]


def ordering_of(axis: Axis, scope: Scope) -> Ordering:
    """Records follow the spec's `order` and `series`; any other axis is one series in its own order."""
    if axis is scope.records:
        if scope.weights is not None:
            raise YrepError(
                "rows that stand for several records have no order",
                "Remove `weights`, or the statistics that depend on order.",
            )
        if scope.selected is not None:
            raise YrepError(
                "selected records have no fixed order", "Remove the statistics that depend on order."
            )
        return scope.ordering()
    if isinstance(axis, Records) or (isinstance(axis, Groups) and axis.n_keys > 1):
        raise YrepError(
            "these values are not the outcome's records and have no single order",
            "Use the records, or group by one column.",
        )
    return Ordering(np.arange(axis.size), np.zeros(axis.size, np.intp))
