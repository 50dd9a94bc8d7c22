"""Categories are coded as the observed data code them: from 0, from 1, or by label."""

from functools import partial

import numpy as np

from yrep.errors import YrepError, listing
from yrep.families.combinators import Coded
from yrep.inputs.outcomes import Outcome
from yrep.language import labels
from yrep.language.arrays import Floats
from yrep.language.axes import Axis
from yrep.language.terms import Term, computed
from yrep.model.distributions import Law
from yrep.spec.spec import Spec

_OF_LABELS = ("bernoulli", "categorical", "ordered_logistic")
# Pairs that the alphabet puts in the order that anyone would expect.
_PLAIN_PAIRS = (
    "no yes",
    "n y",
    "false true",
    "f t",
    "failure success",
    "absent present",
    "negative positive",
)


def coded(whole: Law, outcome: Outcome | None, spec: Spec, law: Law, distribution: Term) -> Term:
    """`law` is `whole`, the right side of the line, or a family inside it."""
    if outcome and not outcome.levels and law.name in _OF_LABELS:
        _refuse_reordered_numbers(outcome, spec)
    if law.name not in ("categorical", "ordered_logistic"):
        if outcome and outcome.levels and (law.name != "bernoulli" or len(outcome.levels) != 2):
            raise YrepError(
                f"`{outcome.name}` is text ({listing(outcome.levels, 4)}), which {law.name} cannot give",
                "Code it as numbers.",
            )
        return distribution
    axis = next(argument for argument in law.arguments if argument.core).core[0]
    n = axis.size + (law.name == "ordered_logistic")
    if outcome and outcome.levels:
        _check_labels(outcome, law, axis, n, spec)
        return distribution
    is_valued = axis.keyed or (outcome and axis.coordinate.dtype.kind in "iuf" and not axis.numbered)
    if law.name == "categorical" and is_valued:
        values = axis.coordinate.astype(float)
        if (np.diff(values) <= 0).any():
            problem = f"the categories of dimension {axis.name} are not in increasing order"
            raise YrepError(problem, f'Reorder them in the line, as in [p["{values.min():g}"], ...].')
    else:
        values = _values(outcome, n, spec, adds_zero=whole.name in ("hurdle", "zero_inflated"))
    if labels.counts_from(values, 0):
        return distribution
    details = {"valid": distribution.valid, "pointwise": "function"}
    return computed(
        partial(Coded, values=values), [distribution], distribution.axes, "distribution", **details
    )


def assumed_order(law: Law, outcome: Outcome, spec: Spec) -> list[str]:
    """A note, where nothing but the alphabet or the data's type says which label is which category."""
    if not outcome.levels or spec.categories or " ".join(outcome.levels).casefold() in _PLAIN_PAIRS:
        return []
    if any(argument.core and not argument.core[0].numbered for argument in law.arguments):
        return []
    if law.name == "bernoulli":
        return [
            f"{outcome.levels[1]} is taken for 1 and {outcome.levels[0]} for 0, which `categories:` can change"
        ]
    return [
        f"the categories are taken in the order {listing(outcome.levels)}, which `categories:` can change"
    ]


def _refuse_reordered_numbers(outcome: Outcome, spec: Spec) -> None:
    if all(label.isdecimal() for label in spec.categories):
        numbers = [int(label) for label in spec.categories]
        if numbers != sorted(numbers):
            raise YrepError(
                f"`categories` orders labels, and `{outcome.name}` holds numbers, which are taken in increasing order",
                "Remove it, and put the model's categories in that order.",
            )


def _check_labels(outcome: Outcome, law: Law, axis: Axis, n: int, spec: Spec) -> None:
    assert outcome.levels
    named = (
        labels.as_text(axis.coordinate).tolist() if law.name == "categorical" and not axis.numbered else None
    )
    alphabet_will_do = law.name == "categorical" and named in (None, list(outcome.levels))
    reordered = named and named != list(outcome.levels) and set(named) == set(outcome.levels)
    if len(outcome.levels) != n or reordered or not (spec.categories or alphabet_will_do):
        # The alphabet's order, if it were offered, would be pasted in.
        order = listing(named, 99) if named else "FIRST, ..., LAST"
        raise YrepError(
            f"`{outcome.name}` has the labels {listing(outcome.levels)}, and the model {n} categories in an order",
            f"List them in that order in the spec: `categories: [{order}]`.",
        )


def _values(outcome: Outcome | None, n: int, spec: Spec, adds_zero: bool) -> Floats:
    base = int(spec.index_base == "1")
    if outcome is None or outcome.observed is None:
        return np.asarray(np.arange(float(n)) + base)
    values = outcome.observed if outcome.trained is None else np.append(outcome.observed, outcome.trained)
    seen = labels.factorize(values[~np.isnan(values) & ~(adds_zero & (values == 0))])[0]
    bases = [first for first in (0, 1) if np.isin(seen, np.arange(n) + first).all()]
    if len(bases) == 2 and spec.index_base not in ("0", "1"):
        raise YrepError(
            f"the {n} categories of `{outcome.name}` could count from 0 or from 1, "
            f"as it has only {listing(labels.as_text(seen))}",
            "Set `index_base: 0` or `index_base: 1` in the spec.",
        )
    if bases:
        return np.asarray(np.arange(float(n)) + (bases[0] if len(bases) == 1 else base))
    if len(seen) != n:
        raise YrepError(
            f"`{outcome.name}` has the values {listing(labels.as_text(seen))}, and the model {n} categories",
            "Give the model one category for each value.",
        )
    return seen
