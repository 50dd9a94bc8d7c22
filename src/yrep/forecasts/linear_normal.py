"""Normal effects that only shift a normal or lognormal outcome, and linearly, integrate out in closed form."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from yrep.families.numerics import LOG_ROOT_2PI
from yrep.families.positive import LogNormal
from yrep.forecasts.clusters import Clusters, factorised, half_square, log_determinant, solved
from yrep.language.arrays import Array, Floats
from yrep.language.program import Program
from yrep.language.syntax import Call, Index, Items, Name, Node
from yrep.language.terms import Input, Substitution, Term, constant
from yrep.model.setting import Setting
from yrep.model.variables import Model

_NORMALS = ("normal", "std_normal", "multi_normal", "multi_normal_cholesky")
# So large that the rest of a mean is lost in rounding, and a power of two so that dividing by it is exact.
_FAR = 2.0**200
_NONLINEAR = 2


def has_closed_form(setting: Setting, name: str) -> bool:
    scope = setting.model.scopes[name]
    if scope.weights is not None or setting.steps[name] or not _is_linear_normal(setting.model, name):
        return False
    observed = np.asarray(scope.outcome.observed)
    least = 0 if setting.model.law(name)[0].name == "lognormal" else -np.inf
    return not ((observed <= least) | (observed == np.inf)).any()


def _is_linear_normal(model: Model, outcome: str) -> bool:
    """Read off the lines: a trial at some draws could miss a bend at others."""

    @cache
    def of_name(name: str) -> int:
        line = model.lines.get(name)
        if line is None or name in model.scopes:
            return 0
        if not line.random:
            return degree(line.right.tree)
        return max(1, of_law(line.right.tree, _NORMALS)) if name in model.fresh else 0

    def of_law(node: Node, families: tuple[str, ...]) -> int:
        if not isinstance(node, Call) or node.function not in families:
            return _NONLINEAR
        mean = node.arguments[0] if node.arguments else dict(node.keywords).get("mu")
        return max((degree(each) * (1 if each is mean else _NONLINEAR) for each in node.children), default=0)

    def degree(node: Node) -> int:
        """As a polynomial in the new effects."""
        if isinstance(node, Name):
            return 0 if node.namespace == "data" else of_name(node.name)
        degrees = [degree(each) for each in node.children]
        function = node.function if isinstance(node, Call) and not node.keywords else ""
        if function in ("*", "@"):
            return sum(degrees)
        if isinstance(node, Items) or function in ("+", "-", "negative"):
            return max(degrees, default=0)
        if isinstance(node, Index) or function == "/":
            return _NONLINEAR if any(degrees[1:]) else degrees[0]
        return _NONLINEAR if any(degrees) else 0

    return of_law(model.lines[outcome].right.tree, ("normal", "lognormal")) < _NONLINEAR


class NormalIntegral:
    """The log density of each block of records. With standardised residuals r and slopes A in the noise, a
    cluster has the covariance I + AA', whose inverse and determinant follow from those of I + A'A."""

    def __init__(self, distribution: Term, observed: Floats, clusters: Clusters) -> None:
        def at(noise: Array) -> Term:
            values = clusters.by_leaf(noise[None]).items()
            return Substitution({min(z.inputs): constant(each, z.axes) for z, each in values}.get)(
                distribution
            )

        points = [np.zeros(len(clusters.place)), *(np.where(slot, _FAR, 0) for slot in clusters.slots)]
        self._program = Program([at(each) for each in points])
        self._observed, self._clusters = observed[None], clusters
        self.inputs, self.width = self._program.inputs, max(clusters.width, len(observed) * len(points) // 2)

    def run(self, inputs: Mapping[Input, Any]) -> Floats:
        clusters, y = self._clusters, self._observed
        laws: list[Any] = self._program.run(inputs)
        with np.errstate(all="ignore"):
            level: Any = LOG_ROOT_2PI
            if isinstance(laws[0], LogNormal):
                laws, y = [each.log for each in laws], np.log(y)
                level = level + y
            sigma = laws[0].sigma
            residuals, *slopes = np.broadcast_arrays(
                (y - laws[0].mu) / sigma, *(each.mu / (_FAR * sigma) for each in laws[1:])
            )
            squares, level = np.square(residuals), level + np.log(sigma)
            if clusters.size == clusters.n_records:
                variance = sum(map(np.square, slopes), np.ones(1))
                squares /= variance
                squares += np.log(variance, out=variance)
                gain: Any = None
            else:
                factor = factorised(clusters.matrices(lambda k, m: slopes[k] * slopes[m]))
                pull = solved(factor, clusters.vectors(lambda k: slopes[k] * residuals), transposed=False)
                gain = half_square(pull) - log_determinant(factor)
            squares *= -0.5
            squares -= level
            values = clusters.of_cluster(squares)
            return clusters.of_block(values if gain is None else values + gain)
