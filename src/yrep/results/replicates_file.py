"""replicates.nc."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from yrep.checks.plan import Plan
from yrep.checks.replication import Tap
from yrep.inputs import netcdf
from yrep.inputs.finding import Stage
from yrep.inputs.tables import Column
from yrep.language import axes as axis_tools
from yrep.language.arrays import Floats
from yrep.language.axes import Axis
from yrep.language.terms import Input, Term, supplied
from yrep.references.selected import DROPPED
from yrep.results.netcdf_files import created, define, legal, write


@contextmanager
def replicates_file(path: Path, plan: Plan, stage: Stage) -> Iterator[Tap]:
    """InferenceData of the replicates, the data and the parameters that the plan uses."""
    reference = plan.reference
    chains = reference.supply.chains
    names = [each.name for each in plan.inputs if each.role == "parameter" and reference.keeps_parameters]
    selections = {scope.outcome.name: scope.selected for scope in reference.scopes if scope.selected}
    lengths = np.bincount(chains)
    lengths = lengths[lengths > 0]
    n_draws = int(lengths[0]) if (lengths == lengths[0]).all() else len(chains)
    sizes = {"chain": len(chains) // n_draws, "draw": n_draws}
    draws = tuple(Axis(name, size, np.arange(size)) for name, size in sizes.items())
    with created(path) as root:
        targets: dict[Term, Any] = {}
        # Under `select`, the place of each outcome among the targets, while NaN has only meant a dropped record.
        unambiguous = {}
        with netcdf.LOCK:
            root.set_fill_off()
            for outcome, term in reference.saved:
                parts, dtype = outcome.records.parts, "f4" if outcome.single else "f8"
                group = root.createGroup(stage.predictive)
                if outcome.name in selections:
                    unambiguous[outcome.name] = len(targets)
                targets[term] = define(group, outcome.name, draws + parts, dtype)
                if outcome.observed is not None:
                    write(root.createGroup("observed_data"), outcome.name, parts, outcome.observed)
                for column in outcome.columns.used():
                    _write_column(root.createGroup("constant_data"), column)
            for name in names:
                variable = reference.supply.parameters[name]
                dtype = "f4" if variable.store.dtype == np.float32 else "f8"
                targets[supplied(Input("parameter", name), variable.axes)] = define(
                    root.createGroup(stage.parameters), name, draws + variable.axes, dtype
                )

        def receive(block: range, outputs: Sequence[Floats]) -> None:
            for name, selected in zip(selections, outputs[len(targets) :], strict=True):
                if name in unambiguous and (np.isnan(outputs[unambiguous[name]]) & (selected != 0)).any():
                    del unambiguous[name]
            for chain in range(block.start // n_draws, (block.stop - 1) // n_draws + 1):
                first, last = max(block.start, chain * n_draws), min(block.stop, (chain + 1) * n_draws)
                with netcdf.LOCK:
                    for target, output in zip(targets.values(), outputs, strict=False):
                        values = output[first - block.start : last - block.start]
                        place = slice(first - chain * n_draws, last - chain * n_draws)
                        target[chain, place] = values.reshape(len(values), *target.shape[2:])

        yield Tap([*targets, *selections.values()], receive)
        with netcdf.LOCK:
            for at in unambiguous.values():
                list(targets.values())[at].setncattr(DROPPED, "NaN")


def _write_column(group: Any, column: Column) -> None:
    axes = axis_tools.unflattened(column.axes)
    if legal(column.name) not in group.variables:
        own_dimension = len(axes) == 1 and axes[0].name == column.name
        written = (Axis(column.name, axes[0].size),) if own_dimension else axes
        write(group, column.name, written, column.values)
