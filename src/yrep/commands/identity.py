"""Digests of all that a fit's result depends on, by which a run resumes and shards are matched."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

from yrep.commands.command import Command, Options
from yrep.results.fingerprints import Fingerprint, digest, paths_among
from yrep.spec.code import holders
from yrep.spec.spec import Spec

# Options that change no result, or that the resolved spec holds.
_IMMATERIAL = Options.__annotations__.keys() - {"save_replicates", "pointwise", "fail_below"}
# Libraries that change no result.
_BYSTANDERS = ("distributed", "matplotlib")


def material_options(options: Options) -> dict[str, Any]:
    """As JSON, without those that have their default."""

    def plain(value: Any) -> Any:
        return os.fspath(value) if isinstance(value, os.PathLike) else "<in memory>"

    given = {key: options.get(key) for key in sorted(options.keys() - _IMMATERIAL)}
    kept = {key: value for key, value in given.items() if value is not None and value is not False}
    return {key: value for key, value in json.loads(json.dumps(kept, default=plain)).items() if value != []}


def untraceable(command: Command, fits: Sequence[Any], spec: Spec) -> str | None:
    """An input that a later run could not recognise."""
    if any(each.function and not each.python for each in holders(spec)):
        return "a function in memory"
    sources = (*spec.data, *command.inputs, *(() if command.combine else fits))
    if not all(each is None or isinstance(each, str | os.PathLike) for each in sources):
        return "a fit or a table in memory"
    tables = paths_among([*spec.data, spec.population_path, *command.inputs])
    return next((f"the pipe {path}" for path in tables if path.is_fifo()), None)


def run_key(
    command: Command, setting: Mapping[str, Any], options: Mapping[str, Any], shared: Sequence[Fingerprint]
) -> str:
    versions = {name: each for name, each in setting["versions"].items() if name not in _BYSTANDERS}
    return digest(command.name, {**setting, "versions": versions}, options, shared)
