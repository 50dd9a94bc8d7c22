"""The group of commands."""

from collections import UserDict
from importlib import import_module
from typing import Any

import click

import yrep
from yrep_cli import options
from yrep_cli.streams import BAD_INPUT

_MODULES = {
    "bootstrap": "bootstrap",
    "bounds": "bounds",
    "compare": "compare",
    "conditional": "classical",
    "convert": "convert",
    "fixed": "classical",
    "heldout": "heldout",
    "init": "fits",
    "inspect": "fits",
    "loo": "loo",
    "merge": "merge",
    "posterior": "predictive",
    "prior": "predictive",
    "report": "report",
    "schema": "fits",
    "split": "split",
}


class _Commands(UserDict[str, Any]):
    """It holds each command's module, and loads only that of the command that is asked for."""

    def __getitem__(self, name: str) -> Any:
        return getattr(import_module(f"yrep_cli.commands.{self.data[name]}"), name)


@click.group(
    commands=_Commands(_MODULES),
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
