"""Preprocessing, stored forecasts, and the leaks that are refused."""

import numpy as np
import pytest
import scoringrules
import xarray as xr
from scipy import stats

from fits import DRAWS, close, refused, run, save
from forecasting import NEW_GROUPS, column, forecast, log_mean, total
from models import bare_fit

RNG = np.random.default_rng(9)
X, Y, G = RNG.normal(5, 2, 12), RNG.normal(size=12), np.repeat(["a", "b", "c"], 4)
B = RNG.normal(1, 0.1, 50)
TEST = {"y": np.array([0.5, -1, 2]), "x": np.array([9.0, 11, 20]), "g": ["b", "b", "c"], "obs": [22, 20, 21]}


def regression(**parameters):
    return bare_fit(Y, {"b": B, **parameters}, data={"x": X, "g": G}, coords={"obs": np.arange(12) + 5})


@pytest.mark.parametrize(
    ("expression", "values"),
    [
        ("standardize(x)", (TEST["x"] - X.mean()) / X.std()),
        ("center(log(x))", np.log(TEST["x"]) - np.log(X).mean()),
        ("(x - mean(x)) / sd(x)", (TEST["x"] - X.mean()) / X.std(ddof=1)),
        ("qcut(x, 2)", np.ones(3)),
        ("(x - mean(x, by=g))", TEST["x"] - X.reshape(3, 4).mean(axis=1)[[1, 1, 2]]),
    ],
)
def test_preprocessing_takes_the_training_constants(expression, values):
    result = forecast(regression(), TEST, f"y ~ normal(b * {expression}, 2)")
    close(column(result, "log"), log_mean(stats.norm.logpdf(TEST["y"], B[:, None] * values, 2)))


def test_preprocessing_without_the_training_column_is_refused():
    with refused("constants from the training records"):
        forecast(bare_fit(Y, {"b": B}), TEST, "y ~ normal(b * standardize(x), 2)")


def test_values_saved_for_as_many_training_records_are_not_taken_for_the_withheld():
    fit = bare_fit(Y[:3], {"mu": (("mu_dim_0",), np.ones((5, 3)))}, data={"x": X[:3]}, dims=("y_dim_0",))
    with refused("training records only"):
        forecast(fit, TEST, "y ~ normal(mu, 1)")
    with refused("lacks the predictor `x`"):
        forecast(fit, {"y": TEST["y"]}, "y ~ normal(x, 1)")


def test_a_table_of_groups_serves_the_withheld_records():
    groups = {"g": ["a", "b", "c", "p"], "size": [1.0, 2, 3, 4]}
    import pandas as pd

    result = forecast(
        regression(), {"y": [1.0], "g": ["p"]}, "y ~ normal(b * size, 1)", NEW_GROUPS, pd.DataFrame(groups)
    )
    close(column(result, "log"), [log_mean(stats.norm.logpdf(1, 4 * B))])


def test_a_row_with_a_weight_is_that_many_records():
    fit = bare_fit(Y, {"b": B}, data={"n": np.ones(12)})
    result = forecast(fit, {"y": [1.0, 2], "n": [2, 1]}, "y ~ normal(b, 1)", weights="n")
    close(column(result, "log"), log_mean(stats.norm.logpdf([1, 1, 2], B[:, None])))


def test_selected_records_are_scored_given_their_selection():
    fit = bare_fit(np.abs(Y), {"b": B})
    result = forecast(
        fit, {"y": [1.0, 2]}, "y ~ normal(b, 1)", recording=[{"select": "y > 0"}], population=99
    )
    close(column(result, "log"), log_mean(stats.truncnorm.logpdf([1, 2], -B[:, None], np.inf, B[:, None])))


def test_categories_are_coded_as_in_training():
    for y, test, codes in (([1, 2, 3], [2], [1]), ([0, 1, 2], [2], [2])):
        fit = bare_fit(y, {"p": (("k",), np.array([[0.2, 0.3, 0.5]]))})
        close(column(forecast(fit, {"y": test}, "y ~ categorical(p)"), "log"), np.log([0.2, 0.3, 0.5])[codes])


