import mmap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from yrep.engine import blocks, machine
from yrep.engine.resources import Resources, using
from yrep.engine.threads import map_blocks


@given(st.integers(1, 3000), st.integers(1, 10**6), st.integers(0, 300), st.integers(1, 5))
def test_every_item_is_seen_once(n, width, band, jobs):
    cut = blocks.blocks_of(n, width)
    seen = []
    map_blocks(list, cut, lambda _, items: seen.extend(items), jobs, blocks.run_length(cut, band, jobs))
    assert sorted(seen) == list(range(n))


def test_a_failure_in_any_worker_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        map_blocks(lambda i: 1 / (i - 99), range(100), lambda *_: None, jobs=4, run=25)


def test_default_jobs_fit_the_memory_budget(monkeypatch):
    monkeypatch.setattr("yrep.engine.machine.cores", lambda: 64)
    assert blocks.default_jobs(50_000, 0) == 8
    assert blocks.default_jobs(50_000, 200 << 20) == 1


def test_threads_share_what_the_data_leave_of_the_budget(monkeypatch):
    monkeypatch.setattr("yrep.engine.machine.cores", lambda: 64)
    found = []
    for megabytes in (0, 310, 2000):
        monkeypatch.setattr("yrep.engine.machine.resident", lambda own=megabytes: (3000 + own) * 10**6)
        with using(Resources(resident_at_start=3000 * 10**6)):
            found.append(blocks.default_jobs(50_000, 0))
    assert found == [8, 2, 8]


def test_the_resident_size_is_the_second_number_of_statm(tmp_path):
    assert machine.resident(tmp_path) == 0
    (tmp_path / "proc/self").mkdir(parents=True)
    (tmp_path / "proc/self/statm").write_text("900 7 3 1 0 500 0\n")
    assert machine.resident(tmp_path) == 7 * mmap.PAGESIZE
