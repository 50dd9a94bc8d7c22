"""compare."""

import click

import yrep
from yrep_cli import options
from yrep_cli.running import command_line, show
from yrep_cli.streams import say


@click.command(
    epilog=options.examples(
        "yrep split -s sample_fits/grunfeld_firms.yaml -o folds",
        "yrep heldout --folds folds -s sample_fits/grunfeld_firms.yaml -o linear",
        "yrep heldout --folds folds -s sample_fits/grunfeld_cubic.yaml -o cubic",
        "yrep compare linear cubic",
    )
)
@click.argument("results", nargs=-1, required=True, metavar="RESULT...")
@options.output
def compare(results: tuple[str, ...], out: str | None, output_format: str | None, quiet: bool) -> None:
    """Compare models by their scores on the same withheld records.

    Each RESULT is a folder that loo or heldout wrote with --out.
    """
    result = yrep.compare(*results, out=out, command=command_line())
    show(result, output_format, out, quiet)
    for note in () if quiet else result.fits[0].notes:
        say(f"Note: {note}")
