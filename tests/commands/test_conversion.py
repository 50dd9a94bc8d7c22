"""The files in cmdstan_output/ are CmdStan 2.39's, from sample_fits/cmdstan/eight_schools.stan."""

import gzip
import json
import resource
import shutil
import sys
import warnings
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import yrep
from fits import SAMPLES, fit_of, refused, run
from yrep.commands.converters import rows
from yrep.commands.converters.layout import layouts, r_element, stan_element

STAN = Path(__file__).parent / "cmdstan_output"
CHAINS = [SAMPLES / "cmdstan" / f"chain_{i}.csv" for i in (1, 2)]
DATA = SAMPLES / "cmdstan" / "data.json"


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


def stan_columns(path, name):
    return pd.read_csv(path, comment="#").filter(regex=rf"^{name}(\.|$)").to_numpy()


def written(name, text):
    Path(name).write_text(text)
    return name


def stan_file(name, header, *lines):
    top = f"# stan_version_major = 2\n# model = m\n# method = sample\n#     num_samples = {len(lines)}"
    return written(name, "\n".join([top, header, *lines, ""]))


def test_cmdstan_output_lands_in_its_groups(converted):
    fit = converted(CHAINS, data=DATA)
    for path, column in {
        "posterior/theta": "theta",
        "posterior_predictive/y": "y_rep",
        "log_likelihood/y": "log_lik",
        "sample_stats/tree_depth": "treedepth__",
    }.items():
        assert_array_equal(fit[path].values.reshape(2, 100, -1), [stan_columns(c, column) for c in CHAINS])
    assert set(fit["posterior"].data_vars) == {"mu", "tau", "theta"}
    assert set(fit["constant_data"].data_vars) == {"J", "sigma"}
    assert fit["sample_stats/diverging"].dtype == bool
    assert fit["posterior_predictive/y"].dims == ("chain", "draw", *fit["observed_data/y"].dims)


@pytest.mark.filterwarnings("ignore")
def test_yrep_and_arviz_work_on_the_result(tmp_path):
    done = yrep.convert(CHAINS, data=DATA, out=tmp_path / "fit.nc")
    replicates = np.concatenate([stan_columns(chain, "y_rep") for chain in CHAINS])
    assert yrep.posterior(done, statistics=["max"])["p_value"]["max"] == np.mean(replicates.max(1) >= 28)
    loo = az.loo(az.from_netcdf(done.path))
    (score,) = [row for row in yrep.loo(done).scores if row["score"] == "log"]
    assert score["total"] == pytest.approx(loo.elpd if hasattr(loo, "elpd") else loo.elpd_loo, abs=0.02)


@pytest.mark.parametrize(
    ("name", "kept", "note"),
    [
        ("warm_1", slice(7, None), "7 rows of warm-up"),
        ("unadapted", slice(7, None), "7 rows of warm-up"),
        ("optimize", slice(-1, None), "plug-in"),
        ("variational", slice(1, None), "variational"),
        ("pathfinder", slice(None), "Pathfinder"),
        ("laplace", slice(None), "Laplace"),
    ],
)
def test_only_the_draws_of_each_method_are_kept(converted, name, kept, note):
    path = STAN / f"{name}.csv"
    assert_array_equal(converted(path)["posterior/theta"][0], stan_columns(path, "theta")[kept])
    assert note in converted.notes


@pytest.mark.parametrize(
    "names", [("generated", "warm_1"), ("warm_1", "generated_2", "generated_1", "warm_2")]
)
def test_generated_quantities_meet_the_draws_that_they_came_from(converted, names):
    fit = converted([STAN / f"{name}.csv" for name in names], data=DATA)
    data = json.loads(DATA.read_text())
    z = (data["y"] - fit["posterior/theta"].values) / data["sigma"]
    density = -0.5 * z**2 - np.log(np.sqrt(2 * np.pi) * np.array(data["sigma"]))
    np.testing.assert_allclose(fit["log_likelihood/y"], density, rtol=1e-4)
    assert (fit["posterior_predictive/y"][0] != stan_columns(STAN / "warm_1.csv", "y_rep")[7:]).all()


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (("generated", "warm_2"), "came from warm_1.csv"),
        (("generated", "warm_1", "warm_2"), "one file of generated quantities for each"),
        (("warm_1", "warm_2", "warm_1"), "hold the same draws"),
        (("warm_1", "laplace"), "its method is `laplace`"),
        (("optimize", "optimize"), "one at a time"),
        (("diagnostic_1",), "diagnostic file"),
    ],
)
def test_files_that_are_not_one_fit(converted, names, message):
    with refused(message):
        converted([STAN / f"{name}.csv" for name in names])


