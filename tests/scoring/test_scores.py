import numpy as np
import pytest
import scoringrules as sr
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from fits import close, fit_of, refused, save
from models import bare_fit
from scored import blocks_of, column, evaluations, tables
from yrep.checks.ensemble import Ensemble
from yrep.commands.scored import scored_tables
from yrep.inputs import by_record
from yrep.scoring.evaluation import LogScores
from yrep.scoring.scorer import Weighting
from yrep.scoring.scores import SCORES

RNG = np.random.default_rng(0)
Y, DRAWS = RNG.normal(size=12), RNG.normal(0.3, 1.5, size=(200, 12))
FIT = fit_of(Y, DRAWS)
OF_RECORDS = [name for name, score in SCORES.items() if score.of_records]


def scores(y, draws, name, **options):
    scope = "joint" if SCORES[name].of_blocks else "pointwise"
    return column(tables(fit_of(y, draws), [name], **options), name, scope)


def test_scores_of_quantities():
    result = tables(FIT, ["CRPS", "scrps", "interval score", "mse", "mae"], spec={"heldout": {"level": 0.8}})
    close(column(result, "crps"), sr.crps_ensemble(Y, DRAWS.T, estimator="nrg"))
    spread = np.abs(DRAWS[:, None] - DRAWS).mean(axis=(0, 1))
    close(column(result, "scaled_crps"), np.abs(DRAWS - Y).mean(axis=0) / spread + np.log(spread) / 2)
    close(column(result, "interval"), sr.interval_score(Y, *np.quantile(DRAWS, [0.1, 0.9], axis=0), 0.2))
    close(column(result, "squared_error"), (DRAWS.mean(axis=0) - Y) ** 2)
    close(column(result, "absolute_error"), np.abs(np.median(DRAWS, axis=0) - Y))
    assert {row["better"] for row in result["scores"]} == {"lower"}


def test_crps_keeps_its_digits_far_from_zero():
    y, draws = np.round(Y * 64) / 64, np.round(DRAWS * 64) / 64
    close(scores(y + 2.0**40, draws + 2.0**40, "crps"), scores(y, draws, "crps"))


def test_scores_of_categories():
    y, draws = RNG.integers(0, 4, 12), RNG.integers(0, 4, (200, 12))
    chances, seen = (draws[..., None] == np.arange(4)).mean(axis=0), np.eye(4)[y]
    close(scores(y, draws, "brier"), ((chances - seen) ** 2).sum(axis=1))
    close(scores(y, draws, "ranked_probability"), ((chances - seen).cumsum(axis=1) ** 2).sum(axis=1))
    close(scores(y % 2, draws % 2, "brier"), sr.brier_score(y % 2, (draws % 2).mean(axis=0)))


def test_scores_of_blocks_in_any_order():
    labels = np.array(list("abcabcaaabbd"))
    result = tables(FIT, ["energy", "variogram"], blocks=blocks_of(labels))
    members = [labels == each for each in "abcd"]
    close(column(result, "energy", "joint"), [sr.es_ensemble(Y[m], DRAWS[:, m]) for m in members])
    close(column(result, "variogram", "joint"), [sr.vs_ensemble(Y[m], DRAWS[:, m], p=0.5) for m in members])
    close(column(result, "energy", "joint")[-1], sr.crps_ensemble(Y[-1], DRAWS[:, -1], estimator="nrg"))


def test_energy_from_some_pairs_is_near_that_from_all_even_in_a_sticky_chain():
    draws = RNG.normal(size=(100, 3)).repeat(10, axis=0)
    found = scores(Y[:3], draws, "energy", blocks=blocks_of(np.zeros(3)))
    assert found == pytest.approx(sr.es_ensemble(Y[:3], draws), abs=0.02)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(-3, 3), st.integers(0, 4)), min_size=1, max_size=9), st.integers(-4, 4))
def test_weights_are_like_repeated_draws(pairs, y):
    values, counts = np.array([*pairs, (5, 1), (-5, 1)]).T
    weighted = Ensemble(np.where(counts, values, np.nan)[None], counts)
    repeated = Ensemble(values.repeat(counts)[None].astype(float))
    for name in ("crps", "scaled_crps", "brier", "squared_error"):
        close(*(SCORES[name].of_records(each, np.array([float(y)]), 0.9) for each in (weighted, repeated)))
    for level in (0.05, 0.5, 0.9):
        assert weighted.quantile(level) == np.quantile(repeated.draws, level, method="inverted_cdf")


