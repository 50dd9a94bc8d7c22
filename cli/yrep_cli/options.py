"""Options, defined once for every command that takes them. Their names are the library's keywords."""

from collections.abc import Callable
from functools import partial
from typing import Any

import click

Decorator = Callable[[Any], Any]


def _together(*options: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def examples(*commands: str) -> str:
    # \b keeps the paragraph from being wrapped.
    return "\b\nFor example, in a clone of the repository:\n" + "\n".join(f"  {each}" for each in commands)


def output_format(*names: str, help: str) -> Decorator:
    return click.option(
        "--format", "output_format", type=click.Choice(names, case_sensitive=False), help=help
    )


inputs = _together(
    click.option("--spec", "-s", metavar="FILE", help="A YAML spec; - reads standard input."),
    click.option(
        "--data",
        metavar="FILE",
        multiple=True,
        help="Columns that the fit lacks: CSV, TSV, Parquet, Stan JSON or NetCDF. Repeat for tables of groups.",
    ),
)

output = _together(
    click.option("--out", "-o", metavar="DIR", help="Write the tables, the arrays and run.json here."),
    output_format(
        "table", "csv", "tsv", "json", "markdown", help="Default: table on a terminal, csv in a pipe."
    ),
    click.option("--quiet", "-q", is_flag=True, help="No progress bar, and no messages but errors."),
)


def _fits_become_optional(context: click.Context, _: click.Parameter, path: str | None) -> str | None:
    if path is not None:
        for parameter in context.command.params:
            if isinstance(parameter, click.Argument) and parameter.required:
                parameter.required = False
                context.call_on_close(partial(setattr, parameter, "required", True))
    return path


batch = _together(
    click.option(
        "--from-file",
        metavar="LIST",
        is_eager=True,
        callback=_fits_become_optional,
        help="Also check the fits that this file lists, one on each line; - reads standard input.",
    ),
    click.option("--resume", is_flag=True, help="With --out, skip the fits that an earlier run has checked."),
    click.option(
        "--shard", metavar="I/N", help="Check every Nth fit, starting at the Ith. See `yrep merge`."
    ),
    click.option(
        "--jobs", "-j", type=int, metavar="N", help="Workers. Default: what the cores and the memory allow."
    ),
    click.option(
        "--max-memory", metavar="SIZE", help="The memory to keep within, such as 4G. Default: aim for 400 MB."
    ),
    click.option("--scheduler", metavar="ADDRESS", help="Do the work on this Dask scheduler's workers."),
)
check = _together(
    inputs,
    click.option(
        "--stat",
        "statistics",
        metavar="[NAME=]EXPR",
        multiple=True,
        callback=lambda _, __, given: given or None,
        help="A statistic, in place of the spec's. Repeat for more.",
    ),
    click.option(
        "--n-rep",
        type=int,
        metavar="N",
        help="Replicates, or draws to use. Default: every saved draw, or 1000.",
    ),
    click.option("--seed", type=int, metavar="N", help="The seed. Default: 0."),
    click.option("--save-replicates", is_flag=True, help="With --out, also write replicates.nc."),
    click.option("--pointwise", is_flag=True, help="Summarise each record, and test the calibration."),
    click.option(
        "--fail-below",
        type=float,
        metavar="P",
        help="Exit with status 1 if an adjusted p-value is below P, or a row is undefined.",
    ),
    click.option("--allow-code", is_flag=True, help="Let the spec run the code that it names."),
    output,
    batch,
)
