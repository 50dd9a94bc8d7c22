"""The files in cmdstan_output/ are CmdStan 2.39's, from sample_fits/cmdstan/eight_schools.stan."""

import gzip
import json
import resource
import shutil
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
from fits import SAMPLES, refused, run, written
from yrep.commands.converters.layout import layouts, r_element, stan_element

STAN = Path(__file__).parent / "cmdstan_output"
CHAINS = [SAMPLES / "cmdstan" / f"chain_{i}.csv" for i in (1, 2)]
DATA = SAMPLES / "cmdstan" / "data.json"


def stan_columns(path, name):
    return pd.read_csv(path, comment="#").filter(regex=rf"^{name}(\.|$)").to_numpy()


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
