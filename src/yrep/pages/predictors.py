"""Finds a stretch of a predictor in which the data lie above, below or wider than their replicates.

Each value is ranked among the data and the example replicates of its record. Under the model the data are
then one more replicate, however the records depend on each other, so the same search of every replicate
says how much a search finds by chance.
"""

import math
from collections.abc import Iterator

import numpy as np

from yrep.errors import counted
from yrep.figures.binned import bins_of
from yrep.figures.estimates import rounding
from yrep.figures.groups import MOST_ROWS
from yrep.figures.scales import placed
from yrep.figures.subjects import Subject
from yrep.figures.words import numbers, shortened, span
from yrep.inputs.draws import evenly_spaced
from yrep.language import labels
from yrep.language.arrays import Array, Floats, Ints
from yrep.pages.findings import Finding
from yrep.results.examples import MOST_REPLICATES

# The chance of a false alarm in a whole report.
LEVEL = 0.01
_FEWEST_REPLICATES, _ONE_SIDED = 19, 0.6
_VERBS = ("lies above", "lies below", "varies more than")
_PLUG_IN = " The error of the estimates can do the same, since a plug-in forecast leaves it out."


class _Stretches:
    """Of a measurement, every run of adjacent bins but the whole; of labels, each one."""

    def __init__(self, name: str, column: Array) -> None:
        self.name, self.column = name, column
        self.x, scale = placed(column)
        self.bins = bins_of(self.x, scale, np.arange(len(column)))
        n = len(self.bins)
        first, last = (np.arange(n),) * 2 if scale.kind == "labels" else np.triu_indices(n)
        proper = last - first < n - 1
        self._starts, self._stops = first[proper], last[proper] + 1
        self._edges = np.cumsum([0, *map(len, self.bins)])

    def __len__(self) -> int:
        return len(self._starts)

    def records(self, stretch: int) -> Ints:
        return np.concatenate(self.bins[self._starts[stretch] : self._stops[stretch]])

    def departures(self, ranks: Floats) -> tuple[Floats, Floats]:
        """Two of (kinds, stretches), for one data set, in standard errors of independent records.

        The first is by how much a stretch exceeds the other records. The second is no more than by how much it
        exceeds the model too: fitted records rank near the middle, and some more so than others.
        """
        own = ranks[np.concatenate(self.bins)] - 0.5
        # Under the model each has mean 0 and variance 1.
        spread = 2 * np.abs(own) - 0.5
        scores = np.sqrt(12) * np.array([own, -own, spread])
        totals = np.c_[np.zeros(3), np.add.reduceat(scores, self._edges[:-1], axis=1).cumsum(axis=1)]
        sizes = self._edges[self._stops] - self._edges[self._starts]
        means, overall = (totals[:, self._stops] - totals[:, self._starts]) / sizes, totals[:, -1:] / len(own)
        error = np.maximum(1, scores.std(axis=1, keepdims=True)) * np.sqrt(1 / sizes - 1 / len(own))
        return (means - overall) / error, (means - np.maximum(overall, 0)) / error


