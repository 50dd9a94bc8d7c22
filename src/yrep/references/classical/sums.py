"""Independent binomial or Poisson counts: the law of their sum, and exact binomial draws given that sum.

Both work on a binary tree over the records. Going up, the laws of two partial sums are convolved. Going down,
a sum is shared between its halves in proportion to the product of their laws. That is the recursion for the
conditional Bernoulli distribution, taken by halves so that its tables grow with n log n and not with n^2.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from yrep.engine.blocks import blocks_of
from yrep.errors import YrepError
from yrep.families.counts import Binomial, Poisson
from yrep.families.numerics import expit
from yrep.language.arrays import Array, Floats, Ints
from yrep.references.classical.strata import Strata

# Tails with less than exp(-depth) of the mass are dropped: what a float cannot hold, or a draw cannot reach.
FLOAT_DEPTH, _DRAW_DEPTH = 700.0, 50.0
MOST_TABLE_VALUES = 4_000_000
_MOST_HYPERGEOMETRIC = 1e9

# From the sums of the nodes of one level, as (replicates, nodes), to the shares of their first halves.
_Split = Callable[[np.random.Generator, Ints], Ints]


def window(mean: Array, variance: Array, most: Array, depth: float) -> tuple[Ints, Ints]:
    """Where such a sum lies, but for exp(-depth) on each side, by Bernstein's inequality."""
    reach = depth / 3 + np.sqrt(depth**2 / 9 + 2 * depth * variance)
    low, high = np.maximum(np.floor(mean - reach), 0), np.minimum(np.ceil(mean + reach), most)
    return low.astype(np.intp), high.astype(np.intp)


