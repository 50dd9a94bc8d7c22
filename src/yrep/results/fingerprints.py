"""Telling whether a file is the same: by content between runs, and by its stamp during one."""

import json
import os
import stat
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from yrep.errors import YrepError, unreadable

# Hashing all of a large fit would take longer than checking it.
_WHOLE_BYTES = 32 << 20
_SAMPLES, _SAMPLE_BYTES = 256, 16 << 10

Fingerprint = dict[str, Any]
# Size and time of modification, which every node of a cluster sees alike. None if it is not a plain file.
Stamp = tuple[int, int] | None


def digest(*values: Any) -> str:
    # It loads OpenSSL, which a run without --out does not need.
    import hashlib

    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:32]


def fingerprint(path: Path) -> Fingerprint:
    import hashlib

    if (found := stamp(path)) is None:
        return {"path": str(path)}
    size, modified = found
    record: Fingerprint = {"path": str(path), "bytes": size}
    with unreadable(path), path.open("rb") as file:
        if size <= _WHOLE_BYTES:
            return record | {"sha256": hashlib.file_digest(file, "sha256").hexdigest()}
        sampled = hashlib.sha256()
        for i in range(_SAMPLES):
            file.seek(i * (size - _SAMPLE_BYTES) // (_SAMPLES - 1))
            sampled.update(file.read(_SAMPLE_BYTES))
    return record | {"sha256_sampled": sampled.hexdigest(), "modified_ns": modified}


def checksum(path: Path) -> str:
    """Unlike a fingerprint, it is the same for a copy."""
    found = fingerprint(path)
    return f"{found.get('bytes')}:{found.get('sha256') or found.get('sha256_sampled')}"


def stamp(path: Path) -> Stamp:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return (status.st_size, status.st_mtime_ns) if stat.S_ISREG(status.st_mode) else None


def paths_among(sources: Iterable[Any]) -> list[Path]:
    return list(dict.fromkeys(Path(each) for each in sources if isinstance(each, str | os.PathLike)))


def stamps_of(sources: Iterable[Any]) -> dict[Path, Stamp]:
    return {path: stamp(path) for path in paths_among(sources)}


def check_unchanged(stamps: dict[Path, Stamp], on_cluster: bool = False) -> None:
    for path, before in stamps.items():
        if before and (now := stamp(path)) != before:
            problem = f"the file {'changed' if now else 'vanished'} during the run"
            if on_cluster:
                problem += f", or the worker sees {'another' if now else 'none'} at this path"
            remedy = "Workers need the same file system at the same paths. " if on_cluster else ""
            raise YrepError(problem, remedy + "Run again once it is saved.", where=str(path))
