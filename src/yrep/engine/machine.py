"""How many cores and how much memory this process may use: affinity, cgroups and Slurm's allocation."""

import math
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

# Workers are threads or processes already. BLAS reads these as NumPy loads.
ONE_BLAS_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1")


def cores(root: Path = Path("/"), environment: Mapping[str, str] = os.environ) -> int:
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for group in _cgroups(root, "cpu"):
        quota = _numbers(group / "cpu.max") or [
            *_numbers(group / "cpu.cfs_quota_us"),
            *_numbers(group / "cpu.cfs_period_us"),
        ]
        if len(quota) == 2:
            limits.append(math.ceil(quota[0] / quota[1]))
    return min(limits + _slurm(environment, "SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE"))


def memory(root: Path = Path("/"), environment: Mapping[str, str] = os.environ) -> int:
    """In bytes."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for group in _cgroups(root, "memory"):
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            limits += _numbers(group / name)
    n_cpus = max(_slurm(environment, "SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE"), default=1)
    limits += [size << 20 for size in _slurm(environment, "SLURM_MEM_PER_NODE")]
    limits += [size * n_cpus << 20 for size in _slurm(environment, "SLURM_MEM_PER_CPU")]
    return min(limits)


def resident(root: Path = Path("/")) -> int:
    """The bytes that this process holds now, or 0 where the system does not say."""
    return sum(_numbers(root / "proc/self/statm")[1:2]) * os.sysconf("SC_PAGE_SIZE")


def _slurm(environment: Mapping[str, str], *names: str) -> list[int]:
    """The first of them that is set. To Slurm, 0 means no limit."""
    return _positive([environment.get(name, "") for name in names])[:1]


def _numbers(path: Path) -> list[int]:
    """No limit is written `max` or -1."""
    with suppress(OSError):
        return _positive(path.read_text().split())
    return []


def _positive(words: list[str]) -> list[int]:
    return [int(word) for word in words if word.isdecimal() and int(word)]


def _cgroups(root: Path, controller: str) -> Iterator[Path]:
    """The process's group and those above it, whose limits bind it too. A container sees only the top one."""
    with suppress(OSError, ValueError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            # Version 2 has one tree, with no controllers in its name.
            if not controllers or controller in controllers.split(","):
                group = Path(name.lstrip("/"))
                for each in (group, *group.parents):
                    yield root / "sys/fs/cgroup" / (controllers and controller) / each
