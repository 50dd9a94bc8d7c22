"""How outcomes and groups are coded or laid out must not change a score."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

import yrep
from fits import close, refused
from forecasting import column, forecast, log_mean, total
from models import bare_fit

RNG = np.random.default_rng(4)
B, RANKS = RNG.normal(0.3, 0.1, 50), np.array([0, 1, 2, 1])
RANKED = {"unit": "observation", "scores": ["ranked_probability"]}
ORDINAL = "y ~ ordered_logistic(b, [-0.5, 1])"


def ranked(codes, model):
    codes = np.array(codes)
    fit = bare_fit(codes[np.arange(9) % 3], {"b": B})
    return forecast(fit, {"y": codes[RANKS]}, model, RANKED, options={"n_rep": 20_000})


@pytest.mark.parametrize("codes", [[1, 2, 3], [10, 20, 50]])
@pytest.mark.parametrize(
    ("model", "cumulative"),
    [
        (ORDINAL, expit(np.array([-0.5, 1]) - B[:, None]).mean(axis=0)),
        ("y ~ categorical([0.2, 0.5, 0.3])", np.array([0.2, 0.7])),
    ],
)
def test_the_ranked_probability_score_is_over_the_categories(codes, model, cumulative):
    expected = ((cumulative - (RANKS[:, None] <= [0, 1])) ** 2).sum(axis=1)
    np.testing.assert_allclose(column(ranked(codes, model), "ranked_probability"), expected, atol=0.02)


def test_a_sum_over_categories_is_not_compared_with_one_over_whole_numbers():
    with refused("ranked probability scores are of different kinds"):
        yrep.compare({m: ranked([10, 20, 50], m) for m in (ORDINAL, "y ~ poisson(80 * b)")})
    assert yrep.compare({m: ranked([1, 2, 3], m) for m in (ORDINAL, "y ~ poisson(8 * b)")}).compare


@pytest.mark.parametrize(
    ("trained", "withheld"), [([1, 2, 2], [1, 1]), ([1, 1, 1], [1, 2]), ([-1, 1, 1], [1])]
)
def test_bernoulli_refuses_other_codes_on_either_side(trained, withheld):
    with refused("bernoulli cannot give the observed value"):
        forecast(bare_fit(np.array(trained), {"b": B}), {"y": withheld}, "y ~ bernoulli(b)")


def test_loo_blames_the_codes_of_a_bernoulli_outcome():
    with refused("Code the outcome as 0 and 1"):
        yrep.loo(bare_fit(np.array([1, 2, 2]), {"b": B}), spec={"model": "y ~ bernoulli(b)"})


@pytest.mark.parametrize("line", ["", "a[g] ~ normal(0, 1)\n"])
def test_text_never_shifts_an_index_that_counts_from_1(line):
    effects, test = RNG.normal(size=(50, 4)), {"y": [0.5, -1], "g": ["1", "3"]}

    def scored(first):
        data = {"g": np.arange(8) % 4 + first}
        fit = bare_fit(RNG.normal(size=8), {"a": (("a_dim_0",), effects)}, data=data)
        return column(forecast(fit, test, line + "y ~ normal(a[g], 1)"), "log")

    close(scored(0), log_mean(stats.norm.logpdf(test["y"], effects[:, [1, 3]])))
    with refused("`g` is text for the withheld records"):
        scored(1)


def test_an_effect_of_pairs_may_be_saved_with_its_dimensions_in_either_order():
    effects, g, k = RNG.normal(size=(50, 2, 3)), np.array(["p", "q", "r"]), np.array(["u", "v"])
    data = {"g": g[np.arange(6) % 3], "k": k[np.arange(6) // 3]}
    fit = bare_fit(RNG.normal(size=6), {"b": (("k", "g"), effects)}, data=data, coords={"g": g, "k": k})
    test = {"y": [0.5, -1], "g": ["r", "p"], "k": ["u", "v"]}
    result = forecast(fit, test, "b[g, k] ~ normal(0, 1)\ny ~ normal(b, 1)")
    close(column(result, "log"), log_mean(stats.norm.logpdf(test["y"], effects[:, [0, 1], [2, 0]])))


def test_the_sum_over_outcomes_does_not_pass_for_their_joint_density():
    model, test = "u ~ normal(b, 1)\nv ~ normal(u, 1)", {"u": [0.5, 1], "v": [0.1, 2]}
    fit = {"posterior": bare_fit(np.zeros(3), {"b": B})["posterior"]}
    result = forecast(fit, test, model, {"unit": "observation", "joint": "all"}, observed=["u", "v"])
    (row,) = (row for row in result.scores if (row["variable"], row["scope"]) == ("u/v", "joint"))
    assert "nothing of dependence between them" in row["note"]
    alone = forecast(fit, test, "u ~ normal(b, 1)", observed="u")
    assert "between them" not in total(alone)["note"]
