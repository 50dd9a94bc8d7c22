"""run.json: what was run, on which inputs, with which libraries."""

import os
import platform
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from yrep.results.result import FitResult, Result
from yrep.spec.code import holders
from yrep.spec.spec import Spec
from yrep.version import __version__

CIRCUMSTANCES = ("spec", "seed", "versions", "machine")
_LIBRARIES = (
    *("numpy", "scipy", "h5py", "netCDF4", "deflate"),
    *("chardet", "clevercsv", "pyarrow", "ruamel.yaml", "matplotlib", "distributed"),
)
# What users' code is likely to fit and simulate with.
_MODELLING = ("arviz", "bambi", "cmdstanpy", "jax", "numpyro", "pandas", "pymc", "statsmodels", "xarray")


def versions(spec: Spec) -> dict[str, str]:
    """Of what is installed, since what is loaded depends on which process did the work.

    importlib.metadata would add a fifth to a small run.
    """
    installed: dict[str, str] = {}
    for folder in reversed(sys.path):
        with suppress(OSError):
            found = (re.fullmatch(r"(.+?)-([^-]+).*\.(?:dist|egg)-info", each) for each in os.listdir(folder))  # noqa: PTH208
            installed |= {each[1].lower().replace("_", "."): each[2] for each in found if each}
    names = (*_LIBRARIES, *(_MODELLING if any(each.python for each in holders(spec)) else ()))
    libraries = {name: installed[name.lower()] for name in names if name.lower() in installed}
    return {"yrep": __version__, "python": platform.python_version(), **libraries}


def circumstances(spec: Spec) -> dict[str, Any]:
    values = (spec.resolved(), spec.seed, versions(spec), platform.machine())
    return dict(zip(CIRCUMSTANCES, values, strict=True))


def account_of(result: Result) -> dict[str, Any]:
    failures = [
        {"where": each.where, "problem": each.problem, "excerpt": each.excerpt, "remedy": each.remedy}
        for each in result.failures
    ]
    layout = [_layout(fit, result) for fit in result.fits]
    return {"fits": [_entry(fit) for fit in result.fits], "failures": failures, "layout": layout}


def _entry(fit: FitResult) -> dict[str, Any]:
    convergence = fit.convergence.as_json() if fit.convergence else None
    entry = {"fit": fit.fit, "reference": fit.reference, "n_rep": len(fit.chains), "records": fit.n_records}
    return entry | {**fit.account, "convergence": convergence, "notes": fit.notes}


def _layout(fit: FitResult, result: Result) -> dict[str, Any]:
    """What it takes to cut the files into each fit's result again."""
    rows = fit.rows
    tripped = {_label(row) for row in fit.tripped}
    tables = {name: table for name, table in fit.tables.items() if len(table)}
    columns = {n: table.columns for n, table in tables.items() if table.columns != result.tables[n].columns}
    return {
        "rows": {"pvalues": len(rows), **{name: len(table) for name, table in tables.items()}},
        "columns": columns,
        "examples": len(fit.examples),
        "simulated": fit.simulated,
        "tripped": [at for at, row in enumerate(rows) if _label(row) in tripped],
    }


def _label(row: dict[str, Any]) -> Sequence[str]:
    return row["variable"], row["statistic"], row["group"]
