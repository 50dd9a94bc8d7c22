"""Which records of a replicate depend on each other, given the saved draws, and which are not replicated."""

import numpy as np

from yrep.checks.predictions import law_of
from yrep.inputs.names import OutcomeScope
from yrep.language import axes as axis_tools
from yrep.language.arrays import Ints, Mask
from yrep.language.axes import Groups
from yrep.references.reference import Reference


def _reach(scope: OutcomeScope) -> int:
    """How many records back the outcome's own line looks."""
    return int(scope.model.law(scope.outcome.name)[1].reach) if law_of(scope) else 0  # type: ignore[attr-defined]


def series_starts(scope: OutcomeScope) -> Mask:
    """The records that every simulated path takes from the data."""
    if not (reach := _reach(scope)):
        return np.zeros(scope.records.size, bool)
    from yrep.model.paths import ranks

    return ranks(scope.ordering()) < reach


def independent_units(reference: Reference, scope: OutcomeScope, from_prior: bool) -> Ints | None:
    """A unit for each record, such that records of different units share nothing that is drawn afresh.
    None if every record is its own."""
    outcome, spec, size = scope.outcome, scope.spec, scope.records.size
    one = np.zeros(size, np.intp)
    if outcome.replicates and from_prior:
        return one
    partitions = []
    law = law_of(scope)
    # Stored replicates of a series, and those of users' code, may be whole paths.
    if _reach(scope) or (not law and (spec.order or spec.series)):
        partitions.append(scope.ordering().series)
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
        if all(_nested(other, codes) for other in partitions):
            return codes if len(np.unique(codes)) < size else None
    return one if partitions else None


def _nested(inner: Ints, outer: Ints) -> bool:
    of_inner = np.zeros(inner.max() + 1, np.intp)
    of_inner[inner] = outer
    return bool((of_inner[inner] == outer).all())
