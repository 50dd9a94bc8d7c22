"""What users of Stan, JAGS, R and PyMC write first: it is right, or refused, or noted."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import yrep
from fits import check, close, fit_of, refused, row
from models import bare_fit, near, simulate

N, S = 30, 100


@pytest.fixture
def regression(rng):
    x = rng.normal(size=N)
    parameters = {"beta": (("term",), rng.normal(size=(S, 3))), "tau": rng.uniform(1, 2, S)}
    return bare_fit(rng.normal(size=N), parameters, data={"x": x, "N": ((), N), "g": np.arange(N) % 3})


def fixed(y, model, statistic="mean", **spec):
    data = y if isinstance(y, dict) else {"y": y}
    return yrep.fixed(data=data, spec={"model": model, **spec}, statistics=[statistic], n_rep=50).pvalues[0]


@pytest.mark.parametrize(
    ("model", "message"),
    [("m ~ normal(0, 1)", "Add y ~"), ("y_rep ~ normal(m, 1)", "`y_rep` is"), ("Y ~ normal(m, 1)", "`Y` is")],
)
def test_stored_replicates_do_not_stand_in_for_a_model(rng, model, message):
    fit = fit_of(rng.normal(size=N), rng.normal(size=(S, N)), parameters={"m": rng.normal(size=S)})
    with refused(f"(?s)no `~` line for the outcome `y`.*{message}"):
        check(fit, "mean", model=model)
    assert row(fit, "mean", model=model, replicates="y")["reference"].startswith("stored")
    assert row(fit, "mean(y - d)", model="d = 2 * m")["reference"].startswith("stored")


@pytest.mark.parametrize("names", [["c", "a", "b"], [2, 0, 1]])
@pytest.mark.parametrize("mean", ["a", "a[firm]", "u[firm]"])
def test_a_dimension_is_the_group_of_the_records_that_index_it(names, mean):
    at, a = np.array([2, 0, 0, 1, 2]), np.array([10.0, 20, 30])
    effects = (("firm",), np.tile(a, (S, 1)))
    fit = bare_fit(a[at], {"a": effects, "u": effects}, data={"firm_idx": at}, coords={"firm": names})
    model = f"a[firm] ~ normal(20, 10)\ny ~ normal({mean}, 0)"
    close(simulate(fit, model, 5, index_base=0), np.tile(a[at], (5, 1)))
    if mean != "u[firm]":
        new = simulate(fit, model, regenerate=["a"], index_base=0)
        near(new, 20)
        close(new[:, 0], new[:, 4])
        assert abs(np.corrcoef(new[:, 0], new[:, 1])[0, 1]) < 0.1


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("m = tau y ~ normal(m, 1)", "under `model: \\|`"),
        ("y[i] ~ normal(x[i], tau)", "drop the index"),
        ("m[i] = 2 * tau\ny ~ normal(m, tau)", "drop the index"),
        ("y[N] ~ normal(x[N], tau)", "`N` is one number"),
        ("y ~ x + g", "init FIT --formula"),
        ("y ~ normal(x + (1|g), 1)", "u\\[g\\] ~"),
        ("log(y) ~ normal(0, 1)", "lognormal"),
        ("y ~ normal(x * beta, 1)", "(?s)the argument `mu`.*X @ beta"),
        ("y ~ neg_binomial(10, 2)", "negative_binomial\\(alpha / beta, alpha\\)"),
        ("y ~ dnorm(0, tau)", "tau=tau"),
        ("y ~ dlnorm(0, tau)", "Write lognormal"),
        ("y ~ dexp(1)", "Write exponential\\(rate"),
        ("y ~ expon(8)", "scale=scale"),
        ("y ~ StudentT(4, 0, 1)", "Did you mean `student_t\\(nu, mu, sigma\\)`"),
        ("y ~ poison(1)", "Did you mean `poisson"),
        ("y ~ loglogistic(0, 1)", "\nFamilies"),
        ("y ~ nbinomial(2, 1)", "\nFamilies"),
    ],
)
def test_a_refusal_leads_to_the_model_that_was_meant(regression, model, message):
    with refused(message):
        check(regression, "mean", model=model, index_base=1)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"model": "a ~ normal(0, 1)\ny ~ normal(a[g], 1)"}, "a\\[g\\] ~"),
        ({"model": "y ~ normal(0, s)", "parameters": {"s": 1}}, "does not read `parameters`"),
        ({"recording": [{"truncate": {"lower": 0}}]}, "truncate: y > 0"),
        ({"recording": [{"censor": {"upper": "where(g == 1, inf, y)"}}]}, "write `event:`"),
        ({"recording": [{"censor": {"upper": 25, "flag": "g == 1"}}]}, "would move 4 records, from 2 to 8"),
    ],
)
def test_specs_that_would_answer_another_question(spec, message):
    data = {"y": np.arange(1.0, 9), "g": np.arange(8) % 2}
    with refused(message):
        yrep.prior(data=data, spec={"model": "y ~ exponential(1)", **spec})


def test_censored_records_are_counted_and_cannot_be_the_missing_ones(rng):
    y, seen = rng.exponential(size=N), np.arange(N) % 3 > 0
    spec = {"model": "y ~ exponential(1)", "recording": [{"censor": {"event": "seen"}}]}
    assert "10 of 30 censored" in yrep.prior(data={"y": y, "seen": seen}, spec=spec).fits[0].account["kept"]
    assert "every record is" in yrep.prior(data={"y": y, "seen": seen & False}, spec=spec).pvalues[0]["note"]
    with refused("all would be left out"):
        yrep.prior(data={"y": np.where(seen, y, np.nan), "seen": seen}, spec=spec)


@pytest.mark.parametrize(
    ("model", "spec", "note"),
    [
        ("y ~ normal(beta[1] + beta[2] * x, 1)", {}, "never uses beta[0], and positions count from 0"),
        ("y ~ normal(beta[0] + beta[1] * x, beta[2]^2)", {}, None),
        ("y ~ normal(beta[0] + sum(beta), 1)", {}, None),
        ("y ~ normal(0, tau)", {}, "a precision is written tau=tau"),
        ("y ~ normal(0, tau=tau)", {}, None),
        ("y ~ normal(0, sigma = tau)", {}, None),
        ("y ~ normal(0, 1)", {"parameters": {"tau": 1}}, "`parameters` is for `fixed`"),
        ("y ~ normal(0, 1)", {"scale": "exp(y)"}, "`scale` is for scores"),
        ("y ~ gamma(tau, 1)", {}, "gamma cannot give the observed value"),
    ],
)
def test_notes_on_an_unverified_model(regression, model, spec, note):
    found = row(regression, "mean", model=model, **spec)["note"]
    assert note in found if note else "never uses" not in found and "precision" not in found


def test_observed_records_that_the_line_cannot_give():
    with refused("bernoulli cannot give the observed value of 2 records \\(2\\)"):
        fixed([1, 2, 2], "y ~ bernoulli(0.4)")
    assert "1 record (0)" in fixed([0, 1, 4], "y ~ geometric(0.4)")["note"]
    assert "1 record (4)" in fixed([0, 1, 4], "y ~ binomial(n, 0.4)", parameters={"n": 3})["note"]
    assert "1 record (1.5)" in fixed([0, 1.5, 4], "y ~ poisson(2)")["note"]
    for family in "hurdle(gamma(2, 1), p_zero=0.3)", "truncated(poisson(2), upper=4)":
        assert "cannot" not in fixed([0, 1, np.nan, 4], f"y ~ {family}")["note"]


def test_the_order_of_labels_is_shown_unless_it_is_plain_or_given():
    labels, model = ["case", "control", "case"], "y ~ bernoulli(0.4)"
    assert "control is taken for 1" in fixed(labels, model)["note"]
    assert "taken" not in fixed(labels, model, categories=["control", "case"])["note"]
    assert "taken" not in fixed(["Yes", "No"], model)["note"]
    assert "order high, low, mid" in fixed(["low", "mid", "high"], "y ~ categorical([0.6, 0.3, 0.1])")["note"]
    with refused("taken in increasing order"):
        fixed([1, 2, 3], "y ~ categorical([0.6, 0.3, 0.1])", categories=["3", "2", "1"])


def test_a_categorical_keeps_its_order():
    y = pd.Categorical(["high", "low", "mid", "low"], ["low", "mid", "high"], ordered=True)
    found = fixed({"y": y}, "y ~ categorical([1, 0, 0])", 'mean(y == "low")')
    assert (found["observed"], found["rep_mean"]) == (0.5, 1)


@pytest.mark.parametrize(("shift", "step"), [(1, "y + 1"), (-1, "y - 1")])
def test_stored_replicates_that_are_coded_from_another_number(rng, shift, step):
    y, replicates = np.arange(N) % 3 + (shift > 0), rng.integers(0, 3, (S, N)) + (shift < 0)
    with refused(f"report: {step}".replace("+", "\\+")):
        check(fit_of(y, replicates), "mean")
    close(
        row(fit_of(y, replicates), "mean", recording=[{"report": step}])["rep_mean"],
        replicates.mean() + shift,
    )


def test_fitted_means_are_told_from_replicates(rng):
    means = rng.normal(1, 0.1, (S, 2)) @ np.stack([np.ones(N), rng.normal(size=N)])
    y = np.round(rng.normal(means[0]))
    assert "fitted means" in row(fit_of(y, means), "sd")["note"]
    assert "fitted means" in row(fit_of(np.arange(N) % 2, rng.beta(2, 2, (S, N))), "sd")["note"]
    assert not row(fit_of(y, rng.normal(means, 0.05)), "sd")["note"]
    latent = fit_of(np.arange(N) % 3, rng.exponential(size=(S, N)))
    assert not row(latent, "sd", recording=[{"floor": 1}])["note"]


def test_stans_names_code_categories_as_their_families_do():
    assert fixed([1, 2, 3], "y ~ categorical_logit([0, 0, log(2)])")["rep_mean"] == pytest.approx(2.25)
    found = fixed(["no", "yes"], "y ~ bernoulli_logit(log(3))", 'mean(y == "yes")')
    assert found["rep_mean"] == pytest.approx(0.75)
    with refused("Code the outcome as 0 and 1"):
        fixed([1, 2, 1], "y ~ bernoulli_logit(0)")


@pytest.mark.parametrize(
    ("change", "event", "cause"),
    [
        (np.negative, "seen", "its negative"),
        (lambda x: -2 * x, "seen", "its deviance"),
        (np.exp, "seen", "its exponential"),
        (np.positive, "seen == 0", "agree with `event: not \\(seen == 0\\)`"),
    ],
)
def test_the_cause_of_a_mismatch(rng, change, event, cause):
    y, seen, rate = rng.exponential(size=N), np.arange(N) % 3 > 0, rng.uniform(0.5, 2, S)
    law = stats.expon(scale=1 / rate[:, None])
    fit = bare_fit(y, {"r": rate}, change(np.where(seen, law.logpdf(y), law.logsf(y))), data={"seen": seen})
    with refused(cause):
        check(fit, "mean", model="y ~ exponential(r)", recording=[{"censor": {"event": event}}])


def test_rows_in_another_order_are_a_possible_cause(rng):
    x, y, b = rng.normal(size=N), rng.normal(size=N), rng.normal(size=S)
    fit = bare_fit(y, {"b": b}, stats.norm.logpdf(y, b[:, None] * x))
    with refused("rows of x may be in another order"):
        check(fit, "mean", {"x": np.sort(x)}, model="y ~ normal(b * x, 1)")


def test_a_family_without_arguments():
    values = yrep.prior_predictive("z ~ std_normal()\nu ~ uniform()\ny ~ normal(z, u)", 1, n_rep=4000)
    near(values["samples"] ** 2, 4 / 3)
