"""The few lines that several scripts would each have. They run in the input's folder, and write to peer/."""

import numpy as np

DEFAULTS = (np.mean, np.std, np.min, np.max, np.median)


def draws_of(fit, *names):
    return (fit.posterior[name].values.ravel() for name in names)


def by_draw(variable):
    return variable.values.reshape(-1, variable.shape[-1])


def crps(y, forecasts):
    """The total over the records, by sorting. `forecasts` has a row for each."""
    n = forecasts.shape[1]
    spread = np.sort(forecasts, axis=1) @ (2 * np.arange(n) - n + 1) / n**2
    return (np.abs(forecasts - y[:, None]).mean(axis=1) - spread).sum()


def log_score(log_density):
    """The total over the rows, each averaged over its draws."""
    highest = log_density.max(axis=1, keepdims=True)
    return highest.sum() + np.log(np.exp(log_density - highest).mean(axis=1)).sum()


def normal_log_density(residual, variance):
    return -0.5 * (residual**2 / variance + np.log(2 * np.pi * variance))


def print_rows(header, rows):
    print(header, *(",".join(map(str, row)) for row in rows), sep="\n")


def print_scores(**totals):
    """A name such as `joint_log` has its scope first."""
    names = (name.rpartition("_") for name in totals)
    rows = zip(names, totals.values(), strict=True)
    print_rows(
        "score,scope,total", ((score, scope or "pointwise", total) for (scope, _, score), total in rows)
    )


def print_simulated(statistics):
    """`statistics` has the observed value and the replicated ones, by name."""
    rows = []
    for name, (observed, values) in statistics.items():
        mean, sd = values.mean(), values.std(ddof=1)
        kurtosis = np.mean((values - mean) ** 4) / values.var() ** 2 if sd else 1
        rows.append((name, observed, np.mean(values >= observed), mean, sd, kurtosis))
    print_rows("statistic,observed,p_value,rep_mean,rep_sd,kurtosis", rows)
