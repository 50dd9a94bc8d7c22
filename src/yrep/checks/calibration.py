"""calibration.csv: whether the PITs of a pointwise table are uniform, and how often intervals cover."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from yrep.checks.binomial_tails import tails
from yrep.checks.tabular import Tabular, numbers, sections
from yrep.errors import counted
from yrep.language.arrays import Floats, Ints

CALIBRATION_COLUMNS = {
    "fit": "The path as it was given.",
    "variable": "The outcome.",
    "check": "`uniformity` of the PITs, or `coverage` of a central interval.",
    "level": "For `coverage`, the probability of the interval: 0.5, 0.8, 0.9 or 0.95.",
    "observed": "For `coverage`, the share of the PITs within the interval. For `uniformity`, the largest "
    "distance between their distribution function and the uniform one.",
    "p_value": "For `uniformity`, of the calibrated POT-C test. For `coverage`, of the two-sided binomial test.",
    "note": "Cautions, separated by `; `.",
}
LEVELS = (0.5, 0.8, 0.9, 0.95)
# For n independent PITs, POT-C's p-value is at most p with probability p (1 + excess (1 - 1 / sqrt(n))).
# These are p and the excess, by importance sampling for n from 2 to 500, rounded up.
_LEVEL, _EXCESS = zip(
    *[(1e-12, 0), (1e-6, 0.07), (1e-4, 0.14), (1e-3, 0.2), (0.01, 0.27), (0.05, 0.35)],
    *[(0.1, 0.41), (0.2, 0.51), (0.3, 0.7), (0.4, 1.02), (0.45, 1.32), (0.5, 1.8)],
    strict=True,
)
# With so many PITs on either side, an order statistic is nearly normal. Within so many standard deviations
# of its mean, both its tails are then above 0.26.
_NEARLY_NORMAL, _CENTRAL = 1000, 0.6
_AT_ONCE = 16_384
_CORRELATED = 0.5
# The share of the units whose loss to their correlation is worth a note.
_NOTABLE_LOSS = 0.2
_SHARED = "no p-values, since the records of a row share its replicates"


class Slices:
    """One record of every unit is a slice, another of every unit the next, and so on. The records of a
    slice are independent, however those of a unit depend on each other, but for a slight `correlation`."""

    def __init__(self, units: Ints, correlation: float = 0) -> None:
        self.codes = np.zeros(len(units), np.intp)
        if not (units[1:] > units[:-1]).all():
            # In the order of the file, the first slice could be the least outcome of each unit.
            narrow = np.min_scalar_type(max(len(units), int(units.max())))
            order = np.random.Generator(np.random.SFC64(0)).permutation(len(units)).astype(narrow)
            order = order[np.argsort(units.astype(narrow)[order], kind="stable")]
            counts = np.bincount(units)
            starts = (np.cumsum(counts) - counts).astype(narrow).repeat(counts)
            self.codes[order] = np.arange(len(units), dtype=narrow) - starts
        self.sizes = np.bincount(self.codes)
        # The number of independent records that each is worth, by Kish's design effect.
        self.effective = np.rint(self.sizes / (1 + (self.sizes - 1) * correlation)).astype(np.intp)

    def combined(self, p_values: Floats) -> float:
        """Simes' test, weighted by size. It holds its level for slices that are positively dependent."""
        order = np.argsort(p_values, kind="stable")
        return float((p_values[order] * (len(self.codes) / np.cumsum(self.sizes[order]))).min())


def uniformity(pit: Floats, slices: Slices) -> float:
    """POT-C (Tesso and Vehtari, arXiv:2603.02928): each order statistic is tested against its beta
    distribution, and the tests are joined by the truncated Cauchy combination. That is not quite a Cauchy
    variable, so it is referred to its own distribution."""
    of_slice = np.arange(len(slices.sizes)).repeat(slices.effective)
    first, before = (np.cumsum(each) - each for each in (slices.effective, slices.sizes))
    ordered = np.sort(pit) if len(slices.sizes) == 1 else pit[np.lexsort([pit, slices.codes])]
    cauchy = np.empty(len(of_slice))
    with np.errstate(divide="ignore", over="ignore"):
        for start in range(0, len(of_slice), _AT_ONCE):
            own = of_slice[start : start + _AT_ONCE]
            rank = np.arange(start, start + len(own)) - first[own] + 1
            n, size = slices.effective[own], slices.sizes[own]
            # Evenly spaced order statistics stand for the smaller sample that a slice is worth.
            own_rank = np.rint(rank * (size + 1) / (n + 1)).astype(np.intp)
            values = ordered[before[own] + own_rank - 1]
            each = _two_sided(rank, n, values)
            if len(of_slice) < len(pit):
                # The least of four is not to be judged as the least of three, nor to weigh as one test of three.
                each = np.maximum(each, _two_sided(own_rank, size, values) * size / n)
            cauchy[start : start + _AT_ONCE] = np.where(each < 0.5, 1 / np.tan(np.pi * each), 0)
        nominal = np.arctan2(1, np.bincount(of_slice, cauchy) / slices.effective) / np.pi
        excess = np.interp(np.log(nominal), np.log(_LEVEL), _EXCESS) * (1 - 1 / np.sqrt(slices.effective))
    # It is 0.5 if no order statistic stood out at all.
    return slices.combined(np.where(nominal < 0.5, np.minimum(1, nominal * (1 + excess)), 1))


