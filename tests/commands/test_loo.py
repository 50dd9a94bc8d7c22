"""loo against ArviZ, and against the exact leave-one-out of models that have a closed form."""

import csv
import io
import json
import os

import arviz as az
import numpy as np
import pytest
import xarray as xr
from scipy import special, stats

import yrep
from fits import DRAWS, SAMPLES, close, refused, run
from yrep.commands.leaving_out import direct
from yrep.inputs import by_record

PRIOR_SD, N_DRAWS = 10, 4000
MODEL = "y ~ normal(mu, 1)"
Y = np.random.default_rng(0).normal(1, 1, 30)


def posterior_of(y):
    variance = 1 / (PRIOR_SD**-2 + len(y))
    return variance * y.sum(), variance


def exact(y):
    """The predictive distribution of each record, given the others."""
    mean, variance = np.transpose([posterior_of(np.delete(y, i)) for i in range(len(y))])
    return stats.norm(mean, np.sqrt(1 + variance))


def drawn(values, *dims):
    return (*DRAWS, *dims), values.reshape(4 if len(values) % 4 == 0 else 1, -1, *values.shape[1:])


def normal_fit(y=Y, n_draws=N_DRAWS, without=(), **data):
    rng, known = np.random.default_rng(1), y[~np.isnan(y)]
    mean, variance = posterior_of(known)
    mu = rng.normal(mean, np.sqrt(variance), n_draws)
    groups = {
        "posterior": {"mu": drawn(mu)},
        "observed_data": {"y": ("obs", y)},
        "constant_data": {name: ("obs", values) for name, values in data.items()},
        "log_likelihood": {"y": drawn(stats.norm.logpdf(y, mu[:, None]), "obs")},
        "posterior_predictive": {"y": drawn(rng.normal(mu[:, None], 1, (n_draws, len(y))), "obs")},
    }
    return {name: xr.Dataset(each) for name, each in groups.items() if name not in without}


def column(result, name, variable=None, scope="pointwise"):
    rows = [row for row in result.pointwise if row["scope"] == scope and variable in (None, row["variable"])]
    return np.array([row[name] for row in rows], float)


def total(result, score="log", variable=None):
    (row,) = [row for row in result.scores if row["score"] == score and variable in (None, row["variable"])]
    return row


def near(actual, expected, tolerance):
    np.testing.assert_allclose(actual, expected, atol=tolerance)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["eight_schools", "melanoma"])
def test_it_agrees_with_arviz(name):
    path = SAMPLES / f"{name}.nc"
    ours, theirs = yrep.loo(path), az.loo(az.from_netcdf(path), pointwise=True)
    old = hasattr(theirs, "elpd_loo")
    near(total(ours)["total"], theirs.elpd_loo if old else theirs.elpd, 0.1)
    near(column(ours, "log"), theirs.loo_i if old else theirs.elpd_i, 0.05)
    (found,) = ours.fits[0].account["loo"].values()
    near(found["p_loo"], theirs.p_loo if old else theirs.p, 0.1)
    assert f"p_loo is {found['p_loo']:.3g}" in total(ours)["note"]


@pytest.mark.parametrize(
    ("without", "spec"), [((), {}), (("log_likelihood", "posterior_predictive"), {"model": MODEL})]
)
def test_every_column_is_that_of_exact_leave_one_out(without, spec):
    # Few records, so that the posterior predictive distribution is plainly another.
    y = np.array([-0.5, 0, 0.3, 0.8, 1, 1.6, 2.4, 1.2])
    result = yrep.loo(normal_fit(y, 40_000, without), spec=spec | {"heldout": {"scores": ["crps"]}})
    law, z = exact(y), (y - exact(y).mean()) / exact(y).std()
    near(column(result, "log"), law.logpdf(y), 0.01)
    near(column(result, "pit"), law.cdf(y), 0.01)
    near(column(result, "mean"), law.mean(), 0.03)
    near(column(result, "q95"), law.ppf(0.95), 0.06)
    crps = law.std() * (z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z) - np.pi**-0.5)
    near(column(result, "crps"), crps, 0.03)
    row = total(result)
    assert abs(row["total"] - law.logpdf(y).sum()) < 4 * row["mcse"] < 0.05
    close(row["se"], np.sqrt(8 * column(result, "log").var(ddof=1)))
    assert len(result.calibration) == 5


