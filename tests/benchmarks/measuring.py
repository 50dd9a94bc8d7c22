"""The time and the memory of a command."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

SECONDS_BETWEEN_SAMPLES = 0.01


def measure(command, folder, output, environment, *, watch):
    """Seconds and peak bytes of a command that runs in `folder` and prints to the file `output`.

    The peak is that of the largest process, or with `watch` the sum over all of them if that is higher.
    Watching takes processor time, so the seconds of such a run are not to be used.
    """
    with output.open("wb") as stdout, tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=stdout, stderr=errors, env=environment)
        peak = 0
        while not (ended := os.wait4(process.pid, os.WNOHANG if watch else 0))[0]:
            peak = max(peak, sum(map(resident_bytes, process_tree(process.pid))))
            time.sleep(SECONDS_BETWEEN_SAMPLES)
        seconds = time.perf_counter() - start
        _, status, usage = ended
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            errors.seek(0)
            raise ChildProcessError(f"{shlex.join(map(str, command))}\n{errors.read().decode()}".strip())
    return seconds, max(peak, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))


def process_tree(root):
    children = {}
    for process in Path("/proc").glob("[0-9]*"):
        # A process may end at any moment, and its name may hold spaces and brackets.
        with suppress(OSError, IndexError):
            parent = int((process / "stat").read_bytes().rpartition(b")")[2].split()[1])
            children.setdefault(parent, []).append(int(process.name))
    tree = [root]
    for pid in tree:
        tree.extend(children.pop(pid, ()))
    return tree


def resident_bytes(pid):
    """The proportional set size counts a page that workers share once. Older kernels lack it."""
    for name, key in (("smaps_rollup", b"Pss:"), ("status", b"VmRSS:")):
        with suppress(OSError):
            for line in Path(f"/proc/{pid}/{name}").read_bytes().splitlines():
                if line.startswith(key):
                    return int(line.split()[1]) * 1024
    return 0
