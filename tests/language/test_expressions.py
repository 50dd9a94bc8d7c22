import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

import yrep
from fits import check, close, fit_of, refused, row, sides

ONE = fit_of([0.3], [[0.6]])


@pytest.mark.parametrize(
    ("text", "value"),
    {
        "2 + 3 * 4 - 1": 13,
        "-2^2": -4,
        "2^3**2": 512,
        "2^-1": 0.5,
        "2 * -3": -6,
        "8 / 4 / 2": 1,
        "7 // 2 + 7 % 4": 6,
        "1 < 2 & 3 < 2 | 1 == 1": 1,
        "!1 == 2": 1,
        "not 1 < 2 or 0": 0,
        "3 > 2 > 1": 1,
        "(1 < 2) + (2 < 3)": 2,
        "2 in [1, 2]": 1,
        '"a" != "b"': 1,
        "where(0, 1, 2)": 2,
        "max(2, 5) + min(2, 5)": 7,
        "[1, 2] @ [3, 4]": 11,
        "softmax([0, log(3)])[1]": 0.75,
        "round(2.5) + round(0.126, 2)": 2.13,
        "clip(5, 1, 3)": 3,
        "atan2(1, 0) / pi": 0.5,
        "isinf(1 / 0) + isnan(log(-1)) + isfinite(1e3)": 3,
    }.items(),
)
def test_operators(text, value):
    close(sides(ONE, text)[0], value)


ORACLES = {
    **{name: getattr(np, name) for name in ["abs", "sign", "sqrt", "square", "exp", "expm1", "log", "log1p"]},
    **{name: getattr(np, name) for name in ["log2", "log10", "sin", "cos", "tan", "asin", "acos", "atan"]},
    **{name: getattr(np, name) for name in ["sinh", "cosh", "tanh", "floor", "ceil"]},
    "logit": special.logit,
    "inv_logit": special.expit,
    "softplus": lambda x: np.log1p(np.exp(x)),
    "probit": lambda p: np.sqrt(2) * special.erfinv(2 * p - 1),
    "inv_probit": lambda x: special.erfc(-x / np.sqrt(2)) / 2,
    "lgamma": lambda x: np.log(special.gamma(x)),
}


@pytest.mark.parametrize("name", ORACLES)
def test_functions(name):
    observed, replicated = sides(ONE, f"sum({name}(y))")
    close([observed, *replicated], ORACLES[name](np.array([0.3, 0.6])))


arithmetic = st.recursive(
    st.sampled_from(["1.0", "2.0", "0.5", "y"]),
    lambda inner: (
        st.builds("{} {} {}".format, inner, st.sampled_from("+-*"), inner)
        | st.builds("({})".format, inner)
        | st.builds("-{}".format, inner)
        | st.builds("({}) ** 2".format, inner)
    ),
    max_leaves=8,
)


@given(arithmetic)
def test_arithmetic_reads_as_python_reads_it(text):
    close(sides(ONE, f"sum(0 * y + ({text}))")[0], eval(text, {"y": 0.3}))


WORDS = """y g s mu a b mean sd cut lag where quantile moran km softmax by= where=
( ) ( ) [ ] , , : + - ^ @ == < and not in 0 1 2 0.5 "p" . data."""
FUZZED = fit_of(
    [1, 2, np.nan, 4],
    np.arange(8).reshape(2, 4),
    data={"g": [0, 0, 1, 1], "s": list("ppqq")},
    parameters={"mu": [0, 1], "a": (("k",), np.eye(2)), "b": (("obs", "k"), np.ones((2, 4, 2)))},
)
NAMES = ["y", "g", "s", "mu", "a", "b", "obs", "0", "1", "2", '"p"', "true"]
FORMS = [
    *(
        f"{name}({{}})"
        for name in ["mean", "sd", "median", "lag", "diff", "softmax", "switches", "n_unique", "isnan"]
    ),
    *(
        f"{name}({{}}, {{}})"
        for name in ["cor", "cut", "qcut", "autocorr", "moran", "km", "max", "nth_smallest"]
    ),
    *(f"({{}} {operator} {{}})" for operator in ["+", "@", "==", "<", "and"]),
    *[
        "mean({}, by={})",
        "mad({}, where={})",
        "sum({}, by=[{}, {}])",
        "{}[{}]",
        "{}[:, {}]",
        "[{}, {}]",
        "where({}, {}, {})",
    ],
]
well_formed = st.recursive(
    st.sampled_from(NAMES),
    lambda inner: st.builds(str.format, st.sampled_from(FORMS), inner, inner, inner),
    max_leaves=9,
)


