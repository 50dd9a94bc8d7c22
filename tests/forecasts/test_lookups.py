"""A withheld record gets its own group's predictors and effect, however the files number the groups."""

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import yrep
from fits import refused
from forecasting import FUTURE, NEW_GROUPS, column, forecast, log_mean, total
from models import bare_fit

RNG = np.random.default_rng(8)
S = 40
MU, EFFECTS, Y = RNG.normal(1, 0.1, S), RNG.normal(size=(S, 3)), RNG.normal(1, 1, 4)
PLACES = RNG.normal(size=7)
K = np.exp(-np.abs(PLACES[:, None] - PLACES))
FROM_ONE = np.repeat([1, 2, 3], 2)
VARYING = "a[g] ~ normal(mu, 1)\ny ~ normal(a[g], 0.5)"
SPATIAL = "a[g] ~ multi_normal(0 * K[0], K)\ny ~ normal(mu + a, 0.5)"


def fit_with(data, dimension="a_dim_0", labels=None, constants=None, **parameters):
    parameters = {"mu": MU, "a": ((dimension,), EFFECTS), **parameters}
    coords = {dimension: labels} if labels else {}
    fit = bare_fit(np.arange(6.0), parameters, n_draws=S, coords=coords, data=data)
    for name, values in (constants or {}).items():
        dims = [f"{name}_dim_{i}" for i in range(np.ndim(values))]
        fit["constant_data"] = fit["constant_data"].assign({name: (dims, values)})
    return fit


def joint_scores(g, means, shared=1.0):
    """`means` is (draws, records), and the groups are in the order of their first records."""
    blocks = [np.asarray(g) == each for each in dict.fromkeys(g)]
    laws = [stats.multivariate_normal(cov=shared + 0.25 * np.eye(at.sum())) for at in blocks]
    return [log_mean(law.logpdf(Y[at] - means[:, at])) for law, at in zip(laws, blocks, strict=True)]


def agree(result, expected):
    np.testing.assert_allclose(column(result, "log", "joint"), expected, atol=0.01)


@pytest.mark.parametrize("written", ["u", "u[g]"])
def test_an_array_over_the_groups_is_looked_up_by_group(written):
    u, g = np.array([0.1, 0.2, 0.3, -2, 2]), [5, 4, 4, 5]
    fit = fit_with({"g": FROM_ONE}, constants={"u": u[:3]})
    model = VARYING.replace("mu", f"mu + {written}")
    result = forecast(fit, {"y": Y, "g": g, "u": u}, model, NEW_GROUPS)
    agree(result, joint_scores(g, MU[:, None] + u[np.array(g) - 1]))
    with refused("`u` has no value for the g 4, 5"):
        forecast(fit, {"y": Y, "g": g}, model, NEW_GROUPS)


def test_a_vector_of_components_is_not_taken_for_the_levels():
    m = RNG.normal(size=4)
    fit = fit_with({"g": FROM_ONE}, constants={"m": m}, r=(("a_dim_0", "k"), np.zeros((S, 3, 4))))
    model = f"r[g] ~ multi_normal(m, {np.eye(4).tolist()})\ny ~ normal(r[g, 1], 0.5)"
    agree(
        forecast(fit, {"y": Y, "g": [4] * 4}, model, NEW_GROUPS), joint_scores([4] * 4, np.full((S, 4), m[1]))
    )


def test_effects_whose_groups_are_their_last_dimension():
    fit = fit_with({"g": FROM_ONE - 1}, z=(("k", "site"), np.zeros((S, 2, 3))))
    model, g = "z[g] ~ normal(0, 1)\ny ~ normal(mu + z[g, 0] + z[g, 1], 0.5)", [3, 4, 3, 4]
    agree(forecast(fit, {"y": Y, "g": g}, model, NEW_GROUPS), joint_scores(g, MU[:, None] + 0 * Y, 2))


def test_an_index_beside_the_labels():
    fit, model = fit_with({"g_idx": FROM_ONE - 1}, "g", list("cab")), VARYING.replace("(a[g]", "(a[g_idx]")
    test = {"y": Y, "g": list("zyzy"), "g_idx": [3, 4, 3, 4]}
    agree(forecast(fit, test, model, NEW_GROUPS), joint_scores(test["g"], MU[:, None] + 0 * Y))
    with refused("the g a, c has another `g_idx`"):
        forecast(fit, {"y": Y, "g": list("aacc"), "g_idx": [0, 0, 1, 1]}, model)
    with refused("reaches the effect of a new g"):
        forecast(
            fit, test | {"rival": list("yzyz")}, VARYING.replace("a[g],", "a[g] - a[rival],"), NEW_GROUPS
        )


