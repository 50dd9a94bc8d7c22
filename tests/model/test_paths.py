import numpy as np
import pytest
from scipy import stats

import yrep
from fits import check, close, refused
from models import bare_fit, near, simulate
from yrep.model import paths, stepping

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


@pytest.fixture(params=[(8, 20), (40,)])
def segments(request, monkeypatch):
    """Too short for the paths to meet, and long enough."""
    monkeypatch.setattr(paths, "_LONG_SERIES", 2)
    monkeypatch.setattr(stepping, "_SEGMENTS", request.param)
    monkeypatch.setattr(stepping, "_THIN", 10**6)


@pytest.mark.usefixtures("segments")
@pytest.mark.parametrize("p", [0.2, 1.0])
def test_segments_join_into_paths_that_follow_the_recursion(rng, p):
    lengths, shuffle = [203, 90], rng.permutation(293)
    y, x = rng.normal(size=(2, 293))
    data = {"x": x[shuffle], "t": np.arange(293)[shuffle], "k": np.repeat([0, 1], lengths)[shuffle]}
    model = "y ~ normal(p * abs(lag(y)) + lag(sin(y - x), 2) / 20 + x, 1)"
    values = simulate(bare_fit(y[shuffle], {"p": p}, data=data), model, 400, order="t", series="k")
    values = values[:, np.argsort(shuffle)]
    close(values[:, [0, 1, 203, 204]], np.tile(y[[0, 1, 203, 204]], (400, 1)))
    noise = values[:, 2:] - p * abs(values[:, 1:-1]) - np.sin(values - x)[:, :-2] / 20 - x[2:]
    noise = np.delete(noise, [201, 202], axis=1)
    near(noise, 0)
    near(noise**2, 1, sigmas=5.5)


@pytest.mark.usefixtures("segments")
@pytest.mark.parametrize("stay", [0.7, 0.98])
def test_segments_of_counts_join_into_a_markov_chain(stay):
    model = "y ~ bernoulli(where(lag(y) == 1, s, 1 - s))"
    values = simulate(bare_fit(np.ones(170), {"s": stay}), model, 3000)
    near(values, (1 + (2 * stay - 1) ** np.arange(170)) / 2)
    near(values[:, 1:] == values[:, :-1], stay, sigmas=5.5)


@pytest.mark.usefixtures("segments")
def test_only_a_true_path_can_have_an_invalid_parameter():
    """A segment that starts from the first value, far above the trend, overshoots to below 0."""
    trend = np.linspace(1000, 20, 200)
    model = "y ~ normal(m - (lag(y) - lag(m)) / 2, lag(y) / 50)"
    values = simulate(bare_fit(trend, {"s": 1}, data={"m": trend}), model, 300)
    gaps = values - trend
    noise = (gaps[:, 1:] + gaps[:, :-1] / 2) / (values[:, :-1] / 50)
    near(noise, 0, sigmas=5.5)
    near(noise**2, 1, sigmas=5.5)
    trend[150] = -500
    with refused("`sigma` is -.* for record 151"):
        simulate(bare_fit(trend, {"s": 1}, data={"m": trend}), model, 300)


@pytest.mark.usefixtures("segments")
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
def test_segments_follow_each_step_s_law(family, law):
    values = simulate(bare_fit(np.ones(200), {"s": 1}), f"m = s + abs(lag(y)) / 4\ny ~ {family}", 100)
    pits = law(1 + abs(values[:, :-1]) / 4).cdf(values[:, 1:])
    assert stats.kstest(pits.ravel(), "uniform").pvalue > 1e-4
