"""Writing a report's files: each whole or not at all, and over nothing but an earlier report's."""

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from yrep.errors import YrepError
from yrep.figures.chart import SIGNATURE

# A PDF has its signature near the end, and the other formats near the start.
_EXAMINED = 16_384


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError) as error:
        problem = f"cannot write the report: {getattr(error, 'strerror', None) or error}"
        raise YrepError(
            problem, "Choose a place that can be written to and has room.", where=str(path)
        ) from None


def check_replaceable(path: Path, protected: Collection[Path]) -> None:
    with _writing(path):
        if path.resolve() in protected:
            raise YrepError(
                "this file is one of the results, or an input of theirs",
                "Choose another name.",
                where=str(path),
            )
        if path.exists() and not (path.is_file() and _is_ours(path)):
            remedy = "Move it away, or choose another name."
            raise YrepError("yrep report did not write this, so will not replace it", remedy, where=str(path))


def _is_ours(path: Path) -> bool:
    """An empty file, as mktemp makes, has nothing to lose."""
    with path.open("rb") as file:
        start = file.read(_EXAMINED)
        file.seek(max(0, path.stat().st_size - _EXAMINED))
        return not start or SIGNATURE.encode() in start + file.read()


def write_all(files: Mapping[Path, bytes], protected: Collection[Path]) -> None:
    """None is moved into place until all are written, and the last comes last."""
    for path in files:
        check_replaceable(path, protected)
    staged: dict[Path, Path] = {}
    try:
        for path, content in files.items():
            with _writing(path):
                target = path.resolve()
                target.parent.mkdir(parents=True, exist_ok=True)
                staged[target] = target.with_name(f".yrep-{os.urandom(6).hex()}.part")
                with staged[target].open("xb") as file:
                    file.write(content)
                    file.flush()
                    os.fsync(file.fileno())
        for target, part in staged.items():
            with _writing(target):
                part.replace(target)
    finally:
        for part in filter(os.path.lexists, staged.values()):
            part.unlink()
