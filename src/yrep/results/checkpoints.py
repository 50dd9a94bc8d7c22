"""The results of a batch's fits as they finish, kept beside the folder of --out until all are written."""

import hashlib
import os
import re
import shutil
import zlib
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from yrep.errors import YrepError
from yrep.results.fingerprints import checksum
from yrep.results.packing import pack, unpack
from yrep.results.result import FitResult

_NAME = re.compile(r"[0-9a-f]{32}\.(fit|nc)")


class Checkpoints:
    def __init__(self, out: Path, home: Path) -> None:
        """An earlier run's `home` may have been another of the folders around `out`."""
        name = f".yrep-resume-{hashlib.sha256(bytes(out)).hexdigest()[:12]}"
        self._folder = home / name
        self._folders = [each / name for each in (out, *out.parents)]

    def keep(self, key: str, result: FitResult, replicates: Path | None) -> None:
        """If the disk is full, the run finds out when it writes its results."""
        with suppress(OSError):
            self._folder.mkdir(exist_ok=True)
            if replicates:
                duplicate(replicates, self._folder / f"{key}.nc")
            # The CRC shows a file that was cut short, so it needs neither a rename nor a sync.
            crc = 0
            with (self._folder / f"{key}.fit").open("wb") as file:
                for piece in pack((result, replicates and checksum(replicates))):
                    crc = zlib.crc32(piece, crc)
                    file.write(piece)
                file.write(crc.to_bytes(4))

    def listed(self) -> set[str]:
        return {path.stem for folder in self._folders for path in folder.glob("*.fit")}

    def load(self, key: str) -> tuple[FitResult, Path | None] | None:
        """With the place of its replicates."""
        for folder in self._folders:
            with suppress(OSError, ValueError, TypeError, LookupError, YrepError):
                content = bytearray((path := folder / f"{key}.fit").stat().st_size)
                with path.open("rb") as file:
                    file.readinto(content)
                if content[-4:] == zlib.crc32(memoryview(content)[:-4]).to_bytes(4):
                    result, saved = unpack(content)
                    replicates = folder / f"{key}.nc"
                    if saved in (None, checksum(replicates)):
                        return result, saved and replicates
        return None

    def clear(self, but: Collection[str | None] = ()) -> None:
        for folder in self._folders:
            with suppress(OSError):
                for path in folder.iterdir():
                    if _NAME.fullmatch(path.name) and path.stem not in but:
                        path.unlink()
                folder.rmdir()


def duplicate(source: Path, target: Path) -> None:
    """yrep never rewrites a file in place, so a hard link is as good as a copy."""
    target.unlink(missing_ok=True)
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)
