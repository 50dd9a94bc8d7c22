"""How often p ± 2 mcse covers the p-value that endless chains would give."""

from functools import partial

import numpy as np
from scipy import signal, special

import yrep
from fits import fit_of
from validity.rows import COVERS, Row


def covers(p, rho, n_draws, rng):
    """Four stationary chains of a standard normal statistic, whose upper tail beyond the data is p."""
    noise = rng.normal(size=(4, n_draws))
    noise[:, 1:] *= np.sqrt(1 - rho**2)
    fit = fit_of([-special.ndtri(p)], signal.lfilter([1], [1, -rho], noise)[..., None])
    (row,) = yrep.posterior(fit, statistics=["max"], jobs=1).pvalues
    return abs(row["p_value"] - p) <= 2 * row["mcse"]


COVERAGE = [
    Row(
        f"mcse-{p}-{rho}-{n_draws}",
        f"p = {p}; 4 chains of {n_draws} draws, with autocorrelation {rho}",
        COVERS,
        partial(covers, p, rho, n_draws),
        n_data_sets=2000,
    )
    for p, rho, n_draws in [
        (0.3, 0.9, 1000),
        (0.02, 0.5, 1000),
        (0.02, 0.9, 1000),
        (0.02, 0.9, 250),
        (0.002, 0.5, 1000),
    ]
]
