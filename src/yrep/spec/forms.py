"""The types of value that keys take, and sections of keys."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from yrep.errors import YrepError, suggestion
from yrep.language.syntax import Expression, parse
from yrep.spec.document import Entry


@dataclass(frozen=True)
class Form:
    """A type of value: its name in the manual, its JSON Schema and its reader."""

    title: str
    schema: dict[str, Any]
    read: Callable[[Entry], Any]


def _name(entry: Entry) -> str:
    if not isinstance(entry.content, str) or not entry.content:
        entry.refuse("a name", "Write one name.")
    return entry.content


def _names(entry: Entry) -> tuple[str, ...]:
    items = entry.content if isinstance(entry.content, list) and entry.content else [entry]
    return tuple(dict.fromkeys(map(_name, items)))


def whole(least: int) -> Form:
    def read(entry: Entry) -> int:
        text = str(entry.content)
        try:
            number = int(text) if text.isdecimal() else float(text)
        except ValueError:
            number = -1
        if not least <= number < 2**128 or number != int(number):
            entry.refuse(f"a whole number from {least} up", "Write it in digits, without separators.")
        return int(number)

    return Form(f"whole number from {least}", {"type": "integer", "minimum": least}, read)


def choice(*choices: Any) -> Form:
    texts = [str(choice) for choice in choices]
    title = ", ".join(f"`{text}`" for text in texts[:-1]) + f" or `{texts[-1]}`"

    def read(entry: Entry) -> str:
        if str(entry.content).lower() not in texts:
            entry.refuse(title, "Write one of them.")
        return str(entry.content).lower()

    return Form(title, {"enum": list(choices)}, read)


def _expression(entry: Entry) -> Expression:
    if not isinstance(entry.content, str):
        entry.refuse("a number or an expression", "Write it on the line of its key.")
    return parse({".inf": "inf", "-.inf": "-inf"}.get(entry.content, entry.content), entry.where)


def _probability(entry: Entry) -> float:
    try:
        number = float(str(entry.content))
    except ValueError:
        number = 0
    if not 0 < number < 1:
        entry.refuse("a number between 0 and 1", "Write 0.9 for 90%.")
    return number


STRING = {"type": "string"}
STRINGS = {"anyOf": [STRING, {"type": "array", "items": STRING, "minItems": 1}]}
_BOOLEAN = choice("true", "false", "yes", "no")

FLAG = Form("`true` or `false`", {"type": "boolean"}, lambda entry: _BOOLEAN.read(entry) in ("true", "yes"))
NAME = Form("name", STRING, _name)
NAMES = Form("name or list", STRINGS, _names)
PATHS = Form("path or list", STRINGS, _names)
TEXT = Form("text", STRING, _name)
EXPRESSION = Form("expression", {"type": ["string", "number"]}, _expression)
PROBABILITY = Form("number between 0 and 1", {"type": "number"}, _probability)

# Each key's form, and its meaning for the manual.
Keys = Mapping[str, tuple[Form, str]]


def schema_of(keys: Keys) -> dict[str, Any]:
    properties = {name: {"description": summary, **form.schema} for name, (form, summary) in keys.items()}
    return {"type": "object", "additionalProperties": False, "properties": properties}


def read_keys(root: Entry, keys: Keys) -> tuple[dict[str, Any], dict[str, str]]:
    """The value and the place of each key that is given."""
    if root.content is not None and not isinstance(root.content, dict):
        root.refuse("lines of `key: value`", "Put a space after each colon; `yrep init FIT` prints a spec.")
    values, places = {}, {}
    for key, entry in (root.content or {}).items():
        places[key] = entry.key_where or entry.where
        if key not in keys:
            raise YrepError(f"unknown key `{key}`", suggestion(key, keys, "Keys", 40), where=places[key])
        if entry.content is not None:
            values[key] = keys[key][0].read(entry)
    return values, places


@dataclass(frozen=True, kw_only=True)
class Section:
    """Subclasses have a field for each key."""

    places: Mapping[str, str] | None = None

    def where(self, key: str = "") -> str:
        """The place of a key, or of the section if it lacks the key."""
        return self.places.get(key, self.places[""]) if self.places else ""


def section(kind: type[Section], keys: Keys) -> Form:
    def read(entry: Entry) -> Section:
        values, places = read_keys(entry, keys)
        return kind(**values, places=places | {"": entry.key_where or entry.where})

    return Form("mapping", schema_of(keys), read)
