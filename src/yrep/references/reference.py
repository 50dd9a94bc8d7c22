"""What the checks need of a source of replicates."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from yrep.inputs.names import OutcomeScope
from yrep.inputs.outcomes import Outcome
from yrep.language.arrays import Floats
from yrep.language.axes import Groups
from yrep.language.terms import Term
from yrep.references.supply import Supply

# An outcome and the term of its replicated records, as files hold them.
SavedOutcome = tuple[Outcome, Term]


@dataclass(frozen=True)
class Reference:
    # The `reference` column.
    label: str
    # In words: what was kept, redrawn, refitted and assumed.
    account: Mapping[str, object]
    supply: Supply
    # Statistics are bound in these, one for each outcome.
    scopes: Sequence[OutcomeScope]
    # A bound term as it is for the replicates, in terms of the supply.
    replicated: Callable[[Term], Term]
    saved: Sequence[SavedOutcome]
    n_records: Mapping[str, int]
    outcome_notes: Mapping[str, Sequence[str]]
    # A bound term as it is for the data, but for the outcome, which stays a leaf.
    kept: Callable[[Term], Term] = lambda term: term
    # Refuses groups that the replicates cannot speak for.
    check_groups: Callable[[OutcomeScope, Sequence[Groups]], None] = lambda scope, groups: None
    notes: Sequence[str] = field(default=())
    # The height of a block, where random streams depend on it.
    height: int | None = None
    simulated: bool = False
    # Whether the saved parameters go with the replicates; a redrawn one does not.
    keeps_parameters: bool = True
    # Whether one worker must make the replicates, or does so fastest.
    serial: bool = False
    # Where the replicates are every possible data set: the probability of each, which can underflow to 0.
    weights: Floats | None = None
    # Whether the replicates keep some statistics of the data only up to the rounding error of a projection.
    projected: bool = False
