"""The same fit, written down in other ways, gives the same tables. Several ways are crossed at random."""

import random

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import yrep
from fits import DRAWS, close, fit_of, save, sides
from forecasting import column, forecast, log_mean
from models import bare_fit

S = 400
RNG = np.random.default_rng(3)
A = RNG.normal([-0.8, 0.1, 0.9, 0.4], 0.15, (S, 4))
B, SIGMA = RNG.normal(0.5, 0.08, S), RNG.lognormal(0, 0.06, S)
LABELS = {
    "text": list("qbzamc"),
    "numbers": [30, 10, 200, 7, 55, 1000],
    "dates": np.datetime64("2020-01-01", "ns") + np.array([5, 1, 9, 3, 0, 7], "m8[D]"),
    "from 1": [1, 2, 3, 4, 5, 6],
    "out of order": [2, 0, 3, 1, 5, 4],
}
WAYS = ["weights", "missing", "shuffled", "levels", "positions", "grid", "two", "chains", "float32", "path"]
WAYS += ["1e9", "1e-9", "shifted", "stored", "truncated", "read back"]
CLASHES = [{"1e9", "1e-9"}, {"shifted", "1e-9"}, {"shifted", "float32"}]
# With the power of the outcome's unit that each has.
STATISTICS = {
    "sd(y, by=arm)": 1,
    "iqr(y)": 1,
    "sd(y, by=qcut(x, 2))": 1,
    "cor(y, x)": 0,
    "mean(y > median(y), where=x > 0)": 0,
    "sum((y - expected(y))^2 / variance(y))": 0,
}
COMMANDS = ["posterior", "fixed", "loo", "loo by", "observation", "group", "future"]


def records(groups, first_time):
    table = pd.DataFrame({"group": groups, "x": RNG.normal(size=len(groups))})
    table["t"] = first_time + table.groupby("group").cumcount()
    table["w"] = RNG.permutation(np.resize([1, 1, 1, 3], len(groups)))
    table["arm"] = np.resize(["u", "v"], len(groups))
    table["y"] = RNG.normal(A.mean(axis=0)[table["group"] % 4] + 0.5 * table["x"])
    return table.assign(v=RNG.poisson(3, len(groups)))


TRAINING = records(np.repeat(range(4), 6), 0)
LATER, ELSEWHERE = records(np.repeat(range(4), 2), 6), records(np.repeat([4, 5], 4), 0)


class Writing:
    def __init__(self, ways, labels="text"):
        self.ways, self.labels = ways, np.array(LABELS[labels])
        self.unit = 1e9 if "1e9" in ways else 1e-9 if "1e-9" in ways else 1.0
        self.shift = 1e9 * ("shifted" in ways)
        self.outcomes = ["v", "y"] if "two" in ways else ["y"]

    def table(self, table):
        if "weights" not in self.ways:
            table = table.loc[table.index.repeat(table["w"])]
        if "missing" in self.ways:
            table = pd.concat([table.iloc[[0, 3, 5, 7]].assign(y=np.nan, x=3.0), table])
        if "shuffled" in self.ways:
            table = table.sample(frac=1, random_state=1)
        return table.assign(y=table["y"] * self.unit + self.shift, g=self.labels[table["group"]])

    def fit(self, with_positions):
        ways, table = self.ways, self.table(TRAINING)
        dims, shape = (("row", "column"), (4, -1)) if "grid" in ways else (("obs",), (-1,))
        levels = [2, 0, 3, 1] if "levels" in ways else [0, 1, 2, 3]
        a, b, sigma = A * self.unit + self.shift, B * self.unit, SIGMA * self.unit

        def drawn(values):
            values = values.astype(np.float32 if "float32" in ways else float)
            return values.reshape(4, -1, *values.shape[1:])[::-1] if "chains" in ways else values[None]

        def columns(names):
            return xr.Dataset(
                {name: (dims, np.reshape(list(table[name].to_numpy()), shape)) for name in names}
            )

        table["g_idx"] = np.argsort(levels)[table["group"]]
        dimension = "g" if with_positions else "level"
        effects = {"a": ((*DRAWS, dimension), drawn(a[:, levels]))}
        fit = {
            "posterior": xr.Dataset(
                effects | {"b": (DRAWS, drawn(b)), "sigma": (DRAWS, drawn(sigma))},
                {dimension: self.labels[levels]},
            ),
            "observed_data": columns(self.outcomes),
            "constant_data": columns(["x", "t", "w", "arm", "g_idx" if with_positions else "g"]),
        }
        if "stored" in ways:
            mean = a[:, table["group"]] + np.outer(b, table["x"])
            logs = stats.norm.logpdf(table["y"].to_numpy(), mean, sigma[:, None]).reshape(S, *shape)
            fit["log_likelihood"] = xr.Dataset({"y": ((*DRAWS, *dims), drawn(logs))}).transpose(
                *DRAWS, *dims[::-1]
            )
        return fit

    def result(self, command, folder):
        ways, with_positions = self.ways, "positions" in self.ways
        fit = self.fit(with_positions)
        fit = save(fit, folder / "fit.nc") if "path" in ways else fit
        lines = [f"a[g] ~ normal({self.shift}, {self.unit})", "y ~ normal(a[g] + b * x, sigma)"]
        spec = {
            "model": "\n".join(lines + ["v ~ poisson(3)"] * ("two" in ways)),
            "index_base": 0 if with_positions else "labels",
            "statistics": {each: each for each in list(STATISTICS)[: -1 if command == "group" else None]},
        }
        if "weights" in ways:
            spec["weights"] = "w"
        if "truncated" in ways:
            spec["recording"] = {"y": [{"truncate": f"y > {self.shift - 1e6 * self.unit}"}]}
        options = {"spec": spec, "jobs": 1} | ({"out": folder / "out"} if "read back" in ways else {})
        if command.startswith("loo"):
            result = yrep.loo(fit, by="g" if command == "loo by" else None, **options)
        elif command in ("posterior", "fixed"):
            result = getattr(yrep, command)(fit, n_rep=S, **options)
        else:
            future = {"time": "t", "horizon": 2, "known_ahead": ["x", "arm"]} if command == "future" else {}
            spec["heldout"] = {"unit": command, "by": "g", "joint": "g", **future}
            test = self.table(ELSEWHERE if command == "group" else LATER).drop(columns="group")
            result = yrep.heldout(fit, test=test, **options)
        return yrep.read_result(folder / "out") if "read back" in ways else result

    def numbers(self, command, folder):
        """Each in the first unit of the outcome, with its Monte Carlo error."""
        result, found = self.result(command, folder), {}
        for row in (row for row in result.pvalues if row["variable"] == "y"):
            key, unit = (row["statistic"], row["group"]), self.unit ** STATISTICS[row["statistic"]]
            found[*key, "observed"] = row["observed"] / unit, 0
            found[*key, "mean"] = row["rep_mean"] / unit, row["rep_sd"] / unit / np.sqrt(S)
            found[*key, "p"] = row["p_value"], row["mcse"]
        n = (TRAINING if "loo" in command else LATER)["w"].sum()
        for row in (row for row in result.scores if row["variable"] == "y"):
            key = row["score"], row["scope"]
            found[*key, "units"] = row["n_units"], 0
            if row["score"] == "log":
                error = row["mcse"] * (command in ("group", "loo by"))
                found[key] = row["total"] + n * np.log(self.unit), error
            else:
                found[key] = row["total"] / self.unit, row["mcse"] / self.unit
        return found


