"""fixed, against closed forms and brute force."""

import itertools

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import yrep
from fits import close, refused, run
from models import bare_fit, near


def check(y, model, statistic, *fit, data=None, options=None, **spec):
    data = None if y is None else {"y": y, **(data or {})}
    spec = {"model": model, **spec}
    return yrep.fixed(*fit, spec=spec, data=data, statistics={"t": statistic}, **(options or {}))


def row(*arguments, **options):
    (only,) = check(*arguments, **options).pvalues
    return only


def tails(found):
    assert "exact" in found["reference"] and found["mcse"] == 0
    return found["p_value"], found["p_lower"]


def both_tails(law, value):
    return law.sf(value - 1), law.cdf(value)


def brute(values, masses, statistic, y):
    """`masses` has a row for each record."""
    picks = np.array(list(itertools.product(range(len(values)), repeat=len(masses))))
    weights = np.prod([own[at] for own, at in zip(masses, picks.T, strict=True)], axis=0)
    found, observed = statistic(np.asarray(values)[picks]), statistic(np.array([y]))
    return [
        np.average(side, weights=weights) for side in (found >= observed - 1e-9, found <= observed + 1e-9)
    ]


@pytest.mark.parametrize(("n", "k"), [(1, 1), (12, 9), (25, 3), (3000, 1290), (3000, 2000)])
def test_the_binomial_test_at_any_size(n, k):
    found = row(np.arange(n) < k, "y ~ bernoulli(p)", "mean", parameters={"p": 0.4})
    law = stats.binom(n, 0.4)
    np.testing.assert_allclose(tails(found), both_tails(law, k), rtol=1e-9)
    np.testing.assert_allclose(found["p_mid"], law.sf(k) + law.pmf(k) / 2, rtol=1e-9)
    close([found["rep_mean"], found["rep_sd"]], [0.4, law.std() / n])
    close([found["rep_q05"], found["rep_q95"]], law.ppf([0.05, 0.95]) / n)
    assert found["p_adjusted"] == found["p_two_sided"]


def test_totals_of_unequal_records():
    rng = np.random.default_rng(0)
    p, n = np.append(rng.random(298), [0, 1]), rng.integers(1, 4, 300)
    y = rng.binomial(n, p)
    found = row(y, "y ~ binomial(n, p)", "sum", data={"p": p, "n": n})
    mass = np.ones(1)
    for chance in np.repeat(p, n):
        mass = np.convolve(mass, [1 - chance, chance])
    close(tails(found), [mass[y.sum() :].sum(), mass[: y.sum() + 1].sum()])
    found = row(y, "y ~ poisson(n * p)", "mean(2 * y - 1)", data={"p": p, "n": n})
    close(tails(found), both_tails(stats.poisson(n @ p), y.sum()))
    assert row(y, "y ~ poisson(n * p)", "max", data={"p": p, "n": n})["mcse"] > 0


@pytest.mark.parametrize(
    ("line", "values", "law"),
    [
        ("binomial(3, x / 10)", range(4), lambda x: stats.binom(3, x / 10).pmf(range(4))),
        ("beta_binomial(3, x, 2)", range(4), lambda x: stats.betabinom(3, x, 2).pmf(range(4))),
        ("discrete_uniform(1, x)", range(1, 6), lambda x: stats.randint(1, x + 1).pmf(range(1, 6))),
        ("categorical([0.2, 0.5, 0.3])", range(1, 4), lambda x: np.array([0.2, 0.5, 0.3])),
        ("truncated(poisson(x), upper=3)", range(4), lambda x: stats.poisson(x).pmf(range(4))),
    ],
)
def test_enumeration_is_brute_force(line, values, law):
    y, x = [1, 3, 2, 1], np.array([2, 3, 3, 5])
    found = row(y, f"y ~ {line}", "sum(x * y^2) + range(y)", data={"x": x})
    close(tails(found), brute(values, list(map(law, x)), lambda v: v**2 @ x + np.ptp(v, axis=1), y))


