"""conditional, against SciPy's exact tests and against brute force."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import yrep
from fits import close, refused
from models import bare_fit

QUICK = settings(max_examples=25, deadline=None, derandomize=True)
TAILS = ("p_value", "p_lower")


def check(data, statistic, given, *fit, within=None, predictors=None, n_rep=None, **spec):
    section = {"given": given, "within": within, "predictors": predictors}
    spec = {"conditional": {key: value for key, value in section.items() if value}, **spec}
    return yrep.conditional(*fit, spec=spec, data=data, statistics={"t": statistic}, n_rep=n_rep)


def row(*arguments, **options):
    (only,) = check(*arguments, **options).pvalues
    return only


def tails(found):
    assert "exact" in found["reference"] and found["mcse"] == 0
    return [found[name] for name in TAILS]


def brute(data_sets, weights, statistic, y):
    values, observed = np.array([statistic(np.array(each)) for each in data_sets]), statistic(np.array(y))
    return [
        np.average(side, weights=weights) for side in (values >= observed - 1e-9, values <= observed + 1e-9)
    ]


def drawn(data, given, n_rep=20000, **options):
    """Sampled data sets. A function of the user's hides the likeness of records, and these are too many."""
    seen = []
    result = check(data, lambda y: seen.append(y) or 0, given, n_rep=n_rep, **options)
    assert "exact" not in result.fits[0].reference
    return np.array(seen[-n_rep:])


def within_error(found, expected):
    assert found["mcse"] > 0 and abs(found["p_value"] - expected) < 4 * found["mcse"]


@pytest.mark.parametrize("table", [[3, 1, 1, 3], [12, 5, 9, 17], [400, 310, 290, 420], [0, 7, 30, 0]])
@pytest.mark.parametrize("given", ["total", "values"])
def test_fishers_exact_test_at_any_size(table, given):
    data = {"x": [1, 1, 0, 0], "y": [1, 0, 1, 0], "n": table}
    expected = [stats.fisher_exact(np.reshape(table, (2, 2)), side).pvalue for side in ("greater", "less")]
    np.testing.assert_allclose(tails(row(data, "sum(x * y)", given, weights="n")), expected, rtol=1e-9)


@pytest.mark.parametrize(
    "model", ["y ~ binomial(n, inv_logit(a + b * x))", "y ~ binomial_logit(n, b * x + a)"]
)
def test_a_specified_odds_ratio_gives_the_noncentral_hypergeometric(model):
    data = {"x": [2001, 2000], "y": [25, 11], "n": [40, 50]}
    found = row(data, "y[0]", "total", model=model, parameters={"b": "log(2.5)"})
    law = stats.nchypergeom_fisher(90, 40, 36, 2.5)
    close(tails(found), [law.sf(24), law.cdf(25)])
    close([found[name] for name in ("rep_mean", "rep_sd")], [law.mean(), law.std()])
    assert [found["rep_q05"], found["rep_q95"]] == law.ppf([0.05, 0.95]).tolist()


@pytest.mark.parametrize("size", [1, 300])
def test_poisson_rates_compare_by_the_binomial_test(size):
    rng = np.random.default_rng(size)
    time, x = rng.uniform(5, 20, 2 * size), np.arange(2 * size) % 2
    y = rng.poisson(time * (1 + 0.05 * x))
    found = row(
        {"y": y, "x": x, "time": time}, "mean(y, where=x == 1)", "total", model="y ~ poisson(r * time)"
    )
    expected = [stats.binomtest(y @ x, y.sum(), time @ x / time.sum(), s).pvalue for s in ("greater", "less")]
    close(tails(found), expected)


@pytest.mark.parametrize("sizes", [(4, 4), (7, 9), (2, 150)])
def test_the_exact_permutation_test(sizes):
    y = np.random.default_rng(0).normal(size=sum(sizes)).round(1)
    data = {"y": y, "g": np.repeat(["a", "b"], sizes)}
    found = row(data, 'mean(y, where=g == "a") - mean(y, where=g == "b")', "values")
    tenths = np.split(np.round(10 * y), sizes[:1])
    expected = [
        stats.permutation_test(
            tenths, lambda a, b, axis: a.sum(axis), n_resamples=np.inf, alternative=s
        ).pvalue
        for s in ("greater", "less")
    ]
    close(tails(found), expected)


