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
    """Compare a prediction and an observation that have error bounds."""
    result = yrep.bounds(**given, command=command_line())
    show(result, output_format, given["out"], quiet)
    columns = [result.bounds.column(name) for name in ("verdict", "name", "record")]
    apart, undecided = (
        [
            f"{name} {record}".strip()
            for verdict, name, record in zip(*columns, strict=True)
            if verdict == wanted
        ]
        for wanted in ("incompatible", "")
    )
    if undecided and not quiet:
        say(f"No verdict, since a value is missing or undefined: {listing(undecided)}")
    if apart and fail_incompatible and not quiet:
        say(f"Incompatible: {listing(apart)}")
    return GATE_TRIPPED if fail_incompatible and (apart or undecided) else 0
