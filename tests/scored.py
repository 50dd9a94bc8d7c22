"""Scores a made-up fit's replicates as if its data had been withheld."""

import numpy as np

from yrep.checks.predictions import predictions_of
from yrep.checks.replication import replicate
from yrep.commands.scored import scored_tables
from yrep.commands.single_fit import Check
from yrep.inputs.finding import POSTERIOR
from yrep.inputs.fit import open_fit
from yrep.scoring.evaluation import Blocks, evaluate
from yrep.spec.spec import load_spec


def evaluations(source, scores=(), spec=None, jobs=None, units=None, **options):
    spec = dict(spec or {})
    if scores:
        spec["heldout"] = {"scores": list(scores), **spec.get("heldout", {})}
    spec = load_spec(spec)
    with open_fit(source, spec) as fit:
        check = Check(fit, POSTERIOR, spec, [])
        result = []
        for scope in check.reference.scopes:
            predictions, taps = predictions_of(check.reference, scope, spec, jobs)
            replicate(check.plan, jobs, taps)
            labels = predictions.ids if units is None else units
            result.append(evaluate(predictions, labels, spec, jobs, **options))
        return result


def tables(source, scores=(), unit="observation", **options):
    return scored_tables("fit", evaluations(source, scores, **options), unit)


def column(result, name, scope="pointwise"):
    return np.array([row[name] for row in result["pointwise"] if row["scope"] == scope], float)


def blocks_of(labels):
    names, codes = np.unique(labels, return_inverse=True)
    return Blocks(codes, names, names)
