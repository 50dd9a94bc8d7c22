import json
import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import yrep
from batches import make_fits
from fits import close, refused
from yrep.results import reading
from yrep.results.packing import pack, unpack

# Written by the first release. Never make it again: every later release must open it as it is.
FORMAT_1 = Path(__file__).with_name("format_1")


@pytest.fixture
def written(tmp_path):
    fits = [tmp_path / name for name in make_fits(tmp_path, 3)]
    options = {"statistics": ["max", "d=max(y - mu, by=site)"], "pointwise": True, "fail_below": 0.09}
    return yrep.posterior(*fits, fits[0], "absent.nc", out=tmp_path / "out", **options), tmp_path / "out"


def test_format_1_opens(tmp_path):
    result = yrep.read_result(FORMAT_1)
    assert [(fit.fit, len(fit.rows), len(fit.examples)) for fit in result.fits] == [
        ("a.nc", 5, 1),
        ("b.nc", 4, 1),
        ("a.nc", 5, 1),
    ]
    assert result.pvalues.to_csv().encode() == (FORMAT_1 / "pvalues.csv").read_bytes()
    assert result.pvalues.column("group")[1:4] == ["007", "=A1", "é|<b>"]
    assert result.failures[0].where == "missing.nc"
    sd, _, error = result.fits[1].statistics
    (examples,) = result.fits[1].examples
    assert examples.observed.tolist() == [3, 1, 2]
    close(sd.replicated[examples.numbers, 0], examples.replicates.std(axis=1, ddof=1))
    close((error.replicated >= error.observed).mean(), error.rows[0]["p_value"])
    yrep.report(FORMAT_1, out=tmp_path / "report.html")
    assert "b.nc" in (tmp_path / "report.html").read_text()


def test_results_are_read_as_they_were_written(written):
    result, out = written
    read = yrep.read_result(out)
    assert {k: v.to_csv() for k, v in read.tables.items()} == {
        k: v.to_csv() for k, v in result.tables.items()
    }
    assert list(map(str, read.failures)) == list(map(str, result.failures))
    assert read.tripped
    for ours, theirs in zip(read.fits, result.fits, strict=True):
        assert (ours.fit, ours.notes, ours.convergence) == (theirs.fit, theirs.notes, theirs.convergence)
        assert ours.account == json.loads(json.dumps(theirs.account))
        assert len(ours.tripped) == len(theirs.tripped)
        np.testing.assert_equal(asdict(ours.examples[0]), asdict(theirs.examples[0]))
        for first, second in zip(ours.statistics, theirs.statistics, strict=True):
            np.testing.assert_equal((first.observed, first.replicated), (second.observed, second.replicated))


def test_a_checkpoint_loses_nothing(written):
    for fit in written[0].fits:
        again = unpack(bytearray().join(pack(fit)))
        assert list(pack(again)) == list(pack(fit))
        assert (again.rows, again.convergence) == (fit.rows, fit.convergence)
        np.testing.assert_equal(asdict(again.examples[0]), asdict(fit.examples[0]))


@pytest.mark.parametrize("engine", ["netcdf4", "h5netcdf"])
def test_statistics_are_netcdf(written, engine):
    result, out = written
    with xr.open_datatree(out / "statistics.nc", engine=engine) as stored:
        assert stored.attrs == {"generator": "yrep", "format_version": 1}
        assert stored["replicated"].dims == ("row", "replicate")
        assert stored["group"].values.tolist() == result.pvalues.column("group")
        assert np.isnan(stored["replicated"][0]).sum() == 40
        assert stored["examples_2/replicates"].dims == ("example", "record")
        assert stored["examples_2"].attrs["fit"] == result.fits[1].fit


@pytest.mark.parametrize("name", ["pvalues.csv", "statistics.nc", "run.json"])
def test_damage_is_refused(tmp_path, name):
    out = shutil.copytree(FORMAT_1, tmp_path / "out")
    (out / name).write_bytes((out / name).read_bytes()[:1500])
    with refused("incomplete or were edited|not a folder of results"):
        yrep.read_result(out)


def test_results_replaced_during_a_read_are_refused(written, monkeypatch):
    result, out = written
    monkeypatch.setattr(reading, "_convergence", lambda _: yrep.posterior(result.fits[0].fit, out=out))
    with refused("replaced these results while they were read"):
        yrep.read_result(out)
