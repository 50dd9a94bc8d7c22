"""The modules that lie beside a user's Python file."""

import os
import sys
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path

_folders: list[str] = []


def look_beside(file: Path) -> None:
    """Let the file import its neighbours, now or when its functions run, and not another spec's of the same name."""
    home = os.path.realpath(file.parent)
    own = {path.relative_to(file.parent).parts[0].removesuffix(".py") for path in _named(file)}
    for other in set(_folders) - {home}:
        for name, _ in _loaded_from(other):
            if name.partition(".")[0] in own:
                del sys.modules[name]
    # Behind the installed packages, which it must not hide, and ahead of the folders of earlier specs.
    if home in _folders or home not in sys.path:
        sys.path[:] = [each for each in sys.path if each not in _folders]
        _folders[:] = dict.fromkeys([home, *_folders])
        sys.path += _folders


def modules_beside(file: Path) -> list[Path]:
    """Those that it has imported, and those that its functions will."""
    home = os.path.realpath(file.parent)
    loaded = (file.parent / os.path.relpath(path, home) for _, path in _loaded_from(home))
    return sorted({*loaded, *_named(file)})


def _loaded_from(home: str) -> Iterator[tuple[str, str]]:
    for name, module in sys.modules.copy().items():
        file = getattr(module, "__dict__", {}).get("__file__")
        top = f"{home}{os.sep}{name.partition('.')[0]}"
        if isinstance(file, str) and (file == f"{top}.py" or file.startswith(top + os.sep)):
            yield name, file


def _named(file: Path) -> list[Path]:
    """By an import statement anywhere in the file, or in a module so named."""
    found = [file]
    for source in found:
        for module in _imports(source, file.parent):
            paths = filter(os.path.isfile, (Path(f"{module}.py"), module / "__init__.py"))
            found += [path for path in paths if path not in found]
    return found[1:]


def _imports(source: Path, home: Path) -> Iterator[Path]:
    """Where each module or package that it names would be, without a suffix."""
    import ast

    try:
        tree = ast.parse(source.read_bytes() if source.is_file() else b"")
    except (OSError, SyntaxError, ValueError, RecursionError):
        return  # Importing it will say what is wrong.
    packages = source.relative_to(home).parts[:-1]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            level, module = getattr(node, "level", 0), getattr(node, "module", None) or ""
            start = packages[: len(packages) - level + 1] if level else ()
            for alias in node.names:
                parts = filter(None, [*start, *module.split("."), *alias.name.split(".")])
                yield from (home / each for each in accumulate(parts, os.path.join))
