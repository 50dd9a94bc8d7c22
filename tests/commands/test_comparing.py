"""compare, on what loo and heldout really give."""

import arviz
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import yrep
from fits import SAMPLES, close, refused, run, save
from models import bare_fit

RNG = np.random.default_rng(3)
Y = np.exp(RNG.normal(1, 0.5, 60))
G = np.arange(60) // 6


def normal_fit(y, name="y", sigma=None, seed=0):
    sigma = sigma or y.std()
    mu = np.random.default_rng(seed).normal(y.mean(), sigma / np.sqrt(len(y)), 1000)
    log_likelihood = stats.norm.logpdf(y, mu[:, None], sigma)
    return bare_fit(y, {"mu": mu, "sigma": sigma}, log_likelihood, 1000, name=name, data={"g": G})


@pytest.mark.filterwarnings("ignore")
def test_agrees_with_arviz_and_keeps_its_tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, sigma in (("narrow", 1.1), ("wide", 3), ("between", 1.8)):
        save(normal_fit(Y, sigma=sigma), name)
    yrep.loo("narrow", "wide", out="two")
    yrep.loo("between", out="one")
    result = yrep.compare("two", "one", out="out")
    fits = {name: arviz.from_netcdf(name) for name in ("narrow", "wide", "between")}
    expected = arviz.compare(fits, **({} if arviz.__version__.startswith("0") else {"round_to": "none"}))
    assert [name.replace("one", "two:between") for name in result.compare.column("fit")] == [
        f"two:{name}" for name in expected.index
    ]
    np.testing.assert_allclose(np.abs(result.compare.column("diff")), expected["elpd_diff"].abs(), atol=0.05)
    # ArviZ divides by n where R's loo and yrep divide by n - 1.
    np.testing.assert_allclose(
        result.compare.column("se_diff"), expected["dse"] * np.sqrt(60 / 59), atol=0.05
    )
    np.testing.assert_allclose(result.compare.column("weight"), expected["weight"], atol=0.01)

    again = yrep.read_result("out")
    assert again.compare.to_csv() == result.compare.to_csv() == run("compare", "two", "one").stdout
    assert again.pointwise.to_csv() == result.pointwise.to_csv()
    for sources, message in (
        (["one"], "two models"),
        (["one", "out"], "no scores"),
        (["one", "wide"], "a file"),
    ):
        with refused(message):
            yrep.compare(*sources)
    with refused("would replace this input"):
        yrep.compare("one", "two", out="one")


def test_a_model_of_logs_is_compared_on_the_scale_of_the_data():
    plain, logs = yrep.loo(normal_fit(Y)), normal_fit(np.log(Y), "log_y")
    with refused("scale"):
        yrep.compare(plain, yrep.loo(logs))
    best, _ = yrep.compare(plain, yrep.loo(logs, spec={"scale": "exp(y)"}), names=["plain", "logs"]).compare
    assert best["fit"] == "logs"
    assert best["total"] == pytest.approx(yrep.loo(logs).scores[0]["total"] - np.log(Y).sum())


def test_outcomes_that_are_left_out_together_have_one_score():
    def two(sigma, order):
        y = normal_fit(Y, sigma=sigma)
        twin = {group: y[group].assign(z=y[group]["y"]) for group in ("observed_data", "log_likelihood")}
        return yrep.loo(y | twin, spec={"observed": order})

    a, b = two(1.5, ["y", "z"]), two(2.5, ["z", "y"])
    rows = yrep.compare(a, b).compare
    close(rows.column("total"), [each.scores[-1]["total"] for each in (b, a)])
    close(rows.column("weight"), yrep.compare(a, two(2.5, ["y", "z"])).compare.column("weight"))


@pytest.mark.parametrize("by", [None, "g"])
def test_a_unit_counts_though_its_first_outcome_is_missing(by):
    def two(sigma, order):
        fit = normal_fit(Y, sigma=sigma)
        twin = {group: fit[group].assign(z=fit[group]["y"]) for group in ("observed_data", "log_likelihood")}
        twin["observed_data"]["y"] = twin["observed_data"]["y"].where(G > 2)
        return yrep.loo(fit | twin, by=by, spec={"observed": order, "conditional_effects": True})

    for order in (["y", "z"], ["z", "y"]):
        both = two(1.5, ["y", "z"]), two(2.5, order)
        totals = sorted((each.scores[-1]["total"] for each in both), reverse=True)
        close(yrep.compare(*both).compare.column("total"), totals)


def test_a_brier_score_of_two_categories_does_not_meet_a_sum_over_more():
    fit = bare_fit(1.0 * (Y > 5), {"p": np.random.default_rng(0).beta(8, 52, 1000)}, None, 1000)

    def scored(family):
        return yrep.loo(fit, spec={"model": f"y ~ {family}", "heldout": {"scores": "brier"}})

    assert "brier" in yrep.compare(scored("bernoulli(p)"), scored("binomial(1, p)")).compare.column("score")
    with refused("Brier scores are of different kinds"):
        yrep.compare(scored("bernoulli(p)"), scored("poisson(p)"))


