"""What a user's simulator and fitting step share: the data that they get, and running a command."""

import csv
import io
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from yrep.errors import YrepError
from yrep.inputs.outcomes import Outcome
from yrep.language import axes as axis_tools
from yrep.language import labels
from yrep.language.arrays import Array


def arrays_of(outcome: Outcome) -> dict[str, Array]:
    """Views of an outcome's values and of all its data, in their own shapes."""
    data = {}
    for name in outcome.columns.names():
        # A column that cannot be read matters only if the code asks for it.
        with suppress(YrepError):
            if (column := outcome.columns.get(name)) and name:
                data[name] = column.values.reshape(axis_tools.shape(axis_tools.unflattened(column.axes)))
    if outcome.observed is not None:
        data[outcome.name] = outcome.observed.reshape(axis_tools.shape(outcome.records.parts))
    return data


def csv_text(data: Mapping[str, Array], shape: tuple[int, ...]) -> str:
    """The arrays that have a value for each record. A matrix X gives the columns X.1, X.2 and so on."""
    columns = {name: values.ravel() for name, values in data.items() if values.shape == shape}
    for name, values in data.items():
        if values.shape[:-1] == shape and values.ndim > 1:
            columns |= {f"{name}.{k + 1}": values[..., k].ravel() for k in range(values.shape[-1])}
    columns = {name: v.astype(int) if v.dtype == bool else v for name, v in columns.items()}
    cells = [np.where(labels.is_missing(v), "NA", labels.as_text(v)).tolist() for v in columns.values()]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([list(columns), *zip(*cells, strict=True)])
    return text.getvalue()


def run_command(words: Sequence[str], folder: Path, out: Path, **values: object) -> Path:
    """Run it with each value in place of its {name}. What it prints is its output, unless it writes `out`."""
    for key, value in {**values, "out": out}.items():
        words = [word.replace(f"{{{key}}}", str(value)) for word in words]
    try:
        done = subprocess.run(words, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    except OSError as error:
        raise YrepError(f"cannot run `{words[0]}`: {error.strerror}", "Check its name and PATH.") from None
    if done.returncode:
        said = " ".join(done.stderr.decode(errors="replace").split())[-400:]
        problem = f"`{words[0]}` exited with status {done.returncode}" + (f": {said}" if said else "")
        raise YrepError(problem, "Mend that command.")
    if not out.exists():
        out.write_bytes(done.stdout)
    return out