def test_the_log_likelihood_alone_is_enough():
    whole = yrep.loo(normal_fit())
    bare = yrep.loo(normal_fit(without=("posterior", "observed_data", "posterior_predictive")))
    close(column(bare, "log"), column(whole, "log"))
    assert "no PIT" in total(bare)["note"] and not bare.calibration
    with refused("no log-likelihood of `y`"):
        yrep.loo(normal_fit(without=["log_likelihood"]))


def test_a_data_file_joins_the_labels_of_a_bare_log_likelihood():
    fit = normal_fit(without=("observed_data", "posterior_predictive"))
    names = [f"r{i}" for i in range(30)]
    fit["log_likelihood"] = fit["log_likelihood"].assign_coords(obs=names)
    result = yrep.loo(fit, data={"obs": names[::-1], "y": Y[::-1]}, spec={"id": "obs"})
    close(column(result, "observed"), Y)


def test_stans_names_find_their_outcome():
    fit = normal_fit()
    fit["observed_data"]["x"] = "obs", np.arange(30.0)
    fit["posterior"]["log_lik"] = fit.pop("log_likelihood")["y"].rename(obs="log_lik_dim_0")
    result = yrep.loo(fit)
    assert total(result)["variable"] == "y" and "for want of a log-likelihood: x" in total(result)["note"]
    fit["observed_data"] = fit["observed_data"].rename(y="z")
    with refused("any of z, x"):
        yrep.loo(fit)


def test_labels_that_repeat_do_not_merge_records():
    fit = normal_fit(i=np.arange(30) // 2)
    with refused("more than one record of `y` has the i 0, 1"):
        yrep.loo(fit, spec={"id": "i"})
    fit = {name: each.assign_coords(obs=np.repeat(list("abc"), 10)) for name, each in fit.items()}
    assert total(yrep.loo(fit))["n_units"] == 30


def test_records_are_paired_by_label():
    fit, order = normal_fit(), np.random.default_rng(2).permutation(30)
    fit = {name: each.assign_coords(obs=100 + np.arange(30)) for name, each in fit.items()}
    shuffled = fit | {"log_likelihood": fit["log_likelihood"].isel(obs=order)}
    assert yrep.loo(shuffled).pointwise.to_csv() == yrep.loo(fit).pointwise.to_csv()
    with refused("does not pair"):
        yrep.loo(fit | {"log_likelihood": fit["log_likelihood"].isel(obs=slice(29))})


@pytest.mark.parametrize("thinned", ["posterior_predictive", "log_likelihood"])
def test_replicates_take_the_weights_of_their_own_draws(thinned):
    y = Y[:6]
    fit = {k: v.assign_coords(draw=np.arange(10_000)) for k, v in normal_fit(y, 40_000).items()}
    fit[thinned] = fit[thinned].isel(draw=slice(1, None, 2))
    fit["observed_data"] = fit["observed_data"].drop_vars("draw")
    near(column(yrep.loo(fit), "mean"), exact(y).mean(), 0.04)


def test_replicates_that_cannot_be_used_cost_only_the_pit():
    fit = normal_fit()
    fit["posterior_predictive"]["y"][:] = Y
    result = yrep.loo(fit)
    assert "copy of the observed data" in total(result)["note"] and not result.calibration


@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "-inf"), (np.inf, r"\+inf")])
@pytest.mark.parametrize("pointwise", [False, True])
def test_values_that_are_not_finite_are_refused_by_record(value, word, pointwise):
    fit = normal_fit()
    fit["log_likelihood"]["y"][1, 7, [3, 11]] = value
    with refused(f"records 3, 11 is {word}"):
        yrep.loo(fit, pointwise=pointwise)


