"""split."""

import sys
from typing import Any

import click

import yrep
from yrep_cli import options
from yrep_cli.streams import say, write_data, write_result


@click.command(
    epilog=options.examples("yrep split sample_fits/grunfeld.csv -s sample_fits/grunfeld_firms.yaml -o folds")
)
@click.argument("table", metavar="[DATA]", required=False)
@click.option(
    "--data", metavar="FILE", multiple=True, help="DATA, as other commands take it: the first is split."
)
@click.option("--spec", "-s", metavar="FILE", help="A YAML spec with `heldout:`; - reads standard input.")
@click.option("--out", "-o", metavar="DIR", required=True, help="Write DIR/1/train.csv, DIR/1/test.csv...")
@click.option("--folds", type=int, metavar="K", help="The number of folds. Default: the spec's, or 5.")
@click.option("--seed", type=int, metavar="N", help="The seed. Default: 0.")
@options.output_format(
    "table", "csv", "tsv", "json", "markdown", help="Default: table on a terminal, csv in a pipe."
)
@click.option("--quiet", "-q", is_flag=True, help="No messages but errors.")
def split(
    table: str | None, data: tuple[str, ...], output_format: str | None, quiet: bool, **given: Any
) -> None:
    """Split a table into folds: by record, by group or in time.

    DATA defaults to the spec's first data file.
    """
    if table and data:
        raise click.UsageError("Give the table once: as DATA, or with --data.")
    made = yrep.split(data[0] if data else table, **given)
    output_format = output_format or ("table" if sys.stdout.isatty() else "csv")
    if output_format == "table":
        from yrep_cli.grid import draw_grid
        from yrep_cli.screen import Screen

        screen, columns = Screen(), made.table.columns
        rows = [[str(cell) for cell in row.values()] for row in made.table]
        draw_grid(screen, [name.replace("_", " ") for name in columns], rows, left=["fold", "withheld"])
        write_result(screen.text())
    else:
        write_data(made.table.formatted(output_format))
    for note in () if quiet else made.notes:
        say(f"Note: {note}")
