"""Long inputs are read, held and written in stretches, whose borders must change nothing."""

import csv
import pickle
from pathlib import Path

import numpy as np
import pytest

import yrep
from fits import DRAWS, close, fit_of, save

N = 260
# With these, a few hundred records take every path of a million.
SMALL = {
    "checks.calibration._AT_ONCE": 101,
    "checks.cells.AT_ONCE": 23,
    "inputs.by_record._BAND_RECORDS": 50,
    "inputs.cells._BATCH": 50,
    "inputs.delimited._LEAST_LINES": 1,
    "inputs.delimited._SAMPLE": 300,
    "inputs.long_text._AT_ONCE": 37,
    "inputs.long_text._IN_MEMORY": 0,
    "inputs.matching._BYTES_AT_ONCE": 400,
    "inputs.matrix._AT_ONCE": 500,
    "inputs.matrix._IN_MEMORY": 0,
    "inputs.pieces._IN_MEMORY": 0,
    "inputs.pieces._SHORTEST": 1,
    "inputs.tables._LONG": 0,
    "inputs.variables._LONG_LABELS": 0,
    "language.labels._MANY": 0,
    "results.formats._CHARACTERS_READ": 1,
    "results.table._MOST_REMEMBERED": 0,
    "spec.encoding._AT_ONCE": 7,
}


def write_inputs(rng, odd):
    """Two fits and a table, each in an order of its own. Gives the mean outcome for each `code`."""
    ids = np.array([f"record-0000000{i:03d}{odd if i % 40 == 39 else ''}" for i in range(N)])
    x, y = rng.normal(size=(2, N))
    for name in "ab":
        at, slope = rng.permutation(N), rng.normal(1, 0.05, (2, 40))
        fit = fit_of(y[at], rng.normal(size=(2, 40, N)), coords={"obs": ids[at]}, parameters={"b": slope})
        density = -0.5 * (y[at] - slope[..., None] * x[at]) ** 2 - 0.5 * np.log(2 * np.pi)
        fit["log_likelihood"] = fit["posterior_predictive"].assign(y=((*DRAWS, "obs"), density))
        save(fit, f"{name}.nc")
    save({"posterior": fit["posterior"]}, "training.nc")
    # Only its last cell shows that this column is text.
    code = np.array([*map(str, np.arange(N - 1) % 2), "01"])
    with Path("data.csv").open("w", encoding="utf-8", newline="") as file:
        rows = zip(ids, x, y, code, np.arange(N) // 10, strict=True)
        csv.writer(file).writerows([("obs", "x", "y", "code", "site"), *rows])
    return {label: y[code == label].mean() for label in ("0", "1", "01")}


def outputs(out):
    joined = {"data": "data.csv", "spec": {"id": "obs"}, "statistics": {"m": "mean(y, by=code)"}}
    checked = yrep.posterior("a.nc", "b.nc", **joined, pointwise=True, out=f"{out}/checked")
    assert list(pickle.loads(pickle.dumps(checked)).pointwise) == list(checked.pointwise)
    heldout = {"unit": "observation", "joint": "site", "scores": ["log", "crps"]}
    spec = {"model": "y ~ normal(b * x, 1)", "id": "obs", "heldout": heldout}
    yrep.heldout("training.nc", test="data.csv", spec=spec, out=f"{out}/heldout")
    yrep.loo("b.nc", out=f"{out}/loo")
    yrep.compare({"a": yrep.loo("a.nc"), "b": f"{out}/loo"}, out=f"{out}/compared")
    return checked, {path.relative_to(out): path.read_bytes() for path in Path(out).glob("*/*.csv")}


@pytest.mark.parametrize("odd", ["", ', "é"\n日本'])
def test_results_are_the_same_bytes_in_short_stretches(rng, tmp_path, monkeypatch, odd):
    monkeypatch.chdir(tmp_path)
    means = write_inputs(rng, odd)
    _, whole = outputs("whole")
    for name, value in SMALL.items():
        monkeypatch.setattr(f"yrep.{name}", value)
    checked, in_stretches = outputs("stretches")
    assert in_stretches == whole and len(whole) > 10
    close([row["observed"] for row in checked.pvalues], [means[row["group"]] for row in checked.pvalues])


@pytest.mark.parametrize("dtype", ["<U3", ">U3"])
def test_a_result_keeps_its_labels_when_the_caller_changes_them(rng, dtype):
    y, names = rng.normal(size=5), ["a", "b", "cde", "Ł", "f"]
    data = {"y": y, "name": np.array(names, dtype)}
    spec = {"model": "y ~ normal(0, 1)", "id": "name"}
    result = yrep.fixed(data=data, spec=spec, pointwise=True, n_rep=50)
    expected = list(zip(names, y.tolist(), strict=True))
    data["name"][:], y[:] = "z", 0
    assert [(row["id"], row["observed"]) for row in result.pointwise] == expected
