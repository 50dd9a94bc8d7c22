"""bounds."""

from typing import Any

import click

import yrep
from yrep.errors import listing
from yrep_cli import options
from yrep_cli.running import command_line, show
from yrep_cli.streams import GATE_TRIPPED, say


@click.command(epilog=options.examples("yrep bounds -s sample_fits/light_bounds.yaml"))
@options.inputs
@click.option(
    "--fail-incompatible",
    is_flag=True,
    help="Exit with status 1 if any ranges are disjoint, or a missing value leaves that open.",
)
@options.output
def bounds(fail_incompatible: bool, output_format: str | None, quiet: bool, **given: Any) -> int:
    """Compare predictions and observations within error bounds."""
    result = yrep.bounds(**given, command=command_line())
    show(result, output_format, given["out"], quiet)
    apart = _named(result.bounds, "incompatible") if fail_incompatible else []
    undecided = _named(result.bounds, "")
    if undecided and not quiet:
        say(f"No verdict, since a value is missing or undefined: {listing(undecided)}")
    if apart and not quiet:
        say(f"Incompatible: {listing(apart)}")
    return GATE_TRIPPED if fail_incompatible and (apart or undecided) else 0


def _named(table: Any, verdict: str) -> list[str]:
    rows = table.take([i for i, each in enumerate(table.column("verdict")) if each == verdict])
    return [f"{row['name']} {row['record']}".strip() for row in rows]