def test_a_fit_that_numbered_its_own_groups():
    fit, test = fit_with({"g": FROM_ONE + 1}), {"y": Y, "g": [1] * 4}
    agree(forecast(fit, test, VARYING, NEW_GROUPS), joint_scores([1] * 4, MU[:, None] + 0 * Y))
    for model in ("y ~ normal(a[g], 0.5)", "b[g] = 2 * a[g]\ny ~ normal(b, 0.5)"):
        with refused("another group's effect"):
            forecast(fit, test, model, NEW_GROUPS, index_base=1)


def given(new, old):
    """The weights of the conditional mean, and the variance."""
    weights = np.linalg.solve(K[np.ix_(old, old)], K[old, new])
    return weights, K[new, new] - weights @ K[old, new]


@pytest.mark.parametrize(("labels", "new"), [([1, 3, 7], 2), ([1, 2, 3], 7), (None, 4)])
def test_numbered_sites_in_a_matrix_without_labels(labels, new):
    sites = np.array(labels or [1, 2, 3])
    fit = fit_with({"g": np.repeat(sites, 2)}, "site" if labels else "a_dim_0", labels, {"K": K})
    weights, variance = given(new - 1, sites - 1)
    result = forecast(fit, {"y": Y, "g": [new] * 4}, SPATIAL, NEW_GROUPS)
    agree(result, joint_scores([new] * 4, (MU + EFFECTS @ weights)[:, None] + 0 * Y, variance))


def test_loo_integrates_a_site_given_the_others():
    effects = 0.1 * EFFECTS + [-0.5, 1.5, 3.5]
    fit = fit_with({"g": FROM_ONE}, constants={"K": K[:3, :3]}, a=(("a_dim_0",), effects))
    expected = []
    for site in range(3):
        others = np.delete(np.arange(3), site)
        weights, variance = given(site, others)
        residuals = np.arange(6.0)[site + 1 == FROM_ONE] - (MU + effects[:, others] @ weights)[:, None]
        # The weights are so even that smoothing leaves their harmonic mean.
        expected.append(
            -log_mean(-stats.multivariate_normal(cov=variance + 0.25 * np.eye(2)).logpdf(residuals))
        )
    result = yrep.loo(fit, by="g", spec={"model": SPATIAL})
    np.testing.assert_allclose(column(result, "log", "joint"), expected, atol=0.05)


def test_loo_by_the_dimension_that_an_index_stands_for():
    fit = fit_with({"g_idx": FROM_ONE - 1, "rival": FROM_ONE % 3}, "g", list("abc"))

    def scores(by, model):
        return column(yrep.loo(fit, by=by, spec={"model": model}), "log", "joint")

    expected = scores("g_idx", VARYING.replace("[g]", "[g_idx]"))
    for by in ("g", "g_idx"):
        np.testing.assert_allclose(scores(by, VARYING.replace("(a[g]", "(a[g_idx]")), expected)
    with refused("reaches the effect of another group"):
        scores("g", VARYING.replace("a[g],", "a[g] - a[rival],"))


def test_loo_keeps_no_effect_that_lies_behind_a_new_one():
    data = {"room": np.arange(1, 7), "g": FROM_ONE}
    fit = fit_with(data, c=(("c_dim_0",), np.zeros((S, 6))))
    with refused("`a` has values for single groups"):
        yrep.loo(fit, by="g", spec={"model": "c[room] ~ normal(a[g], 1)\ny ~ normal(c, 1)"})


def test_the_labels_of_a_fit_without_data_are_its_trained_groups():
    fit, data = fit_with({}, "g", list("abc")), {"y": np.arange(6.0), "g": list("aaabbb")}
    test = {"y": Y, "g": ["c"] * 4}
    agree(forecast(fit, test, VARYING, NEW_GROUPS, data), joint_scores(test["g"], MU[:, None] + 0 * Y))
    with refused("trained on the g c"):
        forecast({"posterior": fit["posterior"]}, test, VARYING, NEW_GROUPS, data)


def test_a_label_that_training_lacks_is_noted():
    fit, model = fit_with({"arm": np.array(["drug", "none"] * 3)}), 'y ~ normal(mu * (arm == "drug"), 1)'
    result = forecast(fit, {"y": Y, "arm": ["Drug", "drug", "none", "none"]}, model)
    assert "no training record has the arm Drug" in total(result)["note"]


def test_limits_that_only_the_test_file_has():
    fit, steps = fit_with({"t": np.arange(6)}), [{"censor": {"upper": "top"}}]
    test = {"y": [0.5, 2], "top": [3, 2], "t": [6, 7]}
    result = forecast(fit, test, "y ~ normal(mu, 1)", recording=steps)
    expected = [log_mean(stats.norm.logpdf(0.5, MU)), log_mean(stats.norm.logsf(2, MU))]
    np.testing.assert_allclose(column(result, "log"), expected)
    assert "the training records lack `top`" in total(result)["note"]
    with refused("would read `top`"):
        forecast(fit, test, "y ~ normal(mu, 1)", FUTURE, recording=steps)


