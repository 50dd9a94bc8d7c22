"""Finding text among much text, by hashes: sorting a million long labels takes seconds, and copies of them."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain
from random import Random

import numpy as np

from yrep.inputs.long_text import put_away
from yrep.language import labels
from yrep.language.arrays import Array, Ints, Mask

_BYTES_AT_ONCE = 1 << 19


class TextIndex:
    """Of an array of text or of bytes. Every match is confirmed, so no result depends on the hashes."""

    def __init__(self, texts: Array) -> None:
        self._texts, self._seed = texts, 0
        while not self._build():
            self._seed += 1

    def _build(self) -> bool:
        """Whether different texts have different hashes."""
        hashes = _hashed(self._texts, self._seed)
        order = np.argsort(hashes)
        hashes = hashes[order]
        is_new = np.append(True, hashes[1:] != hashes[:-1])[: len(order)]
        # For each text, the position of the first that equals it.
        self.firsts: Ints = np.arange(len(order))
        if is_new.all():
            self._hashes, self._positions = hashes, order
            return True
        starts = np.flatnonzero(is_new)
        self._hashes, self._positions = hashes[starts], np.minimum.reduceat(order, starts)
        del hashes
        self.firsts[order] = np.repeat(self._positions, np.diff(starts, append=len(order)))
        again = np.flatnonzero(self.firsts != np.arange(len(order)))
        runs = (again[run] for run in _runs(len(again), self._texts))
        return all((self._texts[at] == self._texts[self.firsts[at]]).all() for at in runs)

    def find(self, wanted: Array) -> Ints:
        """The first position of each, or -1."""
        found = np.full(len(wanted), -1)
        for run in _runs(len(wanted), wanted) if len(self._texts) else ():
            hashes = _hashed(wanted[run], self._seed)
            at = self._positions.take(self._search(hashes))
            found[run] = np.where(self._texts[at] == wanted[run], at, -1)
        return found

    def _search(self, hashes: Array) -> Ints:
        """Hashes are spread evenly, so their leading bits lead to within a few steps of each."""
        shift, guide = self._guide
        at, last = guide.take((hashes >> shift).view(np.int64)), len(self._hashes) - 1
        behind = np.arange(len(at))
        while (behind := behind[(self._hashes.take(at[behind]) < hashes[behind]) & (at[behind] < last)]).size:
            at[behind] += 1
        return np.asarray(at)

    @cached_property
    def _guide(self) -> tuple[int, Ints]:
        shift = 64 - len(self._hashes).bit_length()
        starts = np.arange(1 << (64 - shift), dtype=np.uint64) << shift
        return shift, np.searchsorted(self._hashes[:-1], starts)


def _hashed(texts: Array, seed: int = 0) -> Array:
    """A sum of the characters times random numbers, to which the padding of an array adds nothing."""
    unit = np.dtype(np.uint32 if texts.dtype.kind == "U" else np.uint8)
    width = texts.itemsize // unit.itemsize
    factors = np.frombuffer(Random(seed).randbytes(8 * width), np.uint64)
    hashes = np.empty(len(texts), np.uint64)
    for run in _runs(len(texts), texts):
        native = np.ascontiguousarray(texts[run], texts.dtype.newbyteorder("="))
        hashes[run] = native.view(unit).reshape(-1, width) @ factors
        if run.start:
            put_away()
    return hashes


def _runs(count: int, texts: Array) -> list[slice]:
    step = 1 + _BYTES_AT_ONCE // texts.itemsize
    return [slice(start, start + step) for start in range(0, count, step)]


def surely_distinct(stretches: Iterable[Array]) -> bool:
    """False if a text is repeated, and very rarely if none is."""
    hashes = np.concatenate([np.empty(0, np.uint64), *map(_hashed, stretches)])
    hashes.sort()
    return bool((hashes[1:] != hashes[:-1]).all())


def are_first(values: Array) -> Mask:
    """Whether each is the first of those that equal it."""
    texts = values if values.dtype.kind in "SU" else labels.as_text(values)
    if surely_distinct([texts]):
        return np.ones(len(values), bool)
    return np.asarray(TextIndex(texts).firsts == np.arange(len(values)))


def among(wanted: Sequence[Array], held: Sequence[Array]) -> Mask:
    """Whether each row of some columns is a row of the others."""
    codes = labels.row_codes(
        [shared_codes(theirs, [ours]) for ours, theirs in zip(wanted, held, strict=True)]
    )
    return np.isin(codes[len(held[0]) :], codes[: len(held[0])])


def shared_codes(known: Array, stretches: Iterable[Array]) -> Ints:
    """Of some labels, and then of others. Others that are not among the first may share a code."""
    first = next(stretches := iter(stretches))
    if known.dtype.kind != "U" or first.dtype.kind != "U" or first.ndim > 1:
        rest = list(stretches)
        pair = labels.comparable(known, np.concatenate([first, *rest]) if rest else first)
        return labels.factorize(np.concatenate(labels.compact(*pair)))[1]
    index = TextIndex(known)
    found = list(map(index.find, chain([first], stretches)))
    put_away()
    return np.concatenate([index.firsts, *found]) + 1


def text_codes(texts: Array) -> Ints:
    """The distinct texts numbered as they are first met."""
    firsts = TextIndex(texts).firsts
    return np.asarray(np.cumsum(firsts == np.arange(len(firsts)))[firsts] - 1)