@pytest.mark.parametrize("command", COMMANDS)
def test_the_tables_do_not_depend_on_how_a_fit_is_written(command, tmp_path):
    expected, chance = Writing(set()).numbers(command, tmp_path), random.Random(command)
    for labels in LABELS:
        while True:
            ways = set(chance.sample(WAYS, 5)) | ({"positions"} if labels == "out of order" else set())
            # Integrating new effects through a recording step is slow.
            ways -= {"truncated"} if command in ("group", "loo by") else set()
            if not any(clash <= ways for clash in CLASHES):
                break
        (folder := tmp_path / labels).mkdir()
        found = Writing(ways, labels).numbers(command, folder)
        assert found.keys() == expected.keys(), (labels, ways)
        for key, (value, error) in expected.items():
            allowed = 1e-3 * (1 + abs(value)) + 4.5 * np.hypot(error, found[key][1])
            assert abs(found[key][0] - value) <= allowed, (labels, ways, key)


@pytest.mark.parametrize("function", ["center", "standardize"])
def test_a_column_is_centred_over_all_the_dimensions_of_the_records(function):
    x, y, new = np.arange(12.0).reshape(3, 4) ** 2, np.arange(12.0).reshape(3, 4), np.array([1.0, 7.0])
    scale = x.std() if function == "standardize" else 1
    fit = fit_of(y, y[None] + 1, dims=("row", "column"), data={"x": x}, parameters={"b": B[:1]})
    close(sides(fit, f"sum(y * {function}(x))")[0], np.sum(y * (x - x.mean()) / scale))
    result = forecast(fit, {"y": [0.5, 1.5], "x": new}, f"y ~ normal(b * {function}(x), 3)")
    close(column(result, "log"), stats.norm.logpdf([0.5, 1.5], B[0] * (new - x.mean()) / scale, 3))


@pytest.mark.parametrize("centred", ["center(x)", "(x - mean(x))", "(x - mean(x, by=g))"])
def test_a_model_centres_a_weighted_table_as_it_does_the_records(centred):
    x, w, y = np.array([0.0, 1, 5, 40]), np.array([3, 1, 2, 0]), np.array([0.5, -1, 2, 0])
    logs = stats.norm.logpdf(y, np.outer(B, x - np.average(x, weights=w)), 3)
    fit = bare_fit(y, {"b": B}, logs, data={"x": x, "w": w, "g": np.zeros(4, int)})
    spec = {"model": f"y ~ normal(b * {centred}, 3)", "weights": "w"}
    # Both verify the model against the log-likelihood.
    assert not yrep.posterior(fit, spec=spec).failures
    assert not yrep.loo(fit, spec=spec).failures
    result = forecast(fit, {"y": [1.5], "x": [4.0], "w": [1], "g": [0]}, **spec)
    close(column(result, "log"), log_mean(stats.norm.logpdf(1.5, B * (4 - np.average(x, weights=w)), 3)))
