"""What a report says, and the files that it writes."""

import base64
import html
import json
import re
import shlex
import shutil
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import netCDF4
import numpy as np
import pytest
from markdown_it import MarkdownIt

import yrep
from fits import SAMPLES, fit_of, refused, run, save
from yrep.pages import album
from yrep.pages.method import quoted

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
ODD = "<script>alert(1)</script> **b** [x](y) $a$ [red] `c` | _d_ -- www.a.org 漢"


def page_of(folder, *results, **options):
    (path,) = yrep.report(*results, out=folder / "report.html", **options)
    return path.read_text()


def words(page):
    return html.unescape(re.sub(r"<style>.*?</style>|<[^>]+>", " ", page, flags=re.DOTALL))


def titles(page):
    return [html.unescape(each).split(". ")[0] for each in re.findall(r'alt="([^"]*)"', page)]


@pytest.fixture(scope="module")
def newcomb(tmp_path_factory):
    out = tmp_path_factory.mktemp("newcomb") / "it's here"
    done = run("posterior", SAMPLES / "newcomb.nc", "--stat", "min", "--stat", "mean=max(y) + 0", "-o", out)
    assert done.returncode == 0
    return out


@pytest.fixture
def small(rng, tmp_path):
    """Results with one figure, since they lack example replicates."""
    result = yrep.posterior(fit_of(rng.normal(size=4), rng.normal(size=(50, 4))), statistics=["mean"])
    return replace(result, fits=[replace(result.fits[0], examples=[])])


def test_a_report_leads_with_the_worst_and_says_how_it_was_made(newcomb, tmp_path):
    page = page_of(tmp_path, newcomb)
    leads = re.findall("<li><span>(.*?)</span>", page)
    assert leads[0] == "The smallest observation is below that of all 4000 replicates."
    # Its name does not make it a mean.
    assert leads[1].startswith("The statistic mean is below that of 99.")
    assert "--pointwise" in page and all(
        f"<dt>{each}</dt>" in page for each in ("Kept", "Redrawn", "Assumed")
    )
    command = html.unescape(re.search("<pre><code>(.*?)</code>", page)[1])
    assert shlex.split(command) == json.loads((newcomb / "run.json").read_text())["command"]
    for image in re.findall(r'base64,([^"]*)', page):
        ElementTree.fromstring(base64.b64decode(image))


def test_it_never_says_that_a_model_passed(small, tmp_path):
    text = words(page_of(tmp_path, small))
    assert "No observed statistic lies in the outer 5%" in text and "never that it is right" in text
    assert not re.search(r"(?i)\b(pass(ed|es)?|good fit|fits well|adequate|valid|ok)\b", text)


def test_the_same_results_give_the_same_bytes(newcomb, tmp_path):
    copy = shutil.copytree(newcomb, tmp_path / "copy")
    done = run("report", copy, "--out", tmp_path / "other.html")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert (tmp_path / "other.html").read_text() == page_of(tmp_path, newcomb)


@pytest.mark.parametrize(("kind", "start"), [("svg", b"<?xml"), ("pdf", b"%PDF"), ("png", b"\x89PNG")])
def test_figure_files_are_the_same_when_written_again(small, tmp_path, kind, start):
    (path,) = yrep.report(small, figures=tmp_path / "new/figures", figure_format=kind)
    first = path.read_bytes()
    yrep.report(small, figures=path.parent, figure_format=kind)
    assert first.startswith(start) and path.read_bytes() == first and b"Date" not in first
    assert list(path.parent.iterdir()) == [path]


def test_labels_stay_text(rng, tmp_path):
    fit = fit_of(np.array([9.0, 9, 0, 0]), rng.normal(size=(90, 4)), data={"g": [ODD, ODD, "1. x", "1. x"]})
    result = yrep.posterior(fit, statistics={"m": "mean(y, by=g)"})
    page = page_of(tmp_path, result)
    assert "<script" not in page and f"in the group {ODD} is above" in words(page)
    *images, path = yrep.report(result, out=tmp_path / "my (report).md")
    rendered = MarkdownIt().enable("table").render(path.read_text())
    assert f"in the group {ODD} is above" in words(rendered)
    assert not re.search("<(script|a|em|code)\\b", rendered)
    assert re.findall('src="(.*?)"', rendered) == [
        f"my%20%28report%29_figures/{each.name}" for each in images
    ]


