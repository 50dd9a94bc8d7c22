import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats
from statsmodels.miscmodels.ordinal_model import OrderedModel

from fits import refused
from yrep.commands.arguments import load_inputs
from yrep.fitting.data import observed_outcomes
from yrep.fitting.mle import MaximumLikelihood
from yrep.fitting.refits import AT_BOUNDARY, FAILED, FITTED
from yrep.fitting.step import fitted
from yrep.fitting.values import fit_with
from yrep.language.terms import Input

N = 120
RNG = np.random.default_rng(5)
X, NOISE = RNG.normal(size=(2, N))
YEAR, CODE = 1990.0 + np.arange(N) % 30, np.arange(N) % 3
COLUMNS = {
    "x": X,
    "year": YEAR,
    "code": CODE,
    "g": np.array(["b", "c", "a"])[CODE],
    "X": np.c_[np.ones(N), X],
}
COUNTS = RNG.poisson(np.exp(1 + 0.4 * X) * RNG.gamma(2, 0.5, N))


def fit(model, y, columns=COLUMNS, **keys):
    data = {"y": y, **(columns if np.shape(y) == (N,) or columns is not COLUMNS else {})}
    spec, tables = load_inputs({"model": model, "fit": "mle", **keys}, data)
    return MaximumLikelihood(spec, observed_outcomes(fit_with({}), spec, tables), {})


def mle(*arguments, **keys):
    return np.concatenate([each.load().ravel() for each in fit(*arguments, **keys).estimates.values()])


def near(actual, expected, tolerance=1e-5):
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def best(log_likelihood, start):
    options = {"xatol": 1e-8, "fatol": 1e-10, "maxfev": 5000}
    return optimize.minimize(
        lambda p: -log_likelihood(*p).sum(), start, method="Nelder-Mead", options=options
    ).x


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.sampled_from([0, -1e3, 1e6, 1e9]), st.integers(-9, 9), st.integers(2, 40))
def test_a_normal_at_any_scale(centre, power, n):
    y = (centre + NOISE[:n]) * 10.0**power
    mu, sigma = mle("y ~ normal(mu, sigma)", y)
    near([(mu - y.mean()) / y.std(), sigma / y.std()], [0, 1])


@pytest.mark.parametrize(
    ("model", "law", "truth"),
    [
        ("student_t(nu, m, s)", stats.t, [3, 1e6, 2]),
        ("cauchy(m, s)", stats.cauchy, [100, 2]),
        ("logistic(m, s)", stats.logistic, [-3, 2]),
        ("gumbel(m, s)", stats.gumbel_r, [1e4, 2]),
        ("skew_normal(m, s, a)", lambda m, s, a: stats.skewnorm(a, m, s), [1, 2, 3]),
        ("lognormal(m, s)", lambda m, s: stats.lognorm(s, scale=np.exp(m)), [14, 1]),
        ("gamma(a, b)", lambda a, b: stats.gamma(a, scale=1 / b), [3, 1e-6]),
        ("inverse_gamma(a, b)", lambda a, b: stats.invgamma(a, scale=b), [3, 2]),
        ("weibull(k, s)", lambda k, s: stats.weibull_min(k, scale=s), [1.5, 900]),
        ("half_cauchy(s)", lambda s: stats.halfcauchy(0, s), [4]),
        ("beta(a, b)", stats.beta, [0.5, 3]),
        ("von_mises(m, k)", lambda m, k: stats.vonmises(k, m), [1, 2]),
        ("beta_binomial(10, a, b)", lambda a, b: stats.betabinom(10, a, b), [2, 3]),
        ("geometric(p)", stats.geom, [0.01]),
    ],
)
def test_no_nearby_value_is_likelier_by_scipy(model, law, truth):
    y = law(*truth).rvs(N, random_state=1)

    def total(values):
        frozen = law(*values)
        return (frozen.logpmf if hasattr(frozen.dist, "pmf") else frozen.logpdf)(y).sum()

    found = fit(f"y ~ {model}", y)
    values = np.array([each.load().item() for each in found.estimates.values()])
    near(found.log_likelihood, total(values), 1e-9)
    assert total(values) > total(truth)
    for step in np.diag(1e-4 * np.minimum(np.abs(values), 10)):
        assert total(values) > max(total(values + step), total(values - step))


