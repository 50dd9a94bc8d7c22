import json
import os
import re
import sys

import numpy as np
import pytest
import statsmodels.api as sm
import xarray as xr
from scipy import stats

import yrep
from fits import DRAWS, fit_of, refused
from models import bare_fit
from yrep.fitting import refits
from yrep_cli.pvalue_view import render

Y = np.array([4.1, 5.2, 4.7, 5.0, 4.4, 5.5, 4.9, 6.9])
NORMAL, TOP = "y ~ normal(mu, sigma)", {"top": "max((y - mu) / sigma)"}


def moments(data, rng):
    return {"mu": data["y"].mean(), "sigma": data["y"].std(), "method": "moments"}


def bootstrap(step="mle", model=NORMAL, data=None, statistics=TOP, n_rep=200, jobs=1, **keys):
    spec = {"model": model, "fit": step, **keys}
    options = {"statistics": statistics, "n_rep": n_rep, "jobs": jobs, "allow_code": True}
    return yrep.bootstrap(spec=spec, data=data or {"y": Y}, **options)


def test_a_pivot_has_the_tail_of_grubbs_test():
    (row,) = bootstrap(n_rep=20_000).pvalues
    n, top = len(Y), (Y.max() - Y.mean()) / Y.std()
    exact = n * stats.t.sf(top * np.sqrt((n - 2) / (n - 1 - top**2)), n - 2)
    assert row["observed"] == pytest.approx(top)
    assert abs(row["p_value"] - exact) < 4 * row["mcse"]
    assert "refit" in row["reference"]
    assert "approximate" in row["note"]


def test_each_replicate_is_judged_at_its_own_refit(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=50)
    spec = {"model": "mu = exp(a + b * x)\ny ~ poisson(mu)", "fit": "mle"}
    options = {"statistics": {"chi2": "sum((y - mu)^2 / mu)"}, "n_rep": 8, "save_replicates": True}
    result = yrep.bootstrap(spec=spec, data={"x": x, "y": rng.poisson(3, 50)}, out=tmp_path, **options)
    with xr.open_dataset(
        tmp_path / "replicates.nc", group="posterior_predictive", engine="h5netcdf"
    ) as saved:
        fits = [sm.GLM(y, sm.add_constant(x), sm.families.Poisson()).fit() for y in saved["y"].values[0]]
    np.testing.assert_allclose(result["replicated"]["chi2"], [each.pearson_chi2 for each in fits], rtol=1e-6)
    account = yrep.read_result(tmp_path).fits[0].account
    assert (list(account["estimates"]), account["refits"]["failed"]) == (["a", "b"], 0)


def test_what_the_fit_holds_constant_is_a_tie():
    for row in bootstrap(statistics={"chi2": "sum((y - mu)^2) / sigma^2", "gap": "mean(y) - mu"}).pvalues:
        assert row["p_value"] == row["p_lower"] == 1
        assert "no misfit" in row["note"]


def test_boundary_refits_are_counted_and_kept():
    result = bootstrap(model="y ~ bernoulli(p)", data={"y": [1, 0, 0, 0]}, statistics={"p": "p + 0 * sum(y)"})
    count = np.isin(result["replicated"]["p"], [0, 1]).sum()
    assert result.fits[0].account["refits"]["at_boundary"] == count > 30
    assert f"{count} of 200 refits reached a boundary" in result.fits[0].rows[0]["note"]


