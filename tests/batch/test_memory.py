"""--max-memory, and what a batch holds."""

import gc
import os
import pickle
import tempfile
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

import yrep
from batches import results_in
from fits import fit_of, refused, save
from yrep.commands import dispatch
from yrep.engine import machine
from yrep.results import shelf, statistics_file

# 400 rows of 5000 replicates: 16 MB, and as much again for the observed side if that uses a parameter.
GROUPED, BY_DRAW = {"statistics": "m=mean(y, by=obs)"}, {"statistics": "m=mean(y - mu, by=obs)"}


@pytest.fixture
def wide(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    replicates, parameters = rng.normal(size=(1, 5000, 400)), {"mu": rng.normal(size=(1, 5000))}
    return save(
        fit_of(rng.normal(size=400), replicates, parameters=parameters), tmp_path / "wide.nc", "netcdf4"
    )


def test_what_cannot_fit_is_refused_before_it_is_allocated(monkeypatch):
    model = {"spec": {"model": "y ~ normal(0, 1)"}, "data": {"y": np.arange(1000.0), "g": np.arange(1000)}}
    options = {**model, "statistics": "m=mean(y, by=g)", "n_rep": 100_000}
    with refused(r"(?s)1000 rows and 100000 replicates need about 8\d\dM.*allows 500M.*Raise --max-memory"):
        yrep.prior(max_memory="500M", **options)
    monkeypatch.setattr(machine, "memory", lambda: 600 << 20)
    for given in (None, "4G"):
        with refused("(?s)job has 600M.*Ask for more memory"):
            yrep.prior(max_memory=given, **options)


def test_a_fit_too_large_for_a_workers_share_is_checked_alone(wide):
    def where(y):
        return os.getpid()

    def checked_here(**options):
        result = yrep.posterior(wide, wide, statistics={"m": "mean(y, by=obs)", "pid": where}, **options)
        return [fit.rows[-1]["observed"] == os.getpid() for fit in result.fits]

    assert checked_here(max_memory="120M") == [True, True]
    assert checked_here(max_memory="2G") == checked_here() == [False, False]


def test_a_batch_whose_rows_outgrow_the_budget_stops(fits, monkeypatch):
    monkeypatch.setattr(dispatch, "ROW_BYTES", 10**7)
    with refused("the 15 rows of the first 3 of 4 fits need about"):
        yrep.posterior(*fits, max_memory="160M")


def test_a_batch_holds_the_statistics_of_one_fit_at_a_time(wide):
    gc.disable()
    tracemalloc.start()
    try:
        result = yrep.posterior(*[wide] * 4, out="out", max_memory="130M", jobs=1, **BY_DRAW)
        held, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        gc.enable()
    assert len(result.fits) == 4
    assert held < 32e6 and peak < 96e6


def test_shelved_results_are_the_same_results(fits, monkeypatch):
    options = {"statistics": ["max", "d=max(y - mu, by=site)"]}
    expected = yrep.posterior(*fits, out="a", **options)
    monkeypatch.setattr(shelf, "_SHARE_IN_MEMORY", 0)
    monkeypatch.setattr(statistics_file, "_CHUNKS_AT_ONCE", 2)
    shelved = yrep.posterior(*fits, out="b", **options)
    assert results_in("a")["pvalues.csv"] == results_in("b")["pvalues.csv"]
    for result in (shelved, pickle.loads(pickle.dumps(shelved)), yrep.read_result("b")):
        for fit, other in zip(result.fits, expected.fits, strict=True):
            for own, usual in zip(map(replace, fit.statistics), other.statistics, strict=True):
                np.testing.assert_equal((own.observed, own.replicated), (usual.observed, usual.replicated))
    monkeypatch.setattr(tempfile, "tempdir", "absent")
    with refused("Set TMPDIR"):
        yrep.posterior(*fits, **options)
