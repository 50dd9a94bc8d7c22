"""report."""

import sys
from typing import Any

import click

import yrep
from yrep.errors import counted
from yrep_cli import options
from yrep_cli.streams import say


@click.command(
    epilog=options.examples(
        "yrep posterior sample_fits/newcomb.nc --pointwise --out newcomb",
        "yrep report newcomb --out newcomb.html",
    )
)
@click.argument("results", nargs=-1, required=True, metavar="RESULT...")
@click.option(
    "--out", "-o", metavar="FILE", help="NAME.html for one page, or NAME.md or NAME.qmd with image files."
)
@click.option("--figures", metavar="DIR", help="Write each figure to a file in this folder.")
@click.option(
    "--figure-format",
    type=click.Choice(["svg", "pdf", "png"], case_sensitive=False),
    help="Default: png for Markdown, else svg.",
)
@click.option(
    "--fit",
    "fits",
    metavar="NAME",
    multiple=True,
    help="Of a batch, draw this fit in full. Repeat for more. Default: the four most extreme.",
)
@click.option("--quiet", "-q", is_flag=True, help="No messages but errors.")
def report(results: tuple[str, ...], quiet: bool, **given: Any) -> None:
    """Write a page of findings, figures and tables from results."""
    written = yrep.report(*results, **given)
    if not quiet and sys.stdout.isatty():
        page = [given["out"]] if given["out"] else []
        images = (
            [f"{counted(len(written) - len(page), 'figure')} in {written[0].parent}"]
            if written[len(page) :]
            else []
        )
        say(f"Wrote {' and '.join(page + images) or 'nothing: these results have no figures'}")
