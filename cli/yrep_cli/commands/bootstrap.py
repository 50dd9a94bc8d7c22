"""bootstrap."""

from typing import Any

import click

import yrep
from yrep_cli import options
from yrep_cli.running import run_check


@click.command(
    epilog=options.examples("yrep bootstrap sample_fits/newcomb.nc -s sample_fits/newcomb_refit.yaml")
)
@click.argument("fits", nargs=-1, metavar="[FIT]...")
@options.check
def bootstrap(**given: Any) -> int:
    """Compare the data with simulated data sets, each one refitted."""
    return run_check(yrep.bootstrap, **given)