def test_the_multinomial_test_from_records_and_from_counts():
    counts, p = np.array([14, 9, 7]), np.array([0.25, 0.5, 0.25])
    sets = np.array([(a, b, 30 - a - b) for a in range(31) for b in range(31 - a)])
    squares = (sets**2 / p).sum(axis=1)
    expected = stats.multinomial(30, p).pmf(sets) @ (squares >= (counts**2 / p).sum())
    statistic = "count(y == 0)^2 * 4 + count(y == 1)^2 * 2 + count(y == 2)^2 * 4"
    spec = {"parameters": {"p": p.tolist()}}
    close(tails(row(np.repeat(range(3), counts), "y ~ categorical(p)", statistic, **spec))[0], expected)
    close(tails(row(counts, "y ~ multinomial(p, 30)", "sum(y^2 / p)", **spec))[0], expected)


def test_enumeration_passes_through_the_recording_law():
    y, top, law = [1, 3, 2, 2], np.array([3, 3, 3, 2]), stats.poisson(2)
    steps = [{"truncate": "y > 0"}, {"censor": {"upper": "top"}}]
    found = row(y, "y ~ poisson(2)", "sum(y) + 10 * count(censored)", data={"top": top}, recording=steps)
    masses = [np.array([law.pmf(1), law.pmf(2), law.sf(2)])] * 3 + [np.array([law.pmf(1), law.sf(1), 0])]
    close(tails(found), brute([1, 2, 3], masses, lambda v: v.sum(1) + 10 * (v == top).sum(1), y))
    assert found["n_rep"] == 54
    found = row(np.arange(200) < 70, "y ~ poisson(2)", "sum", recording=[{"report": "y > 2"}])
    close(tails(found), both_tails(stats.binom(200, law.sf(2)), 70))


def test_missing_outcomes_weights_and_two_outcomes():
    found = row([1, np.nan, 0, 1], "y ~ bernoulli(0.3)", "sum", data={"n": [9, 4, 20, 0]}, weights="n")
    close(tails(found), both_tails(stats.binom(29, 0.3), 9))
    model, data = "y ~ bernoulli(0.3)\nz ~ binomial(2, 0.3)", {"z": [2, 0, 1]}
    found = row([1, 0, 1], model, "sum(y + z)", data=data)
    close(tails(found), both_tails(stats.binom(9, 0.3), 5))


@pytest.mark.parametrize(
    ("model", "spec", "chance"),
    [
        ("y ~ bernoulli(0.2 + 0.6 * lag(y, 1))", {}, 0.8**2),
        ("p ~ uniform(0, 1)\ny ~ bernoulli(p)", {"regenerate": "p"}, 1 / 4),
        ("y ~ normal(0, 1)", {"recording": [{"report": "sin(y) > 0"}]}, 1 / 8),
    ],
)
def test_what_cannot_be_enumerated_is_simulated(model, spec, chance):
    found = row([1, 1, 1], model, "sum", n_rep=4000, **spec)
    assert "exact" not in found["reference"] and 0 < abs(found["p_value"] - chance) < 4 * found["mcse"]


def test_a_simulator_gets_the_specified_values():
    def simulator(parameters, data, rng):
        return np.full(2, parameters["mu"])

    found = row([1, 2], None, "sum", simulate={"python": simulator}, parameters={"mu": 4}, n_rep=5)
    assert found["rep_mean"] == 8


def test_an_undefined_statistic_is_bounded_by_probability():
    found = row([1, 0], "y ~ bernoulli(0.1)", "y[0] / sum(y)")
    assert (found["n_rep"], found["n_undefined"]) == (3, 1)
    close(found["p_value"], 0.09 / 0.19)
    assert "between 0.09 and 0.9" in found["note"]


def test_the_gate_uses_the_exact_p_value():
    def tripped(y, level):
        return check(y, "y ~ bernoulli(0.5)", "sum", options={"fail_below": level}).tripped

    assert tripped([1] * 6, 0.032) and not tripped([1] * 5 + [0], 0.21875)
    with refused("can never trip.*0.0312"):
        tripped([1] * 5 + [0], 1 / 32)


