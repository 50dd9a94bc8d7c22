import numpy as np
import pandas as pd
import pytest

from yrep import YrepError
from yrep.fitting.values import estimate, fit_with, specified
from yrep.spec.spec import load_spec


def values_of(**parameters):
    return specified(load_spec({"model": "y ~ normal(a[g], 1)", "parameters": parameters}))


def test_numbers_lists_and_expressions():
    found = values_of(p="1/4", v=[1, "-log(1)"], m=[[1, 2], [3, 4]], w="[1, 3] / 4")
    assert {name: each.load()[0, 0].tolist() for name, each in found.items()} == {
        "p": 0.25,
        "v": [1, 0],
        "m": [[1, 2], [3, 4]],
        "w": [0.25, 0.75],
    }
    assert set(fit_with(found).draws("posterior")) == set(found)


def test_rows_of_a_mapping_are_matched_by_label():
    (m,) = values_of(m={"a": {"x": 1, "y": 2}, "b": {"y": 4, "x": 3}}).values()
    assert m.load()[0, 0].tolist() == [[1, 2], [3, 4]]
    assert [axis.labels.tolist() for axis in m.axes] == [["a", "b"], ["x", "y"]]


def test_a_series_keeps_its_labels():
    spec = load_spec({"model": "y ~ normal(a[g], 1)"})
    (axis,) = estimate("a", pd.Series([1.0, 2.0], index=["u", "v"]), spec).axes
    assert (axis.name, axis.labels.tolist()) == ("g", ["u", "v"])
    assert estimate("a", pd.Series(np.ones(2)), spec).axes[0].labels is None


@pytest.mark.parametrize(
    ("value", "says"),
    [("mu", "not a number"), ([[1], [1, 2]], "rows"), ([], "empty"), (None, "a number"), ("nan", "missing")],
)
def test_bad_values_are_refused(value, says):
    with pytest.raises(YrepError, match=says):
        values_of(p=value)