STATISTICS = {
    "sum(x * y)": lambda y, x: x @ y,
    "max(y, where=x > 0) - mean(y)": lambda y, x: y[x > 0].max() - y.mean(),
    "sum(x, where=y > 0)": lambda y, x: x[y > 0].sum(),
    "sum((y - mean(y, by=x))^2)": lambda y, x: sum(y[x == k].var() * (x == k).sum() for k in set(x)),
    "sum(y^2 * (x == 1))": lambda y, x: (y**2) @ (x == 1),
    "switches(y)": lambda y, x: np.count_nonzero(np.diff(y)),
    "sum(y * lag(y, 1))": lambda y, x: y[1:] @ y[:-1],
    "y[0] - y[1]": lambda y, x: y[0] - y[1],
}
RECORDS = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2), st.integers(0, 1)), min_size=3, max_size=6)


@pytest.fixture(params=["one by one", "pooled"])
def either_way(request, monkeypatch):
    """Few records are pooled only where they must be."""
    if request.param == "pooled":
        monkeypatch.setattr("yrep.references.classical.null._FEW_RECORDS", 0)


@pytest.mark.parametrize("family", ["values", "binomial(2, inv_logit(a[s] + z))", "poisson(exp(a[s] + z))"])
def test_enumeration_is_brute_force(family, either_way):
    @QUICK
    @given(RECORDS, st.sampled_from(list(STATISTICS)))
    def agrees(records, text):
        y, x, s = np.array(records).T
        x[0], z = 1, np.sin(np.arange(len(y)) // 2)
        if family == "values":
            sets = [y[list(p)] for p in itertools.permutations(range(len(y))) if (s[list(p)] == s).all()]
            weights, options = None, {"given": "values"}
        else:
            is_poisson = "poisson" in family
            y = np.minimum(y, 1 + (np.arange(len(y)) < 2)) if is_poisson else y
            sets = np.indices([y[s == k].sum() + 1 for k in s]).reshape(len(y), -1).T if is_poisson else None
            sets = sets if is_poisson else np.indices([3] * len(y)).reshape(len(y), -1).T
            sets = sets[(sets @ s == y @ s) & (sets.sum(axis=1) == y.sum())]
            law = stats.poisson(np.exp(z)) if is_poisson else stats.binom(2, special.expit(z))
            weights, options = law.pmf(sets).prod(axis=1), {"given": "total", "model": f"y ~ {family}"}
        found = row({"y": y, "x": x, "s": s, "z": z}, text, within="s", **options)
        close(tails(found), brute(sets, weights, lambda each: STATISTICS[text](each, x), y))

    agrees()


def test_pooling_tells_records_apart_by_a_second_sample_and_by_missing_outcomes(either_way):
    x, y = np.array([1, 1, 2, 2, 5, 5, 5]), np.array([0, 3, 1, 1, np.nan, 3, 4])
    seen = ~np.isnan(y)
    expected = brute(itertools.permutations(y[seen]), None, lambda v: np.corrcoef(v, x[seen])[0, 1], y[seen])
    close(tails(row({"x": x, "y": y}, "cor(y, x)", "values")), expected)


def test_distinct_permutations_are_counted_once():
    assert row({"y": [1, 1, 2, 2, 2, 7]}, "autocorr(y)", "values")["n_rep"] == 60


def test_a_million_is_the_limit():
    def found(k):
        return row({"y": np.arange(23) < k, "x": np.sqrt(np.arange(23))}, "sum(x * y)", "total")

    assert (found(9)["n_rep"], found(9)["mcse"]) == (817190, 0)
    assert found(10)["n_rep"] == 1000 and "exact" not in found(10)["reference"]


def test_float32_decimals_tie():
    y = np.array([0.1, 0.7, 0.3, 0.5, 0.2, 0.6])
    fit = bare_fit(y.astype(np.float32), {}, data={"g": [1, 1, 0, 0, 0, 0]})
    expected = brute(itertools.permutations(y), None, lambda v: v[:2].sum(), y)
    close(tails(row(None, "sum(y * g)", "values", fit)), expected)
    table = {"y": y.astype(np.float32), "g": [1, 1, 0, 0, 0, 0]}
    close(tails(row(table, "sum(y * g)", "values")), expected)
    for cut in (0.1, 0.3, 0.7):
        counts = [row(table, f"sum(y {sign} {cut})", "values")["observed"] for sign in ("<", "==", ">")]
        assert counts == [(y < cut).sum(), 1, (y > cut).sum()]


def given_total(log_mass, total):
    """The mean of each record, from the mass of the others' sum."""
    means = []
    for i, own in enumerate(np.exp(log_mass)):
        others = np.ones(1)
        for other in np.delete(np.exp(log_mass), i, axis=0):
            others = np.convolve(others, other)
        values = np.arange(min(len(own), total + 1))
        weights = own[values] * np.pad(others, (0, total))[total - values]
        means.append([np.average(values**power, weights=weights) for power in (1, 2)])
    return np.array(means).T


@pytest.mark.parametrize(
    ("line", "law"),
    [
        ("bernoulli(p)", lambda z, n: stats.bernoulli(0.3 + 0 * z)),
        ("bernoulli(logit_p=a + z)", lambda z, n: stats.bernoulli(special.expit(z))),
        ("binomial(n, p)", lambda z, n: stats.binom(n, 0.4)),
        ("binomial(n, inv_logit(a[s] + z))", lambda z, n: stats.binom(n, special.expit(z))),
        ("poisson(rate * n)", lambda z, n: stats.poisson(n / 20)),
        ("poisson(rate[s])", lambda z, n: stats.poisson(2 + 0 * z)),
    ],
)
def test_draws_given_the_total_have_the_right_moments(line, law):
    rng = np.random.default_rng(1)
    z, n, s = rng.normal(0, 1.5, 45), rng.integers(1, 200, 45), np.repeat([0, 1, 2], [29, 5, 11])
    y = law(z, n).rvs(random_state=rng)
    sample = drawn({"y": y, "z": z, "n": n, "s": s}, "total", 8000, within="s", model=f"y ~ {line}")
    for own in (s == k for k in range(3)):
        assert (sample[:, own].sum(axis=1) == y[own].sum()).all()
        first, second = given_total(law(z[own, None], n[own, None]).logpmf(np.arange(200)), y[own].sum())
        error = np.sqrt((second - first**2) / len(sample))
        assert (np.abs(sample[:, own].mean(axis=0) - first) <= 4.5 * error + 1e-9).all()
        np.testing.assert_allclose(sample[:, own].var(axis=0), second - first**2, rtol=0.15, atol=0.01)


def test_draws_agree_with_the_closed_form_for_many_unequal_records():
    rng = np.random.default_rng(2)
    z, x = rng.normal(0, 2, 1500), np.arange(1500) % 2
    data = {"y": rng.random(1500) < special.expit(z - 3), "z": z, "x": x}
    model = "y ~ bernoulli(inv_logit(a + z))"
    exact = tails(row(data, "sum(x * y)", "total", model=model))[0]
    within_error(row(data, lambda y, x: x @ y, "total", model=model, n_rep=3000), exact)


def test_sampled_permutations_stay_in_their_strata_and_leave_out_the_missing():
    y, s = np.arange(30.0), np.repeat(["b", "a", "c", "d"], [12, 12, 5, 1])
    y[3] = np.nan
    sample, s, y = drawn({"y": y, "s": s}, "values", 4000, within="s"), np.delete(s, 3), np.delete(y, 3)
    for own in (s == label for label in "abcd"):
        assert (np.sort(sample[:, own], axis=1) == y[own]).all()
    assert stats.chisquare(np.unique(sample[:, 0], return_counts=True)[1]).pvalue > 0.001


def test_long_permutations_keep_no_trace_of_the_order():
    """Some of 16,000 sorting keys tie. Left in order, they would add 40 standard errors to the ascents."""
    n, n_rep = 16_000, 40
    sample = drawn({"y": np.arange(n)}, "values", n_rep)
    assert (np.sort(sample) == np.arange(n)).all()
    ascents = (np.diff(sample) > 0).sum(axis=1)
    assert abs(ascents.mean() - (n - 1) / 2) < 4 * np.sqrt((n + 1) / 12 / n_rep)


def test_censoring_moves_with_the_value():
    data = {"y": [3, 5, 5, 8, 9, 2], "seen": [1, 0, 1, 1, 0, 1], "g": [1, 1, 1, 0, 0, 0]}
    found = row(data, "sum(y * g * (not censored))", "values", recording=[{"censor": {"event": "seen"}}])
    events = np.multiply(data["y"], data["seen"])
    close(tails(found), brute(itertools.permutations(events), None, lambda v: v[:3].sum(), events))
    spec = {"conditional": {"given": "values"}, "recording": [{"censor": {"event": "seen"}}]}
    with refused("before censoring"):
        yrep.conditional(spec=spec, data=data, pointwise=True)


def regression_data(n=12):
    rng = np.random.default_rng(3)
    x, z, g = rng.normal(size=n), rng.normal(size=n), np.resize(["a", "b", "c"], n)
    return {"y": 1e4 + x + 0.5 * z + rng.normal(size=n), "x": x, "year": 2000 + 2 * x, "z": z, "g": g}


@pytest.mark.parametrize("slope", [0, 0.3])
def test_an_added_predictor_follows_the_t_distribution(slope):
    data = regression_data()
    design = np.column_stack([data["x"], *(data["g"] == label for label in "abc"), data["z"]])
    estimate, (squares,), *_ = np.linalg.lstsq(design, data["y"])
    t = (estimate[-1] - slope) / np.sqrt(squares / 7 * np.linalg.inv(design.T @ design)[-1, -1])
    spec = {"model": "y ~ normal(a[g] + b * x + c * z, sigma)", "parameters": {"c": slope}} if slope else {}
    found = row(data, "sum(y * z)", "regression", predictors=["x", "year", "g"], n_rep=40000, **spec)
    within_error(found, stats.t.sf(t, 7))


def test_each_stratum_keeps_its_own_regression():
    data = regression_data(14) | {"s": np.repeat([0, 1, 2], [9, 3, 2])}
    sample = drawn(data, "regression", 50, predictors="x", within="s")
    for own in (data["s"] == k for k in range(3)):
        design = np.column_stack([np.ones(own.sum()), data["x"][own]])
        both = np.column_stack([data["y"][own], sample[:, own].T])
        estimates = np.linalg.lstsq(design, both)[0]
        for values in (*estimates, ((both - design @ estimates) ** 2).sum(axis=0)):
            np.testing.assert_allclose(values, values[0], atol=1e-8)
    assert sample[:, 0].std() > 0.1


def test_pairs_about_their_means_are_swapped():
    data = {"y": [0.1, 0.7, 1.3, 1.1, 0, 0.2, 5, 5.4], "after": [0, 1] * 4, "pair": np.arange(8) // 2}
    close(*(tails(row(data, "sum(y * after)", each, within="pair")) for each in ("regression", "values")))


@pytest.mark.parametrize("statistic", ["mean(y)", "sd(y)", "cor(y, x)", "sum(y * x)"])
@pytest.mark.parametrize(("n", "centre"), [(4, 0), (12, 1e4), (2000, 0)])
def test_what_the_condition_fixes_ties_and_is_noted(statistic, n, centre):
    data = regression_data(n)
    data["y"] += centre - data["y"].mean()
    found = row(data, statistic, "regression", predictors=["x", "year"])
    assert found["p_two_sided"] == 1 and "the same in every replicate" in found["note"]


def test_an_estimate_goes_in_only_where_the_intercept_is_not_all():
    y, x, rng = [1, 0, 1, 1, 0, 0], np.arange(6.0), np.random.default_rng(4)
    draws = {"a": rng.normal(size=40), "b": rng.normal(size=40)}
    fit, model = bare_fit(y, draws, data={"x": x}), "y ~ bernoulli(inv_logit(a + b * x))"
    plug_in = row(None, "sum(x * y)", "total", fit, model=model)
    exact = row(None, "sum(x * y)", "total", fit, model=model, parameters={"b": draws["b"].mean()})
    assert "plug-in" in plug_in["reference"] and "exact" not in plug_in["reference"]
    close([plug_in[name] for name in TAILS], tails(exact))
    assert "exact" not in row(None, "sum((y - a)^2 * x)", "values", fit)["reference"]


DATA = {
    "y": [0, 1, 1, 0, 2, 1],
    "x": [1.0, 2, 3, 4, 5, 7],
    "big": [1e9, 3e9, 2e9, 0, 7e9, 1e9],
    "gap": [1, 2, np.nan, 4, 5, 6],
    "g": list("aabbcc"),
}


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        (None, {}, "what to condition on"),
        ("total", {"model": "y ~ normal(mu, 1)"}, "`y` is normal"),
        ("total", {"model": "y ~ bernoulli(p)"}, "records 4 exceed"),
        ("total", {"model": "y ~ poisson(exp(a + b * x))"}, "not remove `b`\n"),
        ("total", {"model": "y ~ poisson(exp(a + b * x / 1e9))"}, "not remove `b`\n"),
        ("total", {"model": "y ~ poisson(a + x)"}, "not remove `a`"),
        ("total", {"model": "y ~ binomial(2, inv_probit(a + x / 9))"}, "not remove `a`"),
        ("total", {"model": "y ~ poisson(a * where(x > c, 2, 1))"}, "not remove `c`"),
        ("total", {"model": "y ~ poisson(a * clip(x, 0, c))"}, "not remove `c`"),
        ("values", {"model": "y ~ normal(round(b * x / 9), 1)"}, "not remove `b`"),
        ("total", {"model": "a[g] ~ normal(0, s)\ny ~ poisson(exp(a))"}, "not remove `a`"),
        ("total", {"model": "y ~ poisson(a * gap)"}, "`gap` is missing"),
        ("total", {"model": "y ~ poisson(a * (x > 2))"}, "records 1 have no probability"),
        ("total", {"model": "y ~ poisson(a + lag(y, 1))"}, "not independent"),
        ("total", {"observed": "x", "recording": [{"round": 1}]}, "after `round`"),
        ("total", {"observed": "g"}, "has no total"),
        ("total", {"predictors": "x"}, "for `given: regression`"),
        ("values", {"model": "y ~ normal(a + b * x, s)"}, "records 0 and 1 differently"),
        ("values", {"recording": [{"censor": {"upper": "x + 1"}}]}, "differently"),
        ("values", {"recording": [{"select": "y > -1"}]}, "`select`"),
        ("values", {"within": "gap"}, "missing for the records 2"),
        ("values", {"within": "x"}, "no stratum has two"),
        ("values", {"observed": ["y", "x"]}, "one outcome"),
        ("regression", {"predictors": "gap"}, "records 2"),
        ("regression", {"predictors": "y"}, "is the outcome"),
        ("regression", {"predictors": "x", "within": "g"}, "as many coefficients"),
        ("regression", {"model": "y ~ student_t(3, a, s)"}, "is student_t"),
        ("regression", {"model": "y ~ normal(a, s * x)"}, "variance differs"),
        ("regression", {"model": "y ~ normal(a * big + b * x, s)", "predictors": "big"}, "not remove `b`"),
    ],
)
def test_a_condition_that_does_not_apply_is_refused(given, options, message):
    with refused(message):
        check(DATA, "mean", given, **options)


