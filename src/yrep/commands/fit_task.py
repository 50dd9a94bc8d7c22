"""The check of one fit of a batch, in whichever process it lands."""

from collections.abc import Callable, Collection, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from yrep.checks.remote_blocks import rebuilt_by
from yrep.commands.command import Command
from yrep.commands.pipeline import Settings
from yrep.engine.resources import OverBudget, current
from yrep.errors import RunError, YrepError
from yrep.inputs.fit import fit_name
from yrep.inputs.tables import Table, read_table
from yrep.results.fingerprints import Stamp, check_unchanged, digest, fingerprint, paths_among, stamp
from yrep.results.parts import Part
from yrep.results.result import FitResult
from yrep.spec.spec import Spec


@dataclass(frozen=True)
class Item:
    position: int
    source: Any
    # As the run found the fit when it began.
    stamps: dict[Path, Stamp]
    replicates: Path | None = None


class Tables:
    """The data files. They travel as paths, for each worker to read."""

    def __init__(self, sources: Sequence[Any], tables: Sequence[Table | None]) -> None:
        self._sources, self._tables = sources, list(tables)
        self._readers: dict[tuple[int, str], Any] = {}
        self._is_first = True

    def __reduce__(self) -> tuple[Any, ...]:
        pairs = zip(self._sources, self._tables, strict=True)
        is_file = [(isinstance(source, Path) and stamp(source), table) for source, table in pairs]
        return Tables, (self._sources, [None if readable else table for readable, table in is_file])

    def untouched(self) -> list[Table]:
        """Results show which columns were used, and that must not depend on the fits checked before."""
        result = []
        for i, source in enumerate(self._sources):
            table = self._tables[i] = self._tables[i] or read_table(source)
            columns = {name: replace(column) for name, column in table.columns.items()}
            # Values are kept for the fits to come only once there has been a second.
            for name, column in () if self._is_first else columns.items():
                column.read = self._readers.setdefault((i, name), cache(column.read))
            result.append(replace(table, columns=columns))
        self._is_first = False
        return result


@dataclass(frozen=True)
class FitTask:
    command: Command
    spec: Spec
    tables: Tables
    settings: Settings
    # Of the files that every fit reads.
    stamps: dict[Path, Stamp]
    on_cluster: bool = False
    # With --out: whether to fingerprint the fit, what the keys start from, those not to check again.
    recorded: bool = False
    run_key: str | None = None
    known: Collection[str | None] = ()

    def __call__(self, item: Item, advance: Callable[[float], None] | None = None) -> Part:
        found = key = None
        stamps = item.stamps | self.stamps
        check_unchanged(stamps, self.on_cluster)
        try:
            if self.recorded:
                found = next(map(fingerprint, paths_among([item.source])), None)
                key = self.run_key and digest(self.run_key, self._name(item), found)
            if key and key in self.known:
                return Part(item.position, None, found, key)
            settings = replace(self.settings, replicates_path=item.replicates, advance=advance)
            # Rebuilding the plan of a command that refits would repeat the fitting step.
            divided = current().cluster and not self.command.refits
            with rebuilt_by(partial(self._rebuild, item)) if divided else nullcontext():
                result = self._check(item, settings)
        except Exception as error:
            # Any error at all can come of a file that is half written.
            check_unchanged(stamps, self.on_cluster)
            if not isinstance(error, YrepError) or isinstance(error, RunError | OverBudget):
                raise
            return Part(item.position, error, found)
        check_unchanged(stamps, self.on_cluster)
        return Part(item.position, result, found, key)

    def _name(self, item: Item) -> Any:
        return item.position if self.command.combine else fit_name(item.source)

    def _check(self, item: Item, settings: Settings) -> FitResult:
        # A worker keeps to its share, and a budget that was given binds --jobs too.
        resources = current()
        jobs = None if resources.max_memory else resources.jobs
        return self.command.task(
            item.source, self.spec, self.tables.untouched(), replace(settings, jobs=jobs)
        )

    def _rebuild(self, item: Item) -> None:
        """On a worker that will only make blocks. Its file of replicates stays empty, but asks for the same terms."""
        import tempfile

        check_unchanged(item.stamps | self.stamps, on_cluster=True)
        with tempfile.TemporaryDirectory(prefix="yrep-") as scratch:
            self._check(
                item, replace(self.settings, replicates_path=item.replicates and Path(scratch, "unused.nc"))
            )