def test_saved_replicates_are_a_random_sample_and_weights_are_saved(tmp_path):
    options = {"out": tmp_path, "save_replicates": True, "n_rep": 2000}
    result = check(np.arange(40) < 9, "y ~ bernoulli(0.1)", "sum", options=options)
    close(tails(result.pvalues[0]), both_tails(stats.binom(40, 0.1), 9))
    with xr.open_dataset(
        tmp_path / "replicates.nc", group="posterior_predictive", engine="h5netcdf"
    ) as saved:
        near(saved["y"].values.reshape(2000, 40), 0.1)
    (read,) = yrep.read_result(tmp_path).fits
    close(read.weights, stats.binom(40, 0.1).pmf(read.statistics[0].replicated[:, 0]))
    assert abs(read.examples[0].replicates[:, :5].mean() - 0.1) < 0.05


@pytest.mark.parametrize("n", [4, 40])
def test_pointwise_summaries_follow_the_probabilities(n):
    result = check(np.arange(n) < 2, "y ~ bernoulli(0.1)", "sum", options={"pointwise": True, "n_rep": 4000})
    np.testing.assert_allclose(result.pointwise.column("mean"), 0.1, atol=0.02)


def hierarchical():
    rng = np.random.default_rng(1)
    draws = {"tau": rng.uniform(1, 3, 50), "z": (("g",), rng.normal(1, 1, (50, 2))), "k": rng.poisson(3, 50)}
    draws["a"] = (("g",), draws["tau"][:, None] * draws["z"][1])
    fit = bare_fit([0.5, 1, 2, 3], draws, data={"group": ["u", "u", "v", "v"]}, coords={"g": ["u", "v"]})
    model = "z[group] ~ normal(0, 1)\na[group] = tau * z\nscale = exp(tau - 9)\ny ~ normal(a, scale)"
    return draws, lambda statistic, model=model, **spec: row(None, model, statistic, fit, **spec)


def test_a_plug_in_recomputes_derived_names_from_the_means():
    draws, found = hierarchical()
    plug_in = found("mean(y - a)")
    close(plug_in["observed"], 1.625 - draws["tau"].mean() * draws["z"][1].mean())
    assert "plug-in" in plug_in["reference"] and plug_in["n_rep"] == 50
    close(found("mean(y)", parameters={"z": 1, "scale": 0})["rep_mean"], draws["tau"].mean())
    specified = found("y[0]", parameters={"z": {"v": 5, "u": 2}, "tau": 3, "scale": 0})
    assert specified["rep_mean"] == 6 and "plug-in" not in specified["reference"]
    redrawn = found("y[0]", regenerate="z", parameters={"tau": 3}, n_rep=4000)
    assert abs(redrawn["rep_sd"] - 3) < 0.15 and "plug-in" not in redrawn["reference"]


def test_an_enumerated_plug_in_is_not_called_exact():
    fit = bare_fit([1, 1, 0], {"p": np.array([0.2, 0.4] * 10)})
    found = row(None, "y ~ bernoulli(p)", "sum", fit)
    close(found["p_value"], stats.binom.sf(1, 3, 0.3))
    assert found["mcse"] == 0 and "plug-in" in found["reference"] and "exact" not in found["reference"]
    by_statistic = row(None, "y ~ bernoulli(0.3)", "sum(y - p)", fit)
    assert "plug-in" in by_statistic["reference"] and "exact" not in by_statistic["reference"]


