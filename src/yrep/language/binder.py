"""From a parsed expression to a term: names are resolved and functions looked up."""

from collections.abc import Callable

from yrep.errors import YrepError, suggestion
from yrep.language import arithmetic, binning, centring, conditions, habits, lags, vectors
from yrep.language.indexing import subscript
from yrep.language.reducing import Reducer
from yrep.language.reductions import REDUCTIONS
from yrep.language.registry import Function, Signature
from yrep.language.scope import Scope
from yrep.language.syntax import Call, Expression, Index, Items, Literal, Name, Node, WholeAxis
from yrep.language.terms import Term, constant


def _of_model(name: str, summary: str) -> Function:
    return Function(Signature(f"{name}(y)"), summary, lambda scope, y: scope.of_model(name, y))


FUNCTIONS = [
    *arithmetic.FUNCTIONS,
    *conditions.FUNCTIONS,
    *lags.FUNCTIONS,
    *binning.FUNCTIONS,
    *vectors.FUNCTIONS,
    *centring.FUNCTIONS,
    _of_model("expected", "With a model: each record's mean at the draw, before any recording step."),
    _of_model("variance", "Likewise, its variance."),
    _of_model(
        "cdf", "With a model: the probability of a record at or below this one, under the recording law."
    ),
    _of_model("logpdf", "Likewise, the log density or log probability of the record."),
]
CALLABLE = {
    function.signature.name: function
    for function in [
        *arithmetic.OPERATORS,
        *conditions.OPERATORS,
        Function(Signature("@(a, b)"), "", vectors.matrix_product),
        *FUNCTIONS,
    ]
}


class Binder:
    """Binds expressions in one scope. Equal subexpressions become one term, which is computed once."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.reducer = Reducer(scope)
        self._expression = Expression("", Node(0, 0), "")
        self._shared: dict[object, Term] = {}
        self._visited: dict[int, Term] = {}

    def bind(self, expression: Expression, node: Node | None = None) -> Term:
        """The whole expression, or one part. Resolving a name may bind another expression meanwhile."""
        outer = self._expression, self._visited
        self._expression, self._visited = expression, {}
        try:
            return self._visit(node or expression.tree)
        finally:
            self._expression, self._visited = outer

    def _visit(self, node: Node) -> Term:
        # The middle of a < b < c stands twice in the tree.
        if id(node) not in self._visited:
            with self._expression.locating(node):
                self._visited[id(node)] = self._term(node)
        return self._visited[id(node)]

    def _once(self, key: object, make: Callable[[], Term]) -> Term:
        if key not in self._shared:
            self._shared[key] = make()
        return self._shared[key]

    def _term(self, node: Node) -> Term:
        match node:
            case Literal(value=value):
                return self._once(node, lambda: constant(value, about=f'"{value}" is text'))
            case Name():
                return self._once(node, lambda: self._name(node))
            case Items():
                items = tuple(map(self._visit, node.items))
                return self._once(("list", items), lambda: vectors.vector(self.scope, items))
            case Index():
                base = self._visit(node.base)
                indices = tuple(None if isinstance(i, WholeAxis) else self._index(i) for i in node.indices)
                return self._once(("index", base, indices), lambda: subscript(self.scope, base, indices))
        assert isinstance(node, Call)
        return self._call(node)

    def _index(self, node: Node) -> Term:
        return self._visit(node)

    def _name(self, node: Name) -> Term:
        term = self.scope.resolve(node.name, node.namespace)
        if term is None and not node.namespace:
            term = arithmetic.CONSTANTS.get(node.name)
        if term is None:
            raise self.scope.unknown(node.name, node.namespace)
        return term

    def _call(self, node: Call) -> Term:
        name = arithmetic.SYNONYMS.get(node.function, node.function)
        if name in ("min", "max") and len(node.arguments) == 2 and not node.keywords:
            name = {"min": "minimum", "max": "maximum"}[name]
        if name == "in":
            return self._membership(*node.arguments)
        if name in REDUCTIONS:
            return self._reduction(name, node)
        if name not in CALLABLE:
            known = [*REDUCTIONS, *(function.signature.name for function in FUNCTIONS)]
            instead = habits.FUNCTIONS.get(name)
            remedy = f"Write {instead}." if instead else suggestion(name, known, "Functions")
            raise YrepError(f"there is no function `{name}`", remedy)
        given = CALLABLE[name].signature.assign(node.arguments, node.keywords)
        return self._apply(name, **dict(zip(given, map(self._visit, given.values()), strict=True)))

    def _operands(self, name: str, terms: dict[str, Term]) -> dict[str, Term]:
        """What a function is to be given. A subclass may change that."""
        return terms

    def _apply(self, name: str, /, **terms: Term) -> Term:
        terms = self._operands(name, terms)
        return self._once((name, *terms.items()), lambda: CALLABLE[name].bind(self.scope, **terms))

    def _membership(self, value: Node, among: Node) -> Term:
        if not isinstance(among, Items):
            raise YrepError("`in` needs a list", 'Write g in ["a", "b"].')
        result, *others = (self._apply("==", a=self._visit(value), b=self._visit(i)) for i in among.items)
        for other in others:
            result = self._apply("or", a=result, b=other)
        return result

    def _reduction(self, name: str, node: Call) -> Term:
        reduction = REDUCTIONS[name]
        given = reduction.signature.assign(node.arguments, node.keywords)
        by = given.pop("by", None)
        keys = by.items if isinstance(by, Items) else (by,) if by else ()
        terms = self._operands(name, dict(zip(given, map(self._visit, given.values()), strict=True)))
        by_terms = tuple(map(self._visit, keys))
        text = self._expression.text
        by_name = "/".join(key.name if isinstance(key, Name) else text[key.start : key.end] for key in keys)
        term = self._once(
            (name, by_terms, *terms.items()), lambda: self.reducer.bind(reduction, terms, by_terms, by_name)
        )
        return term.noting("| means or; for given, write where=") if self._is_given(given["x"]) else term

    def _is_given(self, node: Node) -> bool:
        """Whether it reads as a conditional, as in mean(y > 0 | arm == 1)."""
        if not isinstance(node, Call) or node.function != "or":
            return False
        left, right = node.arguments
        # Brackets on both sides are NumPy's way to write or.
        between = self._expression.text[left.end : right.start].replace(" ", "")
        is_bar = between.strip("()") == "|" and ")|(" not in between
        return is_bar and self._visit(left).uses("outcome") and self._visit(right).constant
