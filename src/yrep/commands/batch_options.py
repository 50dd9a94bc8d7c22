"""Reading the options that say which fits to check, and with what."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from yrep.commands.command import Command, Options
from yrep.engine.resources import PROCESS_BYTES, Resources, using
from yrep.errors import YrepError
from yrep.inputs.fit import refuse_misplaced

_UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}
_LEAST_MEMORY = 2 * PROCESS_BYTES


def validate(command: Command, fits: Sequence[Any], options: Options) -> None:
    if unknown := options.keys() - command.options.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {unknown.pop()!r}")
    if not fits:
        raise YrepError("no fit is given", "Give the path of a NetCDF file.")
    for source in () if command.combine else fits:
        refuse_misplaced(source)
    if (level := options.get("fail_below")) is not None and not 0 < level <= 1:
        raise YrepError(f"--fail-below is {level:g}", "Give a probability above 0, such as 0.01.")
    if (jobs := options.get("jobs")) is not None and jobs < 1:
        raise YrepError(f"--jobs is {jobs}", "Give a whole number from 1 up.")
    if options.get("save_replicates") and options.get("out") is None:
        raise YrepError("--save-replicates has nowhere to write", "Add --out DIR.")
    if options.get("resume") and options.get("out") is None:
        raise YrepError("--resume has nothing to resume from", "Add --out DIR, as in the earlier run.")
    if options.get("shard") is not None and command.combine:
        raise YrepError(
            "folds cannot be divided into shards, since their totals need every fold",
            "Use --jobs or --scheduler, with --resume.",
        )


def with_folders_listed(fits: Sequence[Any]) -> list[Any]:
    """A folder stands for its .nc files. One that has none is left to fail as a fit."""
    result = []
    for each in fits:
        names = []
        if isinstance(each, str | os.PathLike):
            with suppress(OSError, ValueError):
                found = (path.name for path in Path(each).iterdir() if not path.is_dir())
                names = sorted(name for name in found if name.lower().endswith(".nc") and name[0] != ".")
        # As the shell would spell FOLDER/*.nc; Path would drop a leading ./
        result += [os.path.join(each, name) for name in names if os.fspath(each)] or [each]  # noqa: PTH118
    return result


def read_shard(given: str | tuple[int, int] | None) -> tuple[int, int] | None:
    if given is None:
        return None
    text = given if isinstance(given, str) else "/".join(map(str, given))
    found = re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise YrepError(f"--shard is `{text}`", "Give I/N, with I from 1 to N, as in 3/20.")
    return int(found[1]), int(found[2])


def read_memory(given: int | str | None) -> int | None:
    """Units are powers of 1024, as for Slurm."""
    if given is None:
        return None
    found = re.fullmatch(r"([0-9]{1,18}(?:\.[0-9]*)?) *([kmgt]?)i?b?", str(given).strip().lower())
    size = int(float(found[1]) * _UNITS[found[2]]) if found else 0
    if size < _LEAST_MEMORY:
        remedy = f"Give at least {_LEAST_MEMORY // 10**6}M, with its unit: 800M, 4G."
        raise YrepError(f"--max-memory is `{given}`", remedy)
    return size


@contextmanager
def resources_of(options: Options) -> Iterator[None]:
    max_memory, cluster = read_memory(options.get("max_memory")), None
    with ExitStack() as stack:
        if (address := options.get("scheduler")) is not None:
            from yrep.engine.cluster import connected

            cluster = stack.enter_context(connected(address, max_memory))
        with using(Resources(options.get("jobs"), max_memory, cluster, enforced=bool(max_memory))):
            yield
