"""What stands out in some results, in plain words. Nothing here says that a model is right."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from yrep.checks.bounds import INCOMPATIBLE
from yrep.errors import counted, listing, naming
from yrep.figures.words import number, numbers, percent, prose, shortened, span
from yrep.pages.blocks import Item
from yrep.results.extremes import EXTREME, is_extreme, rank
from yrep.results.result import FitResult, Result, StatisticValues

Row = Mapping[str, Any]
EACH_END = f"{EXTREME / 2:.1%} at each end"
# With fewer, a value beyond every replicate is no rarer than the outer 5%.
_GROUPS_NAMED, _FEW_REPLICATES = 2, 39
_PHRASES = {
    "min": "the smallest observation",
    "max": "the largest observation",
    "mean": "the mean",
    "median": "the median",
    "sum": "the total",
    "count": "the number of records",
    "range": "the range",
    "iqr": "the interquartile range",
    "mad": "the median absolute deviation",
    "var": "the variance",
    "sd": "the standard deviation",
    "std": "the standard deviation",
    "skew": "the skewness",
    "kurtosis": "the kurtosis",
    "dispersion": "the ratio of variance to mean",
    "zeros": "the share of zeros",
    "n_unique": "the number of distinct values",
    "longest_run": "the longest run",
    "switches": "the number of switches",
}
_IDIOMS = {"mean(y==0)": "zeros", "var(y)/mean(y)": "dispersion"}


@dataclass(frozen=True)
class Finding:
    # The most extreme sorts first.
    rank: tuple[float, float]
    lead: str
    detail: str
    # Whether this check gives the like under the true model too.
    expected: bool = False

    def item(self, source: str = "") -> Item:
        lead = f"{source}: {self.lead}" if source else self.lead[:1].upper() + self.lead[1:]
        return Item(lead, self.detail)


def definition(result: Result, name: str) -> str:
    text = result.record.get("spec", {}).get("statistics", {}).get(name)
    return text if isinstance(text, str) else ""


def _phrase(result: Result, fit: FitResult, statistic: StatisticValues) -> str:
    """Only the definition says what a statistic is: its name may be anything."""
    text = re.sub(r"\s", "", definition(result, statistic.name))
    text = re.sub(rf"(?<=\(){re.escape(statistic.variable)}(?=[,)=])", "y", text)
    text = re.sub(r",by=(\w+|\[[\w,]+\])\)$", ")", text)
    plain = _PHRASES.get(_IDIOMS.get(text) or text.removesuffix("(y)"))
    outcome = f" of {statistic.variable}" if len(fit.n_records) > 1 else ""
    return f"{plain or f'the statistic {statistic.name}'}{outcome}"


def _position(row: Row, fit: FitResult, by_draw: bool) -> str:
    """Where the observed value lies, with ties counted against the finding."""
    side, tail = ("above", row["p_value"]) if row["p_value"] <= row["p_lower"] else ("below", row["p_lower"])
    n = row["n_rep"]
    if not row["mcse"] or fit.weights is not None:
        return f"would be at least this {'high' if side == 'above' else 'low'} with probability {number(tail, 2)}"
    if tail > 0.5:
        return "ties with many of the replicates"
    others = round(tail * n)
    share = (
        "all"
        if not others
        else f"all but {others} of"
        if others < min(10, n / 10)
        else f"{percent(1 - tail)} of"
    )
    if by_draw:
        return f"is {side} its replicated value in {share} {counted(n, 'draw')}"
    return f"is {side} that of {share} {counted(n, 'replicate')}"


def of_row(result: Result, fit: FitResult, statistic: StatisticValues, row: Row) -> Finding:
    by_draw, phrase = len(statistic.observed) > 1, _phrase(result, fit, statistic)
    group = f" in the group {shortened(row['group'], 200)}" if statistic.grouped else ""
    text = definition(result, statistic.name)
    name = f"{shortened(text, 120)} is" if text and text != statistic.name else "It is"
    limits = [row[column] for column in ("rep_q05", "rep_q95") if row[column] is not None]
    observed, *ends = numbers(row["observed"], *limits)
    detail = f"{name} {observed} in the data{', on average over the draws' * by_draw}"
    if len(ends) == 2:
        detail += f"; the central 90% of the replicates give {span(*ends)}"
    detail += "."
    if row.get("p_calibrated") is not None:
        detail += f" The calibrated P(rep ≥ obs) is {number(row['p_calibrated'], 2)}."
    if is_extreme(row) and (row["p_adjusted"] or 0) >= EXTREME:
        n_rows = counted(sum(each["p_adjusted"] is not None for each in fit.rows), "comparison")
        adjusted = number(row["p_adjusted"], 2)
        detail += f" This may be chance: the two-sided p-value, adjusted for {n_rows}, is {adjusted}."
    return Finding(rank(row), f"{phrase}{group} {_position(row, fit, by_draw)}.", detail)


def of_statistics(result: Result, fit: FitResult) -> Iterator[Finding]:
    said = set[tuple[Any, ...]]()
    for statistic in fit.statistics:
        extreme = sorted(filter(is_extreme, statistic.rows), key=rank)
        # Of one record, the mean, the median and the extremes are one finding.
        same = tuple((row["group"], row["observed"], row["rep_mean"], row["rep_sd"]) for row in extreme)
        if (statistic.variable, same) in said:
            continue
        said.add((statistic.variable, same))
        for row in extreme[:_GROUPS_NAMED]:
            found = of_row(result, fit, statistic, row)
            if row is extreme[0] and len(extreme) > _GROUPS_NAMED:
                n = sum(each["p_value"] is not None for each in statistic.rows)
                count = f" In all, {len(extreme)} of {n} groups lie in the outer {EXTREME:.0%} of their replicates"
                count += f"; chance alone would put up to {number(EXTREME * n, 2)} there, on average."
                found = replace(found, detail=found.detail + count)
            yield found


def of_bounds(result: Result) -> Iterator[Finding]:
    table = result.bounds
    sizes, names = Counter(table.column("name")), np.array(table.column("name"), object)
    apart = np.array(table.column("verdict"), object) == INCOMPATIBLE
    gaps = np.array(table.column("gap"), float)
    for name in dict.fromkeys(names[apart]):
        at = np.flatnonzero(apart & (names == name))
        row = table[int(at[gaps[at].argmax()])]
        limits = numbers(
            *(row[f"{side}_{end}"] for side in ("predicted", "observed") for end in ("lower", "upper"))
        )
        among = f" for {len(at)} of {sizes[name]} records" if sizes[name] > 1 else ""
        widest = f"The widest gap, at {row['record']}," if sizes[name] > 1 else "The gap"
        ranges = f"predicted {span(*limits[:2])}, and observed {span(*limits[2:])}"
        detail = f"{widest} is {number(row['gap'])}: {ranges}."
        yield Finding(
            (0, -len(at)), f"the prediction of {name} is incompatible with the observation{among}.", detail
        )


def _in_replicates(state: str, counts: Sequence[tuple[str, int]]) -> Iterator[str]:
    """`counts` has the name of a statistic, and in how many replicates it is so."""
    if names := dict.fromkeys(name for name, count in counts if count):
        sizes = {count for _, count in counts if count}
        most = f"{'up to ' * (len(sizes) > 1)}{counted(max(sizes), 'replicate')}"
        yield f"{listing(names)} {'are' if len(names) > 1 else 'is'} {state} in {most}"


def cautions(fit: FitResult) -> list[str]:
    """What makes the numbers themselves less trustworthy."""
    notes = list(fit.notes)
    if fit.statistics and fit.weights is None and len(fit.chains) < _FEW_REPLICATES:
        notes.append(f"with only {counted(len(fit.chains), 'replicate')}, the p-values and bands are rough")
    undefined = [(row["statistic"], row["n_undefined"]) for row in fit.rows if row["n_rep"]]
    infinite = [(each.name, int(np.isinf(each.replicated).any(axis=1).sum())) for each in fit.statistics]
    notes += [*_in_replicates("undefined", undefined), *_in_replicates("infinite", infinite)]
    blank = [each.name for each in fit.statistics if any(row["p_value"] is None for row in each.rows)]
    if blank and any(each.observed is not None for each in fit.examples):
        notes.append(f"some rows have no p-value, and the table says why: {listing(blank)}")
    for variable, found in fit.account.get("loo", {}).items():
        if high := found["high_k"]:
            units = naming("group" if fit.account["scoring"]["by"] else "record", high)
            notes.append(
                f"Pareto k is above {found['k_threshold']:.2g} for {units}, "
                f"so the scores of {variable} are unreliable"
            )
    rows = fit.rows
    shared = (
        note for row in rows[:1] for note in row["notes"] if all(note in each["notes"] for each in rows)
    )
    return list(dict.fromkeys(map(prose, [*notes, *shared])))
