"""cut and qcut: the interval that each value falls in, as a code with a label."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np

from yrep.errors import YrepError
from yrep.language.alignment import on_axis, onto
from yrep.language.arrays import Array, Floats
from yrep.language.counts import observed_counts, record_of_each
from yrep.language.elementwise import with_rank
from yrep.language.registry import Function, Signature
from yrep.language.sample import has_nan, interpolate
from yrep.language.scope import Scope, Trained
from yrep.language.terms import Term, computed, constant, fixed_integer, numeric

MAX_BINS = 100_000
# Up to so many, a comparison with each edge is quicker than a search.
_FEW_EDGES = 60
# From (draws, values), NaN where they do not count, their weights and a number of bins, to (draws, edges).
EdgeRule = Callable[[Floats, Floats | None, int], Floats]


def _equal_widths(values: Floats, weights: Floats | None, n_bins: int) -> Floats:
    low, high = (ufunc.reduce(values, axis=1, keepdims=True) for ufunc in (np.fmin, np.fmax))
    starts = low + np.arange(n_bins) * ((high - low) / n_bins)
    return np.hstack([starts, high])


def _equal_counts(values: Floats, weights: Floats | None, n_bins: int) -> Floats:
    """Quantiles as NumPy's, but at ranks that no rounding can move past a record."""
    ordered, counted = np.sort(values, axis=1), ~np.isnan(values)
    total = np.count_nonzero(counted, axis=1) if weights is None else (counted * weights).sum(axis=1)
    low, rest = np.divmod(np.maximum(total[:, None] - 1, 0) * np.arange(n_bins + 1), n_bins)
    high = low + (rest > 0)
    ranks = np.hstack([low, high])
    if weights is not None:
        reached = np.cumsum(weights[np.argsort(values, axis=1)], axis=1)
        ranks = np.minimum([*map(partial(np.searchsorted, side="right"), reached, ranks)], len(weights) - 1)
    below, above = np.hsplit(np.take_along_axis(ordered, ranks, axis=1), 2)
    return interpolate(below, above, rest / n_bins)


def _edges(values: Floats, counted: Array, weights: Floats | None, rule: EdgeRule, n_bins: int) -> Floats:
    usable = np.isfinite(values) & counted
    rows = (values if usable.all() else np.where(usable, values, np.nan)).reshape(len(usable), -1)
    return np.nan_to_num(rule(rows, None if weights is None else weights.ravel(), n_bins))


def _codes(values: Floats, inner_edges: Array) -> Floats:
    """The edges are the same for every draw, or a row for each."""
    edges = np.atleast_2d(inner_edges)
    rows = values.reshape(len(values), -1)
    rows = np.broadcast_to(rows, (max(len(rows), len(edges)), rows.shape[1]))
    if edges.shape[1] <= _FEW_EDGES:
        codes: Array = np.zeros(rows.shape, np.uint8)
        for edge in edges.T:
            codes += (rows > edge[:, None]).view(np.uint8)
    elif len(edges) == 1:
        codes = np.searchsorted(edges[0], rows)
    else:
        codes = np.array([*map(np.searchsorted, edges, rows)])
    codes = np.where(np.isnan(rows), np.nan, codes) if rows.size and has_nan(rows) else codes.astype(float)
    return codes.reshape(len(rows), *values.shape[1:])


def _codes_by_draw(
    edges_of: Callable[[Floats, Array], Floats], counted: Array, values: Floats, selected: Array
) -> Floats:
    return _codes(values, edges_of(values, counted & (with_rank(selected, values.ndim) == 1))[:, 1:-1])


def _intervals(edges: Floats, dates: bool) -> list[str]:
    """Labels with as few digits as keep the edges apart."""
    for digits in range(6, 18):
        texts = [f"{edge:.{digits}g}" for edge in edges]
        if len(set(texts)) == len(set(edges)):
            break
    if dates:
        texts = [str(np.datetime64(int(e // 1), "D")) if np.isfinite(e) else f"{e}" for e in edges]
    return [f"({low}, {high}{')' if high == 'inf' else ']'}" for low, high in pairwise(texts)]


def _cut(
    rule: EdgeRule, scope: Scope, x: Term, bins: Term, trained: Callable[[], Trained] | None = None
) -> Term:
    x = (scope.records.origin and on_axis(x, scope.records)) or x
    dates, values = x.kind == "date", numeric(x)
    binned = partial(computed, axes=x.axes, valid=x.valid, smooth=False)
    if bins.axes and rule is _equal_widths:
        edges = _given_edges(bins, dates)
        levels = _intervals(edges, dates)
        inner = edges[1:-1].astype(np.float32) if x.single else edges[1:-1]
        return binned(partial(_codes, inner_edges=inner), [values], levels=tuple(levels), pointwise="cut")

    n_bins = fixed_integer(bins, "the number of bins", least=1)
    if n_bins > MAX_BINS:
        raise YrepError(f"{n_bins} bins are more than the limit of {MAX_BINS}", "Use fewer.")
    source, scope = trained() if trained and x.constant else (values, scope)
    source, weights = numeric(source), observed_counts(scope, source.axes, "the bins")
    counted = np.ones(1, bool) if source.valid is None else source.valid
    if scope.present is not None and (index := record_of_each(scope, source.axes)) is not None:
        counted = counted & scope.present[index]
    if selected := not x.constant and scope.selected and onto(scope.selected, x.axes):
        weights = None
    elif weights is not None:
        counted = counted & (weights > 0)
    edges_of = partial(_edges, weights=weights, rule=rule, n_bins=n_bins)
    if not x.constant:
        function = partial(_codes_by_draw, edges_of, counted)
        levels = [f"bin {i + 1}" for i in range(n_bins)]
        return binned(function, [values, selected or constant(True)], levels=tuple(levels))
    edges = edges_of(source.value, counted)[0]
    levels = _intervals(edges, dates)
    levels[0] = "[" + levels[0][1:]
    return binned(partial(_codes, inner_edges=edges[1:-1]), [values], levels=tuple(levels), pointwise="cut")


def _given_edges(bins: Term, dates: bool) -> Floats:
    """The edges with both infinities, so that no value falls outside."""
    if dates and bins.kind == "text":
        try:
            bins = Term(bins.axes, "date", bins.value.astype("M8[us]"))
        except ValueError:
            raise YrepError("an edge is not a date", 'Write dates as "2024-12-31".') from None
    given = numeric(bins).value.ravel() if bins.constant else np.array([np.nan])
    if np.isnan(given).any() or (given[1:] <= given[:-1]).any():
        raise YrepError("the edges of the bins must be fixed and increasing", "Write cut(x, [0, 10, 20]).")
    return np.concatenate([[-np.inf], given[np.isfinite(given)], [np.inf]])


FUNCTIONS = [
    Function(
        Signature("cut(x, bins)"),
        "Bins for `by=`: that many of equal width, or those between a list of edges. Bins are closed on "
        "the right, and values outside the edges get bins of their own. As a number, the bin counts from 0.",
        partial(_cut, _equal_widths),
        learns=True,
    ),
    Function(
        Signature("qcut(x, bins)"),
        "Likewise, with bins of equal count.",
        partial(_cut, _equal_counts),
        learns=True,
    ),
]
