"""convert, on tables of draws and Zarr stores."""

import gzip
import shutil
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

import yrep
from fits import SAMPLES, fit_of, refused, written

CHAINS = [SAMPLES / "cmdstan" / f"chain_{i}.csv" for i in (1, 2)]
DATA = SAMPLES / "cmdstan" / "data.json"


VARIABLES = [
    "b",
    "r[St. Louis,Intercept]",
    "r[Köln,Intercept]",
    "r[St. Louis,x]",
    "r[Köln,x]",
    "y_rep[1]",
    "y_rep[2]",
]


@pytest.fixture
def frame(rng):
    draws = pd.DataFrame(rng.normal(size=(36, 7)).round(6), columns=VARIABLES, index=range(1, 37))
    draws.loc[5, "b"] = np.nan
    return draws.assign(
        **{".chain": np.repeat([1, 2, 3], 12), ".iteration": [*range(1, 13)] * 3, ".draw": draws.index}
    )


def saved(frame, name="draws.csv", **options):
    frame.to_csv(name, **{"na_rep": "NA", **options})
    return name


def parquet(frame):
    frame.to_parquet("draws.parquet")
    return "draws.parquet"


def by_chain(frame):
    return [part for _, part in frame.groupby(".chain")]


WRITERS = {
    "write.csv": lambda f: saved(f, quoting=2),
    "write.csv2": lambda f: saved(f, sep=";", decimal=",", encoding="cp1252"),
    "write.table": lambda f: saved(f, sep=" ", quoting=2, index_label=False),
    "spreadsheet": lambda f: written(
        "draws.csv", f"#made today\n{f.to_csv(index=False, na_rep='#N/A')},,,,,,,,,\n"
    ),
    "bars": lambda f: saved(f, sep="|"),
    "spaces and decimal commas": lambda f: saved(f, sep=" ", decimal=",", index=False),
    "tabs": lambda f: saved(f, sep="\t", na_rep="", index=False, encoding="utf-8-sig", lineterminator="\r\n"),
    "no quotes": lambda f: written("draws.csv", f.to_csv(index=False).replace('"', "")),
    "read back": lambda f: saved(f.rename_axis("X").reset_index()),
    "mangled": lambda f: saved(f.rename(columns={"y_rep[1]": "y_rep.1.", "y_rep[2]": "y_rep.2."})),
    "shuffled": lambda f: saved(f.sample(frac=1, random_state=0), "draws.csv.gz"),
    "no iteration": lambda f: saved(f.drop(columns=".iteration")[::-1]),
    "parquet": lambda f: parquet(f.sample(frac=1, random_state=0)),
    "by chain": lambda f: [saved(part, f"{i}.csv") for i, part in enumerate(by_chain(f))][::-1],
    "renumbered": lambda f: [saved(p.assign(**{".chain": 1}), f"{i}.csv") for i, p in enumerate(by_chain(f))],
    "coda": lambda f: [saved(part[VARIABLES], f"{i}.csv") for i, part in enumerate(by_chain(f))],
    "other column order": lambda f: [saved(f[:20]), saved(f[20:].iloc[:, ::-1], "rest.csv")],
    "replicates apart": lambda f: [
        saved(f[VARIABLES[5:]], "y.csv"),
        saved(f.drop(columns=VARIABLES[5:])[::-1]),
    ],
}


@pytest.mark.parametrize("writer", WRITERS)
def test_a_table_of_draws_however_it_is_saved(converted, frame, writer):
    data = written("data.csv", "count;site\n1,5;Köln\n2;St. Louis\n")
    fit = converted(WRITERS[writer](frame), data=data, observed="count")
    assert set(fit["posterior"].data_vars) == {"b", "r"}
    assert_array_equal(fit["posterior/b"], frame["b"].to_numpy().reshape(3, 12))
    assert_array_equal(
        fit["posterior/r"].sel(r_dim_0="Köln", r_dim_1="Intercept").values.ravel(), frame[VARIABLES[2]]
    )
    assert_array_equal(fit["posterior_predictive/count"].values.reshape(36, 2), frame[VARIABLES[5:]])
    assert fit["observed_data/count"].values.tolist() == [1.5, 2]


def test_parquet_is_read_a_few_columns_at_a_time(converted, frame, monkeypatch):
    monkeypatch.setattr("yrep.commands.converters.draws_tables.BLOCK_VALUES", 3 * len(frame))
    fit = converted(parquet(frame[::-1]), data={"y": [1, 2]})
    assert_array_equal(fit["posterior/b"].values.ravel(), frame["b"])
    assert_array_equal(fit["posterior_predictive/y"].values.reshape(36, 2), frame[VARIABLES[5:]])


def test_effects_are_looked_up_by_label(converted, frame):
    converted(saved(frame), data=written("data.csv", "y,site\n1,Köln\n2,Köln\n"))
    result = yrep.posterior("fit.nc", statistics={"t": 'mean(y - r[site, "x"])'})
    np.testing.assert_allclose(result["observed"]["t"], 1.5 - frame["r[Köln,x]"].mean())


def test_gaps_keep_their_positions_and_identifiers_become_labels(converted):
    fit = converted(written("a.csv", '"mu[2]","mu[3]","u[9001]","u[9007]","r[7,a]","r[3,a]"\n2,3,4,5,6,7\n'))
    assert_array_equal(fit["posterior/mu"][0, 0], [np.nan, 2, 3])
    assert fit["posterior/u"].sel(u_dim_0=9007).item() == 5
    assert fit["posterior/r"].sel(r_dim_0=3).item() == 7
    assert "`mu` has no column for 1 element" in converted.notes


