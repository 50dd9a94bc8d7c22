"""A real Dask scheduler and workers on loopback, working in another folder than the client."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import yrep
from batches import at_fit, is_running, results_in, seen, until
from fits import SAMPLES, refused
from yrep.checks import replication
from yrep.engine import blocks, cluster, remote

WATCHED = {"spec": "watched.yaml", "allow_code": True}


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    folder, started = tmp_path_factory.mktemp("cluster"), []

    def start(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard"]
        command += ["--dashboard-address", "127.0.0.1:0"]
        started.append(subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL))

    record = folder / "scheduler.json"
    try:
        start("scheduler", "--port", "0", "--scheduler-file", str(record))
        until(lambda: record.exists() and record.read_text().endswith("}"))
        address = json.loads(record.read_text())["address"]
        for _ in range(2):
            start("worker", address, "--nthreads", "1", "--no-nanny", "--local-directory", str(folder))
        with cluster.connected(address, None) as connection:
            until(lambda: connection.threads == 2)
        yield address, started[1:], started[0]
    finally:
        for process in started:
            process.kill()
            process.wait()


@pytest.fixture
def address(dask):
    return dask[0]


def parents():
    return {int(line.split()[2]) for line in Path("seen").read_text().splitlines()}


def test_across_fits(fits, dask):
    Path("data.csv").write_text("x\n1\n2\n3\n4\n")
    # The table is too short for the last.
    fits = [fits[i] for i in (0, 2, 2, 0, 1)]
    options = {"data": "data.csv", "save_replicates": True, **WATCHED}
    result = yrep.posterior(*fits, out="remote", scheduler=dask[0], **options)
    assert parents() == {worker.pid for worker in dask[1]}
    children = {line.split()[1] for line in Path("seen").read_text().splitlines()}
    until(lambda: not any(map(is_running, children)), 10)
    yrep.posterior(*fits, out="local", **options)
    assert results_in("remote") == results_in("local")
    assert (len(result.fits), len(result.failures)) == (4, 1)


def test_across_the_draws_of_one_fit(fits, address, monkeypatch):
    spec = SAMPLES / "grunfeld.yaml"
    options = {"spec": spec, "n_rep": 2000, "save_replicates": True, "pointwise": True}
    yrep.posterior(SAMPLES / "grunfeld.nc", out="local", **options)
    monkeypatch.setattr(replication, "map_blocks", None)
    yrep.posterior(SAMPLES / "grunfeld.nc", out="remote", scheduler=address, **options)
    remote_files, local_files = results_in("remote"), results_in("local")
    assert len(blocks.blocks_of(2000, 200)) > 1
    assert remote_files == local_files


def test_across_the_draws_of_one_path(address, monkeypatch):
    spec = {"model": "b ~ uniform(0, 1)\ny ~ poisson(1 + b * lag(y, 3))"}
    options = {"spec": spec, "data": {"y": np.ones(600)}, "statistics": ["mean"]}
    local = yrep.prior(**options)["replicated"]["mean"]
    monkeypatch.setattr(replication, "map_blocks", None)
    assert yrep.prior(scheduler=address, **options)["replicated"]["mean"].tobytes() == local.tobytes()


def test_across_refits(fits, dask):
    Path("step.py").write_text(
        "import os\ndef fit(data, rng):\n    print(0, 0, os.getppid(), file=open('seen', 'a'))\n"
        "    return {'mu': data['y'].mean() + rng.normal(0, 0.01)}\n"
    )
    spec = {"model": "y ~ normal(mu, 1)", "fit": {"python": "step.py:fit"}}
    options = {"spec": spec, "data": {"y": np.arange(9) / 3}, "statistics": "max(y - mu)", "n_rep": 40}
    found = yrep.bootstrap(scheduler=dask[0], allow_code=True, **options)
    assert parents() & {worker.pid for worker in dask[1]}
    assert found.pvalues.to_csv() == yrep.bootstrap(jobs=1, allow_code=True, **options).pvalues.to_csv()


def test_code_needs_consent(fits, address):
    with refused("--allow-code"):
        yrep.posterior(*fits, spec="watched.yaml", scheduler=address)
    assert seen() == []


def test_other_versions_are_refused(fits, address, monkeypatch):
    monkeypatch.setattr(remote, "versions", lambda: "yrep 99")
    with refused(f"(?s)a worker has other versions: yrep {yrep.__version__}.*as here: yrep 99"):
        yrep.posterior(*fits, scheduler=address)


def test_an_address_that_does_not_answer(fits, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with refused("cannot reach a Dask scheduler"):
            yrep.posterior(*fits, scheduler=f"tcp://127.0.0.1:{unused.getsockname()[1]}")


def test_a_crash_costs_one_fit_and_no_worker(fits, dask):
    at_fit(1, "os._exit(7)")
    result = yrep.posterior(*fits[:2], scheduler=dask[0], **WATCHED)
    assert (len(result.fits), result.failures[0].where) == (1, fits[1])
    assert all(worker.poll() is None for worker in dask[1])


# These two come last, since they take the cluster apart.


def test_a_worker_killed_mid_run_changes_nothing(fits, dask):
    yrep.posterior(*fits, out="local", **WATCHED)
    at_fit(2, f"order.unlink()\nif os.getppid() != {os.getpid()}: os.kill(os.getppid(), 9); time.sleep(99)")
    yrep.posterior(*fits, out="remote", scheduler=dask[0], **WATCHED)
    assert sorted(worker.poll() or 0 for worker in dask[1]) == [-9, 0]
    assert results_in("remote") == results_in("local")


def test_a_run_that_loses_its_scheduler_fails_and_can_be_resumed(fits, dask, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 2)
    wait = "while not [*HERE.glob('.yrep-resume-*/*.fit')]: time.sleep(.01)"
    at_fit(3, f"order.unlink()\n{wait}\nos.kill({dask[2].pid}, 9); time.sleep(99)")
    with refused("the cluster stopped answering"):
        yrep.posterior(*fits, out="out", scheduler=dask[0], **WATCHED)
    seen()
    assert len(yrep.posterior(*fits, out="out", resume=True, **WATCHED).fits) == 4
    assert 3 in (again := seen()) and len(again) < 4
