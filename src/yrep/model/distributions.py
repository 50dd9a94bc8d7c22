"""The right side of a `~` line, as a term whose value is a distribution."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from yrep.errors import YrepError, listing
from yrep.families import combinators
from yrep.families.foreign import advice
from yrep.families.registry import FAMILIES, FAMILY_OF, SYNONYMS, Form
from yrep.families.truncation import Truncated
from yrep.language import axes as axis_tools
from yrep.language.axes import Axes, Axis, Groups, Records
from yrep.language.binder import Binder
from yrep.language.registry import Signature
from yrep.language.syntax import Call, Expression, Items, Node
from yrep.language.terms import Term, all_valid, computed, constant, fixed_integer, gather, numeric

MAX_LKJ_SIZE = 1000
_COMBINATORS = ("mixture", "truncated", "zero_inflated", "hurdle")
_TRUNCATED = Signature("truncated(family, lower=, upper=)")


@dataclass(frozen=True)
class Argument:
    name: str
    term: Term
    # How many of its last axes belong to one value of the parameter.
    core_ndim: int
    node: Node

    @property
    def axes(self) -> Axes:
        last = self.term.axes[-1:]
        is_flattened = self.core_ndim and last and isinstance(last[0], Records)
        return axis_tools.unflattened(self.term.axes) if is_flattened else self.term.axes

    @property
    def batch(self) -> Axes:
        return self.axes[: len(self.axes) - self.core_ndim]

    @property
    def core(self) -> Axes:
        return self.axes[len(self.batch) :]


@dataclass(frozen=True)
class Law:
    """A family with its arguments bound, not yet laid over the axes of its variable."""

    # Of the family, whichever of its names the line uses.
    name: str
    expression: Expression
    # Takes the inner distributions by position and the arguments by name.
    build: Callable[..., Any]
    arguments: Sequence[Argument]
    inner: Sequence["Law"] = ()
    event_ndim: int = 0
    location: str | None = None
    # None for a combinator.
    form: Form | None = None

    def all_arguments(self) -> Iterator[Argument]:
        yield from self.arguments
        for law in self.inner:
            yield from law.all_arguments()

    @property
    def discrete(self) -> bool:
        if self.inner:
            return all(law.discrete for law in self.inner)
        with np.errstate(all="ignore"):
            return bool(self.build(**{argument.name: 1 for argument in self.arguments}).discrete)

    def with_terms(self, terms: Mapping[int, Term], first: int = 0) -> "Law":
        """With other terms for some arguments, numbered as `all_arguments` gives them."""
        arguments = [replace(a, term=terms.get(i, a.term)) for i, a in enumerate(self.arguments, first)]
        inner, first = [], first + len(arguments)
        for law in self.inner:
            inner.append(law.with_terms(terms, first))
            first += len(list(law.all_arguments()))
        return replace(self, arguments=arguments, inner=inner)

    def event_axes(self, name: str) -> Axes:
        """The axes of one variate."""
        if self.name == "lkj":
            size = fixed_integer(next(a.term for a in self.arguments if a.name == "n"), "n", least=1)
            if size > MAX_LKJ_SIZE:
                raise YrepError(f"lkj has {size} rows, more than the limit of {MAX_LKJ_SIZE}", "Use fewer.")
            return Axis(f"{name}_dim_1", size), Axis(f"{name}_dim_2", size)
        cores = [argument.core for argument in self.arguments if argument.core]
        return cores[0][:1] if self.event_ndim else ()

    def over(self, batch: Axes, event: Axes = (), coded: Callable[["Law", Term], Term] | None = None) -> Term:
        """One distribution for each element of `batch`. That of each plain family passes through `coded`."""
        inner = [law.over(batch, coded=coded) for law in self.inner]
        terms = []
        for argument in self.arguments:
            with self.expression.locating(argument.node):
                terms.append(_laid_over(argument, batch, event))
        sizes = {a.name: a.core[0].size + (a.name == "cutpoints") for a in self.arguments if a.core}
        if len({*sizes.values(), *(axis.size for axis in event)}) > 1:
            lengths = ", ".join(f"{name} has {size}" for name, size in sizes.items())
            wanted = f", and the variable has {event[0].size}" if event else ""
            with self.expression.locating(self.expression.tree):
                raise YrepError(f"the vectors differ in length: {lengths}{wanted}", "Give them one length.")
        batched = [term for term, argument in zip(terms, self.arguments, strict=True) if argument.batch]
        masks: list[Any] = [
            t.valid.reshape(1, *axis_tools.shape(batch), -1).all(-1) for t in batched if t.valid is not None
        ]
        valid = all_valid([*masks, *(term.valid for term in inner)])
        shapes = [(len(batch), argument.core_ndim) for argument in self.arguments]
        function = partial(_built, self.build, [argument.name for argument in self.arguments], shapes)
        term = computed(function, [*inner, *terms], batch, "distribution", valid=valid, pointwise="function")
        return coded(self, term) if coded and not inner else term


def _built(build: Callable[..., Any], names: list[str], ranks: list[tuple[int, int]], *values: Any) -> Any:
    inner, arrays = values[: len(values) - len(names)], values[len(values) - len(names) :]
    named = {}
    for name, (batch, core), array in zip(names, ranks, arrays, strict=True):
        shared = array.ndim < 1 + batch + core
        named[name] = array.reshape(len(array), *[1] * batch, *array.shape[1:]) if shared else array
    return build(*inner, **named)


def plain_form(distribution: Term) -> tuple[Form, list[str]] | None:
    """If the term builds one form of single numbers, with no more to it: the form, and its arguments' names."""
    function = distribution.function
    if not isinstance(function, partial) or function.func is not _built:
        return None
    build, names, _ = function.args
    form = getattr(build, "__self__", None)
    return (form, names) if isinstance(form, Form) and not any(form.core_ndim.values()) else None


