"""What every check shares: from the fits and the options to the result, and the folder that holds it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from yrep.commands import batch_options
from yrep.commands.arguments import resolved_spec
from yrep.commands.command import Command, Options
from yrep.commands.dispatch import check_all
from yrep.commands.fit_task import FitTask, Item, Tables
from yrep.commands.pipeline import Settings
from yrep.engine.resources import current
from yrep.inputs.tables import read_table
from yrep.results.fingerprints import paths_among, stamps_of
from yrep.results.parts import Batch, result_of
from yrep.results.result import Result
from yrep.spec.code import code_files, with_code_loaded

__all__ = ["Command", "Options", "run"]

_MOST_DRAWN = 20


def run(command: Command, fits: Sequence[Any], options: Options, keep_all: bool = False) -> Result:
    """If some fits can be checked and others cannot, the errors of those others are in `Result.failures`."""
    batch_options.validate(command, fits, options)
    shard = batch_options.read_shard(options.get("shard"))
    fits = fits if command.combine else batch_options.with_folders_listed(fits)
    index, step = shard or (1, 1)
    items = [Item(at, fits[at], stamps_of([fits[at]])) for at in range(index - 1, len(fits), step)]
    batch = Batch(len(fits), shard)

    spec_stamp = stamps_of([options.get("spec")])
    overrides = {key: options.get(key) for key in ("statistics", "n_rep", "seed", "size")}
    spec = resolved_spec(options.get("spec"), options.get("data"), **overrides)
    if command.check_spec:
        command.check_spec(spec)
    stamps = stamps_of([*command.inputs, spec.population_path, *spec.data, *code_files(spec)])
    tables = Tables(spec.data, [read_table(source) for source in spec.data])
    spec = with_code_loaded(spec, options.get("allow_code", False), command.refits)
    # From Python, a result can be drawn without a folder, unless the records were expressly not wanted.
    is_drawable = len(fits) <= _MOST_DRAWN and not options.get("command") and options.get("pointwise", True)
    settings = Settings(
        fail_below=options.get("fail_below"),
        keep_examples=options.get("out") is not None or is_drawable,
        keep_all=keep_all,
        pointwise=options.get("pointwise", False),
    )
    with batch_options.resources_of(options):
        task = FitTask(command, spec, tables, settings, stamps, on_cluster=bool(current().cluster))
        if (out := options.get("out")) is None:
            parts = check_all(task, items, len(fits), options.get("progress"))
            batch = replace(batch, parts=sorted(parts, key=lambda part: part.position))
            if not batch.results:
                batch.raise_failures(bool(command.combine))
            return result_of(batch, command.name, command.combine, spec)

        from yrep.commands.recorded import run_recorded

        shared = paths_among(
            [*command.inputs, spec.path, spec.population_path, *spec.data, *code_files(spec)]
        )
        return run_recorded(Path(out), task, batch, items, fits, shared, spec_stamp, options)
