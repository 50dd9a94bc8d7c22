"""Made-up fits, and short ways to check them."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import yrep

ROOT = Path(__file__).parents[1]
SAMPLES = ROOT / "sample_fits"
DRAWS = ("chain", "draw")


def fit_of(y, y_rep, *, dims=("obs",), coords=None, data=None, parameters=None, name="y"):
    """Groups of a fit. Arrays without a chain dimension get one; bare columns run along the records."""

    def drawn(values, value_dims):
        values = np.asarray(values)
        return (*DRAWS, *value_dims), values if values.ndim == len(value_dims) + 2 else values[None]

    def dataset(variables):
        used = {dim for variable_dims, _ in variables.values() for dim in variable_dims}
        return xr.Dataset(variables, {key: value for key, value in (coords or {}).items() if key in used})

    groups = {"posterior_predictive": dataset({name: drawn(y_rep, dims)})}
    if y is not None:
        groups["observed_data"] = dataset({name: (dims, np.asarray(y))})
    if data:
        columns = {key: v if isinstance(v, tuple) else (dims, np.asarray(v)) for key, v in data.items()}
        groups["constant_data"] = dataset(columns)
    if parameters:
        pairs = {key: v if isinstance(v, tuple) else ((), v) for key, v in parameters.items()}
        groups["posterior"] = dataset({key: drawn(values, own) for key, (own, values) in pairs.items()})
    return groups


def save(groups, path, engine="h5netcdf", **encoding):
    """`encoding` applies to the replicates."""
    for i, (group, dataset) in enumerate(groups.items()):
        settings = dict.fromkeys(dataset.data_vars, encoding) if group.endswith("predictive") else None
        dataset.to_netcdf(path, "a" if i else "w", group=group, engine=engine, encoding=settings)
    return path


def check(fit, expression, data=None, **spec):
    return yrep.posterior(fit, statistics={"t": expression}, data=data, spec=spec)


def sides(fit, expression, data=None, **spec):
    result = check(fit, expression, data, **spec)
    return result["observed"]["t"], result["replicated"]["t"]


def row(fit, expression, data=None, **spec):
    (only,) = check(fit, expression, data, **spec).pvalues
    return only


def refused(pattern):
    return pytest.raises(yrep.YrepError, match=pattern)


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-10, atol=1e-11)


COMMAND = [sys.executable, "-m", "yrep_cli"]


def run(*arguments, **options):
    command = [*COMMAND, *map(str, arguments)]
    if "preexec_fn" in options:
        # Under a limit on the size of files, Python would leave bytecode that is cut short.
        command.insert(1, "-B")
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def written(name, text):
    Path(name).write_text(text)
    return name
