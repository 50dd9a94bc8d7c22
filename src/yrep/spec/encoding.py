"""Bytes to text, for specs and tables."""

import io
import re
from collections.abc import Iterator

from yrep.errors import YrepError
from yrep.language.spelling import printable, visible

# A table has too few words to tell code pages apart: offered others, chardet takes Western tables for them.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_NOT_TEXT = {
    b"PK\3\4": "a workbook, a document or another zip archive",
    b"\xd0\xcf\x11\xe0": "an old workbook or document",
    b"{\\rtf": "rich text",
    b"version https://git-lfs": "a Git LFS pointer",
}
_FENCE = re.compile(r"^```\w* *$", re.MULTILINE)
_AT_ONCE = 1 << 17


def encoding_of(data: bytes, where: str) -> str | None:
    """None for what is not text."""
    # Loading chardet's models takes 0.1 s, a third of a small run.
    if data.isascii() and b"\0" not in data:
        return "utf-8"
    import logging

    import chardet

    encoding = chardet.detect(data, max_bytes=len(data), include_encodings=_ENCODINGS)["encoding"]
    if encoding == "Windows-1252":
        message = (
            "%s is not Unicode, so it is read as Windows-1252. If its text is garbled, save it as UTF-8."
        )
        logging.getLogger("yrep").warning(message, printable(where))
    return encoding


def decoded(data: bytes, what: str, remedy: str, where: str) -> str:
    """The text, with every line ended by one line feed, and without what copying and pasting adds."""
    return "".join(decoded_stretches(data, what, remedy, where))


def decoded_stretches(data: bytes, what: str, remedy: str, where: str) -> Iterator[str]:
    """The same text, some whole lines at a time."""
    for signature, found in _NOT_TEXT.items():
        if data.startswith(signature):
            raise YrepError(f"this is {found}, not {what}", remedy, where=where)
    encoding = encoding_of(data, where)
    file, is_text = io.TextIOWrapper(io.BytesIO(data), encoding or "ascii", newline="\n"), bool(encoding)
    try:
        while encoding and (text := file.read(_AT_ONCE) + file.readline()):
            is_text &= "\0" not in text
            yield _tidied(text)
    except UnicodeError:
        raise YrepError(f"is not valid {encoding} text throughout", remedy, where=where) from None
    if not is_text:
        raise YrepError(f"holds binary data, not {what}", remedy, where=where)


def _tidied(text: str) -> str:
    if "\r" in text:
        # Python's csv module writes \r\r\n on Windows unless told otherwise.
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    # DOS ends a file with Ctrl-Z.
    return visible(_FENCE.sub("", text) if "```" in text else text).removesuffix("\x1a")