def test_a_constant_log_likelihood_is_its_own_score():
    fit = normal_fit()
    fit["log_likelihood"]["y"][..., 4] = -2.5
    result = yrep.loo(fit)
    close(column(result, "log")[4], -2.5)
    assert "same in every draw for record 4" in total(result)["note"]
    assert "Pareto" not in total(result)["note"]


@pytest.mark.parametrize("spec", [{}, {"model": MODEL}])
def test_missing_outcomes_keep_their_rows(spec):
    y = np.where(np.arange(30) == 5, np.nan, Y)
    result = yrep.loo(normal_fit(y), spec=spec)
    near(column(result, "log"), np.insert(exact(np.delete(Y, 5)).logpdf(np.delete(Y, 5)), 5, np.nan), 0.03)
    assert total(result)["n_units"] == 29 and "1 missing outcome" in total(result)["note"]


@pytest.mark.parametrize("spec", [{}, {"model": MODEL}])
def test_a_weighted_row_is_left_out_one_record_at_a_time(spec):
    counts = np.arange(30) % 4
    repeated = normal_fit(Y.repeat(counts))
    fit = normal_fit(w=counts) | {"posterior": repeated["posterior"]}
    single = stats.norm.logpdf(Y, fit["posterior"]["mu"].values[..., None])
    fit["log_likelihood"]["y"][:] = single * (counts if spec else 1)
    ours, theirs = yrep.loo(fit, spec=spec | {"weights": "w"}), yrep.loo(repeated)
    for name in ("total", "se", "n_units"):
        close(total(ours)[name], total(theirs)[name])
    close(*(each.fits[0].account["loo"]["y"]["p_loo"] for each in (ours, theirs)))


def test_few_draws_are_noted_and_one_is_refused():
    assert "too few" in total(yrep.loo(normal_fit(n_draws=7)))["note"]
    with refused("one draw"):
        yrep.loo(normal_fit(n_draws=1))
    assert len(yrep.loo(normal_fit(), n_rep=500).fits[0].chains) == 500
    assert len(yrep.loo(normal_fit(), n_rep=9000).fits[0].chains) == N_DRAWS


def test_the_model_is_verified_and_constants_are_noted():
    with refused("not the model that was fitted"):
        yrep.loo(normal_fit(), spec={"model": "y ~ normal(mu, 2)"})
    fit = normal_fit()
    assert "constants" not in total(yrep.loo(fit, spec={"model": MODEL}))["note"]
    fit["log_likelihood"]["y"] += 0.9
    assert "by constants" in total(yrep.loo(fit, spec={"model": MODEL}))["note"]


def test_the_score_is_of_the_record_and_the_weights_of_what_was_fitted():
    y = np.round(Y[:10] / 2) * 2
    result = yrep.loo(normal_fit(y, 20_000), spec={"model": MODEL, "recording": [{"round": 2}]})
    near(column(result, "log"), np.log(exact(y).cdf(y + 1) - exact(y).cdf(y - 1)), 0.01)
    assert result.fits[0].account["scoring"]["log"] == {"y": "mass"}


def test_a_scale_adds_its_jacobian():
    plain, scaled = yrep.loo(normal_fit()), yrep.loo(normal_fit(), spec={"scale": "exp(y)"})
    near(column(scaled, "log"), column(plain, "log") - Y, 1e-7)
    close(column(scaled, "observed"), np.exp(Y))


def test_a_series_is_scored_one_step_ahead_and_not_at_its_start():
    rng, y = np.random.default_rng(3), np.zeros(25)
    for t in range(1, 25):
        y[t] = 0.9 * y[t - 1] + rng.normal()
    x, z = y[:-1], y[1:]
    phi = rng.normal(x @ z / (x @ x), (x @ x) ** -0.5, 20_000)
    fit = {"posterior": xr.Dataset({"phi": drawn(phi)}), "observed_data": xr.Dataset({"y": ("t", y)})}
    result = yrep.loo(fit, spec={"model": "y ~ normal(phi * lag(y, 1), 1)"})
    law = stats.norm(x * (x @ z - x * z) / (x @ x - x * x), np.sqrt(1 + x * x / (x @ x - x * x)))
    near(column(result, "log"), [np.nan, *law.logpdf(z)], 0.02)
    near(column(result, "pit"), [np.nan, *law.cdf(z)], 0.02)
    close(column(result, "observed"), y)
    note = total(result)["note"]
    assert "no forecast" in note and "1 record not scored" in note and "missing outcome" not in note


