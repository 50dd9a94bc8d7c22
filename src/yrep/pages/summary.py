"""The top of a report: what was checked, what stands out, and what to be careful of."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import PurePath

from yrep.checks.bounds import INCOMPATIBLE
from yrep.errors import counted, listing
from yrep.figures.comparisons import score_name
from yrep.figures.folds import is_folded, wholes
from yrep.figures.subjects import Subject, variables_of
from yrep.figures.words import number, numbers, prose, shortened, told_apart
from yrep.pages import calibration, findings, predictors
from yrep.pages.blocks import Block, Item, Items, Paragraph
from yrep.pages.findings import Finding
from yrep.results.extremes import EXTREME, is_extreme, rank
from yrep.results.result import FitResult, Result

MOST_FINDINGS, MOST_CAUTIONS, _EACH_FIT, _MOST_TOTALS, _MOST_EXPECTED = 7, 8, 2, 4, 2
_CHECKS = {
    "posterior": "Posterior predictive check",
    "prior": "Prior predictive check",
    "heldout": "Held-out check",
    "loo": "Leave-one-out check",
    "fixed": "Check at fixed parameters",
    "bootstrap": "Parametric bootstrap check",
    "conditional": "Conditional check",
    "compare": "Comparison of predictions",
    "bounds": "Check of admissible ranges",
}
_LIMITS = {
    "posterior": "A posterior predictive check uses the data twice, so its p-values are not uniform under the model, "
    "and a statistic that the model fits directly can hardly show a misfit.",
    "prior": "Data outside the prior replicates conflict with the prior or the model, but a wide prior covers "
    "almost any data.",
    "bounds": "Ranges that overlap prove nothing.",
}


def title(results: Mapping[str, Result]) -> str:
    result, *others = results.values()
    if others:
        return f"Predictive checks of {listing(told_apart(list(results), 40), 3)}"
    fits = () if result.check == "compare" else wholes(result)
    names = [PurePath(fit.fit).name for fit in fits]
    subject = counted(len(names), "fit") if len(names) > 1 else shortened("".join(names), 60)
    return _CHECKS.get(result.check, "Predictive check") + (f" of {subject}" if subject else "")


def description(result: Result) -> str:
    if len(result.fits) != 1 and not is_folded(result):
        return ""
    fit = result.fits[-1]
    outcomes = listing(f"{name} ({counted(n, 'record')})" for name, n in fit.n_records.items())
    total = f"; {len(fit.chains)} in all" if fit.statistics and fit.weights is None else ""
    folds = f", in {counted(len(result.fits) - 1, 'fold')}" * is_folded(result)
    return f"Outcome: {outcomes}{folds}. Reference: {fit.reference}{total}."


def _source(name: str, results: Mapping[str, Result], fit: FitResult | None = None) -> str:
    fits = results[name].fits
    is_whole = fit and fit is fits[-1] and is_folded(results[name])
    parts = [name] * (len(results) > 1) + ([fit.fit] if fit and len(fits) > 1 and not is_whole else [])
    return ", ".join(shortened(each, 200) for each in parts)


def findings_by_fit(results: Mapping[str, Result]) -> dict[int, list[Finding]]:
    """By the `id` of the fit."""
    found = {
        id(fit): list(findings.of_statistics(result, fit))
        for result in results.values()
        for fit in result.fits
    }
    checked = [(each, fit) for each in results.values() if each.check != "compare" for fit in wholes(each)]
    outcomes = [(result, fit, variable) for result, fit in checked for variable in variables_of(fit)]
    for result, fit, variable in outcomes:
        subject = Subject(result, fit, variable)
        found[id(fit)] += [*calibration.findings(subject), *predictors.findings(subject, len(outcomes))]
    return found


def standing_out(results: Mapping[str, Result], by_fit: Mapping[int, list[Finding]]) -> Iterator[Block]:
    found, expected = [], []
    for name, result in results.items():
        found += [(each, _source(name, results)) for each in findings.of_bounds(result)]
        for fit in result.fits:
            source = _source(name, results, fit)
            found += [(each, source) for each in by_fit[id(fit)] if not each.expected]
            expected += [each.item(source) for each in by_fit[id(fit)] if each.expected]
    found = sorted(dict.fromkeys(found), key=lambda each: each[0].rank)
    # One fit's many findings must not hide another's worst.
    turns = defaultdict[str, Iterator[int]](count)
    shown = sorted(found, key=lambda each: next(turns[each[1]]) >= _EACH_FIT)[:MOST_FINDINGS]
    shown.sort(key=lambda each: each[0].rank)
    if found:
        yield Items([finding.item(source) for finding, source in shown], "findings")
    else:
        yield from _nothing_extreme(results, bool(expected))
    if expected:
        yield Paragraph("The true model could show the following too:")
        yield Items(expected[:_MOST_EXPECTED], "cautions")
    scores = [row for result in results.values() if result.check != "compare" for row in result.scores]
    if scores and len({row["fit"] for row in scores}) == len(results) == 1:
        totals = " ".join(map(_total, scores[:_MOST_TOTALS]))
        yield Paragraph(f"{totals} A score means little until it is compared with another model's.")
    more = len(found) - MOST_FINDINGS
    closing = [f"The tables and figures have {more} more."] * (more > 0)
    if (n_fits := sum(bool(fit.statistics) for each in results.values() for fit in each.fits)) > 1 and found:
        rows = [row for each in results.values() for row in each.pvalues if row["p_value"] is not None]
        closing.append(
            f"Each fit's p-values are adjusted alone, and among {n_fits} some may be small by chance: "
            f"{sum(map(is_extreme, rows))} of {len(rows)} lie in the outer {EXTREME:.0%}."
        )
    if not found and any(fit.examples for each in results.values() for fit in each.fits):
        closing.append("The figures can show what these numbers miss.")
    closing.append("A check can show where a model fails, and never that it is right.")
    closing += dict.fromkeys(_LIMITS[each.check] for each in results.values() if each.check in _LIMITS)
    yield Paragraph(" ".join(closing), aside=True)


def _total(row: findings.Row) -> str:
    error = "" if row["se"] is None else f" (standard error {number(row['se'], 2)})"
    total = "undefined" if row["total"] is None else number(row["total"], 5)
    return f"The total {score_name(row)} of {row['variable']} is {total}{error}."


def _nothing_extreme(results: Mapping[str, Result], miscalibrated: bool) -> Iterator[Block]:
    rows = [
        (row, statistic, fit, name)
        for name, result in results.items()
        for fit in result.fits
        for statistic in fit.statistics
        for row in statistic.rows
    ]
    if compared := [each for each in rows if each[0]["p_value"] is not None]:
        row, statistic, fit, name = min(compared, key=lambda each: rank(each[0]))
        yield Paragraph(
            f"No observed statistic lies in the outer {EXTREME:.0%} of its replicates, {findings.EACH_END}. "
            "The nearest:"
        )
        yield Items(
            [findings.of_row(results[name], fit, statistic, row).item(_source(name, results, fit))],
            "cautions",
        )
    elif ranges := [row for row, *_ in rows if row["rep_q05"] is not None and row["rep_q95"] is not None]:
        yield Paragraph(
            "There are no observed values to compare with. Judge whether these replicates are plausible:"
        )
        names = (f"{row['statistic']} {row['group']}".strip() for row in ranges)
        spans = (" to ".join(numbers(row["rep_q05"], row["rep_q95"])) for row in ranges[:MOST_FINDINGS])
        yield Items(
            [Item(f"{n}: the central 90% lie from {s}.") for n, s in zip(names, spans, strict=False)],
            "cautions",
        )
    verdicts = [each for result in results.values() for each in result.bounds.column("verdict")]
    if verdicts and INCOMPATIBLE not in verdicts:
        judged = sum(map(bool, verdicts))
        yield Paragraph(f"Of {counted(judged, 'pair')} of predicted and observed ranges, none is disjoint.")
    if (
        not rows
        and not miscalibrated
        and any(any(result.calibration.column("p_value")) for result in results.values())
    ):
        yield Paragraph("The tests of calibration pool all the records, and point to no particular misfit.")


def cautions(results: Mapping[str, Result]) -> Iterator[Block]:
    items = []
    sources: dict[str, list[str]] = {}
    for name, result in results.items():
        items += [
            Item(f"Not checked: {each.where}", shortened(prose(each.problem), 400))
            for each in result.failures
        ]
        if open_rows := sum(not verdict for verdict in result.bounds.column("verdict")):
            sources.setdefault(
                f"missing values leave {counted(open_rows, 'record')} without a verdict", []
            ).append(_source(name, results))
        for fit in wholes(result):
            for note in findings.cautions(fit):
                sources.setdefault(shortened(note, 400), []).append(_source(name, results, fit))
    for note, names in sources.items():
        whose = f" for {listing(dict.fromkeys(names), 4)}" * any(names)
        items.append(Item(f"Caution{whose}: {note}."))
    if items:
        more = len(items) - MOST_CAUTIONS
        yield Items(
            items[:MOST_CAUTIONS]
            + [Item(f"The results folder has {counted(more, 'more caution')}.")] * (more > 0),
            "cautions",
        )
