import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from yrep.errors import YrepError
from yrep.inputs.cells import first_non_number, labels, typed
from yrep.inputs.dates import parse_dates


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("1|-2|+3|0", [1, -2, 3, 0]),
        ("9223372036854775807", [2**63 - 1]),
        ("1|1e+05|.5", [1, 1e5, 0.5]),
        ("1||NA|n/a|NaN|null|.|#N/A", [1] + [np.nan] * 7),
        ("NA|", [np.nan, np.nan]),
        ("Inf|-inf|Infinity|2", [np.inf, -np.inf, np.inf, 2]),
        ("−1.5|2e−1", [-1.5, 0.2]),
        ("1,340|0,5", [1.34, 0.5]),
        ("1,340|2.5", [1340, 2.5]),
        ("1,340|1,000,000", [1340, 1_000_000]),
        ("1.340|1.000.000", [1340, 1_000_000]),
        ("1.234,5|1\u202f000", [1234.5, 1000]),
        ("TRUE|false", [True, False]),
        ("True|NA|FALSE", [1, np.nan, 0]),
    ],
)
def test_numbers_and_truth_values(cells, expected):
    assert_array_equal(typed(cells.split("|")), np.array(expected), strict=True)
    assert (first_non_number(cells.split("|")) is None) == (cells[0] != "T")


@pytest.mark.parametrize(
    ("cells", "culprit"),
    [
        ("1|NA|4a", 2),
        ("12|007", 1),
        ("1|1_2", 1),
        ("1|1-2", 1),
        ("1|None", 1),
        ("1.5|2,5", 1),
        ("1|9223372036854775808", 1),
        ("NA|9007199254740993", 1),
        ("T|F", 0),
        ("2024-01-31|today", 0),
        ("2024-02-30", 0),
        ("2023-02-29|2024-02-29", 0),
        ("2024-01-31 24:00", 0),
        ("2024-01-31 10:60", 0),
        ("2024-13-01", 0),
        ("13/01/2024|01/13/2024", 0),
        ("12abc34", 0),
    ],
)
def test_text_and_the_cell_that_makes_it_so(cells, culprit):
    assert typed(cells.split("|")) is None
    assert first_non_number(cells.split("|")) == culprit


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("low|NA|None|N/A|null", "low||None|N/A|null"),
        ("ZA|NA", "ZA|NA"),
        ("M|F|NA", "M|F|"),
        ("low||NA", "low||NA"),
        ("e\u0301|é", "é|é"),
    ],
)
def test_labels(cells, expected):
    assert labels(cells.split("|")).tolist() == expected.split("|")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("2024-01-31|NA|2024-02-01 10:30", "2024-01-31|NaT|2024-02-01T10:30"),
        ("2024-01-01T00:30:00+05:30||2024-01-01 10:00Z", "2023-12-31T19:00|NaT|2024-01-01T10:00"),
        (
            "2024-02-29 10:00:01.25-03:30|2024-02-29 0:00:00.123456789Z",
            "2024-02-29T13:30:01.25|2024-02-29T00:00:00.123456",
        ),
        ("01/02/2024|13/02/2024", "2024-02-01|2024-02-13"),
        ("1/2/2024 12:05 AM|2/13/2024 1:05 PM", "2024-01-02T00:05|2024-02-13T13:05"),
        ("31.01.2024|2024/1/2", "2024-01-31|2024-01-02"),
        ("2 Jan 2024|03feb2024|March 4, 2024", "2024-01-02|2024-02-03|2024-03-04"),
    ],
)
def test_dates(cells, expected):
    assert_array_equal(typed(cells.split("|")), np.array(expected.split("|"), "M8[us]"), strict=True)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("01/01/2024|01/02/2024", "`01/02/2024` can be day first or month first"),
        ("1/31/24", "two-digit year"),
        ("2024-01-01T10:00Z|2024-01-01T11:00", "`2024-01-01T11:00` has no time zone"),
    ],
)
def test_ambiguous_dates(cells, message):
    with pytest.raises(YrepError, match=message):
        parse_dates(cells.split("|"))


@settings(derandomize=True, max_examples=50, deadline=None, database=None)
@given(st.lists(st.datetimes(), min_size=1, max_size=5), st.integers(-12, 12))
def test_iso_times_come_back_in_utc(times, hours):
    parsed = parse_dates([f"{time.isoformat()}{hours:+03}:00" for time in times])
    assert_array_equal(parsed + np.timedelta64(hours, "h"), np.array(times, "M8[us]"), strict=True)


@pytest.mark.parametrize(("last", "expected"), [("NA", np.nan), (" 2,5 ", 2.5), ("1e3", 1000.0)])
def test_the_last_of_many_batches_decides_the_type(last, expected):
    assert_array_equal(typed(["7"] * 999 + [last]), np.array([7.0] * 999 + [expected]), strict=True)
    assert typed(["7"] * 999 + [last, "x"]) is None
