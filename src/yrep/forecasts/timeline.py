"""The times of a forecast of the future: its origin, how far ahead each record lies, and where paths start."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from yrep.errors import YrepError, counted, listing, located
from yrep.forecasts.withheld import Withheld
from yrep.inputs.times import as_times
from yrep.language import labels
from yrep.language.arrays import Array, Floats, Ints
from yrep.language.terms import as_floats

# How far from a whole step a time may lie, as months do when they are written as 2020.083.
_SLACK = 0.02


@dataclass(frozen=True)
class Timeline:
    # For each withheld record: its time, and the number of steps from the origin.
    times: Array
    steps: Ints
    # None if the files do not have the training records' times.
    trained: Array | None
    # Whether the steps are of one length, so that a gap shows.
    regular: bool

    @property
    def origin(self) -> str:
        return "" if self.trained is None else str(labels.as_text(self.trained.max(keepdims=True))[0])

    def take(self, rows: Ints) -> "Timeline":
        return replace(self, times=self.times[rows], steps=self.steps[rows])


def timeline(withheld: Withheld, consecutive: bool) -> Timeline:
    heldout = withheld.training.spec.heldout
    name, horizon = str(heldout.time), heldout.horizon or 1
    with located(heldout.where("time")):
        times = as_times(withheld.complete(name), name)
        trained = withheld.training.column(name)
        trained = None if trained is None else as_times(trained, name)
        if trained is not None and labels.is_missing(trained).any():
            raise YrepError(f"`{name}` is missing for some training records", "Fill it in.")
        if trained is not None and (times.dtype.kind == "M") != (trained.dtype.kind == "M"):
            raise YrepError(f"`{name}` holds dates in one file and numbers in the other", "Write both alike.")
    ahead = labels.factorize(times)[1].astype(np.float64) + 1
    regular = False
    if trained is not None:
        last = labels.as_text(trained.max(keepdims=True))[0]
        if (early := ~np.greater(*labels.comparable(times, trained.max(keepdims=True)))).any():
            problem = (
                f"the withheld {name} {_listed(times[early])} is not after the last training time, {last}"
            )
            raise YrepError(
                problem, "Withhold only what follows all the training data.", where=withheld.table.name
            )
        if not consecutive:
            ahead, regular = _steps(times, np.unique(trained), ahead)
    if (late := ahead > horizon + _SLACK).any():
        raise YrepError(
            f"the withheld {name} {_listed(times[late])} is past the horizon of {counted(horizon, 'step')}",
            "Raise `horizon`, or remove those records.",
            where=withheld.table.name,
        )
    return Timeline(times, np.ceil(ahead - _SLACK).clip(1).astype(np.intp), trained, regular)


def _listed(times: Array) -> str:
    return listing(labels.as_text(np.unique(times)))


def _steps(times: Array, trained: Array, ranks: Floats) -> tuple[Floats, bool]:
    """Steps of the training times' own length, if they have one. Otherwise each distinct time is a step."""
    if len(trained) < 2:
        return ranks, False
    scales: list[Callable[[Array], Array]] = [as_floats]
    if trained.dtype.kind == "M":
        scales.insert(0, lambda dates: dates.astype("M8[M]").astype(np.float64))
    for scale in scales:
        gaps, distance = np.diff(scale(trained)), scale(times) - scale(trained[-1:])
        if gaps.min() > 0 and np.ptp(gaps) <= _SLACK * gaps.mean():
            return distance / gaps.mean(), True
    return np.maximum(ranks, np.ceil(distance / gaps.max() - _SLACK)), False


def history(withheld: Withheld, line: Timeline, reach: int) -> Ints:
    """The last `reach` training records of each withheld series, from which its path goes on."""
    training, spec = withheld.training, withheld.training.spec
    keys = {name: training.column(name) for name in spec.series}
    lacking = [name for name, values in keys.items() if values is None]
    if line.trained is None or lacking:
        name = lacking[0] if lacking else spec.heldout.time
        raise YrepError(
            f"a path starts from the last training records, whose `{name}` is unknown",
            "Give the training records with --data.",
        )
    own, n = [withheld.complete(name) for name in keys], len(line.times)
    pairs = zip(own, map(np.asarray, keys.values()), strict=True)
    both = labels.row_codes(
        [np.concatenate(labels.comparable(*each)) for each in pairs], n + len(line.trained)
    )
    names, first, codes = np.unique(both[:n], return_index=True, return_inverse=True)
    series = labels.find(both[n:], names)
    order = np.lexsort([line.trained, series])
    ends, counts = (
        np.searchsorted(series[order], np.arange(len(names)), "right"),
        np.bincount(series + 1, minlength=len(names) + 1)[1:],
    )

    def refuse(bad: Array, problem: str, remedy: str) -> None:
        if bad.any():
            shown = [values[first[bad]] for values in own]
            which = f"the {'/'.join(keys)} {listing(labels.joined(shown))}" if keys else "the series"
            raise YrepError(f"{which} {problem}", remedy, where=withheld.table.name)

    refuse(
        counts < reach,
        f"has fewer than the {counted(reach, 'training record')} that lag() needs",
        "Remove it.",
    )
    rows = order[ends[:, None] - np.arange(reach, 0, -1)]
    if line.regular:
        remedy = "lag() counts records, so give every time a row in the test file; its outcome may be empty."
        last = np.zeros(len(names), np.intp)
        np.maximum.at(last, codes, line.steps)
        refuse(np.bincount(codes) != last, "skips a time after the origin, or has one twice", remedy)
    ended = line.trained[rows[:, -1]] != line.trained.max()
    refuse(ended & line.regular, f"ends before the origin {line.origin}", "Remove it from the test file.")
    for outcome in training.outcomes:
        assert outcome.observed is not None
        missing = np.isnan(outcome.observed[rows]).any(axis=1)
        refuse(
            missing, f"has no `{outcome.name}` in its last training records", "End the training data earlier."
        )
    return np.asarray(rows.ravel())