def _laid_over(argument: Argument, batch: Axes, event: Axes) -> Term:
    term, core = argument.term, argument.core
    within = np.arange(axis_tools.size(core)).reshape(axis_tools.shape(core))
    for i, axis in enumerate(core):
        if event and axis.name == event[0].name and axis.size == event[0].size:
            within = within.take(axis_tools.match_labels(axis, event[0]), axis=i)
    if not argument.batch:
        return gather(term, within, core) if core else term
    index = axis_tools.locate(argument.batch, batch)
    if index is None:
        spare = next((axis for axis in argument.batch if axis_tools.locate((axis,), batch) is None), None)
        group = f"{spare.name}_idx" if spare and not spare.automatic else "group"
        raise YrepError(
            f"the argument `{argument.name}` has values over {axis_tools.describe(argument.batch)}, "
            "and the variable is over "
            f"{axis_tools.describe(batch) if batch else 'nothing: it is one number'}",
            f"Look an effect up by a column that has each record's group, as in a[{group}]. "
            "For a design matrix, write X @ beta.",
        )
    if term.axes == (*batch, *core) and axis_tools.is_identity(within, within.size):
        return term
    index = np.broadcast_to(index, axis_tools.shape(batch))
    return gather(term, np.add.outer(index * within.size, within), (*batch, *core))


def bind_law(expression: Expression, node: Node, binder: Binder, shape: Axes | None) -> Law:
    """`shape` is that of the saved variable, which is all that tells lkj(eta) its size."""
    with expression.locating(node):
        name = node.function if isinstance(node, Call) else ""
        if not isinstance(node, Call) or name not in (*FAMILIES, *SYNONYMS, *_COMBINATORS):
            known = [*FAMILIES, *_COMBINATORS]
            found = f"there is no family `{name}`" if name.isidentifier() else "a family is needed here"
            raise YrepError(found, f"{advice(name, known)}Families: {listing(known, 50)}.")
        if name in _COMBINATORS:
            return _combinator(expression, node, binder)

        family = FAMILIES.get(name) or SYNONYMS[name]
        given = [(None, argument) for argument in node.arguments] + list(node.keywords)
        if name == "lkj" and len(given) == 1:
            if not shape:
                raise YrepError("lkj lacks the size of its matrix", "Write lkj(2, eta) for a 2 by 2 matrix.")
            form, _ = family.choose(2, [])
            size = Argument("n", constant(float(shape[-1].size)), 0, node)
            arguments = [size, _argument("eta", given[0][1], 0, expression, binder)]
        else:
            form, names = family.choose(len(node.arguments), [keyword for keyword, _ in node.keywords])
            nodes = {each: value for each, (_, value) in zip(names, given, strict=True)}
            matrices = [
                binder.bind(expression, nodes[each]) for each in nodes if form.core_ndim.get(each) == 2
            ]
            along = matrices[0].axes[-1:] if matrices else ()
            arguments = [
                _argument(each, value, form.core_ndim.get(each, 0), expression, binder, along)
                for each, value in nodes.items()
            ]
        name = FAMILY_OF.get(name, name)
        return Law(name, expression, form.build, arguments, (), form.event_ndim, form.location, form)


