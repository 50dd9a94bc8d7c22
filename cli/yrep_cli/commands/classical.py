"""fixed and conditional."""

from typing import Any

import click

import yrep
from yrep_cli import options
from yrep_cli.running import run_check


@click.command(epilog=options.examples("yrep fixed sample_fits/melanoma.nc -s sample_fits/melanoma.yaml"))
@click.argument("fits", nargs=-1, metavar="[FIT]...")
@options.check
def fixed(**given: Any) -> int:
    """Compare the data with the model at specified parameters.

    Names that the spec's `parameters` leave out take the fit's posterior mean, a plug-in. Discrete data are
    enumerated where possible; --n-rep then counts only the replicates that are saved or drawn in a report.
    """
    return run_check(yrep.fixed, **given)


@click.command(epilog=options.examples("yrep conditional -s sample_fits/tea.yaml"))
@click.argument("fits", nargs=-1, metavar="[FIT]...")
@options.check
def conditional(**given: Any) -> int:
    """Compare the data with others, given a sufficient statistic.

    The spec's `conditional` says which: the total, the values or a regression. Data sets are enumerated where
    possible; --n-rep then counts only the replicates that are saved or drawn in a report.
    """
    return run_check(yrep.conditional, **given)
