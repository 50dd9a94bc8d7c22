"""The reductions: each turns every run of a Sample into one number."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from yrep.language.arrays import Array, Floats
from yrep.language.neighbours import Neighbours
from yrep.language.registry import Signature
from yrep.language.sample import Sample, has_nan


@dataclass(frozen=True)
class Reduction:
    signature: Signature
    summary: str
    kernel: Callable[..., Array]
    # Fewer records than this leave it undefined whatever their values.
    least: int = 1
    smooth: bool = True
    ordered: bool = False


REDUCTIONS: dict[str, Reduction] = {}
Kernel = Callable[..., Array]


def reduction(
    text: str, least: int = 1, smooth: bool = True, ordered: bool = False
) -> Callable[[Kernel], Kernel]:
    """Register a kernel. Its summary is its entry in the manual."""

    def register(kernel: Kernel) -> Kernel:
        signature = Signature(text, named_only=("by", "where"))
        summary = " ".join((kernel.__doc__ or "").split())
        REDUCTIONS[signature.name] = Reduction(signature, summary, kernel, least, smooth, ordered)
        return kernel

    return register


def _spread(x: Sample, result: Floats) -> Floats:
    """The spread of overflowed data is infinite, where inf - inf would make it undefined."""
    return np.where(np.isnan(result) & ~x.has_nan, np.inf, result) if has_nan(result) else result


@reduction("mean(x)")
def _mean(x: Sample) -> Floats:
    """Mean; of a condition, the share of records where it holds."""
    return x.mean


@reduction("sum(x)", least=0)
def _sum(x: Sample) -> Floats:
    """Sum."""
    return x.sum


@reduction("count(x)", least=0, smooth=False)
def _count(x: Sample, of_condition: bool) -> Floats:
    """The number of records; of a condition, the number where it holds."""
    return x.sum if of_condition else x.unless_nan(x.n)


@reduction("min(x)")
def _min(x: Sample) -> Floats:
    """Smallest value."""
    return x.min


@reduction("max(x)")
def _max(x: Sample) -> Floats:
    """Largest value."""
    return x.max


@reduction("range(x)")
def _range(x: Sample) -> Floats:
    """`max(x) - min(x)`."""
    return _spread(x, x.max - x.min)


@reduction("median(x)")
def _median(x: Sample) -> Floats:
    """`quantile(x, 0.5)`."""
    return x.quantile(0.5)


@reduction("quantile(x, q)")
def _quantile(x: Sample, q: float) -> Floats:
    """Quantile for `q` from 0 to 1, linear between order statistics, as in NumPy and R."""
    return x.quantile(q)


@reduction("iqr(x)")
def _iqr(x: Sample) -> Floats:
    """Third quartile minus first."""
    return _spread(x, x.quantile(0.75) - x.quantile(0.25))


@reduction("mad(x)")
def _mad(x: Sample) -> Floats:
    """Median absolute deviation from the median, unscaled."""
    distances = np.abs(x.values - x.segments.spread(x.quantile(0.5)))
    return _spread(x, Sample(distances, x.segments).quantile(0.5))


@reduction("var(x)", least=2)
def _var(x: Sample) -> Floats:
    """Variance, dividing by n - 1."""
    return _spread(x, x.sum_of_squares) / (x.n - 1)


@reduction("sd(x)", least=2)
def _sd(x: Sample) -> Floats:
    """Standard deviation, dividing by n - 1."""
    return np.sqrt(_var(x))


@reduction("std(x)")
def _std(x: Sample) -> Floats:
    """Standard deviation, dividing by n."""
    return np.sqrt(_spread(x, x.sum_of_squares) / x.n)


def _moment_ratio(x: Sample, order: int) -> Floats:
    z, total = x.standardized
    powers, variance = np.square(z), total / x.n
    powers *= z if order == 3 else powers
    return x.segments.sum(powers) / x.n / (variance * (np.sqrt(variance) if order == 3 else variance))


@reduction("skew(x)", least=2)
def _skew(x: Sample) -> Floats:
    """Third standardised moment, without bias correction."""
    return _moment_ratio(x, 3)


@reduction("kurtosis(x)", least=2)
def _kurtosis(x: Sample) -> Floats:
    """Fourth standardised moment minus 3, without bias correction."""
    return _moment_ratio(x, 4) - 3


@reduction("dispersion(x)", least=2)
def _dispersion(x: Sample) -> Floats:
    """`var(x) / mean(x)`, which is near 1 for Poisson counts of one rate."""
    variance = _var(x)
    return np.where(np.isposinf(variance) & np.isposinf(x.mean), np.inf, variance / x.mean)


@reduction("zeros(x)", smooth=False)
def _zeros(x: Sample) -> Floats:
    """The share of values that are 0."""
    return x.unless_nan(x.segments.sum(x.raw == 0) / x.n)


@reduction("n_unique(x)", least=0, smooth=False)
def _n_unique(x: Sample) -> Floats:
    """The number of distinct values."""
    values = x.in_order
    new = np.ones(values.shape, bool)
    new[:, 1:] = values[:, 1:] != values[:, :-1]
    new[:, x.segments.starts] = True
    return x.unless_nan(x.segments.add(new))


@reduction("nth_smallest(x, k)")
def _nth_smallest(x: Sample, k: int) -> Floats:
    """The `k`th smallest value, counting from 1."""
    return x.nth(k - 1)


@reduction("cor(x, z)", least=2)
def _cor(x: Sample, z: Sample) -> Floats:
    """Pearson's correlation."""
    (a, of_a), (b, of_b) = x.standardized, z.standardized
    return np.asarray(x.segments.sum(a * b) / np.sqrt(of_a * of_b))


