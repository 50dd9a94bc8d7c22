"""scores.csv: the totals of a pointwise table, with standard errors over the withheld units."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from yrep.checks.tabular import Tabular, numbers, sections
from yrep.errors import counted, naming
from yrep.language.arrays import Floats, Ints, Mask
from yrep.scoring.scores import SCORES, Score

# Starts the one part of a note that is no caution.
P_LOO = "p_loo"
SCORE_COLUMNS = {
    "fit": "The path as it was given.",
    "variable": "The outcome; several are joined by `/` in the row that adds them up.",
    "score": "The score's name.",
    "scope": "`pointwise` if each record is scored alone, or `joint` if each block is scored as a whole.",
    "unit": "What was withheld: `observation`, `group` or `future`.",
    "n_units": "The number of records, groups or times that the standard error is over.",
    "total": "The sum of the score over the records or the blocks.",
    "mean": "`total` divided by `n_units`.",
    "se": "The standard error of `total` over the units. Empty for one unit.",
    "mcse": "The Monte Carlo standard error of `total`: what more draws would remove.",
    "better": "`higher` for the log score, and `lower` for the others, which are losses.",
    "note": "Cautions, separated by `; `.",
}
# Variable, score and scope.
Key = tuple[str, str, str]

FEW_UNITS = 20
NO_DEPENDENCE = "pointwise scores say nothing of dependence between records"
_CORRELATIONS = np.linspace(0, 0.98, 197)


def standard_error(values: Floats, units: Ints, unit: str) -> float | None:
    """Of the sum of `values`, each of which counts towards the unit with its code. For `future`, the codes
    rise with the time. None for one unit, or for values that are not all finite."""
    totals = np.bincount(units, values)[np.bincount(units) > 0]
    n = len(totals)
    if n < 2 or not np.isfinite(totals).all():
        return None
    centred = totals - totals.mean()
    if not (size := float(np.abs(centred).max())):
        return 0.0
    centred /= size
    variance = float(n * centred.var(ddof=1))
    if unit == "future":
        variance = max(variance, _autoregressive_variance(centred), _kernel_variance(centred))
    return size * float(np.sqrt(variance))


def _autoregressive_variance(x: Floats) -> float:
    """The variance of the sum of a first-order autoregression.

    A short run hides its own dependence, since it is centred on its own mean. The restricted likelihood
    allows for that. The correlation is taken two thirds of the way through its mass over 0 to 1, so it stays
    high until the data say otherwise; the median left 10 times of correlation 0.7 with too small an error.
    """
    n, rho = len(x), _CORRELATIONS
    ends, inner = x[0] + x[-1], x[1:-1]
    information = 2 * (1 - rho) + (n - 2) * (1 - rho) ** 2
    score = (1 - rho) * ends + (1 - rho) ** 2 * inner.sum()
    squares = (x**2).sum() - 2 * rho * (x[1:] * x[:-1]).sum() + rho**2 * (inner**2).sum()
    residual = squares - score**2 / information
    log_likelihood = (np.log1p(-(rho**2)) - np.log(information) - (n - 1) * np.log(residual)) / 2
    mass = np.cumsum(np.exp(log_likelihood - log_likelihood.max()))
    at = np.searchsorted(mass, mass[-1] * 2 / 3)
    lags = np.arange(1, n)
    return float(residual[at] / (n - 1) / (1 - rho[at] ** 2) * (n + 2 * ((n - lags) * rho[at] ** lags).sum()))


def _kernel_variance(x: Floats) -> float:
    """Newey and West's, over the square root of the number of times, for dependence of another shape."""
    n = len(x)
    width = int(np.sqrt(n)) + 1
    window_sums = np.convolve(x, np.ones(width))
    # The divisor is what centring takes from the expected value.
    return float((window_sums**2).sum() / width / (1 - (width - (width**2 - 1) / (3 * n)) / n))


def score_rows(
    pointwise: Tabular,
    unit: str,
    mcse: Mapping[Key, float | None],
    notes: Mapping[Key, Sequence[str]],
    k_limit: float = 0.7,
) -> list[dict[str, Any]]:
    """Of one fit. `k_limit` is the Pareto k above which an estimate is unreliable."""
    parts = list(sections(pointwise))
    ids, units = pointwise.cells("id"), pointwise.cells("unit").codes()
    high_k, missing = numbers(pointwise, "pareto_k") > k_limit, np.isnan(numbers(pointwise, "observed"))
    rows = []

    def add(variables: list[str], score: Score, scope: str, values: Floats, section: Mask) -> None:
        scored = section & ~np.isnan(values)
        total, n_units = float(values[scored].sum()), int(np.count_nonzero(np.bincount(units[scored])))
        noun = "record" if scope == "pointwise" else "block"
        keys = [(variable, score.name, scope) for variable in variables]
        cautions = [note for key in keys for note in notes.get(key, ())]
        if (bad := scored & np.isinf(values)).any():
            cautions.append(f"infinite for {naming(noun, ids.where(bad), 8)}")
        if (bad := scored & high_k).any():
            which = naming(noun, ids.where(bad))
            cautions.append(f"Pareto k is above {k_limit:.2g} for {which}, so the total is unreliable")
        if scope == "pointwise" and (n_missing := int((section & ~scored & missing).sum())):
            cautions.append(f"{counted(n_missing, 'missing outcome')} not scored")
        if n_units < FEW_UNITS:
            few = f"with only {n_units} units the standard error is rough, and may be too small"
            cautions.append(few if n_units > 1 else "one unit gives no standard error")
        if len(variables) > 1 and score.name != "log":
            cautions.append("adds the losses of outcomes whose units may differ")
        cautions += [NO_DEPENDENCE] * (scope == "pointwise")
        variable = "/".join(variables)
        errors = [error for key in keys if (error := mcse.get(key)) is not None]
        # Outcomes share their draws, so their errors may add up in full.
        error = mcse.get((variable, score.name, scope), sum(errors) if len(errors) == len(keys) else None)
        finite = bool(np.isfinite(total))
        cells = (
            *(pointwise.cells("fit")[0], variable, score.name, scope, unit, n_units),
            *((total, total / n_units) if total == total else (None, None)),
            *(standard_error(values[scored], units[scored], unit), error if finite else None),
            *(score.better, "; ".join(dict.fromkeys(cautions))),
        )
        rows.append(dict(zip(SCORE_COLUMNS, cells, strict=True)))

    columns = {name: numbers(pointwise, name) for name in pointwise.columns if name in SCORES}
    together: dict[tuple[str, str], dict[str, Mask]] = {}
    with np.errstate(invalid="ignore", over="ignore"):
        for variable, scope, section in parts:
            for name, values in columns.items():
                if not np.isnan(values[section]).all():
                    add([variable], SCORES[name], scope, values, section)
                    together.setdefault((name, scope), {})[variable] = section
        for (name, scope), each in together.items():
            if len(each) > 1:
                add(list(each), SCORES[name], scope, columns[name], np.logical_or.reduce(list(each.values())))
    return rows
