"""Each line of a model against the fit: derived lines against their saved values, outcomes against the
stored log-likelihood."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import combinations

import numpy as np

from yrep.errors import YrepError, counted, listing
from yrep.inputs.finding import log_likelihood_of
from yrep.inputs.fit import Fit
from yrep.language import axes as axis_tools
from yrep.language.alignment import onto
from yrep.language.arrays import Floats, Mask
from yrep.language.axes import Axes
from yrep.language.terms import Input, Term, numeric, supplied
from yrep.model.density import evaluated, record_law
from yrep.model.drawing import element
from yrep.model.levels import paired
from yrep.model.setting import Setting
from yrep.references.supply import Supply
from yrep.references.verification import causes
from yrep.references.verification.plausibility import implausibility
from yrep.references.verification.probe import Probe, compared, differ, shifted
from yrep.references.verification.suitability import doubts
from yrep.spec.notation import Line

_DELIBERATE = "If the model differs on purpose, set `verify: false`."
_MOST_STEPS_IN_PART = 4


class _Mismatch(YrepError):
    """Evidence against the model, as opposed to a reason why there is none."""


class Verifier:
    def __init__(self, setting: Setting, fit: Fit, supply: Supply) -> None:
        self.setting, self.model, self.fit = setting, setting.model, fit
        self.probe = Probe(setting, supply)
        self.notes: list[str] = []
        self._up_to_constants: list[str] = []

    def run(self) -> dict[str, object]:
        """The lines that were verified, and the others with the reason."""
        lines, graph, spec = self.model.lines, self.model.graph, self.setting.spec
        for name in spec.log_likelihood:
            log_likelihood_of(name, None, self.fit, spec)
        # Derived lines come first, since they say more exactly where a model goes wrong.
        in_order = sorted(lines.values(), key=lambda line: (line.random, len(graph.ancestors(line.name))))
        reasons = {line.name: self._verify(line) if spec.verify else "`verify` is false" for line in in_order}
        # One that was not saved is borne out by what it leads to.
        for name in [name for name, reason in reasons.items() if not reason]:
            behind = graph.ancestors(name, through_random=False) - self.model.saved.keys()
            reasons |= dict.fromkeys(filter(graph.is_derived, behind), "")
            for scope in self.model.scopes.values():
                scope.columns.confirm(behind)
        for name in self.model.simulated:
            if spec.verify and reasons.get(name):
                self.notes.append(f"the model of {name} is unverified: {reasons[name]}")
                with suppress(YrepError):
                    self.notes += doubts(self.model, lines[name])
        return {
            "verified": [line.text for name, line in lines.items() if not reasons[name]],
            "up_to_constants": self._up_to_constants,
            "unverified": [
                {"line": line.text, "where": line.where, "reason": reasons[name]}
                for name, line in lines.items()
                if reasons[name]
            ],
        }

    def _verify(self, line: Line) -> str:
        """Why the line could not be verified, or "" if it was."""
        try:
            if line.name in self.model.scopes:
                return self._outcome(line)
            if line.name not in self.model.saved:
                return "the fit did not save it"
            if not line.random:
                return self._derived(line)
            if why := implausibility(self.setting, line, self.probe):
                self.notes.append(f"the saved {line.name} are implausible under `{line.text}`: they {why}")
        except _Mismatch:
            raise
        except YrepError as error:
            if not line.random:
                self.notes.append(f"the line of {line.name} was neither used nor verified: {error.problem}")
            return error.problem
        return "saved draws cannot verify the distribution of a parameter"

    def _derived(self, line: Line) -> str:
        def both_sides(setting: Setting) -> tuple[Term, Floats, Floats]:
            stated, saved = numeric(setting.model.derived(line)), setting.model.kept(line.name)
            ours, theirs = paired(stated, saved.axes), saved
            if ours is None and (spread := onto(saved, stated.axes)):
                ours, theirs = stated, spread
            if ours is None:
                shapes = [axis_tools.describe(term.axes) for term in (stated, saved)]
                problem = f"the line gives `{line.name}` over {shapes[0]}, and it is saved over {shapes[1]}"
                raise _Mismatch(problem, _DELIBERATE, where=line.where)
            values = np.broadcast_arrays(*(self.probe.values(term, setting) for term in (ours, theirs)))
            return ours if ours.axes else theirs, values[0], values[1]

        def wrong(setting: Setting) -> Mask:
            term, ours, theirs = both_sides(setting)
            return differ(ours, theirs) & compared(term)

        if not (bad := wrong(self.setting)).any():
            return ""
        term, ours, theirs = both_sides(self.setting)
        cause = causes.index_base(self.setting, lambda other: not wrong(other).any())
        what = f"the line does not give the saved `{line.name}`"
        raise self._mismatch(
            what, line, term.axes, ours, theirs, bad, cause or causes.missing_term(self.model)
        )

    def _outcome(self, line: Line) -> str:
        setting, scope = self.setting, self.model.scopes[line.name]
        distribution = self.model.law(line.name)[1]
        plain = evaluated("logpdf", distribution, scope.leaf(scope.outcome))
        variable = log_likelihood_of(line.name, plain.axes, self.fit, setting.spec)
        if variable is None:
            return "the fit has no log-likelihood for it"
        self.probe.parameters[variable.path] = variable
        stored_term = onto(supplied(Input("parameter", variable.path), variable.axes), plain.axes)
        if stored_term is None or variable.width != axis_tools.size(plain.axes):
            return f"{variable.describe()} does not pair with its records"
        stored = self.probe.values(stored_term, setting)
        among = compared(plain) & ~np.isnan(stored).all(axis=0)

        def wrong(ours: Floats) -> Mask:
            return differ(shifted(ours, stored), stored) & among

        def agrees(law: Term, under: Setting = setting) -> bool:
            return any(not wrong(each).any() for each in self._densities(line, law, under))

        if agrees(distribution):
            exactly = any(
                not (differ(d, stored) & among).any() for d in self._densities(line, distribution, setting)
            )
            # Where the draws hardly differ, a constant for each record would excuse any model.
            telling = wrong(np.zeros(stored.shape)).any()
            self._up_to_constants += [line.name] * bool(telling and not exactly)
            return "" if exactly or telling else "it agrees only up to constants, and the draws hardly differ"
        # Without the density of the record a difference proves nothing, and this raises the reason.
        self.probe.values(
            evaluated(
                "logpdf", record_law(distribution, setting.steps[line.name], scope), scope.leaf(scope.outcome)
            ),
            setting,
        )
        densities = list(self._densities(line, distribution, setting))
        ours = min(densities, key=lambda each: wrong(each).sum())
        guesses = [
            causes.censoring(wrong(ours), among, setting.steps[line.name]),
            causes.missing_term(self.model),
            causes.row_order(scope),
        ]
        cause = (
            causes.other_quantity(densities, lambda other: not wrong(other).any())
            or causes.reversed_event(setting, lambda other: agrees(other.model.law(line.name)[1], other))
            or causes.misreading(self.model, line, agrees)
            or causes.index_base(setting, lambda other: agrees(other.model.law(line.name)[1], other))
            or causes.invalid_parameter(setting, line, self.probe)
            or " ".join(filter(None, guesses))
        )
        what = f"the model's log density is not the log-likelihood in {variable.path}"
        raise self._mismatch(what, line, plain.axes, ours, stored, wrong(ours), cause)

    def _densities(self, line: Line, distribution: Term, setting: Setting) -> Iterator[Floats]:
        """A likelihood may allow for all of the steps, some or none, and may count a row by its weight."""
        scope, steps = setting.model.scopes[line.name], setting.steps[line.name]
        counts = range(len(steps), -1, -1) if len(steps) <= _MOST_STEPS_IN_PART else (len(steps), 0)
        for some in (some for count in counts for some in combinations(steps, count)):
            try:
                law = record_law(distribution, some, scope)
                density = self.probe.values(evaluated("logpdf", law, scope.leaf(scope.outcome)), setting)
            except YrepError:
                if not some:
                    raise
                continue
            yield density
            if scope.weights is not None and density.shape[1] == len(scope.weights):
                yield density * scope.weights

    def _mismatch(
        self, what: str, line: Line, axes: Axes, ours: Floats, theirs: Floats, bad: Mask, cause: str
    ) -> YrepError:
        gaps = np.where(bad, np.nan_to_num(np.abs(ours - theirs), nan=np.inf), -1)
        draw, at = np.unravel_index(np.argmax(gaps), gaps.shape)
        place = element(axes, int(at))
        doubted = [doubt for scope in self.model.scopes.values() for doubt in scope.columns.doubts()]
        sentences = [
            f"{int(bad.any(axis=0).sum())} of {counted(bad.shape[1], 'value')} differ." if place else "",
            f"At {listing(filter(None, [f'draw {self.probe.draws[draw]}', place]))}: the model gives",
            f"{ours[draw, at]:.6g}, the fit has {theirs[draw, at]:.6g}.",
            cause.strip(),
            *(f"Note that {doubt}." for doubt in dict.fromkeys(doubted)),
            _DELIBERATE,
        ]
        return _Mismatch(
            f"{what}, so the spec is not the model that was fitted",
            " ".join(filter(None, sentences)),
            where=line.where,
            excerpt=f"    {line.text}",
        )
