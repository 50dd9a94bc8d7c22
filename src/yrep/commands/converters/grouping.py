"""Data, replicates and log-likelihoods go to their groups, under the outcome's name and on its dimensions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from yrep.commands.converters.contents import Contents, Item, numbered
from yrep.errors import YrepError, listing, located, suggestion
from yrep.inputs.agreement import shuffled_labels
from yrep.inputs.columns import spelt_like
from yrep.inputs.tables import Table
from yrep.language import axes as axis_tools
from yrep.language import labels
from yrep.language.axes import Axes


@dataclass(frozen=True)
class _Role:
    """A kind of variable that belongs to an outcome."""

    group: str
    option: str
    # Its usual names, with the outcome's name in them and without.
    forms: tuple[str, ...]
    general: tuple[str, ...]


_REPLICATES = _Role(
    "posterior_predictive", "--replicates", ("{}_rep", "{}rep", "{}.rep"), ("y_rep", "yrep", "y.rep")
)
_LOG_LIKELIHOOD = _Role(
    "log_likelihood", "--log-likelihood", ("log_lik_{}", "{}_log_lik"), ("log_lik", "loglik", "log.lik")
)


def arrange(
    contents: Contents,
    table: Table | None,
    observed: Sequence[str],
    replicates: Sequence[str],
    log_likelihood: Sequence[str],
) -> None:
    """`replicates` and `log_likelihood` hold VARIABLE or OUTCOME=VARIABLE."""
    if table:
        _add_data(contents, table, observed)
    drawn = contents.group("posterior", "posterior_predictive", "log_likelihood")
    outcomes = _outcomes(contents, drawn, observed, replicates, given=table is not None)
    _assign(_REPLICATES, replicates, outcomes, contents)
    _assign(_LOG_LIKELIHOOD, log_likelihood, outcomes, contents)
    for name, drawn_item in contents.group("posterior_predictive").items():
        if name in outcomes and outcomes[name].dtype.kind == "U" and drawn_item.dtype.kind in "iuf":
            contents.notes.append(
                f"`{name}` is text, and its replicates are numbers: save it as the numbers that were fitted, "
                "since the spec's `categories` count from 0, and R's factors from 1"
            )
    if outcomes and not contents.group("posterior_predictive"):
        contents.notes.append("found no replicates: name them with --replicates, or give the check a `model`")


def _assign(role: _Role, chosen: Sequence[str], outcomes: Mapping[str, Item], contents: Contents) -> None:
    loose = contents.group("posterior")
    with located(role.option):
        found = _chosen(chosen, contents.group("posterior", role.group), outcomes)
    # A general name says whose it is only where there is one outcome, and no other variable is called y.
    is_plain = len(outcomes) == 1 and "y" not in contents.group("constant_data")
    for name in outcomes:
        names = [*(form.format(name) for form in role.forms), *(role.general if is_plain else ())]
        usual = [loose[each] for each in names if each in loose and loose[each] not in found.values()]
        if usual and name not in found and name not in contents.group(role.group):
            found[name] = usual[0]
    for name, item in found.items():
        item.group = role.group
        if name in outcomes:
            _pair(item, outcomes[name], contents, must=role is _REPLICATES)
    if not found and (not outcomes or role is _LOG_LIKELIHOOD):
        for name in loose.keys() & role.general:
            loose[name].group = role.group


def _add_data(contents: Contents, table: Table, observed: Sequence[str]) -> None:
    if held := contents.group("observed_data", "constant_data").keys() & table.columns.keys():
        raise YrepError(
            f"the fit already holds {listing(sorted(held))}", "Leave out --data.", where=table.name
        )
    wanted = [spelt_like(name, table.columns) for name in observed]
    for name, column in table.columns.items():
        try:
            values = column.values
        except YrepError as error:
            if name in wanted:
                raise
            contents.notes.append(f"left out the data's `{name}`: {error.problem}")
            continue
        if values.size and not (column.is_coordinate and [axis.name for axis in column.axes] == [name]):
            axes = tuple(
                numbered("data_dim_0" if axis is table.rows else axis.name, axis.size)
                if axis.labels is None
                else axis
                for axis in column.axes
            )
            contents.items.append(Item("constant_data", name, axes, values.dtype, values))


def _outcomes(
    contents: Contents,
    drawn: Mapping[str, Item],
    observed: Sequence[str],
    replicates: Sequence[str],
    given: bool,
) -> dict[str, Item]:
    data = contents.group("constant_data", "observed_data")
    if observed and not data:
        raise YrepError("--observed names a variable of the data, and there are none", "Add --data FILE.")
    implied = [
        name.removesuffix(form[2:]) for name in drawn for form in _REPLICATES.forms if name.endswith(form[2:])
    ]
    implied += [*contents.group("posterior_predictive"), *(each.rpartition("=")[0] for each in replicates)]
    names = list(observed)
    if not names and given and not contents.group("observed_data"):
        names = [name for name in implied if spelt_like(name, data)] or ["y"] * bool(spelt_like("y", data))
        if not names:
            remedy = f"Name it with --observed. The data are {listing(data, 20)}."
            raise YrepError("cannot tell which variable of the data is the outcome", remedy)
    for name in dict.fromkeys(names):
        if (header := spelt_like(name, data)) is None:
            raise YrepError(
                f"the data have no `{name}`", suggestion(name, data, "Variables"), where="--observed"
            )
        data[header].group, data[header].name = "observed_data", name
    return contents.group("observed_data")


def _chosen(
    chosen: Sequence[str], candidates: Mapping[str, Item], outcomes: Mapping[str, Item]
) -> dict[str, Item]:
    found: dict[str, Item] = {}
    for text in chosen:
        outcome, _, name = text.rpartition("=")
        if name not in candidates:
            raise YrepError(f"there are no draws of `{name}`", suggestion(name, candidates, "Variables", 30))
        if not outcome and len(outcomes) > 1:
            raise YrepError(f"the outcomes are {listing(outcomes)}", f"Say whose it is: OUTCOME={name}.")
        if outcome and outcome not in outcomes:
            raise YrepError(f"`{outcome}` is not an outcome", suggestion(outcome, outcomes, "Outcomes"))
        outcome = outcome or next(iter(outcomes), name)
        if outcome in found or candidates[name] in found.values():
            raise YrepError(
                f"`{text}` repeats an outcome or a variable", "Name one variable for each outcome."
            )
        found[outcome] = candidates[name]
    return found


def _pair(item: Item, outcome: Item, contents: Contents, must: bool) -> None:
    """Dimensions that a converter named are paired by position. Others have their names to be paired by."""
    own, theirs = item.value_axes, outcome.axes
    if all(axis.automatic for axis in own):
        if _sizes(own) != _sizes(theirs):
            shapes = f"`{item.name}` has the shape {_sizes(own)}, and `{outcome.name}` has {_sizes(theirs)}"
            if must:
                remedy = "Give just the records that were fitted, and check --observed and --replicates."
                raise YrepError(shapes, remedy)
            contents.notes.append(f"{shapes}, so they are not paired")
            return
        if len(own) == 1 and not own[0].numbered:
            _refuse_other_order(item, contents)
        if all(axis.numbered for axis in own) and axis_tools.shape(own) == axis_tools.shape(theirs):
            shared = dict(zip(own, theirs, strict=True))
            item.axes = tuple(shared.get(axis, axis) for axis in item.axes)
    if item.name != outcome.name and outcome.name not in contents.group(item.group):
        item.attrs, item.name = {**item.attrs, "original_name": item.name}, outcome.name


def _sizes(axes: Axes) -> list[int]:
    return [axis.size for axis in axes if axis.size != 1]


def _refuse_other_order(item: Item, contents: Contents) -> None:
    """The labels of y_rep[A], y_rep[B] may be a column of the data, which then shows the order of its rows."""
    own = labels.as_text(item.value_axes[0].coordinate)
    for name, column in contents.group("constant_data").items():
        if column.values is not None and shuffled_labels(own, column.values):
            theirs = listing(labels.as_text(column.values), 4)
            raise YrepError(
                f"`{item.name}` is in the order {listing(own, 4)}, and the data's `{name}` is {theirs}",
                "Put the rows of the data in the order of the draws' columns.",
            )


def as_prior(contents: Contents) -> None:
    groups = {
        "posterior": "prior",
        "posterior_predictive": "prior_predictive",
        "sample_stats": "sample_stats_prior",
    }
    # Under the prior, a log-likelihood would be taken for the posterior's.
    contents.items[:] = [item for item in contents.items if item.group != "log_likelihood"]
    for item in contents.items:
        item.group = groups.get(item.group, item.group)
