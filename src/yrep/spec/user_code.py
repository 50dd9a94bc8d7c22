"""A Python function or a command that a spec names."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from yrep.spec.document import PYTHON_NAME_SCHEMA, Entry
from yrep.spec.forms import Form

CODE_SCHEMA = {
    "type": "object",
    "properties": {"python": PYTHON_NAME_SCHEMA, "command": {"type": "array"}},
    "minProperties": 1,
    "maxProperties": 1,
    "additionalProperties": False,
}


@dataclass(frozen=True)
class UserCode:
    where: str
    python: str | None = None
    function: Callable[..., Any] | None = None
    command: tuple[str, ...] = ()


def read_code(function: str, command: str, entry: Entry) -> UserCode:
    """`function` and `command` are examples for messages."""
    if callable(entry.content):
        return UserCode(entry.where, function=entry.content)
    if not isinstance(entry.content, dict) or list(entry.content) not in (["python"], ["command"]):
        entry.refuse("`python` or `command`", f"On the next line, indented, write `python: {function}`.")
    ((key, value),) = entry.content.items()
    if key == "python":
        if callable(value.content):
            return UserCode(value.where, function=value.content)
        return UserCode(value.where, python=value.python_name(function))
    words = value.plain()
    if not words or not isinstance(words, list) or not all(isinstance(w, str) for w in words) or not words[0]:
        value.refuse("a list of arguments", f"No shell is used: write {command}, with braces in quotes.")
    return UserCode(value.where, command=tuple(words))


SIMULATE = Form(
    "`python` or `command`",
    CODE_SCHEMA,
    partial(read_code, "ode.py:simulate", '[Rscript, sim.R, "{parameters}", "{out}"]'),
)
