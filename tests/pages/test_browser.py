"""The page in headless Chromium. With YREP_REQUIRE_BROWSER set, as in CI, these are never skipped."""

import os
import shutil

import numpy as np
import pytest

import yrep
from fits import SAMPLES, fit_of

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
OVERFLOWING = """() => [...document.querySelectorAll("main *")]
    .filter(each => !each.closest("table") && each.getBoundingClientRect().right > innerWidth + 0.5)
    .map(each => each.tagName)"""
CLIPPED = """() => {
    const frame = document.querySelector("svg").getBoundingClientRect();
    return [...document.querySelectorAll("text")].filter(each => {
        const box = each.getBoundingClientRect();
        return box.left < frame.left - 1 || box.right > frame.right + 1 || box.bottom > frame.bottom + 1;
    }).map(each => each.textContent);
}"""


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        (pytest.fail if os.environ.get("YREP_REQUIRE_BROWSER") else pytest.skip)("no Chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        # Chromium does not start as root with its sandbox.
        sandbox = os.geteuid() != 0
        yield playwright.chromium.launch(executable_path=path, args=QUIET, chromium_sandbox=sandbox)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """The figures, then the page."""
    folder, rng = tmp_path_factory.mktemp("report"), np.random.default_rng(1)
    group = np.array(["<img src=x onerror=alert(1)>", "W" * 300, "漢字 $x$"] * 10)
    fit = fit_of(rng.normal(1e9, 3, 30), rng.normal(1e9, 1, (100, 30)), data={"g": group})
    statistics = {"long_" * 30: "sd(y, by=g)", "max": "max(y)"}
    yrep.posterior(fit, statistics=statistics, spec={"plots": {"facets": "g"}}, out=folder / "odd")
    yrep.loo(SAMPLES / "eight_schools.nc", out=folder / "loo")
    ranges = yrep.bounds(SAMPLES / "light_bounds.yaml")
    return yrep.report(
        folder / "odd", folder / "loo", ranges, out=folder / "page.html", figures=folder / "figures"
    )


@pytest.mark.parametrize(("width", "media"), [(320, "screen"), (1400, "screen"), (720, "print")])
def test_the_page_stands_alone_and_fits(browser, files, width, media):
    page, address = browser.new_page(viewport={"width": width, "height": 800}), files[-1].as_uri()
    problems, requests = [], []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda found: problems.append(found))
    page.on("request", lambda request: requests.append(request.url))
    page.emulate_media(media=media)
    page.goto(address)
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert problems == []
    assert [url for url in requests if not url.startswith("data:")] == [address]
    assert page.evaluate(OVERFLOWING) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    images = page.evaluate(
        "[...document.images].map(each => [each.naturalWidth, each.width, each.alt.length])"
    )
    assert len(images) == len(files) - 1
    assert (np.array(images) > [0, 280, 20]).all()


def test_no_text_runs_off_a_figure(browser, files):
    page = browser.new_page()
    for path in files[:-1]:
        page.goto(path.as_uri())
        assert page.evaluate(CLIPPED) == [], path.name
