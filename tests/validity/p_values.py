"""How often each reference rejects a true model, and a wrong one."""

from functools import partial

import numpy as np

import yrep
from validity import worlds
from validity.rows import AT_LEVEL, AT_MOST, LEVEL, POWERFUL, Row, rejects
from validity.worlds import run

N_BOOTSTRAPS, N_REFITS = 39, 19
LIMITED = {"model": worlds.LIFETIMES, "recording": [{"censor": {"upper": 1.2}}]}
EVENT = {"censor": {"event": "seen"}}
EITHER, SEEN = ({"censor": {"event": "seen", "ties": ties}} for ties in ("either", "seen"))
BY_EVENT = {"model": worlds.LIFETIMES, "recording": [EVENT]}


def of_data(command, spec, statistic, simulate, rng, **options):
    """A check that needs no fit. `simulate` gives the outcome, or a mapping of columns."""
    data = simulate(rng)
    data = data if isinstance(data, dict) else {"y": data}
    return rejects(run(command, rng, spec=spec, data=data, statistics=[statistic], **options))


def fixed(spec, values, statistic, simulate):
    return partial(of_data, yrep.fixed, {**spec, "parameters": values}, statistic, simulate)


def conditional(given, statistic, simulate, **keys):
    return partial(of_data, yrep.conditional, {"conditional": {"given": given, **keys}}, statistic, simulate)


def bootstrap(model, statistic, simulate, *steps):
    spec = {"model": model, "fit": "mle", "recording": list(steps)}
    return partial(of_data, yrep.bootstrap, spec, statistic, simulate, n_rep=N_BOOTSTRAPS)


def prior(spec, statistic, simulate):
    return partial(of_data, yrep.prior, spec, statistic, simulate)


def posterior(spec, statistic, fit):
    return lambda rng: rejects(run(yrep.posterior, rng, fit(rng), spec=spec, statistics=[statistic]))


def heldout(spec, statistic, split):
    def trial(rng):
        fit, test = split(rng)
        return rejects(run(yrep.heldout, rng, fit, test=test, spec=spec, statistics=[statistic]))

    return trial


def calibrated(simulate, rng):
    def refit(data, generator):
        draws = worlds.normal_posterior(data["y"], generator)
        return {"posterior": {name: values[None] for name, values in draws.items()}}

    fit, spec = worlds.normal_fit(simulate(rng), rng), {"model": worlds.NORMAL, "fit": refit}
    options = {"spec": spec, "statistics": ["max"], "calibrate": N_REFITS, "allow_code": True}
    (row,) = run(yrep.posterior, rng, fit, **options).pvalues
    return (N_REFITS * row["p_calibrated"] + 1) / (N_REFITS + 1) <= LEVEL + 1e-12


def gate(command, rng):
    y = worlds.grouped_data(rng, 8, 4)
    statistics = ["mean", "sd", "min", "max", "means=mean(y, by=g)", "spreads=sd(y, by=g)"]
    options = {"spec": {"model": worlds.GROUPS}, "statistics": statistics, "fail_below": LEVEL, "n_rep": 999}
    if command is yrep.prior:
        return run(command, rng, data=worlds.long_form(y), **options).tripped
    return run(command, rng, worlds.grouped_fit(y, rng), **options).tripped


def independent_gate(rng):
    """Independent rows leave Holm's adjustment the least to spare."""
    spec, data = {"model": "y ~ normal(0, 1)"}, {"y": rng.normal(size=20), "g": np.arange(20)}
    options = {"statistics": ["each=mean(y, by=g)"], "fail_below": LEVEL, "n_rep": 4000}
    return run(yrep.fixed, rng, spec=spec, data=data, **options).tripped


def two_samples(rng):
    return {"y": rng.poisson(4, 20), "x": np.arange(20) % 2}


def line(rng, bend=0.0):
    x = np.linspace(-1, 1, 15)
    return {"y": 3 + 2 * x + bend * x**2 + rng.normal(0, 0.5, 15), "x": x}


def followed(rng, n=40):
    return dict(zip(("y", "seen"), worlds.dropping_out(rng, n), strict=True))


def coarse(rng, at_visits=False):
    """Times in steps of half a mean lifetime. At visits, an event counts if it is in the step of dropping out."""
    life, end = rng.exponential(size=(2, 300))
    y, last = np.ceil(2 * life) / 2, np.ceil(2 * end) / 2
    return {"y": np.minimum(y, last), "seen": y <= last if at_visits else life <= end}


