"""Each refit of --calibrate against a run of `posterior` on that data set and its draws."""

from functools import partial

import numpy as np
import pytest
import xarray as xr

import yrep
from fits import DRAWS, fit_of
from models import bare_fit
from yrep.checks.reusable import NeedsTheData, Unseen
from yrep.commands import calibrating, refit_checks

N, N_DRAWS, N_REFITS = 24, 120, 6
Y = np.random.default_rng(0).normal(3, 1, N)
COLUMNS = {"g": np.array(list("abc") * 8), "x": np.linspace(-1, 1, N), "t": np.arange(N)}
NORMAL = {"model": "y ~ normal(mu, sigma)"}
STATISTICS = {
    "top": "max(y)",
    "spread": "sd(y, by=g)",
    "right": "mean(y, where=x > 0)",
    "high": "sum(x, where=y > median(y))",
    "bins": "count(y, by=cut(y, [-inf, 2, 3, inf]))",
    "chi2": "sum((y - mu)^2)",
    "steps": "max(diff(y))",
}
UNORDERED = {name: each for name, each in STATISTICS.items() if name != "steps"}


def moments(data, rng):
    y = data["y"][~np.isnan(data["y"])]
    return {"mu": rng.normal(y.mean(), 0.2, N_DRAWS), "sigma": rng.gamma(50, (0.1 + y.std()) / 50, N_DRAWS)}


def effects(data, rng):
    """The labels come in another order in some refits."""
    labels = list("abc" if data["y"][0] > 3 else "cab")
    means = [data["y"][data["g"] == label].mean() for label in labels]
    a = xr.DataArray(
        rng.normal(means, 0.3, (1, N_DRAWS, 3)), dims=(*DRAWS, "level"), coords={"level": labels}
    )
    return {"posterior": xr.Dataset({k: (DRAWS, v[None]) for k, v in moments(data, rng).items()} | {"a": a})}


def thinned(data, rng):
    return {name: each[: N_DRAWS - 20 * (data["y"][0] > 3)] for name, each in moments(data, rng).items()}


def stored(data, rng):
    draws = moments(data, rng)
    return fit_of(None, rng.normal(draws["mu"][:, None], 1, (N_DRAWS, N)), parameters=draws)


def saving(data, rng):
    draws = moments(data, rng)
    return draws | {"twice": 2 * draws["mu"]}


def wild(data, rng):
    return moments(data, rng) | {"far": np.where(np.arange(N_DRAWS), 0, 1e14)}


def case(name, is_reused, y=Y, step=moments, statistics=STATISTICS, columns=None, **keys):
    spec = {**NORMAL, "statistics": statistics, **keys}
    return pytest.param(y, COLUMNS | (columns or {}), step, spec, is_reused, id=name)


def fit_from(y, columns, returned):
    if "posterior" not in returned:
        return bare_fit(y, returned, data=columns)
    return {k: v for k, v in bare_fit(y, {}, data=columns).items() if k.endswith("data")} | returned


def seed_of(replicate):
    return int(np.random.SeedSequence(0, spawn_key=(replicate + 1,)).generate_state(1)[0])


