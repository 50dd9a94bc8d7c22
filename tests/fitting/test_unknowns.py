"""A header answers to another letter case, but must not swallow a parameter."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import yrep
from fits import close, refused
from models import bare_fit

A = np.arange(20) % 2
DATA = pd.DataFrame({"A": A, "X": A, "N": A, "Dose": A, "y": np.random.default_rng(0).poisson(1 + A)})


def squares(mean, *fit):
    spec = {"model": f"mu = {mean}\ny ~ normal(mu, s)", "fit": "mle", "statistics": {"t": "sum((y - mu)^2)"}}
    return yrep.bootstrap(*fit, data=DATA, spec=spec, n_rep=5)["observed"]["t"]


def given_total(mean):
    spec = {"model": f"y ~ poisson(exp({mean}))", "parameters": {"b": 0}, "conditional": {"given": "total"}}
    return yrep.conditional(data=DATA, spec=spec, statistics={"t": "sum(y * A)"})["p_value"]["t"]


@pytest.mark.parametrize("mean", ["a + b * A", "c + b * x", "c + b * dose"])
def test_the_intercept_is_free_and_the_predictor_is_the_column(mean):
    close(squares(mean), 10 * DATA.groupby("A").y.var(ddof=0).sum())
    close(given_total(mean), stats.binom.sf(DATA.y @ A - 1, DATA.y.sum(), 0.5))


@pytest.mark.parametrize("mean", ["c[a]", "c + b * n"])
def test_an_index_and_a_count_are_their_columns(mean):
    close(squares(mean), 10 * DATA.groupby("A").y.var(ddof=0).sum())


@pytest.mark.parametrize("power", ["n", "(1 / n)"])
def test_a_power_is_not_taken_for_a_column_of_counts(power):
    with refused("`n` could be the column N, or a parameter"):
        squares(f"c * (1 + Dose)^{power}")


def test_a_saved_fit_shows_that_a_letter_is_a_parameter():
    fit = bare_fit(DATA.y.to_numpy(), {"a": 0, "b": 0, "s": 1})
    close(squares("a + b * Dose", fit), 10 * DATA.groupby("A").y.var(ddof=0).sum())


@pytest.mark.parametrize("check", [squares, given_total])
def test_a_letter_that_could_be_either_is_refused(check):
    with refused("`a` could be the column A, or a parameter"):
        check("a + b * Dose")


def test_a_parameter_that_the_fit_lacks_is_not_the_column():
    with refused("there is no outcome, parameter or column `a`"):
        yrep.posterior(
            bare_fit(DATA.y.to_numpy(), {"b": 1}), data=DATA, spec={"model": "y ~ normal(a + b * A, 1)"}
        )


def test_pi_as_a_probability_is_explained():
    with refused("`pi` is the constant"):
        yrep.bootstrap(data=DATA, spec={"model": "y ~ zero_inflated(poisson(m), p_zero=pi)", "fit": "mle"})
