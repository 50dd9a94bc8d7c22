"""Guesses at a linear predictor, from the names and shapes of a fit's variables."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import product

import numpy as np

from yrep.commands.drafting.writing import Names, is_writable, quoted
from yrep.errors import YrepError
from yrep.inputs.decoding import decode
from yrep.inputs.finding import Finder
from yrep.inputs.outcomes import Outcome
from yrep.inputs.variables import Variable
from yrep.language import axes as axis_tools
from yrep.language import labels
from yrep.language.arrays import Array
from yrep.language.axes import Axis
from yrep.language.indexing import positions_along
from yrep.language.terms import constant

_NOT_PARAMETER = re.compile(r"rep($|_)|^log_?lik|__$|_unobserved$|^log_(sigma|tau)", re.I)
_INTERCEPT = re.compile(r"(b_)?intercept|\(intercept\)|const(ant)?|a|alpha|mu|mean|(a|b|alpha|beta)_?0", re.I)
_SLOPE = re.compile(r"(b|beta|slope|coef)(_?\d+)?", re.I)
_AFFIX = re.compile(r"^(beta|slope|coef|b)_?|_(beta|slope|coef|effect|b)$", re.I)
_SPREAD = re.compile(r"(^|_)(sigma|tau|sd|scale)($|_)", re.I)
_STANDARD = re.compile(r"(^|_)(z|raw|offset|tilde|std)($|_)", re.I)
_MEAN = re.compile(r"mu|mean|p|theta|eta|lam(bda)?|rate|prob|y_?hat|.*_mean", re.I)
_BEAM, _MOST_COLUMNS, _MOST_SEARCHED = 24, 40, 30


@dataclass(frozen=True)
class Reading:
    """Terms of a predictor. The cost grows with how unlikely they are."""

    cost: float = 0
    terms: tuple[str, ...] = ()
    # Each term's grouping and column, which no two terms share.
    slots: frozenset[tuple[str, str]] = frozenset()
    lines: tuple[str, ...] = ()
    uses: frozenset[str] = frozenset()
    effects: tuple[str, ...] = ()

    def __add__(self, other: "Reading") -> "Reading":
        return Reading(
            self.cost + other.cost,
            self.terms + other.terms,
            self.slots | other.slots,
            self.lines + other.lines,
            self.uses | other.uses,
            self.effects + other.effects,
        )


def _first_draw(variable: Variable) -> Array:
    box = tuple(slice(0, 1 if i in variable.draw_dims else n) for i, n in enumerate(variable.store.shape))
    return decode(variable.store.read(box), variable.attrs).astype(float).ravel()


class Inventory:
    """What a fit offers to the model of one outcome."""

    def __init__(self, outcome: Outcome, finder: Finder) -> None:
        self.outcome, self._index_base = outcome, finder.spec.index_base
        self.names = Names(outcome, finder.parameters)
        self.saved = {
            name: variable
            for name, variable in finder.parameters.items()
            if is_writable(name) and variable.is_numeric and name not in outcome.columns.outcomes
            if not _NOT_PARAMETER.search(name)
        }
        # brms saves both, and its `Intercept` goes with centred predictors.
        if "b_Intercept" in self.saved:
            self.saved.pop("Intercept", None)
        self.scalars = [name for name, variable in self.saved.items() if not variable.axes]
        self.columns: dict[str, Array] = {}
        self.constants: list[str] = []
        self._matrices: dict[str, int] = {}
        for name in outcome.columns.names():
            with suppress(YrepError):
                self._take_column(name)
        self.numeric = [name for name, values in self.columns.items() if values.dtype.kind in "biuf"]
        self._n_levels = {name: len(np.unique(values)) for name, values in self.columns.items()}
        self._noncentred = dict(self._find_noncentred())

    def _take_column(self, name: str) -> None:
        columns = self.outcome.columns
        column = columns.get(name) if is_writable(name) and name not in columns.outcomes else None
        if column is None or column.is_coordinate:
            return
        if not column.axes:
            self.constants.append(name)
        elif (values := columns.by_record(column)) is not None:
            self.columns[name] = values
        elif len(column.axes) == 2 and column.axes[0].size == self.outcome.records.size:
            self._matrices[name] = column.axes[1].size

    def is_per_record(self, variable: Variable) -> bool:
        """Whether it has a value for each record, or for each element of one of their dimensions."""
        with suppress(YrepError):
            return (
                bool(variable.axes) and axis_tools.locate(variable.axes, (self.outcome.records,)) is not None
            )
        return False

    def _find_noncentred(self) -> Iterator[tuple[str, tuple[str, str, str]]]:
        """Effects that are location + scale * z at the first draw; the location may be absent."""
        standard = [name for name, v in self.saved.items() if v.axes and _STANDARD.search(name)]
        if not standard:
            return
        scalars = {name: _first_draw(self.saved[name]) for name in self.scalars[:_MOST_SEARCHED]}
        for z, (name, effect) in product(standard, self.saved.items()):
            if name != z and effect.store.shape == self.saved[z].store.shape and effect.width > 1:
                values, noise = _first_draw(effect), _first_draw(self.saved[z])
                for scale, location in product(scalars, ["", *scalars]):
                    if np.allclose(values, scalars.get(location, 0) + scalars[scale] * noise, 1e-4, 1e-6):
                        yield name, (location, scale, z)
                        break

    def predictors(self) -> list[Reading]:
        """The likeliest sums of terms, the likeliest first."""
        inner = {name for parts in self._noncentred.values() for name in parts}
        beam = [Reading()]
        for name, variable in sorted(self.saved.items(), key=lambda item: len(item[1].axes)):
            if name in inner and variable.axes:
                continue
            readings = list(self._vector(name) if variable.axes else self._scalar(name))
            if name in inner or self._is_hyperparameter(name):
                readings = [Reading(), *(Reading(2) + each for each in readings)]
            elif readings:
                readings.append(Reading(max(0.5, 2.5 - min(each.cost for each in readings))))
            sums = [a + b for a in beam for b in readings if not a.slots & b.slots]
            beam = sorted(sums, key=lambda each: each.cost)[:_BEAM] or beam
        return [each for each in beam if each.terms]

    def saved_means(self) -> list[Reading]:
        return [
            Reading(1 if _MEAN.fullmatch(name) else 3, (self.names.parameter(name),), uses=frozenset([name]))
            for name, variable in self.saved.items()
            if variable.width == self.outcome.records.size and self.is_per_record(variable)
        ]

    def _is_hyperparameter(self, name: str) -> bool:
        head, _, tail = name.partition("_")
        return not self.saved[name].axes and any(
            each in self.saved and self.saved[each].axes for each in (head, tail)
        )

    def _slopes(self, name: str) -> Iterator[tuple[float, str]]:
        """The columns that a coefficient of this name may multiply; "" makes it an intercept."""
        stem = _AFFIX.sub("", name).casefold()
        named = [c for c in self.numeric if c.casefold() in (name.casefold(), stem)]
        partly = [c for c in self.numeric if stem and f"_{stem}_" in f"_{c.casefold()}_" and c not in named]
        if not _SPREAD.search(name):
            yield from ((0, column) for column in named)
            yield from ((0.3, column) for column in partly)
        if _INTERCEPT.fullmatch(name):
            yield 0, ""
        elif not named and not partly and (_SLOPE.fullmatch(name) or _AFFIX.match(name)):
            for i, column in enumerate(self.numeric[:_MOST_COLUMNS]):
                is_code = re.search(r"(^|_)(id|idx|index)$", column, re.I) or _SPREAD.search(column)
                yield 0.5 + i / 100 + 1.5 * bool(is_code), column

    def _term(self, cost: float, name: str, coefficient: str, group: str, column: str) -> Reading:
        text = f"{coefficient} * {self.names.column(column)}" if column else coefficient
        return Reading(cost, (text,), frozenset([(group, column)]), uses=frozenset([name]))

    def _scalar(self, name: str) -> Iterator[Reading]:
        for cost, column in self._slopes(name):
            yield self._term(cost, name, self.names.parameter(name), "", column)

    def _vector(self, name: str) -> Iterator[Reading]:
        variable, spelt = self.saved[name], self.names.parameter(name)
        if len(variable.axes) != 1 or _SPREAD.search(name):
            return
        (axis,), uses = variable.axes, frozenset([name])
        for matrix, width in self._matrices.items():
            if width == axis.size:
                yield Reading(0, (f"{self.names.column(matrix)} @ {spelt}",), uses=uses)
        texts = [str(label) for label in labels.as_text(axis.coordinate)]
        if set(texts) <= set(self.numeric):
            yield Reading(
                0, tuple(f"{spelt}[{quoted(t)}] * {self.names.column(t)}" for t in texts), uses=uses
            )
        own = self.columns.get(name)
        if (
            own is not None
            and own.dtype.kind == "U"
            and set(texts) < set(own)
            and all(map(is_writable, texts))
        ):
            column = self.names.column(name)
            yield Reading(
                0, tuple(f"{spelt}[{quoted(t)}] * ({column} == {quoted(t)})" for t in texts), uses=uses
            )
        # A saved mean is a predictor by itself, and not a term of one.
        if variable.width == self.outcome.records.size and name not in self._noncentred:
            return
        slopes = {column: cost for cost, column in self._slopes(name)}
        for cost, group in self._groupings(variable, axis):
            index = self.names.column(group)
            effect = f"{spelt}[{index}]" if group in self.columns else spelt
            for factor, lines in self._laws(name, index):
                for column, extra in ({"": 0.6 if slopes else 0} | slopes).items():
                    if column != group:
                        yield self._term(cost + extra, name, factor + effect, group, column) + lines

    def _groupings(self, variable: Variable, axis: Axis) -> Iterator[tuple[float, str]]:
        if self.is_per_record(variable) and is_writable(axis.name):
            yield 0, axis.name
        for name in (name for name, n_levels in self._n_levels.items() if n_levels == axis.size):
            with suppress(YrepError):
                positions_along(constant(self.columns[name], (self.outcome.records,)), axis, self._index_base)
                yield (0 if axis.name.casefold() in name.casefold() else 0.1), name

    def _laws(self, name: str, index: str) -> Iterator[tuple[str, Reading]]:
        """A factor that scales the effect, and the lines that would regenerate it."""
        spell = self.names.parameter
        left = f"{spell(name)}[{index}]"
        if name in self._noncentred:
            location, scale, z = self._noncentred[name]
            right = f"{spell(location)} + " * bool(location) + f"{spell(scale)} * {spell(z)}"
            lines = (f"{spell(z)}[{index}] ~ normal(0, 1)", f"{left} = {right}")
            yield "", Reading(lines=lines, uses=frozenset([scale]), effects=(name,))
        elif _STANDARD.search(name):
            stem = _STANDARD.sub("", name)
            for scale in filter(_SPREAD.search, self.scalars):
                cost = 0.3 * (scale == "sigma") + 0.3 * (_SPREAD.sub("", scale) != stem)
                line = f"{left} ~ normal(0, 1)"
                yield (
                    f"{spell(scale)} * ",
                    Reading(cost, lines=(line,), uses=frozenset([scale]), effects=(name,)),
                )
        else:
            # Nothing in a fit tells a centred effect's law, so its line is only a suggestion.
            scales = [s for s in self.scalars if _SPREAD.search(s) and _SPREAD.sub("", s) == name]
            means = [spell(m) for m in (f"mu_{name}", f"{name}_mu") if m in self.scalars]
            hints = [f"# {left} ~ normal({[*means, '0'][0]}, {spell(scale)})" for scale in scales[:1]]
            yield "", Reading(lines=tuple(hints), uses=frozenset(scales))
