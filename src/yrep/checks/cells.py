"""A column of a table of results. As objects its cells take five times the room, so few are that at a time."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, compress
from typing import Any

import numpy as np

from yrep.inputs.long_text import put_away
from yrep.inputs.matching import surely_distinct, text_codes
from yrep.language.arrays import Array, Floats, Ints, Mask
from yrep.language.labels import compact

AT_ONCE = 8192


@dataclass(frozen=True)
class Repeated:
    cell: Any
    count: int

    def __len__(self) -> int:
        return self.count


# In an array, NaN is an empty cell, and bytes are text without NUL, as `encoded` gives it.
Piece = list[Any] | Array | Repeated


class Cells:
    """Text, numbers, or None for an empty cell. Columns share their pieces, which nothing changes."""

    def __init__(self, pieces: Iterable[Piece] = ()) -> None:
        self.pieces = [piece for piece in pieces if len(piece)]
        self._starts = [0, *accumulate(map(len, self.pieces))]

    @classmethod
    def stacked(cls, columns: Iterable["Cells"]) -> "Cells":
        return cls(piece for each in columns for piece in each.pieces)

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, row: Any) -> Any:
        at = range(len(self))[row]
        i = bisect_right(self._starts, at) - 1
        piece, at = self.pieces[i], at - self._starts[i]
        return piece.cell if isinstance(piece, Repeated) else _listed(piece[at : at + 1])[0]

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(each.tolist() for each in self.stretches())

    def tolist(self) -> list[Any]:
        return list(chain.from_iterable(map(_listed, self.pieces)))

    def where(self, mask: Mask) -> Iterator[Any]:
        """Some of the cells, without a copy of them all."""
        return compress(self, mask.tobytes()) if mask.any() else iter(())

    def stretches(self) -> Iterator["Cells"]:
        for at in range(0, len(self), AT_ONCE):
            yield self.take(range(len(self))[at : at + AT_ONCE])
            put_away()

    def take(self, rows: Sequence[int] | Array) -> "Cells":
        """Rows are positions or a mask. Those that follow each other are not copied."""
        if not (isinstance(rows, range) and rows.step == 1 and rows.start >= 0):
            at = np.asarray(rows)
            at = np.flatnonzero(at) if at.dtype == bool else at.astype(np.intp, copy=False)
            at = np.where(at < 0, at + len(self), at) if (at < 0).any() else at
            if not at.size or (np.diff(at) != 1).any():
                return self._gathered(at)
            rows = range(at[0], at[-1] + 1)
        if rows and rows.stop > len(self):
            raise IndexError(f"there is no row {rows.stop - 1}")
        first, last = (bisect_right(self._starts, row) for row in (rows.start, rows.stop - 1))
        spans = zip(self.pieces[first - 1 : last], self._starts[first - 1 : last], strict=False)
        return Cells(
            _part(each, slice(max(rows.start - start, 0), rows.stop - start)) for each, start in spans
        )

    def _gathered(self, at: Ints) -> "Cells":
        if (np.diff(at) < 0).any() and len(self.pieces) > 1:
            kinds = {piece.dtype.kind if isinstance(piece, np.ndarray) else "" for piece in self.pieces}
            arrays: Any = self.pieces
            whole = np.concatenate(arrays) if len(kinds) == 1 and "" not in kinds else self.tolist()
            return Cells([_part(whole, at)])
        parts = np.split(at, np.searchsorted(at, self._starts[1:-1]))
        return Cells(
            _part(each, own - start)
            for each, own, start in zip(self.pieces, parts, self._starts, strict=False)
        )

    def numbers(self) -> Floats:
        """With NaN for an empty cell. It cannot be written to, since it may be the column's own array."""
        parts = [
            np.broadcast_to(np.array(each.cell, float), len(each))
            if isinstance(each, Repeated)
            else np.asarray(each, float)
            for each in self.pieces
        ]
        return np.broadcast_to(parts[0] if len(parts) == 1 else np.concatenate([[], *parts]), len(self))

    def keys(self) -> Array:
        """Bytes that are equal where the cells are, as text. Those of an empty cell are empty."""
        pieces = (piece for stretch in self.stretches() for piece in stretch.pieces)
        return np.concatenate([np.empty(0, "S1"), *map(_keys, pieces)])

    def equals(self, other: "Cells") -> bool:
        pairs = zip(self.stretches(), other.stretches(), strict=True)
        return len(self) == len(other) and all((ours.keys() == theirs.keys()).all() for ours, theirs in pairs)

    def codes(self) -> Ints:
        """The distinct cells numbered as they are first met."""
        if all(isinstance(piece, Repeated) for piece in self.pieces):
            return np.repeat(text_codes(self._abridged().keys()), list(map(len, self.pieces))).astype(np.intp)
        if surely_distinct(each.keys() for each in self.stretches()):
            return np.arange(len(self))
        return text_codes(self.keys())

    def distinct(self) -> list[Any]:
        """As they are first met."""
        return list(dict.fromkeys(self._abridged()))

    def is_blank(self) -> bool:
        return all(cell in (None, "") for cell in self._abridged())

    def _abridged(self) -> "Cells":
        return Cells([piece.cell] if isinstance(piece, Repeated) else piece for piece in self.pieces)


def encoded(texts: Sequence[str]) -> Array:
    """A quarter of the room that an array of text takes. Like that, it drops a NUL that ends a text."""
    is_ascii = all(map(str.isascii, texts))
    return np.array(texts if is_ascii else [text.encode(errors="surrogatepass") for text in texts], "S")


def _keys(piece: Piece) -> Array:
    if isinstance(piece, Repeated):
        return np.broadcast_to(_keys([piece.cell]), len(piece))
    if isinstance(piece, np.ndarray) and piece.dtype.kind in "SU":
        (narrow,) = compact(piece)
        if piece.dtype.kind == "S" or (narrow.dtype.kind == "S" and narrow.tobytes().isascii()):
            return narrow
    return encoded(["" if cell is None else str(cell) for cell in _listed(piece)])


def _part(piece: Piece, at: slice | Ints) -> Piece:
    if isinstance(piece, Repeated):
        return Repeated(piece.cell, len(range(len(piece))[at] if isinstance(at, slice) else at))
    if isinstance(piece, list) and not isinstance(at, slice):
        return list(map(piece.__getitem__, at.tolist()))
    return piece[at]


def _listed(piece: Piece) -> list[Any]:
    if isinstance(piece, list):
        return piece
    if isinstance(piece, Repeated):
        return [piece.cell] * len(piece)
    cells: list[Any] = piece.tolist()
    if piece.dtype.kind == "S":
        return b"\0".join(cells).decode(errors="surrogatepass").split("\0")
    for at in np.flatnonzero(piece != piece).tolist() if piece.dtype.kind != "U" else ():
        cells[at] = None
    return cells
