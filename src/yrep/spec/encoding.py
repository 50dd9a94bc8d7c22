"""Bytes to text, for specs and tables."""

import io
import re
from itertools import islice

from yrep.errors import YrepError
from yrep.language.spelling import visible

# Given more code pages, chardet takes a Western table with one accent for Polish or Thai.
_ENCODINGS = "utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 cp1252 cp1251 cp1254 cp932 cp949 gb18030"
_NOT_TEXT = {
    b"PK\3\4": "a workbook, a document or another zip archive",
    b"\xd0\xcf\x11\xe0": "an old workbook or document",
    b"{\\rtf": "rich text",
    b"version https://git-lfs": "a Git LFS pointer",
}
_FENCE = re.compile(r"^```\w* *$", re.MULTILINE)


def encoding_of(data: bytes) -> str | None:
    """None for what is not text."""
    # Among digits and names in English, the few words that tell the code page would be lost.
    lines = b"".join(islice((line for line in io.BytesIO(data) if not line.isascii()), 1000))
    words = dict.fromkeys(word for word in re.findall(rb'[^\s,;"()]+', lines) if not word.isascii())
    if not (sample := data if b"\0" in data else b"".join(word + b" " for word in words)):
        return "utf-8"
    import chardet

    return chardet.detect(sample, include_encodings=_ENCODINGS.split())["encoding"]


def decoded(data: bytes, what: str, remedy: str, where: str) -> str:
    """The text, with every line ended by one line feed, and without what copying and pasting adds."""
    for signature, found in _NOT_TEXT.items():
        if data.startswith(signature):
            raise YrepError(f"this is {found}, not {what}", remedy, where=where)
    encoding = encoding_of(data)
    try:
        text = data.decode(encoding) if encoding else "\0"
    except UnicodeError:
        raise YrepError(f"is not valid {encoding} text throughout", remedy, where=where) from None
    if "\0" in text:
        raise YrepError(f"holds binary data, not {what}", remedy, where=where)
    if "\r" in text:
        # Python's csv module writes \r\r\n on Windows unless told otherwise.
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    # DOS ends a file with Ctrl-Z.
    return visible(_FENCE.sub("", text) if "```" in text else text).removesuffix("\x1a")