@settings(max_examples=400)
@given(
    st.lists(st.sampled_from(WORDS.split()), max_size=12).map(" ".join)
    | well_formed
    | well_formed.map("sum({})".format)
)
def test_any_text_gives_a_table_or_a_message(text):
    try:
        assert len(check(FUZZED, text, index_base=0).pvalues) >= 1
    except yrep.YrepError as error:
        assert error.problem
        assert error.remedy


@pytest.mark.parametrize(
    ("text", "message"),
    {
        "mean(y": "expected `,` or `\\)`, found the end",
        "mean(y) = 1": "Write == to compare",
        "meen(y)": "Did you mean `mean`",
        "mean(z)": "no outcome, parameter or column `z`",
        "quantile(y)": "lacks its argument `q`",
        "quantile(y, 95)": "from 0 to 1",
        "nth_smallest(y, 0)": "from 1 up",
        "y + 1": "a value for each record",
        "mean(s + 1)": "`s` of the fit is text",
        "mean(y - a)": "do not pair",
        "mean(y, by=y)": "cut",
        "a[2]": "no position 2",
        '__import__("os").system("true")': "expected an operator",
        "y.__class__": "no statistic",
        "mean(y.__class__)": "no outcome, parameter or column",
        "(" * 500 + "1" + ")" * 500: "nests more than",
        "1" + " + 1" * 500: "nests more than",
    }.items(),
    ids=lambda text: text[:20],
)
def test_messages(text, message):
    with refused(message):
        check(FUZZED, text)


def test_the_deepest_expression_allowed_runs():
    assert sides(ONE, "sum(y)" + " + 1" * 148)[0] == pytest.approx(148.3)
    assert sides(ONE, "abs(" * 147 + "sum(y)" + ")" * 147)[0] == 0.3


def test_an_error_points_at_its_place():
    with pytest.raises(yrep.YrepError) as caught:
        check(FUZZED, "mean(y - muu)")
    assert caught.value.excerpt.splitlines() == ["    mean(y - muu)", "             ^^^"]


def test_discrepancies_use_the_same_draw_on_both_sides(rng):
    y, y_rep, g = rng.normal(size=12), rng.normal(size=(50, 12)), np.arange(12) % 3
    x, beta = rng.normal(size=(12, 2)), rng.normal(size=(50, 2))
    r, sigma = rng.normal(size=(50, 3, 2)), rng.uniform(1, 2, 50)
    parameters = {"lambda": sigma, "1|g": (("level", "k"), r), "beta": (("k",), beta)}
    fit = fit_of(y, y_rep, data={"g": g, "X": (("obs", "k"), x)}, parameters=parameters)
    mu = beta @ x.T + r[:, g, 0] * r[:, g, 1]
    result = check(fit, 'sum((y - X @ beta - param["1|g"][g, 0] * param["1|g"][:, 1][g])^2 / lambda^2)')
    observed, replicated = (((side - mu) ** 2).sum(axis=1) / sigma**2 for side in (y, y_rep))
    close(result["replicated"]["t"], replicated)
    close(result["observed"]["t"], observed.mean())
    assert result["p_value"]["t"] == np.mean(replicated >= observed)


def indexed(g, labels=None):
    coords = {"level": labels} if labels else None
    return fit_of(
        [0, 0], [[1, 1]], data={"g": g}, parameters={"a": (("level",), [[1, 10, 100]])}, coords=coords
    )


@pytest.mark.parametrize(
    ("g", "labels", "base", "total"),
    [
        ([0, 2], None, None, 101),
        ([1, 3], None, None, 101),
        ([1, 2], None, 0, 110),
        ([1, 2], None, 1, 11),
        (["c", "a"], ["c", "b", "a"], None, 101),
        ([308, 310], ["308", "309", "310"], None, 101),
        ([1, 3], [3, 1, 2], "labels", 11),
    ],
)
def test_readings_of_an_index(g, labels, base, total):
    assert sides(indexed(g, labels), "sum(y + a[g])", index_base=base)[0] == total


