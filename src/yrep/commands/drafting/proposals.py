"""Statistics that can expose a misfit, chosen by the type of the outcome and of its columns."""

import re
from collections.abc import Collection, Iterator

import numpy as np

from yrep.commands.drafting.writing import is_writable, spelt
from yrep.errors import YrepError
from yrep.inputs.outcomes import Outcome
from yrep.language import labels
from yrep.language.arrays import Array, Floats

# Name, expression and what it would show.
Proposal = tuple[str, str, str]

_TIME = re.compile(r"(^|_)(t|time|timestamp|date|day|week|month|quarter|year|visit|wave|trial)s?($|_)", re.I)
_CODE = re.compile(r"id|index|code|subject|patient|group|site|school", re.I)
_FEW_LEVELS = 12
_MOST_COLUMNS = 3
_MOSTLY = 0.75


def for_outcome(
    outcome: Outcome, y: str, parameters: Collection[str], ordered: bool
) -> Iterator[tuple[str, list[Proposal]]]:
    """Sections of proposals, each with its heading. `y` is how to write the outcome."""
    assert outcome.observed is not None
    values = outcome.observed[np.isfinite(outcome.observed)]
    kind, proposals = _marginal(values, y)
    yield f"{outcome.name} looks {kind} ({len(values)} records).", proposals

    groups: list[Proposal] = []
    trends: list[Proposal] = []
    labelling = [part.name for part in outcome.records.parts if not _TIME.search(part.name)]
    for name, column in {} if outcome.guessed else _columns(outcome):
        levels = labels.factorize(column)[0]
        n_levels = len(levels)
        x, tag = spelt("data", name, parameters), re.sub(r"\W+", "_", name)
        discrete = column.dtype.kind != "f" or bool((column == np.round(column)).all())
        # Codes of groups run without gaps, and counts of something do not.
        gappy = column.dtype.kind == "i" and not _CODE.search(name) and np.ptp(levels) >= n_levels
        measured = column.dtype.kind in "fM" or gappy or _TIME.search(name)
        if discrete and 2 <= n_levels <= min(_FEW_LEVELS, len(column) / 3):
            reduction = "mean" if kind == "binary" else "sd"
            groups.append((f"{reduction}_by_{tag}", f"{reduction}({y}, by={x})", "one row for each group"))
        elif discrete and not measured and _FEW_LEVELS < n_levels <= len(column) / 2:
            groups.append((f"between_{tag}", f"sd(mean({y}, by={x}))", "differences between groups"))
            groups.append((f"within_{tag}", f"sd(std({y}, by={x}))", "unequal spread within them"))
        elif measured and n_levels > _FEW_LEVELS and name not in labelling and np.isfinite(column).all():
            trends.append((f"mean_along_{tag}", f"mean({y}, by=qcut({x}, 4))", "a curve in place of a line"))
    if groups:
        yield "The records look grouped.", groups[: 2 * _MOST_COLUMNS]
    if trends:
        yield "Along the predictors.", trends[:_MOST_COLUMNS]
    if ordered and kind == "binary":
        runs = [("switches", f"switches({y})", "dependence"), ("longest_run", f"longest_run({y})", "streaks")]
        yield "In the order of the records.", runs
    elif ordered:
        autocorrelation = ("autocorr", f"autocorr({y}, 1)", "dependence that the model lacks")
        yield (
            "In the order of the records.",
            [autocorrelation, ("step", f"mean(abs(diff({y})))", "roughness")],
        )


def _marginal(values: Floats, y: str) -> tuple[str, list[Proposal]]:
    levels = labels.factorize(values)[0]
    whole = bool((levels == np.round(levels)).all())
    largest = ("max", f"max({y})", "a heavier upper tail")
    if np.isin(levels, [0, 1]).all():
        return "binary", [("share", f"mean({y})", "matched by any intercept; groups and order say more")]
    if whole and 3 <= len(levels) <= 10 and levels[0] in (0, 1) and _on_a_scale(values, levels):
        shares = [(f"share_{k:g}", f"mean({y} == {k:g})", "the share of this category") for k in levels]
        return "ordinal, or categorical", shares
    if whole and levels[0] >= 0:
        return "like counts", [
            ("zeros", f"zeros({y})", "too many zeros, or too few"),
            ("dispersion", f"dispersion({y})", "variance over mean: overdispersion"),
            ("q95", f"quantile({y}, 0.95)", "large counts"),
            largest,
        ]
    shape = [
        ("sd", f"sd({y})", "spread"),
        ("skew", f"skew({y})", "asymmetry"),
        ("kurtosis", f"kurtosis({y})", "heavy tails"),
        ("min", f"min({y})", "a heavier lower tail"),
        largest,
    ]
    if levels[0] < 0:
        return "continuous", shape
    zeros = [("zeros", f"zeros({y})", "exact zeros")] if levels[0] == 0 else []
    return "positive and continuous", [*shape, *zeros, ("negative", f"mean({y} < 0)", "impossible values")]


def _on_a_scale(values: Floats, levels: Floats) -> bool:
    """Small counts thin out towards their largest value; the top of a rating scale is in use."""
    return bool(
        levels[-1] - levels[0] == len(levels) - 1 and (levels[0] == 1 or np.mean(values == levels[-1]) > 0.05)
    )


def _columns(outcome: Outcome) -> Iterator[tuple[str, Array]]:
    columns = outcome.columns
    for name in columns.names():
        try:
            values = None if name in columns.outcomes else columns.by_record(columns.get(name))
        except YrepError:
            continue
        is_position = name.endswith(tuple(f"_dim_{i}" for i in range(9))) and len(columns.records.parts) == 1
        if (
            values is not None
            and is_writable(name)
            and not is_position
            and not np.array_equal(values, np.asarray(outcome.observed))
        ):
            yield name, values


def _is_time(name: str, values: Array) -> bool:
    """Numbers with such a name can also be durations or exposures, which are neither sorted nor on a grid."""
    if values.dtype.kind not in "iuf" or not _TIME.search(name):
        return values.dtype.kind == "M"
    levels, codes = labels.factorize(values)
    steps, gaps = np.diff(codes), np.diff(levels.astype(float))
    if not gaps.size:
        return False
    # Not all need be so: the time falls back between series, and a calendar has holidays.
    signs = (steps >= 0, steps <= 0, np.isclose(gaps, gaps.min(), rtol=0.05))
    return bool(max(map(np.mean, signs)) >= _MOSTLY)


def sequence_of(outcome: Outcome) -> dict[str, str]:
    """`order`, and `series` if it is needed, where a column looks like time."""
    columns = {name: values for name, values in _columns(outcome) if not labels.is_missing(values).any()}
    codes = {name: labels.factorize(values)[1] for name, values in columns.items()}
    n = outcome.records.size
    for name, values in {} if outcome.guessed else columns.items():
        if _is_time(name, values) and codes[name].max() > 1:
            if codes[name].max() == n - 1:
                return {"order": name}
            for other in sorted(codes, key=lambda each: int(codes[each].max())):
                if codes[other].max() < n / 3 and not labels.repeated(codes[other] * n + codes[name]).size:
                    return {"order": name, "series": other}
    return {}
