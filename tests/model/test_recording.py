import numpy as np
import pytest
from scipy import integrate, stats

import yrep
from fits import check, close, fit_of, refused, row, sides
from models import bare_fit, near, simulate

NORMAL = stats.norm(1, 2)
MODEL = "y ~ normal(m, 2)"


def fit_to(y, **options):
    return bare_fit(np.array(y, float), {"m": 1}, **options)


def weighted_mass(weight, upper=np.inf):
    return integrate.quad(lambda v: weight(v) * NORMAL.pdf(v), -20, min(upper, 20), points=[-2, 0, 2])[0]


def stepped(v):
    return 1 if v > 2 else 0.25


def logistic(v):
    return 1 / (1 + np.exp(-v))


F, f = NORMAL.cdf, NORMAL.pdf
# The steps, a record, its probability or density, and the probability of a record at or below it.
LAWS = {
    "round": ([{"round": 0.5}], 1.5, F(1.75) - F(1.25), F(1.75)),
    "floor": ([{"floor": 0.1}], 0.3, F(0.4) - F(0.3), F(0.4)),
    "ceil": ([{"ceil": 2}], 2, F(2) - F(0), F(2)),
    "far round": ([{"round": 1}], 41, NORMAL.sf(40.5) - NORMAL.sf(41.5), 1),
    "inside limits": ([{"censor": {"lower": 0, "upper": 3}}], 2, f(2), F(2)),
    "at lower": ([{"censor": {"lower": 0, "upper": 3}}], 0, F(0), F(0)),
    "at upper": ([{"censor": {"upper": 3}}], 3, 1 - F(3), 1),
    "round, censor": ([{"round": 1}, {"censor": {"upper": 3}}], 3, 1 - F(2.5), 1),
    "censor, round": ([{"censor": {"lower": 0.2}}, {"round": 1}], 0, F(0.5), F(0.5)),
    "interval": ([{"truncate": "0 < y <= 3"}], 2, f(2) / (F(3) - F(0)), (F(2) - F(0)) / (F(3) - F(0))),
    "two tails": ([{"truncate": "abs(y) > 2"}], -3, f(-3) / (F(-2) + 1 - F(2)), F(-3) / (F(-2) + 1 - F(2))),
    "round, truncate": ([{"round": 1}, {"truncate": "y >= 1"}], 1, *[(F(1.5) - F(0.5)) / (1 - F(0.5))] * 2),
    "truncate, censor": ([{"truncate": "y > 0"}, {"censor": {"upper": 2}}], 2, (1 - F(2)) / (1 - F(0)), 1),
    "stepped chance": (
        [{"truncate": "where(y > 2, 1, 0.25)"}],
        1,
        0.25 * f(1) / weighted_mass(stepped),
        0.25 * F(1) / weighted_mass(stepped),
    ),
    "smooth chance": (
        [{"truncate": "inv_logit(y)"}],
        3,
        logistic(3) * f(3) / weighted_mass(logistic),
        weighted_mass(logistic, 3) / weighted_mass(logistic),
    ),
    "threshold": ([{"report": "y > 2"}], 0, F(2), F(2)),
    "bins": ([{"report": "cut(y, [0, 2])"}], 1, F(2) - F(0), F(2)),
    "censor, unit": ([{"censor": {"upper": 3}}, {"report": "10 * y"}], 20, f(2) / 10, F(2)),
    "unit of a limit": ([{"censor": {"lower": "pi"}}, {"report": "10 * y"}], 10 * np.pi, *[F(np.pi)] * 2),
    "round, unit": ([{"round": 1}, {"report": "y / 3"}], 2 / 3, F(2.5) - F(1.5), F(2.5)),
    "unit": ([{"report": "5 - 10 * y"}], -15, f(2) / 10, 1 - F(2)),
}


@pytest.mark.parametrize("name", LAWS)
def test_the_sampler_and_the_density_of_a_record_follow_the_law(name):
    steps, record, density, below = LAWS[name]
    fit = fit_to([record])
    result = yrep.posterior(
        fit,
        spec={"model": MODEL, "recording": steps},
        statistics={"y": "sum(y)", "log": "sum(logpdf(y))", "cdf": "sum(cdf(y))"},
        n_rep=4000,
    )
    assert result["observed"]["log"] == pytest.approx(np.log(density), rel=1e-5)
    assert result["observed"]["cdf"] == pytest.approx(below, rel=1e-5)
    near(result["replicated"]["y"] <= record, below)


def test_rounded_counts_go_to_the_even_multiple():
    law = stats.poisson(9)
    for record, values in ((0, range(6)), (10, range(6, 15)), (20, range(15, 26))):
        observed, _ = sides(
            fit_to([record]), "sum(logpdf(y))", model="y ~ poisson(9 * m)", recording=[{"round": 10}]
        )
        close(observed, np.log(law.pmf(values).sum()))


