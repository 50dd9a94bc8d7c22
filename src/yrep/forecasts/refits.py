"""The exact score of records that `loo --refit` leaves out."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from yrep.errors import YrepError
from yrep.fitting.step import fitted_to
from yrep.forecasts.mean_density import MeanDensity
from yrep.forecasts.simulated import ModelForecast
from yrep.forecasts.training import Training
from yrep.forecasts.withheld import rows_of, with_rows, withheld_records
from yrep.inputs.outcomes import Outcome
from yrep.inputs.tables import Table
from yrep.inputs.variables import Variable
from yrep.language.arrays import Ints
from yrep.spec.heldout import Heldout
from yrep.spec.spec import Spec


def refitted_log_scores(
    spec: Spec,
    outcomes: Sequence[Outcome],
    left_out: Ints,
    like: Mapping[str, Variable],
    by: str | None = None,
) -> dict[str, MeanDensity]:
    """For each outcome, the joint log score of the records at the positions `left_out`, as `.values[0]`.

    The spec's `fit` runs on the other records. The outcomes share their records, `like` has the parameters of
    the fit to all of them, and `by` is the column of the group, if the records are one.
    """
    names, columns = [outcome.name for outcome in outcomes], outcomes[0].columns
    if not spec.model:
        raise YrepError("a refit is scored by the model, and the spec has none", "Add the `model:`.")
    held = {}
    for name in columns.names():
        with suppress(YrepError):
            if (column := columns.get(name)) and (
                not column.is_coordinate or columns.by_record(column) is not None
            ):
                held[name] = column
    table = with_rows(Table("the fit", held), names)
    kept = np.setdiff1d(np.arange(columns.records.size), left_out)
    with fitted_to(spec, outcomes, f"without {left_out[0]}", kept, like) as fit:
        unit = Heldout(unit="group" if by else "observation", by=by)
        spec = replace(spec, heldout=unit, observed=tuple(names), id=(), dims={}, verify=False, n_rep=None)
        test = rows_of(table, left_out)
        withheld = withheld_records(test, Training(fit, spec, [rows_of(table, kept)], test, refitted=True))
        withheld = withheld.expanded(spec.weights) if spec.weights else withheld
        with np.errstate(all="ignore"):
            forecast = ModelForecast(withheld, None)
            return {
                name: forecast.density.mean(name, np.zeros(len(withheld.ids), np.intp), 1) for name in names
            }