def test_the_model_is_verified_on_the_training_records():
    fit = bare_fit(Y, {"b": B}, stats.norm.logpdf(Y, B[:, None] * X), data={"x": X})
    assert forecast(fit, TEST, "y ~ normal(b * x, 1)").fits[0].account["verified"]
    with refused("not the model that was fitted"):
        forecast(fit, TEST, "y ~ normal(b * x, 3)")


@pytest.mark.parametrize(
    ("test", "heldout", "spec", "message"),
    [
        (TEST | {"obs": [22, 7, 9]}, None, {"id": "obs"}, "trained on the withheld obs 7, 9"),
        (TEST | {"obs": [22, 7, 9]}, None, {}, "trained on the withheld obs 7, 9"),
        (TEST | {"obs": [22, 22, 21]}, None, {"id": "obs"}, "more than one row has the obs 22"),
        ({"y": Y, "x": X}, None, {}, "12 of 12 rows are copies"),
        (TEST, NEW_GROUPS, {}, "trained on the g b, c"),
        (TEST | {"g": list("bpq")}, {"unit": "observation", "by": "g"}, {}, "not trained on the g p, q"),
        (TEST, {"scores": "log"}, {}, "does not say what is withheld"),
        (TEST, {"unit": "group"}, {}, "needs `by`"),
        ({"x": X}, None, {}, "no column `y`"),
        ({"y": X + 1, "x": X + 1}, None, {}, "copy of the withheld"),
    ],
)
def test_leaks_are_refused(test, heldout, spec, message):
    with refused(message):
        forecast(regression(), test, "y ~ normal(b * x, 1)", heldout, **spec)


def test_a_new_group_cannot_borrow_an_effect_through_its_index():
    a = (("g",), RNG.normal(size=(50, 3)))
    fit = bare_fit(Y, {"a": a}, data={"g_idx": np.repeat([0, 1, 2], 4)}, coords={"g": list("abc")})
    with refused("borrow the trained effects of g_idx 0, 1"):
        forecast(
            fit, {"y": [1.0, 2], "g": ["p", "q"], "g_idx": [0, 1]}, "y ~ normal(a[g_idx], 1)", NEW_GROUPS
        )


def test_unseen_groups_show_in_a_column_that_the_model_does_not_read():
    a = (("g",), RNG.normal(size=(50, 3)))
    fit = bare_fit(Y, {"a": a}, data={"g_idx": np.repeat([0, 1, 2], 4)}, coords={"g": list("abc")})
    with refused("not trained on the G p, q"):
        forecast(fit, {"y": [1.0, 2], "G": ["p", "q"], "g_idx": [0, 1]}, "y ~ normal(a[g_idx], 1)")


def test_outcomes_of_few_values_are_not_taken_for_copies():
    for trained in ([0, 1], [0, 1] * 10):
        result = forecast(bare_fit(trained, {"p": 0.5}), {"y": [0, 1] * 5}, "y ~ bernoulli(p)")
        assert "copies" not in total(result)["note"]


def test_a_few_copies_of_training_rows_get_a_note():
    result = forecast(regression(), {"y": [Y[3], 1, 2], "x": [X[3], 1, 3]}, "y ~ normal(b * x, 1)")
    assert "1 of 3 rows are copies of training records (0)" in total(result)["note"]


def test_an_index_whose_base_decides_whether_a_group_is_new_is_refused():
    fit = bare_fit(Y, {"a": (("a_dim_0",), RNG.normal(size=(50, 3)))})
    arguments = fit, {"y": [1.0], "g": [3]}, "a[g] ~ normal(0, 1)\ny ~ normal(a, 1)", NEW_GROUPS
    with refused("index_base"):
        forecast(*arguments)
    with refused("trained on the g 3"):
        forecast(*arguments, index_base=1)
    assert total(forecast(*arguments, index_base=0))["total"] == pytest.approx(
        stats.norm.logpdf(1, 0, 2**0.5), abs=0.01
    )


