"""What a case is, and the fits that cases are run on."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy import stats

import yrep


class Size(NamedTuple):
    records: int
    draws: int
    groups: int


TINY = Size(records=24, draws=40, groups=2)
TRIES = 3
# With a command line to record, a result keeps no examples for figures, as the peers keep none.
OPTIONS = {"jobs": 1, "command": ["sweep"]}


def timed(function):
    start = time.process_time()
    value = function()
    return time.process_time() - start, value


def least_time(function):
    return min(timed(function)[0] for _ in range(TRIES))


def equal(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=1e-7, atol=1e-9)


def alike(ours, theirs):
    """For a statistic of random replicates. Rounding keeps ties tied."""
    assert stats.ks_2samp(ours.round(9), theirs.round(9), method="asymp").pvalue > 1e-6


class Case(NamedTuple):
    # Its first word is the kind of case.
    name: str
    # From a size to two functions, yrep's and the peer's, which give the same numbers.
    prepare: Callable
    large: Size
    grows: tuple[str, ...] = ("records", "draws")
    agree: Callable = equal
    # From a size to the seconds of work that the peer does not do, and that another case times.
    besides: Callable = lambda size: 0
    # The power of the records with which the job grows.
    power: int = 1


def drawn(**variables):
    """A group of one chain. A variable is an array of (draws, records, components), or (dimensions, array)."""
    pairs = {k: v if isinstance(v, tuple) else (("obs", "k")[: v.ndim - 1], v) for k, v in variables.items()}
    return xr.Dataset({k: (("chain", "draw", *dims), values[None]) for k, (dims, values) in pairs.items()})


def columns(**variables):
    return xr.Dataset({k: (("obs", "k", "l")[: v.ndim], v) for k, v in variables.items()})


def replicated(fit, expression, **spec):
    return yrep.posterior(fit, statistics={"t": expression}, spec=spec, **OPTIONS)["replicated"]["t"]


def regression(size):
    """The groups of a fit without data, and a function that gives its linear predictor `a + b * x`."""
    rng = np.random.default_rng(1)
    x = rng.uniform(-1, 1, size.records)
    a, b, s = rng.normal([[0.5], [0.5], [1.5]], 0.02, (3, size.draws))
    fit = {"posterior": drawn(a=a, b=b, s=s), "constant_data": columns(x=x)}
    return fit, lambda draws=slice(None): (a[draws, None] + b[draws, None] * x, s[draws, None])