CASES = [
    case("plain", True),
    case("ties", True, Y.round().clip(0), model="y ~ poisson(mu)",
         statistics={"d": "mean(0.1 * y + 999 * mu) - 999 * mu"}),
    case("one wild draw", True, step=wild, statistics={"d": "mean(y + far) - far"}),
    case("missing", True, np.where(np.arange(N) % 5, Y, np.nan)),
    case("weights", True, statistics=UNORDERED, columns={"w": np.arange(N) % 3 + 1}, weights="w"),
    case("series", True, order="t", series="g"),
    case("code", True, statistics={"mine": lambda y, mu: np.ptp(y) - mu}),
    case("regenerated", True, model="e ~ normal(0, sigma)\ny ~ normal(mu + e, 1)", regenerate=["e"],
         statistics={"top": "max(y)"}),
    case("other labels", None, step=effects, model="y ~ normal(a[g], sigma)"),
    case("fewer draws", None, step=thinned),
    case("saved line", False, step=saving, model="twice = 2 * mu\ny ~ normal(twice / 2, sigma)"),
    case("stored", False, step=stored, model=None),
    case("ordered by the outcome", False, statistics={"s": "autocorr(x * y, 1)"}, order="y"),
    case("path", False, model="y ~ normal(mu + 0.9 * (lag(y, 1) - mu), sigma)", order="t"),
    case("rounded", False, Y.round(), recording=[{"round": 1}]),
    case("censored", False, Y.clip(None, 3.5), recording=[{"censor": {"upper": 3.5}}],
         statistics={"share": "mean(censored)", "seen": "mean(y, where=not censored)"}),
    case("event", False, columns={"seen": np.arange(N) % 3 // 2 ^ 1}, recording=[{"censor": {"event": "seen == 1"}}],
         statistics={"share": "mean(censored)", "km": "km(y, 3)"}),
    case("selected", False, Y + 1, recording=[{"select": "y > 1.5"}], population=40,
         statistics={"n": "count(y)", "top": "max(y)"}),
    case("categories", False, np.arange(N) % 3 + 1, model="y ~ ordered_logistic(mu - 2, [-1, 1])"),
    case("simulator", False, model=None, simulate=lambda p, data, rng: rng.normal(data["y"], p["sigma"])),
]  # fmt: skip


@pytest.mark.parametrize(("y", "columns", "step", "spec", "is_reused"), CASES)
def test_a_refit_has_the_p_values_of_its_own_posterior_check(y, columns, step, spec, is_reused, monkeypatch):
    spec = {key: value for key, value in spec.items() if value is not None}
    columns = {} if "population" in spec else columns
    refits, found, bound = [], [], []

    def recorded(data, rng):
        refits.append((data, step(data, rng)))
        return refits[-1][1]

    check = refit_checks.Check
    monkeypatch.setattr(refit_checks, "Check", lambda *given: bound.append(1) or check(*given))
    monkeypatch.setattr(
        calibrating.Calibration, "_calibrated", lambda _, row, p, again: found.append(p) or []
    )
    fit = fit_from(y, columns, step({"y": y, **columns}, np.random.default_rng(1)))
    statistics = spec.pop("statistics")
    result = yrep.posterior(
        fit, spec={**spec, "fit": recorded}, statistics=statistics, calibrate=N_REFITS, jobs=1
    )

    assert result.fits[0].account["refits"]["failed"] == 0
    assert len(bound) - 1 in {True: [0], False: [N_REFITS], None: range(1, N_REFITS)}[is_reused]
    assert len(np.unique(found, axis=1).T) > 1
    spec.pop("weights", None)
    n_rep = result["n_rep"]
    for i, (data, returned) in enumerate(refits[1:]):
        own = fit_from(data["y"], {name: data[name] for name in columns}, returned)
        rows = yrep.posterior(
            own, spec=spec, statistics=statistics, seed=seed_of(i * n_rep // N_REFITS)
        ).pvalues
        np.testing.assert_array_equal(
            np.array(found)[:, i], np.array([row["p_value"] for row in rows], float)
        )


@pytest.mark.parametrize("spec", [NORMAL, {**NORMAL, "recording": [{"round": 1}]}])
def test_workers_give_the_same_table(spec, monkeypatch):
    def step(data, rng):
        if data["y"][0] > 4:
            raise ValueError("too high")
        return moments(data, rng)

    fit = bare_fit(Y.round(), moments({"y": Y}, np.random.default_rng(1)), data=COLUMNS)

    def table(jobs):
        given = {"spec": {**spec, "fit": step}, "statistics": STATISTICS, "calibrate": 70, "jobs": jobs}
        return list(yrep.posterior(fit, **given).pvalues)

    alone = table(1)
    assert "refits failed" in alone[0]["note"]
    assert table(2) == alone
    monkeypatch.setattr(refit_checks, "can_fork", lambda: False)
    assert table(2) == alone


@pytest.mark.parametrize(
    "look",
    [np.asarray, np.sort, np.isinf, len, bool, list, lambda y: y[0], lambda y: y.max(), lambda y: y == 0,
     lambda y: y > Y, lambda y: np.where(Y > 0, y, 0)],
)  # fmt: skip
def test_unseen_values_show_only_which_are_missing(look):
    unseen = Unseen(np.array([1, np.nan]))
    assert np.isnan(unseen).tolist() == [False, True]
    with pytest.raises(NeedsTheData):
        look(unseen)


def test_an_outcome_that_predicts_another_follows_the_refit(monkeypatch):
    refits, found = [], []

    def fit_of_both(data, draws):
        fit = bare_fit(data["y"], draws)
        fit["observed_data"]["z"] = ("obs", data["z"])
        return fit

    def step(data, rng):
        refits.append(fit_of_both(data, draws := moments(data, rng)))
        return draws

    monkeypatch.setattr(
        calibrating.Calibration, "_calibrated", lambda _, row, p, again: found.append(p) or []
    )
    spec = {"model": "y ~ normal(mu, sigma)\nz ~ normal(y, 1)"}
    statistics = {"r": "cor(y, z)", "gap": "max(z - y - mu)"}
    fit = fit_of_both({"y": Y, "z": Y[::-1]}, moments({"y": Y}, np.random.default_rng(1)))
    yrep.posterior(fit, spec={**spec, "fit": step}, statistics=statistics, calibrate=3, jobs=1)
    for i, own in enumerate(refits[1:]):
        rows = yrep.posterior(own, spec=spec, statistics=statistics, seed=seed_of(i * N_DRAWS // 3)).pvalues
        assert [each[i] for each in found] == [row["p_value"] for row in rows]


def test_a_step_may_fill_the_same_array_again():
    buffer = np.empty((1, N_DRAWS))

    def step(kept, data, rng):
        buffer[:] = moments(data, rng)["mu"]
        return {"posterior": xr.Dataset({"mu": (DRAWS, kept(buffer))})}

    def table(kept):
        spec = {"model": "y ~ normal(mu, 1)", "fit": partial(step, kept)}
        fit = bare_fit(Y, moments({"y": Y}, np.random.default_rng(1)))
        return list(yrep.posterior(fit, spec=spec, calibrate=64, jobs=1).pvalues)

    assert table(np.asarray) == table(np.copy)
