"""The folder of --out: it gets all the results or none, and nothing but yrep's own files is replaced.

A folder that holds only results is exchanged for the new one in one step. In any other, the new files first
enter a journal in one step; then the old ones go, run.json first, and the new ones arrive, run.json last.
So old and new never mix, a folder with a run.json is whole, and the next run finishes what a kill cut short.
"""

import errno
import json
import os
import re
import shutil
import signal
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from yrep.errors import YrepError
from yrep.results.owners import abandoned, new_owner

RUN_FILE = "run.json"
# It holds one folder, named after the run that is replacing the results, and so is also a lock.
JOURNAL = ".yrep-commit"
_EARLIER_RUN = "earlier.json"
_RESULT_NAME = re.compile(
    r"(pvalues|scores|pointwise|calibration|compare|bounds)\.csv"
    r"|statistics\.nc|replicates(_\d+)?\.nc|run\.json"
)
_FOREIGN = "yrep did not write this file, so will not replace it"
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2
# After how many seconds a journal, and a staging folder, of a run on another machine count as abandoned.
_JOURNAL_PATIENCE, _STAGING_PATIENCE = 30, 30 * 86400


class ResultFolder:
    """Files are written to `staging`, and `commit` moves them into place."""

    def __init__(self, out: Path, inputs: Sequence[Path], names: Sequence[str]) -> None:
        """Refuses now what `commit` would refuse for the files `names`, before any time is spent."""
        self._given, self.out, self._inputs = out, out.resolve(), inputs
        existing = next(path for path in (self.out, *self.out.parents) if path.exists())
        if not existing.is_dir():
            raise YrepError(f"{existing} is a file", "--out names a folder.", where=str(out))
        self._owner = new_owner()
        self._journal = self.out / JOURNAL / self._owner
        self._recover()
        self._replaceable(names)
        # Beside the results is better than among them.
        beside = existing == self.out != Path.cwd() and _can_move(existing.parent, existing)
        self.home = existing.parent if beside else existing
        self._work = self.home / f".yrep-{self._owner}"
        self.staging = self._work / "results"
        self.staging.mkdir(parents=True)
        for left in {*existing.glob(".yrep-*"), *self.home.glob(".yrep-*")}:
            if abandoned(left, _STAGING_PATIENCE):
                _remove(left)

    def _replaceable(self, names: Sequence[str]) -> set[str]:
        """The earlier results, all of which go."""
        own = _listed(self.out / RUN_FILE)
        for name in sorted({*names, RUN_FILE} - own):
            if os.path.lexists(self.out / name):
                if (self.out / JOURNAL).exists() and not self._journal.exists():
                    # Another run is replacing them just now. `commit` looks again.
                    break
                if name not in (own := _listed(self.out / RUN_FILE)):
                    remedy = "Move it away, or choose another --out."
                    raise YrepError(_FOREIGN, remedy, where=str(self._given / name))
        for path in self._inputs:
            if own and (found := path.resolve()).name in own and found.parent == self.out:
                problem = f"the results in {self._given} would replace this input"
                raise YrepError(problem, "Choose another --out.", where=str(path))
        return own

    def commit(self, record: dict[str, Any]) -> None:
        names = sorted(path.name for path in self.staging.iterdir())
        with (self.staging / RUN_FILE).open("w") as account:
            json.dump({**record, "files": names}, account, indent=2, allow_nan=False)
            account.write("\n")
        for name in (*names, RUN_FILE):
            with (self.staging / name).open("rb") as file:
                os.fsync(file.fileno())
        if not self.out.exists():
            self.out.parent.mkdir(parents=True, exist_ok=True)
            with suppress(OSError):
                self.staging.rename(self.out)
                return
        with self._locked(), signals_held():
            own = self._replaceable(names)
            if not self._exchanged(own):
                # Age is what tells another machine that a journal is abandoned.
                os.utime(self.staging)
                self.staging.replace(self._journal)
                self._replay()

    def _exchanged(self, own: set[str]) -> bool:
        if self.home == self.out or {path.name for path in self.out.iterdir()} - own != {JOURNAL}:
            return False
        shutil.copymode(self.out, self.staging)
        if not _exchange(self.staging, self.out):
            return False
        for path in self.staging.iterdir():
            if path.name not in own and path.name != JOURNAL:
                # It came in the last instant.
                path.rename(self.out / path.name)
        return True

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """A folder can be renamed onto an empty one but not onto a full one, on any file system."""
        lock = self._work / JOURNAL
        deadline = time.monotonic() + 2 * _JOURNAL_PATIENCE
        try:
            while not self._journal.exists():
                (lock / self._owner).mkdir(parents=True, exist_ok=True)
                try:
                    os.utime(lock / self._owner)
                    lock.rename(self._journal.parent)
                except OSError as error:
                    # The folder itself may be exchanged just then.
                    if (
                        error.errno not in (errno.EEXIST, errno.ENOTEMPTY, errno.ENOENT)
                        or not self.out.is_dir()
                    ):
                        raise
                    if time.monotonic() > deadline:
                        remedy = f"Choose another --out; or, if no run is under way, delete {JOURNAL} in it."
                        problem = "another run is writing its results here"
                        raise YrepError(problem, remedy, where=str(self._given)) from None
                    self._recover()
                    time.sleep(0.02)
            yield
        finally:
            self._unlock()

    def _unlock(self) -> None:
        with suppress(OSError):
            self._journal.rmdir()
            self._journal.parent.rmdir()

    def _recover(self) -> None:
        """Take over the journal of a killed run. Of several runs that try, one can rename it."""
        with suppress(FileNotFoundError):
            for journal in self._journal.parent.iterdir():
                if abandoned(journal, _JOURNAL_PATIENCE):
                    with signals_held():
                        os.utime(journal)
                        journal.rename(self._journal)
                        self._replay()
                        self._unlock()

    def _replay(self) -> None:
        """Each step can be repeated."""
        journal, out = self._journal, self.out
        if not (journal / RUN_FILE).exists():
            return
        if _listed(out / RUN_FILE):
            (out / RUN_FILE).replace(journal / _EARLIER_RUN)
        for name in _listed(journal / _EARLIER_RUN) - {RUN_FILE}:
            (out / name).unlink(missing_ok=True)
        (journal / _EARLIER_RUN).unlink(missing_ok=True)
        for path in sorted(journal.iterdir(), key=lambda each: each.name == RUN_FILE):
            if os.path.lexists(out / path.name):
                raise YrepError(_FOREIGN, "Move it away, and run again.", where=str(self._given / path.name))
            path.rename(out / path.name)

    def discard(self) -> None:
        """After an exchange, the staging folder holds the earlier results."""
        _remove(self._work)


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


def _listed(run_file: Path) -> set[str]:
    """The files of a run, if yrep wrote this record of it."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        record = json.loads(run_file.read_bytes())
        if record["generator"] == "yrep":
            return {RUN_FILE, *filter(_RESULT_NAME.fullmatch, record["files"])}
    return set()


def _can_move(source: Path, target: Path) -> bool:
    """Whether files can be made in one folder and renamed into the other."""
    absent = f".yrep-{os.urandom(8).hex()}"
    try:
        # Linux tells of another mount, even of the same device, before it looks for the file.
        (source / absent).rename(target / absent)
    except OSError as error:
        if error.errno != errno.ENOENT:
            return False
    return os.access(source, os.W_OK) and source.stat().st_dev == target.stat().st_dev


def _remove(work: Path) -> None:
    """Only what yrep puts there."""
    for folder, _, names in os.walk(work, topdown=False) if not work.is_symlink() else ():
        with suppress(OSError):
            for name in filter(_RESULT_NAME.fullmatch, names):
                Path(folder, name).unlink()
            Path(folder).rmdir()


@contextmanager
def signals_held() -> Iterator[None]:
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
