"""Names in the presence of a model."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any, Protocol

from yrep.errors import YrepError
from yrep.inputs.expansion import ExpandedColumns
from yrep.inputs.names import OutcomeScope
from yrep.inputs.outcomes import Outcome
from yrep.inputs.variables import Variable
from yrep.language import axes as axis_tools
from yrep.language.alignment import on_axis
from yrep.language.axes import Axes, Axis, Groups
from yrep.language.terms import Term
from yrep.model import levels
from yrep.spec.spec import Spec


class Definitions(Protocol):
    lines: dict[str, Any]
    prior: bool
    shapes: Any
    redrawn: Any

    def variable(self, name: str) -> Term: ...

    def level(self, group: str, scope: "ModelScope") -> Axis: ...


class ModelScope(OutcomeScope):
    def __init__(
        self,
        model: Definitions,
        outcome: Outcome,
        outcomes: Sequence[Outcome],
        parameters: dict[str, Variable],
        spec: Spec,
    ) -> None:
        super().__init__(outcome, outcomes, parameters, spec)
        self.model = model
        # What the recording law adds.
        self.censored: Term | None = None
        self.markers: Collection[str] = ()
        self.functions: Callable[[str, Term], Term | None] = lambda function, variable: None

    def resolve(self, name: str, namespace: str) -> Term | None:
        if name == "censored" and not namespace and self.censored is not None:
            return self.censored
        term = super().resolve(name, namespace)
        if term and term.column in self.markers:
            raise YrepError(
                f"`{term.column}` says which of the observed records were censored, and a replicate has its own",
                "Write `censored` or `not censored`; km(y, t) allows for censoring by itself.",
            )
        return term

    def knows(self, name: str) -> bool:
        return (
            name == "y"
            or name in self.outcomes
            or name in self.parameters
            or bool(self.columns.get_loosely(name))
        )

    def _in_model(self, name: str) -> bool:
        return name in self.model.lines and not self.columns.is_observed(name)

    def parameter(self, name: str) -> Term:
        if name in self.model.lines:
            return self.model.variable(name)
        term = self.saved(name)
        if self.model.redrawn and term.axes:
            return term.noting(f"{name} has no line in the model, so it keeps its saved value on both sides")
        return term

    def saved(self, name: str) -> Term:
        term = super().parameter(name)
        columns = self.columns
        if (
            isinstance(columns, ExpandedColumns)
            and columns.n_population
            and on_axis(term, columns.base.records)
        ):
            raise YrepError(
                f"`{name}` is saved only for the selected records", "Give it a line in the model."
            )
        return term

    def unknown(self, name: str, namespace: str, defined: Iterable[str] = ()) -> YrepError:
        if name in self.spec.parameters and self.model.prior and namespace != "data":
            return YrepError(
                f"`{name}` has no line in the model, and `prior` does not read `parameters`",
                f"Add a line such as {name} = 1, or {name} ~ normal(0, 1).",
            )
        if self.model.prior and name in self.model.shapes and namespace != "data":
            return YrepError(
                f"`{name}` has no prior in the model",
                f"Add a line such as {name} ~ normal(0, 1); or set `replicates:` to use stored prior replicates.",
            )
        return super().unknown(name, namespace, self.model.lines)

    def of_model(self, function: str, variable: Term) -> Term:
        return self.functions(function, variable) or super().of_model(function, variable)


class LineScope:
    """The scope of one line of the model. In that of an effect, names are taken at the level of its group."""

    # A model describes every record, whether or not it is then recorded.
    selected = event_seen = present = None

    def __init__(self, scope: ModelScope, own: Axes, square: bool) -> None:
        self._scope, self.line_axes, self._square = scope, own, square
        self.records, self.weights, self.index_base = scope.records, scope.weights, scope.index_base
        self.ordering, self.unknown, self.of_model = scope.ordering, scope.unknown, scope.of_model

    def resolve(self, name: str, namespace: str) -> Term | None:
        term = self._scope.resolve(name, namespace)
        if term and term.dimension and axis_tools.locate(term.axes, (self.records,)) is None:
            groups = self._scope.model.level(name, self._scope)
            if isinstance(groups, Groups) and groups.size == term.dimension.size:
                term = replace(term, axes=(groups,))
        for level in self.line_axes:
            if term and (len(self.line_axes) == 1 or term.column == getattr(level, "column", None)):
                return levels.lifted(term, level, self._scope, self._square)
        return term
