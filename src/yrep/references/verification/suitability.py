"""What the spec and the data alone show to be amiss, without a log-likelihood or any draw."""

from collections.abc import Callable

import numpy as np

from yrep.errors import YrepError, counted, listing
from yrep.language import labels
from yrep.language.arrays import Floats
from yrep.language.syntax import Index, Literal, Name
from yrep.language.terms import Term, constant
from yrep.model.setting import Setting
from yrep.model.variables import Model
from yrep.spec.notation import Line


def unsuited_records(
    setting: Setting, name: str, at: Callable[[Term], Term] = lambda term: term
) -> list[str]:
    """A note on observed records that no value of the parameters could give. `at` puts in those that are fixed."""
    model, steps = setting.model, setting.steps[name]
    observed, line = model.scopes[name].outcome.observed, model.lines.get(name)
    censored = setting.data[name].right_censored if any(step.kind == "event" for step in steps) else None
    if censored and (censored.value != 0).all():
        return ["every record is censored: `event` must hold where the event was seen"]
    if observed is None or steps or line is None or setting.spec.simulate or name not in model.simulated:
        return []
    law = model.law(name)[0]
    arguments = list(law.all_arguments())
    if law.location or any(argument.core for argument in arguments):
        return []
    # An unknown argument is NaN, and so is an end of the support that depends on it.
    terms = [at(argument.term) for argument in arguments]
    known = law.with_terms({i: t if t.constant else constant(np.nan) for i, t in enumerate(terms)})
    distribution = model.laid_out(name, known).value
    low, high = distribution.support()
    outside = (observed < low) | (observed > high) | (distribution.whole & (observed > np.floor(observed)))
    refuse_other_codes(setting, name, observed)
    return [_cannot_give(law.name, values)] if (values := observed[outside.reshape(-1)]).size else []


def refuse_other_codes(setting: Setting, name: str, observed: Floats) -> None:
    """Under `bernoulli`, a 1 beside a 2 would be taken for a success."""
    values = observed[~np.isnan(observed) & (observed != 0) & (observed != 1)]
    if values.size and setting.model.law(name)[0].name == "bernoulli":
        remedy = "Code the outcome as 0 and 1, or as two labels."
        raise YrepError(_cannot_give("bernoulli", values), remedy, where=setting.model.lines[name].where)


def _cannot_give(family: str, values: Floats) -> str:
    shown = listing(labels.as_text(labels.factorize(values)[0][:4]), 3).replace(" and 1 more", " and others")
    return f"{family} cannot give the observed value of {counted(values.size, 'record')} ({shown})"


def doubts(model: Model, line: Line) -> list[str]:
    """The habits of other languages that an unverified line of an outcome shows signs of."""
    found = []
    if unused := _unused_elements(model, line):
        hint = "" if model.spec.index_base else ", and positions count from 0 without `index_base: 1`"
        found.append(f"the model never uses {listing(unused)}{hint}")
    for argument in model.law(line.name)[0].all_arguments():
        name = argument.node.name if isinstance(argument.node, Name) else ""
        is_precision = name == "tau" or name.startswith("prec")
        has_scale = any(each.startswith(("sigma", "sd")) for each in model.saved)
        by_keyword = line.right.text[: argument.node.start].rstrip().endswith("=")
        if argument.name == "sigma" and is_precision and not (has_scale or by_keyword):
            found.append(f"{name} is taken for a standard deviation; a precision is written tau={name}")
    return found


def _unused_elements(model: Model, line: Line) -> list[str]:
    """Of the saved vectors that the line takes apart by position. A whole parameter may belong to a prior."""
    nodes = [node for each in model.lines.values() for node in each.right.nodes()]
    first, unused = int(model.spec.index_base == "1"), []
    for name in sorted(model.graph.ancestors(line.name, through_random=False) & model.saved.keys()):
        picks = [n.indices[0] for n in nodes if isinstance(n, Index) and n.base == Name(0, 0, name)]
        positions = [
            pick.value for pick in picks if isinstance(pick, Literal) and isinstance(pick.value, float)
        ]
        axes = model.saved[name].axes
        if len(axes) == 1 and len(positions) == nodes.count(Name(0, 0, name)):
            unused += [f"{name}[{i}]" for i in range(first, first + axes[0].size) if i not in positions]
    return unused
