"""A fit that is ready for leave-one-out: whatever is wrong with it or with the spec has been refused."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from yrep.checks.replication import Tap
from yrep.commands.leaving_out.likelihood import likelihood_of
from yrep.commands.leaving_out.outcomes import Search
from yrep.engine.blocks import blocks_of
from yrep.errors import YrepError
from yrep.forecasts.group_labels import add_labels
from yrep.forecasts.selection import given_selection
from yrep.inputs.draws import evenly_spaced, pair_draws
from yrep.inputs.finding import POSTERIOR
from yrep.inputs.fit import Fit
from yrep.inputs.names import OutcomeScope
from yrep.inputs.outcomes import Outcome
from yrep.inputs.tables import Table
from yrep.language.arrays import Ints
from yrep.language.program import Program
from yrep.references.reference import Reference
from yrep.references.stored import examine, stored_reference
from yrep.references.supply import Supply
from yrep.spec.spec import Spec

if TYPE_CHECKING:
    from yrep.model.setting import Setting


@dataclass(frozen=True)
class Replicates:
    reference: Reference
    # The position of each replicate's draw among those that are weighted.
    draws: Ints


class BoundFit:
    def __init__(
        self, fit: Fit, spec: Spec, tables: Sequence[Table], scores_model: bool, by: str | None = None
    ) -> None:
        """With `scores_model`, the density that is scored is the model's, though another be stored."""
        self.fit, self._stride = fit, spec.draw_stride
        search = Search(fit, spec, tables)
        self.outcomes, self.notes, self.lacking = search.outcomes, search.notes, search.lacking
        stored = list(search.stored.values())
        generated = [*stored, *(outcome.replicates for outcome in self.outcomes)]
        self.sampled = [each for each in search.finder.parameters.values() if each not in generated]
        for variable in stored:
            if not variable.n_draws * variable.width:
                raise YrepError(f"{variable.describe()} is empty", "Save it again, with its values.")
        leader = min(stored or self.sampled, key=lambda variable: variable.n_draws)
        is_thinned = any(each.n_draws > leader.n_draws for each in self.sampled)
        # The fitted effects stay.
        spec = replace(spec, regenerate=(), draw_stride=spec.draw_stride if is_thinned else None)
        self.spec = spec = given_selection(spec, (outcome.name for outcome in self.outcomes))
        parameters = dict(search.finder.parameters)
        if by:
            dimensions = {axis.name: axis for each in self.sampled for axis in each.axes}
            groups = [by, *(group.name for line in spec.model.values() for group in line.groups)]
            for outcome, group in product(self.outcomes, groups):
                add_labels(outcome.columns, group, dimensions.get(group), spec.index_base, is_index=True)
        # Using a draw twice adds nothing to an importance sample.
        chosen = evenly_spaced(leader.n_draws, min(spec.n_rep or leader.n_draws, leader.n_draws))
        self.supply = Supply(leader, chosen, (), parameters | {each.path: each for each in stored}, spec)

        self.setting: Setting | None = None
        self.verification: dict[str, object] = {}
        scopes: list[OutcomeScope] = [OutcomeScope(o, self.outcomes, parameters, spec) for o in self.outcomes]
        if spec.model or spec.recording or spec.simulate:
            from yrep.commands.leaving_out.one_step import GivenData
            from yrep.model import setting

            self.setting = setting.Setting(spec, self.outcomes, parameters, parameters, False, GivenData)
            scopes = list(self.setting.model.scopes.values())
        for scope in scopes:
            scope.check()
        self.likelihoods = [
            likelihood_of(s, search.stored.get(s.outcome.name), self.setting, self.supply, scores_model)
            for s in scopes
        ]
        if self.setting and spec.model:
            from yrep.references.verification.verifier import Verifier

            verifier = Verifier(self.setting, fit, self.supply)
            self.verification = verifier.run()
            self.notes += verifier.notes

    @property
    def n_draws(self) -> int:
        return len(self.supply.chains)

    def for_one_pass(self, supply: Supply) -> Supply:
        """A supply keeps the band of chunks that it last read, so each pass has one that goes when it ends."""
        spec = self.spec if supply is self.supply else replace(self.spec, draw_stride=self._stride)
        fresh = Supply(supply.leader, supply.chosen, self.outcomes, supply.parameters, spec)
        return fresh.in_runs(supply.runs)

    def replicates(self) -> Replicates | None:
        """Of the outcomes that have them. The log score does not, so `lacking` only notes why others do not."""
        spec, notes = self.spec, {}
        usable = [each for each in self.outcomes if each.name not in self.lacking]
        for outcome in usable:
            try:
                if outcome.observed is None:
                    raise YrepError("there are no observed data")
                if outcome.replicates:
                    notes[outcome.name] = examine(outcome, self._paired([outcome])[0], spec)
            except YrepError as error:
                if spec.replicates:
                    raise
                self.lacking[outcome.name] = error.problem
        if not (usable := [each for each in usable if each.name not in self.lacking]):
            return None
        supply, draws = self._paired(usable)
        if self.setting:
            from yrep.commands.leaving_out.one_step import OneStep
            from yrep.references.simulated import simulated_reference

            reference = simulated_reference(OneStep(self.setting), supply, usable)
        else:
            reference = stored_reference(POSTERIOR, usable, {}, replace(spec, n_rep=None))
        saved = [pair for pair in reference.saved if pair[0].name not in self.lacking]
        return Replicates(replace(reference, supply=supply, saved=saved, outcome_notes=notes), draws)

    def _paired(self, outcomes: Sequence[Outcome]) -> tuple[Supply, Ints]:
        """Stored replicates may be of fewer draws than the log-likelihood is, or of more."""
        own, spec = self.supply, replace(self.spec, draw_stride=self._stride)
        stored = [outcome.replicates for outcome in outcomes if outcome.replicates]
        if not stored:
            return own, np.arange(self.n_draws)
        assert own.leader
        leader = min(stored, key=lambda variable: variable.n_draws)
        if leader.n_draws >= own.leader.n_draws:
            stride = self._stride if leader.n_draws > own.leader.n_draws else None
            chosen, draws = pair_draws(own.leader, leader, stride)[own.chosen], np.arange(self.n_draws)
        else:
            paired = pair_draws(leader, own.leader, self._stride)
            chosen = np.flatnonzero(np.isin(paired, own.chosen))
            draws = np.searchsorted(own.chosen, paired[chosen])
        if not chosen.size:
            raise YrepError(
                f"none of the draws that --n-rep keeps has a replicate in {leader.path}", "Raise it."
            )
        return Supply(leader, chosen, outcomes, own.parameters, spec), draws


def read_for(tap: Tap, reference: Reference, supply: Supply) -> None:
    """Only the blocks that the tap wants, on one thread, so that few chunks are held at a time."""
    program = Program([reference.replicated(term) for term in tap.terms])
    supply.prepare(program.inputs)
    for block in filter(
        tap.wants, blocks_of(len(supply.chains), max(reference.n_records.values()), reference.height)
    ):
        tap.receive(block, program.run(supply.block(block.start, block.stop, program.inputs)))
