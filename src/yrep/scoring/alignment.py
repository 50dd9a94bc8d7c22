"""The rows of one pointwise table, found in another: the same records, values, units and folds, or a refusal."""

from collections.abc import Mapping

import numpy as np

from yrep.checks.cells import Cells
from yrep.errors import YrepError, listing, naming
from yrep.inputs.matching import TextIndex
from yrep.language import labels
from yrep.language.arrays import Floats, Ints, Mask
from yrep.language.rounding import TIE
from yrep.scoring.candidates import Candidate, differing, require_same

_SINGLE = float(np.finfo(np.float32).eps)
# What exp() makes of the rounding of a logarithm of up to 32.
_SCALED = 32 * _SINGLE
_SAME_DATA = "Score every model on the same records, and give each spec the same `id:`."
_NOUNS = {"pointwise": "record", "joint": "block"}


def rows_of(candidate: Candidate, variable: str, scope: str) -> Ints:
    """Those that hold a value or a score; all of them if none does."""
    filled = [~np.isnan(candidate.numbers(name)) for name in ("observed", *candidate.score_names)]
    section = candidate.section(variable, scope)
    holding = section & np.logical_or.reduce(filled)
    return np.flatnonzero(holding if holding.any() else section)


class Alignment:
    """`rows` has, for each row of the first candidate, that of the other; -1 where it has no such scope."""

    def __init__(self, first: Candidate, other: Candidate) -> None:
        self._pair = self._first, self._other = first, other
        self.rows = np.full(len(first.texts("id")), -1)
        self.notes: list[str] = []
        self.variables = self._paired_variables()
        for ours, theirs in self.variables.items():
            own, found = rows_of(first, ours, "pointwise"), rows_of(other, theirs, "pointwise")
            self._match(own, found, {}, "pointwise")
            self._check_values(own, ours, theirs)
            # Other folds make other blocks, and are the cause to name.
            self._check_column("fold", "fold")
            records = own
            self._check_units(records)
            own, found = rows_of(first, ours, "joint"), rows_of(other, theirs, "joint")
            if own.size and found.size:
                # Blocks that are the withheld units are known by their records, whatever their labels.
                are_units = all(
                    each.texts("id").take(at).equals(each.texts("unit").take(at))
                    for each, at in ((first, own), (other, found))
                )
                if not are_units:
                    require_same("joint", "the block that is scored jointly", first, other)
                units = zip(
                    first.texts("unit").take(records),
                    other.texts("unit").take(self.rows[records]),
                    strict=True,
                )
                blocks = set(first.texts("id").take(own))
                renamed = {unit: same for unit, same in units if unit in blocks} if are_units else {}
                self._match(own, found, renamed, "joint")
        for column, what in (("origin", "forecast origin"), ("step", "step ahead")):
            self._check_column(column, what)

    def _paired_variables(self) -> dict[str, str]:
        """By name; then by their values, since one model's y can be another's log_y under `scale`."""
        ours, theirs = (each.variables for each in self._pair)
        if len(ours) != len(theirs):
            remedy = "Score the same records in each, with `observed:` in the spec."
            raise differing("the outcomes differ", *self._pair, (listing(ours), listing(theirs)), remedy)

        def total(candidate: Candidate, variable: str) -> float:
            return float(np.nansum(candidate.numbers("observed")[rows_of(candidate, variable, "pointwise")]))

        left = [name for name in theirs if name not in ours]
        paired = {}
        for name in ours:
            distances = (
                []
                if name in theirs
                else [abs(total(self._first, name) - total(self._other, v)) for v in left]
            )
            paired[name] = left.pop(int(np.argmin(distances))) if distances else name
        return paired

    def _match(self, own: Ints, found: Ints, renamed: Mapping[str, str], scope: str) -> None:
        first, other = self._pair
        ours = first.texts("id").take(own)
        wanted = Cells([[renamed.get(label, label) for label in ours]]) if renamed else ours
        at = _positions(wanted, other.texts("id").take(found))
        rows = np.where(at < 0, -1, found[at]) if found.size else at
        if len(own) == len(found) and (rows >= 0).all():
            self.rows[own] = rows
        elif scope == "pointwise" and self._pair_by_position(own, found):
            self.rows[own] = found
            self.notes.append(
                "the records are paired by position, since one fit has no labels and the values agree"
            )
        else:
            alone = (ours.take(rows < 0), other.texts("id").take(np.setdiff1d(found, rows)))
            noun = _NOUNS[scope]
            parts = [
                f"only {each.name} has {naming(noun, ids, 5)}"
                for each, ids in zip(self._pair, alone, strict=True)
                if len(ids)
            ]
            raise YrepError(f"the results are of different {noun}s: {', and '.join(parts)}", _SAME_DATA)

    def _pair_by_position(self, own: Ints, found: Ints) -> bool:
        """Two fits of all the data, as of PyMC with coordinates and of Stan without."""
        if len(own) != len(found) or self._first.scoring["method"] != "loo":
            return False
        unlabelled = any(
            all(label == str(i) for i, label in enumerate(each.texts("id").take(at)))
            for each, at in zip(self._pair, (own, found), strict=True)
        )
        ours, theirs = self._first.numbers("observed")[own], self._other.numbers("observed")[found]
        return bool(unlabelled and np.ptp(ours) > 0 and self._agree(ours, theirs).all())

    def _agree(self, ours: Floats, theirs: Floats) -> Mask:
        """To the rounding of single precision, unless that would swallow the differences between records."""
        size = np.abs(ours)
        with np.errstate(invalid="ignore", over="ignore"):
            if any(each.scoring.get("scale") for each in self._pair):
                tolerance = _SCALED * size + _SINGLE * np.median(size)
            else:
                tolerance = _SINGLE * size
            tolerance = np.fmin(tolerance, np.std(ours) / 1000 or np.inf) + TIE * size
            return np.asarray((ours == theirs) | (np.isfinite(ours) & (np.abs(ours - theirs) <= tolerance)))

    def _check_values(self, own: Ints, *names: str) -> None:
        values = self._first.numbers("observed")[own], self._other.numbers("observed")[self.rows[own]]
        for each, name, held in zip(self._pair, names, values, strict=True):
            if np.isnan(held).all():
                self.notes.append(
                    f"not verified: that the records are the same, since {each.name} has no observed values of {name}"
                )
        known = ~np.isnan(values[0]) & ~np.isnan(values[1])
        if (
            known.any()
            and (bad := np.flatnonzero(known)[~self._agree(values[0][known], values[1][known])]).size
        ):
            ids = self._first.texts("id").take(own[bad])
            reordered = self._agree(*(np.sort(each[known]) for each in values)).all()
            raise differing(
                f"the observed values differ for {naming('record', ids, 5)}; the first",
                *self._pair,
                [f"{name} = {held[bad[0]]:.12g}" for name, held in zip(names, values, strict=True)],
                "The records are in another order: give each spec an `id:`."
                if reordered
                else "Score the same data. For a model of a transformed outcome, set `scale:`, as in exp(y).",
            )

    def _check_units(self, own: Ints) -> None:
        """Labels may differ, as long as they group the records alike."""
        first, other = self._pair
        ours, theirs = first.texts("unit").take(own), other.texts("unit").take(self.rows[own])
        if not ours.equals(theirs) and (bad := np.flatnonzero(ours.codes() != theirs.codes())).size:
            at = int(bad[0])
            what = (
                f"the withheld units group the records differently; record {first.texts('id')[own[at]]} is in"
            )
            raise differing(what, first, other, (ours[at], theirs[at]), "Withhold by the same column.")

    def _check_column(self, column: str, what: str) -> None:
        if not any(column in each.pointwise.columns for each in self._pair):
            return
        own = np.flatnonzero(self.rows >= 0)
        cells = self._first.texts(column).take(own), self._other.texts(column).take(self.rows[own])
        ours, theirs = (each.keys() for each in cells)
        # A fit that does not hold its training times has no origin.
        known = (ours != b"") & (theirs != b"") | (column == "fold")
        if (bad := np.flatnonzero(known & (ours != theirs))).size:
            ids = self._first.texts("id").take(own[bad]).distinct()
            raise differing(
                f"the {what} differs for the records {listing(ids, 5)}; for the first it is",
                *self._pair,
                [each[bad[0]] or "none" for each in cells],
                "Split once, and score every model on those folds.",
            )


def _positions(wanted: Cells, held: Cells) -> Ints:
    """Or -1. A label that recurs, as those of a fit's coordinate can, is told apart by its turn."""
    if wanted.equals(held):
        return np.arange(len(held))
    index = TextIndex(held.keys())
    ours, theirs = index.find(wanted.keys()), index.firsts
    return labels.find(*(each * (len(wanted) + len(held)) + labels.turns(each) for each in (ours, theirs)))
