"""The likely cause of a mismatch, as a sentence, or "" where a guess does not bear out."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations

import numpy as np

from yrep.errors import YrepError, listing
from yrep.inputs.columns import THE_FIT
from yrep.language.arrays import Floats, Mask
from yrep.language.syntax import parse
from yrep.language.terms import Term, computed
from yrep.model.drawing import Guard
from yrep.model.recording import BoundStep
from yrep.model.scopes import ModelScope
from yrep.model.setting import Setting
from yrep.model.variables import Model
from yrep.references.verification.probe import Probe, compared
from yrep.spec.notation import Line

_MISREADINGS: dict[str, tuple[str, Callable[[Floats], Floats]]] = {
    "sqrt({})": ("it is a variance", np.sqrt),
    "1 / sqrt({})": ("it is a precision", lambda x: 1 / np.sqrt(x)),
    "1 / ({})": ("it is an inverse, as a rate is of a scale", np.reciprocal),
    "({})^2": ("it is the square root of what is needed", np.square),
    "exp({})": ("a log link is missing", np.exp),
    "log({})": ("it is needed on the log scale", np.log),
    "inv_logit({})": ("a logit link is missing", lambda x: 1 / (1 + np.exp(-x))),
    "1 - ({})": ("it is the complement", lambda x: 1 - x),
    "-({})": ("it has the other sign", np.negative),
}
_OTHER_QUANTITIES: dict[str, Callable[[Floats], Floats]] = {
    "negative": np.negative,
    "deviance, -2 times it": lambda x: -2 * x,
    "exponential": np.exp,
}


def misreading(model: Model, line: Line, agrees: Callable[[Term], bool]) -> str:
    """Try each argument under the usual misreadings, and each pair exchanged."""
    law = model.law(line.name)[0]

    def agrees_with(changes: dict[int, Term]) -> bool:
        return agrees(model.laid_out(line.name, law.with_terms(changes)))

    arguments = list(law.all_arguments())
    for i, argument in enumerate(arguments):
        term = argument.term
        for pattern, (why, function) in _MISREADINGS.items():
            if agrees_with({i: computed(function, [term], term.axes, valid=term.valid)}):
                written = pattern.format(line.right.text[argument.node.start : argument.node.end])
                return f"They agree with {written} for `{argument.name}`, so perhaps {why}."
    for (i, first), (j, second) in combinations(enumerate(arguments), 2):
        if first.core_ndim == second.core_ndim and agrees_with({i: second.term, j: first.term}):
            return f"They agree with `{first.name}` and `{second.name}` exchanged."
    return ""


def other_quantity(densities: Sequence[Floats], agrees: Callable[[Floats], bool]) -> str:
    for what, function in _OTHER_QUANTITIES.items():
        if any(agrees(function(density)) for density in densities):
            return (
                f"The fit seems to hold not the log-likelihood but its {what}: save the log density itself."
            )
    return ""


def reversed_event(setting: Setting, agrees: Callable[[Setting], bool]) -> str:
    for outcome, steps in setting.spec.recording.items():
        for step in (step for step in steps if "event" in step.expressions):
            text = f"not ({step.expressions['event'].text.strip()})"
            other = replace(step, expressions={"event": parse(text)})
            recording = {**setting.spec.recording, outcome: tuple(other if s is step else s for s in steps)}
            with suppress(YrepError):
                if agrees(setting.under(replace(setting.spec, recording=recording))):
                    return f"They agree with `event: {text}`: it must hold where the event was seen."
    return ""


def index_base(setting: Setting, agrees: Callable[[Setting], bool]) -> str:
    for base in ("0", "1", "labels"):
        with suppress(YrepError):
            if base != setting.spec.index_base and agrees(
                setting.under(replace(setting.spec, index_base=base))
            ):
                return f"They agree with `index_base: {base}`."
    return ""


def invalid_parameter(setting: Setting, line: Line, probe: Probe) -> str:
    distribution = setting.model.law(line.name)[1]
    try:
        Guard(line, distribution.axes, True, compared(distribution)).check(
            probe.compute(distribution, setting)
        )
    except YrepError as error:
        return f"{error.problem}. {error.remedy}"
    return ""


def missing_term(model: Model) -> str:
    used = {name for outcome in model.scopes for name in model.graph.ancestors(outcome)}
    spare = [name for name, variable in model.saved.items() if name not in used and variable.is_parameter]
    return f"A term may be missing: the outcome does not use the saved {listing(spare)}." if spare else ""


def row_order(scope: ModelScope) -> str:
    from_files = [each.name for each in scope.columns.used() if each.source != THE_FIT and each.axes]
    if not from_files or scope.spec.id:
        return ""
    return f"The rows of {listing(from_files)} may be in another order than the fit's records."


def censoring(bad: Mask, among: Mask, steps: Sequence[BoundStep]) -> str:
    if bad.any(axis=0).sum() >= 0.7 * among.sum():
        return ""
    if any(step.step.kind == "censor" for step in steps):
        return "Only some records differ: check which of them the `censor` step marks."
    return "Only some records differ: if they were censored, state that under `recording:`."
