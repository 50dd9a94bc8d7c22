"""What R, NumPy and pandas users type, which here would mean something else."""

import numpy as np
import pytest

from fits import close, fit_of, refused, sides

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
        "sum(y[g])": 25,
        "sum(y, where=treated and true)": 13,
    }.items(),
)
def test_what_looks_alike_still_runs(expression, value):
    close(sides(FIT, expression, index_base=0)[1], [value])
