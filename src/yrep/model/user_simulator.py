"""`simulate:`, a Python function or a command that gives one data set for one draw."""

import csv
import io
import json
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from yrep.errors import YrepError, listing, located
from yrep.inputs.decoding import decode
from yrep.language import axes as axis_tools
from yrep.language.arrays import Array, Floats
from yrep.language.axes import Records
from yrep.language.terms import Term, computed
from yrep.model.drawing import Stream, stream
from yrep.model.user_command import arrays_of, csv_text, run_command
from yrep.model.variables import Model
from yrep.spec.code import guarded
from yrep.spec.user_code import UserCode


def simulated_by_code(simulator: UserCode, model: Model) -> dict[str, Term]:
    scopes = [model.scopes[name] for name in model.simulated]
    for name in model.simulated:
        if name in model.lines:
            raise YrepError(
                f"`{name}` has both a line and `simulate:`", "Keep one.", where=model.lines[name].where
            )
    names = [name for name in {**model.saved, **model.lines} if name not in model.scopes]
    names = [name for name in names if name in model.lines or model.saved[name].is_parameter]
    terms = [scopes[0].parameter(name) for name in names]
    records = {scope.outcome.name: scope.records for scope in scopes}
    data = {name: values for scope in scopes for name, values in arrays_of(scope.outcome).items()}
    for values in data.values():
        values.flags.writeable = False
    shapes = [axis_tools.shape(axis_tools.unflattened(term.axes)) for term in terms]
    runner = _Runner(simulator, model.spec.folder, names, shapes, data, records)
    together = computed(runner, [stream("simulate"), *terms], (), "internal", smooth=False)
    return {
        name: computed(partial(_pick, name), [together], (axis,), smooth=False)
        for name, axis in records.items()
    }


def _pick(name: str, outcomes: Mapping[str, Floats]) -> Floats:
    return outcomes[name]


@dataclass(frozen=True)
class _Runner:
    simulator: UserCode
    folder: Path
    names: Sequence[str]
    shapes: Sequence[tuple[int, ...]]
    data: Mapping[str, Array]
    records: Mapping[str, Records]

    def __call__(self, source: Stream, *arrays: Array) -> dict[str, Floats]:
        results = {name: np.empty((source.height, axis.size)) for name, axis in self.records.items()}
        with located(self.simulator.where):
            for draw in range(source.height):
                values = (
                    array[draw % len(array)].reshape(shape).copy()[()]
                    for array, shape in zip(arrays, self.shapes, strict=True)
                )
                parameters = dict(zip(self.names, values, strict=True))
                if self.simulator.function:
                    returned = guarded(
                        "the simulator", self.simulator.function, parameters, dict(self.data), source.rng
                    )
                else:
                    returned = self._command(parameters, int(source.rng.integers(1, 2**31 - 1)))
                for name, result in results.items():
                    result[draw] = self._outcome(name, returned)
        return results

    def _outcome(self, name: str, returned: Any) -> Floats:
        keys = (
            list(returned.keys()) if isinstance(returned, Mapping) or hasattr(returned, "columns") else None
        )
        if keys is not None or len(self.records) > 1:
            key = name if name in (keys or ()) or len(self.records) > 1 else "y"
            if key not in (keys or ()):
                found = f"the keys {listing(keys)}" if keys is not None else "one array"
                raise YrepError(
                    f"the simulator gave {found}", f"Give a mapping with {listing(self.records)}."
                )
            returned = returned[key]
        values, records = (
            decode(np.asarray(returned, None if hasattr(returned, "dtype") else object), {}),
            self.records[name],
        )
        if values.dtype.kind not in "biuf" or values.shape not in (
            axis_tools.shape(records.parts),
            (records.size,),
        ):
            raise YrepError(
                f"the simulator gave values of type {values.dtype} and shape {values.shape} for `{name}`",
                f"Give one number for each record, in the shape {axis_tools.shape(records.parts)}.",
            )
        return values.ravel().astype(np.float64)

    def _command(self, parameters: Mapping[str, Any], seed: int) -> Any:
        words = self.simulator.command
        with tempfile.TemporaryDirectory(prefix="yrep-") as scratch:
            values, data, out = (Path(scratch, name) for name in ("parameters.json", "data.csv", "out"))
            values.write_text(json.dumps({name: value.tolist() for name, value in parameters.items()}))
            if any("{data}" in word for word in words):
                shape = axis_tools.shape(next(iter(self.records.values())).parts)
                data.write_text(csv_text(self.data, shape), encoding="utf-8")
            run_command(words, self.folder, out, parameters=values, data=data, seed=seed)
            return _parsed(out.read_bytes().decode(errors="replace"))


def _parsed(output: str) -> Any:
    """JSON; or numbers apart by white space; or CSV with a header."""
    with suppress(ValueError):
        if output.lstrip().startswith(("[", "{")):
            return json.loads(output)
        return np.array(output.split(), float)
    header, *rows = filter(None, csv.reader(io.StringIO(output)))
    try:
        cells = np.array(rows, str).reshape(len(rows), len(header))
        return {
            name: column.astype(float)
            for name, column in zip(header, np.where(cells == "NA", "nan", cells).T, strict=True)
            if name
        }
    except ValueError:
        raise YrepError(
            f"the command wrote `{output[:60]}`", "Write the outcome as JSON, or as CSV of numbers."
        ) from None
