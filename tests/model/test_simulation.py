import numpy as np
import pytest
from scipy import special, stats

import yrep
from fits import check, close, fit_of, refused, row, sides
from models import bare_fit, near, simulate

G = np.array([2, 0, 0, 1, 2, 2])
HIERARCHY = """
y ~ normal(mu, 1e-9)
mu = a + slope * x
a[g] = m + tau * z
z[g] ~ normal(0, 1)
"""


@pytest.fixture
def grouped(rng):
    z = rng.normal(size=(50, 3))
    parameters = {"m": 10, "tau": 2, "slope": 1, "z": (("level",), z), "a": (("level",), 10 + 2 * z)}
    return bare_fit(np.zeros(6), parameters, n_draws=50, data={"g": G, "x": np.arange(6.0)})


def test_one_data_set_for_each_joint_draw_with_effects_kept(grouped):
    expected = grouped["posterior"]["a"].values[0][:, G] + np.arange(6)
    np.testing.assert_allclose(simulate(grouped, HIERARCHY, 50), expected, atol=1e-7)
    np.testing.assert_allclose(simulate(grouped, HIERARCHY, 100), np.repeat(expected, 2, axis=0), atol=1e-7)


@pytest.mark.parametrize("name", ["z", "a"])
def test_effects_are_redrawn_once_for_each_group(grouped, name):
    effects = simulate(grouped, HIERARCHY, regenerate=[name]) - np.arange(6) - 10
    np.testing.assert_allclose(effects[:, 0], effects[:, 5], atol=1e-7)
    near(effects[:, [0, 1, 3]], 0)
    near(effects[:, [0, 1, 3]] ** 2, 4)
    near(effects[:, 0] * effects[:, 1], 0)


def test_the_observed_side_keeps_the_saved_effects(grouped):
    saved = grouped["posterior"]["a"].values[0]
    del grouped["posterior"]["z"]
    observed, replicated = sides(grouped, "max(abs(y - mu))", model=HIERARCHY, regenerate=["a"])
    close(observed, np.abs(saved[:, G] + np.arange(6)).max(axis=1).mean())
    assert replicated.max() < 1e-7
    with refused("no draws of `z`"):
        check(grouped, "sd(z)", model=HIERARCHY, regenerate=["a"])


def test_what_follows_from_a_regenerated_variable_is_redrawn_too():
    model = "m ~ normal(100, 1)\nb[g] ~ normal(m, 1)\ny ~ normal(b, 1)"
    fit = bare_fit(np.zeros(6), {"m": 0, "b": (("level",), np.zeros((1, 3)))}, data={"g": G})
    values = simulate(fit, model, regenerate=["m"]) - 100
    near(values[:, [0]] * values[:, [0, 4, 1]], [3, 2, 1])


def test_the_output_says_what_was_kept_and_redrawn(grouped):
    (fit,) = check(grouped, "mean", model=HIERARCHY, regenerate=["a"]).fits
    assert fit.reference == "simulated posterior replicates, regenerating a"
    assert "m, slope, tau" in fit.account["kept"]
    assert "z, once for each g" in fit.account["redrawn"]
    assert "plug-in" in row(bare_fit([0], {"m": 0}), "mean", model="y ~ normal(m, 1)")["reference"]


def test_replicates_depend_on_the_seed_and_on_nothing_else(rng):
    fit = bare_fit(np.zeros(3000), {"m": rng.normal(size=300)})

    def maxima(statistics=("max",), model="y ~ normal(m, 1)", **options):
        return yrep.posterior(fit, spec={"model": model}, statistics=statistics, **options)["replicated"][
            "max"
        ]

    first = maxima(jobs=1)
    assert len(set(first)) == 300
    for other in (
        maxima(jobs=3),
        maxima(["max", "e=mean(y - m, by=obs)"]),
        maxima(model="u ~ normal(0, 1)\ny ~ normal(m, 1)"),
    ):
        assert first.tolist() == other.tolist()
    assert not (first == maxima(seed=1)).any()


