"""The log likelihood of the records, as terms of unbounded coordinates and of the data set."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from yrep.errors import YrepError, listing
from yrep.families import rules
from yrep.families.location_scale import Laplace
from yrep.fitting import ranges, slopes
from yrep.fitting.amplitudes import rescaled
from yrep.fitting.data import DataSets, Recording
from yrep.fitting.predictors import COORDINATES, Cut
from yrep.fitting.ranges import Range
from yrep.language import axes as axis_tools
from yrep.language.arrays import Array, Floats, Ints
from yrep.language.axes import Axes, Axis
from yrep.language.elementwise import broadcast
from yrep.language.program import Program
from yrep.language.terms import Input, Substitution, Term, computed, in_order, supplied
from yrep.model.density import evaluated, record_law
from yrep.model.distributions import Argument, Law
from yrep.model.drawing import element
from yrep.model.scopes import ModelScope
from yrep.model.setting import Setting

# How far the corner of a Laplace density is rounded off, in units of its scale.
SOFTNESS = Input("stored", "softness")
MOST_SOFTNESS = 0.1
# The positions of the arguments that are ends of the support: the lower, then the upper.
_ENDS = {"uniform": (0, 1), "discrete_uniform": (0, 1), "pareto": (0,)}


@dataclass(frozen=True)
class Parameter:
    name: str
    axes: Axes
    range: Range
    # Its coordinates; none for an end of the support, which the data give at once.
    place: slice
    term: Term

    @property
    def is_end(self) -> bool:
        return COORDINATES not in self.term.inputs

    def element(self, coordinate: int) -> str:
        """For messages."""
        plain = self.axes and not self.range.core_ndim
        return f"{self.name} ({element(self.axes, coordinate - self.place.start)})" if plain else self.name


class Part:
    """The log likelihood of one outcome."""

    def __init__(self, scope: ModelScope, law: Law, density: Term, cut: Cut, is_plain: bool) -> None:
        self.scope, self.axes, self.cut = scope, density.axes, cut
        self.n_rows = axis_tools.size(self.axes)
        self._program = Program([cut.density])
        self._weights = _weights(scope, density)
        self.canonical, self._trials = _canonical(law, cut) if is_plain else (None, np.ones(()))
        # For a normal outcome whose mean and log sigma are predictors, their leaves.
        self.normal = _normal(law, cut) if is_plain else None
        self.has_varying_design = any(term.inputs != {COORDINATES} for term, _ in cut.predictors.values())
        self.nonlinear = _nonlinear(cut, self.n_rows)

    def weights(self, data: DataSets) -> Floats | None:
        if self.scope.selected is None:
            return self._weights
        selected = np.asarray(data[min(self.scope.selected.inputs)] == 1, float)
        return selected if self._weights is None else selected * self._weights

    def exact(self, predictors: list[Floats], data: DataSets) -> Floats:
        """`predictors` has an array of (data sets, records or 1) for each component of each predictor."""
        inputs, remaining = dict(data), iter(predictors)
        for leaf, (term, by_record) in self.cut.predictors.items():
            parts = [
                next(remaining)
                for _ in range(axis_tools.size(term.axes) // (self.n_rows if by_record else 1))
            ]
            values = parts[0] if len(parts) == 1 else np.stack(parts, axis=-1)
            inputs[leaf] = values.reshape(-1, *axis_tools.shape(term.axes))
        (density,) = self._program.run(inputs)
        return density.reshape(len(density), -1)

    def closed(self, eta: Floats, data: DataSets, with_slopes: bool) -> tuple[Floats, ...]:
        assert self.canonical
        return self.canonical(eta, data[Input("outcome", self.scope.outcome.name)], self._trials, with_slopes)


class Likelihood:
    def __init__(self, setting: Setting, axes: Mapping[str, Axes], priors: Mapping[str, Law]) -> None:
        model = setting.model
        laws = {name: model.law(name)[0] for name in model.scopes}
        densities = {name: _density(setting, name) for name in laws}
        self.is_soft = any(SOFTNESS in each.inputs for each in densities.values())
        self.is_multimodal = _has_family(laws.values(), ("mixture", "skew_normal"))
        self.is_heavy_tailed = _has_family(laws.values(), ("cauchy", "student_t"))
        self.observed = self.softened(Recording(setting).observed, MOST_SOFTNESS)
        ends = {key: end for name in laws for key, end in _ends(setting, name, densities[name]).items()}
        ranges.refuse_whole_numbers(list(laws.values()), ends)
        demanded = ranges.ranges_of(list(laws.values()), list(densities.values()), priors)

        self.parameters: list[Parameter] = []
        self.size = 0
        for name, own in axes.items():
            within = demanded.get(name, ranges.REAL)
            count = 0 if name in ends else _count(within, own)
            place = slice(self.size, self.size + count)
            self.parameters.append(
                Parameter(name, own, within, place, ends.get(name) or _mapped(within, own, place))
            )
            self.size += count
        terms = Substitution(
            {Input("parameter", each.name): each.term for each in self.parameters}.get, False
        )
        scalable = [p.name for p in self.parameters if p.range in (ranges.REAL, ranges.POSITIVE)]
        moved, factors = (densities, {}) if ends else rescaled(densities, axes, scalable)
        # The parameters whose coordinates give them only up to a factor.
        self.rescaled = list(factors)
        self._factors = Program([terms(each) for each in factors.values()])
        self.parts = []
        for name, density in densities.items():
            cut = Cut(terms(moved[name]), self.observed, self.size)
            self.parts.append(Part(model.scopes[name], laws[name], density, cut, not setting.steps[name]))
        self._values = Program([each.term for each in self.parameters])

    @staticmethod
    def softened(data: DataSets, softness: float) -> DataSets:
        return {**data, SOFTNESS: np.array([softness])}

    def values(self, coordinates: Floats, data: DataSets) -> dict[str, Floats]:
        """Each parameter as (data sets, *axes)."""
        arrays = self._values.run({**data, COORDINATES: coordinates})
        values = {each.name: own for each, own in zip(self.parameters, arrays, strict=True)}
        return values | {name: values[name] * each for name, each in self.factors(coordinates).items()}

    def factors(self, coordinates: Floats) -> dict[str, Floats]:
        return dict(zip(self.rescaled, self._factors.run({COORDINATES: coordinates}), strict=True))

    def named(self, coordinates: Ints) -> str:
        owners = [(p, j) for j in coordinates for p in self.parameters if p.place.start <= j < p.place.stop]
        return listing(dict.fromkeys(each.element(int(j)) for each, j in owners), 6)


def _has_family(laws: Iterable[Law], names: tuple[str, ...]) -> bool:
    return any(law.name in names or _has_family(law.inner, names) for law in laws)


def _nonlinear(cut: Cut, n_rows: int) -> list[bool]:
    """For each component of each predictor, whether it meets another predictor in an argument of the family."""
    laws = [term for term in in_order([cut.density]) if term.kind == "distribution"]
    used = [
        term.inputs & cut.predictors.keys() for law in laws for term in law.arguments if term.kind == "number"
    ]
    return [
        any(leaf in each and len(each) > 1 for each in used)
        for leaf, (term, by_record) in cut.predictors.items()
        for _ in range(axis_tools.size(term.axes) // (n_rows if by_record else 1))
    ]


def _count(within: Range, axes: Axes) -> int:
    if not within.core_ndim:
        return axis_tools.size(axes)
    return axis_tools.size(axes[: -within.core_ndim]) * within.count(axes[-1].size)


def _mapped(within: Range, axes: Axes, place: slice) -> Term:
    """A parameter as a term of the coordinates."""
    free = axes
    if within.core_ndim:
        free = (*axes[: -within.core_ndim], Axis("coordinate", within.count(axes[-1].size)))
    shape = axis_tools.shape(free)
    own = computed(lambda u: u[:, place].reshape(len(u), *shape), [supplied(COORDINATES, ())], free)
    if within.core_ndim:
        return computed(within.value, [own], axes)
    if within is ranges.REAL:
        return own
    name = "exp" if within is ranges.POSITIVE else "_inv_logit"
    return computed(partial(broadcast, within.value, len(axes) + 1), [own], axes, pointwise=name)


def _density(setting: Setting, name: str) -> Term:
    model, scope = setting.model, setting.model.scopes[name]
    distribution = model.laid_out(name, _rounded_off(model.law(name)[0]))
    return evaluated(
        "logpdf", record_law(distribution, setting.steps[name], scope), scope.leaf(scope.outcome)
    )


class _SoftLaplace(Laplace):
    """Newton's method needs a curvature, so it follows these as the corner gets sharper."""

    softness: float

    def _standard_logpdf(self, z: Floats) -> Any:
        return super()._standard_logpdf(np.sqrt(z * z + self.softness**2) - self.softness)


