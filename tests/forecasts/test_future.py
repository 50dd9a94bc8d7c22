"""Forecasts of the future against the closed forms of an autoregression."""

import numpy as np
import pytest
from scipy import stats

from fits import close, refused
from forecasting import FUTURE, column, forecast, total
from models import bare_fit

MODEL = "y ~ normal(phi * lag(y, 1), 1)"
PAST, AHEAD = np.array([0.3, -0.2, 1.5, 2.0]), np.array([1.0, 1.8, 0.2, -0.4])
STEPS = np.arange(1, 5)
MEAN = 2 * 0.8**STEPS
COVARIANCE = 0.8 ** np.abs(STEPS[:, None] - STEPS) * (1 - 0.64 ** np.minimum(STEPS[:, None], STEPS)) / 0.36


def series(times=(1, 2, 3, 4), y=PAST):
    return bare_fit(y, {"phi": 0.8}, data={"t": np.array(times)})


def ahead(y=AHEAD, t=(5, 6, 7, 8), **others):
    return {"y": y, "t": np.array(t), **others}


def test_pointwise_scores_are_marginal_and_the_joint_one_factorises():
    result = forecast(series(), ahead(), MODEL, FUTURE, n_rep=20000)
    np.testing.assert_allclose(
        column(result, "log"), stats.norm.logpdf(AHEAD, MEAN, np.diag(COVARIANCE) ** 0.5), atol=0.03
    )
    np.testing.assert_allclose(column(result, "mean"), MEAN, atol=0.04)
    close(total(result, scope="joint")["total"], stats.multivariate_normal.logpdf(AHEAD, MEAN, COVARIANCE))
    assert column(result, "step").tolist() == [1, 2, 3, 4]
    assert set(column(result, "origin")) == {"4"}
    assert total(result, scope="joint")["se"] is None


def test_no_withheld_outcome_reaches_the_forecast():
    changed = AHEAD + np.array([50, -50, 50, 0])
    first, second = (forecast(series(), ahead(y), MODEL, FUTURE) for y in (AHEAD, changed))
    assert column(first, "q95").tolist() == column(second, "q95").tolist()
    assert column(first, "log")[-1] == column(second, "log")[-1]


def test_a_later_block_is_not_given_an_earlier_one():
    result = forecast(series(), ahead(half=list("aabb")), MODEL, FUTURE | {"joint": "half"}, n_rep=20000)
    halves = [slice(0, 2), slice(2, 4)]
    expected = [stats.multivariate_normal.logpdf(AHEAD[b], MEAN[b], COVARIANCE[b, b]) for b in halves]
    np.testing.assert_allclose(column(result, "log", "joint"), expected, atol=0.03)


def test_a_block_whose_first_outcome_is_missing_is_averaged_over_it():
    result = forecast(series(), ahead(np.append(np.nan, AHEAD[1:])), MODEL, FUTURE, n_rep=20000)
    expected = stats.multivariate_normal.logpdf(AHEAD[1:], MEAN[1:], COVARIANCE[1:, 1:])
    assert total(result, scope="joint")["total"] == pytest.approx(expected, abs=0.03)


def test_blocks_that_share_a_pass_do_not_see_each_other():
    y, block = np.random.default_rng(1).normal(size=9), np.array(list("abbcddeff"))
    model, heldout = "y ~ normal(phi * lag(y, 2), 1)", FUTURE | {"joint": "b", "horizon": 9}
    result = forecast(series(), ahead(y, range(5, 14), b=block), model, heldout, n_rep=20000)
    shocks = np.linalg.inv(np.eye(9) - 0.8 * np.eye(9, k=-2))
    mean, covariance = shocks[:, :2] @ (0.8 * PAST[2:]), shocks @ shocks.T
    expected = [
        stats.multivariate_normal.logpdf(y[b], mean[b], covariance[np.ix_(b, b)])
        for b in (block == each for each in "abcdef")
    ]
    np.testing.assert_allclose(column(result, "log", "joint"), expected, atol=0.03)


def test_a_lagged_new_effect_is_not_learnt_from_the_record_before():
    fit = bare_fit(PAST, {"u": (("k",), np.ones((4, 4)))}, n_draws=4, data={"t": STEPS}, coords={"k": STEPS})
    result = forecast(
        fit, ahead(), "u[t] ~ normal(0, 2)\ny ~ normal(u[t] + lag(u[t]), 1)", FUTURE, n_rep=20000
    )
    expected = stats.norm.logpdf(AHEAD, [1, 0, 0, 0], np.sqrt([5, 9, 9, 9]))
    np.testing.assert_allclose(column(result, "log"), expected, atol=0.03)
    fit = bare_fit(PAST, {"e": (("y_dim_0",), np.ones((4, 4)))}, n_draws=4, data={"t": STEPS})
    with refused("cannot carry on from training"):
        forecast(fit, ahead(), "e ~ normal(0, 2)\ny ~ normal(e + lag(e), 1)", FUTURE)