def test_a_change_of_unit_leaves_a_mass_as_it_is():
    spec = {"model": "y ~ hurdle(exponential(m), p_zero=0.3)", "recording": [{"report": "10 * y"}]}
    close(sides(fit_to([0, 20]), "sum(logpdf(y), by=obs)", **spec)[0], np.log([0.3, 0.07 * np.exp(-2)]))


def test_a_float32_multiple_is_in_its_own_cell():
    fit = fit_of([0.7], np.float32([[0.3], [0.5]]), parameters={"m": np.ones(2)})
    close(sides(fit, "sum(cdf(y))", model=MODEL, replicates="y", recording=[{"round": 0.1}])[0], F(0.75))


def test_rounded_replicates_tie_with_the_data():
    values = simulate(fit_to([0.3]), MODEL, recording=[{"round": 0.1}]).ravel()
    assert (values == [float(f"{v:.1f}") for v in values]).all()


def test_an_interval_far_out_and_a_strict_bound_on_counts():
    near(
        simulate(fit_to([50]), MODEL, recording=[{"truncate": "y > 41"}]),
        stats.truncnorm(20, np.inf, 1, 2).mean(),
    )
    near(simulate(fit_to([1]), "y ~ poisson(m)", recording=[{"truncate": "y > 0"}]), 1 / (1 - np.exp(-1)))


def test_rejection_keeps_each_record_and_draw_with_its_own_parameters():
    fit = bare_fit([5.0, 105], {"m": np.array([0.0, 1000])}, data={"x": [0, 100]})
    values = simulate(fit, "y ~ normal(m + x, 1)", recording=[{"truncate": "abs(y - m - x) > 2"}])
    offsets = np.abs(values - np.repeat([0, 1000], 2000)[:, None] - [0, 100])
    near(offsets, stats.truncnorm(2, np.inf).mean())


def test_rejection_from_a_family_without_parameters():
    spec = {"model": "y ~ poisson(1)", "recording": [{"truncate": "y != 1"}]}
    near(yrep.prior_predictive(spec, 3)["samples"] == 0, 1 / (np.e - 1))


def test_rejection_gives_up():
    with refused("record 0 was not included once"):
        simulate(fit_to([99]), MODEL, 10, recording=[{"truncate": "abs(y) > 50"}])


def test_known_limits_flags_and_censored():
    fit = fit_to([np.nan, 0.25, 2, 9], data={"lod": [0, 0.5, 0.5, 0]})
    steps = [{"censor": {"lower": "lod", "flag": "isnan(y) or y < lod"}}]
    assert sides(fit, "sum(y, by=obs)", model=MODEL, recording=steps)[0].tolist() == [0, 0.5, 2, 9]
    observed, replicated = sides(fit, "mean(censored, by=obs)", model=MODEL, recording=steps)
    assert observed.tolist() == [1, 1, 0, 0]
    near(replicated, F([0, 0.5, 0.5, 0]))


@pytest.mark.parametrize(
    ("y", "step", "message"),
    [
        ([1, 1.25], {"round": 0.5}, "record 1 is 1.25, not a multiple"),
        ([1, 4], {"censor": {"upper": 3}}, "record 1 is 4, above the upper limit"),
        ([1, np.nan], {"censor": {"upper": 3}}, "record 1 is missing"),
        ([-1, 1], {"truncate": "y > 0"}, "record 0 is -1, which is never included"),
        ([0, 2], {"report": "y > 0"}, "record 1 is 2, which is never reported"),
        ([1], {"truncate": "2 * abs(y)"}, "probability of inclusion is"),
        ([1], {"select": "y > 0"}, "population"),
        ([1], {"round": 0}, "positive step"),
        ([1], {"censor": {"upper": 1, "event": "y > 0"}}, "censor cannot take"),
        ([1], {"rond": 1}, "Did you mean `round`"),
    ],
)
def test_data_and_steps_that_are_refused(y, step, message):
    with refused(message):
        check(fit_to(y), "mean", model=MODEL, recording=[step])


def test_censored_is_read_off_the_finished_record_on_both_sides():
    observed, replicated = sides(
        fit_to([3, 0]), "mean(censored)", model=MODEL, recording=[{"censor": {"upper": 3}}, {"round": 1}]
    )
    assert observed == 0.5
    near(replicated, 1 - F(2.5))


def test_an_undefined_replicate_is_neither_censored_nor_not():
    replicated = sides(
        fit_of([1, 2], [[5, 0], [np.nan, 0]]), "mean(censored)", recording=[{"censor": {"upper": 2}}]
    )[1]
    np.testing.assert_array_equal(replicated, [0.5, np.nan])


