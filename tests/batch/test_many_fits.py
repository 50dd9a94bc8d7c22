"""Many fits in one run, resuming, and shards."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import yrep
from batches import at_fit, hidden, results_in, seen
from fits import SAMPLES, refused, run
from yrep.checks import comparison
from yrep.results import shelf

WATCHED = {"spec": "watched.yaml", "allow_code": True}
RICH = {
    "statistics": ["max", "d=max(y - mu, by=site)"],
    "save_replicates": True,
    "pointwise": True,
    "fail_below": 0.09,
}


def names(result):
    return [fit.fit for fit in result.fits]


def test_a_batch_is_its_fits_one_by_one(fits):
    alone = [row for fit in fits for row in yrep.posterior(fit).pvalues]
    Path("fits/.hidden.nc").touch()
    Path("fits/notes.txt").touch()
    assert list(yrep.posterior("fits", jobs=3).pvalues) == alone
    assert names(yrep.posterior("./fits/", fits[0]))[3:] == ["./fits/3.nc", fits[0]]


def test_the_same_bytes_whatever_the_workers_and_the_budget(fits, monkeypatch):
    yrep.posterior(*fits, out="a", jobs=1, **RICH)
    monkeypatch.setattr(shelf, "_SHARE_IN_MEMORY", 0)
    result = yrep.posterior(*fits, out="b", jobs=3, max_memory="1G", **RICH)
    assert results_in("a") == results_in("b")
    assert result.fits[3].examples[0].observed[0] == 3


def test_one_fit_does_not_see_what_another_used_of_a_table(fits):
    Path("data.csv").write_text("w,x\n1,5\n2,7\n4,6\n3,9\n")
    options = {"data": "data.csv", "statistics": ["cor(y, x)"], "save_replicates": True, "jobs": 1}
    yrep.posterior(fits[0], fits[0], out="out", **options)
    files = results_in("out")
    assert files["replicates_1.nc"] == files["replicates_2.nc"]


def test_lists_of_fits(fits):
    Path("list").write_bytes(b"\xef\xbb\xbffits/2.nc\r\n\r\nfits/0.nc")
    expected = yrep.posterior(fits[1], fits[2], fits[0]).pvalues.to_csv()
    assert run("posterior", fits[1], "--from-file", "list").stdout == expected
    assert run("posterior", "--from-file", "-", input="fits/1.nc\0fits/2.nc\0fits/0.nc\0").stdout == expected
    for given, says in (("-", "names no fit"), (fits[0], "not a list")):
        done = run("posterior", "--from-file", given, input="\n")
        assert (done.returncode, says in done.stderr) == (2, True)


@pytest.mark.parametrize("jobs", [1, 2])
def test_no_fit_loses_the_others(fits, monkeypatch, jobs):
    rows = comparison.p_value_rows
    monkeypatch.setattr(
        comparison,
        "p_value_rows",
        lambda plan, made, jobs: rows(plan, made, jobs) if len(made.replicated) != 260 else 1 / 0,
    )
    at_fit(1, "os.kill(os.getpid(), signal.SIGKILL)")
    result = yrep.posterior(*fits, "absent.nc", out="out", jobs=jobs, save_replicates=True, **WATCHED)
    assert names(result) == names(yrep.read_result("out")) == [fits[0], fits[2]]
    assert [each.where for each in result.failures] == [fits[1], fits[3], "absent.nc"]
    assert "ended by a signal" in result.failures[0].problem
    assert "a fault in yrep" in result.failures[1].problem
    assert sorted(path.name for path in Path("out").glob("rep*")) == ["replicates_1.nc", "replicates_3.nc"]


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"shard": "0/3"}, "from 1 to N"),
        ({"shard": (4, 3)}, "from 1 to N"),
        ({"max_memory": "4000"}, "with its unit"),
        ({"max_memory": "lots"}, "with its unit"),
        ({"resume": True}, "Add --out"),
        ({"resume": True, "out": "out", "statistics": {"f": np.max}}, "function in memory"),
        ({"shard": "1/2", "out": "out", "data": {"x": [1, 2, 3, 4]}}, "table in memory"),
    ],
)
def test_bad_options(fits, options, says):
    with refused(says):
        yrep.posterior(*fits, **options)


def test_resuming_a_finished_run_checks_only_what_changed(fits):
    options = {**RICH, **WATCHED, "statistics": ["top", "d=max(y - mu, by=site)"]}
    yrep.posterior(*fits[1:], out="out", **options)
    seen()
    shutil.copy(fits[2], fits[3])
    resumed = yrep.posterior(*fits, out="out", resume=True, **options)
    assert seen() == [0, 2]
    again = yrep.posterior(*fits, out="out", resume=True, **options)
    assert seen() == []
    fresh = yrep.posterior(*fits, out="fresh", **options)
    assert results_in("out") == results_in("fresh")
    gates = [
        [[row["statistic"] for row in fit.tripped] for fit in each.fits] for each in (fresh, resumed, again)
    ]
    assert gates[0] == gates[1] == gates[2]
    assert "top" in gates[0][2]
    assert hidden() == []


@pytest.mark.parametrize("change", ["seed", "gate", "spec", "code", "helper", "data", "version", "table"])
def test_any_change_is_a_reason_to_check_again(fits, monkeypatch, change):
    fits, helper = fits[::2], Path(f"helper_for_{change}.py")
    Path("data.csv").write_text("x\n1\n2\n3\n4\n")
    helper.touch()
    Path("code_.py").write_text(f"import {helper.stem}\n" + Path("code_.py").read_text())
    options = {"out": "out", "resume": True, "data": "data.csv", **WATCHED}
    yrep.posterior(*fits, **options)
    seen()
    edited = {
        "spec": "watched.yaml",
        "code": "code_.py",
        "helper": helper,
        "data": "data.csv",
        "table": "out/pvalues.csv",
    }
    if change in edited:
        with Path(edited[change]).open("a") as file:
            file.write("\n")
    if change == "version":
        monkeypatch.setattr("yrep.results.provenance.__version__", "99")
    yrep.posterior(*fits, **options, **{"seed": {"seed": 1}, "gate": {"fail_below": 0.5}}.get(change, {}))
    assert seen() == [0, 2]


def test_resuming_a_killed_run(fits):
    command = [
        "posterior",
        *fits,
        "-s",
        "watched.yaml",
        "--allow-code",
        "-j1",
        "--save-replicates",
        "--fail-below=.09",
    ]
    yrep.posterior(fits[0], out="out")
    before = results_in("out")
    kept = "[path for path in HERE.glob('.yrep-resume-*/*.fit') if path.stat().st_size]"
    at_fit(3, f"while len({kept}) < 3: time.sleep(.01)\nos.kill(os.getppid(), 9)\ntime.sleep(99)")
    assert run(*command, "-o", "out").returncode == -9
    assert results_in("out") == before
    seen()
    Path("at_3").unlink()
    torn = next(path for path in Path().glob(".yrep-resume-*/*.fit") if b'"fits/1.nc"' in path.read_bytes())
    os.truncate(torn, torn.stat().st_size - 9)
    resumed = run(*command, "-o", "out", "--resume")
    assert seen() == [1, 3]
    fresh = run(*command, "-o", "fresh")
    assert (resumed.returncode, resumed.stdout, resumed.stderr) == (1, fresh.stdout, fresh.stderr)
    assert results_in("out") == results_in("fresh")
    assert hidden() == []


@pytest.mark.parametrize("count", [1, 3, 7])
def test_merged_shards_are_one_run(fits, count):
    fits = [fits[0], "absent.nc", *fits[1:], fits[0]]
    whole = yrep.posterior(*fits, out="whole", **RICH)
    for i in range(count):
        yrep.posterior(*fits, out=f"s{i}", shard=(i + 1, count), **RICH)
    merged = yrep.merge(*(f"s{i}" for i in reversed(range(count))), out="merged")
    assert results_in("merged") == results_in("whole")
    assert merged.tripped
    assert list(map(str, merged.failures)) == list(map(str, whole.failures))


def test_merge_prints_and_exits_as_one_run(fits):
    for i in (1, 2):
        yrep.posterior(*fits, out=f"s{i}", shard=f"{i}/2", fail_below=0.09)
    whole = run("posterior", *fits, "--fail-below", "0.09", "--format", "table")
    merged = run("merge", "s1", "s2", "--format", "table")
    assert (merged.returncode, merged.stdout, merged.stderr) == (1, whole.stdout, whole.stderr)


def test_shards_that_do_not_make_a_whole_are_refused(fits):
    for i in (1, 2, 3):
        yrep.posterior(*fits, out=f"s{i}", shard=(i, 3))
    yrep.posterior(*fits, out="seeded", shard=(3, 3), seed=1)
    yrep.posterior(*fits[::-1], out="reordered", shard=(3, 3))
    yrep.posterior(*fits, out="of_four", shard=(3, 4))
    yrep.posterior(*fits, out="whole")
    shutil.copytree("s3", "edited")
    Path("edited/pvalues.csv").write_text(Path("s3/pvalues.csv").read_text().replace("0.", "1."))
    for others, says in (
        ([], "shard 3/3 is missing"),
        (["s3", "s2"], "shard 2/3 is repeated"),
        (["seeded"], "seeded: this shard is of another batch.*`seed`"),
        (["reordered"], "the list of fits"),
        (["of_four"], "the number of shards"),
        (["whole"], "not a shard"),
        (["fits"], "not a folder of results"),
        (["edited"], "pvalues.csv is not as it was written"),
    ):
        with refused(says):
            yrep.merge(*others, "s1", "s2", out="merged")
    with refused("would replace this input"):
        yrep.merge("s1", "s2", "s3", out="s1")
    assert not Path("merged").exists()


@pytest.mark.parametrize(
    ("check", "samples", "options"),
    [
        ("loo", ["eight_schools", "newcomb"], {}),
        ("posterior", ["melanoma"] * 2, {"spec": SAMPLES / "melanoma.yaml", "n_rep": 50}),
        ("posterior", ["grunfeld"] * 2, {"spec": SAMPLES / "grunfeld.yaml", "n_rep": 50}),
        (
            "conditional",
            ["eight_schools"] * 2,
            {"spec": {"conditional": {"given": "values"}}, "statistics": "cor(y, sigma)"},
        ),
    ],
)
def test_every_kind_of_result_survives_a_merge(fits, check, samples, options):
    fits = [SAMPLES / f"{name}.nc" for name in samples]
    assert not getattr(yrep, check)(*fits, out="whole", **options).failures
    for i in (1, 2):
        getattr(yrep, check)(*fits, out=f"s{i}", shard=(i, 2), **options)
    yrep.merge("s1", "s2", out="merged")
    assert results_in("merged") == results_in("whole")


def test_folds_resume_but_do_not_shard(fits):
    Path("data.csv").write_text("y\n" + "\n".join(map(str, np.random.default_rng(0).normal(size=12))))
    Path("step.py").write_text(
        "def fit(data, rng):\n    print(len(data['y']), file=open('seen', 'a'))\n"
        "    return {'mu': data['y'].mean()}\n"
    )
    spec = {
        "model": "y ~ normal(mu, 1)",
        "fit": {"python": "step.py:fit"},
        "heldout": {"unit": "observation", "folds": 3},
    }
    yrep.split("data.csv", spec=spec, out="folds")
    options = {"folds": "folds", "spec": spec, "allow_code": True, "n_rep": 50}
    yrep.heldout(out="out", resume=True, **options)
    first = results_in("out")
    assert seen() == [8]
    yrep.heldout(out="out", resume=True, **options)
    assert (seen(), results_in("out")) == ([], first)
    assert "folds/3/test.csv" in [each["path"] for each in json.loads(first["run.json"])["inputs"]]
    with refused("cannot be divided"):
        yrep.heldout(shard="1/2", **options)


@pytest.mark.parametrize(
    ("check", "sample", "options"),
    [
        ("prior", "newcomb", {}),
        ("posterior", "melanoma", {"spec": SAMPLES / "melanoma.yaml", "n_rep": 50}),
        ("loo", "eight_schools", {}),
    ],
)
def test_workers_that_cannot_be_forked_give_the_same_bytes(fits, monkeypatch, check, sample, options):
    fits = [SAMPLES / f"{sample}.nc"] * 2
    getattr(yrep, check)(*fits, out="forked", **options)
    monkeypatch.setattr("yrep.engine.pool.can_fork", lambda: False)
    monkeypatch.setattr("yrep.engine.workers.here", None)
    getattr(yrep, check)(*fits, out="fresh", jobs=1, **options)
    assert results_in("fresh") == results_in("forked")
