"""CmdStan's CSV files to NetCDF, uncompressed as yrep writes it."""

from pathlib import Path

import arviz as az

az.from_cmdstan(
    sorted(map(str, Path().glob("chain_*.csv"))),
    posterior_predictive="y_rep",
    log_likelihood={"y": "log_lik"},
    observed_data="data.json",
    observed_data_var="y",
    constant_data="data.json",
    constant_data_var=["x", "g"],
).to_netcdf("peer/fit.nc", compress=False)