@pytest.mark.parametrize(
    ("model", "y", "expected"),
    [
        ("exponential(rate)", np.exp(NOISE), lambda y: [1 / y.mean()]),
        ("laplace(m, s)", NOISE[:41], lambda y: [np.median(y), np.abs(y - np.median(y)).mean()]),
        ("uniform(low, high)", NOISE, lambda y: [y.min(), y.max()]),
        ("discrete_uniform(1, top)", COUNTS + 1, lambda y: [y.max()]),
        ("pareto(least, a)", np.exp(NOISE), lambda y: [y.min(), 1 / np.log(y / y.min()).mean()]),
        ("poisson(rate[g])", COUNTS, lambda y: [y[k == CODE].mean() for k in (2, 0, 1)]),
        ("poisson(rate * year)", COUNTS, lambda y: [y.sum() / YEAR.sum()]),
        ("categorical(p)", np.minimum(COUNTS, 2) + 1, lambda y: np.bincount(y)[1:] / N),
        ("multinomial(p, 9)", RNG.multinomial(9, [0.2, 0.3, 0.5], 20), lambda y: y.mean(0) / 9),
        ("multi_normal(m, S)", np.c_[X, 50 + X + NOISE], lambda y: [*y.mean(0), *np.cov(y.T, ddof=0).flat]),
        (
            "hurdle(exponential(r), p_zero=p)",
            np.maximum(X, 0),
            lambda y: [1 / y[y > 0].mean(), np.mean(y == 0)],
        ),
    ],
)
def test_closed_forms(model, y, expected):
    near(mle(f"y ~ {model}", y), expected(y))


def test_regressions_agree_with_statsmodels():
    design, success, level = COLUMNS["X"], (X + 2 * NOISE > 0) * 1, np.digitize(X + 2 * NOISE, [-1, 0, 2])
    by_year = sm.GLM(COUNTS, sm.add_constant(YEAR), sm.families.Poisson()).fit(tol=1e-12)
    near(mle("y ~ poisson(exp(a + b * year))", COUNTS), by_year.params)
    near(mle("y ~ bernoulli_logit(X @ beta)", success), sm.Logit(success, design).fit(disp=0).params)
    near(mle("y ~ bernoulli(Phi(b[0] + b[1] * x))", success), sm.Probit(success, design).fit(disp=0).params)
    counts = sm.NegativeBinomial(COUNTS, design).fit(disp=0, method="newton").params
    near(mle("y ~ negative_binomial(exp(a + b * x), 1 / alpha)", COUNTS), counts)
    unordered = sm.MNLogit(level, design).fit(disp=0).params
    near(mle("y ~ categorical(softmax(prepend(0, X @ B)))", level), unordered.ravel())
    ordered = OrderedModel(level, X, distr="logit")
    params = ordered.fit(method="bfgs", disp=0, gtol=1e-8).params
    expected = [params[0], *ordered.transform_threshold_params(params)[1:-1]]
    near(mle("y ~ ordered_logistic(b * x, c)", level), expected, 1e-4)


def test_a_lag_leaves_out_the_first_record_and_those_after_a_gap():
    y = np.cumsum(NOISE) + 1e6
    y[50] = np.nan
    ols = sm.OLS(y[1:], sm.add_constant(y[:-1] - 1e6), missing="drop").fit()
    _, slope, sigma = mle("y ~ normal(a + b * lag(y), s)", y)
    near([slope, sigma], [ols.params[1], np.sqrt(ols.ssr / (N - 3))])


def test_weights_count_records():
    near(mle("y ~ normal(m, s)", X, weights="code"), [np.repeat(X, CODE).mean(), np.repeat(X, CODE).std()])


def test_a_nonlinear_mean_and_a_mixture():
    y = 100 * np.exp(-0.1 * (YEAR - 1990)) + NOISE
    curve = optimize.curve_fit(lambda t, a, k: a * np.exp(-k * t), YEAR - 1990, y, [90, 0.2])[0]
    near(mle("y ~ normal(a * exp(-k * (year - 1990)), s)", y)[:2], curve)
    y = NOISE + 20 * (CODE == 0)
    found = mle("y ~ mixture(w, normal(m1, 1), normal(m2, 1))", y, parameters={"m1": 0, "m2": 10})
    near(found, [2 / 3, y[CODE > 0].mean(), y[CODE == 0].mean()])


def test_outcomes_share_a_parameter():
    found = mle("y ~ poisson(r)\nz ~ poisson(2 * r)", COUNTS, {"z": CODE})
    near(found, (COUNTS.sum() + CODE.sum()) / (3 * N))


