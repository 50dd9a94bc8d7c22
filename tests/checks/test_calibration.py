import numpy as np
import pytest
from scipy import stats

import yrep
from fits import SAMPLES, close, fit_of, run
from models import bare_fit, near
from yrep.checks.binomial_tails import tails
from yrep.checks.calibration import _EXCESS, _LEVEL, Slices, coverage, uniformity
from yrep.checks.ensemble import Ensemble
from yrep.checks.tabular import numbers

N = 1500


def checked(fit, command=yrep.posterior, data=None, **spec):
    return command(fit, spec=spec, data=data, pointwise=True, statistics=["mean"])


def is_uniform(result):
    return stats.kstest(numbers(result.pointwise, "pit"), "uniform", nan_policy="omit").pvalue > 0.001


def alone(n):
    return Slices(np.arange(n))


@pytest.mark.parametrize("n", [1, 2, 30, 5000, 300_000])
def test_binomial_tails(n):
    rng = np.random.default_rng(n)
    p = np.concatenate([rng.random(300), [1e-300, 1e-9, 1 - 1e-12]])
    k = np.clip(np.round(n * p + rng.normal(size=len(p)) * np.sqrt(n + 4)), 0, n + 1).astype(int)
    below, above = tails(k, np.full(len(p), n), p)
    np.testing.assert_allclose(below, stats.binom.cdf(k - 1, n, p), rtol=1e-7, atol=1e-250)
    np.testing.assert_allclose(above, stats.binom.sf(k - 1, n, p), rtol=1e-7, atol=1e-250)


def test_the_tests_of_independent_pits():
    pit, ranks = np.random.default_rng(0).beta(1.2, 1.2, 200), np.arange(1, 201)
    below = stats.beta.cdf(np.sort(pit), ranks, ranks[::-1])
    each = 2 * np.minimum(below, 1 - below)
    expected = stats.cauchy.sf(np.where(each < 0.5, stats.cauchy.isf(each), 0).mean())
    assert 1.1 < uniformity(pit, alone(200)) / expected < 1.6
    assert uniformity(np.array([0.01]), alone(1)) == pytest.approx(0.02)
    count = ((pit > 0.05) & (pit < 0.95)).sum()
    close(coverage(pit, [0.5, 0.9], alone(200))[1], [count / 200, 2 * stats.binom.sf(count - 1, 200, 0.9)])


@pytest.mark.parametrize("n", [3, 40])
def test_the_p_value_of_uniformity_is_uniform(n):
    rng, slices = np.random.default_rng(n), alone(n)
    p = np.array([uniformity(pit, slices) for pit in rng.random((2500, n))])
    near(p[:, None] <= [0.05, 0.2, 0.5], [0.05, 0.2, 0.5], sigmas=3)


def test_counting_the_units_for_less_does_not_make_an_outlier_more_extreme():
    pit = np.array([0.002, 0.4, 0.6, 0.8])
    fewer = Slices(np.arange(4), correlation=0.1)
    assert fewer.effective.tolist() == [3]
    assert uniformity(pit, fewer) > 0.95 * uniformity(pit, alone(4))


@pytest.mark.parametrize("counts", [False, True])
def test_withheld_records_share_the_uncertainty_of_the_fit(counts):
    rng = np.random.default_rng(0)
    fit = bare_fit([7.0, 8], {"mu": rng.normal(0, 0.5, 1000)})
    steps = [{"report": "where(y > 0, 1, 0)"}] * counts
    spec = {
        "model": "y ~ normal(mu, 1)",
        "recording": steps,
        "heldout": {"unit": "observation", "scores": "crps"},
    }
    # The true mean is one posterior sd out, which 400 independent PITs would show plainly.
    y = rng.normal(0.5, 1, 400)
    result = yrep.heldout(fit, test={"y": (y > 0) * 1.0 if counts else y}, spec=spec)
    # Sheppard's formula, for two normal values with a correlation of 0.2.
    assert result.pointwise[0]["unit_correlation"] == pytest.approx(2 / np.pi * np.arcsin(0.2), rel=0.15)
    assert uniformity(numbers(result.pointwise, "pit"), alone(400)) < 1e-4
    assert min(result.calibration.column("p_value")) > 0.05
    assert "the 400 units share the uncertainty of the fit" in result.calibration[0]["note"]


@pytest.mark.parametrize(
    ("n_units", "size", "share", "power"), [(100, 1, 0, 0.95), (12, 20, 0.7, 0.9), (1, 100, 0.8, 0.5)]
)
def test_true_models_are_seldom_rejected_and_narrow_ones_often(n_units, size, share, power):
    rng, slices = np.random.default_rng(1), Slices(np.arange(n_units).repeat(size))
    z = np.sqrt(share) * rng.normal(size=(300, n_units, 1))
    # Sorted within each unit, as a file may be.
    z = np.sort(z + np.sqrt(1 - share) * rng.normal(size=(300, n_units, size))).reshape(300, -1)
    assert np.mean([uniformity(pit, slices) < 0.05 for pit in stats.norm.cdf(z)]) < 0.1
    assert np.mean([coverage(pit, [0.8], slices)[0][1] < 0.05 for pit in stats.norm.cdf(z[:150])]) < 0.09
    narrow = stats.norm.cdf(2.5 * z[:30]).clip(1e-15, 1 - 1e-15)
    assert np.mean([uniformity(pit, slices) < 0.05 for pit in narrow]) > power


