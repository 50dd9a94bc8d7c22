"""The numbers behind the figures. Data sets are rows of (data sets, records), with NaN for no record."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from yrep.language.arrays import Array, Floats, Ints, Mask

BAND_LEVEL = 0.9
# Outside a narrower band, as that of a few replicates is, a value is nothing to point out.
_FLAGGED_LEVEL = 0.8


def rounding(values: Floats) -> Floats:
    """How far other arithmetic could put the same values: 3 * 0.1 is not 0.3."""
    return np.asarray(1e-12 * np.abs(np.nan_to_num(values, posinf=0, neginf=0)))


@dataclass(frozen=True)
class Envelope:
    """At each point, one more replicate falls between `low` and `high` with probability `level` or more."""

    low: Floats
    middle: Floats
    high: Floats
    level: float

    @property
    def name(self) -> str:
        return f"{self.level:.0%} of replicates"

    def flags(self, values: Floats) -> Mask:
        return self.excludes(values) & (self.level >= _FLAGGED_LEVEL)

    def excludes(self, values: Floats) -> Mask:
        slack = rounding(values)
        return (values + slack < self.low) | (values - slack > self.high)


def envelope(replicated: Floats) -> Envelope:
    """From order statistics along the first axis, which keep their level however few the replicates are."""
    ordered = np.sort(replicated, axis=0)
    n = np.maximum((~np.isnan(ordered)).sum(axis=0, keepdims=True), 1)

    def rank(count: Ints | int) -> Ints:
        return np.maximum(1, np.floor((count + 1) * (1 - BAND_LEVEL) / 2 + 1e-9)).astype(np.intp)

    low, middle, high = (np.take_along_axis(ordered, at, 0)[0] for at in (rank(n) - 1, n // 2, n - rank(n)))
    return Envelope(low, middle, high, float(1 - 2 * rank(len(ordered)) / (len(ordered) + 1)))


def quantiles(values: Floats, shares: Array | list[float], weights: Floats | None = None) -> Floats:
    """(data sets, shares): the least value with that share of its data set at or below it."""
    if not values.shape[1]:
        return np.full((len(values), len(shares)), np.nan)
    if weights is None:
        ordered = np.sort(values, axis=1)
        at = np.ceil(np.outer((~np.isnan(values)).sum(axis=1), shares) - 1e-9).astype(np.intp) - 1
    else:
        order = np.argsort(values, axis=1)
        ordered = np.take_along_axis(values, order, 1)
        totals = np.cumsum(weights[order] * ~np.isnan(ordered), axis=1)
        at = np.array([np.searchsorted(row, np.multiply(shares, row[-1] * (1 - 1e-12))) for row in totals])
    return np.take_along_axis(ordered, np.maximum(at, 0), 1)


def sizes(values: Floats, weights: Floats | None) -> Floats:
    """(data sets, 1): how many records each has; NaN for none, so that shares of it are undefined."""
    present = ~np.isnan(values)
    total = present.sum(axis=1) if weights is None else present @ weights
    return np.where(total > 0, total, np.nan)[:, None]


def means(values: Floats, weights: Floats | None) -> Floats:
    """(data sets, 1)"""
    total = np.nansum(values if weights is None else values * weights, axis=1, keepdims=True)
    return np.asarray(total / sizes(values, weights))


def counts_up_to(values: Floats, limits: Floats, weights: Floats | None = None) -> Floats:
    """(data sets, limits): how many records are at or below each limit."""
    if weights is None:
        return np.array([np.searchsorted(row, limits, "right") for row in np.sort(values, axis=1)], float)
    rows = zip(values, np.argsort(values, axis=1), strict=True)
    return np.array(
        [
            np.r_[0, weights[order].cumsum()][np.searchsorted(row[order], limits, "right")]
            for row, order in rows
        ]
    )


def frequencies(values: Floats, cuts: Floats, weights: Floats | None = None) -> Floats:
    """(data sets, cuts + 1): the records between each cut and the next, and beyond the first and the last."""
    return np.diff(counts_up_to(values, np.r_[cuts, np.inf], weights), axis=1, prepend=0)


def kaplan_meier(times: Floats, censored: Mask, at: Floats, weights: Floats | None = None) -> Floats:
    """One data set's estimate of survival beyond each time. An event precedes a censoring at its time."""
    known = ~np.isnan(times)
    distinct, position = np.unique(times[known], return_inverse=True)
    counts = np.ones(len(position)) if weights is None else weights[known]
    at_risk = np.bincount(position, counts)[::-1].cumsum()[::-1]
    hazard = np.bincount(position, counts * ~censored[known]) / np.maximum(at_risk, 1)
    return np.asarray(np.r_[1, np.cumprod(1 - hazard)][np.searchsorted(distinct, at, "right")])


