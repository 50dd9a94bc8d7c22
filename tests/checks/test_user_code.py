import numpy as np
import pytest

import yrep
from fits import close, fit_of, refused, row, run, save, sides


def test_a_function_sees_one_data_set_in_its_shape(rng):
    values = rng.poisson(3, (4, 2, 3))
    fit = fit_of(values[0], values[1:], dims=("a", "b"))
    close(
        sides(fit, lambda y: np.bincount(y[1]).argmax())[1], [np.bincount(v[1]).argmax() for v in values[1:]]
    )


def test_other_arguments_are_found_by_name_and_follow_the_records():
    fit = fit_of(
        [4, np.nan, 1], [[7, 8, 9]], data={"t": [3, 2, 1], "x": [30, 20, 10]}, parameters={"mu": [0.5]}
    )
    observed, replicated = sides(fit, lambda y, mu, x: y[0] + x[0] + mu + 100 * len(y), order="t")
    assert (observed, replicated[0]) == (211.5, 219.5)


@pytest.mark.parametrize("model", [{}, {"model": "y ~ normal(theta[g], 1)"}])
def test_effects_as_many_as_the_rows_are_not_repeated_with_them(model):
    y, g, n, theta = np.array([3.0, 1, 2]), [2, 0, 1], [4, 1, 2], np.array([1.25, 2.5, 2.75])
    parameters = {"theta": (("theta_dim_0",), [theta])}
    fit = fit_of(y, [y + 1], data={"g": g, "n": n}, parameters=parameters)

    def residual(y, theta, g):
        return (y - theta[g.astype(int)]).mean()

    with refused("`theta` has as many values as `y`"):
        sides(fit, residual, weights="n", **model)
    observed, _ = sides(fit, residual, weights="n", dims={"theta": ["group"]}, **model)
    close(observed, np.average(y - theta[g], weights=n))
    close(sides(fit, residual, **model)[0], np.mean(y - theta[g]))


def test_a_function_cannot_change_what_other_statistics_see():
    def vandal(y):
        y[:] = 0
        return 0

    result = yrep.posterior(fit_of([1.0, 2], [[3.0, 4]]), statistics={"v": vandal, "sum": "sum"})
    assert (result["observed"]["sum"], result["replicated"]["sum"][0]) == (3, 7)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda y: y, "array of shape"),
        (lambda y: None, "returned None"),
        (lambda y: y[9], "raised IndexError"),
    ],
)
def test_a_function_that_misbehaves(function, message):
    with refused(message):
        row(fit_of([1, 2], [[3, 4]]), function)


def test_a_spec_runs_code_only_with_consent(tmp_path):
    fit = save(fit_of([1, 5], [[3, 4]]), tmp_path / "fit.nc")
    marker = tmp_path / "ran"
    code = f"open({str(marker)!r}, 'w').close()\ndef gap(y):\n    print('chatter')\n    return y[1] - y[0]\n"
    (tmp_path / "mine.py").write_text(code)
    (tmp_path / "s.yaml").write_text("statistics:\n  gap:\n    python: mine.py:gap\n")
    denied = run("posterior", fit, "-s", tmp_path / "s.yaml")
    assert denied.returncode == 2
    assert "--allow-code" in denied.stderr
    assert run("inspect", fit, "-s", tmp_path / "s.yaml").returncode == 0
    assert not marker.exists()
    allowed = run("posterior", fit, "-s", tmp_path / "s.yaml", "--allow-code")
    assert ",gap,,4.0,1.0," in allowed.stdout
    assert "chatter" not in allowed.stdout