def _argument(
    name: str, node: Node, core_ndim: int, expression: Expression, binder: Binder, along: Axes = ()
) -> Argument:
    """Beside a matrix, whose rows run `along`, one number stands for a vector of it."""
    term = binder.bind(expression, node)
    if along and core_ndim == 1 and not term.axes:
        term = gather(term, np.zeros(along[0].size, np.intp), along)
    with expression.locating(node):
        argument = Argument(name, numeric(term), core_ndim, node)
        if len(argument.axes) < core_ndim or any(isinstance(axis, Groups) for axis in argument.core):
            wanted = "a vector, such as [a, b]" if core_ndim == 1 else "a matrix"
            raise YrepError(f"`{name}` has values over {axis_tools.describe(term.axes)}", f"Give {wanted}.")
    return argument


def _combinator(expression: Expression, node: Call, binder: Binder) -> Law:
    def scalar(inner: Node) -> Law:
        law = bind_law(expression, inner, binder, None)
        if law.event_ndim:
            raise YrepError(
                f"{node.function} takes families of single numbers, not {law.name}", "Use `simulate:`."
            )
        return law

    if node.function == "mixture":
        return _mixture(expression, node, binder, scalar)
    if node.function == "truncated":
        given = _TRUNCATED.assign(node.arguments, node.keywords)
        build: Callable[..., Any] = truncated
    else:
        if len(node.arguments) != 1 or [keyword for keyword, _ in node.keywords] != ["p_zero"]:
            raise YrepError(
                f"{node.function} takes a family and the keyword p_zero=",
                f"Write {node.function}(poisson(mu), p_zero=p). For PyMC's psi, write p_zero=1 - psi.",
            )
        given = {"family": node.arguments[0], **dict(node.keywords)}
        build = combinators.Hurdle if node.function == "hurdle" else combinators.ZeroInflated
    inner = scalar(given.pop("family"))
    arguments = [_argument(name, value, 0, expression, binder) for name, value in given.items()]
    return Law(node.function, expression, build, arguments, [inner])


def truncated(inner: Any, lower: Any = -np.inf, upper: Any = np.inf) -> Any:
    return Truncated(inner, np.asarray(lower), np.asarray(upper))


def _mixed(*components: Any, weights: Any) -> Any:
    return combinators.Mixture(weights, components)


def _mixed_pair(*components: Any, weight: Any) -> Any:
    return combinators.Mixture(np.stack([weight, 1 - weight], axis=-1), components)


def _mixture(expression: Expression, node: Call, binder: Binder, scalar: Callable[[Node], Law]) -> Law:
    first, *rest = node.arguments or (node,)
    parts = [part for each in rest for part in (each.items if isinstance(each, Items) else [each])]
    if node.keywords or not parts:
        raise YrepError(
            "mixture takes weights, then families", "Write mixture([w, 1 - w], normal(...), normal(...))."
        )
    laws = list(map(scalar, parts))
    term = binder.bind(expression, first)
    is_vector = bool(term.axes) and not isinstance(term.axes[-1], Groups | Records)
    if len(laws) == 2 and not (is_vector and term.axes[-1].size == 2):
        return Law(
            "mixture", expression, _mixed_pair, [_argument("weight", first, 0, expression, binder)], laws
        )
    weights = _argument("weights", first, 1, expression, binder)
    (axis,) = weights.core
    if len(laws) == 1:
        laws = [_component(laws[0], axis, k) for k in range(axis.size)]
    if len(laws) != axis.size:
        raise YrepError(f"there are {axis.size} weights for {len(laws)} families", "Give each family one.")
    return Law("mixture", expression, _mixed, [weights], laws)


def _component(law: Law, axis: Axis, k: int) -> Law:
    """The kth of a family whose arguments run along the components."""

    def picked(argument: Argument) -> Argument:
        term = argument.term
        if not term.axes or isinstance(term.axes[-1], Groups | Records) or term.axes[-1].size != axis.size:
            return argument
        at = axis_tools.match_labels(term.axes[-1], axis)[k]
        index = np.arange(axis_tools.size(term.axes)).reshape(axis_tools.shape(term.axes))[..., at]
        return Argument(argument.name, gather(term, index, term.axes[:-1]), argument.core_ndim, argument.node)

    inner = [_component(each, axis, k) for each in law.inner]
    return replace(law, arguments=list(map(picked, law.arguments)), inner=inner)
