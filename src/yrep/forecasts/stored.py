"""A forecast that the fit holds, paired with the withheld records."""

from contextlib import suppress
from dataclasses import replace
from itertools import product

import numpy as np

from yrep.errors import YrepError, counted, listing, suggestion
from yrep.forecasts.mean_density import MeanDensity, Summed, mean_density
from yrep.forecasts.withheld import Withheld
from yrep.inputs.agreement import disagreements, rearranged
from yrep.inputs.columns import spelt_like
from yrep.inputs.finding import POSTERIOR, Finder
from yrep.inputs.fit import Fit
from yrep.inputs.variables import Variable
from yrep.language import axes as axis_tools
from yrep.language import labels
from yrep.language.arrays import Array, Ints, Mask
from yrep.language.axes import Records
from yrep.language.terms import Input, Term, computed, gather, supplied
from yrep.references.reference import Reference
from yrep.references.stored import stored_reference
from yrep.references.supply import Supply

_SUFFIXES = ("", "_forecast", "_pred", "_new", "_tilde", "_test", "_rep")
_GROUPS = ("", "posterior", "posterior_predictive", "log_likelihood", "predictions")


def _drawn(fit: Fit) -> dict[str, Variable]:
    return {name: variable for group in _GROUPS for name, variable in fit.draws(group).items()}


def named_variable(withheld: Withheld, key: str) -> Variable | None:
    """The one that a key of `heldout` names."""
    training = withheld.training
    heldout, drawn = training.spec.heldout, _drawn(training.fit)
    if (name := getattr(heldout, key)) is None:
        return None
    if len(training.names) > 1:
        problem = f"`{key}` names one variable, and the outcomes are {listing(training.names)}"
        raise YrepError(problem, "Set `observed:` to one of them.", where=heldout.where(key))
    if name not in drawn:
        remedy = suggestion(name, training.fit.draws("predictions") or drawn, "Variables with draws")
        raise YrepError(f"the fit has no draws of `{name}`", remedy, where=heldout.where(key))
    variable = drawn[name]
    parts = training.columns.records.parts if training.columns else ()
    is_named_alike = [axis.name for axis in variable.axes] == [part.name for part in parts]
    if (
        variable.group != "predictions"
        and is_named_alike
        and all(
            np.array_equal(axis.coordinate, part.coordinate)
            for axis, part in zip(variable.axes, parts, strict=True)
        )
    ):
        problem = f"{variable.describe()} is of the training records"
        raise YrepError(problem, "Name a variable of the withheld ones.", where=heldout.where(key))
    return variable


def find_forecast(withheld: Withheld, name: str) -> Variable:
    fit = withheld.training.fit
    predictions = fit.draws("predictions")
    fitting = [v for v in predictions.values() if v.width == len(withheld.ids) and "log_lik" not in v.name]
    by_name = (predictions.get(name + suffix) for suffix in _SUFFIXES)
    if found := named_variable(withheld, "forecast") or next(filter(None, by_name), None):
        return found
    held = (
        f"; its predictions are {listing(v.describe() for v in predictions.values())}" if predictions else ""
    )
    raise YrepError(
        f"there is neither a model nor a stored forecast of `{name}`{held}",
        (f"If {listing(v.name for v in fitting)} is one, name it" if fitting else "Name a stored one")
        + " with `forecast:` under `heldout:`, or restate the `model:`.",
    )


def positions_in(variable: Variable, withheld: Withheld) -> tuple[Ints, bool]:
    """Where each withheld record lies in a draw of the variable, and whether labels showed that.

    One without labels was saved in the order of the forecast or density beside it, whatever that of the rows.
    """
    positions, by_label = _own_positions(variable, withheld)
    if by_label or not all(axis.numbered for axis in variable.axes):
        return positions, by_label
    predictions = withheld.training.fit.draws("predictions")
    beside = [named_variable(withheld, key) for key in ("forecast", "log_likelihood")]
    beside += [predictions.get(name + suffix) for name in withheld.training.names for suffix in _SUFFIXES]
    for other in filter(None, beside):
        is_alike = axis_tools.shape(other.axes) == axis_tools.shape(variable.axes)
        if is_alike and other.path != variable.path and (found := _own_positions(other, withheld))[1]:
            return found
    return positions, False


def _own_positions(variable: Variable, withheld: Withheld) -> tuple[Ints, bool]:
    training, n = withheld.training, len(withheld.ids)
    spec, records = training.spec, Records.of(variable.axes)
    stored = {
        name: values.ravel()[np.broadcast_to(index, records.size)]
        for name, each in training.fit.data("predictions_constant_data").items()
        if each.axes and each.width == records.size and not each.is_coordinate
        if (index := axis_tools.locate(each.axes, (records,))) is not None and (values := each.load()).size
    }
    labelled = {
        axis.name: axis.coordinate[records.positions(i)]
        for i, axis in enumerate(variable.axes)
        if not axis.numbered
    }
    keys = {name: stored[header] for name in spec.id if (header := spelt_like(name, stored))}
    if len(keys) < len(spec.id) or not keys:
        keys = {name: values for name, values in labelled.items() if withheld.column(name) is not None}
        if len(keys) < len(variable.axes):
            keys = {}
    if not keys and len(labelled) == len(variable.axes) == 1:
        (coordinate,) = labelled.values()
        for name in filter(None, [*spec.id[: len(spec.id) == 1], spec.heldout.time, spec.heldout.by]):
            if name in spec.id or (labels.find(withheld.complete(name), coordinate) >= 0).any():
                keys = {name: coordinate}
                break
    if keys:
        positions = _by_key(keys, variable, withheld)
    elif records.size != n:
        raise YrepError(
            f"{variable.describe()} has {counted(records.size, 'record')}, and {withheld.table.name} has {n}",
            "Give the records that were forecast, in their order.",
        )
    else:
        positions = withheld.rows
        _refuse_other_order(labelled, variable, withheld)
    for name, values in stored.items():
        _check_agreement(name, values[positions], withheld)
    return positions, bool(keys)


