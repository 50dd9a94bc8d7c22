"""--pointwise: each record beside the replicates of any reference, and the calibration that this shows."""

import numpy as np

from yrep.checks.calibration import CALIBRATION_COLUMNS, calibration_rows
from yrep.checks.dependence import independent_units, series_starts
from yrep.checks.pointwise import summarised
from yrep.checks.predictions import Predictions, predictions_of
from yrep.checks.replication import Tap
from yrep.errors import counted
from yrep.language import labels
from yrep.language.arrays import Mask
from yrep.references.reference import Reference
from yrep.results.evenness import why_too_even
from yrep.results.table import Table
from yrep.spec.spec import Spec


class RecordByRecord:
    """Give `taps` to the run, and then ask for the tables."""

    def __init__(self, reference: Reference, spec: Spec, check: str, jobs: int | None) -> None:
        self._reference, self._spec, self._check, self._jobs = reference, spec, check, jobs
        self._outcomes: list[Predictions] = []
        self.taps: list[Tap] = []
        for scope in reference.scopes:
            scope.check_arrangement()
            predictions, taps = predictions_of(reference, scope, spec, jobs, scored=False)
            self._outcomes.append(predictions)
            self.taps += taps

    def tables(self, fit: str) -> dict[str, Table]:
        parts, rows = [], []
        for predictions in self._outcomes:
            summaries = summarised(predictions, self._spec.seed, self._jobs)
            columns, notes = summaries.columns(), self._notes(predictions)
            if (copied := _copied(predictions, summaries.copied)).any():
                columns["pit"][copied] = np.nan
                notes.append(
                    f"no PIT for {predictions.named(copied)}, which the replicates take from the data"
                )
            if summaries.undefined.any():
                why = "are never selected" if predictions.selective else "are NaN in some draws"
                notes.append(f"no PIT for {predictions.named(summaries.undefined)}, whose replicates {why}")
            units = independent_units(self._reference, predictions, self._check == "prior")
            if units is not None:
                columns["unit"] = labels.as_text(units[predictions.records])
            parts.append(Table.of_columns({**columns, "fit": fit}, copy=False))
            rows += calibration_rows(
                parts[-1], {predictions.variable: notes}, shared=predictions.scope.weights is not None
            )
        return {"pointwise": Table.stacked(parts), "calibration": Table(list(CALIBRATION_COLUMNS), rows)}

    def _notes(self, predictions: Predictions) -> list[str]:
        notes = [reason] if (reason := why_too_even(self._check, self._reference.label)) else []
        if predictions.scope.weights is not None:
            notes.append("a model would give each record of a row its own replicates")
        if n_missing := int(predictions.missing.sum()):
            notes.append(f"no PIT for {counted(n_missing, 'missing outcome')}")
        return notes


def _copied(predictions: Predictions, same_in_every_draw: Mask) -> Mask:
    """The records that start a series. In stored replicates of continuous values, only those are constant."""
    scope, observed = predictions.scope, predictions.observed
    if observed is None or not scope.outcome.replicates or predictions.steps:
        return series_starts(scope)[predictions.records]
    return np.asarray(same_in_every_draw & (observed != np.round(observed)))
