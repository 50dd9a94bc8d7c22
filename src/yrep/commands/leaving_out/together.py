"""The log score of several outcomes that are left out together, which is not the sum of their own."""

from collections.abc import Mapping, Sequence

import numpy as np

from yrep.checks.tabular import numbers
from yrep.commands.leaving_out.scoring import Estimated, monte_carlo_error, remarks
from yrep.results.table import Table
from yrep.scoring.totals import score_rows


def with_joint_total(
    tables: Mapping[str, Table],
    parts: Sequence[Estimated],
    singles: Mapping[str, Estimated],
    notes: Sequence[str],
) -> dict[str, Table]:
    """The values go in columns of their own, so that a sum down `log` counts each outcome once."""
    pointwise, scores = tables["pointwise"], tables["scores"]
    variables, scopes = (np.array(pointwise.column(name)) for name in ("variable", "scope"))
    log, together, k = numbers(pointwise, "log"), *np.full((2, len(pointwise)), np.nan)
    for part in parts:
        units = np.repeat(np.arange(len(part.units.labels)), part.units.copies.astype(np.intp))
        rows = [np.flatnonzero((variables == name) & (scopes == part.scope)) for name in part.units.names]
        # What a `scale` added to each outcome's own score.
        jacobians = [
            np.nan_to_num(log[at] - singles[name].importance.elpd[units])
            for name, at in zip(part.units.names, rows, strict=True)
        ]
        together[rows[0]] = part.importance.elpd[units] + sum(jacobians)
        k[rows[0]] = part.importance.pareto_k[units]

    name, scope = "/".join(dict.fromkeys(variables.tolist())), min(part.scope for part in parts)
    at = np.flatnonzero(~np.isnan(together))
    columns = {column: pointwise.cells(column) for column in pointwise.columns}
    labelled = {column: columns[column].take(at) for column in ("fit", "id", "unit")}
    own = Table.of_columns(
        labelled | {"variable": name, "scope": scope, "log": together[at], "pareto_k": k[at]}
    )
    key = (name, "log", scope)
    cautions = ["the outcomes of a unit are left out together", *remarks(parts), *notes]
    cautions += [note for part in parts for each in part.units.likelihoods for note in each.notes]
    total = score_rows(
        own,
        scores[0]["unit"],
        {key: monte_carlo_error(parts)},
        {key: cautions},
        parts[0].importance.k_limit,
    )
    kept = [row for row in scores if row["score"] != "log" or row["variable"] in singles]
    return {
        **tables,
        "scores": Table(scores.columns, [*kept, *total]),
        "pointwise": Table.of_columns(columns | {"log_together": together, "pareto_k_together": k}),
    }