def test_other_models_and_joined_files_are_refused(converted):
    text = CHAINS[1].read_text()
    for changed, message in [
        (text.replace("eight_schools_model", "other"), "its model is `other`"),
        (text.replace("tau", "omega"), "columns differ .* omega, tau"),
        (text + text, "another run starts on line"),
        (text.replace("\n-", "\n1,-", 1), r"line \d+ has 34 fields, but the header has 33"),
    ]:
        with refused(message):
            converted([CHAINS[0], written("other.csv", changed)])


def test_a_chain_cut_short_needs_keep_and_loses_its_last_line(converted):
    lines = CHAINS[1].read_text().splitlines()
    last = [i for i, line in enumerate(lines) if line[0] != "#"][61]
    # Every field is there, but the last has lost a digit.
    cut = written("cut.csv", "\n".join(lines[: last + 1])[:-1])
    for files in ([cut], [CHAINS[0], cut]):
        with refused("(?s)cut.csv has 60 of 100.*--keep 60"):
            converted(files)
    with refused("only 60 draws"):
        converted(cut, keep=61)
    theta = converted([CHAINS[0], cut], keep=60)["posterior/theta"]
    assert_array_equal(theta, [stan_columns(chain, "theta")[:60] for chain in CHAINS])


def test_compressed_and_windows_files(converted):
    Path("a.csv.gz").write_bytes(gzip.compress(CHAINS[0].read_bytes()))
    Path("b.csv").write_text(CHAINS[1].read_text(), "utf-16", newline="\r\n")
    assert converted(["a.csv.gz", "b.csv"]).identical(converted(CHAINS))
    Path("a.csv.gz").write_bytes(Path("a.csv.gz").read_bytes()[:-50])
    with refused("damaged"):
        converted("a.csv.gz")


def test_matrices_tuples_and_special_values(converted):
    header = "lp__,y_rep.1.1,y_rep.2.1,y_rep.1.2,y_rep.2.2,z.real,z.imag,t.1:1,t.1:2.1,t.2:1,t.2:2.1,draw"
    path = stan_file("a.csv", header, "0,11,21,12,22,inf,-inf,nan,1,-nan,2,+inf")
    fit = converted(path, data=written("d.json", '{"y": [[1, "NaN"], [3, 4]], "t": [[1], [2, 3]], "e": []}'))
    assert fit["posterior_predictive/y"].values.tolist() == [[[[11, 12], [21, 22]]]]
    assert_array_equal(fit["observed_data/y"], [[1, np.nan], [3, 4]])
    assert fit["posterior/z"].sel(z_dim_0="imag").item() == -np.inf
    assert np.isnan(fit["posterior/t:1"]).all()
    assert fit["posterior/t:2"].values.tolist() == [[[[1], [2]]]]
    assert fit["posterior/draw_"].item() == np.inf
    assert "left out the data's `t`" in converted.notes


def test_rstan_sample_file(converted):
    top = "# Sample generated by Stan\n# iter=4\n# warmup=2\n# save_warmup=1\n# thin=1\nlp__,stepsize__,a\n"
    assert converted(written("a.csv", top + "0,1,1\n0,1,2\n0,1,3\n0,1,4\n"))[
        "posterior/a"
    ].values.tolist() == [[3, 4]]


