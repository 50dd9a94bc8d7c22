"""Fits to be scored, and their withheld records in test.csv.

With `tenfold`, the scored records of the plain input stand ten times over, so the totals are known.
"""

import numpy as np
from scipy import stats

from inputs.fits import CHAINS, DRAWS, generator, write_fit, write_table
from inputs.models import PANEL_STEPS, autoregression, regression

HORIZON = 20


def predictive(posterior, columns):
    mu, b, sigma = (posterior[name][..., None] for name in ("mu", "b", "sigma"))
    return stats.norm(mu + posterior["a"][..., columns["g"]] + b * columns["x"], sigma)


def repeated(values, options):
    return np.tile(values, 10) if "tenfold" in options else values


def split(columns, withheld):
    return ({key: values[rows] for key, values in columns.items()} for rows in (~withheld, withheld))


def left_out(folder, n, *options):
    rng = generator(n)
    posterior, y, columns = regression("normal", n, rng)
    law, by_record = predictive(posterior, columns), {}
    if "model" not in options:
        by_record["log_likelihood"] = repeated(law.logpdf(y), options)
    if "replicates" in options:
        by_record["posterior_predictive"] = law.rvs((CHAINS, DRAWS, n), rng)
    columns = {key: repeated(values, options) for key, values in columns.items()}
    write_fit(folder, posterior, repeated(y, options), columns, options, **by_record)


def observations(folder, n, *options):
    rng = generator(n)
    posterior, y, columns = regression("normal", 2 * n, rng)
    train, test = split(columns | {"y": y}, np.arange(2 * n) >= n)
    by_record = {}
    if "model" not in options:
        by_record["predictions"] = repeated(predictive(posterior, test).rvs((CHAINS, DRAWS, n), rng), options)
    write_fit(folder, posterior, train.pop("y"), train, options, **by_record)
    write_table(folder / "test.csv", {key: repeated(values, options) for key, values in test.items()})


def new_groups(folder, n, family):
    """The withheld records are in groups of 20, and the training records are as many."""
    rng = generator(n, family)
    write_fit(folder, *regression(family, n, rng))
    _, y, columns = regression(family, n, rng)
    write_table(folder / "test.csv", columns | {"g": columns["g"] + n, "y": y})


def future(folder, n):
    """A panel whose series each have HORIZON withheld records."""
    n_steps = PANEL_STEPS + HORIZON
    posterior, y, columns = autoregression(n // HORIZON * n_steps, n_steps, generator(n))
    train, test = split(columns | {"y": y}, columns["t"] >= PANEL_STEPS)
    write_fit(folder, posterior, train.pop("y"), train)
    write_table(folder / "test.csv", test)