def test_an_index_with_two_readings_or_none_is_refused():
    for fit in (indexed([1, 2]), indexed([1, 3], [3, 1, 2])):
        with refused("index_base"):
            check(fit, "sum(y + a[g])")
    with refused(r"holds z \(first at record 1\), which dimension level lacks"):
        check(indexed(["a", "z"], list("abc")), "sum(y + a[g])")


def test_a_parameters_dimension_is_not_a_column():
    fit = indexed([0, 2], list("abc"))
    with refused(r"by=level\[level_idx\]"):
        check(fit, "sum(y, by=level)")
    assert check(fit, "sum(y, by=level[g])")["groups"]["t"] == ["a", "c"]


def test_an_index_of_positions_is_not_matched_as_labels():
    fit = indexed([1, 2], [2, 1, 3])
    fit["posterior"] = fit["posterior"].rename(level="g")
    with refused("do not pair"):
        check(fit, "mean(y, by=g) - a", index_base=1)
    assert sides(fit, "mean(y - a[g], by=g)", index_base=1)[0].tolist() == [-1, -10]
    assert sides(fit, "sum(mean(y, by=g)[g])", index_base=1)[1] == [2]


def test_index_base_1_moves_literals():
    assert sides(indexed([0, 2]), "sum(y) + a[1]")[0] == 10
    assert sides(indexed([0, 2]), "sum(y) + a[1]", index_base=1)[0] == 1


def test_an_index_that_is_drawn():
    parameters = {"z": (("obs",), [[0, 1], [1, 1]]), "m": (("k",), [[1, 10], [2, 20]])}
    fit = fit_of([5, 5], np.zeros((2, 2)), parameters=parameters)
    assert sides(fit, "sum(y + m[z])", index_base=0)[1].tolist() == [11, 40]
    with refused("index_base"):
        check(fit, "sum(y + m[z])")


def test_dates():
    days = np.array(["2024-01-31", "2024-02-01", "2024-02-05"], "M8[ns]")
    fit = fit_of([1, 2, 4], [[0, 0, 0]], coords={"obs": days})
    assert sides(fit, 'sum(y, where=obs >= "2024-02-01")')[0] == 6
    assert sides(fit, "sum(y, by=month(obs))")[0].tolist() == [1, 6]
    assert sides(fit, "sum(y * weekday(obs))")[0] == 3 + 2 * 4 + 4 * 1
    assert check(fit, "sum(y, by=obs)")["groups"]["t"] == ["2024-01-31", "2024-02-01", "2024-02-05"]


def test_missing_predictors_are_never_dropped_in_silence():
    fit = fit_of([1, 2, 4], [[0, 1, 0]], data={"x": [1, np.nan, 3]})
    assert row(fit, "sum(y * x)")["p_value"] is None
    assert "x is missing in 1 of 3" in row(fit, "sum(y * x)")["note"]
    assert row(fit, "sum(y * x, where=not isnan(x))")["observed"] == 13
    assert "leaves out 1 record" in row(fit, "sum(y, where=x > 0)")["note"]


def test_notes_on_statistics_that_cannot_show_anything():
    assert "does not use the outcome" in row(FUZZED, "mean(g)")["note"]
    assert 'no record has the label "P"' in row(FUZZED, 'mean(y, where=s == "P")')["note"]


def test_labels_that_differ_only_in_case_get_a_note():
    rows = check(fit_of([1, 2], [[0, 0]], data={"g": ["Drug", "drug"]}), "mean(y, by=g)").pvalues
    assert [each["note"] for each in rows] == ["the labels 'Drug' and 'drug' are separate groups"] * 2


def test_constants_meet_float32_at_its_precision():
    fit = fit_of([0.1, 0.2], np.float32([[0.1, 0.1]]))
    observed, replicated = sides(fit, "mean(y == 0.1) + 10 * mean(y > 0.1)")
    assert (observed, replicated[0]) == (5.5, 1)
