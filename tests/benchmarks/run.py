"""Times yrep beside the script that a user would write, after checking that their answers agree.

Builds its environments and inputs under .bench/, needs only the standard library, and prints Markdown.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from measuring import measure
from workloads import WORKLOADS

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BENCH = ROOT / ".bench"
ARVIZ = ["arviz<1", "h5netcdf", "h5py", "netCDF4"]
REQUIREMENTS = {
    "yrep": [ROOT],
    "peers": [*ARVIZ, "scoringrules", "statsmodels"],
    # PyMC brings Numba, which ArviZ then loads, so the other peers would be slower beside it.
    # PyMC 5 is the last that installs on Python 3.11.
    "pymc": [*ARVIZ, "pymc>=5.28,<6"],
}
MOST_MEGABYTES = 400
# A command is not repeated once its timed runs have taken this long.
ENOUGH_SECONDS = 30
# Both sides run from compiled bytecode, with the BLAS kernels that the processor suggests.
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if name not in ("PYTHONDONTWRITEBYTECODE", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
} | {"PYTENSOR_FLAGS": f"base_compiledir={BENCH / 'pytensor'}"}
HEADER = "| Workload | Peer s | Peer MB | yrep s | yrep MB | Ratio | Target |\n|---|--:|--:|--:|--:|--:|--:|"


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float
    answer: bytes


@cache
def programs(name):
    """The folder of an environment's programs, once it is up to date."""
    folder = BENCH / name
    if not folder.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    install = [folder / "bin/pip", "install", "--quiet", "--quiet", *REQUIREMENTS[name]]
    subprocess.run(install, check=True, env=ENVIRONMENT)
    return folder / "bin"


def folder_of(source):
    return BENCH / "inputs" / "-".join(source.words)


def built(source):
    folder = folder_of(source)
    # The link is made last, so an input that lacks it was interrupted.
    if not (folder / "specs").exists():
        build = [programs("peers") / "python", "-m", "inputs", emptied(folder), *source.words]
        measure(build, HERE, folder / "build.log", ENVIRONMENT, watch=False)
        (folder / "specs").symlink_to(HERE / "specs")
        os.sync()
    return folder


def emptied(folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def timed(workload, repeats, base):
    """The timing of each side. `base` is yrep's for the workload that stands in for a peer."""
    folder = built(workload.input)

    def run(side, command, watch=False):
        return measure(command, folder, emptied(folder / side) / "stdout", ENVIRONMENT, watch=watch)

    yrep = programs("yrep") / "yrep"
    commands = {"yrep": [yrep, *workload.command.split()]}
    if workload.preparation:
        run("yrep", [yrep, *workload.preparation.split()])
    if base:
        (emptied(folder / "peer") / "stdout").write_bytes(base.answer)
    else:
        script, *arguments = workload.peer.split()
        commands["peer"] = [programs(workload.environment) / "python", HERE / "peers" / script, *arguments]

    # The first run of each warms the file cache and PyTensor's, and gives the answers and the memory.
    first = {side: run(side, command, watch=True) for side, command in commands.items()}
    run("checks", [programs("peers") / "python", HERE / "agreement.py", *workload.checks.split()])
    runs = {side: [] for side in commands}
    for _ in range(repeats):
        for side, command in commands.items():
            if sum(seconds for seconds, _ in runs[side]) < ENOUGH_SECONDS:
                runs[side].append(run(side, command))
    return {
        side: Timing(
            statistics.median(seconds for seconds, _ in runs[side]),
            max(peak for _, peak in (first[side], *runs[side])) / 1e6,
            (folder / side / "stdout").read_bytes(),
        )
        for side in commands
    }


def row(workload, ours, peer, base):
    """The cells after the name, and whether the targets are met."""
    if base:
        growth = ours.seconds / base.seconds / 10
        theirs, verdict = ["", ""], [f"{growth:.2f} for each value", f"at most {workload.target:g}"]
        met = growth <= workload.target
    else:
        ratio = peer.seconds / ours.seconds
        theirs = [f"{peer.seconds:.2f}", f"{peer.megabytes:.0f}"]
        verdict, met = [f"{ratio:.1f}x", f"{workload.target:g}x"], ratio >= workload.target
    fits = ours.megabytes <= MOST_MEGABYTES
    memory = f"{ours.megabytes:.0f}{'' if fits else ' (missed)'}"
    verdict[-1] += "" if met else " (missed)"
    return [*theirs, f"{ours.seconds:.2f}", memory, *verdict], met and fits


def parsed_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", help="workloads, or patterns such as 'loo*'; default: the main ones"
    )
    parser.add_argument("--all", action="store_true", help="also the other shapes of data")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--scale", type=float, default=1, help="shrink the inputs, to check only the answers")
    parser.add_argument("--keep", action="store_true", help="keep the inputs, which take gigabytes")
    options = parser.parse_args()
    if options.repeats < 1 or not 0 < options.scale <= 1:
        parser.error("--repeats must be at least 1, and --scale above 0 and at most 1")
    known = [workload.name for workload in WORKLOADS]
    for pattern in options.names:
        if not any(fnmatchcase(name, pattern) for name in known):
            parser.error(f"no workload is called {pattern}; there are {', '.join(known)}")
    return options


def chosen(options):
    def is_named(name):
        if options.names:
            return any(fnmatchcase(name, pattern) for pattern in options.names)
        return options.all or "/" not in name

    bases = {each.base for each in WORKLOADS if is_named(each.name)}
    return [
        replace(each, input=each.input.scaled(options.scale))
        for each in WORKLOADS
        if is_named(each.name) or each.name in bases
    ]


def main():
    options = parsed_options()
    workloads, timings, succeeded = chosen(options), {}, True
    print(HEADER, flush=True)
    for i, workload in enumerate(workloads):
        try:
            if workload.base and workload.base not in timings:
                raise ChildProcessError(f"it needs {workload.base}")
            base = timings.get(workload.base)
            sides = timed(workload, options.repeats, base)
        except ChildProcessError as error:
            print(f"{workload.name} failed: {error}", file=sys.stderr, flush=True)
            succeeded = False
        else:
            timings[workload.name] = sides["yrep"]
            cells, met = row(workload, sides["yrep"], sides.get("peer"), base)
            print(f"| `{workload.name}` | {' | '.join(cells)} |", flush=True)
            # The targets are for the full sizes.
            succeeded &= met or options.scale < 1
        if not options.keep and all(later.input != workload.input for later in workloads[i + 1 :]):
            shutil.rmtree(folder_of(workload.input), ignore_errors=True)
    return int(not succeeded)


if __name__ == "__main__":
    sys.exit(main())
