"""The parametric bootstrap: data sets simulated from the estimates, each with estimates of its own."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from yrep.errors import listing
from yrep.fitting.data import DataSets, Recording, records_counted
from yrep.fitting.pearson import WithLimits
from yrep.fitting.refits import FAILED, Refits, Refitter, averaged, estimated, n_values
from yrep.fitting.step import data_setting
from yrep.fitting.unknowns import refuse_missing
from yrep.fitting.user_step import StepData, user_fit
from yrep.fitting.values import axes_of, shown
from yrep.inputs.outcomes import Outcome
from yrep.inputs.variables import Variable
from yrep.language import axes as axis_tools
from yrep.language import labels
from yrep.language.arrays import Array, Floats
from yrep.language.axes import Axes
from yrep.language.terms import Input, Substitution, Term, computed, constant, supplied
from yrep.model.drawing import Stream, stream
from yrep.model.setting import Setting, expanded_setting
from yrep.model.simulation import Simulation
from yrep.references.simulated import simulated_reference
from yrep.references.supply import supply_for
from yrep.spec.spec import Spec

# A leaf whose replicated value is a block's `Refits`.
REFITS = supplied(Input("stored", ""), (), kind="internal")
# A user's step gets a block of data sets at a time, so even of long ones a block should have several.
_STEP_HEIGHT, _STEP_VALUES = 64, 1 << 21
_APPROXIMATE = "a bootstrap's calibration is approximate, since the estimates stand in for the parameters"


class Bootstrap:
    def __init__(
        self, spec: Spec, outcomes: Sequence[Outcome], like: Mapping[str, Variable], jobs: int | None
    ) -> None:
        """`like` has the parameters of a saved fit, which show their shapes."""
        self._spec = spec
        self._mle: Callable[[DataSets], Refits] | None = None
        self._notes = [_APPROXIMATE]
        self._account: dict[str, object] = {}
        self.estimates = (self._by_mle if spec.fit == "mle" else self._by_step)(outcomes, like)
        self._refitter = Refitter(spec, ["posterior"], self.estimates, jobs)
        self.setting = expanded_setting(Setting(spec, outcomes, self.estimates, self.estimates, prior=False))
        self._recording = Recording(self.setting, spec.weights)
        supply = supply_for(outcomes, self.estimates, (), spec)
        plain = simulated_reference(Simulation(self.setting), supply, outcomes)

        values = {Input("parameter", name): constant(v.load(), v.axes) for name, v in self.estimates.items()}
        at_estimates = Substitution(values.get)
        self._simulated: Callable[[Term], Term] = lambda term: at_estimates(plain.replicated(term))
        records = [self._simulated(leaf) for leaf in self._recording.leaves.values()]
        self._refits = computed(self._refit, [stream("refit"), *records], (), "internal", smooth=False)
        self._at_refit = Substitution(self._replacement, again=False)
        self._with_limits = WithLimits()
        self._used: dict[str, Axes] = {}

        width = sum(term.axes[0].size for term in self._recording.leaves.values())
        height = (
            plain.height if self._mle else max(plain.height or 1, min(_STEP_HEIGHT, _STEP_VALUES // width))
        )
        how = "maximum likelihood" if self._mle else "the spec's fitting step"
        values_shown = [shown(name, each.load(), each.axes) for name, each in self.estimates.items()]
        self.reference = replace(
            plain,
            label=f"parametric bootstrap replicates, each refitted by {how}{plain.label}",
            account={
                **plain.account,
                "kept": f"The estimates for the data, to simulate from: {listing(values_shown, 30)}.",
                "refitted": f"Every simulated data set, by {how}. A statistic of the data uses their "
                "estimates, and that of a replicate its own.",
                "estimates": {name: _as_json(each) for name, each in self.estimates.items()},
                **self._account,
            },
            notes=self._notes,
            n_records=records_counted(self.setting),
            replicated=self._replicated,
            kept=lambda term: at_estimates(self._with_limits(plain.kept(term))),
            height=height,
            supply=plain.supply.in_runs(plain.supply.runs and plain.supply.runs._replace(height=height or 1)),
            keeps_parameters=False,
            serial=plain.serial or not self._mle,
        )

    def _by_mle(self, outcomes: Sequence[Outcome], like: Mapping[str, Variable]) -> dict[str, Variable]:
        from yrep.fitting.mle import MaximumLikelihood

        fit = MaximumLikelihood(self._spec, outcomes, like, expand=True)
        self._mle = fit.refit
        self._notes += fit.notes
        self._account = {"ranges": fit.ranges, "log_likelihood": fit.log_likelihood}
        return fit.estimates

    def _by_step(self, outcomes: Sequence[Outcome], like: Mapping[str, Variable]) -> dict[str, Variable]:
        """The step gets the observed data in the form that it will get the replicates in."""
        recording = Recording(expanded_setting(data_setting(self._spec, outcomes)), self._spec.weights)
        with user_fit(
            self._spec, StepData.of(recording.outcomes(recording.observed), "observed"), axes_of(like)
        ) as fit:
            draws = fit.draws("posterior")
            refuse_missing(self._spec, outcomes, draws)
            self._sampled = {name: n_values([each]) for name, each in draws.items() if each.n_draws > 1}
            if self._sampled:
                self._notes.append("the fitting step returns draws, whose means are taken as the estimates")
            return averaged(draws)

    def on_data(self, term: Term) -> Term:
        """A statistic of the observed data, with the parameters left as leaves."""
        return self.setting.on_data(self._with_limits(term))

    def _refit(self, source: Stream, *records: Array) -> Refits:
        data = self._recording.data_sets(records, source.height)
        if self._mle:
            return self._mle(data)
        keys = source.rng.integers(2**62, size=source.height).tolist()
        sets = [StepData.of(self._recording.outcomes(data, i), key) for i, key in enumerate(keys)]
        return estimated(self._refitter, sets, self._used, self._sampled)

    def _replacement(self, source: Input) -> Term:
        if source in REFITS.inputs:
            return self._refits
        if source.role == "redrawn":
            return self._at_refit(self.setting.model.kept(source.name))
        if source.role == "parameter":
            axes = self._used[source.name] = self.estimates[source.name].axes
            return computed(partial(_picked, source.name), [self._refits], axes)
        return self._simulated(supplied(source, ()))

    def _replicated(self, term: Term) -> Term:
        result = self._at_refit(self._with_limits(term))
        if term.kind == "number" and (term.uses("parameter") or term.uses("redrawn")):
            return computed(_unless_failed, [self._refits, result], term.axes, valid=term.valid)
        return result


def _picked(name: str, refits: Refits) -> Floats:
    return refits.values[name]


def _unless_failed(refits: Refits, values: Floats) -> Floats:
    """Not every statistic of a NaN is NaN."""
    return np.where(refits.status == FAILED, np.nan, values.T).T


def _as_json(estimate: Variable) -> object:
    """JSON has no infinity, and a long vector would swamp the record."""
    values = estimate.load()[0, 0]
    if values.size > 1000:
        return axis_tools.describe(estimate.axes)
    cells = [x if np.isfinite(x) else str(x) for x in values.ravel().tolist()]
    plain = np.array(cells, object).reshape(values.shape).tolist()
    if estimate.axes and estimate.axes[0].labels is not None:
        return dict(zip(labels.as_text(estimate.axes[0].labels).tolist(), plain, strict=True))
    return plain
