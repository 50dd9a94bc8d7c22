"""Each reduction of stored replicates, whole and by groups."""

from functools import cache, lru_cache, partial

import arviz as az
import numpy as np
from scipy import stats

import yrep
from sweeps.case import OPTIONS, TINY, Case, Size, columns, drawn, least_time, replicated
from yrep.language.reductions import REDUCTIONS

LARGE = Size(records=1000, draws=1000, groups=10)


def centred(y):
    return y - y.mean(axis=-1, keepdims=True)


def cor(y, x):
    y, x = centred(y), centred(x)
    return y @ x / np.sqrt((y * y).sum(axis=1) * (x @ x))


def autocorr(y):
    y = centred(y)
    return (y[:, 1:] * y[:, :-1]).sum(axis=1) / (y * y).sum(axis=1)


def longest_run(y):
    total = np.cumsum(y > 0, axis=1)
    return (total - np.maximum.accumulate(np.where(y > 0, 0, total), axis=1)).max(axis=1)


def ks_uniform(y):
    u, n = np.sort(y, axis=1).clip(0, 1), y.shape[1]
    return np.maximum((np.arange(1, n + 1) / n - u).max(axis=1), (u - np.arange(n) / n).max(axis=1))


def km(y, x):
    order = np.argsort(y, axis=1)
    died = np.take_along_axis((y < x + 1) & (y <= 0.5), order, axis=1)
    return (1 - died / np.arange(y.shape[1], 0, -1)).prod(axis=1)


def moran(y):
    """The neighbours are a chain through each group."""
    return autocorr(y) * y.shape[1] / (y.shape[1] - 1)


def along(function, *arguments, **options):
    return lambda y, x: function(y, *arguments, axis=1, **options)


# The arguments, and the peer as a function of the replicates and a column.
PEERS = {
    "mean": ("y", along(np.mean)),
    "sum": ("y", along(np.sum)),
    "count": ("y > 0", lambda y, x: (y > 0).sum(axis=1)),
    "min": ("y", along(np.min)),
    "max": ("y", along(np.max)),
    "range": ("y", along(np.ptp)),
    "median": ("y", along(np.median)),
    "quantile": ("y, 0.9", along(np.quantile, 0.9)),
    "iqr": ("y", along(stats.iqr)),
    "mad": ("y", along(stats.median_abs_deviation)),
    "var": ("y", along(np.var, ddof=1)),
    "sd": ("y", along(np.std, ddof=1)),
    "std": ("y", along(np.std)),
    "skew": ("y", along(stats.skew)),
    "kurtosis": ("y", along(stats.kurtosis)),
    "dispersion": ("y", lambda y, x: y.var(axis=1, ddof=1) / y.mean(axis=1)),
    "zeros": ("y", lambda y, x: (y == 0).mean(axis=1)),
    "n_unique": ("y", lambda y, x: 1 + (np.diff(np.sort(y, axis=1)) != 0).sum(axis=1)),
    "nth_smallest": ("y, 2", lambda y, x: np.partition(y, 1, axis=1)[:, 1]),
    "cor": ("y, x", cor),
    "autocorr": ("y", lambda y, x: autocorr(y)),
    "longest_run": ("y > 0", lambda y, x: longest_run(y)),
    "switches": ("y > 0", lambda y, x: np.diff(y > 0).sum(axis=1)),
    "ks_uniform": ("y", lambda y, x: ks_uniform(y)),
    "km": ("y, 0.5, event=y < x + 1", km),
    "moran": ("y, neighbours=[first, second]", lambda y, x: moran(y)),
}


def in_bins(y, codes, n_bins):
    return np.column_stack([(y * (codes == k)).sum(axis=1) / (codes == k).sum(axis=1) for k in range(n_bins)])


def in_quartiles(y, x):
    edges = np.quantile(y, [0.25, 0.5, 0.75], axis=1, keepdims=True)
    return in_bins(y, (y > edges).sum(axis=0), 4)


