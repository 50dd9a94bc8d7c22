"""Log scores of new groups against closed forms and quadrature."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

import yrep
from fits import refused
from forecasting import NEW_GROUPS, column, forecast, log_mean, total
from models import bare_fit

RNG = np.random.default_rng(4)
MU, TAU = RNG.normal(1, 0.3, 40), RNG.uniform(2, 3, 40)
TRAINED = np.repeat(["a", "b", "c"], 2)
VARYING = "z[g] ~ normal(0, 1)\na[g] = mu + tau * z\n"


def fit_with(y=None, data=None, coords=None, **parameters):
    parameters = {"mu": MU, "tau": TAU, "z": (("g",), RNG.normal(size=(40, 3))), **parameters}
    return bare_fit(
        np.arange(6.0) if y is None else y,
        {name: value for name, value in parameters.items() if value is not None},
        n_draws=40,
        coords={"g": ["a", "b", "c"], **(coords or {})},
        data=data,
    )


def normal_score(y, covariance, mean=lambda i: MU[i]):
    return log_mean(
        [
            stats.multivariate_normal.logpdf(y, mean(i) + np.zeros(y.shape[-1]), covariance(i))
            for i in range(40)
        ]
    )


# The second is the same law, but is sampled, for want of a closed form that yrep can see.
SOLVED_AND_SAMPLED = pytest.mark.parametrize(
    ("family", "error"), [("normal(", 1e-9), ("student_t(1e9, ", 0.005)]
)


@SOLVED_AND_SAMPLED
def test_a_shared_intercept_is_integrated_out(family, error):
    y, g = RNG.normal(3, 0.2, 9), np.array(list("ppppqqqpq"))
    result = forecast(fit_with(), {"y": y, "g": g}, VARYING + f"y ~ {family}a, 0.2)", NEW_GROUPS)
    joint = [normal_score(y[g == k], lambda i, k=k: TAU[i] ** 2 + 0.04 * np.eye(sum(g == k))) for k in "pq"]
    np.testing.assert_allclose(column(result, "log", "joint"), joint, atol=error)
    marginal = log_mean(stats.norm.logpdf(y, MU[:, None], np.hypot(TAU, 0.2)[:, None]))
    np.testing.assert_allclose(column(result, "log"), marginal, atol=error)
    assert total(result)["n_units"] == 2
    sums = [marginal[g == k].sum() for k in "pq"]
    assert total(result)["se"] == pytest.approx(np.sqrt(2) * np.std(sums, ddof=1), abs=0.02)


def test_a_lognormal_outcome_has_the_closed_form_too():
    y, x, g = np.exp([0.5, 3, 1, -1, np.nan]), np.array([1.0, 2, 0.5, 1, 1]), list("pppqq")
    model = VARYING + "y ~ lognormal(-a / x, 0.2 * x)"
    result = forecast(fit_with(), {"y": y, "x": x, "g": g}, model, NEW_GROUPS)
    marginal = log_mean(
        stats.lognorm.logpdf(y, np.hypot(TAU[:, None] / x, 0.2 * x), scale=np.exp(-MU[:, None] / x))
    )
    np.testing.assert_allclose(column(result, "log")[:4].astype(float), marginal[:4], atol=1e-9)
    y, x = np.log(y[:3]), x[:3]
    joint = normal_score(
        y, lambda i: TAU[i] ** 2 / np.outer(x, x) + np.diag(0.2 * x) ** 2, lambda i: -MU[i] / x
    )
    np.testing.assert_allclose(column(result, "log", "joint"), [joint - y.sum(), marginal[3]], atol=1e-9)


@pytest.mark.parametrize(
    ("line", "mean", "sd"),
    [
        ("normal(a * a, 1)", np.square, np.ones_like),
        ("normal(abs(a), 1)", np.abs, np.ones_like),
        ("normal(1 / (9 + a), 1)", lambda a: 1 / (9 + a), np.ones_like),
        ("normal(a, exp(a / 4))", np.positive, lambda a: np.exp(a / 4)),
    ],
)
def test_an_effect_that_bends_the_mean_or_moves_the_scale_is_sampled(line, mean, sd):
    fit, a = fit_with(z=None), np.linspace(-7, 8, 3001)
    result = forecast(fit, {"y": [0.7], "g": ["p"]}, f"a[g] ~ normal(0.5, 1)\ny ~ {line}", NEW_GROUPS)
    expected = np.trapezoid(stats.norm.pdf(a, 0.5) * stats.norm.pdf(0.7, mean(a), sd(a)), a)
    assert total(result)["total"] == pytest.approx(np.log(expected), abs=0.02)


@SOLVED_AND_SAMPLED
def test_four_correlated_effects_of_fifty_records(family, error):
    x = RNG.normal(size=(50, 4))
    covariance = 0.5 * np.eye(4) + 0.5
    y = x @ [1, -2, 0.5, 1] + RNG.normal(0, 0.3, 50)
    fit = fit_with(z=None, r=(("g", "k"), RNG.normal(size=(40, 3, 4))))
    model = f"r[g] ~ multi_normal([mu, 0, 0, 0], {covariance.tolist()})\ny ~ {family}X @ r[g], 0.3)"
    result = forecast(fit, {"y": y, "g": ["p"] * 50, "X": x}, model, NEW_GROUPS)
    expected = normal_score(y, lambda i: x @ covariance @ x.T + 0.09 * np.eye(50), lambda i: MU[i] * x[:, 0])
    assert total(result, scope="joint")["total"] == pytest.approx(expected, abs=2 * error)


@pytest.mark.parametrize("joint", ["g", "all"])
@SOLVED_AND_SAMPLED
def test_nested_and_crossed_effects(joint, family, error):
    g, room, item = np.array(list("ppppqq")), np.array(list("rrssuu")), np.array(list("ijijik"))
    y, saved = RNG.normal(0, 2, 6), RNG.normal(size=(40, 2))
    fit = fit_with(
        b=(("room",), RNG.normal(size=(40, 3))),
        c=(("item",), saved),
        coords={"room": list("xyz"), "item": list("ij")},
    )
    model = VARYING + f"b[room] ~ normal(a[g], 0.7)\nc[item] ~ normal(0, 1.5)\ny ~ {family}b + c, 0.3)"
    result = forecast(fit, {"y": y, "g": g, "room": room, "item": item}, model, NEW_GROUPS | {"joint": joint})

    def covariance(i):
        same = [each[:, None] == each for each in (g, room)]
        return TAU[i] ** 2 * same[0] + 0.49 * same[1] + np.diag(0.09 + 2.25 * (item == "k"))

    mean = MU[:, None] + np.column_stack([saved, np.zeros(40)])[:, [0, 1, 0, 1, 0, 2]]
    blocks = [g == "p", g == "q"] if joint == "g" else [g != ""]
    expected = [
        normal_score(y[b], lambda i, b=b: covariance(i)[b][:, b], lambda i, b=b: mean[i, b]) for b in blocks
    ]
    np.testing.assert_allclose(column(result, "log", "joint"), expected, atol=4 * error)


@settings(max_examples=6, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 400), min_size=1, max_size=6), st.floats(0.2, 3))
def test_counts_agree_with_quadrature(counts, tau):
    fit = bare_fit(
        np.arange(6), {"mu": 2, "tau": tau, "z": (("g",), np.zeros((1, 3)))}, coords={"g": list("abc")}
    )
    result = forecast(
        fit, {"y": counts, "g": ["p"] * len(counts)}, VARYING + "y ~ poisson(exp(a))", NEW_GROUPS
    )
    a = np.linspace(-20, 8, 200_001)
    logs = stats.poisson.logpmf(np.array(counts)[:, None], np.exp(a)).sum(0) + stats.norm.logpdf(a, 2, tau)
    expected = logs.max() + np.log(integrate.trapezoid(np.exp(logs - logs.max()), a))
    assert total(result, scope="joint")["total"] == pytest.approx(expected, abs=0.02)


def test_a_gamma_effect_gives_the_negative_binomial():
    fit = bare_fit(np.arange(6), {"k": 2, "rate": (("g",), np.ones((1, 3)))}, coords={"g": list("abc")})
    result = forecast(
        fit, {"y": [0, 3, 40], "g": list("pqr")}, "rate[g] ~ gamma(k, 0.5)\ny ~ poisson(rate)", NEW_GROUPS
    )
    np.testing.assert_allclose(column(result, "log"), stats.nbinom.logpmf([0, 3, 40], 2, 1 / 3), atol=0.02)


def test_an_effect_of_each_record_is_new():
    fit = fit_with(z=None, e=(("obs",), 9 + RNG.normal(size=(40, 6))))
    y = RNG.normal(size=6)
    result = forecast(fit, {"y": y}, "e ~ normal(0, tau)\ny ~ normal(mu + e, 1)")
    expected = log_mean(stats.norm.logpdf(y, MU[:, None], np.hypot(TAU, 1)[:, None]))
    np.testing.assert_allclose(column(result, "log"), expected, atol=0.01)


@SOLVED_AND_SAMPLED
def test_new_sites_are_conditional_on_the_saved_ones(family, error):
    import xarray as xr

    sites, place = ["q", "a", "b", "p", "c"], np.array([2.5, 0, 1, 1.2, 3])
    kernel = np.exp(-np.abs(place[:, None] - place))
    saved, y = RNG.normal(size=(40, 3)), np.array([0.3, -1, 0.1])
    fit = fit_with(z=None, u=(("g",), saved))
    matrix = xr.Dataset({"K": (("row", "col"), kernel)}, {"row": sites, "col": sites})
    model = f"u[g] ~ multi_normal(0, K)\ny ~ {family}u, 0.1)"
    test = {"y": y, "g": ["p", "q", "p"]}
    result = forecast(fit, test, model, NEW_GROUPS | {"joint": "all"}, matrix, {"n_rep": 8000})
    old, new = [1, 2, 4], [3, 0, 3]
    weights = np.linalg.solve(kernel[np.ix_(old, old)], kernel[np.ix_(old, new)])
    mean = saved @ weights
    covariance = kernel[np.ix_(new, new)] - kernel[np.ix_(new, old)] @ weights + 0.01 * np.eye(3)
    expected = normal_score(y, lambda i: covariance, lambda i: mean[i])
    assert total(result, scope="joint")["total"] == pytest.approx(expected, abs=4 * error)
    marginal = log_mean(stats.norm.logpdf(y, mean, np.sqrt(np.diag(covariance))))
    np.testing.assert_allclose(column(result, "log"), marginal, atol=4 * error)
    np.testing.assert_allclose(column(result, "mean"), mean.mean(axis=0), atol=0.04)


def test_the_records_of_a_new_group_share_its_effect():
    test = {"y": [0.0, 1, 2, 3], "g": list("ppqq")}
    statistics = {"within": "y[0] - y[1]", "between": "y[0] - y[2]"}
    result = forecast(
        fit_with(), test, VARYING + "y ~ normal(a, 0.1)", NEW_GROUPS, statistics=statistics, n_rep=8000
    )
    assert result["replicated"]["within"].std() == pytest.approx(0.1 * np.sqrt(2), rel=0.04)
    assert result["replicated"]["between"].var() == pytest.approx(2 * (TAU**2).mean(), rel=0.06)


def test_known_groups_keep_their_effects_however_the_fit_numbers_them():
    a = RNG.normal(size=(40, 3))
    for first in (0, 1):
        fit = bare_fit(np.arange(6.0), {"a": (("a_dim_0",), a)}, data={"g": np.repeat([0, 1, 2], 2) + first})
        for model in ("y ~ normal(a[g], 1)", "a[g] ~ normal(0, 1)\ny ~ normal(a, 1)"):
            result = forecast(fit, {"y": [0.5, 1], "g": [1, 2]}, model)
            expected = log_mean(stats.norm.logpdf([0.5, 1], a[:, [1 - first, 2 - first]]))
            np.testing.assert_allclose(column(result, "log"), expected)


def test_a_saved_derived_effect_serves_where_its_noise_was_not_saved():
    a = RNG.normal(size=(40, 3))
    fit = fit_with(z=None, a=(("g",), a), data={"t": np.arange(6)})
    test = {"y": [0.5, 1], "g": ["b", "p"], "t": [6, 7]}
    heldout = {"unit": "future", "time": "t", "horizon": 2, "known_ahead": "g"}
    result = forecast(fit, test, VARYING + "y ~ normal(a, 1)", heldout)
    expected = [
        log_mean(stats.norm.logpdf(0.5, a[:, 1])),
        log_mean(stats.norm.logpdf(1, MU, np.hypot(TAU, 1))),
    ]
    np.testing.assert_allclose(column(result, "log"), expected, atol=0.01)


def test_censored_records_of_a_new_group_score_their_probability():
    test, recording = {"y": [5.0, 1], "g": list("pq")}, [{"censor": {"upper": 5}}]
    result = forecast(fit_with(), test, VARYING + "y ~ normal(a, 1)", NEW_GROUPS, recording=recording)
    sd = np.hypot(TAU, 1)
    expected = [log_mean(stats.norm.logsf(5, MU, sd)), log_mean(stats.norm.logpdf(1, MU, sd))]
    np.testing.assert_allclose(column(result, "log"), expected, atol=0.02)
    assert result.fits[0].account["scoring"]["log"] == {"y": "mixed"}


def test_the_result_is_the_same_for_any_number_of_jobs():
    test = {"y": RNG.normal(size=300), "g": np.repeat(np.arange(30), 10).astype(str)}
    model, heldout = VARYING + "y ~ student_t(4, a, 1)", NEW_GROUPS | {"scores": ["log", "crps", "energy"]}
    fit = fit_with()
    one, three = (forecast(fit, test, model, heldout, options={"jobs": jobs}, n_rep=200) for jobs in (1, 3))
    assert one.scores.to_csv() == three.scores.to_csv()


@pytest.mark.parametrize(
    ("model", "statistic", "message"),
    [
        ("a[g] = mu + tau * z\ny ~ normal(a, 1)", "mean", "`z` has no line"),
        ("y ~ normal(z[g], 1)", "mean", r"(?s)lacks.*a\[g\] ~ normal"),
        (VARYING + "y ~ normal(a, 1)", "mean(y - a)", "no fitted value"),
        (VARYING + "u = [[1, 0, 0, 0], [0, 1, 0, 0]] @ z\ny ~ normal(u[0], 1)", "mean", "mixes the effects"),
    ],
)
def test_what_a_new_group_cannot_have_is_refused(model, statistic, message):
    with refused(message):
        forecast(fit_with(), {"y": [1.0, 2], "g": ["p", "p"]}, model, NEW_GROUPS, statistics=[statistic])


def test_a_group_whose_effect_another_lags_cannot_be_left_out():
    spec = {"model": VARYING + "y ~ normal(a[g] + lag(a[g]), 1)"}
    with refused("reads `z` of another group"):
        yrep.loo(fit_with(data={"g": TRAINED}), spec=spec, by="g")


def test_a_large_job_takes_one_value_for_each_draw_and_agrees():
    g = np.repeat(np.arange(300), 4)
    y = RNG.normal(1, 2.5, 300)[g] + RNG.normal(size=1200)
    result = forecast(
        fit_with(),
        {"y": y, "g": np.char.add("n", g.astype(str))},
        VARYING + "y ~ student_t(1e9, a, 1)",
        NEW_GROUPS,
    )
    marginal = log_mean(stats.norm.logpdf(y, MU[:, None], np.hypot(TAU, 1)[:, None]))
    np.testing.assert_allclose(column(result, "log"), marginal, atol=0.03)
    assert total(result)["total"] == pytest.approx(marginal.sum(), abs=0.5)
    joint = normal_score(y.reshape(300, 4), lambda i: TAU[i] ** 2 + np.eye(4), lambda i: MU[i])
    assert total(result, scope="joint")["total"] == pytest.approx(joint.sum(), abs=0.5)
