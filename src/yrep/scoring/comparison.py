"""compare.csv: each model's total against the best, with the standard error of the paired difference."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from yrep.errors import YrepError, listing, naming
from yrep.inputs.long_text import release_memory
from yrep.language.arrays import Floats, Ints, Mask
from yrep.scoring.alignment import Alignment
from yrep.scoring.candidates import (
    Candidate,
    check_brier_scores,
    check_log_scores,
    check_ranked_scores,
    check_recording,
    differing,
    require_same,
)
from yrep.scoring.scores import SCORES
from yrep.scoring.stacking import stacking_weights
from yrep.scoring.totals import P_LOO, standard_error

COMPARE_COLUMNS = {
    "fit": "The result folder as it was given; `FOLDER:FIT` if it holds several. The best comes first.",
    "score": "The score's name.",
    "scope": "`pointwise` or `joint`.",
    "total": "The sum of the score over the records or the blocks, and over the outcomes.",
    "diff": "This total minus the best: at most 0 for the log score, and at least 0 for a loss.",
    "se_diff": "The standard error of `diff`, from the differences in each withheld unit. Empty for one unit.",
    "p_worse": "The normal approximation, from `diff` and `se_diff`, to the probability that this model is "
    "worse than the best on new units. Empty for the best.",
    "weight": "For the log score, the model's share in the mixture that scores highest (stacking).",
    "note": "Cautions, separated by `; `. Those of the model's own total are among them.",
}
# Below these, the normal approximation is poorly calibrated (Sivula, Magnusson, Matamoros and Vehtari).
ENOUGH_UNITS, SMALL_DIFFERENCE = 100, 4
# A little above the error of the Jacobian that `scale` adds.
_ROUNDING = 1e-9
TOGETHER = "log_together"
_SAME_START = "Score every model on the same records. Models whose lags differ must start at the same one."


class Comparison:
    """`rows` are those of compare.csv. `differences` has the columns of each candidate's pointwise table."""

    def __init__(self, candidates: Sequence[Candidate]) -> None:
        self._candidates, first = candidates, candidates[0]
        self._first, self._notes = first, list[str]()
        for other in candidates[1:]:
            require_same("method", "the method", first, other)
            require_same("unit", "the withheld unit", first, other)
            require_same("together", "whether a record's outcomes are left out together", first, other)
            if first.scoring.get("conditional_effects") != other.scoring.get("conditional_effects"):
                raise YrepError(
                    f"a group that is left out keeps its fitted effects in only one of {first.name} and {other.name}",
                    "Restate each `model:`, even one without group effects, and remove `conditional_effects`.",
                )
        self._leaves_together = bool(first.scoring.get("together"))
        alignments = [Alignment(first, other) for other in candidates[1:]]
        for i, other in enumerate(candidates):
            self._notes += [note for earlier in candidates[:i] for note in check_recording(earlier, other)]
        self._notes += [note for each in alignments for note in each.notes]
        self._rows = [np.arange(len(first.texts("id"))), *(each.rows for each in alignments)]
        self._variables = [
            {name: name for name in first.variables},
            *(each.variables for each in alignments),
        ]
        self.rows: list[dict[str, Any]] = []
        self.not_compared: list[str] = []
        self._differences: dict[str, Floats] = {}
        self._used = np.zeros(len(self._rows[0]), bool)
        with np.errstate(invalid="ignore", over="ignore"):
            for score in (name for name in SCORES if any(name in each.score_names for each in candidates)):
                values = (
                    self._together() if score == "log" and self._leaves_together else self._aligned(score)
                )
                for scope in SCORES[score].scopes:
                    if (shared := self._shared(score, scope, values)).any():
                        self._compare(score, scope, values[:, shared], np.flatnonzero(shared))
        if not self.rows:
            held = (f"{each.name} has {listing(each.score_names)}" for each in candidates)
            remedy = "Give each spec the same `scores:` and `joint:` under `heldout:`."
            raise YrepError(f"the results share no score in any scope: {'; '.join(held)}", remedy)

    def _aligned(self, column: str) -> Floats:
        """(candidates, rows of the first)"""
        pairs = zip(self._candidates, self._rows, strict=True)
        return np.array([np.where(rows < 0, np.nan, each.numbers(column)[rows]) for each, rows in pairs])

    def _together(self) -> Floats:
        """Where `loo` leaves out all of a unit's outcomes at once, their one score goes in the first of its
        rows that is scored. A candidate may hold it in any row, even that of an outcome which is missing."""
        result = np.where(np.isnan(self._aligned("log")), np.nan, 0)
        scored = np.flatnonzero(~np.isnan(result[0]))
        leading = scored[np.unique(self._first.units[scored], return_index=True)[1]]
        for own, each, rows in zip(result, self._candidates, self._rows, strict=True):
            units, values = each.units, each.numbers(TOGETHER)
            own[leading] += np.bincount(units, np.where(np.isnan(values), 0, values))[units[rows[leading]]]
        return result

    def _shared(self, score: str, scope: str, values: Floats) -> Mask:
        """The rows of the outcomes that every candidate has this score of."""
        first, shared = self._first, np.zeros(values.shape[1], bool)
        for variable in self._variables[0]:
            scored = ~np.isnan(values) & first.section(variable, scope)
            if not scored.any(axis=1).all():
                if any(self._totals(i, score, scope, [variable]) for i in range(len(values))):
                    self.not_compared.append(f"{score} ({scope}) of {variable}")
                continue
            for candidate, own in zip(self._candidates, scored, strict=True):
                if (lacking := scored.any(axis=0) & ~own).any():
                    raise YrepError(
                        f"{candidate.name} has no {score} score for "
                        f"{naming('record', first.texts('id').take(lacking), 5)} that another result has",
                        _SAME_START,
                    )
            shared |= scored[0]
        return shared

    def _totals(self, i: int, score: str, scope: str, variables: Sequence[str]) -> list[tuple[Any, Any]]:
        """The `mcse` and the `note` of a candidate's own totals."""
        names = {self._variables[i][variable] for variable in variables}
        if score == "log" and self._leaves_together:
            names = {"/".join(self._candidates[i].variables)}
        columns = map(self._candidates[i].scores.cells, ("score", "scope", "variable", "mcse", "note"))
        rows = zip(*columns, strict=True)
        return [(mcse, note) for *key, name, mcse, note in rows if key == [score, scope] and name in names]

    def _compare(self, score: str, scope: str, values: Floats, at: Ints) -> None:
        candidates, first = self._candidates, self._first
        variables, units = first.texts("variable").take(at).distinct(), first.units[at]
        common = [*self._notes, *self._conventions(score, variables)]
        release_memory()
        values = _without_rounding(values)
        totals = values.sum(axis=1)
        order = np.argsort(-totals if SCORES[score].better == "higher" else totals, kind="stable").tolist()
        best, n_units = order[0], int(np.count_nonzero(np.bincount(units)))
        differences = values - values[best]
        self._differences.setdefault(score, np.full((len(candidates), len(self._used)), np.nan))[:, at] = (
            differences
        )
        self._used[at] = True
        weights = stacking_weights(values.T) if score == "log" else np.full(len(candidates), np.nan)
        own = [self._totals(i, score, scope, variables) for i in range(len(candidates))]
        carried = [[part for _, note in each for part in _cautions_in(note or "")] for each in own]
        # Neither the score of a block nor a record's value shows these.
        self._check_marked("unscored", variables, _SAME_START)
        self._check_marked("censored", variables, "Score every model on the same records, censored alike.")
        mcse = [sum(error or 0 for error, _ in each) for each in own]
        for i in order:
            diff = float(totals[i] - totals[best])
            error = standard_error(differences[i], units, first.scoring["unit"])
            notes = [] if i == best else _cautions(score, diff, n_units, math.hypot(mcse[i], mcse[best]))
            if i != best and (candidates[best].pareto_k > candidates[best].k_limit).any():
                notes.append(
                    f"the best, {candidates[best].name}, has a high Pareto k, so the difference is unreliable"
                )
            notes += [*carried[i], *candidates[i].notes, *common]
            numbers = (totals[i], diff, error, _p_worse(diff, error), weights[i])
            cells = (
                *(candidates[i].name, score, scope),
                *(None if number is None or np.isnan(number) else float(number) for number in numbers),
                "; ".join(dict.fromkeys(notes)),
            )
            self.rows.append(dict(zip(COMPARE_COLUMNS, cells, strict=True)))

    def _check_marked(self, key: str, variables: Sequence[str], remedy: str) -> None:
        """Among the candidates whose account lists such records."""
        found = []
        for each, rows, names in zip(self._candidates, self._rows, self._variables, strict=True):
            listed = each.scoring.get(key, {})
            marked = {(names[v], "pointwise", label) for v in variables for label in listed.get(names[v], ())}
            if any(names[variable] in listed for variable in variables):
                cells = zip(*map(each.texts, ("variable", "scope", "id")), strict=True)
                own = np.array(
                    [row in marked for row in cells] if marked else np.zeros(len(each.texts("id")), bool)
                )
                found.append((each, own[rows] & (rows >= 0)))
        for (first, ours), (other, theirs) in pairwise(found):
            if (ours != theirs).any():
                shown = [
                    listing(self._first.texts("id").take(a & ~b), 5)
                    for a, b in ((ours, theirs), (theirs, ours))
                ]
                raise differing(f"the {key} records differ", first, other, shown, remedy)

    def _conventions(self, score: str, variables: Sequence[str]) -> list[str]:
        """Refuses those that differ, and gives the cautions."""
        notes = []
        if len(variables) < len(self._variables[0]):
            notes.append(f"of {listing(variables)} only")
        elif len(variables) > 1:
            notes.append(
                f"adds up the outcomes {listing(variables)}" + ", whose units may differ" * (score != "log")
            )
        for other in self._candidates[1:] if score == "interval" else ():
            require_same("level", "the level of the interval score", self._first, other)
        for variable in variables:
            named = [
                (each, names[variable]) for each, names in zip(self._candidates, self._variables, strict=True)
            ]
            if score == "brier":
                check_brier_scores(named)
            elif score == "ranked_probability":
                check_ranked_scores(named)
            elif score == "log":
                observed = self._aligned("observed")[:, self._first.section(variable, "pointwise")]
                notes += check_log_scores(named, observed)
        return notes

    def differences(self, i: int) -> dict[str, Any]:
        """A candidate's score minus that of the best, row by row, under the first candidate's labels."""
        used = self._used
        return {
            "fit": self._candidates[i].name,
            **{name: self._first.texts(name).take(used) for name in ("variable", "scope", "id", "unit")},
            "pareto_k": self._candidates[i].pareto_k[self._rows[i][used]],
            **{score: values[i, used] for score, values in self._differences.items()},
        }