def _rounded_off(law: Law) -> Law:
    def build(softness: Floats, **arguments: Floats) -> Laplace:
        sharp = law.build(**arguments)
        soft = _SoftLaplace(sharp.mu, sharp.sigma)
        soft.softness, soft.examine = softness.item(0), sharp.examine
        return soft

    if law.name != "laplace":
        return replace(law, inner=[_rounded_off(each) for each in law.inner])
    softness = Argument("softness", supplied(SOFTNESS, ()), 0, law.expression.tree)
    return replace(law, build=build, arguments=[*law.arguments, softness])


def _weights(scope: ModelScope, density: Term) -> Floats | None:
    """How many records each row stands for: none if its outcome is missing, or if it starts a series."""
    n_rows = axis_tools.size(density.axes)
    weights = np.ones(n_rows) if scope.weights is None else scope.weights.reshape(n_rows, -1)[:, 0]
    if scope.present is not None:
        present = scope.present.reshape(n_rows, -1)
        if (partly := np.flatnonzero(present.any(axis=1) & ~present.all(axis=1))).size:
            problem = f"the vectors {listing(partly)} of `{scope.outcome.name}` are partly missing"
            raise YrepError(problem, "Remove them, or give `fit:` a `python` function or a `command`.")
        weights = weights * present[:, 0]
    for valid in (density.valid, density.arguments[0].valid if density.arguments else None):
        weights = weights if valid is None else weights * valid.ravel()
    if density.reach and not weights.any():
        problem = f"no record of `{scope.outcome.name}` has the earlier values that its lags need"
        raise YrepError(problem, "Shorten the lags, or check `series:`.")
    return None if (weights == 1).all() else weights[None]