@dataclass(frozen=True)
class Counts:
    """A Poisson count has infinitely many trials, and its log rate in place of the log odds."""

    trials: Floats
    log_odds: Floats

    @classmethod
    def of(cls, law: Any, n_records: int) -> "Counts | None":
        """None for any other family."""
        with np.errstate(all="ignore"):
            if isinstance(law, Poisson):
                parts = np.array(np.inf), np.log(law.mu)
            elif isinstance(law, Binomial):
                parts = law.n, law.chance if law.logit else np.log(law.chance) - np.log1p(-law.chance)
            else:
                return None
        return cls(*(np.broadcast_to(np.ravel(each), n_records) for each in parts))

    @property
    def poisson(self) -> bool:
        return bool(self.trials.size and self.trials.flat[0] == np.inf)

    @property
    def certain(self) -> Floats:
        """The value of each record that has only one, and NaN for the others."""
        none = (self.log_odds == -np.inf) | (self.trials == 0)
        return np.where(none, 0, np.where(self.log_odds == np.inf, self.trials, np.nan))

    def at(self, records: Ints) -> "Counts":
        return Counts(self.trials[records], self.log_odds[records])

    def moments(self) -> tuple[Floats, Floats]:
        with np.errstate(all="ignore"):
            if self.poisson:
                return np.exp(self.log_odds), np.exp(self.log_odds)
            mean = self.trials * expit(self.log_odds)
            return mean, mean * expit(-self.log_odds)

    def is_shift_of(self, other: "Counts", strata: Strata) -> bool:
        """Whether they differ by no more than an intercept in each stratum, which the totals remove."""
        own, others = self.at(strata.records), other.at(strata.records)
        if (own.trials != others.trials).any() or not np.array_equal(own.certain, others.certain, True):
            return False
        free = strata.among(np.isnan(self.certain))
        shift = self.log_odds - other.log_odds
        size = np.abs(self.log_odds[free.records]).max(initial=0)
        # The log odds of a probability near 1 have few digits.
        rounding = min(1e-7, 1e-13 * (1 + size + (0 if self.poisson else np.exp(size))))
        return bool((np.abs(shift[free.records] - shift[free.firsts][free.codes]) <= rounding).all())

    def tilted(self, strata: Strata, totals: Floats) -> "Counts":
        """With the intercept in each stratum at which its total is the expected one. The law given the total
        does not depend on it, and no table then underflows."""
        top, bottom = np.full((2, len(totals)), [[-np.inf], [np.inf]])
        np.maximum.at(top, strata.codes, self.log_odds[strata.records])
        np.minimum.at(bottom, strata.codes, self.log_odds[strata.records])

        def shifted(by: Floats) -> Counts:
            return Counts(self.trials, self.log_odds + strata.spread(by))

        if self.poisson:
            return shifted(np.log(totals / strata.sums(shifted(-top).moments()[0])) - top)
        even = np.log(totals / (strata.sums(self.trials) - totals))
        low, high = even - top, even - bottom
        for _ in range(math.frexp(1e6 * (high - low).max(initial=0))[1]):
            middle = (low + high) / 2
            too_many = strata.sums(shifted(middle).moments()[0]) > totals
            low, high = np.where(too_many, low, middle), np.where(too_many, middle, high)
        return shifted(low)

    def total_window(self) -> tuple[int, int]:
        mean, variance, most = (np.asarray(each.sum()) for each in (*self.moments(), self.trials))
        low, high = window(mean, variance, most, FLOAT_DEPTH)
        return int(low), int(high)

    def total_log_mass(self, totals: Ints) -> Floats:
        """Of the sum of them all, within `total_window`."""
        with np.errstate(all="ignore"):
            if self.poisson:
                return Poisson(np.asarray(self.moments()[0].sum())).logpdf(totals.astype(float))
            log_odds, codes = np.unique(self.log_odds, return_inverse=True)
            trials = np.bincount(codes, self.trials).astype(float)
            if len(trials) == 1:
                return Binomial(trials, log_odds, True).logpdf(totals.astype(float))
            filler = (0, int(_power_of_two(np.array(len(trials)))) - len(trials))
            level = _Level.of(Counts(np.pad(trials, filler), np.pad(log_odds, filler)), FLOAT_DEPTH)
            while len(level.low) > 1:
                level = level.paired(FLOAT_DEPTH)
            return np.asarray(np.log(_entries(level.mass, totals[None] - level.low[:, None])[0]))

    def filling(self, classes: Ints, most: int) -> Callable[[Ints], Array]:
        """From the total of each class, at most `most`, to one way for its records to have that total.

        The classes count from 0 and are in order."""
        if classes[-1] + 1 == len(classes):
            return lambda totals: totals
        room = np.minimum(self.trials, most)
        before = np.cumsum(room) - room
        before -= before[np.searchsorted(classes, classes)]
        return lambda totals: np.clip(totals.take(classes, axis=1) - before, 0, room)


def _power_of_two(sizes: Ints) -> Ints:
    return np.asarray(2 ** np.ceil(np.log2(sizes)), np.intp)


def _entries(mass: Floats, at: Ints) -> Floats:
    """Of each row; 0 beyond its ends."""
    return np.take_along_axis(np.pad(mass, ((0, 0), (1, 1))), np.clip(at + 1, 0, mass.shape[1] + 1), axis=1)


