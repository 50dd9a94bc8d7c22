"""A statistic of several outcomes treats each as a statistic of that one alone does."""

import numpy as np
import pytest
import xarray as xr

import yrep
from fits import DRAWS, check, close, refused
from models import near

MODEL = "h ~ exponential(rate)\nk ~ exponential(rate)"


def sides(fit, statistic, **spec):
    result = check(fit, statistic, **spec)
    return *result["observed"].values(), *result["replicated"].values()


def fit_with(h, k, data=None, dims=("obs", "obs")):
    observed = xr.Dataset({"h": (dims[0], np.array(h, float)), "k": (dims[1], np.array(k, float))})
    fit = {"observed_data": observed, "posterior": xr.Dataset({"rate": (DRAWS, np.ones((1, 2000)))})}
    return fit | ({"constant_data": xr.Dataset(data)} if data else {})


@pytest.mark.parametrize(("first", "second", "sign"), [("h", "k", 1), ("k", "h", -1)])
def test_each_outcome_has_its_own_missing_records(first, second, sign, rng):
    h, k = np.array([np.nan, 1, 2, 3, 9]), np.array([50, np.nan, 4, 7, 5])
    fit, h_rep, k_rep = fit_with(h, k, {"g": ("obs", [0, 0, 0, 1, 1])}), *rng.normal(size=(2, 9, 5))
    drawn = {"h": ((*DRAWS, "obs"), h_rep[None]), "k": ((*DRAWS, "obs"), k_rep[None])}
    fit["posterior_predictive"] = xr.Dataset(drawn)
    observed, replicated = sides(fit, f"mean({first}) - mean({second})")
    close(observed, sign * (np.nanmean(h) - np.nanmean(k)))
    close(replicated, sign * (h_rep[:, 1:].mean(axis=1) - k_rep[:, [0, 2, 3, 4]].mean(axis=1)))
    close(sides(fit, f"sum({first}, by=g > 0) - sum({second}, by=g > 0)")[0], [sign * (3 - 54), 0])
    close(sides(fit, f"sum({first} - {second})")[0], sign * -2)


def test_each_outcome_has_its_own_censoring():
    fit = fit_with([0.1, 0.5, 0.5, 0.5], [0.2, 0.4, 2, 3])
    spec = {"model": MODEL, "recording": {"h": [{"censor": {"upper": 0.5}}], "k": [{"censor": {"upper": 3}}]}}
    observed, replicated = sides(fit, "km(h, 0.3) - km(k, 1)", **spec)
    close(observed, 0.75 - 0.5)
    near(replicated, np.exp(-0.3) - np.exp(-1))
    close(sides(fit, "count(h, where=censored) - count(k, where=censored)", **spec)[0], 3 - 1)


def test_censoring_that_differs_by_group_is_refused_for_the_second_outcome_too():
    g, times = np.repeat([0, 1], 40), np.tile(np.arange(1.0, 41), 2)
    fit = fit_with(times, times, {"g": ("obs", g), "seen": ("obs", g)})
    with refused("censoring plainly differs over g"):
        sides(
            fit,
            "mean(h, by=g) - km(k, 5, by=g)",
            model=MODEL,
            recording={"k": [{"censor": {"event": "seen"}}]},
        )


@pytest.mark.parametrize("statistic", ["mean(h) - mean(k)", "-mean(k) + mean(h)"])
def test_each_outcome_has_its_own_selection(statistic):
    fit = fit_with([1.5, 4.5], [1, 2, 3], dims=("a", "b"))
    spec = {"model": MODEL, "recording": {"h": [{"select": "y > 1"}]}}
    observed, replicated = sides(fit, statistic, population=60, **spec)
    close(observed, 1)
    near(replicated, 1)


@pytest.mark.parametrize("statistic", ["count(h - k)", "count(k - h)"])
def test_a_record_of_two_outcomes_needs_both_selected(statistic):
    recording = {"h": [{"select": "y > 1"}], "k": [{"select": "y > 0.5"}]}
    spec = {"model": f"rate = 1\n{MODEL}", "observed": ["h", "k"], "recording": recording}
    (counts,) = yrep.prior(spec=spec, size=20, statistics={"t": statistic})["replicated"].values()
    near(counts, 20 * np.exp(-1.5))


def test_a_joint_row_has_the_cautions_of_its_outcomes(rng):
    fit = fit_with([1, 2], [3, 4], {"w": ("obs", [2, 3])})
    drawn = {name: ((*DRAWS, "obs"), rng.normal(size=(1, 9, 2))) for name in "hk"}
    (row,) = check(fit | {"posterior_predictive": xr.Dataset(drawn)}, "mean(h - k)", weights="w").pvalues
    assert row["note"].count("stands for all its records") == 1
