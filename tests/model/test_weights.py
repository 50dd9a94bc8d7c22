"""A model of rows that stand for several records. Automatic names pair by size, which must not move a look-up."""

import json

import numpy as np
import pytest

import yrep
from fits import close, fit_of, refused, sides
from models import bare_fit, near

W, G, THETA = np.array([3, 1, 2, 5]), np.array([2, 0, 3, 1]), np.array([0.0, 5, 10, 15])
ROWS = np.repeat(np.arange(4), W)


def fit_with(y=THETA[G], n_draws=3, **vectors):
    parameters = {k: ((f"{k}_dim_0",), np.tile(v, (n_draws, 1))) for k, v in vectors.items()}
    return bare_fit(y, parameters, data={"w": W, "g": G})


@pytest.mark.parametrize(
    "lines",
    [
        "mu = theta[g]",
        "mu = twice[g] / 2\ntwice = 2 * theta",
        "mu = theta\ntheta[g] ~ normal(0, 10)",
        "mu[g] = 1 * theta",
    ],
)
def test_an_effect_with_as_many_levels_as_there_are_rows(lines):
    spec = {"model": f"y ~ normal(mu, 1e-13)\n{lines}", "weights": "w"}
    observed, replicated = sides(fit_with(theta=THETA), "mean(y) - theta[2]", **spec)
    close([*replicated, observed], THETA[G][ROWS].mean() - 10)


def test_a_frequency_table_with_a_row_for_each_category():
    p = np.array([0.1, 0.2, 0.3, 0.4])
    observed, replicated = sides(
        fit_with(G, 2000, p=p), "count(y == 3)", model="y ~ categorical(p)", weights="w"
    )
    assert observed == 2
    near(replicated, 11 * 0.4)


def test_a_parameter_of_the_rows_counts_for_each_record():
    fit, spec = fit_with(mu=THETA), {"model": "y ~ normal(mu, 1e-13)", "weights": "w"}
    close(sides(fit, "sd(y) - sd(mu)", **spec)[1], 0)
    close(sides(fit, "count(y, by=qcut(mu, 2))", **spec)[0], [6, 5])


def test_a_matrix_of_the_rows_counts_for_each_record(rng):
    p = rng.random((4, 3))
    fit = bare_fit([1, np.nan, 1, 1], {"p": (("obs", "k"), [p])}, data={"w": W})
    observed, _ = sides(fit, "mean(y) * mean(p)", model="y ~ normal(p[:, 0], 1)", weights="w")
    close(observed, p[ROWS[ROWS != 1]].mean())


def test_a_regenerated_effect_whose_arguments_differ_by_record():
    spec = {"model": "e ~ normal(g, 1)\ny ~ normal(e, 1e-9)", "weights": "w", "regenerate": "e"}
    fit = fit_with(n_draws=2000, e=THETA)
    near(sides(fit, "sum(y - g)^2", **spec)[1], 11)
    close(sides(fit, "sum(y - e)", **spec)[0], (THETA[G] - THETA) @ W)


def test_the_margins_of_a_table_with_weights():
    dims, w = ("r", "c"), np.array([[1, 2], [3, 0], [2, 2]])
    parameters = {"a": (("r",), [[0.0, 10, 20]]), "b": (("c",), [[1.0, 2]])}
    fit = bare_fit(np.zeros((3, 2)), parameters, dims=dims, data={"w": w})
    close(sides(fit, "sum(y, by=r)", model="y ~ normal(a + b, 1e-13)", weights="w")[1][0], [5, 33, 86])


@pytest.mark.parametrize("statistic", ["y[2]", "mean(y) - g[2]"])
def test_repeated_records_have_no_positions(statistic):
    with refused("no positions"):
        sides(fit_with(mu=THETA), statistic, model="y ~ normal(mu, 1)", weights="w")


def test_vectors_are_neither_repeated_nor_read_along_the_wrong_dimension():
    model, m = "y ~ multi_normal(m, diag([1, 1, 1]))", {"m": (("k",), [[0.0, 5, 10]])}
    with refused("run along k, which is not the last dimension"):
        sides(bare_fit(np.eye(3), m, dims=("k", "obs")), "mean", model=model)
    fit = bare_fit(np.eye(3), m, dims=("obs", "k"), data={"w": (("obs",), [1, 2, 3])})
    with refused("gives vectors, which `weights`"):
        sides(fit, "mean", model=model, weights="w")


@pytest.mark.parametrize("model", [{}, {"model": "y ~ normal(mu, 1)"}])
def test_the_count_of_records_is_that_of_the_weights(model, rng, tmp_path):
    fit = fit_of(THETA, rng.normal(size=(9, 4)), data={"w": W}, parameters={"mu": np.zeros(9)})
    yrep.posterior(fit, spec={"weights": "w", **model}, out=tmp_path / "out")
    assert json.loads((tmp_path / "out" / "run.json").read_text())["fits"][0]["records"] == {"y": 11}
