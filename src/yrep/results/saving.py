"""Writing a result to the folder of --out."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from yrep.results.folder import ResultFolder, result_folder
from yrep.results.provenance import fingerprint, run_record
from yrep.results.result import Result
from yrep.results.statistics_file import write_statistics
from yrep.spec.spec import Spec

STATISTICS = "statistics.nc"


class Writer:
    def __init__(self, folder: ResultFolder, inputs: Sequence[Path], replicates_names: Sequence[str]) -> None:
        self._folder = folder
        self._fingerprints = [fingerprint(path) for path in inputs]
        self.replicates_paths = [folder.staging / name for name in replicates_names]

    def write(self, result: Result, spec: Spec, command: Sequence[str] | None) -> None:
        staging = self._folder.staging
        for name, table in result.tables.items():
            (staging / f"{name}.csv").write_bytes(table.to_csv().encode(errors="surrogateescape"))
        if any(fit.statistics or fit.examples for fit in result.fits):
            write_statistics(staging / STATISTICS, result)
        self._folder.commit(run_record(result, spec, command, self._fingerprints))


@contextmanager
def saved(out: Path, inputs: Sequence[Path], main: str, n_replicate_files: int = 0) -> Iterator[Writer]:
    """`main` names the command's main table."""
    numbered = [f"replicates_{i + 1}.nc" for i in range(n_replicate_files)]
    names = ["replicates.nc"] if n_replicate_files == 1 else numbered
    with result_folder(out, inputs, [f"{main}.csv", STATISTICS, *names]) as folder:
        yield Writer(folder, inputs, names)