def two_outcomes(second_dim):
    fit = normal_fit(Y[:20], 20_000)
    for name in ("observed_data", "log_likelihood", "posterior_predictive"):
        whole = fit[name]["y"]
        fit[name] = xr.Dataset({"a": whole[..., :10], "b": whole[..., 10:].rename(obs=second_dim)})
    return fit


def pairs_left_out():
    def score(i):
        mean, variance = posterior_of(np.delete(Y[:20], [i, i + 10]))
        return stats.multivariate_normal([mean] * 2, np.eye(2) + variance).logpdf(Y[[i, i + 10]])

    return np.array([score(i) for i in range(10)])


def test_outcomes_of_one_record_are_left_out_together():
    result = yrep.loo(two_outcomes("obs"))
    near(column(result, "log"), exact(Y[:20]).logpdf(Y[:20]), 0.01)
    near(column(result, "log_together", "a"), pairs_left_out(), 0.01)
    both = total(result, variable="a/b")
    close(both["total"], column(result, "log_together", "a").sum())
    assert both["n_units"] == 10


def test_outcomes_of_other_records_stack():
    both = total(yrep.loo(two_outcomes("other")), variable="a/b")
    expected = exact(Y[:20]).logpdf(Y[:20])
    near([both["total"], both["se"]], [expected.sum(), np.sqrt(20 * expected.var(ddof=1))], 0.03)
    assert both["n_units"] == 20


@pytest.mark.parametrize("modelled", [False, True])
def test_a_vector_is_left_out_whole(modelled):
    fit = two_outcomes("obs")
    fit["log_likelihood"] = xr.Dataset({"y": fit["log_likelihood"].to_dataarray().sum("variable")})
    for name in ("observed_data", "posterior_predictive"):
        fit[name] = xr.Dataset({"y": fit[name].to_dataarray("k").transpose(..., "k").drop_vars("k")})
    fit["constant_data"] = xr.Dataset({"ones": ("k", np.ones(2)), "S": (("k", "k2"), np.eye(2))})
    spec = {"model": "y ~ multi_normal(mu * ones, S)"} if modelled else {}
    result = yrep.loo(fit, spec=spec)
    near(column(result, "log", scope="joint"), pairs_left_out(), 0.01)
    assert total(result)["n_units"] == 10 and np.isfinite(column(result, "pit")).sum() == 20


GROUPS = np.repeat(np.arange(8), 3)
GROUPED = "a[g] ~ normal(mu, 1)\ny ~ normal(a[g], 1)"


def grouped_fit():
    """And the exact predictive distribution of each group, given the others."""
    rng = np.random.default_rng(4)
    y = rng.normal(rng.normal(0, 1, 8)[GROUPS], 1)
    means = y.reshape(8, 3).mean(axis=1)
    mu = rng.normal(means.mean(), np.sqrt(4 / 3 / 8), N_DRAWS)
    a = rng.normal((3 * means + mu[:, None]) / 4, 0.5)
    fit = {
        "posterior": xr.Dataset({"mu": drawn(mu), "a": drawn(a, "group")}),
        "observed_data": xr.Dataset({"y": ("obs", y)}),
        "constant_data": xr.Dataset({"g": ("obs", GROUPS)}),
        "log_likelihood": xr.Dataset({"y": drawn(stats.norm.logpdf(y, a[:, GROUPS]), "obs")}),
    }
    others = (means.sum() - means) / 7
    return fit, y, [stats.multivariate_normal([mean] * 3, np.eye(3) + 1 + 4 / 3 / 7) for mean in others]


