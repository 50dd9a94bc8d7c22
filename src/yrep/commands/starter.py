"""init: a commented spec whose statistics suit the outcome."""

import json
import re
import textwrap
from collections.abc import Sequence
from typing import Any

from yrep.commands.arguments import load_inputs
from yrep.commands.drafting import proposals
from yrep.commands.drafting.writing import Draft, quoted, spelt
from yrep.errors import YrepError
from yrep.inputs.finding import POSTERIOR, PRIOR, Finder, Found
from yrep.inputs.fit import Fit, open_fit
from yrep.inputs.outcomes import Outcome, paired_outcomes
from yrep.inputs.tables import Table
from yrep.spec.spec import Spec, SpecLike

_ADVICE = (
    "Almost any model reproduces the mean, because fitting tunes it to. So these statistics look at what "
    "the model was not tuned to. Keep those that matter to your question, and add your own."
)


def init(
    fit: Any,
    *,
    spec: SpecLike = None,
    data: Any = None,
    formula: str | None = None,
    family: str | None = None,
) -> str:
    """The text of a starter spec. The keys of `spec`, other than its statistics, carry over.

    The model is drafted from the Bambi `formula` and `family` if they are given, and is otherwise guessed.
    """
    if family is not None and formula is None:
        raise YrepError("--family goes with --formula", "Give the formula too, or leave the family out.")
    resolved, tables = load_inputs(spec, data)
    if formula is not None and (resolved.model or resolved.simulate):
        raise YrepError("the spec has a model already", "Remove it, or leave --formula out.")
    with open_fit(fit, resolved) as opened:
        outcomes, lacking = _outcomes(opened, resolved, tables)
        finder = Finder(opened, POSTERIOR, resolved, tables)
        draft = _draft(outcomes, finder, formula, family, has_replicates=not lacking)
        if resolved.model or resolved.simulate or (draft and draft.live):
            lacking = ""
        parameters = {name for group in opened.group_names for name in opened.draws(group)}
        given = resolved.resolved().items()
        keys = {key: value for key, value in given if key != "statistics" and (key, value) != ("seed", 0)}
        keys = {"observed": [outcome.name for outcome in outcomes]} | keys
        one_set = all(outcome.columns is outcomes[0].columns for outcome in outcomes)
        sequence = proposals.sequence_of(outcomes[0]) if one_set and not resolved.weights else {}
        sequence = {} if keys.keys() & {"order", "series"} else sequence
        lines = [*_comment(f"Checks of {opened.name}. Save this as checks.yaml, and run:")]
        lines += [*_comment(f"yrep posterior {opened.name} --spec checks.yaml", 999), *_comment(lacking), ""]
        if "data" in keys:
            lines += _comment("Paths are relative to this file.")
        lines += [line for key, value in keys.items() for line in _entry(key, value)]
        if sequence:
            lines += [
                "",
                *_comment("The records look ordered. If they are not, remove this and what uses it."),
            ]
            lines += [f"{key}: {_value(value)}" for key, value in sequence.items()]
        lines += _model(draft) if draft else []
        lines += ["", *_comment(_ADVICE), "statistics:"]
        ordered = bool(sequence or "order" in keys)
        for outcome in outcomes:
            alone = len(outcomes) == 1 and (
                outcome.name == "y" or "y" not in {*parameters, *outcome.columns.names()}
            )
            y = "y" if alone else spelt("data", outcome.name, ())
            prefix = "" if len(outcomes) == 1 else f"{outcome.name}_"
            for heading, statistics in proposals.for_outcome(outcome, y, parameters, ordered):
                lines += [f"  {line}" for line in _comment(heading)]
                entries = [
                    (f"  {_value(prefix + name)}: {_value(text)}", why) for name, text, why in statistics
                ]
                width = max(len(entry) for entry, _ in entries)
                lines += [f"{entry:{width}}  # {why}" for entry, why in entries]
    return "\n".join(lines) + "\n"


def _outcomes(fit: Fit, spec: Spec, tables: Sequence[Table]) -> tuple[list[Outcome], str]:
    """The observed outcomes, and what the fit lacks for a posterior check."""
    lacking = ""
    for stage in (POSTERIOR, PRIOR):
        try:
            found = Finder(fit, stage, spec, tables).outcomes()
            break
        except YrepError as error:
            lacking = lacking or f"That needs more first: {error.problem}. {error.remedy}"
    else:
        stage, found = POSTERIOR, _without_replicates(Finder(fit, POSTERIOR, spec, tables))
    outcomes = paired_outcomes(found, fit, stage, spec, tables) if found else []
    if not (observed := [outcome for outcome in outcomes if outcome.observed is not None]):
        raise YrepError("the fit has no observed data to look at", "Give them with --data.")
    return observed, lacking


def _without_replicates(finder: Finder) -> list[Found]:
    """The outcomes that the fit holds, or else those of the data files, as a model would find them."""
    names = [name for name in finder.spec.observed or ["y"] if finder.has_data(name)]
    if not names or not finder.parameters or finder.fit.data("observed_data"):
        return finder.observed_only()
    from yrep.model.search import find_outcomes

    spec = finder.spec.overridden(
        model=[f"data[{quoted(name)}] ~ normal()" for name in names], observed=names
    )
    return find_outcomes(Finder(finder.fit, POSTERIOR, spec, finder.tables))


def _draft(
    outcomes: list[Outcome], finder: Finder, formula: str | None, family: str | None, has_replicates: bool
) -> Draft | None:
    if formula is not None:
        from yrep.commands.drafting.bambi import from_formula

        return from_formula(formula, family or "gaussian", outcomes, finder)
    if finder.spec.model or finder.spec.simulate or not finder.parameters:
        return None
    from yrep.commands.drafting.guess import guessed

    return guessed(outcomes, finder, has_replicates)


def _model(draft: Draft) -> list[str]:
    block = _block("model", "\n".join(draft.lines)) if draft.lines else []
    lines = ["", *_comment(draft.remark), *(block if draft.live else [f"# {line}" for line in block])]
    if draft.effects:
        lines += ["# To check new groups, and not new records of the same groups:"]
        lines += [f"# regenerate: {_value(draft.effects)}"]
    return lines


def _block(key: str, text: str) -> list[str]:
    return [f"{key}: |", *(f"  {line}" for line in text.split("\n"))]


def _entry(key: str, value: Any) -> list[str]:
    """A model keeps its lines."""
    text = value.strip() if isinstance(value, str) else ""
    is_block = "\n" in text and text.replace("\n", "").isprintable()
    return _block(key, text) if is_block else [f"{key}: {_value(value)}"]


def _comment(text: str, width: int = 76) -> list[str]:
    printable = "".join(character if character.isprintable() else " " for character in text)
    return [f"# {line}" for line in textwrap.wrap(printable, width, break_long_words=False)]


def _value(value: Any) -> str:
    if isinstance(value, list | tuple) and len(value) == 1 and isinstance(value[0], str):
        return _value(value[0])
    is_plain = isinstance(value, str) and re.fullmatch(r"[\w./][^:#]*(?<! )", value) and value.isprintable()
    if is_plain and value.lower() != "null":
        return str(value)
    # JSON's escape for a character beyond U+FFFF is a pair, which YAML does not join.
    text = json.dumps(value, ensure_ascii=False)
    return "".join(each if each.isprintable() else f"\\U{ord(each):08x}" for each in text)