def test_importance_weights_reach_records_and_blocks():
    counts = RNG.integers(0, 3, len(DRAWS))
    weighting = Weighting(lambda records: np.tile(counts, (len(records), 1)).astype(float))
    names, blocks = ["crps", "energy", "variogram"], blocks_of(np.arange(12) // 4)
    weighted = tables(
        fit_of(Y, np.where(counts[:, None], DRAWS, np.inf)), names, weighting=weighting, blocks=blocks
    )
    repeated = tables(fit_of(Y, DRAWS.repeat(counts, axis=0)), names, blocks=blocks)
    for name, scope in zip(names, ["pointwise", "joint", "joint"], strict=True):
        close(column(weighted, name, scope), column(repeated, name, scope))


@pytest.mark.parametrize("weighted", [False, True])
def test_monte_carlo_error_of_a_quantile_at_a_jump(weighted):
    rng, rows = np.random.default_rng(2), []
    for _ in range(60):
        draws = rng.choice([0, 1, 2], (2000, 30), p=[0.05, 0.45, 0.5])
        weights = rng.exponential(size=(30, 2000))
        options = {"weighting": Weighting(weights.__getitem__)} if weighted else {}
        rows.append(tables(fit_of(np.zeros(30), draws), ["interval", "absolute_error"], **options)["scores"])
    totals, errors = (np.array([each.column(name) for each in rows]) for name in ("total", "mcse"))
    np.testing.assert_allclose(errors.mean(axis=0), totals.std(axis=0, ddof=1), rtol=0.35)


def test_monte_carlo_error_allows_for_shared_and_autocorrelated_draws():
    rng, names = np.random.default_rng(1), [*OF_RECORDS[:3], "squared_error", "energy", "variogram"]
    y, rows = np.linspace(1, 3, 10), []
    for _ in range(50):
        shared = rng.normal(size=(200, 2)).repeat(5, axis=0)
        draws = shared[:, :1] + np.exp(shared[:, 1:] / 2) * rng.normal(size=(1000, 10))
        rows.append(tables(fit_of(y, draws), names, blocks=blocks_of(np.arange(10) // 5))["scores"])
    totals, errors = (np.array([each.column(name) for each in rows]) for name in ("total", "mcse"))
    np.testing.assert_allclose(errors.mean(axis=0), totals.std(axis=0, ddof=1), rtol=0.3)


def test_one_draw_and_one_record():
    (row,) = tables(fit_of([1.5], [[4.0]]))["scores"]
    assert (row["score"], row["total"], row["se"], row["mcse"]) == ("crps", 2.5, None, None)
    assert "no log score" in row["note"]


def test_infinite_draws():
    draws = DRAWS.copy()
    draws[0, 3], draws[1, 3], draws[0, 5] = np.inf, -np.inf, np.inf
    names = ["crps", "scaled_crps", "squared_error", "absolute_error", "energy"]
    result = tables(fit_of(Y, draws), names, blocks=blocks_of(np.arange(12) // 6))
    for name in names[:3]:
        assert np.flatnonzero(column(result, name) == np.inf).tolist() == [3, 5]
    close(column(result, "absolute_error"), np.abs(np.median(draws, axis=0) - Y))
    assert np.isinf(column(result, "energy", "joint")).tolist() == [True, False]
    crps = result["scores"][0]
    assert (crps["total"], crps["se"], crps["mcse"]) == (np.inf, None, None)
    assert "infinite for 2 records (3, 5)" in crps["note"]


def test_nan_is_refused_unless_the_outcome_is_missing():
    draws, y = DRAWS.copy(), Y.copy()
    draws[7, 4] = y[4] = np.nan
    for name in ("crps", "energy"):
        with refused(r"1 record of `y` \(4\) are NaN"):
            scores(Y, draws, name, blocks=blocks_of(np.zeros(12)))
    with refused("log score of `y` is NaN for 4"):
        tables(FIT, log=LogScores(y))
    result = tables(fit_of(y, draws), ["crps", "energy"], blocks=blocks_of(np.zeros(12)))
    rest = np.arange(12) != 4
    crps, energy = result["scores"]
    close(crps["total"], sr.crps_ensemble(Y[rest], DRAWS[:, rest].T, estimator="nrg").sum())
    close(energy["total"], sr.es_ensemble(Y[rest], DRAWS[:, rest]))
    assert crps["n_units"] == 11 and crps["mcse"] > 0
    assert "1 missing outcome" in crps["note"] and "1 missing outcome" in energy["note"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("brier", "does not suit `y`, which has continuous values\n.*crps, scaled_crps, interval, squared"),
        ("rps", "`ranked_probability` does not suit"),
        ("log", "no log score: draws alone give no density\n.*can have: crps"),
        ("energy", "set `joint:`"),
        ("crsp", "Did you mean `crps`"),
    ],
)
def test_scores_that_cannot_be_given(name, message):
    with refused(message):
        tables(FIT, [name])


def test_limits():
    with refused(r"\(1\), whose replicates do not vary"):
        scores([0.5, 0.5], [[1, 2.5], [3, 2.5]], "scaled_crps")
    with refused("1001 records.*at most 1000"):
        scores(np.arange(1001.0), RNG.normal(size=(4, 1001)), "variogram", blocks=blocks_of(np.zeros(1001)))


def test_labels_get_the_scores_that_suit_them():
    fit = bare_fit(["a", "c", "b"], {"z": 0.0})
    unordered = {"model": "y ~ categorical([0.2, 0.3, 0.5])", "n_rep": 20000, "statistics": ["count"]}
    with refused("unordered labels\n.*can have: brier\\."):
        tables(fit, ["crps"], spec=unordered)
    result = tables(fit, spec=unordered)
    np.testing.assert_allclose(column(result, "brier"), 1.38 - 2 * np.array([0.2, 0.5, 0.3]), atol=0.02)
    assert np.isnan(column(result, "mean")).all()
    numbered = bare_fit([0, 2, 1], {"z": 0.0})
    assert tables(numbered, spec=unordered)["scores"].column("score") == ["brier"]
    ranked = column(tables(numbered, ["rps"], spec=unordered), "ranked_probability")
    np.testing.assert_allclose(ranked, [0.89, 0.29, 0.29], atol=0.02)
    ordered = {**unordered, "model": "y ~ ordered_logistic(z, [-1, 1])", "categories": ["c", "b", "a"]}
    below = stats.logistic.cdf([-1, 1])
    expected = [((below - (np.arange(2) >= k)) ** 2).sum() for k in (2, 0, 1)]
    np.testing.assert_allclose(column(tables(fit, spec=ordered), "ranked_probability"), expected, atol=0.02)


def test_several_outcomes_each_and_together():
    fit = fit_of(Y, DRAWS)
    fit["observed_data"]["z"] = xr.DataArray(2 * Y, dims="obs")
    fit["posterior_predictive"]["z"] = 2 * fit["posterior_predictive"]["y"]
    y, z, both = tables(fit)["scores"]
    assert [row["variable"] for row in (y, z, both)] == ["y", "z", "y/z"]
    for name in ("total", "se", "mcse"):
        close(both[name], 3 * y[name])


def test_folds_stack():
    halves = [
        evaluations(fit_of(Y[at], DRAWS[:, at]), units=np.arange(12)[at]) for at in (slice(6), slice(6, 12))
    ]
    (pooled,), (whole,) = (
        scored_tables("fit", halves[0] + halves[1], "observation")["scores"],
        tables(FIT)["scores"],
    )
    close([pooled["total"], pooled["se"]], [whole["total"], whole["se"]])
    close(pooled["mcse"], np.hypot(*(each.mcse["y", "crps", "pointwise"] for (each,) in halves)))


def test_same_bytes_from_a_file_in_bands_on_threads(tmp_path, monkeypatch):
    fit = fit_of(RNG.normal(size=700), RNG.normal(size=(1000, 700)))
    options = {"scores": ["crps", "energy"], "blocks": blocks_of(np.arange(700) % 9)}
    expected = tables(fit, jobs=1, **options)
    monkeypatch.setattr(by_record, "BAND_BYTES", 1 << 20)
    monkeypatch.setattr(by_record, "MAX_BAND_BYTES", 2 << 20)
    found = tables(save(fit, tmp_path / "fit.nc", chunksizes=(1, 100, 50)), jobs=3, **options)
    assert {k: v.to_csv() for k, v in found.items()} == {k: v.to_csv() for k, v in expected.items()}