def _refuse_other_order(labelled: dict[str, Array], variable: Variable, withheld: Withheld) -> None:
    """A column may have the forecast's labels under another name."""
    for (dimension, stored), name in product(labelled.items(), withheld.table.columns):
        given, held = None, stored[withheld.rows]
        # An untidy column is an error only where it is used.
        with suppress(YrepError):
            given = withheld.column(name)
        if given is not None and disagreements(held, given).size and rearranged(held, given):
            mend = f"Rename the column to `{dimension}`"
            if name == dimension:
                mend = "Give each of its other dimensions labels and a column of that name"
            raise YrepError(
                f"`{name}` has the labels of {dimension} in {variable.path}, in another order",
                f"{mend}, or put the rows in the forecast's order.",
                where=withheld.table.name,
            )


def _by_key(keys: dict[str, Array], variable: Variable, withheld: Withheld) -> Ints:
    pairs = [labels.comparable(withheld.complete(name), values) for name, values in keys.items()]
    both = labels.joined([np.concatenate(pair) for pair in pairs])
    ours, theirs = both[: len(withheld.ids)], both[len(withheld.ids) :]
    key, found = "/".join(keys), labels.find(ours, theirs)
    for strays, trouble in (
        (labels.repeated(theirs), f"{variable.path} repeats the {key}"),
        (labels.repeated(ours), f"more than one row has the {key}"),
        (ours[found < 0], f"{variable.path} has no forecast of the {key}"),
        (theirs[~np.isin(theirs, ours)], f"no row has the forecast {key}"),
    ):
        if strays.size:
            remedy = "Give one row for each record that was forecast; leave an unknown outcome empty."
            raise YrepError(f"{trouble} {listing(strays)}", remedy, where=withheld.table.name)
    return found


def _check_agreement(name: str, stored: Array, withheld: Withheld) -> None:
    """The predictors that the forecast was made for must be those of the test file, but for their codes."""
    given = withheld.column(name)
    if given is None or not (differing := disagreements(stored, given)).size:
        return
    ours, theirs = (labels.factorize(each, sort=False)[1] for each in (stored, given))
    is_index = stored.dtype.kind in "iu" and labels.counts_from(np.unique(stored), int(stored.min() > 0))
    if is_index and np.array_equal(ours, theirs) and not rearranged(stored, given):
        return
    raise YrepError(
        f"`{name}` is not what the forecast was made for, at the records {listing(withheld.ids[differing])}",
        "Give the records that were forecast: in their order, or with their labels in the column that `id:` names.",
        where=withheld.table.name,
    )


class StoredForecast:
    def __init__(self, withheld: Withheld) -> None:
        self.withheld, training = withheld, withheld.training
        spec = replace(withheld.spec, model={}, simulate=None)
        self.spec, self.by_label, outcomes = spec, True, []
        for name in training.names:
            variable = find_forecast(withheld, name)
            positions, by_label = positions_in(variable, withheld)
            self.by_label &= by_label
            in_order = axis_tools.is_identity(positions, variable.width)
            outcomes.append(withheld.outcome(name, variable, None if in_order else positions))
        parameters = training.finder.parameters
        if spec.recording:
            from yrep.references.simulated import modelled_reference

            reference = modelled_reference(
                Finder(training.fit, POSTERIOR, spec, ()), outcomes, parameters, ()
            )
        else:
            reference = stored_reference(POSTERIOR, outcomes, parameters, spec)
        assumed = (
            "That each stored draw is a forecast of the withheld records from the training records alone."
        )
        label = "".join(["stored forecasts", *reference.label.partition(",")[1:]])
        self.reference: Reference = replace(
            reference, label=label, account={**reference.account, "assumed": assumed}
        )


def stored_log_scores(
    variable: Variable, withheld: Withheld, present: Mask, blocks: Ints | None, jobs: int | None
) -> MeanDensity:
    """Of each record, or of the blocks with these codes."""
    stored = supplied(Input("parameter", variable.path), variable.axes)
    term = gather(stored, positions_in(variable, withheld)[0], (withheld.records,))
    supply = Supply(
        variable, np.arange(variable.n_draws), (), {variable.path: variable}, withheld.training.spec
    )
    blocks = np.arange(len(present)) if blocks is None else blocks
    used = np.bincount(blocks, present) > 0
    return mean_density(Summed([(term, np.where(present, blocks, -1))], len(used)), supply, used, jobs)


def frequency_log_scores(reference: Reference, name: str, jobs: int | None) -> MeanDensity | None:
    """The log of the share of the draws that equal each outcome. None unless all the values are whole."""
    scope = next(scope for scope in reference.scopes if scope.outcome.name == name)
    observed = scope.outcome.observed
    assert observed is not None
    present = ~np.isnan(observed)
    if (observed[present] != np.round(observed[present])).any():
        return None

    def matches(values: Array) -> Array:
        return np.where(values == observed, 0, np.where(values == np.round(values), -np.inf, np.nan))

    term: Term = computed(matches, [reference.replicated(scope.leaf(scope.outcome))], (scope.records,))
    blocks = np.where(present, np.arange(len(present)), -1)
    scores = mean_density(Summed([(term, blocks)], len(blocks)), reference.supply, present, jobs)
    return None if np.isnan(scores.values[present]).any() else scores
