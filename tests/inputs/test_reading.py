"""The same fit, stored in every way, gives the same bytes; a damaged one is refused."""

import os
import tracemalloc

import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr

import yrep
from fits import DRAWS, check, close, fit_of, refused, row, save, sides
from yrep.engine import blocks
from yrep.inputs import streaming

STATISTICS = ["sd", "median", "g=mean(y - mu, by=g)"]


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    """So that small files take the paths of large ones."""
    monkeypatch.setattr(streaming, "SMALL_BYTES", 0)
    monkeypatch.setattr(blocks, "BLOCK_VALUES", 400)


@pytest.fixture
def fit(rng):
    values, data = rng.normal(size=(3, 37, 45)), {"g": rng.choice(["é", "b"], 45)}
    return fit_of(rng.normal(size=45), values, data=data, parameters={"mu": rng.normal(size=(3, 37))})


def table(source, **options):
    rows = yrep.posterior(source, statistics=STATISTICS, **options).pvalues
    return [{**each, "fit": None} for each in rows]


def test_blocks_give_numpy_values(fit, tmp_path):
    values = fit["posterior_predictive"]["y"].values.reshape(-1, 45)
    close(
        sides(save(fit, tmp_path / "f.nc", zlib=True, chunksizes=(1, 5, 7)), "sd")[1], values.std(1, ddof=1)
    )


@pytest.mark.parametrize("engine", ["h5netcdf", "netcdf4"])
@pytest.mark.parametrize(
    "order", [("chain", "draw", "obs"), ("obs", "chain", "draw"), ("draw", "obs", "chain")]
)
@pytest.mark.parametrize(
    "encoding",
    [
        {},
        {"zlib": True},
        {"chunksizes": (2, 3, 2)},
        {"zlib": True, "shuffle": False, "chunksizes": (1, 3, 3)},
        {"zlib": True, "shuffle": True, "fletcher32": True, "chunksizes": (3, 3, 3)},
    ],
    ids=str,
)
def test_layouts(fit, tmp_path, engine, order, encoding, monkeypatch):
    expected = table(fit)
    fit["posterior_predictive"] = fit["posterior_predictive"].transpose(*order)
    path = save(fit, tmp_path / "f.nc", engine, **encoding)
    assert table(path, jobs=1) == table(path, jobs=3) == expected
    monkeypatch.setattr(streaming, "MAX_BAND_BYTES", 0)
    monkeypatch.setattr(streaming, "_SLAB_BYTES", 500)
    assert table(path, n_rep=50) == table(fit, n_rep=50)


def test_records_before_draws_need_no_scratch_file(rng, tmp_path, monkeypatch):
    values = rng.normal(size=(2, 300, 5))
    fit = fit_of(np.zeros(5), values)
    fit["posterior_predictive"] = fit["posterior_predictive"].transpose("obs", "chain", "draw")
    monkeypatch.setattr(streaming, "MAX_BAND_BYTES", 200 * 5 * 8)
    monkeypatch.delattr(streaming, "ScratchFile")
    close(sides(save(fit, tmp_path / "f.nc"), "max")[1], values.max(axis=2).ravel())


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", ">i4", "u8", "f2", "f4", ">f8", "?"])
def test_types(tmp_path, dtype):
    values = np.array([[0, 1, 100], [127, 0, 0]]).astype(dtype)
    path = save(fit_of([1, 1, 1], values), tmp_path / "f.nc", zlib=True, shuffle=True)
    assert sides(path, "sum")[1].tolist() == values.astype(float).sum(axis=1).tolist()


def test_zstd_needs_netcdf4s_plug_in(fit, tmp_path):
    assert table(save(fit, tmp_path / "f.nc", "netcdf4", compression="zstd")) == table(fit)


def test_scaling_and_fill_values(tmp_path):
    fit = fit_of([1, 1], [[0.5, 1.5], [np.nan, 2.5]])
    path = save(fit, tmp_path / "f.nc", dtype="i2", scale_factor=0.5, add_offset=1.0, _FillValue=-99)
    np.testing.assert_array_equal(sides(path, "sum")[1], [2, np.nan])
    path = save(fit_of([1, 1], np.uint8([[255, 1]])), tmp_path / "g.nc", "netcdf4")
    assert sides(path, "sum")[1] == [256]


def flat(fit):
    groups = [fit["posterior_predictive"].rename(y="y_rep"), *(fit[k] for k in fit if "predictive" not in k)]
    return xr.merge(groups)


@pytest.mark.parametrize("kind", ["NETCDF4", "NETCDF3_CLASSIC", "NETCDF3_64BIT"])
def test_files_without_groups(fit, tmp_path, kind):
    flat(fit).to_netcdf(tmp_path / "f.nc", format=kind, engine="netcdf4")
    assert table(tmp_path / "f.nc") == table(fit)


