"""Models whose parameters, data and exact posteriors are all drawn in NumPy, with no help from yrep."""

import numpy as np
from scipy import special

from models import bare_fit

# With the data as one more, 5% is a whole number of replicates in each tail.
N_REP = 199


def run(command, rng, *fits, statistics=("mean",), n_rep=N_REP, **options):
    seed = int(rng.integers(2**31))
    return command(*fits, statistics=list(statistics), n_rep=n_rep, seed=seed, jobs=1, **options)


NORMAL = "precision ~ gamma(3, 3)\nsigma = 1 / sqrt(precision)\nmu ~ normal(0, sigma)\ny ~ normal(mu, sigma)"


def normal_posterior(y, rng, n_draws=N_REP):
    """Conjugate; with no data it is the prior."""
    weight = 1 + len(y)
    centre = y.sum() / weight
    precision = rng.gamma(3 + len(y) / 2, 1 / (3 + (y @ y - weight * centre**2) / 2), n_draws)
    return {"precision": precision, "mu": rng.normal(centre, 1 / np.sqrt(weight * precision))}


def normal_data(rng, n):
    truth = normal_posterior(np.empty(0), rng, 1)
    return rng.normal(truth["mu"], 1 / np.sqrt(truth["precision"]), n)


def normal_fit(y, rng, n_draws=N_REP):
    return bare_fit(y, normal_posterior(y, rng, n_draws))


POISSON = "rate ~ gamma(2, 2)\ny ~ poisson(rate)"


def poisson_data(rng, n):
    return rng.poisson(rng.gamma(2, 1 / 2), n)


def poisson_fit(y, rng):
    return bare_fit(y, {"rate": rng.gamma(2 + y.sum(), 1 / (2 + len(y)), N_REP)})


LIFETIMES = "rate ~ gamma(10, 10)\ny ~ exponential(rate)"


def lifetimes(rng, n):
    return rng.exponential(1 / rng.gamma(10, 1 / 10), n)


def lifetimes_fit(y, seen, rng):
    rate = rng.gamma(10 + seen.sum(), 1 / (10 + y.sum()), N_REP)
    return bare_fit(y, {"rate": rate}, data={"seen": seen})


def dropping_out(rng, n):
    """The time to the event or to dropping out, and whether the event came first."""
    life, end = lifetimes(rng, n), rng.exponential(size=n)
    return np.minimum(life, end), life <= end


TRUNCATED = {"model": "mu ~ normal(0, 1)\ny ~ normal(mu, 1)", "recording": [{"truncate": "y > 0"}]}


def truncated_data(rng, n, mu=None):
    mu = rng.normal() if mu is None else mu
    return mu - special.ndtri(rng.random(n) * special.ndtr(mu))


def truncated_fit(y, rng):
    """The posterior on a grid."""
    mu = np.linspace(-6, 6, 2401)
    log_density = -(mu**2) / 2 + mu * y.sum() - len(y) * (mu**2 / 2 + special.log_ndtr(mu))
    return bare_fit(y, {"mu": rng.choice(mu, N_REP, p=special.softmax(log_density))})


GROUPS = "mu ~ normal(0, 1)\ntau ~ uniform(0, 2)\na[g] ~ normal(mu, tau)\ny ~ normal(a, 1)"


def grouped_data(rng, n_groups, size):
    """As (groups, records of each)."""
    return rng.normal(rng.normal(rng.normal(), rng.uniform(0, 2), (n_groups, 1)), 1, (n_groups, size))


def long_form(y, first=0):
    return {"y": y.ravel(), "g": np.arange(first, first + len(y)).repeat(y.shape[1])}


def grouped_fit(y, rng):
    """tau on a grid, then mu given tau, and the effects given both."""
    (n_groups, size), means = y.shape, y.mean(axis=1)
    grid = np.linspace(0, 2, 801)[1::2]
    weight = 1 / (grid**2 + 1 / size)
    precision, pull = 1 + n_groups * weight, means.sum() * weight
    twice_log = n_groups * np.log(weight) - np.log(precision) - weight * (means @ means) + pull**2 / precision
    at = rng.choice(len(grid), N_REP, p=special.softmax(twice_log / 2))
    tau, mu = grid[at], rng.normal(pull[at] / precision[at], 1 / np.sqrt(precision[at]))
    variance = 1 / (size + 1 / tau[:, None] ** 2)
    a = rng.normal(variance * (size * means + (mu / tau**2)[:, None]), np.sqrt(variance))
    parameters = {"mu": mu, "tau": tau, "a": (("group",), a)}
    coords = {"group": np.arange(n_groups)}
    return bare_fit(y.ravel(), parameters, data={"g": long_form(y)["g"]}, coords=coords)