def test_a_group_is_left_out_with_its_effects():
    fit, y, laws = grouped_fit()
    result = yrep.loo(fit, by="g", spec={"model": GROUPED})
    near(
        column(result, "log", scope="joint"), [law.logpdf(y[i == GROUPS]) for i, law in enumerate(laws)], 0.04
    )
    means = np.array([law.mean[0] for law in laws])[GROUPS]
    near(column(result, "pit"), stats.norm.cdf(y, means, np.sqrt(laws[0].cov[0, 0])), 0.04)
    assert [total(result)[name] for name in ("scope", "unit", "n_units")] == ["joint", "group", 8]
    with refused("needs the model"):
        yrep.loo(fit, by="g")


@pytest.mark.parametrize("spec", [{"conditional_effects": True}, {"heldout": {"conditional_effects": True}}])
def test_conditional_effects_sum_the_records(spec):
    fit = normal_fit(Y[:20], 20_000, g=np.tile(list("abcdefghij"), 2))
    result = yrep.loo(fit, by="g", spec=spec)
    near(column(result, "log", scope="joint"), pairs_left_out(), 0.01)
    means = [posterior_of(np.delete(Y[:20], [i, i + 10]))[0] for i in range(10)]
    near(column(result, "mean"), means * 2, 0.03)
    for values, message in ((np.zeros(20), "one group"), (np.array([np.nan, *range(19)]), "missing for")):
        with refused(message):
            yrep.loo(normal_fit(Y[:20], g=values), by="g", spec=spec)


def test_a_refit_replaces_the_estimates_with_high_k():
    y, sizes = np.append(Y[:5], 15), []

    def fit(data, rng):
        sizes.append(len(data["y"]))
        mean, variance = posterior_of(np.asarray(data["y"]))
        mu = stats.norm.ppf((np.arange(N_DRAWS) + 0.5) / N_DRAWS, mean, np.sqrt(variance))
        refits.append(mu)
        return {"posterior": xr.Dataset({"mu": drawn(mu)})}

    refits, spec = [], {"model": MODEL, "fit": {"python": fit}}
    plain = yrep.loo(normal_fit(y), spec=spec)
    high = plain.fits[0].account["loo"]["y"]["high_k"]
    assert "5" in high and "Pareto k is above 0.7" in total(plain)["note"] and not sizes
    result = yrep.loo(normal_fit(y), spec=spec, refit=True, allow_code=True, jobs=1)
    assert sizes == [5] * len(high) and result.fits[0].account["loo"]["y"]["refitted"] == high
    close(column(result, "log")[5], special.logsumexp(stats.norm.logpdf(15, refits[-1]), b=1 / N_DRAWS))
    kept = [i for i in range(6) if str(i) not in high]
    close(column(result, "log")[kept], column(plain, "log")[kept])
    assert "Pareto k" not in total(result)["note"]
    with refused("needs a fitting step"):
        yrep.loo(normal_fit(y), spec={"model": MODEL}, refit=True)


def test_a_point_estimate_is_refitted_without_every_record():
    y = Y[:6]
    result = yrep.loo(normal_fit(y, 1), spec={"model": MODEL, "fit": "mle"}, refit=True)
    near(column(result, "log"), stats.norm.logpdf(y, (y.sum() - y) / 5), 1e-5)
    assert "plug-in" in total(result)["note"]


@pytest.mark.parametrize("jobs", [1, 2])
def test_refits_run_on_the_jobs_and_keep_their_records(jobs, tmp_path):
    def step(data, rng):
        (tmp_path / f"{os.getpid()}.pid").touch()
        return {"mu": data["y"].mean()}

    y = Y[:6]
    result = yrep.loo(normal_fit(y, 1), spec={"model": MODEL, "fit": step}, refit=True, jobs=jobs)
    close(column(result, "log"), stats.norm.logpdf(y, (y.sum() - y) / 5))
    assert len(list(tmp_path.glob("*.pid"))) == jobs


