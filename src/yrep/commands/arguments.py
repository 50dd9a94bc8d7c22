"""The spec and the data files that every command starts from."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from yrep.inputs.tables import Table, read_table
from yrep.spec.spec import Spec, SpecLike, load_spec, spec_from_text

Statistics = Mapping[str, str | Callable[..., Any]] | Sequence[str | Callable[..., Any]] | str | None


def resolved_spec(spec: SpecLike, data: Any, **overrides: Any) -> Spec:
    return load_spec(spec).overridden(data=_sources(data), **overrides)


def load_inputs(spec: SpecLike, data: Any, **overrides: Any) -> tuple[Spec, list[Table]]:
    resolved = resolved_spec(spec, data, **overrides)
    return resolved, [read_table(source) for source in resolved.data]


def model_spec(model: SpecLike) -> SpecLike:
    """Text with a `~` is a model, or a spec that holds one; a path may also start with that character."""
    if not isinstance(model, str) or "~" not in model.lstrip("~") or Path(model[:200]).is_file():
        return model
    if re.search(r"^\s*model\s*:", model, re.MULTILINE):
        return spec_from_text(model.encode(), "spec")
    return {"model": model}


def _sources(data: Any) -> tuple[Any, ...]:
    """A list is of tables, unless it holds the observed values themselves."""

    def is_table(item: Any) -> bool:
        return isinstance(item, str | os.PathLike | Mapping) or hasattr(item, "columns")

    if data is None:
        return ()
    items = data if isinstance(data, list | tuple) and all(map(is_table, data)) else [data]
    return tuple(Path(item) if isinstance(item, str | os.PathLike) else item for item in items)
