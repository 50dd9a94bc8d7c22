"""Small batches of made-up fits, and ways to watch what a run does with them."""

import json
import time
from pathlib import Path

import numpy as np

from fits import fit_of, save

# Python statistics. A fit is known by its first observation, and each call on the data is logged.
CODE = """
import os, signal, time
from pathlib import Path

HERE = Path(__file__).parent

def watched(y):
    if y[0] == int(y[0]) and y[1] == -1:
        with (HERE / "seen").open("a") as log:
            print(int(y[0]), os.getpid(), os.getppid(), file=log)
        order = HERE / f"at_{int(y[0])}"
        if order.exists():
            exec(order.read_text())
    return y.max()
"""
WATCHED = "statistics:\n  sd: sd(y)\n  top:\n    python: code_.py:watched\n"


def make_fits(folder, count):
    """They differ in their numbers of draws and records. Fit 2 has an outlier."""
    rng, names = np.random.default_rng(3), []
    (folder / "fits").mkdir()
    for i in range(count):
        size, draws = 4 + i % 2, 100 + 10 * i
        y = np.r_[i, -1, rng.normal(size=size - 2)] + (i == 2) * 99 * (np.arange(size) == 2)
        data = {"site": ["=a", "b;\r\nc", "007", "=a", "b;\r\nc"][:size]}
        parameters = {"mu": rng.normal(size=(2, draws))}
        fit = fit_of(y, rng.normal(0, 3, (2, draws, size)), data=data, parameters=parameters)
        names.append(f"fits/{i}.nc")
        save(fit, folder / names[-1], "netcdf4")
    (folder / "code_.py").write_text(CODE)
    (folder / "watched.yaml").write_text(WATCHED)
    return names


def at_fit(number, code):
    """Have the watched statistic run `code` when it meets that fit."""
    Path(f"at_{number}").write_text(code)


def seen():
    """The fits that were checked since the last call."""
    log = Path("seen")
    lines = log.read_text().splitlines() if log.exists() else []
    log.unlink(missing_ok=True)
    return sorted({int(line.split()[0]) for line in lines})


def results_in(folder):
    """The bytes of each file; of run.json, all but the command line."""
    files = {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}
    if "run.json" in files:
        files["run.json"] = json.dumps(json.loads(files["run.json"]) | {"command": None})
    return files


def hidden(folder="."):
    return sorted(str(path) for path in Path(folder).rglob(".yrep-*"))


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False
