"""Keeps a few replicates of each outcome as they stream past."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from yrep.checks.replication import Tap
from yrep.inputs.draws import evenly_spaced
from yrep.language.arrays import Floats, Ints
from yrep.language.axes import Axis
from yrep.references.reference import Reference
from yrep.results.netcdf_files import write
from yrep.spec.spec import Spec

MOST_REPLICATES = 50
MOST_VALUES = 500_000


@dataclass(frozen=True)
class Examples:
    """An outcome's data, and a few of its replicates to draw."""

    variable: str
    observed: Floats | None
    replicates: Floats
    numbers: Ints

    def write(self, group: Any) -> None:
        """To a group of statistics.nc."""
        group.setncatts({"variable": self.variable})
        axes = (Axis("example", len(self.numbers), self.numbers), Axis("record", self.replicates.shape[1]))
        write(group, "replicates", axes, self.replicates)
        if self.observed is not None:
            write(group, "data", axes[1:], self.observed)

    @classmethod
    def read(cls, group: Any) -> "Examples":
        observed = group["data"][...] if "data" in group.variables else None
        return cls(group.getncattr("variable"), observed, group["replicates"][...], group["example"][...])


def keep_examples(reference: Reference, spec: Spec, every: bool) -> tuple[list[Examples], Tap]:
    """The examples are whole once the tap has seen every block."""
    saved, n_rep = reference.saved, len(reference.supply.chains)
    kept = []
    for outcome, _ in saved:
        size = outcome.records.size
        count = n_rep if every else max(1, min(MOST_REPLICATES, n_rep, MOST_VALUES // size))
        kept.append(
            Examples(outcome.name, outcome.observed, np.empty((count, size)), evenly_spaced(n_rep, count))
        )

    def receive(block: range, outputs: Sequence[Floats]) -> None:
        for examples, values in zip(kept, outputs, strict=True):
            first, last = np.searchsorted(examples.numbers, [block.start, block.stop])
            examples.replicates[first:last] = values[examples.numbers[first:last] - block.start]

    return kept, Tap([term for _, term in saved], receive)
