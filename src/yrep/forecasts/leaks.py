"""Whether the withheld records really were withheld, as far as the files can show."""

from itertools import product

import numpy as np

from yrep.errors import YrepError, counted, listing, suggestion
from yrep.forecasts.known_levels import trained_groups
from yrep.forecasts.withheld import OF_THE_OUTCOME, Withheld, known_ahead
from yrep.inputs.columns import spelt_like
from yrep.inputs.matching import among
from yrep.language import labels
from yrep.language.arrays import Array
from yrep.language.axes import Axis

_REFIT = "Fit the model without those records, or remove them from the test file."


def check_records(withheld: Withheld) -> list[str]:
    """Refuses ids that were trained on. Returns what could not be verified, as the checks of groups do."""
    training, spec = withheld.training, withheld.training.spec
    parts = training.columns.records.parts if training.columns else ()
    names = spec.id or tuple(part.name for part in parts if not part.numbered)
    if not spec.id and (len(names) < len(parts) or any(withheld.column(name) is None for name in names)):
        names = ()
    trained = [training.column(name) for name in names]
    if len(names) == len(parts) == 1 and trained[0] is None and not parts[0].numbered:
        trained = [parts[0].coordinate]
    known = [values for values in trained if values is not None]
    if not names or len(known) < len(names):
        lack = f"the training records have no `{'/'.join(names)}`" if names else "there is no `id`"
        return [f"that no withheld record was trained on, since {lack}"]
    if (again := among([withheld.complete(name) for name in names], known)).any():
        shown = labels.joined([withheld.complete(name)[again] for name in names])
        raise YrepError(
            f"the fit was trained on the withheld {'/'.join(names)} {listing(dict.fromkeys(shown))}",
            _REFIT + " If the test file only numbers its rows afresh, give it the original ids.",
            where=withheld.table.name,
        )
    return []


def check_copies(withheld: Withheld) -> list[str]:
    """Training rows in the test file, which no id is needed to see. A few get a note, and many are refused."""
    training = withheld.training
    if training.spec.id:
        return []
    shared = {name: training.column(name) for name in withheld.table.columns}
    pairs = [(withheld.column(name), trained) for name, trained in shared.items()]
    own = [_rounded(ours) for ours, theirs in pairs if ours is not None and theirs is not None]
    held = [_rounded(theirs) for ours, theirs in pairs if ours is not None and theirs is not None]
    if not own or not (copies := among(own, held)).any():
        return []
    # Rows that often repeat within either set would repeat between honest ones too.
    if any(labels.row_codes(each).max() + 1 <= 0.9 * len(each[0]) for each in (own, held)):
        return []
    problem = f"{copies.sum()} of {counted(len(copies), 'row')} are copies of training records"
    # The test file may be part of the training records, or the whole table that they came from.
    if any(len(each) >= 5 and each.mean() > 0.8 for each in (copies, among(held, own))):
        raise YrepError(
            f"{problem}: {listing(withheld.ids[copies])}",
            _REFIT + " If they are other records with the same values, tell them apart with `id:`.",
            where=withheld.table.name,
        )
    return [f"{problem} ({listing(withheld.ids[copies], 4)}), by chance or by a leak: an `id` would tell"]


def _rounded(values: Array) -> Array:
    """A copy that went through a text file has lost its last digits."""
    if values.dtype.kind != "f":
        return values
    with np.errstate(over="ignore"):
        return np.where(values == np.round(values), values, values.astype(np.float32)).astype(values.dtype)


def check_groups(withheld: Withheld, modelled: bool) -> list[str]:
    training, heldout = withheld.training, withheld.training.spec.heldout
    indices = [name for name in training.indices if modelled and withheld.column(name) is not None]
    # A column that names a labelled dimension of the effects shows the groups, whatever the model reads.
    named = [
        name for name in withheld.table.columns if (axis := training.dimension(name)) and not axis.numbered
    ]
    for index, group in product(indices, filter(None, [heldout.by, *training.spec.series, *named])):
        _check_numbering(withheld, index, group)
    if heldout.unit == "observation":
        groups = dict.fromkeys(filter(None, [heldout.by, *indices, *named]))
        return [doubt for group in groups for doubt in _all_known(withheld, group)]
    if heldout.unit != "group":
        return []
    assert heldout.by
    others = [name for name in indices if name != heldout.by]
    return _all_new(withheld, heldout.by) + [
        doubt for name in others for doubt in _not_borrowed(withheld, name)
    ]


def _check_numbering(withheld: Withheld, index: str, group: str) -> None:
    """An index that numbered the groups in training must not number them afresh."""
    own, trained = ([each.column(name) for name in (index, group)] for each in (withheld, withheld.training))
    if own[0] is None or own[1] is None or trained[0] is None or trained[1] is None:
        return
    if not (
        labels.repeated(trained[1]).size
        and labels.nested(trained[0], trained[1])
        and labels.nested(trained[1], trained[0])
    ):
        return
    rows = labels.find(own[1], trained[1])
    if (moved := (rows >= 0) & np.not_equal(*labels.comparable(own[0], trained[0][rows]))).any():
        raise YrepError(
            f"the {group} {_levels(own[1][moved])} has another `{index}` than it had in training, "
            "and would take another group's effect",
            "Give the test file the numbers that the fit used.",
            where=withheld.table.name,
        )


