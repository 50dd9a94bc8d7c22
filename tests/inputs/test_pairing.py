import numpy as np
import pytest
import xarray as xr

import yrep
from fits import DRAWS, check, close, fit_of, refused, row, sides


def drawn(**variables):
    return xr.Dataset({k: ((*DRAWS, *dims), np.asarray(v)[None]) for k, (dims, v) in variables.items()})


def test_records_are_matched_by_label_and_axes_by_name(rng):
    values = rng.normal(size=(3, 3, 3))
    fit = fit_of(values[0], values[1:], dims=("s", "t"), coords={"s": list("abc"), "t": [5, 6, 7]})
    fit["posterior_predictive"] = (
        fit["posterior_predictive"].isel(s=[2, 0, 1]).transpose("t", "draw", "s", "chain")
    )
    close(sides(fit, "mean(y, by=s)")[1], values[1:].mean(axis=2))
    close(sides(fit, 'y["b", 2]')[1], values[1:, 1, 2])
    close(sides(fit, "mean(diff(y))", order="t", series="s")[1], np.diff(values[1:]).mean(axis=(1, 2)))
    with refused("no single order"):
        check(fit, "mean(diff(y))")


@pytest.mark.parametrize(
    ("observed", "replicated", "message"),
    [
        ([0, 1], [140, 141], "lacks the labels 0, 1"),
        (list("ab"), list("ac"), "lacks the labels b"),
        ([0, 1], [0, 1, 2], "3 elements"),
    ],
)
def test_replicates_of_other_records(observed, replicated, message):
    fit = fit_of([1, 2], [[0, 0]], coords={"obs": observed})
    fit["posterior_predictive"] = drawn(y=(["obs"], [np.zeros(len(replicated))])).assign_coords(
        obs=replicated
    )
    with refused(message):
        check(fit, "mean")


def test_automatic_names_pair_when_the_shapes_leave_one_reading():
    y = np.arange(6).reshape(2, 3)
    fit = fit_of(y, [y], dims=("y_dim_0", "y_dim_1"), data={"x": (("x_dim_0",), [1, 10, 100])})
    fit["posterior_predictive"] = drawn(y_rep=(["y_rep_dim_0", "y_rep_dim_1"], [y.T + 1]))
    assert sides(fit, "sum(y * x)")[1] == [((y + 1) * [1, 10, 100]).sum()]


def test_square_automatic_axes_need_names_unless_position_does_not_matter():
    fit = fit_of(np.eye(2), [np.eye(2)], dims=("y_dim_0", "y_dim_1"))
    fit["posterior_predictive"] = drawn(y_rep=(["y_rep_dim_0", "y_rep_dim_1"], [[[1, 2], [3, 4]]]))
    assert sides(fit, "sum")[1] == [10]
    for expression in ("sum(y, by=y_dim_0)", "y[0, 1]"):
        with refused("ambiguous"):
            check(fit, expression)
    assert sides(fit, "sum(y, by=y_dim_0)", dims={"y_rep": ["y_dim_1", "y_dim_0"]})[1].tolist() == [[4, 6]]


def test_nothing_is_broadcast_across_two_axes():
    fit = fit_of([1, 2], [[0, 0]], parameters={"a": (("site",), [[1, 2]])})
    with refused("do not pair"):
        check(fit, "mean(y - a)")
    assert sides(fit, "mean(y - a)", dims={"a": "obs"})[0] == 0
    fit["posterior_predictive"] = drawn(y=([], [0.5]))
    with refused("does not pair"):
        check(fit, "mean")


def test_finding_the_replicates():
    fit = fit_of([1, 2], [[0, 0]], name="height")
    one, other = (["obs"], [[1, 1]]), (["obs"], [[2, 2]])
    fit["posterior_predictive"] = drawn(sim=one, effect=(["k"], [[0, 0, 0]]))
    assert "the replicates are sim" in row(fit, "mean")["note"]
    fit["posterior_predictive"] = drawn(sim=one, guess=other)
    with refused("set `replicates:` in the spec: sim, guess"):
        check(fit, "mean")
    assert sides(fit, "mean", replicates="guess")[1] == [2]
    fit["posterior"] = drawn(yrep=(["obs"], [[3, 3]]))
    assert sides(fit, "mean")[1] == [3]


def test_a_saved_mean_is_not_taken_for_the_replicates():
    fit = fit_of([1, 2], [[0, 0]])
    fit["posterior"] = fit["posterior_predictive"] = drawn(mu=(["obs"], [[1, 1]]))
    with refused("no posterior replicates of `y`"):
        check(fit, "mean")


@pytest.mark.parametrize("name", ["y", "y_rep"])
def test_the_replicates_of_one_variable_are_not_taken_for_anothers(name):
    fit = fit_of([1, 2], [[0, 0]])
    fit["observed_data"]["x"] = ("obs", [5, 6])
    fit["posterior_predictive"] = drawn(**{name: (["obs"], [[1, 1]])})
    with refused("no posterior replicates of `x`"):
        check(fit, "mean", observed="x")


