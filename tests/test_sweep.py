import subprocess
import sys

from fits import ROOT


def test_every_registered_entry_has_a_peer_that_gives_its_numbers():
    command = [sys.executable, ROOT / "tests/benchmarks/sweep.py", "--agree"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
