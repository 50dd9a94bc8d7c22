from decimal import Decimal

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import yrep
from fits import SAMPLES, close, refused, run
from yrep_cli.bounds_view import render

APART, MEET = "incompatible", "not_excluded"


def table(predicted, observed, data=None, **spec):
    return yrep.bounds(
        {"bounds": {"b": {"predicted": predicted, "observed": observed}}, **spec}, data=data
    ).bounds


def verdicts(*arguments, **spec):
    return table(*arguments, **spec).column("verdict")


def decimals(least):
    return st.integers(least, 10**6).map(lambda n: Decimal(n) / 1000)


@given(
    decimals(-(10**6)), decimals(0), decimals(0), decimals(0), st.integers(-15, 15), st.sampled_from([1, -1])
)
def test_ranges_that_touch_in_exact_arithmetic_meet_and_no_others(value, error, share, other, power, side):
    unit, share = Decimal(10) ** power, share / 2000
    reach = error + share * abs(value) + other
    predicted = {"value": str(value * unit), "error": str(error * unit), "relative_error": str(share)}
    for gap, verdict in ((0, MEET), (Decimal("1e-8"), APART)):
        observed = {"value": str((value + side * (reach + gap)) * unit), "error": str(other * unit)}
        (row,) = table(predicted, observed)
        assert row["verdict"] == verdict
        assert row["gap"] == pytest.approx(float(gap * unit), rel=1e-3, abs=0)


@pytest.mark.parametrize(
    ("expression", "exact", "gap"),
    [
        ("1e9 + 0.1", "1000000000.1", 1e-4),
        ("(1e9 + 0.1) - 1e9", "0.1", 1e-4),
        ("0.1 + 0.2 - 0.3", "0", 1e-13),
        ("3 * 1.1e-12", "3.3e-12", 1e-24),
        ("(-1.1)^2", "1.21", 1e-12),
        ("sd(x)", "0.1", 1e-4),
        ("max(diff(x))", "0.1", 1e-4),
        ("floor(1e15 + 0.5) - 1e15 > 1", "0", 1e-30),
        ("max(24 * diff(t))", "1", 1e-7),
        ("far", "0.1", 1e-4),
        ("mean(single)", "0.1", 1e-7),
    ],
)
def test_the_tolerance_follows_the_numbers_that_went_in(expression, exact, gap):
    hours = np.datetime64("2024-01-01T01") + np.arange(3).astype("m8[h]")
    data = {"x": 1e9 + np.array([0.1, 0.2, 0.3]), "t": hours, "single": np.full(3, 0.1, np.float32)}
    for shift, verdict in ((0, MEET), (gap, APART), (-gap, APART)):
        observed = {"value": float(exact) + shift}
        assert verdicts({"value": expression}, observed, data, model="far = min(x) - 1e9") == [verdict]


def test_each_record_has_a_row_under_its_id():
    data = {"run": ["007", "=b", "c"], "head": [1, 4, 9], "site": ["n", "s", "n"], "y": [2.0, 26.5, np.nan]}
    rows = table(
        {"value": "k[site] * head^1.5", "error": 0.5, "relative_error": 0.05},
        {"value": "y", "error": "e"},
        [data, {"site": ["s", "n"], "e": [0.25, 0.125]}],
        id="run",
        parameters={"k": {"n": 2, "s": 3}},
    )
    assert rows.column("record") == data["run"]
    close(rows.column("predicted_upper"), [2.6, 25.7, 57.2])
    assert rows.column("verdict") == [MEET, APART, ""]
    assert rows.column("gap") == [0, pytest.approx(0.55), None]


def test_groups_lags_and_grids_label_their_rows():
    data = {"g": [2, 2, 5, 5], "x": [1, 3, 10, 20]}
    rows = table({"upper": 5}, {"value": "mean(x, by=g)"}, data)
    assert [(row["record"], row["gap"]) for row in rows] == [("2", 0), ("5", 10)]
    assert table({"upper": 5}, {"value": "diff(x)"}, data, series="g").column("record") == ["1", "3"]
    grid = xr.Dataset({"x": (("site", "day"), [[1, 9], [2, 3]])}, {"site": ["a", "b"], "day": [5, 6]})
    assert [row["record"] for row in table({"upper": 5}, {"value": "x"}, grid) if row["gap"]] == ["a/6"]


