"""loo."""

from typing import Any

import click

import yrep
from yrep_cli import options
from yrep_cli.running import run_scoring


@click.command(
    epilog=options.examples(
        "yrep loo sample_fits/newcomb.nc -o out",
        "yrep loo sample_fits/melanoma.nc -s sample_fits/melanoma.yaml",
    )
)
@click.argument("fits", nargs=-1, required=True, metavar="FIT...")
@click.option("--by", metavar="COLUMN", help="Leave out each group of this column, and score it jointly.")
@click.option("--refit", is_flag=True, help="Where Pareto k is too high, refit with the spec's `fit`.")
@options.check
def loo(**given: Any) -> int:
    """Score each record, or group, as if it had been left out."""
    return run_scoring(yrep.loo, **given, fail_below=None)


# It compares no statistics.
loo.params = [each for each in loo.params if each.name not in ("statistics", "fail_below", "save_replicates")]
