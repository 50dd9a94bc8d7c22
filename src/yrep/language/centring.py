"""center and standardize: a column on the scale that the fit saw it on."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from yrep.errors import YrepError
from yrep.language.axes import Axes, size
from yrep.language.counts import observed_counts, record_of_each
from yrep.language.registry import Function, Signature
from yrep.language.scope import Scope, Trained
from yrep.language.terms import Term, numeric


def _centred(scaled: bool, scope: Scope, x: Term, trained: Callable[[], Trained] | None = None) -> Term:
    if not x.constant or not x.axes:
        raise YrepError(
            "only a column can be centred", "Write y - mean(y) for values that change with the draw."
        )
    source, scope = trained() if trained else (x, scope)
    x, source = numeric(x), numeric(source)
    counts = ~np.isnan(source.value) & (True if source.valid is None else source.valid)
    if (own := observed_counts(scope, source.axes, "the mean")) is not None:
        counts = counts * own
    # Over all the dimensions of the records. Each column of a design matrix has its own mean.
    over = tuple(range(1, 1 + _n_leading(scope, source.axes)))
    values, total = np.where(counts > 0, source.value, 0), counts.sum(axis=over)
    with np.errstate(all="ignore"):
        mean = (values * counts).sum(axis=over) / total
        scale = np.sqrt((np.square(values - mean) * counts).sum(axis=over) / total) if scaled else 1
        return replace(x, value=(x.value - mean) / scale, single=False)


def _n_leading(scope: Scope, axes: Axes) -> int:
    """How many of the first axes make up the records; else one."""
    for n in range(2, len(axes) + 1):
        if size(axes[:n]) == scope.records.size and record_of_each(scope, axes[:n]) is not None:
            return n
    return 1


FUNCTIONS = [
    Function(Signature("center(x)"), "A column minus its mean.", partial(_centred, False), True),
    Function(
        Signature("standardize(x)"), "`center(x) / std(x)`, as in Bambi.", partial(_centred, True), True
    ),
]