def test_a_joint_score_of_a_recorded_path_is_marked_as_approximate():
    result = forecast(series(y=PAST.round()), ahead(AHEAD.round()), MODEL, FUTURE, recording=[{"round": 1}])
    assert ["approximate" in total(result, scope=each)["note"] for each in ("pointwise", "joint")] == [
        False,
        True,
    ]


def test_weighted_rows_keep_their_own_steps():
    fit = bare_fit(PAST, {"b": 0.1}, data={"t": STEPS, "w": np.ones(4, int)})
    result = forecast(
        fit, ahead([1.0, 2, 3], [7, 5, 6], w=[2, 0, 1]), "y ~ normal(b * t, 1)", FUTURE, weights="w"
    )
    assert column(result, "step").tolist() == [2, 3, 3]
    close(column(result, "log"), stats.norm.logpdf([3, 1, 1], [0.6, 0.7, 0.7]))


def test_each_series_of_a_shuffled_panel_goes_on_from_its_own_end():
    order = [5, 0, 3, 7, 1, 6, 2, 4]
    data = {"t": np.tile([1, 2, 3, 4], 2)[order], "s": np.repeat(["u", "v"], 4)[order]}
    fit = bare_fit(np.append(PAST, -PAST)[order], {"phi": 0.8}, data=data)
    test = ahead(np.append(AHEAD, -AHEAD)[order], data["t"] + 4, s=data["s"])
    result = forecast(fit, test, MODEL, FUTURE | {"joint": "s"}, series="s")
    close(column(result, "log", "joint"), [stats.multivariate_normal.logpdf(AHEAD, MEAN, COVARIANCE)] * 2)
    assert total(result)["n_units"] == 4
    assert sorted(column(result, "id"))[:2] == ["u/5", "u/6"]


def test_a_missing_outcome_is_forecast_through_and_not_scored():
    y = np.array([1.0, np.nan, 0.2, -0.4])
    result = forecast(series(), ahead(y), MODEL, FUTURE | {"joint": None}, n_rep=20000)
    assert column(result, "log")[2] == pytest.approx(
        stats.norm.logpdf(0.2, MEAN[2], COVARIANCE[2, 2] ** 0.5), abs=0.03
    )
    assert "1 missing outcome" in total(result)["note"]
    with refused("does not factorise"):
        forecast(series(), ahead(y), MODEL, FUTURE)


def test_a_lagged_predictor_starts_from_the_training_records():
    fit = bare_fit(PAST, {"b": 2}, data={"t": [1, 2, 3, 4], "x": [0.0, 0, 0, 7]})
    heldout = FUTURE | {"known_ahead": "x"}
    result = forecast(fit, ahead(x=[1.0, 2, 3, 4]), "y ~ normal(b * lag(x), 1)", heldout)
    close(column(result, "log"), stats.norm.logpdf(AHEAD, [14, 2, 4, 6]))


@pytest.mark.parametrize(
    "times",
    [
        np.arange(1950, 1990, 5),
        np.round(2020 + np.arange(8) / 12, 3),
        np.arange("2020-01", "2020-09", dtype="M8[M]").astype("M8[ns]"),
        np.busday_offset("2024-01-02", np.arange(8)).astype("M8[ns]"),
        np.busday_offset("2024-01-04", np.arange(8)).astype("M8[ns]"),
    ],
)
def test_the_horizon_counts_steps(times):
    if times.dtype.kind == "M" and times[0] == np.datetime64("2024-01-02"):
        # Four weekdays in a row look daily, so the weekend is a gap.
        with refused("past the horizon"):
            forecast(series(times[:4]), ahead(t=times[4:]), MODEL, FUTURE)
    else:
        result = forecast(series(times[:4]), ahead(t=times[4:]), MODEL, FUTURE)
        assert column(result, "step").tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("fit", "test", "message"),
    [
        (series(), ahead(t=(4, 5, 6, 7)), "t 4 is not after the last training time, 4"),
        (series(), ahead(t=(5, 6, 7, 9)), "t 9 is past the horizon"),
        (series((1, 2, 4, 5)), ahead([1.0], [99]), "t 99 is past the horizon"),
        (series(), ahead([1.0, 2], (6, 7)), "skips a time"),
        (series(), ahead(t=(5, 5, 6, 7)), "tie within a series"),
        (series(y=[1, 2, 3, np.nan]), ahead(), "no `y` in its last training records"),
        (bare_fit(PAST, {"phi": 0.8}), ahead(), "`t` is unknown"),
    ],
)
def test_times_that_would_leak_or_mislead_are_refused(fit, test, message):
    with refused(message):
        forecast(fit, test, MODEL, FUTURE)


def test_only_predictors_that_are_known_ahead_are_read():
    model = "y ~ normal(phi * x + t, 1)"
    with refused("known_ahead"):
        forecast(series(), ahead(x=AHEAD + 1), model, FUTURE)
    result = forecast(series(), ahead(x=AHEAD + 1), model, FUTURE | {"known_ahead": ["x"]})
    close(column(result, "log"), stats.norm.logpdf(AHEAD, 0.8 * (AHEAD + 1) + STEPS + 4))


def test_a_model_with_lags_needs_the_unit_future():
    with refused("unit: future"):
        forecast(series(), ahead(), MODEL)
