"""The scoring rules. Each is that of the distribution which the draws stand for."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from yrep.checks.ensemble import Ensemble, row_dot
from yrep.errors import YrepError, listing, suggestion
from yrep.language.arrays import Floats
from yrep.scoring.joint import BlockRule, energy, variogram
from yrep.spec.spec import Spec

Kind = Literal[
    "continuous values",
    "whole numbers",
    "two categories",
    "ordered labels",
    "listed categories",
    "unordered labels",
]
# From the draws, the observed values and the level of the interval, to each record's score.
RecordRule = Callable[[Ensemble, Floats, float], Floats]

_QUANTITIES: tuple[Kind, ...] = ("continuous values", "whole numbers", "two categories")
_RANKED: tuple[Kind, ...] = ("whole numbers", "two categories", "ordered labels", "listed categories")
_DISCRETE: tuple[Kind, ...] = (*_RANKED, "unordered labels")


@dataclass(frozen=True)
class Score:
    name: str
    formula: str
    suits: tuple[Kind, ...]
    # The log score has neither: it is not a function of the replicates.
    of_records: RecordRule | None = None
    of_blocks: BlockRule | None = None
    spellings: tuple[str, ...] = ()
    better: str = "lower"
    of_quantiles: bool = False

    @property
    def scopes(self) -> tuple[str, ...]:
        return ("pointwise",) if self.of_records else ("joint",) if self.of_blocks else ("pointwise", "joint")

    @property
    def summary(self) -> str:
        return f"{self.formula} {self.better.capitalize()} is better. Scope: {' or '.join(self.scopes)}."


def _distances(ensemble: Ensemble, observed: Floats) -> tuple[Floats, Floats]:
    """E|X - y| and E|X - X'|, the second from the order of the draws."""
    errors, masses = ensemble.sorted - observed[:, None], ensemble.masses
    # The mass below each draw, less that above it.
    balance = 2 * ensemble.cumulative
    balance -= masses
    balance -= 1
    balance *= masses
    spread = 2 * row_dot(errors, balance)
    return row_dot(np.abs(errors, out=errors), masses), np.where(ensemble.constant, 0, spread)


def _crps(ensemble: Ensemble, observed: Floats, level: float) -> Floats:
    error, spread = _distances(ensemble, observed)
    return np.maximum(error - spread / 2, 0)


def _scaled_crps(ensemble: Ensemble, observed: Floats, level: float) -> Floats:
    error, spread = _distances(ensemble, observed)
    return np.asarray(error / spread + np.log(spread) / 2)


def _interval(ensemble: Ensemble, observed: Floats, level: float) -> Floats:
    low, high = ensemble.quantile((1 - level) / 2), ensemble.quantile((1 + level) / 2)
    outside = np.maximum(low - observed, 0) + np.maximum(observed - high, 0)
    return np.asarray(high - low + 2 / (1 - level) * outside)


def _brier(ensemble: Ensemble, observed: Floats, level: float) -> Floats:
    """Summed over every category, which for two of them is twice the usual score."""
    values = ensemble.sorted
    is_last, flat = np.empty(values.size, bool), values.ravel()
    np.not_equal(flat[1:], flat[:-1], out=is_last[:-1])
    is_last[ensemble.size - 1 :: ensemble.size] = True
    places = np.flatnonzero(is_last)
    rows = places // ensemble.size
    reached = ensemble.cumulative.take(
        places if len(ensemble.cumulative) > 1 else places - rows * ensemble.size
    )
    chances = np.where(np.diff(rows, prepend=-1), reached, np.diff(reached, prepend=0))
    hits = values.take(places) == observed[rows]
    return np.maximum(np.bincount(rows, chances * (chances - 2 * hits)) + 1, 0)


def _squared_error(ensemble: Ensemble, observed: Floats, level: float) -> Floats:
    return (ensemble.mean - observed) ** 2


def _absolute_error(ensemble: Ensemble, observed: Floats, level: float) -> Floats:
    return np.abs(ensemble.quantile(0.5) - observed)


SCORES = {
    score.name: score
    for score in [
        Score(
            "log",
            "log p(y): the predictive density of the record, or its probability.",
            ("continuous values", *_DISCRETE),
            spellings=("logs", "elpd", "lpd", "logarithmic"),
            better="higher",
        ),
        Score("crps", "E abs(X - y) - E abs(X - X') / 2, in the outcome's unit.", _QUANTITIES, _crps),
        Score(
            "scaled_crps",
            "E abs(X - y) / D + log(D) / 2, where D = E abs(X - X'). Records of large spread do not dominate it.",
            _QUANTITIES,
            _scaled_crps,
            spellings=("scrps",),
        ),
        Score(
            "interval",
            "The width of the central interval at `level`, plus 2 / (1 - level) times the distance of y from it.",
            _QUANTITIES,
            _interval,
            spellings=("winkler",),
            of_quantiles=True,
        ),
        Score(
            "brier",
            "(p - y)^2 for two categories; for more, the sum over them of (p_k - [y = k])^2.",
            _DISCRETE,
            _brier,
            spellings=("quadratic",),
        ),
        Score(
            "ranked_probability",
            "The sum of (P(X <= k) - [y <= k])^2 over the ordered categories, or over all whole numbers k.",
            _RANKED,
            _crps,
            spellings=("rps",),
        ),
        Score("squared_error", "(mean of X - y)^2.", _QUANTITIES, _squared_error, spellings=("mse", "se")),
        Score(
            "absolute_error",
            "abs(median of X - y).",
            _QUANTITIES,
            _absolute_error,
            spellings=("mae", "ae"),
            of_quantiles=True,
        ),
        Score(
            "energy",
            "E norm(X - y) - E norm(X - X') / 2, with the Euclidean norm over the block.",
            _QUANTITIES,
            of_blocks=energy,
            spellings=("es",),
        ),
        Score(
            "variogram",
            "The sum over all i and j in the block of (abs(y_i - y_j)^0.5 - E abs(X_i - X_j)^0.5)^2.",
            _QUANTITIES,
            of_blocks=variogram,
            spellings=("vs",),
        ),
    ]
}
_SPELLINGS = {word: score for score in SCORES.values() for word in (score.name, *score.spellings)}


def asked_scores(spec: Spec) -> list[Score]:
    """Those that the spec names, which may be none."""
    result = []
    for written in spec.heldout.scores:
        word = re.sub(r"[\s-]+", "_", written.strip().casefold()).removesuffix("_score")
        if word not in _SPELLINGS:
            remedy = suggestion(written, SCORES, "Scores")
            raise YrepError(f"there is no score `{written}`", remedy, where=spec.heldout.where("scores"))
        result.append(_SPELLINGS[word])
    return list(dict.fromkeys(result))


def default_score(kind: Kind) -> Score:
    """What goes with the log score when the spec names none."""
    return SCORES[
        "crps" if kind in _QUANTITIES else "ranked_probability" if kind == "ordered labels" else "brier"
    ]


def suiting(kind: Kind, among: Iterable[Score] = SCORES.values()) -> str:
    return listing((score.name for score in among if kind in score.suits), len(SCORES))