def _without_rounding(values: Floats) -> Floats:
    """One model written in two ways, as on two scales, ties with itself."""
    values = values.copy()
    slack = _ROUNDING * np.median(np.abs(np.nan_to_num(values, posinf=0, neginf=0)), axis=1)
    for i, each in enumerate(values):
        same = (values[j] for j in range(i) if np.allclose(each, values[j], _ROUNDING, slack[j]))
        values[i] = next(same, each)
    return values


def _cautions_in(note: str) -> list[str]:
    return [part for part in note.split("; ") if part and not part.startswith(P_LOO)]


def _p_worse(diff: float, error: float | None) -> float | None:
    if error is None or not (diff or error):
        return None
    return math.erfc(-abs(diff) / error / math.sqrt(2)) / 2 if error else 1.0


def _cautions(score: str, diff: float, n_units: int, mcse: float) -> list[str]:
    notes = []
    if score == "log" and abs(diff) < SMALL_DIFFERENCE:
        notes.append(
            f"the difference is under {SMALL_DIFFERENCE}: the models predict much alike, whatever p_worse says"
        )
    if abs(diff) < 2 * mcse:
        notes.append("the difference is within Monte Carlo error")
    if 1 < n_units < ENOUGH_UNITS:
        notes.append(
            f"few units ({n_units}, under {ENOUGH_UNITS}): se_diff tends to be too small, and p_worse too high"
        )
    return notes
