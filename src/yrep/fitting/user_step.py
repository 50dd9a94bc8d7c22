"""`fit:` with `python` or `command`: running it on one data set, and reading what it returns."""

import json
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from yrep.errors import YrepError, located
from yrep.fitting.data import data_of
from yrep.fitting.values import estimate, fit_with, indexing_columns, variable
from yrep.inputs.fit import CLASSIC_SIGNATURE, HDF5_SIGNATURE, Fit, open_fit
from yrep.inputs.outcomes import Outcome
from yrep.inputs.variables import Variable
from yrep.language import axes as axis_tools
from yrep.language.axes import Axis
from yrep.model.user_command import csv_text, run_command
from yrep.spec.code import guarded
from yrep.spec.spec import Spec
from yrep.spec.user_code import UserCode

_RETURN = 'Return a mapping of estimates, as in {"mu": 1.5}, or an ArviZ object of draws.'


@contextmanager
def user_fit(
    spec: Spec, outcomes: Sequence[Outcome], key: object, like: Mapping[str, Variable] | None = None
) -> Iterator[Fit]:
    """`like` has the parameters of an earlier fit, whose shapes tell plain arrays of draws from estimates."""
    step, data = spec.fit, data_of(outcomes)
    assert isinstance(step, UserCode)
    rng = np.random.default_rng(np.random.SeedSequence(spec.seed, spawn_key=tuple(f"fit {key}".encode())))
    with ExitStack() as stack:
        with located(step.where):
            if step.function:
                returned = guarded("the fitting step", step.function, data, rng)
            else:
                scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="yrep-")))
                table = scratch / "data.csv"
                table.write_text(
                    csv_text(data, axis_tools.shape(outcomes[0].records.parts)), encoding="utf-8"
                )
                seed = rng.integers(1, 2**31 - 1)
                returned = _output(
                    run_command(step.command, spec.folder, scratch / "out", data=table, seed=seed)
                )
            if _holds_groups(returned):
                fit = stack.enter_context(open_fit(returned))
            else:
                fit = fit_with(_variables(returned, spec, like or {}))
            fit = _with_posterior(fit, spec)
        yield fit


def _output(path: Path) -> Any:
    with path.open("rb") as file:
        head = file.read(60)
    if head.startswith((HDF5_SIGNATURE, CLASSIC_SIGNATURE)):
        return path
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        raise YrepError(
            f"the fitting step wrote {repr(head)[1:] if head else 'nothing'}",
            'Write JSON, as in {"mu": 1.5}, or NetCDF to "{out}".',
        ) from None


def _holds_groups(returned: Any) -> bool:
    if isinstance(returned, Path) or any(hasattr(type(returned), key) for key in ("children", "data_vars")):
        return True
    return isinstance(returned, Mapping) and any(hasattr(each, "data_vars") for each in returned.values())


def _with_posterior(fit: Fit, spec: Spec) -> Fit:
    """A NetCDF file or Dataset without draws holds estimates."""
    if fit.draws("posterior"):
        return fit
    if fit.draws(""):
        return fit_with(fit.draws(""))
    plain = {name: each for name, each in fit.data("").items() if each.is_numeric and not each.is_coordinate}
    if not plain:
        raise YrepError("the fitting step returned neither estimates nor posterior draws", _RETURN)
    return fit_with({name: variable(name, each.load()[None], each.axes) for name, each in plain.items()})


def _variables(returned: Any, spec: Spec, like: Mapping[str, Variable]) -> dict[str, Variable]:
    if not hasattr(returned, "items"):
        raise YrepError(f"the fitting step returned {str(returned)[:40]!r}", _RETURN)
    drawn = returned.get("posterior")
    expressions = [line.right for line in spec.model.values()] + [each.expression for each in spec.statistics]
    used = {node.name for each in filter(None, expressions) for node in each.names()}
    found = {}
    for key, value in (drawn if isinstance(drawn, Mapping) else returned).items():
        name = str(key)
        try:
            found[name] = _variable(name, value, spec, like.get(name), isinstance(drawn, Mapping))
        except YrepError as error:
            # A step may also return what yrep has no use for, such as a message.
            if name in used:
                raise YrepError(f"in what the fitting step returned, {error.problem}", error.remedy) from None
    return found


def _variable(name: str, value: Any, spec: Spec, like: Variable | None, in_chains: bool) -> Variable:
    one = estimate(name, value, spec)
    values, axes = one.load()[0, 0], one.axes
    leading = 2 if in_chains else len(axes) - len(like.axes) if like else 0
    if leading > len(axes):
        raise YrepError(f"`{name}` has the shape {values.shape}", "Give draws as (chains, draws, ...).")
    if leading in (1, 2) and values.size > 1:
        own = axes[leading:]
        if (
            like
            and axis_tools.shape(own) == axis_tools.shape(like.axes)
            and all(a.labels is None for a in own)
        ):
            return variable(name, values, like.axes, len(values) if leading == 2 else 1)
        own = tuple(Axis(f"{name}_dim_{i}", axis.size, axis.labels) for i, axis in enumerate(own))
        return variable(name, values, own, len(values) if leading == 2 else 1)
    # R writes a number as a list of one.
    if values.shape == (1,) and axes[0].labels is None and not indexing_columns(name, spec):
        return variable(name, values, ())
    return one
