"""The validated spec, and options laid over it."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from yrep.errors import unreadable
from yrep.language.scope import IndexBase
from yrep.language.syntax import Expression
from yrep.spec import document
from yrep.spec.bounds import Bound
from yrep.spec.conditional import Conditional
from yrep.spec.fitting import FittingStep
from yrep.spec.forms import read_keys
from yrep.spec.heldout import Heldout
from yrep.spec.keys import KEYS
from yrep.spec.notation import Line
from yrep.spec.plots import Plots
from yrep.spec.recording import Step
from yrep.spec.statistics import Statistic, default_statistics, read_statistics
from yrep.spec.user_code import UserCode

_PARSED = (
    "model",
    "simulate",
    "recording",
    "heldout",
    "scale",
    "parameters",
    "fit",
    "conditional",
    "bounds",
    "plots",
)


@dataclass(frozen=True)
class Spec:
    observed: tuple[str, ...] = ()
    replicates: Mapping[str, str] = field(default_factory=dict)
    log_likelihood: Mapping[str, str] = field(default_factory=dict)
    # Paths, or from Python also tables in memory.
    data: tuple[Any, ...] = ()
    id: tuple[str, ...] = ()
    order: tuple[str, ...] = ()
    series: tuple[str, ...] = ()
    weights: str | None = None
    index_base: IndexBase = None
    draw_stride: int | None = None
    dims: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    model: Mapping[str, Line] = field(default_factory=dict)
    regenerate: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    verify: bool = True
    simulate: UserCode | None = None
    # By outcome; the key "" stands for the only one.
    recording: Mapping[str, tuple[Step, ...]] = field(default_factory=dict)
    replicates_are: str | None = None
    population: str | None = None
    heldout: Heldout = field(default_factory=Heldout)
    conditional_effects: bool = False
    scale: Expression | None = None
    parameters: Mapping[str, document.Entry] = field(default_factory=dict)
    fit: FittingStep | None = None
    conditional: Conditional = field(default_factory=Conditional)
    bounds: Mapping[str, Bound] = field(default_factory=dict)
    plots: Plots = field(default_factory=Plots)
    size: int | None = None
    statistics: tuple[Statistic, ...] = field(default_factory=default_statistics)
    n_rep: int | None = None
    seed: int = 0

    path: Path | None = None
    places: Mapping[str, str] = field(default_factory=dict)
    # The keys whose values are parsed, as they were written.
    written: Mapping[str, Any] = field(default_factory=dict)

    @property
    def folder(self) -> Path:
        return self.path.parent if self.path else Path()

    @property
    def population_size(self) -> int | None:
        return int(self.population) if self.population and self.population.isdecimal() else None

    @property
    def population_path(self) -> Path | None:
        return self.folder / self.population if self.population and not self.population.isdecimal() else None

    @property
    def model_names(self) -> set[str]:
        """Every name that the model defines or uses, as it is spelt there."""
        return {node.name for line in self.model.values() for node in line.right.names()} | self.model.keys()

    def steps(self, outcome: str) -> tuple[Step, ...]:
        return self.recording.get(outcome) or self.recording.get("", ())

    def where(self, key: str) -> str:
        return self.places.get(key, "")

    def overridden(self, *, data: tuple[Any, ...] = (), **options: Any) -> "Spec":
        """The spec with each option that is not None in place of its key."""
        changes: dict[str, Any] = {"data": data} if data else {}
        places = dict(self.places)
        for key, value in options.items():
            if value is not None:
                entry = document.from_python(value, key)
                places[key] = key
                is_statistics = key == "statistics"
                changes[key] = (
                    read_statistics(entry, self.statistics) if is_statistics else KEYS[key][0].read(entry)
                )
        return replace(self, **changes, places=places)

    def resolved(self) -> dict[str, Any]:
        """Every key that has a value, as JSON."""
        values: dict[str, Any] = {key: None if key in _PARSED else getattr(self, key) for key in KEYS}
        values["data"] = [str(item) if isinstance(item, Path) else "<in memory>" for item in self.data]
        values["statistics"] = {statistic.name: statistic.definition() for statistic in self.statistics}
        values |= {
            "verify": None if self.verify else False,
            "conditional_effects": self.conditional_effects or None,
            **self.written,
        }
        for key in ("replicates", "log_likelihood"):
            values[key] = values[key].get("", values[key])
        return {key: value for key, value in values.items() if value or value == 0}


SpecLike = Spec | Mapping[str, Any] | str | os.PathLike[str] | None


def load_spec(source: SpecLike) -> Spec:
    """A spec from a YAML file, from standard input (`-`), or from a mapping of its keys."""
    if source is None or isinstance(source, Spec):
        return source or Spec()
    if isinstance(source, Mapping):
        return _validated(document.from_python(source, "spec"), None)
    if source == "-":
        return spec_from_text(sys.stdin.buffer.read(document.MAX_BYTES + 1), "<stdin>")
    with unreadable(source), Path(source).open("rb") as file:
        return spec_from_text(file.read(document.MAX_BYTES + 1), os.fspath(source), Path(source))


def spec_from_text(content: bytes, name: str, path: Path | None = None) -> Spec:
    return _validated(document.from_yaml(content, name), path)


def _validated(root: document.Entry, path: Path | None) -> Spec:
    values, places = read_keys(root, KEYS)
    written = {key: root.content[key].plain() for key in _PARSED if key in values}
    for key in ("simulate", "fit"):
        if getattr(values.get(key), "function", None):
            written[key] = {"python": "<in memory>"}
    spec = Spec(**values, path=path, places=places, written=written)
    # Path.expanduser raises for a user who does not exist.
    return replace(spec, data=tuple(spec.folder / os.path.expanduser(item) for item in spec.data))  # noqa: PTH111
