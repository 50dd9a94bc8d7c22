"""How often the test of uniform PITs rejects a true model."""

import yrep
from validity import worlds
from validity.p_values import (
    BY_EVENT,
    EITHER,
    LIMITED,
    NEW_GROUPS,
    by_record,
    coarse,
    group_split,
    limited_fit,
    normal_split,
)
from validity.rows import AT_LEVEL, AT_MOST, LEVEL, Row
from validity.worlds import run


def not_uniform(result):
    (row,) = (row for row in result.calibration if row["check"] == "uniformity")
    return row["p_value"] <= LEVEL


def of_posterior(spec, fit):
    return lambda rng: not_uniform(run(yrep.posterior, rng, fit(rng), spec=spec, pointwise=True))


def of_heldout(spec, split, n):
    def trial(rng):
        fit, test = split(rng, n)
        return not_uniform(run(yrep.heldout, rng, fit, test=test, spec=spec))

    return trial


def of_fixed(spec, simulate):
    return lambda rng: not_uniform(run(yrep.fixed, rng, spec=spec, data=simulate(rng), pointwise=True))


def left_out(rng):
    fit = worlds.normal_fit(worlds.normal_data(rng, 50), rng)
    return not_uniform(yrep.loo(fit, spec={"model": worlds.NORMAL}, seed=int(rng.integers(2**31)), jobs=1))


def well_trained(rng, n):
    y = worlds.normal_data(rng, 5 * n)
    return worlds.normal_fit(y[n:], rng), {"y": y[:n]}


# fmt: off
UNIFORMITY = [
    Row("pit-counts", "`fixed`: 100 rare counts", AT_LEVEL,
        of_fixed({"model": "y ~ poisson(0.3)"}, lambda rng: {"y": rng.poisson(0.3, 100)}), n_data_sets=2000),
    Row("pit-posterior", "`posterior`: 50 normal records", AT_MOST,
        of_posterior({"model": worlds.NORMAL}, lambda rng: worlds.normal_fit(worlds.normal_data(rng, 50), rng))),
    Row("pit-loo", "`loo`: the same", AT_MOST, left_out),
    Row("pit-heldout", "`heldout`: 30 normal records from 120 others", AT_MOST,
        of_heldout(by_record({"model": worlds.NORMAL}), well_trained, 30)),
    Row("pit-heldout-few", "`heldout`: 30 normal records from 10 others", AT_MOST,
        of_heldout(by_record({"model": worlds.NORMAL}), normal_split, 30)),
    Row("pit-groups", "`heldout`: 4 new groups of 4 from 6 others", AT_MOST, of_heldout(NEW_GROUPS, group_split, 4)),
    Row("pit-limit", "`posterior`: 30 lifetimes, censored at a known limit", AT_MOST,
        of_posterior(LIMITED, limited_fit)),
    Row("pit-event", "`posterior`: 40 lifetimes, half censored by `event`", AT_MOST,
        of_posterior(BY_EVENT, lambda rng: worlds.lifetimes_fit(*worlds.dropping_out(rng, 40), rng))),
    Row("pit-event-rounded", "`fixed`: 300 lifetimes, censored by `event`, then coarsely rounded", AT_MOST,
        of_fixed({"model": "y ~ exponential(1)", "recording": [EITHER, {"ceil": 0.5}]}, coarse)),
]
# fmt: on