@given(st.lists(st.integers(1, 4), min_size=1, max_size=3), st.randoms(), st.integers(0, 2))
def test_elements_are_placed_by_their_indices(shape, random, style):
    array = np.arange(np.prod(shape), dtype=float).reshape(shape)
    places = list(np.ndindex(*shape))
    random.shuffle(places)
    form, separator, notation = [
        ("a.{}", ".", stan_element),
        ("a[{}]", ",", r_element),
        ("a.{}.", ".", r_element),
    ][style]
    (layout,) = layouts([form.format(separator.join(str(i + 1) for i in at)) for at in places], notation)
    assert_array_equal(layout.take(np.array([[array[at] for at in places]]))[0], array)


def test_which_variables_are_the_replicates(converted):
    path = stan_file("a.csv", "lp__,y_rep.1,y_rep.2,z_sim.1,z_sim.2,log_lik_z.1,log_lik_z.2", "0,1,2,3,4,5,6")
    data = {"y": [1, 2], "z": [3, 4], "w": [1, 2, 3]}
    fit = converted(path, data=data, observed=["y", "z"], replicates="z=z_sim")
    assert [fit[f"posterior_predictive/{name}"].values.ravel().tolist() for name in "yz"] == [[1, 2], [3, 4]]
    assert list(fit["log_likelihood"].data_vars) == ["z"]
    assert "posterior_predictive" not in converted(path, data=data, observed="z").children
    assert "y_rep" in converted(path)["posterior_predictive"]
    assert set(converted(path, data=data, prior=True).children) == {
        *("prior", "prior_predictive", "sample_stats_prior", "observed_data", "constant_data")
    }
    for options, message in [
        ({"observed": "y"}, "Add --data"),
        ({"data": data, "observed": "yy"}, "Did you mean `y`"),
        ({"data": {"w": [1, 2]}}, "Name it with --observed"),
        ({"data": data, "observed": "w", "replicates": "z_sim"}, r"shape \[2\], and `w` has \[3\]"),
        ({"data": data, "observed": ["y", "z"], "replicates": "z_sim"}, "OUTCOME=z_sim"),
    ]:
        with refused(message):
            converted(path, **options)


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


def test_only_its_own_file_is_replaced(converted):
    chain = shutil.copy(CHAINS[0], "chain.csv")
    Path("link.nc").symlink_to(chain)
    for out in (chain, "link.nc"):
        with refused("would change the input"):
            yrep.convert(chain, out=out, force=True)
    with refused("not a regular file"):
        yrep.convert(chain, out=".", force=True)
    converted(chain)
    before = Path("fit.nc").read_bytes()
    converted(chain)
    assert Path("fit.nc").read_bytes() == before
    xr.Dataset({"a": 1}).to_netcdf("fit.nc", "a", group="predictions", engine="h5netcdf")
    for out in ("fit.nc", written("notes.txt", "mine")):
        with refused("(?s)did not write this file.*--force"):
            yrep.convert(chain, out=out)
        assert yrep.convert(chain, out=out, force=True).path.read_bytes() == before


def test_a_full_disk_leaves_the_earlier_fit(tmp_path):
    out = tmp_path / "new" / "fit.nc"
    done = run("convert", CHAINS[0], "--data", DATA, "-o", out)
    assert (done.returncode, done.stdout) == (0, "")
    assert "y[8] from y_rep" in done.stderr
    before = out.read_bytes()
    for size in (20_000, 60_000):
        limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))  # noqa: B023, E731
        done = run("convert", *CHAINS, "-o", out, preexec_fn=limit)
        assert done.returncode == 2
        assert "cannot write the fit" in done.stderr
        assert (list(out.parent.iterdir()), out.read_bytes()) == ([out], before)


@pytest.mark.parametrize("columns", [["V1", "V2", "V3"], ["1", "2", "5"]])
def test_a_bare_matrix_takes_the_name_of_its_file(converted, rng, columns):
    matrix = pd.DataFrame(rng.integers(1, 3, (8, 3)), columns=columns, index=range(1, 9))
    fit = converted(saved(matrix, "y_rep.csv", quoting=2), data={"y": ["no", "yes", "no"]})
    assert_array_equal(fit["posterior_predictive/y"][0], matrix)
    assert "`y` is text, and its replicates are numbers" in converted.notes
    with refused("numbered, but not in order"):
        converted(saved(matrix[columns[::-1]], "y_rep.csv"))