def test_a_model_that_was_not_the_fitted_one_is_noted():
    mu, y = np.linspace(-1, 1, 20), np.array([0.3, 2.0])
    fit = bare_fit(y, {"mu": mu}, stats.norm.logpdf(y, mu[:, None]))
    assert "may not suit" not in row(None, "y ~ normal(mu, 1)", "mean", fit)["note"]
    assert "may not suit" in row(None, "y ~ normal(mu, 3)", "mean", fit)["note"]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"parameters": {"taus": 1}}, "neither the model nor a statistic uses `taus`\nDid you mean `tau`"),
        ({"parameters": {"a": 0}}, "`a` is computed by its line"),
        ({"model": "a[group] ~ normal(0, tau)\ny ~ normal(a, 1)", "parameters": {"tau": 0}}, "no effect"),
        ({"model": "y ~ normal(k, 1)"}, "`k` is discrete"),
        ({"model": "y ~ normal(mu, sigma)"}, "no value for `mu`, `sigma`"),
        ({"model": "b[group] ~ normal(0, 1)\ny ~ normal(b, 1)"}, r"regenerate: \[b\]"),
        ({"model": "y ~ binomial(9, p)", "parameters": {"p": 1.5}}, "`p` is 1.5"),
        ({"model": "mu = 1"}, "no `~` line"),
    ],
)
def test_values_that_could_mislead_are_refused(spec, message):
    with refused(message):
        hierarchical()[1]("mean", **spec)


def test_the_terminal_shows_an_exact_tail_and_a_weighted_histogram(tmp_path):
    (tmp_path / "d.csv").write_text("y\n" + "1\n" * 12)
    arguments = ["fixed", "--data", tmp_path / "d.csv", "-s", "-", "--stat", "sum", "--format", "table"]
    shown = run(*arguments, input="model: y ~ bernoulli(0.01)").stdout
    (line,) = (each for each in shown.splitlines() if each.startswith("sum"))
    assert "1.00e-24" in line and "±" not in shown
    assert next(character for character in line if character in "▁▂▃▄▅▆▇█") == "█"


LIKERT = {"round": 1}, {"censor": {"lower": 1, "upper": 5}}


@pytest.mark.parametrize(
    ("law", "recording", "y", "statistic", "chance"),
    [
        ("normal(0, 1)", [{"report": "y > 1"}], [1, 1, 1, 0], "sum(y)", stats.norm.sf(1)),
        (
            "normal(0, 1)",
            [{"truncate": "y > 0"}, {"report": "y > 1"}],
            [1, 1, 1, 0],
            "sum(y)",
            2 * stats.norm.sf(1),
        ),
        ("hurdle(gamma(2, 1), p_zero=0.3)", [{"report": "y > 0"}], [1, 1, 1, 0], "sum(y)", 0.7),
        ("cauchy(3, 1)", [*LIKERT], [5, 5, 5, 2, 3], "sum(y == 5)", stats.cauchy.sf(1.5)),
        ("cauchy(3, 1)", [*LIKERT[::-1]], [5, 1, 5, 2, 3], "sum(censored)", 2 * stats.cauchy.sf(1.5)),
        ("uniform(0, 4)", [{"floor": 1}], [3, 3, 3, 0], "sum(y == 3)", 0.25),
        ("normal(0, 0.2)", [{"ceil": 1}], [1, 1, 1, 0], "sum(y > 0)", 0.5),
    ],
)
def test_continuous_values_with_discrete_records_are_enumerated(law, recording, y, statistic, chance):
    found = row(y, f"y ~ {law}", statistic, recording=recording)
    np.testing.assert_allclose(tails(found), both_tails(stats.binom(len(y), chance), 3), rtol=1e-9)


@pytest.mark.parametrize(
    "recording", [[{"report": "where(y > 0, y, 0)"}], [{"truncate": "y > 38"}, {"round": 1}]]
)
def test_continuous_records_and_underflowing_cells_are_simulated(recording):
    assert "exact" not in row([38, 39], "y ~ normal(0, 1)", "max(y)", recording=recording)["reference"]


@pytest.mark.parametrize("model", ["y ~ von_mises(a, k)", "m = 0 + a\ny ~ von_mises(kappa=k, mu=m)"])
def test_a_direction_takes_its_circular_mean(model):
    rng, y = np.random.default_rng(0), np.array([3.0, -2.9, 2.5])
    a, k = rng.vonmises(3.1, 60, 200), rng.gamma(9, 0.5, 200)
    found = row(None, model, "sum(logpdf(y))", bare_fit(y, {"a": a, "k": k}), options={"n_rep": 10})
    close(found["observed"], stats.vonmises.logpdf(y, k.mean(), stats.circmean(a)).sum())
