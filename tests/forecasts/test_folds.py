"""heldout --folds against fits that the test makes itself."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import yrep
from fits import refused, save
from forecasting import column, total
from models import bare_fit

RNG = np.random.default_rng(2)
DATA = pd.DataFrame(
    {"x": RNG.normal(size=12), "y": RNG.normal(size=12), "t": np.arange(12), "g": list("abc") * 4}
)
LINE = "y ~ normal(a + b * standardize(x), sigma)"


@pytest.fixture
def split(tmp_path):
    def make(heldout, model=LINE, **others):
        DATA.to_csv(tmp_path / "data.csv", index=False)
        spec = {"data": tmp_path / "data.csv", "model": model, "fit": "mle", "heldout": heldout, **others}
        yrep.split(tmp_path / "data.csv", spec=spec, out=tmp_path / "folds")
        return tmp_path / "folds", spec

    return make


def least_squares(train, x, y):
    line = np.polyfit(x[train], y[train], 1)
    return line, np.std(y[train] - np.polyval(line, x[train]))


def test_each_group_is_scored_by_a_fit_to_the_others(split, tmp_path):
    folds, spec = split({"unit": "group", "by": "g", "folds": 3, "joint": "all"})
    result = yrep.heldout(folds=folds, spec=spec, out=tmp_path / "out")
    x, y, expected = DATA.x.to_numpy(), DATA.y.to_numpy(), np.empty(12)
    for group in "abc":
        held = DATA.g.to_numpy() == group
        line, sigma = least_squares(~held, x, y)
        expected[held] = stats.norm.logpdf(y[held], np.polyval(line, x[held]), sigma)
    np.testing.assert_allclose(column(result, "log"), expected[column(result, "id").astype(int)], atol=1e-5)
    for scope in ("pointwise", "joint"):
        row = total(result, scope=scope)
        assert (row["fit"], row["n_units"]) == (str(folds), 3)
        assert row["se"] == pytest.approx(3**0.5 * expected.reshape(4, 3).sum(axis=0).std(ddof=1), abs=1e-4)
    assert yrep.read_result(tmp_path / "out").scores.to_csv() == result.scores.to_csv()


def test_rolling_origins_refit_and_forecast_one_step(split):
    folds, spec = split(
        {"unit": "future", "time": "t", "horizon": 1, "folds": 3}, "y ~ normal(a + b * lag(y), sigma)"
    )
    result = yrep.heldout(folds=folds, spec=spec)
    before, y = DATA.y.shift().to_numpy(), DATA.y.to_numpy()
    fits = {t: least_squares(slice(1, t), before, y) for t in (9, 10, 11)}
    expected = [
        stats.norm.logpdf(y[t], np.polyval(line, before[t]), sigma) for t, (line, sigma) in fits.items()
    ]
    np.testing.assert_allclose(column(result, "log"), expected, atol=1e-5)
    assert column(result, "origin").tolist() == ["8", "9", "10"]


def test_a_saved_fit_is_used_and_must_be_of_its_own_fold(split):
    folds, spec = split({"unit": "observation", "folds": 2}, "y ~ normal(mu, 1)", fit=None)
    with refused("there is no 1/fit.nc, 2/fit.nc"):
        yrep.heldout(folds=folds, spec=spec)
    for name in "12":
        save(bare_fit(pd.read_csv(folds / name / "train.csv").y, {"mu": int(name)}), folds / name / "fit.nc")
    result = yrep.heldout(folds=folds, spec=spec)
    expected = stats.norm.logpdf(column(result, "observed"), column(result, "fold").astype(int))
    np.testing.assert_allclose(column(result, "log"), expected)
    shutil.copy(folds / "1" / "fit.nc", folds / "2" / "fit.nc")
    with pytest.raises(yrep.YrepError, match=r"2/fit\.nc: this fit does not match.*values differ") as caught:
        yrep.heldout(folds=folds, spec=spec)
    assert "test.csv" not in str(caught.value)
    save(bare_fit(DATA.y, {"mu": 0}), folds / "2" / "fit.nc")
    with refused("the fit has 12 records"):
        yrep.heldout(folds=folds, spec=spec)


@pytest.mark.parametrize(("name", "recorded"), [("3", True), ("2", True), ("2", False)])
def test_a_missing_fold_is_refused(split, name, recorded):
    folds, spec = split({"unit": "observation", "folds": 3})
    shutil.rmtree(folds / name)
    if not recorded:
        (folds / "split.json").unlink()
    with refused(f"a fold is missing: there is no {name}"):
        yrep.heldout(folds=folds, spec=spec)


def test_a_record_counts_once(split):
    folds, spec = split({"unit": "observation", "folds": 2}, id="t")
    (folds / "split.json").unlink()
    shutil.copytree(folds / "1", folds / "3")
    with refused("more than one fold withholds"):
        yrep.heldout(folds=folds, spec=spec)


def test_a_fold_trains_on_no_more_than_it_was_given(tmp_path):
    y = np.arange(8.0)
    spec = {"model": "y ~ normal(mu, 1)", "fit": "mle", "heldout": {"unit": "observation", "folds": 2}}
    yrep.split({"y": y}, spec=spec, out=tmp_path)
    save(bare_fit(y, {"mu": 0}), tmp_path / "1" / "fit.nc")
    with refused("8 records of `y`, and train.csv only 4"):
        yrep.heldout(folds=tmp_path, spec=spec)
    with (tmp_path / "1" / "train.csv").open("a") as file:
        file.write("3\n")
    with refused("1/train.csv changed since split.json was written"):
        yrep.heldout(folds=tmp_path, spec=spec)


class Killed(BaseException):
    pass


@pytest.mark.parametrize("earlier", [0, 2, 3, 4])
def test_a_split_that_is_cut_short_at_any_point_is_whole_or_refused(earlier, tmp_path, monkeypatch):
    spec = {"model": "y ~ normal(mu, 1)", "fit": "mle", "heldout": {"unit": "observation"}}
    replace, left = Path.replace, []

    def dying(path, target):
        if not left:
            raise Killed
        left.pop()
        return replace(path, target)

    for moves in range(7):
        (out := tmp_path / str(moves)).mkdir()
        if earlier:
            yrep.split(DATA, spec=spec, out=out, folds=earlier, seed=1)
        before, left[:] = {path: path.read_bytes() for path in out.rglob("*.csv")}, range(moves)
        with monkeypatch.context() as patch, pytest.raises(Killed):
            patch.setattr(Path, "replace", dying)
            yrep.split(DATA, spec=spec, out=out, folds=3)
        if not earlier or before != {path: path.read_bytes() for path in out.rglob("*.csv")}:
            with pytest.raises(yrep.YrepError, match="split"):
                yrep.heldout(folds=out, spec=spec)
        yrep.split(DATA, spec=spec, out=out, folds=3)
    assert total(yrep.heldout(folds=out, spec=spec))["n_units"] == 12


def test_a_fit_of_an_earlier_origin_does_not_pass_for_a_later_one(split):
    heldout = {"unit": "future", "time": "t", "horizon": 2, "folds": 2}
    folds, spec = split(heldout, "y ~ normal(b * lag(y), 1)", id="t")
    save(bare_fit(DATA.y[:8], {"b": 0.5}, data={"t": DATA.t[:8]}), folds / "2" / "fit.nc")
    with refused("past the horizon"):
        yrep.heldout(folds=folds, spec=spec)


def test_folds_of_the_future_that_were_made_by_hand_are_checked_for_gaps(tmp_path):
    (tmp_path / "1").mkdir()
    DATA[:8].to_csv(tmp_path / "1" / "train.csv", index=False)
    DATA[9:11].to_csv(tmp_path / "1" / "test.csv", index=False)
    heldout = {"unit": "future", "time": "t", "horizon": 3}
    with refused("skips a time"):
        yrep.heldout(
            folds=tmp_path, spec={"model": "y ~ normal(b * lag(y), 1)", "fit": "mle", "heldout": heldout}
        )


@pytest.mark.parametrize("change", [{"horizon": 3}, {"horizon": 1}, {"window": 5}, {"time": "x"}])
def test_a_spec_that_was_edited_after_the_split_is_refused(split, change):
    folds, spec = split({"unit": "future", "time": "t", "horizon": 2, "folds": 2})
    with refused(f"the spec says `{next(iter(change))}: "):
        yrep.heldout(folds=folds, spec=spec | {"heldout": spec["heldout"] | change})


def test_what_only_shapes_the_folds_is_noted_where_the_spec_differs(split):
    folds, spec = split(
        {"unit": "future", "time": "t", "horizon": 2, "folds": 2, "window": 6}, "y ~ normal(a, sigma)"
    )
    assert "unlike" not in total(yrep.heldout(folds=folds, spec=spec))["note"]
    spec["heldout"] |= {"folds": 3, "window": None}
    note = total(yrep.heldout(folds=folds, spec=spec))["note"]
    assert "unlike the spec, the split had `folds: 2`, `window: 6`" in note


@pytest.mark.parametrize("unit", ["observation", "group"])
@pytest.mark.parametrize(
    "labels", [["q", "r", "p"], pd.to_datetime(["2020-03-01", "2020-01-01", "2020-02-01"])]
)
@pytest.mark.parametrize("form", [pd.Series, dict])
def test_a_step_may_return_effects_by_label(tmp_path, unit, labels, form):
    def step(data, rng):
        return {"a": form(pd.Series(data["y"]).groupby(data["g"]).mean())}

    data = DATA.assign(g=np.tile(np.asarray(labels), 4))
    spec = {
        "model": "a[g] ~ normal(0, 2)\ny ~ normal(a, 1)",
        "heldout": {"unit": unit, "by": "g", "folds": 3},
    }
    folds = yrep.split(data, spec=spec, out=tmp_path / "folds")
    spec["fit"] = {"python": step}
    result = yrep.heldout(folds=tmp_path / "folds", spec=spec, n_rep=20, jobs=1, allow_code=True)
    expected = 0
    for train, test in zip(folds.train, folds.test, strict=True):
        means = data.g[test].map(data.iloc[train].groupby("g").y.mean())
        expected += stats.norm.logpdf(data.y[test], *((0, 5**0.5) if unit == "group" else (means, 1))).sum()
    assert total(result)["total"] == pytest.approx(expected)


def test_folds_keep_the_order_of_a_categorical_outcome(tmp_path):
    is_case = np.arange(12) % 4 == 0
    data = DATA.assign(y=pd.Categorical(np.where(is_case, "case", "control"), ["control", "case"]))
    spec = {"model": "y ~ bernoulli(p)", "heldout": {"unit": "observation", "folds": 2}}
    yrep.split(data, spec=spec, out=tmp_path / "folds")
    spec["fit"] = {"python": lambda data, rng: {"p": 0.2}}
    result = yrep.heldout(folds=tmp_path / "folds", spec=spec, n_rep=20, jobs=1, allow_code=True)
    assert total(result)["total"] == pytest.approx(stats.bernoulli.logpmf(is_case, 0.2).sum())
