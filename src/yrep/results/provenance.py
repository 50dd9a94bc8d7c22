"""run.json: what was run, on which inputs, with which libraries."""

import hashlib
import platform
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from yrep.results.result import Result
from yrep.results.table import FORMAT_VERSION
from yrep.spec.spec import Spec
from yrep.version import __version__

# Hashing all of a large fit would take longer than checking it.
_WHOLE_BYTES = 32 << 20
_SAMPLES, _SAMPLE_BYTES = 256, 16 << 10
_LIBRARIES = ("numpy", "scipy", "h5py", "netCDF4", "deflate", "pyarrow")


def fingerprint(path: Path) -> dict[str, Any]:
    if not path.is_file():
        return {"path": str(path)}
    status = path.stat()
    record: dict[str, Any] = {"path": str(path), "bytes": status.st_size}
    with path.open("rb") as file:
        if status.st_size <= _WHOLE_BYTES:
            return record | {"sha256": hashlib.file_digest(file, "sha256").hexdigest()}
        digest = hashlib.sha256()
        for i in range(_SAMPLES):
            file.seek(i * (status.st_size - _SAMPLE_BYTES) // (_SAMPLES - 1))
            digest.update(file.read(_SAMPLE_BYTES))
    return record | {"sha256_sampled": digest.hexdigest(), "modified_ns": status.st_mtime_ns}


def run_record(
    result: Result, spec: Spec, command: Sequence[str] | None, inputs: Sequence[dict[str, Any]]
) -> dict[str, Any]:
    loaded = {name: getattr(sys.modules.get(name), "__version__", None) for name in _LIBRARIES}
    fits = []
    for fit in result.fits:
        convergence = asdict(fit.convergence) if fit.convergence else None
        if convergence and convergence["r_hat"] == float("inf"):
            convergence["r_hat"] = "inf"
        fits.append(
            {"fit": fit.fit, "reference": fit.reference, "n_rep": len(fit.chains), "records": fit.n_records}
            | {**fit.account, "convergence": convergence, "notes": fit.notes}
        )
    return {
        "generator": "yrep",
        "format_version": FORMAT_VERSION,
        "check": result.check,
        "command": command,
        "spec": spec.resolved(),
        "seed": spec.seed,
        "inputs": inputs,
        "versions": {"yrep": __version__, "python": platform.python_version()}
        | {name: version for name, version in loaded.items() if version},
        "machine": platform.machine(),
        "fits": fits,
        "failures": [{"where": failure.where, "problem": failure.problem} for failure in result.failures],
    }
