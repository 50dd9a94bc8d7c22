"""The group of commands."""

import click

import yrep
from yrep_cli import options
from yrep_cli.commands import (
    bootstrap,
    bounds,
    classical,
    compare,
    convert,
    fits,
    heldout,
    loo,
    merge,
    predictive,
    report,
    split,
)
from yrep_cli.streams import BAD_INPUT

_MODULES = (
    predictive,
    fits,
    heldout,
    loo,
    split,
    compare,
    classical,
    bootstrap,
    bounds,
    report,
    merge,
    convert,
)


@click.group(
    commands=[command for module in _MODULES for command in module.COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog=options.examples("yrep posterior sample_fits/newcomb.nc"),
)
@click.version_option(yrep.__version__, message="yrep %(version)s")
def app() -> None:
    """Can a fitted model reproduce its data? Predictive checks of fits that ArviZ saved in NetCDF.

    Exit status: 0 done; 1 a gate that you asked for tripped; 2 bad usage, spec or data.
    """


def run() -> int:
    """Parse the arguments and run the command. Click's own ending would exit with 1, a gate's status."""
    try:
        return int(app.main(prog_name="yrep", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        return BAD_INPUT
    except click.Abort:
        raise KeyboardInterrupt from None
