"""Inputs that are text: data.csv for the checks that need no fit, and CmdStan's output."""

import json
from pathlib import Path

import numpy as np

from inputs.fits import CHAINS, DRAWS, generator, write_table
from inputs.forecasts import predictive
from inputs.models import regression

CMDSTAN_SAMPLE = Path(__file__).parents[3] / "sample_fits/cmdstan/chain_1.csv"
SAMPLER = {"accept_stat": 0.9, "stepsize": 0.1, "treedepth": 5, "n_leapfrog": 31, "divergent": 0, "energy": 9}


def counts(folder, n):
    rng = generator(n)
    x = rng.standard_normal((3, n))
    y = rng.poisson(np.exp(1 + np.array([0.3, -0.2, 0.1]) @ x))
    write_table(folder / "data.csv", {"y": y, "x1": x[0], "x2": x[1], "x3": x[2]})


def two_samples(folder, n):
    write_table(folder / "data.csv", {"y": generator(n).standard_normal(n), "g": np.arange(n) % 2})


def digits(folder, n_outcomes):
    """Each record takes a value from 0 to 9, so six of them have a million outcomes."""
    rng, n = generator(n_outcomes), round(np.log10(n_outcomes))
    p = rng.uniform(0.3, 0.7, n)
    write_table(folder / "data.csv", {"y": rng.binomial(9, p), "p": p, "x": rng.random(n)})


def cmdstan(folder, n):
    rng = generator(n)
    posterior, y, columns = regression("normal", n, rng)
    law = predictive(posterior, columns)
    variables = {"lp__": law.logpdf(y).sum(axis=-1)}
    variables |= {f"{name}__": np.full((CHAINS, DRAWS), value) for name, value in SAMPLER.items()}
    variables |= posterior | {"y_rep": law.rvs((CHAINS, DRAWS, n), rng), "log_lik": law.logpdf(y)}
    header = ",".join(
        name if values.ndim == 2 else ",".join(f"{name}.{i + 1}" for i in range(values.shape[2]))
        for name, values in variables.items()
    )
    settings = CMDSTAN_SAMPLE.read_text().partition("lp__")[0]
    settings = settings.replace("num_samples = 100", f"num_samples = {DRAWS}")
    for chain in range(CHAINS):
        head = settings.replace("id = 1 (Default)", f"id = {chain + 1}") + header
        rows = np.column_stack([values[chain] for values in variables.values()])
        np.savetxt(folder / f"chain_{chain + 1}.csv", rows, "%.6g", ",", header=head, comments="")
    data = {"y": y.tolist(), "x": columns["x"].tolist(), "g": (columns["g"] + 1).tolist()}
    (folder / "data.json").write_text(json.dumps(data))