def test_a_simulator_sees_nothing_that_was_withheld(tmp_path):
    (tmp_path / "code.py").write_text(
        "import numpy as np\n"
        "def simulate(parameters, data, rng):\n"
        "    return np.nan_to_num(data['y']) + data.get('later', 0) + data['x']\n"
    )
    test = {"y": Y, "t": [6, 7, 8, 9], "later": Y, "x": [1, 2, 3, 4]}
    heldout = FUTURE | {"scores": ["crps"], "joint": None, "known_ahead": "x"}
    simulate = {"python": f"{tmp_path / 'code.py'}:simulate"}
    result = forecast(
        fit_with({"t": np.arange(6)}), test, None, heldout, None, {"allow_code": True}, simulate=simulate
    )
    np.testing.assert_allclose(column(result, "crps"), np.abs(Y - test["x"]))


def test_the_whole_table_is_no_test_file():
    y = RNG.normal(size=12)
    with refused("6 of 12 rows are copies"):
        forecast(bare_fit(y[:6], {"mu": 0}), {"y": y.round(12)}, "y ~ normal(mu, 1)")


def test_a_stored_forecast_whose_labels_are_in_another_column():
    draws = xr.Dataset(
        {"y": (("chain", "draw", "obs"), RNG.normal(size=(1, S, 4)))}, {"obs": [20, 21, 22, 23]}
    )
    fit = fit_with({}) | {"predictions": draws}
    assert total(forecast(fit, {"y": Y, "row": [20, 21, 22, 23]}), "crps")["n_units"] == 4
    with refused("`row` has the labels of obs in predictions/y, in another order"):
        forecast(fit, {"y": Y, "row": [21, 20, 22, 23]})


def test_a_stored_density_that_may_be_of_the_training_records():
    fit = bare_fit(Y + 1, {"log_lik": (("log_lik_dim_0",), -np.ones((S, 4)))}, n_draws=S)
    result = forecast(fit, {"y": Y}, None, {"unit": "observation", "log_likelihood": "log_lik"})
    assert "as long as the training records" in total(result)["note"]


@pytest.mark.parametrize("names", [["c", "a", "b", "new"], [1, 2, 3, 0], [30, 10, 20, 1]])
@pytest.mark.parametrize(
    ("own", "used"),
    [("g", "a"), ("g", "a[g]"), ("g", "a[g_idx]"), ("g_idx", "a[g_idx]"), ("g_idx", "a"), ("g_idx", "a[g]")],
)
def test_labels_in_the_test_file_serve_a_model_of_pymc_positions(names, own, used):
    fit = fit_with({"g_idx": FROM_ONE - 1}, "g", names[:3])
    model = f"a[{own}] ~ normal(mu, 1)\ny ~ normal({used}, 0.5)"
    at = [2, 0, 2, 1]
    known = {"y": Y, "g": [names[i] for i in at]}
    expected = log_mean(stats.norm.logpdf(Y, EFFECTS[:, at], 0.5))
    np.testing.assert_allclose(column(forecast(fit, known, model), "log"), expected)
    later = forecast(fit, known | {"t": [1, 2, 3, 4]}, model, FUTURE | {"known_ahead": ["g"]})
    np.testing.assert_allclose(column(later, "log"), expected)
    new = {"y": Y, "g": [names[3]] * 4}
    agree(forecast(fit, new, model, NEW_GROUPS), joint_scores(new["g"], np.tile(MU[:, None], 4)))
    with refused("was trained on the g"):
        forecast(fit, known, model, NEW_GROUPS)
    with refused("was not trained on the g"):
        forecast(fit, new, model)


def test_labels_do_not_stand_for_positions_that_are_used_as_numbers():
    fit = fit_with({"g_idx": FROM_ONE - 1}, "g", [1, 2, 3])
    with refused("lacks the predictor `g_idx`"):
        forecast(fit, {"y": Y, "g": [1, 2, 3, 1]}, "y ~ normal(a[g_idx] + (g_idx == 1), 0.5)")


@pytest.mark.parametrize("labels", [[2, 0, 1], [3, 1, 2], [1, 2, 3], [30, 10, 20]])
def test_index_base_is_of_the_positions_and_not_of_the_labels_that_they_stand_for(labels):
    def fit(names):
        return fit_with({"g_idx": FROM_ONE - 1}, "g", names)

    spec = {"model": VARYING, "index_base": 0}
    result = forecast(fit(labels), {"y": Y[:3], "g": labels}, **spec)
    np.testing.assert_allclose(column(result, "log"), log_mean(stats.norm.logpdf(Y[:3], EFFECTS, 0.5)))
    numbers, letters = (yrep.loo(fit(names), spec=spec, by="g") for names in (labels, list("abc")))
    assert total(numbers, scope="joint")["total"] == pytest.approx(total(letters, scope="joint")["total"])


def test_a_trained_group_that_finds_no_effect_is_not_new():
    with refused("does not index the saved dimension"):
        forecast(fit_with({"g": 10 * FROM_ONE}), {"y": Y[:2], "g": [10, 30]}, VARYING)
