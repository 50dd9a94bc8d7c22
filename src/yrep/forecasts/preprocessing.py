"""Lines of a model on withheld records: whatever they learn from data, they learn from the training records."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from yrep.errors import YrepError
from yrep.language import labels
from yrep.language.axes import Axis, Groups, Records, unflattened
from yrep.language.binder import CALLABLE, Binder
from yrep.language.indexing import subscript
from yrep.language.reductions import REDUCTIONS
from yrep.language.scope import Scope, Trained
from yrep.language.syntax import Call, Expression, Index, Items, Node, WholeAxis
from yrep.language.terms import Term


class TrainedBinder(Binder):
    def __init__(self, scope: Scope, trained: Callable[[Expression, Node], Trained]) -> None:
        """`trained` binds a part of the same line on the training records."""
        super().__init__(scope)
        self._bind_trained = trained

    def _trained(self, node: Node) -> Trained:
        try:
            return self._bind_trained(self._expression, node)
        except YrepError as error:
            problem = f"this takes its constants from the training records, but {error.problem}"
            raise YrepError(problem, "Give the training records, with that column, with --data.") from None

    def _index(self, node: Node) -> Term:
        term = self._visit(node)
        if term.constant and term.axes and term.kind == "number":
            with suppress(YrepError):
                return replace(term, trained=self._trained(node)[0].value)
        return term

    def _term(self, node: Node) -> Term:
        if not isinstance(node, Index):
            return super()._term(node)
        base = self._visit(node.base)
        indices = [None if isinstance(each, WholeAxis) else self._index(each) for each in node.indices]
        for i, (index, axis) in enumerate(zip(indices, unflattened(base.axes), strict=False)):
            indices[i] = index and self._into(base, axis, index)
        return self._once(("index", base, tuple(indices)), lambda: subscript(self.scope, base, indices))

    def _into(self, base: Term, axis: Axis, index: Term) -> Term:
        """What to look up along one axis of `base`. An index that would reach the wrong effect is refused."""
        raise NotImplementedError

    def _call(self, node: Call) -> Term:
        function = CALLABLE.get(node.function)
        if function and function.learns:
            given = function.signature.assign(node.arguments, node.keywords)
            terms = {name: self._visit(each) for name, each in given.items()}
            return function.bind(self.scope, **terms, trained=lambda: self._trained(given["x"]))
        term = super()._call(node)
        if (
            node.function == "@"
            and not _of_data(term)
            and any(_of_levels(self._visit(a)) for a in node.arguments)
        ):
            raise YrepError(
                "this product mixes the effects of all the groups, old and new",
                "State their joint distribution, as in u[site] ~ multi_normal(m, K), with K over every site.",
            )
        return term

    def _reduction(self, name: str, node: Call) -> Term:
        given = REDUCTIONS[name].signature.assign(node.arguments, node.keywords)
        if not _of_data(self._visit(given["x"])):
            return super()._reduction(name, node)
        trained, by = self._trained(node)[0], given.get("by")
        if by is None:
            return trained
        if isinstance(by, Items):
            raise YrepError(
                "a forecast cannot learn this for several columns", "Give it in a table of groups."
            )
        key, (groups,) = self._visit(by), trained.axes
        own = super()._reduction(name, node)
        # Training says nothing of new groups, and their own predictors are known.
        if own.constant and (labels.find(key.value, groups.coordinate) < 0).all():
            return own
        return subscript(self.scope, trained, [key])


def _of_data(term: Term) -> bool:
    return any(isinstance(axis, Groups | Records) for axis in term.axes)


def _of_levels(term: Term) -> bool:
    return any(isinstance(axis, Groups) and axis.keys is not None for axis in term.axes)