def findings(subject: Subject, n_searched: int) -> Iterator[Finding]:
    """At most one for each predictor. `n_searched` is how many outcomes the report has, in all its fits."""
    if not _is_searchable(subject):
        return
    n = min(len(subject.sides) - 1, MOST_REPLICATES)
    complete = ~np.isnan(subject.sides).any(axis=0)
    if complete.sum() <= MOST_ROWS:
        return
    sides = subject.sides[np.ix_(np.r_[0, 1 + evenly_spaced(len(subject.sides) - 1, n)], complete)]
    along = [_Stretches(name, column[complete]) for name, column in subject.design.predictors.items()]
    along = [each for each in along if len(each) and not _follows_from(each.x, sides)]
    n_tests = len(_VERBS) * sum(map(len, along)) * n_searched
    ranked = _ranks(sides)
    in_data = next(ranked)
    observed = [each.departures(in_data)[1] for each in along]
    # Most searches end here, before the replicates are ranked.
    if not any(n_tests * _tail(each.max(), n) < LEVEL for each in observed):
        return
    replicated = [[each.departures(ranks) for each in along] for ranks in ranked]
    by_chance = max(departure.max() for one in replicated for _, departure in one)
    # Effects that records share can have longer tails than t. The largest of n replicates is passed once in
    # n + 1 times, so it is extended to the level as an exponential tail would be.
    by_chance *= max(1, math.log(n_searched / LEVEL, n + 1))
    is_plug_in = subject.result.check == "heldout" and "plug-in" in subject.fit.reference
    for i, (stretches, departure) in enumerate(zip(along, observed, strict=True)):
        # Records that depend on each other depart further than independent ones.
        inflation = np.sqrt(np.maximum(1, np.mean([one[i][0] ** 2 for one in replicated], axis=0)))
        t = np.where(departure > by_chance, departure / inflation, 0)
        kind, stretch = np.unravel_index(t.argmax(), t.shape)
        if (p := n_tests * _tail(t.max(), n)) < LEVEL:
            records = stretches.records(int(stretch))
            own = in_data[records] - 0.5
            # Records that are all far to one side are far from the middle too.
            if abs(own.mean()) > _ONE_SIDED * np.abs(own).mean():
                kind = np.intp(own.mean() < 0)
            yield Finding(
                (p, 3),
                f"where {stretches.name} is {_extent(stretches.column[records])}, "
                f"{subject.variable} {_VERBS[kind]} its predictions.",
                f"These {counted(len(records), 'record')} stand out from the others more than any stretch does "
                f"in {counted(n, 'example replicate')}. The model may lack the effect of {stretches.name} or "
                f"have it wrong, unless that column is itself a result of {subject.variable}."
                + _PLUG_IN
                * is_plug_in,
                expected=is_plug_in,
            )


def _is_searchable(subject: Subject) -> bool:
    """Weighted rows may have been formed by their outcome, and estimated censoring ignores the predictors."""
    design = subject.design
    if not design.predictors or not subject.has_data or design.weights is not None or subject.is_censored:
        return False
    return len(subject.sides) > _FEWEST_REPLICATES and design.type != "categorical"


def _ranks(sides: Floats) -> Iterator[Floats]:
    """For each data set, those of its values from 0 to 1: uniform under the model, as ties break at random."""
    rng = np.random.default_rng(0)
    for values in sides:
        slack = rounding(values)
        below, up_to = (sides < values - slack).sum(axis=0), (sides <= values + slack).sum(axis=0)
        yield (below + rng.random(len(values)) * (up_to - below)) / len(sides)


def _tail(t: float, n: int) -> float:
    """Of Student's t with n degrees of freedom, by Wallace's approximation, which errs on the high side."""
    return math.erfc(math.sqrt((n - 0.5) * math.log1p(max(t, 0) ** 2 / n) / 2)) / 2


def _follows_from(x: Floats, sides: Floats) -> bool:
    """Whether a column keeps the order of the data, as their logarithm does, and not that of a replicate."""

    def keeps_order(y: Floats) -> bool:
        known = np.flatnonzero(~np.isnan(x))
        by_y = known[np.argsort(y[known])]
        starts = np.unique(y[by_y], return_index=True)[1]
        low, high = np.minimum.reduceat(x[by_y], starts), np.maximum.reduceat(x[by_y], starts)
        return bool((high[:-1] <= low[1:]).all() or (low[:-1] >= high[1:]).all())

    return keeps_order(sides[0]) and not keeps_order(sides[1])


def _extent(values: Array) -> str:
    ends = np.sort(values)[[0, -1]]
    texts = numbers(*ends.tolist()) if values.dtype.kind == "f" else labels.as_text(ends).tolist()
    return span(*(shortened(text, 120) for text in texts))
