"""Names for a run's hidden folders, from which another run can tell whether it still lives.

Locks would tell, but some cluster file systems have none, and others keep them to one node.
"""

import hashlib
import os
import re
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

_OWNER = re.compile(r"([0-9a-f]{8})-(\d{1,7})-[0-9a-f]{8}$")


def new_owner() -> str:
    return f"{_host()}-{os.getpid()}-{os.urandom(4).hex()}"


def abandoned(path: Path, patience: float) -> bool:
    """Whether the run that `path` is named after is gone, or has not touched it for `patience` seconds."""
    owner = _OWNER.search(path.name)
    with suppress(OSError):
        if owner:
            return (owner[1] == _host() and _ended(int(owner[2]))) or _age(path) > patience
    return False


def _age(path: Path) -> float:
    return time.time() - path.lstat().st_mtime


def _ended(pid: int) -> bool:
    try:
        os.kill(pid, 0)
        # A process that its parent has not yet waited for.
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2].startswith(b"Z")
    except OSError as error:
        return isinstance(error, ProcessLookupError)


@cache
def _host() -> str:
    """Containers may share a name, yet number their processes apart."""
    namespace = ""
    with suppress(OSError):
        namespace = str(Path("/proc/self/ns/pid").readlink())
    return hashlib.sha256(os.fsencode(os.uname().nodename + namespace)).hexdigest()[:8]