def test_a_command_survives_a_shell():
    arguments = ["a b", "it's", "$(x)", "two\nlines\x1b", "\\'\t"]
    line = "printf '%s\\0' " + " ".join(map(quoted, arguments))
    assert line.isprintable()
    printed = subprocess.run(["bash", "-c", line], capture_output=True, check=True).stdout
    assert printed.decode().split("\0")[:-1] == arguments


def test_only_an_earlier_report_is_replaced(newcomb, small, tmp_path):
    (tmp_path / "README.md").write_text("mine")
    with refused("did not write this"):
        yrep.report(small, out=tmp_path / "README.md")
    (tmp_path / "link.html").symlink_to(newcomb / "pvalues.csv")
    with refused("one of the results"):
        yrep.report(newcomb, out=tmp_path / "link.html")
    (tmp_path / "statistic-mean.svg").write_text("mine")
    with refused("did not write this"):
        yrep.report(small, out=tmp_path / "page.html", figures=tmp_path)
    with refused("cannot write"):
        yrep.report(small, out=tmp_path / "README.md/page.html", figures=tmp_path / "figures")
    assert sorted(each.name for each in tmp_path.rglob("*.*")) == [
        "README.md",
        "link.html",
        "statistic-mean.svg",
    ]
    assert (tmp_path / "README.md").read_text() == "mine"


def test_bad_input_is_refused(newcomb, tmp_path):
    out = tmp_path / "page.html"
    with refused("End it in .html or .md"):
        yrep.report(newcomb, out=tmp_path / "page.pdf")
    with refused("nowhere to go"):
        yrep.report(newcomb)
    with refused("no fit `other.nc`"):
        yrep.report(newcomb, out=out, fits=["other.nc"])
    newer = shutil.copytree(newcomb, tmp_path / "newer")
    record = json.loads((newer / "run.json").read_text())
    (newer / "run.json").write_text(json.dumps(record | {"format_version": 99}))
    for folder, message in ((tmp_path, "not a folder of results"), (newer, "Upgrade yrep")):
        done = run("report", folder, "--out", out)
        assert done.returncode == 2 and message in done.stderr and not out.exists()


def test_examples_of_the_first_release_are_drawn(newcomb, tmp_path):
    folder = shutil.copytree(newcomb, tmp_path / "old")
    with (
        netCDF4.Dataset(newcomb / "statistics.nc") as new,
        netCDF4.Dataset(folder / "statistics.nc", "w") as old,
    ):
        for source, target in ((new, old), (new["examples_1"], old.createGroup("examples_1"))):
            target.setncatts({key: source.getncattr(key) for key in source.ncattrs() if key != "design"})
            for name, dimension in source.dimensions.items():
                target.createDimension(name, len(dimension))
            for name, each in source.variables.items():
                if not name.startswith("column"):
                    target.createVariable(name, each.dtype, each.dimensions)[...] = np.asarray(each[...])
    assert {"Density of y", "y by record"} <= set(titles(page_of(tmp_path, folder)))


def wild(rng):
    replicates = np.exp(rng.normal(0, 250, (60, 30)).clip(max=709)) * rng.choice([-1, 1], (60, 30))
    replicates[:5], replicates[5:9] = np.inf, np.nan
    return fit_of(rng.normal(size=30), replicates, data={"x": rng.normal(size=30)})


AWKWARD = {
    "one record": lambda rng: fit_of([0.5], rng.normal(size=(30, 1))),
    "one draw": lambda rng: fit_of(rng.poisson(3, 30), rng.poisson(3, (1, 30)), data={"x": np.arange(30.0)}),
    "constant": lambda rng: fit_of(np.full(30, 2.5), np.full((30, 30), 1e9)),
    "undefined": lambda rng: fit_of(rng.normal(size=6), np.full((30, 6), np.nan)),
    "wild": wild,
}


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_fits_are_reported(name, rng, tmp_path):
    yrep.posterior(AWKWARD[name](rng), statistics=["sd", "max"], out=tmp_path / "out", pointwise=True)
    page = page_of(tmp_path, tmp_path / "out")
    assert {"sd", "max"} < set(titles(page))
    assert not re.search(r"\b(nan|None)\b", words(page) + " ".join(re.findall(r'alt="([^"]*)"', page)))


def test_a_prior_without_data_is_described(tmp_path):
    spec = {"model": "a ~ normal(0, 30)\ny ~ poisson(exp(a))"}
    yrep.prior(spec=spec, size=20, n_rep=100, statistics=["mean"], out=tmp_path / "out")
    page = page_of(tmp_path, tmp_path / "out")
    assert "no observed values to compare with" in page and "Rootogram of y" in titles(page)


