"""What R, NumPy and pandas users type, which here would mean something else."""

import numpy as np
import pytest

from fits import close, fit_of, refused, row, sides

FIT = fit_of(
    [1, 2, 3, 4],
    [[5, 6, 7, 8]],
    data={"g": [0, 1, 2, 2], "treated": [0, 1, 1, 0], "flag": [True, False] * 2, "arm": list("abab")},
    parameters={"b": (("side",), np.array([[10, 20]])), "c": (("level",), np.array([[1, 2, 4]]))},
)


@pytest.mark.parametrize(
    ("expression", "message"),
    {
        'mean(y[arm == "a"])': "does not take a subset",
        "mean(y[y > 2])": "does not take a subset",
        "mean(y[flag])": "does not take a subset",
        "mean(y[treated])": "does not take a subset",
        "mean((y - g)[g > 0])": "does not take a subset",
        "mean(y) + mean(c[c > 1])": "does not take a subset",
        'mean(y, by="arm")': "as in by=arm",
        'mean(y, by=[g, "arm"])': "single value",
        "mean(y, by=2)": "single value",
        "mean(y, where=g == 1 | 2)": r"g in \[1, 2\]",
        "mean(y, where=g == 0 | 1)": "bare value",
        'mean(y, where=arm == "a" or "b")': "bare value",
        "mean(y, where=g)": "`g` holds 0, 1, 2",
        "km(y, 2, event=treated + 1)": "a condition is needed",
        "mean(y, na.rm=TRUE)": "left out already",
        "mean(y, g)": r"mean\(x, by=group\)",
        "mean(y[1:2])": "no ranges",
        "mean(y, where=g not in [1])": r"not \(g in",
        "mean(y, where=g %in% [1])": r"Write g in",
        "mean(y %% 2)": "remainder",
        "mean(~(y > 2))": "negate",
        "km(y, 2, event=treated)": "a replicate needs its own",
        "mean(y +- 3)": "under `error:`",
        "mean(y +/- 3)": "under `error:`",
        "mean(y * 3% + 0.2)": "0.03 for 3%",
        "cov(y, g)": r"Write cor\(x, z\) \*",
        "mean(2 y)": "between factors",
    }.items(),
)
def test_it_is_refused_with_the_way_to_say_it(expression, message):
    with refused(message):
        sides(FIT, expression)


@pytest.mark.parametrize(
    ("expression", "value"),
    {
        "sum(y * b[g > 1])": 410,
        "sum(y * c[flag])": 38,
        "sum(y * c[treated])": 39,
        "sum(y+-3) + 7%4 + 7 % -4": 16,
        "km(y, 6, event=y < 8)": 0.5,
        "sum(y[g])": 25,
        "sum(y, where=treated and true)": 13,
    }.items(),
)
def test_what_looks_alike_still_runs(expression, value):
    close(sides(FIT, expression, index_base=0)[1], [value])


def test_a_bar_that_reads_as_given():
    assert "| means or" in row(FIT, "mean(y > 2 | treated == 1)")["note"]
    for plain in ("mean(y > 2 or treated == 1)", "mean(y < 2 | y > 3)", "mean((y > 2) | (treated == 1))"):
        assert not row(FIT, plain)["note"]


def test_a_comment_from_stan():
    with refused("Start a comment with #"):
        sides(FIT, "mean", model="y ~ normal(b[0] + g // + b[1] * treated, 1)", index_base=0)


@pytest.mark.parametrize("function", [lambda g, y: np.polyfit(g, y, 1)[0], lambda y_rep, y: 0])
def test_the_outcome_comes_first(function):
    with refused("would be given the outcome both"):
        sides(FIT, function)


def test_a_default_that_hides_a_parameter():
    assert "its own default for b" in row(FIT, lambda y, b=1, k=2: y[0] * b)["note"]


def test_indices_named_as_each_others_dimensions_are_refused():
    b, g, k = np.array([[1.0, 2], [30, 40]]), [0, 0, 1], [1, 1, 1]
    fit = fit_of([0, 0, 0], [[1, 1, 1]], data={"g": g, "k": k}, parameters={"b": (("k", "g"), [b])})
    with refused("`g` indexes the dimension k, and `k` the dimension g"):
        sides(fit, "sum(b[g, k] + y)", index_base=0)
    close(sides(fit, "sum(b[k, g] + y)", index_base=0)[0], b[k, g].sum())
    close(sides(fit, "sum(b[g, k] + y)", index_base=0, dims={"b": ["from", "to"]})[0], b[g, k].sum())
