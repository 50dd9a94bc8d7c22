"""Each recording step on a normal regression: its replicates, and the likelihood of what it records."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import stats

from sweeps.case import Case, Size, alike, columns, regression, replicated
from sweeps.families import elpd, elpd_of
from yrep.spec.recording import KINDS

LARGE = Size(records=300, draws=1000, groups=1)
SCRATCH = TemporaryDirectory()


def cell(below, above):
    return lambda law, y: np.log(law.cdf(y + above) - law.cdf(y - below))


def truncated(rng, m, s):
    return stats.truncnorm.rvs(-m / s, np.inf, m, s, m.shape, random_state=rng)


def selected(rng, m, s):
    y = rng.normal(m, s)
    return np.where(y > 0, y, np.nan)


def given_positive(law, y):
    return law.logpdf(y) - law.logsf(0)


# The step's argument, the peer's replicates, and its log-likelihood of a record.
PEERS = {
    "round": (0.1, lambda rng, m, s: rng.normal(m, s).round(1), cell(0.05, 0.05)),
    "floor": (0.1, lambda rng, m, s: np.floor(rng.normal(m, s) * 10) / 10, cell(0, 0.1)),
    "ceil": (0.1, lambda rng, m, s: np.ceil(rng.normal(m, s) * 10) / 10, cell(0.1, 0)),
    "censor": (
        {"upper": 2},
        lambda rng, m, s: np.minimum(rng.normal(m, s), 2),
        lambda law, y: np.where(y == 2, law.logsf(2), law.logpdf(y)),
    ),
    "truncate": ("y > 0", truncated, given_positive),
    "select": ("y > 0", selected, given_positive),
    "report": ("y * 2.54", lambda rng, m, s: rng.normal(m, s) * 2.54, None),
}


def table_of(x):
    path = Path(SCRATCH.name, f"{len(x)}.csv")
    np.savetxt(path, x, header="x", comments="")
    return path


def recorded(kind, size):
    argument, simulate, _ = PEERS[kind]
    fit, parameters = regression(size)
    y = np.nan_to_num(simulate(np.random.default_rng(3), *parameters(slice(1)))[0], nan=1)
    spec = {"model": "y ~ normal(a + b * x, s)", "recording": [{kind: argument}]}
    if kind == "select":
        spec["population"] = str(table_of(fit["constant_data"]["x"].values))
    return fit | {"observed_data": columns(y=y)}, spec, parameters, y


def replicates(kind, size):
    fit, spec, parameters, _ = recorded(kind, size)
    mean = np.nanmean if kind == "select" else np.mean
    return (
        partial(replicated, fit, "mean(y)", **spec),
        lambda: mean(PEERS[kind][1](np.random.default_rng(4), *parameters()), axis=1),
    )


def likelihood(kind, size):
    fit, spec, parameters, y = recorded(kind, size)
    return partial(elpd, fit, **spec), lambda: elpd_of(PEERS[kind][2](stats.norm(*parameters()), y))


def events(size):
    fit, parameters = regression(size)
    rng = np.random.default_rng(3)
    times, limits = rng.lognormal(*parameters(slice(1)))[0], rng.lognormal(1, 1, size.records)
    y, seen = np.minimum(times, limits), times <= limits
    fit |= {"observed_data": columns(y=y), "constant_data": fit["constant_data"].assign(seen=("obs", seen))}
    spec = {"model": "y ~ lognormal(a + b * x, s)", "recording": [{"censor": {"event": "seen == 1"}}]}

    def peer():
        order = np.argsort(y)
        reached = 1 - np.cumprod(1 - ~seen[order] / np.arange(len(y), 0, -1))
        drawn = y[order][np.searchsorted(reached[:-1], rng.random((size.draws, size.records)))]
        return np.minimum(rng.lognormal(*parameters()), drawn).mean(axis=1)

    return partial(replicated, fit, "mean(y)", **spec), peer


def cases():
    for kind in KINDS:
        yield Case(f"step {kind}", partial(replicates, kind), LARGE, agree=alike)
        if PEERS[kind][2]:
            yield Case(f"step {kind}, likelihood", partial(likelihood, kind), LARGE)
    yield Case("step censor by event", events, LARGE, agree=alike)
