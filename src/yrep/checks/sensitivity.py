"""How far rounding can move an expression of constants.

Binding folds constants, so `rounding_error` has no graph to shake. Here the expression is bound again with
one of its parts nudged at a time, and the tolerance is the farthest that the result moves. That follows
the sizes of the numbers that went in, so it suits 1e9 + 0.1 - 1e9 as well as 3e-12.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from yrep.errors import YrepError
from yrep.language.arrays import Floats
from yrep.language.binder import Binder
from yrep.language.rounding import TIE
from yrep.language.scope import Scope
from yrep.language.syntax import Call, Expression, Index, Items, Name, Node
from yrep.language.terms import Term, numeric

_SINGLE = float(np.finfo(np.float32).eps)
# All one way moves a sum most; by turns, a difference of neighbours; away from the mean, a spread.
_PATTERNS = ("alike", "by turns", "apart")


def with_tolerance(
    expression: Expression, scope: Scope, derived: Mapping[str, Expression]
) -> tuple[Term, Floats]:
    """The value, and the tolerance of each element. `derived` gives names that stand for other expressions."""
    plain = _Nudging(scope, derived)
    with expression.locating(expression.tree):
        term = numeric(plain.bind(expression))
    tolerance = np.zeros(term.value.shape)
    for node, size in plain.smooth_parts:
        for pattern in _PATTERNS if size > 1 else _PATTERNS[:1]:
            # A part that has to be whole, as a lag does, is exact.
            with suppress(YrepError):
                moved = numeric(_Nudging(scope, derived, node, pattern).bind(expression)).value - term.value
                tolerance = np.maximum(tolerance, np.where(np.isfinite(moved), np.abs(moved), 0))
    return term, tolerance


class _Nudging(Binder):
    def __init__(
        self, scope: Scope, derived: Mapping[str, Expression], target: Node | None = None, pattern: str = ""
    ) -> None:
        super().__init__(scope)
        self._derived, self._target, self._pattern = derived, target, pattern
        self._labels: set[int] = set()
        self._open: set[str] = set()
        # The parts whose rounding passes into the result, each with its number of elements.
        self.smooth_parts: list[tuple[Node, int]] = []

    def _term(self, node: Node) -> Term:
        if isinstance(node, Index):
            self._labels.update(map(id, node.indices))
        elif isinstance(node, Call):
            self._labels.update(
                id(value) for key, value in node.keywords if key in ("by", "where", "neighbours")
            )
        elif isinstance(node, Items):
            # The numbers of a list are nudged together.
            self._labels.update(
                id(item) for item in node.items if not item.children and not isinstance(item, Name)
            )
        start = len(self.smooth_parts)
        term = super()._term(node)
        counts = term.kind in ("number", "date") and id(node) not in self._labels
        if not (counts and term.smooth):
            del self.smooth_parts[start:]
        if counts:
            self.smooth_parts.append((node, term.value.size))
        return self._nudged(numeric(term)) if node is self._target else term

    def _nudged(self, term: Term) -> Term:
        values, signs = term.value, np.ones(1)
        if self._pattern == "by turns":
            signs = np.resize([1.0, -1.0], values.shape)
        elif self._pattern == "apart":
            signs = np.sign(values - np.nansum(values) / np.count_nonzero(values == values))
        step = np.nan_to_num(np.abs(values), posinf=0) * (_SINGLE if term.single else TIE)
        return replace(term, value=values + signs * step, lookup=None, single=False)

    def _name(self, node: Name) -> Term:
        if node.name not in self._derived or node.namespace == "data":
            return super()._name(node)
        if node.name in self._open:
            raise YrepError(f"`{node.name}` is defined by way of itself", "Break the circle in `model:`.")
        self._open.add(node.name)
        term = self.bind(self._derived[node.name])
        self._open.remove(node.name)
        return term