def test_the_law_of_the_record():
    model, normal = "y ~ normal(m, s)", stats.norm
    y = np.maximum(NOISE, -0.3)
    tobit = best(lambda m, s: np.where(y > -0.3, normal.logpdf(y, m, s), normal.logcdf(y, m, s)), [0, 1])
    near(mle(model, y, recording=[{"censor": {"lower": -0.3}}]), tobit)
    y = np.round(NOISE)
    rounded = best(lambda m, s: np.log(normal.cdf(y + 0.5, m, s) - normal.cdf(y - 0.5, m, s)), [0, 1])
    near(mle(model, y, recording=[{"round": 1}]), rounded)
    y = NOISE[NOISE > -1]
    truncated = best(lambda m, s: normal.logpdf(y, m, s) - normal.logsf(-1, m, s), [0, 1])
    near(mle(model, y, recording=[{"truncate": "y > -1"}]), truncated)
    y = np.exp(NOISE)
    near(mle("y ~ exponential(r)", y, recording=[{"censor": {"event": "code > 0"}}]), 80 / y.sum())


@pytest.mark.parametrize(
    ("model", "y", "expected"),
    [
        ("bernoulli(p)", 0 * CODE, [0]),
        ("negative_binomial(mu, phi)", 2 + CODE, [3, np.inf]),
        ("zero_inflated(poisson(mu), p_zero=1 - psi)", 2 + CODE, [3, 1]),
        ("normal(m, sqrt(9 + tau^2))", CODE, [1, 0]),
        ("normal(m, sqrt(year / 200 + v))", 1 + 0 * CODE, [1, 0]),
    ],
)
def test_boundaries_are_reached_and_noted(model, y, expected):
    near(mle(f"y ~ {model}", y), expected)
    assert "boundary" in fit(f"y ~ {model}", y).notes[0]


@pytest.mark.parametrize(
    ("model", "y", "says"),
    [
        ("y ~ bernoulli(inv_logit(a + b * x))", X > 0.2, "separation"),
        ("y ~ bernoulli(Phi(a + b * x))", X > 0.2, "separation"),
        ("y ~ poisson(exp(a[g]))", CODE, r"no maximum.*a \(g b\)"),
        ("y ~ normal(a + b[g], s)", X, "not identified: other values of a, b"),
        ("y ~ normal(a + b * misspelt, s)", X, "not identified.*misspelt"),
        ("y ~ bernoulli(p * q)", X > 0, "not identified"),
        ("y ~ normal(a + b * x, s)", 1 + 2 * X, "did not converge"),
        ("y ~ normal(m, s)", 0 * X + 3, "did not converge"),
        ("y ~ poisson(r)", CODE - 1, "no chance for the records 0, 3"),
        ("y ~ binomial(n, p)", CODE, "whole number"),
        ("a[g] ~ normal(0, tau)\ny ~ normal(a, s)", X, "latent"),
        ("z[g] ~ normal(0, 1)\ny ~ normal(tau * z[g], s)", X, "latent"),
        ("m ~ normal(centre, 1)\ny ~ normal(m, s)", X, "latent"),
        ("y ~ normal(a * lag(y, 1000), s)", X, "no record of `y` has the earlier values"),
        ("y ~ normal(0, 1)", X, "no unbound names"),
    ],
)
def test_refusals(model, y, says):
    with refused(says):
        fit(model, y * 1)


def test_priors_are_left_out_and_starts_are_checked():
    found = fit("m ~ normal(0, 0.1)\ny ~ normal(m, s)", X + 9)
    near(found.estimates["m"].load().item(), X.mean() + 9)
    assert "priors of m" in found.notes[0]
    with refused("must start positive"):
        fit("y ~ normal(m, s)", X, parameters={"s": -1})
    with refused("Did you mean `sigma`"):
        fit("y ~ normal(m, sigma)", X, parameters={"sigm": 1})


def test_estimates_carry_their_labels():
    spec, tables = load_inputs({"model": "y ~ poisson(r[g])", "fit": "mle"}, {"y": [1, 5, 3], "g": [7, 2, 7]})
    with fitted(spec, tables, 1) as found:
        (rate,) = found.draws("posterior").values()
    assert rate.axes[0].labels.tolist() == [2, 7]
    near(rate.load().ravel(), [5, 2])


def test_a_refit_of_a_skew_normal_crosses_to_the_other_skew():
    y = stats.skewnorm(3).rvs(N, random_state=1)
    found = fit("y ~ skew_normal(m, s, a)", y)
    mirrored = found.refit({Input("outcome", "y"): -y[None]}).values
    near(
        [-mirrored["m"], mirrored["s"], -mirrored["a"]], [each.load()[0] for each in found.estimates.values()]
    )


