"""What a run keeps for the figures."""

import numpy as np
import pytest
import xarray as xr

import yrep
from fits import SAMPLES, close, fit_of, refused
from yrep.results.examples import _chosen


def kept(fit, folder, data=None, **spec):
    yrep.posterior(fit, spec=spec, data=data, out=folder / "out", statistics=["mean"])
    return yrep.read_result(folder / "out").fits[0].examples


@pytest.fixture
def fit(rng):
    data = {"x": rng.normal(size=30), "g_idx": np.arange(30) % 3, "limit": np.r_[np.inf, np.arange(29.0)]}
    return fit_of(rng.normal(size=30), rng.normal(size=(300, 30)), data=data)


def test_named_columns_come_back_as_they_were(fit, tmp_path):
    data = {
        "a/b <i>": np.array(["é", "=1", ""] * 10),
        "day": np.arange("2020-01-01", "2020-01-31", dtype="M8[D]"),
        "flag": np.arange(30) % 2 == 0,
    }
    plots = {"predictors": ["day", "x", "flag"], "facets": "a/b <i>"}
    design = kept(fit, tmp_path, data, plots=plots, order="day")[0].design
    assert (list(design.predictors), design.time) == (["day", "x", "flag"], "day")
    assert (design.predictors["day"] == data["day"]).all()
    assert (design.predictors["flag"] == data["flag"]).all()
    assert design.facets["a/b <i>"].tolist() == data["a/b <i>"].tolist()


def test_indexes_and_limits_are_no_default_predictors(fit, tmp_path):
    assert list(kept(fit, tmp_path)[0].design.predictors) == ["x"]


def test_default_predictors_stay_out_of_saved_replicates(fit, tmp_path):
    yrep.posterior(fit, out=tmp_path / "out", save_replicates=True)
    with xr.open_datatree(tmp_path / "out/replicates.nc") as saved:
        assert not any("x" in node.data_vars for node in saved.subtree)


@pytest.mark.parametrize("key", ["predictors", "facets"])
def test_an_unknown_column_is_refused_even_without_out(fit, key):
    with refused("there is no column `xx`"):
        yrep.posterior(fit, spec={"plots": {key: "xx"}})


def test_a_column_may_belong_to_one_outcome_of_several(fit, rng, tmp_path):
    other = fit_of(rng.normal(size=5), rng.normal(size=(300, 5)), dims=("site",), name="z")
    both = fit | {group: fit[group].merge(other[group]) for group in other}
    examples = kept(both, tmp_path, plots={"predictors": "x"})
    assert {each.variable: list(each.design.predictors) for each in examples} == {"y": ["x"], "z": []}


def test_the_tally_counts_every_replicate(rng, tmp_path):
    replicates = rng.integers(1, 5, (700, 40))
    (examples,) = kept(fit_of(np.arange(40) % 4 + 1, replicates), tmp_path)
    assert (examples.tally.thresholds.tolist(), examples.tally.n) == ([1, 2, 3], 700)
    close(examples.tally.above, [(replicates > k).sum(axis=0) for k in (1, 2, 3)])
    close(examples.replicates, replicates[examples.numbers])


def test_censoring_is_kept_for_both_sides(tmp_path):
    yrep.posterior(SAMPLES / "melanoma.nc", spec=SAMPLES / "melanoma.yaml", out=tmp_path / "out", n_rep=200)
    result = yrep.read_result(tmp_path / "out")
    (examples,) = result.fits[0].examples
    died = np.genfromtxt(SAMPLES / "melanoma.csv", delimiter=",", names=True)["died"]
    assert (examples.censored == (died == 0)).all()
    close(examples.replicates_censored.mean(axis=1), result["replicated"]["censored_share"])


def test_enumerated_data_sets_are_chosen_by_their_probability():
    weights = np.tile([0.9, 0.1], 500) / 500
    assert abs((_chosen(1000, 4000, weights, 0) % 2).mean() - 0.1) < 0.02
