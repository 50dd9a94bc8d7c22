"""One outcome's log-likelihood, laid over the units that can be left out: its records, or its vectors."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from yrep.checks.predictions import record_ids
from yrep.errors import YrepError, listing
from yrep.inputs.matching import are_first
from yrep.inputs.names import OutcomeScope
from yrep.inputs.variables import Variable
from yrep.language import axes as axis_tools
from yrep.language import labels
from yrep.language.arrays import Array, Ints, Mask
from yrep.language.axes import Records
from yrep.language.terms import Input, Term, gather, supplied
from yrep.references.supply import Supply

if TYPE_CHECKING:
    from yrep.model.setting import Setting

_TIMES = ("time", "date", "year", "month", "week", "day")


@dataclass(frozen=True, eq=False)
class Likelihood:
    scope: OutcomeScope
    # The dimensions of the units, and the unit of each record.
    units: Records
    unit_of: Ints
    # False for a unit that is missing or starts a series.
    scored: Mask
    # What the fit was fitted by, whose reciprocal is the importance ratio: (draws, units).
    fitted: Term
    # Where `fitted` is only a saved variable: that, and the position of each unit in it.
    stored: Variable | None = None
    positions: Ints | None = None
    # The density that is scored, where that is another.
    target: Term | None = None
    # For each record, whether its score is a density and not a probability. None without a model.
    has_density: Mask | bool | None = None
    # For each record, where the model's recording law censors.
    censored: Mask | None = None
    looks_back: bool = False
    notes: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.scope.outcome.name

    @property
    def is_vector(self) -> bool:
        return self.units.size < self.scope.records.size

    @property
    def is_series(self) -> bool:
        spec, parts = self.scope.spec, self.units.parts
        in_time = any(part.coordinate.dtype.kind == "M" or part.name.casefold() in _TIMES for part in parts)
        return bool(self.looks_back or spec.order or spec.heldout.unit == "future" or in_time)

    @property
    def alike(self) -> object:
        """What outcomes have in common if their units are the same records."""
        return id(self.scope.columns), self.units.size

    @property
    def labels(self) -> Array:
        scope, parts = self.scope, self.units.parts
        if not self.is_vector:
            found = record_ids(scope.columns, scope.spec)
        elif scope.spec.id:
            found = self.by_unit(record_ids(scope.columns, scope.spec), "the `id`")
        else:
            found = labels.joined([part.coordinate[self.units.positions(i)] for i, part in enumerate(parts)])
        if are_first(found).all():
            return found
        twice = labels.repeated(found)
        if scope.spec.id:
            problem = (
                f"more than one record of `{self.name}` has the {'/'.join(scope.spec.id)} {listing(twice)}"
            )
            raise YrepError(problem, "Name columns that tell them apart.", where=scope.spec.where("id"))
        return np.arange(self.units.size).astype(str)

    def noting(self, note: str) -> "Likelihood":
        return replace(self, notes=(*self.notes, note))

    def by_unit(self, values: Array, what: str) -> Array:
        """A value for each unit, from one for each record."""
        result = np.empty(self.units.size, values.dtype)
        result[self.unit_of] = values
        if not np.array_equal(result[self.unit_of], values, equal_nan=values.dtype.kind in "fM"):
            raise YrepError(
                f"{what} differs within one vector of `{self.name}`, which has one log-likelihood",
                "Name a column with one value for each vector.",
            )
        return result


def likelihood_of(
    scope: OutcomeScope,
    stored: Variable | None,
    setting: "Setting | None",
    supply: Supply,
    scores_model: bool,
) -> Likelihood:
    """`supply` has the stored variable under its path."""
    name, spec = scope.outcome.name, scope.spec
    found = _stored(scope, stored) if stored else None
    if setting and name in spec.model:
        from yrep.commands.leaving_out.modelled import with_model

        found = with_model(found, setting, name, supply, scores_model)
    elif found:
        if setting and setting.steps[name]:
            found = found.noting("the recording steps are not applied to the stored log-likelihood")
        if spec.weights:
            found = found.noting(
                "the stored log-likelihood is taken to be of one record, not times its weight"
            )
    assert found
    if scope.weights is not None:
        if found.is_vector:
            problem = f"`weights` cannot repeat the vectors of `{name}`"
            raise YrepError(problem, "Save the fit with one row for each.", where=spec.where("weights"))
        found = replace(found, scored=found.scored & (scope.weights > 0))
    if not found.scored.any():
        raise YrepError(f"no record of `{name}` can be scored", "Give records that are complete.")
    return found


def laid_over(scope: OutcomeScope, term: Term, positions: Ints) -> Likelihood:
    """Each unit has the element of `term` at its position. A vector's components are its last dimensions."""
    records, n_units = scope.records, len(positions)
    length = max(n for n in range(len(records.parts) + 1) if axis_tools.size(records.parts[:n]) <= n_units)
    units = records if n_units == records.size else Records.of(records.parts[:length])
    unit_of = np.arange(records.size) // (records.size // n_units)
    present = np.ones(records.size, bool) if scope.present is None else scope.present
    complete = np.asarray(present.reshape(n_units, -1).all(axis=1))
    return Likelihood(scope, units, unit_of, complete, gather(term, positions, (units,)))


def _stored(scope: OutcomeScope, variable: Variable) -> Likelihood:
    records, name = scope.records, scope.outcome.name
    problem = f"{variable.describe()} does not pair with the records of `{name}`, of shape "
    problem += axis_tools.describe((records,))
    remedy = (
        "Save one log-likelihood for each record. If the dimensions are the same, name them under `dims:` in "
        f"the spec. To score it without the data, set `observed: other` and `log_likelihood: {variable.name}`."
    )
    try:
        certain = axis_tools.locate(variable.axes, (records,))
        index = axis_tools.locate(variable.axes, (records,), guess=True) if certain is None else certain
    except YrepError as error:
        raise YrepError(f"{problem}: {error.problem}", error.remedy) from None
    if index is None or variable.width < min(2, records.size):
        raise YrepError(problem, remedy)
    index = np.broadcast_to(index, records.size)
    positions, unit_of = labels.factorize(index, sort=False)
    if len(positions) != variable.width or (np.diff(unit_of) < 0).any():
        raise YrepError(problem, remedy)
    term = supplied(Input("parameter", variable.path), variable.axes)
    found = replace(laid_over(scope, term, positions), stored=variable, positions=positions)
    if certain is None:
        return found.noting(f"the dimensions of {variable.name} are paired in their order, for want of names")
    return found
