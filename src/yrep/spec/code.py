"""Loading the code that a spec names, with the user's consent."""

import os
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from yrep.errors import YrepError, located, suggestion
from yrep.spec.modules import look_beside, modules_beside
from yrep.spec.spec import Spec
from yrep.spec.statistics import Statistic
from yrep.spec.user_code import UserCode

Holder = TypeVar("Holder", Statistic, UserCode)


def holders(spec: Spec) -> list[Statistic | UserCode]:
    """Every part of the spec that can name code."""
    return [
        each for each in (*spec.statistics, spec.simulate, spec.fit) if isinstance(each, Statistic | UserCode)
    ]


def code_files(spec: Spec) -> list[Path]:
    """With the scripts that commands name, and the modules that a Python file imports from beside it."""
    files = [spec.folder / each.python.rpartition(":")[0] for each in holders(spec) if each.python]
    files += dict.fromkeys(path for file in dict.fromkeys(files) for path in modules_beside(file))
    words = (word for each in holders(spec) for word in getattr(each, "command", ()))
    return [*files, *filter(os.path.isfile, (spec.folder / word for word in words))]


class _Loaded:
    """A function of a user's file. It travels as its place, so a worker loads the file for itself."""

    def __init__(self, path: Path, name: str, module: Any) -> None:
        self._place = path.resolve(), name
        functions = {key: value for key, value in vars(module).items() if callable(value)}
        if name not in functions:
            raise YrepError(f"{path} has no function `{name}`", suggestion(name, functions, "It has"))
        self.__wrapped__ = functions[name]

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.__wrapped__(*arguments, **keywords)

    def __reduce__(self) -> tuple[Any, ...]:
        return _load_in_worker, self._place


def _load_in_worker(path: Path, name: str) -> _Loaded:
    return _Loaded(path, name, _import_once(path))


def with_code_loaded(spec: Spec, allow_code: bool, refits: bool = False) -> Spec:
    """The fitting step needs consent only from a command that `refits`."""
    modules: dict[Path, Any] = {}

    def loaded(holder: Holder) -> Holder:
        code = holder.python or " ".join(getattr(holder, "command", ()))
        if code and not allow_code:
            raise YrepError(
                f"the spec would run the code `{code}`",
                "If you trust it, add --allow-code (in Python, allow_code=True).",
                where=holder.where,
            )
        if not holder.python:
            return holder
        with located(holder.where):
            file, _, name = holder.python.rpartition(":")
            path = spec.folder / file
            module = modules[path] = modules.get(path) or _import(path)
            return replace(holder, function=_Loaded(path, name, module))

    statistics = tuple(loaded(each) for each in spec.statistics)
    fit = loaded(spec.fit) if refits and isinstance(spec.fit, UserCode) else spec.fit
    return replace(spec, statistics=statistics, simulate=spec.simulate and loaded(spec.simulate), fit=fit)


def _import(path: Path) -> Any:
    from importlib.util import module_from_spec, spec_from_file_location

    found = spec_from_file_location(f"yrep_user_{path.stem}", path)
    if not path.is_file() or not found or not found.loader:
        raise YrepError(f"there is no Python file {path}", "Give its path, relative to the spec.")
    module = sys.modules[found.name] = module_from_spec(found)
    look_beside(path)
    guarded(f"importing {path}", found.loader.exec_module, module)
    return module


_import_once = cache(_import)


def guarded(what: str, function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    try:
        # A stray print must not end up in the table.
        with redirect_stdout(sys.stderr):
            return function(*arguments, **keywords)
    except (Exception, SystemExit) as error:
        import traceback

        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = f" at {frame.filename}, line {frame.lineno}" if frame.filename != __file__ else ""
        raise YrepError(f"{what} raised {type(error).__name__}{place}: {error}", "Mend that code.") from error