def _all_known(withheld: Withheld, group: str) -> list[str]:
    training = withheld.training
    values, trained = withheld.complete(group), training.column(group)
    axis = training.dimension(group, values)
    # An effect of each record is new for every withheld record.
    if group != training.spec.heldout.by and (
        not labels.repeated(trained).size if trained is not None else axis and training.over_records((axis,))
    ):
        return []
    if (known := trained_groups(values, group, training)) is None:
        return [f"that each withheld record's {group} was in training"]
    if not known.all():
        raise YrepError(
            f"the fit was not trained on the {group} {_levels(values[~known])}, and the unit is observation",
            "To forecast new groups set `unit: group`, or else withhold only records of trained groups.",
            where=withheld.table.name,
        )
    return []


def _all_new(withheld: Withheld, group: str) -> list[str]:
    training = withheld.training
    values = withheld.complete(group, training.spec.heldout.where("by"))
    if (known := trained_groups(values, group, training)) is None:
        return [f"that no withheld {group} was in training, since the fit does not list its groups"]
    if known.any():
        raise YrepError(
            f"the fit was trained on the {group} {_levels(values[known])}, and the unit is group",
            "Withhold whole groups, and give them labels or numbers that training did not use; "
            "or set `unit: observation`.",
            where=withheld.table.name,
        )
    return []


def _not_borrowed(withheld: Withheld, index: str) -> list[str]:
    """An effect that belonged to one trained group must not serve a new one."""
    training = withheld.training
    by = str(training.spec.heldout.by)
    values, trained, trained_by = withheld.complete(index), training.column(index), training.column(by)
    known = trained_groups(values, index, training)
    if known is None or not known.any():
        return []
    if trained is not None and trained_by is not None:
        # Some levels of a crossed factor lie within one group by chance, but not all of them.
        borrowed = labels.nested(trained, trained_by) and len(np.unique(trained_by)) > 1
    else:
        axis: Axis | None = training.dimension(index, values)
        borrowed = bool(axis and spelt_like(by, [axis.name]))
        if not borrowed:
            return [f"that no {index} of a withheld {by} belonged to a trained one"]
    if borrowed:
        raise YrepError(
            f"a new {by} would borrow the trained effects of {index} {_levels(values[known])}",
            f"Index the effects by `{by}`, or give `{index}` values that training did not use.",
            where=withheld.table.name,
        )
    return []


def _levels(values: Array) -> str:
    return listing(labels.as_text(labels.factorize(values, sort=False)[0]))


def check_predictors(withheld: Withheld) -> list[str]:
    """Refuses a predictor that is lacking, or could not have been known. Returns the predictors."""
    training, spec = withheld.training, withheld.training.spec
    graph, heldout, parameters = training.graph, spec.heldout, training.finder.parameters
    allowed = known_ahead(spec)
    allowed += [index for index, group in training.stand_ins.items() if spelt_like(group, allowed)]
    for name in heldout.known_ahead:
        if spelt_like(name, training.names):
            problem = f"`known_ahead` names the outcome `{name}`"
            raise YrepError(problem, "Write lag(y, 1) for its past.", where=heldout.where("known_ahead"))
    predictors = []
    sources = [(line.right, line.groups) for line in training.leading]
    steps = (step for each in spec.recording.values() for step in each)
    sources += [
        (each, ()) for step in steps for key, each in step.expressions.items() if key not in OF_THE_OUTCOME
    ]
    for expression, groups in sources:
        for node in (*groups, *expression.names()):
            name = node.name
            defined = name in parameters or (name in graph.lines and not withheld.is_observed(name))
            is_parameter = defined and node.namespace != "data" and node not in groups
            if is_parameter or name in training.names or (name == "y" and len(training.names) == 1):
                continue
            with expression.locating(node):
                column = withheld.get_loosely(name)
                if column is None and (training.column(name) is not None or name == heldout.by):
                    raise YrepError(
                        f"{withheld.table.name} lacks the predictor `{name}`",
                        suggestion(name, withheld.table.columns, "Add it. Columns", 20),
                    )
                if column is None or not column.axes:
                    continue
                if heldout.unit == "future" and not spelt_like(name, allowed):
                    raise YrepError(
                        f"the forecast of the future would read `{name}`, which is not listed as known ahead",
                        f"If its future values were known at the origin, add `known_ahead: [{name}]` under "
                        "`heldout:`. For the outcome's own past, write lag(y, 1).",
                    )
                if any(expression is line.right for line in training.leading):
                    _check_not_outcome(withheld, name)
                predictors.append(name)
    return list(dict.fromkeys(predictors))


def check_levels(withheld: Withheld, predictors: list[str]) -> list[str]:
    """A comparison such as arm == "drug" takes a label that training lacked, or spelt otherwise, for the baseline."""
    training, spec, notes = withheld.training, withheld.training.spec, []
    for name in predictors:
        values, trained = withheld.column(name), training.column(name)
        if (
            values is None
            or trained is None
            or name in (*training.indices, spec.heldout.by, spec.heldout.time)
        ):
            continue
        if values.dtype.kind == trained.dtype.kind == "U" and (new := labels.find(values, trained) < 0).any():
            notes.append(f"no training record has the {name} {_levels(values[new])}")
    return notes


def _check_not_outcome(withheld: Withheld, name: str) -> None:
    values = withheld.column(name)
    for outcome in withheld.training.names:
        observed = withheld.column(outcome)
        if values is None or observed is None or len(np.unique(values)) <= 5:
            continue
        # The first few spare most columns their conversion to text.
        if all(np.equal(*labels.comparable(values[:n], observed[:n])).all() for n in (100, None)):
            raise YrepError(f"the predictor `{name}` is a copy of the withheld `{outcome}`", "Remove it.")
