"""Writing a result to the folder of --out."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from yrep.results.fingerprints import Fingerprint, check_unchanged, checksum, fingerprint, stamps_of
from yrep.results.folder import ResultFolder, result_folder
from yrep.results.netcdf_files import MARKS
from yrep.results.parts import Batch
from yrep.results.provenance import account_of, circumstances
from yrep.results.result import Result
from yrep.results.statistics_file import STATISTICS, write_statistics
from yrep.spec.spec import Spec


class Writer:
    """For a command that is not a batch of fits."""

    def __init__(self, folder: ResultFolder, inputs: Sequence[Path]) -> None:
        self._folder = folder
        self._stamps = stamps_of(inputs)
        self._fingerprints = [fingerprint(path) for path in inputs]

    def write(self, result: Result, spec: Spec, command: Sequence[str] | None) -> None:
        check_unchanged(self._stamps)
        write_results(self._folder, result, command, circumstances(spec), self._fingerprints)


@contextmanager
def saved(out: Path, inputs: Sequence[Path], main: str) -> Iterator[Writer]:
    """`main` names the command's main table."""
    with result_folder(out, inputs, [f"{main}.csv"]) as folder:
        yield Writer(folder, inputs)


def write_results(
    folder: ResultFolder,
    result: Result,
    command: Sequence[str] | None,
    setting: Mapping[str, Any],
    inputs: Sequence[Fingerprint],
    batch: Batch | None = None,
) -> None:
    """`setting` is the run's `circumstances`."""
    staging = folder.staging
    for name, table in result.tables.items():
        with (staging / f"{name}.csv").open(
            "w", encoding="utf-8", errors="surrogateescape", newline=""
        ) as file:
            file.writelines(table.pieces("csv"))
    if any(fit.statistics or fit.examples for fit in result.fits):
        write_statistics(staging / STATISTICS, result)
    record = {**MARKS, "check": result.check, "command": command}
    record |= {**setting, "inputs": list({each["path"]: each for each in inputs}.values())}
    record |= account_of(result)
    if batch:
        record["batch"] = batch.record()
        record["checksums"] = {path.name: checksum(path) for path in sorted(staging.iterdir())}
    folder.commit(record)