def limited_fit(rng, n=30):
    life = worlds.lifetimes(rng, n)
    return worlds.lifetimes_fit(life.clip(max=1.2), life < 1.2, rng)


def by_record(spec):
    return {**spec, "heldout": {"unit": "observation", "scores": "crps"}}


def normal_split(rng, n=10):
    y = worlds.normal_data(rng, 10 + n)
    return worlds.normal_fit(y[:10], rng), {"y": y[10:]}


def limited_split(rng, n=20):
    y = worlds.lifetimes(rng, 20 + n).clip(max=1.2)
    return worlds.lifetimes_fit(y[:20], y[:20] < 1.2, rng), {"y": y[20:]}


def truncated_split(rng):
    y = worlds.truncated_data(rng, 20)
    return worlds.truncated_fit(y[:10], rng), {"y": y[10:]}


def group_split(rng, n_new=4):
    y = worlds.grouped_data(rng, 6 + n_new, 4)
    return worlds.grouped_fit(y[:6], rng), worlds.long_form(y[6:], first=6)


NEW_GROUPS = {"model": worlds.GROUPS, "heldout": {"unit": "group", "by": "g", "scores": "crps"}}
NORMAL, EXPONENTIAL = {"model": "y ~ normal(mu, sigma)"}, "y ~ exponential(rate)"
BETWEEN = "between=sd(mean(y, by=g))"
CURVATURE = "bend=sum(y * x^2)"

# fmt: off
TRUE_MODELS = [
    Row("fixed", "`fixed`: 20 normal records; `max`", AT_LEVEL,
        fixed(NORMAL, {"mu": 1, "sigma": 2}, "max", lambda rng: rng.normal(1, 2, 20))),
    Row("fixed-enumerated", "`fixed`, enumerated: 60 Bernoulli records; `sum`", AT_MOST,
        fixed({"model": "y ~ bernoulli(p)"}, {"p": 0.3}, "sum", lambda rng: rng.binomial(1, 0.3, 60))),
    Row("total", "`conditional` on the total, enumerated: two samples of 10 counts; the sum of one", AT_MOST,
        conditional("total", "one=sum(y * x)", two_samples)),
    Row("values", "`conditional` on the values: 30 skewed records; `autocorr`", AT_LEVEL,
        conditional("values", "autocorr(y, 1)", partial(worlds.lifetimes, n=30))),
    Row("regression", "`conditional` on a regression: 15 records; curvature", AT_LEVEL,
        conditional("regression", CURVATURE, line, predictors=["x"])),
    Row("bootstrap", "`bootstrap`: 20 normal records; the largest standardised residual", AT_LEVEL,
        bootstrap(NORMAL["model"], "top=max((y - mu) / sigma)", partial(worlds.normal_data, n=20))),
    Row("bootstrap-counts", "`bootstrap`: 40 Poisson counts; `dispersion`", AT_LEVEL,
        bootstrap("y ~ poisson(rate)", "dispersion", lambda rng: rng.poisson(4, 40))),
    Row("prior", "`prior`: 20 normal records; `sd`", AT_LEVEL,
        prior({"model": worlds.NORMAL}, "sd", partial(worlds.normal_data, n=20))),
    Row("calibrated", "`posterior --calibrate`: 20 normal records; `max`", AT_LEVEL,
        partial(calibrated, partial(worlds.normal_data, n=20))),
    Row("posterior", "`posterior`: the same", AT_MOST,
        posterior({"model": worlds.NORMAL}, "max", lambda rng: worlds.normal_fit(worlds.normal_data(rng, 20), rng))),
    Row("heldout", "`heldout`: 10 normal records from 10 others; `mean`", AT_LEVEL,
        heldout(by_record({"model": worlds.NORMAL}), "mean", normal_split)),
    Row("gate-fixed", "`--fail-below 0.05` with `fixed`: 20 independent rows", AT_MOST, independent_gate),
    Row("gate-prior", "The same with `prior`: 20 dependent rows, of 8 groups", AT_MOST, partial(gate, yrep.prior)),
    Row("gate-posterior", "The same with `posterior`", AT_MOST, partial(gate, yrep.posterior)),
]