def test_the_pit_is_uniform_from_three_tied_draws_and_never_at_an_end():
    rng = np.random.default_rng(0)
    y, draws = rng.poisson(0.5, 20000).astype(float), rng.poisson(0.5, (20000, 3)).astype(float)
    assert stats.kstest(Ensemble(draws).pit(y, rng.random(20000)), "uniform").pvalue > 0.001
    ends = Ensemble(draws[:2], np.ones(3), exact=True).pit(np.array([-1.0, 99]), np.array([0.0, 1]))
    assert 0 < ends[0] < 1e-300 and 1 - 1e-15 < ends[1] < 1


def test_the_columns_of_a_table_of_records():
    rng = np.random.default_rng(0)
    y, draws = rng.normal(size=(2, 3)), rng.normal(size=(99, 2, 3)).astype(np.float32)
    y[0, 1], draws[5, 1, 1] = np.nan, np.nan
    result = checked(fit_of(y, draws, dims=("site", "day"), coords={"site": ["=a", "b"], "day": [7, 8, 9]}))
    table, flat, kept = result.pointwise, draws.reshape(99, 6).astype(float), [0, 2, 3, 5]
    assert table.column("id") == ["=a/7", "=a/8", "=a/9", "b/7", "b/8", "b/9"]
    close(numbers(table, "mean")[kept], flat.mean(axis=0)[kept])
    close(
        [numbers(table, q)[kept] for q in ("q05", "q50", "q95")],
        np.quantile(flat, [0.05, 0.5, 0.95], 0)[:, kept],
    )
    close(np.floor(100 * numbers(table, "pit")[kept]), (flat < y.ravel()).sum(axis=0)[kept])
    assert [table[i][name] for i in (1, 4) for name in ("mean", "pit")] == [None] * 4
    for words in ("use the data twice", "1 missing outcome", "(b/8), whose replicates are NaN"):
        assert words in result.calibration[0]["note"]