def _two_sided(rank: Ints, n: Ints, values: Floats) -> Floats:
    """The p-values of order statistics, but 1 for one that is surely above 0.5. The combination ignores those,
    and they alone take longer the more PITs there are."""
    mean, result = rank / (n + 1), np.ones(len(rank))
    is_central = (values - mean) ** 2 < _CENTRAL**2 * mean * (1 - mean) / (n + 2)
    if (at := np.flatnonzero(~is_central | (np.minimum(rank, n - rank) < _NEARLY_NORMAL))).size:
        result[at] = 2 * np.minimum(*tails(rank[at], n[at], values[at]))
    return result


def coverage(pit: Floats, levels: Sequence[float], slices: Slices) -> list[tuple[float, float]]:
    """For each level, the share that is covered, and its p-value."""
    distance, n_slices = np.abs(pit - 0.5), len(slices.sizes)
    covered = np.array([np.bincount(slices.codes[distance <= at / 2], minlength=n_slices) for at in levels])
    count = np.rint(covered * slices.effective / slices.sizes).astype(np.intp)
    k, n, chance = np.broadcast_arrays(
        np.add.outer([1, 0], count), slices.effective, np.array(levels)[:, None]
    )
    below, above = (
        each.reshape(k.shape) for each in tails(k.ravel(), n.ravel(), chance.astype(float).ravel())
    )
    p_values = np.minimum(1, 2 * np.minimum(below[0], above[1]))
    return [
        (float(own.sum() / len(pit)), slices.combined(p)) for own, p in zip(covered, p_values, strict=True)
    ]


def calibration_rows(
    pointwise: Tabular, notes: Mapping[str, Sequence[str]], units: str = "unit", shared: bool = False
) -> list[dict[str, Any]]:
    """Of one fit. Records that share a label in the column `units` may depend on each other in any way.
    `notes` is by variable. With `shared`, some records have the same replicates, and no test holds."""
    pits, labels = numbers(pointwise, "pit"), pointwise.cells(units)
    if np.isnan(pits).all():
        return []
    of_unit, values = cache(labels.codes), numbers(pointwise, "observed")
    correlations = numbers(pointwise, "unit_correlation")
    # Each fold trains on the others' records, so over several folds the errors of their fits cancel.
    is_one_fit = len(pointwise.cells("fold").distinct()) == 1
    result = []
    for variable, _, section in sections(pointwise):
        kept = section & ~np.isnan(pits)
        if not kept.any():
            continue
        first, at = int(kept.argmax()), slice(None) if kept.all() else kept
        pit, correlation = pits[at], np.nan_to_num(correlations[first]) * is_one_fit
        slices = Slices(np.arange(len(pit)) if labels[first] is None else of_unit()[at], correlation)
        cautions = [_SHARED] if shared else [*_dependence(pit, values[at], slices), *_loss(slices)]
        note = "; ".join([*notes.get(variable, ()), *cautions])
        checks: list[tuple[Any, ...]] = [("uniformity", None, _distance(pit), uniformity(pit, slices))]
        covering = zip(LEVELS, coverage(pit, LEVELS, slices), strict=True)
        checks += [("coverage", level, *found) for level, found in covering]
        for check, level, observed, p_value in checks:
            cells = (pointwise.cells("fit")[first], variable, check, level, observed)
            result.append(
                dict(zip(CALIBRATION_COLUMNS, (*cells, None if shared else p_value, note), strict=True))
            )
    return result


def _distance(pit: Floats) -> float:
    ordered = np.sort(pit) - np.arange(len(pit)) / len(pit)
    return float(max(ordered.max(), 1 / len(pit) - ordered.min()))


def _loss(slices: Slices) -> list[str]:
    n_units, worth = slices.sizes[0], slices.effective[0]
    if worth > (1 - _NOTABLE_LOSS) * n_units:
        return []
    return [f"the {n_units} units share the uncertainty of the fit, so the p-values count them as {worth}"]


def _dependence(pit: Floats, values: Floats, slices: Slices) -> list[str]:
    n, n_units = len(pit), int(slices.sizes[0])
    if n_units < n:
        power = "can only show single records far in the tails" if n_units == 1 else "allow for that"
        return [
            f"the {n} PITs are strongly dependent within {counted(n_units, 'independent unit')}, "
            f"and the p-values {power}"
        ]
    centred = pit - pit.mean()
    correlation = (centred[1:] * centred[:-1]).sum() / ((centred**2).sum() or 1)
    # Rows that were sorted by the outcome have such PITs under any model.
    is_sorted = min(np.sum(values[1:] > values[:-1]), np.sum(values[1:] < values[:-1])) <= n / 20
    if correlation > max(_CORRELATED, 4 / np.sqrt(n)) and not is_sorted:
        return [
            f"the PITs of neighbouring records have a correlation of {correlation:.2f}, "
            "so the p-values are too small if the model expects such dependence"
        ]
    return []