def test_the_column_of_events_is_not_used_for_replicates():
    fit = fit_to([1, 2], data={"seen": [1, 0]})
    with refused("Write `censored`"):
        check(fit, "km(y, 1, event=seen)", model=MODEL, recording=[{"censor": {"event": "seen"}}])


@pytest.mark.parametrize("step", ["round", "floor", "ceil"])
def test_float32_replicates_that_are_on_the_grid_stay_there(step):
    grid = np.arange(-30, 30) / 10
    observed, replicated = sides(
        fit_of(grid, np.float32([grid[::-1]])), "sum(y == 0.3) + sum(y >= 0.7)", recording=[{step: 0.1}]
    )
    assert (observed, replicated[0]) == (24, 24)


def test_selection_drops_records(tmp_path):
    spec = {"model": MODEL, "recording": [{"select": "y > 2"}], "population": 40}
    for statistic in ("count", len):
        observed, counts = sides(fit_to([3, 4, 8]), statistic, **spec)
        assert observed == 3
        near(np.c_[counts, (counts - 40 * NORMAL.sf(2)) ** 2], [40 * NORMAL.sf(2), 40 * NORMAL.sf(2) * F(2)])
    observed, means = sides(fit_to([3, 4, 8]), "mean", **spec)
    assert observed == 5
    near(means, stats.truncnorm(0.5, np.inf, 1, 2).mean())
    prior = yrep.prior_predictive(
        {"model": "y ~ normal(0, 1)", "recording": [{"select": 0.25}]}, 8, statistics=["count"]
    )
    near(prior["replicated"]["count"], 2)
    close(np.isfinite(prior["samples"]).sum(axis=1), prior["replicated"]["count"])


def test_without_data_the_population_is_the_size():
    spec = {"model": "y ~ normal(0, 1)", "recording": [{"select": "y > 0"}], "population": 30}
    near(yrep.prior(spec=spec, statistics=["count"])["replicated"]["count"], 15)


def test_a_population_table_gives_the_predictors(tmp_path):
    (tmp_path / "all.csv").write_text("x\n" + "0\n" * 10 + "50\n" * 4)
    fit = fit_to([3, 51], data={"x": [0, 50]})
    spec = {"model": "y ~ normal(m + x, 2)", "recording": [{"select": "y > 2"}]}
    observed, counts = sides(fit, "count(y, by=x)", **spec, population=tmp_path / "all.csv")
    assert observed.tolist() == [1, 1]
    near(counts, [10 * NORMAL.sf(2), 4])
    with refused("population has no column `x`"):
        check(fit, "count", **spec, population=14)


def test_stored_replicates_pass_through_the_steps_in_order():
    fit = fit_of([0, 2, 2], [[0.4, 1.6, 7]], data={"top": [2, 2, 5]})
    assert sides(fit, "sum", recording=[{"round": 1}, {"censor": {"upper": 2}}])[1] == [4]
    by_record = [{"censor": {"upper": "top"}}]
    with refused("replicates_are: latent"):
        check(fit, "sum", recording=by_record)
    assert row(fit, "sum", recording=by_record, replicates_are="latent")["rep_mean"] == 7
    assert row(fit, "sum(y)", recording=[{"report": "2 * y"}], replicates_are="recorded")["rep_mean"] == 9
    with refused("needs a model"):
        check(fit, "sum", recording=[{"truncate": "y >= 0"}])


def test_each_outcome_has_its_own_law_and_uses_the_true_value_of_another():
    fit = fit_to([0])
    fit["observed_data"]["x"] = ("obs", [0.0])
    model = "x ~ normal(m, 1)\ny ~ normal(x, 1)"
    recording = {"x": [{"censor": {"upper": 0}}]}
    assert simulate(fit, model, name="x", recording=recording).max() == 0
    near(simulate(fit, model, recording=recording), 1)


@pytest.mark.parametrize(
    ("step", "y", "expected"),
    [
        (1, 500, NORMAL.logsf(499.5)),
        (1, -500, NORMAL.logcdf(-499.5)),
        (0.01, 15, np.log(NORMAL.sf(14.995) - NORMAL.sf(15.005))),
        (1e-12, 1.5, NORMAL.logpdf(1.5) + np.log(1e-12)),
    ],
)
def test_a_remote_or_narrow_cell_keeps_its_digits(step, y, expected):
    close(sides(fit_to([y]), "sum(logpdf(y))", model=MODEL, recording=[{"round": step}])[0], expected)


def test_independent_replicates_have_the_binomial_error():
    for seed in range(5):
        found = row(fit_to([1.0]), "sum(y)", model=MODEL, n_rep=100, seed=seed)
        assert found["mcse"] == pytest.approx(0.05, abs=0.001)
