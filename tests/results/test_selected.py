"""replicates.nc under `select`."""

import numpy as np
import pytest
import xarray as xr

import yrep
from fits import close, refused

STATISTICS = [
    *("count", "sd", "median", "max", "n_unique"),
    *("a=mean(y > 1)", "b=sum(y, where=y > 1)", "c=mean(abs(y - mean(y)))", "d=mean(y, by=g)"),
    "e=count(y, by=cut(y, [-9, 1, 9]))",
]
DATA = {"y": [0.5, 1.5, 0.2, 2.0, 0.7], "g": ["a", "b", "a", "b", "a"]}


def saved(tmp_path, model="y ~ normal(0, 1)", **options):
    (tmp_path / "population.csv").write_text("g\n" + "a\nb\n" * 6)
    spec = {"model": model, "recording": [{"select": "y > 0"}]}
    if "data" in options:
        spec["population"] = str(tmp_path / "population.csv")
    result = yrep.prior(spec=spec, n_rep=60, out=tmp_path / "out", save_replicates=True, **options)
    return result, tmp_path / "out/replicates.nc"


def test_dropped_records_are_read_back_as_dropped(tmp_path):
    first, path = saved(tmp_path, data=DATA, statistics=STATISTICS)
    again = yrep.prior(path, statistics=STATISTICS, out=tmp_path / "again", save_replicates=True)
    third = yrep.prior(tmp_path / "again/replicates.nc", statistics=STATISTICS)
    for result in (again, third):
        for key in ("observed", "replicated", "p_value"):
            for name, values in first[key].items():
                close(result[key][name], values)
    with xr.open_dataset(path, group="prior_predictive") as group:
        close(again["replicated"]["count"], group["y"][0].count(axis=1))
    assert (again["observed"]["count"], again.fits[0].n_records) == (5, {"y": 5})
    assert (
        yrep.prior(path, statistics={"n": len})["replicated"]["n"].tolist()
        == first["replicated"]["count"].tolist()
    )


def test_without_data(tmp_path):
    first, path = saved(tmp_path, size=9, statistics="count")
    close(yrep.prior(path, statistics="count")["replicated"]["count"], first["replicated"]["count"])


def test_an_undefined_record_is_not_taken_for_a_dropped_one(tmp_path):
    first, path = saved(tmp_path, "m ~ normal(1, 1)\ny ~ normal(log(m), 1)", size=9, statistics="sum")
    undefined = np.isnan(first["replicated"]["sum"])
    assert undefined.any()
    assert np.isnan(yrep.prior(path, statistics="sum")["replicated"]["sum"][undefined]).all()


@pytest.mark.parametrize("options", [{"pointwise": True}, {"spec": {"recording": [{"round": 0.1}]}}])
def test_what_needs_fixed_records_is_refused(tmp_path, options):
    _, path = saved(tmp_path, data=DATA, statistics="count")
    with refused("saved under `select`"):
        yrep.prior(path, **options)
