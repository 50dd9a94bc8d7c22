"""What `fixed` and `conditional` share: a distribution of the data that can be sampled, and maybe enumerated."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace

from yrep.errors import YrepError
from yrep.fitting.data import observed_outcomes, records_counted
from yrep.inputs.finding import Finder
from yrep.language.axes import Axis
from yrep.language.terms import Input, Substitution, Term, supplied
from yrep.model.setting import Setting
from yrep.references.classical.enumeration import ENUMERATED, EnumeratedSupply, Enumeration
from yrep.references.classical.point import Point
from yrep.references.classical.symmetry import Likeness, likeness
from yrep.references.reference import Reference
from yrep.references.supply import Supply, supply_for

MOST_DATA_SETS = 1_000_000
# Data sets times rows of the table, which are all held; and times records, which take the time.
MOST_STATISTICS, MOST_VALUES, MOST_POOLED_VALUES = 30_000_000, 2_000_000_000, 500_000_000
# Up to this many records, data sets are pooled only if there are too many.
_FEW_RECORDS = 100


class Null(ABC):
    setting: Setting
    # Its label has only what follows the words that every label has.
    unlabelled: Reference
    # What the random replicates are called, and what sets this distribution apart.
    noun: str
    clause = ""

    def __init__(self, finder: Finder) -> None:
        self.fit = finder.fit
        self.outcomes = observed_outcomes(self.fit, finder.spec, finder.tables)
        self.point = Point(finder, self.outcomes)
        self.spec = self.point.spec

    @abstractmethod
    def _enumerate(self, alike: Likeness, limit: int) -> Enumeration | None:
        """Over the records of all the outcomes, end to end."""

    @abstractmethod
    def _sides(self, values: Term) -> dict[Input, Term | None]:
        """The replicates' leaves, from the values that `_enumerate` gives."""

    @property
    def n_records(self) -> int:
        return sum(scope.records.size for scope in self.setting.model.scopes.values())

    def _supply(self) -> Supply:
        n_draws = max((each.n_draws for each in self.point.fitted.values()), default=1)
        n_rep = self.spec.n_rep or (n_draws if n_draws > 1 else None)
        return supply_for(self.outcomes, {}, (), replace(self.spec, n_rep=n_rep))

    def _replicated(self, values: Term) -> Substitution:
        sides = self._sides(values)

        def replacement(source: Input) -> Term | None:
            if source.role == "unrecorded" and source not in sides:
                problem = f"permuted records do not say what `{source.name}` was before censoring"
                raise YrepError(problem, "Leave out --pointwise.")
            return sides.get(source)

        return Substitution(replacement)

    def _at_point(self, reference: Reference) -> Reference:
        return replace(
            reference,
            replicated=lambda term: self.point.at(reference.replicated(term)),
            kept=lambda term: self.point.at(reference.kept(term)),
        )

    def _labelled(self, reference: Reference, noun: str, enumerated: bool) -> Reference:
        """This is known only once the statistics are bound, since they too can use an estimate."""
        point = self.point
        verdict = ", a plug-in" if point.estimated else ", exact" if enumerated else ""
        kept = " ".join(filter(None, [str(reference.account["kept"]), point.describe()]))
        notes = [*reference.notes, *point.unused()]
        if point.estimated:
            notes.append("a plug-in takes the estimates for the truth, so its p-values are not calibrated")
        return replace(
            reference,
            label=f"{noun}{self.clause}{reference.label}{verdict}",
            account={**reference.account, "kept": kept or "Nothing.", "enumerated": enumerated},
            n_records=records_counted(self.setting),
            notes=notes,
        )

    def sampled(self) -> Reference:
        return self._labelled(self.unlabelled, self.noun, enumerated=False)

    def enumerated(self, statistics: Sequence[Term], n_rows: int) -> tuple[Reference, bool] | None:
        """If there are few enough data sets. The flag says that they are pooled: one then stands for all that
        the statistics cannot tell from it, and it does not look like a replicate."""
        for alike, most_values in self._attempts(statistics):
            limit = min(MOST_DATA_SETS, MOST_STATISTICS // n_rows, most_values // self.n_records)
            if enumeration := self._enumerate(alike or Likeness.none(self.n_records), limit):
                return self._reference_of(enumeration, pooled=alike is not None), alike is not None
        return None

    def _attempts(self, statistics: Sequence[Term]) -> Iterator[tuple[Likeness | None, int]]:
        few = self.n_records <= _FEW_RECORDS
        if few:
            yield None, MOST_VALUES
        scope, *others = self.setting.model.scopes.values()
        if not (others or self.setting.model.redrawn):
            alike = likeness(statistics, scope, self.unlabelled.kept)
            if alike and alike.classes.max() + 1 < self.n_records:
                yield alike, MOST_POOLED_VALUES
        if not few:
            yield None, MOST_VALUES

    def _reference_of(self, enumeration: Enumeration, pooled: bool) -> Reference:
        sides = self._replicated(supplied(ENUMERATED, (Axis("value", self.n_records),)))
        how = "Nothing: every possible data set is counted, with its probability."
        if pooled:
            how += " Those that the statistics cannot tell apart are counted together."
        notes = list(self.unlabelled.notes)
        if self.spec.n_rep:
            notes.append("the p-values do not use n_rep, since every possible data set is counted")
        reference = replace(
            self.unlabelled,
            account={**self.unlabelled.account, "redrawn": how},
            supply=EnumeratedSupply(enumeration, self.spec),
            replicated=lambda term: self.point.at(sides(term)),
            notes=notes,
            height=None,
            weights=enumeration.weights(),
        )
        return self._labelled(
            reference, "kinds of data set" if pooled else "possible data sets", enumerated=True
        )