def _arguments(law: Law, cut: Cut) -> list[Term]:
    """Of the family, in the order of its form, and in terms of the predictors. Defaults are left out."""
    assert law.form
    given = dict(zip((each.name for each in law.arguments), cut.density.arguments[0].arguments, strict=True))
    return [given[name] for name in law.form.names if name in given]


def _normal(law: Law, cut: Cut) -> tuple[Input, Input] | None:
    if (
        law.name != "normal"
        or len(law.arguments) != 2
        or not any(each.name in ranges.SCALE_NAMES for each in law.arguments)
    ):
        return None
    mean, sigma = _arguments(law, cut)
    if len(cut.predictors) != 2 or mean.function or sigma.pointwise != "exp" or sigma.constant:
        return None
    log_sigma = sigma.arguments[0]
    if log_sigma.function or mean.inputs | log_sigma.inputs != cut.predictors.keys():
        return None
    return min(mean.inputs), min(log_sigma.inputs)


def _canonical(law: Law, cut: Cut) -> tuple[slopes.Canonical | None, Floats]:
    """For a Poisson or binomial outcome under its canonical link: the closed form, and the numbers of trials."""
    family, trials = law.name, np.ones(())
    if family not in ("poisson", "bernoulli", "binomial") or len(cut.predictors) != 1 or not law.form:
        return None, trials
    *counts, chance = _arguments(law, cut)
    link, closed = (
        ("exp", slopes.poisson_log) if family == "poisson" else ("_inv_logit", slopes.binomial_logit)
    )
    is_linked = law.form.parameters[-1].rule is rules.REAL
    eta = chance if is_linked else chance.arguments[0] if chance.pointwise == link else None
    if eta is None or eta.function or not all(each.constant for each in counts):
        return None, trials
    return closed, counts[0].value.reshape(1, -1) if counts else trials


def _ends(setting: Setting, name: str, density: Term) -> dict[str, Term]:
    """Parameters that are ends of the support. The likelihood rises until they meet the records."""
    law, scope = setting.model.law(name)[0], setting.model.scopes[name]
    found, steps = {}, setting.steps[name]
    for upper in _ENDS.get(law.name, ()):
        assert law.form
        term = next((each.term for each in law.arguments if each.name == law.form.names[upper]), Term())
        leaf, index = term.lookup or (term, np.zeros(scope.records.size, np.intp))
        others = [each.term for each in law.arguments if each.term is not term]
        hidden = any(
            step.kind not in ("event", "censor") or "lower" in step.step.expressions for step in steps
        )
        is_bare = leaf.function is None and leaf.uses("parameter") and index.size == scope.records.size
        if (
            is_bare
            and not hidden
            and not (upper and steps)
            and not any(leaf.inputs & each.inputs for each in others)
        ):
            weights = _weights(scope, density)
            used = np.arange(index.size) if weights is None else np.flatnonzero(weights)
            extreme = partial(_extreme, bool(upper), used, index.ravel()[used], axis_tools.shape(leaf.axes))
            records = [scope.leaf(scope.outcome), *filter(None, [scope.censored])]
            found[min(leaf.inputs).name] = computed(extreme, records, leaf.axes)
    return found


def _extreme(
    upper: bool, used: Ints, codes: Ints, shape: tuple[int, ...], y: Floats, *censored: Array
) -> Floats:
    y = np.where(censored[0] == 1, np.nan, y) if censored else y
    result = np.full((int(np.prod(shape)), len(y)), np.nan)
    (np.fmax if upper else np.fmin).at(result, codes, y[:, used].T)
    return result.T.reshape(-1, *shape)