def test_an_effect_of_the_strata_cancels():
    model = "tau ~ half_normal(1)\nz[g] ~ normal(0, 1)\na[g] = m + tau * z\ny ~ poisson(exp(a))"
    plain = tails(row(DATA, "sum(x * y)", "total", within="g"))
    close(tails(row(DATA, "sum(x * y)", "total", within="g", model=model)), plain)
    assert row(DATA, "sum(x * y)", "values", within="g", model=model)["n_rep"] == 8
    with refused("no value for `m`"):
        row(DATA, "sum(y - m)", "total", within="g", model=model)


def test_many_binomial_counts_given_their_totals_are_multivariate_hypergeometric():
    rng = np.random.default_rng(3)
    n, g = rng.integers(0, 5, 90), rng.permutation(np.arange(90) % 3)
    y = rng.binomial(n, np.array([0.04, 0.5, 0.9])[g])
    spec = {
        "model": "y ~ binomial(n, p[g])",
        "conditional": {"given": "total", "within": "g"},
        "n_rep": 20000,
    }
    data = {"y": y, "n": n, "g": g, "i": np.arange(90)}
    drawn = yrep.conditional(data=data, spec=spec, statistics={"y": "sum(y, by=i)"})["replicated"]["y"]
    assert ((drawn >= 0) & (drawn <= n)).all()
    for own in (g == each for each in range(3)):
        assert (drawn[:, own].sum(axis=1) == y[own].sum()).all()
        for part in (own & (data["i"] < 45), data["i"] == np.argmax(n * own)):
            law = stats.hypergeom(n[own].sum(), y[own].sum(), n[part].sum())
            values = np.arange(n[part].sum() + 1)
            seen = (drawn[:, part].sum(axis=1)[:, None] <= values).mean(axis=0)
            assert np.abs(seen - law.cdf(values)).max() < 0.014