@pytest.mark.parametrize(
    ("model", "design", "offset", "to_sigma"),
    [
        ("normal(a + b * year, s)", sm.add_constant(YEAR), 0, np.positive),
        ("normal(m, exp(2 * s + 1))", np.ones((N, 1)), 0, lambda s: np.exp(2 * s + 1)),
        ("normal(scale=s, loc=1e6 * year + X @ b)", COLUMNS["X"], 1e6 * YEAR, np.positive),
        ("normal(mu=X @ b, tau=s)", COLUMNS["X"], 0, lambda s: s**-0.5),
    ],
)
def test_normal_refits_are_least_squares(model, design, offset, to_sigma):
    sets = np.random.default_rng(0).normal(X, [[1], [2], [0.5]])
    sets[:, 7] = np.nan
    found = fit(f"y ~ {model}", sets[0] + offset, weights="code")
    values = dict(found.refit({Input("outcome", "y"): sets + offset}).values)
    sigmas, rows = to_sigma(values.pop("s")), np.repeat(np.arange(N), CODE)
    for y, sigma, coefficients in zip(sets, sigmas, np.column_stack([*values.values()]), strict=True):
        ols = sm.OLS(y[rows], design[rows], missing="drop").fit()
        near([*coefficients, sigma], [*ols.params, np.sqrt(ols.ssr / ols.nobs)])


def test_each_data_set_of_a_batch_gets_its_own_status():
    x = np.arange(6.0)
    sets = np.array([[0, 1, 0, 1, 0, 1], [0, 0, 0, 1, 1, 1], [1, 0, 1, 1, 0, np.nan], [1, 1, 0, 1, 0, 0]])
    refits = fit("y ~ bernoulli_logit(a + b * x)", sets[0], {"x": x}).refit({Input("outcome", "y"): sets})
    assert refits.status.tolist() == [FITTED, AT_BOUNDARY, FAILED, FITTED]
    assert np.isnan(refits.values["b"][2])
    near(refits.values["b"][3], sm.Logit(sets[3], sm.add_constant(x)).fit(disp=0).params[1])


@pytest.mark.parametrize(("size", "height"), [(400, 20), (2e4, 0.3), (5e7, 3e5)])
@pytest.mark.parametrize(
    ("mean", "curve", "truth"),
    [
        ("V * x / (K + x)", lambda x, v, k: v * x / (k + x), [1, 2]),
        ("A / (1 + exp(-(x - m) / w))", lambda x, a, m, w: a / (1 + np.exp(-(x - m) / w)), [1, 5, 1]),
    ],
)
def test_curves_need_no_start_at_any_scale(mean, curve, truth, size, height):
    x = np.random.default_rng(1).uniform(0.1, 10, 30)
    y = curve(x, *truth) + NOISE[:30] / 20
    found = mle(f"y ~ normal({mean}, s)", y * height, {"x": x * size})
    near(found[:-1] / [height, size, size][: len(truth)], optimize.curve_fit(curve, x, y, truth)[0], 1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_heavy_tails_find_the_higher_of_two_maxima(seed):
    rng = np.random.default_rng(seed)
    y, grid = np.r_[rng.normal(0, 1, 12), rng.normal(20, 0.2, 11)], np.linspace(-5, 25, 3001)
    found = fit("y ~ cauchy(m, 0.5)", y)
    highest = grid[stats.cauchy.logpdf(y[:, None], grid, 0.5).sum(axis=0).argmax()]
    assert found.estimates["m"].load().item() == pytest.approx(highest, abs=0.01)
    assert "several maxima" in found.notes[0]


def test_truncation_at_a_tiny_scale():
    z = stats.truncnorm.rvs(-1, 9, size=30, random_state=1)
    m, s = mle("y ~ truncated(normal(m, s), lower=1.9e-7)", 2e-7 + 1e-8 * z)
    expected = best(lambda m, s: stats.norm.logpdf(z, m, s) - stats.norm.logsf(-1, m, s), [0, 1])
    near([m / 1e-8 - 20, s / 1e-8], expected, 1e-4)


def test_a_search_that_wanders_along_a_ridge_names_it():
    with refused("not identified: other values of a, c"):
        fit("y ~ ordered_logistic(a + b * x, c)", CODE[:24], {"x": X[:24]})
