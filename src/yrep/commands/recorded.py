"""A batch with --out: what it can take from earlier runs, its checkpoints, and its folder."""

from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from yrep.commands import identity
from yrep.commands.command import Options
from yrep.commands.dispatch import check_all
from yrep.commands.fit_task import FitTask, Item
from yrep.errors import YrepError
from yrep.inputs.fit import fit_name
from yrep.results.checkpoints import Checkpoints, duplicate
from yrep.results.fingerprints import Stamp, check_unchanged, digest, fingerprint, paths_among
from yrep.results.folder import result_folder
from yrep.results.parts import Batch, Part, replicates_name, result_of
from yrep.results.provenance import circumstances
from yrep.results.result import FitResult, Result
from yrep.results.saving import write_results
from yrep.results.shelf import Shelf
from yrep.results.statistics_file import STATISTICS


def run_recorded(
    out: Path,
    task: FitTask,
    batch: Batch,
    items: Sequence[Item],
    fits: Sequence[Any],
    shared: Sequence[Path],
    spec_stamp: dict[Path, Stamp],
    options: Options,
) -> Result:
    """`shared` are the files that every fit's check reads."""
    command, spec, resume = task.command, task.spec, options.get("resume", False)
    setting, given = circumstances(spec), identity.material_options(options)
    inputs = [fingerprint(path) for path in shared]
    check_unchanged(spec_stamp | task.stamps)
    unknown = identity.untraceable(command, fits, spec)
    if unknown and (resume or batch.shard):
        problem = f"{'--resume' if resume else '--shard'} cannot tell later whether {unknown} is the same"
        raise YrepError(problem, "Save it to a file, and give the path.")
    key = None if unknown else identity.run_key(command, setting, given, inputs)
    batch = replace(batch, id=key and digest(key, [fit_name(each) for each in fits]), options=given)

    saves = items if options.get("save_replicates") else []
    names = {item.position: replicates_name(item.position, len(fits)) for item in saves}
    expected = [f"{command.main}.csv", STATISTICS, *names.values()]
    with result_folder(out, [*paths_among(fits), *shared], expected) as folder:
        paths = {position: folder.staging / name for position, name in names.items()}
        items = [replace(item, replicates=paths.get(item.position)) for item in items]
        checkpoints = Checkpoints(folder.out, folder.home)
        earlier = _earlier(folder.out, checkpoints, Shelf(len(fits))) if resume else {}
        task = replace(task, recorded=True, run_key=key, known=frozenset(earlier))
        parts = []
        with closing(check_all(task, items, len(fits), options.get("progress"))) as finished:
            for part in finished:
                path = paths.get(part.position)
                if part.key in earlier:
                    done = earlier[part.key]
                    part = replace(part, outcome=done.outcome)
                    if path and done.replicates:
                        duplicate(done.replicates, path)
                elif isinstance(part.outcome, FitResult) and part.key and len(fits) > 1:
                    checkpoints.keep(part.key, part.outcome, path if path and path.exists() else None)
                parts.append(part)
        batch = replace(batch, parts=sorted(parts, key=lambda part: part.position))
        result = result_of(batch, command.name, command.combine, spec)
        inputs = [*(part.fingerprint for part in batch.parts if part.fingerprint), *inputs]
        write_results(
            folder, result, options.get("command"), setting, inputs, None if command.combine else batch
        )
        # Combined results cannot be taken apart again, so a run that resumes leaves the parts for the next.
        checkpoints.clear(but={part.key for part in parts} if resume and command.combine else ())
    return result


def _earlier(out: Path, checkpoints: Checkpoints, shelf: Shelf) -> dict[str | None, Part]:
    """By key: the fits of a run that finished, and of any cut short since. What cannot be read is done again."""
    from yrep.results.reading import read_batch

    found: dict[str | None, Part] = {}
    with suppress(YrepError):
        found = {part.key: part for part in read_batch(out, shelf).parts if part.key}
    for key in checkpoints.listed() - found.keys():
        if loaded := checkpoints.load(key):
            found[key] = Part(0, shelf.lighter(loaded[0]), replicates=loaded[1])
    return found
