"""A batch, fit by fit: what run.json records so that a later run can resume it or merge its shards."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from yrep.errors import YrepError
from yrep.results.fingerprints import Fingerprint
from yrep.results.result import FitResult, Result
from yrep.spec.spec import Spec


@dataclass(frozen=True)
class Part:
    # Among all the fits of the batch, whatever the shard.
    position: int
    # None if an earlier run has it.
    outcome: FitResult | YrepError | None
    fingerprint: Fingerprint | None = None
    # A digest of all that the outcome depends on; None where some of that is not in a file.
    key: str | None = None
    # Its replicates, if they were saved.
    replicates: Path | None = None


@dataclass(frozen=True)
class Batch:
    n_fits: int
    # (I, N)
    shard: tuple[int, int] | None
    # A digest of the command, the shared inputs and the list of fits, which all shards have in common.
    id: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    parts: Sequence[Part] = ()

    @property
    def results(self) -> list[FitResult]:
        return [part.outcome for part in self.parts if isinstance(part.outcome, FitResult)]

    @property
    def failures(self) -> list[YrepError]:
        return [part.outcome for part in self.parts if isinstance(part.outcome, YrepError)]

    def raise_failures(self, of_one_whole: bool = False) -> None:
        """The parts of one whole report a fault that they share once."""
        failures = self.failures
        problems = [each.problem for each in failures]
        if of_one_whole:
            failures = [failures[problems.index(problem)] for problem in dict.fromkeys(problems)]
        if failures:
            first, *first.others = failures
            raise first

    def record(self) -> dict[str, Any]:
        parts = [
            {
                "position": part.position,
                "input": part.fingerprint and part.fingerprint["path"],
                "key": part.key,
                "failed": isinstance(part.outcome, YrepError),
            }
            for part in self.parts
        ]
        return {
            "id": self.id,
            "n_fits": self.n_fits,
            "shard": self.shard,
            "options": self.options,
            "parts": parts,
        }

    @classmethod
    def of(cls, result: Result, folder: Path) -> "Batch":
        """From the results that were read from a folder, one for each part."""
        record = result.record["batch"]
        inputs = {each["path"]: each for each in result.record["inputs"]}
        outcomes: dict[bool, Any] = {False: iter(result.fits), True: iter(result.failures)}
        parts = []
        for each in record["parts"]:
            name = replicates_name(each["position"], record["n_fits"])
            replicates = folder / name if name in result.record["files"] else None
            outcome = next(outcomes[each["failed"]])
            parts.append(Part(each["position"], outcome, inputs.get(each["input"]), each["key"], replicates))
        shard = record["shard"] and tuple(record["shard"])
        return cls(record["n_fits"], shard, record["id"], record["options"], parts)


def result_of(
    batch: Batch,
    check: str,
    combine: Callable[[list[FitResult], Spec], list[FitResult]] | None = None,
    spec: Spec | None = None,
) -> Result:
    """A batch with nothing to show fails, but a shard does not: `merge` needs it whatever it holds."""
    results = batch.results
    if combine or not (results or batch.shard):
        batch.raise_failures(bool(combine))
    return Result(combine(results, spec) if combine and spec else results, batch.failures, check=check)


def replicates_name(position: int, n_fits: int) -> str:
    return "replicates.nc" if n_fits == 1 else f"replicates_{position + 1}.nc"
