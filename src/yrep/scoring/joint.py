"""Scores of a block of records as one vector, at a cost that is linear in the draws."""

from collections.abc import Callable, Iterable

import numpy as np

from yrep.checks.ensemble import row_dot
from yrep.errors import YrepError
from yrep.language.arrays import Array, Floats

# From the block's (records, draws) in pieces, its observed values and the draws' probabilities, to its score
# and each draw's influence on that.
BlockRule = Callable[[Iterable[Floats], Floats, Floats], tuple[float, Floats]]

MAX_VARIOGRAM_RECORDS = 1000
MAX_VARIOGRAM_VALUES = 8_000_000
_PARTNERS = 8
# With up to this many pairs of draws, all are used.
_FEW_PAIRS = 1 << 15
_PIECE_VALUES = 1 << 16


def _offsets(n_draws: int) -> list[range]:
    """How far along, in a circle, the partners of each draw are: too far for it to be correlated with them."""
    if n_draws * (n_draws - 1) <= 2 * _FEW_PAIRS:
        return [range(1, n_draws // 2 + 1)]
    spaced = np.linspace(n_draws / 8, n_draws / 2, _PARTNERS, endpoint=False)
    return [range(int(offset), int(offset) + 1) for offset in spaced]


def _turned(values: Array, offsets: range) -> Array:
    """A view of (..., offsets, draws): each draw's partners. `values` has its draws twice over."""
    *outer, step = values.strides
    shape = (*values.shape[:-1], len(offsets), values.shape[-1] // 2)
    return np.ndarray(shape, values.dtype, values, offsets.start * step, (*outer, step, step))


def energy(pieces: Iterable[Floats], observed: Floats, weights: Floats) -> tuple[float, Floats]:
    n_draws, runs, done = len(weights), _offsets(len(weights)), 0
    errors, squares = np.zeros(n_draws), [np.zeros((len(run), n_draws)) for run in runs]
    height = piece_height(max(squares[0].size, 1))
    for draws in (piece[at : at + height] for piece in pieces for at in range(0, len(piece), height)):
        gaps = draws - observed[done : done + len(draws), None]
        errors += np.einsum("rs,rs->s", gaps, gaps)
        twice = np.concatenate([draws, draws], axis=1)
        for total, run in zip(squares, runs, strict=True):
            gaps = _turned(twice, run) - draws[:, None]
            total += np.einsum("ros,ros->os", gaps, gaps)
        done += len(draws)
    np.sqrt(errors, out=errors)
    # The mean distance from each draw to its partners, both those ahead and those behind.
    distance, mass, twice = np.zeros(n_draws), np.zeros(n_draws), np.tile(weights, 2)
    for total, run in zip(squares, runs, strict=True):
        lengths = np.sqrt(total, out=total)
        # The draw opposite is both.
        shares = np.where(2 * np.array(run) == n_draws, 0.5, 1)
        lengths *= shares[:, None]
        ahead, behind = (
            _turned(twice, run),
            _turned(twice, range(n_draws + 1 - run.stop, n_draws + 1 - run.start)),
        )
        partners = _turned(np.tile(np.arange(n_draws), 2), run)
        distance += np.einsum("os,os->s", lengths, ahead)
        distance += np.bincount(partners.ravel(), (lengths * weights).ravel(), n_draws)
        mass += np.einsum("o,os->s", shares, ahead) + np.einsum("o,os->s", shares[::-1], behind)
    paired = row_dot(mass, weights)
    # Two draws are the same one with the probability sum(w^2), as in the CRPS.
    spread = row_dot(distance, weights) / paired * (1 - row_dot(weights, weights)) if paired else 0
    influence = errors - np.divide(distance, mass, out=np.zeros(n_draws), where=mass > 0)
    return float(row_dot(errors, weights) - spread / 2), influence


def variogram(pieces: Iterable[Floats], observed: Floats, weights: Floats) -> tuple[float, Floats]:
    draws = np.concatenate(list(pieces))
    total, influence = 0.0, np.zeros(len(weights))
    height = piece_height(len(weights))
    for i in range(1, len(draws)):
        for start in range(0, i, height):
            others = slice(start, min(i, start + height))
            roots = draws[others] - draws[i]
            np.sqrt(np.abs(roots, out=roots), out=roots)
            misfit = row_dot(roots, weights) - np.sqrt(np.abs(observed[others] - observed[i]))
            total += 2 * float(row_dot(misfit, misfit))
            influence += np.einsum("r,rs->s", 4 * misfit, roots)
    return total, influence


def piece_height(n_draws: int) -> int:
    """How many records stay in the processor's cache."""
    return max(1, _PIECE_VALUES // n_draws)


def check_variogram_size(label: str, n_records: int, n_draws: int) -> None:
    most = min(MAX_VARIOGRAM_RECORDS, MAX_VARIOGRAM_VALUES // n_draws)
    if n_records > most:
        raise YrepError(
            f"the block {label} has {n_records} records, and with {n_draws} draws `variogram` takes at most {most}",
            "Its cost grows with the square of the block. Name a finer column in `joint:`, or use `energy`.",
        )
