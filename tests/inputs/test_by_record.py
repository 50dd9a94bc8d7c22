"""Whatever the layout on disk, a source gives the transpose of the saved draws."""

import h5py
import netCDF4
import numpy as np
import pytest

from yrep.errors import YrepError
from yrep.inputs import by_record, stores, streaming
from yrep.inputs.by_record import Spool, map_records, stored_by_record
from yrep.inputs.fit import open_fit

SIZES = {"chain": 2, "draw": 30, "a": 101, "b": 3}
VALUES = np.random.default_rng(0).normal(size=tuple(SIZES.values()))


@pytest.fixture(autouse=True)
def small_bands(monkeypatch):
    monkeypatch.setattr(by_record, "BAND_BYTES", 20_000)
    monkeypatch.setattr(by_record, "MAX_BAND_BYTES", 30_000)
    monkeypatch.setattr(by_record, "_SLAB_VALUES", 1500)
    monkeypatch.setattr(by_record, "SHORTEST_RUN", 64)
    monkeypatch.setattr(stores, "SHORTEST_RUN", 64)
    monkeypatch.setattr(stores, "_PIECE_BYTES", 5000)
    monkeypatch.setattr(streaming, "SMALL_BYTES", 0)


def save(path, dims=tuple(SIZES), chunks=None, dtype="f8"):
    with netCDF4.Dataset(path, "w") as file:
        for dim, size in SIZES.items():
            file.createDimension(dim, size)
        variable = file.createVariable("x", dtype, dims, chunksizes=chunks, zlib=bool(chunks))
        variable[:] = VALUES.transpose([list(SIZES).index(dim) for dim in dims])
    return path


def gathered(source, jobs=2):
    blocks = [range(start, min(start + 17, source.n_records)) for start in range(0, source.n_records, 17)]
    parts = map_records(lambda records, values: values, [source], jobs, blocks)
    assert all(part.flags.c_contiguous and part.dtype == np.float64 for part in parts)
    return np.concatenate(parts)


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize(
    ("dims", "chunks", "copied"),
    [
        (("chain", "draw", "a", "b"), None, False),
        (("chain", "draw", "a", "b"), (1, 7, 5, 2), False),
        (("chain", "draw", "a", "b"), (1, 1, 101, 3), True),
        (("chain", "draw", "a", "b"), (2, 7, 50, 2), True),
        (("a", "b", "chain", "draw"), None, False),
        (("draw", "chain", "a", "b"), None, True),
        (("a", "draw", "b", "chain"), (4, 30, 3, 1), False),
    ],
)
def test_every_layout_gives_the_transpose(tmp_path, dims, chunks, copied, dtype):
    expected = VALUES.astype(dtype).reshape(60, -1).T
    draws, records = np.arange(1, 60, 3), np.random.default_rng(1).permutation(303)[:250]
    with open_fit(save(tmp_path / "fit.nc", dims, chunks, dtype)) as fit:
        variable = fit.draws("")["x"]
        source = stored_by_record(variable)
        assert isinstance(source, Spool) == copied
        assert np.array_equal(gathered(source), expected)
        assert np.array_equal(gathered(stored_by_record(variable, draws)), expected[:, draws])
        assert np.array_equal(
            gathered(stored_by_record(variable, draws, records)), expected[records][:, draws]
        )


@pytest.mark.parametrize("chunks", [(1, 7, 5, 2), (1, 4, 101, 3)])
def test_each_chunk_inflates_once(tmp_path, monkeypatch, chunks):
    inflated, inflate = [], stores.deflate.zlib_decompress
    monkeypatch.setattr(stores.deflate, "zlib_decompress", lambda *args: inflated.append(1) or inflate(*args))
    with open_fit(save(tmp_path / "fit.nc", chunks=chunks)) as fit:
        gathered(stored_by_record(fit.draws("")["x"], jobs=1), jobs=1)
    with h5py.File(tmp_path / "fit.nc") as file:
        assert len(inflated) == file["x"].id.get_num_chunks()


@pytest.mark.parametrize("n_records", [1, 20, 303])
def test_a_spool_takes_draws_in_any_order(n_records):
    values = VALUES.reshape(60, -1)[:, :n_records]
    spool = Spool(60, n_records)
    for start in np.random.default_rng(2).permutation(range(0, 60, 7)):
        spool.write(start, values[start : start + 7])
    assert np.array_equal(gathered(spool), values.T)


def test_no_room_for_scratch_is_a_message(monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    with pytest.raises(YrepError, match="TMPDIR"):
        Spool(60, 303)