def test_one_sided_and_half_known_ranges():
    assert verdicts({"lower": 1}, {"lower": 5}) == verdicts({"lower": 1}, {"upper": 1}) == [MEET]
    assert verdicts({"value": 1, "error": ".inf"}, {"value": 1e300}) == [MEET]
    data = {"low": [np.nan, np.nan, 0], "high": [0.5, 3, 3]}
    assert verdicts({"value": 1}, {"lower": "low", "upper": "high"}, data) == [APART, "", MEET]


@pytest.mark.parametrize(
    ("predicted", "message"),
    [
        ({"value": 1, "error": -1e-12}, "`error` is negative"),
        ({"value": 1, "relative_error": "x"}, r"negative \(-1\) for the records 1"),
        ({"lower": 0, "upper": "x"}, "above `upper`.* records 1"),
        ({"value": "1 / (x - 1)"}, "infinite"),
        ({"lower": "inf"}, "infinite"),
        ({"value": "sqrt(-1)"}, "undefined throughout"),
        ({"error": 1}, "no `value`"),
        ({"value": 1, "upper": 2}, "does not go with"),
        ({"value": "z"}, "no parameter or column `z`"),
        ({"value": "g"}, "is text"),
        ({"value": "a"}, "by way of itself"),
        (None, "no `predicted`"),
    ],
)
def test_refusals(predicted, message):
    with refused(message):
        table(predicted, {"value": 1}, {"x": [1, -1], "g": ["a", "b"]}, model="a = b\nb = a")


def test_the_gate_and_the_folder(tmp_path):
    spec = SAMPLES / "light_bounds.yaml"
    assert run("bounds", "-s", spec).returncode == 0
    done = run("bounds", "-s", spec, "--fail-incompatible", "-o", tmp_path / "out")
    assert (done.returncode, done.stderr) == (1, "Incompatible: foucault_1862\n")
    assert yrep.read_result(tmp_path / "out").bounds.to_csv() == done.stdout
    (tmp_path / "d.csv").write_text("x,z\n1,1\nNA,2\n")
    text = "bounds:\n  b:\n    predicted: {value: x}\n    observed: {value: z}\n"
    done = run("bounds", "-s", "-", "--data", tmp_path / "d.csv", "--fail-incompatible", input=text)
    assert done.returncode == 1 and "No verdict" in done.stderr


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=4, max_size=4))
def test_any_ranges_fit_a_terminal(ends):
    ranges = [dict(zip(("lower", "upper"), sorted(pair), strict=True)) for pair in (ends[:2], ends[2:])]
    result = yrep.bounds({"bounds": {"b" * 90: {"predicted": ranges[0], "observed": ranges[1]}}})
    assert max(map(len, render(result).splitlines())) <= 80


def test_a_row_of_weight_0_is_no_record():
    spec = {"weights": "w", "bounds": {"q": {"predicted": {"value": "a"}, "observed": {"value": 1}}}}
    rows = yrep.bounds(spec, data={"a": [1, 2, 3], "w": [1, 0, 2]}).bounds
    assert [(row["record"], row["verdict"]) for row in rows] == [("0", "not_excluded"), ("2", "incompatible")]


def test_a_percentage_or_a_pair_of_ends_in_the_wrong_place_is_refused():
    def verdicts(**predicted):
        spec = {"bounds": {"f": {"predicted": predicted, "observed": {"value": 11}}}}
        return yrep.bounds(spec, data={"x": [10, 20, 0.1]}).bounds.column("verdict")

    with pytest.raises(yrep.YrepError, match=r"write 0\.03 for 3%"):
        verdicts(value="x", relative_error=3)
    for ends in ("[10, 20]", [10, 20]):
        with pytest.raises(yrep.YrepError, match="give `lower` and `upper`"):
            verdicts(value=ends)
    assert verdicts(value="x", relative_error="2 / x") == ["not_excluded", "incompatible", "incompatible"]
    assert verdicts(value="[11, 20]", error=0) == ["not_excluded", "incompatible"]
