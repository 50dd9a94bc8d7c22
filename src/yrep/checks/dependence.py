"""Which records of a replicate depend on each other, given the saved draws, and which are not replicated."""

import numpy as np

from yrep.checks.predictions import Predictions, law_of
from yrep.inputs.names import OutcomeScope
from yrep.language import axes as axis_tools
from yrep.language import labels
from yrep.language.arrays import Ints, Mask
from yrep.language.axes import Groups
from yrep.references.reference import Reference

_PAIRS = 32
# Of the sides of their medians that two records fall on: about 0.4 between normal values.
_CORRELATED = 0.25


def _reach(scope: OutcomeScope) -> int:
    """How many records back the outcome's own line looks."""
    return int(scope.model.law(scope.outcome.name)[1].reach) if law_of(scope) else 0  # type: ignore[attr-defined]


def series_starts(scope: OutcomeScope) -> Mask:
    """The records that every simulated path takes from the data."""
    if not (reach := _reach(scope)):
        return np.zeros(scope.records.size, bool)
    from yrep.model.paths import ranks

    return ranks(scope.ordering()) < reach


def _move_together(predictions: Predictions) -> bool:
    """Whether neighbouring records are correlated over the replicates, as those of a whole path are."""
    scope, source = predictions.scope, predictions.uncensored or predictions.replicates
    if not source or scope.spec.weights:
        return False
    is_ordered = scope.spec.order or scope.spec.series
    order = scope.ordering().order if is_ordered else np.arange(min(source.n_records, _PAIRS + 1))
    pairs = np.column_stack([order[:-1], order[1:]])
    pairs = pairs[np.argsort(pairs.max(axis=1), kind="stable")[:_PAIRS]]
    sides = {}
    with np.errstate(all="ignore"):
        for at in np.unique(pairs).tolist():
            (draws,) = source.read(range(at, at + 1))
            side = np.sign(draws - np.median(draws))
            sides[at] = (side - side.mean()) / side.std()
        found = np.array([np.mean(sides[a] * sides[b]) for a, b in pairs.tolist()])
    found = found[np.isfinite(found)]
    return bool(found.size and np.median(found) > _CORRELATED + 1 / np.sqrt(source.n_draws))


def independent_units(reference: Reference, predictions: Predictions, from_prior: bool) -> Ints | None:
    """A unit for each of the scope's records, such that records of different units share nothing that is
    drawn afresh. None if every record is its own."""
    scope = predictions.scope
    outcome, spec, size = scope.outcome, scope.spec, scope.records.size
    one = np.zeros(size, np.intp)
    if outcome.replicates and from_prior:
        return one
    partitions = []
    law = law_of(scope)
    # Nothing says how stored replicates, or those of users' code, were made.
    if _reach(scope) or (not law and _move_together(predictions)):
        partitions.append(scope.ordering().series if spec.series else one)
    if law and law.event_ndim:
        partitions.append(np.arange(size) // axis_tools.size(scope.records.parts[-law.event_ndim :]))
    model = getattr(scope, "model", None)
    drawn = reference.replicated(scope.leaf(outcome)).inputs if model else ()
    for name in sorted(source.name for source in drawn if source.role == "random"):
        assert model
        if name not in model.lines or name in model.scopes:
            continue
        own, _, axes = model.law(name)
        first = axes[0] if axes and len(axes) > own.event_ndim else None
        if isinstance(first, Groups) and first.members is scope.records and first.codes is not None:
            partitions.append(first.codes)
        elif first is not scope.records:
            return one
    for codes in partitions:
        if all(labels.nested(other, codes) for other in partitions):
            return codes if len(np.unique(codes)) < size else None
    return one if partitions else None