def test_what_the_files_cannot_show_is_recorded():
    heldout = {"unit": "observation", "rationale": "New visits."}
    account = forecast(bare_fit(Y, {"b": B}), TEST, "y ~ normal(b * x, 1)", heldout).fits[0].account
    assert "there is no `id`" in account["not_verified"][0]
    assert (account["training"], account["rationale"]) == ("12 records.", "New visits.")
    assert "x" in account["allowed"]


def stored(draws, ids=(20, 21, 22), **others):
    variables = {name: ((*DRAWS, "obs"), values[None]) for name, values in {"y": draws, **others}.items()}
    return regression() | {"predictions": xr.Dataset(variables, {"obs": list(ids)})}


DRAWN = RNG.normal([0, 10, 20], 1, (50, 3))


def test_a_stored_forecast_is_joined_by_label():
    result = forecast(stored(DRAWN), TEST, id="obs")
    assert column(result, "id").tolist() == ["22", "20", "21"]
    forms = [scoringrules.crps_ensemble(TEST["y"], DRAWN.T[[2, 0, 1]], estimator=e) for e in ("nrg", "fair")]
    assert any(np.allclose(column(result, "crps"), each) for each in forms)
    assert "no log score" in total(result, "crps")["note"]


@pytest.mark.parametrize(
    ("test", "heldout", "message"),
    [
        (TEST | {"obs": [22, 20, 30]}, {}, "no forecast of the obs 30"),
        ({"y": [1.0, 2], "obs": [20, 21]}, {}, "no row has the forecast obs 22"),
        ({"y": [1.0, 2]}, {}, "has 3 records, and data has 2"),
        (TEST, {"scores": ["log"]}, "(?s)no log score.*crps"),
        (TEST, {"forecast": "z"}, "no draws of `z`"),
    ],
)
def test_a_stored_forecast_is_never_scored_on_other_records(test, heldout, message):
    with refused(message):
        forecast(stored(DRAWN), test, heldout={"unit": "observation", **heldout})


def test_stored_predictors_catch_rows_in_another_order():
    fit = stored(DRAWN, range(3)) | {"predictions_constant_data": xr.Dataset({"x": ("obs", [11.0, 9, 20])})}
    with refused("`x` is not what the forecast was made for"):
        forecast(fit, {"y": TEST["y"], "x": TEST["x"]})


@pytest.mark.parametrize("bare", ["y", "ll"])
def test_a_variable_without_labels_has_the_order_of_the_one_beside_it(bare):
    arrays = {"y": DRAWN[None], "ll": np.random.default_rng(1).normal([-1, -2, -3], 0.5, (1, 50, 3))}
    dims = {name: ("chain", "draw", f"{name}_dim_0" if name == bare else "obs") for name in arrays}
    predictions = xr.Dataset({name: (dims[name], arrays[name]) for name in arrays}, {"obs": [20, 21, 22]})
    heldout = {"unit": "observation", "log_likelihood": "ll"}
    result = forecast(stored(DRAWN) | {"predictions": predictions}, TEST, heldout=heldout)
    close(column(result, "log"), log_mean(arrays["ll"][0])[[2, 0, 1]])
    close(column(result, "mean"), DRAWN.mean(axis=0)[[2, 0, 1]])


def test_a_stored_density_gives_pointwise_and_joint_scores():
    logs = RNG.normal(-2, 0.5, (50, 3))
    heldout = {"unit": "observation", "log_likelihood": "ll", "joint": "g"}
    for fit in (
        stored(DRAWN, ll=logs),
        stored(DRAWN, ll=logs) | {"predictions": stored(logs)["predictions"].rename(y="ll")},
    ):
        result = forecast(fit, TEST, heldout=heldout)
        close(column(result, "log"), log_mean(logs)[[2, 0, 1]])
        close(
            column(result, "log", "joint"), log_mean(np.column_stack([logs[:, 2] + logs[:, 0], logs[:, 1]]))
        )


