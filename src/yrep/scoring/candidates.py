"""Scored fits to be compared, and the conventions that they must share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from yrep.checks.cells import Cells
from yrep.checks.tabular import Tabular, numbers, sections
from yrep.errors import YrepError
from yrep.language.arrays import Floats, Ints, Mask
from yrep.scoring.scores import SCORES

_LOG_SCORES = {
    "density": "log densities",
    "mass": "log probabilities",
    "mixed": "densities and probabilities",
}
_TO_WHOLE_NUMBERS = [[{step: 1.0}] for step in ("round", "floor", "ceil")]


@dataclass(frozen=True, eq=False)
class Candidate:
    name: str
    # What `scoring_account` gave.
    scoring: Mapping[str, Any]
    pointwise: Tabular
    scores: Tabular
    # Cautions that hold for each of its totals.
    notes: Sequence[str] = ()
    # The Pareto k above which its estimates are unreliable.
    k_limit: float = 0.7

    @cached_property
    def units(self) -> Ints:
        """The code of each row's unit."""
        return self.texts("unit").codes()

    @cached_property
    def pareto_k(self) -> Floats:
        return np.fmax(self.numbers("pareto_k"), self.numbers("pareto_k_together"))

    def numbers(self, column: str) -> Floats:
        return numbers(self.pointwise, column)

    def section(self, variable: str, scope: str) -> Mask:
        return self._sections.get((variable, scope), np.zeros(len(self.texts("id")), bool))

    @property
    def variables(self) -> list[str]:
        return list(dict.fromkeys(variable for variable, _ in self._sections))

    @cached_property
    def _sections(self) -> dict[tuple[str, str], Mask]:
        return {(variable, scope): rows for variable, scope, rows in sections(self.pointwise)}

    @property
    def score_names(self) -> list[str]:
        return [name for name in SCORES if name in self.pointwise.columns]

    def texts(self, column: str) -> Cells:
        return self.pointwise.cells(column)


def differing(what: str, first: Candidate, other: Candidate, values: Sequence[Any], remedy: str) -> YrepError:
    return YrepError(f"{what}: {values[0]} in {first.name}, and {values[1]} in {other.name}", remedy)


def require_same(key: str, what: str, first: Candidate, other: Candidate) -> None:
    values = [each.scoring.get(key) for each in (first, other)]
    if values[0] != values[1]:
        raise differing(f"{what} differs", first, other, values, "Score every model in the same way.")


def check_recording(first: Candidate, other: Candidate) -> list[str]:
    """Records of another law are other data. Gives what could not be verified."""
    pair = (first, other)
    steps = [_normal(each.scoring.get("recording") or []) for each in pair]
    if steps[0] == steps[1]:
        return []
    # Rounding is how a continuous model comes to give probabilities, like the model of counts that it meets.
    if [] in steps and any(each in _TO_WHOLE_NUMBERS for each in steps):
        if "density" not in pair[steps.index([])].scoring["log"].values():
            return []
    elif first.scoring.get("scale") != other.scoring.get("scale") and _kinds(steps[0]) == _kinds(steps[1]):
        return ["not verified: that the recording steps, written on different scales, are the same"]
    shown = [_written(each.scoring.get("recording")) or "none" for each in pair]
    raise differing(
        "the recording steps differ", first, other, shown, "Give every spec the same `recording`."
    )


def _normal(written: Any) -> Any:
    """So that 1 meets 1.0, whatever the spaces."""
    if isinstance(written, Mapping):
        return {key: _normal(value) for key, value in written.items()}
    if isinstance(written, list):
        return [_normal(each) for each in written]
    try:
        return float(written)
    except (TypeError, ValueError):
        return "".join(str(written).split())


def _kinds(steps: Sequence[Any]) -> list[list[str]]:
    return [sorted(step) for step in steps]


def _written(steps: Any) -> str:
    if isinstance(steps, Mapping):
        return ", ".join(f"{key}: {_written(value)}" for key, value in steps.items())
    return " ".join(f"({_written(each)})" for each in steps) if isinstance(steps, list) else str(steps)


def check_brier_scores(named: Sequence[tuple[Candidate, str]]) -> None:
    """For the same chances, the sum over two categories is twice the usual score."""
    forms = [(each, form) for each, name in named if (form := each.scoring.get("brier", {}).get(name))]
    for (first, ours), (other, theirs) in pairwise(forms):
        if ours != theirs:
            remedy = "Put `crps` in its place under `scores:`. For two categories it is the same."
            raise differing("the Brier scores are of different kinds", first, other, (ours, theirs), remedy)


def check_ranked_scores(named: Sequence[tuple[Candidate, str]]) -> None:
    """Categories coded 0, 50 and 100 have two steps between them, and whole numbers a hundred."""
    sums = ("over all whole numbers", "over the categories")
    forms = [(each, sums[name in each.scoring.get("by_rank", ())]) for each, name in named]
    for (first, ours), (other, theirs) in pairwise(forms):
        if ours != theirs:
            problem = "the ranked probability scores are of different kinds"
            raise differing(problem, first, other, (ours, theirs), "Code the categories 1, 2, 3 and so on.")


def check_log_scores(named: Sequence[tuple[Candidate, str]], observed: Floats) -> list[str]:
    """A density has a unit and a probability has none, so their difference means nothing.

    `named` has each candidate's name for one outcome. Gives what could not be verified.
    """
    kinds = [(each, each.scoring["log"].get(variable, "unknown")) for each, variable in named]
    known = [(each, _LOG_SCORES[kind]) for each, kind in kinds if kind in _LOG_SCORES]
    for other, kind in known[1:]:
        if kind != known[0][1]:
            remedy = "Make the continuous model give probabilities too: under `recording:`, add `- round: 1`."
            raise differing(
                "the log scores are of different kinds", known[0][0], other, (known[0][1], kind), remedy
            )
    seen = observed[~np.isnan(observed)]
    if len(known) < len(kinds) and (seen == np.round(seen)).all():
        return ["not verified: that no stored log-likelihood is a density where another is a probability"]
    return []