def test_a_batch_draws_its_most_extreme_fits(rng, tmp_path, monkeypatch):
    monkeypatch.setattr("yrep.pages.report.MOST_FITS", 1)
    monkeypatch.chdir(tmp_path)
    for name, shift in {"a.nc": 0, "b.nc": 9, "c.nc": 0}.items():
        save(fit_of(np.zeros(4) + shift, rng.normal(size=(50, 4))), name)
    result = yrep.posterior("a.nc", "b.nc", "c.nc", "absent.nc", statistics=["mean"])
    page = page_of(tmp_path, result)
    assert "b.nc: the statistic mean is above that of all 50" in page and "Not checked: absent.nc" in page
    assert re.findall(r">(\w\.nc)</h2>", page) == ["b.nc"]
    assert re.findall(r">(\w\.nc)</h2>", page_of(tmp_path, result, fits=["c.nc"])) == ["c.nc"]


def test_many_records_and_groups_make_a_small_page(rng, tmp_path):
    n = 50_000
    fit = fit_of(rng.normal(size=n), rng.normal(size=(24, n)), data={"g": np.arange(n) % 500})
    yrep.posterior(fit, statistics={"m": "mean(y, by=g)"}, out=tmp_path / "out", pointwise=True)
    page = page_of(tmp_path, tmp_path / "out")
    assert (
        len(page) < 1_500_000 and "most extreme of 500 rows" in page and "Residuals of y by g" in titles(page)
    )


def test_a_full_page_says_so(newcomb, tmp_path, monkeypatch):
    monkeypatch.setattr(album, "MOST_BYTES", 1)
    page = page_of(tmp_path, newcomb)
    assert len(titles(page)) == 1 and "no room for more figures" in page


def test_held_out_results_are_compared_and_accounted_for(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("yrep.pages.report.MOST_FITS", 1)
    yrep.split(spec=SAMPLES / "grunfeld_firms.yaml", out="folds")
    for name, spec in {"linear": "grunfeld_firms.yaml", "cubic": "grunfeld_cubic.yaml"}.items():
        yrep.heldout(folds="folds", spec=SAMPLES / spec, out=name, n_rep=60, statistics=["mean"])
    page = page_of(tmp_path, "linear", "cubic")
    assert re.search("<li><span>(.*?) than cubic", page)[1] == "linear has a better log score"
    assert {"Differences in total log score", "invest in bins of value"} <= set(titles(page))
    assert all(f"<dt>{each}</dt>" in page for each in ("Training", "Withheld", "Allowed", "Not verified"))
    assert "The model is meant for firms outside the panel" in page

    monkeypatch.setattr(album, "MOST_FIGURES", 0)
    assert "The scores are not compared, since" in page_of(
        tmp_path, "linear", yrep.loo(SAMPLES / "newcomb.nc")
    )


def test_every_caption_says_what_its_figure_leaves_out(rng, tmp_path):
    replicates = rng.normal(size=(100, 4))
    replicates[:15, 0] = np.inf
    result = yrep.posterior(fit_of(rng.normal(size=4), replicates), statistics=["max", "mean"])
    captions = re.findall("<figcaption>(.*?)</figcaption>", page_of(tmp_path, result))
    assert all("infinite, are 15% of the replicates" in each for each in captions[:2])


def test_inspect_gives_json_of_chains_that_never_meet(rng):
    fit = fit_of([0.5], rng.normal(size=(2, 50, 1)), parameters={"a": np.repeat([[1.0], [2.0]], 50, 1)})
    assert '"r_hat": "inf"' in json.dumps(yrep.inspect(fit), allow_nan=False)


def test_markdown_says_once_under_each_figure_what_it_shows(rng, tmp_path):
    columns = {"x": rng.normal(size=60), "z": rng.normal(size=60)}
    fit = fit_of(rng.normal(size=60), rng.normal(size=(50, 60)), data=columns)
    yrep.report(yrep.posterior(fit, statistics=["sd"]), out=tmp_path / "r.md")
    first, second = re.findall(r"!\[y in bins of \w\]\(.*\)\n\n(.*)", (tmp_path / "r.md").read_text())
    assert all(re.match(r"\d of 9 binned quantiles", each) for each in (first, second))
    assert "Points that leave" in first and "Points that leave" not in second