@pytest.mark.parametrize(
    "model", ["mu = p[g]\ny ~ bernoulli(mu)", "mu = inv_logit(a + b * g)\ny ~ bernoulli(mu)"]
)
def test_pearson_residuals_take_their_limit_at_a_boundary(model):
    """Each group adds its size to Pearson's statistic, or nothing if its records are all alike."""
    statistics = {
        "squared": "sum((y - mu)^2 / variance(y))",
        "root": "sum(((y - mu) / sqrt(mu * (1 - mu)))^2)",
        "mixed": "4 * sum(var(y, by=g) > 0)",
    }
    data = {"y": [1, 0, 0, 0, 1, 1, 0, 1], "g": np.arange(8) // 4}
    result = bootstrap(model=model, data=data, statistics=statistics)
    assert set(result["replicated"]["mixed"]) == {0, 4, 8}
    for name in ("squared", "root"):
        np.testing.assert_allclose(result["replicated"][name], result["replicated"]["mixed"], atol=1e-3)
        assert result["p_value"][name] == result["p_value"]["mixed"]


def _log_means(data, rng):
    return {"a": np.log(np.bincount(data["g"], data["y"]) / 4 + 1e-11)}


@pytest.mark.parametrize("step", ["mle", _log_means])
def test_refits_that_separate_do_not_turn_everything_into_ties(step):
    """Most replicates have a group of zeros, at whose refit the statistic of the data would be vast."""
    data = {"y": [1, 0, 0, 0] * 4 + [9, 0, 0, 1, 0, 7, 1, 0], "g": np.arange(24) // 4}
    statistics = {"chi2": "sum((y - mu)^2 / mu)", "pinned": "sum(y - mu)"}
    result = bootstrap(step, "mu = exp(a[g])\ny ~ poisson(mu)", data, statistics)
    assert result["observed"]["chi2"] > result["replicated"]["chi2"].max()
    assert (result["p_value"]["chi2"], result["p_value"]["pinned"]) == (0, 1)


@pytest.mark.parametrize(
    "model", ["mu = a * exp(b * t)\ny ~ poisson(mu)", f"mu = a + b * t + c * t^2\n{NORMAL}"]
)
def test_years_as_a_predictor_make_no_ties(model):
    """The estimates are then so correlated that a step off their ridge moves every statistic vastly."""
    data = {"y": [2, 7, 3, 5, 4, 1, 6, 13, 4, 8, 5, 9, 3, 7, 10, 6], "t": np.arange(2000, 2016)}
    result = bootstrap(model=model, data=data, statistics={"top": "max(y - mu)"}, n_rep=1000)
    share = np.mean(result["replicated"]["top"] > result["observed"]["top"])
    assert result["p_value"]["top"] == pytest.approx(share, abs=0.0015)


def test_a_variance_component_stops_at_0():
    """At 0 the fit is the weighted mean, and below it the likelihood would have no bound."""
    se = np.linspace(0.2, 0.9, len(Y)) * 3
    model, statistics = "y ~ normal(mu, sqrt(se^2 + v))", {"q": "sum((y - mu)^2 / (se^2 + v))"}
    result = bootstrap(model=model, data={"y": Y, "se": se}, statistics=statistics)
    assert result["observed"]["q"] == pytest.approx(sm.WLS(Y, np.ones(len(Y)), se**-2).fit().ssr)
    assert result.fits[0].account["refits"]["failed"] == 0


def test_a_step_may_write_to_its_columns():
    def shifting(data, rng):
        data["x"] += 1
        return {"mu": data["x"][0], "sigma": 1}

    result = bootstrap(shifting, data={"y": Y, "x": 0 * Y}, statistics={"mu": "mu + 0 * sum(y)"}, n_rep=5)
    assert result["replicated"]["mu"].tolist() == [1] * 5


def test_failed_refits_are_undefined_where_the_estimates_matter():
    def fragile(data, rng):
        if data["y"].mean() > 5.3:
            raise ValueError("too high")
        return moments(data, rng)

    result = bootstrap(fragile, statistics={"above": "count(y, where=y > mu)", "mean": "mean(y)"})
    above, mean = result.pvalues
    failed = (result["replicated"]["mean"] > 5.3).sum()
    assert (above["n_undefined"], mean["n_undefined"]) == (failed, 0)
    assert f"{failed} of 200 refits failed" in mean["note"]
    assert "too high" in mean["note"]


def test_steps_of_every_kind_agree_whatever_the_jobs(tmp_path):
    script = tmp_path / "fit.py"
    script.write_text(
        "import csv, json, statistics as s, sys\n"
        "y = [float(row['y']) for row in csv.DictReader(open(sys.argv[1]))]\n"
        "json.dump({'mu': [s.fmean(y)], 'sigma': [s.pstdev(y)]}, open(sys.argv[2], 'w'))\n"
    )
    command = {"command": [sys.executable, "-S", str(script), "{data}", "{out}"]}

    def draws(data, rng):
        values = {"mu": data["y"].mean() + np.array([[-1, 1]]), "sigma": np.full((1, 2), data["y"].std())}
        return {"posterior": xr.Dataset({name: (DRAWS, each) for name, each in values.items()})}

    expected = bootstrap(n_rep=6)["replicated"]["top"]
    for step in (moments, draws, command):
        np.testing.assert_allclose(bootstrap(step, n_rep=6, jobs=2)["replicated"]["top"], expected, rtol=1e-6)

    def noisy(data, rng):
        return {"mu": rng.normal(), "sigma": 1}

    assert bootstrap(noisy, n_rep=30).pvalues.formatted("csv") == bootstrap(
        noisy, n_rep=30, jobs=2
    ).pvalues.formatted("csv")


@pytest.mark.parametrize(
    ("step", "says"),
    [
        (lambda data, rng: 1 / 0, "raised ZeroDivisionError"),
        (lambda data, rng: {"mean": 1, "sigma": 1}, "the model needs mu"),
        (lambda data, rng: {"mu": np.nan, "sigma": 1}, "missing value"),
        (lambda data, rng: None, "returned 'None'"),
        (lambda data, rng: {"mu": 5, "sigma": 1 / int(data["y"][0] == Y[0])}, "every refit failed"),
        ({"command": [sys.executable, "-S", "-c", "raise SystemExit(3)"]}, "status 3"),
        ({"command": [sys.executable, "-S", "-c", "print('hello')"]}, "wrote 'hello"),
    ],
)
def test_faulty_steps_are_refused(step, says):
    with refused(says):
        bootstrap(step, n_rep=5)


def test_a_step_sees_the_replicates_own_censoring():
    def rate(data, rng):
        np.testing.assert_array_equal(data["status"] == "alive", data["censored"])
        return {"r": (data["status"] == "dead").sum() / data["y"].sum()}

    keys = {
        "model": "y ~ exponential(r)",
        "data": {"y": np.arange(1.0, 31), "status": np.array(["dead", "dead", "alive"] * 10)},
        "statistics": {"t": "r * max(y)"},
        "recording": [{"censor": {"event": 'status == "dead"'}}],
        "n_rep": 40,
    }
    np.testing.assert_allclose(
        bootstrap(rate, **keys)["replicated"]["t"], bootstrap(**keys)["replicated"]["t"], 1e-6
    )


@pytest.mark.parametrize(
    "keys", [{"weights": "w"}, {"recording": [{"select": 0.5}], "population": 40}], ids=["weights", "select"]
)
def test_a_step_gets_one_row_for_each_record_of_the_replicate(keys):
    def weighted(data, rng):
        weights = data["w"] if "weights" in keys else None
        return {"mu": np.average(data["y"], weights=weights)}

    for step in ("mle", weighted):
        data = {"y": Y, "w": np.arange(8)}
        result = bootstrap(step, "y ~ normal(mu, 1)", data, {"gap": "mean(y) - mu"}, 20, **keys)
        np.testing.assert_allclose([result["observed"]["gap"], *result["replicated"]["gap"]], 0, atol=1e-6)


def test_regenerated_effects_are_estimated_again_and_matched_by_label():
    def by_group(data, rng):
        means = {g: data["y"][data["g"] == g].mean() for g in rng.permutation(["u", "v"])}
        return {"a": means, "tau": 50}

    model, data = "a[g] ~ normal(0, tau)\ny ~ normal(a, 1)", {"y": Y, "g": ["u", "v"] * 4}
    result = bootstrap(
        by_group, model, data, {"gap": "sum(y - a, by=g)", "sd": "sd(y)"}, 20, regenerate=["a"]
    )
    np.testing.assert_allclose(result["replicated"]["gap"], 0, atol=1e-9)
    assert np.median(result["replicated"]["sd"]) > 5


@pytest.mark.parametrize(("worth", "n_here"), [(0, 0), (np.inf, 88)])
def test_quick_refits_leave_the_workers_after_the_first_block(worth, n_here, monkeypatch):
    def step(data, rng):
        # It uses nothing of this module, which a worker that is not forked could not import.
        return {"mu": data["y"].mean(), "sigma": data["y"].std(), "pid": os.getpid()}

    monkeypatch.setattr(refits, "_WORKERS_SECONDS", worth)
    result = bootstrap(step, statistics={"pid": "pid + 0 * max(y)"}, n_rep=600, jobs=2)
    assert (result["replicated"]["pid"] == os.getpid()).sum() == n_here


def conjugate(data, rng, n_draws=400):
    """The posterior of a normal mean with a flat prior and a standard deviation of 1."""
    return {"mu": rng.normal(data["y"].mean(), len(data["y"]) ** -0.5, n_draws)}


def calibrated(step, fit=None, count=150, **spec):
    fit = fit or bare_fit(Y, conjugate({"y": Y}, np.random.default_rng(1), 4000))
    spec = {"fit": step, **(spec or {"model": "y ~ normal(mu, 1)"})}
    return yrep.posterior(
        fit, spec=spec, statistics={"first": "mean(y, where=obs < 7)"}, calibrate=count, jobs=1
    )


def test_calibration_undoes_the_double_use_of_the_data():
    # Seven of eight records: their mean less that of all has the variance 1/7 - 1/8, and replicates 1/7 + 1/8.
    gap = Y[:7].mean() - Y.mean()
    (row,) = calibrated(conjugate).pvalues
    assert row["p_value"] == pytest.approx(stats.norm.sf(gap / np.sqrt(1 / 7 + 1 / 8)), abs=0.03)
    assert row["p_calibrated"] == pytest.approx(stats.norm.sf(gap / np.sqrt(1 / 7 - 1 / 8)), abs=0.06)
    assert "Monte Carlo error" in row["note"]
    assert "may not be the step" not in row["note"]


def test_calibration_of_stored_replicates():
    def with_replicates(data, rng):
        mu = conjugate(data, rng, 2000)["mu"]
        return fit_of(data["y"], rng.normal(mu[:, None], 1, (len(mu), len(Y))), parameters={"mu": mu})

    fit = with_replicates({"y": Y}, np.random.default_rng(2))
    (row,) = calibrated(with_replicates, fit, 40, observed="y").pvalues
    assert row["p_value"] < 0.75 < 0.85 < row["p_calibrated"]
    with refused("the fitting step returned no replicates"):
        calibrated(conjugate, fit, 2, observed="y")


def test_calibration_needs_the_step_that_made_the_fit(tmp_path):
    with refused("needs draws"):
        calibrated("mle")
    with refused("needs draws"):
        calibrated(moments)
    with refused("there are 4000 replicates"):
        calibrated(conjugate, count=4001)
    draws = tmp_path / "draws.json"
    draws.write_text(json.dumps({"posterior": {"mu": [[0.0, 0.1] * 50]}}))
    other = {"command": [sys.executable, "-S", "-c", f"print(open({str(draws)!r}).read())"]}
    fit = bare_fit(Y, conjugate({"y": Y}, np.random.default_rng(1)))
    spec = {"fit": other, "model": "y ~ normal(mu, 1)"}
    with refused("allow-code"):
        yrep.posterior(fit, spec=spec, calibrate=2)
    assert (
        "may not be the step"
        in yrep.posterior(fit, spec=spec, calibrate=2, allow_code=True).fits[0].rows[0]["note"]
    )


@pytest.mark.parametrize(
    ("odd", "says"), [({"mu": Y}, "8 values of `mu`"), ({"sigma": 1}, "1 value of `sigma`")]
)
def test_a_refit_of_another_shape_has_failed(odd, says):
    def step(data, rng):
        return {"mu": 5, "sigma": np.ones(2)} | (odd if data["y"].mean() > 5.3 else {})

    result = bootstrap(
        step, "y ~ normal(mu, sigma[0])", statistics={"z": "mean(y - mu) / sigma[0]", "m": "mean(y)"}
    )
    failed = (result["replicated"]["m"] > 5.3).sum()
    assert result.fits[0].rows[0]["n_undefined"] == failed > 0
    assert says in result.fits[0].rows[0]["note"]


def test_an_infinite_refit_is_at_a_boundary():
    def step(data, rng):
        return {"nu": np.inf if data["y"].mean() > 5.3 else 9}

    result = bootstrap(step, "y ~ student_t(nu, 5, 1)", statistics={"z": "mean(y) / nu", "m": "mean(y)"})
    assert result.fits[0].account["refits"]["at_boundary"] == (result["replicated"]["m"] > 5.3).sum() > 0


def test_calibrated_values_have_a_column_and_their_error_a_note():
    fit = bare_fit(Y, conjugate({"y": Y}, np.random.default_rng(1)))
    statistics = {"top": "max(y)", "last": "y[7]", "n": "count(y)"}
    spec = {"fit": conjugate, "model": "y ~ normal(mu, 1)"}
    result = yrep.posterior(fit, spec=spec, statistics=statistics, calibrate=40, jobs=1)
    lines = re.sub(r"\x1b\[[\d;]*m", "", render(result)).splitlines()
    assert max(map(len, lines)) <= 80
    header, top = (next(line for line in lines if line.startswith(name)) for name in ("statistic", "top"))
    assert header.endswith("calib.") and len(header) == len(top)
    assert top.endswith(f" {result.fits[0].rows[0]['p_calibrated']:.2f}")
    # A statistic that cannot vary has p-values of exactly 1, which carry no error.
    assert "p_calibrated has a Monte Carlo error of 0.045," in result.fits[0].rows[2]["note"]