def test_stored_counts_have_a_log_score_only_if_each_outcome_was_drawn():
    counts = RNG.poisson(1, (50, 3))
    result = forecast(stored(counts), {"y": [0, 1, 2]})
    close(column(result, "log"), np.log((counts == [0, 1, 2]).mean(axis=0)))
    with refused("no draw equals the outcome of 2"):
        forecast(stored(counts), {"y": [0, 1, 30]}, heldout={"unit": "observation", "scores": "log"})


def test_the_monte_carlo_error_matches_the_spread_over_fits():
    rows = []
    for _ in range(40):
        # Each draw stands four times over, as in a sticky chain.
        fit = bare_fit(Y, {"b": np.repeat(RNG.normal(size=160), 4)})
        rows.append(
            total(
                forecast(fit, {"y": [1.5, 2]}, "y ~ normal(b, 1)", {"unit": "observation", "scores": "log"})
            )
        )
    assert np.mean([row["mcse"] for row in rows]) == pytest.approx(
        np.std([row["total"] for row in rows]), rel=0.3
    )


def test_a_forecast_that_is_chunked_by_draw_scores_the_same(tmp_path, monkeypatch):
    expected = forecast(stored(DRAWN), TEST).pointwise.column("crps")
    groups = stored(DRAWN)
    groups["predictions"]["y"].encoding = {"chunksizes": (1, 1, 3), "zlib": True}
    monkeypatch.setattr("yrep.inputs.by_record.MAX_BAND_BYTES", 100)
    assert forecast(save(groups, tmp_path / "f.nc"), TEST).pointwise.column("crps") == expected


def test_a_predictor_in_a_list_is_not_taken_for_an_index():
    fit = bare_fit(np.arange(4.0), {"b": (("k",), np.ones((4, 2)))}, n_draws=4, data={"x": [0.0, 0, 1, 1]})
    result = forecast(fit, {"y": [1.0, 2], "x": [2.0, 0.5]}, "y ~ normal([1, x] @ b, 1)")
    np.testing.assert_allclose(column(result, "log"), stats.norm.logpdf([1, 2], [3, 1.5]))


def test_a_first_column_that_shuffles_the_row_numbers_is_only_a_column():
    result = forecast(bare_fit(np.arange(5.0, 9), {"mu": 0}), {"y": [2, 0, 1]}, "y ~ normal(mu, 1)")
    np.testing.assert_allclose(column(result, "log"), stats.norm.logpdf([2, 0, 1]))


def test_a_stored_density_cannot_be_weighted():
    fit = bare_fit(np.arange(4.0), {"ll": (("k",), np.zeros((4, 3)))}, n_draws=4, data={"w": np.ones(4, int)})
    heldout = {"unit": "observation", "log_likelihood": "ll"}
    with refused("one value for a row"):
        forecast(fit, {"y": [1.0, 2, 3], "w": [1, 5, 1]}, None, heldout, weights="w")


@pytest.mark.parametrize("model", ["", "model: y ~ normal(b * x, 1)\n"])
def test_a_pipe_gets_the_scores_of_a_full_run(tmp_path, model):
    save(regression() if model else stored(DRAWN), tmp_path / "fit.nc")
    (tmp_path / "test.csv").write_text("y,x,obs\n0.5,9,22\n-1,11,20\n2,20,21\n")
    spec = tmp_path / "spec.yaml"
    spec.write_text(f"{model}id: obs\nheldout: {{unit: observation}}\n")
    command = ["heldout", tmp_path / "fit.nc", "--test", tmp_path / "test.csv", "-s", spec]
    assert "median" in run(*command, "--format", "table", "-o", tmp_path / "out").stdout
    assert run(*command).stdout == (tmp_path / "out/scores.csv").read_text()
    assert "median" in run(*command, "--format", "table").stdout
    assert run(*command, "--fail-below", "0.5").returncode == 1
    spec.write_text(spec.read_text() + "statistics: [mean(absent)]\n")
    assert "absent" in run(*command).stderr