def test_group_level_predictors_and_nested_groups():
    county, state = np.array([0, 0, 1, 2, 2, 3]), np.array([0, 0, 0, 1, 1, 1])
    model = "s[state] ~ normal(0, 3)\nc[county] ~ normal(s + k * u, 2)\ny ~ normal(c, 1)"
    data = {"county": county, "state": state, "u": county * 10.0}
    values = simulate(None, f"k = 2\n{model}", command=yrep.prior, data=data) - 20 * county
    near(values, 0)
    near(values[:, [0]] * values[:, :4], [14, 13, 9, 0])
    with refused("`u` varies within the groups of county"):
        simulate(None, f"k = 2\n{model}", command=yrep.prior, data=data | {"u": np.arange(6.0)})


@pytest.mark.parametrize(
    "lines",
    [
        "r[g] ~ multi_normal([1, 2], [[4, 3], [3, 9]])",
        "r[g] ~ multi_normal([1, 2], sd=[2, 3], corr=[[1, 0.5], [0.5, 1]])",
        "z[g] ~ normal([0, 0], 1)\nr[g] = [1, 2] + cholesky([[4, 3], [3, 9]]) @ z",
        "z[g] ~ normal([0, 0], 1)\nr[g] = [1, 2] + diag([2, 3]) @ [[1, 0], [0.5, sqrt(0.75)]] @ z",
    ],
)
@pytest.mark.parametrize("mean", ["r[g, 0] + r[g, 1] * x", "[1, x] @ r[g]"])
def test_correlated_effects(lines, mean):
    data = {"g": ["p", "p", "q"], "x": [0, 1, 1]}
    values = simulate(None, f"{lines}\ny ~ normal({mean}, 1e-9)", command=yrep.prior, data=data) - [1, 3, 3]
    near(values, 0)
    near(values[:, [0]] * values, [4, 7, 0])
    near(values[:, 1] ** 2, 19)


@pytest.mark.parametrize(
    "line", ["r[g] = m + s * z", "r[g] ~ normal(m + s, 1e-9)", "r[g] ~ multi_normal(m + s, S)"]
)
def test_as_many_groups_as_components(line):
    shapes = {
        "z": np.ones((3, 3)),
        "r": np.tile([2.0, 12, 103], (3, 1)),
        "m": [1, 2, 3],
        "s": [1, 10, 100],
        "S": 1e-18 * np.eye(3),
    }
    saved = {
        k: (tuple(f"{k}_dim_{i}" for i in range(np.ndim(v))), np.array([v], float)) for k, v in shapes.items()
    }
    model = f"z[g] ~ normal(1, 1e-9)\n{line}\ny ~ normal(r[g, 2], 1e-9)"
    values = simulate(bare_fit(np.zeros(6), saved, data={"g": G}), model, 2, regenerate="r")
    np.testing.assert_allclose(values, 103, atol=1e-5)


def test_a_level_without_records_has_no_group_level_predictor():
    fit = bare_fit([0.0, 0, 0], {"a": (("level",), [[1.0, 50, 3]])}, data={"g": [0, 2, 2], "u": [1, 3, 3]})
    observed, replicated = sides(
        fit, "mean(a)", model="a[g] ~ normal(u, 1e-9)\ny ~ normal(a, 1)", regenerate="a"
    )
    np.testing.assert_allclose([observed, replicated[0]], 2)


def test_a_saved_mean_for_each_record_verifies_an_effect_without_brackets():
    a = np.array([[1.0, 2, 3]])
    fit = bare_fit(np.zeros(6), {"a": (("level",), a), "mu": (("obs",), 5 + a[:, G])}, data={"g": G})
    model = "a[g] ~ normal(0, 2)\nmu = 5 + a\ny ~ normal(mu, 1)"
    assert check(fit, "mean", model=model).fits[0].account["verified"] == ["mu = 5 + a"]


def test_interactions_and_groups_of_groups():
    data = {"g": [1, 1, 2, 2], "h": [1, 2, 1, 2]}
    model = (
        "b[g] ~ normal(0, 2)\nc[h] ~ normal(0, 3)\na[g, h] ~ normal(b[g] + c[h], 1)\ny ~ normal(a[g, h], 1)"
    )
    values = simulate(None, model, command=yrep.prior, data=data)
    near(values[:, [0]] * values, [15, 4, 9, 0])
    model = "r[region] ~ normal(0, 2)\na[g] ~ normal(r[region], 1)\ny ~ normal(a, 1)"
    values = simulate(
        None, model, command=yrep.prior, data={"y": [0] * 4, "g": [1, 1, 2, 3], "region": [1, 1, 2]}
    )
    near(values[:, [0]] * values, [6, 5, 4, 0])


