"""Bytes to text, for specs and tables."""

from yrep.errors import YrepError


def encoding_of(data: bytes) -> str | None:
    """None for what is not text."""
    # Loading the detector would be a tenth of a small run.
    if data.isascii() and b"\0" not in data:
        return "utf-8"
    import chardet

    # All of it: the first accent may be on the last line.
    return chardet.detect(data, max_bytes=len(data) + 1, exclude_encodings=["utf-7", "hz"])["encoding"]


def decoded(data: bytes, what: str, remedy: str, where: str) -> str:
    """The text, with every line ended by one line feed."""
    encoding = encoding_of(data)
    try:
        text = data.decode(encoding) if encoding else "\0"
    except UnicodeError:
        raise YrepError(f"is not valid {encoding} text throughout", remedy, where=where) from None
    if "\0" in text:
        raise YrepError(f"holds binary data, not {what}", remedy, where=where)
    # Python's csv module writes \r\r\n on Windows unless told otherwise.
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
