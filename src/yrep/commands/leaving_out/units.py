"""What is left out at a time, and the log-likelihood of each such unit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from yrep.checks.predictions import record_ids
from yrep.commands.leaving_out.binding import BoundFit
from yrep.commands.leaving_out.importance import Importance
from yrep.commands.leaving_out.likelihood import Likelihood
from yrep.engine.blocks import blocks_of, default_jobs, run_length
from yrep.engine.threads import map_blocks
from yrep.errors import YrepError, listing, located
from yrep.inputs.by_record import ByRecord, Spool, stored_by_record
from yrep.inputs.draws import pair_draws
from yrep.language import labels
from yrep.language.arrays import Array, Floats, Ints, Mask
from yrep.language.program import Program
from yrep.references.supply import Supply

if TYPE_CHECKING:
    from yrep.forecasts.left_out import LeftOutGroups


@dataclass(frozen=True)
class Units:
    """Of some outcomes together."""

    likelihoods: Sequence[Likelihood]
    labels: Array
    # For each likelihood, the unit that each of its terms belongs to.
    codes: Sequence[Ints]
    # The column, if the units are its groups.
    by: str | None = None

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.likelihoods]

    @property
    def scored(self) -> Mask:
        scored = np.zeros(len(self.labels), bool)
        for each, codes in zip(self.likelihoods, self.codes, strict=True):
            scored[codes[each.scored]] = True
        return scored

    @property
    def copies(self) -> Floats:
        """Under `weights`, one of a row's records is left out at a time, and all have the same score."""
        weights = None if self.by else self.likelihoods[0].scope.weights
        return np.ones(len(self.labels)) if weights is None else weights

    def describe(self, among: Mask) -> str:
        noun = ("group" if self.by else "record") + "s" * bool(among.sum() > 1)
        names = listing(f"`{name}`" for name in self.names)
        return f"the log-likelihood of {names} for the {noun} {listing(self.labels[among])}"


def records_of(likelihoods: Sequence[Likelihood]) -> Units:
    """Of outcomes on the same records."""
    return Units(likelihoods, likelihoods[0].labels, [np.arange(each.units.size) for each in likelihoods])


def groups_of(likelihoods: Sequence[Likelihood], by: str) -> Units:
    columns = []
    with located("--by"):
        for each in likelihoods:
            each.scope.check_arrangement()
            values = each.scope.columns.required(by)
            if (missing := labels.is_missing(values)).any():
                ids = record_ids(each.scope.columns, each.scope.spec)
                raise YrepError(f"`{by}` is missing for the records {listing(ids[missing])}", "Fill it in.")
            columns.append(each.by_unit(values, f"`{by}`"))
        same_type = len({column.dtype.kind == "U" for column in columns}) == 1
        levels, codes = labels.factorize(
            np.concatenate(columns if same_type else list(map(labels.as_text, columns)))
        )
        ends = np.cumsum([len(column) for column in columns])
        units = Units(likelihoods, labels.as_text(levels), np.split(codes, ends[:-1]), by)
        if units.scored.sum() < 2:
            raise YrepError(
                f"`{by}` has one group, so leaving it out leaves no data",
                "Name a column with several groups.",
            )
    return units


def sampler(
    bound: BoundFit,
    units: Units,
    new_effects: "LeftOutGroups | None",
    jobs: int | None,
    advance: Callable[[float], None] | None,
) -> Importance:
    importance = partial(Importance, chains=bound.supply.chains, scored=units.scored, advance=advance)
    if new_effects:
        return importance(new_effects.log_likelihood(units.names, jobs), described=units.describe)
    target = _source(bound, units, True, jobs) if any(each.target for each in units.likelihoods) else None
    return importance(_source(bound, units, False, jobs), described=units.describe, target=target)


def _source(bound: BoundFit, units: Units, target: bool, jobs: int | None) -> ByRecord:
    first, *others = units.likelihoods
    supply = bound.for_one_pass(bound.supply)
    if not others and not units.by:
        if first.stored and not target:
            assert supply.leader
            draws = pair_draws(supply.leader, first.stored, bound.spec.draw_stride)[supply.chosen]
            return stored_by_record(first.stored, draws, first.positions, jobs)
        from yrep.commands.leaving_out.direct import direct_log_likelihood

        assert bound.setting
        if found := direct_log_likelihood(bound.setting, first.name, supply):
            return found
    return _summed(supply, units, target, jobs)


def _summed(supply: Supply, units: Units, target: bool, jobs: int | None) -> ByRecord:
    """The terms of each unit added up, a block of draws at a time."""
    n_draws, n_units = len(supply.chains), len(units.labels)
    program = Program([(target and each.target) or each.fitted for each in units.likelihoods])
    adders = [_adder(each, codes, units) for each, codes in zip(units.likelihoods, units.codes, strict=True)]
    supply.prepare(program.inputs)
    spool = Spool(n_draws, n_units)

    def task(block: range) -> None:
        values = program.run(supply.block(block.start, block.stop, program.inputs))
        with np.errstate(invalid="ignore"):
            first, *others = (add(each) for add, each in zip(adders, values, strict=True))
            spool.write(block.start, np.broadcast_to(sum(others, first), (len(block), n_units)))

    width = max(each.scope.records.size for each in units.likelihoods)
    blocks, (band_height, band_bytes) = blocks_of(n_draws, width), supply.band
    jobs = jobs or default_jobs(width, band_bytes)
    map_blocks(task, blocks, lambda block, nothing: None, jobs, run_length(blocks, band_height, jobs))
    return spool


def _adder(likelihood: Likelihood, codes: Ints, units: Units) -> Callable[[Floats], Floats]:
    if not units.by:
        return lambda values: values if likelihood.scored.all() else np.where(likelihood.scored, values, 0)
    from yrep.forecasts.sums import Sums

    sums, weights = Sums(np.where(likelihood.scored, codes, -1), len(units.labels)), likelihood.scope.weights
    return sums if weights is None else lambda values: sums(values * weights)
