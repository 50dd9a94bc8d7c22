"""Short ways to score a forecast."""

import numpy as np
from scipy.special import logsumexp

import yrep

NEW_GROUPS = {"unit": "group", "by": "g", "joint": "g", "scores": ["log"]}
FUTURE = {"unit": "future", "time": "t", "horizon": 4, "joint": "all", "scores": ["log"]}


def forecast(fit, test, model=None, heldout=None, data=None, options=None, **spec):
    spec = {"model": model, "heldout": heldout or {"unit": "observation"}, **spec}
    return yrep.heldout(fit, test=test, spec=spec, data=data, **(options or {}))


def column(result, name, scope="pointwise"):
    return np.array([row[name] for row in result.pointwise if row["scope"] == scope])


def total(result, score="log", scope="pointwise"):
    (row,) = (row for row in result.scores if (row["score"], row["scope"]) == (score, scope))
    return row


def log_mean(log_densities):
    return logsumexp(log_densities, axis=0) - np.log(len(log_densities))
