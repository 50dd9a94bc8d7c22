"""posterior and prior."""

from typing import Any

import click

import yrep
from yrep_cli import options
from yrep_cli.running import run_check


@click.command(
    epilog=options.examples(
        "yrep posterior sample_fits/newcomb.nc --stat min --stat 'far=mean(y < 0)'",
        "yrep posterior sample_fits/grunfeld.nc -s sample_fits/grunfeld.yaml -o out",
    )
)
@click.argument("fits", nargs=-1, required=True, metavar="FIT...")
@click.option(
    "--calibrate", type=int, metavar="M", help="Refit M replicates with the spec's `fit`, for p_calibrated."
)
@options.check
def posterior(**given: Any) -> int:
    """Compare the data with a fit's posterior replicates."""
    return run_check(yrep.posterior, **given)


@click.command(epilog=options.examples("yrep prior sample_fits/newcomb.nc --stat sd --stat range"))
@click.argument("fits", nargs=-1, metavar="[FIT]...")
@click.option("--size", type=int, metavar="N", help="Without data, simulate this many records.")
@options.check
def prior(**given: Any) -> int:
    """Compare the data with prior replicates, stored or simulated."""
    return run_check(yrep.prior, **given)