def test_the_bytes_depend_neither_on_workers_nor_on_chunks(tmp_path, monkeypatch):
    fit = normal_fit(np.random.default_rng(5).normal(size=300), 2000)
    expected = yrep.loo(fit, jobs=1).pointwise.to_csv().replace("<in memory>", "")
    monkeypatch.setattr(by_record, "BAND_BYTES", 1 << 20)
    monkeypatch.setattr(by_record, "MAX_BAND_BYTES", 1 << 21)
    for i, chunks in enumerate([(1, 1, 300), (1, 100, 37)]):
        path = tmp_path / f"{i}.nc"
        for group, dataset in fit.items():
            encoding = {"y": {"chunksizes": chunks}} if group.endswith(("hood", "ive")) else None
            dataset.to_netcdf(path, "a", group=group, engine="h5netcdf", encoding=encoding)
        assert yrep.loo(path, jobs=3).pointwise.to_csv().replace(str(path), "") == expected


@pytest.mark.parametrize(
    ("model", "density"),
    [
        ("m = a[g] + mu * x\ny ~ poisson(exp(m))", lambda m, s, y: stats.poisson.logpmf(y, np.exp(m))),
        (
            "a[g] ~ normal(0, 1)\ny ~ student_t(4, a + mu * x, where(x > 0, s, 2))",
            lambda m, s, y: stats.t.logpdf(y, 4, m, np.where(Y > 0, s, 2)),
        ),
        (
            "y ~ zero_inflated(negative_binomial(exp(a[g] + mu * x), s), p_zero=0.25)",
            lambda m, s, y: np.log(0.25 * (y == 0) + 0.75 * stats.nbinom.pmf(y, s, s / (s + np.exp(m)))),
        ),
        (
            "y ~ mixture(0.3, normal(a[g] + mu * x, s), normal(0, 9))",
            lambda m, s, y: np.log(0.3 * stats.norm.pdf(y, m, s) + 0.7 * stats.norm.pdf(y, 0, 9)),
        ),
        (
            "y ~ truncated(normal(a[g] + mu * x, s), lower=-1)",
            lambda m, s, y: stats.truncnorm.logpdf(y, (-1 - m) / s, np.inf, m, s),
        ),
        ("y ~ normal(x, 2)", lambda m, s, y: stats.norm.logpdf(y, Y, 2) + 0 * m),
    ],
)
@pytest.mark.parametrize("n_draws", [30, 200])
def test_a_large_model_needs_no_scratch_file(model, density, n_draws, monkeypatch):
    """With as many draws as records, a value that is laid the wrong way would still broadcast."""
    rng, g = np.random.default_rng(6), np.arange(30) % 3
    mu, s, a = rng.normal(0.3, 0.05, n_draws), rng.gamma(90, 0.02, n_draws), rng.normal(0, 0.1, (n_draws, 3))
    y = rng.poisson(1.5, 30)
    fit = normal_fit(1.0 * y, without=("log_likelihood", "posterior_predictive"), g=g, x=Y)
    fit["posterior"] = xr.Dataset({"mu": drawn(mu), "s": drawn(s), "a": drawn(a, "group")})
    values = density(a[:, g] + mu[:, None] * Y, s[:, None], y)
    expected = yrep.loo({"log_likelihood": xr.Dataset({"y": drawn(values, "obs")})})
    monkeypatch.setattr(by_record, "MAX_BAND_BYTES", 8 * n_draws * 20)
    with monkeypatch.context() as patch:
        patch.setattr(by_record, "ScratchFile", None)
        results = [yrep.loo(fit, spec={"model": model}, pointwise=False)]
    monkeypatch.setattr(direct, "direct_log_likelihood", lambda *_: None)
    for result in [*results, yrep.loo(fit, spec={"model": model}, pointwise=False)]:
        near(column(result, "log"), column(expected, "log"), 1e-9)


