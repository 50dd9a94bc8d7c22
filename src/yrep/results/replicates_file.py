"""replicates.nc."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from yrep.checks.replication import Tap
from yrep.inputs import netcdf
from yrep.inputs.tables import Column
from yrep.inputs.variables import Variable
from yrep.language import axes as axis_tools
from yrep.language.arrays import Floats, Ints
from yrep.language.axes import Axis
from yrep.language.terms import Input, supplied
from yrep.references.reference import SavedOutcome
from yrep.results.netcdf_files import created, define, legal, write


@contextmanager
def replicates_file(
    path: Path,
    groups: tuple[str, str],
    outcomes: Sequence[SavedOutcome],
    parameters: Mapping[str, Variable],
    chains: Ints,
) -> Iterator[Tap]:
    """InferenceData of the replicates, the data and the parameters given; `groups` is (parameters, predictive)."""
    lengths = np.bincount(chains)
    lengths = lengths[lengths > 0]
    n_draws = int(lengths[0]) if (lengths == lengths[0]).all() else len(chains)
    sizes = {"chain": len(chains) // n_draws, "draw": n_draws}
    draws = tuple(Axis(name, size, np.arange(size)) for name, size in sizes.items())
    with created(path) as root:
        targets = {}
        with netcdf.LOCK:
            root.set_fill_off()
            for outcome, term in outcomes:
                parts, dtype = outcome.records.parts, "f4" if outcome.single else "f8"
                group = root.createGroup(groups[1])
                targets[term] = define(group, outcome.name, draws + parts, dtype)
                if outcome.observed is not None:
                    write(root.createGroup("observed_data"), outcome.name, parts, outcome.observed)
                for column in outcome.columns.used():
                    _write_column(root.createGroup("constant_data"), column)
            for name, variable in parameters.items():
                dtype = "f4" if variable.store.dtype == np.float32 else "f8"
                targets[supplied(Input("parameter", name), variable.axes)] = define(
                    root.createGroup(groups[0]), name, draws + variable.axes, dtype
                )

        def receive(block: range, outputs: Sequence[Floats]) -> None:
            for chain in range(block.start // n_draws, (block.stop - 1) // n_draws + 1):
                first, last = max(block.start, chain * n_draws), min(block.stop, (chain + 1) * n_draws)
                with netcdf.LOCK:
                    for target, output in zip(targets.values(), outputs, strict=True):
                        values = output[first - block.start : last - block.start]
                        place = slice(first - chain * n_draws, last - chain * n_draws)
                        target[chain, place] = values.reshape(len(values), *target.shape[2:])

        yield Tap(list(targets), receive)


def _write_column(group: Any, column: Column) -> None:
    axes = axis_tools.unflattened(column.axes)
    if legal(column.name) not in group.variables:
        own_dimension = len(axes) == 1 and axes[0].name == column.name
        written = (Axis(column.name, axes[0].size),) if own_dimension else axes
        write(group, column.name, written, column.values)