def test_objects(fit, tmp_path):
    import arviz as az

    path = save(fit, tmp_path / "f.nc", zlib=True)
    for source in (az.from_netcdf(path), xr.open_datatree(path), xr.DataTree.from_dict(fit), flat(fit)):
        assert table(source) == table(path)


def test_labels_that_the_root_holds(tmp_path):
    tree = {"/": xr.Dataset(coords={"obs": ["b", "a"]}), **fit_of([1, 2], [[3, 4]])}
    xr.DataTree.from_dict(tree).to_netcdf(tmp_path / "f.nc")
    assert check(tmp_path / "f.nc", "sum(y, by=obs)")["groups"]["t"] == ["b", "a"]


def test_dates_booleans_and_auxiliary_coordinates(tmp_path):
    days = np.array(["2020-03-01", "1969-12-31"], "M8[ns]")
    fit = fit_of([1, 2], [[3, 4]], coords={"obs": days}, data={"flag": [True, False]})
    fit["observed_data"] = fit["observed_data"].assign_coords(site=("obs", ["p", "q"]))
    result = check(save(fit, tmp_path / "f.nc"), "sum(y, by=[obs, flag, site])")
    assert result["groups"]["t"] == ["2020-03-01/True/p", "1969-12-31/False/q"]
    assert result.pvalues[0]["note"] == ""


@pytest.mark.parametrize(
    "options", [{}, {"chunksizes": (1, 1, 2)}, {"chunksizes": (1, 1, 2), "fill_value": False}]
)
def test_draws_that_were_never_written_are_undefined(tmp_path, options):
    with netCDF4.Dataset(tmp_path / "f.nc", "w") as root:
        for name, size in {"chain": 1, "draw": 3, "obs": 2}.items():
            root.createDimension(name, size)
        root.createVariable("y", "f8", ("obs",))[:] = [1, 2]
        root.createVariable("y_rep", "f8", (*DRAWS, "obs"), **options)[0, :2] = [[0, 0], [5, 5]]
    found = row(tmp_path / "f.nc", "max")
    assert (found["p_value"], found["n_undefined"]) == (0.5, 1)


@pytest.mark.parametrize("kind", ["NETCDF4", "NETCDF3_64BIT"])
@pytest.mark.parametrize("cut", [8, 5000, -40])
def test_truncated_files(fit, tmp_path, kind, cut):
    path = tmp_path / "f.nc"
    flat(fit).to_netcdf(path, format=kind, engine="netcdf4")
    path.write_bytes(path.read_bytes()[:-cut])
    with refused("f.nc: .*damaged or cut short"):
        yrep.posterior(path)


def test_a_corrupt_chunk(fit, tmp_path):
    path = save(fit, tmp_path / "f.nc", zlib=True)
    with h5py.File(path) as file:
        offset = file["posterior_predictive/y"].id.get_chunk_info(0).byte_offset
    with path.open("r+b") as file:
        file.seek(offset + 50)
        file.write(bytes(20))
    with refused("posterior_predictive/y is damaged"):
        yrep.posterior(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"a,b\n1,2\n", "not a NetCDF file"),
        (b"version https://git-lfs", "git lfs pull"),
        (None, "no such file"),
    ],
)
def test_foreign_files(tmp_path, content, message):
    if content is not None:
        (tmp_path / "f.nc").write_bytes(content)
    with refused(message):
        yrep.posterior(tmp_path / "f.nc")


def test_hdf5_that_is_not_a_fit(tmp_path):
    with h5py.File(tmp_path / "f.h5", "w") as file:
        file["weights"] = np.zeros((2, 3))
    with refused("no posterior draws"):
        yrep.posterior(tmp_path / "f.h5")


def test_a_file_that_changes_during_the_run(fit, tmp_path):
    path = save(fit, tmp_path / "f.nc")
    with refused("the file changed"):
        yrep.posterior(path, progress=lambda _: os.utime(path, (1, 1)))


def test_reading_takes_no_lock(fit, tmp_path):
    import fcntl

    path = save(fit, tmp_path / "f.nc")
    with path.open() as other:
        fcntl.flock(other, fcntl.LOCK_EX)
        assert table(path) == table(fit)


@pytest.mark.parametrize("encoding", [{}, {"zlib": True, "complevel": 1, "chunksizes": (1, 16, 500)}])
def test_large_variables_are_never_loaded_whole(tmp_path, encoding, monkeypatch):
    monkeypatch.undo()
    values = np.arange(4000 * 2000.0).reshape(2, 2000, 2000) % 17
    path = save(fit_of(values[0, 0] + 1, values), tmp_path / "f.nc", **encoding)
    tracemalloc.start()
    try:
        result = yrep.posterior(path, jobs=1)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    close(result["replicated"]["mean"], values.mean(axis=2).ravel())
    # Untouched address space that tunes the allocator accounts for half of this.
    assert peak < values.nbytes * 0.6
