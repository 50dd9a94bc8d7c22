"""Whatever a spec holds, reading it gives a spec or a message, and reaches no file, process or attribute."""

import ast
import io
import sys
from contextlib import contextmanager, suppress

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

import yrep
from fits import fit_of, refused
from yrep.language.syntax import Call, Index, Items, Literal, Name, parse
from yrep.spec.keys import KEYS
from yrep.spec.spec import load_spec, spec_from_text

FIT = fit_of([1.0, 2, 4], [[0.0, 1, 2], [2, 2, 5]], data={"g": list("aab")}, parameters={"mu": [1.0, 2]})
BAIT = "bait"
REACHED = None


def audit(event, arguments):
    if REACHED is not None:
        is_process = event.startswith(("subprocess.", "os.system", "os.exec", "os.posix_spawn", "socket."))
        if is_process or (event in ("open", "import", "compile") and BAIT in repr(arguments[0])):
            REACHED.append(event)
            raise PermissionError(event)


sys.addaudithook(audit)


@contextmanager
def harmless():
    global REACHED
    REACHED = found = []
    try:
        yield
    except yrep.YrepError as error:
        assert error.problem
        assert error.remedy
    finally:
        REACHED = None
    assert not found


@pytest.mark.parametrize("action", [lambda: eval(repr(BAIT)), lambda: io.FileIO(f"/{BAIT}")])
def test_the_watch_sees_what_it_should(action):
    with pytest.raises(AssertionError), harmless(), suppress(OSError):
        action()


WORDS = """y g mu 1 .5 1e999 0x1 1_0 ٣ ² mean( lag( cut( where( by= ( ) [ ] [[[[ , : . + - − * ^ @ // % < <= == =
! ~ & | and not in " ' “ ” ‘ "a" \\ # ; { } param data. param[ y.__class__ mu.real .T lambda getattr(
__import__("bait") open("bait") eval("bait")"""
PIECES = [*WORDS.split(), " ", "\n", "\0", "\x1b", "\u2028", "\ud800"]
texts = st.lists(st.sampled_from(PIECES), max_size=10).map("".join) | st.text(max_size=8)


@settings(max_examples=400)
@given(texts)
@example("[" * 40 + "y" + "]" * 40)
@example("mu.__class__.__base__")
def test_any_expression(text):
    for expression in (text, f"sum({text})"):
        with harmless():
            yrep.posterior(FIT, statistics={"t": expression})


def written(node):
    match node:
        case Literal(value=value):
            return repr(value)
        case Name(name=name):
            return name
        case Items(items=items):
            return f"[{', '.join(map(written, items))}]"
        case Index(base=base, indices=indices):
            return f"({written(base)})[{', '.join(map(written, indices))}]"
        case Call(function="negative", arguments=(inner,)):
            return f"(-{written(inner)})"
    return f"({f' {node.function} '.join(map(written, node.arguments))})".replace("^", "**")


@settings(max_examples=200)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["+", "-", "*", "/", "**", "%", "//", "@"]),
            st.sampled_from(["a", "-b", "2.0", "c[1.0]", "[a, b]"]),
        ),
        max_size=6,
    )
)
def test_arithmetic_is_grouped_as_python_groups_it(steps):
    text = "a" + "".join(f" {operator} {operand}" for operator, operand in steps)
    assert ast.dump(ast.parse(written(parse(text).tree))) == ast.dump(ast.parse(text))


VALUES = "y g mu 0 1 -1 2.5 1e400 nan .inf ² 010 true no null mle all group future total labels latent log ~"
SCALARS = texts.filter(str.isprintable) | st.sampled_from(
    [
        *VALUES.split(),
        *("", " ", "9" * 5000, "mean(y)", "y ~ normal(mu, 1)", "a[g] = mu\ny ~ poisson(a)", "[1, 2]"),
        *("/bait", "~no-such-user/a", "bait.py:f", "{data}", "\0", None, True, 3, 0.5, [], {}),
    ]
)
ANYTHING = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["y", "python"]), inner),
    max_leaves=3,
)


def shaped(schema):
    """Values with the keys and the nesting of a JSON Schema, so that every reader is reached, and any leaves."""
    if "anyOf" in schema:
        return st.one_of(list(map(shaped, schema["anyOf"])))
    if "properties" in schema:
        pairs = st.one_of(
            [st.tuples(st.just(key), shaped(each)) for key, each in schema["properties"].items()]
        )
        return st.lists(pairs, min_size=1, max_size=3).map(dict)
    if isinstance(schema.get("additionalProperties"), dict):
        return st.dictionaries(
            st.sampled_from(["y", "a b"]), shaped(schema["additionalProperties"]), min_size=1
        )
    if "items" in schema:
        return st.lists(shaped(schema["items"]), min_size=1, max_size=2)
    return ANYTHING


def as_yaml(value):
    text = io.BytesIO()
    YAML(typ="safe", pure=True).dump(value, text)
    return text.getvalue()


def test_a_command_without_a_program_is_refused():
    with refused("a list of arguments"):
        load_spec({"simulate": {"command": [""]}})


@pytest.mark.parametrize("key", KEYS)
@settings(max_examples=30)
@given(data=st.data())
def test_any_value_of_any_key(key, data):
    spec = {key: data.draw(shaped(KEYS[key][0].schema) | ANYTHING)}
    with harmless():
        spec_from_text(as_yaml(spec), "s.yaml").resolved()
    with harmless():
        loaded = load_spec(spec)
        # These two name files on purpose.
        if key not in ("data", "population"):
            yrep.posterior(FIT, spec=loaded)


MARKS = "- ? : , &a *a <<: ! !!binary !!set !!timestamp !!null !!seq !!python/name:bait !<%ff>"
YAML_PIECES = [
    *(f"{key}: " for key in ("seed", "model", "statistics", "heldout", "parameters", "bounds")),
    *(f"{mark} " for mark in MARKS.split()),
    *"[]{}|>#'\"y\n\r\t\x85\u2028\x7f",
    *("|9", "\n  ", "---\n", "...\n", "%YAML 1.9\n", "%YAML 1.1\n", "%TAG ! %ff\n", "```"),
    *('"\\UFFFFFFFF"', '"\\ud800"'),
]


@settings(max_examples=600)
@given(
    st.lists(st.sampled_from(YAML_PIECES), max_size=9).map(lambda pieces: "".join(pieces).encode())
    | st.binary(max_size=12)
)
@example(b"---\n%YAML 1.9\n")
def test_any_bytes(content):
    with harmless():
        spec_from_text(content, "s.yaml").resolved()
