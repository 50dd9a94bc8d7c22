"""Where the observed value of a statistic lies among its replicated values."""

from collections.abc import Mapping, Sequence

import numpy as np

from yrep.checks.monte_carlo import autocorrelation_time, standard_error
from yrep.engine.blocks import blocks_of
from yrep.language.arrays import Array, Floats, Ints, Mask
from yrep.language.rounding import TIE
from yrep.language.sample import interpolate

# A sum of probabilities can fall short of a level such as 0.05 by this factor, from rounding alone.
JUST_UNDER = 1 - 1e-10
# A tail under this share of the replicates takes its autocorrelation from one so many times as likely.
_RARE, _WIDER = 0.05, 3
_BINS = 4096


def compare(replicated: Floats, observed: Floats, tolerance: Floats, halves: Ints) -> dict[str, Array]:
    """Summaries and counts for each row of (rows, replicates). `observed` has one column, or one for each
    replicate; NaN throughout a row means that there is nothing to compare with."""
    with np.errstate(all="ignore"):
        known = ~np.isnan(observed)
        comparable = np.count_nonzero(known, axis=1, keepdims=True) > 0
        defined = ~np.isnan(replicated) & (known | ~comparable)
        n = np.count_nonzero(defined, axis=1)
        above, below = sides(replicated, observed, tolerance)
        n_above, n_below = np.count_nonzero(above, axis=1), np.count_nonzero(below, axis=1)

        values = replicated if defined.all() else np.where(defined, replicated, np.nan)
        ordered = np.sort(values, axis=1)
        mean = _mean(values, defined)
        squares = _mean(np.square(values - mean[:, None]), defined)
        sd = np.where(np.isnan(squares), np.inf, np.sqrt(squares * n / (n - 1)))

        # Where every replicate falls on one side, the statistic's own median shows the autocorrelation.
        one_sided = (n_above == 0) | (n_above == n)
        series = np.where(one_sided[:, None], values > _quantile(ordered, n, 0.5)[:, None], above)
        time = _time(series, defined, halves)
        share = np.minimum(n_above, n - n_above) / n
        if (rare := (share > 0) & (share < _RARE)).any():
            # A few exceedances seldom show how long a chain can stay in the tail. A wider tail does.
            margins = (values[rare] - observed[rare]) * np.where(2 * n_above < n, 1, -1)[rare, None]
            wider = margins >= _quantile(np.sort(margins, axis=1), n[rare], 1 - _WIDER * share[rare])[:, None]
            time[rare] = np.maximum(time[rare], _time(wider, defined[rare], halves))
        error = standard_error(n_above, n, time)
        usable = comparable[:, 0] & (n > 0)
        return {
            "observed": _mean(observed, known),
            "rep_mean": mean,
            "rep_sd": np.where(n > 1, sd, np.nan),
            "rep_q05": _quantile(ordered, n, 0.05),
            "rep_q95": _quantile(ordered, n, 0.95),
            "mcse": np.where(usable, error, np.nan),
            "n_rep": n,
            "n_undefined": replicated.shape[1] - n,
            "defined": n,
            "undefined": replicated.shape[1] - n,
            "above": np.where(usable, n_above, np.nan),
            "below": np.where(usable, n_below, np.nan),
            "tied": n_above + n_below - n,
        }


def _time(series: Mask, defined: Mask, halves: Ints) -> Floats:
    if defined.all():
        return autocorrelation_time(series, halves)
    filled = np.where(defined, series, _mean(series, defined)[:, None])
    return autocorrelation_time(np.nan_to_num(filled), halves)


def weigh(replicated: Floats, observed: Floats, tolerance: Floats, weights: Floats) -> dict[str, Array]:
    """Like `compare`, where the replicates are all that can happen and `weights` are their probabilities.

    The counts from `defined` to `tied` are then probabilities too, and `least` is the smallest tail that
    any data could have.
    """
    with np.errstate(all="ignore"):
        defined = ~np.isnan(replicated) & ~np.isnan(observed)
        values = replicated if defined.all() else np.where(defined, replicated, np.nan)

        def mass(where: Mask) -> Floats:
            return np.asarray(np.einsum("rn,n->r", where, weights))

        def mean(of: Floats) -> Floats:
            """It overwrites its argument."""
            of *= weights
            of[idle] = 0
            return np.asarray(of.sum(axis=1) / total)

        total, n, idle = mass(defined), np.count_nonzero(defined, axis=1), ~defined | (weights == 0)
        above, below = sides(values, observed, tolerance)
        low, high = (ufunc.reduce(values, axis=1, keepdims=True) for ufunc in (np.fmin, np.fmax))
        at_top, at_bottom = sides(values, high, tolerance)[0], sides(values, low, tolerance)[1]
        work = values.copy()
        centre = np.clip(mean(work), low[:, 0], high[:, 0])
        np.subtract(values, centre[:, None], out=work)
        variance = mean(np.square(work, out=work))
        quantiles = np.array([weighted_quantiles(row, weights, (0.05, 0.95)) for row in values])
        return {
            "observed": _mean(observed, ~np.isnan(observed)),
            "rep_mean": centre,
            "rep_sd": np.where(np.isnan(variance) & (total > 0), np.inf, np.sqrt(variance)),
            "rep_q05": quantiles[:, 0],
            "rep_q95": quantiles[:, 1],
            "mcse": np.where(total > 0, 0.0, np.nan),
            "n_rep": n,
            "n_undefined": replicated.shape[1] - n,
            "defined": total,
            "undefined": mass(~defined),
            "above": np.where(total > 0, mass(above), np.nan),
            "below": np.where(total > 0, mass(below), np.nan),
            "tied": mass(above & below),
            "least": np.minimum(mass(at_top), mass(at_bottom)) / total,
        }


