"""The arguments of every public function, checked against its annotations before any work starts."""

import inspect
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import wraps
from numbers import Integral, Real
from types import UnionType
from typing import Any, Union, Unpack, get_args, get_origin

import numpy as np

from yrep.errors import YrepError

# These take more forms than their annotations say, and are checked where they are read.
_CHECKED_LATER = ("statistics", "n_rep", "seed", "size", "max_memory")
# What passes for each type, and its name in a message.
_KINDS: dict[Any, tuple[Any, str]] = {
    str: (str, "text"),
    os.PathLike: (os.PathLike, "a path"),
    bool: (Integral | np.bool_, "True or False"),
    int: (Integral, "a whole number"),
    float: (Real, "a number"),
    tuple: (tuple | list, "a pair"),
    Sequence: (Iterable, "a list"),
    Mapping: (Mapping, "a mapping"),
    Callable: (Callable, "a function"),
}
_REMEDIES = {
    "results": "Give what a check returned, such as yrep.loo(fit), or the folder that it wrote with out=.",
    "model": 'Write the model as text, such as "y ~ normal(0, 1)", or give a spec.',
    "heldout.folds": 'Write the folds with yrep.split(..., out="folds"), and give folds="folds".',
}


def checked(function: Callable[..., Any]) -> Callable[..., Any]:
    signature, called = inspect.signature(function), function.__name__

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        for name, annotation, value in _given(signature.bind(*args, **kwargs), called):
            if name not in _CHECKED_LATER and not _fits(value, annotation):
                remedy = _REMEDIES.get(f"{called}.{name}") or _REMEDIES.get(name, f"See help(yrep.{called}).")
                found = repr(value) if isinstance(value, str | Real | None) else _described(value)
                raise YrepError(f"`{name}` takes {_wanted(annotation)}, not {found}", remedy, where=called)
        return function(*args, **kwargs)

    # Where pickle will find it.
    call.__module__ = "yrep"
    return call


def _given(bound: inspect.BoundArguments, called: str) -> Iterator[tuple[str, Any, Any]]:
    """The name, annotation and value of each argument. None leaves out an optional one."""
    for name, value in bound.arguments.items():
        parameter = bound.signature.parameters[name]
        if parameter.kind is parameter.VAR_POSITIONAL:
            if len(value) == 1 and isinstance(value[0], list | tuple | set | Iterator):
                remedy = f"Give each as an argument of its own, as in yrep.{called}(*{name})."
                raise YrepError(f"the {name} are in one {type(value[0]).__name__}", remedy, where=called)
            yield from ((name, parameter.annotation, each) for each in value)
        elif get_origin(parameter.annotation) is Unpack:
            known = get_args(parameter.annotation)[0].__annotations__
            yield from ((key, known.get(key, Any), each) for key, each in value.items() if each is not None)
        elif value is not None or parameter.default is parameter.empty:
            yield name, parameter.annotation, value


def _choices(annotation: Any) -> tuple[Any, ...]:
    return get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)


def _fits(value: Any, annotation: Any) -> bool:
    return any(choice is Any or _is_of(value, choice) for choice in _choices(annotation))


def _is_of(value: Any, annotation: Any) -> bool:
    kind, items = get_origin(annotation) or annotation, get_args(annotation)
    if not isinstance(value, _KINDS[kind][0] if kind in _KINDS else kind):
        return False
    if kind is Mapping:
        return all(_fits(each, items[1]) for each in value.values())
    # Looking into an iterator would use it up.
    if kind is Sequence and not isinstance(value, Iterator):
        is_named = isinstance(value, Mapping) or hasattr(value, "columns")
        return not is_named and all(_fits(each, items[0]) for each in value)
    return True


def _wanted(annotation: Any) -> str:
    kinds = [get_origin(choice) or choice for choice in _choices(annotation) if choice is not type(None)]
    *others, last = [_KINDS[kind][1] if kind in _KINDS else f"a {kind.__name__}" for kind in kinds]
    return f"{', '.join(others)} or {last}" if others else last


def _described(value: Any) -> str:
    name = type(value).__name__
    items = value.values() if type(value) is dict else value if type(value) in (list, tuple) else ()
    held = " and ".join(dict.fromkeys(type(each).__name__ for each in items))
    return f"{'an' if name[0] in 'aeioAEIO' else 'a'} {name}{held and f' of {held}'}"