def test_the_command_prints_the_scores_that_it_writes(tmp_path):
    printed = run("loo", SAMPLES / "newcomb.nc").stdout
    assert run("loo", SAMPLES / "newcomb.nc", "-o", tmp_path / "out").returncode == 0
    assert printed == (tmp_path / "out/scores.csv").read_text()
    assert next(csv.DictReader(io.StringIO(printed)))["n_units"] == "66"
    (read,) = yrep.read_result(tmp_path / "out").fits
    assert read.examples and read.account["loo"]["y"]["high_k"]
    json.loads((tmp_path / "out/run.json").read_text(), parse_constant=pytest.fail)


def test_inspect_says_what_loo_and_heldout_lack():
    checks = yrep.inspect(normal_fit())["checks"]
    assert checks["loo"]["outcomes"][0]["log_likelihood"] == "log_likelihood/y"
    assert "neither a model nor a stored forecast" in checks["heldout"]["problem"]
    fit = normal_fit(without=["log_likelihood"])
    assert "no log-likelihood" in yrep.inspect(fit)["checks"]["loo"]["problem"]
    checks = yrep.inspect(fit, spec={"model": MODEL})["checks"]
    assert checks["loo"]["ready"] and "unit" in checks["heldout"]["needs"][1]
    fit["predictions"] = fit["posterior_predictive"].isel(obs=slice(3))
    assert yrep.inspect(fit)["checks"]["heldout"]["forecasts"][0].startswith("predictions/y")


def test_compare_names_a_mapping_by_its_keys_and_carries_only_cautions():
    fit = normal_fit(n_draws=400)
    worse = fit | {"log_likelihood": fit["log_likelihood"] - 1}
    rows = yrep.compare({"worse": yrep.loo(worse), "better": yrep.loo(fit)}).compare
    assert [row["fit"] for row in rows] == ["better", "worse"]
    close(rows[1]["diff"], -len(Y))
    assert not any("p_loo" in row["note"] for row in rows)


@pytest.mark.parametrize(
    ("y", "stored", "is_doubted"),
    [
        (Y, np.negative, True),
        (Y, lambda values: -2 * values, True),
        (Y, np.exp, True),
        (np.round(Y), np.exp, True),
        (Y, lambda values: values, False),
        # As in other units, where true densities are above 1.
        *((Y, lambda values, shift=shift: values + shift, False) for shift in (1.5, 1.9, 7)),
    ],
)
def test_what_is_no_log_likelihood_is_noted(y, stored, is_doubted):
    fit = normal_fit(y, 400)
    fit["log_likelihood"] = stored(fit["log_likelihood"])
    assert ("may be negated" in total(yrep.loo(fit))["note"]) == is_doubted


def test_a_density_with_a_pole_is_not_taken_for_negated():
    rng = np.random.default_rng(0)
    y = rng.gamma(0.2, 1, 100)
    rate = rng.gamma(0.2 * len(y), 1 / y.sum(), (400, 1))
    values = stats.gamma.logpdf(y, 0.2, scale=1 / rate)
    assert values.mean() > 0 and stats.skew(values.mean(axis=0)) > 0
    fit = normal_fit(y, 400) | {"log_likelihood": xr.Dataset({"y": drawn(values, "obs")})}
    assert "may be negated" not in total(yrep.loo(fit))["note"]


def test_a_verified_model_confirms_the_order_of_a_file():
    x, slopes = np.linspace(-1, 1, len(Y)), np.linspace(0.9, 1.1, 100)
    fit = normal_fit(without=["posterior_predictive"]) | {
        "posterior": xr.Dataset({"b": drawn(slopes)}),
        "log_likelihood": xr.Dataset({"y": drawn(stats.norm.logpdf(Y, slopes[:, None] * x), "obs")}),
    }
    spec = {"model": "y ~ normal(b * x, 1)"}
    assert "order" not in total(yrep.loo(fit, data={"x": x}, spec=spec))["note"]
    assert "order" not in yrep.posterior(fit, data={"x": x}, spec=spec).pvalues[0]["note"]
    assert "no column confirms" in total(yrep.loo(fit, data={"x": x}, spec=spec | {"verify": False}))["note"]
    with refused("no column confirms"):
        yrep.posterior(fit, data={"x": x[::-1]}, spec=spec)
