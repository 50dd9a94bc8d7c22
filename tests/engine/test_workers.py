import os
import signal
import subprocess
import sys
import threading
import time
import types

import pytest

from batches import is_running, until
from fits import refused
from yrep import YrepError
from yrep.engine import machine, pool
from yrep.engine.blocks import default_jobs
from yrep.engine.resources import Resources, current, using
from yrep.engine.workers import map_tasks, n_processes


@pytest.fixture(params=["forked", "fresh"])
def kind(request, monkeypatch):
    monkeypatch.setattr(pool, "can_fork", lambda: request.param == "forked")


def test_closures_run_elsewhere_and_come_back_in_order(kind):
    factor = 3

    def task(x):
        nested = set(map_tasks(lambda _: os.getpid(), range(3), 4))
        return x * factor, os.getpid(), nested

    values, pids, nested = zip(*map_tasks(task, range(9), 2), strict=True)
    assert values == tuple(range(0, 27, 3))
    assert len(set(pids) - {os.getpid()}) == 2
    assert list(nested) == [{pid} for pid in pids]
    assert not any(map(is_running, pids))


def test_the_first_error_in_order_arrives_whole(kind):
    def task(x):
        if x >= 2:
            raise YrepError(f"bad {x}", "Mend it.", where="here", excerpt="text")

    with pytest.raises(YrepError) as caught:
        list(map_tasks(task, range(6), 2))
    assert str(caught.value) == "here: bad 2\ntext\nMend it."


def test_an_item_gets_a_second_worker_but_no_third(kind, tmp_path):
    def dies_once(x):
        if x == 1 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return x

    assert list(map_tasks(dies_once, range(4), 2)) == [0, 1, 2, 3]
    with refused(r"worker process exited \(3\)"):
        list(map_tasks(lambda x: x and os._exit(3), range(2), 2))


def test_what_cannot_travel_runs_here(monkeypatch):
    monkeypatch.setattr(pool, "can_fork", lambda: False)
    lock = threading.Lock()
    assert set(map_tasks(lambda _: lock and os.getpid(), range(3), 2)) == {os.getpid()}


def test_workers_and_their_commands_die_with_a_killed_parent():
    script = (
        "import subprocess\n"
        "from yrep.engine.workers import map_tasks\n"
        # Reading first shows that the worker has come to wait for it.
        "command = ['sh', '-c', 'read _; echo $$ $PPID; exec sleep 99']\n"
        "list(map_tasks(lambda _: subprocess.run(command, input=b'go'), range(2), 2))"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as parent:
        pids = [pid for _ in range(2) for pid in parent.stdout.readline().split()]
        assert len(pids) == 4
        assert all(map(is_running, pids))
        parent.kill()
    until(lambda: not any(map(is_running, pids)), 20)


def test_a_worker_that_is_stopped_in_a_finaliser_still_unwinds(kind, tmp_path, capfd):
    class Slow:
        def __del__(self):
            (tmp_path / "finalising").touch()
            time.sleep(20)

    def task(x):
        if x == 0:
            while not (tmp_path / "finalising").exists():
                time.sleep(0.01)
            raise YrepError("enough", "Stop.")
        try:
            Slow()
            time.sleep(20)
        finally:
            (tmp_path / "unwound").touch()

    with refused("enough"):
        list(map_tasks(task, range(2), 2))
    assert (tmp_path / "unwound").exists()
    assert capfd.readouterr().err == ""


def test_processes_and_threads_fit_the_budget(monkeypatch):
    monkeypatch.setattr(machine, "cores", lambda: 64)
    monkeypatch.setattr(machine, "memory", lambda: 10**10)
    assert n_processes(500, None, 20_000_000) == 5
    assert n_processes(500, None, 300_000_000) == 0
    assert n_processes(500, 30, 20_000_000) == 30
    with using(Resources(max_memory=10**12)):
        assert n_processes(500, None, 150_000_000) == 49
    with using(Resources(jobs=30, max_memory=10**9)):
        assert n_processes(500, None, 50_000_000) == 9
        assert default_jobs(50_000, 200 << 20) == 3
        share = current().share(None, 9)
        assert (share.cores, 9 * share.memory < 10**9) == (3, True)


V1 = "4:memory:/a/b\n3:cpu,cpuacct:/a/b\n"


@pytest.mark.parametrize(
    ("groups", "files", "environment", "cores", "megabytes"),
    [
        ("0::/a/b\n", {"a/cpu.max": "250000 100000", "a/b/cpu.max": "max 100000"}, {}, 3, None),
        (
            "0::/a/b\n",
            {"a/b/memory.max": 300 << 20, "a/memory.high": 200 << 20, "memory.max": "max"},
            {},
            64,
            200,
        ),
        ("0::/not/mounted\n", {"cpu.max": "50000 100000", "memory.max": 256 << 20}, {}, 1, 256),
        (V1, {"cpu/a/cpu.cfs_quota_us": 400000, "cpu/a/cpu.cfs_period_us": 100000}, {}, 4, None),
        (V1, {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}, {}, 64, None),
        (V1, {"memory/a/b/memory.limit_in_bytes": 150 << 20}, {}, 64, 150),
        ("", {}, {"CPUS_PER_TASK": "3", "CPUS_ON_NODE": "12", "MEM_PER_CPU": "100"}, 3, 300),
        ("garbage", {}, {"CPUS_ON_NODE": "12", "MEM_PER_NODE": "500"}, 12, 500),
        ("", {}, {"CPUS_PER_TASK": "128", "MEM_PER_NODE": "0"}, 64, None),
    ],
)
def test_limits_of_cgroups_and_slurm(tmp_path, monkeypatch, groups, files, environment, cores, megabytes):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    for name, content in {
        "proc/self/cgroup": groups,
        **{f"sys/fs/cgroup/{k}": v for k, v in files.items()},
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(str(content))
    environment = {f"SLURM_{name}": value for name, value in environment.items()}
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    assert machine.cores(tmp_path, environment) == cores
    assert machine.memory(tmp_path, environment) == (megabytes << 20 if megabytes else physical)


def test_a_function_that_a_fresh_worker_cannot_import_runs_here(monkeypatch):
    module = types.ModuleType("nowhere_on_disk")
    exec("def double(x): return 2 * x", vars(module))
    monkeypatch.setitem(sys.modules, module.__name__, module)
    # Forking is unsafe beside this library.
    monkeypatch.setitem(sys.modules, "numba", module)
    assert list(map_tasks(module.double, [1, 2, 3], jobs=2)) == [2, 4, 6]
