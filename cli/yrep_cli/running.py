"""Running a check from the command line, and printing its result."""

import sys
from collections.abc import Callable
from typing import Any

import yrep
from yrep.errors import listing
from yrep_cli.progress import progress_bar
from yrep_cli.streams import BAD_INPUT, GATE_TRIPPED, report_error, say, write_data, write_result


def command_line() -> list[str]:
    return ["yrep", *sys.argv[1:]]


def show(result: "yrep.Result", output_format: str | None, out: str | None, quiet: bool) -> None:
    """A readable view on a terminal, and the main table in a pipe."""
    output_format = output_format or ("table" if sys.stdout.isatty() else "csv")
    if output_format == "table":
        from yrep_cli.views import render

        write_result(render(result))
    else:
        write_data(result.main.formatted(output_format))
    if out is not None and not quiet and sys.stdout.isatty():
        say(f"Wrote the results to {out}")


def run_check(
    run: Callable[..., "yrep.Result"],
    fits: tuple[str, ...],
    output_format: str | None,
    quiet: bool,
    **given: Any,
) -> int:
    with progress_bar(shown=sys.stderr.isatty() and not quiet) as progress:
        result = run(*fits, **given, progress=progress, command=command_line())
    show(result, output_format, given["out"], quiet)
    for fit in result.fits:
        if fit.tripped and not quiet:
            names = (f"{row['statistic']} {row['group']}".strip() for row in fit.tripped)
            say(f"{fit.fit}: adjusted p-value below {given['fail_below']:g}, or undefined: {listing(names)}")
    for failure in result.failures:
        report_error(failure)
    return BAD_INPUT if result.failures else GATE_TRIPPED if result.tripped else 0