def test_numbered_categories_of_a_saved_vector():
    def fit(labels):
        return bare_fit([2, 4], {"p": (("k",), [[0.5, 0.25, 0.25]])}, coords={"k": labels})

    near(simulate(fit([2, 4, 8]), "y ~ categorical(p)"), 4)
    with refused("increasing order"):
        simulate(fit([8, 4, 2]), "y ~ categorical(p)")


def test_lkj_takes_its_size_from_the_fit():
    fit = bare_fit([0.0], {"R": (("i", "j"), np.eye(3)[None])})
    near(simulate(fit, "R ~ lkj(2)\ny ~ normal(R[0, 2], 1e-9)", command=yrep.prior) ** 2, 1 / 6)


def test_a_design_matrix(rng):
    x, beta = rng.normal(size=(5, 2)), rng.normal(size=(9, 2))
    fit = bare_fit(np.zeros(5), {"beta": (("beta_dim_0",), beta)})
    values = simulate(fit, "y ~ normal(X @ beta, 1e-9)", 9, data={"X": x.tolist(), "K": 2})
    np.testing.assert_allclose(values, beta @ x.T, atol=1e-7)
    prior = simulate(
        None, "beta[K] ~ normal(0, 1)\ny ~ normal(X @ beta, 1e-9)", command=yrep.prior, data={"X": x, "K": 2}
    )
    near(prior**2, (x**2).sum(axis=1))


def test_one_outcome_uses_the_replicates_of_another():
    fit = bare_fit([0.0, 0], {"b": 3})
    fit["observed_data"]["m"] = ("obs", [50.0, 60])
    model = "m ~ normal(0, 1)\ny ~ normal(b * m, 1)"
    near(simulate(fit, model) ** 2, 10)
    near(simulate(fit, model, observed="y"), [150, 180])


def test_an_outcome_of_two_dimensions_and_a_vector_outcome(rng):
    fit = bare_fit(np.zeros((2, 3)), {"a": (("s",), [[0, 10]]), "b": (("t",), [[1, 2, 3]])}, dims=("s", "t"))
    near(simulate(fit, "y ~ normal(a + b, 1)"), [1, 2, 3, 11, 12, 13])
    counts = np.array([[1, 2, 3], [0, 0, 10]])
    p = rng.dirichlet([5, 5, 5], 20)
    stored = np.array([stats.multinomial.logpmf(counts, [6, 10], each) for each in p])
    fit = bare_fit(counts, {"p": (("t",), p)}, stored, dims=("s", "t"), data={"n": (("s",), [6, 10])})
    values = simulate(fit, "y ~ multinomial(p, n)").reshape(-1, 2, 3)
    assert (values.sum(axis=2) == [6, 10]).all()
    near(values[:, 1], 10 * p.mean(axis=0))


@pytest.mark.parametrize(
    ("y", "spec", "expected"),
    [
        ([0, 1], {}, 1.3),
        ([1, 3], {}, 2.3),
        ([1, 2], {"index_base": 1}, 2.3),
        ([10, 20, 40], {}, 28),
        (["hi", "lo"], {"categories": ["lo", "mid", "hi"]}, 1.3),
    ],
)
@pytest.mark.parametrize("family", ["categorical([0.2, 0.3, 0.5])", "ordered_logistic(0, logit([0.2, 0.5]))"])
def test_categories_are_coded_as_the_data_code_them(y, spec, expected, family):
    near(simulate(None, f"y ~ {family}", command=yrep.prior, data={"y": y}, **spec), expected)


def test_categories_by_label_and_ambiguous_ones():
    data = {"y": ["car", "bus", "car", "rail"], "x": [0, 0, 1, 1]}
    model = "y ~ categorical(softmax(prepend(0, [1, 2] * x)))"
    result = yrep.prior_predictive_check(model, data, statistics={"car": 'mean(y == "car", by=x)'})
    assert result["observed"]["car"].tolist() == [0.5, 0.5]
    near(result["replicated"]["car"], [1 / 3, special.softmax([0, 1, 2])[1]])
    with refused("from 0 or from 1"):
        yrep.prior_predictive_check("y ~ categorical([0.2, 0.3, 0.5])", [1, 2])
    with refused("categories:"):
        yrep.prior_predictive_check("y ~ ordered_logistic(0, [-1, 1])", data)


