"""Fits with stored replicates."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import xarray as xr

from inputs.fits import CHAINS, DRAWS, GROUPS, generator, near, write_fit

EIGHT_SCHOOLS = Path(__file__).parents[3] / "sample_fits/eight_schools.nc"


def outcomes(shape, rng, mean):
    if shape == "skewed":
        return rng.lognormal(mean, 1.5)
    if shape == "tied":
        return rng.poisson(np.exp(mean))
    if shape == "binary":
        return rng.random(mean.shape) < 1 / (1 + np.exp(1 - mean))
    trend = np.linspace(0, 100, mean.shape[-1]) if shape == "trending" else 0
    return mean + trend + rng.standard_normal(mean.shape)


def stored(folder, n, shape, *options):
    rng = generator(n, shape, *options)
    n_groups = min(n // 20, GROUPS)
    g = np.arange(n) * n_groups // n
    if "unsorted" in options:
        shares = rng.lognormal(0, 1, n_groups)
        rest = rng.choice(n_groups, n - 2 * n_groups, p=shares / shares.sum())
        g = rng.permutation(np.concatenate([np.tile(np.arange(n_groups), 2), rest]))
    dtype = np.int64 if shape in ("tied", "binary") else np.float32 if "float32" in options else np.float64
    effects = rng.normal(0, 0.5, n_groups)
    drawn = near(rng, effects, 0.1)
    replicates = np.empty((CHAINS, DRAWS, n), dtype)
    for chain, draw in np.ndindex(CHAINS, DRAWS):
        replicates[chain, draw] = outcomes(shape, rng, drawn[chain, draw, g])

    posterior = {key: near(rng, 1, 0.1) for key in ("mu", "tau", "sigma")} | {"a": drawn}
    y = outcomes(shape, rng, effects[g]).astype(dtype)
    write_fit(folder, posterior, y, {"g": g}, options, posterior_predictive=replicates)


def schools(folder, _):
    """The sample fit as it was saved, with its draws repeated until there are enough."""
    for i, (name, node) in enumerate(xr.load_datatree(EIGHT_SCHOOLS).children.items()):
        group = node.to_dataset().drop_encoding()
        if "draw" in group.dims and not name.startswith("prior"):
            draws = np.arange(DRAWS)
            group = group.isel(draw=draws % group.sizes["draw"]).assign_coords(draw=draws)
        encoding = {key: {"zlib": True} for key in group.data_vars}
        group.to_netcdf(
            folder / "fit.nc", "a" if i else "w", group=name, engine="h5netcdf", encoding=encoding
        )


def batch(folder, n):
    """Copies of the eight schools in fits/, each with its own data, so that its answers are its own."""
    schools(folder, 8)
    rng = generator(n)
    (folder / "fits").mkdir()
    for i in range(n):
        with h5py.File(shutil.copy(folder / "fit.nc", folder / f"fits/{i:03}.nc"), "r+") as fit:
            fit["observed_data/y"][:] += rng.integers(-10, 11, 8)
