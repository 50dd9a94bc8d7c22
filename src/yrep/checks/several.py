"""Binds statistics so that each outcome keeps its own precision, and missing, selected and censored records."""

from collections.abc import Iterator, Sequence
from copy import copy
from functools import partial, reduce

from yrep.inputs.names import OutcomeScope
from yrep.language.arithmetic import SYNONYMS
from yrep.language.axes import Groups
from yrep.language.binder import Binder
from yrep.language.conditions import both
from yrep.language.reductions import REDUCTIONS
from yrep.language.rounding import as_single
from yrep.language.syntax import Call, Index, Name, Node
from yrep.language.terms import Input, Term, computed
from yrep.spec.statistics import EACH_OUTCOME

_COMPARING = ("<", "<=", ">", ">=", "==", "!=", "cut", "km")


class OutcomesBinder(Binder):
    """Binds each call among the records of the outcome that it names, and not of the statistic's first.

    Columns keep their terms across outcomes that share records, so that their groups are one axis.
    """

    scope: OutcomeScope

    def __init__(self, scope: OutcomeScope, scopes: Sequence[OutcomeScope]) -> None:
        super().__init__(scope)
        self._home = self._enclosing = scope
        self._scopes = {each.outcome.name: each for each in scopes}
        # Every by= so far, for the outcome whose values it groups.
        self.groupings: dict[OutcomeScope, list[Groups]] = {each: [] for each in scopes}

    def _term(self, node: Node) -> Term:
        if isinstance(node, Name):
            scope = self._scope_of_name(node)
            return self._once((node, scope), partial(self._resolved, node, scope))
        outer = self.scope, self._enclosing
        owners = list(dict.fromkeys(self._named(node))) if isinstance(node, Call | Index) else []
        if owners:
            self._enclosing = self._home if self._home in owners else owners[0]
            self.scope = self.reducer.scope = self._with_selections(self._enclosing, owners)
        elif self._enclosing.records is self._home.records:
            # Bins of a column are the same wherever they stand.
            self.scope = self.reducer.scope = self._home
        try:
            term = super()._term(node)
            if _reduces(node):
                self.groupings[self._enclosing] += [axis for axis in term.axes if isinstance(axis, Groups)]
            return term
        finally:
            self.scope, self._enclosing = outer
            self.reducer.scope = self.scope

    def _operands(self, name: str, terms: dict[str, Term]) -> dict[str, Term]:
        if name in _COMPARING and any(term.constant for term in terms.values()):
            return {key: self._as_the_data(term) for key, term in terms.items()}
        return terms

    def _as_the_data(self, term: Term) -> Term:
        """An outcome at the precision of its data, or y == 0.3 would miss their float32 0.3."""
        source = term.arguments[0] if term.arguments and (term.lookup or term.shift) else term
        coarser = [{Input("outcome", name)} for name, each in self._scopes.items() if each.outcome.coarser]
        if source.function or source.inputs not in coarser:
            return term
        rounded = partial(computed, as_single, [term], term.axes, valid=term.valid, single=True)
        return self._once(("single", term), rounded)

    def _outcome(self, node: Name) -> OutcomeScope | None:
        if node.namespace == EACH_OUTCOME or (node.name == "y" and not node.namespace):
            return self._home if node.namespace else self._scopes.get("y", self._home)
        return None if node.namespace == "param" else self._scopes.get(node.name)

    def _named(self, node: Node) -> Iterator[OutcomeScope]:
        """The outcomes whose records reach this node, which those inside another reduction do not."""
        pending = list(reversed(node.children)) if len(self._scopes) > 1 else []
        while pending:
            child = pending.pop()
            if isinstance(child, Name) and (scope := self._outcome(child)):
                yield scope
            elif not _reduces(child):
                pending += reversed(child.children)

    def _scope_of_name(self, node: Name) -> OutcomeScope:
        is_own = node.name == "censored" or self._enclosing.records is not self._home.records
        return self._enclosing if is_own and not self._outcome(node) else self._home

    def _resolved(self, node: Name, scope: OutcomeScope) -> Term:
        outer, self.scope = self.scope, scope
        try:
            return self._name(node)
        finally:
            self.scope = outer

    def _with_selections(self, scope: OutcomeScope, owners: Sequence[OutcomeScope]) -> OutcomeScope:
        """A record that has one of the outcomes dropped cannot be used with them all."""
        flags = tuple(each.selected for each in owners if each.selected and each.records is scope.records)
        if flags in ((), (scope.selected,)):
            return scope
        joint = copy(scope)
        joint.selected = self._once(("selected", flags), lambda: reduce(partial(both, scope), flags))
        return joint


def _reduces(node: Node) -> bool:
    if not isinstance(node, Call):
        return False
    is_pair = node.function in ("min", "max") and len(node.arguments) == 2
    return SYNONYMS.get(node.function, node.function) in REDUCTIONS and not is_pair
