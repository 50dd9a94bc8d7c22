"""The spec's `fit`: the one fitting step of bootstraps, folds and calibration."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from yrep.errors import YrepError
from yrep.fitting.data import Recording, observed_outcomes, with_rows
from yrep.fitting.unknowns import needed_names, refuse_missing
from yrep.fitting.user_step import StepData, user_fit
from yrep.fitting.values import axes_of, fit_with
from yrep.inputs.fit import Fit
from yrep.inputs.outcomes import Outcome
from yrep.inputs.tables import Table
from yrep.inputs.variables import Variable
from yrep.language.arrays import Ints
from yrep.model.setting import Setting
from yrep.spec.spec import Spec


def require_step(spec: Spec, purpose: str) -> None:
    if spec.fit is None:
        raise YrepError(
            f"{purpose} needs a fitting step, and the spec has no `fit`",
            "Add `fit: mle`; or under `fit:`, a `python` function or a `command`.",
        )


@contextmanager
def fitted(spec: Spec, tables: Sequence[Table], key: object) -> Iterator[Fit]:
    """A fit to the data in these tables; estimates are one draw. `key` and the seed fix the step's generator."""
    with fitted_to(spec, observed_outcomes(fit_with({}), spec, tables), key) as fit:
        yield fit


@contextmanager
def fitted_to(
    spec: Spec,
    outcomes: Sequence[Outcome],
    key: object,
    rows: Ints | Mapping[str, Ints] | None = None,
    like: Mapping[str, Variable] | None = None,
) -> Iterator[Fit]:
    """Likewise, to outcomes that are paired with their data, or to the records at the positions `rows`.

    `like` has the parameters of an earlier fit, which show their shapes.
    """
    require_step(spec, "refitting")
    outcomes = [replace(outcome, replicates=None) for outcome in outcomes]
    outcomes = outcomes if rows is None else with_rows(outcomes, rows)
    if spec.fit == "mle":
        from yrep.fitting.mle import MaximumLikelihood

        yield fit_with(MaximumLikelihood(spec, outcomes, like or {}).estimates)
        return
    recording = Recording(data_setting(spec, outcomes))
    with user_fit(spec, StepData.of(recording.outcomes(recording.observed), key), axes_of(like or {})) as fit:
        refuse_missing(spec, outcomes, fit.draws("posterior"))
        yield fit


def data_setting(spec: Spec, outcomes: Sequence[Outcome]) -> Setting:
    """The data under the recording law, before there are estimates: a step that needs some checks nothing."""
    unknown = set(needed_names(spec, outcomes, priors=True))
    unknown |= spec.model.keys() - {"y", *(outcome.name for outcome in outcomes)}
    recording = {
        name: tuple(
            step
            for step in steps
            if step.kind == "censor"
            or not any(node.name in unknown for each in step.expressions.values() for node in each.names())
        )
        for name, steps in spec.recording.items()
    }
    return Setting(replace(spec, recording=recording, regenerate=()), outcomes, {}, {}, prior=False)
