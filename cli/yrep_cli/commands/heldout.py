"""heldout."""

from typing import Any

import click

import yrep
from yrep_cli import options
from yrep_cli.running import run_scoring


@click.command(
    epilog=options.examples(
        "yrep split -s sample_fits/grunfeld_firms.yaml -o folds",
        "yrep heldout --folds folds -s sample_fits/grunfeld_firms.yaml",
    )
)
@click.argument("fits", nargs=-1, metavar="[FIT]...")
@click.option("--test", metavar="FILE", help="The withheld records, with their outcomes.")
@click.option("--folds", metavar="DIR", help="In place of FIT and --test, the folds that `yrep split` wrote.")
@options.check
def heldout(**given: Any) -> int:
    """Check and score a forecast of withheld records."""
    return run_scoring(yrep.heldout, **given)