def bandwidth(values: Floats, weights: Floats | None) -> float:
    """Silverman's rule, with the spread from quantiles; the median over the data sets."""
    far_low, low, high, far_high = quantiles(values, [0.05, 0.25, 0.75, 0.95], weights).T
    with np.errstate(invalid="ignore"):
        inner, outer = (high - low) / 1.349, (far_high - far_low) / 3.29
    widths = 0.9 * np.where(inner > 0, np.minimum(inner, outer), outer) * sizes(values, weights)[:, 0] ** -0.2
    widths = widths[np.isfinite(widths)]
    return float(np.sort(widths)[len(widths) // 2]) if widths.size else 0.0


def densities(
    values: Floats, grid: Floats, width: float, walls: tuple[bool, bool], weights: Floats | None = None
) -> Floats:
    """Gaussian kernel estimates on an even grid, reflected at each of its ends that is a wall."""
    n, span = len(grid), grid[-1] - grid[0]
    binned = np.zeros((len(values), n))
    for row, out in zip(values, binned, strict=True):
        inside = (row >= grid[0]) & (row <= grid[-1])
        position = (row[inside] - grid[0]) / span * (n - 1)
        left = np.minimum(position.astype(np.intp), n - 2)
        mass = 1 if weights is None else weights[inside]
        out += np.bincount(left, mass * (left + 1 - position), n) + np.bincount(
            left + 1, mass * (position - left), n
        )
    unit = np.linspace(0, span / width, n)
    images = [unit, *[-unit] * walls[0], *[2 * unit[-1] - unit] * walls[1]]
    kernel = sum(np.exp(-0.5 * np.subtract.outer(image, unit) ** 2) for image in images)
    return np.asarray(binned @ np.asarray(kernel) / (sizes(values, weights) * width * np.sqrt(2 * np.pi)))


def lattice_step(values: Floats) -> float:
    """The step of which all the differences are multiples, as for counts and shares; else 0."""
    distinct = np.unique(values)
    gaps = np.diff(distinct)
    gaps = gaps[gaps > 1e-9 * (distinct[-1] - distinct[0])] if gaps.size else gaps
    if not gaps.size or 2 * len(gaps) > len(values):
        return 0.0
    multiples = gaps / gaps.min()
    return float(gaps.min()) if np.abs(multiples - np.round(multiples)).max() < 0.01 else 0.0


def isotonic(x: Floats, y: Floats, weights: Floats | None = None) -> tuple[Floats, Floats]:
    """The distinct x, and the least-squares fit of y that never falls along them."""
    counts = np.ones(len(x)) if weights is None else weights
    used = ~np.isnan(x + y) & (counts > 0)
    distinct, position = np.unique(x[used], return_inverse=True)
    total, mass = np.bincount(position, (counts * y)[used]), np.bincount(position, counts[used])
    lengths = np.ones(len(distinct), np.intp)
    # Pools every run of adjacent violators at once, until none is left.
    while not (rises := np.diff(total / mass) > 0).all():
        starts = np.flatnonzero(np.r_[True, rises])
        total, mass, lengths = (np.add.reduceat(each, starts) for each in (total, mass, lengths))
    return distinct, np.repeat(total / mass, lengths)


def bins_along(x: Floats, most: int, least_size: int) -> list[Ints]:
    """The records of each bin: one for each value if they are few, else of about equal size, ties together."""
    known = np.flatnonzero(np.isfinite(x))
    if not known.size:
        return []
    distinct, counts = np.unique(x[known], return_counts=True)
    if len(distinct) > most or len(known) < 4 * len(distinct):
        n_bins = min(most, max(1, len(known) // least_size))
        bin_of = (counts.cumsum() - counts / 2) * n_bins // len(known)
        distinct = distinct[np.diff(bin_of, prepend=-1) > 0]
    bins = [np.flatnonzero((x >= low) & (x < high)) for low, high in pairwise([*distinct, np.inf])]
    # The quantiles of a handful of records are noise, so such a bin joins its nearer neighbour.
    while len(bins) > 1 and len(bins[i := int(np.argmin(list(map(len, bins))))]) < least_size // 4:
        before = x[bins[i]].min() - x[bins[i - 1]].max() if i else np.inf
        after = x[bins[i + 1]].min() - x[bins[i]].max() if i + 1 < len(bins) else np.inf
        i -= int(before < after)
        bins[i : i + 2] = [np.concatenate(bins[i : i + 2])]
    return bins
