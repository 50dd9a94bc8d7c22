"""The folder of --out: it gets all the results or none, and nothing but yrep's own files is replaced."""

import json
import os
import re
import shutil
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from yrep.errors import YrepError

RUN_FILE = "run.json"
_RESULT_NAME = re.compile(
    r"(pvalues|scores|pointwise|calibration|compare|bounds)\.csv"
    r"|statistics\.nc|replicates(_\d+)?\.nc|run\.json"
)
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


class ResultFolder:
    """Files are written to `staging`, and `commit` moves them into place."""

    def __init__(self, out: Path, inputs: Sequence[Path], names: Sequence[str]) -> None:
        """Refuses now what `commit` would refuse for the files `names`, before any time is spent."""
        self._given, self._out, self._inputs = out, out.resolve(), inputs
        existing = next(path for path in (self._out, *self._out.parents) if path.exists())
        if not existing.is_dir():
            raise YrepError(f"{existing} is a file", "--out names a folder.", where=str(out))
        self._replaceable(names)
        home = existing.parent if self._swappable() else existing
        self.staging = home / f".yrep-{os.urandom(6).hex()}"
        self.staging.mkdir()

    def _own(self) -> set[str]:
        with suppress(OSError, ValueError, KeyError, TypeError):
            record = json.loads((self._out / RUN_FILE).read_bytes())
            if record["generator"] == "yrep":
                return {RUN_FILE, *filter(_RESULT_NAME.fullmatch, record["files"])}
        return set()

    def _replaceable(self, names: Sequence[str]) -> set[str]:
        """The earlier results, all of which go."""
        own = self._own()
        for name in sorted({*names, RUN_FILE} - own):
            if os.path.lexists(self._out / name):
                remedy = "Move it away, or choose another --out."
                raise YrepError(
                    "yrep did not write this file, so will not replace it",
                    remedy,
                    where=str(self._given / name),
                )
        for path in self._inputs:
            if path.resolve().parent == self._out and path.resolve().name in own:
                remedy = "Choose another --out."
                raise YrepError(
                    f"the results in {self._given} would replace this input", remedy, where=str(path)
                )
        return own

    def _swappable(self) -> bool:
        """Whether the folder holds only results, and so can be exchanged for another in one step."""
        out = self._out
        if not out.is_dir() or out == Path.cwd() or os.path.ismount(out):
            return False
        names = {path.name for path in out.iterdir()}
        return names <= self._own() and all(os.access(each, os.W_OK) for each in (out, out.parent))

    def commit(self, record: dict[str, Any]) -> None:
        names = sorted(path.name for path in self.staging.iterdir())
        text = json.dumps({**record, "files": names}, indent=2, allow_nan=False)
        (self.staging / RUN_FILE).write_text(text + "\n")
        for name in (*names, RUN_FILE):
            with (self.staging / name).open("rb") as file:
                os.fsync(file.fileno())
        with _signals_held():
            if not self._out.exists():
                self._out.parent.mkdir(parents=True, exist_ok=True)
                with suppress(OSError):
                    self.staging.rename(self._out)
                    return
            own = self._replaceable(names)
            if self._swappable():
                shutil.copymode(self._out, self.staging)
                if _exchange(self.staging, self._out):
                    return
            for name in own - {*names, RUN_FILE}:
                (self._out / name).unlink(missing_ok=True)
            # run.json is what marks the others as yrep's, so it arrives first if there is none.
            for name in (*names, RUN_FILE) if own else (RUN_FILE, *names):
                (self.staging / name).replace(self._out / name)

    def discard(self) -> None:
        """After an exchange, the staging folder holds the earlier results."""
        with suppress(OSError):
            for path in self.staging.iterdir():
                if _RESULT_NAME.fullmatch(path.name):
                    path.unlink()
            self.staging.rmdir()


@contextmanager
def result_folder(out: Path, inputs: Sequence[Path], names: Sequence[str]) -> Iterator[ResultFolder]:
    try:
        folder = ResultFolder(out, inputs, names)
        try:
            yield folder
        finally:
            folder.discard()
    except OSError as error:
        problem = f"cannot write the results: {error.strerror or error}"
        raise YrepError(
            problem, "Choose a folder that can be written to and has room.", where=str(out)
        ) from None


@contextmanager
def _signals_held() -> Iterator[None]:
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGHUP})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _exchange(first: Path, second: Path) -> bool:
    """Swap two folders in one step, where the system and the file system can."""
    import ctypes

    renameat2 = getattr(ctypes.CDLL(None), "renameat2", None)
    return bool(
        renameat2 and renameat2(_AT_FDCWD, bytes(first), _AT_FDCWD, bytes(second), _RENAME_EXCHANGE) == 0
    )
