"""cut and qcut: the interval that each value falls in, as a code with a label."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np

from yrep.errors import YrepError
from yrep.language.arrays import Array, Floats, Mask
from yrep.language.registry import Function, Signature
from yrep.language.scope import Scope
from yrep.language.terms import Term, computed, fixed_integer, numeric

MAX_BINS = 100_000
EdgeRule = Callable[[Floats, int], Floats]


def _equal_widths(values: Floats, n_bins: int) -> Floats:
    return np.linspace(values.min(), values.max(), n_bins + 1)


def _equal_counts(values: Floats, n_bins: int) -> Floats:
    return np.quantile(values, np.linspace(0, 1, n_bins + 1))


def _codes(values: Floats, inner_edges: Array) -> Floats:
    return np.where(np.isnan(values), np.nan, np.searchsorted(inner_edges, values))


def _edges(values: Floats, valid: Mask | None, rule: EdgeRule, n_bins: int) -> Floats:
    usable = values[np.isfinite(values) & (True if valid is None else valid[0])]
    return rule(usable, n_bins) if usable.size else np.zeros(n_bins + 1)


def _codes_by_draw(values: Floats, valid: Mask | None, rule: EdgeRule, n_bins: int) -> Floats:
    return np.stack([_codes(row, _edges(row, valid, rule, n_bins)[1:-1]) for row in values])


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
    rule: EdgeRule, scope: Scope, x: Term, bins: Term, trained: Callable[[], Term] | None = None
) -> Term:
    dates, values = x.kind == "date", numeric(x)
    if bins.axes and rule is _equal_widths:
        edges = _given_edges(bins, dates)
        levels = _intervals(edges, dates)
        inner = edges[1:-1].astype(np.float32) if x.single else edges[1:-1]
        function = partial(_codes, inner_edges=inner)
    else:
        n_bins = fixed_integer(bins, "the number of bins", least=1)
        if n_bins > MAX_BINS:
            raise YrepError(f"{n_bins} bins are more than the limit of {MAX_BINS}", "Use fewer.")
        if x.constant:
            source = numeric(trained()) if trained else values
            edges = _edges(source.value[0], source.valid, rule, n_bins)
            levels = _intervals(edges, dates)
            levels[0] = "[" + levels[0][1:]
            function = partial(_codes, inner_edges=edges[1:-1])
        else:
            levels = [f"bin {i + 1}" for i in range(n_bins)]
            function = partial(_codes_by_draw, valid=x.valid, rule=rule, n_bins=n_bins)
    pointwise = "cut" if function.func is _codes else ""
    return computed(
        function, [values], x.axes, valid=x.valid, smooth=False, levels=tuple(levels), pointwise=pointwise
    )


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
