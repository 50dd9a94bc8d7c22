"""The folder that `split` writes: whole or not at all, and never under a fit that was made from other data."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from yrep.errors import YrepError, listing
from yrep.results.folder import signals_held

MANIFEST = "split.json"


def read_manifest(folder: Path) -> dict[str, Any] | None:
    """The split.json of a folder, if `split` wrote one."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["generator"] == "yrep":
            return dict(manifest)
    return None


def write_split(
    out: Path, files: Iterable[tuple[str, bytes]], manifest: Mapping[str, Any], source: Path | None
) -> None:
    try:
        home = next(path for path in (out.resolve(), *out.resolve().parents) if path.exists())
        if not home.is_dir():
            raise YrepError(f"{home} is a file", "--out names a folder.", where=str(out))
        staging = home / f".yrep-{os.urandom(6).hex()}"
        try:
            digests = {name: _stage(staging / name, content) for name, content in files}
            _stage(staging / MANIFEST, _as_json({**manifest, "sha256": digests}).encode())
            with signals_held():
                _commit(staging, out, digests, source)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
    except OSError as error:
        problem = f"cannot write the folds: {error.strerror or error}"
        raise YrepError(
            problem, "Choose a folder that can be written to and has room.", where=str(out)
        ) from None


def _stage(path: Path, content: bytes) -> str:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    return hashlib.sha256(content).hexdigest()


def _as_json(manifest: Mapping[str, Any]) -> str:
    """One line for each key and for each fold, not for each row."""
    texts = {key: json.dumps(value) for key, value in manifest.items()}
    texts["folds"] = "[\n    " + ",\n    ".join(map(json.dumps, manifest["folds"])) + "\n  ]"
    return "{\n" + ",\n".join(f'  "{key}": {text}' for key, text in texts.items()) + "\n}\n"


def _commit(staging: Path, out: Path, digests: Mapping[str, str], source: Path | None) -> None:
    if not out.exists():
        out.resolve().parent.mkdir(parents=True, exist_ok=True)
        staging.rename(out.resolve())
        return
    present = _replaceable(out, digests, source)
    for name in present.keys() - digests.keys():
        (out / name).unlink()
        with suppress(OSError):
            (out / name).parent.rmdir()
    # Files that are as they were keep their dates, which make and its kin compare with those of the fits.
    for name in (*(name for name in digests if present.get(name) != digests[name]), MANIFEST):
        (out / name).parent.mkdir(exist_ok=True)
        (staging / name).replace(out / name)


def _replaceable(out: Path, digests: Mapping[str, str], source: Path | None) -> dict[str, str]:
    """The digests of the fold files that are there, once it is certain that none of the user's work is lost."""
    elsewhere = "Move it away, or choose another --out."
    manifest = read_manifest(out)
    if manifest is None and os.path.lexists(out / MANIFEST):
        raise YrepError(
            "yrep did not write this file, so will not replace it", elsewhere, where=str(out / MANIFEST)
        )
    earlier = (manifest or {}).get("sha256", {})
    present = {}
    for folder in sorted(path for path in out.iterdir() if path.name.isdecimal()):
        own = [f"{folder.name}/{stem}.csv" for stem in ("train", "test")]
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            if own[0] not in digests and own[0] not in earlier:
                continue
            raise YrepError("this is not a folder that can be written to", elsewhere, where=str(folder))
        for name in (name for name in own if os.path.lexists(out / name)):
            present[name] = hashlib.sha256((out / name).read_bytes()).hexdigest()
            if source and (out / name).samefile(source):
                raise YrepError(
                    "the folds would replace this input", "Choose another --out.", where=str(source)
                )
            if present[name] not in (digests.get(name), earlier.get(name)):
                problem = "this file is not as yrep wrote it, so will not be replaced"
                raise YrepError(problem, elsewhere, where=str(out / name))
        others = sorted(
            p.name for p in folder.iterdir() if f"{folder.name}/{p.name}" not in own and p.name[0] != "."
        )
        changes = any(present.get(name, earlier.get(name)) != digests.get(name) for name in own)
        if others and changes:
            raise YrepError(
                f"the records of this fold would change, and {listing(others)} may have been made from the old ones",
                "Remove what is out of date, or choose another --out.",
                where=str(folder),
            )
    return present