@pytest.mark.parametrize(
    ("family", "mean"),
    [
        ("mixture([0.25, 0.75], normal(0, 1), normal(4, 1))", 3),
        ("mixture(0.25, normal(0, 1), poisson(4))", 3),
        ("mixture([0.25, 0.75], normal([0, 4], 1))", 3),
        ("mixture([0.25, 0.75], [normal(0, 1), normal(4, 1)])", 3),
        ("truncated(normal(0, 1), lower=0)", np.sqrt(2 / np.pi)),
        ("zero_inflated(poisson(4), p_zero=0.25)", 3),
        ("hurdle(poisson(1), p_zero=0.5)", 0.5 / (1 - np.exp(-1))),
        ("gamma(mu=3, sigma=1)", 3),
    ],
)
def test_combinators_and_keywords(family, mean):
    result = yrep.prior_predictive(f"y ~ {family}", 20, statistics={"e": "mean(expected(y))"})
    near(result["samples"].ravel(), mean)
    np.testing.assert_allclose(result["replicated"]["e"], mean, rtol=1e-6)


def test_functions_of_the_model(rng):
    rate, y = rng.uniform(1, 3, 30), np.array([0, 2, 7])
    fit, law = bare_fit(y, {"rate": rate}), stats.poisson(rate[:, None])
    expected = {
        "expected": law.mean() + 0 * y,
        "variance": law.var() + 0 * y,
        "cdf": law.cdf(y),
        "logpdf": law.logpmf(y),
    }
    for function, values in expected.items():
        close(sides(fit, f"sum({function}(y), by=obs)", model="y ~ poisson(rate)")[0], values.mean(axis=0))
    with refused("needs the model"):
        check(fit_of([1], [[2]]), "sum(expected(y))")


def test_derived_lines_serve_stored_replicates():
    fit = fit_of([1, 2], [[3, 5]], parameters={"b": [2]}, data={"x": [0, 1]})
    assert sides(fit, "sum(y - mu)", model="mu = b * x") == (1, [6])
    assert sides(fit, "sum(y - expected(y))", model="y ~ normal(b * x, 1)", replicates="y") == (1, [6])


def test_a_weighted_row_is_simulated_record_by_record():
    fit = bare_fit([0.0, 1], {"mu": (("obs",), [[0.0, 1]])}, data={"w": [75, 25]})
    observed, replicated = sides(fit, "mean", model="y ~ normal(mu, 1)", weights="w")
    assert observed == 0.25
    near((replicated - 0.25) ** 2, 1 / 100)


def test_prior_draws_are_fresh_and_shared_by_a_data_set():
    result = yrep.prior_predictive("s ~ normal(0, 2)\ny ~ normal(s, 1)", 25, n_rep=5000, statistics=["mean"])
    assert result["samples"].shape == (5000, 25)
    close(result["samples"].mean(axis=1), result["replicated"]["mean"])
    near(result["replicated"]["mean"] ** 2, 4 + 1 / 25)
    assert np.isnan(result["p_value"]["mean"])
    checked = yrep.prior_predictive_check(
        "s ~ normal(0, 2)\ny ~ normal(s, 1)", [1.0], statistics={"d": "sum(y - s)"}, n_rep=5000
    )
    assert checked["p_value"]["d"] == pytest.approx(stats.norm.sf(1 / np.sqrt(5)), abs=0.03)


def test_overflow_under_a_vague_prior_is_a_finding():
    (found,) = yrep.prior_predictive_check(
        "a ~ normal(0, 1000)\ny ~ poisson(exp(a))", [3], statistics=["max"]
    ).pvalues
    assert (found["n_undefined"], found["rep_q95"]) == (0, np.inf)
    assert found["p_value"] == pytest.approx(0.5, abs=0.06)
    assert "overflow" in found["note"]


def test_a_prior_run_never_uses_the_posterior(grouped):
    with refused("`m` has no prior"):
        yrep.prior(grouped, spec={"model": HIERARCHY})


