import sys

import numpy as np
import pytest

import yrep
from fits import refused
from models import bare_fit, near

FIT = bare_fit([0.0, 0], {"a": np.array([1.0, 2, 3]), "v": (("k",), np.eye(3))}, data={"x": [10, 20]})


def totals(simulate, fit=FIT, command=yrep.posterior, allow_code=True, model=None, **options):
    spec = {"simulate": simulate, "model": model}
    return command(fit, spec=spec, statistics=["sum"], allow_code=allow_code, **options)["replicated"]["sum"]


def test_a_function_of_one_draw():
    assert totals(lambda p, data, rng: p["a"] * data["x"] + p["v"][0]).tolist() == [32, 60, 90]


def test_it_gets_a_seeded_generator_and_the_priors_of_the_model():
    def simulate(p, data, rng):
        return {"y": rng.normal(p["a"], 1, 2)}

    first, again = (totals(simulate, command=yrep.prior, model="a ~ normal(5, 1)") for _ in range(2))
    assert first.tolist() == again.tolist()
    near(np.c_[first, (first - 10) ** 2], [10, 6])


SCRIPT = """
import csv, json, sys
a = json.load(open(sys.argv[1]))["a"]
y = [a * float(row["x"]) for row in csv.DictReader(open(sys.argv[2]))]
assert sys.argv[4] == "$HOME; exit 1" and int(sys.argv[5]) > 0
"""


@pytest.mark.parametrize(
    "ending",
    [
        'json.dump({"y": y}, open(sys.argv[3], "w"))',
        "print(*y)",
        'print("y", *y, sep="\\n", file=open(sys.argv[3], "w"))',
    ],
)
def test_a_command_runs_without_a_shell(ending):
    command = [
        sys.executable,
        "-c",
        SCRIPT + ending,
        "{parameters}",
        "{data}",
        "{out}",
        "$HOME; exit 1",
        "{seed}",
    ]
    assert totals({"command": command}).tolist() == [30, 60, 90]
    with refused("--allow-code"):
        totals({"command": command}, allow_code=False)


def test_inspect_runs_no_command(tmp_path):
    report = yrep.inspect(FIT, spec={"simulate": {"command": ["touch", str(tmp_path / "ran")]}})
    assert report["checks"]["posterior"]["ready"]
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("simulate", "message"),
    [
        (lambda p, data, rng: [1, 2, 3], "shape \\(3,\\)"),
        (lambda p, data, rng: {"z": [1, 2]}, "the keys z"),
        (lambda p, data, rng: p["nope"], "raised KeyError"),
        ({"command": [sys.executable, "-c", "raise SystemExit('broken')"]}, "status 1: broken"),
        ({"command": [sys.executable, "-c", "pass"]}, "shape \\(0,\\)"),
        ({"command": ["no-such-program"]}, "cannot run"),
        ({"command": "python sim.py"}, "list of arguments"),
    ],
)
def test_a_simulator_that_misbehaves(simulate, message):
    with refused(message):
        totals(simulate)
