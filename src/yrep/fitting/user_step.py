"""`fit:` with `python` or `command`: running it on one data set, and reading what it returns."""

import json
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from yrep.errors import YrepError, located
from yrep.fitting.values import estimate, fit_with, indexing_columns, variable
from yrep.inputs.fit import CLASSIC_SIGNATURE, HDF5_SIGNATURE, Fit, open_fit
from yrep.inputs.outcomes import Outcome
from yrep.inputs.variables import Variable
from yrep.language import axes as axis_tools
from yrep.language.arrays import Array
from yrep.language.axes import Axes, Axis
from yrep.model.user_command import arrays_of, csv_text, run_command
from yrep.spec.code import guarded
from yrep.spec.spec import Spec
from yrep.spec.user_code import UserCode

_RETURN = 'Return a mapping of estimates, as in {"mu": 1.5}, or an ArviZ object of draws.'


class StepData(NamedTuple):
    """All that one run of the step gets, in a form that can travel to another process."""

    columns: dict[str, Array]
    # The shape of the records.
    shape: tuple[int, ...]
    # With the seed, it fixes the random numbers.
    key: object

    @classmethod
    def of(cls, outcomes: Sequence[Outcome], key: object) -> "StepData":
        columns = {k: v for each in outcomes for k, v in arrays_of(each).items() if not Axis(k, 0).automatic}
        columns |= {outcome.name: _as_written(outcome) for outcome in outcomes}
        return cls(columns, axis_tools.shape(outcomes[0].records.parts), key)


def _as_written(outcome: Outcome) -> Array:
    assert outcome.observed is not None
    values = outcome.observed.reshape([part.size for part in outcome.records.parts])
    if outcome.levels:
        return np.asarray(np.array([*outcome.levels, ""])[np.nan_to_num(values, nan=-1).astype(np.intp)])
    whole = outcome.whole_numbers and ((values == np.round(values)) & (np.abs(values) < 2**53)).all()
    return values.astype(np.int64 if whole else np.float64)


@contextmanager
def user_fit(spec: Spec, data: StepData, like: Mapping[str, Axes]) -> Iterator[Fit]:
    """`like` has the axes of an earlier fit's parameters, which tell plain arrays of draws from estimates."""
    step = spec.fit
    assert isinstance(step, UserCode)
    rng = np.random.default_rng(
        np.random.SeedSequence(spec.seed, spawn_key=tuple(f"fit {data.key}".encode()))
    )
    with ExitStack() as stack:
        with located(step.where):
            if step.function:
                # Data sets share the columns that do not change, and the step may write to them.
                columns = {name: values.copy() for name, values in data.columns.items()}
                returned = guarded("the fitting step", step.function, columns, rng)
            else:
                scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="yrep-")))
                returned = _by_command(step, spec.folder, scratch, data, int(rng.integers(1, 2**31 - 1)))
            if _holds_groups(returned):
                fit = _with_posterior(stack.enter_context(open_fit(returned)))
            else:
                fit = _from_mapping(returned, spec, like)
        yield fit


def _by_command(step: UserCode, folder: Path, scratch: Path, data: StepData, seed: int) -> Any:
    table = scratch / "data.csv"
    table.write_text(csv_text(data.columns, data.shape), encoding="utf-8")
    try:
        return _output(run_command(step.command, folder, scratch / "out", data=table, seed=seed))
    except YrepError as error:
        # The message can end up in a table, which must not differ from run to run.
        error.problem = error.problem.replace(str(scratch), "...")
        raise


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


def _with_posterior(fit: Fit) -> Fit:
    """A NetCDF file or Dataset without draws holds estimates."""
    if fit.draws("posterior") or fit.draws("posterior_predictive"):
        return fit
    if fit.draws(""):
        return fit_with(fit.draws(""))
    plain = {name: each for name, each in fit.data("").items() if each.is_numeric and not each.is_coordinate}
    if not plain:
        raise YrepError("the fitting step returned neither estimates nor posterior draws", _RETURN)
    return fit_with({name: variable(name, each.load()[None], each.axes) for name, each in plain.items()})


def _from_mapping(returned: Any, spec: Spec, like: Mapping[str, Axes]) -> Fit:
    if not hasattr(returned, "items"):
        raise YrepError(f"the fitting step returned {str(returned)[:40]!r}", _RETURN)
    posterior, predictive = (returned.get(group) for group in ("posterior", "posterior_predictive"))
    if not isinstance(posterior or predictive, Mapping):
        return fit_with(_variables(returned, spec, like, in_chains=False))
    parameters, replicates = (
        _variables(each or {}, spec, like, in_chains=True) for each in (posterior, predictive)
    )
    return fit_with(parameters, replicates=replicates)


def _variables(returned: Any, spec: Spec, like: Mapping[str, Axes], in_chains: bool) -> dict[str, Variable]:
    found = {}
    for key, value in returned.items():
        name = str(key)
        try:
            found[name] = _variable(name, value, spec, like.get(name), in_chains)
        except YrepError as error:
            # A step may also return what yrep has no use for, such as a message.
            texts = [
                *(line.right for line in spec.model.values()),
                *(each.expression for each in spec.statistics),
            ]
            if any(node.name == name for each in filter(None, texts) for node in each.names()):
                raise YrepError(f"in what the fitting step returned, {error.problem}", error.remedy) from None
    return found


def _variable(name: str, value: Any, spec: Spec, like: Axes | None, in_chains: bool) -> Variable:
    one = estimate(name, value, spec)
    values, axes = one.load()[0, 0], one.axes
    leading = 2 if in_chains else 0 if like is None else len(axes) - len(like)
    if leading > len(axes):
        raise YrepError(f"`{name}` has the shape {values.shape}", "Give draws as (chains, draws, ...).")
    if leading in (1, 2) and (in_chains or values.size > 1):
        own = tuple(Axis(f"{name}_dim_{i}", axis.size, axis.labels) for i, axis in enumerate(axes[leading:]))
        if like and axis_tools.shape(own) == axis_tools.shape(like) and all(map(_is_settled, own, like)):
            own = like
        return variable(name, values, own, len(values) if leading == 2 else 1)
    # R writes a number as a list of one.
    if values.shape == (1,) and axes[0].labels is None and not indexing_columns(name, spec):
        return variable(name, values, ())
    return one


def _is_settled(plain: Axis, earlier: Axis) -> bool:
    """Whether an array without labels has the earlier order, be it made from that or from sorted labels."""
    return plain.labels is None and np.array_equal(earlier.coordinate, np.sort(earlier.coordinate))