@pytest.mark.parametrize(
    ("model", "spec", "message"),
    [
        ("y ~ normal(m, sigm)", {}, "line 1, column 15: there is no .* `sigm`"),
        ("\ny ~ norml(m, 1)", {}, r"(?s)line 2, column 5.*Did you mean `normal\(mu, sigma\)`"),
        ("y ~ normal(p, 1)\np = q\nq = p", {}, "cycle: [pq] uses [pq] uses"),
        ("y ~ normal(y, 1)", {}, "cycle"),
        ("y ~ normal(m, 2 - x)", {}, "`sigma` is -1 for record 3"),
        ("y ~ normal(u, 1)\nu ~ normal(0, 1)", {}, "no draws of `u`"),
        ("y ~ normal(a, 1)", {}, "a\\[level_idx\\]"),
        ("y ~ normal(a[x], 1)", {}, "the index holds"),
        ("y ~ zero_inflated(poisson(1), 0.2)", {}, "p_zero=1 - psi"),
        ("y ~ normal(m, 1)\ny ~ normal(m, 2)", {}, "defined twice"),
        ("y = m", {}, "derived, not random"),
        ("y normal(m, 1)", {}, "expected ~ or ="),
        ("y ~ normal(m, 1)\nz[g] ~ normal(0, 1)", {"regenerate": "z"}, "cannot change the outcome"),
        (HIERARCHY, {"regenerate": "tau"}, "has no line"),
        ("y ~ dirichlet(lag(y))", {}, "a path of vectors"),
        ("y ~ normal(lag(mean(y) + y), 1)", {}, "spans records"),
        ("y ~ normal(lag(y, -1), 1)", {}, "a lag of -1"),
        ("y ~ normal(lag(y, 0), 1)", {}, "a lag of 0"),
        (
            "v0 = m\n" + "".join(f"v{i + 1} = v{i} + 1\n" for i in range(900)) + "y ~ normal(v900, 1)",
            {},
            "too long",
        ),
    ],
    ids=lambda each: str(each)[:24],
)
def test_messages(grouped, model, spec, message):
    with refused(message):
        check(grouped, "mean", model=model, **spec)


def test_lines_that_share_their_parents_are_visited_once():
    lines = ["p0 = m", "q0 = m", *(f"{v}{i + 1} = (p{i} + q{i}) / 2" for i in range(30) for v in "pq")]
    fit = bare_fit([0.0], {"m": 3, "p30": 3})
    near(simulate(fit, "\n".join([*lines, "y ~ normal(p30, 1)"])), 3)


def test_errors_give_the_line_and_column_in_the_file(grouped, tmp_path):
    (tmp_path / "s.yaml").write_text(
        "seed: 1\nmodel: |\n  # the mean\n  mu = m +\n     slope\n  y ~ normal(mu, oops)\n"
    )
    with refused("s.yaml, line 6, column 18"):
        yrep.posterior(grouped, spec=tmp_path / "s.yaml")


def test_categories_inside_a_combination_are_coded_as_the_data_are():
    halves = "ordered_logistic(m, [0])"
    near(simulate(bare_fit([1, 2], {"m": 0}), f"y ~ mixture(0.3, {halves}, {halves})"), 1.5)
    near(simulate(bare_fit([0, 1, 2], {"m": 0}), f"y ~ hurdle({halves}, p_zero=0.2)"), 1.2)


def test_listed_categories_must_be_in_the_order_of_a_labelled_vector():
    fit = bare_fit(["a", "b"], {"p": (("kind",), [[0.9, 0.1]])}, coords={"kind": ["b", "a"]})
    with refused(r"categories: \[b, a\]"):
        simulate(fit, "y ~ categorical(p)", categories=["a", "b"])


def test_a_huge_variable_meets_a_named_limit():
    with refused("limit of 1000"):
        yrep.prior_predictive("R ~ lkj(100000, 1)\ny ~ normal(R[0, 1], 1)", 3)
    with refused("`R` has 30000000 values in each replicate, more than the limit"):
        yrep.prior(spec={"model": "R[g] ~ lkj(1000, 1)\ny ~ normal(R[g, 0, 1], 1)"}, data={"g": range(30)})


def test_many_categories(rng):
    p = rng.dirichlet(np.ones(70), 2) * (np.arange(70) % 9 > 0)
    p /= p.sum(axis=1, keepdims=True)
    values = simulate(bare_fit(np.arange(70), {"p": (("k",), p)}), "y ~ categorical(p)", 2000)
    for own, chances in zip(values.reshape(2, -1, 1), p, strict=True):
        near(own <= np.arange(0, 66), chances.cumsum()[:66])
