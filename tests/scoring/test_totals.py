import numpy as np
import pytest
from scipy.signal import lfilter

from fits import close
from yrep.results.table import Table
from yrep.scoring.totals import score_rows, standard_error

RNG = np.random.default_rng(0)


def test_the_standard_error_follows_the_unit():
    values = RNG.normal(size=12)
    close(standard_error(values, range(12), "observation"), np.sqrt(12) * values.std(ddof=1))
    by_group = values.reshape(4, 3).sum(axis=0)
    close(standard_error(values, [7, 2, 3] * 4, "group"), np.sqrt(3) * by_group.std(ddof=1))
    assert standard_error(values, [3] * 12, "group") is None
    assert standard_error(np.ones(5), range(5), "future") == 0
    close(
        standard_error(1e200 * values, range(12), "future"),
        1e200 * standard_error(values, range(12), "future"),
    )


@pytest.mark.parametrize(
    ("n", "rho", "most"), [(200, 0, 1.25), (200, 0.8, 1.25), (30, 0.8, 1.5), (10, 0.7, 1.5)]
)
def test_times_that_depend_on_each_other(n, rho, most):
    series = lfilter([1], [1, -rho], RNG.normal(size=(400, n + 100)))[:, 100:]
    errors = np.array([standard_error(each, range(n), "future") for each in series])
    true = np.sqrt((rho ** np.abs(np.subtract.outer(*[np.arange(n)] * 2))).sum() / (1 - rho**2))
    assert 0.95 < np.sqrt(np.mean(errors**2)) / true < most


def test_rows_and_their_notes():
    pointwise = Table.of_columns(
        {"fit": "f", "variable": "y", "scope": "pointwise", "id": list("abcd"), "unit": list("gghh")}
        | {"observed": [1, 2, 3, None], "pareto_k": [0.1, 0.9, 0.2, None], "log": [-1, -2, -5, None]}
    )
    key = ("y", "log", "pointwise")
    (row,) = score_rows(pointwise, "group", {key: 0.25}, {key: ["mine"]})
    assert [row[name] for name in ("n_units", "total", "mean", "mcse", "better")] == [
        2,
        -8,
        -4,
        0.25,
        "higher",
    ]
    close(row["se"], 2)
    for words in ("mine", "above 0.7 for record b", "1 missing", "only 2 units", "nothing of dependence"):
        assert words in row["note"]
