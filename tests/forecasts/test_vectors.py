"""Forecasts of an outcome with a vector for each record, against SciPy."""

import json

import numpy as np
import pytest
import xarray as xr
from scipy import stats
from scipy.special import softmax

from fits import refused
from forecasting import FUTURE, NEW_GROUPS, column, forecast, log_mean, total
from models import bare_fit

RNG = np.random.default_rng(5)
S, KINDS = 20, ["a", "b", "c"]
B, A = RNG.normal(0, 0.3, (S, 3)), RNG.normal(size=(S, 2, 3))
COV = np.array([[1, 0.5, 0], [0.5, 1, 0.2], [0, 0.2, 2]])
X = np.array([0.5, -1, 2, 0.1])
COUNTS = np.array([[1, 2, 3], [0, 0, 9], [4, 1, 0], [2, 2, 3]])
REALS = RNG.normal(size=(4, 3))
COUNTING = "y ~ multinomial(softmax(b * x), n)"
# Each has its outcome, and the log density of one vector given b * x.
FAMILIES = {
    COUNTING: (COUNTS, lambda y, m: stats.multinomial.logpmf(y, y.sum(), softmax(m))),
    "y ~ dirichlet(exp(b * x))": (softmax(REALS, axis=1), lambda y, m: stats.dirichlet.logpdf(y, np.exp(m))),
    f"y ~ multi_normal(b * x, {COV.tolist()})": (
        REALS,
        lambda y, m: stats.multivariate_normal.logpdf(y, m, COV),
    ),
}


def fit_of(y, **parameters):
    trained = np.concatenate([y, y[:2]])
    data = {"x": np.arange(6.0), "n": trained.sum(axis=1), "g": ["p", "q"] * 3, "t": -np.arange(6)}
    return bare_fit(
        trained,
        {"b": (("kind",), B), **parameters},
        n_draws=S,
        dims=("row", "kind"),
        coords={"kind": KINDS, "g": ["p", "q"]} if "a" in parameters else {"kind": KINDS},
        data={
            name: (("row",), values)
            for name, values in data.items()
            if (name, "a" in parameters) != ("g", True)
        },
    )


def exact(model, n=4):
    y, density = FAMILIES[model]
    return np.array([[density(y[i], b * X[i]) for i in range(n)] for b in B])


@pytest.mark.parametrize("n", [1, 3, 4])
@pytest.mark.parametrize("model", FAMILIES)
def test_each_vector_has_one_log_score(model, n, tmp_path):
    y = FAMILIES[model][0]
    test = {"y": y[:n].tolist(), "x": X[:n].tolist(), "n": y[:n].sum(axis=1).tolist()}
    (tmp_path / "test.json").write_text(json.dumps(test))
    result = forecast(fit_of(y), tmp_path / "test.json", model)
    np.testing.assert_allclose(column(result, "log", "joint"), log_mean(exact(model, n)))
    np.testing.assert_allclose(column(result, "observed"), y[:n].ravel())
    assert {(row["score"], row["scope"], row["n_units"]) for row in result.scores} == {
        ("log", "joint", n),
        ("crps", "pointwise", n),
    }


def test_the_replicates_have_the_withheld_totals_and_means():
    test = {"y": COUNTS, "x": X, "n": COUNTS.sum(axis=1)}
    result = forecast(fit_of(COUNTS), test, COUNTING, options={"n_rep": 4000})
    means = column(result, "mean").reshape(4, 3)
    np.testing.assert_allclose(means.sum(axis=1), test["n"])
    expected = softmax(B[:, None] * X[:, None], axis=2).mean(axis=0) * test["n"][:, None]
    np.testing.assert_allclose(means, expected, atol=0.1)


def test_components_pair_by_label_and_vectors_are_put_in_time_order(tmp_path):
    columns = {"x": X, "n": COUNTS.sum(axis=1), "t": [3, 1, 4, 2]}
    test = xr.Dataset(
        {"y": (("row", "kind"), COUNTS), **{k: ("row", v) for k, v in columns.items()}}, {"kind": KINDS}
    )
    test.isel(kind=[2, 0, 1]).to_netcdf(tmp_path / "test.nc")
    ahead = FUTURE | {"known_ahead": ["x", "n"]}
    result = forecast(fit_of(COUNTS), tmp_path / "test.nc", COUNTING, ahead | {"joint": None})
    np.testing.assert_allclose(column(result, "log", "joint"), log_mean(exact(COUNTING))[[1, 3, 0, 2]])
    whole = forecast(fit_of(COUNTS), tmp_path / "test.nc", COUNTING, ahead)
    assert total(whole, scope="joint")["total"] == pytest.approx(log_mean(exact(COUNTING).sum(axis=1)))


def test_known_groups_keep_their_vectors_and_new_ones_share_one():
    fit = fit_of(REALS, a=(("g", "kind"), A))
    fit["constant_data"] = fit["constant_data"].assign(g_idx=("row", [0, 1] * 3))
    unit = np.eye(3)
    model = f"a[g] ~ multi_normal(b, {(0.25 * unit).tolist()})\ny ~ multi_normal(a[g], {COV.tolist()})"
    known = forecast(fit, {"y": REALS, "g": list("qpqq")}, model)
    expected = stats.multivariate_normal(cov=COV).logpdf(REALS - A[:, [1, 0, 1, 1]])
    np.testing.assert_allclose(column(known, "log", "joint"), log_mean(expected))
    new = forecast(fit, {"y": REALS, "g": list("rrss")}, model, NEW_GROUPS)
    law = stats.multivariate_normal(cov=np.kron(np.eye(2), COV) + np.kron(np.ones((2, 2)), 0.25 * unit))
    expected = law.logpdf((REALS - B[:, None]).reshape(S, 2, 6))
    np.testing.assert_allclose(column(new, "log", "joint"), log_mean(expected), atol=0.06)


def test_a_vector_is_missing_whole_or_not_at_all():
    model, y = list(FAMILIES)[2], REALS.copy()
    y[1, 0] = np.nan
    with refused("lacks some components for record 1"):
        forecast(fit_of(REALS), {"y": y, "x": X}, model)
    y[1] = np.nan
    result = forecast(fit_of(REALS), {"y": y, "x": X}, model)
    assert total(result, scope="joint")["total"] == pytest.approx(log_mean(exact(model))[[0, 2, 3]].sum())


def test_what_cannot_be_forecast_is_refused():
    fit, test = fit_of(COUNTS, e=(("row",), np.zeros((S, 6)))), {"y": COUNTS, "x": X, "n": COUNTS.sum(axis=1)}
    with refused("each record needs 3 components"):
        forecast(fit, test | {"y": COUNTS[:, 0]}, COUNTING)
    with refused("effect of each record"):
        forecast(fit, test, "e ~ normal(0, 1)\n" + COUNTING.replace("* x", "* e"))
    with refused("parts the components"):
        forecast(fit, test, COUNTING, {"unit": "observation", "joint": "kind"})
    with refused("lacks the predictor `n`"):
        forecast(fit, {"y": COUNTS, "x": X}, COUNTING)
    with refused("for each record or for each component"):
        forecast(fit, {"y": COUNTS[:3], "w": X[:3], "n": [6, 9, 5]}, COUNTING.replace("* x", "* w"))
    with refused("cannot apply `scale`"):
        forecast(fit, test, COUNTING, scale="sqrt(y)")
