"""Running a check from the command line, and printing its result."""

import codecs
import os
import sys
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import yrep
from yrep.errors import YrepError, listing, unreadable
from yrep_cli.progress import progress_bar
from yrep_cli.streams import BAD_INPUT, GATE_TRIPPED, report_error, say, write_data, write_result


def command_line() -> list[str]:
    return ["yrep", *sys.argv[1:]]


def _format(chosen: str | None) -> str:
    """A readable view on a terminal, and the main table in a pipe."""
    return chosen or ("table" if sys.stdout.isatty() else "csv")


def show(result: "yrep.Result", output_format: str | None, out: str | None, quiet: bool) -> None:
    output_format = _format(output_format)
    if output_format == "table":
        from yrep_cli.views import render

        write_result(render(result))
    else:
        for piece in result.main.pieces(output_format):
            write_data(piece)
    if out is not None and not quiet and sys.stdout.isatty():
        say(f"Wrote the results to {out}")


def run_check(
    run: Callable[..., "yrep.Result"],
    fits: tuple[str, ...],
    output_format: str | None,
    quiet: bool,
    from_file: str | None = None,
    **given: Any,
) -> int:
    if from_file is not None:
        if from_file == "-" == given.get("spec"):
            raise YrepError("--from-file and --spec cannot both read standard input", "Give one as a file.")
        fits = (*fits, *_listed_fits(from_file))
    if quiet:
        import logging

        logging.disable(logging.WARNING)
    with progress_bar(shown=sys.stderr.isatty() and not quiet) as progress:
        result = run(*fits, **given, progress=progress, command=command_line())
    show(result, output_format, given["out"], quiet)
    return exit_status(result, given["fail_below"], quiet)


def run_scoring(run: Callable[..., "yrep.Result"], pointwise: bool, **given: Any) -> int:
    """A view shows more than the scores. A pipe gets those alone, so the rest need not be computed."""
    return run_check(run, pointwise=pointwise or _format(given["output_format"]) == "table", **given)


def exit_status(result: "yrep.Result", fail_below: float | None, quiet: bool) -> int:
    """It also says what tripped the gate, and what could not be checked."""
    for fit in result.fits:
        if fit.tripped and not quiet:
            names = (f"{row['statistic']} {row['group']}".strip() for row in fit.tripped)
            say(f"{fit.fit}: adjusted p-value below {fail_below:g}, or undefined: {listing(names)}")
    for failure in result.failures:
        report_error(failure)
    return BAD_INPUT if result.failures else GATE_TRIPPED if result.tripped else 0


def _listed_fits(path: str) -> list[str]:
    """One path on each line, or between the NULs of `find -print0`."""
    with unreadable(path), nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb") as file:
        head = file.read(8)
        if head.startswith((b"\x89HDF", b"CDF\1", b"CDF\2", b"CDF\5")):
            raise YrepError("this is a fit, not a list of fits", "Give it without --from-file.", where=path)
        content = head + file.read()
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        content = content.decode("utf-16", "replace").encode()
    content = content.removeprefix(codecs.BOM_UTF8)
    lines = content.split(b"\0") if b"\0" in content else content.splitlines()
    if not (fits := [os.fsdecode(line) for line in lines if line.strip()]):
        raise YrepError("the list names no fit", "Write one path on each line.", where=f"--from-file {path}")
    return fits
