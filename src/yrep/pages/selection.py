"""Which figures suit a fit, by the type of its outcomes and by what its results hold."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice

import numpy as np

from yrep import figures
from yrep.errors import counted
from yrep.figures.groups import MOST_ROWS
from yrep.figures.statistics import key_of
from yrep.figures.subjects import Subject, Unavailable, variables_of
from yrep.results.extremes import rank
from yrep.results.result import FitResult, Result

# The words of a file's name, and what draws it.
Drawing = tuple[str, Callable[[], figures.Chart]]
MOST_STATISTICS, MOST_OUTCOMES = 11, 4


@dataclass
class Section:
    title: str
    drawings: list[Drawing]
    notes: list[str] = field(default_factory=list)


def sections(result: Result, fit: FitResult) -> Iterator[Section]:
    if fit.statistics:
        yield _statistics(result, fit)
    variables = variables_of(fit)
    for variable in variables[:MOST_OUTCOMES]:
        subject = Subject(result, fit, variable)
        of = f" of {variable}" if len(variables) > 1 else ""
        yield Section(f"Distribution{of}", list(_distribution(subject)))
        yield Section(f"Predictions{of}", list(_predictions(subject)), list(_lacking_predictors(subject)))
        yield Section(f"Calibration{of}", list(_calibration(subject)), list(_lacking_calibration(subject)))
    if (more := len(variables) - MOST_OUTCOMES) > 0:
        yield Section(
            "Other outcomes", [], [f"Not drawn: {counted(more, 'more outcome')}. yrep.figures draws any."]
        )


def _statistics(result: Result, fit: FitResult) -> Section:
    alone = replace(result, fits=[fit])
    ranked = sorted(fit.statistics, key=lambda each: min(map(rank, each.rows)))
    drawings: list[Drawing] = []
    for each in ranked[:MOST_STATISTICS]:
        by_draw = len(each.observed) > 1
        draw = figures.forest if each.grouped else figures.discrepancy if by_draw else figures.histogram
        drawings.append((f"statistic {key_of(fit, each)}", partial(draw, alone, key_of(fit, each))))
    varied = (key_of(fit, each) for each in ranked if not each.grouped and each.rows[0]["rep_sd"])
    if len(two := list(islice(varied, 2))) == 2:
        drawings.append(("pair", partial(figures.pair, alone, *two)))
    more = len(ranked) - MOST_STATISTICS
    return Section(
        "Statistics", drawings, [f"Not drawn: {counted(more, 'less extreme statistic')}."] * (more > 0)
    )


def _drawing(
    draw: Callable[..., figures.Chart], subject: Subject, *predictor: str, **options: bool
) -> Drawing:
    words = [subject.variable, draw.__name__, *predictor, *["facets"] * options.get("facets", False)]
    return " ".join(words), partial(draw, subject, *predictor, **options)


def _distribution(subject: Subject) -> Iterator[Drawing]:
    if not subject.kept:
        return
    draws: list[Callable[..., figures.Chart]] = [figures.bars]
    if subject.type == "count":
        draws = [figures.rootogram, figures.ecdf]
    elif subject.type == "continuous":
        draws = [figures.density, figures.ecdf] if subject.sides.shape[1] >= 5 else [figures.ecdf]
    # The density of a mixture of events and limits is not worth drawing.
    if subject.is_censored:
        draws = [figures.survival, *(each for each in draws if each is not figures.density)]
    yield from (_drawing(draw, subject, facets=False) for draw in draws)
    if subject.design.facets:
        yield _drawing(draws[0], subject, facets=True)


def _predictions(subject: Subject) -> Iterator[Drawing]:
    if not subject.kept and not subject.has("q05"):
        return
    design = subject.design
    n_records = subject.sides.shape[1] if subject.kept else len(subject.pointwise("observed"))
    has_intervals = subject.type in ("continuous", "count")
    if has_intervals and design.time:
        yield f"{subject.variable} along {design.time}", partial(_along_time, subject)
    elif has_intervals and (n_records <= MOST_ROWS or not design.predictors):
        yield _drawing(figures.intervals, subject)
    elif has_intervals:
        yield _drawing(
            figures.intervals,
            subject,
            max(design.predictors, key=lambda name: len(np.unique(design.predictors[name]))),
        )
    if n_records > MOST_ROWS and subject.type != "categorical":
        yield from (_drawing(figures.quantile_bands, subject, name) for name in design.predictors)


def _along_time(subject: Subject) -> figures.Chart:
    try:
        return figures.ribbon(subject)
    except Unavailable:
        return figures.intervals(subject, subject.design.time)


def _calibration(subject: Subject) -> Iterator[Drawing]:
    if subject.type in ("binary", "ordinal") and (subject.tally or subject.has("pit")):
        yield _drawing(figures.reliability, subject)
    if subject.has("pit"):
        yield _drawing(figures.pit_ecdf, subject)
        if subject.type in ("continuous", "count"):
            yield _drawing(figures.coverage, subject)
        if subject.type != "categorical" and len(subject.pointwise("pit")) > MOST_ROWS:
            # Where every record has the same prediction, only Monte Carlo error would spread them.
            if subject.predictions_vary:
                yield _drawing(figures.residuals, subject)
            names = subject.design.predictors if subject.owners is not None else ()
            yield from (_drawing(figures.residuals, subject, name) for name in names)
    if subject.has("pareto_k"):
        yield _drawing(figures.pareto_k, subject)


def _lacking_predictors(subject: Subject) -> Iterator[str]:
    if subject.kept and not subject.design.predictors:
        yield "To draw the outcome along a column, name it in the spec: plots: {predictors: [NAME]}."


def _lacking_calibration(subject: Subject) -> Iterator[str]:
    if subject.has("pareto_k") and not subject.has("pit"):
        yield "The figures of the data need observed values, and replicates in the fit or a model in the spec."
    if (
        subject.kept
        and subject.has_data
        and not subject.has("pit")
        and subject.result.check not in ("loo", "heldout")
    ):
        yield "Run the check with --pointwise to add the PIT, coverage and residual figures."
