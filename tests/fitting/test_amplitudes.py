import numpy as np
import pytest
import statsmodels.api as sm
from scipy import optimize

import yrep
from fits import refused
from yrep.commands.arguments import load_inputs
from yrep.fitting.data import observed_outcomes
from yrep.fitting.mle import MaximumLikelihood
from yrep.fitting.values import fit_with

RNG = np.random.default_rng(3)
YEAR, CODE = 1990.0 + np.arange(30), np.arange(30) % 2
T, NOISE = YEAR - 2005, RNG.normal(size=30)
COLUMNS = {"year": YEAR, "g": np.array(["u", "v"])[CODE], "size": RNG.uniform(1, 2, 30)}


def estimates(model, y, **keys):
    spec, tables = load_inputs({"model": model, "fit": "mle", **keys}, {"y": y, **COLUMNS})
    found = MaximumLikelihood(spec, observed_outcomes(fit_with({}), spec, tables), {}).estimates
    return {name: each.load()[0].squeeze() for name, each in found.items()}


@pytest.mark.parametrize(
    ("mean", "centred", "truth"),
    [
        ("a * exp(b * year)", lambda t, a, b: a * np.exp(b * t), [50, 0.06]),
        ("exp(-year / b) * a", lambda t, a, b: a * np.exp(-t / b), [50, 12]),
        ("a / exp(year * b)", lambda t, a, b: a / np.exp(t * b), [-50, 0.06]),
        ("a * b^year", lambda t, a, b: a * b**t, [50, 0.95]),
        ("a * year^b", lambda t, a, b: a * (1 + t / 2005) ** b, [50, 60]),
        ("a * exp(-b / year)", lambda t, a, b: a * np.exp(b / 2005 - b / (t + 2005)), [50, 2e5]),
        ("b[0] * exp(b[1] * year)", lambda t, a, b: a * np.exp(b * t), [50, -0.06]),
        ("a * size * exp(b * year)", lambda t, a, b: a * COLUMNS["size"] * np.exp(b * t), [50, 0.1]),
        ("c / (1 + a * exp(-b * year))", lambda t, a, b, c: c / (1 + a * np.exp(-b * t)), [1, 0.25, 80]),
        ("a[g] * exp(b * year)", lambda t, a, c, b: np.where(CODE, a, c) * np.exp(b * t), [50, 9, 0.06]),
        (
            "a[g] * exp(b[g] * year)",
            lambda t, a, b, c, d: np.where(CODE, a * np.exp(b * t), c * np.exp(d * t)),
            [50, 0.06, 30, -0.05],
        ),
    ],
)
def test_curves_in_calendar_years_are_the_least_squares_curves(mean, centred, truth):
    y = centred(T, *truth) + NOISE
    curve = centred(T, *optimize.curve_fit(centred, T, y, truth)[0])
    spec = {
        "model": f"mu = {mean}\ny ~ normal(mu, s)",
        "fit": "mle",
        "statistics": {"fitted": "max(mu, by=year)"},
    }
    result = yrep.bootstrap(data={"y": y, **COLUMNS}, spec=spec, n_rep=4)
    np.testing.assert_allclose(result["observed"]["fitted"], curve, rtol=1e-5)
    assert np.isfinite(result["replicated"]["fitted"]).all()


@pytest.mark.parametrize("start", [{}, {"a": 1e-50, "b": 0.06}])
def test_a_poisson_trend_is_the_log_linear_model(start):
    y = np.random.default_rng(0).poisson(20 * np.exp(0.06 * T)).astype(float)
    y[0] = np.nan
    log_a, b = sm.GLM(y, sm.add_constant(YEAR), sm.families.Poisson(), missing="drop").fit().params
    found = estimates("y ~ poisson(a * exp(b * year))", y, parameters=start)
    np.testing.assert_allclose([np.log(found["a"]), found["b"]], [log_a, b], rtol=1e-6)


def test_an_amplitude_that_is_used_twice_keeps_its_meaning():
    def curve(x, a, b):
        return a * np.exp(b * x) + a * T / 10

    y = curve(COLUMNS["size"], 5, 0.7) + NOISE
    found = estimates("y ~ normal(a * exp(b * size) + a * (year - 2005) / 10, s)", y)
    expected = optimize.curve_fit(curve, COLUMNS["size"], y, [5, 0.7])[0]
    np.testing.assert_allclose([found["a"], found["b"]], expected, rtol=1e-5)


@pytest.mark.parametrize("rate", [0.5, -0.5])
def test_an_amplitude_beyond_floating_point_is_refused(rate):
    with refused("the estimate of a is too large or too small"):
        estimates("y ~ lognormal(log(a * exp(b * year)), s)", np.exp(rate * T + NOISE / 10))
