import csv
import io
import json
import os
import pty
import re
import subprocess
import sys

import numpy as np
import pytest
from rich.cells import cell_len

import yrep
from fits import COMMAND, SAMPLES, fit_of, run, save
from yrep_cli import progress
from yrep_cli.histogram import histogram
from yrep_cli.pvalue_view import render

NEWCOMB = SAMPLES / "newcomb.nc"


def on_a_terminal(*arguments, **environment):
    leader, follower = pty.openpty()
    with subprocess.Popen(
        [*COMMAND, *map(str, arguments)], stdout=follower, stderr=follower, env=os.environ | environment
    ):
        os.close(follower)
        output = b""
        try:
            while chunk := os.read(leader, 4096):
                output += chunk
        except OSError:
            pass
    os.close(leader)
    return re.sub(r"\x1b\[[\d;]*m", "", output.decode())


def test_a_pipe_gets_clean_csv_and_silence():
    done = run("posterior", NEWCOMB, "--spec", "-", input="statistics: [min, max]")
    rows = list(csv.DictReader(io.StringIO(done.stdout)))
    assert (done.returncode, done.stderr) == (0, "")
    assert [(each["statistic"], each["observed"]) for each in rows] == [("min", "-44.0"), ("max", "40.0")]
    assert " ".join(rows[0]) == (
        "fit check reference variable statistic group observed rep_mean rep_sd rep_q05 rep_q95 p_value "
        "p_lower p_mid p_two_sided p_adjusted p_calibrated mcse n_rep n_undefined note"
    )


def test_a_terminal_gets_a_table():
    text = on_a_terminal("posterior", NEWCOMB, "--stat", "far=-min(y)", "--stat", "mean")
    assert "Reference: 4000 stored posterior replicates" in text
    assert re.search(r"far +44.0 .*│ +< 1/4000 \*", text)
    assert re.search(r"mean +26.21 .* 0.49\d ± 0.008", text)
    plain = on_a_terminal("posterior", NEWCOMB, PYTHONIOENCODING="ascii")
    assert plain.isascii()
    assert "\\u" not in plain


def test_exit_statuses(tmp_path):
    tripped = run("posterior", NEWCOMB, "--fail-below", "0.01", "-o", tmp_path, "--format", "json")
    assert tripped.returncode == 1
    assert "min" in tripped.stderr
    assert len(json.loads(tripped.stdout)) == 5
    assert (tmp_path / "pvalues.csv").exists()
    assert run("posterior", NEWCOMB, "--fail-below", "0.01", "--stat", "mean").returncode == 0
    for arguments in (["--n-rep", "0"], ["--save-replicates"], ["--stat", "nope"], ["absent.nc"]):
        done = run("posterior", NEWCOMB, *arguments)
        assert done.returncode == 2
        assert "Traceback" not in done.stderr


def test_a_closed_pipe_is_no_error():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [*COMMAND, "posterior", NEWCOMB], stdout=writer, stderr=subprocess.PIPE, check=False
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize(
    ("arguments", "needed", "needless"),
    [
        (["--version"], "click", "numpy yrep_cli.commands"),
        (
            ["posterior", NEWCOMB],
            "h5py",
            "ruamel chardet hashlib yrep.model yrep.families yrep.results.examples yrep_cli.commands.loo",
        ),
        (["conditional", "-s", SAMPLES / "tea.yaml"], "ruamel", "h5py yrep.references.classical.fixed"),
    ],
)
def test_a_small_run_loads_only_what_it_needs(arguments, needed, needless):
    script = (
        "import sys, yrep_cli.main\ntry: yrep_cli.main.main()\nfinally: print(*sys.modules, file=sys.stderr)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True
    )
    loaded = set(done.stderr.split())
    assert needed in loaded
    never = (
        "scipy netCDF4 pandas xarray rich multiprocessing importlib.metadata yrep.scoring yrep.results.folder"
    )
    assert not loaded.intersection(f"{needless} {never}".split())


@pytest.mark.parametrize(("shift", "scale"), [(0, 1), (0, 1e-9), (0, 1e200), (-1e9, 1), (-1e9, 1e-3)])
def test_tables_fit_80_columns_and_show_the_extreme_groups(rng, scale, shift):
    labels = [f"[bold]\x1b[2J群{'x' * 3 * i}" for i in range(40)]
    y = np.where(np.arange(40) == 1, 50, 0)
    fit = fit_of(shift + scale * y, shift + scale * rng.normal(size=(300, 40)), coords={"obs": labels})
    text = render(yrep.posterior(fit, statistics={"a long name " * 9: "max", "each": "mean(y, by=obs)"}))
    assert max(map(cell_len, text.splitlines())) <= 80
    assert "\x1b[2J" not in text
    assert "and 32 more groups" in text
    assert "[bold]\\x1b[2J群xxx" in text.partition("each")[2].splitlines()[1]


@pytest.mark.parametrize(("observed", "place"), [(-50, 0), (-np.inf, 0), (0.45, 5), (50, 11)])
def test_the_histogram_marks_the_observed_value(observed, place):
    assert histogram(np.linspace(0, 1, 100), np.array([observed]), "").plain.index("│") == place


def test_the_progress_bar_appears_on_long_runs(rng, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    path = save(fit_of(np.zeros(3000), rng.normal(size=(400, 3000))), tmp_path / "f.nc")
    with progress.progress_bar(shown=True) as update:
        yrep.posterior(path, progress=update)
    assert "100%" in capsys.readouterr().err
