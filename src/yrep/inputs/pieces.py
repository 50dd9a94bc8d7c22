"""A long text as a list of pieces, most of which wait in a scratch file."""

import os
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

_IN_MEMORY, _SHORTEST = 8 << 20, 512


class TextStore:
    """Holds the first few million characters. Without room for a scratch file, it holds them all."""

    def __init__(self) -> None:
        self._room: float = _IN_MEMORY
        self._file: Any = None
        self._end = 0

    def put(self, text: str) -> str | range:
        """The text itself, or its bytes' place in the file."""
        self._room -= len(text)
        if self._room >= 0 or len(text) < _SHORTEST:
            return text
        import tempfile

        data = text.encode()
        try:
            if not self._file:
                self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (it lives as long as this object)
                weakref.finalize(self, self._file.close)
            if os.pwrite(self._file.fileno(), data, self._end) == len(data):
                self._end += len(data)
                return range(self._end - len(data), self._end)
        except OSError:
            pass
        self._room = float("inf")
        return text

    def get(self, place: str | range) -> str:
        """From any thread, or any process that was forked."""
        return (
            place
            if isinstance(place, str)
            else os.pread(self._file.fileno(), len(place), place.start).decode()
        )


class Pieces(Sequence[str]):
    def __init__(self, store: TextStore) -> None:
        self._store, self._places = store, list[str | range]()

    def append(self, text: str) -> None:
        self._places.append(self._store.put(text))

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, index: Any) -> Any:
        return self._store.get(self._places[index])

    def __iter__(self) -> Iterator[str]:
        return map(self._store.get, self._places)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)
