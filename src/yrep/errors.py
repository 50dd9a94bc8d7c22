"""The one exception that yrep raises for bad usage, specs and data."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice


class YrepError(Exception):
    """Bad input: what was found, what to do about it, and where it is."""

    def __init__(self, problem: str, remedy: str = "", *, where: str = "", excerpt: str = "") -> None:
        super().__init__(problem)
        self.problem = problem
        self.remedy = remedy
        self.where = where
        self.excerpt = excerpt
        # When no fit of a batch can be checked, the errors of the fits after the first.
        self.others: list[YrepError] = []

    def __str__(self) -> str:
        headline = f"{self.where}: {self.problem}" if self.where else self.problem
        return "\n".join(filter(None, [headline, self.excerpt, self.remedy]))


class RunError(YrepError):
    """What ends a whole batch, since it is the fault of no one fit."""


class WriteError(OSError):
    """A result cannot be written. It too ends a batch."""


class NotLoaded(YrepError):
    """A fresh process cannot import a function that it was sent."""


@contextmanager
def located(where: str, excerpt: str = "") -> Iterator[None]:
    """Give a place to the errors raised inside that have none yet."""
    try:
        yield
    except YrepError as error:
        if not error.where:
            error.where, error.excerpt = where, excerpt
        raise


def listing(items: Iterable[object], most: int = 8) -> str:
    """A short list for a message."""
    return _listed(iter(items), most)[0]


def _listed(items: Iterator[object], most: int) -> tuple[str, int]:
    """With their number. There may be millions, so those left out are only counted."""
    texts = [str(item) for item in islice(items, most)]
    more = f" and {n_more} more" if (n_more := sum(1 for _ in items)) else ""
    return ", ".join(texts) + more if texts else "none", len(texts) + n_more


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def naming(noun: str, labels: Iterable[object], most: int = 4) -> str:
    """As in "record 2" and "2 records (2, 5)": a label alone could be read as a count."""
    shown, count = _listed(iter(labels), most)
    return f"{noun} {shown}" if count == 1 else f"{counted(count, noun)} ({shown})"


def suggestion(name: str, known: Iterable[str], heading: str, most: int = 12) -> str:
    """Name the known word nearest to a wrong one, then the known words."""
    from difflib import get_close_matches

    folded = {word.casefold(): word for word in known}
    nearest = get_close_matches(name.casefold(), folded, n=1)
    guess = f"Did you mean `{folded[nearest[0]]}`? " if nearest else ""
    return f"{guess}{heading}: {listing(folded.values(), most)}."


@contextmanager
def unreadable(path: object) -> Iterator[None]:
    """Report a file that the operating system will not open."""
    try:
        yield
    except OSError as error:
        problem = f"cannot read this file: {(error.strerror or str(error)).lower()}"
        raise YrepError(problem, "Check the path.", where=str(path)) from None
