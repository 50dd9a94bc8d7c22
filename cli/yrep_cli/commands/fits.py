"""Commands that describe a fit or the spec."""

import json
from typing import Any

import click

import yrep
from yrep_cli import options
from yrep_cli.streams import write_data, write_result


@click.command(epilog=options.examples("yrep inspect sample_fits/eight_schools.nc"))
@click.argument("fit")
@options.inputs
@options.output_format("table", "json", help="Default: table.")
def inspect(output_format: str | None, **given: Any) -> None:
    """Show a fit's contents, convergence and possible checks."""
    report = yrep.inspect(**given)
    if output_format == "json":
        write_data(json.dumps(report, indent=2) + "\n")
    else:
        from yrep_cli.inspect_view import render

        write_result(render(report))


@click.command(epilog=options.examples("yrep init sample_fits/grunfeld.nc > checks.yaml"))
@click.argument("fit")
@options.inputs
@click.option("--formula", metavar="TEXT", help="Draft the model from this Bambi formula; needs --data.")
@click.option(
    "--family", metavar="NAME", help="The Bambi family that goes with --formula. Default: gaussian."
)
def init(**given: Any) -> None:
    """Print a starter spec suited to the outcome."""
    write_data(yrep.init(**given))


@click.command(epilog=options.examples("yrep schema > yrep.schema.json"))
def schema() -> None:
    """Print a JSON Schema of the spec, for editors."""
    write_data(json.dumps(yrep.schema(), indent=2) + "\n")