def test_several_outcomes(rng):
    a, b = rng.normal(size=(2, 4, 6))
    fit = {
        "observed_data": xr.Dataset({"a": ("obs", a[0]), "b": ("obs", b[0]), "N": 6}),
        "posterior_predictive": drawn(a=(["obs"], a[1:]), b=(["obs"], b[1:])),
    }
    result = yrep.posterior(fit, statistics=["max", "r=cor(a, b)", "low=min(b)"])
    found = [(each["variable"], each["statistic"]) for each in result.pvalues]
    assert found == [("a", "max"), ("a/b", "r"), ("b", "max"), ("b", "low")]
    close(result["replicated"]["a/b.r"], [np.corrcoef(u, v)[0, 1] for u, v in zip(a[1:], b[1:], strict=True)])
    assert "want of replicates: N" in result.pvalues[0]["note"]
    close(sides(fit, "cor(a, b)", observed="a")[1], [np.corrcoef(u, b[0])[0, 1] for u in a[1:]])
    with refused("no posterior replicates of `N`"):
        check(fit, "mean", observed=["a", "N"])


def test_names_that_clash():
    fit = fit_of([1, 2], [[0, 0]], name="z", data={"x": [1, 3], "y": [7, 7]}, parameters={"x": [10]})
    with refused(r"data\.x for the column, or param\.x"):
        check(fit, "sum(z * x)")
    with refused("could be the outcome `z` or the column"):
        check(fit, "sum(y)")
    assert sides(fit, "sum(z * data.x * param.x + data.y)")[0] == 84
    assert sides(fit, "sum")[0] == 3


@pytest.fixture
def thinnable():
    mu = np.arange(12.0).reshape(2, 6)
    return fit_of([100], mu[..., None], parameters={"mu": mu}, coords={"chain": [0, 1], "draw": range(6)})


def test_draws_are_joined_on_their_labels(thinnable):
    thinnable["posterior_predictive"] = thinnable["posterior_predictive"].isel(chain=[1, 0], draw=[4, 0, 2])
    assert sides(thinnable, "sum(y - mu)")[1].tolist() == [0] * 6
    thinnable["posterior"] = thinnable["posterior"].isel(draw=slice(1, None))
    with refused("lacks the draw labels 0"):
        check(thinnable, "sum(y - mu)")


def test_a_renumbered_run_needs_its_stride(thinnable):
    thinned = thinnable["posterior_predictive"].isel(draw=[0, 2, 4])
    thinnable["posterior_predictive"] = thinned.assign_coords(draw=range(3))
    assert check(thinnable, "mean")["n_rep"] == 6
    with refused("draw_stride"):
        check(thinnable, "sum(y - mu)")
    assert sides(thinnable, "sum(y - mu)", draw_stride=2)[1].tolist() == [0] * 6
    with refused("need 7 draws"):
        check(thinnable, "sum(y - mu)", draw_stride=3)


def test_fewer_replicates_are_spaced_over_all_chains(thinnable):
    assert sides(thinnable, "sum", n_rep=4)[1].tolist() == [0, 3, 6, 9]
    with refused("the fit stores 12"):
        check(thinnable, "sum", n_rep=13)


def test_copies_of_the_data_are_refused():
    with refused("copy of the observed data"):
        check(fit_of([1, np.nan, 3], [[1, 2, 3]] * 5), "mean")
    assert row(fit_of([1, 3], [[1, 3]] * 5 + [[0, 0]]), "mean")["p_value"] == 5 / 6


def test_replicates_censored_record_by_record_get_a_note(rng):
    y, latent = rng.exponential(size=30), rng.exponential(size=(200, 30))
    limit = np.where(np.arange(30) < 8, y, np.inf)
    assert "censoring" in row(fit_of(y, np.minimum(latent, limit)), "sd")["note"]
    for law in (np.round, lambda v: v.round(1), lambda v: np.where(v < 0.5, 0, v)):
        assert row(fit_of(law(y), law(latent)), "sd")["note"] == ""


def test_a_prior_without_data_is_summarised():
    fit = {"prior_predictive": drawn(y=(["obs"], [[1, 3], [5, 7]]))}
    (found,) = yrep.prior(fit, statistics=["mean"]).pvalues
    assert (found["rep_mean"], found["observed"], found["p_value"], found["mcse"]) == (4, None, None, None)
    with refused("no posterior draws"):
        yrep.posterior(fit)
    with refused("no observed data"):
        yrep.posterior({"posterior_predictive": fit["prior_predictive"]})


def test_labels_are_not_compared_with_replicates_that_count_from_one():
    data, spec = {"y": ["low", "high", "low"]}, {"categories": ["low", "high"]}
    replicates = np.array([[0, 1, 1], [0, 0, 0]])
    assert row(fit_of(None, replicates), "sum(y)", data, **spec)["p_value"] == 0.5
    with refused("count from 0 to 1, and posterior_predictive/y has 1, 2"):
        row(fit_of(None, replicates + 1), "sum(y)", data, **spec)
