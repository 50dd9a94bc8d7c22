"""`fit: mle`: the estimates for the observed data, and then for any number of simulated data sets."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from yrep.engine.blocks import BLOCK_VALUES, blocks_of
from yrep.errors import YrepError, listing, located, suggestion
from yrep.fitting import ranges, starts
from yrep.fitting.data import DataSets
from yrep.fitting.design import Design, Unidentified
from yrep.fitting.least_squares import LeastSquares
from yrep.fitting.likelihood import MOST_SOFTNESS, Likelihood
from yrep.fitting.newton import Solution, maximise
from yrep.fitting.refits import AT_BOUNDARY, FAILED, FITTED, Refits
from yrep.fitting.surface import Surface
from yrep.fitting.unknowns import Unknowns, slips
from yrep.fitting.values import arranged, specified, variable
from yrep.fitting.verdict import require_maximum
from yrep.inputs.outcomes import Outcome
from yrep.inputs.variables import Variable
from yrep.language import axes as axis_tools
from yrep.language.arrays import Floats
from yrep.model.setting import Setting, expanded_setting
from yrep.spec.spec import Spec

_MOST_STARTS = 8
# Maxima whose log likelihoods differ by less are the same.
_TIE = 1e-4
# A maximum that is lower by more is no rival in data simulated from the highest.
_RIVAL = 25
_SHARPENING = MOST_SOFTNESS * 0.1 ** np.arange(1, 5)
# A coordinate that exp and expit take to the very end of their ranges.
_LIMIT = 800.0


@contextmanager
def _explaining(setting: Setting, names: Collection[str]) -> Iterator[None]:
    try:
        yield
    except Unidentified as error:
        error.remedy = " ".join(slips(setting.model, setting.spec, names)) or error.remedy
        raise


class MaximumLikelihood:
    def __init__(
        self, spec: Spec, outcomes: Sequence[Outcome], like: Mapping[str, Variable], expand: bool = False
    ) -> None:
        """`like` shows the shapes of parameters. With `expand`, the records are those that a simulation has."""
        given = specified(spec)
        with located(spec.where("fit")), np.errstate(all="ignore"):
            unknowns = Unknowns(spec, outcomes, {**like, **given})
            axes = unknowns.axes
            blank = {name: variable(name, np.zeros(axis_tools.shape(own)), own) for name, own in axes.items()}
            setting = Setting(replace(spec, regenerate=()), outcomes, blank, blank, prior=False)
            self._likelihood = likelihood = Likelihood(
                expanded_setting(setting) if expand else setting, axes, unknowns.priors
            )
            with _explaining(setting, axes):
                self._design = Design(likelihood)
            self._bounded, self._elementwise = np.zeros((2, likelihood.size), bool)
            for each in likelihood.parameters:
                self._bounded[each.place] = each.range is not ranges.REAL
                self._elementwise[each.place] = each.range in (ranges.POSITIVE, ranges.UNIT)
            self._units = starts.first_units(likelihood, self._design, self._bounded)
            self.notes: list[str] = []
            with _explaining(setting, axes):
                self._fit(spec, given)
        used = {
            source.name
            for name in setting.steps
            for source in setting.model.law(name)[1].inputs
            if source.role == "outcome"
        }
        if recorded := sorted(name for name in used if setting.steps[name]):
            self.notes.append(
                f"as a predictor, the likelihood takes the recorded {listing(recorded)} for the true value"
            )
        if unknowns.priors:
            self.notes.append(f"maximum likelihood leaves out the priors of {listing(unknowns.priors)}")

    def _surface(self, data: DataSets, n_sets: int) -> Surface:
        return Surface(self._likelihood, self._design, data, np.repeat(self._units, n_sets, axis=0))

    def _fit(self, spec: Spec, given: Mapping[str, Variable]) -> None:
        likelihood, design, data = self._likelihood, self._design, self._likelihood.observed
        single = self._surface(data, 1)
        self._plain = starts.searched(single, self._bounded)
        start = self._with_given(spec, given)
        if not np.isfinite(single.total(start)):
            start = self._plain
        try:
            starts.refuse_impossible(single, start)
        except YrepError as error:
            if "pi" in spec.model_names - {each.name for each in likelihood.parameters}:
                error.remedy = f"`pi` is the constant 3.14: give a parameter another name. {error.remedy}"
            raise
        solution = self._best(single, start)
        require_maximum(self._surface(data, 1), start, solution, self._bounded)
        running = solution.heading[0] != 0
        # A refit could not leave a limit, so there it starts as the fit to the data did.
        coordinates = np.where(running, design.inverse @ self._plain, design.inverse @ solution.points[0])
        self._start = design.basis @ coordinates if running.any() else solution.points[0]
        self._least_squares = LeastSquares.of(likelihood, design, self._start)
        final = self._finished(solution, data)
        values = likelihood.values(final, data)
        if beyond := [name for name, factor in likelihood.factors(final).items() if np.isnan(factor).any()]:
            raise YrepError(
                f"the estimate of {listing(beyond)} is too large or too small for floating point",
                "Move or scale the column that goes with it, as in `a * exp(b * (year - 2000))` or "
                "`a * (x / 1000)^b`.",
            )
        self.estimates = {p.name: variable(p.name, values[p.name], p.axes) for p in likelihood.parameters}
        self.log_likelihood = self._surface(likelihood.softened(data, 0), 1).total(design.basis @ final[0])
        self.ranges = {each.name: each.range.name for each in likelihood.parameters}
        self._ends = [each.name for each in likelihood.parameters if each.is_end]
        self.ranges |= dict.fromkeys(self._ends, "an end of the support")
        if solution.level[0] and not running.any():
            self.notes.append(
                "the likelihood is nearly level at the estimates, so the data hardly determine them"
            )
        if at_limit := [*self._ends, *([likelihood.named(np.flatnonzero(running))] if running.any() else [])]:
            self.notes.append(f"the fit to the data is at a boundary in {listing(at_limit)}")

    def _with_given(self, spec: Spec, given: Mapping[str, Variable]) -> Floats:
        """The searched start with the spec's `parameters` in their places."""
        coordinates = self._design.inverse @ self._plain
        parameters = {each.name: each for each in self._likelihood.parameters}
        # A factor depends on the other parameters, so those come first.
        for name, start in sorted(given.items(), key=lambda item: item[0] in self._likelihood.rescaled):
            with located(spec.parameters[name].where):
                if name not in parameters:
                    # The spec also serves `fixed` and `bounds`, which take values for other names.
                    if name in spec.model or spec.bounds:
                        continue
                    problem = f"`{name}` has a starting value, and `mle` does not estimate it"
                    raise YrepError(problem, suggestion(name, parameters, "Parameters"))
                each = parameters[name]
                factor = np.nan_to_num(self._likelihood.factors(coordinates[None]).get(name, 1), nan=1)
                own = each.range.coordinates((arranged(start, each.axes) / factor)[0]).ravel()
                if np.isnan(own).any():
                    raise YrepError(f"`{name}` must start {each.range.name}", "Give another value.")
            if not each.is_end:
                coordinates[each.place] = np.where(np.isfinite(own), own, coordinates[each.place])
        return self._design.basis @ coordinates if given else self._plain

    def _best(self, single: Surface, start: Floats) -> Solution:
        """From several starts at once, unless the likelihood is concave. The first wins a tie."""
        likelihood = self._likelihood
        if not likelihood.size:
            return Solution.at(start[None], np.ones(1, bool))
        points = np.array([start, self._plain])
        if not all(part.canonical for part in likelihood.parts):
            count = min(_MOST_STARTS, BLOCK_VALUES // (single.n_rows * likelihood.size))
            points = np.concatenate([points, starts.shaken(single, start, 1.0, max(count - 2, 0))])
        points = points[1:] if start is self._plain else points
        found, units = self._climbed(points, single.units)
        is_nonlinear = any(any(part.nonlinear) for part in likelihood.parts)
        if is_nonlinear or likelihood.is_heavy_tailed or not (found.converged & ~found.level).any():
            far = starts.central(single, self._bounded)[: 1 if is_nonlinear else len(points)]
            if is_nonlinear:
                far = np.concatenate([far, starts.scattered(single, self._plain, max(2, len(points)))])
            # The units that suit the first starts can be useless for these.
            more, more_units = self._climbed(far, self._units)
            found, units = found.joined(more), np.concatenate([units, more_units])
        merit = np.where(found.converged, found.value, -np.inf)
        best = int(np.argmax(merit >= merit.max() - _TIE))
        if (found.value > merit[best] + 0.01).any():
            self.notes.append(
                "the estimates are a local maximum: from other starts the likelihood rose without one"
            )
        lower = merit[found.converged & (merit < merit[best] - 0.01)]
        if lower.size and not likelihood.is_multimodal:
            self.notes.append(
                "the likelihood has several maxima, and the estimates are the highest that the search found"
            )
        self._units, self._other_starts = units[[best]], points
        self._has_rivals = likelihood.is_multimodal or bool((lower > merit[best] - _RIVAL).any())
        return Solution(*(each[[best]] for each in vars(found).values()))

    def _climbed(self, points: Floats, units: Floats) -> tuple[Solution, Floats]:
        """Where each start leads for the observed data, and the units there."""
        surface = self._surface(self._likelihood.observed, len(points))
        surface.units[:] = units
        return maximise(surface, points, self._bounded), surface.units

    def _finished(self, solution: Solution, data: DataSets) -> Floats:
        """The coordinates, with a Laplace corner sharpened and with limits reached."""
        points, design = solution.points, self._design
        surface = self._surface(data, len(points))
        for softness in _SHARPENING if self._likelihood.is_soft else ():
            surface.data = self._likelihood.softened(data, softness)
            points = maximise(surface, points, self._bounded).points
        coordinates = points @ design.inverse.T
        reaching = (solution.heading != 0) & self._elementwise
        if (sets := np.flatnonzero(reaching.any(axis=1))).size:
            limits = np.where(reaching, _LIMIT * solution.heading, coordinates)[sets]
            holds = surface.value(limits @ design.basis.T, sets) > surface.value(points[sets], sets) - 1e-6
            coordinates[sets[holds]] = limits[holds]
        return np.asarray(coordinates)

    def refit(self, data: DataSets) -> Refits:
        """Each data set starts from the estimates for the observed data."""
        n_sets, size = max(map(len, data.values())), self._likelihood.size
        width = max(4 * sum(part.n_rows for part in self._likelihood.parts), size**2)
        coordinates, status = np.zeros((n_sets, size)), np.full(n_sets, AT_BOUNDARY if self._ends else FITTED)
        with np.errstate(all="ignore"):
            for block in blocks_of(n_sets, width) if size else ():
                own = {source: values[block.start : block.stop] for source, values in data.items()}
                soft = self._likelihood.softened(own, MOST_SOFTNESS)
                solution = self._solved(soft, len(block))
                coordinates[block] = self._finished(solution, soft)
                status[block] = np.select(
                    [~solution.converged, solution.level], [FAILED, AT_BOUNDARY], status[block]
                )
            values = self._likelihood.values(coordinates, data)
        for each in values.values():
            status[np.isnan(each.reshape(n_sets, -1)).any(axis=1)] = FAILED
        failed = status == FAILED
        values = {name: np.where(failed, np.nan, each.T).T for name, each in values.items()}
        return Refits(values, status, "the search found no maximum" if failed.any() else "")

    def _solved(self, data: DataSets, n_sets: int) -> Solution:
        """The other starts are for the data sets that failed, or for all if there can be several maxima."""
        if self._least_squares:
            return self._least_squares.solved(data)
        solution = maximise(self._surface(data, n_sets), np.tile(self._start, (n_sets, 1)), self._bounded)
        for start in self._other_starts if self._has_rivals else self._other_starts[:1]:
            if not (sets := np.flatnonzero(~solution.converged | self._has_rivals)).size:
                break
            rest = {source: values if len(values) == 1 else values[sets] for source, values in data.items()}
            again = maximise(self._surface(rest, len(sets)), np.tile(start, (len(sets), 1)), self._bounded)
            better = again.converged & (
                ~solution.converged[sets] | (again.value > solution.value[sets] + _TIE)
            )
            for whole, part in zip(vars(solution).values(), vars(again).values(), strict=True):
                whole[sets[better]] = part[better]
        return solution
