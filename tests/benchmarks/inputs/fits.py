"""What the builders share."""

import numpy as np
import pandas as pd
import xarray as xr

CHAINS, DRAWS, GROUPS = 4, 1000, 500


def generator(*words):
    return np.random.default_rng(list("-".join(map(str, words)).encode()))


def near(rng, value, sd):
    return rng.normal(value, sd, (CHAINS, DRAWS, *np.shape(value)))


def write_table(path, columns):
    pd.DataFrame(columns).to_csv(path, index=False)


def write_fit(folder, posterior, y, columns, options=(), **by_record):
    """`by_record` has the values of y for each draw and record, by the name of their group."""
    draws = {"chain": np.arange(CHAINS), "draw": np.arange(DRAWS)}
    labels = {"group": np.arange(posterior["a"].shape[-1])} if "a" in posterior else {}
    parameters = {key: ([*draws, "group"][: value.ndim], value) for key, value in posterior.items()}
    records = {"record": np.arange(len(y))}
    groups = {
        "posterior": xr.Dataset(parameters, draws | labels),
        "sample_stats": xr.Dataset({"diverging": (list(draws), np.zeros((CHAINS, DRAWS), bool))}, draws),
        "observed_data": xr.Dataset({"y": ("record", y)}, records),
        "constant_data": xr.Dataset({key: ("record", value) for key, value in columns.items()}, records),
    }
    for name, values in by_record.items():
        coords = draws | {"withheld" if name == "predictions" else "record": np.arange(values.shape[-1])}
        groups[name] = xr.Dataset({"y": (list(coords), values)}, coords)

    engine = "netcdf4" if "netcdf4" in options else "h5netcdf"
    for i, (name, group) in enumerate(groups.items()):
        # This is the encoding that ArviZ 0.x asks for.
        encoding = {key: {"zlib": True} for key in group.variables} if "zlib" in options else {}
        if "by-draw" in options and name in by_record:
            encoding["y"] = {"zlib": True, "chunksizes": (1, 1, group["y"].shape[-1])}
        group.to_netcdf(folder / "fit.nc", "a" if i else "w", group=name, engine=engine, encoding=encoding)