COMPOUNDS = {
    "mean(y, where=y > -1)": lambda y, x: y.mean(axis=1, where=y > -1),
    "median(y, where=y > -1)": lambda y, x: np.nanmedian(np.where(y > -1, y, np.nan), axis=1),
    "mean(y, where=x > 0)": lambda y, x: y[:, x > 0].mean(axis=1),
    "mean(y, by=cut(y, [0]))": lambda y, x: in_bins(y, np.digitize(y, [0], right=True), 2),
    "mean(y, by=qcut(y, 4))": in_quartiles,
    "mean(abs(diff(y)))": lambda y, x: np.abs(np.diff(y)).mean(axis=1),
    "sum((y - x)^3)": lambda y, x: ((y - x) ** 3).sum(axis=1),
    "mean(softplus(y))": lambda y, x: np.logaddexp(0, y).mean(axis=1),
    "mean(where(y > 0, y, x))": lambda y, x: np.where(y > 0, y, x).mean(axis=1),
}


@lru_cache(12)
def values_of(n_draws, n_records):
    return np.random.default_rng(1).standard_normal((n_draws + 2, n_records))


def prepare(expression, peer, grouped, size):
    values, n_groups = values_of(size.draws, size.records), size.groups if grouped else 1
    y, x, y_rep = values[0], values[1], values[2:]
    rng = np.random.default_rng(2)
    g = rng.permutation(
        np.r_[np.arange(n_groups).repeat(2), rng.integers(n_groups, size=size.records - 2 * n_groups)]
    )
    members = [np.flatnonzero(g == each) for each in range(n_groups)]
    first, second = (np.concatenate([each[part] for each in members]) for part in (np.s_[:-1], np.s_[1:]))
    data = columns(x=x, g=g).assign(first=("edge", first), second=("edge", second))
    fit = {"observed_data": columns(y=y), "posterior_predictive": drawn(y=y_rep), "constant_data": data}
    if not grouped:
        return partial(replicated, fit, expression), partial(peer, y_rep, x)
    return (
        partial(replicated, fit, expression),
        lambda: np.column_stack([peer(y_rep[:, g == each], x[g == each]) for each in range(n_groups)]),
    )


def p_values(size):
    """What follows any reduction: a p-value for each group, with its Monte Carlo error."""
    values = values_of(size.draws, size.groups)
    y, y_rep = values[0], values[2:]
    fit = {
        "observed_data": columns(y=y),
        "posterior_predictive": drawn(y=y_rep),
        "constant_data": columns(g=np.arange(size.groups)),
    }

    def peer():
        return [(each.mean(), az.mcse(each[None] * 1.0))[0] for each in (y_rep >= y).T]

    return lambda: yrep.posterior(fit, statistics={"t": "sum(y, by=g)"}, **OPTIONS).pvalues.column(
        "p_value"
    ), peer


@cache
def comparing(n_draws, n_groups):
    """The seconds that the p-values add to a check. They are the same for any reduction and any records."""
    few, wanted = (least_time(p_values(size)[0]) for size in (TINY, Size(0, n_draws, n_groups)))
    return max(wanted - few, 0)


def cases():
    yield Case("comparison p-values", p_values, LARGE, ("draws", "groups"))
    whole = partial(Case, large=LARGE, besides=lambda size: comparing(size.draws, 1))
    for name in REDUCTIONS:
        arguments, peer = PEERS[name]
        yield whole(f"reduction {name}", partial(prepare, f"{name}({arguments})", peer, False))
        yield Case(
            f"grouped {name}",
            partial(prepare, f"{name}({arguments}, by=g)", peer, True),
            LARGE,
            Size._fields,
            besides=lambda size: comparing(size.draws, size.groups),
        )
    for expression, peer in COMPOUNDS.items():
        yield whole(f"compound {expression}", partial(prepare, expression, peer, False))
