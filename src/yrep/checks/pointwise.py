"""The rows of pointwise.csv: each record beside its predictive distribution."""

import zlib
from typing import Any

import numpy as np

from yrep.checks.ensemble import Ensemble
from yrep.checks.predictions import Predictions
from yrep.inputs.by_record import map_records, span
from yrep.language.arrays import Floats

POINTWISE_COLUMNS = {
    "fit": "The path as it was given.",
    "variable": "The outcome.",
    "scope": "`pointwise` for a record, or `joint` for a block that is scored as a whole.",
    "id": "The spec's `id`, else the record's label, else its position from 0. For a block, its label.",
    "observed": "The record's value; for an outcome that is text, the number of its category, from 0.",
    "mean": "The mean of the record's replicates.",
    "q05": "Their 5% quantile.",
    "q50": "Their median.",
    "q95": "Their 95% quantile.",
    "pit": "The randomised probability of a replicate below the observed value. Never 0 or 1.",
    "pareto_k": "Under `loo`, the shape of the tail of the record's importance weights.",
}
_QUANTILES = {"q05": 0.05, "q50": 0.5, "q95": 0.95}


class Summaries:
    """Fills the columns a block of records at a time, from any thread."""

    def __init__(self, predictions: Predictions, seed: int, fold: str = "") -> None:
        self._predictions, n = predictions, len(predictions.ids)
        self._columns = {name: np.full(n, np.nan) for name in ("mean", *_QUANTILES, "pit")}
        self.undefined, self.copied = np.zeros(n, bool), np.zeros(n, bool)
        # Sets of records that are checked together must not share their random numbers.
        key = "\0".join([predictions.variable, fold, *predictions.ids[:64].tolist()])
        seeds = np.random.SeedSequence(seed, spawn_key=(zlib.crc32(key.encode(errors="replace")),))
        self._uniforms = np.random.Generator(np.random.SFC64(seeds)).random(n)

    def add_pit(self, records: range, ensemble: Ensemble) -> None:
        at, observed, censored = span(records), self._predictions.observed, self._predictions.censored
        self.undefined[at] = ensemble.undefined
        if observed is not None:
            beyond = None if censored is None else censored[at]
            self._columns["pit"][at] = ensemble.pit(observed[at], self._uniforms[at], beyond)
            self.copied[at] = ensemble.constant & (ensemble.sorted[:, 0] == observed[at])

    def add_moments(self, records: range, ensemble: Ensemble) -> None:
        self._columns["mean"][span(records)] = ensemble.mean
        for name, level in _QUANTILES.items():
            self._columns[name][span(records)] = ensemble.quantile(level)

    def columns(self) -> dict[str, Any]:
        predictions = self._predictions
        self.undefined &= predictions.present
        empty = self.undefined | ~predictions.present
        filled = self._columns
        for values in filled.values():
            values[empty] = np.nan
        if predictions.categories == "unordered":
            filled = {"pit": filled["pit"]}
        known = {"variable": predictions.variable, "scope": "pointwise", "id": predictions.ids}
        return dict.fromkeys(POINTWISE_COLUMNS) | known | {"observed": predictions.observed} | filled


def summarised(predictions: Predictions, seed: int, jobs: int | None) -> Summaries:
    summaries = Summaries(predictions, seed)

    def add(records: range, draws: Floats) -> None:
        with np.errstate(all="ignore"):
            ensemble = predictions.ensemble(draws)
            summaries.add_pit(records, ensemble)
            summaries.add_moments(records, ensemble)

    source = predictions.uncensored or predictions.replicates
    assert source
    map_records(add, [source], jobs)
    return summaries
