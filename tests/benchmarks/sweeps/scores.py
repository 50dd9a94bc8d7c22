"""Each score of a stored forecast, through `heldout`, and with importance weights, through `loo`.

yrep gives every record's mean, quantiles and PIT with any score, so the peers compute them too.
"""

from functools import lru_cache, partial

import numpy as np
import scoringrules as sr
from scipy import stats
from scipy.special import logsumexp

import yrep
from sweeps.case import OPTIONS, Case, Size, columns, drawn, equal, regression
from yrep.scoring.psis import leave_out
from yrep.scoring.scores import SCORES

LARGE = Size(records=500, draws=1000, groups=50)
LEVELS = (0.05, 0.5, 0.95)
# Pairs of draws, or of records, make the peers of the joint scores too slow for more.
JOINT = {
    "energy": Size(records=100, draws=200, groups=10),
    "variogram": Size(records=100, draws=1000, groups=5),
}


class Forecast:
    """`draws` and `weights` are (records, draws)."""

    def __init__(self, y, draws, weights=None):
        self.y, self.draws, self.weights = y, draws, weights
        self.mean = np.average(draws, axis=1, weights=weights)
        self.pit = np.average(draws < y[:, None], axis=1, weights=weights)
        method = "linear" if weights is None else "inverted_cdf"
        self.low, self.median, self.high = np.quantile(draws, LEVELS, axis=1, weights=weights, method=method)

    def share(self, condition):
        return np.average(condition, axis=1, weights=self.weights)

    def crps(self):
        return sr.crps_ensemble(self.y, self.draws, ens_w=self.weights, estimator="qd", backend="numpy")

    def scaled_crps(self):
        error = self.share(np.abs(self.draws - self.y[:, None]))
        spread = 2 * (error - self.crps())
        return error / spread + np.log(spread) / 2

    def brier(self):
        return sum((self.share(self.draws == k) - (self.y == k)) ** 2 for k in range(5))


PEERS = {
    "crps": Forecast.crps,
    "scaled_crps": Forecast.scaled_crps,
    "interval": lambda f: sr.interval_score(f.y, f.low, f.high, 0.1, backend="numpy"),
    "brier": Forecast.brier,
    "ranked_probability": lambda f: sum((f.share(f.draws <= k) - (f.y <= k)) ** 2 for k in range(4)),
    "squared_error": lambda f: (f.mean - f.y) ** 2,
    "absolute_error": lambda f: np.abs(f.median - f.y),
    "energy": partial(sr.es_ensemble, backend="numpy"),
    "variogram": partial(sr.vs_ensemble, p=0.5, backend="numpy"),
}


@lru_cache(8)
def simulated(size, discrete):
    fit, parameters = regression(size)
    m, s = parameters()
    rng = np.random.default_rng(3)
    law = stats.binom(4, stats.logistic.cdf(m)) if discrete else stats.norm(m, s)
    y, replicates = (law.rvs(m.shape, random_state=rng).astype(float) for _ in range(2))
    return fit, y[0], replicates, law.logpmf(y[0]) if discrete else law.logpdf(y[0])


def total(result, name):
    return next(row["total"] for row in result.scores if row["score"] == name)


def withheld(score, size):
    fit, y, replicates, log_density = simulated(size, "continuous values" not in score.suits)
    g = np.arange(size.records) % size.groups
    forecast = drawn(y=replicates, log_density=log_density)
    fit = {"posterior": fit["posterior"], "observed_data": columns(y=y[:7] + 1), "predictions": forecast}
    heldout = {"scores": [score.name], "level": 0.9, "unit": "observation"}
    heldout |= {"joint": "g"} if score.of_blocks else {}
    heldout |= {"log_likelihood": "log_density"} if score.name == "log" else {}
    options = {
        "test": {"y": y, "g": g},
        "spec": {"heldout": heldout},
        "statistics": {"t": "mean(y)"},
        **OPTIONS,
    }

    def peer():
        forecast = Forecast(y, replicates.T)
        if score.name == "log":
            return (logsumexp(log_density, axis=0) - np.log(size.draws)).sum()
        if score.of_blocks:
            return sum(PEERS[score.name](y[g == k], replicates[:, g == k]) for k in range(size.groups))
        return PEERS[score.name](forecast).sum()

    return lambda: total(yrep.heldout(fit, **options), score.name), peer


def left_out(score, size):
    """The peer takes yrep's weights, so that fast importance sampling cannot hide a slow score."""
    _, y, replicates, log_density = simulated(size, "continuous values" not in score.suits)
    fit = {
        "observed_data": columns(y=y),
        "posterior_predictive": drawn(y=replicates),
        "log_likelihood": drawn(y=log_density),
    }
    spec = {"heldout": {"scores": [score.name], "level": 0.9}}

    def peer():
        weights = leave_out(log_density.T.copy(), np.arange(size.draws).reshape(2, -1)).weights
        return PEERS[score.name](Forecast(y, replicates.T, weights)).sum()

    return lambda: total(yrep.loo(fit, spec=spec, **OPTIONS), score.name), peer


def cases():
    for name, score in SCORES.items():
        grows = Size._fields if score.of_blocks else ("records", "draws")
        # With many draws, yrep's energy score pairs each with only some others.
        agree = partial(np.testing.assert_allclose, rtol=0.02) if name == "energy" else equal
        yield Case(
            f"score {name}",
            partial(withheld, score),
            JOINT.get(name, LARGE),
            grows,
            agree,
            power=1 + (name == "variogram"),
        )
        if score.of_records:
            yield Case(f"weighted {name}", partial(left_out, score), LARGE)
