"""The figures of yrep's report, as SVG files: report.py records, or groups.

ArviZ draws from the fit. Matplotlib draws the figures that ArviZ has no function for.
"""

import sys

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
from common import DEFAULTS, by_draw
from scipy import special, stats

# As many as yrep draws.
N_OVERLAID, N_INTERVALS, N_BINS = 20, 300, 10
LEVELS = [0.05, 0.5, 0.95]

fit = az.from_netcdf("fit.nc")
y, g = fit.observed_data["y"].values, fit.constant_data["g"].values
replicates = by_draw(fit.posterior_predictive["y"])


def save(name):
    plt.savefig(f"peer/{name}.svg")
    plt.close("all")


def distribution():
    for kind in ("kde", "cumulative"):
        az.plot_ppc(fit, kind=kind, num_pp_samples=N_OVERLAID, mean=False, random_seed=1)
        save(kind)


def predictions():
    shown = np.linspace(0, y.size - 1, N_INTERVALS).astype(int)
    low, _, high = np.quantile(replicates[:, shown], LEVELS, axis=0)
    plt.vlines(g[shown], low, high)
    plt.plot(g[shown], y[shown], "k.")
    save("intervals")

    bins = np.array_split(np.argsort(g), N_BINS)
    centres = [g[each].mean() for each in bins]
    bands = np.array([np.quantile(replicates[:N_OVERLAID, each], LEVELS, axis=1) for each in bins])
    for band in bands.transpose(1, 2, 0):
        plt.fill_between(centres, band.min(axis=0), band.max(axis=0), alpha=0.3)
    plt.plot(centres, [np.quantile(y[each], LEVELS) for each in bins], "k")
    save("bands")


def records():
    values = {each.__name__: each(replicates, axis=1) for each in DEFAULTS}
    for each in DEFAULTS:
        az.plot_posterior(values[each.__name__], kind="hist", ref_val=each(y))
        save(each.__name__)
    az.plot_pair({name: values[name] for name in ("mean", "std")})
    save("pair")

    pit = ((replicates < y).sum(axis=0) + 0.5) / (len(replicates) + 1)
    az.plot_ecdf(pit, cdf=stats.uniform.cdf, difference=True, confidence_bands=True, random_state=1)
    save("pit")
    levels = np.linspace(0, 1, 101)
    plt.plot(levels, [np.mean(abs(pit - 0.5) <= level / 2) - level for level in levels])
    save("coverage")
    for name, x in {"prediction": replicates.mean(axis=0), "g": g}.items():
        plt.plot(x, special.ndtri(pit), ".", rasterized=True)
        save(f"residuals-{name}")


def groups():
    members = [g == each for each in np.unique(g)]
    for statistic in (np.mean, np.std):
        values = np.column_stack([statistic(replicates[:, each], axis=1) for each in members])
        (axes,) = az.plot_forest({"y": values[None]}, hdi_prob=0.9, combined=True, figsize=(8, 60))
        axes.plot([statistic(y[each]) for each in reversed(members)], axes.get_yticks(), "k.")
        save(statistic.__name__)


distribution()
predictions()
{"records": records, "groups": groups}[sys.argv[1]]()