def test_fewer_replicates_and_the_seed():
    rng = np.random.default_rng(0)
    fit = fit_of(rng.poisson(2, 30), rng.poisson(2, (100, 30)))
    result = checked(fit, n_rep=10)
    close(numbers(result.pointwise, "mean").mean(), result["replicated"]["mean"].mean())
    first, again, other = (checked(fit, seed=seed).pointwise.column("pit") for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("limit", [np.inf, 1.5])
def test_censoring_by_event(limit):
    rng = np.random.default_rng(0)
    time, end = rng.exponential(size=N), np.minimum(rng.exponential(1.5, N), limit)
    fit = bare_fit(np.minimum(time, end), {"rate": 1.0}, data={"seen": time < end})
    steps = [{"censor": {"upper": limit}}] * (limit < np.inf) + [{"censor": {"event": "seen"}}]
    result = checked(fit, model="y ~ exponential(rate)", recording=steps, n_rep=400)
    assert is_uniform(result)
    assert numbers(result.pointwise, "mean").mean() == pytest.approx(1 - np.exp(-limit), abs=0.01)
    stored = fit_of(np.minimum(time, end), rng.exponential(size=(200, N)), data={"seen": time < end})
    assert is_uniform(checked(stored, recording=steps, replicates_are="latent"))
    assert not is_uniform(checked(fit, model="y ~ exponential(1.3 * rate)", recording=steps, n_rep=400))


@pytest.mark.parametrize(
    ("step", "recorded", "more"),
    [
        ({"censor": {"lower": -0.3, "upper": 1}}, lambda y, u: y.clip(-0.3, 1), {}),
        ({"round": 1}, lambda y, u: y.round(), {}),
        ({"truncate": "y > 0.2"}, lambda y, u: y[y > 0.2], {}),
        ({"select": "inv_logit(3 * y)"}, lambda y, u: y[u < stats.logistic.cdf(3 * y)], {"population": N}),
    ],
)
def test_the_pit_is_of_the_record(step, recorded, more):
    rng = np.random.default_rng(0)
    y = recorded(rng.normal(size=N), rng.random(N))
    fit = bare_fit(y, {"mu": 0.0})
    result = checked(fit, model="y ~ normal(mu, 1)", recording=[step], n_rep=200, **more)
    assert is_uniform(result)
    close(numbers(result.pointwise, "observed")[: len(y)], y)
    assert not is_uniform(checked(fit, model="y ~ normal(mu + 0.5, 1)", recording=[step], n_rep=200, **more))


def test_a_row_that_stands_for_many_records():
    values, counts = np.unique(np.random.default_rng(0).poisson(2, N), return_counts=True)
    fit = bare_fit(values, {"rate": 2.0}, data={"n": counts})
    result = checked(fit, model="y ~ poisson(rate)", weights="n", n_rep=200)
    assert is_uniform(result) and len(set(result.pointwise.column("id"))) == N
    stored = fit_of(values, np.random.default_rng(1).poisson(2, (4000, len(values))), data={"n": counts})
    rows = checked(stored, weights="n").calibration
    assert rows[1]["observed"] == pytest.approx(0.5, abs=0.04) and rows[0]["p_value"] is None


def test_series_have_no_pit_at_their_starts_and_are_the_units():
    y = np.random.default_rng(0).normal(size=(3, 10)).cumsum(axis=1).ravel()
    fit = bare_fit(y, {"s": 1.0}, data={"g": np.arange(30) // 10})
    result = checked(fit, model="y ~ normal(lag(y, 1), s)", series="g")
    assert np.flatnonzero(np.isnan(numbers(result.pointwise, "pit"))).tolist() == [0, 10, 20]
    assert "within 3 independent units" in result.calibration[0]["note"]
    stored = np.random.default_rng(1).normal(size=(50, 30))
    stored[:, 0] = y[0]
    assert checked(fit_of(y, stored)).pointwise[0]["pit"] is None


def test_stored_paths_are_told_from_independent_replicates():
    noise = np.random.default_rng(0).normal(size=(201, 20, 3))
    data = {"g": np.arange(60) % 3, "t": np.arange(60) // 3}

    def note(values, **spec):
        return checked(fit_of(values[0].ravel(), values[1:].reshape(200, 60), data=data), **spec).calibration[
            0
        ]["note"]

    assert "within 3 independent units" in note(noise.cumsum(axis=1), series="g", order="t")
    assert "within 1 independent unit" in note(noise.reshape(201, 60).cumsum(axis=1))
    assert "independent" not in note(noise, series="g", order="t")


def test_correlated_pits_are_noted_unless_the_rows_are_sorted():
    rng = np.random.default_rng(0)
    y, draws = np.convolve(rng.normal(size=200), np.full(4, 0.5), "same"), rng.normal(size=(100, 200))
    assert "neighbouring records" in checked(fit_of(y, draws)).calibration[0]["note"]
    assert "neighbouring records" not in checked(fit_of(np.sort(y), draws)).calibration[0]["note"]


def test_enumerated_data_sets_count_by_their_probability():
    spec = {"model": "y ~ bernoulli(p)", "parameters": {"p": 0.1}}
    table = yrep.fixed(spec=spec, data={"y": np.array([0, 1, 0, 0])}, pointwise=True).pointwise
    close(numbers(table, "mean"), 0.1)
    assert (numbers(table, "pit") > 0.9).tolist() == [False, True, False, False]
    assert (table[0]["q50"], table[0]["q95"]) == (0, 1)


def test_what_is_drawn_afresh_decides_the_units():
    data = {"y": np.random.default_rng(0).normal(size=24), "g": np.arange(24) // 4, "h": np.arange(24) % 3}

    def note(model):
        return yrep.prior(spec={"model": model}, data=data, n_rep=50, pointwise=True).calibration[0]["note"]

    assert "within 1 independent unit" in note("m ~ normal(0, 9)\ny ~ normal(m, 1)")
    assert "within 6 independent" in note("a[g] ~ normal(0, 9)\ny ~ normal(a, 1)")
    assert "within 1 independent" in note("a[g] ~ normal(0, 9)\nb[h] ~ normal(0, 1)\ny ~ normal(a + b, 1)")
    assert "independent" not in note("y ~ normal(0, 1)")


def test_a_prior_without_data_has_summaries_alone():
    result = yrep.prior(spec={"model": "y ~ normal(5, 1)"}, size=3, pointwise=True)
    np.testing.assert_allclose(numbers(result.pointwise, "q95"), 6.645, atol=0.3)
    assert "calibration" not in result.tables


def test_on_a_terminal_and_in_a_folder(tmp_path):
    done = run("posterior", SAMPLES / "newcomb.nc", "--pointwise", "--format", "table", "-o", tmp_path / "o")
    assert "Calibration of y (66 records)" in done.stdout
    assert max(map(len, done.stdout.splitlines())) <= 80
    direct = yrep.posterior(str(SAMPLES / "newcomb.nc"), pointwise=True)
    assert list(yrep.read_result(tmp_path / "o").pointwise) == list(direct.pointwise)


def test_uniformity_of_many_pits_skips_only_what_it_ignores():
    n = 40_000
    pit, rank = np.random.default_rng(5).random(n), np.arange(1, n + 1)
    below = stats.beta.cdf(np.sort(pit), rank, n + 1 - rank)
    each = 2 * np.minimum(below, 1 - below)
    nominal = stats.cauchy.sf(np.where(each < 0.5, 1 / np.tan(np.pi * each), 0).mean())
    excess = np.interp(np.log(nominal), np.log(_LEVEL), _EXCESS) * (1 - n**-0.5)
    assert (each > 0.55).mean() > 0.2 and nominal * (1 + excess) < 1
    assert uniformity(pit, Slices(np.arange(n))) == pytest.approx(nominal * (1 + excess), rel=1e-6)
