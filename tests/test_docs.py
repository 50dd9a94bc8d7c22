import re

import pytest

import manual
from yrep_cli.app import app


@pytest.mark.parametrize("page", manual.PAGES, ids=lambda page: page.name)
def test_the_commands_run_and_the_page_is_current(page, tmp_path):
    compared = manual.without_output if page.name in manual.SIMULATED else str
    fresh = manual.refreshed(page, manual.workspace(tmp_path))
    assert compared(fresh) == compared(page.read_text()), "run `make docs`"


@pytest.mark.parametrize("page", manual.PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists()
        headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-").lower() for h in headings]


@pytest.mark.parametrize("name", ["", *app.commands])
def test_each_help_has_an_example_that_runs(name, tmp_path):
    folder = manual.workspace(tmp_path)
    examples = re.findall(r"^ +(yrep .*)", manual.shell(f"yrep {name} --help | cat", folder), re.MULTILINE)
    assert examples
    for example in examples:
        manual.shell(example, folder)
