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


def _offsets(n_draws: int) -> range:
    """How far along, in a circle, the partners of each draw are: too far for it to be correlated with them."""
    if n_draws * (n_draws - 1) <= 2 * _FEW_PAIRS:
        return range(1, n_draws // 2 + 1)
    return range(n_draws // 8, n_draws // 2, 3 * n_draws // (8 * _PARTNERS))[:_PARTNERS]


def _ahead(values: Array, offsets: range) -> Array:
    """From (..., draws) to (..., offsets, draws): the value of each draw's partners."""
    twice = np.concatenate([values, values], axis=-1)
    *outer, step = twice.strides
    shape, strides = (*values.shape[:-1], len(offsets), values.shape[-1]), (*outer, offsets.step * step, step)
    return np.ndarray(shape, twice.dtype, twice, offsets.start * step, strides)


def _at_both_ends(of_pairs: Floats, weights: Floats, offsets: range) -> Floats:
    """For each draw, the sum over its pairs of their (offsets, draws) values times the other draw's weight."""
    n_draws = len(weights)
    twice = np.empty((len(offsets), 2, n_draws))
    twice[:, 1] = np.multiply(of_pairs, weights, out=twice[:, 0])
    row, _, step = twice.strides
    start, strides = (n_draws - offsets.start) * step, (row - offsets.step * step, step)
    behind = np.ndarray(of_pairs.shape, float, twice, start, strides)
    return np.asarray(np.einsum("os,os->s", of_pairs, _ahead(weights, offsets)) + behind.sum(axis=0))


def energy(pieces: Iterable[Floats], observed: Floats, weights: Floats) -> tuple[float, Floats]:
    n_draws, offsets, done = len(weights), _offsets(len(weights)), 0
    errors, squares = np.zeros(n_draws), np.zeros((len(offsets), n_draws))
    height = piece_height(max(squares.size, 1))
    for draws in (piece[at : at + height] for piece in pieces for at in range(0, len(piece), height)):
        gaps = draws - observed[done : done + len(draws), None]
        errors += np.einsum("rs,rs->s", gaps, gaps)
        gaps = _ahead(draws, offsets) - draws[:, None]
        squares += np.einsum("ros,ros->os", gaps, gaps)
        done += len(draws)
    np.sqrt(errors, out=errors)
    if not offsets:
        return float(errors[0]), errors
    lengths = np.sqrt(squares, out=squares)
    if 2 * offsets[-1] == n_draws:
        # The draw opposite is both ahead and behind.
        lengths[-1] /= 2
    distance = _at_both_ends(lengths, weights, offsets)
    mass = 1 - weights if offsets.step == 1 else _at_both_ends(np.ones_like(lengths), weights, offsets)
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