@pytest.mark.parametrize(
    ("writer", "message"),
    [
        (lambda f: saved(f[:-1]), "(?s)chain 3 of draws.csv has 11.*--keep 11"),
        (lambda f: saved(pd.concat([f, f[:1]])), "several rows belong to one draw"),
        (lambda f: [saved(f), saved(f)], "hold the same draws"),
        (lambda f: saved(f.assign(model="a")), "line 2 has `a` in column `model`"),
        (lambda f: saved(f.assign(b="about 1")), "line 2 has `about 1` in column `b`"),
        (lambda f: saved(f, na_rep="#DIV/0!", index=False), "line 6 has `#DIV/0!`"),
        (lambda f: parquet(f.assign(model="a")), "column `model` does not hold numbers"),
        (lambda f: saved(f.assign(**{".log_weight": f[".draw"]})), "unequal weights"),
        (lambda f: saved(f.melt([".chain", ".draw"])), "this table is long"),
        (lambda f: saved(f[VARIABLES].add_prefix("1.")), "draws_array"),
        (lambda f: saved(f[["b"]]), "not a table of draws"),
        (lambda f: saved(f[:0]), "no rows"),
        (lambda f: [saved(f), saved(f.drop(columns="b"), "b.csv")], "columns differ .* in b"),
        (
            lambda f: [saved(f.drop(columns="y_rep[1]")), saved(f[["y_rep[1]"]][1:], "y.csv")],
            "35 draws are not the 36",
        ),
        (lambda f: [saved(f), CHAINS[0]], "Stan's CSV, and draws.csv is a plain table"),
        (lambda f: SAMPLES / "newcomb.nc", "NetCDF already"),
        (lambda f: SAMPLES, "not a Zarr store"),
        (lambda f: "absent.csv", "absent.csv: cannot read"),
    ],
)
def test_tables_that_are_refused(converted, frame, writer, message):
    with refused(message):
        converted(writer(frame))
    assert not list(Path().glob("*.nc")) + list(Path().glob(".yrep*"))


def test_labelled_replicates_show_data_in_another_order(converted):
    path = written("a.csv", "y_rep[a],y_rep[b]\n1,2\n")
    with refused("order of the draws' columns"):
        converted(path, data={"y": [2, 1], "school": ["b", "a"]})


@pytest.fixture
def tree(rng):
    days = pd.date_range("2024-01-01", periods=5)
    groups = fit_of(
        np.arange(5),
        rng.normal(size=(2, 7, 5)).astype(np.float32),
        coords={"obs": list("aébcd"), "chain": [0, 1], "draw": np.arange(0, 70, 10)},
        data={"day": days, "flag": np.arange(5) > 2},
        parameters={"on": rng.random((2, 7)) > 0.5, "k": rng.integers(0, 9, (2, 7))},
    )
    groups["posterior_predictive"] = groups["posterior_predictive"].assign_coords(day=("obs", days))
    groups["posterior"].attrs = {"inference_library": "pymc", "tuning_steps": 5, "more": {"a": [1]}}
    return xr.DataTree.from_dict(groups)


def as_zarr(tree, path, version=3):
    with warnings.catch_warnings(action="ignore"):
        tree.to_zarr(
            path, zarr_format=version, encoding={"/posterior_predictive": {"y": {"chunks": (1, 3, 2)}}}
        )
    return path


@pytest.mark.parametrize("version", [2, 3])
def test_a_zarr_store_is_copied(converted, tree, version, monkeypatch):
    monkeypatch.setattr("yrep.commands.converters.zarr_stores.BLOCK_VALUES", 3)
    store = as_zarr(tree, "fit.zarr", version)
    for source in (store, shutil.make_archive("zipped", "zip", store)):
        fit = converted(source)
        assert fit.equals(tree)
        assert fit["posterior"].attrs["inference_library"] == "pymc"
        assert (fit["posterior_predictive/y"].dtype, fit["posterior/on"].dtype) == (np.float32, bool)
        with refused("(?s)a Zarr store.*yrep convert"):
            yrep.posterior(source)
    with refused("would change the input"):
        yrep.convert(store, out="fit.zarr/fit.nc")
    next(path for path in Path(store, "posterior/k").rglob("0*") if path.is_file()).write_bytes(b"broken")
    with refused("cannot read this Zarr store"):
        converted(store)


def test_zarr_names_its_extra(converted, tree, monkeypatch):
    store = as_zarr(tree, "fit.zarr")
    monkeypatch.setitem(sys.modules, "zarr", None)
    with refused("`zarr` extra"):
        converted(store)


def test_checks_point_to_convert(converted, frame):
    Path("fit.rds").write_bytes(gzip.compress(b"X\n\0\0\0\3"))
    for path in (CHAINS[0], saved(frame), parquet(frame), "fit.rds"):
        with refused("(?s)not a NetCDF file but.*yrep convert"):
            yrep.posterior(path)


@pytest.mark.parametrize("columns", [["V1", "V2", "V3"], ["1", "2", "5"], ["...1", "...2", "...3"]])
def test_a_bare_matrix_takes_the_name_of_its_file(converted, rng, columns):
    matrix = pd.DataFrame(rng.integers(1, 3, (8, 3)), columns=columns, index=range(1, 9))
    fit = converted(saved(matrix, "y.rep.csv.gz", quoting=2), data={"y": ["no", "yes", "no"]})
    assert_array_equal(fit["posterior_predictive/y"][0], matrix)
    assert "`y` is text, and its replicates are numbers" in converted.notes
    with refused("numbered, but not in order"):
        converted(saved(matrix[columns[::-1]], "y_rep.csv"))
