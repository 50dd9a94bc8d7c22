import errno
import os
import threading
from itertools import pairwise
from textwrap import dedent

import numpy as np
import pytest
from scipy import stats

import yrep
from fits import check, close, refused
from models import bare_fit, near, simulate
from yrep.families.counts import Poisson
from yrep.inputs.scratch import ScratchFile
from yrep.model import paths, recursion, stepping, turned
from yrep.references import simulated, supply

AR2 = "y ~ normal(m + p * (lag(y, 1) - m) - lag(y - m - x, 2) / 4 + x, s)"


@pytest.fixture(params=["stepwise", "solved"])
def method(request, monkeypatch):
    monkeypatch.setattr(paths, "_LONG_SERIES", 2 if request.param == "solved" else 10**6)


@pytest.mark.usefixtures("method")
def test_paths_follow_the_recursion_within_each_series(rng):
    y, x, shuffle = rng.normal(size=(2, 9)), rng.normal(size=(2, 9)), rng.permutation(18)
    data = {"x": x.ravel()[shuffle], "t": (np.arange(18) % 9)[shuffle], "k": (np.arange(18) // 9)[shuffle]}
    p = np.array([0.5, 1.5, -0.9])
    fit = bare_fit(y.ravel()[shuffle], {"m": 3, "p": p, "s": 1e-12}, n_draws=3, data=data)
    expected = np.tile(y, (3, 1, 1))
    for t in range(2, 9):
        past = expected[..., t - 2] - 3 - x[:, t - 2]
        expected[..., t] = 3 + p[:, None] * (expected[..., t - 1] - 3) - past / 4 + x[:, t]
    values = simulate(fit, AR2, 3, order="t", series="k")
    np.testing.assert_allclose(values, expected.reshape(3, 18)[:, shuffle], atol=1e-8)


@pytest.mark.usefixtures("method")
def test_a_random_walk_is_a_whole_path_and_not_one_step_ahead():
    fit = bare_fit([5.0, 100, np.nan, 100, 100], {"s": 2})
    values = simulate(fit, "mu = lag(y)\ny ~ normal(mu, s)") - 5
    near(values**2, 4 * np.arange(5))


def test_a_lagged_residual():
    near(simulate(bare_fit([9.0, 0, 0], {"m": 1}), "e = y - m\ny ~ normal(m + lag(e) / 2, 1)"), [9, 5, 3])
    with refused("cycle"):
        simulate(bare_fit([9.0, 0, 0], {"m": 1}), "e = y - mu\nmu = lag(e) / 2\ny ~ normal(mu, m)")


def test_paths_of_counts_and_of_states():
    values = simulate(bare_fit([8, 0, 0, 0], {"b": 0.5}), "y ~ poisson(1 + b * lag(y))")
    near(values, [8, 5, 3.5, 2.75])
    chain = bare_fit([0, 0, 0], {"P": (("i", "j"), [[[0.5, 0.5], [0.1, 0.9]]])})
    near(simulate(chain, "y ~ categorical(P[lag(y)])", index_base=0), [0, 0.5, 0.7])


def test_a_lagged_predictor_and_a_truncated_path():
    fit = bare_fit([7.0, 1, 1], {"b": 2}, data={"x": [1, 2, 3]})
    near(simulate(fit, "y ~ normal(b * lag(x), 1)"), [7, 2, 4])
    assert simulate(fit, "y ~ normal(lag(y) - 9, b)", recording=[{"truncate": "y > 0"}]).min() > 0


def test_verification_leaves_out_the_start(rng):
    y, p = rng.normal(size=8), rng.uniform(size=20)
    stored = np.c_[rng.normal(size=20), stats.norm.logpdf(y[1:], p[:, None] * y[:-1])]
    (fit,) = check(bare_fit(y, {"p": p}, stored), "sd", model="y ~ normal(p * lag(y), 1)").fits
    assert fit.account["unverified"] == []


def test_a_lag_longer_than_the_series_leaves_only_its_start():
    close(simulate(bare_fit([3.0, 4], {"s": 1}), "y ~ normal(lag(y, 10^12), s)", 2), [[3, 4]] * 2)


def test_a_path_needs_its_start():
    with refused("first observed records"):
        yrep.prior_predictive("y ~ normal(lag(y), 1)", 10)
    with refused("record 0 starts a series"):
        simulate(bare_fit([np.nan, 1], {"s": 1}), "y ~ normal(lag(y), s)")


@pytest.mark.usefixtures("method")
def test_overflow_stays_in_its_own_series():
    fit = bare_fit(np.ones(10), {"s": 1e-9}, data={"k": np.arange(10) // 5, "p": np.repeat([1e200, 2], 5)})
    values = simulate(fit, "y ~ normal(p * lag(y), s)", 1, series="k")[0]
    np.testing.assert_allclose(values, [1, 1e200, np.inf, np.inf, np.inf, 1, 2, 4, 8, 16], rtol=1e-6)


@pytest.fixture(params=["memory", "scratch"])
def runs(request, monkeypatch):
    """Several runs of several blocks and stretches, with the last of each cut short."""
    monkeypatch.setattr(simulated, "_height", lambda *_: 16)
    monkeypatch.setattr(simulated, "_HELD_BYTES", 8000)
    monkeypatch.setattr(stepping, "BLOCK_VALUES", 3000)
    if request.param == "scratch":
        spill(monkeypatch)


def spill(monkeypatch):
    monkeypatch.setattr(supply, "_RUNS_SHARE", 0)
    monkeypatch.setattr(supply, "RUN_BYTES", 30_000)


@pytest.mark.usefixtures("runs")
@pytest.mark.parametrize("p", [0.2, 1.0])
def test_series_of_unequal_lengths_follow_the_recursion(rng, p):
    lengths, shuffle = [90, 203], rng.permutation(293)
    y, x = rng.normal(size=(2, 293))
    data = {"x": x[shuffle], "t": np.arange(293)[shuffle], "k": np.repeat([0, 1], lengths)[shuffle]}
    model = "y ~ normal(p * abs(lag(y)) + lag(sin(y - x), 2) / 20 + x, 1)"
    values = simulate(bare_fit(y[shuffle], {"p": p}, data=data), model, 400, order="t", series="k")
    values = values[:, np.argsort(shuffle)]
    close(values[:, [0, 1, 90, 91]], np.tile(y[[0, 1, 90, 91]], (400, 1)))
    noise = values[:, 2:] - p * abs(values[:, 1:-1]) - np.sin(values - x)[:, :-2] / 20 - x[2:]
    noise = np.delete(noise, [88, 89], axis=1)
    near(noise, 0)
    near(noise**2, 1, sigmas=5.5)


@pytest.mark.usefixtures("runs")
@pytest.mark.parametrize("stay", [0.7, 0.98])
def test_a_markov_chain(stay):
    model = "y ~ bernoulli(where(lag(y) == 1, s, 1 - s))"
    values = simulate(bare_fit(np.ones(170), {"s": stay}), model, 3000)
    near(values, (1 + (2 * stay - 1) ** np.arange(170)) / 2)
    near(values[:, 1:] == values[:, :-1], stay, sigmas=5.5)


@pytest.mark.usefixtures("runs")
@pytest.mark.parametrize("family", ["{}", "truncated({}, upper=1e9)"])
def test_an_invalid_parameter_names_its_record(family):
    trend = np.linspace(1000, 20, 200)
    trend[150] = -500
    model = "y ~ " + family.format("normal(m - (lag(y) - lag(m)) / 2, lag(y) / 50)")
    with refused("`sigma` is -.* for record 151"):
        simulate(bare_fit(trend, {"s": 1}, data={"m": trend}), model, 100)


def test_an_invalid_parameter_that_never_changes():
    fit, model = bare_fit(np.ones(4), {"s": np.array([1.0, -2])}, n_draws=2), "y ~ normal(abs(lag(y)), s)"
    with refused("`sigma` is -2 for record 1"):
        simulate(fit, model, 2)
    values = simulate(fit, f"s ~ normal(0, 1)\n{model}", 1000, yrep.prior)
    assert (np.isnan(values[:, 1:]) == np.isnan(values[:, [1]])).all()
    near(np.isnan(values[:, 1]), 0.5)


@pytest.mark.parametrize(
    ("family", "law"),
    {
        "exponential(1 / m)": lambda m: stats.expon(scale=m),
        "gamma(3, 3 / m)": lambda m: stats.gamma(3, scale=m / 3),
        "gamma(m, 2)": lambda m: stats.gamma(m, scale=0.5),
        "gamma(mu=m, sigma=1)": lambda m: stats.gamma(m**2, scale=1 / m),
        "inverse_gamma(4, 3 * m)": lambda m: stats.invgamma(4, scale=3 * m),
        "weibull(2, m)": lambda m: stats.weibull_min(2, scale=m),
        "weibull(m, 1)": stats.weibull_min,
        "lognormal(log(m), 1 / m)": lambda m: stats.lognorm(1 / m, scale=m),
        "student_t(m, 3, 1)": lambda m: stats.t(m, 3),
        "skew_normal(0, 1, m)": stats.skewnorm,
    }.items(),
)
def test_each_step_follows_its_law(family, law):
    values = simulate(bare_fit(np.ones(200), {"s": 1}), f"m = s + abs(lag(y)) / 4\ny ~ {family}", 100)
    pits = law(1 + abs(values[:, :-1]) / 4).cdf(values[:, 1:])
    assert stats.kstest(pits.ravel(), "uniform").pvalue > 1e-4


@pytest.mark.usefixtures("runs")
def test_seasonal_counts_follow_their_law(rng):
    y = rng.poisson(4, 100)
    model = "y ~ negative_binomial(1 + lag(y) / 4 + lag(y, 7) / 5 + lag(lag(y, 20), 10) / 3, 5)"
    values = simulate(bare_fit(y, {"s": 1}), model, 200)
    close(values[:, :30], np.tile(y[:30], (200, 1)))
    mean = 1 + values[:, 29:-1] / 4 + values[:, 23:-7] / 5 + values[:, :-30] / 3
    law, drawn = stats.nbinom(5, 5 / (5 + mean)), values[:, 30:]
    pits = law.cdf(drawn - 1) + rng.random(drawn.shape) * law.pmf(drawn)
    assert stats.kstest(pits.ravel(), "uniform").pvalue > 1e-4
    assert len(np.unique(values, axis=0)) == 200


@pytest.mark.usefixtures("runs")
@pytest.mark.parametrize("most_levels", [0, 5, 1000])
def test_every_kind_of_argument_meets_its_own_draw_and_record(rng, monkeypatch, most_levels):
    """A matrix product, an effect, a condition, a lag that is not of the outcome, and a table."""
    monkeypatch.setattr(recursion, "_MOST_LEVELS", most_levels)
    n, n_draws = 120, 150
    design, (y, x), g = rng.normal(size=(n, 2)), rng.normal(size=(2, n)), rng.integers(3, size=n)
    beta, a, b = (rng.normal(size=(n_draws, k)) for k in (2, 3, 2))
    p, order = rng.normal(size=(n_draws, 1)), rng.permutation(n)
    data = {"X": (("obs", "k"), design), "x": x, "g": g, "t": np.argsort(order)}
    drawn = {"beta": (("k",), beta), "a": (("level",), a), "b": (("side",), b), "p": p[:, 0], "s": 1e-12}
    model = "y ~ normal(X @ beta + a[g] * x + where(lag(x > p), sin(lag(y)), b[1 * (lag(y) > 0)]), s)"
    fit = bare_fit(y, drawn, n_draws=n_draws, data=data)
    expected = np.tile(y, (n_draws, 1))
    for before, at in pairwise(order):
        last = expected[:, before]
        past = np.where(x[before] > p[:, 0], np.sin(last), np.where(last > 0, b[:, 1], b[:, 0]))
        expected[:, at] = beta @ design[at] + a[:, g[at]] * x[at] + past
    np.testing.assert_allclose(simulate(fit, model, n_draws, order="t", index_base=0), expected, atol=1e-8)


@pytest.mark.usefixtures("runs")
def test_statistics_see_the_values_that_the_paths_were_drawn_from():
    """Under the prior, those are drawn too: for the data set, for each record, and as another outcome's path."""
    model = """
        a ~ normal(0, 1)
        e ~ normal(x, 1)
        z ~ normal(sin(lag(z)), 1)
        y ~ normal(cos(lag(y)) + a + e + z, 1e-9)
    """
    data = dict.fromkeys("xyz", np.ones(60))
    statistics = {"gap": "max(abs(y - cos(lag(y)) - a - e - z))", "a": "mean(a + x)"}
    spec = {"model": dedent(model), "observed": ["y", "z"], "order": "t"}
    result = yrep.prior(spec=spec, data=data | {"t": np.arange(60)}, statistics=statistics, n_rep=300)
    for name, values in result["replicated"].items():
        assert values.max() < 1e-7 if "gap" in name else len(np.unique(values)) == 300


def test_overflow_and_a_scale_of_zero_under_the_prior():
    model = "b ~ bernoulli(0.5)\ny ~ normal(1e200 * b * abs(lag(y)), b * abs(lag(y)))"
    values = simulate(bare_fit(np.ones(5), {"b": 1}), model, 50, yrep.prior)
    assert {tuple(path) for path in values} == {(1, 0, 0, 0, 0), (1, 1e200, np.inf, np.inf, np.inf)}


def test_neither_threads_nor_memory_change_a_path(monkeypatch):
    monkeypatch.setattr(simulated, "_HELD_BYTES", 60_000)
    fit = bare_fit(np.ones(500), {"b": np.linspace(0, 1, 2500)})

    def means(**options):
        spec = {"model": "y ~ poisson(1 + b * lag(y))"}
        return yrep.posterior(fit, spec=spec, statistics=["mean"], **options)["replicated"]["mean"].tobytes()

    first = means(jobs=1)
    assert means(jobs=3) == first
    spill(monkeypatch)
    assert means(jobs=2, max_memory="200M") == first


@pytest.mark.parametrize("n", [100, 3000])
def test_a_series_is_stepped_once_however_short_its_blocks(monkeypatch, n):
    shapes, draw = [], Poisson._draw
    monkeypatch.setattr(
        Poisson, "_draw", lambda law, rng, shape: shapes.append(shape) or draw(law, rng, shape)
    )
    check(bare_fit(np.ones(n), {"b": 0.5}), "mean(y)", model="y ~ poisson(b * lag(y, 3))", n_rep=600)
    assert shapes == [(1, 600)] * (n - 3)


def test_a_run_outlives_the_thread_that_stepped_it(monkeypatch):
    """Here the second worker is done before the first begins."""
    runs, step, start = [], stepping.simulated, threading.Thread.start
    monkeypatch.setattr(stepping, "simulated", lambda *given: runs.append(given[2]) or step(*given))
    monkeypatch.setattr(threading.Thread, "start", lambda thread: start(thread) or thread.join())
    spec = {"model": "y ~ poisson(b * lag(y))", "statistics": ["mean"]}
    yrep.posterior(bare_fit(np.ones(100), {"b": 0.5}), spec=spec, n_rep=600, jobs=2)
    assert runs == [600]


def test_plain_arithmetic_of_the_predictors_needs_no_scratch_file(monkeypatch):
    files = []
    monkeypatch.setattr(turned, "ScratchFile", lambda *size: files.append(size) or ScratchFile(*size))
    spill(monkeypatch)
    fit = bare_fit(np.ones(1500), {"b": 0.5}, data={"x": np.ones(1500)})
    check(fit, "mean(y)", model="m = b + b * x\ny ~ poisson(m + lag(m) * sqrt(lag(y)))", n_rep=20)
    assert files == [(20, 1500)]


def test_a_path_shares_its_room_with_its_wide_terms(monkeypatch):
    """Each of the four tables would fit in the room alone."""
    files = []
    monkeypatch.setattr(turned, "ScratchFile", lambda *size: files.append(size) or ScratchFile(*size))
    spill(monkeypatch)
    monkeypatch.setattr(supply, "RUN_BYTES", 2 * 8 * 20 * 1500)
    data = {"X": (("obs", "k"), np.ones((1500, 2)))}
    fit = bare_fit(np.ones(1500), {"b": (("k",), np.ones((20, 2)))}, n_draws=20, data=data)
    model = "m = X @ b\ny ~ normal(m + sin(lag(y) - lag(m)) + sin(lag(y, 2) - lag(m, 2)), 1)"
    check(fit, "mean(y)", model=model)
    assert files == [(20, 1500)] * 4


def test_a_regression_with_autoregressive_errors_is_solved_and_not_stepped(rng, monkeypatch):
    monkeypatch.delattr(stepping, "simulated")
    design, y, b = rng.normal(size=(1100, 2)), rng.normal(size=1100), rng.normal(size=(20, 2))
    fit = bare_fit(y, {"b": (("k",), b)}, n_draws=20, data={"X": (("obs", "k"), design)})
    values = simulate(fit, "y ~ normal(X @ b + 0.99 * lag(y - X @ b), 1e-12)", 20)
    mean = b @ design.T
    np.testing.assert_allclose(values, mean + (y[0] - mean[:, :1]) * 0.99 ** np.arange(1100), atol=1e-8)


def test_a_full_scratch_disk(monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    spill(monkeypatch)
    monkeypatch.setattr(os, "pwrite", full)
    with refused("1000 draws of 600 records failed: No space left(.|\n)*Set TMPDIR"):
        check(bare_fit(np.ones(600), {"b": 0.5}), "mean(y)", model="y ~ poisson(b * lag(y))")
