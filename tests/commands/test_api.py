import pickle

import arviz as az
import numpy as np
import pytest
import xarray as xr

import yrep
from fits import SAMPLES, close, fit_of, refused, save


@pytest.mark.parametrize("name", ["newcomb", "eight_schools", "doctor_visits", "grunfeld"])
@pytest.mark.parametrize("stage", ["posterior", "prior"])
def test_samples_agree_with_the_numpy_script(name, stage):
    fit = az.from_netcdf(SAMPLES / f"{name}.nc")
    (outcome,) = fit.observed_data.data_vars
    stored = fit[f"{stage}_predictive"][outcome].values
    y = fit.observed_data[outcome].values.astype(stored.dtype).astype(float)
    result = getattr(yrep, stage)(SAMPLES / f"{name}.nc")
    for statistic in ("mean", "std", "min", "max", "median"):
        replicated = getattr(np, statistic)(stored.reshape(-1, y.size).astype(float), axis=1)
        close(result["replicated"][statistic], replicated)
        assert result["p_value"][statistic] == np.mean(replicated >= getattr(np, statistic)(y) - 1e-12)


def test_posterior_predictive_check_on_an_arviz_object():
    fit = az.from_netcdf(SAMPLES / "newcomb.nc")
    result = yrep.posterior_predictive_check(fit, statistics={"low": np.min, "same": "min(y)"}, n_rep=200)
    assert {"observed", "replicated", "p_value", "n_rep"} <= set(result)
    assert (result["observed"]["low"], result["p_value"]["low"], result["n_rep"]) == (-44, 1, 200)
    close(result["replicated"]["low"], result["replicated"]["same"])
    assert result.pvalues.to_pandas()["p_lower"].tolist() == [0, 0]


def test_a_batch_keeps_the_fits_that_can_be_checked(tmp_path):
    good = SAMPLES / "newcomb.nc"
    result = yrep.posterior(tmp_path / "absent.nc", good, out=tmp_path / "out", save_replicates=True)
    assert {each["fit"] for each in result.pvalues} == {str(good)}
    assert [failure.where for failure in result.failures] == [str(tmp_path / "absent.nc")]
    assert (tmp_path / "out/replicates_2.nc").exists()


def test_inspect_says_what_can_run():
    report = yrep.inspect(fit_of([1, 2], [[0, 0], [3, 3]]))
    assert report["checks"]["posterior"]["outcomes"][0]["replicates"] == "posterior_predictive/y"
    assert not report["checks"]["prior"]["ready"]
    assert "sample_prior_predictive" in report["checks"]["prior"]["remedy"]


KINDS = {
    "binary": (lambda rng, shape: rng.integers(0, 2, shape), "switches(y)"),
    "like counts": (lambda rng, shape: rng.poisson(1.5, shape), "dispersion(y)"),
    "ordinal": (lambda rng, shape: rng.integers(1, 6, shape), "mean(y == 5)"),
    "positive": (lambda rng, shape: rng.gamma(2, 1, shape), "mean(y < 0)"),
    "continuous": (lambda rng, shape: rng.normal(size=shape), "kurtosis(y)"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_init_proposes_a_spec_that_runs(rng, tmp_path, kind):
    sample, proposed = KINDS[kind]
    values = sample(rng, (21, 200))
    data = {"week": np.arange(200) % 10, "subject": np.arange(200) // 10, "dose: mg": rng.normal(size=200)}
    path = save(
        fit_of(values[0], values[1:], data=data, parameters={"subject": np.ones(20)}), tmp_path / "f.nc"
    )
    text = yrep.init(path)
    for part in (
        f"looks {kind}",
        proposed,
        "order: week",
        "series: subject",
        "Almost any model reproduces the mean",
    ):
        assert part in text
    (tmp_path / "s.yaml").write_text(text)
    rows = yrep.posterior(path, spec=tmp_path / "s.yaml").pvalues
    assert {"between_subject", "mean_along_dose_mg"} <= {each["statistic"] for each in rows}


def test_init_on_a_fit_without_replicates():
    text = yrep.init({"observed_data": xr.Dataset({"y": ("obs", [0.5, -1, 2])})})
    assert "That needs more first" in text
    assert "skew(y)" in text


def test_a_result_can_be_drawn_without_a_folder():
    assert yrep.figures.density(yrep.posterior(SAMPLES / "newcomb.nc")).axes


NEWCOMB = SAMPLES / "newcomb.nc"


def test_lambdas_in_a_list_need_names():
    with refused("two statistics are called `<lambda>`"):
        yrep.posterior(NEWCOMB, statistics=[lambda y: y.min(), lambda y: y.max()])
    assert len(yrep.posterior(NEWCOMB, statistics=[np.min, np.min], n_rep=10).pvalues) == 1


@pytest.mark.parametrize(("given", "expected"), [({}, 50), ({"n_rep": 1000}, 1000)])
def test_only_a_given_n_rep_overrides_the_specs(given, expected):
    spec = {"model": "y ~ normal(0, 1)", "n_rep": 50}
    assert yrep.prior_predictive(spec, 5, **given)["samples"].shape == (expected, 5)
    assert yrep.prior_predictive_check(spec, [0.5, 1], **given)["n_rep"] == expected


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: yrep.compare(fit, fit), r"yrep.loo\(fit\)"),
        (lambda fit: yrep.compare({"a": fit, "b": fit}), r"yrep.loo\(fit\)"),
        (lambda fit: yrep.report(fit, out="report.html"), "`results` takes a Result"),
        (lambda fit: yrep.convert(fit, out="fit.nc"), "`files` takes"),
        (lambda fit: yrep.heldout(folds=[[0], [1]]), "out="),
        (lambda fit: yrep.prior_predictive(np.sin, 5), "model as text"),
        (lambda fit: yrep.posterior(fit, jobs="2"), "`jobs` takes a whole number, not '2'"),
        (lambda fit: yrep.posterior(fit).pvalues["p_value"], "to_pandas"),
        (lambda fit: yrep.posterior(fit, data=5), "not a table"),
        (lambda fit: yrep.posterior([fit, fit]), r"posterior\(\*fits\)"),
        (lambda fit: yrep.posterior(fit, {"statistics": ["mean"]}), "`spec=`"),
        (lambda fit: yrep.posterior(fit, "checks.yaml"), "--spec"),
        (lambda fit: yrep.posterior(fit, np.ones(2)), "`data=`"),
        (lambda fit: yrep.posterior(fit, "sd"), "--stat 'sd'"),
        (lambda fit: yrep.posterior(SAMPLES / "tea.csv"), "--data"),
    ],
)
def test_misplaced_arguments_are_told_their_place(call, message):
    with refused(message):
        call(fit_of([1, 2], [[3, 4]]))


def test_numpy_scalars_pass_for_their_types():
    result = yrep.posterior(NEWCOMB, jobs=np.int64(1), pointwise=np.False_, max_memory=4e9, out=None, n_rep=9)
    assert result["n_rep"] == 9


def test_public_functions_can_be_pickled():
    assert pickle.loads(pickle.dumps(yrep.loo)) is yrep.loo