def weighted_quantiles(values: Floats, weights: Floats, shares: Sequence[float]) -> Floats:
    """The least values with these shares of the weight at or below them. NaNs are left out."""
    if (missing := np.isnan(values)).any():
        values, weights = values[~missing], weights[~missing]
    if not values.size:
        return np.full(len(shares), np.nan)
    wanted = np.multiply(shares, weights.sum() * JUST_UNDER)
    if len(values) <= _BINS or not 1e-300 < (span := float(values.max()) - float(values.min())) < np.inf:
        return _least_reaching(values, weights, wanted)
    # Only the bin that holds a quantile is sorted.
    bins, masses, low = np.empty(len(values), np.int16), np.zeros(_BINS + 1), values.min()
    for part in (slice(block.start, block.stop) for block in blocks_of(len(values), 8)):
        bins[part] = (values[part] - low) * (_BINS / span)
        masses += np.bincount(bins[part], weights[part], len(masses))
    before, found = np.append(0, np.cumsum(masses)[:-1]), []
    for mass, at in zip(wanted, np.searchsorted(before[1:], wanted).tolist(), strict=True):
        own = np.flatnonzero(bins == at)
        found.append(_least_reaching(values[own], weights[own], mass - before[at]))
    return np.array(found)


def _least_reaching(values: Floats, weights: Floats, masses: Floats) -> Floats:
    order = np.argsort(values)
    reached = np.cumsum(weights[order[:-1]])
    places = np.searchsorted(reached, masses)
    return np.asarray(values[order[places]])


def sides(replicated: Floats, observed: Floats, tolerance: Floats) -> tuple[Mask, Mask]:
    """At or above, and at or below."""
    slack = np.where(np.isfinite(observed), np.maximum(tolerance[:, None], TIE * np.abs(observed)), 0)
    return replicated >= observed - slack, replicated <= observed + slack


def _mean(values: Array, defined: Mask) -> Floats:
    total = (values if defined.all() else np.where(defined, values, 0)).sum(axis=1)
    return np.asarray(total / np.count_nonzero(defined, axis=1))


def _quantile(ordered: Floats, n: Array, q: float | Floats) -> Floats:
    place = np.maximum(n - 1, 0) * q
    low, high = (ordered[np.arange(len(n)), side(place).astype(np.intp)] for side in (np.floor, np.ceil))
    return interpolate(low, high, place - np.floor(place))


def p_values(counts: Mapping[str, Array], in_family: Mask, sampled: bool) -> dict[str, Floats]:
    """The p-value columns of one fit, from the counts that `compare` or `weigh` gave.

    The data count as one more replicate of a sample. An enumeration has them already.
    """
    above, below, n = counts["above"], counts["below"], counts["defined"]
    with np.errstate(all="ignore"):
        smaller = np.minimum(above, below)
        adjusted = np.full(len(n), np.nan)
        adjusted[in_family] = holm(np.minimum(1, 2 * (smaller + sampled) / (n + sampled))[in_family])
        return {
            "p_value": above / n,
            "p_lower": below / n,
            "p_mid": (above - counts["tied"] / 2) / n,
            "p_two_sided": np.minimum(1, 2 * smaller / n),
            "p_adjusted": adjusted,
        }


def holm(p: Floats) -> Floats:
    """Holm's step-down adjustment. A NaN counts as a test, and stays NaN."""
    order = np.argsort(p, kind="stable")
    adjusted = np.empty(len(p))
    adjusted[order] = np.minimum(1, np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)))
    return adjusted


def smallest_adjusted(n_rows: int, n_rep: int) -> float:
    return min(1, 2 * n_rows / (n_rep + 1))
