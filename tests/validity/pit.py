"""How often the test of uniformity rejects at 5%: pit.py [DATA SETS] prints the table of docs/calibration.md."""

import sys
from functools import partial

import numpy as np
from scipy import special
from scipy.signal import lfilter

from yrep.checks.calibration import Slices, uniformity
from yrep.checks.ensemble import Ensemble


def independent(n, rng, spread=1.0):
    return special.ndtr(spread * rng.normal(size=n)), np.arange(n)


def counts(rng, n=200):
    y, draws = rng.poisson(0.3, n), rng.poisson(0.3, (n, 100))
    return Ensemble(draws.astype(float)).pit(y.astype(float), rng.random(n)), np.arange(n)


def regression(left_out, rng, n=100, k=5):
    """A flat prior and a known spread give both kinds of PIT in closed form."""
    basis = np.linalg.qr(rng.normal(size=(n, k)))[0]
    y, leverage = rng.normal(size=n), (basis**2).sum(axis=1)
    residuals = y - basis @ (basis.T @ y)
    return special.ndtr(residuals / np.sqrt(1 - leverage if left_out else 1 + leverage)), np.arange(n)


def groups(rng, n=10, size=20, spread=1.0):
    z = (rng.normal(size=(n, 1)) + rng.normal(size=(n, size))) / np.sqrt(2)
    return special.ndtr(spread * z.ravel()), np.arange(n).repeat(size)


def path(rng, n=30, rho=0.9):
    variance = np.cumsum(rho ** (2 * np.arange(n)))
    return special.ndtr(lfilter([1], [1, -rho], rng.normal(size=n)) / np.sqrt(variance)), np.zeros(n, int)


def ignoring_units(simulate, rng):
    pit, _ = simulate(rng)
    return pit, np.arange(len(pit))


CASES = {
    "True: 20 independent records": partial(independent, 20),
    "True: 2000 independent records": partial(independent, 2000),
    "True: 200 rare counts, 100 replicates": counts,
    "True: leave-one-out, 100 records and 5 coefficients": partial(regression, True),
    "True: posterior PITs of the same": partial(regression, False),
    "True: 10 new groups of 20 records": groups,
    "The same, if the groups were ignored": partial(ignoring_units, groups),
    "True: one path of 30 times": path,
    "The same, if the path were ignored": partial(ignoring_units, path),
    "Wrong: 200 records, 1.25 times as spread as predicted": partial(independent, 200, spread=1.25),
    "Wrong: 10 new groups, 1.25 times as spread": partial(groups, spread=1.25),
}


def rejection_rate(simulate, n_data_sets):
    rng = np.random.default_rng(0)
    drawn = (simulate(rng) for _ in range(n_data_sets))
    return np.mean([uniformity(pit, Slices(units)) < 0.05 for pit, units in drawn])


if __name__ == "__main__":
    print("| Model and data | Rejected at 5% |\n|---|--:|")
    for name, simulate in CASES.items():
        print(f"| {name} | {rejection_rate(simulate, int(sys.argv[1]) if sys.argv[1:] else 2000):.1%} |")