def test_groups_must_be_left_out_in_the_same_way():
    def by_group(model, **spec):
        return yrep.loo(
            bare_fit(Y, {"mu": RNG.normal(3, 0.1, 200)}, n_draws=200, data={"g": G}),
            by="g",
            spec={"model": model, **spec},
        )

    plain = "y ~ normal(mu, 2)"
    assert (
        yrep.compare(by_group(plain), by_group("y ~ normal(mu, 3)")).compare.column("scope") == ["joint"] * 2
    )
    with refused("keeps its fitted effects in only one"):
        yrep.compare(by_group(plain), by_group(plain, conditional_effects=True))
    with refused("unscored records differ: none in .*, and 0, 6, 12"):
        yrep.compare(by_group(plain), by_group("y ~ normal(mu + 0.1 * lag(y, 1), 2)", series="g"))


def test_folds_of_firms_give_the_differences_of_least_squares(tmp_path):
    spec = {"id": "record", "fit": "mle", "heldout": {"unit": "group", "by": "firm", "scores": "log"}}
    data = pd.read_csv(SAMPLES / "grunfeld.csv")
    folds = yrep.split(data, spec=spec, out=tmp_path / "folds", folds=3)
    y, results, scores = np.log(data["invest"].to_numpy()), [], []
    for column in ("value", "capital"):
        model = {"model": f"invest ~ lognormal(a + b * log({column}), sigma)"}
        results.append(yrep.heldout(folds=tmp_path / "folds", spec=spec | model, n_rep=50))
        x, log = np.log(data[column].to_numpy()), np.empty(len(y))
        for train, test in zip(folds.train, folds.test, strict=True):
            residuals = y - np.polyval(np.polyfit(x[train], y[train], 1), x)
            log[test] = stats.norm.logpdf(residuals[test], 0, residuals[train].std())
        scores.append(log)
    by_firm = pd.Series(scores[1] - scores[0]).groupby(data["firm"]).sum()
    worse = yrep.compare(*results).compare[1]
    assert [worse["diff"], worse["se_diff"]] == pytest.approx([by_firm.sum(), 11 * by_firm.sem()], rel=1e-4)
    assert "plug-in" in worse["note"]
    yrep.split(data, spec=spec, out=tmp_path / "others", folds=3, seed=1)
    with refused("the fold differs"):
        yrep.compare(results[0], yrep.heldout(folds=tmp_path / "others", spec=spec | model, n_rep=50))


def test_series_must_start_at_the_same_records():
    def by_group(order):
        data = {"g": G, "up": np.arange(60), "down": -np.arange(60)}
        fit = bare_fit(Y, {"mu": RNG.normal(3, 0.1, 50)}, n_draws=50, data=data)
        return yrep.loo(
            fit, by="g", spec={"model": "y ~ normal(mu + lag(y, 1), 2)", "series": "g", "order": order}
        )

    scoring = by_group("up").fits[0].account["scoring"]
    assert (
        scoring["unscored"] == {"y": [str(i) for i in range(0, 60, 6)]} and not scoring["conditional_effects"]
    )
    with refused("unscored records differ: 0, 6, .* and 5, 11"):
        yrep.compare(by_group("up"), by_group("down"))


@pytest.mark.parametrize("method", ["loo", "heldout", "folds"])
def test_the_same_records_must_be_censored(method, tmp_path):
    def scored(seen):
        spec = {"model": "y ~ exponential(rate)", "recording": [{"censor": {"event": "seen"}}], "fit": "mle"}
        spec["heldout"] = {"unit": "observation", "folds": 2}
        fit = bare_fit(Y, {"rate": RNG.uniform(0.2, 0.3, 50)}, n_draws=50, data={"seen": seen})
        if method == "loo":
            return yrep.loo(fit, spec=spec)
        if method == "heldout":
            return yrep.heldout(fit, test={"y": Y + 1, "seen": seen}, spec=spec)
        yrep.split({"y": Y, "seen": seen}, spec=spec, out=tmp_path)
        return yrep.heldout(folds=tmp_path, spec=spec)

    first = scored(G > 0)
    assert yrep.compare(first, first).compare[1]["diff"] == 0
    with refused("censored records differ: none in .*, and 59 in"):
        yrep.compare(first, scored((G > 0) & (np.arange(60) < 59)))


def test_one_model_on_two_scales_ties_with_itself():
    mu = {"mu": RNG.normal(1, 0.1, 100)}
    logs = yrep.loo(
        bare_fit(np.log(Y), mu, n_draws=100), spec={"model": "y ~ normal(mu, 1)", "scale": "exp(y)"}
    )
    plain = yrep.loo(bare_fit(Y, mu, n_draws=100), spec={"model": "y ~ lognormal(mu, 1)"})
    rows = yrep.compare(logs, plain).compare
    assert rows.column("weight") == [0.5, 0.5] and rows.column("p_worse") == [None, None]


def test_loo_of_records_says_that_the_spec_withholds_groups():
    result = yrep.loo(normal_fit(Y), spec={"heldout": {"unit": "group", "by": "g"}})
    assert "use --by g" in result.scores[0]["note"]