@reduction("autocorr(x, lag=)", least=2, ordered=True)
def _autocorr(x: Sample, lag: int = 1) -> Floats:
    """Autocorrelation at `lag` (default 1), as R's `acf` with `na.pass`. Several series share one mean
    and variance, and no pair spans two of them."""
    segments, (z, squares) = x.segments, x.standardized
    pairs, n_elements = segments.pairs(lag), z.shape[1]
    # R divides by the pairs plus the lag, which is n unless records are missing.
    firsts = np.flatnonzero(segments.series_starts)
    unpaired = np.zeros(n_elements)
    unpaired[firsts] = np.minimum(np.diff(firsts, append=n_elements), lag)
    covariance = pairs.products(z) / (pairs.total_weight + segments.add(unpaired[None]))
    return np.where(pairs.total_weight > 0, covariance / (squares / x.n), np.nan)


def _repeats(x: Sample) -> tuple[Array, Array]:
    """Whether each element directly follows another in its series, and whether it equals the one before."""
    same = np.zeros(x.raw.shape, bool)
    np.equal(x.raw[:, 1:], x.raw[:, :-1], out=same[:, 1:])
    return x.segments.follows, same


@reduction("longest_run(x)", least=0, smooth=False, ordered=True)
def _longest_run(x: Sample, of_condition: bool) -> Floats:
    """The length of the longest run of equal values; of a condition, the longest run where it holds."""
    follows, same = _repeats(x)
    place = np.arange(1, len(follows) + 1, dtype=np.min_scalar_type(len(follows)))
    lengths = place - np.maximum.accumulate(place * ~(follows & same), axis=1) + 1
    if of_condition:
        lengths *= x.raw == 1
    return x.unless_nan(x.segments.reduce(np.maximum, lengths))


@reduction("switches(x)", least=0, smooth=False, ordered=True)
def _switches(x: Sample) -> Floats:
    """How often a value differs from the one before it."""
    follows, same = _repeats(x)
    return x.unless_nan(x.segments.add(np.greater(follows, same, out=same)))


@reduction("ks_uniform(x)")
def _ks_uniform(x: Sample) -> Floats:
    """Kolmogorov-Smirnov distance from the uniform distribution on (0, 1)."""
    segments = x.segments
    values, ranks = x.sorted
    before = np.roll(ranks, 1, axis=1)
    before[:, segments.starts] = 0
    cdf, n = np.clip(values, 0, 1), segments.spread(x.n)
    above = ranks / n - cdf
    cdf -= before / n
    return segments.reduce(np.maximum, np.maximum(above, cdf, out=above))


@reduction("km(x, t, event=)", smooth=False)
def _km(x: Sample, t: float, event: Sample | None = None) -> Floats:
    """Kaplan-Meier estimate of surviving past `t`. It follows the spec's `censor` step. Without one, `event`
    is a condition on the outcome that holds where the event was seen, such as `y < limit`."""
    segments = x.segments
    if event is None:
        return x.unless_nan(segments.sum(x.values > t) / x.n)
    times, seen = np.broadcast_arrays(x.values, event.values == 1)
    # Events come before the censorings that they tie with, and tied events may count one at a time.
    places = segments.ranked(times, later=~seen)
    counts = np.ones((1, times.shape[1]))
    if segments.weights is not None:
        counts = np.broadcast_to(segments.weights, times.shape).take(places)
    at_risk = segments.spread(np.cumsum(x.n)[None]) - np.cumsum(counts, axis=1) + counts
    hazards = (seen & (times <= t)).take(places) * (counts / at_risk)
    survival = segments.reduce(np.multiply, np.subtract(1, hazards, out=hazards))
    return event.unless_nan(x.unless_nan(survival))


@reduction("moran(x, neighbours)", least=2)
def _moran(x: Sample, neighbours: Neighbours) -> Floats:
    """Moran's I. `neighbours` is a square matrix of weights, whose diagonal is ignored, or pairs of
    positions or labels, as in `neighbours=[node1, node2]`, each of which counts both ways."""
    pairs, (z, squares) = neighbours.within(x.segments), x.standardized
    return np.asarray(x.n / pairs.total_weight * pairs.products(z) / squares)
