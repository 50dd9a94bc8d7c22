"""The folder that `split` writes, never under a fit that was made from other data.

Its manifest has the digest of each file, so a folder that a killed run left half replaced cannot pass for whole.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from yrep.errors import YrepError, listing, unreadable
from yrep.results.folder import signals_held
from yrep.results.owners import abandoned, new_owner

MANIFEST, TRAIN, TEST = "split.json", "train.csv", "test.csv"
# After how many seconds the staging folder of a run on another machine counts as abandoned.
_PATIENCE = 86400
# The keys of `heldout` that the manifest records.
SETTINGS = ("unit", "by", "time", "horizon", "window", "stratify")


@dataclass(frozen=True)
class Manifest:
    settings: dict[str, Any]
    # The type of each column in the table that was split.
    columns: dict[str, str]
    notes: list[str]
    # For each fold, the rows of that table that it withholds.
    test_rows: dict[str, list[int]]
    digests: dict[str, str]
    # The order of the labels of each column that was a factor, which CSV cannot hold.
    levels: dict[str, list[str]]

    @classmethod
    def of(cls, folder: Path) -> "Manifest | None":
        """None if there is none, as with folds that were made by hand."""
        path = folder / MANIFEST
        if not os.path.lexists(path):
            return None
        with suppress(OSError, ValueError, KeyError, TypeError):
            read = json.loads(path.read_bytes())
            rows = {str(int(each["name"])): list(each["test_rows"]) for each in read["folds"]}
            if read["generator"] == "yrep":
                settings = {key: read[key] for key in SETTINGS}
                types, levels = dict(read["columns"]), dict(read.get("levels", {}))
                return cls(settings, types, list(read["notes"]), rows, dict(read["sha256"]), levels)
        raise YrepError("this is not what `yrep split` writes", "Move it away.", where=str(path))

    def check(self, folder: Path) -> None:
        with unreadable(str(folder)):
            changed = [name for name, digest in self.digests.items() if _digest(folder / name) != digest]
        if changed:
            raise YrepError(
                f"{listing(changed)} changed since {MANIFEST} was written, by an edit or a split that was cut short",
                f"Restore the files, or run the last `yrep split` again. To use your edits, remove {MANIFEST}.",
                where=str(folder),
            )


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_split(
    out: Path, files: Iterable[tuple[str, Iterable[bytes]]], manifest: Mapping[str, Any], source: Path | None
) -> None:
    try:
        home = next(path for path in (out.resolve(), *out.resolve().parents) if path.exists())
        if not home.is_dir():
            raise YrepError(f"{home} is a file", "--out names a folder.", where=str(out))
        for left in home.glob(".yrep-split-*"):
            if abandoned(left, _PATIENCE):
                shutil.rmtree(left, ignore_errors=True)
        staging = home / f".yrep-split-{new_owner()}"
        try:
            digests = {name: _stage(staging / name, content) for name, content in files}
            _stage(staging / MANIFEST, [_as_json({**manifest, "sha256": digests}).encode()])
            with signals_held():
                _commit(staging, out, digests, source)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
    except OSError as error:
        problem = f"cannot write the folds: {error.strerror or error}"
        raise YrepError(
            problem, "Choose a folder that can be written to and has room.", where=str(out)
        ) from None


def _stage(path: Path, content: Iterable[bytes]) -> str:
    path.parent.mkdir(parents=True, exist_ok=True)
    digest = hashlib.sha256()
    with path.open("wb") as file:
        for piece in content:
            file.write(piece)
            digest.update(piece)
        file.flush()
        os.fsync(file.fileno())
    return digest.hexdigest()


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
    earlier = Manifest.of(out)
    present = _replaceable(out, digests, earlier.digests if earlier else {}, source)
    # Until the last file is in place, the folder has a manifest that it does not match.
    if not earlier:
        (staging / MANIFEST).replace(out / MANIFEST)
    for name in present.keys() - digests.keys():
        (out / name).unlink()
        with suppress(OSError):
            (out / name).parent.rmdir()
    # Files that are as they were keep their dates, which make and its kin compare with those of the fits.
    changed = [name for name in digests if present.get(name) != digests[name]]
    for name in [*changed, MANIFEST] if earlier else changed:
        (out / name).parent.mkdir(exist_ok=True)
        (staging / name).replace(out / name)


def _replaceable(
    out: Path, digests: Mapping[str, str], earlier: Mapping[str, str], source: Path | None
) -> dict[str, str]:
    """The digests of the fold files that are there, once it is certain that none of the user's work is lost."""
    elsewhere = "Move it away, or choose another --out."
    present = {}
    for folder in sorted(path for path in out.iterdir() if path.name.isdecimal()):
        own = [f"{folder.name}/{file}" for file in (TRAIN, TEST)]
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            if own[0] not in digests and own[0] not in earlier:
                continue
            raise YrepError("this is not a folder that can be written to", elsewhere, where=str(folder))
        for name in (name for name in own if os.path.lexists(out / name)):
            present[name] = _digest(out / name)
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