@dataclass(frozen=True)
class _Level:
    """The law of the sum at each node: `mass[i, k]` is the probability of `low[i] + k`."""

    low: Ints
    mass: Floats
    # The mean, the variance and the trials, as rows.
    sizes: Floats

    @classmethod
    def of(cls, counts: Counts, depth: float) -> "_Level":
        sizes = np.stack([*counts.moments(), counts.trials])
        low, high = window(sizes[0], sizes[1], sizes[2], depth)
        width = int((high - low).max()) + 1
        if width * len(low) > MOST_TABLE_VALUES:
            raise YrepError(
                f"the recursion for these unequal probabilities needs a table of {width * len(low)} values",
                f"The limit is {MOST_TABLE_VALUES}. Check fewer records at a time.",
            )
        law = Binomial(counts.trials[:, None], counts.log_odds[:, None], True)
        with np.errstate(all="ignore"):
            return cls(low, np.exp(law.logpdf(low[:, None] + np.arange(float(width)))), sizes)

    def paired(self, depth: float) -> "_Level":
        first, second = self.mass[::2], self.mass[1::2]
        width = first.shape[1]
        if len(first) < width:
            full = np.array(list(map(np.convolve, first, second)))
        else:
            full = np.zeros((len(first), 2 * width - 1))
            for k in range(width):
                full[:, k : k + width] += first[:, k, None] * second
        sizes = self.sizes[:, ::2] + self.sizes[:, 1::2]
        low, high = window(sizes[0], sizes[1], sizes[2], depth)
        start = low - self.low[::2] - self.low[1::2]
        return _Level(low, _entries(full, start[:, None] + np.arange((high - low).max() + 1)), sizes)

    def splitter(self) -> _Split:
        n_pairs, width = len(self.low) // 2, self.mass.shape[1]
        first, first_low = self.mass[::2].T[:, None].copy(), self.low[::2]
        second = np.pad(self.mass[1::2], ((0, 0), (width, width))).ravel()
        starts = (3 * np.arange(n_pairs) + 1) * width - first_low - self.low[1::2]
        steps = np.arange(width)[:, None, None]

        def split(rng: np.random.Generator, sums: Ints) -> Ints:
            shares = np.empty_like(sums)
            for block in blocks_of(len(sums), n_pairs * width):
                rows = slice(block.start, block.stop)
                reached = second.take(sums[rows] + starts - steps)
                reached *= first
                np.cumsum(reached, axis=0, out=reached)
                shares[rows] = (reached[:-1] <= reached[-1] * rng.random(reached.shape[1:])).sum(axis=0)
            return np.asarray(shares + first_low)

        return split


class GivenTotals:
    """Draws the binomial records of each stratum given their total. `counts` are tilted to those totals."""

    def __init__(self, counts: Counts, strata: Strata, observed: Floats) -> None:
        self._observed = observed
        equal = not strata.differing(counts.log_odds).size
        self._trees = []
        for members in strata.padded(_power_of_two(strata.sizes)):
            real = members.ravel() >= 0
            leaves = counts.at(members.ravel())
            n_levels = members.shape[1].bit_length() - 1
            if equal and strata.sums(counts.trials).max() < _MOST_HYPERGEOMETRIC:
                splits = _by_trials((real * leaves.trials).astype(np.intp), n_levels)
            else:
                levels = [_Level.of(Counts(real * leaves.trials, real * leaves.log_odds), _DRAW_DEPTH)]
                for _ in range(n_levels - 1):
                    levels.append(levels[-1].paired(_DRAW_DEPTH))
                splits = [level.splitter() for level in levels]
            totals = np.where(members >= 0, observed[members], 0).sum(axis=1).astype(np.intp)
            self._trees.append((members.ravel()[real], real, totals, splits[::-1]))

    def sample(self, rng: np.random.Generator, height: int) -> Floats:
        data = np.tile(self._observed, (height, 1))
        for records, real, totals, splits in self._trees:
            sums = np.tile(totals, (height, 1))
            for split in splits:
                shares = split(rng, sums)
                sums = np.stack([shares, sums - shares], axis=2).reshape(height, -1)
            data[:, records] = sums.compress(real, axis=1)
        return data


def _by_trials(trials: Ints, n_levels: int) -> list[_Split]:
    """With equal odds, the share of a half depends only on how many trials the halves have."""
    splits: list[_Split] = []
    for _ in range(n_levels):
        splits.append(partial(_hypergeometric, trials[::2], trials[1::2]))
        trials = trials[::2] + trials[1::2]
    return splits


def _hypergeometric(first: Ints, second: Ints, rng: np.random.Generator, sums: Ints) -> Ints:
    return rng.hypergeometric(first, second, sums)
