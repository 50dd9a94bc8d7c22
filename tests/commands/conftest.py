import pytest
import xarray as xr

import yrep
from yrep.commands.converters import rows


@pytest.fixture
def converted(tmp_path, monkeypatch):
    """Converts, in blocks of a few rows, and opens the result with xarray."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(rows, "BLOCK_VALUES", 500)

    def convert(files, **options):
        convert.notes = " ".join(yrep.convert(files, out="fit.nc", **options).notes)
        with xr.open_datatree("fit.nc", engine="h5netcdf") as tree:
            return tree.load()

    return convert