RECORDED = [
    Row("limit-prior", "`prior`: 30 lifetimes, censored at a known limit; `mean`", AT_LEVEL,
        prior(LIMITED, "mean", lambda rng: worlds.lifetimes(rng, 30).clip(max=1.2))),
    Row("limit-bootstrap", "`bootstrap`: the same; `sd`", AT_MOST,
        bootstrap(EXPONENTIAL, "sd", lambda rng: worlds.lifetimes(rng, 30).clip(max=1.2), *LIMITED["recording"])),
    Row("limit-posterior", "`posterior`: the same; `sd`", AT_MOST, posterior(LIMITED, "sd", limited_fit)),
    Row("limit-heldout", "`heldout`: 20 such from 20 others; `mean`", AT_LEVEL,
        heldout(by_record(LIMITED), "mean", limited_split)),
    Row("event-prior", "`prior`: 40 lifetimes, half censored by `event`; `km(y, 0.5)`", AT_MOST,
        prior(BY_EVENT, "km(y, 0.5)", followed)),
    Row("event-bootstrap", "`bootstrap`: the same; `km(y, 0.2)` less the fitted survival", AT_MOST,
        bootstrap(EXPONENTIAL, "gap=km(y, 0.2) - exp(-0.2 * rate)", followed, EVENT)),
    Row("event-posterior", "`posterior`: the same; `sd`", AT_MOST,
        posterior(BY_EVENT, "sd", lambda rng: worlds.lifetimes_fit(*worlds.dropping_out(rng, 40), rng))),
    Row("event-rounded", "`fixed`: 300 lifetimes, censored by `event`, then coarsely rounded; the censored share",
        AT_MOST,
        fixed({"model": EXPONENTIAL, "recording": [EITHER, {"ceil": 0.5}]}, {"rate": 1}, "mean(censored)", coarse)),
    Row("rounded-event", "The same, rounded and then censored", AT_MOST,
        fixed({"model": EXPONENTIAL, "recording": [{"ceil": 0.5}, SEEN]}, {"rate": 1}, "mean(censored)",
              partial(coarse, at_visits=True))),
    Row("truncated-prior", "`prior`: 20 normal records, truncated at 0; `min`", AT_LEVEL,
        prior(worlds.TRUNCATED, "min", partial(worlds.truncated_data, n=20))),
    Row("truncated-bootstrap", "`bootstrap`: 40 such; the largest residual", AT_LEVEL,
        bootstrap("y ~ normal(mu, 1)", "top=max(y - mu)", partial(worlds.truncated_data, n=40, mu=0.5),
                  *worlds.TRUNCATED["recording"])),
    Row("truncated-posterior", "`posterior`: 20 such; `min`", AT_MOST,
        posterior(worlds.TRUNCATED, "min", lambda rng: worlds.truncated_fit(worlds.truncated_data(rng, 20), rng))),
    Row("truncated-heldout", "`heldout`: 10 such from 10 others; `mean`", AT_LEVEL,
        heldout(by_record(worlds.TRUNCATED), "mean", truncated_split)),
    Row("groups-fixed", "`fixed`: 8 regenerated groups of 4; the sd of their means", AT_LEVEL,
        fixed({"model": worlds.GROUPS, "regenerate": ["a"]}, {"mu": 0, "tau": 1}, BETWEEN,
              lambda rng: worlds.long_form(rng.normal(size=(8, 1)) + rng.normal(size=(8, 4))))),
    Row("groups-posterior", "`posterior`: the same; `max`", AT_MOST,
        posterior({"model": worlds.GROUPS, "regenerate": ["a"]}, "max",
                  lambda rng: worlds.grouped_fit(worlds.grouped_data(rng, 8, 4), rng))),
    Row("groups-heldout", "`heldout`: 4 new groups from 6 others; the sd of their means", AT_LEVEL,
        heldout(NEW_GROUPS, BETWEEN, group_split)),
]

WRONG_MODELS = [
    Row("overdispersed", "`posterior`: a Poisson model of 50 counts with twice its variance; `dispersion`", POWERFUL,
        posterior({"model": worlds.POISSON}, "dispersion",
                  lambda rng: worlds.poisson_fit(rng.negative_binomial(2, 0.5, 50), rng))),
    Row("skewed", "`bootstrap`: a normal model of 30 exponential records; `skew`", POWERFUL,
        bootstrap(NORMAL["model"], "skew", partial(worlds.lifetimes, n=30))),
    Row("curved", "`conditional`: a line through 15 records of a parabola; curvature", POWERFUL,
        conditional("regression", CURVATURE, partial(line, bend=1.2), predictors=["x"])),
]
# fmt: on
