"""A column has the same values from a file as from memory."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

from yrep.inputs.decoding import decode
from yrep.inputs.tables import read_table


def values(source):
    return read_table(source).columns["t"].values


@pytest.mark.parametrize("engine", ["h5netcdf", "netcdf4"])
def test_durations_are_days(tmp_path, engine):
    data = xr.Dataset({"t": ("obs", np.array([6, 36, "NaT"], "m8[h]").astype("m8[ns]"))})
    data.to_netcdf(tmp_path / "d.nc", engine=engine)
    for source in (data, tmp_path / "d.nc"):
        assert_array_equal(values(source), [0.25, 1.5, np.nan])


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/New_York"])
def test_times_with_a_zone_are_in_utc(zone):
    # In Berlin, clocks show 02:30 at both.
    utc = np.array(["2024-10-27T00:30", "2024-10-27T01:30", "NaT"], "M8[us]")
    local = pd.Series(utc).dt.tz_localize("UTC").dt.tz_convert(zone)
    for source in (pd.DataFrame({"t": local}), {"t": local}, {"t": local.tolist()}):
        assert_array_equal(values(source), utc)


@pytest.mark.parametrize(
    ("attrs", "expected"),
    [
        ({"units": "hours since 2024-01-31 10:00:00+02:00"}, np.datetime64("2024-01-31T09:00")),
        ({"units": "days since 2024-01-31 00:00:00 UTC"}, np.datetime64("2024-02-01")),
        ({"units": "days since 1500-02-28", "calendar": "proleptic_gregorian"}, np.datetime64("1500-03-01")),
        ({"units": "days since 1500-02-28"}, 1),
        ({"units": "days since 2024-02-28", "calendar": "noleap"}, 1),
        ({"units": "hours"}, 1),
    ],
)
def test_counts_become_dates_only_in_numpys_calendar(attrs, expected):
    assert_array_equal(decode(np.array([1]), attrs), np.array([expected]))


@pytest.mark.parametrize(
    ("items", "expected"),
    [
        ([1, 2**62], [1, 2**62]),
        ([1, None, 0.5, True], [1, np.nan, 0.5, 1]),
        ([1e300, 1], [1e300, 1.0]),
        ([2**53 + 1, None], [str(2**53 + 1), ""]),
        ([10**400, 1], [str(10**400), "1"]),
        (["a", np.nan, pd.NA], ["a", "", ""]),
        ([b"M\xe4r", b"M\xf6r"], [r"M\xe4r", r"M\xf6r"]),
    ],
)
def test_python_objects(items, expected):
    assert_array_equal(values({"t": items}), np.array(expected), strict=True)
