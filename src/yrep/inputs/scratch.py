"""A nameless file of values of one type, for what does not fit in memory. It goes when its object does."""

import os
import weakref
from collections.abc import Iterator
from contextlib import contextmanager

from yrep.errors import YrepError
from yrep.inputs.stores import read_into
from yrep.language.arrays import Array


class ScratchFile:
    """Any thread may use it. Arrays are C-contiguous, and positions count values."""

    def __init__(self, n_draws: int, n_records: int) -> None:
        import tempfile

        self._n_draws, self._n_records = n_draws, n_records
        with self._needing_space():
            self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as this object)
        weakref.finalize(self, self._file.close)

    def write(self, position: int, values: Array) -> None:
        data, offset = values.reshape(-1).view("u1").data, values.itemsize * position
        with self._needing_space():
            while data.nbytes:
                done = os.pwrite(self._file.fileno(), data, offset)
                data, offset = data[done:], offset + done

    def read(self, position: int, out: Array) -> None:
        read_into(self._file.fileno(), out, out.itemsize * position, "the scratch file")

    @contextmanager
    def _needing_space(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise YrepError(
                f"a scratch file for {self._n_draws} draws of {self._n_records} records failed: {error.strerror}",
                f"Set TMPDIR to a folder with {8e-9 * self._n_draws * self._n_records:.1f} GB more free.",
            ) from None
