"""Kills, full disks, rival runs, and inputs that change."""

import errno
import fcntl
import os
import resource
import shutil
import signal
import subprocess
import time
from itertools import count
from pathlib import Path

import pytest

import yrep
from batches import at_fit, hidden, results_in, until
from fits import COMMAND, refused, run
from yrep.results import folder

WATCHED = {"spec": "watched.yaml", "allow_code": True}
FILES = {
    "old": {"pvalues.csv": b"old", "replicates.nc": b"old", "statistics.nc": b"old"},
    "new": {"pvalues.csv": b"new", "scores.csv": b"new", "statistics.nc": b"new"},
    "next": {"pvalues.csv": b"next"},
}


def commit(out, name):
    with folder.result_folder(out, [], list(FILES[name])) as target:
        for file, content in FILES[name].items():
            (target.staging / file).write_bytes(content)
        target.commit({"generator": "yrep", "format_version": 1})


def in_child(work):
    if not (pid := os.fork()):
        try:
            work()
            os._exit(0)
        finally:
            os._exit(1)
    return pid


def visible(out):
    return {
        path.name: path.read_bytes() for path in out.glob("[!.]*") if path.name not in ("run.json", "mine")
    }


def die_before(step):
    calls = count()

    def deadly(function):
        return lambda *a, **k: (
            os.kill(os.getpid(), signal.SIGKILL) if next(calls) == step else function(*a, **k)
        )

    for name in ("mkdir", "rename", "replace", "unlink", "rmdir", "fsync"):
        setattr(os, name, deadly(getattr(os, name)))


@pytest.fixture(params=["alone", "no exchange", "with other files", "working folder"])
def out(request, tmp_path, monkeypatch):
    out = tmp_path / "out"
    out.mkdir()
    if request.param == "no exchange":
        monkeypatch.setattr(folder, "_exchange", lambda *_: False)
    if request.param == "with other files":
        (out / "mine").write_text("mine")
    if request.param == "working folder":
        monkeypatch.chdir(out)
    return out


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_kill_at_any_step_never_mixes_results_and_the_next_run_mends_it(out):
    for step in count():
        commit(out, "old")
        status = os.waitpid(in_child(lambda: (die_before(step), commit(out, "new"))), 0)[1]  # noqa: B023
        found = visible(out)
        assert len(set(found.values())) <= 1
        if (out / "run.json").exists():
            assert found in (FILES["old"], FILES["new"])
        else:
            with refused("incomplete: a run is replacing them, or was killed"):
                yrep.read_result(out)
        with folder.result_folder(out, [], []):
            assert visible(out) in (FILES["old"], FILES["new"])
            assert folder._listed(out / "run.json") == {"run.json", *visible(out)}
        commit(out, "next")
        assert (visible(out), hidden(out.parent)) == (FILES["next"], [])
        if not os.WIFSIGNALED(status):
            break
    assert (status, step > 12) == (0, True)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_rival_runs_take_turns(out):
    def rival(name):
        for _ in range(15):
            commit(out, name)

    pids = [in_child(lambda name=name: rival(name)) for name in FILES]
    assert [os.waitpid(pid, 0)[1] for pid in pids] == [0, 0, 0]
    assert visible(out) in FILES.values()
    assert folder._listed(out / "run.json") == {"run.json", *visible(out)}
    assert hidden(out.parent) == []


def test_a_run_on_another_machine_is_given_time(tmp_path, monkeypatch):
    out = tmp_path / "out"
    commit(out, "old")
    living, dead = (tmp_path / f".yrep-00000000-1-0000000{i}" for i in (1, 2))
    journal = out / folder.JOURNAL / "00000000-1-00000003"
    for each in (living, dead, journal):
        each.mkdir(parents=True)
    os.utime(dead, (0, 0))
    os.utime(journal, (time.time() + 99,) * 2)
    monkeypatch.setattr(folder, "_JOURNAL_PATIENCE", 0.05)
    with refused("another run is writing"):
        commit(out, "new")
    assert (visible(out), living.exists(), dead.exists()) == (FILES["old"], True, False)
    os.utime(journal, (0, 0))
    commit(out, "new")
    assert visible(out) == FILES["new"]


def test_a_run_that_finishes_during_another(fits):
    at_fit(1, "(HERE / 'reached').touch()\nwhile not (HERE / 'go').exists(): time.sleep(.01)")
    arguments = ["posterior", *fits, "-s", "watched.yaml", "--allow-code", "-o", "out"]
    with subprocess.Popen([*COMMAND, *arguments], stdout=subprocess.PIPE) as slow:
        until(Path("reached").exists)
        yrep.posterior(*fits[:2], out="out", save_replicates=True)
        Path("go").touch()
        printed = slow.stdout.read()
    assert slow.returncode == 0
    assert results_in("out").keys() == {"pvalues.csv", "statistics.nc", "run.json"}
    assert (results_in("out")["pvalues.csv"], hidden()) == (printed, [])


@pytest.mark.parametrize("options", [[], ["--save-replicates"]])
def test_a_full_disk_fails_the_batch_and_keeps_earlier_results(fits, options):
    yrep.posterior(fits[0], out="out")
    before = results_in("out")

    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))

    done = run("posterior", *fits, "-o", "out", *options, preexec_fn=limit)
    assert (done.returncode, done.stderr.count("\n")) == (2, 2)
    assert "cannot write the results" in done.stderr
    assert results_in("out") == before


@pytest.mark.parametrize(
    "change",
    [
        "os.replace('spare.nc', 'fits/1.nc')",
        "Path('fits/1.nc').write_bytes(Path('spare.nc').read_bytes())",
        "os.truncate('fits/1.nc', 0)",
        "os.unlink('fits/1.nc')",
    ],
)
@pytest.mark.parametrize("during", [0, 1])
def test_a_fit_that_changes_is_refused_alone(fits, change, during):
    shutil.copy(fits[3], "spare.nc")
    at_fit(during, f"order.unlink(); {change}")
    result = yrep.posterior(*fits[:3], jobs=1, out="out", **WATCHED)
    assert [fit.fit for fit in result.fits] == [fits[0], fits[2]]
    assert str(*result.failures).startswith(("fits/1.nc: the file changed", "fits/1.nc: the file vanished"))


def test_a_shared_input_that_changes_fails_the_run(fits):
    Path("data.csv").write_text("x\n1\n2\n3\n4\n")
    at_fit(2, "Path('data.csv').write_text('x\\n4\\n3\\n2\\n10\\n')")
    with refused("^data.csv: the file changed"):
        yrep.posterior(*fits[::2], data="data.csv", jobs=1, out="out", **WATCHED)
    assert not Path("out").exists()


def test_nothing_needs_a_lock_or_to_write_to_an_input(fits, monkeypatch):
    def no_link(*_):
        raise OSError(errno.EPERM, "no hard links here")

    monkeypatch.setattr(os, "link", no_link)
    yrep.posterior(*fits, out="s", shard="1/1", save_replicates=True)
    before = results_in("fits")
    # A lock that is held fails those who ask for it, as a file system without locks would.
    held = [Path(path).open("rb") for path in (*fits, "s/statistics.nc")]  # noqa: SIM115
    for file in held:
        Path(file.name).chmod(0o444)
        fcntl.flock(file, fcntl.LOCK_EX)
    assert yrep.posterior(*fits).pvalues.to_csv() == yrep.merge("s", out="merged").pvalues.to_csv()
    for file in held:
        file.close()
    assert results_in("fits") == before
