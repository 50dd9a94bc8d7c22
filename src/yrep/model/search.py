"""The outcomes of a run with a model: which they are, which are simulated, and over which records."""

from collections import Counter
from collections.abc import Sequence

from yrep.errors import YrepError, listing, suggestion
from yrep.inputs.columns import spelt_like
from yrep.inputs.expansion import check_size
from yrep.inputs.finding import PRIOR, Finder, Found
from yrep.inputs.tables import THE_OUTCOME, Table
from yrep.language.axes import Axes, Axis
from yrep.model.graph import Graph


def find_outcomes(finder: Finder, to_replicate: bool = False) -> list[Found]:
    """`to_replicate` says that the model has no use but to give replicates."""
    spec = finder.spec
    names = _names(finder)
    lines = Graph(spec.model, names).lines
    for name in names:
        if name in lines and not lines[name].random:
            problem = f"the outcome `{name}` is derived, not random"
            raise YrepError(
                problem, "Give it a `~` line; `report:` can transform it.", where=lines[name].where
            )
    named = set(names if "" in spec.replicates else spec.replicates)
    simulated = [name for name in names if (name in lines or spec.simulate) and name not in named]
    if to_replicate and (unnamed := [name for name in names if name not in (*simulated, *named)]):
        _refuse_idle_lines(finder, Graph(spec.model, names), unnamed[0], bool(simulated or named))
    if not simulated:
        return finder.outcomes(names if spec.model else ())
    if finder.stage != PRIOR and not finder.parameters:
        raise YrepError("the fit has no posterior draws to simulate from", "Give a fit, or run `yrep prior`.")
    found = {name: _simulated(name, finder) for name in simulated}
    if others := [name for name in names if name not in simulated]:
        try:
            found |= {each.name: each for each in finder.outcomes(others)}
        except YrepError:
            if spec.observed:
                raise
            finder.skipped = others
    return [found[name] for name in names if name in found]


def _refuse_idle_lines(finder: Finder, graph: Graph, name: str, deliberate: bool) -> None:
    """Stored replicates must not stand in for a model whose outcome is misspelt or left out."""
    known = {*finder.parameters, *finder.fit.draws("posterior")} - {f"{name}_rep", "y_rep", "yrep"}
    strays = [each for each in graph.sinks() if each not in (*graph.outcomes, *known)]
    strays = [
        each for each in strays if not (finder.observed(each) or (deliberate and finder.has_data(each)))
    ]
    if strays or (not deliberate and any(line.random for line in graph.lines.values())):
        how = f"If `{strays[0]}` is the outcome, call it `{name}`" if strays else f"Add {name} ~ ..."
        raise YrepError(
            f"the model has no `~` line for the outcome `{name}`",
            f"{how}; or set `replicates:` to use stored replicates, which the model does not change.",
            where=graph.lines[strays[0]].where if strays else finder.spec.where("model"),
        )


def fitted_outcomes(finder: Finder) -> list[Found]:
    """The outcomes that a fitting step is given, which need no draws."""
    names = _names(finder)
    lines = Graph(finder.spec.model, names).lines
    modelled = [name for name in names if name in lines and lines[name].random]
    return [_simulated(name, finder) for name in modelled or names]


def _names(finder: Finder) -> list[str]:
    spec, fit = finder.spec, finder.fit
    stored = list(fit.observed())
    if spec.observed:
        for name in spec.observed:
            if (
                not finder.has_data(name)
                and name not in spec.model
                and not spec.simulate
                and not spec.replicates
            ):
                remedy = suggestion(name, [*stored, *spec.model], "Candidates")
                raise YrepError(
                    f"there is no observed variable `{name}`", remedy, where=spec.where("observed")
                )
        return list(spec.observed)
    if stored:
        return stored
    sinks = [name for name in Graph(spec.model, ()).sinks() if name not in fit.draws("posterior")]
    if spec.simulate:
        sinks = [
            name for name in ("y",) if finder.has_data(name) or not finder.tables or finder.stage == PRIOR
        ]
    with_data = [name for name in sinks if finder.has_data(name)]
    if with_data or len(sinks) == 1:
        return with_data or sinks
    if sinks or spec.simulate or not (finder.parameters or finder.predictive):
        remedy = "Name it with `observed:` in the spec."
        known = sinks or dict.fromkeys(name for table in finder.tables for name in table.columns)
        raise YrepError(f"cannot tell which variable is the outcome; candidates: {listing(known)}", remedy)
    return finder.names()


def _simulated(name: str, finder: Finder) -> Found:
    spec, observed = finder.spec, finder.observed(name)
    axes = observed.axes if observed else _records_of(name, finder.tables)
    # Without data, the population of a `select` step is the records.
    size = spec.size or (spec.population_size if axes is None else None)
    if size:
        check_size(size, "--size", "")
        if axes is not None and [axis.size for axis in axes] != [size]:
            problem = f"--size is {spec.size}, and the data have {' by '.join(str(axis.size) for axis in axes)} records"
            raise YrepError(problem, "Give one or the other.")
        axes = axes or (Axis("record_dim_0", size),)
    if axes is None:
        raise YrepError(
            f"there are no data of `{name}` to say how many records it has",
            "Give them with --data" + (", or their number with --size." if finder.stage == PRIOR else "."),
        )
    return Found(name, None, observed, axes=() if observed else axes)


def _records_of(name: str, tables: Sequence[Table]) -> Axes | None:
    """From the first data file: its rows, or else the shape of the outcome, or else that of most columns."""
    for table in tables[:1]:
        if table.rows:
            return (Axis("record_dim_0", table.rows.size),)
        if column := table.columns.get(spelt_like(name, table.columns) or THE_OUTCOME):
            return column.axes or (Axis("record_dim_0", 1),)
        lengths = Counter(column.axes[0].size for column in table.columns.values() if column.axes)
        if lengths:
            return (Axis("record_dim_0", max(lengths, key=lambda n: (lengths[n], n))),)
    return None
