import re

import pytest

from validity import rows, study

# A few data sets show only a gross fault, such as a wrong tail or a lost recording step. `make validity` is finer.
N_DATA_SETS = 12


@pytest.mark.parametrize("row", study.ROWS.values(), ids=study.ROWS)
def test_a_small_study_is_consistent_with_each_criterion(row):
    n = 4 if row.name == "calibrated" else N_DATA_SETS
    assert row.criterion.plausible(row.hits(range(n)), n)


def test_the_criteria_allow_for_simulation_error_and_no_more():
    assert [rows.AT_LEVEL.met(hits, 1000) for hits in (29, 30, 73, 74)] == [False, True, True, False]
    assert [rows.AT_MOST.met(hits, 1000) for hits in (0, 73, 74)] == [True, True, False]
    assert [rows.COVERS.met(hits, 1000) for hits in (929, 930)] == [False, True]


def test_the_page_has_every_row_at_its_full_size_and_met():
    found = re.findall(
        r"(?m)^\| (\S+) \| (.*) \| (\d+) \| .* ± .* \| (.*) \| yes \|$", study.PAGE.read_text("utf-8")
    )
    expected = [(row.name, row.text, str(row.n_data_sets), row.criterion.text) for row in study.ROWS.values()]
    assert found == expected, "run `make validity`"


def test_a_row_that_is_not_met_fails_the_run_and_some_rows_leave_the_page(monkeypatch, capsys):
    before = study.PAGE.read_bytes()
    monkeypatch.setattr(rows.Criterion, "met", lambda *arguments: False)
    assert study.main(["prior", "--data-sets", "2", "--jobs", "1"]) == "Not met: prior"
    assert "**no**" in capsys.readouterr().out and study.PAGE.read_bytes() == before
