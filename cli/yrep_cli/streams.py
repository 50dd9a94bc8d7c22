"""Standard output and standard error."""

import os
import sys

from yrep.errors import YrepError
from yrep.language.spelling import printable

GATE_TRIPPED, BAD_INPUT = 1, 2


def write_result(text: str) -> None:
    encoding = sys.stdout.encoding if sys.stdout.isatty() else "utf-8"
    try:
        sys.stdout.buffer.write(text.encode(encoding, "backslashreplace"))
        sys.stdout.buffer.flush()
    except OSError as error:
        # Python flushes once more at exit, and would complain again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise YrepError(
                f"cannot write to standard output: {error.strerror}", "Make room for it."
            ) from None


def write_data(text: str) -> None:
    """CSV and its kin go to a pipe as they are, and to a terminal without control characters."""
    if sys.stdout.isatty():
        text = "\n".join("\t".join(map(printable, line.split("\t"))) for line in text.split("\n"))
    write_result(text)


def say(message: str) -> None:
    print(printable(message), file=sys.stderr)


def report_error(error: YrepError) -> None:
    import shutil
    import textwrap

    width = shutil.get_terminal_size().columns - 1 if sys.stderr.isatty() else sys.maxsize

    wrapper = textwrap.TextWrapper(
        width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )

    def paragraph(text: str, indent: str) -> None:
        for line in wrapper.wrap(indent + printable(text)):
            say(line)

    for each in (error, *error.others):
        paragraph(f"error: {each.where}: {each.problem}" if each.where else f"error: {each.problem}", "")
        for line in each.excerpt.splitlines():
            say(line)
        paragraph(each.remedy, "  ")
